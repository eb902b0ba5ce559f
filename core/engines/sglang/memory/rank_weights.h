#pragma once

#include "engines/sglang/arg_groups/runtime_context.h"
#include "plan/account/loaded_weights.h"
#include "plan/family/layer_range.h"

namespace kvatlas::sglang {

/// For Launch::weights.
[[nodiscard]] WeightSpec weightSpecOf(const ModelSpec& model, const ServerArgs& args);

/// What one rank of this stage has loaded when the budget is measured, the draft included.
[[nodiscard]] LoadedWeights rankWeights(const RuntimeContext& context, LayerRange range);

} // namespace kvatlas::sglang
