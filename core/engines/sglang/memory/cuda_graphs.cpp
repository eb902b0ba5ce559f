#include "engines/sglang/memory/cuda_graphs.h"

#include "base/scan.h"
#include "engines/sglang/arg_groups/model_overrides.h"
#include "engines/sglang/configs/architectures.h"
#include "engines/sglang/configs/hf_config.h"

#include <algorithm>
#include <array>

// Unless a comment names another file, the functions cited are in arg_groups/cuda_graph_hook.py.
namespace kvatlas::sglang {
namespace {

/// generate_prefill_cuda_graph_batch_sizes
std::vector<Count> prefillSizesUpTo(Count most) {
    struct Run {
        Count step;
        Count last;
    };
    // Longer lists only add to a reserve that no card has.
    constexpr Count longest = Count{1} << 24U;
    constexpr std::array<Run, 6> runs = {{{4, 32}, {16, 256}, {32, 512}, {64, 1024}, {256, 4096}, {512, longest}}};
    std::vector<Count> sizes;
    Count first = 0;
    for (const Run run : runs) {
        for (Count size = first + run.step; size <= std::min(run.last, most); size += run.step)
            sizes.push_back(size);
        first = run.last;
    }
    return sizes;
}

/// multimodal_breakable_cuda_graph_supported_model_archs in configs/model_config.py
bool capturesMultimodalPrefill(const Launch& launch) {
    const std::string& name = launch.model.architecture;
    const std::string_view family = std::string_view(name).substr(0, name.find("For"));
    return scan::isAmong(family,
                         {"MiniMaxM3Sparse", "Cohere2Vision", "Glm5Next", "InternS2Mobius", "PaddleOCRVL", "Qwen3_5",
                          "Qwen3_5Moe", "Qwen4Exp", "MuseGlimmer", "MuseSpark", "KimiK3", "KimiK25"}) ||
           (launch.has(Change::MoreMultimodalPrefillGraphs) &&
            scan::isAmong(family, {"BailingMoeV3VL", "Gemma4", "Gemma4Unified", "Qwen3VL", "Qwen3VLMoe", "KimiK31"}));
}

/// apply_cuda_graph_compatibility and disable_breakable_cudagraph_if_incompatible
bool takesBreakableGraphs(const Launch& launch) {
    const ModelShape& model = launch.model;
    const GraphArgs& args = launch.args.graphs;
    const bool usesKda = model.mamba && std::holds_alternative<KimiDelta>(model.mamba->kind) &&
                         model.architecture != "Glm5NextForConditionalGeneration";
    const bool isA2aValidated =
        scan::isAmong(args.moeA2aBackend, {"none", "deepep", "megamoe", "flashinfer"}) ||
        (launch.has(Change::MoreA2aPrefillGraphs) &&
         scan::isAmong(args.moeA2aBackend, {"deepep_v2", "flashinfer_nvlink_one_sided", "flashinfer_megamoe"}));
    return launch.args.parallel.ppSize == 1 && !usesKda && !isDeepseekV4Architecture(model.architecture) &&
           !args.overlapsTwoBatches && isA2aValidated && (!model.isMultimodal || capturesMultimodalPrefill(launch));
}

GraphBackend prefillBackendOf(const Launch& launch) {
    if (launch.args.graphs.prefill.backend)
        return *launch.args.graphs.prefill.backend;
    // apply_cuda_graph_disaggregation_roles
    const bool prefills = launch.args.disaggregationMode != DisaggregationMode::Decode;
    return prefills && takesBreakableGraphs(launch) ? GraphBackend::Breakable : GraphBackend::Disabled;
}

Count decodeMaxBsOf(const Launch& launch) {
    const GraphPhaseArgs& given = launch.args.graphs.decode;
    if (!given.bs.empty())
        return std::ranges::max(given.bs);
    const std::optional<Count> requests = launch.args.maxRunningRequests;
    if (given.maxBs || !requests)
        return given.maxBs.value_or(usualDecodeMaxBs(launch));
    // expand_multimodal_decode_graph_to_running_limit in arg_groups/model_overrides/qwen3_vl.py
    if (*requests <= 512 && isQwen3VlOnLargeHopper(launch))
        return *requests;
    return launch.has(Change::GraphsFollowRequests) ? std::max<Count>(*requests / launch.args.parallel.attnDpSize, 1)
                                                    : std::min(*requests, usualDecodeMaxBs(launch));
}

/// With its default for Muse Glimmer: apply_muse_glimmer_prefill_cuda_graph_max_bs_default
std::optional<Count> givenPrefillMaxTokens(const Launch& launch) {
    const std::optional<Count> given = launch.args.graphs.prefill.maxBs;
    return !given && launch.model.architecture.starts_with("MuseGlimmerFor") ? 512 : given;
}

Count usualPrefillMaxTokens(const Launch& launch, GraphBackend backend) {
    const ServerArgs& args = launch.args;
    Count most = std::min(requestedChunkOf(launch).value_or(0), args.maxTotalTokens.value_or(UINT64_MAX));
    const bool isStaged = args.parallel.ppSize > 1 && backend == GraphBackend::Breakable;
    if (launch.model.mla || (isStaged && args.graphs.prefill.bs.empty()))
        most = std::min<Count>(most, 8192);
    // The rule goes by the model's path.
    if (scan::holds(scan::lowered(launch.model.hfConfig->outer().context().origin), "llama-2"))
        most = std::min<Count>(most, 4096);
    return most;
}

/// apply_deepep_adjustments
void alignForDeepEp(const Launch& launch, CudaGraphs& graphs) {
    const std::vector<Count>& given = launch.args.graphs.prefill.bs;
    std::vector<Count> sizes = given.empty() ? prefillSizesUpTo(givenPrefillMaxTokens(launch).value_or(2048)) : given;
    std::ranges::sort(sizes);
    std::vector<Count> aligned;
    for (const Count size : sizes) {
        if (aligned.empty() || aligned.back() < size)
            aligned.push_back(ceilDiv(size, 8) * 8);
    }
    if (aligned == sizes)
        return;
    graphs.prefillMaxTokens = aligned.back();
    graphs.prefillSizes = std::move(aligned);
}

} // namespace

std::optional<Count> requestedChunkOf(const Launch& launch) {
    if (const auto given = launch.args.chunkedPrefillSize)
        return *given > 0 ? given : std::nullopt;
    const Bytes card = launch.card.installed;
    return card < GiB * 20 ? 2048 : card < GiB * 60 ? 4096 : card < GiB * 160 ? 8192 : 16384;
}

Count usualDecodeMaxBs(const Launch& launch) {
    const Bytes card = launch.card.installed;
    const bool isWide = launch.args.parallel.tpSize >= 4;
    if (card < GiB * 20)
        return 8;
    if (card < GiB * 60 && !isWide && !launch.has(Change::LargerGraphsOnSmallCards))
        return card < GiB * 35 ? 48 : 32;
    if (card < GiB * 60)
        return isWide ? 160 : 128;
    return card < GiB * 160 && !isWide ? 256 : 512;
}

CudaGraphs earlyGraphsOf(const Launch& launch) {
    const GraphArgs& args = launch.args.graphs;
    const bool decodes = launch.args.disaggregationMode != DisaggregationMode::Prefill;
    CudaGraphs graphs{.hasDecode = args.decode.backend ? args.decode.backend != GraphBackend::Disabled : decodes,
                      .decodeMaxBs = decodeMaxBsOf(launch),
                      .prefill = prefillBackendOf(launch)};
    graphs.prefillMaxTokens = givenPrefillMaxTokens(launch).value_or(usualPrefillMaxTokens(launch, graphs.prefill));
    graphs.prefillSizes = args.prefill.bs.empty() ? prefillSizesUpTo(graphs.prefillMaxTokens) : args.prefill.bs;
    if (args.moeA2aBackend == "deepep" && graphs.prefill == GraphBackend::Breakable)
        alignForDeepEp(launch, graphs);
    return graphs;
}

CudaGraphs graphsOf(const RuntimeContext& context) {
    CudaGraphs graphs = earlyGraphsOf(context);
    const GraphPhaseArgs& given = context.args.graphs.prefill;
    // handle_attention_backend_compatibility in arg_groups/attention_hook.py
    const bool runsOne = context.prefillBackend == context.decodeBackend;
    if (scan::isAmong(runsOne ? context.prefillBackend : context.args.attention.both,
                      {"torch_native", "flex_attention"})) {
        graphs.hasDecode = false;
        graphs.prefill = GraphBackend::Disabled;
    }
    // disable_prefill_cuda_graph_for_deepseek_trtllm_mla
    if (!given.backend && context.model.architecture == "DeepseekV3ForCausalLM" &&
        context.prefillBackend == "trtllm_mla")
        graphs.prefill = GraphBackend::Disabled;
    // handle_data_parallelism in arg_groups/parallel_hook.py
    const Count ranks = context.args.parallel.attnDpSize;
    const Count chunk = requestedChunkOf(context).value_or(0) / ranks;
    if (ranks > 1 && graphs.prefillMaxTokens > chunk && !givenPrefillMaxTokens(context)) {
        graphs.prefillMaxTokens = chunk;
        if (given.bs.empty())
            graphs.prefillSizes = prefillSizesUpTo(chunk);
    }
    return graphs;
}

} // namespace kvatlas::sglang
