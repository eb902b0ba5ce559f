#pragma once

#include "model/weights.h"

namespace kvatlas {

/// The part of a model that one rank loads, and how it is stored.
struct WeightShard {
    Count firstLayer = 0;
    Count endLayer = 0;
    Count tensorRanks = 1;
    Count expertRanks = 1;     ///< Experts are spread over the data-parallel ranks too.
    bool wholeExperts = false; ///< Each rank has some of the experts, rather than a slice of each.
    double spareExperts = 0;   ///< The load balancer's copies in each layer, over all ranks.
    bool loadsTowers = true;
    Count expertWidthStep = 1; ///< Kernels pad a rank's share of an expert to a multiple of this,
    Count modelWidthStep = 1;  ///< and its input to a multiple of this.
    Bytes elementSize{2};
};

[[nodiscard]] double shardBytes(const WeightSpec& weights, const WeightShard& shard);

/// The size of the model's files over what its config suggests; nothing if that size is unknown or implausible.
[[nodiscard]] std::optional<double> checkpointScale(const WeightSpec& weights);

} // namespace kvatlas
