#include "engines/sglang/arg_groups/hooks.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/sglang/configs/hf_config.h"
#include "engines/sglang/deepseek_v4/deepseek_v4_hook.h"

#include <fmt/core.h>
#include <map>

namespace kvatlas::sglang {
namespace {

/// check_pipeline_parallel_compat
void checkPipelineSpeculation(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    const bool isEaglePrefill = scan::isAmong(cfg.speculativeAlgorithm, {"EAGLE", "NEXTN"}) &&
                                cfg.disaggregationMode == DisaggregationMode::Prefill;
    if (cfg.parallel.ppSize > 1 && !cfg.speculativeAlgorithm.empty() && !isEaglePrefill) {
        resolution.sheet.refuse(
            "pipeline_unsupported",
            "With --pp-size, SGLang supports speculative decoding only with EAGLE on a prefill server.",
            "Remove --pp-size or --speculative-algorithm.");
    }
}

/// handle_language_model_only in arg_groups/model_hook.py
void checkLanguageModelOnly(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    const std::string& name = resolution.model.architecture;
    const bool isListed = scan::isAmong(name, {"Cosmos3EdgeForConditionalGeneration", "Cosmos3ForConditionalGeneration",
                                               "DeepseekV4ForCausalLM", "MuseGlimmerForConditionalGeneration"}) ||
                          (resolution.has(Change::MoreLanguageModelsOnly) &&
                           scan::isAmong(name, {"Gemma4ForConditionalGeneration", "KimiK3ForConditionalGeneration"}));
    const bool isApart = cfg.disaggregationMode != DisaggregationMode::None && !isDeepseekV41(resolution.model);
    if (cfg.languageModelOnly && (!isListed || cfg.languageOnly || isApart)) {
        resolution.refuseConflict(isListed ? "--language-model-only cannot be combined with disaggregation."
                                           : fmt::format("{} does not take --language-model-only.", name),
                                  "Remove --language-model-only.");
    }
}

void checkSharding(const Resolution& resolution, const ModelShape& model) {
    if (!model.notSharded)
        return;
    const bool splitsHeads = model.queryHeads % headRanksOf(model, resolution.cfg.parallel) == 0;
    resolution.sheet.refuse(splitsHeads ? "not_divisible_by_tp" : "heads_not_divisible_by_tp", *model.notSharded,
                            "Use another --tp-size.");
}

/// _get_quantization_config in model_loader/loader.py, with get_min_capability of each method's config.
void checkQuantization(const Resolution& resolution) {
    ModelFacts& config = resolution.model.hfConfig->outer();
    std::string method = config.text("$quantization");
    if (config.holds("$is_modelopt"))
        method = config.holds("$recipe['quant_algo'] == 'FP8'") ? "modelopt_fp8" : "modelopt_fp4";
    if (!resolution.cfg.quantization.empty() && resolution.cfg.quantization != "modelopt")
        method = resolution.cfg.quantization;
    static const std::map<std::string_view, int> leastCapability = {
        {"blockwise_int8", 80}, {"fp8", 80},      {"modelopt_fp4", 80}, {"mxfp4", 80},
        {"modelopt_fp8", 89},   {"w8a8_fp8", 89}, {"w4afp8", 90},       {"nvfp4_online", 100}};
    const auto least = leastCapability.find(method);
    if (least != leastCapability.end() && resolution.launch.card.capability < least->second) {
        resolution.sheet.refuse(
            "card_unsupported",
            fmt::format("SGLang needs a card of SM{} or newer for {} weights.", least->second, method),
            "Use another card, or another checkpoint.");
    }
    if (resolution.model.dtype == DType::Float32 && !scan::isAmong(method, {"", "unquant", "bitsandbytes", "gguf"})) {
        resolution.sheet.refuse("dtype_unsupported", fmt::format("{:.40} weights cannot run in float32.", method),
                                "Remove --dtype.");
    }
}

/// init_lm_head in speculative/eagle_worker_v2.py. The hidden states are asked for only once the pools are made, in
/// model_executor/model_runner_components/attention_backend_setup.py.
void checkEagleTarget(const Resolution& resolution, const ModelShape& draft) {
    const std::string& algorithm = resolution.cfg.speculativeAlgorithm;
    const std::string& target = resolution.model.architecture;
    const ModelRegistry registry(resolution.launch.version);
    if (algorithm != "STANDALONE" && !registry.sharesEmbeddings(target)) {
        resolution.refuseConflict(fmt::format("{} cannot share its embeddings with a draft.", target),
                                  "Use --speculative-algorithm NGRAM or STANDALONE, or none.");
    } else if (algorithm == "EAGLE3" && !registry.feedsEagle3(target) &&
               draft.hfConfig->outer().holds("eagle_config.use_aux_hidden_state ?? true")) {
        resolution.sheet.unmodelled(fmt::format("SGLang allocates these pools and then fails, as {} hands no hidden "
                                                "states to an EAGLE3 draft. Use another --speculative-algorithm.",
                                                target));
    }
}

/// The factories of layers/attention/attention_registry.py.
bool canBuildBackend(const Resolution& resolution, std::string_view name) {
    const ModelShape& model = resolution.model;
    if (scan::isAmong(name, {"aiter", "ascend", "intel_amx", "intel_xpu", "mlu", "wave"}))
        return false;
    const bool isGdn = model.mamba && std::holds_alternative<GatedDeltaNet>(model.mamba->kind);
    if (isGdn && resolution.isBlackwell())
        return scan::isAmong(name, {"triton", "trtllm_mha", "flashinfer"}) ||
               (name == "fa4" && resolution.sm == Sm::Sm100);
    if (name == "fa3")
        return resolution.sm == Sm::Sm90 || (resolution.sm == Sm::Sm80 && !model.mla);
    if (name == "triton")
        return !model.isEncoderDecoder;
    return model.mla ? !scan::isAmong(name, {"trtllm_mha", "hpc_ops"})
                     : !scan::isAmong(name, {"trtllm_mla", "cutedsl_mla"});
}

} // namespace

// _derive_context_length in configs/model_config.py
void checkContextLength(const Resolution& resolution, const ModelShape& model, std::string_view whose) {
    if (model.contextLen <= model.derivedContextLen ||
        resolution.cfg.envs.isOn("SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN"))
        return;
    resolution.sheet.refuse("max_model_len_too_large",
                            fmt::format("--context-length {} is more than the {} tokens that the {} config allows.",
                                        grouped(model.contextLen), grouped(model.derivedContextLen), whose),
                            fmt::format("Use --context-length {}, or set SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN=1.",
                                        model.derivedContextLen));
}

void checkServerArgs(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    const ParallelArgs& parallel = cfg.parallel;
    checkLanguageModelOnly(resolution);
    if (const Count ranks = parallel.tpSize * parallel.ppSize; ranks % parallel.nnodes != 0) {
        resolution.refuseConflict(
            fmt::format("{} cannot be spread evenly over {} nodes.", counted(ranks, "rank"), parallel.nnodes),
            "Change --tp-size, --pp-size or --nnodes.");
    }
    checkPipelineSpeculation(resolution);
    if (parallel.dpSize > 1 && parallel.nnodes > 1)
        resolution.refuseConflict("Without attention DP, --dp-size cannot be used with --nnodes above 1.",
                                  "Use attention DP, or a server for each node.");
    if (const Count dense = parallel.moeDenseTpSize.value_or(1); dense != 1 && dense != parallel.tpSize)
        resolution.refuseConflict("--moe-dense-tp-size must be 1 or --tp-size.", "Remove it.");
    const Count chunk = cfg.chunkedPrefillSize.value_or(0);
    const Count page = cfg.pageSize.value_or(1);
    if (chunk % page != 0 && cfg.disaggregationMode != DisaggregationMode::Decode) {
        resolution.refuseConflict(
            fmt::format("The prefill chunk of {} is not a multiple of the page size {}.", counted(chunk, "token"),
                        page),
            fmt::format("Use --chunked-prefill-size {}.", ceilDiv(chunk, page) * page * parallel.attnDpSize));
    }
}

void checkModelRunners(const Resolution& resolution) {
    const ModelShape& model = resolution.model;
    const std::optional<ModelShape>& draft = resolution.launch.draft;
    // maybe_downgrade_dtype_for_legacy_gpu in model_executor/model_runner_components/load_model_utils.py
    if (resolution.launch.card.capability < 75)
        resolution.sheet.refuse("card_unsupported", "SGLang needs a card of SM75 or newer.", "Use another card.");
    checkQuantization(resolution);
    checkSharding(resolution, model);
    // models/granitemoehybrid.py ties its head to embeddings that only the first stage has.
    const bool tiesAcrossStages =
        model.architecture == "GraniteMoeHybridForCausalLM" && model.spec->weights.tiedEmbeddings;
    if (resolution.cfg.parallel.ppSize > 1 && (!model.takesPipeline || tiesAcrossStages)) {
        resolution.sheet.refuse("pipeline_unsupported",
                                fmt::format("SGLang cannot run {} with --pp-size above 1.", model.architecture),
                                "Use --tp-size in place of --pp-size.");
    }
    if (draft && draft->notLoaded) {
        resolution.sheet.refuse("architecture_unsupported", *draft->notLoaded, "Use another draft model.");
    } else if (draft) {
        checkContextLength(resolution, *draft, "draft's");
        checkSharding(resolution, *draft);
        checkEagleTarget(resolution, *draft);
    }
    // _calculate_mamba_ratio in mem_cache/kv_cache_configurator.py
    if (model.mamba && resolution.hasMambaExtraBuffer() && resolution.cfg.disableOverlapSchedule &&
        resolution.cfg.mambaRadixCacheStrategy == MambaRadixStrategy::ExtraBufferLazy) {
        resolution.refuseConflict(
            "--mamba-radix-cache-strategy extra_buffer_lazy needs overlapped scheduling, which is off here.",
            "Use --mamba-radix-cache-strategy extra_buffer.");
    }
}

void warnOfBackends(const Resolution& resolution) {
    const PhaseBackends& attention = resolution.cfg.attention;
    for (const std::string& name : {attention.forPrefill(), attention.forDecode()}) {
        if (!canBuildBackend(resolution, name)) {
            resolution.sheet.unmodelled(
                fmt::format("SGLang allocates these pools and then fails, as it cannot build the {} backend for this "
                            "model on this card. Use another --attention-backend.",
                            name));
            return;
        }
    }
}

} // namespace kvatlas::sglang
