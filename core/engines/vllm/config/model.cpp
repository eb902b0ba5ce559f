#include "engines/vllm/config/model.h"

#include "base/text.h"
#include "engines/vllm/model_loader/loaded_weights.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// --dtype auto: _resolve_auto_dtype in config/model.py.
DType automaticDtype(const Launch& launch, std::string& origin) {
    const ModelSpec& model = launch.model;
    const std::optional<DType> stored = fromName<DType>(model.dtype);
    const bool hasBFloat16 = launch.card.hasBFloat16();
    if ((stored == DType::BFloat16 && hasBFloat16) || (stored == DType::Float16 && model.traits.takesFloat16)) {
        origin = "config.json";
        return *stored;
    }
    origin = model.dtype.empty() ? "config.json names no dtype, so the engine picks one for this card"
                                 : fmt::format("config.json says {:.20}, which the engine replaces here", model.dtype);
    if (hasBFloat16 && !(launch.isPooling() && model.traits.takesFloat16))
        return DType::BFloat16;
    return model.traits.takesFloat16 ? DType::Float16 : DType::Float32;
}

/// derived_max_model_len: the longest context that the config allows, if it sets a limit.
std::optional<double> derivedLength(const Launch& launch, Worksheet& sheet, std::string& origin) {
    const ModelSpec& model = launch.model;
    const EngineArgs& args = launch.args;
    std::optional<Count> positions = model.context.positions;
    origin = model.context.origin;
    if (!args.model.usesSlidingWindow && model.slidingWindow && (!positions || model.slidingWindow < positions)) {
        positions = model.slidingWindow;
        origin = "the sliding window, as --disable-sliding-window is set";
    }
    if (!positions && args.model.autoFitsMaxModelLen && !launch.has(Change::AutoFitWithoutLength)) {
        sheet.refuse("flags_conflict", "The config gives no length for --max-model-len auto to start from.",
                     "Give --max-model-len a number.");
    }
    if (!positions && args.model.maxModelLen)
        return std::nullopt;
    if (!positions) {
        positions = 2048;
        origin = "the engine's assumption, as the config gives no length";
    }
    if (!model.context.ropeFactor)
        return static_cast<double>(*positions);
    if (!args.model.usesSlidingWindow && !launch.has(Change::LongContextWithoutWindow)) {
        sheet.refuse("flags_conflict", "vLLM rejects --disable-sliding-window for a model with RoPE scaling.",
                     "Remove --disable-sliding-window.");
    }
    if (model.context.ropePositions)
        origin = fmt::format("{} original positions", grouped(*model.context.ropePositions));
    if (*model.context.ropeFactor != 1)
        origin += fmt::format(" x RoPE factor {}", *model.context.ropeFactor);
    return static_cast<double>(model.context.ropePositions.value_or(*positions)) * *model.context.ropeFactor;
}

Count verifiedLength(const Launch& launch, Worksheet& sheet) {
    const EngineArgs& args = launch.args;
    std::string origin;
    const std::optional<double> derived = derivedLength(launch, sheet, origin);
    if (derived && (*derived < 1 || *derived > static_cast<double>(maxTokens))) {
        throw InputError(
            fmt::format("the model's context ({}) is not between 1 and {} tokens", origin, grouped(maxTokens)));
    }
    const Count limit = derived ? static_cast<Count>(*derived) : maxTokens;
    const Count length = args.model.maxModelLen.value_or(launch.model.context.usual.value_or(limit));
    if (length > limit) {
        if (length <= launch.model.context.modelMaxLength) {
            if (!args.model.usesSlidingWindow && !launch.has(Change::LongContextWithoutWindow)) {
                sheet.refuse("flags_conflict",
                             "With --disable-sliding-window, --max-model-len cannot exceed the window.",
                             fmt::format("Remove --disable-sliding-window, or use --max-model-len {}.", limit));
            }
        } else if (!args.model.allowLongMaxModelLen) {
            const std::string_view beside =
                !launch.has(Change::YarnLengthAsGiven)
                    ? ""
                    : "; beside YaRN, --hf-overrides must raise max_position_embeddings too";
            sheet.refuse("max_model_len_too_large",
                         fmt::format("--max-model-len {} is more than the model's {} tokens ({}).", length,
                                     grouped(limit), origin),
                         fmt::format("Use --max-model-len {} or less, or extend the context with RoPE scaling{}. "
                                     "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1 skips the check.",
                                     limit, beside));
        }
    }
    // ModelConfig.__post_init__ then sets sliding_window to None, which the config's class or the model's rejects.
    if (!args.model.usesSlidingWindow && launch.model.limits.needsWindow)
        sheet.refuse("flags_conflict", "vLLM rejects --disable-sliding-window for this model.",
                     "Remove --disable-sliding-window.");

    sheet.derive(Quantity::MaxModelLen, Topic::Settings, "Longest request", counted(length, "token"),
                 args.model.maxModelLen ? "--max-model-len" : origin);
    return length;
}

} // namespace

