#include "engines/sglang/planner.h"

#include "base/text.h"
#include "engines/sglang/args/argparse/rejected_flags.h"
#include "engines/sglang/mem_cache/allocation_sizing.h"
#include "engines/sglang/mem_cache/pool_configurator.h"
#include "engines/sglang/memory/budget.h"
#include "engines/sglang/unified/arena.h"
#include "plan/scenario_checks.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

using Configurators = std::vector<std::unique_ptr<PoolConfigurator>>;

void reportInputs(const Launch& launch, Worksheet& sheet) {
    const ParallelArgs& parallel = launch.args.parallel;
    sheet.report() = {.engine = launch.version.name,
                      .accelerator = launch.card.name,
                      .acceleratorTitle = launch.card.title,
                      .model = launch.model.spec ? launch.model.spec->summary() : launch.model.architecture,
                      .tensorParallel = parallel.tpSize,
                      .pipelineParallel = parallel.ppSize,
                      .dataParallel = parallel.dpSize * parallel.attnDpSize,
                      .attentionDataParallel = parallel.attnDpSize,
                      .derivations = launch.model.derivations,
                      .notes = launch.args.notes,
                      .skippedFlags = launch.args.skippedFlags};
    std::ranges::copy(launch.model.notes, std::back_inserter(sheet.report().notes));
    if (!launch.version.caveat.empty())
        sheet.unmodelled(launch.version.caveat);
}

/// PyTorch reads the first of its two variables that is set.
std::string allocatorConfigIn(const Environment& environment) {
    for (const char* name : {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}) {
        if (const auto found = environment.find(name); found != environment.end())
            return found->second;
    }
    return {};
}

void reportSettings(const Scenario& scenario, const RuntimeContext& context, Worksheet& sheet) {
    PlanReport& report = sheet.report();
    report.backend = context.prefillBackend;
    if (context.decodeBackend != context.prefillBackend)
        report.backend += fmt::format(" (decode: {})", context.decodeBackend);
    report.maxModelLen = context.model.contextLen;
    report.batchedTokens = context.chunkedPrefillSize;
    report.rank = scenario.rank.value_or(0);
    sheet.pool().requestLength = requestLengthOf(scenario, context.model.contextLen, sheet);
}

std::optional<Refusal> firstRefusal(const std::vector<PoolSizes>& stages) {
    const auto refused = std::ranges::find_if(stages, [](const PoolSizes& sizes) { return sizes.refusal.has_value(); });
    return refused == stages.end() ? std::nullopt : refused->refusal;
}

/// Nothing is built for a stage that has no token or no request.
std::vector<Step> buildStage(const PoolConfigurator& stage, const PoolSizes& sizes, Pool& pool) {
    PoolWriter writer(pool);
    if (sizes.tokens > 0 && sizes.maxRunningRequests > 0)
        stage.build(sizes, writer);
    return std::move(writer).finish();
}

/// SGLang starts with a pool that is shorter than the context, but its scheduler takes no request that is longer than
/// the pool: get_request_length_limits in managers/utils.py.
Count longestRequest(const RuntimeContext& context, const PoolSizes& sizes, const Pool& pool) {
    return pool.arena ? longestInArena(pool, context) : std::min(context.model.contextLen, sizes.tokens);
}

EstimateEnd planEnd(const RuntimeContext& context, const Configurators& stages, Bytes budget, std::size_t shown) {
    const std::vector<PoolSizes> sizes = sizeStages(context, stages, budget);
    Pool pool;
    buildStage(*stages[shown], sizes[shown], pool);
    return {.budget = budget,
            .starts = !firstRefusal(sizes),
            .blocks = pool.numBlocks,
            .otherSpaces = pool.otherSpaces,
            .requestSlots = sizes[shown].maxRunningRequests,
            .kvCacheTokens = sizes[shown].tokens,
            .maxModelLenThatFits = longestRequest(context, sizes[shown], pool)};
}

bool isHeldBelowBudget(const RuntimeContext& context, const PoolSizes& sizes) {
    const std::optional<Count>& most = context.args.maxTotalTokens;
    return most && *most < sizes.ownTokens && *most < sizes.tokens + context.pageSize;
}

void reportPools(const RuntimeContext& context, const PoolSizes& sizes, Worksheet& sheet) {
    Pool& pool = sheet.pool();
    PlanReport& report = sheet.report();
    pool.requestSlots = report.maxSequences = sizes.maxRunningRequests;
    pool.scheduling = schedulingOf(context, sizes.maxRunningRequests);
    if (const auto flag = pool.arena ? flagThatCapsArena(sizes, context) : std::nullopt)
        pool.scheduling->maxRunningFlag = *flag;
    if (isHeldBelowBudget(context, sizes) || context.model.fullLayers.size() + context.model.swaLayers.size() == 0)
        pool.labels.front().sizedBy = "--max-total-tokens";
    report.kvCacheTokens = sizes.tokens;
    report.maxModelLenThatFits = longestRequest(context, sizes, pool);
    Bytes needed;
    for (const Group& group : pool.groups)
        needed += group.blockBytes() * group.demand.blocksFor(context.model.contextLen);
    report.neededBytes = needed;
    deriveMaxNumReqs(sizes, context, sheet);
}

