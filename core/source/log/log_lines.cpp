#include "source/log/log_lines.h"

#include "base/scan.h"
#include "source/shell_words.h"

#include <bitset>
#include <cstdint>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

namespace kvatlas {
// Named, as the scanner's state has members of these types.
namespace scanning {

constexpr std::size_t maxKeptBytes = std::size_t{8} << 20U;
constexpr std::size_t maxServers = 16;
constexpr int maxOpenings = 12;    ///< In one line.
constexpr int maxSigns = 8;        ///< Of one form, in one start.
constexpr int maxLaterErrors = 32; ///< After the start, and again after its first Fatal line.

/// Tells by four bytes where no form can begin, so that the text is passed over once, not once for each form.
class OpeningFilter {
public:
    explicit OpeningFilter(std::span<const LineForm> forms) : m_forms(forms) {
        for (const LineForm& form : forms)
            m_bits.set(slotOf(form.text, 0));
    }

    [[nodiscard]] std::size_t find(std::string_view text, std::size_t at) const {
        for (; at + sizeof(std::uint32_t) <= text.size(); ++at) {
            if (m_bits[slotOf(text, at)] && opensForm(text.substr(at)))
                return at;
        }
        return scan::nowhere;
    }

private:
    static std::size_t slotOf(std::string_view text, std::size_t at) {
        std::uint32_t word = 0;
        std::memcpy(&word, &text[at], sizeof word);
        return (std::uint64_t{word} * 0x9E3779B1U >> 16U) & 0xFFFFU;
    }

    [[nodiscard]] bool opensForm(std::string_view rest) const {
        return std::ranges::any_of(m_forms, [&](const LineForm& form) {
            return rest[0] == form.text[0] && rest.starts_with(form.text.substr(0, form.text.find('{')));
        });
    }

    std::span<const LineForm> m_forms;
    std::bitset<0x10000> m_bits;
};

/// A collector's JSON record gives way to its message, and colours go, also as syslog and `cat -v` spell them.
std::string plainLine(std::string_view raw) {
    std::string line(raw);
    if (raw.starts_with("{\"") &&
        std::ranges::count_if(raw, [](char each) { return each == '{' || each == '['; }) < 2000) {
        const nlohmann::json record = nlohmann::json::parse(raw, nullptr, false);
        for (const char* key : {"log", "message", "msg", "MESSAGE", "textPayload", "line"}) {
            if (record.contains(key) && record[key].is_string())
                line = record[key];
        }
    }
    for (const std::string_view escape : {"#033[", "^[[", "\\x1b[", "\\u001b[", "\u241B["}) {
        if (scan::holds(line, escape))
            line = scan::replaced(line, escape, "\x1B[");
    }
    return withoutColours(line);
}

std::optional<MatchedLine> matchLine(std::string_view raw, std::span<const LineForm> forms,
                                     const OpeningFilter& filter) {
    const std::string line = plainLogLine(raw);
    std::optional<MatchedLine> found;
    int hits = 0;
    for (std::size_t at = filter.find(line, 0); at != scan::nowhere && ++hits <= maxOpenings;
         at = filter.find(line, at + 1)) {
        const std::string_view rest = std::string_view(line).substr(at);
        for (std::size_t index = 0; index < (found ? found->form : forms.size()); ++index) {
            const std::string_view form = forms[index].text;
            if (auto values = rest[0] == form[0] ? scan::matchForm(rest, form) : std::nullopt)
                found = MatchedLine{.form = index, .prefix = line.substr(0, at), .values = std::move(*values)};
        }
    }
    return found;
}

/// The container that `docker compose logs` or `kubectl logs --prefix` names; empty if the line has none.
std::string serverOf(std::string_view prefix) {
    const std::string_view first = prefix.substr(0, prefix.find(' '));
    const bool isNamed = first.starts_with("[pod/") || scan::trimmed(prefix.substr(first.size())).starts_with('|');
    return isNamed ? std::string(first) : "";
}

/// The place of a line among the three that a start begins with, from 1; 0 for any other.
int openingStep(LineRole role) {
    return role == LineRole::Version ? 1 : role == LineRole::Arguments ? 2 : role == LineRole::Config ? 3 : 0;
}

struct OpenStart {
    std::vector<MatchedLine> lines;
    std::size_t keptBytes = 0;
    int opening = 0; ///< The furthest opening step so far.
    bool tellsMemory = false;
    bool isReady = false;
    bool hasDied = false;
    int laterErrors = 0;
    std::map<std::size_t, int> signs;

    [[nodiscard]] bool endsAt(LineRole role) const {
        const int step = openingStep(role);
        return step > 0 && (tellsMemory || opening > step || (opening == step && role == LineRole::Arguments));
    }

    /// A log that serves for weeks has millions of such lines, and a few tell all.
    [[nodiscard]] bool isSurplus(const MatchedLine& line, LineRole role, bool readsLaterErrors) {
        using enum LineRole;
        // A log that was rotated begins with the end of an earlier run.
        const bool isOfEarlierRun = opening == 0 && (role == Error || role == Crash || role == Fatal);
        if (role == Sign || (!tellsMemory && (role == Ready || isOfEarlierRun))) {
            int& seen = signs[line.form];
            return (seen = std::min(seen + 1, maxSigns + 1)) > maxSigns;
        }
        if (!isReady)
            return false;
        if (role == Fatal && !std::exchange(hasDied, true))
            laterErrors = 0;
        if (role == Error || role == Crash || role == Fatal)
            return !readsLaterErrors || (laterErrors = std::min(laterErrors + 1, maxLaterErrors + 1)) > maxLaterErrors;
        return role == Ready || role == LackOfMemory;
    }

