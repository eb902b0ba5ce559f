#include "engines/sglang/deepseek_v4/deepseek_v4_hook.h"

#include "base/scan.h"
#include "engines/sglang/configs/architectures.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

void requireModelledLayout(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    const auto rejectIf = [](bool holds, std::string_view name, std::string_view what) {
        if (holds) {
            throw InputError(fmt::format(
                "{}: kvatlas does not model {} for DeepSeek-V4 in SGLang; drop it to see the pools without it", name,
                what));
        }
    };
    const auto differs = [&](std::string_view variable, std::string_view usual) {
        return !scan::isAmong(scan::lowered(cfg.envs.text(variable)), {"", usual});
    };
    // Given at all, even as its default, the layout also keeps V4.1 off the fused kernel.
    rejectIf(differs("SGLANG_DSV4_KV_LAYOUT", isDeepseekV41(resolution.model) ? "" : "v4"), "SGLANG_DSV4_KV_LAYOUT",
             "a chosen layout of the pages");
    rejectIf(differs("SGLANG_DSV4_COMPRESSED_KV_LAYOUT", "auto"), "SGLANG_DSV4_COMPRESSED_KV_LAYOUT",
             "a chosen layout of the pages");
    rejectIf(resolution.sm == Sm::Sm120 && cfg.envs.isOn("SGLANG_OPT_SM120_DIRECT_SWA_KV"),
             "SGLANG_OPT_SM120_DIRECT_SWA_KV", "window pages of 64 tokens");
    rejectIf(cfg.envs.isOn("SGLANG_OPT_USE_ONLINE_COMPRESS") && cfg.envs.isOn("SGLANG_EXPERIMENTAL_ONLINE_C128_MTP"),
             "SGLANG_EXPERIMENTAL_ONLINE_C128_MTP", "online compression of draft tokens");
    rejectIf(cfg.deepseekV4.enableEncoderSwaBoundedReplay && isDeepseekV41(resolution.model),
             "--enable-encoder-swa-bounded-replay", "a window for each request");
    rejectIf(!scan::isAmong(cfg.attention.prefill, {"", "dsv4"}), "--prefill-attention-backend", "another backend");
    rejectIf(!scan::isAmong(cfg.attention.decode, {"", "dsv4"}), "--decode-attention-backend", "another backend");
    const std::optional<ModelShape>& draft = resolution.launch.draft;
    rejectIf(draft && !draft->notLoaded && !isDeepseekV4Architecture(draft->architecture),
             "--speculative-draft-model-path", "a draft of another kind");
}

void checkDeepseekV4Kernels(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    const auto refuse = [&](std::string message) {
        resolution.sheet.refuse("backend_unsupported", std::move(message), "Remove that flag.");
    };
    const bool isSm100 = resolution.sm == Sm::Sm100;
    if (cfg.deepseekV4.attnBackend == "flashmla_mega" && !(isSm100 && isDeepseekV41(resolution.model)))
        refuse("--dsv4-attn-backend flashmla_mega needs DeepSeek-V4.1 on an SM100 card.");
    if (cfg.deepseekV4.attnBackend == "trtllm" &&
        (!isSm100 || cfg.disaggregationMode != DisaggregationMode::None || cfg.chunkedPrefillSize == 0U))
        refuse("--dsv4-attn-backend trtllm needs an SM100 card, chunked prefill, and no disaggregation.");
    if (cfg.deepseekV4.enableFp4Indexer && !resolution.isBlackwell())
        resolution.refuseConflict("--enable-deepseek-v4-fp4-indexer needs a Blackwell card.", "Remove that flag.");
}

