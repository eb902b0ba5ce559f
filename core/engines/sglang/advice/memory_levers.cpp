#include "engines/sglang/advice/memory_levers.h"

#include "base/text.h"
#include "engines/sglang/mem_cache/allocation_sizing.h"
#include "engines/sglang/mem_cache/tables.h"
#include "engines/sglang/memory/cuda_graphs.h"
#include "plan/common_moves.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

/// 4% of the card, or twice that with an encoder. The reserve's load is estimated for start-up, and serving adds the
/// logits of large batches and the encoder's peak.
double usualSpare(const RuntimeContext& context) {
    return std::max(leastSpare, context.card.memory / 25).toDouble() * (context.model.isMultimodal ? 2 : 1);
}

/// The largest that leaves `spare` free on every stage, even if the reserve's load is at the top of its range.
double fractionLeaving(const Planned& from, double spare) {
    constexpr double highest = 0.95;
    double fraction = from.plan.stages.empty() ? 0 : highest;
    // Without pools, the plan does not show the tables. A context that needs a larger one will be cut short.
    const Bytes tables = from.allocates
                             ? from.pool.tableBytes()
                             : std::min(int32Size * mostEstimatedRequests * from.plan.maxModelLen.value_or(0), GiB);
    for (const PipelineStage& stage : from.plan.stages) {
        const DeviceAccount& account = stage.account.value();
        const Bytes load = account.activations + std::max(account.cache.beyond(stage.budget), tables);
        const double free = std::max(account.total.beyond(account.driver), Bytes(1)).toDouble();
        fraction = std::min(fraction, 1 - (load.toDouble() + account.driverSpread + spare) / free);
    }
    return std::floor(fraction * 100 + 1e-9) / 100;
}

/// The default, if a flag has taken its place.
Lever usualFraction(const RuntimeContext& context) {
    if (context.args.budget)
        return {leaveBudgetToFraction()};
    return context.args.memFractionStatic ? Lever{moves::leaveOut("--mem-fraction-static", false)} : Lever();
}

std::vector<Lever> stateLevers(const RuntimeContext& context) {
    std::vector<Lever> levers;
    if (context.model.mamba->temporalDtype == DType::Float32)
        levers.push_back({moves::roundState("keep recurrent state in bfloat16", {{"--mamba-ssm-dtype", "bfloat16"}})});
    if (!context.hasRadixCache)
        return levers;
    const std::string strategy = "--mamba-radix-cache-strategy";
    levers.push_back({moves::forgoPrefixes("turn the radix cache off, so that a request takes one state slot",
                                           {{"--disable-radix-cache", ""}, {strategy, std::nullopt}})});
    if (context.mambaStrategy == MambaRadixStrategy::ExtraBuffer) {
        levers.push_back(
            {{"take a request's second Mamba tracking slot only when it is needed",
              "When the state pool is full, a state may go unsaved, and its prefix is then computed again.",
              2,
              {{strategy, "extra_buffer_lazy"}}}});
    }
    return levers;
}

Lever windowPools(const RuntimeContext& context) {
    const std::string title = "give the sliding-window layers a pool of their own";
    const std::string price = "A prefix is reused only while its last window is cached.";
    if (context.args.disableHybridSwaMemory)
        return {{title, price, 1, {{"--disable-hybrid-swa-memory", std::nullopt}}}};
    Lever lever;
    for (const std::string backend : {"flashinfer", "triton"})
        lever.push_back({title,
                         price + " Attention runs on other kernels; measure their speed.",
                         3,
                         {{"--attention-backend", backend}}});
    return lever;
}

Lever smallerPages(Count present) {
    Lever lever;
    for (const Count tokens : {16U, 1U}) {
        if (tokens < present) {
            lever.push_back(
                {fmt::format("use pages of {}", counted(tokens, "token")),
                 "The page size can change the attention backend and its speed, and how many pieces a transfer has.",
                 2,
                 {{"--page-size", std::to_string(tokens)}}});
        }
    }
    return lever;
}

} // namespace

Move leaveBudgetToFraction() {
    return {"let --mem-fraction-static size the pools",
            "They take all that it leaves after the weights, which is measured at every start.",
            2,
            {{std::string(moves::budgetFlag), std::nullopt}}};
}

Move setFraction(double fraction, std::string price) {
    return {
        fmt::format("give the weights and pools {:.0f}% of each card", 100 * fraction),
        std::move(price),
        2,
        {{"--mem-fraction-static", fmt::format("{:.2f}", fraction)}, {std::string(moves::budgetFlag), std::nullopt}}};
}

Lever largerFractions(const RuntimeContext& context, const Planned& from) {
    Lever lever = usualFraction(context);
    if (context.args.budget)
        return lever;
    const double most = fractionLeaving(from, usualSpare(context));
    for (const double fraction : {most - 0.06, most - 0.03, most}) {
        if (fraction > from.plan.device.utilization + 0.005)
            lever.push_back(setFraction(fraction, "Less is left for graphs and activations; test it under load."));
    }
    return lever;
}

Lever lastFractions(const RuntimeContext& context, const Planned& from) {
    const double usual = fractionLeaving(from, usualSpare(context));
    const double most = fractionLeaving(from, leastSpare.toDouble());
    Lever lever;
    if (context.args.budget && usual > from.plan.device.utilization)
        lever.push_back(setFraction(usual, "Less is left for graphs and activations; test it under load."));
    if (most > std::max(usual, from.plan.device.utilization)) {
        lever.push_back(
            setFraction(most, fmt::format("Little is left beside graphs and activations, and a large batch{} "
                                          "may run out of memory; test it under load.",
                                          context.model.isMultimodal ? " or image" : "")));
        lever.back().cost = 5;
    }
    return lever;
}

Lever smallerFractions(const RuntimeContext& context, const Planned& from) {
    const std::string price = "The pools are smaller, to leave room for the tables, graphs and activations.";
    Lever lever = usualFraction(context);
    for (const double spare : {usualSpare(context), leastSpare.toDouble()}) {
        const double fraction = fractionLeaving(from, spare);
        if (fraction > 0.05 && (context.args.budget || fraction < from.plan.device.utilization))
            lever.push_back(setFraction(fraction, price));
    }
    return lever;
}

std::vector<Lever> budgetLevers(const RuntimeContext& context) {
    const ServerArgs& args = context.args;
    const Count ranks = args.parallel.attnDpSize;
    std::vector<Lever> levers = {moves::smallerBatches("--chunked-prefill-size", requestedChunkOf(context).value_or(0),
                                                       std::max<Count>(2048, 1024 * ranks))};
    if (context.model.isMultimodal && !args.languageOnly)
        levers.push_back(
            {moves::serveTextOnly({"--language-model-only", ""}), moves::serveTextOnly({"--disable-multimodal", ""})});
    // Older cards have no kernels for it, nor has Ampere for experts, and a stated size would not follow.
    if (context.card.capability >= (context.weights.hasExperts() ? 89 : 80) &&
        context.weights.quantization.method.empty() && !context.weights.isCheckpointStated)
        levers.push_back({moves::weightsInFp8({"--quantization", "fp8"})});
    return levers;
}

std::vector<Lever> layerLevers(const RuntimeContext& context) {
    std::vector<Lever> levers = context.model.mamba ? stateLevers(context) : std::vector<Lever>();
    if (context.model.isHybridSwa && !context.isHybridSwa)
        levers.push_back(windowPools(context));
    levers.push_back(smallerPages(context.pageSize));
    return levers;
}

} // namespace kvatlas::sglang
