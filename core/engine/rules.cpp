#include "engine/rules.h"

#include <algorithm>
#include <array>

namespace kvatlas {
namespace {

using enum Rule;

// clang-format off
constexpr std::array<RuleChange, ruleCount> changes = {{
    {WholeModelGroups, {0, 11, 0}, "whole-model-groups",
     "Layers are grouped once for the whole model, in the order met, and a backend is picked for each."},
    {DealtLayers, {0, 11, 0}, "dealt-layers", "Layers are dealt to their groups in turn, not cut into runs."},
    {UnequalPagesInGroup, {0, 11, 0}, "unequal-pages-in-a-group",
     "Layers of one kind form one group even if their pages differ."},
    {KernelBlocks, {0, 11, 1}, "kernel-blocks", "A block is cut into smaller ones that the kernels take."},
    {StateInEveryBlock, {0, 11, 1}, "state-in-every-block",
     "With prefix caching, Mamba layers can keep a state for every block of a request."},
    {ShrunkTensors, {0, 11, 1}, "shrunk-tensors", "Every pipeline stage allocates only the blocks that all can hold."},
    {BatchFollowsLength, {0, 11, 1}, "batch-follows-length",
     "The default batch is no more than all requests can fill, and holds a whole request if prefill is not chunked."},
    {PageUnification, {0, 12, 0}, "page-unification", "A smaller page takes more tokens until it equals the largest."},
    {NearlyEqualKinds, {0, 12, 0}, "nearly-equal-kinds",
     "Groups are as long as the commonest kind if it has under 1.25 times the layers of the rarest."},
    {EncoderBatch, {0, 13, 0}, "encoder-batch", "Cross-attention is sized for a batch, not for the encoder's output."},
    {WholeImages, {0, 13, 0}, "whole-images",
     "On CUDA, an item whose tokens attend in both directions must fit in one batch."},
    {FitByGroups, {0, 14, 0}, "fit-by-groups", "The start-up check counts whole groups, padding layers included."},
    {ChunkedHybrid, {0, 14, 0}, "chunked-hybrid", "Chunked attention keeps the hybrid cache manager by default."},
    {AsyncByDefault, {0, 14, 0}, "async-by-default", "Scheduling is asynchronous unless it is turned off."},
    {ConnectorBuffer, {0, 14, 0}, "connector-buffer",
     "A connector can have all layers of a one-group model put in one buffer, block by block."},
    {LastStateHeld, {0, 14, 0}, "last-state-held",
     "A request that caches a state for every block holds only the last."},
    {StateModes, {0, 15, 0}, "mamba-cache-modes",
     "A request holds one state, two in align mode or one for each block in all mode, and one for each draft token."},
    {FitByStage, {0, 17, 0}, "fit-by-stage", "The start-up check charges a pipeline stage for its own layers alone."},
    {AlignedBlockInBatch, {0, 17, 0}, "aligned-block-in-batch", "In align mode a block must fit in one batch."},
    {WiderEqualKinds, {0, 18, 0}, "wider-equal-kinds", "Kinds count as nearly equal up to 1.5 times the layers."},
    {BackendBlockSize, {0, 18, 0}, "backend-block-size",
     "The backend is chosen first, and sets the block size unless --block-size does."},
    {FitSumsGroups, {0, 19, 0}, "fit-sums-groups", "The start-up check counts the blocks of every group, not just the first."},
    {PromptReserved, {0, 19, 0}, "prompt-reserved",
     "A request starts only if its whole prompt fits, whatever the window."},
    {BackendStateStep, {0, 20, 0}, "backend-state-step",
     "A hybrid's block grows in steps of the block size that it would otherwise have."},
    {HigherUtilization, {0, 20, 0}, "higher-utilization", "The default memory utilisation is 0.92, not 0.9."},
    {GraphsInBudget, {0, 20, 0}, "graphs-in-budget", "CUDA graphs are taken out of the budget."},
    {EventsKeepManager, {0, 20, 0}, "events-keep-manager", "KV events no longer turn the hybrid cache manager off."},
    {StateBlockPerRequest, {0, 20, 0}, "state-block-per-request",
     "A model with state needs at least as many blocks as --max-num-seqs."},
    {InvariantBackends, {0, 20, 0}, "invariant-backends",
     "VLLM_BATCH_INVARIANT picks among the backends that support it, and refuses state layers."},
    {BatchedExpertsBatch, {0, 20, 0}, "batched-experts-batch",
     "With a low-latency all-to-all backend the default batch is 256 tokens."},
    {SleepPausesExpansion, {0, 20, 0}, "sleep-pauses-expansion",
     "Sleep mode turns expandable segments off for its pool, and no longer refuses them."},
    {ReserveFollowsWindow, {0, 20, 0}, "reserve-follows-window",
     "A request starts if the most that its prefill holds fits."},
    {OverrideIsBudget, {0, 20, 1}, "override-is-budget",
     "The start-up check is made against --num-gpu-blocks-override."},
    {TokensFromConcurrency, {0, 20, 1}, "tokens-from-concurrency",
     "The logged tokens are concurrency x the longest request, not an equal share of the blocks for each group."},
    {ConnectorsPinPages, {0, 21, 0}, "connectors-pin-pages", "A connector is refused with expandable segments."},
    {BatchHoldsItem, {0, 22, 0}, "batch-holds-item",
     "The default batch is raised to the largest multimodal item, if that must be whole."},
    {ConnectorsKeepManager, {0, 22, 0}, "connectors-keep-manager",
     "A connector that handles several groups leaves the hybrid cache manager on."},
    {DraftStatesInAllMode, {0, 22, 0}, "draft-states-in-all-mode", "All mode also holds a state for each draft token."},
    {PaddedAttentionPages, {0, 24, 0}, "padded-attention-pages",
     "An attention page that does not divide the largest is padded to it."},
    {PackedGroups, {0, 24, 0}, "packed-groups",
     "DeepSeek-V4's tensors, or any groups' with enable_cross_layers_blocks, lie in one buffer."},
    {SmallWindowBlocks, {0, 25, 0}, "small-window-blocks",
     "Sliding-window layers start from the smallest block that their kernels take."},
    {BatchesInFlight, {0, 26, 0}, "batches-in-flight",
     "A window also keeps the tokens of every batch in flight: two with asynchronous scheduling."},
    {PaddedStatePages, {0, 26, 0}, "padded-state-pages", "A state page is padded to the largest page of any layer."},
    {LatentStateStep, {0, 27, 0}, "latent-state-step", "Beside state, a latent cache's block is a multiple of 128."},
    {UnpaddedTuples, {0, 27, 0}, "unpadded-tuples",
     "In that buffer each group's pages follow one another, and none is padded to fit a tensor."},
    {ConcurrencyByGroup, {0, 27, 0}, "concurrency-by-group",
     "The logged concurrency counts each group's blocks, however large its pages are."},
    {WindowsBesideLatent, {0, 27, 0}, "windows-beside-latent",
     "Sliding layers keep every token if their pages cannot be made equal to a latent's."},
    {AlignedBlockOverBatches, {0, 27, 0}, "aligned-block-over-batches",
     "In align mode a block may be larger than the batch again."},
    {TextNeedsNoPrefix, {0, 27, 0}, "text-needs-no-prefix",
     "With every multimodal input off, backends and the batch need not suit images."},
    {HybridPrefixCaching, {0, 28, 0}, "hybrid-prefix-caching", "Hybrid models cache prefixes by default."},
    {AlignByDefault, {0, 28, 0}, "align-by-default", "Prefix caching keeps state in align mode, not in all mode."},
    {LargeCardBatch, {0, 28, 0}, "large-card-batch", "On cards of 160 GiB or more the default batch is 16,384 tokens."},
    {OneBuffer, {0, 29, 0}, "one-buffer", "The whole cache is one buffer, in one of six layouts."},
    {NullBlockSetAside, {0, 29, 0}, "null-block-set-aside", "The start-up check leaves the null block out."},
    {StateCheckpoints, {0, 29, 0}, "state-checkpoints",
     "With prefix caching, a request holds one more state if the kernels can save one during prefill."},
    {FittedWindowBlocks, {0, 30, 0}, "fitted-window-blocks",
     "Sliding-window layers take the largest block that their kernels do, up to the block size."},
    {WholeImagesOnRocm, {0, 30, 0}, "whole-images-on-rocm",
     "On ROCm too, an item whose tokens attend in both directions must fit in one batch."},
    {AsyncWithNgram, {0, 33, 0}, "async-with-ngram", "N-gram speculation no longer turns asynchronous scheduling off."},
    {IntegratedCardBatch, {0, 33, 0}, "integrated-card-batch",
     "A DGX Spark, whose memory NVML does not report, gets the default batch of a large card."},
    {DraftLimitsLength, {0, 33, 0}, "draft-limits-length",
     "The longest request is lowered to what the draft model can follow."},
    {LargerDefaultBlock, {0, 34, 0}, "larger-default-block", "The default block holds 64 tokens, not 16."},
    {ExtensibleCache, {0, 34, 0}, "extensible-cache",
     "Unless a flag fixes its size, the cache takes what the whole card has left after warm-up."},
    {ChunkedDraftsKeepManager, {0, 35, 0}, "chunked-drafts-keep-manager",
     "Draft layers no longer turn the hybrid cache manager off for chunked attention."},
    {DraftSizesStatePage, {0, 35, 0}, "draft-sizes-state-page",
     "A hybrid's block is fitted to a draft model's pages if those are the larger."},
    {DraftWindowsApart, {0, 35, 0}, "draft-windows-apart",
     "A draft's sliding layers do not count towards the length of the groups."},
    {DraftKeepsTail, {0, 35, 0}, "draft-keeps-tail",
     "A DFlash or DSpark window takes no blocks for the rest of a batch."},
    {ResumeState, {0, 35, 0}, "resume-state",
     "In align mode a reply keeps the state that a later turn would resume from."},
}};
// clang-format on

static_assert(std::ranges::is_sorted(changes, {}, &RuleChange::since));

} // namespace

std::span<const RuleChange> ruleChanges() {
    return changes;
}

RuleSet rulesInForce(Release release) {
    RuleSet rules;
    for (const RuleChange& change : changes)
        rules.set(static_cast<std::size_t>(change.rule), change.since <= release);
    return rules;
}

} // namespace kvatlas
