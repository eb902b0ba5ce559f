#include "base/json_value.h"

#include "base/errors.h"
#include "base/text.h"

#include <algorithm>
#include <charconv>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <utility>

namespace kvatlas {
namespace {

std::optional<Count> wholeNumberOf(const nlohmann::json& value) {
    if (value.is_number_unsigned())
        return value.get<Count>();
    if (value.is_number())
        return exactCount(value.get<double>());
    if (!value.is_string())
        return std::nullopt;
    std::string_view digits = value.get_ref<const std::string&>();
    const bool isHex = digits.starts_with("0x");
    digits.remove_prefix(isHex ? 2 : 0);
    Count number = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, isHex ? 16 : 10);
    return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

} // namespace

const nlohmann::json& memberOrNull(const nlohmann::json& object, std::string_view key) {
    static const nlohmann::json absent;
    const auto found = object.find(key);
    return found == object.end() ? absent : *found;
}

JsonValue JsonValue::operator[](std::string_view key) const {
    expect(isObject() || !isPresent(), "an object");
    return JsonValue(memberOrNull(*m_value, key), m_path.empty() ? std::string(key) : (m_path + '.').append(key));
}

bool JsonValue::isPresent() const {
    return !m_value->is_null();
}

bool JsonValue::isText() const {
    return m_value->is_string();
}

bool JsonValue::isList() const {
    return m_value->is_array();
}

bool JsonValue::isObject() const {
    return m_value->is_object();
}

bool JsonValue::isTrue() const {
    return m_value->is_boolean() && m_value->get<bool>();
}

std::vector<JsonValue> JsonValue::items() const {
    expect(isList() || !isPresent(), "a list");
    std::vector<JsonValue> all;
    for (const nlohmann::json& item : *m_value)
        all.emplace_back(item, fmt::format("{}[{}]", m_path, all.size()));
    return all;
}

std::vector<std::string> JsonValue::keys() const {
    expect(isObject() || !isPresent(), "an object");
    std::vector<std::string> all;
    for (auto item = m_value->begin(); item != m_value->end(); ++item)
        all.push_back(item.key());
    return all;
}

std::string JsonValue::text() const {
    if (isText())
        return m_value->get<std::string>();
    expect(!isPresent() || wholeNumberOf(*m_value), "text");
    return isPresent() ? std::to_string(count()) : "";
}

Count JsonValue::count(Count least) const {
    const std::optional<Count> number = wholeNumberOf(*m_value);
    if (!number || *number < least)
        expect(false, fmt::format("a whole number, {} or more", least));
    return number.value_or(0);
}

std::optional<Count> JsonValue::optionalCount(Count least) const {
    return isPresent() ? std::optional(count(least)) : std::nullopt;
}

std::optional<Bytes> JsonValue::optionalBytes(Count least) const {
    return isPresent() ? std::optional(bytes(least)) : std::nullopt;
}

void JsonValue::allowOnly(std::initializer_list<std::string_view> known) const {
    for (const std::string& key : keys()) {
        if (key != "comment" && std::ranges::find(known, key) == known.end()) {
            throw InputError(fmt::format("{} has the unknown key \"{:.60}\"; it takes {}",
                                         m_path.empty() ? "the file" : m_path, key, fmt::join(known, ", ")));
        }
    }
}

void JsonValue::expect(bool holds, std::string_view what) const {
    if (holds)
        return;
    const std::string_view name = m_path.empty() ? std::string_view("the file") : m_path;
    if (!isPresent())
        throw InputError(fmt::format("{} is missing; it should be {}", name, what));
    if (m_value->is_structured())
        throw InputError(fmt::format("{} should be {}", name, what));
    throw InputError(fmt::format("{} should be {}, not {:.60}", name, what,
                                 m_value->dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
}

void JsonValue::read(std::string& target) const {
    expect(isText(), "text");
    m_value->get_to(target);
}

void JsonValue::read(bool& target) const {
    expect(m_value->is_boolean(), "true or false");
    m_value->get_to(target);
}

void JsonValue::read(double& target) const {
    expect(m_value->is_number(), "a number");
    m_value->get_to(target);
}

void JsonValue::read(int& target) const {
    const Count number = count();
    expect(std::in_range<int>(number), "a smaller number");
    target = static_cast<int>(number);
}

void JsonValue::read(JsonDocument& target) const {
    expect(isObject(), "an object");
    target = {.origin = m_path, .values = std::make_shared<const nlohmann::json>(*m_value)};
}

std::size_t JsonValue::placeAmong(std::span<const std::string_view> names) const {
    const auto found = std::ranges::find(names, isText() ? text() : "");
    if (found == names.end())
        expect(false, fmt::format("one of {}", fmt::join(names, ", ")));
    return static_cast<std::size_t>(found - names.begin());
}

} // namespace kvatlas
