#pragma once

#include "figure/map/map_rows.h"
#include "figure/scene/scene.h"

// What stands above the map's ruler. Each returns the y below what it drew.
namespace kvatlas {

/// Where the map's bars begin; names stand to the left.
inline constexpr double mapGutter = 184;

/// How the layers lie in the buffers, in one sentence.
[[nodiscard]] std::string mapHeadline(const Result& result, const std::vector<Fold>& folds);

/// The first warning or error that has a place, with the others as chips.
double drawLeadingFault(Scene& scene, double y, const Result& result, bool withLink);

/// The whole device, the cache's part of it widened to every buffer end to end, and the totals.
double drawWholeCache(Scene& scene, double y, const Result& result, const std::vector<Fold>& folds,
                      std::optional<BufferId> selected);

} // namespace kvatlas
