#include "engines/vllm/models/classes/classes.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// Gemma4ForSlotDecisionConfig in model_executor/models/config.py: its full-attention layers read the prompt in both
/// directions, which few backends can.
class Gemma4Slot final : public ModelClass {
public:
    /// _verify_prefix_lm_serving
    void checkConfig(const VllmConfig& config, Worksheet& sheet) const override {
        if (config.hybridManager == HybridManager::OffByFlag) {
            sheet.refuse("flags_conflict", "This model needs the hybrid cache manager.",
                         "Remove --disable-hybrid-kv-cache-manager.");
        }
        const std::string& asked = config.args.attention.backend;
        if (!asked.empty() && asked != "TRITON_ATTN" && asked != segmentsBackend(config)) {
            sheet.refuse("backend_unsupported",
                         fmt::format("With this card and cache dtype, this model does not run on {:.80}.", asked),
                         "Remove --attention-backend.");
        }
    }

    [[nodiscard]] AttentionConfig attentionConfig(AttentionConfig attention, const VllmConfig& config) const override {
        if (attention.backend.empty() && segmentsBackend(config).empty())
            attention.backend = "TRITON_ATTN";
        return gemma4Class().attentionConfig(std::move(attention), config);
    }

private:
    /// _doc_segments_backend. Where there is one, it is also the card's first choice.
    [[nodiscard]] static std::string_view segmentsBackend(const VllmConfig& config) {
        const AttentionArgs& given = config.args.attention;
        if (!config.cacheFormat().isAuto() || config.dtype == DType::Float32)
            return {};
        const int generation = config.generation();
        if (generation == 9 && given.flashAttnVersion.value_or(4) == 4 && !given.isBatchInvariant)
            return "FLASH_ATTN";
        return generation == 10 ? "FLASHINFER" : "";
    }
};

} // namespace

const ModelClass& gemma4SlotClass() {
    static const Gemma4Slot instance;
    return instance;
}

} // namespace kvatlas::vllm
