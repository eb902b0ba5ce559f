#include "document/document.h"
#include "source/options.h"

#include <fmt/core.h>

namespace kvatlas {

using Words = std::vector<std::string>;

SideWords takeSideWords(Words& words) {
    SideWords sides;
    const std::size_t count = words.size();
    sides.before = takeFlagsOption(words, "--before");
    sides.after = takeFlagsOption(words, "--after");
    sides.areGiven = words.size() != count;
    return sides;
}

Comparison openComparison(Words words, const SideWords& sides, const Environment& environment) {
    const std::vector<OpenedSource> sources = openSources(words, words.size());
    if (sources.empty() || sources.size() > 2)
        throw InputError("compare takes two sources, or one with --before \"FLAGS\" and --after \"FLAGS\"");
    OpenedSource before = sources.front();
    OpenedSource after = sources.back();
    if (sources.size() == 1 && before.savedBefore)
        before = {before.savedBefore->scenario, before.savedBefore, std::nullopt, SourceKind::Saved};
    else if (sources.size() == 1 && !sides.areGiven)
        throw InputError(fmt::format("compare needs a second source beside {}, or --before or --after \"FLAGS\"",
                                     before.name.empty() ? "--command" : before.name));

    const auto sideOf = [&](OpenedSource opened, const Words& own) {
        Words all = words;
        all.insert(all.end(), own.begin(), own.end());
        if (const std::optional<std::string> stray = addArguments(opened, all, environment))
            throw InputError(fmt::format("--before and --after take flags, and '{}' is none", *stray));
        return std::make_shared<const Result>(resultOf(std::move(opened)));
    };
    auto first = sideOf(std::move(before), sides.before);
    return compare(std::move(first), sideOf(std::move(after), sides.after));
}

} // namespace kvatlas
