#include "engines/vllm/planner.h"

#include "engines/vllm/config/checks/allocator.h"
#include "engines/vllm/connectors/host_cache.h"
#include "engines/vllm/connectors/peers.h"
#include "engines/vllm/engine_core.h"
#include "engines/vllm/kv_cache/report.h"
#include "engines/vllm/scheduler/retention.h"
#include "engines/vllm/scheduler/setup.h"
#include "engines/vllm/worker/budget.h"
#include "engines/vllm/worker/device_account.h"
#include "plan/account/measured_budget.h"
#include "plan/scenario_checks.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

void reportInputs(const Launch& launch, Worksheet& sheet) {
    const Accelerator& accelerator = launch.card;
    const Version& version = launch.version;
    sheet.report() = {.engine = version.name,
                      .accelerator = accelerator.name,
                      .acceleratorTitle = accelerator.title,
                      .model = launch.model.summary(),
                      .tensorParallel = launch.args.parallel.tpSize,
                      .pipelineParallel = launch.args.parallel.ppSize,
                      .dataParallel = launch.args.parallel.dpSize,
                      .derivations = launch.model.derivations,
                      .notes = launch.args.notes,
                      .skippedFlags = launch.args.skippedFlags};
    if (!version.caveat.empty())
        sheet.unmodelled(version.caveat);
    for (const std::string& caveat : launch.model.caveats)
        sheet.unmodelled(caveat);
    for (const std::string& remark : launch.model.remarks)
        sheet.remark(remark);
    if (std::ranges::find(version.platforms, accelerator.platform) == version.platforms.end()) {
        sheet.unmodelled(fmt::format("{} does not run on the {}; this plan applies its rules to that card's memory.",
                                     version.name, accelerator.title));
    } else if (!accelerator.isVerified || (accelerator.platform == Platform::Rocm && !version.has(Change::OneBuffer))) {
        sheet.remark(
            fmt::format("The defaults for the {} follow vLLM's source; they were not compared with a run of it.",
                        accelerator.title));
    }
}

/// The config that the scenario's logged budget belongs to.
VllmConfig measuredConfig(const Scenario& scenario, const Version& version) try {
    return configOf(asMeasured(scenario), version);
} catch (const InputError& error) {
    throw InputError(fmt::format("--measured-with: {}", error.what()));
}

std::vector<Budget> budgetsOf(const Scenario& scenario, const VllmConfig& config,
                              const std::vector<LayerRange>& ranges) {
    if (!scenario.measuredWith || scenario.availableGib.empty())
        return stageBudgets(config, ranges, scenario, nullptr);
    const std::string& name = scenario.measuredWith->engine;
    const Version version = name.empty() ? config.version : findVersion(name);
    const VllmConfig measured = measuredConfig(scenario, version);
    return stageBudgets(config, ranges, scenario, &measured);
}

/// Plans every stage with one `figure` of its budget: the likely one, or an end of its range.
std::vector<KvCacheConfig> planStages(const VllmConfig& config, const std::vector<LayerRange>& ranges,
                                      const std::vector<Budget>& budgets, Bytes Budget::* figure, Worksheet& sheet) {
    std::vector<StageBudget> stages;
    for (std::size_t index = 0; index < ranges.size(); ++index) {
        const Budget& budget = budgets[index];
        stages.push_back({ranges[index], budget.*figure, budget.isMeasured(), budget.beforeWarmUp(budget.*figure)});
    }
    return config.version.core->kvCacheConfigs(config, stages, sheet);
}

void reportShownStage(const VllmConfig& config, const std::vector<KvCacheConfig>& stages, std::size_t shown,
                      Worksheet& sheet) {
    reportStage(config, stages, shown, sheet);
    config.version.core->amendReport(config, stages[shown], sheet);
}

struct PlannedEnd {
    std::vector<KvCacheConfig> stages;
    EstimateEnd figures;
};

PlannedEnd planEnd(const VllmConfig& config, const std::vector<LayerRange>& ranges, const std::vector<Budget>& budgets,
                   Bytes Budget::* end, std::size_t shown) {
    CachePlan plan;
    Worksheet sheet(plan);
    std::vector<KvCacheConfig> stages = planStages(config, ranges, budgets, end, sheet);
    reportShownStage(config, stages, shown, sheet);
    EstimateEnd figures{.budget = stages[shown].memory.budget,
                        .starts = !sheet.pool().refusal,
                        .blocks = sheet.pool().numBlocks,
                        .otherSpaces = sheet.pool().otherSpaces,
                        .kvCacheTokens = plan.report.kvCacheTokens,
                        .maxModelLenThatFits = plan.report.maxModelLenThatFits};
    return {std::move(stages), figures};
}

/// A plugin's worker may keep part of a budget for itself, or convert one that was logged.
std::vector<Budget> asWorkersLeaveThem(std::vector<Budget> budgets, const std::vector<KvCacheConfig>& least,
                                       const std::vector<KvCacheConfig>& likely,
                                       const std::vector<KvCacheConfig>& most) {
    for (std::size_t index = 0; index < budgets.size(); ++index) {
        budgets[index].least = least[index].memory.budget;
        budgets[index].bytes = likely[index].memory.budget;
        budgets[index].most = most[index].memory.budget;
    }
    return budgets;
}

