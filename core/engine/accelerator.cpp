#include "engine/accelerator.h"

#include "base/embedded.h"
#include "base/text.h"
#include "engine/planner.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {

const std::vector<Accelerator>& accelerators() {
    static const std::vector<Accelerator> table = [] {
        std::vector<Accelerator> parts;
        for (const nlohmann::json& entry : nlohmann::json::parse(embeddedFile("resources/accelerators.json"))) {
            parts.push_back({.name = entry.at("name"),
                             .title = entry.at("title"),
                             .platform = fromName<Platform>(entry.at("platform").get<std::string>()).value(),
                             .memory = Bytes(static_cast<Count>(entry.at("gib").get<double>() * GiB.toDouble())),
                             .capability = entry.value("capability", 0),
                             .batchedTokens = entry.value("batched_tokens", Count{2048}),
                             .sequences = entry.value("sequences", Count{256}),
                             .isVerified = entry.value("verified", false)});
        }
        return parts;
    }();
    return table;
}

const Accelerator& findAccelerator(std::string_view name) {
    const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
    std::vector<std::string> names;
    for (const Accelerator& part : accelerators()) {
        if (std::ranges::equal(name, part.name, {}, lower))
            return part;
        names.push_back(part.name);
    }
    throw InputError(fmt::format("--accelerator: expected one of {}, not \"{:.80}\"", joined(names, ", "), name));
}

std::vector<Choice> acceleratorChoices() {
    std::vector<Choice> choices;
    for (const Accelerator& part : accelerators())
        choices.push_back({part.name, part.title});
    return choices;
}

} // namespace kvatlas
