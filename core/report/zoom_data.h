#pragma once

#include "pipeline/result.h"

namespace kvatlas {

/// The JSON from which resources/report.js draws the map at any zoom. Its size follows the kinds of buffer.
[[nodiscard]] std::string zoomData(const Result& result);

} // namespace kvatlas
