#include "source/launch/launch_finder.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "source/launch/deployments/docker_run.h"
#include "source/launch/deployments/dockerfile.h"
#include "source/launch/deployments/image_start.h"
#include "source/launch/deployments/manifest.h"
#include "source/launch/python/python_call.h"
#include "source/launch/shell/programs.h"
#include "source/launch/shell/shell_script.h"
#include "source/launch/shell/written_files.h"
#include "source/launch/text_blocks.h"
#include "source/placeholders.h"

#include <cstdlib>
#include <fmt/core.h>
#include <span>

namespace kvatlas {
namespace {

using WordSpan = std::span<const std::string>;

constexpr int maxShellDepth = 8;
constexpr std::size_t maxLaunches = 64;

class LaunchFinder {
public:
    explicit LaunchFinder(const std::string& origin) : m_origin(origin) {}

    FoundLaunches found;

    /// A README's blocks are typed one after another, in one shell.
    void readDocument(std::string_view text, Site site) {
        std::vector<std::string> blocks = codeBlocks(text);
        const bool isMarkdown = std::ranges::any_of(blocks, [](const std::string& block) {
            return familyNamedIn(block) != nullptr || isManifest(block) || isPythonLaunch(block);
        });
        if (!isMarkdown)
            blocks = {isManifest(text) ? std::string(text) : scan::replaced(text, "```", "")};
        ShellVariables variables = hostVariables(site);
        for (const std::string& block : blocks) {
            const bool matters = !isMarkdown || familyNamedIn(block) != nullptr || scan::holds(block, "--model");
            try {
                readText(block, site, variables);
            } catch (const InputError& error) {
                if (matters)
                    addFault(error, isMarkdown ? "a block of code" : "");
                m_depth = 0;
            }
        }
    }

private:
    static ShellVariables hostVariables(const Site& site) {
        ShellVariables variables(site.budget);
        const char* home = std::getenv("HOME");
        variables.setExported({{"PWD", "."}, {"HOME", home != nullptr ? home : "~"}});
        return variables;
    }

    void addUnread(std::string reason) {
        if (found.unread.size() < maxLaunches)
            found.unread.push_back(std::move(reason));
    }

    /// Its lines count from the start of the part.
    void addFault(const InputError& error, std::string_view part) {
        const std::string_view message = error.what();
        const std::string where = part.empty() ? m_origin : fmt::format("{}: {}", m_origin, part);
        addUnread(message.starts_with(m_origin + ' ') ? where + std::string(message.substr(m_origin.size()))
                                                      : fmt::format("{}: {}", where, message));
    }

    void readText(std::string_view text, Site& site, ShellVariables& variables) {
        const std::size_t count = found.launches.size();
        if (isDockerfile(text)) {
            readContainer(readDockerfile(text, site));
        } else if (const std::optional<std::string> script = scriptOfUnit(text)) {
            Site service = site.inner();
            service.isContained = true;
            ShellVariables own(site.budget);
            readScript(*script, service, own);
        } else if (isManifest(text) && !scan::holds(text, "\nimport ") && !text.starts_with("import ") &&
                   !text.starts_with("from ")) {
            for (Container& container : containersOf(parseManifest(text, m_origin), site, m_origin))
                readContainer(std::move(container));
        } else {
            if (!opensHereDocument(text) || m_origin.ends_with(".py"))
                readPython(text, site, {});
            if (found.launches.size() == count)
                readScript(text, site, variables);
        }
    }

    void readPython(std::string_view text, const Site& site, const Environment& environment) {
        if (!isPythonLaunch(text))
            return;
        for (Launch& launch : findPythonLaunches(text, site)) {
            launch.environment.insert(environment.begin(), environment.end());
            if (found.launches.size() < maxLaunches)
                found.launches.push_back(std::move(launch));
        }
    }

    void readScript(std::string_view text, Site& site, ShellVariables& variables) {
        if (m_depth >= maxShellDepth)
            return;
        if (m_depth++ > 0)
            site.budget->spend(text.size() / 2 + 64);
        const std::size_t count = found.launches.size();
        ShellScript script(variables, site,
                           [&](const ShellCommand& command) { readScriptCommand(command, site, variables); });
        script.read(text);
        if (found.launches.size() == count)
            script.readUncalledFunctions();
        --m_depth;
    }

