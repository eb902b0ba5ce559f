#include "engine/flag_conflicts.h"

#include "base/text.h"
#include "engine/multimodal.h"
#include "engine/profile.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

struct Conflict {
    bool holds;
    std::string_view message;
    std::string_view advice;
};

void refuseAny(std::initializer_list<Conflict> conflicts, Worksheet& sheet) {
    for (const Conflict& conflict : conflicts) {
        if (conflict.holds)
            sheet.refuse("flags_conflict", std::string(conflict.message), std::string(conflict.advice));
    }
}

// ParallelConfig in vllm/config/parallel.py
void checkParallelFeatures(const Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const FeatureFlags& features = options.features;
    const Count ranks = options.tensorParallel * options.dataParallel * options.prefillContextParallel;
    refuseAny({{features.balancesExperts && !options.expertParallel, "--enable-eplb needs expert parallelism.",
                "Add --enable-expert-parallel, or remove --enable-eplb."},
               {features.balancesExperts && ranks == 1, "--enable-eplb needs several ranks to balance experts among.",
                "Remove --enable-eplb."},
               {features.hasElasticExperts && !features.balancesExperts, "--enable-elastic-ep needs --enable-eplb.",
                "Add --enable-eplb, or remove --enable-elastic-ep."},
               {features.hasElasticExperts && options.pipelineParallel > 1,
                "--enable-elastic-ep cannot be used with pipeline parallelism.", "Remove --enable-elastic-ep."},
               {ranks * options.pipelineParallel % features.nodes != 0, "--nnodes does not divide the number of ranks.",
                "Change --nnodes or the parallel sizes."},
               {features.localEngines > options.dataParallel,
                "--data-parallel-size-local is more than --data-parallel-size.", "Lower it."}},
              sheet);
}

// VllmConfig.__post_init__ and _get_dbo_unsupported_features in vllm/config/vllm.py
void checkMicrobatches(const Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const FeatureFlags& features = options.features;
    const ModelTraits& traits = deployment.model.traits;
    const Release release = deployment.engine.vllm;
    if (!features.hasMicrobatches || release < Release{0, 15, 0}) // Until then a variable could name the backend.
        return;
    const std::string& backend = features.allToAllBackend;
    const bool overlaps = features.overlapsAllReduce || backend.starts_with("deepep") || backend == "nixl_ep" ||
                          backend == "mooncake_ep" || deployment.accelerator.platform == Platform::Rocm;
    const bool isUnsupported = options.lora || options.pipelineParallel > 1 || options.prefillContextParallel > 1 ||
                               traits.hybrid || (traits.multimodal && !features.overlapsAllReduce);
    refuseAny({{!overlaps, "Microbatches cannot overlap this all-to-all backend.",
                "Use --all2all-backend deepep_low_latency, or remove --enable-dbo and --ubatch-size."},
               {isUnsupported && release >= Release{0, 34, 0},
                "Microbatches cannot be used with LoRA, pipeline or prefill context parallelism, or a hybrid or "
                "multimodal model.",
                "Remove --enable-dbo and --ubatch-size."}},
              sheet);
}

// _verify_aux_output_compatibility in vllm/config/vllm.py
void checkRoutedExperts(const Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const Release release = deployment.engine.vllm;
    if (!options.features.returnsRoutedExperts || release < Release{0, 22, 0})
        return;
    const bool isAuxOutput = release >= Release{0, 31, 0};
    constexpr std::string_view advice = "Remove --enable-return-routed-experts.";
    refuseAny(
        {{isAuxOutput && (deployment.pools() || !deployment.model.weights.hasExperts()),
          "Only a generating model with experts can return the routed ones.", advice},
         {isAuxOutput && options.prefixCaching == false, "Returning routed experts needs prefix caching.", advice},
         {options.pipelineParallel > 1, "Routed experts cannot be returned from pipeline stages.", advice},
         {isAuxOutput && options.contextParallel * options.prefillContextParallel > 1,
          "Routed experts cannot be returned with context parallelism.", advice},
         {!isAuxOutput && !options.connectors.empty(), "Routed experts cannot be returned with a KV connector.",
          advice}},
        sheet);
}