/// The names are checked as they were given, before NEXTN has become EAGLE.
void checkDeepseekV4Drafts(const Resolution& resolution) {
    // get_compress_state_write_pad in mem_cache/deepseek_v4_memory_pool.py: a ring of 16, less a window of 8, and 2.
    constexpr Count mostDraftTokens = 10;
    const ServerArgs& cfg = resolution.cfg;
    Worksheet& sheet = resolution.sheet;
    const std::string chain = "Give --speculative-algorithm EAGLE --speculative-num-steps 3 --speculative-eagle-topk 1 "
                              "--speculative-num-draft-tokens 4.";
    if (cfg.speculativeAlgorithm != "EAGLE") {
        sheet.refuse("flag_rejected", "For DeepSeek-V4, --speculative-algorithm must be EAGLE or DSPARK.", chain);
    } else if (cfg.speculativeEagleTopk != 1U) {
        resolution.refuseConflict("DeepSeek-V4 needs --speculative-eagle-topk to be given, as 1.", chain);
    } else if (isDeepseekV41(resolution.model)) {
        resolution.refuseConflict("For DeepSeek-V4.1, --speculative-algorithm must be DSPARK.",
                                  "Remove the speculative flags.");
    } else if (cfg.speculativeNumSteps >= mostDraftTokens) {
        resolution.refuseConflict(
            fmt::format("DeepSeek-V4's compressors have room for {} draft tokens.", mostDraftTokens),
            fmt::format("Use --speculative-num-steps {} or less.", mostDraftTokens - 1));
    } else if (cfg.envs.isOn("SGLANG_OPT_USE_ONLINE_COMPRESS")) {
        resolution.refuseConflict("SGLANG_OPT_USE_ONLINE_COMPRESS takes no speculation.", "Unset it.");
    }
}

} // namespace

bool isDeepseekV41(const ModelShape& model) {
    return model.spec->type == "deepseek_v41";
}

// _default_dsv4_attention_backend
std::string deepseekV4Kernels(const Launch& launch) {
    const ServerArgs& args = launch.args;
    if (args.deepseekV4.attnBackend != "auto")
        return args.deepseekV4.attnBackend;
    const bool splitsHeads = args.disaggregationMode == DisaggregationMode::None && args.parallel.attnTpSize() > 1;
    return isDeepseekV41(launch.model) && launch.sm() == Sm::Sm100 && !splitsHeads ? "flashmla_mega" : "flashmla";
}

void applyDeepseekV4Defaults(Resolution& resolution) {
    constexpr std::string_view reason = "the only value that DeepSeek-V4 supports";
    requireModelledLayout(resolution);
    ServerArgs& cfg = resolution.cfg;
    Worksheet& sheet = resolution.sheet;
    resolution.setBackend("dsv4", std::string(reason));
    resolution.setPageSize(256, std::string(reason));
    cfg.swaFullTokensRatio = cfg.swaFullTokensRatio.value_or(0.1);
    cfg.maxRunningRequests = cfg.maxRunningRequests.value_or(256);

    // The hook lets bfloat16 pass, but the pools then fail.
    const auto isFp8 = [](std::string_view name) { return scan::isAmong(name, {"", "auto", "fp8_e4m3"}); };
    if (!isFp8(cfg.kvCacheDtype))
        sheet.refuse("kv_cache_dtype_unsupported", "DeepSeek-V4's cache is always fp8_e4m3.",
                     "Remove --kv-cache-dtype.");
    if (resolution.launch.draft && !scan::isAmong(cfg.speculativeDraftKvCacheDtype, {"", "fp8_e4m3", "fp8_e5m2"})) {
        sheet.refuse("kv_cache_dtype_unsupported", "The cache of DeepSeek-V4's draft is always fp8.",
                     "Remove --speculative-draft-kv-cache-dtype.");
    }
    resolution.setKvCacheDtype("fp8_e4m3", std::string(reason));
    checkDeepseekV4Kernels(resolution);
    if (!cfg.speculativeAlgorithm.empty())
        checkDeepseekV4Drafts(resolution);
    if (cfg.deepseekV4.enableEncoderSwaBoundedReplay)
        resolution.refuseConflict("--enable-encoder-swa-bounded-replay needs DeepSeek-V4.1.", "Remove it.");
    if (isDeepseekV41(resolution.model) && cfg.parallel.ppSize > 1)
        sheet.refuse("pipeline_unsupported", "DeepSeek-V4.1 cannot run with --pp-size above 1.", "Remove --pp-size.");
    if (isDeepseekV41(resolution.model) && cfg.graphs.overlapsTwoBatches)
        resolution.refuseConflict("DeepSeek-V4.1 does not work with --enable-two-batch-overlap.", "Remove it.");
    if (cfg.disableHybridSwaMemory) {
        resolution.refuseConflict("DeepSeek-V4's pools cannot be made with --disable-hybrid-swa-memory.",
                                  "Remove --disable-hybrid-swa-memory; the pools are shown without it.");
        cfg.disableHybridSwaMemory = false;
    }
}

} // namespace kvatlas::sglang
