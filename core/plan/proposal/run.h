#pragma once

#include "plan/proposal/program.h"
#include "plan/torch_code.h"

namespace kvatlas::proposal {

struct Run {
    Pool pool; ///< The engine's, with the planned tensors that the steps refer to.
    std::vector<Step> steps;
    std::vector<StepLines> lines;
    std::vector<pytorch::NamedSteps> performed; ///< The statements as they ran, with their numbers worked out.
};

/// The engine's tables are allocated as it does that. Throws ProposalError unless each layer gets all that it needs.
[[nodiscard]] Run runProgram(const Program& program, const Vocabulary& vocabulary);

} // namespace kvatlas::proposal
