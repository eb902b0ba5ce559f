#include "engines/engines.h"

#include "base/text.h"
#include "engines/sglang/sglang_family.h"
#include "engines/vllm/vllm_family.h"
#include "plan/family/releases.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <fmt/core.h>
#include <iterator>

namespace kvatlas {
namespace {

/// "ascend" of "ascend-0.23.0"
std::string_view bareNameOf(std::string_view engine) {
    return engine.substr(0, engine.find('-'));
}

bool belongsTo(const EngineFamily& family, std::string_view engine) {
    return std::ranges::count(family.bareNames(), bareNameOf(engine)) > 0;
}

} // namespace

std::span<const EngineFamily* const> engineFamilies() {
    static const std::array families = {&vllm::family(), &sglang::family()};
    return families;
}

std::string engineTitles() {
    std::string titles;
    for (const EngineFamily* family : engineFamilies())
        titles += fmt::format("{}{}", titles.empty() ? "" : " or ", family->title());
    return titles;
}

const EngineFamily& familyOf(std::string_view engine) {
    for (const EngineFamily* family : engineFamilies()) {
        if (belongsTo(*family, engine))
            return *family;
    }
    return *engineFamilies().front();
}

const EngineFlags& flagsOf(const Scenario& scenario) {
    return familyOf(scenario.engine).flags();
}

const FlagNames& flagNamesOf(const Scenario& scenario) {
    return flagsOf(scenario).names();
}

bool affectsAnyPlan(std::string_view variable) {
    return std::ranges::any_of(engineFamilies(),
                               [&](const EngineFamily* family) { return family->flags().affectsPlan(variable); });
}

std::unique_ptr<Engine> findEngine(std::string_view name) {
    const EngineFamily& family = familyOf(name);
    try {
        return family.find(name);
    } catch (const InputError& error) {
        if (belongsTo(family, name))
            throw;
        throw InputError(fmt::format("{}; `kvatlas engines` lists the releases of {}", error.what(), engineTitles()));
    }
}

std::vector<Choice> engineChoices() {
    std::vector<Choice> choices;
    for (const EngineFamily* family : engineFamilies())
        std::ranges::move(family->choices(), std::back_inserter(choices));
    return choices;
}

std::vector<Choice> laterReleases(std::string_view engine) {
    // The pull requests that are modelled are all older than the releases of their line.
    const auto ageOf = [](std::string_view name) {
        const std::string_view last = name.substr(name.rfind('-') + 1);
        return std::pair(releaseOfVersion(last), last.starts_with("pr") ? parseCount(last.substr(2)) : std::nullopt);
    };
    std::vector<Choice> later = familyOf(engine).choices();
    std::erase_if(later, [&](const Choice& each) {
        return bareNameOf(each.name) != bareNameOf(engine) || !(ageOf(engine) < ageOf(each.name));
    });
    std::ranges::sort(later,
                      [&](const Choice& one, const Choice& other) { return ageOf(one.name) < ageOf(other.name); });
    return later;
}

CachePlan planCache(const Scenario& scenario) {
    return findEngine(scenario.engine)->plan(scenario);
}

Accelerator cardOf(const Scenario& scenario) {
    return findEngine(scenario.engine)->cardOf(scenario);
}

Scenario withProvenCard(Scenario scenario) {
    const std::optional<MeasuredSetup>& setup = scenario.measuredWith;
    if (scenario.availableGib.empty() || !scenario.accelerator.empty() || scenario.deviceGib)
        return scenario;
    const std::unique_ptr<Engine> engine =
        findEngine(setup && !setup->engine.empty() ? setup->engine : scenario.engine);
    const std::optional<CardEvidence> measured = engine->cardEvidence(scenario);
    if (!measured)
        return scenario;
    const Accelerator usual = cardOf(scenario);
    const Guess needed = measured->memory;
    if (needed.least <= usual.memory.toDouble() || measured->card.platform != usual.platform)
        return scenario;

    // One of the same generation has the same kernels, and so the same layout.
    std::vector<Accelerator> cards = cardsOfAtLeast(bytesFrom(needed.least), usual.platform);
    std::ranges::stable_partition(cards, [&](const Accelerator& card) { return card.capability == usual.capability; });
    // A log that tells no weights may be of others than we count, so only its budget can prove another generation.
    const bool keepsGeneration = !cards.empty() && cards.front().capability == usual.capability;
    if (scenario.isBudgetFromRun && !keepsGeneration &&
        gibibytes(std::ranges::max(scenario.availableGib)) < usual.memory.toDouble() * measured->utilization)
        return scenario;
    scenario.accelerator = cards.empty() ? usual.name : cards.front().name;
    if (cards.empty())
        scenario.deviceGib = {std::ceil(needed.likely / GiB.toDouble())};
    if (setup && (!setup->accelerator.empty() || setup->deviceGib)) {
        scenario.accelerator = measured->card.name;
        scenario.deviceGib = setup->deviceGib;
    }
    scenario.addRemark(fmt::format("The {} could not have left that budget beside the weights, so the {} is assumed. "
                                   "--accelerator or --device-gib names the card.",
                                   usual.title, engine->cardOf(scenario).title));
    return scenario;
}

} // namespace kvatlas
