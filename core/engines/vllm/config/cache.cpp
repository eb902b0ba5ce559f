#include "engines/vllm/config/cache.h"

#include "engines/vllm/config/checks/parallel.h"
#include "engines/vllm/models/model_class.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// For a model with state: EngineArgs._set_default_chunked_prefill_and_prefix_caching_args in engine/arg_utils.py.
/// ModelConfig.is_prefix_caching_supported treats a causal pooling model as a decoder, whatever its layers.
bool cachesPrefixesByDefault(const VllmConfig& config) {
    const bool isHybrid = config.model.traits.hybrid;
    if (!config.isPooling())
        return isHybrid && config.has(Change::HybridPrefixCaching);
    const bool isLeftOut =
        isHybrid && config.has(Change::PoolingHybridsUncached) && !config.has(Change::HybridPrefixCaching);
    return config.has(Change::PoolingCachesPrefixes) && config.model.traits.causal &&
           !config.args.model.poolsWholePrompt && !isLeftOut;
}

MambaCacheMode modeWithPrefixCaching(const VllmConfig& config) {
    const ModelSpec& model = config.model;
    const bool canKeepAll =
        config.has(Change::StateInEveryBlock) && (model.traits.hybrid || config.has(Change::MambaCacheModes)) &&
        (std::holds_alternative<Mamba1>(*model.state) || std::holds_alternative<Mamba2>(*model.state));
    const MambaCacheMode asked = config.args.cache.mambaCacheMode.value_or(MambaCacheMode::None);
    const bool alignsForDraft =
        config.args.speculative && config.has(Change::DraftsDefaultToAlign) && !config.has(Change::DraftsDefaultToAll);
    const bool defaultsToAll = !config.has(Change::AlignByDefault) && !alignsForDraft;
    if (canKeepAll && (asked == MambaCacheMode::All || (asked == MambaCacheMode::None && defaultsToAll)))
        return MambaCacheMode::All;
    return config.has(Change::MambaCacheModes) ? MambaCacheMode::Align : MambaCacheMode::None;
}

DType storageOf(const CacheFormat& format, const VllmConfig& config) {
    if (format.family == CacheFormat::Family::Fp8 && config.version.hardware.hasFp8Dtypes)
        return format.isE5M2() ? DType::Float8E5M2 : DType::Float8E4M3;
    return format.storage.value_or(config.dtype);
}

} // namespace

CacheDtype resolveCacheDtype(const VllmConfig& config, Worksheet& sheet) {
    std::string name = config.args.cache.cacheDtype;
    std::string origin = name == "auto" ? "the model's dtype" : "--kv-cache-dtype " + name;
    if (name == "auto" && !config.model.cacheDtype.empty()) {
        name = config.model.cacheDtype;
        origin = fmt::format("the checkpoint asks for {}", name);
    }
    if (const CacheArgs& given = config.args.cache; !given.slidingWindowCacheDtype.empty()) {
        origin =
            fmt::format("--kv-cache-dtype: {}, and {} for sliding-window layers", name, given.slidingWindowCacheDtype);
        if (std::ranges::count(given.skipLayers, "sliding_window") > 0) {
            sheet.refuse("flags_conflict",
                         "This --kv-cache-dtype quantises the sliding-window layers, but --kv-cache-dtype-skip-layers "
                         "skips them.",
                         "Remove sliding_window from --kv-cache-dtype-skip-layers.");
        }
    }
    const CacheFormat& asked = findCacheFormat(name, config.version);
    if (asked.family == CacheFormat::Family::Nvfp4 && config.usesMla())
        sheet.refuse("dtype_unsupported", "MLA does not support an nvfp4 cache.", "Use --kv-cache-dtype fp8.");

    const CacheFormat& format = findCacheFormat(modelClassOf(config.model).cacheDtype(name, config), config.version);
    const DType storage = storageOf(format, config);
    if (&format != &asked)
        origin = fmt::format("{}, which this model's class takes on this card", format.name);
    if (config.model.attention)
        sheet.derive(Topic::Settings, "Cache dtype", std::string(nameOf(storage)), origin);
    return {&format, storage};
}

MambaCacheMode resolveMambaCacheMode(const VllmConfig& config, std::optional<bool> prefixCaching, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    const ModelSpec& model = config.model;
    const MambaCacheMode mode =
        prefixCaching.value_or(cachesPrefixesByDefault(config)) ? modeWithPrefixCaching(config) : MambaCacheMode::None;
    if (std::holds_alternative<KimiDelta>(*model.state) && model.stateRules.takesSsmDtype &&
        args.cache.mambaSsmCacheDtype == DType::Float16) {
        sheet.refuse("state_dtype_unsupported", "Kimi delta attention cannot keep its state in float16.",
                     "Use --mamba-ssm-cache-dtype bfloat16 or float32.");
    }
    // VllmConfig.validate_mamba_block_size in config/vllm.py
    if (mode == MambaCacheMode::None && args.cache.mambaBlockSize.value_or(config.maxModelLen) != config.maxModelLen) {
        sheet.refuse("flags_conflict", "--mamba-block-size needs prefix caching.",
                     "Add --enable-prefix-caching, or remove --mamba-block-size.");
    }
    if (mode == MambaCacheMode::Align && args.scheduler.enableChunkedPrefill == false &&
        !config.has(Change::AlignWithoutChunking)) {
        sheet.refuse("flags_conflict", "Prefix caching with --mamba-cache-mode align needs chunked prefill.",
                     "Remove --no-enable-chunked-prefill, or add --no-enable-prefix-caching.");
    }
    return mode;
}

void explainMambaCacheMode(const VllmConfig& config, Worksheet& sheet) {
    const MambaCacheMode mode = config.mambaCacheMode;
    sheet.derive(Topic::Settings, "Mamba cache mode", std::string(nameOf(mode)),
                 mode == MambaCacheMode::None    ? "no prefix caching: a request holds one state"
                 : mode == MambaCacheMode::Align ? "prefix caching: a request holds its last two states"
                                                 : "prefix caching: a request holds a state for every block");
}

bool checkHybridModel(const VllmConfig& config, Worksheet& sheet) {
    if (!config.model.traits.hybrid || config.has(Change::BackendStateStep))
        return true;
    if (!checkStateSplits(config, sheet))
        return false;
    // linear_attention_state_dtype in model_executor/layers/mamba/mamba_utils.py
    if (std::holds_alternative<LinearAttention>(*config.model.state) &&
        config.args.cache.mambaCacheDtype == DType::Float32) {
        sheet.refuse("state_dtype_unsupported", "Linear attention cannot keep its state in float32.",
                     "Remove --mamba-cache-dtype.");
    }
    return true;
}

} // namespace kvatlas::vllm
