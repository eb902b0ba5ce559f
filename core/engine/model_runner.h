#pragma once

#include "engine/deployment.h"

namespace kvatlas {

/// Only the first model runner heeds a connector's wish, and it does not run ahead of a pipeline.
[[nodiscard]] bool usesFirstRunner(const Deployment& deployment);

} // namespace kvatlas
