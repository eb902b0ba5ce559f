#include "plan/accelerator.h"

#include "base/embedded.h"
#include "base/scan.h"
#include "base/text.h"
#include "plan/guess.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {

const std::vector<Accelerator>& accelerators() {
    static const std::vector<Accelerator> table = [] {
        std::vector<Accelerator> parts;
        for (const nlohmann::json& entry : nlohmann::json::parse(embeddedFile("resources/accelerators.json"))) {
            const Bytes memory = bytesFrom(gibibytes(entry.at("gib").get<double>()));
            parts.push_back({.name = entry.at("name"),
                             .title = entry.at("title"),
                             .part = entry.value("part", ""),
                             .platform = fromName<Platform>(entry.at("platform").get<std::string>()).value(),
                             .memory = memory,
                             .installed = entry.contains("smi_mib") ? MiB * entry.at("smi_mib").get<Count>() : memory,
                             .capability = entry.value("capability", 0),
                             .batchedTokens = entry.value("batched_tokens", Count{2048}),
                             .isVerified = entry.value("verified", false)});
        }
        return parts;
    }();
    return table;
}

const Accelerator& findAccelerator(std::string_view name) {
    std::vector<std::string> names;
    for (const Accelerator& part : accelerators()) {
        if (scan::lowered(name) == part.name)
            return part;
        names.push_back(part.name);
    }
    throw InputError(fmt::format("--accelerator: expected one of {}, not \"{:.80}\"; for another card, name one of its "
                                 "kind and give --device-gib",
                                 joined(names, ", "), name));
}

Accelerator resized(Accelerator card, const std::vector<double>& gib) {
    std::vector<Bytes> sizes;
    std::vector<std::string> texts;
    for (const double each : gib) {
        sizes.push_back(bytesFrom(gibibytes(each)));
        texts.push_back(fmt::format("{:.4g}", each));
    }
    if (sizes.empty())
        return card;
    if (!std::ranges::all_of(sizes, [&](Bytes size) { return card.hasAbout(size); }))
        card.title = fmt::format("{} GiB card like the {}", joined(texts, " / "), card.title);
    if (!card.hasAbout(sizes.front()))
        card.installed = sizes.front() + card.installed.beyond(card.memory);
    card.memory = sizes.front();
    if (sizes.size() > 1)
        card.stageMemory = std::move(sizes);
    return card;
}

std::vector<Accelerator> cardsOfAtLeast(Bytes memory, Platform platform) {
    std::vector<Accelerator> cards = accelerators();
    std::erase_if(cards, [&](const Accelerator& card) { return card.platform != platform || card.memory < memory; });
    // The table has the usual one of a size first.
    std::ranges::stable_sort(cards, {}, [](const Accelerator& card) { return card.memory / (GiB * 2); });
    return cards;
}

std::vector<Choice> acceleratorChoices() {
    std::vector<Choice> choices;
    for (const Accelerator& part : accelerators())
        choices.push_back({part.name, part.title});
    return choices;
}

} // namespace kvatlas
