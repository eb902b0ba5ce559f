#include "plan/proposal/proposal_plan.h"

#include "base/text.h"
#include "memory/allocate.h"
#include "plan/family/engine_family.h"
#include "plan/proposal/run.h"

#include <filesystem>
#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

MemoryMap mapOfSteps(Pool pool, std::vector<Step> steps) {
    return simulate({.pool = std::move(pool), .steps = std::move(steps)}).map;
}

Bytes bodyBytesOf(const MemoryMap& map) {
    Bytes body;
    for (const MappedBuffer& buffer : map.buffers())
        body += buffer.bodyBytes();
    return body;
}

/// What the buffers of a planned tensor hold, slack aside. Nothing unless one group views them all: a buffer that it
/// does not view is a further copy.
std::optional<Bytes> singleCopyOf(const MemoryMap& map, const std::vector<BufferId>& buffers) {
    std::map<GroupId, std::set<BufferId>> viewed;
    Bytes body;
    for (const BufferId buffer : buffers) {
        body += map.buffer(buffer).bodyBytes();
        for (const ViewId view : map.viewsOf(buffer))
            viewed[map.view(view).group].insert(buffer);
    }
    const auto viewsAll = [&](const auto& group) { return group.second.size() == buffers.size(); };
    return std::ranges::any_of(viewed, viewsAll) ? std::optional(body) : std::nullopt;
}

/// A proposal that allocates more than the engine for the same sharing pads its pages, and duplicates nothing.
void countGrowthAsPadding(Pool& pool, const MemoryMap& map, const Recipe& engine) {
    std::map<PlannedTensorId, std::vector<BufferId>> buffers;
    for (BufferId id; id.index < map.buffers().size(); ++id.index)
        buffers[map.buffer(id).tensor].push_back(id);
    std::map<PlannedTensorId, Bytes> larger;
    for (const auto& [tensor, own] : buffers) {
        if (const Bytes size = singleCopyOf(map, own).value_or(Bytes()); size > pool.tensors[tensor.index].size)
            larger[tensor] = size;
    }
    // The engine may pass its plan too, as with heads that a device pads.
    if (larger.empty() || bodyBytesOf(map) <= bodyBytesOf(mapOfSteps(engine.pool, engine.steps)))
        return;
    for (const auto& [tensor, size] : larger)
        pool.tensors[tensor.index].size = size;
    const Bytes before = engine.pool.plannedBytes();
    if (pool.spaceCount() > 1 || before.isZero())
        return;
    const auto grown = [&](Bytes page) {
        return Bytes(scale(page.count(), pool.plannedBytes().count(), before.count()));
    };
    for (Group& group : pool.groups) {
        group.pageSize = grown(group.pageSize);
        group.unequalPages = group.unequalPages ? std::optional(grown(*group.unequalPages)) : std::nullopt;
    }
}

/// The engine plans again for the proposal's own block count, so that all that follows from it is the engine's.
CachePlan withOwnBlockCount(const Engine& engine, Scenario scenario, const PlanWithoutProposal& planOf,
                            const proposal::Program& program, const CachePlan& usual) {
    if (!engine.family().models(Extra::OwnStrategy) || scenario.strategy != Strategy::Engine)
        throw InputError(fmt::format("{} sizes these pools itself, so \"blocks\" cannot be set", engine.name()));
    const proposal::EngineLayout layout(usual.recipe);
    const proposal::Vocabulary vocabulary(layout, usual.report, scenario.config.values.get(), program.defined);
    const Count blocks = vocabulary.countOf(program.blocks.value().text, vocabulary.whole());
    if (blocks == 0)
        throw InputError("\"blocks\" is 0");
    scenario.rank = usual.report.rank;
    CachePlan plan = planOf(engine.withBlockCount(std::move(scenario), blocks));
    plan.report.notes = usual.report.notes;
    plan.report.notes.insert(plan.report.notes.begin(),
                             {NoteKind::Remark, fmt::format("The proposal has {} in place of the engine's {}.",
                                                            counted(blocks, "block"), grouped(layout.pool.numBlocks))});
    return plan;
}

} // namespace

CachePlan planProposal(const Engine& engine, const Scenario& scenario, const PlanWithoutProposal& planOf) {
    const Proposal& proposed = scenario.proposal.value();
    const proposal::Program program = proposal::parseProgram(proposed.text);
    CachePlan plan = planOf(scenario);
    if (program.blocks && !plan.recipe.steps.empty()) {
        plan = proposal::atLine(program.blocks->line,
                                [&] { return withOwnBlockCount(engine, scenario, planOf, program, plan); });
    }
    plan.report.proposalName =
        program.name.empty() ? std::filesystem::path(proposed.name).stem().string() : program.name;
    if (plan.recipe.steps.empty())
        return plan;

    const proposal::EngineLayout layout(plan.recipe);
    const proposal::Vocabulary vocabulary(layout, plan.report, scenario.config.values.get(), program.defined);
    proposal::Run run = proposal::runProgram(program, vocabulary);
    const MemoryMap map = proposal::atLine(program.stepsLine, [&] { return mapOfSteps(run.pool, run.steps); });
    countGrowthAsPadding(run.pool, map, plan.recipe);
    plan.recipe.pool = std::move(run.pool);
    plan.recipe.steps = std::move(run.steps);
    plan.report.stepLines = std::move(run.lines);
    plan.report.torchCode = pytorch::moduleOf(run.performed);
    plan.report.adoptionTerms.clear();
    return plan;
}

} // namespace kvatlas
