#pragma once

#include "engines/vllm/server/shown_config.h"

namespace kvatlas::vllm {

/// Gives the run the figures of its pool, and what each engine is doing with it. Throws InputError.
void takeServedUse(ServedRun& run, const ShownConfig& config, const Metrics& metrics);

} // namespace kvatlas::vllm
