#pragma once

#include "base/bytes.h"
#include "base/names.h"

#include <optional>
#include <string>
#include <vector>

namespace kvatlas {

/// What an author may keep or leave out. The verdict and its warnings are in every report.
enum class ReportSection {
    Summary,
    Findings,
    Changes,
    Advice,
    Transfer,
    Replay,
    Map,
    Strides,
    Sharing,
    Capacity,
    Arithmetic,
    PyTorch,
    Notes,
    Command
};

constexpr Names<14> namesOf(ReportSection /*tag*/) {
    return {"summary", "findings", "changes",  "advice",     "transfer", "replay", "map",
            "strides", "sharing",  "capacity", "arithmetic", "pytorch",  "notes",  "command"};
}

/// What the author of a report chooses.
struct ReportOptions {
    std::string title; ///< Empty for the model's name.
    std::string note;
    std::vector<ReportSection> sections; ///< Empty for all.
    std::string finding;                 ///< A rule: the report is one page on that finding alone.
    bool onePage = false;
    bool explain = false;          ///< Text holds every part, at any length.
    std::optional<ByteRange> zoom; ///< The bytes of each buffer that the map shows.
};

// They leave room on one page for what it is about.
inline constexpr std::size_t longestReportTitle = 200;
inline constexpr std::size_t longestReportNote = 2000;

[[nodiscard]] std::string_view titleOf(ReportSection section);
[[nodiscard]] std::string sectionsText(const std::vector<ReportSection>& sections, std::string_view separator);

/// Removes them from the words. Throws InputError.
[[nodiscard]] ReportOptions takeReportOptions(std::vector<std::string>& words);
/// The words that give them again.
[[nodiscard]] std::vector<std::string> reportWords(const ReportOptions& options);

} // namespace kvatlas
