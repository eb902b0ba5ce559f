#include "pipeline/compare/input_changes.h"

#include "base/text.h"
#include "engines/engines.h"
#include "source/across/statements.h"
#include "source/arguments.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

using Values = std::map<std::string, std::string>;

Values modelOf(const Scenario& scenario) {
    return {{"model", scenario.modelName}};
}

Values optionsOf(const Scenario& scenario) {
    Values values{{"--engine", scenario.engine},
                  {"--accelerator", scenario.accelerator},
                  {"--strategy", std::string(nameOf(scenario.strategy))},
                  {"--rank", std::to_string(scenario.rank.value_or(0))}};
    if (!scenario.availableGib.empty())
        values[scenario.isBudgetKept ? "--kept-gib" : "--available-gib"] =
            fmt::format("{}", fmt::join(scenario.availableGib, ","));
    if (!scenario.loggedGib.empty())
        values["--available-gib"] = fmt::format("{}", fmt::join(scenario.loggedGib, ","));
    if (scenario.proposal)
        values["proposal"] = scenario.proposal->name;
    if (scenario.decodeTp)
        values["--decode-tp"] = std::to_string(*scenario.decodeTp);
    if (scenario.fence)
        values["--fence"] = nameOf(*scenario.fence);
    if (scenario.deviceGib)
        values["--device-gib"] = deviceGibText(scenario.deviceGib);
    if (scenario.weightsGib)
        values["--weights-gib"] = fmt::to_string(*scenario.weightsGib);
    if (scenario.requestLength)
        values["--request-len"] = std::to_string(*scenario.requestLength);
    return values;
}

Values flagValuesOf(const Scenario& scenario) {
    Values values;
    for (const ServeFlag& flag : flagsOf(scenario).parse(scenario.flags).flags) {
        values[flag.path.empty() ? flag.name : flag.name + "." + flag.path] =
            flag.values.empty() ? (flag.negated ? "off" : "on") : joined(flag.values, " ");
    }
    return values;
}

Values variablesOf(const Scenario& scenario) {
    return scenario.environment;
}

void addKeys(Values& values, const std::string& prefix, const nlohmann::json& object) {
    for (const auto& item : object.items()) {
        if (item.value().is_object())
            addKeys(values, prefix + item.key() + ".", item.value());
        else
            values[prefix + item.key()] = item.value().dump();
    }
}

Values configOf(const Scenario& scenario) {
    Values values;
    addKeys(values, "config: ", *scenario.config.values);
    return values;
}

void addChanges(std::vector<InputChange>& changes, const Values& before, const Values& after) {
    std::map<std::string, InputChange> byName;
    for (const auto& [name, value] : before)
        byName[name].before = value;
    for (const auto& [name, value] : after)
        byName[name].after = value;
    for (const auto& [name, change] : byName) {
        if (change.before != change.after)
            changes.push_back({name, change.before, change.after});
    }
}

/// The variables that every engine reads.
Values sharedVariablesOf(const Scenario& scenario) {
    Values values = scenario.environment;
    std::erase_if(values, [](const auto& variable) {
        const auto readsIt = [&](const EngineFamily* family) { return family->flags().affectsPlan(variable.first); };
        return !std::ranges::all_of(engineFamilies(), readsIt);
    });
    return values;
}

/// Sorts what one side says. What both say is taken up with the earlier side.
void sortStatements(SettingsAcross& across, const std::vector<Statement>& own, const std::vector<Statement>& others,
                    const std::string& otherEngine, bool isBefore) {
    for (const Statement& statement : own) {
        const auto match = std::ranges::find_if(others, [&](const Statement& other) {
            return statement.value && other.value && other.setting == statement.setting;
        });
        const bool isMatched = match != others.end();
        if (!statement.touchesPlan || (isMatched && !isBefore))
            continue;
        const auto words = counterpartOf(statement, own, otherEngine);
        if (!isMatched && !words) {
            if (std::ranges::count(others, statement.text, &Statement::text) == 0)
                (isBefore ? across.onlyBefore : across.onlyAfter).push_back(statement.text);
            else if (isBefore) // Both take it as it is typed.
                across.carried.push_back({statement.text, statement.text});
            continue;
        }
        InputChange change{std::string(nameOf(statement.setting.value())), statement.text,
                           isMatched ? std::optional(match->text) : std::nullopt};
        if (!isBefore)
            std::swap(change.before, change.after);
        if (isMatched ? statement.value == match->value : words->empty())
            across.carried.push_back({change.before.value_or(""), change.after.value_or("")});
        else
            across.changes.push_back(std::move(change));
    }
}

} // namespace

std::optional<SettingsAcross> settingsAcross(const Scenario& before, const Scenario& after) try {
    if (areOneFamily(before.engine, after.engine))
        return std::nullopt;
    const std::vector<Statement> old = statementsOf(before);
    const std::vector<Statement> now = statementsOf(after);
    SettingsAcross across;
    sortStatements(across, old, now, after.engine, true);
    sortStatements(across, now, old, before.engine, false);
    return across;
} catch (const InputError&) { // A saved file can name an engine that this version does not know.
    return std::nullopt;
}

std::vector<InputChange> inputChanges(const Scenario& before, const Scenario& after) {
    std::vector<InputChange> changes;
    const auto add = [&](Values (*valuesOf)(const Scenario&)) {
        addChanges(changes, valuesOf(before), valuesOf(after));
    };
    add(modelOf);
    add(optionsOf);
    if (before.proposal && after.proposal && before.proposal->name == after.proposal->name &&
        before.proposal != after.proposal)
        changes.push_back({"proposal", before.proposal->name, after.proposal->name + ", edited"});
    if (const std::optional<SettingsAcross> across = settingsAcross(before, after)) {
        changes.insert(changes.end(), across->changes.begin(), across->changes.end());
        add(sharedVariablesOf);
    } else {
        add(flagValuesOf);
        add(variablesOf);
    }
    add(configOf);
    return changes;
}

} // namespace kvatlas
