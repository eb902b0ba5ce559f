#pragma once

#include "figure/overview/overview.h"

namespace kvatlas {

/// The one thing to change beside the largest waste, under the verdict that ends at `y`. Returns the y below them.
double drawLeadCards(OverviewFigure& figure, double y, const Result& result, const OverviewOptions& options);

} // namespace kvatlas
