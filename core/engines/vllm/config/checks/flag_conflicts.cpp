#include "engines/vllm/config/checks/flag_conflicts.h"

#include "base/text.h"
#include "engines/vllm/config/checks/parallel.h"
#include "engines/vllm/config/model_runner.h"
#include "engines/vllm/config/multimodal.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas::vllm {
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

/// ParallelConfig._validate_parallel_config and __post_init__ in config/parallel.py
void checkParallelFeatures(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    const Count ranks = args.parallel.tpSize * args.parallel.dpSize * args.parallel.pcpSize;
    refuseAny(
        {{args.parallel.enableEplb && !args.parallel.enableExpertParallel, "--enable-eplb needs expert parallelism.",
          "Add --enable-expert-parallel, or remove --enable-eplb."},
         {args.parallel.enableEplb && ranks == 1, "--enable-eplb needs several ranks to balance experts among.",
          "Remove --enable-eplb."},
         {args.parallel.enableElasticEp && !args.parallel.enableEplb, "--enable-elastic-ep needs --enable-eplb.",
          "Add --enable-eplb, or remove --enable-elastic-ep."},
         {args.parallel.enableElasticEp && args.parallel.ppSize > 1,
          "--enable-elastic-ep cannot be used with pipeline parallelism.", "Remove --enable-elastic-ep."},
         {ranks * args.parallel.ppSize % args.parallel.nnodes != 0,
          "--nnodes does not divide the number of ranks (tp x pp x dp).", "Change --nnodes or the parallel sizes."},
         {args.parallel.dpSizeLocal > args.parallel.dpSize,
          "--data-parallel-size-local is more than --data-parallel-size.", "Lower it."}},
        sheet);
}

/// VllmConfig.__post_init__
void checkMicrobatches(const VllmConfig& config, Worksheet& sheet) {
    const ParallelArgs& parallel = config.args.parallel;
    const std::string& backend = parallel.all2allBackend;
    const bool gathers = parallel.dispatch == Dispatch::Gathered;
    const bool overlaps =
        parallel.overlapsAllReduce || backend == "deepep_low_latency" || backend == "deepep_high_throughput" ||
        (backend == "nixl_ep" && config.has(Change::UbatchingWithNixlEp)) ||
        (config.card.platform == Platform::Rocm ? gathers && config.has(Change::UbatchingGathersOnRocm)
                                                : backend == "mooncake_ep");
    if (parallel.usesUbatching && !overlaps) {
        sheet.refuse("flags_conflict", "--enable-dbo and --ubatch-size do not support this --all2all-backend.",
                     "Use --all2all-backend deepep_low_latency, or remove --enable-dbo and --ubatch-size.");
    }
}

/// VllmConfig._verify_aux_output_compatibility
void checkRoutedExperts(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    if (!args.model.enableReturnRoutedExperts || !config.has(Change::RoutedExpertsChecked))
        return;
    const bool isAuxOutput = config.has(Change::RoutedExpertsAsAuxOutput);
    constexpr std::string_view advice = "Remove --enable-return-routed-experts.";
    refuseAny(
        {{isAuxOutput && (config.isPooling() || !config.model.weights.hasExperts()),
          "--enable-return-routed-experts needs a generative MoE model.", advice},
         {isAuxOutput && args.cache.enablePrefixCaching == false,
          "--enable-return-routed-experts needs prefix caching.", advice},
         {args.parallel.ppSize > 1, "--enable-return-routed-experts cannot be used with pipeline parallelism.", advice},
         {isAuxOutput &&
              (args.parallel.pcpSize > 1 || (args.parallel.dcpSize > 1 && !config.has(Change::RoutedExpertsWithDcp))),
          "--enable-return-routed-experts cannot be used with context parallelism.", advice},
         {!isAuxOutput && !args.kvTransfer.connectors.empty(),
          "--enable-return-routed-experts cannot be used with a KV connector.", advice}},
        sheet);
}

/// VllmConfig._verify_prefill_hold
void checkPrefillHold(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    if (!args.scheduler.enablePrefillHold)
        return;
    refuseAny(
        {{args.parallel.dpSize == 1 || !config.model.weights.hasExperts(),
          "--enable-prefill-hold needs a MoE model on several data-parallel ranks.", "Remove --enable-prefill-hold."}},
        sheet);
    if (args.parallel.ppSize > 1)
        refuseStages(sheet, "--enable-prefill-hold cannot be used with pipeline parallelism.");
}

/// ALL2ALL_TIMEOUT_BACKENDS and _resolve_all2all_backend in config/parallel.py
void checkAll2allTimeout(const VllmConfig& config, Worksheet& sheet) {
    const ParallelArgs& parallel = config.args.parallel;
    const std::string& backend = parallel.all2allBackend;
    // The engine picks the one-sided backend by itself only in a rack of Grace and Blackwell parts.
    const bool mayPickOneSided = (backend.empty() || backend == "auto") && config.isInNvlinkRack();
    const bool isOneSided =
        parallel.enableExpertParallel && (mayPickOneSided || backend == "flashinfer_nvlink_one_sided");
    refuseAny(
        {{parallel.hasAll2allTimeout && !isOneSided && backend != "nixl_ep" && backend != "deepep_v2",
          "--all2all-timeout-seconds needs the --all2all-backend nixl_ep, deepep_v2 or flashinfer_nvlink_one_sided.",
          "Remove --all2all-timeout-seconds."}},
        sheet);
}

