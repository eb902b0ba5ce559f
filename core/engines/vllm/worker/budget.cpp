#include "engines/vllm/worker/budget.h"

#include "base/text.h"
#include "engines/vllm/config/multimodal.h"
#include "engines/vllm/worker/device_account.h"
#include "plan/account/measured_budget.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <tuple>

namespace kvatlas::vllm {
namespace {

/// The release, card and parallel sizes. Kernels and communicators change with them in ways that we cannot estimate.
auto deploymentOf(const VllmConfig& config) {
    const EngineArgs& args = config.args;
    return std::tie(config.version.name, config.card.name, args.parallel.tpSize, args.parallel.pcpSize,
                    args.parallel.ppSize, args.parallel.dpSize, args.parallel.dcpSize,
                    args.parallel.enableExpertParallel);
}

/// The settings that can change what the profile run measures. The cache's dtype, block size and layout cannot.
auto profileRunOf(const VllmConfig& config) {
    const EngineArgs& args = config.args;
    return std::tuple_cat(
        deploymentOf(config),
        std::tuple(config.maxModelLen, config.scheduler.maxNumBatchedTokens, config.scheduler.maxNumSeqs,
                   config.gpuMemoryUtilization, config.dtype, config.draftTokens(), args.parallel.ppLayerPartition,
                   args.model.quantization, args.model.quantizationConfig, args.offload,
                   args.compilation.hasFullCudagraphs, config.isTextOnly, args.lora, args.parallel.numRedundantExperts,
                   args.multimodal, args.envs, args.parallel.dispatch, args.parallel.overlapsBatches,
                   args.compilation.maxCudagraphCaptureSize, args.model.enableSleepMode),
        std::tuple(config.card.memory, config.card.stageMemory, config.isExtensible, config.isPooling(),
                   args.compilation.enforceEager, args.model.hfOverrides ? args.model.hfOverrides->dump() : "",
                   args.speculative ? args.speculative->model : ""));
}

/// A logged budget moves by as much as the estimate does. The range widens for what the estimate does not follow.
Guess changeOfBudget(Guess then, Guess now, const VllmConfig& measured, const VllmConfig& config) {
    const Guess change = changeBetween(then, now);
    const double noise = GiB.toDouble() * (deploymentOf(measured) == deploymentOf(config) ? 0.25 : 1.5);
    // Some kernels and encoders size their buffers for the longest request, whatever the batch.
    const double longer = static_cast<double>(config.maxModelLen) - static_cast<double>(measured.maxModelLen);
    const double byLength = -longer * activationsPerToken(config);
    return {change.least - noise + std::min(byLength, 0.0), change.likely,
            change.most + noise + std::max(byLength, 0.0)};
}

/// One pipeline stage of the run that a budget was measured in.
struct MeasuredStage {
    double logged = 0;                  ///< As the scenario gives it.
    std::optional<double> beforeWarmUp; ///< The same, unless that is what an extensible cache kept.
    Guess kept;     ///< What the cache got: less, if an extensible cache was sized again after warm-up.
    Guess estimate; ///< Our estimate for that run, had it not been logged.
};

std::vector<MeasuredStage> measuredStages(const VllmConfig& measured, const Scenario& scenario) {
    std::vector<MeasuredStage> stages;
    const bool measuresAgain = measured.isExtensible && !scenario.isBudgetKept;
    for (const LayerRange& range : partitionLayers(measured.model.depth, measured.args)) {
        const double logged = loggedBytes(scenario.availableGib, stages.size());
        const Bytes card = measured.card.memoryOfStage(stages.size());
        const MemoryUse use = estimateMemoryUse(measured, range);
        const std::vector<double>& first = scenario.isBudgetKept ? scenario.loggedGib : scenario.availableGib;
        stages.push_back({logged, first.empty() ? std::nullopt : std::optional(loggedBytes(first, stages.size())),
                          measuresAgain ? keptOfLogged(measured, use, card, logged) : Guess::exactly(logged),
                          estimateBudget(measured, use, card)});
    }
    return stages;
}

/// The measured stage to compare `stage` with: the same one, or the one with the least memory if their number has
/// changed.
MeasuredStage counterpart(const std::vector<MeasuredStage>& measured, std::size_t stage, std::size_t stages) {
    const auto memoryLeft = [](const MeasuredStage& each) { return std::pair(each.logged, each.estimate.likely); };
    return measured.size() == stages ? measured[stage] : std::ranges::min(measured, {}, memoryLeft);
}

std::optional<Unknown> widestUnknown(const Budget& budget) {
    std::vector<Unknown> unknowns = budget.use.unknowns;
    std::ranges::copy(budget.use.weights.unknowns, std::back_inserter(unknowns));
    if (budget.measured || unknowns.empty())
        return std::nullopt;
    return std::ranges::max(unknowns, {}, &Unknown::width);
}

std::string workingOf(const Budget& budget, const DeviceBudget& device) {
    if (budget.origin == BudgetOrigin::EstimatedKept)
        return fmt::format("the {} that was logged, less what warm-up takes and what the engine then keeps free",
                           toText(budget.measured.value()));
    if (budget.origin == BudgetOrigin::EstimatedMoved)
        return fmt::format("the {} that was logged, moved by what the changed settings should add or free",
                           toText(budget.measured.value()));
    return fmt::format("{} x {} utilisation - {} of weights - {} for the rest", toText(device.total),
                       device.utilization, toText(bytesFrom(budget.use.weights.bytes.likely)),
                       toText(bytesFrom(budget.use.besideWeights().likely)));
}

} // namespace

std::vector<Budget> stageBudgets(const VllmConfig& config, const std::vector<LayerRange>& ranges,
                                 const Scenario& scenario, const VllmConfig* measured) {
    using enum BudgetOrigin;
    const VllmConfig& run = measured ? *measured : config;
    checkAvailable(scenario.availableGib, run.args.parallel.ppSize);
    checkAvailable(scenario.loggedGib, run.args.parallel.ppSize);
    const bool isLogged = !scenario.availableGib.empty() && !config.args.cache.kvCacheMemoryBytes;
    const std::vector<MeasuredStage> logged = isLogged ? measuredStages(run, scenario) : std::vector<MeasuredStage>();

    std::vector<Budget> budgets;
    for (const LayerRange& range : ranges) {
        Budget budget{.card = config.card.memoryOfStage(budgets.size()), .use = estimateMemoryUse(config, range)};
        Guess left = estimateBudget(config, budget.use, budget.card);
        if (isLogged) {
            const MeasuredStage then = counterpart(logged, budgets.size(), ranges.size());
            // The estimate catches the settings that the list of profileRunOf lacks.
            const bool profilesAgain = measured && (profileRunOf(run) != profileRunOf(config) || then.estimate != left);
            const BudgetOrigin asLogged = config.isExtensible ? Kept : Measured;
            budget.origin = profilesAgain                              ? EstimatedMoved
                            : then.kept == Guess::exactly(then.logged) ? asLogged
                                                                       : EstimatedKept;
            left = profilesAgain ? then.kept + changeOfBudget(then.estimate, left, run, config) : then.kept;
            budget.measured = bytesFrom(then.logged);
            if (config.isExtensible && !profilesAgain && then.beforeWarmUp)
                budget.loggedBeforeWarmUp = bytesFrom(*then.beforeWarmUp).beyond(frontendReserve(config));
            budget.isFromRun = scenario.isBudgetFromRun;
            budget.isUtilizationProven = config.gpuMemoryUtilization <= run.gpuMemoryUtilization;
        }
        if (config.isExtensible)
            budget.lostInWarmUp = bytesFrom(lostInWarmUp(config, budget.use, budget.card).likely);
        budget.least = bytesFrom(left.least);
        budget.bytes = bytesFrom(left.likely);
        budget.most = bytesFrom(left.most);
        if (config.args.cache.kvCacheMemoryBytes) {
            budget.origin = Fixed;
            budget.least = budget.bytes = budget.most = *config.args.cache.kvCacheMemoryBytes;
        }
        for (Bytes* end : {&budget.least, &budget.bytes, &budget.most})
            *end = end->beyond(frontendReserve(config));
        budgets.push_back(std::move(budget));
    }
    return budgets;
}

Guess cardBehind(const VllmConfig& measured, const std::vector<double>& availableGib) {
    checkAvailable(availableGib, measured.args.parallel.ppSize);
    Guess card;
    std::size_t stage = 0;
    for (const LayerRange& range : partitionLayers(measured.model.depth, measured.args)) {
        const MemoryUse use = estimateMemoryUse(measured, range);
        const double logged = loggedBytes(availableGib, stage++);
        // An extensible cache logs its budget before it sets its margin aside, so only the weights are sure.
        const auto behind = [&](double taken) { return (logged + taken) / measured.gpuMemoryUtilization; };
        card.least = std::max(card.least, behind(use.weights.bytes.least));
        card.most = card.likely = std::max(card.likely, behind(use.weights.bytes.likely + use.besideWeights().likely));
    }
    return card;
}

void reportBudget(const VllmConfig& config, const Budget& budget, Worksheet& sheet) {
    const DeviceAccount account = accountOf(config, budget, Bytes());
    const DeviceBudget& device = sheet.report().device = {.total = account.total,
                                                          .utilization = config.gpuMemoryUtilization,
                                                          .weights = account.weights,
                                                          .activations = account.activations,
                                                          .origin = budget.origin,
                                                          .driver = account.driver,
                                                          .widestUnknown = widestUnknown(budget)};
    Pool& pool = sheet.pool();
    pool.budget = budget.bytes;
    pool.budgetIsEstimate = budget.isEstimate();
    pool.headroom = bytesFrom(device.total.toDouble() * (1 - device.utilization));
    if (!budget.isMeasured() && budget.origin != BudgetOrigin::EstimatedKept) {
        sheet.derive(Topic::Budget, "Device memory", "~" + toText(device.total), config.card.title);
        explainWeights(config.model.weights, config.dtype, budget.use.weights, sheet);
        explainProfile(config, budget.use, sheet);
    }
    if (const Bytes reserve = frontendReserve(config); !reserve.isZero()) {
        sheet.derive(
            Topic::Budget, "Video decoding", toExactText(reserve),
            "--mm-ipc-gpu-memory-gb and any decoders on the card, taken off the budget that is given or logged");
    }
    if (budget.isEstimate()) {
        sheet.derive(
            Quantity::Budget, Topic::Budget, "Cache budget", "~" + toText(budget.bytes),
            fmt::format("from {} to {}: {}", toText(budget.least), toText(budget.most), workingOf(budget, device)));
    } else {
        sheet.derive(Quantity::Budget, Topic::Budget, "Cache budget", toExactText(budget.bytes),
                     std::string(nameOf(device.origin)));
    }
}

} // namespace kvatlas::vllm
