#include "document/path_hider.h"

#include "base/scan.h"
#include "pipeline/replay/replay_report.h"
#include "pipeline/transfer/transfer_report.h"

#include <cstdlib>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

using FilePath = std::filesystem::path;

constexpr std::string_view pathStops = " \t\r\n\"'`,;:()[]{}<>|\\";

bool isOnThisMachine(std::string_view path) {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored);
}

FilePath withoutLinks(const FilePath& path) {
    std::error_code error;
    const FilePath real = std::filesystem::weakly_canonical(path, error);
    return error ? path : real;
}

/// Every folder is within the root, which therefore does not count.
bool liesWithin(const FilePath& path, const FilePath& folder) {
    return folder.has_relative_path() &&
           std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

/// Devices, and the pages of a server, are nobody's own.
bool isCommonPath(std::string_view path) {
    return std::ranges::any_of(std::array{"/dev/", "/proc/", "/sys/", "/v1/"},
                               [&](const char* start) { return path.starts_with(start); });
}

bool startsAsPath(std::string_view text) {
    return text.size() > 1 && text[0] == '/' &&
           (scan::isNameLetter(text[1]) || text[1] == '.' || static_cast<unsigned char>(text[1]) >= 0x80);
}

/// Where the word at `from` ends, less a sentence's full stop.
std::size_t pathWordEnd(std::string_view text, std::size_t from) {
    std::size_t end = std::min(text.find_first_of(pathStops, from), text.size());
    while (end > from + 1 && text[end - 1] == '.')
        --end;
    return end;
}

/// Gives `change` each string of a JSON text that holds a slash.
std::string withStringsChanged(std::string_view text, const std::function<void(std::string&)>& change) {
    std::string changed;
    for (std::size_t open = text.find('"'); open != scan::nowhere; open = text.find('"')) {
        std::size_t close = open + 1;
        while (close < text.size() && text[close] != '"')
            close += text[close] == '\\' ? 2 : 1;
        if (close >= text.size())
            break;
        std::string literal(text.substr(open, close + 1 - open));
        if (scan::holds(literal, "/")) {
            if (const auto old = nlohmann::json::parse(literal, nullptr, false); old.is_string()) {
                nlohmann::json now = old;
                change(now.get_ref<std::string&>());
                if (now != old)
                    literal = now.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
            }
        }
        changed.append(text.substr(0, open)).append(literal);
        text.remove_prefix(close + 1);
    }
    return changed.append(text);
}

} // namespace

PathHider::PathHider() {
    std::error_code ignored;
    m_here = std::filesystem::current_path(ignored);
    if (const char* home = std::getenv("HOME"); home != nullptr && home[0] == '/')
        m_home = withoutLinks(FilePath(home) / ".").lexically_normal();
    if (!m_home.has_filename())
        m_home = m_home.parent_path();
}

std::optional<FilePath> PathHider::fromHere(const FilePath& path) const {
    // The way from outside a home into it would spell the user's name.
    if (liesWithin(path, m_home) && !liesWithin(m_here, m_home))
        return ("~" / path.lexically_relative(m_home)).lexically_normal();
    // A way through the root or through /home is the absolute path in all but its first letters.
    for (FilePath shared = m_here; shared.has_relative_path() && shared != "/home"; shared = shared.parent_path()) {
        if (!liesWithin(path, shared))
            continue;
        const FilePath way = path.lexically_relative(m_here);
        return way.native().starts_with('-') || way.native().starts_with('~') ? "." / way : way;
    }
    return std::nullopt;
}

std::string PathHider::distinctName(const FilePath& path) const {
    const std::vector<FilePath> parts(std::next(path.begin()), path.end());
    if (parts.empty())
        return ".";
    // A config is known by its folder, and a snapshot in Hugging Face's cache by its repository.
    std::size_t first = parts.size() - (parts.size() > 1 && path.filename() == "config.json" ? 2 : 1);
    if (first >= 2 && parts[first - 1] == "snapshots")
        first -= 2;
    const auto isTaken = [this](const std::string& name) {
        return std::ranges::any_of(m_hidden, [&](const auto& entry) { return entry.second.text == name; });
    };
    FilePath rest;
    for (std::size_t index = first + 1; index < parts.size(); ++index)
        rest /= parts[index];
    for (int number = 1;; ++number) {
        const FilePath head = parts[first].string() + (number > 1 ? fmt::format("-{}", number) : "");
        if (std::string name = (rest.empty() ? head : head / rest).string(); !isTaken(name))
            return name;
    }
}

const PathHider::Hidden& PathHider::hidden(const std::string& path) {
    FilePath plain = FilePath(path).lexically_normal();
    if (!plain.has_filename())
        plain = plain.parent_path();
    if (!m_hidden.contains(plain.native())) {
        // The last link stays: in Hugging Face's cache, config.json is one to a file without a name.
        std::optional<FilePath> way = fromHere(plain);
        if (!way)
            way = fromHere(withoutLinks(plain.parent_path()) / plain.filename());
        m_hidden.emplace(plain.native(), way ? Hidden{way->string()} : Hidden{distinctName(plain), true});
    }
    return m_hidden.try_emplace(path, m_hidden.at(plain.native())).first->second;
}

