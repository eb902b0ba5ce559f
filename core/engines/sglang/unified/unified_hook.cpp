#include "engines/sglang/unified/unified_hook.h"

#include "base/scan.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

void refuseUnified(Worksheet& sheet, std::string name, std::string_view fault, std::string_view otherWay = "") {
    sheet.refuse(std::move(name), fmt::format("--enable-unified-memory {}.", fault),
                 otherWay.empty() ? "Remove that flag." : fmt::format("Remove that flag, or {}.", otherWay));
}

[[noreturn]] void rejectUnified(std::string_view what) {
    throw InputError(fmt::format(
        "--enable-unified-memory: kvatlas does not model {} in SGLang's arena; drop the flag to see the pools apart",
        what));
}

/// Whether a backend's kernels follow the strides of the arena's rows.
bool readsArena(std::string_view backend, const ModelShape& model) {
    if (model.mla)
        return scan::isAmong(backend, {"triton", "fa3", "trtllm_mla", "flashinfer", "cutedsl_mla", "flashmla"});
    return scan::isAmong(backend, {"triton", "fa3", "fa4"}) ||
           (!model.hasAsymmetricKv() && scan::isAmong(backend, {"flashinfer", "trtllm_mha"}));
}

void checkArenaBackends(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    for (const std::string& backend : {cfg.attention.forPrefill(), cfg.attention.forDecode()}) {
        if (!readsArena(backend, resolution.model))
            refuseUnified(resolution.sheet, "backend_unsupported",
                          fmt::format("cannot run on the {} backend", backend));
    }
    const auto readsStates = [&](std::string_view backend) {
        return scan::isAmong(backend, {"triton", "flashinfer"}) ||
               (resolution.model.mla && scan::isAmong(backend, {"cutedsl", "helion"}));
    };
    const std::string& prefill = cfg.linearAttention.forPrefill();
    if (!readsStates(cfg.linearAttention.forDecode()) || !(readsStates(prefill) || prefill == "flashkda") ||
        cfg.mambaBackend != "triton")
        refuseUnified(resolution.sheet, "backend_unsupported", "cannot run on these state kernels", "use Triton's");
}

/// _fused_draft_decision in mem_cache/kv_cache_configurator.py: why the draft's rows cannot join the target's.
std::optional<std::string_view> whyDraftStaysOut(const Resolution& resolution, const RuntimeContext& context) {
    const ModelShape& draft = context.draft.value();
    const std::string& own = resolution.cfg.speculativeDraftAttentionBackend;
    const auto runsOn = [&](const auto& takes) {
        return own.empty() ? takes(context.prefillBackend) && takes(context.decodeBackend) : takes(own);
    };
    if (draft.nextnLayers > 1U)
        return "a draft with a layer for each step";
    if (!draft.mla && draft.hasAsymmetricKv() &&
        !runsOn([&](std::string_view name) { return readsArena(name, draft); }))
        return "a draft whose K and V differ in size on this backend";
    if (context.has(Change::UnifiedDraftRows))
        return std::nullopt;
    if (draft.mla)
        return "a draft with latent attention";
    if (context.prefillBackend == "fa4" || context.decodeBackend == "fa4" || !runsOn([](std::string_view name) {
            return scan::isAmong(name, {"triton", "flashinfer", "fa3", "trtllm_mha"});
        }))
        return "drafts on this backend";
    if (!scan::isAmong(resolution.cfg.speculativeDraftKvCacheDtype, {"", "auto"}) &&
        context.speculation.value().draftKvDtype != context.kvDtype)
        return "a draft with a cache dtype of its own";
    if (draft.isHybridSwa && !draft.swaLayers.empty() &&
        !runsOn([](std::string_view name) { return name == "triton"; }))
        return "a draft with a window, except on the triton backend";
    return std::nullopt;
}

void checkArenaDrafts(const Resolution& resolution, const RuntimeContext& context) {
    const Speculation& speculation = context.speculation.value();
    Worksheet& sheet = resolution.sheet;
    if (speculation.algorithm != SpeculativeAlgorithm::Eagle && speculation.algorithm != SpeculativeAlgorithm::Eagle3)
        refuseUnified(sheet, "flags_conflict", "does not support NGRAM or STANDALONE speculation");
    if (speculation.eagleTopk > 1)
        refuseUnified(sheet, "flags_conflict", "does not support a draft tree (topk above 1)",
                      "use --speculative-eagle-topk 1");
    if (context.args.disaggregationMode != DisaggregationMode::None)
        refuseUnified(sheet, "flags_conflict", "does not support EAGLE on a disaggregated server");
    if (!context.draft || context.draft->notLoaded)
        return;
    if (const std::optional<std::string_view> draft = whyDraftStaysOut(resolution, context))
        refuseUnified(sheet, "flags_conflict", fmt::format("does not take {}", *draft));
}

/// The draft's layers are only modelled in bands that the target has.
bool draftNeedsOwnBand(const RuntimeContext& context) {
    if (!context.draft || context.draft->swaLayers.empty() || !context.draft->isHybridSwa)
        return false;
    return !context.isHybridSwa || context.draft->slidingWindow != context.model.slidingWindow;
}

} // namespace

bool handleUnifiedMemoryPool(const Resolution& resolution, const RuntimeContext& context) {
    const ServerArgs& cfg = resolution.cfg;
    Worksheet& sheet = resolution.sheet;
    if (!cfg.enableUnifiedMemory) {
        if (cfg.enablePageMajorKvLayout) {
            sheet.refuse("flag_rejected", "--enable-page-major-kv-layout works only with --enable-unified-memory.",
                         "Add that flag, or remove this one.");
        }
        return false;
    }
    checkArenaBackends(resolution);
    if (cfg.disaggregationMode != DisaggregationMode::None && cfg.parallel.ppSize > 1)
        refuseUnified(sheet, "flags_conflict", "does not support --pp-size on a disaggregated server");
    if (cfg.envs.isOn("SGLANG_DISABLE_LAZY_COMPACTION"))
        refuseUnified(sheet, "flags_conflict", "needs lazy compaction", "unset SGLANG_DISABLE_LAZY_COMPACTION");
    if (cfg.graphs.overlapsTwoBatches)
        refuseUnified(sheet, "flags_conflict", "does not work with --enable-two-batch-overlap");
    if (context.speculation)
        checkArenaDrafts(resolution, context);
    // SGLang finds out that a model has no use for an arena only after it has split it into stages.
    if (cfg.parallel.ppSize > 1 && !context.model.takesPipeline)
        return false;
    if (!context.isHybridSwa && !context.model.mamba)
        refuseUnified(sheet, "flags_conflict", "is only for models with sliding-window or Mamba layers");
    if (sheet.pool().refusal)
        return false;

    if (context.kvDtype == KvDtype::Mxfp8 ||
        (context.speculation && context.speculation->draftKvDtype == KvDtype::Mxfp8))
        rejectUnified("an mxfp8 cache");
    if (draftNeedsOwnBand(context))
        rejectUnified("a draft whose window is not the target's");
    return true;
}

} // namespace kvatlas::sglang
