#pragma once

#include "model/families/model_facts.h"
#include "model/model_spec.h"

namespace kvatlas {

/// Fills in the model's context limit, as the release derives it from lengths and RoPE scaling.
void readContext(ModelFacts& facts, ModelSpec& model);

/// Of one set of RoPE settings. Older configs call it `type`.
[[nodiscard]] Value ropeTypeIn(const Value& settings);

} // namespace kvatlas