std::size_t PathHider::pathLength(std::string_view rest, char before, bool isCode) const {
    constexpr int mostWords = 8;
    std::size_t length = pathWordEnd(rest, 0);
    bool isKnown = false;
    for (const auto& [known, shown] : m_hidden) {
        const std::size_t end = rest.starts_with(known) ? pathWordEnd(rest, known.size() - 1) : 0;
        if (known.size() > 1 && end > 0 && (end <= known.size() || rest[known.size()] == '/')) {
            length = std::max({length, end, known.size()});
            isKnown = true;
        }
    }
    const std::size_t second = rest.find('/', 1);
    if (!isKnown && isCommonPath(rest))
        return 0;
    // In a formula, "/heads/2" divides.
    if (!isKnown && (second >= length || (isCode && !isOnThisMachine(rest.substr(0, second)))))
        return 0;
    const std::string_view line = scan::firstLine(rest);
    if (const std::size_t close = line.find(before); (before == '"' || before == '\'') && close != scan::nowhere)
        return std::max(length, close);
    // Without quotes, only the file system tells whether a space ends it.
    std::size_t end = length;
    for (int word = 0; word < mostWords && end + 1 < line.size(); ++word) {
        end = pathWordEnd(line, end + 1);
        const std::string_view longer = line.substr(0, end);
        const std::size_t slash = longer.rfind('/');
        if (isOnThisMachine(longer) || (slash > length && isOnThisMachine(longer.substr(0, slash))))
            length = end;
    }
    return length;
}

std::string PathHider::text(std::string_view original) {
    constexpr std::string_view scheme = "file://";
    const bool isCode = scan::holds(original, "\n");
    std::string shown;
    std::size_t done = 0;
    for (std::size_t at = original.find('/'); at != scan::nowhere; at = original.find('/', std::max(at + 1, done))) {
        const char before = at == 0 ? ' ' : original[at - 1];
        const bool isAddress = original.substr(done, at - done).ends_with(scheme);
        const bool startsWord = std::string_view(" \t\n\"'`=([{<,:;").find(before) != scan::nowhere;
        const std::string_view rest = original.substr(at);
        const std::size_t length =
            (startsWord || isAddress) && startsAsPath(rest) ? pathLength(rest, before, isCode) : 0;
        if (length == 0)
            continue;
        shown += original.substr(done, at - done - (isAddress ? scheme.size() : 0));
        const std::string path(rest.substr(0, length));
        // Within JSON, a path may be spelt with escapes.
        const auto spelt = before == '"' ? nlohmann::json::parse('"' + path + '"', nullptr, false) : nlohmann::json();
        shown += hidden(spelt.is_string() ? spelt.get<std::string>() : path).text;
        done = at + length;
    }
    return shown.append(original.substr(done));
}

std::string PathHider::json(std::string_view original) {
    return withStringsChanged(original, [this](std::string& value) {
        // A flag's value is JSON within JSON.
        value = value.starts_with("{\"") && !scan::holds(value, "\n") ? json(value) : text(value);
    });
}

void PathHider::hideInput(std::string& word) {
    const std::size_t start = word.starts_with('-') && scan::holds(word, "=") ? word.find('=') + 1 : 0;
    const std::string value = word.substr(start);
    if (startsAsPath(value) && !isCommonPath(value)) {
        const Hidden& path = hidden(value);
        if (path.isLost && isOnThisMachine(value) && std::ranges::count(m_lostInputs, path.text) == 0)
            m_lostInputs.push_back(path.text);
        word = word.substr(0, start) + path.text;
    } else if (scan::trimmed(value).starts_with('{')) {
        word = text(withStringsChanged(word, [this](std::string& inner) { hideInput(inner); }));
    } else {
        word = text(word);
    }
}

void PathHider::hideSetup(std::vector<std::string>& flags, Environment& environment) {
    for (std::string& word : flags)
        hideInput(word);
    for (auto& [name, value] : environment)
        hideInput(value);
}

void PathHider::hideIn(Result& copy) {
    const auto hide = [this](auto&... texts) { ((texts = text(texts)), ...); };
    const auto hideNotes = [&](std::vector<Note>& notes) {
        for (Note& note : notes)
            hide(note.text);
    };
    Scenario& scenario = copy.scenario;
    hideInput(scenario.source);
    if (scenario.modelSource)
        hideInput(*scenario.modelSource);
    if (scenario.proposal)
        hideInput(scenario.proposal->name);
    if (scenario.draft)
        hideInput(scenario.draft->name);
    hideSetup(scenario.flags, scenario.environment);
    if (scenario.measuredWith)
        hideSetup(scenario.measuredWith->flags, scenario.measuredWith->environment);
    if (copy.observation.log)
        hideSetup(copy.observation.log->setup.flags, copy.observation.log->setup.environment);
    if (copy.replay) {
        auto replay = std::make_shared<ReplayReport>(*copy.replay);
        if (replay->source.settings.trace)
            hideInput(*replay->source.settings.trace);
        hide(replay->source.title, replay->source.description);
        for (std::string& remark : replay->source.remarks)
            hide(remark);
        copy.replay = std::move(replay);
    }
    if (copy.transfer) {
        auto transfer = std::make_shared<TransferReport>(*copy.transfer);
        hideIn(transfer->decode);
        hideNotes(transfer->notes);
        copy.transfer = std::move(transfer);
    }
    hide(scenario.modelName, scenario.config.origin, copy.plan.model, copy.plan.proposalName, copy.whyNoScheduler);
    if (scenario.notes)
        hideNotes(*scenario.notes);
    hideNotes(copy.plan.notes);
    for (Derivation& derivation : copy.plan.derivations)
        hide(derivation.value, derivation.working);
    for (Finding& finding : copy.review.findings)
        hide(finding.title, finding.message, finding.advice);
    for (SkippedRule& rule : copy.review.skipped)
        hide(rule.reason);
    if (copy.refusal)
        hide(copy.refusal->message, copy.refusal->advice);
}

std::shared_ptr<const Result> PathHider::result(const Result& original) {
    auto copy = std::make_shared<Result>(original);
    hideIn(*copy);
    return copy;
}

} // namespace kvatlas
