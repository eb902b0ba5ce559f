#include "source/launch/shell/shell_script.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "engines/engines.h"
#include "source/placeholders.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas {
namespace {

constexpr int maxCallDepth = 16;

/// Without Markdown's quoting or a terminal's continuation prompts, and with other shells' continuations as ours.
std::string asTyped(std::string_view text) {
    const std::vector<std::string_view> lines = scan::split(text, '\n');
    const bool hasPrompts = std::ranges::any_of(lines, [](std::string_view line) {
        const std::string_view rest = scan::trimmed(scan::from(line, 1));
        const auto runsEngine = [&](const EngineFamily* family) {
            return scan::holds(rest, fmt::format("{} ", family->launcher().program()));
        };
        return line.starts_with('>') && (rest.starts_with('-') || std::ranges::any_of(engineFamilies(), runsEngine));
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
            result += line;
        result += '\n';
    }
    return result;
}

/// Empty unless the word is NAME=value, NAME+=value or NAME[key]=value.
std::string assignedName(const ShellWord& word) {
    const std::string_view name = scan::leading(word.start(), scan::isNameLetter);
    const std::string_view rest = word.start().substr(name.size());
    const bool isItem = rest.starts_with('[') && std::ranges::any_of(word.pieces, [](const ShellWord::Piece& piece) {
                            return scan::holds(piece.text, "]=");
                        });
    return std::string(rest.starts_with('=') || rest.starts_with("+=") || isItem ? name : "");
}

/// Whether it is one of those that only put Python, a toolkit or a prompt in place.
bool setsUpTools(std::string_view text) {
    return scan::holdsAny(text, {"activate", "conda", "mamba", "pyenv", "brew", "bashrc", "zshrc", "/etc/profile",
                                 "_profile", "/.profile", "set_env.sh", "setvars.sh", "cargo/env", "bin/env", "/init/",
                                 "os-release", "ssh-agent"});
}

std::string_view causeOf(LineBreak broken) {
    return broken == LineBreak::Comment                ? "a comment breaks the command's continuation"
           : broken == LineBreak::BlanksAfterBackslash ? "a space follows a backslash"
                                                       : "a line lacks its backslash";
}

} // namespace

void ShellScript::read(std::string_view text) {
    if (m_depth == 0)
        m_isFile = text.starts_with("#!") || m_site.isContained;
    ParsedScript parsed = parseScript(asTyped(text));
    const auto steps = std::make_shared<const std::vector<ShellStep>>(std::move(parsed.steps));
    walk(steps, 0, steps->size());
    // A command may stand above its own output, whose quotes need not pair up.
    if (!parsed.fault.empty())
        throw InputError(parsed.fault);
}

void ShellScript::readUncalledFunctions() {
    std::vector<std::string> names;
    for (const auto& [name, function] : m_functions) {
        if (!function.isCalled)
            names.push_back(name);
    }
    std::ranges::sort(names, {}, [&](const std::string& name) { return m_functions[name].heading; });
    for (const std::string& name : names) {
        m_variables.openSubshell();
        if (!m_functions[name].isCalled)
            call(name, {}, {"$@"});
        m_variables.close();
    }
}

void ShellScript::walk(const Steps& steps, std::size_t first, std::size_t end) {
    if (++m_depth > maxCallDepth)
        throw InputError(fmt::format("its functions and files nest deeper than the limit of {}", maxCallDepth));
    for (std::size_t at = first; at < end; ++at) {
        switch (const ShellStep& step = (*steps)[at]; step.kind) {
        case ShellStep::Kind::Command:
            readCommand(step);
            break;
        case ShellStep::Kind::Branch:
            m_variables.openBranch();
            break;
        case ShellStep::Kind::Otherwise:
            m_variables.otherwise();
            break;
        case ShellStep::Kind::Subshell:
            m_variables.openSubshell();
            break;
        case ShellStep::Kind::Function:
            m_functions[std::string(step.words.front().start())] = {steps, at};
            at = step.end;
            break;
        case ShellStep::Kind::End:
            m_variables.close();
            break;
        }
    }
    --m_depth;
}

void ShellScript::readCommand(const ShellStep& step) {
    const auto program = std::ranges::find_if(step.words, [](const auto& word) { return assignedName(word).empty(); });
    const std::string_view declaration = program == step.words.end() ? "" : program->start();
    if (program == step.words.end() ||
        scan::isAmong(declaration, {"export", "local", "declare", "typeset", "readonly"})) {
        const bool exports = std::ranges::count(step.words, "-x", &ShellWord::start) > 0;
        const bool unexports = declaration == "export" && std::ranges::count(step.words, "-n", &ShellWord::start) > 0;
        for (const ShellWord& word : step.words) {
            if (word.start() != declaration || declaration.empty())
                assign(word, exports ? "export" : declaration);
            if (unexports)
                m_variables.exportName(std::string(scan::leading(word.start(), scan::isNameLetter)), false);
        }
        return;
    }
    ShellCommand command{.appends = step.appends, .isPiped = step.isPiped};
    Environment given;
    std::size_t brokenAt = 0;
    for (auto word = step.words.begin(); word != step.words.end(); ++word) {
        if (std::cmp_equal(word - step.words.begin(), step.brokenAt))
            brokenAt = command.words.size();
        std::ranges::move(m_variables.expand(*word, word >= program), std::back_inserter(command.words));
        if (const auto assignment = word < program ? splitAssignment(command.words.back()) : std::nullopt)
            given.insert_or_assign(assignment->first, assignment->second);
    }
    const std::span<const std::string> words =
        std::span(command.words).subspan(static_cast<std::size_t>(program - step.words.begin()));
    if (words.empty() || readBuiltin(words))
        return;
    if (const auto function = m_functions.find(words.front());
        function != m_functions.end() && !function->second.isRunning) {
        call(words.front(), given, {words.begin() + 1, words.end()});
        return;
    }
    if (step.broken != LineBreak::None && step.brokenAt < step.words.size() && brokenAt > given.size()) {
        command.dropped = {.cause = std::string(causeOf(step.broken)),
                           .names = flagNamesIn(joined(std::span(command.words).subspan(brokenAt), " ")),
                           .mayBePasting = !m_isFile && step.broken != LineBreak::Comment};
    }
    if (step.input) {
        command.input = step.input->isQuoted
                            ? step.input->text
                            : m_variables.expand(step.input->text, ShellVariables::Quoting::HereDocument);
    }
    if (step.output)
        command.output = m_variables.expand(*step.output, false).front();
    m_visit(command);
}

void ShellScript::assign(const ShellWord& word, std::string_view declaration) {
    const std::string text = m_variables.expand(word, false).front();
    const std::string name(scan::leading(text, scan::isNameLetter));
    if (name.empty()) {
        // As in export $(xargs < .env)
        if (!findPlaceholder(text).empty())
            missVariables({std::string(declaration), fmt::format("`{} {:.60}`", declaration, withoutSecrets(text))});
        return;
    }
    if (scan::isAmong(declaration, {"local", "declare", "typeset"}))
        m_variables.makeLocal(name);
    const std::string_view rest = std::string_view(text).substr(name.size());
    std::vector<std::string> items = rest.starts_with('+') ? m_variables.itemsOf(name) : std::vector<std::string>();
    if (word.isArray) {
        for (const ShellWord& item : word.items)
            std::ranges::move(m_variables.expand(item, true), std::back_inserter(items));
        m_variables.setArray(name, std::move(items));
    } else if (rest.starts_with('[')) {
        m_variables.set(name, unsureValue(name, "its items are set one by one"));
    } else if (!rest.empty()) {
        m_site.budget->spend(joined(items, " ").size());
        m_variables.set(name, joined(items, " ").append(scan::after(rest, "=")));
    } else if (declaration == "local") {
        m_variables.set(name, "");
    }
    if (declaration == "export")
        m_variables.exportName(name, true);
}

bool ShellScript::readBuiltin(std::span<const std::string> words) {
    const std::string& program = words.front();
    const std::span<const std::string> rest = words.subspan(1);
    const std::string line = joined(rest, " ");
    if (program == "source" || program == ".") {
        if (!rest.empty() && rest.front() != "=")
            readSourced(rest.front());
    } else if (program == "eval") {
        if (!line.starts_with("$(") && !line.starts_with('`'))
            read(line);
        else if (!setsUpTools(line))
            missVariables({"eval", "`eval`"});
    } else if (program == "cd" || program == "pushd") {
        m_hasMoved = m_hasMoved || !scan::holds(line, "dirname") || scan::holds(line, "..");
    } else if (program == "unset") {
        for (const std::string& name : rest)
            m_variables.unset(name);
    } else if (program == "set" && line.starts_with("--")) {
        m_variables.setArray("@", {rest.begin() + 1, rest.end()});
    } else if (program == "set") {
        if (!rest.empty() && (scan::holds(rest.front(), "a") || scan::holds(line, "allexport")))
            m_variables.exportsAll = line.starts_with('-');
    } else if (program == "shift") {
        std::vector<std::string> arguments = m_variables.itemsOf("@");
        for (Count left = parseCount(line).value_or(1); left > 0 && !arguments.empty() && arguments[0] != "$@"; --left)
            arguments.erase(arguments.begin());
        if (m_variables.has("@"))
            m_variables.setArray("@", std::move(arguments));
    } else if (program == "for" || program == "select" || (program == "printf" && line.starts_with("-v "))) {
        const std::string name(scan::leading(
            scan::from(line, line.find_first_not_of(program == "printf" ? "-v " : "( ")), scan::isNameLetter));
        m_variables.set(name, unsureValue(name, program == "printf" ? "printf sets it" : "a loop sets it"));
    } else if (scan::isAmong(program, {"read", "mapfile", "readarray", "getopts"})) {
        for (const std::string& name : rest)
            m_variables.set(name, unsureValue(name, "it is read as the script runs"));
    } else if (program == "let" || program.starts_with("((")) {
        const std::string_view sum = program == "let" ? line : program;
        const std::string name(scan::leading(scan::from(sum, sum.find_first_not_of("( +-")), scan::isNameLetter));
        const std::string_view sign = scan::trimmed(scan::after(sum, name));
        const bool compares = sign.starts_with("==") || sign.find_first_of("<>!") == 0;
        if (!compares && (scan::holds(sign, "=") || scan::holds(sum, "++") || scan::holds(sum, "--")))
            m_variables.set(name, unsureValue(name, "the script works it out"));
    } else {
        return false;
    }
    return true;
}

void ShellScript::readSourced(const std::string& path) {
    if (setsUpTools(path))
        return;
    // A script finds its own folder so.
    const bool isBeside = path.starts_with("$(dirname ") || (path.starts_with("$(cd ") && scan::holds(path, "dirname"));
    const std::string_view below = scan::from(path, path.rfind(")/") + 2);
    const bool isOwnFolder = isBeside && !scan::holds(path.substr(0, path.size() - below.size()), "..");
    const bool isLost = m_hasMoved && !isOwnFolder && !path.starts_with('/');
    if (const auto text = isLost ? std::nullopt : m_site.companion(isOwnFolder ? std::string(below) : path)) {
        m_site.addNote(NoteKind::Remark, fmt::format("The variables of {:.80} are read too.", scan::baseName(path)));
        read(*text);
        return;
    }
    missVariables(missingFile("the sourced file", path));
}

void ShellScript::missVariables(const MissingPart& part) {
    if (m_site.miss(part))
        m_variables.doubtAll(part.what + " may set it");
}

void ShellScript::call(const std::string& name, const Environment& given, std::vector<std::string> arguments) {
    const Function function = m_functions.at(name);
    const std::size_t end = (*function.steps)[function.heading].end;
    bool mayLeaveEarly = false;
    for (std::size_t at = function.heading; at < end; ++at) {
        const ShellStep& step = (*function.steps)[at];
        std::size_t size = 4 + (step.input ? step.input->text.size() : 0);
        for (const ShellWord& word : step.words)
            size += word.start().size() + word.pieces.size() + word.items.size();
        m_site.budget->spend(size);
        mayLeaveEarly = mayLeaveEarly || (at + 1 < end && !step.words.empty() && step.words[0].start() == "return");
    }
    m_functions[name].isCalled = m_functions[name].isRunning = true;
    if (mayLeaveEarly)
        m_variables.openBranch();
    m_variables.openFunction();
    m_variables.makeLocal("@");
    m_variables.setArray("@", std::move(arguments));
    for (const auto& [variable, value] : given)
        m_variables.makeLocal(variable);
    m_variables.setExported(given);
    walk(function.steps, function.heading + 1, end);
    m_variables.close();
    if (mayLeaveEarly)
        m_variables.close();
    m_functions[name].isRunning = false;
}

} // namespace kvatlas
