#include "engines/sglang/arg_groups/hooks.h"

#include "base/errors.h"
#include "base/scan.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

constexpr Count speculativeRequests = 48;

SpeculativeAlgorithm algorithmNamed(std::string_view name) {
    using enum SpeculativeAlgorithm;
    if (name == "NGRAM" || name == "STANDALONE")
        return name == "NGRAM" ? Ngram : Standalone;
    return name == "EAGLE3" ? Eagle3 : Eagle;
}

/// _handle_eagle_family
void shapeEagleTree(const Resolution& resolution, Speculation& speculation) {
    const ServerArgs& cfg = resolution.cfg;
    const DraftTree usual = autoChooseSpeculativeParams(cfg.speculativeAlgorithm, resolution.model.architecture);
    speculation.numSteps = cfg.speculativeNumSteps.value_or(usual.steps);
    speculation.eagleTopk = cfg.speculativeEagleTopk.value_or(usual.topk);
    speculation.numDraftTokens =
        speculation.eagleTopk == 1 ? speculation.numSteps + 1 : cfg.speculativeNumDraftTokens.value_or(8);

    const bool isNoneGiven = !cfg.speculativeNumSteps && !cfg.speculativeEagleTopk && !cfg.speculativeNumDraftTokens;
    const bool isWhole = cfg.speculativeNumSteps && cfg.speculativeEagleTopk &&
                         (cfg.speculativeNumDraftTokens || speculation.eagleTopk == 1);
    if (!isNoneGiven && !isWhole) {
        resolution.refuseConflict("SGLang chooses the steps, topk and draft tokens only if none of them is given.",
                                  "Give --speculative-num-steps, --speculative-eagle-topk and "
                                  "--speculative-num-draft-tokens together.");
    }
    if (speculation.eagleTopk == 1)
        return;
    const bool pagesTrees = scan::isAmong(cfg.attention.both, {"flashinfer", "fa3", "triton"});
    if (cfg.attention.runs("trtllm_mha") || (cfg.pageSize > 1 && !pagesTrees)) {
        resolution.sheet.refuse(
            "backend_unsupported",
            fmt::format("The {} backend cannot verify a draft tree (topk above 1) with pages of {}.",
                        cfg.attention.forDecode(), cfg.pageSize.value_or(1)),
            "Use --speculative-eagle-topk 1.");
    }
}

/// _handle_ngram
void shapeNgramTree(const Resolution& resolution, Speculation& speculation) {
    const ServerArgs& cfg = resolution.cfg;
    speculation.eagleTopk = cfg.speculativeNgramMaxBfsBreadth;
    speculation.numDraftTokens = cfg.speculativeNumDraftTokens.value_or(12);
    speculation.numSteps = cfg.speculativeNumSteps.value_or(speculation.numDraftTokens / speculation.eagleTopk);
    if (speculation.eagleTopk > 1 && cfg.pageSize > 1 && cfg.attention.both != "flashinfer") {
        resolution.sheet.refuse("backend_unsupported",
                                "With --page-size above 1, only flashinfer can verify a tree of n-grams.",
                                "Use that backend, or --speculative-ngram-max-bfs-breadth 1.");
    }
}

} // namespace

DraftTree autoChooseSpeculativeParams(std::string_view algorithm, std::string_view architecture) {
    const bool isWide = algorithm != "STANDALONE" &&
                        scan::isAmong(architecture, {"LlamaForCausalLM", "Grok1ForCausalLM", "Grok1VForCausalLM"});
    return isWide ? DraftTree{5, 4} : DraftTree{3, 1};
}

std::optional<Speculation> handleSpeculativeDecoding(Resolution& resolution) {
    ServerArgs& cfg = resolution.cfg;
    const std::optional<ModelShape>& draft = resolution.launch.draft;
    if (cfg.speculativeAlgorithm.empty())
        return std::nullopt;
    if (draft && draft->architecture.starts_with("Gemma4") && scan::holds(draft->architecture, "Assistant")) {
        throw InputError("--speculative-draft-model-path: kvatlas does not model Gemma 4's assistant in SGLang; drop "
                         "the speculative flags to see the pools without it");
    }

    Speculation speculation{.algorithm = algorithmNamed(cfg.speculativeAlgorithm),
                            .hasDraftPath = draft && draft->hasDraftPath};
    const bool isNgram = speculation.algorithm == SpeculativeAlgorithm::Ngram;
    if (isNgram)
        shapeNgramTree(resolution, speculation);
    if (cfg.parallel.attnDpSize > 1 && (isNgram || speculation.algorithm == SpeculativeAlgorithm::Standalone)) {
        resolution.refuseConflict(fmt::format("{} cannot run with attention DP.", cfg.speculativeAlgorithm),
                                  "Remove --attn-dp-size.");
    }
    if (!isNgram)
        shapeEagleTree(resolution, speculation);
    cfg.maxRunningRequests = cfg.maxRunningRequests.value_or(speculativeRequests);
    cfg.speculativeEagleTopk = speculation.eagleTopk;

    speculation.verifiesLosslessly = verifiesLosslessly(resolution);
    if (draft && !draft->notLoaded) {
        const std::string& own = cfg.speculativeDraftKvCacheDtype;
        speculation.draftKvDtype = configureKvCacheDtype(own.empty() ? cfg.kvCacheDtype : own, *draft).dtype;
    }
    return speculation;
}

} // namespace kvatlas::sglang
