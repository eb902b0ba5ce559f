#include "engines/vllm/args/variables.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas::vllm {

bool affectsPlan(std::string_view variable) {
    return std::ranges::find(variableRows, variable, &VariableRow::name) != variableRows.end();
}

bool Variables::isIgnored(const Variable& variable) const {
    const auto found = m_given.find(std::string(variable.name()));
    return found != m_given.end() && !found->second.empty() && !variable.isReadWith(m_changes);
}

std::optional<std::string> Variables::find(const Variable& variable) const {
    const auto found = m_given.find(std::string(variable.name()));
    return found != m_given.end() && variable.isReadWith(m_changes) ? std::optional(found->second) : std::nullopt;
}

std::optional<bool> Variables::isTrue(const Variable& variable) const {
    const std::string value = scan::lowered(text(variable));
    return value.empty() ? std::nullopt : std::optional(value == "1" || value == "true");
}

std::optional<bool> Variables::isNonZero(const Variable& variable) const {
    const std::string value = text(variable);
    if (value.empty())
        return std::nullopt;
    const std::optional<Count> number = parseCount(value);
    if (!number)
        reject(variable, "0 or 1");
    return *number != 0;
}

std::optional<Count> Variables::count(const Variable& variable, Count least, Count most) const {
    const std::string value = text(variable);
    const std::optional<Count> number = parseCount(value);
    if (!value.empty() && (!number || *number < least || *number > most))
        reject(variable, fmt::format("a whole number from {} to {}", least, most));
    return number;
}

void Variables::reject(const Variable& variable, std::string_view expected) const {
    throw InputError(fmt::format("{}: expected {}, not \"{:.80}\"", variable.name(), expected, text(variable)));
}

} // namespace kvatlas::vllm
