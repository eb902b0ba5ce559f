#pragma once

#include "report/outline.h"

namespace kvatlas {

/// Adds nothing if the result has neither a transfer nor a fence.
void addTransfer(Outline& outline, const Result& result);

} // namespace kvatlas
