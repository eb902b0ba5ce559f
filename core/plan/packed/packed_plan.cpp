#include "plan/packed/packed_plan.h"

#include "base/text.h"
#include "map/wording.h"
#include "memory/allocate.h"
#include "plan/family/engine_family.h"
#include "plan/packed/layout.h"
#include "replay/scheduler_model.h"

#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

using packed::Layout;

MemoryMap engineMapOf(Recipe recipe) {
    recipe.torchAllocatorConfig.reset(); // Only the views matter here.
    return simulate(recipe).map;
}

/// The plan's, or more if the worker told the planner of less memory than it has.
Count mostBlocks(const Engine& engine, const Scenario& scenario, const Pool& pool) {
    if (engine.summarize(scenario.flags).fixesBlockCount || pool.numBlocks < pool.plannedBlocks ||
        pool.plannedBytes().isZero())
        return pool.numBlocks;
    return scale(pool.budget.value_or(Bytes()).count(), pool.plannedBlocks, pool.plannedBytes().count());
}

/// Every stage must offer the same ids, so the one that holds the fewest decides.
Count settleStages(const Engine& engine, Scenario scenario, const Layout& shown, CachePlan& plan) {
    PlanReport& report = plan.report;
    Count blocks = mostBlocks(engine, scenario, plan.recipe.pool);
    for (const PipelineStage& stage : report.stages) {
        scenario.rank = stage.firstRank;
        const bool isShown = stage.firstRank / report.tensorParallel == report.rank / report.tensorParallel;
        const Count held =
            (isShown ? shown : Layout(engineMapOf(engine.plan(scenario).recipe))).blocksWithin(stage.budget, blocks);
        if (held < blocks)
            report.limitingRank = stage.firstRank;
        blocks = held;
    }
    for (PipelineStage& stage : report.stages) {
        stage.plannedBlocks = blocks;
        stage.stranded = Bytes();
    }
    return blocks;
}

std::vector<std::string> adoptionTerms(const Layout& layout, const MemoryMap& engineMap) {
    std::vector<std::string> terms = {
        "Take the block count from the allocator, which counts the slack, and not from the plan.",
        fmt::format("Bind every layer to views of one buffer. A connector registers the planes, each on a {} "
                    "boundary, or the buffer whole.",
                    toText(layout.alignment()))};
    const auto add = [&](std::string term) {
        if (std::ranges::find(terms, term) == terms.end())
            terms.push_back(std::move(term));
    };
    bool hasAttention = false;
    bool hasState = false;
    for (const std::vector<packed::PlacedView>& group : layout.planes().groups) {
        for (const packed::PlacedView& placed : group) {
            const View& view = placed.view;
            (isState(view.role) ? hasState : hasAttention) = true;
            if (!isState(view.role) && placed.crossingAxis) {
                add("K and V are each contiguous, but a gap may lie between them: take the stride of that axis from "
                    "the tensor.");
            } else if (placed.crossingAxis) {
                const Axis& inner = view.axes[*placed.crossingAxis + 1];
                add(fmt::format("The {} has one more axis: its {} outermost entries are stored as 2 x {}, half in the "
                                "K plane and half in the V plane. Its kernels must take that stride, or run once for "
                                "each half.",
                                roleText(view.role), inner.count * 2, inner.count));
            } else if (isState(view.role) && view.blockStride() != view.bytesPerBlock()) {
                add("State kernels must take the block stride from the tensor, as it is larger than a state.");
            }
        }
    }
    if (hasAttention && hasState && engineMap.storageBytes() > engineMap.pool().plannedBytes())
        add("Attention and Mamba state reuse the same bytes, so a recycled block holds the other kind's data: clear a "
            "state before its first use.");
    return terms;
}

void explain(PlanReport& report, const Layout& layout, const MemoryMap& engineMap, Count blocks) {
    const Pool& before = engineMap.pool();
    const std::string_view mark = estimateMark(before);
    std::erase_if(report.derivations, [](const Derivation& entry) {
        return entry.topic == Topic::Blocks || entry.topic == Topic::Capacity;
    });
    const auto add = [&](Topic topic, std::string label, std::string_view value, std::string working) {
        report.derivations.push_back({topic, std::move(label), fmt::format("{}{}", mark, value), std::move(working)});
    };
    std::vector<std::string> entries;
    for (const Bytes size : layout.planes().entrySizes)
        entries.push_back(toExactText(size));
    const std::string kept = percentText(Bytes(blocks), Bytes(before.numBlocks));
    add(Topic::Blocks, "Blocks in the engine's plan", grouped(before.numBlocks), "as without --strategy packed");
    add(Topic::Blocks, "Blocks", grouped(blocks), "the most whose allocation fits the budget of every stage");
    add(Topic::Blocks, "Allocation",
        mark.empty() ? toExactText(layout.allocationSize(blocks)) : toText(layout.allocationSize(blocks)),
        fmt::format("{} x planes of {} x ({}), each rounded up to {}, + {} to align the first",
                    counted(layout.slotCount(), "slot"), counted(blocks, "block"), joined(entries, " + "),
                    toText(layout.alignment()), toText(layout.alignment())));
    add(Topic::Capacity, "Capacity kept", kept,
        fmt::format("{} / {}; the block size is unchanged, so it holds for tokens and for requests of any length",
                    grouped(blocks), counted(before.numBlocks, "block")));

    std::string note = fmt::format("Packed keeps {}{} of the plan's tokens and concurrency.", mark, kept);
    if (engineMap.allocatedBytes() > *before.budget)
        note += fmt::format(" In the same memory the engine's own allocation could afford {}{}.", mark,
                            percentText(*before.budget, engineMap.allocatedBytes()));
    report.notes.insert(report.notes.begin(), {NoteKind::Remark, std::move(note)});
}

