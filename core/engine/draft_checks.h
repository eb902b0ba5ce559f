#pragma once

#include "engine/deployment.h"

namespace kvatlas {

/// What the engine refuses as it reads --speculative-config.
void checkSpeculation(const Deployment& deployment, Worksheet& sheet);

/// From 0.33 the engine serves no request that is longer than the draft can follow.
void shortenToDraft(Deployment& deployment, Worksheet& sheet);

/// What it refuses once the model is loaded: a head needs hidden states that not every class hands out.
void checkDraftAttaches(const Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
