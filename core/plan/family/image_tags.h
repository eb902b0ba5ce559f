#pragma once

#include "base/scan.h"
#include "plan/family/engine_launcher.h"

#include <fmt/core.h>

namespace kvatlas {

/// Whether the image's tags are the versions of whoever packs the engine in it, and not the engine's.
[[nodiscard]] inline bool hasOwnVersions(std::string_view image) {
    return std::ranges::any_of(
        std::initializer_list<std::string_view>{"nvcr.io/", "ai-dynamo/", "lmcache/", "rhaiis/", "modh/", "opea/"},
        [&](std::string_view maker) { return scan::holds(image, maker); });
}

/// For such an image. `bareName` is the engine's name without a release.
[[nodiscard]] inline ImageContents contentsOfUnknownRelease(std::string_view image, std::string_view bareName) {
    return {
        std::string(bareName),
        {{NoteKind::Unmodelled, fmt::format("The tag of {:.100} does not tell the engine's release, so the newest is "
                                            "assumed. Name it with --engine.",
                                            image)}}};
}

/// "0.11.0" of "v0.11.0-cu129"
[[nodiscard]] inline std::string_view versionInTag(std::string_view tag) {
    tag = scan::from(tag, tag.starts_with('v') ? 1 : 0);
    return tag.substr(0, tag.find_first_of("-_"));
}

/// `engine` is that of `version`, if its rules are known. If not, `bareName` stands in, which means `newest`.
[[nodiscard]] inline ImageContents contentsOfRelease(std::string_view image, std::string_view version,
                                                     const std::optional<std::string>& engine,
                                                     std::string_view bareName, std::string_view newest) {
    ImageContents contents{engine.value_or(std::string(bareName))};
    if (engine) {
        contents.notes.push_back(
            {NoteKind::Remark, fmt::format("The command names {:.100}, so the engine is {}.", image, *engine)});
    } else if (!version.empty() && scan::isDigit(version.front())) {
        contents.notes.push_back(
            {NoteKind::Unmodelled, fmt::format("The rules of {:.100} are not known, so those of {} are used. Name the "
                                               "nearest release with --engine.",
                                               image, newest)});
    }
    return contents;
}

} // namespace kvatlas
