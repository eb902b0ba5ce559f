#pragma once

#include "engines/vllm/kv_cache/kv_cache_config.h"
#include "engines/vllm/scheduler/rules.h"

namespace kvatlas::vllm {

/// What a replay does not model of the launch's KV connector; empty if it has none, or one that is modelled.
[[nodiscard]] std::string_view unmodelledConnector(const VllmConfig& config, const SchedulerRules& rules);

/// SchedulerOffloadConfig.from_spec in distributed/kv_transfer/kv_connector/v1/offloading/state.py
[[nodiscard]] HostRules hostRulesOf(const VllmConfig& config, const SchedulerRules& rules, Count chunks);

} // namespace kvatlas::vllm
