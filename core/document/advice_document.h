#pragma once

#include "pipeline/advice/advice.h"

namespace kvatlas {

/// The saved file of the present result, with the advice beside it.
[[nodiscard]] std::string saveAdvice(const Advice& advice);

} // namespace kvatlas
