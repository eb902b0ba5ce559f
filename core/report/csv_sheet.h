#pragma once

#include "figure/scene/typeset.h"
#include "pipeline/verdict/verdict.h"
#include "replay/replay.h"

#include <fmt/core.h>

// What the CSV reports of a result and of a comparison share.
namespace kvatlas {

/// RFC 4180. Numbers stay bare, and text is kept from being run as a formula.
class Sheet {
public:
    template <typename... Cells>
    void row(const Cells&... cells) {
        (add(cells), ...);
        m_text.back() = '\r';
        m_text += '\n';
    }
    [[nodiscard]] std::string take() { return std::move(m_text); }

private:
    void add(std::string_view cell) {
        std::string text = printable(cell);
        if (const std::size_t first = text.find_first_not_of(' ');
            first == text.find_first_of("=+-@") && first != std::string::npos)
            text.insert(text.begin(), '\'');
        // Spreadsheets of some locales part cells at semicolons.
        const std::string_view quote = text.find_first_of(",;\"") == std::string::npos ? "" : "\"";
        m_text += quote;
        for (const char character : text)
            m_text.append(character == '"' ? 2 : 1, character);
        m_text += quote;
        m_text += ',';
    }
    void add(std::integral auto number) { m_text += fmt::format("{},", number); }
    void add(double number) { m_text += fmt::format("{:.4f},", number); }
    void add(Bytes size) { add(size.count()); }
    template <typename Value>
    void add(const std::optional<Value>& value) {
        if (value)
            add(*value);
        else
            add("");
    }

    std::string m_text;
};

/// An empty cell unless it is known.
[[nodiscard]] inline std::optional<Count> ifKnown(bool isKnown, Count value) {
    return isKnown ? std::optional(value) : std::nullopt;
}

[[nodiscard]] inline std::optional<Count> byteCount(std::optional<Bytes> size) {
    return size ? std::optional(size->count()) : std::nullopt;
}

struct Total {
    std::string_view name;
    std::optional<Count> value;
    bool followsBudget = true;
};

[[nodiscard]] std::vector<Total> totalsOf(const Result& result);
[[nodiscard]] std::vector<std::pair<std::string, Count>> replayTotalsOf(const Replay& replay);

/// Gives `write` each name and text that a report opens with.
void writeVerdict(const Verdict& verdict, const auto& write) {
    write("headline", verdict.headline);
    for (const std::string& caveat : verdict.caveats)
        write("caveat", caveat);
    for (const std::string& detail : verdict.details)
        write("detail", detail);
    write("assumptions", verdict.assumptions);
}

[[nodiscard]] inline std::string_view marked(bool isEstimate) {
    return isEstimate ? "yes" : "";
}

} // namespace kvatlas
