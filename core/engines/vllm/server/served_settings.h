#pragma once

#include "engines/vllm/server/shown_config.h"

namespace kvatlas::vllm {

/// Gives the run its release, platform and card. `namedEngine` is as for EngineServer::read.
void takeServedEngine(ServedRun& run, const ShownConfig& config, const std::string& namedEngine);

/// Gives the run its flags, variables and choices, and lists the flags that stay unknown. Throws InputError.
void takeServedSettings(ServedRun& run, const ShownConfig& config, const Metrics& metrics);

} // namespace kvatlas::vllm
