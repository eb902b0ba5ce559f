#pragma once

#include "base/derivation.h"
#include "memory/steps.h"
#include "plan/guess.h"
#include "plan/note.h"
#include <algorithm>
#include <memory>

namespace kvatlas {

class SchedulerModel;

/// Where the cache's budget came from.
enum class BudgetOrigin {
    None,           ///< The plan ends before it has one, or the layout is a recorded one.
    Fixed,          ///< The engine is told to use just so much.
    Measured,       ///< With these very settings.
    Kept,           ///< The same, for what an extensible cache kept after warm-up.
    Log,            ///< Either of those two, read from the run's own log.
    Server,         ///< One that gives the count that a running server tells.
    EstimatedKept,  ///< What an extensible cache will keep of a measured budget.
    EstimatedMoved, ///< From a budget that was measured with other settings.
    Estimated,      ///< From the card and the model alone.
};

constexpr Names<9> namesOf(BudgetOrigin /*tag*/) {
    return {"",
            "--kv-cache-memory-bytes",
            "--available-gib",
            "--kept-gib",
            "the log",
            "the server's count",
            "estimate of what is kept of a logged budget",
            "estimate from a logged budget",
            "estimate"};
}

/// How the accelerator's memory is divided on one rank.
struct DeviceBudget {
    Bytes total;
    double utilization = 0;
    std::optional<Bytes> weights;     ///< Always an estimate.
    std::optional<Bytes> activations; ///< Always an estimate: the profile run's peak, and memory outside PyTorch.
    BudgetOrigin origin = BudgetOrigin::None;
    std::optional<Bytes> driver; ///< The driver's context, which utilisation does not count.
    /// What stays free at the allocation's peak, on the fullest card. Below zero if the card is too small.
    std::optional<Guess> free;
    std::optional<Unknown> widestUnknown;
};

/// What one pipeline stage's card must hold.
struct DeviceAccount {
    Bytes total;
    Bytes weights;
    Bytes activations; ///< With workspaces and graphs.
    Bytes driver;
    /// All but the cache. A measured budget can show that to be more than the three above.
    Guess taken;
    Bytes cache;             ///< As planned.
    double driverSpread = 0; ///< The part of the high end of `taken` that no budget would shrink for. Not saved.
};

/// The plan at one end of an estimated budget's range.
struct EstimateEnd {
    Bytes budget; ///< Of the rank shown.
    bool starts = false;
    Count blocks = 0;
    std::vector<Count> otherSpaces; ///< As in Pool. The last stands for any that follow it.
    std::optional<Count> requestSlots;
    std::optional<Count> kvCacheTokens;
    std::optional<Count> maxModelLenThatFits;

    /// The likely plan's pool with this end's blocks, to count requests in.
    [[nodiscard]] Pool resized(Pool pool) const {
        pool.numBlocks = blocks;
        pool.requestSlots = requestSlots;
        for (std::size_t index = 0; index < pool.otherSpaces.size(); ++index)
            pool.otherSpaces[index] = otherSpaces.empty() ? 0 : otherSpaces[std::min(index, otherSpaces.size() - 1)];
        return pool;
    }
};

struct EstimateRange {
    EstimateEnd low;
    EstimateEnd high;
};

/// What an offloading connector keeps in host memory.
struct HostCache {
    Bytes total; ///< Of all data-parallel engines.
    Bytes onRank;
    Bytes onNode;
    Count ranksOnNode = 1;
    bool isShared = false;       ///< The ranks of a node use one region.
    std::optional<Count> tokens; ///< Distinct ones, in requests of the pool's length; none if the format is unknown.
    Count copies = 1;
};

struct PipelineStage {
    Count firstRank = 0;
    Count layers = 0;
    Bytes budget;
    Count plannedBlocks = 0;
    Bytes stranded; ///< Allocated on each of its ranks, but beyond the blocks that the limiting stage allows.
    std::optional<DeviceAccount> account;
};

/// Where a proposal's text has a step, and what that step made.
struct StepLines {
    std::size_t first = 0; ///< From 1.
    std::size_t last = 0;
    std::vector<ViewId> views; ///< Its own, or else those of the tensors that it made.
};

/// What a plan says beyond its pool. A figure is missing when the engine refuses before it gets that far.
struct PlanReport {
    std::string engine;           ///< The exact release: "vllm-0.10.2".
    std::string accelerator;      ///< "h100"
    std::string acceleratorTitle; ///< "NVIDIA H100 80GB"
    std::string backend;          ///< "FlashAttention"; empty without attention.
    std::string layout;           ///< The stride order, as the engine names it: "NHD". Not saved.
    std::string model;            ///< One line: "qwen3_next: 12 full attention and 36 gated delta net layers"

    Count tensorParallel = 1;
    Count pipelineParallel = 1;
    std::optional<Count> dataParallel;          ///< The engines whose requests add up.
    std::optional<Count> attentionDataParallel; ///< So many of those share one set of tensor-parallel ranks.
    std::optional<Count> maxSequences;
    std::optional<Count> batchedTokens;
    std::optional<HostCache> host;
    Count rank = 0;
    Count limitingRank = 0;
    std::vector<PipelineStage> stages;
    DeviceBudget device;
    std::optional<EstimateRange> range; ///< If the budget is an estimate, and there is a layout.

    std::optional<Count> blockSize;
    std::optional<Count> maxModelLen;
    std::optional<Count> kvCacheTokens;         ///< As logged; for several groups it is no real capacity.
    std::optional<double> maxConcurrency;       ///< As logged.
    std::optional<double> loggedPaddingPercent; ///< Of a state page. Engines differ in what they count.
    std::optional<Bytes> neededBytes;           ///< For one request of maxModelLen.
    std::optional<Count> maxModelLenThatFits;
    std::optional<Bytes> kernelPageBytes; ///< TPU engines.
    std::optional<Count> slicesPerBlock;  ///< TPU engines.

    std::vector<Derivation> derivations;
    std::vector<Note> notes;
    std::vector<std::string> skippedFlags; ///< Those that do not touch the cache; names only, as values may be secret.

    std::vector<std::string> adoptionTerms; ///< For our own strategy: what an engine must accept to adopt it.
    std::string torchCode;                  ///< For that, or a proposal: the PyTorch lines that build it.
    std::string proposalName;               ///< Empty unless the layout is a proposal.
    std::vector<StepLines> stepLines;       ///< For a proposal. Not saved.
};

[[nodiscard]] inline Count cardsOf(const PlanReport& plan) {
    return plan.tensorParallel * plan.pipelineParallel * plan.dataParallel.value_or(1) /
           plan.attentionDataParallel.value_or(1);
}

struct CachePlan {
    PlanReport report;
    Recipe recipe; ///< For the rank shown. It has no steps when no layout can be worked out.
    std::shared_ptr<const SchedulerModel> scheduler; ///< Null if a workload cannot be replayed on this plan.
    std::string whyNoScheduler;                      ///< A whole sentence, if it is null.
};

} // namespace kvatlas
