#include "source/device_names.h"

#include "base/scan.h"
#include "engine/accelerator.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {

bool isDeviceOfCard(std::string_view device, std::string_view card) {
    std::string words = fmt::format(" {} ", scan::lowered(device));
    std::ranges::replace_if(words, [](char letter) { return !scan::isLetter(letter) && !scan::isDigit(letter); }, ' ');
    const std::string_view rest = card.substr(card.rfind('-', card.find_first_of("0123456789")) + 1);
    const std::string_view number = rest.substr(0, rest.find('-'));
    // Ascend's driver writes Ascend910B3.
    return card.starts_with("ascend") ? scan::holds(words, number) : scan::holds(words, fmt::format(" {} ", number));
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

} // namespace kvatlas
