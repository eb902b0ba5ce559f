#pragma once

#include "engines/sglang/arg_groups/runtime_context.h"
#include "plan/family/layer_range.h"

namespace kvatlas::sglang {

/// The layers of one pipeline stage, by the pool that holds them.
struct Stage {
    LayerRange range;
    std::vector<int> fullLayers;
    std::vector<int> swaLayers;
    std::vector<int> mambaLayers;
    bool isLast = true;
};

/// get_pp_indices in distributed/utils.py: the last stages take the layers that are left over. Throws InputError if
/// SGLANG_PP_LAYER_PARTITION does not suit the model.
[[nodiscard]] std::vector<LayerRange> partitionLayers(const Launch& launch);

[[nodiscard]] Stage stageOf(const ModelShape& model, bool isHybridSwa, LayerRange range);

} // namespace kvatlas::sglang
