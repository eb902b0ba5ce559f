#pragma once

#include "engines/vllm/args/engine_args.h"
#include "engines/vllm/version.h"
#include "plan/scenario_model.h"

namespace kvatlas::vllm {

/// config.json or Mistral's params.json, as get_config in vllm/transformers_utils/config.py chooses. Throws InputError
/// if --config-format asks for a config.json that the model lacks.
[[nodiscard]] ServedConfig servedConfig(const Scenario& scenario, const ModelArgs& args, const Version& version);

} // namespace kvatlas::vllm
