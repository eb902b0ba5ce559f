#pragma once

#include "plan/proposal/program.h"

namespace kvatlas::proposal {

/// A statement as it ran once, with its numbers worked out.
struct Performed {
    const Statement* statement = nullptr;
    std::vector<Step> steps;                   ///< One, or for a view one for each layer.
    std::vector<std::vector<Performed>> turns; ///< Of a loop.
};

struct Run {
    Pool pool; ///< The engine's, with the planned tensors that the steps refer to.
    std::vector<Step> steps;
    std::vector<StepLines> lines;
    std::vector<Performed> performed;
};

/// The engine's tables are allocated as it does that. Throws ProposalError unless each layer gets all that it needs.
[[nodiscard]] Run runProgram(const Program& program, const Vocabulary& vocabulary);

} // namespace kvatlas::proposal
