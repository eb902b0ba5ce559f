#include "pipeline/compare/variations.h"

#include "engines/engines.h"
#include "pipeline/inspect.h"
#include "source/across/carry_over.h"
#include "source/arguments.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

bool runsOnPlatform(const std::string& engine, Platform platform) {
    return std::ranges::count(findEngine(engine)->platforms(), platform) > 0;
}

/// Of the platform's cards of about one size, the first that is listed stands for all. The smallest comes first.
std::vector<std::string> otherCardsFor(const Accelerator& own) {
    std::vector<Accelerator> cards = {own};
    for (const Accelerator& card : accelerators()) {
        const auto isAsLarge = [&](const Accelerator& other) { return other.hasAbout(card.memory); };
        if (card.platform == own.platform && std::ranges::none_of(cards, isAsLarge))
            cards.push_back(card);
    }
    std::ranges::stable_sort(cards.begin() + 1, cards.end(), {}, &Accelerator::memory);
    std::vector<std::string> names;
    std::transform(cards.begin() + 1, cards.end(), std::back_inserter(names), std::mem_fn(&Accelerator::name));
    return names;
}

std::vector<std::string> otherReleasesFor(const std::string& own, Platform platform) {
    std::vector<std::string> names;
    for (const Choice& choice : familyOf(own).choices()) {
        if (choice.name != own && runsOnPlatform(choice.name, platform))
            names.push_back(choice.name);
    }
    return names;
}

/// Those for this card, or if it has no other, those for any.
std::vector<std::string> otherEnginesFor(const std::string& own, Platform platform) {
    std::vector<std::string> sameCard;
    std::vector<std::string> otherCard;
    for (const EngineFamily* family : engineFamilies()) {
        for (const std::string_view bare : family->bareNames()) {
            const std::string name = findEngine(bare)->name();
            if (!runsOnPlatform(name, platform))
                otherCard.push_back(name);
            else if (!areOneFamily(name, own))
                sameCard.push_back(name);
        }
    }
    return sameCard.empty() ? otherCard : sameCard;
}

Scenario underEngine(Scenario scenario, const std::string& engine, Platform platform) {
    if (!areOneFamily(engine, scenario.engine))
        scenario = carryOver(std::move(scenario), engine).scenario;
    scenario.engine = engine;
    if (!runsOnPlatform(engine, platform)) {
        nameCard(scenario, "");
        dropMeasuredBudget(scenario);
    }
    return scenario;
}

} // namespace

Variations variationsOf(const Result& result, Varied varied, const std::function<void()>& between) {
    if (!canReplan(result))
        throw InputError(std::string(whyNoReplan));
    Scenario own = result.scenario;
    // A measured budget is an estimate on any other card or release.
    anchorBudget(own);
    const Accelerator card = cardOf(own);
    const std::vector<std::string> names = varied == Varied::Cards      ? otherCardsFor(card)
                                           : varied == Varied::Releases ? otherReleasesFor(own.engine, card.platform)
                                                                        : otherEnginesFor(own.engine, card.platform);
    Variations variations;
    for (const std::string& name : names) {
        if (between)
            between();
        try {
            Scenario scenario = own;
            if (varied == Varied::Cards)
                nameCard(scenario, name);
            else
                scenario = underEngine(std::move(scenario), name, card.platform);
            variations.results.push_back(std::make_shared<const Result>(inspect(scenario)));
        } catch (const InputError& error) {
            variations.leftOut.push_back(fmt::format("{} is left out: {}", name, error.what()));
        }
    }
    if (variations.results.empty()) {
        throw InputError(fmt::format("no other {} can be planned with these flags{}{}", nameOf(varied),
                                     variations.leftOut.empty() ? "" : ". ",
                                     variations.leftOut.empty() ? "" : variations.leftOut.front()));
    }
    return variations;
}

} // namespace kvatlas
