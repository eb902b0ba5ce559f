#pragma once

#include "engine/deployment.h"

// How the releases after 0.10.2 settle a GPU's block size, once the layers have their backends.
namespace kvatlas {

/// The default of the backends, raised until an attention page can hold a state.
void settleBackendBlockSize(Deployment& deployment);

} // namespace kvatlas
