#include "document/proposal_file.h"

#include "base/json_places.h"
#include "document/json_writer.h"
#include "document/path_hider.h"

#include <fmt/core.h>

namespace kvatlas {

std::string proposalFile(Scenario scenario, Observation observation) {
    std::string text = std::exchange(scenario.proposal, std::nullopt).value().text;
    (void)parseJsonObject(text, "the layout");
    std::size_t end = text.find('{') + 1;
    for (const auto& [path, place] : jsonPlacesOf(text))
        end = std::max(end, place.end);

    // The file is itself the source from now on, and is shared.
    scenario.source = scenario.modelName;
    scenario.modelSource.reset();
    observation.recording.reset();
    const json::Output saved = json::Writer::from(ObservedScenario{std::move(scenario), std::move(observation)});
    std::string settings;
    std::string documents;
    for (const auto& [key, value] : saved.items()) {
        const bool isOptional = value.is_null() || value == false || (key == "logged_gib" && value.empty());
        const bool isLong = key == "config" || key == "draft" || key == "log" || key == "server";
        const std::string member = fmt::format("\"{}\": {}", key, json::toLines(value, -1));
        if (!isOptional)
            (isLong ? documents += ",\n  " : settings += ", ") += member.substr(0, member.size() - 1);
    }
    const std::string tie = PathHider().json(settings.substr(2) + documents);
    return text.insert(end, fmt::format("{}\n \"scenario\": {{\n  {}}}", text[end - 1] == '{' ? "" : ",", tie));
}

} // namespace kvatlas
