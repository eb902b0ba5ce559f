#pragma once

#include "engines/vllm/log/lines.h"

namespace kvatlas::vllm {

/// As vLLM names it: "cuda", "rocm", "cpu", or a plugin's name. `device` is the config line's, if there is one.
[[nodiscard]] std::string platformInLog(std::span<const LogLine> lines, const std::string& device);

/// Gives the launch the engine whose rules are likeliest the run's, the others that may be, and notes on the choice.
/// `version` is as logged, and `named` the user's engine; either may be empty.
void takeLoggedEngine(LoggedLaunch& launch, std::span<const LogLine> lines, std::string_view version,
                      const std::string& platform, const std::string& named);

} // namespace kvatlas::vllm
