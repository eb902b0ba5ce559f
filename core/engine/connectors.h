#pragma once

#include "engine/deployment.h"

// What the KV connectors of the releases after 0.10.2 ask of the cache.
namespace kvatlas {

/// Whether every connector can move the blocks of several groups.
[[nodiscard]] bool connectorsHandleGroups(const Deployment& deployment);

[[nodiscard]] std::optional<Layout> connectorLayout(const Deployment& deployment);

/// Warns of a connector that is not vLLM's own.
void noteConnectors(const Deployment& deployment, Worksheet& sheet);

/// One that is known to handle a single group, which KVConnectorFactory refuses beside the hybrid manager; or empty.
[[nodiscard]] std::string connectorForOneGroup(const Deployment& deployment);

} // namespace kvatlas
