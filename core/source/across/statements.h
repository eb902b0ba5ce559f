#pragma once

#include "plan/engine.h"
#include "plan/family/engine_settings.h"

namespace kvatlas {

/// One thing that a scenario's flags or its engine's variables say.
struct Statement {
    std::optional<CommonSetting> setting; ///< None if no other engine has anything like it.
    std::optional<SettingValue> value;    ///< None if no other engine can be told the same.
    std::vector<std::string> names;       ///< Of its flags in full, or of its variable.
    std::string text;                     ///< As it was typed.
    bool touchesPlan = true;
};

/// Of one flag with its values. One that the engine cannot read is taken to.
[[nodiscard]] bool touchesPlan(const Engine& engine, std::span<const std::string> words);

/// In the order of the flags, and then of the variables that not every engine reads. Throws InputError.
[[nodiscard]] std::vector<Statement> statementsOf(const Scenario& scenario);

/// The words that tell `engine` what `statement`, which is one of `all`, says: flags, or one `NAME=value`. None if it
/// is the default there, and nothing if that release has no counterpart.
[[nodiscard]] std::optional<std::vector<std::string>>
counterpartOf(const Statement& statement, const std::vector<Statement>& all, const std::string& engine);

/// Words as a shell takes them.
[[nodiscard]] std::string typedText(std::span<const std::string> words);

} // namespace kvatlas
