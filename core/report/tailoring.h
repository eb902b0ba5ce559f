#pragma once

#include "document/path_hider.h"
#include "report/formats.h"
#include "report/outline.h"

// From what was worked out to what its author wants others to read.
namespace kvatlas {

/// Those that --finding accepts, the most severe first, one for each rule.
[[nodiscard]] std::vector<const Finding*> reportableFindings(const Reported& reported);

/// Throws InputError, which lists the rules that there are, if the options name another.
void requireFinding(const Reported& reported, const ReportOptions& options);

[[nodiscard]] Reported withoutPaths(const Reported& reported, PathHider& hider);

/// Cut to the options, and without absolute paths. It owns all that it refers to. Throws InputError.
[[nodiscard]] Outline outlineOf(const Reported& reported, const ReportOptions& options);

/// In the order of their first parts.
[[nodiscard]] std::vector<ReportSection> sectionsOf(const Outline& outline);

} // namespace kvatlas
