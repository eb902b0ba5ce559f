#pragma once

#include "engine/budget.h"

namespace kvatlas {

/// What one stage's card holds beside a cache of this size, whichever kind of budget sized it.
[[nodiscard]] DeviceAccount accountOf(const Deployment& deployment, const Budget& budget, Bytes cache);

} // namespace kvatlas
