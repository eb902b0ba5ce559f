#pragma once

#include "pipeline/result.h"

namespace kvatlas {

inline constexpr std::string_view shortestHitRule = "shortest-hit";

/// Whether only a replay can give it.
[[nodiscard]] bool isReplayRule(std::string_view rule);

/// Puts those of its replay, if it has one, in place of any of an earlier replay.
void setReplayFindings(Result& result);

/// The shortest prefix that can hit, if the plan has a scheduler that caches prefixes. It needs no workload.
void addShortestHitFinding(Result& result);

} // namespace kvatlas
