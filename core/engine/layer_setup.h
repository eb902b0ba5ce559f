#pragma once

#include "engine/cache_spec.h"
#include "engine/deployment.h"

// How the releases after 0.10.2 get from a model's layers to their specs, in the engine's order.
namespace kvatlas {

/// Each layer's cache format and backend, and how state is kept.
void settleLayers(Deployment& deployment, Worksheet& sheet);

/// The spec of an attention layer or a side cache, if the cache is kept in this format.
[[nodiscard]] CacheSpec specInFormat(const CacheKind& kind, const CacheFormat& format, const Deployment& deployment);
/// The spec of model.layers[index], before pages are made equal.
[[nodiscard]] CacheSpec layerSpec(const Deployment& deployment, std::size_t index);

/// What every backend takes and the variable or a connector asks for.
void settleLayout(Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
