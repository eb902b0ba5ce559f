#pragma once

#include "engines/vllm/config/vllm_config.h"

#include <algorithm>
#include <initializer_list>

namespace kvatlas::vllm {

/// What one layer asks of its backend: AttentionSelectorConfig in v1/attention/selector.py.
struct SelectorConfig {
    const VllmConfig& config;
    const CacheFormat& format;
    Attention attention; ///< For MLA, the latent as one head.
    bool useMla = false;
    const Draft* draft = nullptr; ///< If the layer is a draft model's.

    [[nodiscard]] bool has(Change change) const { return config.has(change); }
    [[nodiscard]] int generation() const { return config.generation(); }
    [[nodiscard]] bool isRocm() const { return config.card.platform == Platform::Rocm; }
    [[nodiscard]] bool hasHeadSize(std::initializer_list<Count> sizes) const {
        return std::ranges::find(sizes, attention.headSize) != sizes.end();
    }
    [[nodiscard]] bool useSparse() const { return useMla && !draft && config.model.traits.sparse; }
    /// The tokens of an image attend to each other in both directions.
    [[nodiscard]] bool useMmPrefix() const;
    /// The cache is not quantised, and --kv-cache-dtype says so in a way that the backends know.
    [[nodiscard]] bool hasPlainCache() const;
    /// get_flash_attn_version in v1/attention/backends/fa_utils.py
    [[nodiscard]] int flashAttnVersion() const;
};

} // namespace kvatlas::vllm
