#include "engine/deployment.h"

#include "base/text.h"
#include "engine/cache_spec.h"
#include "engine/parallelism.h"
#include "engine/profile.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

DType automaticDtype(const Deployment& deployment, std::string& origin) {
    const ModelSpec& model = deployment.model;
    const std::optional<DType> stored = fromName<DType>(model.dtype);
    const bool hasBFloat16 = deployment.accelerator.hasBFloat16();
    if ((stored == DType::BFloat16 && hasBFloat16) || (stored == DType::Float16 && model.traits.takesFloat16)) {
        origin = "config.json";
        return *stored;
    }
    origin = model.dtype.empty() ? "config.json names none, so the engine picks one for this card"
                                 : fmt::format("config.json says {:.20}, which the engine replaces here", model.dtype);
    if (hasBFloat16 && !(deployment.pools() && model.traits.takesFloat16))
        return DType::BFloat16;
    return model.traits.takesFloat16 ? DType::Float16 : DType::Float32;
}

void settleDtypes(Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    std::string origin = "--dtype";
    deployment.dtype = options.dtype ? *options.dtype : automaticDtype(deployment, origin);
    if (deployment.dtype == DType::Float16 && !deployment.model.traits.takesFloat16) {
        sheet.refuse("dtype_unsupported", fmt::format("{} models are unstable in float16.", deployment.model.type),
                     "Use --dtype bfloat16.");
    } else if (deployment.dtype == DType::BFloat16 && !deployment.accelerator.hasBFloat16()) {
        sheet.refuse("dtype_unsupported", fmt::format("The {} has no bfloat16.", deployment.accelerator.title),
                     "Use --dtype float16.");
    }
    if (const std::optional<DType> only = deployment.engine.onlyDtype; only && deployment.dtype != only) {
        deployment.dtype = *only;
        origin = "the only one that this engine runs in";
    }
    deployment.cacheDtype =
        deployment.hasFp8Cache() ? deployment.engine.fp8Storage(options.cacheDtype) : deployment.dtype;
    sheet.derive(Topic::Settings, "Model dtype", std::string(nameOf(deployment.dtype)), origin);
    if (deployment.model.attention) {
        sheet.derive(Topic::Settings, "Cache dtype", std::string(nameOf(deployment.cacheDtype)),
                     deployment.hasFp8Cache() ? "--kv-cache-dtype " + options.cacheDtype : "the model's dtype");
    }
}

/// The longest context that the config allows, if it sets a limit.
std::optional<double> derivedLength(const Deployment& deployment, Worksheet& sheet, std::string& origin) {
    const ModelSpec& model = deployment.model;
    const ServeOptions& options = deployment.options;
    std::optional<Count> positions = model.context.positions;
    origin = model.context.origin;
    if (!options.slidingWindow && model.slidingWindow && (!positions || model.slidingWindow < positions)) {
        positions = model.slidingWindow;
        origin = "the sliding window, as --disable-sliding-window is set";
    }
    if (!positions && options.maxModelLen)
        return std::nullopt;
    if (!positions) {
        positions = 2048;
        origin = "the engine's assumption, as the config gives no length";
    }
    if (!model.context.ropeFactor)
        return static_cast<double>(*positions);
    if (!options.slidingWindow) {
        sheet.refuse("flags_conflict", "The sliding window cannot be disabled for a model with RoPE scaling.",
                     "Remove --disable-sliding-window.");
    }
    if (model.context.ropePositions)
        origin = fmt::format("{} original positions", grouped(*model.context.ropePositions));
    if (*model.context.ropeFactor != 1)
        origin += fmt::format(" x RoPE factor {}", *model.context.ropeFactor);
    return static_cast<double>(model.context.ropePositions.value_or(*positions)) * *model.context.ropeFactor;
}

