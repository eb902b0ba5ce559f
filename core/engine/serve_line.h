#pragma once

#include "base/release.h"

#include <string>
#include <vector>

namespace kvatlas {

/// One flag of `vllm serve`, however it was spelled.
struct ServeFlag {
    std::string name; ///< In full, with dashes, and without "no-".
    std::string path; ///< "a.b" of --hf-overrides.a.b
    std::vector<std::string> values;
    bool negated = false;
    std::string remark; ///< Set if the meaning is plain, but vLLM would not take this spelling.
    std::size_t firstWord = 0;
    std::size_t wordCount = 1;
};

struct ParsedServeLine {
    std::vector<ServeFlag> flags;
    std::vector<std::string> positionals;
};

/// Parts words as vLLM's parser does. Throws InputError for a flag that is unknown, ambiguous or lacks its value.
[[nodiscard]] ParsedServeLine parseServeLine(const std::vector<std::string>& words);

/// Empty if the release has the flag, or else a remark that it is skipped. Throws InputError instead for a flag that
/// would change the cache.
[[nodiscard]] std::string checkReleaseHas(const std::string& name, Release release);

} // namespace kvatlas
