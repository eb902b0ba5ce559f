#include "source/device_names.h"

#include "base/scan.h"
#include "engines/engines.h"
#include "plan/accelerator.h"
#include "source/hardware_words.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace kvatlas {

bool isDeviceOfCard(std::string_view device, std::string_view card) {
    std::string words = spacedWords(device);
    // JAX's names for TPUs, and the driver's for an Ascend A3.
    constexpr std::array<std::pair<std::string_view, std::string_view>, 5> aliases = {{{" v5 lite ", " v5e "},
                                                                                       {" v6 lite ", " v6e "},
                                                                                       {" tpu v5 ", " v5p "},
                                                                                       {" tpu7x ", " v7 "},
                                                                                       {"910 93", "910c "}}};
    for (const auto& [theirs, ours] : aliases)
        words = scan::replaced(words, theirs, ours);
    if (const auto listed = std::ranges::find(accelerators(), card, &Accelerator::name);
        listed != accelerators().end() && !listed->part.empty())
        return hasWords(words, listed->part);
    const std::string_view rest = card.substr(card.rfind('-', card.find_first_of("0123456789")) + 1);
    const std::string_view number = rest.substr(0, rest.find('-'));
    // Ascend's driver writes Ascend910B3.
    return card.starts_with("ascend") ? scan::holds(words, number) : hasWords(words, number);
}

std::string cardOfDevice(std::string_view device, std::optional<Bytes> memory) {
    const auto distance = [&](const Accelerator& card) { return memory ? card.memory.distanceTo(*memory) : Bytes(); };
    const Accelerator* best = nullptr;
    for (const Accelerator& card : accelerators()) {
        if (isDeviceOfCard(device, card.name) && (best == nullptr || distance(card) < distance(*best)))
            best = &card;
    }
    return best == nullptr ? "" : best->name;
}

std::string engineOn(Platform platform, const std::string& present) {
    std::vector<std::string> names = {present};
    names.insert(names.end(), familyOf(present).bareNames().begin(), familyOf(present).bareNames().end());
    const auto found = std::ranges::find_if(names, [&](const std::string& name) {
        return std::ranges::count(findEngine(name)->platforms(), platform) > 0;
    });
    return found == names.end() ? "" : *found;
}

ObservedScenario onAttachedCard(ObservedScenario asked, const DeviceInfo& device) {
    Scenario& scenario = asked.scenario;
    const std::optional<Platform> platform = device.capability ? Platform::Cuda : fromName<Platform>(device.platform);
    const bool namesOtherKind = scenario.namesCard && !scenario.accelerator.empty() &&
                                findAccelerator(scenario.accelerator).platform != platform;
    if (!platform || asked.observation.recording || namesOtherKind)
        return asked;
    if (const std::string engine = engineOn(*platform, scenario.engine); engine != scenario.engine) {
        if (scenario.namesEngine || asked.observation.log ||
            findEngine(scenario.engine)->name() != findEngine(Scenario().engine)->name())
            return asked;
        scenario.engine = engine;
        if (!scenario.namesCard) { // The source's card is of the other kind.
            scenario.accelerator.clear();
            scenario.deviceGib.reset();
        }
    }
    if (scenario.namesCard || device.total.isZero())
        return asked;
    // The generation decides the kernels, so it counts for more than the name or the size.
    const int capability = device.capability.value_or(0);
    const auto unlikeness = [&](const Accelerator& card) {
        return std::tuple(card.capability > capability, std::abs(card.capability - capability),
                          !isDeviceOfCard(device.name, card.name), card.memory.distanceTo(device.total));
    };
    scenario.accelerator = std::ranges::min(cardsOfAtLeast(Bytes(), *platform), {}, unlikeness).name;
    // As logs print it, and never more than there is.
    scenario.deviceGib = {std::floor(device.total.toDouble() / GiB.toDouble() * 100) / 100};
    return asked;
}

} // namespace kvatlas