std::vector<Step> layOut(const Scenario& scenario, const RuntimeContext& context, const std::vector<LayerRange>& ranges,
                         const std::vector<Budget>& budgets, Worksheet& sheet) {
    Configurators stages;
    for (const LayerRange& range : ranges)
        stages.push_back(configuratorOf(context, stageOf(context.model, context.isHybridSwa, range)));
    const Budget& budget = budgets.front();
    const std::vector<PoolSizes> sizes = sizeStages(context, stages, budget.bytes);

    PlanReport& report = sheet.report();
    const Count ranks = context.args.parallel.tpSize;
    report.limitingRank =
        ranks * static_cast<Count>(std::ranges::min_element(sizes, {}, &PoolSizes::ownTokens) - sizes.begin());
    report.rank = scenario.rank.value_or(report.limitingRank);
    report.blockSize = context.pageSize;
    const std::size_t shown = report.rank / ranks;
    if (budget.isEstimate) {
        EstimateRange& range = report.range.emplace(
            EstimateRange{planEnd(context, stages, budget.least, shown), planEnd(context, stages, budget.most, shown)});
        if (sheet.pool().refusal)
            range.low.starts = range.high.starts = false;
    }
    if (!sheet.pool().refusal)
        sheet.pool().refusal = firstRefusal(sizes);

    reportBudget(context, budgets[shown], sheet);
    if (!context.multimodalReserve.isZero())
        sheet.derive(Topic::Budget, "Kept for images", toText(context.multimodalReserve),
                     "the embedding cache and the transport's pool, taken from the budget");
    if (context.model.hidesLayerRange && stages.size() > 1) {
        sheet.remark(fmt::format("{} does not tell SGLang which layers a stage has, so every stage allocates the cache "
                                 "of all {}. Use --tp-size in place of --pp-size.",
                                 context.model.architecture, counted(context.model.layers, "layer")));
    }
    if (!sizes[shown].available.isZero())
        stages[shown]->derive(sizes[shown], sheet);
    std::vector<Step> steps = buildStage(*stages[shown], sizes[shown], sheet.pool());
    if (!steps.empty())
        reportPools(context, sizes[shown], sheet);

    for (std::size_t index = 0; index < stages.size(); ++index) {
        Pool other;
        if (index != shown)
            buildStage(*stages[index], sizes[index], other);
        const Pool& pool = index == shown ? sheet.pool() : other;
        // Every stage allocates the least count of tokens, so one that could hold more leaves budget unspent.
        const bool isLimited = sizes[index].ownTokens > sizes[report.limitingRank / ranks].ownTokens &&
                               !isHeldBelowBudget(context, sizes[index]) && !pool.tensors.empty();
        const Bytes unspent = sizes[index].available.beyond(pool.plannedBytes() - pool.tableBytes());
        report.stages.push_back({.firstRank = index * ranks,
                                 .layers = ranges[index].end - ranges[index].first,
                                 .budget = budgets[index].bytes,
                                 .plannedBlocks = pool.numBlocks,
                                 .stranded = isLimited ? unspent : Bytes(),
                                 .account = accountOf(context, budgets[index], pool.plannedBytes())});
    }
    return steps;
}

} // namespace

CachePlan planCache(const Scenario& scenario, const Version& version) {
    Launch launch = readLaunch(scenario, version);
    CachePlan plan{.whyNoScheduler = "SGLang's scheduler and radix cache are not modelled; vLLM's are."};
    Worksheet sheet(plan);
    reportInputs(launch, sheet);
    refuseRejectedFlags(scenario.flags, version, sheet);
    const RuntimeContext context = resolveArgs(std::move(launch), sheet);
    if (context.model.notLoaded)
        return plan;

    const std::vector<LayerRange> ranges = partitionLayers(context);
    const std::vector<Budget> budgets = stageBudgets(context, ranges, scenario);
    plan.recipe.pool.budgetIsEstimate = budgets.front().isEstimate;
    plan.recipe.torchAllocatorConfig = allocatorConfigIn(scenario.environment);
    reportSettings(scenario, context, sheet);
    if (context.isComplete)
        plan.recipe.steps = layOut(scenario, context, ranges, budgets, sheet);
    else
        reportBudget(context, budgets[plan.report.rank / context.args.parallel.tpSize], sheet);
    std::ranges::stable_sort(plan.report.derivations, {}, &Derivation::topic);
    return plan;
}

} // namespace kvatlas::sglang
