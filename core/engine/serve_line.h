#pragma once

#include <string>
#include <vector>

namespace kvatlas {

/// One flag of `vllm serve`, however it was spelled.
struct ServeFlag {
    std::string name; ///< In full, with dashes, and without "no-".
    std::string path; ///< "a.b" of --hf-overrides.a.b
    std::vector<std::string> values;
    bool negated = false;
    bool isLater = false; ///< Only later releases have it. It does not touch the cache.
    std::string remark;   ///< Set if the meaning is plain, but vLLM would not take this spelling.
    std::size_t firstWord = 0;
    std::size_t wordCount = 1;
};

struct ParsedServeLine {
    std::vector<ServeFlag> flags;
    std::vector<std::string> positionals;
};

/// Parts words as vLLM's parser does. Throws InputError for a flag that is unknown, ambiguous or lacks its value.
[[nodiscard]] ParsedServeLine parseServeLine(const std::vector<std::string>& words);

} // namespace kvatlas
