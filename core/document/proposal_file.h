#pragma once

#include "pipeline/result.h"

namespace kvatlas {

/// The text of the scenario's proposal, with the model, flags and budget as a last key, so that its lines keep their
/// numbers. Give it a result's scenario, which names the exact release and card. Throws InputError if the text is no
/// JSON object.
[[nodiscard]] std::string proposalFile(Scenario scenario, Observation observation = {});

} // namespace kvatlas