DType resolveDtype(const Launch& launch, Worksheet& sheet) {
    std::string origin = "--dtype";
    DType dtype = launch.args.model.dtype ? *launch.args.model.dtype : automaticDtype(launch, origin);
    if (dtype == DType::Float16 && !launch.model.traits.takesFloat16) {
        sheet.refuse("dtype_unsupported",
                     fmt::format("vLLM rejects float16 for {} models, as they are unstable in it.", launch.model.type),
                     "Use --dtype bfloat16.");
    } else if (dtype == DType::BFloat16 && !launch.card.hasBFloat16()) {
        sheet.refuse("dtype_unsupported", fmt::format("The {} has no bfloat16.", launch.card.title),
                     "Use --dtype float16.");
    }
    if (const std::optional<DType> only = launch.version.hardware.onlyDtype; only && dtype != only) {
        dtype = *only;
        origin = "the only dtype that this engine runs in";
    }
    sheet.derive(Topic::Settings, "Model dtype", std::string(nameOf(dtype)), origin);
    return dtype;
}

Count resolveMaxModelLen(const Launch& launch, Worksheet& sheet) {
    const Count length = verifiedLength(launch, sheet);
    const Count drafted = launch.draft ? launch.draft->longest.value_or(maxTokens) : maxTokens;
    if (drafted >= length || !launch.has(Change::DraftLimitsLength))
        return length;
    sheet.remark(fmt::format("The draft model's limit is {}, so vLLM lowers --max-model-len from {} to that.",
                             counted(drafted, "token"), grouped(length)));
    sheet.derive(Topic::Settings, "Longest with the draft model", counted(drafted, "token"), "the draft's config");
    return drafted;
}

bool keepsBfloat16(const CacheLayer& layer, const VllmConfig& config) {
    return config.isOfDraftModel(layer) && config.has(Change::DraftKeepsBfloat16) && config.dtype == DType::Float16 &&
           config.args.speculative.value().draftsInBlocks() && config.card.hasBFloat16() &&
           fromName<DType>(config.draft.value().model.dtype) == DType::BFloat16;
}

void checkQuantization(const VllmConfig& config, Worksheet& sheet) {
    checkWeightFlags(config, sheet);
    const std::string& method = config.model.weights.quantization.method;
    if (method == "mxfp4" && config.dtype != DType::BFloat16)
        sheet.refuse("dtype_unsupported", "MXFP4 weights need bfloat16.", "Use --dtype bfloat16.");
    const bool scalesCache = method == "fp8" || method == "modelopt" || method == "compressed-tensors";
    if ((scalesCache || method == "awq" || method == "gptq") && config.dtype == DType::Float32)
        sheet.refuse("dtype_unsupported", fmt::format("{} weights cannot run in float32.", method), "Remove --dtype.");
    const Accelerator& card = config.card;
    if (method == "modelopt" && config.model.weights.quantization.linearBits == 8.0 &&
        card.platform == Platform::Cuda && card.capability < 89 && !config.has(Change::ModeloptFp8OnAmpere)) {
        sheet.refuse("dtype_unsupported",
                     fmt::format("This release cannot run ModelOpt's fp8 weights on the {}.", card.title),
                     fmt::format("Use vLLM {} or later, or another checkpoint.",
                                 toText(firstReleaseWith(Change::ModeloptFp8OnAmpere))));
    }
    if (scalesCache && config.cacheFormat().isE5M2()) {
        sheet.refuse("dtype_unsupported", fmt::format("An fp8_e5m2 cache cannot be used with {} weights.", method),
                     "Use --kv-cache-dtype fp8.");
    }
}

void checkV1Supported(const Launch& launch, std::string reason, Worksheet& sheet) {
    const EngineArgs& args = launch.args;
    if (!args.needsV0.empty())
        reason = args.needsV0.front();
    if (args.useV1 == false)
        reason = "VLLM_USE_V1=0";
    if (reason.empty())
        return;
    if (args.useV1 == true) {
        sheet.refuse("flags_conflict", fmt::format("VLLM_USE_V1=1 asks for the V1 engine, which rejects {}.", reason),
                     "Remove that setting.");
    } else {
        sheet.unmodelled(fmt::format("With {}, vLLM falls back to its V0 engine, which lays out the cache in another "
                                     "way. This is the layout of the V1 engine.",
                                     reason));
    }
}

} // namespace kvatlas::vllm
