#include "source/launch/shell_script.h"

#include "base/scan.h"
#include "base/text.h"
#include "source/secrets.h"
#include "source/shell_words.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas {
namespace {

constexpr std::size_t maxExpandedBytes = std::size_t{4} << 20U;
constexpr std::size_t maxBracketed = 8192;

/// Without Markdown's quoting or a terminal's continuation prompts, and with other shells' continuations as ours.
std::string asTyped(std::string_view text) {
    const std::string plain = scan::replaced(withoutTypesetting(text), "\r\n", "\n");
    const std::vector<std::string_view> lines = scan::split(plain, '\n');
    const bool hasPrompts = std::ranges::any_of(lines, [](std::string_view line) {
        const std::string_view rest = scan::trimmed(scan::from(line, 1));
        return line.starts_with('>') && (rest.starts_with('-') || scan::holds(rest, "vllm "));
    });
    std::string result;
    for (std::string_view line : lines) {
        if (hasPrompts && line.starts_with('>'))
            line.remove_prefix(1);
        const std::string_view bare = scan::trimmed(line);
        if (bare.size() > 2 && bare.starts_with('`') && bare.ends_with('`'))
            result += bare.substr(1, bare.size() - 2);
        else if (bare.ends_with(" `") || bare.ends_with(" ^"))
            result.append(bare.substr(0, bare.size() - 1)).append("\\");
        else
            result += bare.ends_with('\\') ? line.substr(0, line.rfind('\\') + 1) : line;
        result += '\n';
    }
    return result;
}

/// Up to the bracket that closes the first `open`; 0 if none does.
std::size_t bracketedLength(std::string_view text, char open, char close) {
    int depth = 0;
    for (std::size_t at = 0; at < std::min(text.size(), maxBracketed); ++at) {
        depth += text[at] == open ? 1 : 0;
        if (text[at] == close && --depth == 0)
            return at + 1;
    }
    return 0;
}

/// Empty unless the word is `NAME=value`.
std::string_view assignedName(std::string_view word) {
    const std::string_view name = scan::leading(word, scan::isNameLetter);
    return word.substr(name.size()).starts_with('=') ? name : std::string_view();
}

bool isPreamble(std::string_view word) {
    return scan::isAmong(word, {"export", "local", "declare", "readonly", "env", "-x", "-r", "-a", "%", "then", "else",
                                "do", "{"}) ||
           word.ends_with('$') || word.ends_with('#');
}

} // namespace

std::optional<std::pair<std::string, std::string>> splitAssignment(std::string_view word) {
    const std::string_view name = assignedName(word);
    if (name.empty())
        return std::nullopt;
    return std::pair(std::string(name), std::string(word.substr(name.size() + 1)));
}

ShellScript::ShellScript(std::string_view text, ShellVariables& variables)
    : m_text(asTyped(text)), m_rest(m_text), m_variables(variables) {}

std::optional<std::vector<std::string>> ShellScript::next() {
    for (; m_hasProgram && !m_replaced.empty(); m_replaced.pop_back()) {
        if (const auto& [name, value] = m_replaced.back(); value)
            m_variables.values[name] = *value;
        else
            m_variables.values.erase(name);
    }
    m_replaced.clear();
    m_hasProgram = false;
    bool goesOn = true;
    while (!m_rest.empty() && (goesOn || m_words.empty()))
        goesOn = readPiece();
    endWord();
    if (m_words.empty())
        return std::nullopt;
    const std::string& first = m_words.front();
    if (scan::isAmong(first, {"if", "case"}))
        ++m_branches;
    else if (scan::isAmong(first, {"fi", "esac"}))
        m_branches = std::max(m_branches - 1, 0);
    for (std::size_t index = 1; first == "unset" && index < m_words.size(); ++index)
        m_variables.values.erase(m_words[index]);
    return std::exchange(m_words, {});
}

bool ShellScript::readPiece() {
    const char first = m_rest.front();
    if (first == '\n')
        return readNewline();
    if (scan::blanks.find(first) != scan::nowhere) {
        endWord();
        m_rest.remove_prefix(1);
        return true;
    }
    if (first == '#' && !m_word) {
        // A line that is commented out in the middle of a command is meant to leave the rest as it was.
        m_rest = scan::from(m_rest, scan::firstLine(m_rest).size() + (m_isContinued ? 1 : 0));
        return true;
    }
    m_isContinued = false;
    if (const std::size_t length = literalLength(); length > 0)
        take(length);
    else if (first == '\\')
        readBackslash();
    else if (first == '\'' || first == '"')
        readQuoted();
    else if (first == '$')
        readExpansion(false);
    else if (first == '<' || first == '>' || m_rest.starts_with("&>"))
        readRedirection();
    else if (std::string_view(";|&()").find(first) != scan::nowhere)
        return readOperator();
    else
        take(1);
    return true;
}

