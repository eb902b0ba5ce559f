#pragma once

#include "engines/vllm/config/vllm_config.h"

namespace kvatlas::vllm {

[[nodiscard]] TorchAllocator allocatorOf(const Launch& launch);

/// The options of PyTorch's caching allocator as the cache is allocated: the user's, with what the engine adds. None if
/// the engine has another allocator.
[[nodiscard]] std::optional<std::string> allocatorConfig(const Launch& launch);

/// Refuses what the engine does not run with these options, and notes those whose effect is not modelled.
void checkAllocator(const VllmConfig& config, Worksheet& sheet);

} // namespace kvatlas::vllm
