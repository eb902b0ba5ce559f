#include "engines/vllm/mamba/replay_ssm.h"

#include "engines/vllm/config/checks/parallel.h"
#include "engines/vllm/config/model_runner.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// With FlashInfer or drafts, a ring also holds the tokens of the step that is being verified.
Count ringLength(const VllmConfig& config) {
    const bool holdsStep = config.args.mamba.backend == MambaBackend::FlashInfer || config.draftTokens() > 0;
    return config.args.mamba.replayBufferLength + (holdsStep ? 1 + config.draftTokens() : 0);
}

/// ring_start and num_committed
std::vector<StateTensor> withTrackers(std::vector<StateTensor> rings, const VllmConfig& config) {
    if (config.has(Change::ReplayTrackersInPage))
        rings.push_back({Role::Replay, {2}, DType::Int32});
    return rings;
}

/// append_replayssm_ring
std::vector<StateTensor> mamba2Rings(const Mamba2& layer, Count ranks, const VllmConfig& config) {
    const Count length = ringLength(config);
    const Count groups = layer.groups % ranks == 0 ? layer.groups / ranks : 1;
    const StateTensor x{Role::Replay, {layer.heads / ranks, length, layer.headSize}, config.dtype};
    const StateTensor b{Role::Replay, {groups, length, layer.stateSize}, config.dtype};
    const StateTensor dt{Role::Replay, {layer.heads / ranks, length}, DType::Float32};
    return withTrackers(config.has(Change::ReplayTrackersInPage) ? std::vector{x, b, dt} : std::vector{x, dt, b},
                        config);
}

/// gated_delta_net_state_shape and gated_delta_net_state_dtype
std::vector<StateTensor> deltaNetRings(const GatedDeltaNet& layer, DType ssmDtype, Count ranks,
                                       const VllmConfig& config) {
    const Count length = ringLength(config);
    const DType activations = config.dtype == DType::BFloat16 ? DType::Float16 : config.dtype;
    const DType dtype = config.has(Change::GdnRingsInStateDtype) ? ssmDtype : activations;
    return withTrackers({{Role::Replay, {layer.valueHeads / ranks, length, layer.valueSize}, dtype},
                         {Role::Replay, {std::max<Count>(layer.keyHeads / ranks, 1), length, layer.keySize}, dtype},
                         {Role::Replay, {layer.valueHeads / ranks, length}, DType::Float32}},
                        config);
}

/// append_kda_recoverssm_record: what it takes to rebuild the state at the last accepted draft token.
std::vector<StateTensor> kimiDeltaRecords(const KimiDelta& layer, Count ranks, const VllmConfig& config) {
    if (config.draftTokens() == 0 || config.has(Change::RecoverRecordsOutsideCache))
        return {};
    const Count length = 1 + config.draftTokens();
    return {{Role::Replay, {layer.heads / ranks, length, layer.headSize}, DType::Float32},
            {Role::Replay, {layer.heads / ranks, length, 2 * layer.headSize}, config.dtype}};
}

struct ReplayObstacle {
    bool holds;
    std::string_view what; ///< Completes "--use-replayssm cannot be used ...".
};

void refuseReplay(std::initializer_list<ReplayObstacle> obstacles, Worksheet& sheet) {
    for (const auto& [holds, what] : obstacles) {
        if (holds) {
            sheet.refuse("flags_conflict", fmt::format("--use-replayssm cannot be used {}.", what),
                         "Change that setting, or remove --use-replayssm.");
        }
    }
}

void refuseReplayStages(const VllmConfig& config, Worksheet& sheet) {
    if (config.args.parallel.ppSize > 1)
        refuseStages(sheet,
                     "With FlashInfer or speculation, --use-replayssm cannot be used with pipeline parallelism.");
}

/// Kimi's delta attention with drafts, which vLLM calls RecoverSSM.
void checkRecoverSsm(const VllmConfig& config, Worksheet& sheet) {
    const MambaArgs& mamba = config.args.mamba;
    refuseReplay({{mamba.roundsStochastically, "with speculative decoding and stochastic rounding"},
                  {config.mambaCacheMode == MambaCacheMode::Align && !usesModelRunnerV2(config),
                   "with speculative decoding and prefix caching on Model Runner V1"}},
                 sheet);
    refuseReplayStages(config, sheet);
    refuseReplay(
        {{mamba.backend != MambaBackend::Triton, "with speculative decoding unless --mamba-backend is triton"}}, sheet);
}

void checkFlashInferReplay(const VllmConfig& config, Worksheet& sheet) {
    const bool cachesPrefixes = config.mambaCacheMode != MambaCacheMode::None;
    const bool isComplete = config.has(Change::FlashInferReplayCachesPrefixes);
    refuseReplay({{!config.has(Change::FlashInferReplay), "with --mamba-backend flashinfer in this release"},
                  {config.draftTokens() > 0 && !config.has(Change::FlashInferReplayDrafts),
                   "with speculative decoding in this release"},
                  {cachesPrefixes && !isComplete, "with FlashInfer and prefix caching in this release"},
                  {cachesPrefixes && config.dtype != DType::BFloat16,
                   "with FlashInfer and prefix caching unless the model runs in bfloat16"},
                  {isComplete && config.args.parallel.usesUbatching, "with FlashInfer and microbatches"}},
                 sheet);
    if (isComplete)
        refuseReplayStages(config, sheet);
}

