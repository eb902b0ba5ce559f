#include "engine/deployment.h"

#include "base/text.h"
#include "engine/allocator_setup.h"
#include "engine/batch_invariance.h"
#include "engine/cache_spec.h"
#include "engine/connectors.h"
#include "engine/draft_checks.h"
#include "engine/extensible_cache.h"
#include "engine/flag_conflicts.h"
#include "engine/held_blocks.h"
#include "engine/layer_setup.h"
#include "engine/loaded_weights.h"
#include "engine/model_runner.h"
#include "engine/multimodal.h"
#include "engine/parallelism.h"
#include "engine/prefill_context.h"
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
    std::string cacheOrigin =
        options.cacheDtype == "auto" ? "the model's dtype" : "--kv-cache-dtype " + options.cacheDtype;
    if (options.cacheDtype == "auto" && !deployment.model.cacheDtype.empty()) {
        deployment.options.cacheDtype = deployment.model.cacheDtype;
        cacheOrigin = fmt::format("the checkpoint asks for {}", options.cacheDtype);
    }
    const CacheFormat& format = deployment.cacheFormat();
    deployment.cacheDtype = format.family == CacheFormat::Family::Fp8 ? deployment.engine.fp8Storage(format.name)
                                                                      : format.storage.value_or(deployment.dtype);
    if (format.family == CacheFormat::Family::Nvfp4 && deployment.isLatent())
        sheet.refuse("dtype_unsupported", "A latent cache cannot be kept in nvfp4.", "Use --kv-cache-dtype fp8.");
    sheet.derive(Topic::Settings, "Model dtype", std::string(nameOf(deployment.dtype)), origin);
    if (deployment.model.attention) {
        sheet.derive(Topic::Settings, "Cache dtype", std::string(nameOf(deployment.cacheDtype)), cacheOrigin);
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
    if (!positions && options.fitsLength) {
        sheet.refuse("flags_conflict", "The config gives no length for --max-model-len auto to start from.",
                     "Give --max-model-len a number.");
    }
    if (!positions && options.maxModelLen)
        return std::nullopt;
    if (!positions) {
        positions = 2048;
        origin = "the engine's assumption, as the config gives no length";
    }
    if (!model.context.ropeFactor)
        return static_cast<double>(*positions);
    if (!options.slidingWindow && deployment.engine.vllm < Release{0, 12, 0}) {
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
    if (!options.slidingWindow &&
        (deployment.model.type.starts_with("gemma4") ||
         (deployment.model.type == "cohere2" && deployment.engine.vllm >= Release{0, 31, 0}) ||
         (deployment.model.type == "mimo_v2_flash" && deployment.engine.vllm >= Release{0, 35, 0}))) {
        sheet.refuse("flags_conflict", "This model's classes do not let its window be unset.",
                     "Remove --disable-sliding-window.");
    }
    const std::optional<double> derived = derivedLength(deployment, sheet, origin);
    if (derived && (*derived < 1 || *derived > static_cast<double>(maxTokens))) {
        throw InputError(
            fmt::format("the model's context ({}) is not between 1 and {} tokens", origin, grouped(maxTokens)));
    }
    const Count limit = derived ? static_cast<Count>(*derived) : maxTokens;
    deployment.maxModelLen = options.maxModelLen.value_or(deployment.model.context.usual.value_or(limit));
    if (deployment.maxModelLen > limit) {
        if (deployment.maxModelLen <= deployment.model.context.modelMaxLength) {
            if (!options.slidingWindow && deployment.engine.vllm < Release{0, 12, 0}) {
                sheet.refuse("flags_conflict", "With its sliding window disabled, the model cannot look past it.",
                             fmt::format("Remove --disable-sliding-window, or use --max-model-len {}.", limit));
            }
        } else if (!options.allowLongContext) {
            const std::string_view beside =
                deployment.engine.vllm < Release{0, 30, 0}
                    ? ""
                    : "; beside YaRN, --hf-overrides must raise max_position_embeddings too";
            sheet.refuse("max_model_len_too_large",
                         fmt::format("--max-model-len {} is more than the model's {} tokens ({}).",
                                     deployment.maxModelLen, grouped(limit), origin),
                         fmt::format("Use --max-model-len {} or less, or extend the context with RoPE scaling{}. "
                                     "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1 skips the check.",
                                     limit, beside));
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

/// Each pipeline stage works on a batch, and asynchronous scheduling prepares the next meanwhile.
Count batchesInFlight(const Deployment& deployment) {
    const EngineProfile& engine = deployment.engine;
    const ServeOptions& options = deployment.options;
    if (!engine.has(Rule::BatchesInFlight))
        return 1;
    const std::optional<Speculation>& speculation = options.speculation;
    const bool waitsForTokens =
        speculation && !speculation->readsHiddenStates() && speculation->methodName != "ngram_gpu";
    const bool isUsual = engine.has(Rule::AsyncByDefault) && !deployment.pools() && !options.usesRay &&
                         (!waitsForTokens || engine.has(Rule::AsyncWithNgram));
    const bool runsAhead = options.pipelineParallel == 1 || !usesFirstRunner(deployment);
    return options.pipelineParallel +
           (options.asyncScheduling.value_or(isUsual) && runsAhead ? options.asyncDepth - 1 : 0);
}

/// use_batched_dp_moe in vllm/config/parallel.py: these backends pad every expert to a whole batch.
bool batchesExperts(const ServeOptions& options) {
    return options.expertParallel && options.dataParallel > 1 && options.worker.dispatch == Dispatch::Batched;
}

void settleScheduler(Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const Accelerator& card = deployment.accelerator;
    const bool followsLength = deployment.engine.has(Rule::BatchFollowsLength);
    const bool canChunk = deployment.model.traits.causal && deployment.model.traits.chunksPrefill &&
                          !(deployment.pools() && options.poolsWholePrompt);
    const bool chunksPrefill = (!deployment.pools() && !followsLength) || options.chunkedPrefill.value_or(canChunk);
    if (chunksPrefill && options.chunkedPrefill == false)
        sheet.remark("--no-enable-chunked-prefill has no effect: the V1 engine always chunks a generative model's.");
    const Count boost = options.favoursThroughput ? 2 : 1;
    const bool isLarge =
        deployment.engine.has(Rule::LargeCardBatch) && deployment.isOnGpu() && card.memory >= GiB * 160;
    const bool isForExperts = deployment.engine.has(Rule::BatchedExpertsBatch) && batchesExperts(options);
    const Count onCard = (isForExperts ? 256
                          : isLarge    ? 16384
                                       : deployment.engine.usualBatch.value_or(card.batchedTokens)) *
                         boost;
    Count usual = chunksPrefill ? onCard : std::max(deployment.maxModelLen, followsLength ? onCard : 0);
    std::string origin = isForExperts ? "the default with this --all2all-backend" : "the default on the " + card.title;
    if (!chunksPrefill)
        origin = "one request, as prefill is not chunked";
    if (const Count item = batchForWholeItem(deployment); item > usual) {
        usual = item;
        origin = "raised to hold the largest multimodal item";
    }
    if (followsLength)
        usual = std::min(usual,
                         checkedProduct(options.maxSequences.value_or(card.sequences * boost), deployment.maxModelLen));
    const Count batched = deployment.batchedTokens = options.batchedTokens.value_or(usual);
    deployment.maxSequences = options.maxSequences.value_or(std::min(card.sequences * boost, batched));
    sheet.derive(Topic::Settings, "Batched tokens", grouped(batched),
                 options.batchedTokens ? "--max-num-batched-tokens" : origin);

    deployment.batchesInFlight = batchesInFlight(deployment);
    if (deployment.batchesInFlight > 1) {
        sheet.derive(Topic::Settings, "Batches in flight", grouped(deployment.batchesInFlight),
                     "one for each pipeline stage, and those that asynchronous scheduling prepares");
    }

    const Count least = std::max(deployment.maxSequences, chunksPrefill ? 0 : deployment.maxModelLen);
    if (batched < least) {
        sheet.refuse("flags_conflict",
                     fmt::format("A batch of {} cannot hold {}.", counted(batched, "token"),
                                 least == deployment.maxSequences ? "one token of each of --max-num-seqs requests"
                                                                  : "a whole request, and prefill is not chunked"),
                     fmt::format("Use --max-num-batched-tokens {} or more.", least));
    }
    checkSchedulerOptions(deployment, sheet);
}

/// Every group's page must be equal, so attention takes as many tokens in a block as it needs to cover one state.
void raiseBlockSizeForState(Deployment& deployment) {
    const Bytes state = plannedStateSize(deployment);
    const Bytes perToken = specOf(*deployment.model.attention, deployment).bytesPerToken();
    const Count step = deployment.engine.hybridBlockStep;
    const Count needed = roundUp(ceilDiv(state.count(), perToken.count()), step);
    deployment.fitBlockToState(needed, step, state, perToken);
}

void explainStatePadding(const Deployment& deployment, Worksheet& sheet) {
    if (!deployment.statePage || !deployment.model.state)
        return;
    const Bytes page = *deployment.statePage;
    const Bytes state = plannedStateSize(deployment);
    if (page > state)
        sheet.report().loggedPaddingPercent = 100 * (page - state).toDouble() / state.toDouble();
    sheet.derive(Topic::Page, "State padding", percentText(page - state, state),
                 fmt::format("{} of state is padded to the attention page of {}; as logged, a share of the state",
                             toExactText(state), toExactText(page)));
}

bool settleHybrid(Deployment& deployment, Worksheet& sheet) {
    if (!deployment.model.traits.hybrid || deployment.engine.has(Rule::BackendStateStep))
        return true;
    if (!checkStateSplits(deployment, sheet))
        return false;
    if (std::holds_alternative<LinearAttention>(*deployment.model.state) && deployment.options.convDtype) {
        sheet.refuse("state_dtype_unsupported", "Linear attention cannot keep its state in float32.",
                     "Remove --mamba-cache-dtype.");
    }
    if (deployment.model.queryHeads % deployment.options.tensorParallel == 0 &&
        !deployment.engine.has(Rule::WholeModelGroups))
        raiseBlockSizeForState(deployment);
    return true;
}

void settleHybridManager(Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const bool drafts = options.speculation && options.speculation->readsHiddenStates();
    const EngineProfile& engine = deployment.engine;
    const bool connectorNeedsOneGroup =
        options.hasTransferConfig && engine.connectorEndsHybridManager &&
        (options.hybridManager != true || engine.vllm < Release{0, 13, 0}) &&
        !(engine.has(Rule::ConnectorsKeepManager) && connectorsHandleGroups(deployment));
    if (options.hybridManager == false)
        deployment.hybridManagerOffBy = "--disable-hybrid-kv-cache-manager";
    else if (!deployment.engine.hasHybridManager)
        deployment.hybridManagerOffBy = "this platform";
    else if (connectorNeedsOneGroup)
        deployment.hybridManagerOffBy = "--kv-transfer-config";
    else if (options.kvEvents && !engine.has(Rule::EventsKeepManager))
        deployment.hybridManagerOffBy = "--kv-events-config";
    else if (deployment.model.attentionChunk && ((drafts && !engine.has(Rule::ChunkedDraftsKeepManager)) ||
                                                 !options.allowChunkedHybrid.value_or(engine.has(Rule::ChunkedHybrid))))
        deployment.hybridManagerOffBy = "chunked attention";

    if (options.hybridManager != true || !deployment.isOnGpu() || engine.vllm < Release{0, 13, 0})
        return;
    const std::string obstacle =
        deployment.hybridManagerOffBy.empty() ? connectorForOneGroup(deployment) : deployment.hybridManagerOffBy;
    if (!obstacle.empty()) {
        sheet.refuse("flags_conflict", fmt::format("The hybrid cache manager cannot be kept on with {}.", obstacle),
                     "Remove --no-disable-hybrid-kv-cache-manager.");
    }
}

void checkQuantization(const Deployment& deployment, Worksheet& sheet) {
    checkWeightFlags(deployment, sheet);
    const std::string& method = deployment.model.weights.quantization.method;
    if (method == "mxfp4" && deployment.dtype != DType::BFloat16)
        sheet.refuse("dtype_unsupported", "MXFP4 weights need bfloat16.", "Use --dtype bfloat16.");
    const bool scalesCache = method == "fp8" || method == "modelopt" || method == "compressed-tensors";
    if ((scalesCache || method == "awq" || method == "gptq") && deployment.dtype == DType::Float32)
        sheet.refuse("dtype_unsupported", fmt::format("{} weights cannot run in float32.", method), "Remove --dtype.");
    const Accelerator& card = deployment.accelerator;
    if (method == "modelopt" && deployment.model.weights.quantization.linearBits == 8.0 &&
        card.platform == Platform::Cuda && card.capability < 89 && deployment.engine.vllm < Release{0, 27, 0}) {
        sheet.refuse("dtype_unsupported",
                     fmt::format("This release cannot run ModelOpt's fp8 weights on the {}.", card.title),
                     "Use vLLM 0.27 or later, or another checkpoint.");
    }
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
        if (options.layout == Layout::LBHNC)
            sheet.remark(fmt::format("VLLM_KV_CACHE_LAYOUT has no effect: {} has one layout.", backend.title));
        return;
    }
    const bool hasNixl = std::ranges::find(options.connectors, "NixlConnector") != options.connectors.end();
    const bool headsFirst = backend.needsHeadsFirst || (options.layout ? options.layout == Layout::LBHNC : hasNixl);
    deployment.layout = headsFirst ? Layout::LBHNC : Layout::LBNHC;
    std::string origin = hasNixl ? "asked for by NixlConnector" : "the default";
    if (backend.needsHeadsFirst || options.layout)
        origin = backend.needsHeadsFirst ? "forced by the backend on this card" : "VLLM_KV_CACHE_LAYOUT";
    sheet.derive(Topic::Settings, "Layout", headsFirst ? "HND" : "NHD", origin);
}

void settleBlockSize(Deployment& deployment, Worksheet& sheet) {
    deployment.engine.blockSize(deployment);
    sheet.report().blockSize = deployment.blockSize;
    sheet.derive(Topic::Page, "Block size", counted(deployment.blockSize, "token"), deployment.blockSizeOrigin);
    explainStatePadding(deployment, sheet);
    if (const std::optional<Count> asked = deployment.options.blockSize; asked && asked != deployment.blockSize)
        sheet.remark(fmt::format("--block-size {} is replaced by {}.", *asked, deployment.blockSize));
}

} // namespace

const CacheFormat& Deployment::cacheFormat() const {
    return findCacheFormat(options.cacheDtype, engine.vllm);
}

bool Deployment::isOneBuffer() const {
    return engine.has(Rule::OneBuffer) || interleavesLayers(layout);
}

void Deployment::fitBlockToState(Count needed, Count step, Bytes state, Bytes perToken) {
    if (blockSize < needed) {
        setBlockSize(needed, fmt::format("{} of state / {} of attention for each token, rounded up to a multiple of {}",
                                         toExactText(state), toExactText(perToken), step));
    }
    statePage = perToken * blockSize;
}

bool settle(Deployment& deployment, Worksheet& sheet) {
    settleModalities(deployment);
    settleDtypes(deployment, sheet);
    settleLength(deployment, sheet);
    settleExtensibleCache(deployment, sheet);
    checkEngineGeneration(deployment, sheet);
    checkContextRanks(deployment, sheet);
    checkSpeculation(deployment, sheet);
    shortenToDraft(deployment, sheet);
    settleScheduler(deployment, sheet);
    checkFlagConflicts(deployment, sheet);
    settleInvariantBackend(deployment, sheet);

    deployment.setBlockSize(deployment.options.blockSize.value_or(0), "--block-size");
    if (!settleHybrid(deployment, sheet) || !checkRanksSuitModel(deployment, sheet))
        return false;
    const bool byLayer = deployment.engine.has(Rule::WholeModelGroups);
    if (!byLayer)
        settleBlockSize(deployment, sheet);
    if (deployment.engine.checkSettings)
        deployment.engine.checkSettings(deployment, sheet);
    settleHybridManager(deployment, sheet);
    checkAllocator(deployment, sheet);
    checkMediaItems(deployment, sheet);
    if (!byLayer)
        checkQuantization(deployment, sheet);

    if (!checkLayersSplit(deployment, sheet))
        return false;
    if (byLayer) {
        noteConnectors(deployment, sheet);
        settleLayers(deployment, sheet);
        checkQuantization(deployment, sheet);
        checkDraftAttaches(deployment, sheet);
        settleBlockSize(deployment, sheet);
        settleLayout(deployment, sheet);
    } else {
        settleBackend(deployment, sheet);
        checkDraftAttaches(deployment, sheet);
    }
    checkPrefillContext(deployment, sheet);
    checkInvariantLayers(deployment, sheet);
    checkBlockSuitsScheduler(deployment, sheet);
    const auto& state = deployment.model.state;
    if (state && deployment.options.speculation && deployment.engine.vllm < Release{0, 17, 0} &&
        std::ranges::any_of(deployment.model.layers, keepsState, &CacheLayer::kind) &&
        !std::holds_alternative<GatedDeltaNet>(*state)) {
        sheet.refuse("flags_conflict", fmt::format("{} layers cannot decode speculatively.", titleOf(*state)),
                     "Remove --speculative-config.");
    }
    return true;
}

} // namespace kvatlas
