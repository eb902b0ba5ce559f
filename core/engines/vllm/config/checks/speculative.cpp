#include "engines/vllm/config/checks/speculative.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/vllm/config/checks/parallel.h"
#include "engines/vllm/config/model_runner.h"
#include "engines/vllm/models/draft_targets.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

using Method = SpeculativeArgs::Method;

constexpr const char* otherDraftAdvice = "Choose another draft model or method in --speculative-config.";

void refuseDraft(Worksheet& sheet, std::string message, std::string advice = otherDraftAdvice) {
    sheet.refuse("flags_conflict", std::move(message), std::move(advice));
}

bool readsAuxHiddenStates(const VllmConfig& config) {
    return config.args.speculative && readsInnerLayers(config.args.speculative->method);
}

void checkMtp(const VllmConfig& config, Worksheet& sheet) {
    const SpeculativeArgs& speculation = *config.args.speculative;
    const ModelTraits& traits = config.model.traits;
    const std::string advice = "Use the method ngram, or name a draft model for EAGLE or MTP, in --speculative-config.";
    if (speculation.model.empty() && speculation.methodName.empty() && config.has(Change::SpeculativeMethodRequired)) {
        refuseDraft(sheet, "--speculative-config names neither a method nor a draft model.",
                    "Give it the method mtp, for the model's own MTP layers, or ngram.");
    } else if (!traits.hasDraftLayers && !speculation.model.empty()) {
        sheet.unmodelled("The draft model's weights, and any cached layers that it adds, are not counted.");
    } else if (!traits.hasDraftLayers) {
        refuseDraft(sheet, "This model has no MTP layers of its own to speculate with.", advice);
    } else if (traits.draftNeedsName && speculation.model.empty()) {
        refuseDraft(sheet,
                    "This release finds this model's MTP layers only if --speculative-config names the same model as "
                    "the draft.",
                    advice);
    }
    checkRanksSuitDraft(config, sheet);
    if (config.args.parallel.ppSize > 1 && config.has(Change::MtpRefusesPipeline) &&
        !config.has(Change::DraftsAcrossStages) && config.version.isForGpus() &&
        (!usesModelRunnerV2(config) || !traits.mtpRunsOnLastStage)) {
        refuseStages(sheet, "This release cannot run this model's MTP layers with pipeline parallelism.");
    }
}

/// This needs no config of the draft's.
void checkDraftStages(const VllmConfig& config, Worksheet& sheet) {
    if (config.args.parallel.ppSize > 1 && !config.has(Change::DraftsAcrossStages))
        refuseStages(sheet, "This release cannot run a draft head with pipeline parallelism.");
}

/// SpeculativeConfig._verify_and_get_draft_tp and _verify_and_get_draft_dcp
void checkDraftRanks(const VllmConfig& config, const Draft& draft, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    const SpeculativeArgs& speculation = *args.speculative;
    const Count ranks = speculation.tensorParallel.value_or(args.parallel.tpSize);
    const bool mayBeOne = speculation.method != Method::DraftModel || config.has(Change::DraftModelOnOneRank);
    if (ranks != args.parallel.tpSize && (ranks != 1 || !mayBeOne)) {
        refuseDraft(sheet,
                    fmt::format("draft_tensor_parallel_size {} cannot be used with --tensor-parallel-size {}.", ranks,
                                args.parallel.tpSize),
                    "Remove draft_tensor_parallel_size.");
    } else if (const Count split = speculation.contextParallel.value_or(1);
               split != 1 && split != args.parallel.dcpSize) {
        sheet.refuse("dcp_unsupported",
                     "draft_decode_context_parallel_size must be 1 or the target's --decode-context-parallel-size.",
                     "Remove draft_decode_context_parallel_size.");
    } else if (draft.model.queryHeads % ranks != 0) {
        sheet.refuse("heads_not_divisible_by_tp",
                     fmt::format("The draft's {} attention heads cannot be split evenly over {} tensor-parallel ranks.",
                                 draft.model.queryHeads, ranks),
                     "Use another --tensor-parallel-size.");
    }
    checkDraftStages(config, sheet);
}

/// CohereDSparkSpeculatorConfig.apply_options in v1/worker/gpu/spec_decode/dspark/cohere_config.py
void checkOnlyTarget(const VllmConfig& config, const Draft& draft, Worksheet& sheet) {
    if (!draft.onlyTarget)
        return;
    const Draft::OnlyTarget& target = *draft.onlyTarget;
    const ModelSpec& model = config.model;
    const ParallelArgs& parallel = config.args.parallel;
    if (model.architecture != target.architecture || model.weights.vocabulary != target.vocabulary ||
        model.weights.width != draft.model.weights.width || draft.deepestRead > model.depth) {
        refuseDraft(sheet, fmt::format("The draft model needs a {} target with the same vocabulary and hidden size, "
                                       "and with the layers that it reads.",
                                       target.architecture));
    } else if (parallel.ppSize > 1) {
        refuseStages(sheet, "This draft model cannot run with pipeline parallelism.");
    } else if (config.args.speculative.value().tensorParallel.value_or(parallel.tpSize) != parallel.tpSize) {
        refuseDraft(sheet, "This draft model must run on all tensor-parallel ranks.",
                    "Remove draft_tensor_parallel_size.");
    } else if (config.draftTokens() > target.mostDraftTokens) {
        refuseDraft(
            sheet,
            fmt::format("The draft's block_size allows at most {}.", counted(target.mostDraftTokens, "draft token")),
            "Lower num_speculative_tokens.");
    }
}