void checkTritonReplay(const VllmConfig& config, Worksheet& sheet) {
    const bool needsRunnerV1 = config.has(Change::TritonReplayNeedsRunnerV1) && !config.has(Change::RunnerV1Removed);
    refuseReplay({{needsRunnerV1 && usesModelRunnerV2(config), "with Triton unless VLLM_USE_V2_MODEL_RUNNER is 0"}},
                 sheet);
    if (config.draftTokens() == 0)
        return;
    refuseReplay({{!config.has(Change::TritonReplayDrafts), "with Triton and drafts in this release"},
                  {config.args.mamba.roundsStochastically, "with Triton, drafts and stochastic rounding"},
                  {config.args.parallel.usesUbatching, "with speculative decoding and microbatches"}},
                 sheet);
    refuseReplayStages(config, sheet);
}

/// _replayssm_unsupported_reason in model_executor/layers/mamba/gdn/qwen_gdn_linear_attn.py
void checkDeltaNetReplay(const VllmConfig& config, Worksheet& sheet) {
    const MambaArgs& mamba = config.args.mamba;
    refuseReplay({{config.args.attention.isBatchInvariant, "with VLLM_BATCH_INVARIANT=1 in a gated delta net"},
                  {config.draftTokens() > 0 && !config.has(Change::GdnReplayDrafts),
                   "with speculative decoding in a gated delta net in this release"},
                  {config.draftTokens() > 7, "with more than 7 draft tokens in a gated delta net"},
                  {mamba.backend != MambaBackend::Triton, "in a gated delta net unless --mamba-backend is triton"},
                  {mamba.roundsStochastically, "with stochastic rounding in a gated delta net"},
                  {mamba.replayBufferLength > 32, "with a --replayssm-buffer-len above 32 in a gated delta net"}},
                 sheet);
}

} // namespace

std::vector<StateTensor> replayTensors(const CacheKind& kind, DType ssmDtype, Count ranks, const VllmConfig& config) {
    if (!config.args.mamba.useReplaySsm || !config.model.traits.replaysState)
        return {};
    return std::visit(
        Overloaded{[&](const Mamba2& layer) { return mamba2Rings(layer, ranks, config); },
                   [&](const GatedDeltaNet& layer) { return deltaNetRings(layer, ssmDtype, ranks, config); },
                   [&](const KimiDelta& layer) { return kimiDeltaRecords(layer, ranks, config); },
                   [](const auto&) { return std::vector<StateTensor>(); }},
        kind);
}

void checkReplaySsm(const VllmConfig& config, Worksheet& sheet) {
    const MambaArgs& mamba = config.args.mamba;
    const std::optional<CacheKind>& state = config.model.state;
    if (!mamba.useReplaySsm)
        return;
    if (!state || !config.model.traits.replaysState) {
        sheet.refuse(
            "flags_conflict",
            fmt::format("In this release, {:.80} does not support --use-replayssm.", config.model.architecture),
            "Remove --use-replayssm.");
        return;
    }
    const bool usesFlashInfer = mamba.backend == MambaBackend::FlashInfer;
    const bool recovers = config.draftTokens() > 0 && std::holds_alternative<KimiDelta>(*state);
    refuseReplay({{usesFlashInfer && mamba.replayBufferLength > 16 && config.has(Change::FlashInferReplayDrafts),
                   "with FlashInfer and a --replayssm-buffer-len above 16"},
                  {config.mambaCacheMode == MambaCacheMode::All, "with --mamba-cache-mode all"},
                  {mamba.backend == MambaBackend::Cpu, "with --mamba-backend cpu"}},
                 sheet);
    if (recovers)
        checkRecoverSsm(config, sheet);
    else if (usesFlashInfer)
        checkFlashInferReplay(config, sheet);
    else
        checkTritonReplay(config, sheet);
    const bool isTransferable = recovers && config.has(Change::RecoverRecordsOutsideCache);
    refuseReplay({{!recovers && mamba.replayBufferLength <= config.draftTokens(),
                   "unless --replayssm-buffer-len is above the number of draft tokens"},
                  {!config.args.kvTransfer.connectors.empty() && !isTransferable, "with a KV connector"}},
                 sheet);
    if (std::holds_alternative<GatedDeltaNet>(*state))
        checkDeltaNetReplay(config, sheet);
    // KimiK3DeltaAttention in models/kimi_k3/nvidia/kda.py
    refuseReplay({{config.model.traits.replayNeedsDrafts && !recovers, "in this model without speculative decoding"}},
                 sheet);
}

} // namespace kvatlas::vllm