/// pd_active, later nixl_pd_active, in VllmConfig.validate_block_size
bool connectorSetsInterleave(const VllmConfig& config) {
    const auto sets = [&](std::string_view name) {
        return name == "NixlConnector" || !config.has(Change::OnlyNixlSetsInterleave);
    };
    return config.has(Change::ConnectorSetsInterleave) && !config.has(Change::InterleaveAlwaysChecked) &&
           std::ranges::any_of(config.args.kvTransfer.connectors, sets);
}

void checkAlignedBlock(const VllmConfig& config, Worksheet& sheet) {
    const Count block = config.blocks.blockSize;
    const Count threshold = config.args.scheduler.longPrefillThreshold;
    const bool maySpanBatches = config.has(Change::AlignedBlockOverBatches);
    if (config.has(Change::AlignedBlockInBatch) && !maySpanBatches && block > config.scheduler.maxNumBatchedTokens) {
        sheet.refuse(
            "batch_too_small",
            fmt::format(
                "With --mamba-cache-mode align, a block of {} must fit in a batch, and --max-num-batched-tokens is {}.",
                counted(block, "token"), grouped(config.scheduler.maxNumBatchedTokens)),
            fmt::format("Use --max-num-batched-tokens {} or more, or --no-enable-prefix-caching.", block));
    }
    if (!maySpanBatches && threshold > 0 && threshold < block) {
        sheet.refuse("batch_too_small",
                     fmt::format("With --mamba-cache-mode align, a block of {} must fit in one prefill chunk, and "
                                 "--long-prefill-token-threshold is {}.",
                                 counted(block, "token"), grouped(threshold)),
                     fmt::format("Use --long-prefill-token-threshold {} or more.", block));
    }
    const bool isExempt = config.has(Change::WholeItemsBesidePureState) && !config.model.traits.hybrid;
    const bool asksForRunnerV2 = config.args.envs.modelRunnerV2 == true && config.has(Change::RunnerV2Validated);
    refuseAny({{needsWholeItems(config) && !isExempt,
                "Prefix caching with --mamba-cache-mode align needs chunked multimodal input.",
                "Remove --disable-chunked-mm-input, or add --no-enable-prefix-caching."},
               {asksForRunnerV2 && !config.has(Change::RunnerV2Aligns),
                "In this release, Model Runner V2 does not support --mamba-cache-mode align.",
                "Unset VLLM_USE_V2_MODEL_RUNNER, or add --no-enable-prefix-caching."}},
              sheet);
}

} // namespace

void checkFlagConflicts(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    refuseAny(
        {{args.model.convertsNothing && config.isPooling() && !config.model.traits.pools,
          "--runner pooling needs --convert for this model, which is not a pooling model.", "Remove --convert none."},
         {args.cache.kvSharingFastPrefill && config.draftReadsHiddenStates(),
          "--kv-sharing-fast-prefill leaves out hidden states that the draft model reads.",
          "Remove --kv-sharing-fast-prefill."},
         {args.lora && args.lora->isAlsoTurnedOff, "--enable-tower-connector-lora needs LoRA.",
          "Remove --no-enable-lora."}},
        sheet);
    if (config.isOnGpu()) { // A plugin can overrule some of these settings first.
        checkParallelFeatures(config, sheet);
        checkMicrobatches(config, sheet);
        checkModelRunner(config, sheet);
        checkRoutedExperts(config, sheet);
        checkPrefillHold(config, sheet);
        checkAll2allTimeout(config, sheet);
    }
    // VllmConfig._reject_mismatched_float_kv_cache
    const CacheFormat& format = config.cacheFormat();
    if (config.has(Change::FloatCacheMustMatch) && !format.isQuantized() && config.cacheStorage() != config.dtype) {
        sheet.refuse(
            "dtype_unsupported",
            fmt::format("A model that runs in {} cannot use --kv-cache-dtype {}.", nameOf(config.dtype), format.name),
            "Remove --kv-cache-dtype.");
    }
}

void checkBlockSuitsScheduler(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    if (args.parallel.dcpSize > 1 && !connectorSetsInterleave(config) &&
        config.blocks.blockSize % args.parallel.interleaveSize != 0) {
        sheet.refuse("block_size_unsupported",
                     fmt::format("--cp-kv-cache-interleave-size {} does not divide a block of {}.",
                                 args.parallel.interleaveSize, counted(config.blocks.blockSize, "token")),
                     "Use a size that divides the block.");
    }
    if (config.mambaCacheMode == MambaCacheMode::Align)
        checkAlignedBlock(config, sheet);
}

} // namespace kvatlas::vllm
