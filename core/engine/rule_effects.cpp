#include "engine/rule_effects.h"

#include "base/text.h"
#include "engine/profile.h"
#include "map/occupancy.h"
#include "map/wording.h"

#include <fmt/format.h>

namespace kvatlas {
namespace {

struct Figure {
    std::string_view label;
    std::string value;
    bool isLogged = false;
};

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

/// Nothing if a release on the way does not take the scenario's flags.
std::vector<Figure> figuresOf(const Scenario& scenario, const EngineProfile& engine) try {
    const CachePlan plan = planCache(scenario, engine);
    const PlanReport& report = plan.report;
    const Pool& pool = plan.recipe.pool;
    const std::string mark(estimateMark(pool));
    return {{"start-up", pool.refusal ? pool.refusal->name : "starts"},
            {"backend", report.backend},
            {"budget", mark + toText(pool.budget.value_or(Bytes()))},
            {"longest request", grouped(report.maxModelLen.value_or(0))},
            {"block size", grouped(report.blockSize.value_or(0))},
            {"groups", grouped(pool.groups.size())},
            {"layers in each group", groupsForm(pool)},
            {"blocks", mark + grouped(pool.numBlocks)},
            {"blocks for one request at its peak", grouped(pool.blocksPerRequest(pool.requestLength))},
            {"requests that fit", mark + grouped(occupancyOf(pool, pool.requestLength).value_or(Occupancy()).requests)},
            {"start-up check", toExactText(report.neededBytes.value_or(Bytes()))},
            {"buffers", grouped(pool.tensors.size())},
            {"planned", mark + toExactText(pool.plannedBytes())},
            {"order in memory", viewForm(plan.recipe)},
            {"logged concurrency", mark + fmt::format("{:.2f}x", report.maxConcurrency.value_or(0)), true},
            {"logged tokens", mark + grouped(report.kvCacheTokens.value_or(0)), true}};
} catch (const InputError&) {
    return {};
}

/// An engine on the way from one release to another, and what sets it apart from the one before.
struct Waypoint {
    EngineProfile engine;
    RuleEffect cause;
};

std::vector<Waypoint> waypoints(Release older, Release newer) {
    std::vector<Release> releases = {newer};
    for (int minor = older.minor + 1; minor <= newer.minor; ++minor)
        releases.push_back({0, minor, 0});
    for (const RuleChange& change : ruleChanges()) {
        if (change.since > older && change.since < newer)
            releases.push_back(change.since);
    }
    std::ranges::sort(releases);
    releases.erase(std::unique(releases.begin(), releases.end()), releases.end());

    std::vector<Waypoint> path = {{vllmProfile(older)}};
    for (const Release release : releases) {
        const Release previous = path.back().engine.vllm;
        const auto add = [&](EngineProfile engine, std::string_view rule, std::string_view description) {
            path.push_back({std::move(engine), {std::string(rule), toText(release), std::string(description)}});
        };
        RuleSet rules = path.back().engine.rules;
        EngineProfile engine = vllmProfile(previous, rules);
        engine.kernels = release;
        add(engine, "kernels", "The attention or state kernels changed: their order, shapes, blocks or checkpoints.");
        for (const RuleChange& change : ruleChanges()) {
            if (change.since != release)
                continue;
            engine = vllmProfile(previous, rules.set(static_cast<std::size_t>(change.rule)));
            engine.kernels = release;
            add(engine, change.name, change.description);
        }
        add(vllmProfile(release), "model-classes",
            "The engine reads this model's config, or these flags, in another way.");
    }
    return path;
}

} // namespace

std::vector<RuleEffect> ruleEffects(const Scenario& scenario, std::string_view otherEngine) try {
    const EngineProfile from = findEngine(scenario.engine);
    const EngineProfile to = findEngine(otherEngine);
    if (!from.isForGpus() || !to.isForGpus() || from.vllm == to.vllm)
        return {};
    const bool goesBack = to.vllm < from.vllm;
    std::vector<Waypoint> path = waypoints(std::min(from.vllm, to.vllm), std::max(from.vllm, to.vllm));
    if (goesBack)
        std::ranges::reverse(path);

    std::vector<RuleEffect> effects;
    std::vector<Figure> before = figuresOf(scenario, path.front().engine);
    for (std::size_t index = 1; index < path.size() && !before.empty(); ++index) {
        std::vector<Figure> after = figuresOf(scenario, path[index].engine);
        if (after.empty())
            continue;
        RuleEffect effect = path[goesBack ? index - 1 : index].cause;
        effect.touchesOnlyLog = true;
        for (std::size_t place = 0; place < after.size(); ++place) {
            if (before[place].value == after[place].value)
                continue;
            effect.changes.push_back(
                fmt::format("{} {} → {}", after[place].label, before[place].value, after[place].value));
            effect.touchesOnlyLog &= after[place].isLogged;
        }
        if (!effect.changes.empty())
            effects.push_back(std::move(effect));
        before = std::move(after);
    }
    return effects;
} catch (const InputError&) { // A saved file can name an engine that this version does not know.
    return {};
}

} // namespace kvatlas