void settleLength(Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    std::string origin;
    const std::optional<double> derived = derivedLength(deployment, sheet, origin);
    if (derived && (*derived < 1 || *derived > static_cast<double>(maxTokens))) {
        throw InputError(
            fmt::format("the model's context ({}) is not between 1 and {} tokens", origin, grouped(maxTokens)));
    }
    const Count limit = derived ? static_cast<Count>(*derived) : maxTokens;
    deployment.maxModelLen = options.maxModelLen.value_or(limit);
    if (deployment.maxModelLen > limit) {
        if (deployment.maxModelLen <= deployment.model.context.modelMaxLength) {
            if (!options.slidingWindow) {
                sheet.refuse("flags_conflict", "With its sliding window disabled, the model cannot look past it.",
                             fmt::format("Remove --disable-sliding-window, or use --max-model-len {}.", limit));
            }
        } else if (!options.allowLongContext) {
            sheet.refuse("max_model_len_too_large",
                         fmt::format("--max-model-len {} is more than the model's {} tokens ({}).",
                                     deployment.maxModelLen, grouped(limit), origin),
                         fmt::format("Use --max-model-len {} or less, or extend the context with --rope-scaling. "
                                     "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1 skips the check.",
                                     limit));
        }
    }
    sheet.report().maxModelLen = deployment.maxModelLen;
    sheet.derive(Topic::Settings, "Longest request", counted(deployment.maxModelLen, "token"),
                 options.maxModelLen ? "--max-model-len" : origin);
}

void checkEngineGeneration(const Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    std::string reason = deployment.engine.reasonForV0(deployment);
    if (!options.needsV0.empty())
        reason = options.needsV0.front();
    if (options.useV1 == false)
        reason = "VLLM_USE_V1=0";
    if (reason.empty())
        return;
    if (options.useV1 == true) {
        sheet.refuse("flags_conflict", fmt::format("VLLM_USE_V1=1 asks for the V1 engine, which rejects {}.", reason),
                     "Remove that setting.");
    } else {
        sheet.unmodelled(fmt::format("With {}, vLLM falls back to its V0 engine, which lays out the cache in another "
                                     "way. This is the layout of the V1 engine.",
                                     reason));
    }
}

void checkSpeculation(const Deployment& deployment, Worksheet& sheet) {
    using enum Speculation::Method;
    const ServeOptions& options = deployment.options;
    if (options.asyncScheduling && (options.pipelineParallel > 1 || options.speculation)) {
        sheet.refuse("flags_conflict",
                     "Asynchronous scheduling works with neither pipeline parallelism nor speculative decoding.",
                     "Remove --async-scheduling.");
    }
    if (!options.speculation)
        return;
    const ModelTraits& traits = deployment.model.traits;
    const auto refuse = [&](std::string message) {
        sheet.refuse("flags_conflict", std::move(message),
                     "Use the method ngram, or name a draft model for EAGLE or MTP, in --speculative-config.");
    };
    switch (options.speculation->method) {
    case DraftModel:
        refuse("This release cannot speculate with a separate draft model.");
        break;
    case OwnDraftLayers:
        if (!traits.hasDraftLayers)
            refuse("This model has no draft layers of its own to speculate with.");
        else if (traits.draftNeedsName && !options.speculation->namesModel)
            refuse("This release finds this model's draft layers only if the model is also named as the draft.");
        checkRanksSuitDraft(deployment, sheet);
        break;
    case Eagle:
        sheet.unmodelled("The EAGLE draft model adds weights and cached layers (usually one) that are not counted.");
        break;
    case Unstated:
        sheet.unmodelled("The draft model's own config decides how it speculates, and whether vLLM accepts it. Any "
                         "weights and cached layers that it adds are not counted.");
        break;
    case Ngram:
    case Medusa:
        break;
    }
}

