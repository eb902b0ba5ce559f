#pragma once

#include "source/open/saved_file.h"
#include "source/source_hints.h"
#include "source/workload/workload_settings.h"

// Every source is told by its content. Everything here throws InputError.
namespace kvatlas {

enum class SourceKind { Model, Sample, Saved, Launch, Log, Server, Recording, Proposal };

struct OpenedSource {
    SourceKind kind = SourceKind::Model;
    Scenario scenario;
    Observation observation;
    std::optional<SavedResult> saved;         ///< What a saved file recorded, whatever the rules would give today.
    std::optional<SavedResult> savedBefore;   ///< The earlier side of a saved comparison; `saved` is the later.
    std::string name;                         ///< As it was given; empty for pasted text.
    std::optional<Scenario> peer;             ///< The second launch of a pair that the hints asked for.
    std::optional<WorkloadSettings> workload; ///< A sample's, or that of a saved replay.
};

/// Opens a file, a folder, a Hub id, a server's address, "sample:NAME", or "-" for standard input.
[[nodiscard]] OpenedSource openSource(const std::string& source, SourceHints hints = {});

/// Nothing if the bytes are no source. `file` is empty if they come from none. No server is asked.
[[nodiscard]] std::optional<OpenedSource> openContent(std::string bytes, const std::string& origin,
                                                      const std::filesystem::path& file, const SourceHints& hints);

/// One result of a saved file as a source of its own.
[[nodiscard]] OpenedSource openSaved(SavedResult saved);

} // namespace kvatlas
