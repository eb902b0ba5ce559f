#include "base/json_document.h"

#include "base/errors.h"
#include "base/json_places.h"
#include "base/scan.h"
#include "base/text_file.h"

#include <algorithm>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

constexpr int maxDepth = 64;
constexpr std::size_t maxValues = 4'000'000; // Each takes up to 200 bytes once parsed.

/// The length of the string, comment or Markdown fence line that `rest` starts with; 0 if it starts with none.
std::size_t opaqueLength(std::string_view rest) {
    std::size_t end = 0;
    if (rest.starts_with('"')) {
        for (end = 1; end < rest.size() && rest[end] != '"'; ++end)
            end += rest[end] == '\\' ? 1 : 0;
        ++end;
    } else if (rest.starts_with("//") || rest.starts_with("```")) {
        end = rest.find('\n');
    } else if (rest.starts_with("/*")) {
        end = std::min(rest.find("*/", 2), rest.size()) + 2;
    }
    return std::min(end, rest.size());
}

/// Quotes Python's Infinity and NaN and drops fences and trailing commas. Every line keeps its number.
std::string toJsonWithComments(std::string_view text, const std::string& origin) {
    std::string result;
    result.reserve(text.size());
    std::size_t openComma = std::string::npos;
    int depth = 0;
    std::size_t values = 0;
    while (!text.empty()) {
        if (const std::size_t length = opaqueLength(text); length > 0) {
            if (text.front() != '`')
                result += text.substr(0, length);
            if (text.front() == '"')
                openComma = std::string::npos;
            text.remove_prefix(length);
            continue;
        }
        const char next = text.front();
        if (next == '}' || next == ']') {
            --depth;
            if (openComma != std::string::npos)
                result[openComma] = ' ';
        } else if ((next == '{' || next == '[') && ++depth > maxDepth) {
            throw InputError(fmt::format("{}: values are nested deeper than the limit of {}", origin, maxDepth));
        }
        if ((next == ',' || next == '{' || next == '[') && ++values > maxValues)
            throw InputError(fmt::format("{} holds more than the limit of {} values", origin, maxValues));
        if (scan::blanks.find(next) == std::string_view::npos)
            openComma = next == ',' ? result.size() : std::string::npos;

        std::size_t taken = 0;
        for (const std::string_view word : {"Infinity", "-Infinity", "NaN"})
            taken = text.starts_with(word) ? word.size() : taken;
        if (taken > 0)
            result += fmt::format("\"{}\"", text.substr(0, taken));
        else
            result += next;
        text.remove_prefix(std::max<std::size_t>(taken, 1));
    }
    return result;
}

/// The parser's reason, without its error code or the raw bytes that it quotes.
std::string_view reasonOf(const nlohmann::json::exception& error) {
    std::string_view reason = error.what();
    for (const std::string_view lead : {"] ", "parse error at "}) {
        if (const std::size_t at = reason.find(lead); at != std::string_view::npos)
            reason.remove_prefix(at + lead.size());
    }
    return reason.substr(0, std::min<std::size_t>(reason.find("; last read"), 200));
}

void refuseOtherFormats(std::string_view text, const std::string& origin) {
    if (scan::trimmed(text).empty())
        throw InputError(fmt::format("{} is empty", origin));
    if (text.find('\0') != std::string_view::npos)
        throw InputError(fmt::format("{} is UTF-16 or binary, not UTF-8 text; save it as UTF-8", origin));
    refuseStandIns(text, origin);
}

} // namespace

JsonDocument parseJsonObject(std::string_view text, std::string origin) {
    refuseOtherFormats(text, origin);
    auto values = std::make_shared<nlohmann::json>();
    const std::string strict = toJsonWithComments(text, origin);
    try {
        *values = nlohmann::json::parse(strict, nullptr, true, /*ignore_comments=*/true);
    } catch (const nlohmann::json::exception& error) {
        const auto* syntax = dynamic_cast<const nlohmann::json::parse_error*>(&error);
        const bool endsEarly = syntax != nullptr && syntax->byte > strict.size();
        throw InputError(fmt::format("{} is not valid JSON{}: {}", origin,
                                     endsEarly ? ", and seems to be cut short" : "", reasonOf(error)));
    }
    if (!values->is_object())
        throw InputError(fmt::format("{} holds a JSON {}, not an object", origin, values->type_name()));
    return {.origin = std::move(origin), .values = std::move(values)};
}

JsonPlaces jsonPlacesOf(std::string_view text) {
    struct Open {
        std::string path;
        bool isList = false;
        std::size_t items = 0;
        JsonPlaces::value_type* member = nullptr; ///< The one being read, from its first token to its comma.
    };
    JsonPlaces places;
    std::vector<Open> open;
    std::size_t line = 1;
    for (std::size_t at = 0; at < text.size();) {
        const std::string_view token = text.substr(at, std::max<std::size_t>(opaqueLength(text.substr(at)), 1));
        const char first = token.front();
        if (first == ',') {
            open.back().member = nullptr;
        } else if (first != '/' && first != '`' && scan::blanks.find(first) == std::string_view::npos) {
            if (first == '}' || first == ']') {
                open.pop_back();
            } else if (!open.empty() && open.back().member == nullptr) {
                Open& parent = open.back();
                const std::string name =
                    parent.isList ? std::to_string(parent.items++) : std::string(token.substr(1, token.size() - 2));
                const auto [added, isNew] = places.try_emplace(parent.path + "/" + name, JsonPlace{at, at, line, line});
                if (!isNew)
                    throw InputError(fmt::format("line {}: the key \"{}\" is given twice", line, name));
                parent.member = &*added;
            }
            if (!open.empty()) {
                open.back().member->second.end = at + token.size();
                open.back().member->second.lastLine = line;
            }
            if (first == '{' || first == '[')
                open.push_back({open.empty() ? "" : open.back().member->first, first == '['});
        }
        line += static_cast<std::size_t>(std::ranges::count(token, '\n'));
        at += token.size();
    }
    return places;
}

} // namespace kvatlas
