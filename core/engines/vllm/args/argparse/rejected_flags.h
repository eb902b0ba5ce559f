#pragma once

#include "engines/vllm/args/argparse/serve_line.h"
#include "plan/family/rejected_flags.h"
#include "plan/worksheet.h"

namespace kvatlas::vllm {

struct Version;

[[nodiscard]] std::optional<RejectedFlag> rejectionOf(const ServeFlag& flag, const Version& version);

/// Refuses them, or only warns if the engine's own parser is not known.
void refuseRejectedFlags(const std::vector<RejectedFlag>& flags, const Version& engine, Worksheet& sheet);

} // namespace kvatlas::vllm
