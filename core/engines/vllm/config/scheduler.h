#pragma once

#include "engines/vllm/config/vllm_config.h"

namespace kvatlas::vllm {

/// ModelConfig.is_chunked_prefill_supported in config/model.py
[[nodiscard]] bool chunksPrefill(const VllmConfig& config);

/// Whether the card gets the larger default batch: EngineArgs.get_batch_defaults in engine/arg_utils.py.
[[nodiscard]] bool isLargeGpu(const Accelerator& card);

/// EngineArgs._set_default_max_num_seqs_and_batched_tokens_args, and SchedulerConfig.verify_max_model_len in
/// config/scheduler.py. `mostBatches` is a plugin's cap on the batches in flight.
[[nodiscard]] SchedulerConfig resolveScheduler(const VllmConfig& config, std::optional<Count> mostBatches,
                                               Worksheet& sheet);

/// disable_hybrid_kv_cache_manager, as VllmConfig.__post_init__ in config/vllm.py sets it. `asked` is the flag's value,
/// or what a plugin overrides it with; true keeps the manager on.
[[nodiscard]] HybridManager resolveHybridManager(const VllmConfig& config, std::optional<bool> asked, Worksheet& sheet);

/// For a model that turns out to keep no cache: VllmConfig.resolve_unchunked_prefill in config/vllm.py.
[[nodiscard]] Count lengthWithoutCache(const VllmConfig& config, Worksheet& sheet);

} // namespace kvatlas::vllm
