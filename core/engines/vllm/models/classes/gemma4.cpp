#include "engines/vllm/models/classes/classes.h"

#include <algorithm>

namespace kvatlas::vllm {
namespace {

/// Gemma4Config in model_executor/models/config.py keeps to one backend for the two head sizes.
class Gemma4 final : public ModelClass {
public:
    [[nodiscard]] AttentionConfig attentionConfig(AttentionConfig attention, const VllmConfig& config) const override {
        const auto hasWideHeads = [](const CacheLayer& layer) {
            const auto* heads = std::get_if<Attention>(&layer.kind);
            return heads && heads->headSize > 256;
        };
        const std::vector<CacheLayer>& layers = config.model.layers;
        if (std::ranges::none_of(layers, hasWideHeads) || std::ranges::all_of(layers, hasWideHeads))
            return attention;
        const CacheFormat& format = config.cacheFormat();
        const int generation = config.generation();
        if (config.has(Change::Gemma4FlashAttention4) && generation >= 9 && generation <= 11) {
            const bool picksByLayer = config.has(Change::Gemma4Fp8ByLayer) &&
                                      !config.has(Change::Gemma4Fp8OnFlashAttention4) && generation == 9 &&
                                      format.holdsFp8();
            if (!attention.flashAttnVersion && !picksByLayer)
                attention.flashAttnVersion = 4;
        } else if (attention.backend.empty()) {
            attention.backend =
                format.name == "nvfp4" && config.has(Change::Gemma4Nvfp4OnFlashInfer) ? "FLASHINFER" : "TRITON_ATTN";
        }
        return attention;
    }
};

} // namespace

const ModelClass& gemma4Class() {
    static const Gemma4 instance;
    return instance;
}

} // namespace kvatlas::vllm
