#pragma once

#include "base/json_value.h"
#include "source/workload/workload_settings.h"

namespace kvatlas {

void fields(auto& io, Is<WorkloadSettings> auto& settings) {
    io("trace", settings.trace);
    io("trace_block", settings.traceBlock);
    io("preset", settings.preset);
    io("conversations", settings.conversations);
    io("turns", settings.turns);
    io("prefixes", settings.prefixes);
    io("shared_prefix", settings.sharedPrefix);
    io("turn_len", settings.turnLength);
    io("output_len", settings.outputLength);
    io("seed", settings.seed);
    io("concurrency", settings.concurrency);
}

} // namespace kvatlas
