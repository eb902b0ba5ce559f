#pragma once

#include "figure/scene/scene.h"
#include "pipeline/transfer/transfer_report.h"

namespace kvatlas {

/// One request's runs in both caches, in this stride order beside the other. The result must have a transfer.
/// Returns the y below.
double drawTransferRuns(Scene& scene, double y, const Result& result);

/// This stride order alone, with its count on a bar that `mostRuns` would fill.
double drawOwnRuns(Scene& scene, double y, const Result& result, Count mostRuns);

} // namespace kvatlas
