#include "engines/vllm/worker/device_account.h"

#include "engines/vllm/config/multimodal.h"
#include "engines/vllm/worker/overhead.h"

#include <cmath>

namespace kvatlas::vllm {
namespace {

/// Memory outside --gpu-memory-utilization: the CUDA context, which exists before the worker's first snapshot, and
/// whatever warm-up needs beyond the profile run. Logs show the context as the gap in "Free memory on device
/// (78.59/79.18 GiB)". Other processes are not counted.
Guess driverMemory(const VllmConfig& config, const MemoryUse& use) {
    if (!config.isOnGpu())
        return {};
    const Guess context = contextMemory(config);
    return {context.least, context.likely, context.likely + std::hypot(context.likely / 4, use.beyondProfile)};
}

/// What lies beside the cache, worked back from the budget: vLLM gives the cache all of the requested memory that
/// nothing else takes.
Guess takenBeside(const VllmConfig& config, const Budget& budget, Guess counted) {
    // Of an extensible cache's margin, what the context does not take stays free.
    const double spare =
        config.isExtensible ? std::max(budget.use.margin.likely - contextMemory(config).likely, 0.0) : 0;
    const double allowed = budget.card.toDouble() * config.gpuMemoryUtilization - spare;
    // A budget stops at zero, however far the weights are from fitting.
    const auto beside = [&](Bytes cache, double ifNone) {
        return cache.isZero() && !budget.isFromRun ? ifNone : std::max(allowed - cache.toDouble(), 0.0);
    };
    return {beside(budget.most, counted.least), beside(budget.bytes, counted.likely),
            beside(budget.least, counted.most)};
}

} // namespace

DeviceAccount accountOf(const VllmConfig& config, const Budget& budget, Bytes cache) {
    const Guess weights = budget.use.weights.bytes;
    const MemoryUse& use = budget.use;
    const Guess frontend = Guess::exactly(frontendReserve(config).toDouble());
    const Guess rest = use.besideWeights() + frontend;
    // An extensible cache has the context in its margin.
    const Guess driver = budget.isUtilizationProven || config.isExtensible ? Guess() : driverMemory(config, use);
    DeviceAccount account{
        .total = budget.card,
        .weights = bytesFrom(weights.likely),
        .activations = bytesFrom(rest.likely),
        .driver = bytesFrom(driver.likely),
        .taken = sumOfIndependent({weights, use.activations, use.workspaces, use.graphs, use.margin, frontend, driver}),
        .cache = cache,
        .driverSpread = driver.most - driver.likely};
    const bool isImpossible =
        budget.measured && !budget.isFromRun && weights.least + budget.least.toDouble() > budget.card.toDouble();
    if (budget.origin == BudgetOrigin::Fixed || isImpossible)
        return account;

    const Guess taken = takenBeside(config, budget, sumOfIndependent({weights, rest}));
    account.taken = taken + driver;
    // A measurement outranks our count of what lay beside it.
    account.weights = std::min(account.weights, bytesFrom(taken.likely));
    account.activations = std::min(account.activations, bytesFrom(taken.likely) - account.weights);
    return account;
}

} // namespace kvatlas::vllm