void checkNamedDraft(const VllmConfig& config, Worksheet& sheet) {
    const SpeculativeArgs& speculation = *config.args.speculative;
    const ModelSpec& model = config.model;
    if (speculation.method == Method::DraftModel && !config.has(Change::SeparateDraftModel))
        refuseDraft(sheet, "This release cannot speculate with a separate draft model.");
    if (speculation.model.empty() &&
        (speculation.method == Method::DSpark || config.has(Change::DraftInTargetCheckpoint)))
        sheet.unmodelled(
            "The draft model is inside the target's checkpoint; its weights and cached layers are not counted.");
    else if (speculation.model.empty())
        refuseDraft(sheet, "This speculative method needs a draft model, and --speculative-config names none.");
    if (config.has(Change::DraftNameAsClass) && !config.has(Change::DraftNameAsPath) &&
        scan::holds(speculation.model, ".") && !scan::holds(speculation.model, "/"))
        refuseDraft(sheet, "This release mistakes a draft model's name that has a dot and no slash for a Python class.",
                    "Put ./ before the name.");
    if (!config.draft) {
        checkDraftStages(config, sheet);
        return;
    }
    const Draft& draft = *config.draft;
    if (draft.isOfOtherMethod)
        refuseDraft(sheet, fmt::format("The draft model was not made for the method {:.40}.", speculation.methodName));
    if (draft.model.notLoaded)
        sheet.refuse("model_unsupported", *draft.model.notLoaded, "Name a release that loads it with --engine.");
    checkDraftRanks(config, draft, sheet);
    checkOnlyTarget(config, draft, sheet);
    if (readsAuxHiddenStates(config) && !config.has(Change::Eagle3ForAnyType) && !model.traits.multimodal &&
        !draftTargetOf(model, config.version).isOfListedType)
        refuseDraft(sheet, fmt::format("This release cannot use this kind of draft model with {} models.", model.type));
    if (speculation.method == Method::DraftModel && draft.model.weights.vocabulary != model.weights.vocabulary) {
        refuseDraft(sheet, fmt::format("The draft model's vocab_size is {}, and the target's is {}.",
                                       grouped(draft.model.weights.vocabulary), grouped(model.weights.vocabulary)));
    }
}

/// For what is not certain: our tables know neither which decoder a multimodal class wraps, nor whether a draft's
/// checkpoint has embeddings.
void warnOfRefusal(Worksheet& sheet, const std::string& message) {
    sheet.unmodelled("vLLM may refuse this; the reason would be: " + message);
}

/// set_eagle3_aux_hidden_state_layers in v1/worker/gpu/spec_decode/eagle/eagle3_utils.py
void checkAuxHiddenStates(const VllmConfig& config, Worksheet& sheet) {
    const ModelSpec& model = config.model;
    const DraftTarget target = draftTargetOf(model, config.version);
    if (!target.supportsEagle3) {
        refuseDraft(
            sheet,
            fmt::format("In this release, {:.80} does not return the auxiliary hidden states that this draft reads.",
                        model.architecture));
    } else if (const Count deepest = config.draft.value().deepestRead; deepest > model.depth) {
        const std::string message =
            fmt::format("The draft reads the output of layer {}, and the model has only {}.", deepest, model.depth);
        if (model.traits.transformersBackend)
            refuseDraft(sheet, message);
        else
            sheet.unmodelled(message + " The cache is laid out, but the first step will fail.");
    } else if (config.args.parallel.ppSize > 1 && !target.passesStatesOn) {
        const std::string message = fmt::format(
            "{:.80} cannot pass the hidden states that this draft reads from stage to stage.", model.architecture);
        if (model.traits.multimodal)
            warnOfRefusal(sheet, message);
        else
            refuseStages(sheet, message);
    }
}

/// The draft runs on the last stage, which has the target's embeddings only if its class puts them there:
/// maybe_share_target_embed in v1/worker/gpu/spec_decode/eagle/utils.py.
void checkSharedEmbeddings(const VllmConfig& config, Worksheet& sheet) {
    const ModelSpec& model = config.model;
    const bool lends = draftTargetOf(model, config.version).lendsEmbeddings;
    if (config.args.speculative.value().method != Method::Mtp) {
        if (!model.weights.tiedEmbeddings && !lends)
            warnOfRefusal(sheet,
                          "The draft has no embeddings of its own, and the last pipeline stage lacks the target's.");
    } else if (!model.traits.mtpRunsOnLastStage && !(lends && config.has(Change::EmbeddingsBuiltForDraft))) {
        refuseStages(sheet, "This release cannot run this model's MTP layers on the last pipeline stage.");
    }
}