    /// The site of a command's child, which takes over what the script has learnt so far.
    static Site siteOf(const ShellCommand& command, const Site& site, const ShellVariables& variables) {
        Site inner = site.inner();
        inner.defaulted.insert(variables.defaulted.begin(), variables.defaulted.end());
        if (command.dropped)
            inner.dropped = command.dropped;
        return inner;
    }

    void readScriptCommand(const ShellCommand& command, Site& site, ShellVariables& variables) {
        const std::size_t count = found.launches.size();
        readCommand(command, site, variables);
        if (found.launches.size() == count && !command.words.empty())
            m_written.run(command.words, found.launches);
    }

    /// `site` keeps the last image or package that was named, for a launch that is typed inside it later.
    void readCommand(const ShellCommand& command, Site& site, ShellVariables& variables) {
        const WordSpan words = command.words;
        if (words.empty() || found.launches.size() >= maxLaunches)
            return;
        // What the script has written is no longer known once it is changed.
        if (!command.output.empty() || words.front() == "sed")
            site.files.erase(std::string(scan::baseName(command.output.empty() ? words.back() : command.output)));
        Environment given;
        std::vector<std::string> removed;
        bool inherits = true;
        bool takesScript = false;
        const auto child = [&] {
            ShellVariables own = inherits ? variables.inherited() : ShellVariables(site.budget);
            for (const std::string& name : removed)
                own.unset(name);
            own.setExported(given);
            return std::pair(siteOf(command, site, variables), std::move(own));
        };
        for (std::size_t at = 0; at < words.size() && !onlyMentions(words.front()); ++at) {
            const std::string& word = words[at];
            const WordSpan rest = words.subspan(at + 1);
            for (const EngineFamily* family : engineFamilies()) {
                if (const std::optional<std::size_t> skipped = family->launcher().argumentsAt(words.subspan(at))) {
                    auto [inner, own] = child();
                    inner.isContained = inner.isContained || !inherits;
                    noteUnexported(inner, variables, given, *family);
                    addLaunch(*family, words.subspan(at + *skipped), std::move(inner), own.exported());
                    return;
                }
            }
            if (scan::isAmong(programIn(word), {"docker", "podman", "nerdctl"}) && rest.size() > 1) {
                if (auto [inner, own] = child(); readDocker(rest, inner, own.exported(), site, variables))
                    return;
            } else if (isShell(word) || (site.isContained && at == given.size() && scan::holds(word, "/")) ||
                       (word.ends_with(".sh") && !onlyHandlesFiles(words))) {
                if (auto [inner, own] = child();
                    readShell(isShell(word) ? rest : words.subspan(at), command, inner, own))
                    return;
            } else if (const std::optional<std::string> pinned = pinnedEngine(word)) {
                site.image = *pinned;
            } else if ((takesScript || at == 0) && familyNamedIn(word) != nullptr && scan::holds(word, " ") &&
                       (takesScript || !splitAssignment(word))) {
                auto [inner, own] = child();
                readScript(word.starts_with("--") ? scan::after(word, "=") : word, inner, own);
            } else if (const auto assignment = splitAssignment(word)) {
                given.insert_or_assign(assignment->first, assignment->second);
            }
            takeBuildTarget(site.cards, word);
            takesScript = takesScript || runsScripts(word);
            const WithheldVariables withheld = withheldBy(words.subspan(at));
            inherits = inherits && !withheld.areAll;
            std::ranges::copy(withheld.names, std::back_inserter(removed));
            std::erase_if(given, [&](const auto& each) {
                return withheld.areAll || std::ranges::count(withheld.names, each.first) > 0;
            });
            if (word == "ray" || scan::holdsAny(scan::baseName(word), {"multi-node", "run_cluster"}))
                site.cards.hasOtherNodes = true;
        }
        if (command.input)
            readInput(command, site, variables);
    }

