#include "document/answers.h"
#include "document/document.h"
#include "engines/engines.h"
#include "pipeline/compare/lineup.h"
#include "pipeline/compare/variations.h"
#include "pipeline/reconcile/reconcile.h"
#include "source/across/carry_over.h"
#include "source/across/foreign_flags.h"
#include "source/arguments.h"
#include "source/open/open_arguments.h"
#include "source/options/options.h"
#include "source/shell_words.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {

using Words = std::vector<std::string>;

namespace {

/// One --available-gib for both sides was measured on the first.
void carryBudgetOver(const Result& first, Scenario& second) {
    const bool isOtherModel = *first.scenario.config.values != *second.config.values;
    if (isOtherModel || !areOneFamily(first.scenario.engine, second.engine)) {
        dropMeasuredBudget(second);
        second.addRemark(fmt::format("--available-gib belongs to the other {}, so this budget is estimated. To give it "
                                     "one of its own, put --available-gib in --after.",
                                     isOtherModel ? "model" : "engine"));
    } else if (!second.measuredWith && second.availableGib == first.scenario.availableGib) {
        second.measuredWith = setupOf(first.scenario);
    }
}

/// The card that a measurement proves is that of both sides.
void shareCard(const Result& first, Scenario& second) {
    const Scenario& proven = first.scenario;
    if (proven.namesCard || proven.accelerator.empty() || !second.accelerator.empty() || second.deviceGib)
        return;
    if (std::ranges::count(findEngine(second.engine)->platforms(), findAccelerator(proven.accelerator).platform) > 0) {
        second.accelerator = proven.accelerator;
        second.deviceGib = proven.deviceGib;
    }
}

/// One layout, as its source and its words make it.
struct Side {
    OpenedSource opened;
    Words own;
    std::string name;
    std::optional<WorkloadSettings> workload;
    std::string engine;

    Side(OpenedSource source, std::string savedName, Words ownWords)
        : opened(std::move(source)),
          own(std::move(ownWords)),
          name(takeOption(own, Option::Name).value_or(std::move(savedName))) {}

    /// Where the engines differ, the shared flags may be in the words of either.
    void addWords(const Words& shared, const std::string& otherEngine, const Environment& environment) {
        Words words = areOneFamily(engine, otherEngine) ? shared : withFlagsAdded(shared, otherEngine, environment);
        words.insert(words.end(), own.begin(), own.end());
        for (const TypedFlag& flag : typedFlags(partWords(own, engine).serve)) {
            if (flag.isStray || flag.namesModel)
                throw InputError(fmt::format("--before and --after take flags, and '{}' is none", flag.words.back()));
        }
        addArguments(opened, words, environment);
    }

private:
    /// Returns the rest of the words.
    Words withFlagsAdded(const Words& shared, const std::string& otherEngine, const Environment& environment) {
        if (!areOneFamily(engine, opened.scenario.engine)) {
            completeLoggedSetup(opened.scenario, opened.observation);
            addArguments(opened, {std::string(rowOf(Option::Engine).name), engine}, {});
        }
        PartedWords parted = partWords(shared, engine);
        if (opened.kind == SourceKind::Model)
            parted.variables.insert(environment.begin(), environment.end());
        Scenario& scenario = opened.scenario;
        const std::string before = flagsText(scenario);
        const std::string release = std::exchange(scenario.engine, engine);
        addSharedFlags(scenario, parted.serve, parted.variables, otherEngine);
        scenario.engine = release;
        if (flagsText(scenario) != before)
            opened.saved.reset();
        return std::move(parted.own);
    }
};

/// The first takes --before. One --after is for all the others; several are for one of them each, or make as many sides
/// of one source.
std::vector<Side> sidesOf(std::vector<OpenedSource> sources, Words names, const SideWords& words) {
    const std::size_t afters = words.afters.size();
    names.resize(sources.size());
    if (sources.size() > 2 && afters > 1 && afters != sources.size() - 1)
        throw InputError(fmt::format("{} sources take one --after, or {}", sources.size(), sources.size() - 1));
    std::vector<Side> sides;
    sides.emplace_back(sources.front(), names.front(), words.before);
    for (std::size_t index = 1; index < std::max({sources.size(), afters + 1, std::size_t{2}}); ++index) {
        const std::size_t source = std::min(index, sources.size() - 1);
        sides.emplace_back(sources[source], source == index ? names[source] : "",
                           afters == 0 ? Words() : words.afters[std::min(index, afters) - 1]);
    }
    return sides;
}

void addSideWords(std::vector<Side>& sides, const Words& shared, const std::optional<WorkloadSettings>& workload,
                  const Environment& environment) {
    for (Side& side : sides) {
        side.workload = takeWorkload(side.own, workload);
        side.engine = partWords(side.own, partWords(shared, side.opened.scenario.engine).engine).engine;
    }
    for (Side& side : sides) {
        const auto other =
            std::ranges::find_if(sides, [&](const Side& each) { return !areOneFamily(each.engine, side.engine); });
        side.addWords(shared, other == sides.end() ? side.engine : other->engine, environment);
    }
}

std::vector<ReplayedSide> planSides(std::vector<Side>& sides, const Words& shared, bool isOneSource) {
    const auto givesBudget = [](Words given) {
        return takeOption(given, Option::AvailableGib) || takeOption(given, Option::KeptGib);
    };
    std::vector<ReplayedSide> planned;
    for (Side& side : sides) {
        OpenedSource& opened = side.opened;
        if (!planned.empty() && !opened.saved) {
            const bool sharesBudget = givesBudget(shared) && !givesBudget(side.own);
            if (sharesBudget) {
                completeLoggedSetup(opened.scenario, opened.observation);
                carryBudgetOver(planned.front().result, opened.scenario);
            }
            if (sharesBudget || (isOneSource && !areOneFamily(sides.front().engine, side.engine)))
                shareCard(planned.front().result, opened.scenario);
        }
        ReplayedSide next{.own = opened.workload, .given = side.workload};
        next.result = inspectOpened(std::move(opened));
        planned.push_back(std::move(next));
    }
    return planned;
}

void addVariations(std::vector<ReplayedSide>& planned, Varied varied) {
    Variations variations = variationsOf(planned.front().result, varied);
    for (std::string& sentence : variations.leftOut)
        planned.front().result.plan.notes.push_back({NoteKind::Unmodelled, std::move(sentence)});
    for (const std::shared_ptr<const Result>& result : variations.results)
        planned.push_back({*result, planned.front().own, planned.front().given});
}

} // namespace

