#include "source/launch/missing_parts.h"

#include "base/errors.h"
#include "base/text.h"
#include "engines/engines.h"
#include "model/model_memo.h"
#include "source/arguments.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// The tokens that a plan holds; nothing if the engine refuses it.
std::optional<double> tokensHeld(const Scenario& scenario) try {
    const CachePlan plan = planCache(scenario);
    if (plan.recipe.pool.refusal)
        return std::nullopt;
    return static_cast<double>(plan.report.kvCacheTokens.value_or(0));
} catch (const InputError&) {
    return std::nullopt;
}

/// One that the launch does not set itself; empty if there is none.
std::string decidingVariable(Scenario scenario) {
    const EngineFamily& family = familyOf(scenario.engine);
    const FlagSummary flags = findEngine(scenario.engine)->summarize(scenario.flags);
    if (std::string partition(flagNamesOf(scenario).layerPartition);
        flags.split.pipeline > 1 && !scenario.environment.contains(partition))
        return partition;
    // An estimated budget has its own range, so only what becomes of a given one counts.
    if (!flags.fixesCacheSize() && scenario.availableGib.empty())
        scenario.availableGib = {1024};
    scenario.memo = std::make_shared<ModelMemo>();
    const std::optional<double> present = tokensHeld(scenario);
    for (const auto& [name, value] : family.launcher().weightyVariables()) {
        if (!scenario.environment.emplace(name, value).second)
            continue;
        // Another block size rounds the count a little. No working launch has a value that the engine refuses.
        if (const std::optional<double> tried = tokensHeld(scenario);
            tried && (!present || std::abs(*tried - *present) > 0.02 * *present))
            return name;
        scenario.environment.erase(name);
    }
    return "";
}

} // namespace

void judgeMissingFlags(const Site& site, Scenario& scenario) {
    std::vector<std::string> open;
    std::vector<std::string> ways;
    for (const MissingPart& part : site.missing) {
        if (site.assumesEmpty(part.name)) {
            scenario.addRemark(fmt::format("As assumed, {} adds nothing.", part.what));
        } else if (part.addsFlags) {
            open.push_back(part.what);
            ways.push_back(fmt::format("--assume {}=", part.name));
        } else if (!part.staysOnHost) {
            scenario.addCaveat(fmt::format("Any variables from {} were not found, and are not counted.", part.what));
        }
    }
    if (!open.empty()) {
        throw InputError(
            fmt::format("{:.400} may add flags, and the text does not hold {}; add that to the text, or give "
                        "{:.400} and any flags beside it",
                        joined(open, ", "), open.size() > 1 ? "them" : "it", joined(ways, " ")));
    }
}

void judgeMissingVariables(const Site& site, const Scenario& scenario, const std::string& origin,
                           const SourceHints& hints) {
    const auto part = std::ranges::find_if(
        site.missing, [&](const MissingPart& each) { return !each.staysOnHost && !site.assumesEmpty(each.name); });
    if (part == site.missing.end())
        return;
    std::string variable;
    try {
        Scenario typed = scenario;
        applyArguments(typed, hints.words);
        variable = decidingVariable(std::move(typed));
    } catch (const InputError&) {
        return; // It is reported when the scenario is planned.
    }
    if (!variable.empty()) {
        throw InputError(fmt::format("{}: {} was not found, and if it sets {} the answer is another; supply it, or "
                                     "give --assume {}= and any of its variables as NAME=value",
                                     origin, part->what, variable, part->name));
    }
}

} // namespace kvatlas
