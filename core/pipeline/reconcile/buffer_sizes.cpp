#include "pipeline/reconcile/buffer_sizes.h"

#include "base/text.h"
#include "engines/engines.h"
#include "pipeline/predict.h"
#include "source/recording/recording.h"

#include <algorithm>
#include <fmt/core.h>
#include <map>
#include <set>

namespace kvatlas {
namespace {

/// The most that any known engine adds to a buffer to align it.
constexpr Bytes mostAlignmentSlack = MiB * 2;
/// A budget as a log prints it is uncertain by this much either way.
constexpr Bytes loggedBudgetError = GiB / 200;

/// "12 x 947,552,256 B"
std::string sizesText(const std::vector<Bytes>& sizes) {
    constexpr std::size_t most = 3;
    std::map<Bytes, Count, std::greater<>> counts;
    for (const Bytes size : sizes)
        ++counts[size];
    std::vector<std::string> parts;
    for (const auto& [size, count] : counts)
        parts.push_back(fmt::format("{} x {}", grouped(count), toExactText(size)));
    if (parts.size() > most) {
        parts.resize(most - 1);
        parts.push_back(counted(counts.size() - parts.size(), "smaller size"));
    }
    return parts.empty() ? "none" : joined(parts, " and ");
}

/// The prediction for the block count that comes nearest to `requested`.
Result fittedPrediction(const Scenario& scenario, const Result& first, Bytes requested) {
    const Bytes body = first.map.allocatedBytes() - first.ledger[Category::AlignmentPadding];
    const Bytes slack = first.map.storageBytes() - body;
    if (body.isZero() || first.map.storageBytes() == requested)
        return first;
    const Count halves = scale(2 * first.map.pool().plannedBlocks, requested.beyond(slack).count(), body.count());
    return predict(
        findEngine(scenario.engine)->withBlockCount(scenario, std::clamp<Count>((halves + 1) / 2, 1, INT32_MAX)));
}

void judgeExcess(Result& result, const SizeComparison& comparison, Observed source) {
    const Pool& plan = comparison.prediction.map.pool();
    const Bytes requested = comparison.requested;
    const Bytes slack = mostAlignmentSlack * result.map.buffers().size();
    std::erase_if(result.review.skipped, [](const SkippedRule& skipped) {
        return skipped.rule == "duplicate-allocation" || skipped.rule == "over-budget";
    });
    // A plan of one tensor has layers inside it that can be duplicated singly.
    const Bytes least =
        std::min(std::ranges::min(plan.tensors, {}, &PlannedTensor::size).size, plan.plannedBytes() / 8);
    if (const Bytes excess = requested.beyond(plan.plannedBytes()); excess >= least + slack) {
        result.review.add(
            {.rule = "duplicate-allocation",
             .severity = Severity::Error,
             .bytes = excess,
             .title = "Far more is allocated than planned",
             .message = fmt::format("The plan has {} in {}, but the {} has {} in {}: {:.3g} times as much. The "
                                    "excess includes any slack, and which buffers are the copies is unknown.",
                                    toText(plan.plannedBytes()), counted(plan.tensors.size(), "tensor"), nameOf(source),
                                    toText(requested), counted(result.map.buffers().size(), "buffer"),
                                    requested.toDouble() / plan.plannedBytes().toDouble()),
             .advice = "If the flags and the budget are those of the run, layers that should share a tensor "
                       "allocate their own. A capture with the plan shows which."});
    }
    if (const Bytes excess = requested.beyond(*plan.budget); plan.budgetIsEstimate) {
        result.review.skipped.push_back({"over-budget", "the budget is unknown"});
    } else if (!excess.isZero() && (excess > loggedBudgetError || result.scenario.availableGib.empty())) {
        result.review.add({.rule = "over-budget",
                           .severity = excess > slack ? Severity::Error : Severity::Warning,
                           .bytes = excess,
                           .title = "The cache is over its budget",
                           .message = fmt::format("The KV buffers ask for {}, {} more than the budget of {}.{}",
                                                  toText(requested), toText(excess), toText(*plan.budget),
                                                  excess > slack ? "" : " Alignment slack could explain that."),
                           .advice = "Check that the budget is that of the run. If it is, lower it by the excess."});
    }
}

} // namespace

void requireNoSettings(const Scenario& scenario) {
    if (!scenario.flags.empty() || !scenario.availableGib.empty() || scenario.strategy != Strategy::Engine)
        throw InputError("flags and budgets describe a model's plan, and this source has no model; add --model PATH");
}

std::optional<SizeComparison> compareSizes(const Scenario& scenario, const std::vector<Bytes>& sizes, Observed source) {
    if (!namesModel(scenario)) {
        requireNoSettings(scenario);
        return std::nullopt;
    }
    Scenario model = scenario;
    model.rank = model.rank.value_or(0);
    // An extensible cache is in no snapshot, so the engine that made this one kept the whole budget that it logged.
    if (source == Observed::Snapshot && !model.availableGib.empty())
        model.isBudgetKept = true;
    SizeComparison comparison{predict(model)};
    if (sizes.empty())
        return std::nullopt;
    for (const Bytes size : sizes)
        comparison.requested += size;
    const bool fixesBlocks = findEngine(model.engine)->summarize(model.flags).fixesBlockCount;
    Result& prediction = comparison.prediction;
    comparison.hasBudget = fixesBlocks || !prediction.map.pool().budgetIsEstimate;
    std::string working = "by the size asked for, before the allocator rounds it";
    if (!comparison.hasBudget) {
        model.availableGib = {comparison.requested.toDouble() / GiB.toDouble()};
        model.measuredWith.reset();
        model.isBudgetKept = model.isBudgetFromRun = true;
        prediction = fittedPrediction(model, predict(model), comparison.requested);
        working = fmt::format("no budget is given, so for the {} that come nearest to the {}",
                              counted(prediction.map.pool().plannedBlocks, "block"), nameOf(source));
    } else if (!fixesBlocks && !model.availableGib.empty()) {
        Result fitted = fittedPrediction(model, prediction, comparison.requested);
        const Pool& plan = prediction.map.pool();
        const Bytes near = fitted.map.pool().plannedBytes();
        const Bytes error = loggedBudgetError + plan.plannedBytes() / std::max<Count>(plan.plannedBlocks, 1);
        if (near.distanceTo(plan.plannedBytes()) <= error)
            prediction = std::move(fitted);
    }
    std::vector<Bytes> expected;
    for (const MappedBuffer& buffer : prediction.map.buffers())
        expected.push_back(buffer.storageBytes());
    comparison.checks = {
        sizeCheck("requested_bytes", "KV bytes", comparison.requested, prediction.map.storageBytes(), working),
        {"buffers", "KV buffers", sizesText(sizes), sizesText(expected), "",
         std::multiset(sizes.begin(), sizes.end()) == std::multiset(expected.begin(), expected.end())}};
    return comparison;
}

void reportSizes(Result& result, const std::optional<SizeComparison>& comparison, Observed source) {
    if (!comparison) {
        result.review.skipped.push_back({"prediction-mismatch", namesModel(result.scenario)
                                                                    ? "no KV buffer is known"
                                                                    : "there is no model; name one with --model"});
        return;
    }
    if (comparison->hasBudget && !comparison->prediction.map.pool().plannedBytes().isZero())
        judgeExcess(result, *comparison, source);
    setAgreement(result, {.source = source, .checks = comparison->checks});
}

} // namespace kvatlas