    /// A here-document is a manifest, a program, a file for later, or a usage that is only printed.
    void readInput(const ShellCommand& command, Site& site, const ShellVariables& variables) {
        const std::string& text = *command.input;
        const bool isTee = std::ranges::count(command.words, "tee") > 0;
        const std::string& file = isTee ? command.words.back() : command.output;
        if (!file.empty() && !command.appends)
            site.files[std::string(scan::baseName(file))] = std::make_shared<const std::string>(text);
        const bool isUsed = !file.empty() || command.isPiped || !scan::isAmong(command.words.front(), {"cat", ":"});
        if (!isUsed || m_depth >= maxShellDepth || (familyNamedIn(text) == nullptr && !isManifest(text)))
            return;
        Site inner = siteOf(command, site, variables);
        ShellVariables own = variables.inherited();
        site.budget->spend(text.size() / 2);
        const int depth = m_depth++;
        const std::size_t count = found.launches.size();
        try {
            if (programIn(command.words.front()).starts_with("python") || file.ends_with(".py"))
                readPython(text, inner, own.exported());
            else if (!file.ends_with(".md") && !file.ends_with(".txt") && !file.ends_with(".json"))
                readText(text, inner, own);
        } catch (const InputError& error) {
            addFault(error, "a here-document");
        }
        m_depth = depth;
        // The file of a program that reads the text itself is only its log.
        if (!file.empty() && !command.isPiped &&
            (isTee || command.words.front() == "cat" || command.words.back() == "cat"))
            m_written.write(file, command.appends || std::ranges::count(command.words, "-a") > 0, found.launches,
                            count);
    }

    /// `words` follow the shell's name, or begin with a script's. False if there is nothing to read.
    bool readShell(WordSpan words, const ShellCommand& command, Site& site, ShellVariables& variables) {
        bool hasScript = false;
        for (; !words.empty() && words.front().starts_with('-'); words = words.subspan(1)) {
            const std::string& option = words.front();
            hasScript = hasScript || (!option.starts_with("--") && scan::holds(option, "c"));
            if (!option.starts_with("--") && option.ends_with('o') && words.size() > 1)
                words = words.subspan(1);
        }
        const bool isOwnFile =
            !words.empty() && (site.isContained || site.files.contains(std::string(scan::baseName(words.front()))));
        const std::optional<std::string> script = words.empty() ? command.input
                                                  : hasScript   ? words.front()
                                                  : isOwnFile   ? site.companion(words.front())
                                                                : std::nullopt;
        if (!script ||
            (!hasScript && !words.empty() && !words.front().ends_with(".sh") && !script->starts_with("#!/bin/")))
            return false;
        // After -c, the first word that follows the script is its $0.
        const WordSpan arguments = words.subspan(std::min<std::size_t>(words.size(), hasScript ? 2 : 1));
        variables.setArray("@", {arguments.begin(), arguments.end()});
        if (words.size() > 1 && !scan::holdsAny(*script, {"$@", "${@", "$*", "${*", "$1", "${1", "$0"})) {
            site.dropped = {.cause = "they follow a script that does not use \"$@\"",
                            .names = flagNamesIn(joined(words.subspan(1), " "))};
        }
        readScript(*script, site, variables);
        return true;
    }

    /// False for a command of Docker's that starts nothing.
    bool readDocker(WordSpan words, const Site& inner, const Environment& exported, Site& site,
                    ShellVariables& variables) {
        words = words.subspan(words.front() == "container" ? 1 : 0);
        if (!scan::isAmong(words.front(), {"run", "create", "exec"}))
            return false;
        Container container = readDockerRun(words.subspan(1), exported, inner);
        if (words.front() == "exec") {
            container.entrypoint.emplace();
            container.site.image = site.image;
            container.site.cards.hasOtherNodes = true;
            container.environment.insert(m_openContainer.begin(), m_openContainer.end());
        }
        const std::size_t count = found.launches.size();
        const Container opened = container;
        readContainer(std::move(container));
        if (found.launches.size() > count || words.front() == "exec" || familyOfImage(opened.site.image) == nullptr)
            return true;
        site.image = opened.site.image;
        site.cards.signs = opened.site.cards.signs;
        m_openContainer = opened.environment;
        // What follows is typed at its prompt.
        const WordSpan start = opened.arguments.empty() && opened.entrypoint ? *opened.entrypoint : opened.arguments;
        if (start.size() == 1 && isShell(start.front())) {
            site.isContained = true;
            site.mounts = opened.site.mounts;
            variables.setExported(opened.environment);
        }
        return true;
    }