/// What the engine would log for this many blocks is the engine's own rule.
void relog(const Engine& engine, Scenario scenario, Count blocks, PlanReport& report) {
    scenario.rank = report.rank;
    const PlanReport logged = engine.plan(engine.withBlockCount(std::move(scenario), blocks)).report;
    report.kvCacheTokens = logged.kvCacheTokens;
    report.maxConcurrency = logged.maxConcurrency;
}

void refuseIfTooSmall(CachePlan& plan, const Layout& layout, Count blocksBefore, const FlagNames& flags) {
    Pool& pool = plan.recipe.pool;
    const Count length = plan.report.maxModelLen.value();
    const Count needed = pool.blocksPerRequest(length);
    if (pool.numBlocks >= needed)
        return;
    const Count fits =
        largestThatFits(length, [&](Count each) { return pool.blocksPerRequest(each) <= pool.numBlocks; });
    plan.report.maxModelLenThatFits = fits;
    if (blocksBefore < needed && !pool.refusal && pool.numBlocks > 0)
        return; // The engine starts with too few blocks of its own accord.
    if (pool.refusal && pool.refusal->shortfall.isZero())
        return;
    const std::string_view mark = estimateMark(pool);
    plan.report.neededBytes = layout.allocationSize(needed);
    pool.refusal = {
        .name = "not_enough_memory",
        .message = fmt::format("With its slack counted, one request of {} needs {}, and the budget is {}{}.",
                               counted(length, "token"), toText(*plan.report.neededBytes), mark, toText(*pool.budget)),
        .advice = fits > 0 ? fmt::format("Raise the budget, or set {} to {}{} or less.", flags.maxModelLen, mark, fits)
                           : "Raise the budget.",
        .shortfall = plan.report.neededBytes->beyond(*pool.budget)};
}

} // namespace

CachePlan planPacked(const Engine& engine, const Scenario& scenario) {
    CachePlan plan = engine.plan(scenario);
    const MemoryMap engineMap = engineMapOf(plan.recipe);
    if (engineMap.views().empty())
        return plan;
    if (engineMap.pool().spaceCount() > 1)
        throw InputError("--strategy packed needs one pool of blocks, and this engine keeps state in a second");

    const packed::Layout layout(engineMap);
    const Count blocks = settleStages(engine, scenario, layout, plan);
    Pool& pool = plan.recipe.pool;
    const Bytes page = layout.planes().pageSize();
    PlannedTensor whole{.size = page * blocks * layout.slotCount()};
    for (Group& group : pool.groups) {
        const auto distinct = std::set<int>(group.layers.begin(), group.layers.end()).size();
        group.pageSize = page;
        group.unequalPages = distinct < group.layers.size() ? std::optional(page * distinct) : std::nullopt;
        whole.sharedBy.insert(whole.sharedBy.end(), group.layers.begin(), group.layers.end());
    }
    std::ranges::sort(whole.sharedBy);
    pool.tensors = {std::move(whole)};
    pool.numBlocks = pool.plannedBlocks = blocks;
    if (plan.scheduler)
        plan.scheduler = withPool(std::move(plan.scheduler), blocks, page * layout.slotCount());
    refuseIfTooSmall(plan, layout, engineMap.pool().numBlocks, engine.family().flags().names());
    explain(plan.report, layout, engineMap, blocks);

    plan.recipe.steps.clear();
    plan.report.kvCacheTokens.reset();
    plan.report.maxConcurrency.reset();
    if (blocks > 0) {
        plan.recipe.steps = layout.steps(blocks);
        plan.report.adoptionTerms = adoptionTerms(layout, engineMap);
        plan.report.torchCode = layout.torchCode(blocks);
        relog(engine, scenario, blocks, plan.report);
    }
    return plan;
}

} // namespace kvatlas
