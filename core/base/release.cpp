#include "base/release.h"

#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas {

std::string toText(Release release) {
    return fmt::format("{}.{}.{}", release.major, release.minor, release.patch);
}

std::optional<Release> parseRelease(std::string_view text) {
    constexpr Count largestPart = 9999;
    Release release;
    for (int* part : {&release.major, &release.minor, &release.patch}) {
        const bool isLast = part == &release.patch;
        const std::size_t end = isLast ? text.size() : text.find('.');
        const std::optional<Count> number = parseCount(text.substr(0, end));
        if (end == std::string_view::npos || !number || *number > largestPart)
            return std::nullopt;
        *part = static_cast<int>(*number);
        text.remove_prefix(isLast ? end : end + 1);
    }
    return release;
}

} // namespace kvatlas