void checkAlignedBlock(const Deployment& deployment, Worksheet& sheet) {
    const EngineProfile& engine = deployment.engine;
    const Count block = deployment.blockSize;
    const Count threshold = deployment.options.scheduler.longPrefillThreshold;
    const bool isSplit = engine.has(Rule::AlignedBlockOverBatches);
    if (engine.has(Rule::AlignedBlockInBatch) && !isSplit && block > deployment.batchedTokens) {
        sheet.refuse("batch_too_small",
                     fmt::format("In Mamba cache align mode a block of {} must fit in a batch, and "
                                 "--max-num-batched-tokens is {}.",
                                 counted(block, "token"), grouped(deployment.batchedTokens)),
                     fmt::format("Use --max-num-batched-tokens {} or more, or --no-enable-prefix-caching.", block));
    }
    if (!isSplit && threshold > 0 && threshold < block) {
        sheet.refuse("batch_too_small",
                     fmt::format("In Mamba cache align mode a block of {} must fit in a prefill's share of a batch, "
                                 "and --long-prefill-token-threshold is {}.",
                                 counted(block, "token"), grouped(threshold)),
                     fmt::format("Use --long-prefill-token-threshold {} or more.", block));
    }
    const bool isExempt = engine.vllm >= Release{0, 35, 0} && !deployment.model.traits.hybrid;
    const bool runsSecond = deployment.options.secondRunner == true && engine.vllm >= Release{0, 21, 0};
    refuseAny(
        {{needsWholeItems(deployment) && !isExempt, "Prefix caching for state must be able to split a multimodal item.",
          "Remove --disable-chunked-mm-input, or add --no-enable-prefix-caching."},
         {runsSecond && engine.vllm < Release{0, 25, 0}, "In this release, Model Runner V2 has no align mode.",
          "Unset VLLM_USE_V2_MODEL_RUNNER, or add --no-enable-prefix-caching."}},
        sheet);
}

} // namespace

void checkFlagConflicts(const Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const FeatureFlags& features = options.features;
    const Release release = deployment.engine.vllm;
    const bool isOnGpu = deployment.isOnGpu(); // A plugin can overrule some of these settings first.
    const bool readsHiddenStates = options.speculation && options.speculation->readsHiddenStates();
    refuseAny({{isOnGpu && options.secondRunner == false && release >= Release{0, 34, 0},
                "VLLM_USE_V2_MODEL_RUNNER=0 asks for Model Runner V1, which this release has removed.",
                "Unset VLLM_USE_V2_MODEL_RUNNER."},
               {features.convertsNothing && deployment.pools() && !deployment.model.traits.pools,
                "This model cannot pool unless it is converted.", "Remove --convert none."},
               {features.hasFastSharedPrefill && readsHiddenStates,
                "--kv-sharing-fast-prefill leaves out hidden states that the draft reads.",
                "Remove --kv-sharing-fast-prefill."},
               {features.roundsStateAtRandom && options.ssmDtype != DType::Float16 &&
                    (options.ssmDtype || deployment.model.stateRules.ssmDtype != DType::Float16),
                "Stochastic rounding needs the Mamba state in float16.", "Add --mamba-ssm-cache-dtype float16."}},
              sheet);
    if (isOnGpu) {
        checkParallelFeatures(deployment, sheet);
        checkMicrobatches(deployment, sheet);
        checkRoutedExperts(deployment, sheet);
    }
    // _reject_mismatched_float_kv_cache in vllm/config/vllm.py
    const CacheFormat& format = deployment.cacheFormat();
    if (release >= Release{0, 33, 0} && !format.isQuantized() && deployment.cacheDtype != deployment.dtype) {
        sheet.refuse("dtype_unsupported",
                     fmt::format("A model in {} cannot keep its cache in {}.", nameOf(deployment.dtype), format.name),
                     "Remove --kv-cache-dtype.");
    }
}

void checkBlockSuitsScheduler(const Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const Release release = deployment.engine.vllm;
    const bool connectorDecides =
        !options.connectors.empty() && release >= Release{0, 29, 0} && release < Release{0, 35, 0};
    if (options.contextParallel > 1 && !connectorDecides && deployment.blockSize % options.contextTurn != 0) {
        sheet.refuse("block_size_unsupported",
                     fmt::format("--cp-kv-cache-interleave-size {} does not divide a block of {}.", options.contextTurn,
                                 counted(deployment.blockSize, "token")),
                     "Use a size that divides the block.");
    }
    if (deployment.stateMode == StateMode::Align)
        checkAlignedBlock(deployment, sheet);
}

} // namespace kvatlas
