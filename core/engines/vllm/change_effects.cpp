#include "engines/vllm/change_effects.h"

#include "base/text.h"
#include "engines/vllm/models/draft_targets.h"
#include "engines/vllm/models/registry.h"
#include "engines/vllm/planner.h"
#include "map/occupancy.h"
#include "map/wording.h"
#include "model/model_memo.h"
#include "plan/family/change_steps.h"

#include <fmt/ranges.h>
#include <set>

namespace kvatlas::vllm {
namespace {

/// The first attention view's strides, less those that grow with the number of blocks.
std::string viewForm(const Recipe& recipe) {
    for (const Step& step : recipe.steps) {
        const auto* bound = std::get_if<ViewStep>(&step);
        if (!bound || isState(bound->view.role))
            continue;
        std::vector<Axis> axes = bound->view.axes;
        std::ranges::stable_sort(axes, std::greater(), &Axis::stride);
        std::vector<std::string_view> names;
        for (const Axis& axis : axes) {
            if (axis.count > 1 || axis.kind == AxisKind::Block)
                names.push_back(nameOf(axis.kind));
        }
        return fmt::format("({}){}", fmt::join(names, ", "),
                           bound->view.rowsPerBlock > 1 ? fmt::format(" in {} kernel blocks", bound->view.rowsPerBlock)
                                                        : "");
    }
    return "none";
}

std::string groupsForm(const Pool& pool) {
    std::vector<std::string> forms;
    for (const Group& group : pool.groups)
        forms.push_back(group.layers.empty() ? "none"
                                             : fmt::format("{} from {}", group.layers.size(), group.layers.front()));
    constexpr std::size_t mostShown = 4;
    const bool isCut = forms.size() > mostShown;
    forms.resize(std::min(forms.size(), mostShown));
    return fmt::format("[{}{}]", fmt::join(forms, ", "), isCut ? ", ..." : "");
}

/// None if a version on the way does not take the scenario's flags.
PlanFigures figuresOf(const Scenario& scenario, const Version& version) try {
    const CachePlan plan = planCache(scenario, version);
    const PlanReport& report = plan.report;
    const Pool& pool = plan.recipe.pool;
    const PlanFigure start{"start-up", pool.refusal ? pool.refusal->name : "starts"};
    if (!report.maxModelLen) // The model is not even loaded.
        return {start};
    const std::string mark(estimateMark(pool));
    return {start,
            {"backend", report.backend},
            {"budget", markedFigure(pool, toText(pool.budget.value_or(Bytes())))},
            {"longest request", grouped(*report.maxModelLen)},
            {"batched tokens", grouped(report.batchedTokens.value_or(0))},
            {"block size", grouped(report.blockSize.value_or(0))},
            {"groups", grouped(pool.groups.size())},
            {"layers in each group", groupsForm(pool)},
            {"blocks", mark + grouped(pool.numBlocks)},
            {"blocks for one request at its peak", grouped(pool.blocksPerRequest(pool.requestLength))},
            {"requests that fit", mark + grouped(occupancyOf(pool, pool.requestLength).value_or(Occupancy()).requests)},
            {"start-up check", toExactText(report.neededBytes.value_or(Bytes()))},
            {"buffers", grouped(pool.tensors.size())},
            {"planned", mark + (mark.empty() ? toExactText(pool.plannedBytes()) : toText(pool.plannedBytes()))},
            {"order in memory", viewForm(plan.recipe)},
            {"logged concurrency", mark + fmt::format("{:.2f}x", report.maxConcurrency.value_or(0)), true},
            {"logged tokens", mark + grouped(report.kvCacheTokens.value_or(0)), true}};
} catch (const InputError&) {
    return {};
}

std::string describeFlagChange(const Launch& older, const Launch& newer) {
    std::vector<std::string> sentences;
    const auto describe = [&](const Launch& rejecting, const Launch& other) {
        for (const RejectedFlag& flag : rejecting.args.rejectedFlags) {
            if (std::ranges::count(other.args.rejectedFlags, flag.name, &RejectedFlag::name) == 0)
                sentences.push_back(fmt::format("vLLM {} {}.", toText(rejecting.version.release), flag.fault));
        }
    };
    describe(older, newer);
    describe(newer, older);
    return joined(sentences, " ");
}

/// What follows the release's number and no row of changes.def: the generated tables of flags, model classes and
/// draft targets, and a user's own family.
ChangeEffect causeInTables(const Scenario& scenario, const Version& older, const Version& newer) {
    const Launch before = readLaunch(scenario, older);
    const Launch after = readLaunch(scenario, newer);
    const std::string release = toText(newer.release);
    const std::array<ChangeEffect, 3> tables = {{
        {"model-registry", release, describeRegistryChange(after.model.classQuery, older, newer),
         "model_executor/models/registry.py"},
        {"serve-flags", release, describeFlagChange(before, after), "engine/arg_utils.py"},
        {"draft-targets", release, after.args.speculative ? describeDraftTargetChange(after.model, older, newer) : "",
         "model_executor/models/interfaces.py"},
    }};
    std::optional<ChangeEffect> cause;
    for (const ChangeEffect& table : tables) {
        if (table.description.empty())
            continue;
        if (cause)
            cause->description += " " + table.description;
        else
            cause = table;
    }
    return cause.value_or(
        ChangeEffect{"own-family", release, "Your own family for this model tests for this release."});
}

/// A version on the way from one release to another. It differs from the one before by one row, or else by its number.
struct Waypoint {
    Version version;
    const ChangeRow* row = nullptr;
    PlanFigures figures;
};

/// From `start` to the next release, with both ends.
std::vector<Waypoint> walkTo(Release release, Waypoint start, const Scenario& scenario) {
    std::vector<Waypoint> path = {std::move(start)};
    const auto add = [&](Release number, ChangeSet changes, const ChangeRow* row) {
        Version version = gpuVersion(number, changes);
        version.name = path.front().version.name; // Or a budget that was measured with it would count as moved.
        PlanFigures figures = figuresOf(scenario, version);
        path.push_back({std::move(version), row, std::move(figures)});
    };
    // If the release drops the model, its other changes are beside the point.
    const bool dropsModel = figuresOf(scenario, gpuVersion(release)).size() == 1;
    if (dropsModel)
        add(release, path.back().version.changes, nullptr);
    for (const ChangeRow& row : changeRows()) {
        if (row.since != release)
            continue;
        ChangeSet changes = path.back().version.changes;
        changes.set(row.change);
        add(path.back().version.release, changes, &row);
    }
    if (!dropsModel)
        add(release, path.back().version.changes, nullptr);
    std::erase_if(path, [](const Waypoint& waypoint) { return waypoint.figures.empty(); });
    return path;
}

std::set<Release> releasesAfter(Release older, Release newer) {
    std::set<Release> releases = {newer};
    for (const ChangeRow& row : changeRows()) {
        if (row.since > older && row.since < newer)
            releases.insert(row.since);
    }
    return releases;
}

} // namespace

std::vector<ChangeEffect> changeEffects(const Scenario& given, const Version& from, const Version& to) {
    if (!from.isForGpus() || !to.isForGpus() || from.release == to.release)
        return {};
    Scenario scenario = given;
    scenario.memo = std::make_shared<ModelMemo>();
    const bool goesBack = to.release < from.release;
    const auto [older, newer] = std::minmax(from.release, to.release);
    const auto endAt = [&](Release release) {
        Version version = gpuVersion(release);
        version.name = from.name;
        return Waypoint{version, nullptr, figuresOf(scenario, version)};
    };
    const Waypoint first = endAt(older);
    const Waypoint last = endAt(newer);
    if (first.figures.empty() || last.figures.empty())
        return {};

    std::vector<ChangeEffect> effects;
    Waypoint reached = first;
    for (const Release release : releasesAfter(older, newer)) {
        const std::vector<Waypoint> path = walkTo(release, reached, scenario);
        for (std::size_t step = 1; step < path.size(); ++step) {
            const Waypoint& before = path[step - 1];
            const Waypoint& after = path[step];
            const FigureSpan span{before.figures, after.figures};
            const std::vector<std::size_t> moves =
                lastingMoves(span, {{path.front().figures, path.back().figures}, {first.figures, last.figures}});
            if (moves.empty())
                continue;
            const ChangeRow* row = after.row;
            ChangeEffect cause = row ? ChangeEffect{changeName(row->identifier), toText(release),
                                                    std::string(row->description), std::string(row->file)}
                                     : causeInTables(scenario, before.version, after.version);
            effects.push_back(withMoves(std::move(cause), span, moves, goesBack));
        }
        reached = path.back();
    }
    if (goesBack)
        std::ranges::reverse(effects);
    return effects;
}

} // namespace kvatlas::vllm
