#pragma once

#include "analysis/finding.h"
#include "analysis/ledger.h"
#include "memory/outcome.h"
#include "pipeline/reconcile/agreement.h"
#include "plan/plan.h"
#include "source/observation.h"

#include <memory>

namespace kvatlas {

struct DeviceSnapshot;
struct ReplayReport;
struct TransferReport;

/// All that the window and the reports show of one layout, and all that a saved file holds.
struct Result {
    Scenario scenario;       ///< With the exact engine release, accelerator and rank filled in.
    Observation observation; ///< A log's budgets are fitted to its figures here.
    PlanReport plan;
    MemoryMap map; ///< Without buffers when no layout could be worked out, or the model keeps no cache.
    std::optional<TorchTotals> torch;
    std::optional<AllocationRecord> allocation;
    std::optional<Verification> verification;
    std::shared_ptr<const TransferReport> transfer; ///< Null unless a transfer was asked for.
    Ledger ledger;
    Review review;
    std::optional<Agreement> agreement;             ///< With the log, capture or snapshot that it came from.
    std::shared_ptr<const DeviceSnapshot> snapshot; ///< The device shown, if the observation is a snapshot.

    /// The engine's own, or else too_few_cards, device_too_small or out_of_memory.
    std::optional<Refusal> refusal;

    std::shared_ptr<const ReplayReport> replay;      ///< Null unless a workload was replayed.
    std::shared_ptr<const SchedulerModel> scheduler; ///< The plan's. Neither it nor the reason for none is saved.
    std::string whyNoScheduler;
    /// The config as it was read for this, if it was. A search goes on from a copy, as it may run on another thread.
    std::shared_ptr<const ModelMemo> memo;
};

/// All that it takes to work the result out again.
[[nodiscard]] inline ObservedScenario basisOf(const Result& result) {
    return {result.scenario, result.observation};
}

/// A shell command that gives this result again.
[[nodiscard]] std::string commandLine(const Result& result, std::string_view command = "inspect");

/// The first of that rule, which is its most severe; null if there is none.
[[nodiscard]] const Finding* firstFinding(const Result& result, std::string_view rule);

/// The texts of the notes on what is not modelled.
[[nodiscard]] std::vector<std::string> caveatsIn(const std::vector<Note>& notes);

/// Whether the map is a recording's own, and not a prediction.
[[nodiscard]] inline bool showsRecording(const Result& result) {
    return result.map.provenance() == Provenance::Captured || !result.map.pool().known.start;
}

/// Whether its scenario has a model that kvatlas can plan.
[[nodiscard]] inline bool canReplan(const Result& result) {
    return result.map.pool().known.model;
}

inline constexpr std::string_view whyNoReplan =
    "This source has no model that kvatlas can plan, so no change can be tried. Name one with --model.";

} // namespace kvatlas
