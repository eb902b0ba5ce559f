#pragma once

#include "figure/wording/wording.h"
#include "pipeline/compare/comparison.h"

// A comparison's words, so that the window and every report agree.
namespace kvatlas {

struct ChangedFigure {
    std::string label;
    std::string before;
    std::string after;
    std::string change;
    Ink ink = Ink::Text; ///< Of the change: good, bad or neither.
};

/// Those that changed among the requests that fit, runs, slices, buffers, blocks and sizes; and any verification.
[[nodiscard]] std::vector<ChangedFigure> headlineChanges(const Comparison& comparison);
/// The categories that changed.
[[nodiscard]] std::vector<ChangedFigure> ledgerChanges(const Comparison& comparison);
/// The earlier side, the causes that move a tenth of a request or so, and the later. Empty if there is no such cause.
[[nodiscard]] std::vector<ChangedFigure> requestRows(const Comparison& comparison);
/// "Requests of 8,192 tokens that fit"
[[nodiscard]] std::string requestsTitle(const Comparison& comparison);
/// Two configs can differ in thousands of keys, so past `most` rows the last one counts the rest.
[[nodiscard]] std::vector<ChangedFigure> inputRows(const Comparison& comparison, std::size_t most);

/// "A request of 32,768 tokens needs", or without the length if the sides differ in it.
[[nodiscard]] std::string neededTitle(const Comparison& comparison);
[[nodiscard]] std::string_view titleOf(Trend trend);
/// "4 GiB → 8 GiB", or one size if both read the same; empty for a fault that has no size.
[[nodiscard]] std::string sizeText(const Comparison& comparison, const FindingChange& change);
/// "K of layers 0-31"
[[nodiscard]] std::string titleOf(const TensorChange& change);
/// Its type, shape and strides, or "none".
[[nodiscard]] std::string formText(const Result& result, const std::optional<TensorChange::Side>& side);
/// Those that changed in more than their number of blocks.
[[nodiscard]] std::vector<TensorChange> reshapedTensors(const Comparison& comparison);
/// Whether a cause moves a thousandth of it or more.
[[nodiscard]] bool isWorthShowing(const Waterfall& waterfall);
/// Whose runs are counted, as a sentence; empty if none are shown.
[[nodiscard]] std::string runsBasisText(const Comparison& comparison);
/// "Verified on host: every block read back intact"; empty without a verification.
[[nodiscard]] std::string verificationText(const Result& result);
[[nodiscard]] std::optional<Bytes> knownWaste(const Result& result);
/// The warnings and errors, without those that only follow from another.
[[nodiscard]] std::vector<FindingChange> faultChanges(const Comparison& comparison);

/// The change's finding, with what follows from it.
[[nodiscard]] Finding toldFinding(const Comparison& comparison, const FindingChange& change);

/// "Allocated", or "Planned" if one side has only a plan.
[[nodiscard]] std::string sizesTitle(const Comparison& comparison);

/// "~" for each size that follows from an estimated budget.
struct EstimateMarks {
    std::string_view before;
    std::string_view after;
    std::string_view change;
};

[[nodiscard]] EstimateMarks estimateMarks(const Comparison& comparison);

} // namespace kvatlas