void settleScheduler(Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const bool chunksPrefill = !deployment.pools() || options.chunkedPrefill.value_or(deployment.model.traits.causal);
    if (chunksPrefill && options.chunkedPrefill == false)
        sheet.remark("--no-enable-chunked-prefill has no effect: the V1 engine always chunks a generative model's.");
    const Count usual = chunksPrefill ? deployment.accelerator.batchedTokens : deployment.maxModelLen;
    const Count batched = deployment.batchedTokens = options.batchedTokens.value_or(usual);
    deployment.maxSequences = options.maxSequences.value_or(std::min(deployment.accelerator.sequences, batched));
    const std::string origin =
        chunksPrefill ? "the default on the " + deployment.accelerator.title : "one request, as prefill is not chunked";
    sheet.derive(Topic::Settings, "Batched tokens", grouped(batched),
                 options.batchedTokens ? "--max-num-batched-tokens" : origin);

    const Count least = std::max(deployment.maxSequences, chunksPrefill ? 0 : deployment.maxModelLen);
    if (batched < least) {
        sheet.refuse("flags_conflict",
                     fmt::format("A batch of {} cannot hold {}.", counted(batched, "token"),
                                 least == deployment.maxSequences ? "one token of each of --max-num-seqs requests"
                                                                  : "a whole request, and prefill is not chunked"),
                     fmt::format("Use --max-num-batched-tokens {} or more.", least));
    }
}

/// Every group's page must be equal, so attention takes as many tokens in a block as it needs to cover one state.
void raiseBlockSizeForState(Deployment& deployment, Worksheet& sheet) {
    const Bytes state = plannedStateSize(deployment);
    const Bytes perToken = specOf(*deployment.model.attention, deployment).bytesPerToken();
    const Count step = deployment.engine.hybridBlockStep;
    const Count needed = roundUp(ceilDiv(state.count(), perToken.count()), step);
    if (deployment.blockSize < needed) {
        deployment.setBlockSize(needed, fmt::format("{} of state / {} of attention for each token, rounded up to a "
                                                    "multiple of {}",
                                                    toExactText(state), toExactText(perToken), step));
    }
    const Bytes page = *(deployment.statePage = perToken * deployment.blockSize);
    sheet.derive(Topic::Page, "State padding", percentText(page - state, state),
                 fmt::format("{} of state is padded to the attention page of {}; as logged, a share of the state",
                             toExactText(state), toExactText(page)));
}

bool settleHybrid(Deployment& deployment, Worksheet& sheet) {
    if (!deployment.model.traits.hybrid)
        return true;
    if (!checkStateSplits(deployment, sheet))
        return false;
    if (std::holds_alternative<LinearAttention>(*deployment.model.state) && deployment.options.convDtype) {
        sheet.refuse("state_dtype_unsupported", "Linear attention cannot keep its state in float32.",
                     "Remove --mamba-cache-dtype.");
    }
    if (deployment.model.queryHeads % deployment.options.tensorParallel == 0)
        raiseBlockSizeForState(deployment, sheet);
    return true;
}

void settleHybridManager(Deployment& deployment) {
    const ServeOptions& options = deployment.options;
    const bool drafts = options.speculation && (options.speculation->method == Speculation::Method::Eagle ||
                                                options.speculation->method == Speculation::Method::OwnDraftLayers);
    if (!options.hybridManager)
        deployment.hybridManagerOffBy = "--disable-hybrid-kv-cache-manager";
    else if (!deployment.engine.hasHybridManager)
        deployment.hybridManagerOffBy = "this platform";
    else if (options.hasTransferConfig && deployment.engine.connectorEndsHybridManager)
        deployment.hybridManagerOffBy = "--kv-transfer-config";
    else if (options.kvEvents)
        deployment.hybridManagerOffBy = "--kv-events-config";
    else if (deployment.model.attentionChunk && (drafts || !options.allowChunkedHybrid))
        deployment.hybridManagerOffBy = "chunked attention";
}

