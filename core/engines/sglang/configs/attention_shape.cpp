#include "engines/sglang/configs/attention_shape.h"

#include "base/scan.h"
#include "engines/sglang/configs/architectures.h"
#include "engines/sglang/configs/hf_config.h"

#include <set>

namespace kvatlas::sglang {
namespace {

bool attendsToLatents(HfConfig& config, std::string_view architecture) {
    if (architecture == "DeepseekVL2ForCausalLM")
        return config.text().holds("use_mla ?? true");
    if (scan::isAmong(architecture, {"PixtralForConditionalGeneration", "BailingMoeForCausalLMNextN"}))
        return config.text().holds("kv_lora_rank");
    return isMlaArchitecture(architecture) || config.text().holds("use_mla == true");
}

/// dsa_layer_skips_topk
std::string_view skipsTopkFormula(ModelFacts& text) {
    if (text.holds("indexer_types != null"))
        return "indexer_types[i] == 'shared'";
    if (text.holds("cli_factor > 1"))
        return "i % cli_factor";
    if (text.holds("index_topk_pattern != null"))
        return "index_topk_pattern[i] == 'S'";
    return "i >= (index_skip_topk_offset ?? 2) && (i + 1 - (index_skip_topk_offset ?? 2)) % (index_topk_freq ?? 1)";
}

} // namespace

Count readAttentionLayers(HfConfig& config, std::string_view architecture) {
    const Count layers = config.dimension("Layers", "$layers");
    const auto cached = [&](std::string_view formula) {
        std::ignore = config.text().count(formula, 1, ModelFacts::maxLayers);
        return config.dimension("Layers with a cache", formula);
    };
    if (architecture == "LongcatFlashForCausalLM")
        return cached("2 * $layers");
    if (architecture == "WhisperForConditionalGeneration")
        return cached("encoder_layers + 2 * decoder_layers");
    if (config.outer().holds("(loop_num ?? num_loops) > 1"))
        return cached("$layers * (loop_num ?? num_loops)");
    return layers;
}

std::optional<MlaShape> readMlaShape(HfConfig& config, std::string_view architecture, Count layers) {
    if (!attendsToLatents(config, architecture))
        return std::nullopt;
    const bool dropsRope = architecture.starts_with("BailingMoeV3") && config.text().holds("use_mla_nope");
    MlaShape mla{config.dimension("Latent size", "kv_lora_rank"),
                 dropsRope ? 0 : config.dimension("RoPE size", "qk_rope_head_dim", 0)};
    // is_deepseek_dsa also asks the language model's own architecture.
    if (config.text().holds("index_topk != null") &&
        (isDsaArchitecture(architecture) || isDsaArchitecture(config.text().text("architectures[0]")))) {
        mla.dsa = DsaShape{config.dimension("Indexer head size", "index_head_dim"),
                           config.layersWhere(skipsTopkFormula(config.text()), layers)};
    }
    return mla;
}

HeadShape readHeadShape(HfConfig& config, int layer) {
    config.text().selectLayer(static_cast<Count>(layer));
    if (!config.text().holds("$total_kv_heads")) { // Nemotron-NAS has layers without attention.
        const std::vector<int> attending = config.layersWhere("$total_kv_heads", config.text().count("$layers"));
        config.text().selectLayer(attending.empty() ? 0 : static_cast<Count>(attending.front()));
    }
    const Count kvHeads = config.dimension("KV heads", "$total_kv_heads");
    const Count headDim = config.dimension("Head size", "$head_dim");
    const bool isAlike = config.text().holds("!v_head_dim || v_head_dim == $head_dim");
    return {kvHeads, headDim, isAlike ? headDim : config.dimension("V head size", "v_head_dim")};
}

// get_total_num_kv_heads
bool hasVariableGqa(HfConfig& config, Count layers) {
    if (config.text().modelType() != "nemotron-nas")
        return false;
    std::set<Count> counts;
    for (const int layer : config.layersWhere("$total_kv_heads", layers)) {
        config.text().selectLayer(static_cast<Count>(layer));
        counts.insert(config.text().count("$total_kv_heads"));
    }
    return counts.size() > 1;
}

HeadShape readSwaHeadShape(HfConfig& config, int layer) {
    config.text().selectLayer(static_cast<Count>(layer));
    return {config.dimension("KV heads of sliding layers", "$swa_kv_heads"),
            config.dimension("Head size of sliding layers", "$swa_head_dim"),
            config.text().count("swa_v_head_dim ?? $swa_head_dim")};
}

/// _detect_attention_sinks
bool detectAttentionSinks(HfConfig& config, std::string_view architecture) {
    if (architecture.starts_with("MiMoV2"))
        return config.text().holds("add_swa_attention_sink_bias || add_full_attention_sink_bias");
    return isSwaSinkArchitecture(architecture) || config.text().holds("learnable_sink");
}

} // namespace kvatlas::sglang
