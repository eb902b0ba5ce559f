#include "pipeline/verdict/recorded_verdict.h"

#include "base/text.h"
#include "source/recording/snapshot.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

std::string recordedCapacity(const Result& result) {
    const Pool& pool = result.map.pool();
    const std::string size = toText(pool.known.tensors ? result.map.allocatedBytes() : pool.plannedBytes());
    const std::string buffers = counted(result.map.buffers().size(), "buffer");
    if (!pool.known.plan && !pool.known.tensors)
        return "the engine had made no plan, so nothing is known of its cache";
    if (!pool.known.plan)
        return fmt::format("the cache is {} in {}, and how many requests it holds is unknown", size, buffers);
    const std::optional<Count> requests = requestsThatFit(pool);
    if (!requests)
        return "no layer keeps a KV cache";
    const std::string whole = pool.known.tensors || pool.known.sharing ? size : "the pool";
    const std::string length = counted(pool.requestLength, "token");
    if (*requests == 0)
        return fmt::format("{} cannot hold one request of {}", whole, length);
    return fmt::format("{} {} {} of {}{}", whole, pool.known.tensors ? "holds" : "would hold",
                       counted(*requests, "request"), length, *requests > 1 ? " at once" : "");
}

std::string snapshotHeadline(const Result& result, const std::string& fault) {
    const DeviceSnapshot& snapshot = *result.snapshot;
    if (snapshot.cache.empty()) {
        return fmt::format("PyTorch has {} allocated and {} reserved; how much of it is KV cache is unknown.",
                           toText(snapshot.allocated), toText(snapshot.reserved));
    }
    return fmt::format("The KV cache is {} in {}, of {} that PyTorch has allocated{}{}.", toText(snapshot.cacheBytes()),
                       counted(snapshot.cache.size(), "buffer"), toText(snapshot.allocated), fault.empty() ? "" : ": ",
                       fault);
}

void wordSnapshot(Verdict& verdict, const Result& result) {
    const DeviceSnapshot& snapshot = *result.snapshot;
    const bool isUntraced = snapshot.untraced == snapshot.allocated;
    if (snapshot.cache.empty() && isUntraced) {
        verdict.caveats.emplace_back(
            "No allocation in the snapshot has a stack trace. Call torch.cuda.memory._record_memory_history() before "
            "the cache is allocated, and dump again.");
    } else if (snapshot.cache.empty()) {
        verdict.caveats.emplace_back(
            "No stack trace names a function that allocates a KV cache. The cache may be older than the recording, or "
            "lie outside PyTorch's allocator, as an extensible one does.");
    } else if (snapshot.untracedBlocks > 0) {
        verdict.details.push_back(fmt::format("{} in {} have no stack, and are not counted as cache.",
                                              toText(snapshot.untraced), counted(snapshot.untracedBlocks, "block")));
    }
    if (result.map.pool().known.plan)
        verdict.details.push_back(fmt::format("By the model's plan, {}.", recordedCapacity(result)));
    if (snapshot.failedRequest) {
        verdict.details.push_back(fmt::format(
            "A request for {} ran out of memory. At the dump, {} was cached and free, in blocks of at most {}.",
            toText(*snapshot.failedRequest), toText(snapshot.cachedFree()), toText(snapshot.largestFree)));
    }
}

std::string recordedOrigin(const Result& result) {
    const PlanReport& plan = result.plan;
    const Pool& pool = result.map.pool();
    const std::string against =
        result.agreement && !result.agreement->checks.empty()
            ? fmt::format(" Compared with {} on the {}.", result.scenario.engine, plan.accelerator)
            : "";
    if (result.snapshot) {
        return fmt::format("From a snapshot of device {}, which has no shapes, strides or layers; KV buffers are "
                           "picked out by their stacks.{}",
                           result.snapshot->device, against);
    }
    if (result.map.provenance() != Provenance::Captured)
        return "A proposed layout. Assumes that PyTorch allocates its buffers; no engine was consulted.";
    std::vector<std::string> parts;
    if (!plan.engine.empty() && pool.known.plan)
        parts.push_back(plan.acceleratorTitle.empty() ? plan.engine : plan.engine + " on " + plan.acceleratorTitle);
    parts.push_back(fmt::format("rank {} of {}", plan.rank, plan.tensorParallel * plan.pipelineParallel));
    if (pool.budget)
        parts.push_back("with a budget of " + toText(*pool.budget));
    return fmt::format("Captured from {}.{}", joined(parts, ", "), against);
}

std::string_view recordedState(const Result& result) {
    const Knowledge& known = result.map.pool().known;
    if (result.map.provenance() != Provenance::Captured)
        return "As proposed";
    if (known.start)
        return "Started";
    if (!known.plan)
        return "Captured";
    return known.tensors ? "Allocated, and not seen to start" : "Planned, and not seen to allocate";
}

} // namespace

void wordRecording(Verdict& verdict, const Result& result, const std::string& fault) {
    verdict.assumptions = recordedOrigin(result);
    if (result.snapshot) {
        verdict.headline = snapshotHeadline(result, fault);
        wordSnapshot(verdict, result);
    } else if (!result.refusal) {
        const bool isProposed = result.map.provenance() != Provenance::Captured;
        verdict.headline = fault.empty() ? fmt::format("{}: {}.", recordedState(result), recordedCapacity(result))
                                         : fmt::format("{}, {}{}; {}.", recordedState(result), isProposed ? "" : "but ",
                                                       fault, recordedCapacity(result));
    } else if (result.map.pool().known.plan) {
        verdict.details.push_back(fmt::format("By its plan, {}.", recordedCapacity(result)));
    }
    std::vector<std::string> rules;
    for (const SkippedRule& skipped : result.review.skipped)
        rules.push_back(skipped.rule);
    if (constexpr std::size_t most = 6; rules.size() > most) {
        rules.resize(most - 1);
        rules.push_back(fmt::format("and {} more", result.review.skipped.size() - rules.size()));
    }
    if (!rules.empty())
        verdict.details.push_back(fmt::format("Not checked, for lack of facts: {}.", joined(rules, ", ")));
}

} // namespace kvatlas
