#pragma once

#include "figure/finding/exhibit.h"

// The pictures that exhibitFigure chooses from. Each is empty if the side lacks what it would show.
namespace kvatlas {

/// Two layers' blocks on the same bytes, with their ids, and where they overlap.
[[nodiscard]] Scene overlapPicture(const Exhibit& exhibit, const Result& side, double width);
/// Where regions start against the connector's boundaries, at a lucky address and at an unlucky one.
[[nodiscard]] Scene boundaryPicture(const Exhibit& exhibit, const Result& side, double width);
/// All that is allocated, by what uses it, against the plan.
[[nodiscard]] Scene copiesPicture(const Exhibit& exhibit, const Result& side, double width);
/// The update kernel's slices against its scratch.
[[nodiscard]] Scene scratchPicture(const Exhibit& exhibit, const Result& side, double width);
/// A bar for each tensor-parallel rank, with what it repeats of an earlier one.
[[nodiscard]] Scene rankCopiesPicture(const Exhibit& exhibit, const Result& side, double width);
/// The card's memory, and what one request needs of the budget.
[[nodiscard]] Scene fitPicture(const Result& side, double width);
/// What hits of a shared prefix, by its length.
[[nodiscard]] Scene shortestHitPicture(const Exhibit& exhibit, const Result& side, double width);

} // namespace kvatlas
