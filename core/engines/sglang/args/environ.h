#pragma once

#include "plan/scenario.h"

#include <span>

namespace kvatlas::sglang {

/// Whether a plan may depend on the variable. No other is kept in a scenario.
[[nodiscard]] bool affectsPlan(std::string_view variable);

[[nodiscard]] std::span<const std::string_view> variablesOfPlans();

/// The environment, read as environ.py does: an empty value is unset. Each reader throws InputError, naming the
/// variable, if its value is wrong. A name must be listed in environ.cpp.
class Environ {
public:
    Environ() = default;
    explicit Environ(Environment given) : m_given(std::move(given)) {}

    /// Empty if it is unset.
    [[nodiscard]] std::string text(std::string_view name) const;
    [[nodiscard]] std::optional<bool> isTrue(std::string_view name) const;
    /// For a switch that is off by default.
    [[nodiscard]] bool isOn(std::string_view name) const { return isTrue(name).value_or(false); }
    [[nodiscard]] std::optional<Count> count(std::string_view name) const;
    /// "16,32"
    [[nodiscard]] std::vector<Count> counts(std::string_view name) const;

private:
    [[noreturn]] void reject(std::string_view name, std::string_view expected) const;

    Environment m_given;
};

} // namespace kvatlas::sglang
