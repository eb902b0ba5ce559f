#include "engine/profile.h"

#include "base/text.h"
#include "engine/planner.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

const std::vector<EngineProfile>& engines() {
    static const std::vector<EngineProfile> all = [] {
        std::vector<EngineProfile> profiles = {vllmProfile()};
        for (const std::vector<EngineProfile>& line : {ascendProfiles(), tpuProfiles()})
            profiles.insert(profiles.end(), line.begin(), line.end());
        return profiles;
    }();
    return all;
}

} // namespace

const EngineProfile& findEngine(std::string_view name) {
    std::vector<std::string> names;
    for (const EngineProfile& engine : engines()) {
        for (const std::string_view known : {engine.bareName, engine.name}) {
            if (known.empty())
                continue;
            if (known == name)
                return engine;
            names.emplace_back(known);
        }
    }
    throw InputError(fmt::format("--engine: expected one of {}, not \"{:.80}\"", joined(names, ", "), name));
}

std::vector<Choice> engineChoices() {
    std::vector<Choice> choices;
    for (const EngineProfile& engine : engines())
        choices.push_back({std::string(engine.name), std::string(engine.description)});
    return choices;
}

} // namespace kvatlas
