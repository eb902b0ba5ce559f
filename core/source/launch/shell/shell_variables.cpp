#include "source/launch/shell/shell_variables.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "source/placeholders.h"
#include "source/shell_words.h"

#include <fmt/core.h>
#include <ranges>
#include <utility>

namespace kvatlas {
namespace {

constexpr int maxDefaultDepth = 16;
constexpr std::string_view setInBranch = "a branch or a loop sets it";

/// A shell would keep the quotes in a value, but such a text is meant for `eval` or `bash -c`.
std::vector<std::string> fieldsOf(const std::string& value) try {
    if (value.find_first_of(scan::blanks) == scan::nowhere)
        return value.empty() ? std::vector<std::string>() : std::vector{value};
    return splitWords(value);
} catch (const InputError&) {
    const std::vector<std::string_view> fields = scan::split(value, ' ');
    return {fields.begin(), fields.end()};
}

std::string_view withoutOuterQuotes(std::string_view text) {
    const bool isQuoted = text.size() > 1 && (text.front() == '"' || text.front() == '\'') &&
                          text.back() == text.front() && (text.front() == '"' || !scan::holds(text, " "));
    return isQuoted && text.find(text.front(), 1) == text.size() - 1 ? text.substr(1, text.size() - 2) : text;
}

} // namespace

std::optional<std::pair<std::string, std::string>> splitAssignment(std::string_view word) {
    const std::string_view name = scan::leading(word, scan::isNameLetter);
    if (name.empty() || !word.substr(name.size()).starts_with('='))
        return std::nullopt;
    return std::pair(std::string(name), std::string(word.substr(name.size() + 1)));
}

void ShellVariables::store(const std::string& name, std::optional<Value> value) {
    const auto old = m_values.find(name);
    // A function undoes only what is local, and the rest belongs to the scope around it.
    for (Scope& scope : std::views::reverse(m_scopes)) {
        if (scope.kind != Scope::Kind::Function)
            scope.before.try_emplace(name, old == m_values.end() ? std::nullopt : std::optional(old->second));
        if (scope.before.contains(name))
            break;
    }
    if (!value) {
        m_values.erase(name);
        return;
    }
    value->isExported |= exportsAll || (old != m_values.end() && old->second.isExported);
    m_values[name] = std::move(*value);
}

void ShellVariables::set(const std::string& name, std::string value) {
    const bool isSecret = namesSecret(name) && !value.empty();
    store(name, Value{.items = {isSecret ? std::string(hiddenSecret) : std::move(value)}, .doubts = m_doubts});
}

void ShellVariables::setArray(const std::string& name, std::vector<std::string> items) {
    m_budget->spend(joined(items, " ").size());
    store(name, Value{.items = std::move(items), .isArray = true, .doubts = m_doubts});
}

void ShellVariables::setExported(const Environment& variables) {
    for (const auto& [name, value] : variables) {
        set(name, value);
        m_values[name].isExported = true;
    }
}

void ShellVariables::exportName(const std::string& name, bool isExported) {
    if (const auto found = m_values.find(name); found != m_values.end() && found->second.isExported != isExported) {
        store(name, found->second); // So that the scope remembers it as it was.
        m_values[name].isExported = isExported;
    }
}

void ShellVariables::unset(const std::string& name) {
    store(name, std::nullopt);
}

void ShellVariables::doubtAll(std::string reason) {
    m_doubt = std::move(reason);
    ++m_doubts;
}

void ShellVariables::makeLocal(const std::string& name) {
    const auto scope = std::ranges::find(m_scopes.rbegin(), m_scopes.rend(), Scope::Kind::Function, &Scope::kind);
    if (const auto old = m_values.find(name); scope != m_scopes.rend())
        scope->before.try_emplace(name, old == m_values.end() ? std::nullopt : std::optional(old->second));
}

void ShellVariables::otherwise() {
    Scope& scope = m_scopes.back();
    for (auto& [name, before] : std::exchange(scope.before, {})) {
        const auto now = m_values.find(name);
        scope.outcomes[name].push_back(now == m_values.end() ? Value() : now->second);
        if (before)
            m_values[name] = std::move(*before);
        else
            m_values.erase(name);
    }
}

void ShellVariables::close() {
    otherwise();
    const Scope scope = std::move(m_scopes.back());
    m_scopes.pop_back();
    if (scope.kind != Scope::Kind::Branch)
        return;
    for (const auto& [name, outcomes] : scope.outcomes) {
        const auto before = m_values.find(name);
        store(name, merged(name, before == m_values.end() ? std::nullopt : std::optional(before->second), outcomes));
    }
}

/// A list of flags that branches only add to keeps its certain part.
ShellVariables::Value ShellVariables::merged(const std::string& name, const std::optional<Value>& before,
                                             const std::vector<Value>& outcomes) const {
    Value value = before.value_or(Value());
    const std::string old = joined(value.items, " ");
    std::string changes;
    bool isSame = before.has_value();
    bool onlyGrows = true;
    for (const Value& outcome : outcomes) {
        const std::string text = joined(outcome.items, " ");
        const bool grows = old.empty() || text == old || text.starts_with(old + ' ');
        m_budget->spend(text.size() + old.size() + 1);
        changes += fmt::format(" {}", grows ? text.substr(old.size()) : text);
        isSame = isSame && text == old;
        onlyGrows = onlyGrows && grows;
        value.isArray |= outcome.isArray;
        value.isExported |= outcome.isExported;
    }
    if (isSame)
        return value;
    if (!onlyGrows) {
        changes += ' ' + old;
        value.items.clear();
    }
    // A list of the script's own arguments is as open as "$@" is.
    const bool isPassedOn = value.isArray && onlyGrows && std::ranges::all_of(scan::split(changes, ' '), [](auto word) {
                                return word.empty() || scan::isAmong(word, {"$1", "$2", "$@"});
                            });
    const std::string open = !flagNamesIn(changes).empty() ? unsureFlags(name, changes)
                             : isPassedOn                  ? "$@"
                                                           : unsureValue(name, setInBranch);
    if (value.isArray)
        value.items.push_back(open);
    else
        value.items = {value.items.empty() || old.empty() ? open : fmt::format("{} {}", old, open)};
    if (!before || !onlyGrows)
        value.doubts = m_doubts;
    return value;
}

std::optional<ShellVariables::Value> ShellVariables::find(const std::string& name) const {
    const std::optional<Count> place = parseCount(name);
    const auto found = m_values.find(place ? "@" : name);
    const bool isSet = found != m_values.end();
    if (!place && !scan::isAmong(name, {"@", "HOME", "PWD"}) && (isSet ? found->second.doubts : 0) < m_doubts)
        return Value{.items = {unsureValue(name, m_doubt)}};
    if (!isSet || place == 0U)
        return std::nullopt;
    if (!place)
        return found->second;
    const std::vector<std::string>& items = found->second.items;
    for (std::size_t at = 0; at < items.size() && at < *place; ++at) {
        if (items[at] == "$@")
            return std::nullopt;
        if (at + 1 == *place || items[at].starts_with("${@"))
            return Value{.items = {items[at]}};
    }
    return Value();
}

ShellVariables::Value ShellVariables::evaluate(std::string_view written, Quoting quoting) {
    std::string_view inside = written.starts_with("${") ? written.substr(2, written.size() - 3) : written.substr(1);
    if (inside == "(pwd)")
        inside = "PWD";
    const bool isArguments = inside.starts_with('@') || inside.starts_with('*');
    const std::string name(isArguments ? "@" : scan::leading(inside, scan::isNameLetter));
    std::string_view form = inside.substr(name.size());
    const auto text = [](std::string value) { return Value{.items = {std::move(value)}}; };
    if (name.empty() || form.starts_with('!') || m_depth > maxDefaultDepth)
        return text(std::string(written));

    std::optional<Value> value = find(name);
    if (isArguments || form.starts_with("[@]") || form.starts_with("[*]")) {
        // The last two guard against an empty array under `set -u`.
        form.remove_prefix(isArguments ? 0 : 3);
        if (value && (form.empty() || form == ":-" || form.starts_with('+') || form.starts_with(":+"))) {
            value->isArray = !scan::holds(inside.substr(0, name.size() + 2), "*");
            return *value;
        }
        return text(value ? unsureValue(name, "only a part of it is used") : std::string(written));
    }
    const std::string held = value && !value->items.empty() ? value->items.front() : "";
    const bool isSet = value && !value->items.empty() && !(form.starts_with(':') && held.empty());
    const char sign = form.size() > 1 && form.front() == ':' ? form[1] : form.empty() ? '?' : form.front();
    const auto operand = [&] {
        ++m_depth;
        const std::string_view word = form.substr(form.find(sign) + 1);
        std::string result = expand(quoting == Quoting::Compose ? word : withoutOuterQuotes(word), quoting);
        --m_depth;
        return result;
    };
    if (sign == '?')
        return text(value ? held : quoting == Quoting::Compose ? unsureValue(name, "") : std::string(written));
    if (sign != '-' && sign != '=' && sign != '+')
        return text(value ? unsureValue(name, "the shell would edit its text") : std::string(written));
    if (!value && !namesSecret(name))
        defaulted.insert(name);
    if (sign == '+') {
        const std::string added = isSet ? operand() : "";
        const bool isOpen = !held.empty() && findPlaceholder(held) == held;
        return text(!isOpen ? added : flagNamesIn(added).empty() ? held : unsureFlags(name, added));
    }
    if (isSet)
        return text(held);
    std::string usual = operand();
    if (namesSecret(name) && !usual.empty())
        usual = hiddenSecret;
    if (sign == '=')
        set(name, usual);
    return text(usual);
}

std::string ShellVariables::expand(std::string_view text, Quoting quoting) {
    const std::string_view escaped = quoting == Quoting::Double ? "$\\`\"" : "$\\`";
    std::string result;
    while (!text.empty()) {
        std::size_t length = 2;
        if (quoting == Quoting::Compose
                ? text.starts_with("$$")
                : text.size() > 1 && text[0] == '\\' && scan::holds(escaped, text.substr(1, 1))) {
            result += text[1];
        } else if (text.front() == '$') {
            length = expansionLength(text);
            const std::string value = joined(evaluate(text.substr(0, length), quoting).items, " ");
            m_budget->spend(value.size() + length);
            result += value;
        } else {
            length = 1;
            result += text.front();
        }
        text.remove_prefix(length);
    }
    return result;
}

std::vector<std::string> ShellVariables::expand(const ShellWord& word, bool splits) {
    std::vector<std::string> words(1);
    bool isKept = !splits;
    bool hasList = false;
    for (const ShellWord::Piece& piece : word.pieces) {
        isKept = isKept || piece.isQuoted;
        if (!piece.isExpansion) {
            words.back() += piece.text;
            continue;
        }
        Value value = evaluate(piece.text, Quoting::Double);
        const std::string text = joined(value.items, " ");
        m_budget->spend(text.size() + 1);
        hasList = hasList || value.isArray;
        if (!splits || (piece.isQuoted && !value.isArray))
            value.items = {text};
        else if (!piece.isQuoted)
            value.items = fieldsOf(text);
        for (const std::string& item : value.items) {
            if (&item != value.items.data())
                words.emplace_back();
            words.back() += item;
        }
    }
    if (words == std::vector<std::string>(1) && splits && (hasList || !isKept))
        words.clear();
    return words;
}

std::vector<std::string> ShellVariables::itemsOf(const std::string& name) const {
    return has(name) ? find(name).value_or(Value()).items : std::vector<std::string>();
}

Environment ShellVariables::exported() const {
    Environment variables;
    for (const auto& [name, value] : m_values) {
        m_budget->spend(1);
        if (value.isExported && !value.isArray && !value.items.empty()) {
            m_budget->spend(name.size() + value.items.front().size());
            variables[name] = value.items.front();
        }
    }
    return variables;
}

std::vector<std::string> ShellVariables::unexportedNames() const {
    std::vector<std::string> names;
    for (const auto& [name, value] : m_values) {
        if (!value.isExported)
            names.push_back(name);
    }
    return names;
}

ShellVariables ShellVariables::inherited() const {
    ShellVariables child(m_budget);
    child.m_doubt = m_doubt;
    child.m_doubts = m_doubts;
    child.defaulted = defaulted;
    m_budget->spend(16 * defaulted.size());
    for (const auto& [name, value] : exported())
        child.m_values[name] = m_values.at(name);
    return child;
}

} // namespace kvatlas
