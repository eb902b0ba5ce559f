#include "engine/planner.h"

#include "base/text.h"
#include "engine/allocator_setup.h"
#include "engine/budget.h"
#include "engine/draft_model.h"
#include "engine/peers.h"
#include "engine/profile.h"
#include "engine/stage_report.h"
#include "engine/step_writer.h"
#include "model/model_memo.h"

#include <fmt/core.h>
#include <tuple>

namespace kvatlas {
namespace {

Deployment readDeployment(const Scenario& scenario, const EngineProfile& engine) {
    const Accelerator& accelerator =
        findAccelerator(scenario.accelerator.empty() ? engine.usualAccelerator : scenario.accelerator);
    ServeOptions options = readServeOptions(scenario.flags, scenario.environment, engine.vllm);
    if (options.speculation && scenario.draft)
        settleDraftMethod(*options.speculation, *scenario.draft, engine.vllm);
    const bool drafts = options.speculation && options.speculation->method == Speculation::Method::OwnDraftLayers;
    const ReadOptions reading{.release = engine.vllm,
                              .overrides = options.overrides,
                              .slidingWindow = options.slidingWindow,
                              .latentAttention = options.latentAttention,
                              .draftLayers = drafts};
    ModelSpec model =
        scenario.memo ? scenario.memo->read(scenario.config, reading) : readModel(scenario.config, reading);
    model.weights.isCheckpointStated = scenario.weightsGib.has_value();
    model.weights.checkpoint =
        scenario.weightsGib ? bytesFrom(gibibytes(*scenario.weightsGib)) : scenario.checkpointBytes;
    if (model.weights.quantization.method.empty() && !options.quantization.empty())
        model.weights.quantization = quantizationOnLoad(options.quantization);

    const Count ranks = options.tensorParallel * options.pipelineParallel;
    if (scenario.rank >= ranks)
        throw InputError(fmt::format("--rank: expected 0 to {} with these flags, not {}", ranks - 1, *scenario.rank));
    if (scenario.requestLength && (scenario.requestLength == 0U || scenario.requestLength > maxTokens))
        throw InputError(fmt::format("--request-len: expected a whole number from 1 to {}", grouped(maxTokens)));
    Deployment deployment{
        .engine = engine, .accelerator = accelerator, .options = std::move(options), .model = std::move(model)};
    if (deployment.options.speculation && deployment.options.speculation->needsConfig() && !deployment.model.notLoaded)
        addDraftModel(deployment, scenario.draft);
    return deployment;
}

void reportInputs(const Deployment& deployment, Worksheet& sheet) {
    const Accelerator& accelerator = deployment.accelerator;
    const EngineProfile& engine = deployment.engine;
    sheet.report() = {.engine = engine.name,
                      .accelerator = accelerator.name,
                      .acceleratorTitle = accelerator.title,
                      .model = deployment.model.summary(),
                      .tensorParallel = deployment.options.tensorParallel,
                      .pipelineParallel = deployment.options.pipelineParallel,
                      .dataParallel = deployment.options.dataParallel,
                      .derivations = deployment.model.derivations,
                      .notes = deployment.options.notes,
                      .skippedFlags = deployment.options.skippedFlags};
    if (!engine.doubt.empty())
        sheet.unmodelled(engine.doubt);
    for (const std::string& doubt : deployment.model.doubts)
        sheet.unmodelled(doubt);
    for (const std::string& remark : deployment.model.remarks)
        sheet.remark(remark);
    if (std::ranges::find(engine.platforms, accelerator.platform) == engine.platforms.end()) {
        sheet.unmodelled(fmt::format("{} does not run on the {}; these are its rules in that part's memory.",
                                     engine.name, accelerator.title));
    } else if (!accelerator.isVerified || (accelerator.platform == Platform::Rocm && !engine.has(Rule::OneBuffer))) {
        sheet.remark(
            fmt::format("The defaults for the {} follow vLLM's source; they were not compared with a run of it.",
                        accelerator.title));
    }
}

Count requestLength(const Scenario& scenario, const Deployment& deployment, Worksheet& sheet) {
    const Count asked = scenario.requestLength.value_or(deployment.maxModelLen);
    if (asked > deployment.maxModelLen) {
        sheet.remark(fmt::format("--request-len {} is more than the engine accepts, so requests of {} are assumed.",
                                 asked, counted(deployment.maxModelLen, "token")));
    }
    return std::min(asked, deployment.maxModelLen);
}

std::vector<Stage> layOutStages(Deployment& deployment, const std::vector<LayerRange>& ranges,
                                const std::vector<Budget>& budgets, Worksheet& sheet) {
    std::vector<Stage> stages = makeStages(deployment, ranges);
    for (std::size_t index = 0; index < stages.size(); ++index) {
        stages[index].budget = budgets[index].bytes;
        stages[index].budgetIsLogged = !budgets[index].isEstimate && !deployment.options.cacheBytes;
        stages[index].plannerBudget = deployment.engine.plannerBudget(deployment, budgets[index].bytes);
        stages[index].checkedBudget = stages[index].plannerBudget;
    }
    if (deployment.engine.has(Rule::WholeModelGroups))
        deployment.engine.planStages(deployment, stages, sheet);
    else
        planStages(deployment, stages, sheet);
    deployment.engine.checkPlan(deployment, stages, sheet);
    return stages;
}

/// For its settings alone, whatever the engine would refuse.
Deployment settledDeployment(const Scenario& scenario, const EngineProfile& engine) {
    Deployment deployment = readDeployment(scenario, engine);
    if (deployment.model.notLoaded)
        throw InputError(*deployment.model.notLoaded);
    CachePlan unused;
    Worksheet sheet(unused);
    std::ignore = settle(deployment, sheet);
    return deployment;
}

/// The deployment that the scenario's logged budget belongs to.
Deployment measuredDeployment(Scenario scenario, const EngineProfile& engine) try {
    const MeasuredSetup setup = *scenario.measuredWith;
    scenario.flags = setup.flags;
    scenario.environment = setup.environment;
    scenario.accelerator = setup.accelerator.empty() ? scenario.accelerator : setup.accelerator;
    scenario.rank.reset();
    return settledDeployment(scenario, engine);
} catch (const InputError& error) {
    throw InputError(fmt::format("--measured-with: {}", error.what()));
}

std::vector<Budget> budgetsOf(const Scenario& scenario, const Deployment& deployment,
                              const std::vector<LayerRange>& ranges) {
    if (!scenario.measuredWith || scenario.availableGib.empty())
        return stageBudgets(deployment, ranges, scenario.availableGib, nullptr);
    const std::string& name = scenario.measuredWith->engine;
    const EngineProfile engine = name.empty() ? deployment.engine : findEngine(name);
    const Deployment measured = measuredDeployment(scenario, engine);
    return stageBudgets(deployment, ranges, scenario.availableGib, &measured);
}

/// Plans again with every stage's budget at one end of its range.
EstimateEnd planEnd(Deployment deployment, const std::vector<LayerRange>& ranges, std::vector<Budget> budgets,
                    Bytes Budget::* end) {
    for (Budget& budget : budgets)
        budget.bytes = budget.*end;
    CachePlan plan;
    Worksheet sheet(plan);
    const std::vector<Stage> stages = layOutStages(deployment, ranges, budgets, sheet);
    const std::size_t limiting = limitingStage(stages);
    reportStage(deployment, stages, limiting, sheet);
    if (deployment.engine.amendReport)
        deployment.engine.amendReport(deployment, stages[limiting], sheet);
    EstimateEnd result{.budget = budgets[limiting].bytes,
                       .starts = !sheet.pool().refusal,
                       .blocks = sheet.pool().numBlocks,
                       .kvCacheTokens = plan.report.kvCacheTokens,
                       .maxModelLenThatFits = plan.report.maxModelLenThatFits};
    for (const Group& group : sheet.pool().groups)
        result.ownBlocks = std::max(result.ownBlocks, group.ownBlocks);
    return result;
}

} // namespace

PeerSetup peerSetupOf(const Scenario& scenario) {
    const EngineProfile engine = findEngine(scenario.engine);
    return peerSetupOf(settledDeployment(scenario, engine), scenario.strategy);
}

CachePlan planCache(const Scenario& scenario) {
    return planCache(scenario, findEngine(scenario.engine));
}

CachePlan planCache(const Scenario& scenario, const EngineProfile& engine) {
    Deployment deployment = readDeployment(scenario, engine);
    CachePlan plan;
    Worksheet sheet(plan);
    reportInputs(deployment, sheet);
    plan.recipe.torchAllocatorConfig = allocatorConfig(deployment);
    refuseRejectedFlags(deployment.options.rejectedFlags, engine, sheet);
    if (const std::optional<std::string>& reason = deployment.model.notLoaded) {
        sheet.refuse("model_unsupported", *reason,
                     "Name a release that loads it with --engine; `kvatlas engines` lists them.");
        return plan;
    }

    const std::vector<LayerRange> ranges = partitionLayers(deployment.model.depth, deployment.options);
    const bool hasLayout = settle(deployment, sheet);
    std::vector<Budget> budgets = budgetsOf(scenario, deployment, ranges);
    plan.recipe.pool.budgetIsEstimate = budgets.front().isEstimate;
    if (hasLayout && budgets.front().isEstimate) {
        EstimateRange& range = plan.report.range.emplace(EstimateRange{
            planEnd(deployment, ranges, budgets, &Budget::least), planEnd(deployment, ranges, budgets, &Budget::most)});
        // No budget mends what was refused before memory came into it.
        if (plan.recipe.pool.refusal)
            range.low.starts = range.high.starts = false;
    }
    if (deployment.options.cacheBytes && !scenario.availableGib.empty())
        sheet.remark("--available-gib is not used, as --kv-cache-memory-bytes sets the budget.");
    const std::vector<Stage> stages =
        hasLayout ? layOutStages(deployment, ranges, budgets, sheet) : std::vector<Stage>();

    plan.recipe.pool.requestLength = requestLength(scenario, deployment, sheet);
    plan.report.maxSequences = deployment.maxSequences;
    plan.report.batchedTokens = deployment.batchedTokens;

    const Count ranksInStage = deployment.options.tensorParallel;
    plan.report.rank = scenario.rank.value_or(limitingStage(stages) * ranksInStage);
    const std::size_t shown = plan.report.rank / ranksInStage;
    if (hasLayout)
        budgets[shown].bytes = stages[shown].budget;
    reportBudget(deployment, budgets[shown], sheet);
    if (hasLayout) {
        reportStage(deployment, stages, shown, sheet);
        if (engine.amendReport)
            engine.amendReport(deployment, stages[shown], sheet);
        reportHostCache(deployment, stages[shown], sheet);
        StepWriter steps(stages[shown]);
        if (stages[shown].blocks > 0)
            deployment.engine.allocate(deployment, stages[shown], steps);
        plan.recipe.steps = std::move(steps).steps();
    }
    std::ranges::stable_sort(plan.report.derivations, {}, &Derivation::topic);
    return plan;
}

} // namespace kvatlas
