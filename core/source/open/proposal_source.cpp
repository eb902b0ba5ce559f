#include "source/open/proposal_source.h"

#include "base/json_places.h"
#include "base/scan.h"
#include "plan/kept_config.h"
#include "plan/proposal/program.h"
#include "source/open/model_source.h"
#include "source/open/scenario_fields.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

/// The steps keep their line numbers, wherever the member stood.
std::string withoutMember(std::string_view text, const JsonPlace& member) {
    const std::string_view before = text.substr(0, member.begin);
    std::string_view after = text.substr(member.end);
    const bool isLast = scan::trimmed(after) == "}" || scan::trimmed(scan::after(after, ",")) == "}";
    if (scan::trimmed(after).starts_with(','))
        after = scan::after(after, ",");
    if (!isLast)
        return fmt::format("{}{}{}", before, std::string(member.lastLine - member.firstLine, '\n'), after);
    std::string_view steps = before.substr(0, before.find_last_not_of(scan::blanks) + 1);
    steps.remove_suffix(steps.ends_with(',') ? 1 : 0);
    return fmt::format("{}{}", steps, after);
}

} // namespace

std::optional<OpenedSource> openProposal(std::string_view text, const JsonDocument& document,
                                         const std::filesystem::path& file, const SourceHints& hints) try {
    const JsonValue root(*document.values);
    if (root["format"].value() != proposal::formatName)
        return std::nullopt;
    OpenedSource opened{.kind = SourceKind::Proposal};
    Scenario& scenario = opened.scenario;
    std::string steps(text);
    std::erase(steps, '\r');
    if (root["scenario"].isPresent()) {
        auto tied = root["scenario"].as<ObservedScenario>();
        scenario = std::move(tied.scenario);
        opened.observation = std::move(tied.observation);
        scenario.config.origin = document.origin;
        scenario.config = keptConfig(std::move(scenario.config));
        steps = withoutMember(steps, jsonPlacesOf(steps).at("/scenario"));
        anchorBudget(scenario);
    } else if (!hints.model) {
        throw InputError("this layout has no \"scenario\"; name its model with --model");
    }
    scenario.modelSource = hints.model;
    if (hints.model) {
        dropMeasuredBudget(scenario);
        opened.observation = {};
        loadModel(scenario, *hints.model, hints.revision);
    }
    scenario.source = file.empty() ? "-" : file.string();
    scenario.proposal = {file.empty() ? "proposal.json" : scenario.source, std::move(steps)};
    return opened;
} catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", document.origin, error.what()));
}

} // namespace kvatlas
