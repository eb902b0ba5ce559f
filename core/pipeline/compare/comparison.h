#pragma once

#include "analysis/waterfall.h"
#include "pipeline/compare/compared_runs.h"
#include "pipeline/compare/input_changes.h"
#include "pipeline/compare/request_causes.h"
#include "pipeline/compare/side_names.h"
#include "pipeline/verdict/verdict.h"
#include "plan/change_effect.h"

#include <memory>

namespace kvatlas {

/// The worst first.
enum class Trend { New, Worse, Same, Better, Gone };

constexpr Names<5> namesOf(Trend /*tag*/) {
    return {"new", "worse", "same", "better", "gone"};
}

/// All the findings of one rule on each side.
struct FindingChange {
    struct Side {
        std::size_t first = 0; ///< The position of the most severe in its review.
        Severity severity = Severity::Info;
        Bytes bytes;
        Count regions = 0; ///< The measure of a fault that has no bytes.
    };

    std::string rule;
    Trend trend = Trend::Same;
    std::optional<Side> before;
    std::optional<Side> after;

    [[nodiscard]] bool isRegression() const { return trend == Trend::New || trend == Trend::Worse; }
};

/// Layers whose tensor of one role changed in the same way. K and V count apart, even in one tensor.
struct TensorChange {
    struct Side {
        ViewId id; ///< The first layer's.
        View view;

        [[nodiscard]] Bytes size() const { return view.bytesPerBlock() * view.blockCount(); }
    };

    std::vector<int> layers;
    Role role = Role::Key;
    std::optional<Side> before;
    std::optional<Side> after;
};

struct SideNames {
    std::string before;
    std::string after;
};

/// Two finished results, and why they differ.
struct Comparison {
    std::shared_ptr<const Result> before;
    std::shared_ptr<const Result> after;
    SideNames names;
    SideNames givenNames; ///< Empty where the name is derived.
    /// With three layouts or more, all of them, the baseline first. `before` is the baseline, and `after` one of the
    /// rest.
    std::vector<NamedLayout> lineup;
    std::vector<InputChange> inputs;
    std::optional<SettingsAcross> across;
    std::vector<ChangeEffect> rules; ///< Between two releases: those that make a difference with the earlier inputs.
    Waterfall allocated;
    std::optional<Waterfall> needed;
    /// Where a side has pools of fixed sizes, so that `needed` does not explain the requests that fit.
    std::optional<RequestWaterfall> requests;
    std::vector<FindingChange> findings; ///< Faults before remarks; in each, the worst trend first.
    std::vector<TensorChange> tensors;
    Count equalTensors = 0; ///< Those with the same type, shape and strides on both sides.
    std::optional<ComparedRuns> runs;

    /// What `allocated` holds.
    [[nodiscard]] SizeBasis sizeBasis() const { return sizeBasisOf(before->map, after->map); }
    [[nodiscard]] bool knowsTensors() const {
        return before->map.pool().known.strides && after->map.pool().known.strides;
    }
    [[nodiscard]] bool hasReplays() const { return before->replay && after->replay; }
    /// "~" if either budget is an estimate.
    [[nodiscard]] std::string_view estimateMark() const;
    /// The requests that fit on one side, over all its data-parallel engines, so that two splits of the same cards can
    /// be compared. Unless both sides record their scheduler, both count every request at its peak.
    [[nodiscard]] std::optional<Count> requestsOf(const Result& side, std::optional<Count> length = {}) const;
    /// "NHD" and "HND", if the sides store a tensor in different orders.
    [[nodiscard]] std::optional<SideNames> strideOrders() const;
    /// The most severe of the findings that are new or worse.
    [[nodiscard]] Severity worstRegression() const;
    /// The rule's most severe finding on the later side, or on the earlier if it is gone.
    [[nodiscard]] const Finding& findingOf(const FindingChange& change) const;
};

/// A side whose name is empty is named for what differs.
[[nodiscard]] Comparison compare(std::shared_ptr<const Result> before, std::shared_ptr<const Result> after,
                                 const SideNames& names = {});
/// The first layout against the `picked` one, among all the others.
[[nodiscard]] Comparison compare(std::vector<NamedLayout> layouts, std::size_t picked);

/// Whether blocks overwrite each other or lie outside their buffer, so that its count of requests means nothing.
[[nodiscard]] bool corruptsBlocks(const Result& result);
/// Whether it lacks a record of its scheduler although its requests let blocks go, so that too few may be counted.
[[nodiscard]] bool countsOnlyPeaks(const Result& result);
/// The name of such a side, if the other has that record.
[[nodiscard]] std::optional<std::string> sideCountedAtPeak(const Comparison& comparison);

/// What was carried from one engine to the other, what was not, and a cap that only one counts.
[[nodiscard]] std::vector<std::string> remarksAcrossEngines(const Comparison& comparison);

/// Of the pair, whatever the lineup.
[[nodiscard]] Verdict verdictOf(const Comparison& comparison);

} // namespace kvatlas