/// Of what stands for itself although a shell would take it apart: <a placeholder>, {{ a template }}, bare JSON,
/// `a command`, and the apostrophe of prose.
std::size_t ShellScript::literalLength() const {
    if (std::string_view("{`'<").find(m_rest.front()) == scan::nowhere)
        return 0;
    const std::string_view line = scan::firstLine(m_rest.substr(0, maxBracketed));
    if (line.starts_with("{{") || line.starts_with("{\""))
        return bracketedLength(m_rest, '{', '}');
    if (line.starts_with('`'))
        return line.find('`', 1) + 1;
    const bool letterFollows = line.size() > 1 && scan::isLetter(line[1]);
    if (line.starts_with('\''))
        return letterFollows && m_word && !m_word->empty() && scan::isLetter(m_word->back()) ? 1 : 0;
    const std::size_t end = line.starts_with('<') && letterFollows ? line.find_first_of("<>", 1) : scan::nowhere;
    const bool isPlaceholder =
        end != scan::nowhere && line[end] == '>' && line[end - 1] != ' ' && !line.substr(0, end).ends_with(" 2");
    return isPlaceholder ? end + 1 : 0;
}

bool ShellScript::readNewline() {
    endWord();
    m_rest.remove_prefix(1);
    m_isContinued = false;
    if (m_array || m_words.empty())
        return true;
    // A line that begins with a flag is no command: the backslash before it was lost.
    std::string_view ahead = scan::from(m_rest, m_rest.find_first_not_of(scan::blanks));
    while (ahead.starts_with('#')) {
        ahead = scan::from(ahead, ahead.find('\n'));
        ahead = scan::from(ahead, ahead.find_first_not_of(scan::blanks));
    }
    m_isGuarded = false;
    if (ahead.size() < 3 || ahead[0] != '-' || !scan::isLetter(ahead[ahead[1] == '-' ? 2 : 1]))
        return false;
    m_rest = ahead;
    return true;
}

bool ShellScript::readOperator() {
    const std::string_view sign = m_rest.substr(0, m_rest.starts_with("&&") || m_rest.starts_with("||") ? 2 : 1);
    m_rest.remove_prefix(sign.size());
    if (sign == "(" && m_word && m_word->ends_with('=')) {
        const bool appends = m_word->ends_with("+=");
        m_array = m_word->substr(0, m_word->size() - (appends ? 2 : 1));
        m_word.reset();
        if (!appends)
            m_variables.arrays[*m_array].clear();
        return true;
    }
    endWord();
    if (m_array && (m_branches > 0 || m_isGuarded))
        m_variables.arrays.erase(*m_array);
    m_array.reset();
    m_isGuarded =
        sign == "||" || (sign == "&&" && !m_words.empty() && scan::isAmong(m_words.front(), {"[", "[[", "test"}));
    return false;
}

void ShellScript::readBackslash() {
    const char escaped = m_rest.size() > 1 ? m_rest[1] : '\n';
    m_rest.remove_prefix(1);
    // Between words it is a continuation, even once a one-line field has turned its newline into a space.
    m_isContinued = escaped == '\n' || (escaped == ' ' && (!m_word || scan::trimmed(m_rest).starts_with("--")));
    if (!m_isContinued) {
        take(1);
        return;
    }
    m_rest = scan::from(m_rest, 1);
    if (escaped == ' ' || m_rest.starts_with("--"))
        endWord();
}

void ShellScript::readQuoted() {
    const std::string_view before = std::string_view(m_text).substr(0, m_text.size() - m_rest.size());
    const char quote = m_rest.front();
    m_rest.remove_prefix(1);
    take(0);
    while (!m_rest.starts_with(quote)) {
        if (m_rest.empty()) {
            throw InputError(fmt::format("the {} quote on line {} is not closed", quote == '"' ? "double" : "single",
                                         std::ranges::count(before, '\n') + 1));
        }
        if (quote == '"' && m_rest.starts_with('$')) {
            readExpansion(true);
        } else if (quote == '"' && m_rest.starts_with("\\\n")) {
            m_rest.remove_prefix(2);
        } else {
            const bool escapes = quote == '"' && m_rest.size() > 1 && m_rest.front() == '\\' &&
                                 std::string_view("\"\\$`").find(m_rest[1]) != scan::nowhere;
            m_rest.remove_prefix(escapes ? 1 : 0);
            take(1);
        }
    }
    m_rest.remove_prefix(1);
}

void ShellScript::readRedirection() {
    if (scan::isAmong(m_word.value_or(""), {"1", "2"}))
        m_word.reset();
    endWord();
    m_rest = scan::from(m_rest, m_rest.find_first_not_of("<>&"));
    m_dropsWord = true;
}

