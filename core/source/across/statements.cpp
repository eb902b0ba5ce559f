#include "source/across/statements.h"

#include "base/text.h"
#include "engines/engines.h"
#include "source/shell_words.h"

#include <algorithm>

namespace kvatlas {
namespace {

/// Each flag and variable by itself.
std::vector<Statement> singleStatements(const Scenario& scenario, const std::vector<ServeFlag>& flags) {
    const std::unique_ptr<Engine> engine = findEngine(scenario.engine);
    std::vector<Statement> singles;
    for (const ServeFlag& flag : flags) {
        const std::span<const std::string> words = flag.wordsIn(scenario.flags);
        singles.push_back({.names = {flag.name},
                           .text = flag.isUnknown ? flag.name : typedText(words),
                           .touchesPlan = touchesPlan(*engine, words)});
    }
    for (const auto& variable : scenario.environment) {
        const auto readsIt = [&](const EngineFamily* family) { return family->flags().affectsPlan(variable.first); };
        if (readsIt(&engine->family()) && !std::ranges::all_of(engineFamilies(), readsIt))
            singles.push_back({.names = {variable.first}, .text = variable.first + "=" + quoteWord(variable.second)});
    }
    return singles;
}

} // namespace

bool touchesPlan(const Engine& engine, std::span<const std::string> words) try {
    return !engine.summarize({words.begin(), words.end()}).skipsFlags;
} catch (const InputError&) {
    return true;
}

std::vector<Statement> statementsOf(const Scenario& scenario) {
    const EngineSettings& settings = familyOf(scenario.engine).settings();
    const std::vector<ServeFlag> flags = flagsOf(scenario).parse(scenario.flags).flags;
    FlagValues values(flags);
    std::vector<Statement> statements;
    for (Statement& single : singleStatements(scenario, flags)) {
        const std::string name = single.names.front();
        if (const SettingName* row = settings.find(name)) {
            const std::optional<ReadSetting> read =
                meansTheSame(row->setting) ? settings.read(row->setting, values, scenario) : std::nullopt;
            if (!read || read->unsaid != name) {
                single.setting = row->setting;
                single.value = read ? std::optional(read->value) : std::nullopt;
            }
        }
        const auto same = std::ranges::find(statements, single.setting, &Statement::setting);
        if (!single.setting || same == statements.end()) {
            statements.push_back(std::move(single));
        } else {
            same->names.push_back(name);
            same->text += " " + single.text;
        }
    }
    return statements;
}

std::optional<std::vector<std::string>> counterpartOf(const Statement& statement, const std::vector<Statement>& all,
                                                      const std::string& engine) {
    if (!statement.setting || !statement.value)
        return std::nullopt;
    CommonSplit split;
    for (const Statement& other : all) {
        if (const CommonSplit* given = other.value ? std::get_if<CommonSplit>(&*other.value) : nullptr)
            split = *given;
    }
    const std::unique_ptr<Engine> target = findEngine(engine);
    auto words = target->family().settings().write(*statement.setting, *statement.value, split);
    if (!words || words->empty() || !words->front().starts_with('-'))
        return words;
    if (target->acceptedFlags(*words) != *words)
        return std::nullopt;
    // Without its parallelism a side would be another deployment, so what is not modelled is left to be refused.
    try {
        std::ignore = target->summarize(*words);
    } catch (const InputError&) {
        if (statement.setting != CommonSetting::ContextParallel)
            return std::nullopt;
    }
    return words;
}

std::string typedText(std::span<const std::string> words) {
    std::vector<std::string> quoted(words.size());
    std::ranges::transform(words, quoted.begin(), quoteWord);
    return joined(quoted, " ");
}

} // namespace kvatlas
