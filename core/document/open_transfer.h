#pragma once

#include "pipeline/result.h"

namespace kvatlas {

/// The words that follow `kvatlas transfer`, to the prefill side's result with its transfer. They name one source or
/// two. Flags count for both sides, but --rank is prefill's; --decode-tp, --decode-rank and --decode-flags are
/// decode's. Throws InputError.
[[nodiscard]] Result openTransfer(std::vector<std::string> words, const Environment& environment);

} // namespace kvatlas
