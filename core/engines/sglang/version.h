#pragma once

#include "base/release.h"

#include <set>
#include <span>
#include <string>
#include <vector>

namespace kvatlas::sglang {

/// A release is the set of those that it has taken up.
enum class Change {
#define KVATLAS_CHANGE(name, since, file, description) name,
#include "engines/sglang/changes.def"
#undef KVATLAS_CHANGE
};

/// A row of changes.def.
struct ChangeRow {
    Change change;
    std::string_view identifier;
    std::string_view since;
    std::string_view file;
    std::string_view description;
};

[[nodiscard]] std::span<const ChangeRow> changeRows();

/// One release of SGLang.
struct Version {
    std::string name; ///< "sglang-1.0.1"
    std::string description;
    std::string caveat;         ///< Set if no run of this release has been compared.
    bool hasKnownParser = true; ///< If not, it may have flags that no known release has, and lack others.
    Release release;            ///< Rules ask `has`, and never compare this.
    std::set<Change> changes;

    [[nodiscard]] bool has(Change change) const { return changes.contains(change); }
};

/// Those that are verified, the default first.
[[nodiscard]] const std::vector<Version>& listedVersions();

/// By exact or bare name. Throws InputError.
[[nodiscard]] Version findVersion(std::string_view name);

/// The name for --engine of a release, as an image's tag or a server gives it. Nothing if its rules are not known.
[[nodiscard]] std::optional<std::string> engineNamed(std::string_view version);

} // namespace kvatlas::sglang
