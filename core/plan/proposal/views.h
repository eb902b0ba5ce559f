#pragma once

#include "plan/proposal/program.h"

namespace kvatlas::proposal {

/// The view that a step gives to the scope's viewed part, with its offset from the step's tensor. Throws ProposalError.
[[nodiscard]] View viewOf(const Statement& step, const Scope& scope, const Vocabulary& vocabulary);

} // namespace kvatlas::proposal
