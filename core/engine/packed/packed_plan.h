#pragma once

#include "engine/plan.h"
#include "engine/scenario.h"

namespace kvatlas {

/// The engine's groups and pages in one allocation of our own: inside the budget with all slack counted, each plane
/// aligned by construction, and free of collisions. Throws InputError.
[[nodiscard]] CachePlan planPacked(const Scenario& scenario);

} // namespace kvatlas
