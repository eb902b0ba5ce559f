#include "engine/budget.h"

#include "base/text.h"
#include "engine/profile.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double maxAvailableGib = 1 << 20U;
/// The sampler sorts and masks float32 logits, and holds about this many copies of them at its peak.
constexpr double logitCopies = 9.5;
/// Library workspaces, and the communicator's buffers once there are several ranks.
constexpr Bytes outsideTorch = MiB * 100;
constexpr Bytes communicator = MiB * 512;
constexpr Bytes cudaGraphs = MiB * 512;
/// An extensible cache keeps the activations' peak free, and this much more or three quarters of that peak.
constexpr Bytes leastMargin = GiB;

Bytes bytesFrom(double count) {
    if (count >= 0x1p62)
        throw SizeOverflow();
    return Bytes(static_cast<Count>(std::max(count, 0.0)));
}

Bytes weightsOf(const Deployment& deployment, LayerRange range) {
    const ServeOptions& options = deployment.options;
    const Bytes all =
        estimateWeights(deployment.model.weights, {.firstLayer = range.first,
                                                   .endLayer = range.end,
                                                   .tensorRanks = options.tensorParallel,
                                                   .expertRanks = options.tensorParallel * options.dataParallel,
                                                   .elementSize = sizeOf(deployment.dtype)});
    return all.beyond(bytesFrom(options.cpuOffloadGib * GiB.toDouble()));
}

/// The profile run pushes one full batch through the layers and then samples, so its peak is the larger of the two.
Bytes activationsOf(const Deployment& deployment, LayerRange range) {
    const ServeOptions& options = deployment.options;
    const WeightSpec& weights = deployment.model.weights;
    Count widest = 0;
    for (const LayerWeights& layer : weights.layers)
        widest = std::max(widest, layer.mlpWidth + weights.expertsPerToken * layer.expertWidth);
    const Count perToken = 4 * weights.width + 3 * widest / options.tensorParallel;
    const Bytes forward = sizeOf(deployment.dtype) * perToken * deployment.batchedTokens;
    const bool samples = range.end == deployment.model.depth && !deployment.pools();
    const Bytes logits = sizeOf(DType::Float32) * weights.vocabulary * (samples ? deployment.maxSequences : 0);
    const bool communicates = options.tensorParallel * options.pipelineParallel * options.dataParallel > 1;
    const Bytes peak = std::max(forward, bytesFrom(logits.toDouble() * logitCopies));
    const bool countsGraphs = deployment.engine.has(Rule::GraphsInBudget) && options.capturesGraphs;
    return peak + outsideTorch + (communicates ? communicator : Bytes()) + (countsGraphs ? cudaGraphs : Bytes()) +
           (deployment.isExtensible ? std::max(leastMargin, peak / 4 * 3) : Bytes());
}

void checkAvailable(const std::vector<double>& availableGib, std::size_t stages) {
    if (availableGib.size() > 1 && availableGib.size() != stages) {
        throw InputError(fmt::format("--available-gib: expected one value, or one for each of the {}, not {}",
                                     counted(stages, "pipeline stage"), availableGib.size()));
    }
    // A log prints a negative figure when the weights alone do not fit.
    if (!std::ranges::all_of(availableGib, [](double gib) { return std::abs(gib) <= maxAvailableGib; }))
        throw InputError(fmt::format("--available-gib: expected at most {} GiB", maxAvailableGib));
}

void explainEstimate(const Deployment& deployment, const DeviceBudget& device, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const WeightSpec& weights = deployment.model.weights;
    const Quantization& quantization = weights.quantization;
    const std::string storage = quantization.expertBits ? quantization.method : std::string(nameOf(deployment.dtype));
    sheet.derive(Topic::Budget, "Device memory", "~" + toText(device.total), deployment.accelerator.title);
    sheet.derive(Topic::Budget, "Weights", "~" + toText(*device.weights),
                 fmt::format("this rank's share of about {:.2f} billion parameters in {}{}", weights.parameters() / 1e9,
                             storage, options.cpuOffloadGib > 0 ? ", less --cpu-offload-gb" : ""));
    sheet.derive(Topic::Budget, "Activations", "~" + toText(*device.activations),
                 fmt::format("the peak of running {} or of sampling for {}, and memory outside PyTorch",
                             counted(deployment.batchedTokens, "token"), counted(deployment.maxSequences, "request")));
    if (!quantization.isKnown) {
        sheet.unmodelled(fmt::format("The size of {:.40} weights is not known, so they are counted unquantised and the "
                                     "budget is too low. Give --available-gib from a log.",
                                     quantization.method));
    }
    if (options.lora)
        sheet.unmodelled("The budget leaves out the memory that --enable-lora reserves for adapters.");
    if (weights.hasTowers)
        sheet.remark("The engine also profiles the largest image or audio input, which can lower the budget by GiBs.");
}

} // namespace

std::vector<Budget> stageBudgets(const Deployment& deployment, const std::vector<LayerRange>& ranges,
                                 const std::vector<double>& availableGib) {
    checkAvailable(availableGib, ranges.size());
    const ServeOptions& options = deployment.options;
    std::vector<Budget> budgets;
    for (const LayerRange& range : ranges) {
        Budget budget{.device = {.total = deployment.accelerator.memory,
                                 .utilization = deployment.utilization,
                                 .weights = weightsOf(deployment, range),
                                 .activations = activationsOf(deployment, range)}};
        DeviceBudget& device = budget.device;
        if (options.cacheBytes) {
            budget.bytes = *options.cacheBytes;
            device.origin = "--kv-cache-memory-bytes";
        } else if (!availableGib.empty()) {
            budget.bytes = bytesFrom(availableGib[availableGib.size() > 1 ? budgets.size() : 0] * GiB.toDouble());
            device.origin = "--available-gib";
        } else {
            const Bytes allowed = bytesFrom(device.total.toDouble() * deployment.utilization);
            budget.bytes = allowed.beyond(*device.weights + *device.activations);
            budget.isEstimate = true;
            device.origin = "estimate";
        }
        budgets.push_back(std::move(budget));
    }
    return budgets;
}

void reportBudget(const Deployment& deployment, const Budget& budget, Worksheet& sheet) {
    const DeviceBudget& device = sheet.report().device = budget.device;
    Pool& pool = sheet.pool();
    pool.budget = budget.bytes;
    pool.budgetIsEstimate = budget.isEstimate;
    pool.headroom = bytesFrom(device.total.toDouble() * (1 - device.utilization));
    if (deployment.isExtensible && !budget.isEstimate) {
        sheet.unmodelled("This release measures the memory again after warm-up, and may keep fewer blocks than the "
                         "logged budget holds; it also spaces the layers in whole pages of the driver. "
                         "--kv-cache-memory-bytes or --no-enable-extensible-kv-cache gives just this layout.");
    }
    if (!budget.isEstimate) {
        sheet.derive(Topic::Budget, "Cache budget", toExactText(budget.bytes), device.origin);
        return;
    }
    explainEstimate(deployment, device, sheet);
    sheet.derive(Topic::Budget, "Cache budget", "~" + toText(budget.bytes),
                 fmt::format("{} x {} utilisation - {} of weights - {} of activations", toText(device.total),
                             device.utilization, toText(*device.weights), toText(*device.activations)));
}

} // namespace kvatlas
