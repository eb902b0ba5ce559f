#pragma once

#include "document/json_writer.h"
#include "pipeline/replay/replay_report.h"

// A saved file's "replay".
namespace kvatlas::json {

/// The totals that even a brief replay has.
[[nodiscard]] Output fromReplayTotals(const Replay& replay);
[[nodiscard]] Output fromReplay(const ReplayReport& report);

/// Throws InputError.
[[nodiscard]] std::shared_ptr<const ReplayReport> toReplay(const JsonValue& saved);

} // namespace kvatlas::json
