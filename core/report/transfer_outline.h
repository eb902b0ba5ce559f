#pragma once

#include "report/outline.h"

namespace kvatlas {

/// Which decode rank reads what from which prefill rank. The result must have a transfer.
[[nodiscard]] TextTable sharesTable(const Result& result);

/// Adds nothing if the result has neither a transfer nor a fence.
void addTransfer(Outline& outline, const Result& result);

} // namespace kvatlas
