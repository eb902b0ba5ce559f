#pragma once

#include "analysis/finding.h"
#include "analysis/ledger.h"
#include "engine/plan.h"
#include "engine/scenario.h"
#include "memory/outcome.h"
#include "pipeline/agreement.h"

#include <memory>

namespace kvatlas {

struct DeviceSnapshot;
struct TransferReport;

/// All that the window and the reports show of one layout, and all that a saved file holds.
struct Result {
    Scenario scenario; ///< With the exact engine release, accelerator and rank filled in.
    PlanReport plan;
    MemoryMap map; ///< Without buffers when no layout could be worked out, or the model keeps no cache.
    std::optional<TorchTotals> torch;
    std::optional<AllocationRecord> allocation;
    std::optional<Verification> verification;
    std::shared_ptr<const TransferReport> transfer; ///< Null unless a transfer was asked for.
    Ledger ledger;
    Review review;
    std::optional<Agreement> agreement; ///< With the log, capture or snapshot that it came from.
    std::shared_ptr<const DeviceSnapshot>
        snapshot; ///< Null unless it came from one; saved as the scenario's recording.

    /// The plan's refusal, or out_of_memory when only its allocation fails.
    std::optional<Refusal> refusal;
};

/// Whether there is a model that kvatlas can plan. If so, plan withoutRecording(result.scenario).
[[nodiscard]] inline bool canReplan(const Result& result) {
    return result.map.pool().known.model;
}

inline constexpr std::string_view whyNoReplan =
    "This source has no model that kvatlas can plan, so no change can be tried. Name one with --model.";

/// Of its findings; corruption on real memory counts as an error too.
[[nodiscard]] inline Severity worstSeverity(const Result& result) {
    if (result.verification && result.verification->corruptedBlocks > 0)
        return Severity::Error;
    return result.review.findings.empty() ? Severity::Info : result.review.findings.front().severity;
}

} // namespace kvatlas
