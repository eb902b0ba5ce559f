#pragma once

#include "engines/vllm/config/checks/parallel.h"
#include "engines/vllm/config/vllm_config.h"

namespace kvatlas::vllm {

/// Before Change::Sm100Family, vLLM asked for capability 10.0 exactly, which leaves out the B300.
[[nodiscard]] bool countsAsSm100(const VllmConfig& config);

/// CacheConfig.DEFAULT_BLOCK_SIZE in config/cache.py
[[nodiscard]] Count defaultBlockSize(const Launch& launch);

/// --block-size, or 0 if it is not given. Every platform starts from this.
[[nodiscard]] BlockSizes givenBlockSize(const Launch& launch);

/// The size that the backends prefer, raised until an attention page can hold a Mamba state:
/// Platform.update_block_size_for_backend in platforms/interface.py.
[[nodiscard]] BlockSizes gpuBlockSizes(const VllmConfig& config);

/// How far apart the tokens lie at which prefill can save a state, if it saves any: get_kv_cache_checkpoint_alignment
/// in model_executor/layers/mamba/abstract.py.
[[nodiscard]] Count checkpointSpacing(const VllmConfig& config);

/// Each worker settles the block size by the backends of its own layers. This is the config as one pipeline stage has
/// it; nothing if its first attention layer is like the model's.
[[nodiscard]] std::optional<VllmConfig> configOfStage(const VllmConfig& config, LayerRange range);

void explainBlockSize(const VllmConfig& config, Worksheet& sheet);

/// Reports the percentage that vLLM logs as "Padding mamba page size by".
void explainStatePadding(const VllmConfig& config, Worksheet& sheet);

} // namespace kvatlas::vllm
