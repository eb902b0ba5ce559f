#include "source/recording/json_fields.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

std::optional<Count> wholeNumberOf(const nlohmann::json& value) {
    if (value.is_number_unsigned())
        return value.get<Count>();
    if (value.is_number()) {
        const auto number = value.get<double>();
        const bool isExact = number >= 0 && number < 0x1p53 && number == std::floor(number);
        return isExact ? std::optional(static_cast<Count>(number)) : std::nullopt;
    }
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

JsonFields JsonFields::operator[](const std::string& key) const {
    static const nlohmann::json absent;
    expect(m_value->is_object() || !isPresent(), "an object");
    const auto found = m_value->find(key);
    return {found == m_value->end() ? absent : *found, m_path.empty() ? key : fmt::format("{}.{}", m_path, key)};
}

bool JsonFields::isPresent() const {
    return !m_value->is_null();
}

bool JsonFields::isText() const {
    return m_value->is_string();
}

bool JsonFields::isList() const {
    return m_value->is_array();
}

bool JsonFields::isTrue() const {
    return m_value->is_boolean() && m_value->get<bool>();
}

std::vector<JsonFields> JsonFields::items() const {
    expect(isList() || !isPresent(), "a list");
    std::vector<JsonFields> all;
    for (const nlohmann::json& item : *m_value)
        all.emplace_back(item, fmt::format("{}[{}]", m_path, all.size()));
    return all;
}

std::vector<std::string> JsonFields::keys() const {
    expect(m_value->is_object() || !isPresent(), "an object");
    std::vector<std::string> all;
    for (auto item = m_value->begin(); item != m_value->end(); ++item)
        all.push_back(item.key());
    return all;
}

std::string JsonFields::text() const {
    if (isText())
        return m_value->get<std::string>();
    expect(!isPresent() || wholeNumberOf(*m_value), "text");
    return isPresent() ? std::to_string(count()) : "";
}

Count JsonFields::count(Count least) const {
    const std::optional<Count> number = wholeNumberOf(*m_value);
    if (!number || *number < least)
        expect(false, fmt::format("a whole number, {} or more", least));
    return number.value_or(0);
}

std::optional<Count> JsonFields::optionalCount(Count least) const {
    return isPresent() ? std::optional(count(least)) : std::nullopt;
}

std::optional<Bytes> JsonFields::optionalBytes(Count least) const {
    return isPresent() ? std::optional(bytes(least)) : std::nullopt;
}

void JsonFields::allowOnly(std::initializer_list<std::string_view> known) const {
    for (const std::string& key : keys()) {
        if (key != "comment" && std::ranges::find(known, key) == known.end()) {
            throw InputError(fmt::format("{} has the unknown key \"{:.60}\"; it takes {}",
                                         m_path.empty() ? "the file" : m_path, key, fmt::join(known, ", ")));
        }
    }
}

void JsonFields::expect(bool holds, std::string_view what) const {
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

std::size_t JsonFields::placeAmong(std::span<const std::string_view> names) const {
    const auto found = std::ranges::find(names, isText() ? text() : "");
    if (found == names.end())
        expect(false, fmt::format("one of {}", fmt::join(names, ", ")));
    return static_cast<std::size_t>(found - names.begin());
}

} // namespace kvatlas