void checkQuantization(const Deployment& deployment, Worksheet& sheet) {
    const std::string& method = deployment.model.weights.quantization.method;
    if (method == "mxfp4" && deployment.dtype != DType::BFloat16)
        sheet.refuse("dtype_unsupported", "MXFP4 weights need bfloat16.", "Use --dtype bfloat16.");
    const bool scalesCache = method == "fp8" || method == "modelopt" || method == "compressed-tensors";
    if ((scalesCache || method == "awq" || method == "gptq") && deployment.dtype == DType::Float32)
        sheet.refuse("dtype_unsupported", fmt::format("{} weights cannot run in float32.", method), "Remove --dtype.");
    if (scalesCache && deployment.options.cacheDtype == "fp8_e5m2") {
        sheet.refuse("dtype_unsupported", fmt::format("An fp8_e5m2 cache cannot be used with {} weights.", method),
                     "Use --kv-cache-dtype fp8.");
    }
}

void settleBackend(Deployment& deployment, Worksheet& sheet) {
    const auto attends = [](const CacheLayer& layer) { return !keepsState(layer.kind); };
    if (deployment.model.traits.causal && std::ranges::none_of(deployment.model.layers, attends))
        return;
    const ServeOptions& options = deployment.options;
    const Backend& backend = deployment.backend = deployment.engine.backend(deployment, sheet);
    sheet.report().backend = backend.title;
    sheet.derive(Topic::Settings, "Attention backend", std::string(backend.title),
                 options.backend.empty() ? "chosen for this card, dtype and head size"
                                         : "chosen with VLLM_ATTENTION_BACKEND=" + options.backend);
    if (!backend.followsLayout) {
        if (options.layout == "HND")
            sheet.remark(fmt::format("VLLM_KV_CACHE_LAYOUT has no effect: {} has one layout.", backend.title));
        return;
    }
    const bool hasNixl = std::ranges::find(options.connectors, "NixlConnector") != options.connectors.end();
    deployment.headsFirst = backend.needsHeadsFirst || (options.layout.empty() ? hasNixl : options.layout == "HND");
    std::string origin = hasNixl ? "asked for by NixlConnector" : "the default";
    if (backend.needsHeadsFirst || !options.layout.empty())
        origin = backend.needsHeadsFirst ? "forced by the backend on this card" : "VLLM_KV_CACHE_LAYOUT";
    sheet.derive(Topic::Settings, "Layout", deployment.headsFirst ? "HND" : "NHD", origin);
}

} // namespace

bool settle(Deployment& deployment, Worksheet& sheet) {
    settleDtypes(deployment, sheet);
    settleLength(deployment, sheet);
    checkEngineGeneration(deployment, sheet);
    checkContextRanks(deployment, sheet);
    checkSpeculation(deployment, sheet);
    settleScheduler(deployment, sheet);

    deployment.setBlockSize(deployment.options.blockSize.value_or(0), "--block-size");
    if (!settleHybrid(deployment, sheet) || !checkRanksSuitModel(deployment, sheet))
        return false;
    deployment.engine.blockSize(deployment);
    sheet.report().blockSize = deployment.blockSize;
    sheet.derive(Topic::Page, "Block size", counted(deployment.blockSize, "token"), deployment.blockSizeOrigin);
    if (const std::optional<Count> asked = deployment.options.blockSize; asked && asked != deployment.blockSize)
        sheet.remark(fmt::format("--block-size {} is replaced by {}.", *asked, deployment.blockSize));
    settleHybridManager(deployment);
    checkQuantization(deployment, sheet);

    if (!checkLayersSplit(deployment, sheet))
        return false;
    settleBackend(deployment, sheet);
    const auto& state = deployment.model.state;
    if (deployment.options.speculation && !deployment.model.layers.empty() &&
        keepsState(deployment.model.layers.back().kind) && !std::holds_alternative<GatedDeltaNet>(*state)) {
        sheet.refuse("flags_conflict", fmt::format("{} layers cannot decode speculatively.", titleOf(*state)),
                     "Remove --speculative-config.");
    }
    return true;
}

} // namespace kvatlas
