#pragma once

#include "base/release.h"
#include "plan/family/serve_line.h"

#include <functional>

// Flags that some release of an engine takes, and the one in use does not.
namespace kvatlas {

class Worksheet;

/// The releases that have a flag, a spelling or a value.
struct FlagLifetime {
    Release since;
    std::optional<Release> until; ///< The first without it.

    [[nodiscard]] bool covers(Release release) const { return release >= since && (!until || release < *until); }
};

struct RejectedFlag {
    std::string name;  ///< In full.
    std::string fault; ///< "has no --swap-space: it was removed in 0.18.0"
    std::string advice;
    bool isMisspelt = false; ///< The release has the flag under another spelling, so the plan still follows it.
};

/// A flag that the release takes, but not as it was written.
[[nodiscard]] RejectedFlag misspelt(const ServeFlag& flag, std::string fault);
/// An abbreviation of all these spellings.
[[nodiscard]] RejectedFlag ambiguous(const ServeFlag& flag, std::span<const std::string> spellings);

/// Refuses the first as `flag_rejected`, and remarks on any others. `release` is as in "vLLM 0.36.0".
void refuseRejectedFlag(const RejectedFlag& flag, std::string_view release, Worksheet& sheet);
/// In place of that, for an `engine` that only has the rules of `release`, and whose own parser is not known.
void warnOfRejectedFlag(const RejectedFlag& flag, std::string_view release, std::string_view engine, Worksheet& sheet);

/// Leaves out the `flags` that are rejected, and writes in full those that are only misspelt.
[[nodiscard]] std::vector<std::string>
withoutRejected(std::vector<std::string> words, const std::vector<ServeFlag>& flags,
                const std::function<std::optional<RejectedFlag>(const ServeFlag&)>& rejectionOf);

} // namespace kvatlas
