#pragma once

#include "plan/proposal/run.h"

namespace kvatlas::proposal {

/// A Python module whose `allocate(device)` gives the tensors of each (group, layer), in the order of their views.
[[nodiscard]] std::string torchCodeOf(const std::vector<Performed>& performed);

} // namespace kvatlas::proposal
