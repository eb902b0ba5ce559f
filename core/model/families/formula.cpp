#include "model/families/formula.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/text.h"

#include <cmath>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

/// Null spreads, so that `??` can offer another way when a key is missing.
Value arithmetic(char operation, const Value& left, const Value& right) {
    if (left.isNull() || right.isNull())
        return {};
    switch (operation) {
    case '+':
        return Value(left.number() + right.number());
    case '-':
        return Value(left.number() - right.number());
    case '*':
        return Value(left.number() * right.number());
    case '/':
        return Value(std::floor(left.number() / right.number()));
    default:
        return Value(std::fmod(left.number(), right.number()));
    }
}

/// Those whose names are looked up.
enum class Branches { Taken, All };

/// Evaluates as it parses. A part that is not `live` is only stepped over.
class Evaluator {
public:
    Evaluator(std::string_view formula, const Lookup& lookup, Branches branches)
        : m_formula(formula), m_rest(formula), m_lookup(&lookup), m_branches(branches) {}

    Value whole() {
        const Value value = choice(true);
        require(m_rest.empty());
        return value;
    }

private:
    void require(bool holds) const {
        if (!holds)
            throw InputError(fmt::format("the formula `{}` is malformed at {}", m_formula,
                                         m_rest.empty() ? "its end" : fmt::format("`{:.20}`", m_rest)));
    }

    bool take(std::string_view token) {
        while (m_rest.starts_with(' '))
            m_rest.remove_prefix(1);
        if (m_rest.empty() || m_rest.front() != token.front() || !m_rest.starts_with(token))
            return false;
        m_rest.remove_prefix(token.size());
        return true;
    }

    char takeOneOf(std::string_view operations) {
        for (const char& operation : operations) {
            if (take({&operation, 1}))
                return operation;
        }
        return 0;
    }

    std::string_view word() {
        const std::string_view found =
            scan::leading(m_rest, [](char next) { return scan::isNameLetter(next) || next == '.' || next == '$'; });
        require(!found.empty());
        m_rest.remove_prefix(found.size());
        return found;
    }

    Value choice(bool live) {
        const Value condition = alternative(live);
        if (!take("?"))
            return condition;
        const Value ifTrue = choice(live && condition.isTrue());
        require(take(":"));
        const Value ifFalse = choice(live && !condition.isTrue());
        return condition.isTrue() ? ifTrue : ifFalse;
    }

    Value alternative(bool live) {
        const Value first = conjunction(live);
        const bool onlyIfNull = take("??");
        if (!onlyIfNull && !take("||"))
            return first;
        const bool stands = onlyIfNull ? !first.isNull() : first.isTrue();
        const Value second = alternative(live && !stands);
        return stands ? first : second;
    }

    Value conjunction(bool live) {
        const Value first = comparison(live);
        if (!take("&&"))
            return first;
        const Value second = conjunction(live && first.isTrue());
        return first.isTrue() ? second : first;
    }

    Value comparison(bool live) {
        const Value left = sum(live);
        if (take("=="))
            return Value(left == sum(live));
        if (take("!="))
            return Value(left != sum(live));
        if (take(">="))
            return Value(left.number() >= sum(live).number());
        if (take(">"))
            return Value(left.number() > sum(live).number());
        if (take("<="))
            return Value(left.number() <= sum(live).number());
        if (take("<"))
            return Value(left.number() < sum(live).number());
        if (take("in "))
            return Value(sum(live).contains(left));
        return left;
    }

    Value sum(bool live) {
        Value value = product(live);
        while (const char operation = takeOneOf("+-"))
            value = arithmetic(operation, value, product(live));
        return value;
    }

    Value product(bool live) {
        Value value = indexed(live);
        while (const char operation = takeOneOf("*/%"))
            value = arithmetic(operation, value, indexed(live));
        return value;
    }

    Value indexed(bool live) {
        if (take("!"))
            return Value(!indexed(live).isTrue());
        if (take("#"))
            return indexed(live).length();
        Value value = atom(live);
        while (take("[")) {
            const Value index = choice(live);
            value = std::isnan(index.number()) ? value.member(index.text()) : value.element(index.number());
            require(take("]"));
            if (take("."))
                value = value.member(word());
        }
        return value;
    }

    Value atom(bool live) {
        if (take("(")) {
            const Value value = choice(live);
            require(take(")"));
            return value;
        }
        if (take("'")) {
            const std::string_view text = m_rest.substr(0, m_rest.find('\''));
            m_rest.remove_prefix(text.size());
            require(take("'"));
            return Value(text);
        }
        const std::string_view name = word();
        if (scan::isDigit(name.front()))
            return Value(Value(name).number());
        if (name == "true" || name == "false")
            return Value(name == "true");
        if (take("("))
            return call(name, live);
        return (live || m_branches == Branches::All) && name != "null" ? (*m_lookup)(name) : Value();
    }

