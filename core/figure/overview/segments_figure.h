#pragma once

#include "figure/scene/scene.h"
#include "figure/wording/wording.h"

// What a snapshot shows of PyTorch's caching allocator.
namespace kvatlas {

/// What PyTorch has reserved, by use, and under it the largest segments on a scale of their own. Returns the y below.
double drawSegments(Scene& scene, double y, const DeviceSnapshot& snapshot);

/// Totals, and where the KV buffers were allocated.
[[nodiscard]] std::vector<Fact> snapshotFacts(const DeviceSnapshot& snapshot);
/// The largest segments, in words.
[[nodiscard]] std::vector<Fact> segmentFacts(const DeviceSnapshot& snapshot);

} // namespace kvatlas
