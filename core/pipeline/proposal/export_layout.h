#pragma once

#include "pipeline/result.h"

namespace kvatlas {

/// The result's layout as a proposal that gives the same views, with sizes as formulas so that it follows other flags.
/// A result of a proposal gives that one. Throws InputError if there is no planned layout.
[[nodiscard]] Proposal exportLayout(const Result& result);

} // namespace kvatlas
