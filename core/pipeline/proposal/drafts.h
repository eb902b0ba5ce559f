#pragma once

#include "pipeline/proposal/formula_search.h"

namespace kvatlas::proposal {

/// The steps that an engine takes for one purpose, in all tensors and layers of all plans: one line of a proposal.
struct StepDraft {
    struct Instance {
        const Vocabulary* vocabulary = nullptr;
        Scope scope;
        const MadeTensor* made = nullptr; ///< Null for a view, whose part the scope has.
    };

    std::string form; ///< Steps of equal form are one draft.
    std::string verb;
    std::string name;
    std::vector<std::string> sources;
    bool isForLayer = false;
    std::vector<Instance> instances;
    std::vector<Instance> omissions; ///< Where the line would run too, and the engine has no such step.
};

/// In the order in which they can run. The first plan decides the steps. Another counts only if it has no others.
[[nodiscard]] std::vector<StepDraft> draftSteps(const std::vector<const Vocabulary*>& plans);

} // namespace kvatlas::proposal
