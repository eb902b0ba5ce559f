#include "engines/sglang/change_effects.h"

#include "base/text.h"
#include "engines/sglang/args/argparse/rejected_flags.h"
#include "engines/sglang/args/argparse/serve_line.h"
#include "engines/sglang/launch.h"
#include "engines/sglang/planner.h"
#include "map/occupancy.h"
#include "map/pool_wording.h"
#include "map/wording.h"
#include "plan/family/change_steps.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

std::string poolsForm(const Pool& pool) {
    std::vector<std::string> forms;
    for (std::size_t index = 0; index < pool.labels.size(); ++index)
        forms.push_back(fmt::format("{} {}", pool.labels[index].name, roomText(pool, IdSpace{index})));
    return fmt::format("[{}]", joined(forms, ", "));
}

/// None if a version on the way cannot be planned.
PlanFigures figuresOf(const Scenario& scenario, const Version& version) try {
    const CachePlan plan = planCache(scenario, version);
    const PlanReport& report = plan.report;
    const Pool& pool = plan.recipe.pool;
    const PlanFigure start{"start-up", pool.refusal ? pool.refusal->name : "starts"};
    if (!report.maxModelLen) // The model is not even loaded.
        return {start};
    const std::string mark(estimateMark(pool));
    const auto sizeText = [&](Bytes size) { return mark.empty() ? toExactText(size) : mark + toText(size); };
    return {start,
            {"backend", report.backend},
            {"budget", markedFigure(pool, toText(pool.budget.value_or(Bytes())))},
            {"page size", grouped(report.blockSize.value_or(0))},
            {"pools", mark + poolsForm(pool)},
            {"max_running_requests", mark + grouped(pool.requestSlots.value_or(0))},
            {"requests that fit", mark + grouped(occupancyOf(pool, pool.requestLength).value_or(Occupancy()).requests)},
            {"buffers", grouped(std::ranges::count_if(pool.tensors, [](const auto& each) { return !each.table; }))},
            {"cache", sizeText(pool.plannedBytes() - pool.tableBytes())},
            {"tables", sizeText(pool.tableBytes())}};
} catch (const InputError&) {
    return {};
}

/// What follows the release's number and no row of changes.def: the generated tables of flags and model classes.
ChangeEffect causeInTables(const Scenario& scenario, const Version& older, const Version& newer) {
    std::vector<std::string> sentences;
    for (const ServeFlag& flag : parseServeLine(scenario.flags).flags) {
        const std::optional<RejectedFlag> before = rejectionOf(flag, older);
        const std::optional<RejectedFlag> after = rejectionOf(flag, newer);
        if (before.has_value() != after.has_value()) {
            sentences.push_back(fmt::format("SGLang {} {}.", toText((before ? older : newer).release),
                                            (before ? before : after)->fault));
        }
    }
    const std::string release = toText(newer.release);
    if (!sentences.empty())
        return {"serve-flags", release, joined(sentences, " "), "server_args.py"};
    return {"model-registry", release,
            fmt::format("The class that loads {} is added, dropped or replaced.",
                        readLaunch(scenario, newer).model.architecture),
            "models/registry.py"};
}

} // namespace

std::vector<ChangeEffect> changeEffects(const Scenario& scenario, const Version& from, const Version& to) {
    const bool goesBack = std::ranges::includes(from.changes, to.changes);
    Version reached = goesBack ? to : from;
    Version newer = goesBack ? from : to;
    reached.name = newer.name = from.name; // Or a budget that was measured with it would count as moved.
    const PlanFigures first = figuresOf(scenario, reached);
    const PlanFigures last = figuresOf(scenario, newer);
    if (first.empty() || last.empty() || from.changes == to.changes)
        return {};

    std::vector<ChangeEffect> effects;
    PlanFigures before = first;
    const auto stepTo = [&](const Version& next, const auto& cause) {
        if (PlanFigures after = figuresOf(scenario, next); !after.empty()) {
            if (const std::vector<std::size_t> moves = lastingMoves({before, after}, {{first, last}}); !moves.empty())
                effects.push_back(withMoves(cause(), {before, after}, moves, goesBack));
            before = std::move(after);
        }
        reached = next;
    };
    const auto renumber = [&] {
        Version next = newer;
        next.changes = reached.changes;
        stepTo(next, [&] { return causeInTables(scenario, reached, next); });
    };
    // If the release drops the model, its other changes are beside the point.
    if (last.size() == 1)
        renumber();
    for (const ChangeRow& row : changeRows()) {
        Version next = reached;
        if (!newer.has(row.change) || !next.changes.insert(row.change).second)
            continue;
        stepTo(next, [&] {
            return ChangeEffect{changeName(row.identifier), std::string(row.since), std::string(row.description),
                                std::string(row.file)};
        });
    }
    renumber();
    if (goesBack)
        std::ranges::reverse(effects);
    return effects;
}

} // namespace kvatlas::sglang
