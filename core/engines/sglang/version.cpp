#include "engines/sglang/version.h"

#include "base/errors.h"
#include "plan/family/releases.h"

#include <array>
#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

constexpr std::string_view namePrefix = "sglang-";

/// Those with answers in tests/goldens, the newest first.
constexpr std::array<std::pair<Release, std::string_view>, 2> verifiedReleases = {{
    {{1, 0, 1}, "fixed pools, for Gemma's windows too"},
    {{0, 5, 23}, "fixed pools for full attention, windows and state"},
}};

// By their sources, the budget, the plain pool and the window ratio are as modelled from the first of these, the
// state ratio and the reserve from the second, and a request's state slots from the third.
constexpr Release firstWithBudget{0, 5, 2};
constexpr Release firstWithReserve{0, 5, 6};
constexpr Release firstWithFiveSlots{0, 5, 16};

std::string_view knownDifferences(Release release) {
    if (release < firstWithReserve)
        return " Its default fraction and its state pool follow other rules.";
    return release < firstWithFiveSlots ? " It may give a request fewer state slots." : "";
}

Version unlistedVersion(std::string_view name) {
    const std::string_view number = name.substr(std::min(namePrefix.size(), name.size()));
    const Version& newest = listedVersions().front();
    const Version& oldest = listedVersions().back();
    if (number.find("dev") != std::string_view::npos) {
        throw InputError(fmt::format("--engine: \"{:.80}\" is a development build, so its rules are unknown. Name the "
                                     "release nearest to its commit, as in {}",
                                     name, newest.name));
    }
    const std::optional<Release> release = name.starts_with(namePrefix) ? releaseOfVersion(number) : std::nullopt;
    if (!release) {
        throw InputError(fmt::format("--engine: expected sglang, {}, {} or another sglang-X.Y.Z, not \"{:.80}\"",
                                     newest.name, oldest.name, name));
    }
    if (*release < firstWithBudget) {
        throw InputError(
            fmt::format("--engine: the rules of SGLang {} are not known; those from {} on are. For a rough "
                        "answer, give --engine sglang-{}",
                        number, toText(firstWithBudget), toText(firstWithBudget)));
    }
    Version version = release->major < newest.release.major ? oldest : newest;
    version.name = name;
    version.hasKnownParser = false;
    version.caveat = fmt::format("SGLang {} is unverified: these are the rules of {}, the nearest release that is.{}",
                                 number, toText(version.release), knownDifferences(*release));
    return version;
}

} // namespace

std::span<const ChangeRow> changeRows() {
    static constexpr auto rows = std::to_array<ChangeRow>({
#define KVATLAS_CHANGE(name, since, file, description) {Change::name, #name, since, file, description},
#include "engines/sglang/changes.def"
#undef KVATLAS_CHANGE
    });
    return rows;
}

const std::vector<Version>& listedVersions() {
    static const std::vector<Version> all = [] {
        std::vector<Version> versions;
        for (const auto& [release, trait] : verifiedReleases) {
            Version& version = versions.emplace_back();
            version.name = fmt::format("{}{}", namePrefix, toText(release));
            version.description = fmt::format("SGLang {}: {}", toText(release), trait);
            version.release = release;
            for (const ChangeRow& row : changeRows()) {
                if (parseRelease(row.since) <= release)
                    version.changes.insert(row.change);
            }
        }
        return versions;
    }();
    return all;
}

Version findVersion(std::string_view name) {
    for (const Version& version : listedVersions()) {
        if (name == version.name || name == "sglang")
            return version;
    }
    return unlistedVersion(name);
}

std::optional<std::string> engineNamed(std::string_view version) try {
    return findVersion(fmt::format("{}{}", namePrefix, version.substr(0, version.find('+')))).name;
} catch (const InputError&) {
    return std::nullopt;
}

} // namespace kvatlas::sglang
