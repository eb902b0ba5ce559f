#pragma once

#include "memory/steps.h"

// Allocation steps as the PyTorch lines that do the same.
namespace kvatlas::pytorch {

/// One statement, or a loop.
struct NamedSteps {
    std::string name;                 ///< Of the tensor that it makes, or the role that it views.
    std::vector<std::string> sources; ///< The names of the tensors that it reads. The steps' ids play no part.
    std::vector<Step> steps;          ///< One, or for a view one for each layer.
    std::vector<std::vector<NamedSteps>> turns; ///< Of a loop.
};

/// A Python module whose `allocate(device)` gives the tensors of each (group, layer), in the order of their views.
/// Neighbouring turns or views that differ only in their numbers are printed as one loop.
[[nodiscard]] std::string moduleOf(const std::vector<NamedSteps>& statements);

} // namespace kvatlas::pytorch
