#pragma once

#include "engines/vllm/platforms/interface.h"
#include "model/families/formula.h"

// What the hardware plugins share. A plugin keeps vLLM's planner, and replaces the specs that go into it and the
// allocation that follows.
namespace kvatlas::vllm {

/// vLLM at `release`, as a plugin starts from it.
[[nodiscard]] Version pluginVersion(Release release, const EngineCore& core);

/// A value of --additional-config, by its dotted path; null if there is none.
[[nodiscard]] Value additionalSetting(const Launch& launch, std::string_view path);

/// Refuses weights whose method is not among `methods`: Platform.verify_quantization in platforms/interface.py.
void requireQuantization(const VllmConfig& config, std::span<const std::string_view> methods, Worksheet& sheet);

/// A plugin's own gated delta net kernels save no state during prefill. Mamba 2 and short convolutions use vLLM's
/// layers, which do.
[[nodiscard]] bool pluginSavesCheckpoints(const VllmConfig& config);

/// Reports one planned tensor for the i-th layers of all groups, for a plugin that does not allocate vLLM's one buffer.
void planTensorsBySlot(const KvCacheConfig& stage, Pool& pool);

/// One state as an array of its own, with no gap between blocks.
[[nodiscard]] View denseState(const StateTensor& state, Count blocks);

} // namespace kvatlas::vllm
