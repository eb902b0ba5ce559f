#pragma once

#include "base/bytes.h"
#include "base/names.h"

#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

namespace kvatlas {

/// A value of a JSON document that may be written by hand. Null is absent. What does not fit throws InputError, with
/// the value's path. The document must outlive it.
class JsonFields {
public:
    JsonFields(const nlohmann::json& value, std::string path) : m_value(&value), m_path(std::move(path)) {}

    [[nodiscard]] JsonFields operator[](const std::string& key) const;
    [[nodiscard]] const nlohmann::json& value() const { return *m_value; }

    [[nodiscard]] bool isPresent() const;
    [[nodiscard]] bool isText() const;
    [[nodiscard]] bool isList() const;
    [[nodiscard]] bool isTrue() const;

    /// None if it is absent.
    [[nodiscard]] std::vector<JsonFields> items() const;
    [[nodiscard]] std::vector<std::string> keys() const;
    /// A whole number is taken as its digits, and an absent value as empty.
    [[nodiscard]] std::string text() const;
    /// 32.0, "32" and "0x20" count too.
    [[nodiscard]] Count count(Count least = 0) const;
    [[nodiscard]] std::optional<Count> optionalCount(Count least = 0) const;
    [[nodiscard]] Bytes bytes(Count least = 0) const { return Bytes(count(least)); }
    [[nodiscard]] std::optional<Bytes> optionalBytes(Count least = 0) const;

    template <typename Enum>
    [[nodiscard]] Enum named() const {
        return static_cast<Enum>(placeAmong(namesOf(Enum{})));
    }
    template <typename Enum>
    [[nodiscard]] std::optional<Enum> optionalNamed() const {
        return isPresent() ? std::optional(named<Enum>()) : std::nullopt;
    }

    /// A misspelt key would pass for an absent one. "comment" is always allowed.
    void allowOnly(std::initializer_list<std::string_view> known) const;
    void expect(bool holds, std::string_view what) const;

private:
    [[nodiscard]] std::size_t placeAmong(std::span<const std::string_view> names) const;

    const nlohmann::json* m_value;
    std::string m_path;
};

} // namespace kvatlas
