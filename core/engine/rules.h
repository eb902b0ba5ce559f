#pragma once

#include "base/release.h"

#include <bitset>
#include <span>
#include <string_view>

namespace kvatlas {

/// What vLLM has changed in its planning since 0.10.2. A release is the set of those that it has taken up.
enum class Rule {
    WholeModelGroups,
    DealtLayers,
    UnequalPagesInGroup,
    KernelBlocks,
    StateInEveryBlock,
    ShrunkTensors,
    BatchFollowsLength,
    PageUnification,
    NearlyEqualKinds,
    EncoderBatch,
    FitByGroups,
    ChunkedHybrid,
    AsyncByDefault,
    StateModes,
    FitByStage,
    WiderEqualKinds,
    BackendBlockSize,
    FitSumsGroups,
    BackendStateStep,
    HigherUtilization,
    GraphsInBudget,
    EventsKeepManager,
    StateBlockPerRequest,
    ConnectorBuffer,
    PackedGroups,
    UnpaddedTuples,
    ConcurrencyByGroup,
    WindowsBesideLatent,
    DraftLimitsLength,
    DraftSizesStatePage,
    DraftWindowsApart,
    DraftKeepsTail,
    WholeImages,
    WholeImagesOnRocm,
    BatchHoldsItem,
    TextNeedsNoPrefix,
    AlignedBlockInBatch,
    AlignedBlockOverBatches,
    InvariantBackends,
    BatchedExpertsBatch,
    SleepPausesExpansion,
    ConnectorsPinPages,
    OverrideIsBudget,
    TokensFromConcurrency,
    ConnectorsKeepManager,
    DraftStatesInAllMode,
    PaddedAttentionPages,
    SmallWindowBlocks,
    BatchesInFlight,
    PaddedStatePages,
    LatentStateStep,
    HybridPrefixCaching,
    AlignByDefault,
    LargeCardBatch,
    OneBuffer,
    NullBlockSetAside,
    StateCheckpoints,
    FittedWindowBlocks,
    AsyncWithNgram,
    IntegratedCardBatch,
    LargerDefaultBlock,
    ExtensibleCache,
    LastStateHeld,
    PromptReserved,
    ReserveFollowsWindow,
    ResumeState,
    ChunkedDraftsKeepManager,
};

inline constexpr std::size_t ruleCount = static_cast<std::size_t>(Rule::ChunkedDraftsKeepManager) + 1;
using RuleSet = std::bitset<ruleCount>;

struct RuleChange {
    Rule rule;
    Release since;
    std::string_view name;
    std::string_view description;
};

/// Oldest first.
[[nodiscard]] std::span<const RuleChange> ruleChanges();

[[nodiscard]] RuleSet rulesInForce(Release release);

} // namespace kvatlas
