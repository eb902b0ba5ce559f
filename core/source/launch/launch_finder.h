#pragma once

#include "source/launch/site.h"
#include "source/source_hints.h"

namespace kvatlas {

struct FoundLaunches {
    std::vector<Launch> launches;    ///< In the text's order.
    std::vector<std::string> unread; ///< For each part that may start an engine but cannot be read, the reason.
};

/// Of a command, a script, a program, a README or a deployment. The hints must outlive them. Throws InputError.
[[nodiscard]] FoundLaunches findLaunches(std::string_view text, const std::string& origin, const SourceHints& hints);

} // namespace kvatlas
