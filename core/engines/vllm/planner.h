#pragma once

#include "engines/vllm/launch.h"
#include "plan/engine.h"

// The way from a scenario to a plan. Each throws InputError for bad input.
namespace kvatlas::vllm {

[[nodiscard]] CachePlan planCache(const Scenario& scenario, const Version& version);

/// For its settings alone, whatever the engine would refuse.
[[nodiscard]] VllmConfig configOf(const Scenario& scenario, const Version& version);
[[nodiscard]] std::optional<CardEvidence> cardEvidenceOf(const Scenario& scenario, const Version& version);
[[nodiscard]] PeerSetup peerSetupOf(const Scenario& scenario, const Version& version);

} // namespace kvatlas::vllm
