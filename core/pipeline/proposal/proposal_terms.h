#pragma once

#include "pipeline/result.h"

namespace kvatlas {

/// A word of the proposals' language, for the editor's completion and reference.
struct ProposalTerm {
    std::string name;
    std::string value; ///< What a name is in this plan, or an example of a step or a key. It may be empty.
    std::string help;
};

/// The names that formulas can use. A value that differs among layers is listed for each role: "k 1; conv 3".
[[nodiscard]] std::vector<ProposalTerm> proposalNames(const Result& result);

/// The steps, and then their keys.
[[nodiscard]] std::vector<ProposalTerm> proposalKeys();

} // namespace kvatlas
