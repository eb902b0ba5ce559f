#include "engines/sglang/memory/mem_fraction.h"

#include "base/text.h"
#include "engines/sglang/configs/hf_config.h"
#include "engines/sglang/memory/cuda_graphs.h"

#include <algorithm>
#include <fmt/core.h>

// handle_mem_fraction_static in arg_groups/memory_hook.py, and the functions that it calls there. Sizes are in MiB.
namespace kvatlas::sglang {
namespace {

Count activationTokens(const RuntimeContext& context, const CudaGraphs& graphs) {
    const ServerArgs& args = context.args;
    if (args.disaggregationMode == DisaggregationMode::Decode)
        return args.maxRunningRequests.value_or(graphs.decodeMaxBs) * args.speculativeNumDraftTokens.value_or(1);
    const Count ranks = context.has(Change::LateMemFraction) ? args.parallel.attnDpSize : 1;
    const Count chunk = requestedChunkOf(context).value_or(0) / ranks * ranks;
    return chunk > 0 ? chunk : args.graphs.maxPrefillTokens;
}

/// reserve_for_graph_mb
double reserveForGraphs(const RuntimeContext& context, const CudaGraphs& graphs) {
    const ServerArgs& args = context.args;
    const auto batch = static_cast<double>(graphs.decodeMaxBs);
    double reserve = 0;
    if (args.disaggregationMode != DisaggregationMode::Prefill) {
        reserve += graphs.hasDecode ? 2 * batch : 0;
        if (args.parallel.attnDpSize > 1)
            reserve += batch * static_cast<double>(args.parallel.attnDpSize) * (batch > 300 ? 4.5 : 3);
    }
    if (args.disaggregationMode != DisaggregationMode::Decode && graphs.hasPrefill()) {
        reserve += context.model.mla ? 1536 : 8 * static_cast<double>(graphs.prefillSizes.size());
        if (graphs.prefill == GraphBackend::Breakable && args.graphs.moeA2aBackend == "deepep")
            reserve += 1024;
    }
    return reserve;
}

double usualReserve(const RuntimeContext& context) {
    const ServerArgs& args = context.args;
    const CudaGraphs graphs = context.has(Change::LateMemFraction) ? graphsOf(context) : earlyGraphsOf(context);
    const double reserve = 512 + 1.5 * static_cast<double>(std::max<Count>(activationTokens(context, graphs), 2048)) +
                           128 * static_cast<double>(args.parallel.tpSize * args.parallel.ppSize) +
                           reserveForGraphs(context, graphs);
    const bool decodesOverDeepEp = args.graphs.moeA2aBackend == "deepep" && graphs.hasDecode &&
                                   args.disaggregationMode != DisaggregationMode::Prefill;
    return std::max(reserve, context.card.installed > GiB * 60 ? 10240.0 : 0.0) + (decodesOverDeepEp ? 2048 : 0);
}

/// adjust_mem_fraction_for_vlm
double visionFactor(const RuntimeContext& context) {
    const ServerArgs& args = context.args;
    ModelFacts& config = context.model.hfConfig->outer();
    if (!context.model.hasVisionConfig || args.languageOnly || args.disaggregationMode == DisaggregationMode::Decode)
        return 1;
    const auto layers = static_cast<double>(config.optionalCount("$vit_layers").value_or(24));
    const auto width = static_cast<double>(config.optionalCount("$vit_width").value_or(1024));
    const double complexity = layers * width * width / (24.0 * 1024 * 1024);
    return 0.95 * std::clamp(1 - 0.1 * (complexity - 1), 0.8, 1.05);
}

} // namespace

double memFractionOf(const RuntimeContext& context, Worksheet& sheet) {
    if (const std::optional<double> given = context.args.memFractionStatic) {
        sheet.derive(Topic::Budget, "Static fraction", fmt::format("{}", *given), "--mem-fraction-static");
        return *given;
    }
    const double card = context.card.installed.toDouble() / MiB.toDouble();
    const double reserve = usualReserve(context);
    const double vision = visionFactor(context);
    // Like Python's round(x, 3), printing goes by the exact binary value.
    const double fraction = parseFinite(fmt::format("{:.3f}", (card - reserve) / card)).value() * vision;
    sheet.derive(Topic::Budget, "Static fraction", fmt::format("{:.4g}", fraction),
                 fmt::format("SGLang's default: 1 - {:.0f} MiB for activations and graphs / {:.0f} MiB on the card{}",
                             reserve, card,
                             vision == 1 ? "" : fmt::format(", x {:.3f} for the vision encoder", vision)));
    return fraction;
}

} // namespace kvatlas::sglang
