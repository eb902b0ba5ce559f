#include "document/answers.h"
#include "engines/engines.h"
#include "pipeline/reconcile/reconcile.h"
#include "source/across/carry_over.h"
#include "source/across/foreign_flags.h"
#include "source/arguments.h"
#include "source/open/open_arguments.h"
#include "source/options/options.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {

using Words = std::vector<std::string>;

namespace {

/// One --available-gib for both sides was measured on the first.
void carryBudgetOver(const Result& first, Scenario& second) {
    if (*first.scenario.config.values != *second.config.values) {
        dropMeasuredBudget(second);
        second.addRemark("--available-gib belongs to the other model, so this budget is estimated. To give it one of "
                         "its own, put --available-gib in --after.");
    } else if (!areOneFamily(first.scenario.engine, second.engine)) {
        dropMeasuredBudget(second);
        second.addRemark("--available-gib belongs to the other engine, so this budget is estimated. To give it one of "
                         "its own, put --available-gib in --after.");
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

/// One of the two, as its source and its words make it.
struct Side {
    OpenedSource opened;
    Words own;
    std::string engine;

    Side(OpenedSource source, const Words& shared, Words ownWords)
        : opened(std::move(source)),
          own(std::move(ownWords)),
          engine(partWords(own, partWords(shared, opened.scenario.engine).engine).engine) {}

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

} // namespace

SideWords takeSideWords(Words& words) {
    SideWords sides;
    const std::size_t count = words.size();
    sides.before = takeFlagsOption(words, Option::Before);
    sides.after = takeFlagsOption(words, Option::After);
    sides.areGiven = words.size() != count;
    return sides;
}

Comparison compareSources(Words words, SideWords sides, const Environment& environment,
                          const ReplayProgress& progress) {
    const std::optional<WorkloadSettings> shared = takeWorkload(words);
    std::optional<WorkloadSettings> givenBefore = takeWorkload(sides.before, shared);
    std::optional<WorkloadSettings> givenAfter = takeWorkload(sides.after, shared);
    std::vector<OpenedSource> sources = openSources(words, words.size());
    if (sources.size() == 1)
        closeExcerpt(sources.front(), words);
    if (sources.empty() || sources.size() > 2)
        throw InputError("compare takes two sources, or one with --before \"FLAGS\" and --after \"FLAGS\"");
    const OpenedSource& front = sources.front();
    const bool isSavedPair = sources.size() == 1 && front.savedBefore;
    Side before(isSavedPair ? openSaved(*front.savedBefore) : front, words, sides.before);
    Side after(sources.back(), words, sides.after);
    before.addWords(words, after.engine, environment);
    after.addWords(words, before.engine, environment);
    if (sources.size() == 1 && !isSavedPair && !sides.areGiven) {
        throw InputError(fmt::format("compare needs a second source beside {}, or --before or --after \"FLAGS\"",
                                     front.name.empty() ? "--command" : front.name));
    }

    ReplayedSide first{.own = before.opened.workload, .given = std::move(givenBefore)};
    first.result = resultOf(std::move(before.opened));
    const auto givesBudget = [](Words given) {
        return takeOption(given, Option::AvailableGib) || takeOption(given, Option::KeptGib);
    };
    OpenedSource& second = after.opened;
    const bool sharesBudget = givesBudget(words) && !givesBudget(sides.after);
    if (sharesBudget && !second.saved) {
        completeLoggedSetup(second.scenario, second.observation);
        carryBudgetOver(first.result, second.scenario);
    }
    if (!second.saved && (sharesBudget || (sources.size() == 1 && !areOneFamily(before.engine, after.engine))))
        shareCard(first.result, second.scenario);
    ReplayedSide later{.own = second.workload, .given = std::move(givenAfter)};
    later.result = resultOf(std::move(second));
    replayBothSides(first, later, progress);
    return compare(std::make_shared<const Result>(std::move(first.result)),
                   std::make_shared<const Result>(std::move(later.result)));
}

} // namespace kvatlas
