#include "engine/budget.h"

#include "base/text.h"
#include "engine/multimodal.h"
#include "engine/profile.h"

#include <cmath>
#include <fmt/core.h>
#include <tuple>

namespace kvatlas {
namespace {

constexpr double maxAvailableGib = 1 << 20U;

void checkAvailable(const std::vector<double>& availableGib, std::size_t stages) {
    if (availableGib.size() > 1 && availableGib.size() != stages) {
        throw InputError(
            fmt::format("--available-gib: {} for {}; a comma parts the stages, and decimals follow a point",
                        counted(availableGib.size(), "value"), counted(stages, "pipeline stage")));
    }
    // A log prints a negative figure when the weights alone do not fit.
    if (!std::ranges::all_of(availableGib, [](double gib) { return std::abs(gib) <= maxAvailableGib; }))
        throw InputError(fmt::format("--available-gib: expected at most {} GiB", maxAvailableGib));
}

double loggedBytes(const std::vector<double>& availableGib, std::size_t stage) {
    return availableGib[availableGib.size() > 1 ? stage : 0] * GiB.toDouble();
}

Guess leftForCache(const Deployment& deployment, const MemoryUse& use) {
    return estimateBudget(deployment, use, deployment.accelerator.memory);
}

/// Kernels and communicators differ with these, in ways that no estimate follows.
auto machineryOf(const Deployment& deployment) {
    const ServeOptions& options = deployment.options;
    return std::tie(deployment.engine.name, deployment.accelerator.name, options.tensorParallel,
                    options.pipelineParallel, options.dataParallel, options.contextParallel, options.expertParallel);
}

auto profileRunOf(const Deployment& deployment) {
    const ServeOptions& options = deployment.options;
    return std::tuple_cat(machineryOf(deployment),
                          std::tuple(deployment.maxModelLen, deployment.batchedTokens, deployment.maxSequences,
                                     deployment.utilization, deployment.dtype, deployment.draftTokens(),
                                     options.layerPartition, options.quantization, options.cpuOffloadGib,
                                     options.capturesGraphs, options.textOnly, options.lora, options.spareExperts,
                                     options.multimodal, options.weights, options.worker));
}

/// The logged budget, moved by as much as the estimate moves. What the two runs have in common cancels out.
Guess moveLogged(double logged, Guess then, Guess now, const Deployment& measured, const Deployment& deployment) {
    const double likely = now.likely - then.likely;
    const auto [least, most] = std::minmax({now.least - then.least, likely, now.most - then.most});
    const double noise = GiB.toDouble() * (machineryOf(measured) == machineryOf(deployment) ? 0.25 : 1.5);
    // Some kernels and encoders size their buffers for the longest request, whatever the batch.
    const double longer = static_cast<double>(deployment.maxModelLen) - static_cast<double>(measured.maxModelLen);
    const double byLength = -longer * activationsPerToken(deployment);
    return {logged + least - noise + std::min(byLength, 0.0), logged + likely,
            logged + most + noise + std::max(byLength, 0.0)};
}

/// The stage of the measured run to set against `stage`: the same one, or the poorest if the stages have changed.
std::pair<double, Guess> measuredStage(const Deployment& measured, const std::vector<double>& availableGib,
                                       std::size_t stage, std::size_t stages) {
    std::vector<std::pair<double, Guess>> all;
    for (const LayerRange& range : partitionLayers(measured.model.depth, measured.options)) {
        all.emplace_back(loggedBytes(availableGib, all.size()),
                         leftForCache(measured, estimateMemoryUse(measured, range)));
    }
    const auto poverty = [](const auto& each) { return std::pair(each.first, each.second.likely); };
    return all.size() == stages ? all[stage] : std::ranges::min(all, {}, poverty);
}

void explainEstimate(const Deployment& deployment, const Budget& budget, Worksheet& sheet) {
    sheet.derive(Topic::Budget, "Device memory", "~" + toText(budget.device.total), deployment.accelerator.title);
    explainWeights(deployment, budget.use.weights, sheet);
    explainProfile(deployment, budget.use, sheet);
}

} // namespace

std::vector<Budget> stageBudgets(const Deployment& deployment, const std::vector<LayerRange>& ranges,
                                 const std::vector<double>& availableGib, const Deployment* measured) {
    checkAvailable(availableGib, measured ? measured->options.pipelineParallel : ranges.size());
    const bool profilesAgain = measured && profileRunOf(*measured) != profileRunOf(deployment);
    std::vector<Budget> budgets;
    for (const LayerRange& range : ranges) {
        const MemoryUse use = estimateMemoryUse(deployment, range);
        Budget budget{.use = use,
                      .device = {.total = deployment.accelerator.memory,
                                 .utilization = deployment.utilization,
                                 .weights = bytesFrom(use.weights.bytes.likely),
                                 .activations = bytesFrom(use.besideWeights().likely)}};
        if (deployment.options.cacheBytes) {
            budget.least = budget.bytes = budget.most = *deployment.options.cacheBytes;
            budget.device.origin = "--kv-cache-memory-bytes";
        } else if (!availableGib.empty() && !profilesAgain) {
            budget.least = budget.bytes = budget.most = bytesFrom(loggedBytes(availableGib, budgets.size()));
            budget.device.origin = "--available-gib";
        } else {
            Guess left = leftForCache(deployment, use);
            budget.device.origin = "estimate";
            if (!availableGib.empty()) {
                const auto [logged, then] = measuredStage(*measured, availableGib, budgets.size(), ranges.size());
                left = moveLogged(logged, then, left, *measured, deployment);
                budget.measured = bytesFrom(logged);
                budget.device.origin = "estimate from a logged budget";
            }
            budget.least = bytesFrom(left.least);
            budget.bytes = bytesFrom(left.likely);
            budget.most = bytesFrom(left.most);
            budget.isEstimate = true;
        }
        for (Bytes* end : {&budget.least, &budget.bytes, &budget.most})
            *end = end->beyond(frontendReserve(deployment));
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
    if (const Bytes reserve = frontendReserve(deployment); !reserve.isZero()) {
        sheet.derive(
            Topic::Budget, "Video decoding", toExactText(reserve),
            "--mm-ipc-gpu-memory-gb and any decoders on the card, taken off the budget that is given or logged");
    }
    if (!budget.isEstimate) {
        sheet.derive(Topic::Budget, "Cache budget", toExactText(budget.bytes), device.origin);
        return;
    }
    explainEstimate(deployment, budget, sheet);
    const std::string working =
        budget.measured ? fmt::format("the {} that was logged, moved by what the changed settings should add or free",
                                      toText(*budget.measured))
                        : fmt::format("{} x {} utilisation - {} of weights - {} for the rest", toText(device.total),
                                      device.utilization, toText(*device.weights), toText(*device.activations));
    sheet.derive(Topic::Budget, "Cache budget", "~" + toText(budget.bytes),
                 fmt::format("from {} to {}: {}", toText(budget.least), toText(budget.most), working));
}

} // namespace kvatlas
