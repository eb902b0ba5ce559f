#pragma once

#include "engine/cache_spec.h"
#include "engine/deployment.h"

// How the releases after 0.10.2 get from a model's layers to their specs, in the engine's order.
namespace kvatlas {

/// Each layer's cache format and backend, and how state is kept.
void settleLayers(Deployment& deployment, Worksheet& sheet);

/// The default of the backends, raised until an attention page can hold a state.
void settleBackendBlockSize(Deployment& deployment);

/// The spec of model.layers[index], before pages are made equal.
[[nodiscard]] CacheSpec layerSpec(const Deployment& deployment, std::size_t index);

/// What every backend takes and the variable or a connector asks for.
void settleLayout(Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
