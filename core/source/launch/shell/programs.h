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

/// Of a command that may name a file without running it. It has at least one word.
[[nodiscard]] inline bool onlyHandlesFiles(std::span<const std::string> words) {
    const std::string& program = words[words.size() > 1 && words.front() == "sudo" ? 1 : 0];
    return onlyMentions(program) ||
           scan::isAmong(program, {"chmod", "chown", "rm", "tee", "touch", "ln", "install", "scp", "rsync", "mkdir",
                                   "head", "less", "shellcheck", "dos2unix"});
}

} // namespace kvatlas