    void readContainer(Container container) {
        Site& site = container.site;
        site.isContained = true;
        ShellVariables variables(site.budget);
        if (!container.unseenVariables.empty())
            variables.doubtAll(container.unseenVariables + " may set it");
        variables.setExported(container.environment);
        ShellCommand command{.words = container.entrypoint.value_or(std::vector<std::string>())};
        const bool runsImage = !container.entrypoint || (!command.words.empty() && command.words[0].starts_with('-'));
        std::ranges::copy(container.arguments, std::back_inserter(command.words));
        const std::size_t count = found.launches.size();
        readCommand(command, site, variables);

        const WordSpan words = command.words;
        if (const EngineFamily* family =
                found.launches.size() == count && runsImage ? familyStartedBy(container, words) : nullptr)
            addLaunch(*family, words.subspan(words.front() == "serve" ? 1 : 0), site, container.environment);
        // Such a container is given its model and flags when it is run.
        const auto bare =
            std::remove_if(found.launches.begin() + static_cast<std::ptrdiff_t>(count), found.launches.end(),
                           [](const Launch& launch) { return launch.words.empty() && launch.site.model.empty(); });
        const bool isBare = words.empty() || bare != found.launches.end();
        found.launches.erase(bare, found.launches.end());
        for (Launch& launch : std::span(found.launches).subspan(count)) {
            launch.obstacle = container.obstacle.empty() ? launch.obstacle : container.obstacle;
            noteUnusedFlags(launch, container.environment);
        }
        if (const std::string reason =
                found.launches.size() > count ? "" : whyNoServer(container, isBare ? WordSpan() : words);
            !reason.empty())
            addUnread(fmt::format("{}: {}", m_origin, reason));
    }

    static void noteUnexported(Site& site, const ShellVariables& variables, const Environment& given,
                               const EngineFamily& family) {
        for (const std::string& name : variables.unexportedNames()) {
            if (family.flags().affectsPlan(name) && !given.contains(name)) {
                site.addNote(
                    NoteKind::Unmodelled,
                    fmt::format("{} is set but not exported, so the server does not get it, and it is not counted.",
                                name));
            }
        }
    }

    void addLaunch(const EngineFamily& family, WordSpan words, Site site, Environment environment) {
        if (found.launches.size() >= maxLaunches || std::ranges::any_of(words, [](const std::string& word) {
                return word.starts_with("--help") || word == "-h";
            }))
            return;
        found.launches.push_back({.family = &family,
                                  .words = {words.begin(), words.end()},
                                  .environment = std::move(environment),
                                  .site = std::move(site)});
    }

    const std::string& m_origin;
    Environment m_openContainer; ///< The variables of the last container that started no server.
    WrittenFiles m_written;
    int m_depth = 0;
};

} // namespace

FoundLaunches findLaunches(std::string_view text, const std::string& origin, const SourceHints& hints) {
    LaunchFinder finder(origin);
    finder.readDocument(text, {.folder = hints.folder, .assumed = &hints.assumed});
    // Root's prompt looks like a comment.
    const std::string_view start = scan::trimmed(text);
    if (finder.found.launches.empty() && finder.found.unread.empty() &&
        (start.starts_with("# ") || scan::after(start, "\n").starts_with("# ")) && !start.starts_with("#!") &&
        !isManifest(text)) {
        Site site{.folder = hints.folder, .assumed = &hints.assumed};
        site.addNote(NoteKind::Unmodelled,
                     "The only command follows a #, which is read as a root shell's prompt and not as a comment.");
        finder.readDocument(scan::replaced(fmt::format("\n{}", text), "\n# ", "\n$ "), std::move(site));
        finder.found.unread.clear();
    }
    return std::move(finder.found);
}

} // namespace kvatlas
