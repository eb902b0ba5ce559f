#pragma once

#include "engines/sglang/version.h"
#include "plan/family/rejected_flags.h"
#include "plan/worksheet.h"

namespace kvatlas::sglang {

[[nodiscard]] std::optional<RejectedFlag> rejectionOf(const ServeFlag& flag, const Version& version);

/// The flags that a plan follows: without those that the release lacks or whose value it lacks. Throws InputError for a
/// value that is among no release's choices, so a reader need not check those.
[[nodiscard]] std::vector<ServeFlag> followedFlags(const std::vector<std::string>& words, const Version& version);

/// Refuses as `flag_rejected` what only another release takes; it only warns if this release's parser is not known, and
/// of flags that no known release has.
void refuseRejectedFlags(const std::vector<std::string>& words, const Version& version, Worksheet& sheet);

/// Leaves out what followedFlags does, and writes in full any flag whose spelling the release rejects.
[[nodiscard]] std::vector<std::string> withoutRejectedFlags(const std::vector<std::string>& words,
                                                            const Version& version);

} // namespace kvatlas::sglang
