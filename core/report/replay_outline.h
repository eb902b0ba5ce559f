#pragma once

#include "report/outline.h"

namespace kvatlas {

/// Of a result that has a replay.
[[nodiscard]] Outline replayOutline(const Result& result);

void addMissesAndCurve(Outline& outline, const Result& result, Part::Rank rank);

/// Nothing unless both sides have a replay.
void addReplayChanges(Outline& outline, const Comparison& comparison);

} // namespace kvatlas
