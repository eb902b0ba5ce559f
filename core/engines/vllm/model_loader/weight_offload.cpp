#include "engines/vllm/model_loader/weight_offload.h"

#include "model/weights/module_names.h"

#include <algorithm>
#include <map>

// Both offloaders take decoder layers only.
namespace kvatlas::vllm {
namespace {

bool isOffloadable(const Matrix& matrix, const std::vector<std::string>& segments) {
    return segments.empty() || hasNameSegment(matrix.module, segments);
}

/// _maybe_offload_to_cpu in model_executor/offloader/uva.py
Guess freedByUva(const VllmConfig& config, WeightShard shard, double scale) {
    const double limit = gibibytes(config.args.offload.cpuOffloadGb);
    const bool skipsOnline = config.has(Change::OffloadSkipsOnlineWeights);
    double all = 0;
    double largest = 0;
    shard.loadsDraftLayers = false;
    forEachMatrix(config.model.weights, shard, [&](const Matrix& matrix) {
        if (!isOffloadable(matrix, config.args.offload.uvaParameters) ||
            (skipsOnline && matrix.bits.loaded != matrix.bits.stored))
            return;
        const double bytes = matrixBytes(matrix, config.model.weights, shard) * scale;
        all += bytes;
        largest = std::max(largest, bytes);
    });
    // It stops only after the tensor that passes the limit, which may be two matrices fused.
    return {std::min(limit, all), std::min(limit, all), std::min(limit + 2 * largest, all)};
}

/// wrap_modules and post_init in model_executor/offloader/prefetch.py
Guess freedByPrefetch(const VllmConfig& config, const WeightShard& shard, double scale) {
    const OffloadArgs& offload = config.args.offload;
    const WeightSpec& weights = config.model.weights;
    double freed = 0;
    // Layers are fetched into buffers on the device: one for each shape of parameter and each step ahead.
    std::map<std::pair<Module, double>, double> buffers;
    for (Count depth = shard.firstLayer; depth < shard.endLayer; ++depth) {
        if ((depth - shard.firstLayer) % offload.groupSize < offload.groupSize - offload.inGroup)
            continue;
        for (const Matrix& matrix : weights.layers.at(depth).matrices) {
            if (!isOffloadable(matrix, offload.prefetchParameters))
                continue;
            const double bytes = matrixBytes(matrix, weights, shard) * scale;
            freed += bytes;
            buffers[{matrix.module, bytes}] = bytes * static_cast<double>(offload.prefetchSteps);
        }
    }
    for (const auto& [shape, bytes] : buffers)
        freed -= bytes;
    return Guess::exactly(freed);
}

} // namespace

Guess offloadedBytes(const VllmConfig& config, const WeightShard& shard, double scale) {
    const OffloadArgs& offload = config.args.offload;
    if (offload.groupSize > 0 && offload.backend != "uva")
        return freedByPrefetch(config, shard, scale);
    return offload.cpuOffloadGb > 0 ? freedByUva(config, shard, scale) : Guess();
}

} // namespace kvatlas::vllm
