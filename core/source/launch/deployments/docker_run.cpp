#include "source/launch/deployments/docker_run.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "source/launch/shell/shell_variables.h"
#include "source/placeholders.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

struct DockerOption {
    std::string name; ///< Without its dashes.
    std::string value;
};

DockerOption takeDockerOption(std::span<const std::string>& words) {
    const std::string& word = words.front();
    words = words.subspan(1);
    DockerOption option{word.substr(0, word.find('=')), std::string(scan::after(word, "="))};
    bool isWhole = scan::holds(word, "=") ||
                   scan::isAmong(word, {"--rm", "--privileged", "--init", "--detach", "--interactive", "--tty",
                                        "--read-only", "--publish-all", "--no-healthcheck", "--oom-kill-disable",
                                        "--replace", "--quiet", "--sig-proxy", "--env-host", "--no-hosts"});
    if (!word.starts_with("--")) {
        // As in -itd, -dp 8000:8000 and -eNAME=value.
        const std::string_view rest = scan::from(word, word.find_first_not_of("-ditPq"));
        const std::string_view value = scan::from(rest, 1);
        option = {fmt::format("-{}", rest.substr(0, 1)), std::string(value.substr(value.starts_with('=') ? 1 : 0))};
        isWhole = rest.size() != 1;
    }
    if (!isWhole && !words.empty()) {
        option.value = words.front();
        words = words.subspan(1);
    }
    option.name.erase(0, option.name.find_first_not_of('-'));
    return option;
}

/// A variable among the options may stand for more of them, or for the image.
bool standsForOptions(std::span<const std::string> words) {
    const std::string_view open = findPlaceholder(words.front());
    if (open.size() != words.front().size() || words.size() < 2)
        return open.empty() && words.front().empty();
    const std::string& next = words[1];
    return OpenValue(open).standsForFlags() ||
           scan::isAmong(next, {"-e", "-v", "-p", "-d", "-it", "--rm", "--gpus", "--name", "--env", "--entrypoint"}) ||
           (!next.starts_with('-') && scan::holds(next, ":") && familyNamedIn(next) != nullptr &&
            !scan::holds(next, " "));
}

void takeVariable(Container& container, const std::string& entry, const Environment& exported) {
    if (const auto assignment = splitAssignment(entry))
        container.setVariable(assignment->first, assignment->second);
    else if (const auto outer = exported.find(entry); outer != exported.end())
        container.setVariable(entry, outer->second);
    else
        container.passVariable(entry);
}

/// Unlike Compose, Docker takes each value as it stands, quotes and all.
void takeVariablesFile(Container& container, const std::string& path, const Environment& exported, const Site& host) {
    const std::optional<std::string> text = host.companion(path);
    if (!text) {
        container.missVariables(missingFile("the --env-file", path));
        return;
    }
    for (const std::string_view line : scan::split(*text, '\n'))
        takeVariable(container, std::string(scan::trimmed(line)), exported);
}

} // namespace

std::optional<Count> devicesIn(std::string_view list) {
    const std::vector<std::string_view> ids = scan::split(list, ',');
    const bool isKnown = !ids.empty() && std::ranges::all_of(ids, [](std::string_view id) {
        return parseCount(scan::trimmed(id)).has_value() || id.starts_with("GPU-");
    });
    return isKnown ? std::optional<Count>(ids.size()) : std::nullopt;
}

Container readDockerRun(std::span<const std::string> words, const Environment& exported, const Site& host) {
    Container container{.site = host.inner()};
    Site& site = container.site;
    site.mounts.clear();
    site.image.clear();
    // The host's variables get in only by name.
    const bool passesSome = std::ranges::any_of(words, [](const std::string& word) {
        return word == "--env-host" || affectsAnyPlan(word.substr(word.starts_with("--env=") ? 6 : 0));
    });
    for (MissingPart& part : site.missing)
        part.staysOnHost = !passesSome;
    std::vector<std::string> variables;
    bool seesAllCards = false;
    while (!words.empty() && (words.front().starts_with('-') || standsForOptions(words))) {
        if (!words.front().starts_with('-')) {
            const OpenValue open(words.front());
            if (!open.name.empty() && (open.flags.empty() || std::ranges::count(open.flags, "-e") > 0))
                site.miss({assumedName(words.front()), fmt::format("what {:.60} gives the container", open.name)});
            seesAllCards = true;
            words = words.subspan(1);
            continue;
        }
        const auto [option, value] = takeDockerOption(words);
        if (option == "e" || option == "env") {
            variables.push_back(value);
        } else if (option == "env-file") {
            takeVariablesFile(container, value, exported, host);
        } else if (option == "v" || option == "volume") {
            site.addMount(value);
        } else if (option == "entrypoint") {
            container.entrypoint = value.empty() ? std::vector<std::string>() : std::vector{value};
        } else if (option == "name") {
            site.addName(value);
        } else if (option == "gpus") {
            const std::string cards = scan::replaced(value, "\"", "");
            site.cards.count = cards.starts_with("device=") ? devicesIn(scan::after(cards, "=")) : parseCount(cards);
            site.cards.signs.insert("nvidia.com/gpu");
        } else if (option == "device") {
            site.cards.signs.insert(value.substr(0, 60));
        }
        seesAllCards = seesAllCards || option == "privileged";
    }
    if (seesAllCards)
        site.cards.count.reset();
    // These win over a file's, wherever they stand.
    for (const std::string& entry : variables)
        takeVariable(container, entry, exported);
    if (!words.empty()) {
        site.image = words.front();
        container.arguments.assign(words.begin() + 1, words.end());
    }
    return container;
}

} // namespace kvatlas