    Value call(std::string_view name, bool live) {
        require(name == "min" || name == "max" || name == "round_up");
        const Value left = choice(live);
        require(take(","));
        const Value right = choice(live);
        require(take(")"));
        if (left.isNull() || right.isNull())
            return {};
        if (name == "round_up")
            return Value(std::ceil(left.number() / right.number()) * right.number());
        return (left.number() < right.number()) == (name == "min") ? left : right;
    }

    std::string_view m_formula;
    std::string_view m_rest;
    const Lookup* m_lookup;
    Branches m_branches;
};

} // namespace

Value Value::of(const nlohmann::json& json) {
    if (json.is_boolean())
        return Value(json.get<bool>());
    if (json.is_number())
        return Value(json.get<double>());
    if (json.is_string())
        return Value(std::string_view(json.get_ref<const std::string&>()));
    Value value;
    if (json.is_structured())
        value.m_held = &json;
    return value;
}

bool Value::isTrue() const {
    if (const bool* truth = std::get_if<bool>(&m_held))
        return *truth;
    if (const double* amount = std::get_if<double>(&m_held))
        return *amount != 0;
    if (const auto* characters = std::get_if<std::string_view>(&m_held))
        return !characters->empty();
    return !isNull() && !container()->empty();
}

double Value::number() const {
    if (const double* amount = std::get_if<double>(&m_held))
        return *amount;
    const auto* characters = std::get_if<std::string_view>(&m_held);
    return (characters ? parseFinite(*characters) : std::nullopt).value_or(std::nan(""));
}

std::string Value::text() const {
    if (const bool* truth = std::get_if<bool>(&m_held))
        return *truth ? "true" : "false";
    if (const double* amount = std::get_if<double>(&m_held))
        return fmt::format("{}", *amount);
    if (const auto* characters = std::get_if<std::string_view>(&m_held))
        return std::string(*characters);
    if (isNull())
        return "null";
    return container()->is_array() ? "[...]" : "{...}";
}

const nlohmann::json* Value::container() const {
    const auto* json = std::get_if<const nlohmann::json*>(&m_held);
    return json ? *json : nullptr;
}

nlohmann::json Value::toJson() const {
    if (std::holds_alternative<bool>(m_held))
        return isTrue();
    if (std::holds_alternative<double>(m_held))
        return number();
    if (std::holds_alternative<std::string_view>(m_held))
        return text();
    return isNull() ? nlohmann::json() : *container();
}

Value Value::member(std::string_view name) const {
    const nlohmann::json* object = container();
    if (!object)
        return {};
    const std::size_t dot = name.find('.');
    const auto found = object->find(name.substr(0, dot));
    if (found == object->end())
        return {};
    return dot == std::string_view::npos ? of(*found) : of(*found).member(name.substr(dot + 1));
}

Value Value::element(double index) const {
    const auto within = [index](std::size_t size) { return index >= 0 && index < static_cast<double>(size); };
    if (const auto* characters = std::get_if<std::string_view>(&m_held); characters && within(characters->size()))
        return Value(characters->substr(static_cast<std::size_t>(index), 1));
    if (const nlohmann::json* list = container(); list && list->is_array() && within(list->size()))
        return of((*list)[static_cast<std::size_t>(index)]);
    if (const nlohmann::json* object = container(); object && object->is_object()) {
        for (const auto& [name, value] : object->get_ref<const nlohmann::json::object_t&>()) {
            if (parseFinite(name) == index)
                return of(value);
        }
    }
    return {};
}

Value Value::length() const {
    if (const auto* characters = std::get_if<std::string_view>(&m_held))
        return Value(static_cast<double>(characters->size()));
    return container() ? Value(static_cast<double>(container()->size())) : Value();
}

bool Value::contains(const Value& part) const {
    if (const auto* characters = std::get_if<std::string_view>(&m_held))
        return scan::holds(*characters, part.text());
    const nlohmann::json* list = container();
    return list && std::any_of(list->begin(), list->end(), [&](const auto& item) { return of(item) == part; });
}

Value evaluate(std::string_view formula, const Lookup& lookup) {
    return Evaluator(formula, lookup, Branches::Taken).whole();
}

std::vector<std::string_view> namesIn(std::string_view formula) {
    constexpr std::size_t longest = 400; // This also bounds how deep the evaluator recurses.
    if (formula.size() > longest)
        throw InputError(fmt::format("a formula may have at most {} characters", longest));
    std::vector<std::string_view> names;
    const Lookup note = [&names](std::string_view name) {
        names.push_back(name);
        return Value();
    };
    Evaluator(formula, note, Branches::All).whole();
    return names;
}

} // namespace kvatlas