    void add(MatchedLine line, LineRole role, bool readsLaterErrors) {
        using enum LineRole;
        if (isSurplus(line, role, readsLaterErrors))
            return;
        keptBytes += sizeof line + line.prefix.size();
        for (const std::string& value : line.values)
            keptBytes += value.size();
        opening = std::max(opening, openingStep(role));
        tellsMemory |= role == Memory || role == LackOfMemory || (opening > 0 && role == Crash);
        isReady |= role == Ready && tellsMemory;
        if (keptBytes <= maxKeptBytes)
            lines.push_back(std::move(line));
    }

    [[nodiscard]] LogStart closed() && { return {.lines = std::move(lines), .isCut = keptBytes > maxKeptBytes}; }
};

class StartFinder {
public:
    explicit StartFinder(bool readsLaterErrors) : m_readsLaterErrors(readsLaterErrors) {}

    void add(MatchedLine line, LineRole role, bool isEcho) {
        const std::string server = serverOf(line.prefix);
        const bool opens = openingStep(role) > 0;
        // A container that announces no server holds more ranks of the last one that did.
        const bool isNew = opens && !m_open.contains(server) && m_open.size() < maxServers;
        if (isNew && m_open.size() == 1 && m_open[m_latest].opening == 0 && !m_open[m_latest].tellsMemory)
            m_open[server] = std::move(m_open.extract(m_latest).mapped());
        if (isNew || m_open.empty()) {
            m_latest = server;
            m_starts += isNew ? 1 : 0;
        }
        const std::string& name = isNew || m_open.contains(server) ? server : m_latest;
        OpenStart& start = m_open[name];
        // An engine that is embedded in a script prints its arguments twice.
        if (opens && !start.tellsMemory && !start.lines.empty() && start.lines.back().form == line.form &&
            start.lines.back().values == line.values)
            return;
        if (!isEcho && start.endsAt(role)) {
            m_starts += start.opening > 0 ? 1 : 2;
            if (start.tellsMemory)
                m_earlier = std::move(start).closed();
            start = {};
            m_latest = name;
        } else if (opens && start.opening == 0 && !isNew) {
            ++m_starts;
        }
        start.add(std::move(line), role, m_readsLaterErrors);
    }

    [[nodiscard]] std::optional<LogStart> chosen() && {
        OpenStart& last = m_open[m_latest];
        const bool isLast = last.tellsMemory || m_earlier.lines.empty();
        if (isLast && !last.tellsMemory && last.opening < openingStep(LineRole::Arguments))
            return std::nullopt;
        LogStart start = isLast ? std::move(last).closed() : std::move(m_earlier);
        start.starts = m_starts;
        start.isLast = isLast;
        return start;
    }

private:
    std::map<std::string, OpenStart> m_open;
    std::string m_latest;
    LogStart m_earlier;
    Count m_starts = 0;
    bool m_readsLaterErrors;
};

} // namespace scanning

std::string plainLogLine(std::string_view raw) {
    std::string line = scanning::plainLine(raw);
    line.resize(std::min(line.find(" [repeated "), line.size()));
    // A script may wait for a line, or keep one in a comment.
    return scan::trimmed(line).starts_with("# ") || scan::holds(line, "grep ") ? "" : line;
}

struct LogScanner::State {
    const EngineLog& engine;
    std::vector<LineForm> forms = engine.forms();
    scanning::OpeningFilter filter{forms};
    scanning::StartFinder finder{engine.readsLaterErrors()};
    Count number = 1;
    bool hasSeenMemory = false;

    void add(MatchedLine line) {
        const LineRole role = forms[line.form].role;
        const bool isEcho = engine.echoesStart(line.prefix);
        hasSeenMemory |= role == LineRole::Memory;
        finder.add(std::move(line), role, isEcho);
    }
};

LogScanner::LogScanner(const EngineLog& engine) : m_state(new State{engine}) {}
LogScanner::LogScanner(LogScanner&& other) noexcept = default;
LogScanner::~LogScanner() = default;

void LogScanner::read(std::string_view lines, std::span<const MatchedLine> wrapped) {
    State& state = *m_state;
    const auto addWrappedUpTo = [&](Count number) {
        for (; !wrapped.empty() && wrapped.front().number <= number; wrapped = wrapped.subspan(1))
            state.add(wrapped.front());
    };
    std::size_t done = 0;
    for (std::size_t at = state.filter.find(lines, 0); at != scan::nowhere; at = state.filter.find(lines, done)) {
        const std::string_view passed = lines.substr(done, at - done);
        state.number += static_cast<Count>(std::ranges::count(passed, '\n'));
        const std::size_t begin = std::max(done + (passed.find_last_of("\r\n") + 1), at - std::min(at, maxLogLine / 2));
        done = static_cast<std::size_t>(
            std::ranges::find_if(lines.substr(at), [](char each) { return each == '\n' || each == '\r'; }) -
            lines.begin());
        addWrappedUpTo(state.number);
        const std::string_view raw = lines.substr(begin, std::min(done - begin, maxLogLine));
        if (std::optional<MatchedLine> line =
                state.engine.printsRequest(raw) ? std::nullopt : scanning::matchLine(raw, state.forms, state.filter)) {
            line->number = state.number;
            state.add(std::move(*line));
        }
    }
    state.number += static_cast<Count>(std::ranges::count(lines.substr(done), '\n'));
    addWrappedUpTo(state.number);
}

bool LogScanner::hasSeenMemory() const {
    return m_state->hasSeenMemory;
}

std::optional<LogStart> LogScanner::chosen() && {
    return std::move(m_state->finder).chosen();
}

} // namespace kvatlas