std::optional<std::string> ShellScript::valueOf(std::string_view inside) {
    const std::string name(scan::leading(inside, scan::isNameLetter));
    std::string_view form = inside.substr(name.size());
    const auto found = m_variables.values.find(name);
    const bool isSet = found != m_variables.values.end() && !(form.starts_with(':') && found->second.empty());
    form.remove_prefix(form.starts_with(':') ? 1 : 0);
    const bool hasDefault = form.starts_with('-') || form.starts_with('=');
    if (isSet && (form.empty() || hasDefault || form.starts_with('?')))
        return found->second;
    if (isSet || !hasDefault)
        return std::nullopt;
    std::string value = namesSecret(name) ? std::string(hiddenSecret) : std::string(form.substr(1));
    if (value.size() > 1 && (value.front() == '"' || value.front() == '\'') && value.back() == value.front())
        value = value.substr(1, value.size() - 2);
    if (!namesSecret(name))
        m_variables.defaulted.insert(name);
    if (form.starts_with('='))
        m_variables.values[name] = value;
    return value;
}

void ShellScript::readExpansion(bool isQuoted) {
    const bool isBraced = m_rest.starts_with("${");
    std::size_t length = 1 + scan::leading(m_rest.substr(1), scan::isNameLetter).size();
    if (isBraced || m_rest.starts_with("$("))
        length = std::max<std::size_t>(bracketedLength(m_rest, m_rest[1], isBraced ? '}' : ')'), 1);
    const std::string_view written = m_rest.substr(0, length);
    std::string_view inside = isBraced && length > 2 ? written.substr(2, length - 3) : written.substr(1);
    if (inside == "(pwd)")
        inside = "PWD";

    const auto array = m_variables.arrays.find(std::string(inside.substr(0, inside.find("[@]"))));
    if (inside.ends_with("[@]") && array != m_variables.arrays.end()) {
        m_rest.remove_prefix(length);
        addWords(std::vector(array->second));
        m_dropsWord = isQuoted && m_word && m_word->empty();
        return;
    }
    const std::optional<std::string> value = valueOf(inside);
    if (!value) {
        take(length);
        return;
    }
    m_rest.remove_prefix(length);
    if (isQuoted || value->find_first_of(scan::blanks) == scan::nowhere ||
        (m_word && !m_hasProgram && !assignedName(*m_word).empty())) {
        addWords(value->empty() && !isQuoted ? std::vector<std::string>() : std::vector{*value});
        return;
    }
    ShellVariables none;
    addWords(ShellScript(*value, none).next().value_or(std::vector<std::string>()));
}

void ShellScript::take(std::size_t length) {
    if (!m_word)
        m_word.emplace();
    *m_word += m_rest.substr(0, length);
    m_rest = scan::from(m_rest, length);
}

/// The first continues the present word, and the last stays open.
void ShellScript::addWords(const std::vector<std::string>& words) {
    for (const std::string& word : words) {
        m_variables.expandedBytes += word.size() + 1;
        if (m_variables.expandedBytes > maxExpandedBytes)
            throw InputError(fmt::format("its variables expand past the limit of {}", toText(Bytes(maxExpandedBytes))));
        if (&word != words.data())
            endWord();
        take(0);
        *m_word += word;
    }
}

void ShellScript::endWord() {
    std::optional<std::string> word = std::exchange(m_word, std::nullopt);
    if (!word || std::exchange(m_dropsWord, false))
        return;
    if (m_array) {
        m_variables.arrays[*m_array].push_back(std::move(*word));
        return;
    }
    const std::string name(scan::leading(*word, scan::isNameLetter));
    if (!m_hasProgram && word->compare(name.size(), 2, "+=") == 0)
        word = fmt::format("{}={}{}", name, valueOf(name).value_or(fmt::format("${}", name)),
                           word->substr(name.size() + 2));
    if (const auto assignment = m_hasProgram ? std::nullopt : splitAssignment(*word))
        assign(assignment->first, assignment->second);
    else if (!isPreamble(*word))
        m_hasProgram = true;
    m_words.push_back(std::move(*word));
}

void ShellScript::assign(const std::string& name, const std::string& value) {
    const auto old = m_variables.values.find(name);
    m_replaced.emplace_back(name, old == m_variables.values.end() ? std::nullopt : std::optional(old->second));
    // Which way a branch goes is known only by running it.
    const bool isUncertain = m_branches > 0 || m_isGuarded;
    m_variables.values[name] = namesSecret(name) ? std::string(hiddenSecret)
                               : isUncertain     ? fmt::format("${}", name)
                                                 : value;
}

} // namespace kvatlas
