#pragma once

#include "base/scan.h"

#include <span>

// What the other programs of a script do with a server's command.
namespace kvatlas {

[[nodiscard]] inline bool isShell(std::string_view word) {
    return scan::isAmong(scan::baseName(word), {"bash", "sh", "zsh", "dash", "ash"});
}

/// Of a command that may name a server without starting it.
[[nodiscard]] inline bool onlyMentions(std::string_view program) {
    return scan::isAmong(program, {"echo", "printf", "grep", "pgrep", "pkill", "killall", "alias", "cp", "mv", "ls",
                                   "sed", "cat", "patch", "test", "[", "[[", "trap", "git"});
}

/// Of a program that takes a command as one word. The last is a key in the YAML of some other tool.
[[nodiscard]] inline bool runsScripts(std::string_view word) {
    return scan::isAmong(scan::baseName(word), {"ssh", "tmux", "screen", "su", "runuser", "sbatch", "srun", "script",
                                                "flock", "pdsh", "gcloud", "pm2", "sky"}) ||
           word.ends_with(':');
}

/// The caller's variables that a program does not hand on to the command which it starts.
struct WithheldVariables {
    bool areAll = false;
    std::vector<std::string> names;
};

/// `words` begin at the program. sudo is taken to have its usual env_reset.
[[nodiscard]] inline WithheldVariables withheldBy(std::span<const std::string> words) {
    const std::string_view program = scan::baseName(words.front());
    WithheldVariables withheld{.areAll = scan::isAmong(program, {"ssh", "kubectl", "oc", "sudo"})};
    if (program != "env" && program != "sudo")
        return withheld;
    for (std::size_t at = 1; at < words.size() && words[at].starts_with('-'); ++at) {
        const std::string_view option = words[at];
        const bool isLong = option.starts_with("--");
        const bool isValueNext =
            scan::isAmong(option, {"-u", "--unset", "--user", "-g", "-C"}) && at + 1 < words.size();
        const std::string_view value = isValueNext ? std::string_view(words[++at])
                                       : isLong    ? scan::after(option, "=")
                                                   : scan::from(option, 2);
        if (program == "sudo" && (isLong ? option.starts_with("--preserve-env") : scan::holds(option, "E")))
            withheld.areAll = false;
        else if (program == "env" && scan::isAmong(option, {"-", "-i", "--ignore-environment"}))
            withheld.areAll = true;
        else if (program == "env" && option.starts_with(isLong ? "--unset" : "-u"))
            withheld.names.emplace_back(value);
    }
    return withheld;
}

/// Of a command that may name a file without running it. It has at least one word.
[[nodiscard]] inline bool onlyHandlesFiles(std::span<const std::string> words) {
    const std::string& program = words[words.size() > 1 && words.front() == "sudo" ? 1 : 0];
    return onlyMentions(program) ||
           scan::isAmong(program, {"chmod", "chown", "rm", "tee", "touch", "ln", "install", "scp", "rsync", "mkdir",
                                   "head", "less", "shellcheck", "dos2unix"});
}

} // namespace kvatlas
