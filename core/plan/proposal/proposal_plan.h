#pragma once

#include "plan/engine.h"

namespace kvatlas {

/// Plans a scenario, leaving aside its proposal.
using PlanWithoutProposal = std::function<CachePlan(const Scenario&)>;

/// The engine's plan with the steps of the scenario's proposal. Throws ProposalError for a mistake in those.
[[nodiscard]] CachePlan planProposal(const Engine& engine, const Scenario& scenario, const PlanWithoutProposal& planOf);

} // namespace kvatlas
