#pragma once

#include "pipeline/result.h"

namespace kvatlas {

/// Fits 100 columns. `colour` adds terminal escapes.
[[nodiscard]] std::string textReport(const Result& result, bool colour);

/// One file that needs no network.
[[nodiscard]] std::string htmlReport(const Result& result);

} // namespace kvatlas