/// Opens the account of every stage. If a card is full without any cache, the engine never gets to its own check.
void reportAccounts(const VllmConfig& config, const std::vector<KvCacheConfig>& stages,
                    const std::vector<Budget>& budgets, Worksheet& sheet) {
    std::optional<Refusal>& refusal = sheet.pool().refusal;
    for (std::size_t index = 0; index < stages.size(); ++index) {
        const DeviceAccount account =
            accountOf(config, budgets[index], stages[index].tensors.blockBytes * stages[index].blocks);
        sheet.report().stages.at(index).account = account;
        const bool isOverfull = account.weights > account.total || account.taken.least > account.total.toDouble();
        if (budgets[index].isEstimate() && isOverfull && refusal && refusal->name == "not_enough_memory")
            refusal.reset();
    }
}

/// Settles which rank is shown, and returns its pipeline stage.
std::size_t reportRequest(const Scenario& scenario, const VllmConfig& config, Count maxModelLen, std::size_t limiting,
                          Worksheet& sheet) {
    PlanReport& report = sheet.report();
    sheet.pool().requestLength = requestLengthOf(scenario, maxModelLen, sheet);
    report.maxModelLen = maxModelLen;
    report.maxSequences = config.scheduler.maxNumSeqs;
    report.batchedTokens = config.scheduler.maxNumBatchedTokens;
    report.rank = scenario.rank.value_or(limiting * config.args.parallel.tpSize);
    return report.rank / config.args.parallel.tpSize;
}

void layOut(const Scenario& scenario, const VllmConfig& config, const std::vector<LayerRange>& ranges,
            const std::vector<Budget>& given, Worksheet& sheet, CachePlan& plan) {
    const bool isRefusedAnyway = sheet.pool().refusal.has_value();
    const std::vector<KvCacheConfig> stages = planStages(config, ranges, given, &Budget::bytes, sheet);
    const std::size_t shown = reportRequest(scenario, config, stages.front().maxModelLen, limitingStage(stages), sheet);

    std::vector<Budget> budgets;
    if (given.front().isEstimate()) {
        const PlannedEnd low = planEnd(config, ranges, given, &Budget::least, shown);
        const PlannedEnd high = planEnd(config, ranges, given, &Budget::most, shown);
        EstimateRange& range = sheet.report().range.emplace(EstimateRange{low.figures, high.figures});
        if (isRefusedAnyway)
            range.low.starts = range.high.starts = false;
        budgets = asWorkersLeaveThem(given, low.stages, stages, high.stages);
    } else {
        budgets = asWorkersLeaveThem(given, stages, stages, stages);
    }
    reportBudget(config, budgets[shown], sheet);
    reportShownStage(config, stages, shown, sheet);
    reportAccounts(config, stages, budgets, sheet);
    reportHostCache(config, stages[shown], sheet);

    CacheBinder steps(stages[shown]);
    if (stages[shown].blocks > 0)
        config.version.core->allocate(config, stages[shown], steps);
    checkRetentionSuitsGroups(config, stages[shown].groups, sheet);
    setUpScheduler(config, stages, sheet, plan);
    plan.recipe.steps = std::move(steps).steps();
}

} // namespace

VllmConfig configOf(const Scenario& scenario, const Version& version) {
    Launch launch = readLaunch(scenario, version);
    if (launch.model.notLoaded)
        throw InputError(*launch.model.notLoaded);
    CachePlan unused;
    Worksheet sheet(unused);
    return version.core->resolve(std::move(launch), sheet);
}

CachePlan planCache(const Scenario& scenario, const Version& version) {
    Launch launch = readLaunch(scenario, version);
    CachePlan plan{.whyNoScheduler = "The engine fails before it sizes the KV cache."};
    Worksheet sheet(plan);
    reportInputs(launch, sheet);
    plan.recipe.torchAllocatorConfig = allocatorConfig(launch);
    plan.recipe.torchAllocator = allocatorOf(launch);
    refuseRejectedFlags(launch.args.rejectedFlags, version, sheet);
    if (const std::optional<std::string>& reason = launch.model.notLoaded) {
        sheet.refuse("model_unsupported", *reason,
                     "Name a release that loads it with --engine; `kvatlas engines` lists them.");
        return plan;
    }

    const std::vector<LayerRange> ranges = partitionLayers(launch.model.depth, launch.args);
    const VllmConfig config = version.core->resolve(std::move(launch), sheet);
    const std::vector<Budget> budgets = budgetsOf(scenario, config, ranges);
    plan.recipe.pool.budgetIsEstimate = budgets.front().isEstimate();
    if (config.args.cache.kvCacheMemoryBytes && !scenario.availableGib.empty())
        sheet.remark("--available-gib is not used, as --kv-cache-memory-bytes sets the budget.");

    if (config.isComplete)
        layOut(scenario, config, ranges, budgets, sheet, plan);
    else
        reportBudget(config, budgets[reportRequest(scenario, config, config.maxModelLen, 0, sheet)], sheet);
    std::ranges::stable_sort(plan.report.derivations, {}, &Derivation::topic);
    return plan;
}

std::optional<CardEvidence> cardEvidenceOf(const Scenario& scenario, const Version& version) {
    if (const Launch launch = readLaunch(scenario, version);
        launch.model.notLoaded || launch.args.cache.kvCacheMemoryBytes)
        return std::nullopt;
    const VllmConfig measured = scenario.measuredWith ? measuredConfig(scenario, version) : configOf(scenario, version);
    return CardEvidence{measured.card, measured.gpuMemoryUtilization, cardBehind(measured, scenario.availableGib)};
}

PeerSetup peerSetupOf(const Scenario& scenario, const Version& version) {
    return peerSetupOf(configOf(scenario, version), scenario.strategy);
}

} // namespace kvatlas::vllm