SideWords takeSideWords(Words& words) {
    SideWords sides;
    const std::size_t count = words.size();
    sides.before = takeFlagsOption(words, Option::Before);
    for (const std::string& text : takeOptions(words, Option::After))
        sides.afters.push_back(splitWords(text));
    sides.areGiven = words.size() != count;
    return sides;
}

Comparison compareSources(Words words, const SideWords& sides, const Environment& environment,
                          const ReplayProgress& progress) {
    const Words names = takeOptions(words, Option::Name);
    const std::optional<Varied> varied = takeNamed<Varied>(words, Option::Vary);
    const std::optional<WorkloadSettings> workload = takeWorkload(words);
    std::vector<OpenedSource> sources = openSources(words, words.size());
    const bool isOneSource = sources.size() == 1;
    if (sources.empty())
        throw InputError("compare takes two sources or more, or one with --before \"FLAGS\" and --after \"FLAGS\"");
    if (varied && (!isOneSource || sides.areGiven))
        throw InputError("--vary takes one source, and no --before or --after");
    if (isOneSource)
        closeExcerpt(sources.front(), words);
    Words savedNames;
    std::optional<std::size_t> picked;
    if (isOneSource && !varied && sources.front().savedBefore) {
        const SavedLayouts saved = savedLayoutsIn(*sources.front().savedBefore);
        sources.clear();
        for (const auto& [name, result] : saved.layouts) {
            savedNames.push_back(name);
            sources.push_back(openSaved(result));
        }
        picked = saved.picked;
    } else if (isOneSource && !varied && !sides.areGiven) {
        throw InputError(
            fmt::format("compare needs a second source beside {}, or --before or --after \"FLAGS\", or --vary",
                        sources.front().name.empty() ? "--command" : sources.front().name));
    }
    std::vector<Side> all = sidesOf(std::move(sources), std::move(savedNames), sides);
    if (all.size() > mostLayouts)
        throw InputError(fmt::format("compare takes at most {} layouts, and these are {}", mostLayouts, all.size()));
    if (varied)
        all.pop_back();
    addSideWords(all, words, workload, environment);
    std::vector<ReplayedSide> planned = planSides(all, words, isOneSource);
    if (varied)
        addVariations(planned, *varied);
    if (names.size() > planned.size())
        throw InputError(fmt::format("--name is given {} times, for {} layouts", names.size(), planned.size()));
    replaySides(planned, progress);

    std::vector<NamedLayout> layouts;
    for (std::size_t index = 0; index < planned.size(); ++index) {
        layouts.push_back({index < names.size() ? names[index]
                           : index < all.size() ? all[index].name
                                                : "",
                           std::make_shared<const Result>(std::move(planned[index].result))});
    }
    const std::size_t later = picked ? *picked : layouts.size() == 2 ? 1 : challengerIn(layouts);
    return compare(std::move(layouts), later);
}

} // namespace kvatlas
