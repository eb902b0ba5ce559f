#include "source/placeholders.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "source/across/statements.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas {
namespace {

constexpr std::size_t longestPlaceholder = 800;
constexpr std::string_view mayAdd = "may add ";

std::string_view placeholderAt(std::string_view rest) {
    const auto upTo = [&](std::string_view end) {
        const std::size_t at = rest.substr(0, rest.starts_with("${") ? longestPlaceholder : 200).find(end, 1);
        return rest.substr(0, at == scan::nowhere ? 0 : at + end.size());
    };
    if (rest.starts_with("${"))
        return upTo("}");
    if (rest.starts_with("$("))
        return upTo(rest.starts_with("$((") ? "))" : ")");
    if (rest.starts_with("$@") || rest.starts_with("$*"))
        return rest.substr(0, 2);
    if (rest.starts_with('$')) {
        const std::size_t length = scan::leading(rest.substr(1), scan::isNameLetter).size();
        return rest.substr(0, length > 0 ? length + 1 : 0);
    }
    if (rest.starts_with("{{"))
        return upTo("}}");
    if (rest.starts_with('`'))
        return upTo("`");
    return rest.size() > 1 && rest[0] == '<' && scan::isLetter(rest[1]) ? upTo(">") : std::string_view();
}

/// Where a server listens and what it is called have no bearing on its cache.
bool isAddressKey(std::string_view key) {
    const std::string_view last = key.substr(key.find_last_of("_.") + 1);
    return scan::isAmong(last, {"port", "ip", "host", "hostname", "id", "rank", "addr", "address", "path", "dir",
                                "endpoint", "url", "topic", "token", "key", "password"});
}

std::string_view placeholderThatMatters(const ServeFlag& flag, std::string_view value) {
    while (!value.empty()) {
        const std::string_view found = findPlaceholder(value);
        if (found.empty())
            break;
        const auto at = static_cast<std::size_t>(found.data() - value.data());
        std::string_view key = value.substr(0, value.substr(0, at).rfind("\":"));
        key = key.size() > at ? std::string_view(flag.path) : key.substr(key.rfind('"') + 1);
        if (!isAddressKey(key))
            return found;
        value = scan::from(value, value.find(',', at));
    }
    return {};
}

InputError unresolvedError(std::string_view where, std::string_view placeholder) {
    const OpenValue open(placeholder);
    return InputError(fmt::format(
        "{}: {:.80} is a placeholder that the text gives no certain value{}, and the cache depends on it; {}, or give "
        "{} again",
        where, open.name, open.reason.empty() ? "" : fmt::format(" ({})", open.reason),
        open.isTemplate ? "render it, as in `helm template ... | kvatlas inspect -`" : "write its value in its place",
        where));
}

/// Without what would end a placeholder, or mean something to the script, JSON or YAML that it is put in.
std::string inertText(std::string_view text) {
    std::string result(text.substr(0, 120));
    std::erase_if(result, [](char letter) { return scan::holds("{}<>$`'\"\\!#:\n", std::string_view(&letter, 1)); });
    return result;
}

} // namespace

std::string_view findPlaceholder(std::string_view word) {
    for (std::size_t at = word.find_first_of("$<{`"); at != scan::nowhere; at = word.find_first_of("$<{`", at + 1)) {
        if (const std::string_view found = placeholderAt(word.substr(at)); !found.empty())
            return found;
    }
    return {};
}

std::string unsureValue(std::string_view name, std::string_view reason) {
    return fmt::format("${{{}!{}}}", inertText(name), inertText(reason));
}

std::string unsureFlags(std::string_view name, std::string_view text) {
    const std::string flags = joined(flagNamesIn(text), " ");
    if (flags.size() > longestPlaceholder - 200)
        return unsureValue(name, "it may add many flags");
    return fmt::format("${{{}!{}{}}}", inertText(name), mayAdd, flags);
}

OpenValue::OpenValue(std::string_view placeholder) : name(placeholder) {
    const std::size_t mark = placeholder.find('!');
    isTemplate = placeholder.starts_with("{{") || placeholder.starts_with("<tpl ");
    if (placeholder.starts_with("<tpl "))
        name = fmt::format("{{{{ {} }}}}", placeholder.substr(5, placeholder.size() - 6));
    if (!placeholder.starts_with("${") || mark == scan::nowhere || mark == 2)
        return;
    name = fmt::format("${}", placeholder.substr(2, mark - 2));
    reason = placeholder.substr(mark + 1, placeholder.size() - mark - 2);
    if (reason.starts_with(mayAdd))
        flags = flagNamesIn(std::exchange(reason, {}));
}

bool OpenValue::standsForFlags() const {
    return !flags.empty() ||
           scan::holdsAny(scan::lowered(name), {"@", "*", "args", "opts", "option", "flag", "params"});
}

std::string assumedName(std::string_view placeholder) {
    const std::string written = OpenValue(placeholder).name;
    return std::string(scan::leading(scan::from(written, written.find_first_not_of("${(`<")), [](char letter) {
        return scan::isNameLetter(letter) || letter == '@' || letter == '*';
    }));
}

std::vector<std::string> flagNamesIn(std::string_view text) {
    constexpr std::size_t mostNames = 200;
    std::vector<std::string> names;
    for (std::size_t at = text.find_first_of("-$"); at != scan::nowhere && names.size() < mostNames;
         at = text.find_first_of("-$", at + 1)) {
        // Those within $(...) are another program's.
        if (text[at] == '$') {
            at += text.substr(at).starts_with("$(") ? std::min(text.find(')', at), text.size()) - at : 0;
            continue;
        }

        if (at > 0 && !scan::holds(" \t\n\"'", text.substr(at - 1, 1)))
            continue;
        const std::string_view name =
            scan::leading(text.substr(at, 80), [](char letter) { return scan::isNameLetter(letter) || letter == '-'; });
        const std::string_view bare = scan::from(name, name.starts_with("--") ? 2 : 1);
        // A longer word with one dash is a value, and may be a secret.
        const bool isFlag =
            !bare.empty() && scan::isLetter(bare.front()) && (name.starts_with("--") || bare.size() < 4);
        if (isFlag && std::ranges::count(names, name) == 0)
            names.emplace_back(name);
    }
    return names;
}

std::string quotePlaceholders(std::string_view json) {
    std::string result;
    bool inString = false;
    while (!json.empty()) {
        const std::string_view bare = inString ? std::string_view() : placeholderAt(json);
        const std::string_view piece = bare.empty() ? json.substr(0, json.front() == '\\' ? 2 : 1) : bare;
        inString = inString != (piece == "\"");
        result += bare.empty() ? std::string(piece) : fmt::format("\"{}\"", scan::replaced(bare, "\"", ""));
        json.remove_prefix(piece.size());
    }
    return result;
}

void refusePlaceholders(const Scenario& scenario) {
    for (const auto& [name, value] : scenario.environment) {
        if (const std::string_view found = findPlaceholder(value); !found.empty())
            throw unresolvedError(name, found);
    }
    if (std::ranges::all_of(scenario.flags, [](const std::string& word) { return findPlaceholder(word).empty(); }))
        return;
    for (const ServeFlag& flag : flagsOf(scenario).parse(scenario.flags).flags) {
        for (const std::string& value : flag.values) {
            if (const std::string_view found = placeholderThatMatters(flag, value);
                !found.empty() && touchesPlan(*findEngine(scenario.engine), flag.wordsIn(scenario.flags)))
                throw unresolvedError(flag.name, found);
        }
    }
}

} // namespace kvatlas