/// maybe_share_target_embed looks for `embed_tokens`, which these classes of the transformers library call otherwise.
void checkEmbeddingsAreFound(const VllmConfig& config, Worksheet& sheet) {
    const ModelSpec& model = config.model;
    if (!model.traits.transformersBackend || !scan::isAmong(model.type, {"gpt_bigcode", "gpt_neox", "gptj", "mpt"}))
        return;
    const std::string message =
        fmt::format("The draft has no embeddings of its own, and cannot find those of {:.80}.", model.architecture);
    // vLLM blames the pipeline stage, even if there is only one. Only an EAGLE checkpoint may bring embeddings.
    if (config.args.speculative.value().draftsInBlocks())
        sheet.refuse("pipeline_unsupported", message, otherDraftAdvice);
    else
        warnOfRefusal(sheet, message);
}

/// The fields of SpeculativeConfig, and VllmConfig.__post_init__ for those that are meant for the prefill side of a
/// disaggregated pair.
void checkDraftKeys(const VllmConfig& config, Worksheet& sheet) {
    const auto check = [&](bool isSet, std::string_view key, Change since, bool needsProducer = false) {
        if (isSet && !config.has(since))
            refuseDraft(sheet, fmt::format("This release has no {} in --speculative-config.", key), "Remove that key.");
        else if (isSet && needsProducer && !config.args.kvTransfer.isKvProducer)
            refuseDraft(sheet, fmt::format("{} needs a KV connector with the kv_role kv_producer or kv_both.", key),
                        "Remove that key.");
    };
    const SpeculativeArgs& speculation = config.args.speculative.value();
    check(!speculation.backend.empty(), "attention_backend", Change::DraftChoosesBackend);
    check(!speculation.cacheDtype.empty(), "kv_cache_dtype", Change::DraftCacheDtype);
    check(speculation.contextParallel.has_value(), "draft_decode_context_parallel_size", Change::DraftContextParallel);
    check(speculation.keepsContextOnly, "prefill_context_kv_only", Change::PrefillContextOnly, true);
    check(speculation.skipsVerification, "prefill_skip_draft_verification", Change::PrefillSkipsVerification, true);
}

} // namespace

void checkSpeculation(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    if (!args.speculative)
        return;
    checkDraftKeys(config, sheet);
    switch (args.speculative->method) {
    case Method::Ngram: // The target stands in as the draft, so it is checked here, before its Mamba state.
        std::ignore = checkRanksSuitModel(config, sheet);
        break;
    case Method::Medusa:
        if (config.has(Change::MedusaRemoved))
            refuseDraft(sheet, fmt::format("Medusa heads were dropped in vLLM {}.",
                                           toText(firstReleaseWith(Change::MedusaRemoved))));
        break;
    case Method::Mtp:
        checkMtp(config, sheet);
        break;
    case Method::Other:
        sheet.unmodelled(
            "This speculative method is not modelled, so any weights and cached layers that it adds are not counted.");
        break;
    default:
        checkNamedDraft(config, sheet);
    }
}

void checkDraftAttaches(const VllmConfig& config, Worksheet& sheet) {
    const ModelSpec& model = config.model;
    const std::optional<SpeculativeArgs>& speculation = config.args.speculative;
    if (!speculation || model.isGuess || !config.version.isForGpus())
        return;
    if (config.draft && readsAuxHiddenStates(config))
        checkAuxHiddenStates(config, sheet);
    if (config.draft && config.draft->model.attention &&
        std::holds_alternative<LatentAttention>(*config.draft->model.attention) && !config.usesMla()) {
        sheet.refuse("backend_unsupported", "An MLA draft takes its sizes from the target, which has no MLA.",
                     "Choose a draft that was made for this model.");
    }
    if (config.draft && speculation->readsHiddenStates() && !draftTargetOf(model, config.version).hasModelAttribute)
        refuseDraft(sheet, fmt::format("A draft head cannot find the embeddings of {:.80}.", model.architecture));
    else if (config.draft && speculation->readsHiddenStates() && config.has(Change::DraftNeedsEmbeddings))
        checkEmbeddingsAreFound(config, sheet);
    if (config.args.parallel.ppSize > 1 && speculation->readsHiddenStates() && config.has(Change::DraftsAcrossStages))
        checkSharedEmbeddings(config, sheet);
}

void checkStateSpeculates(const VllmConfig& config, Worksheet& sheet) {
    const std::optional<CacheKind>& state = config.model.state;
    if (state && config.args.speculative && !config.has(Change::StateSpeculates) &&
        std::ranges::any_of(config.model.layers, keepsState, &CacheLayer::kind) &&
        !std::holds_alternative<GatedDeltaNet>(*state)) {
        sheet.refuse("flags_conflict", fmt::format("{} layers do not support speculative decoding.", titleOf(*state)),
                     "Remove --speculative-config.");
    }
}

} // namespace kvatlas::vllm
