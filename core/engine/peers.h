#pragma once

#include "engine/plan.h"
#include "engine/scenario.h"
#include "transfer/peer.h"

namespace kvatlas {

struct Deployment;

/// A server as one end of a transfer.
struct PeerSetup {
    PeerSettings settings;
    ConnectorRules connector;
    bool namesConnector = false; ///< If not, the connector is the platform's usual one.
    std::vector<Note> notes;
};

/// The deployment must be settled.
[[nodiscard]] PeerSetup peerSetupOf(const Deployment& deployment, Strategy strategy);

/// Throws InputError.
[[nodiscard]] PeerSetup peerSetupOf(const Scenario& scenario);

} // namespace kvatlas
