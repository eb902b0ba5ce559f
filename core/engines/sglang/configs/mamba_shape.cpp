#include "engines/sglang/configs/mamba_shape.h"

#include "base/text.h"

#include <fmt/core.h>
#include <stdexcept>

// The shapes are those of configs/mamba_utils.py.
namespace kvatlas::sglang {
namespace {

/// Mamba2StateShape.create. Where the ranks do not divide the groups, each rank gets one.
RankState mamba2State(const Mamba2& state, Count ranks) {
    const Count groups = state.groups % ranks == 0 ? state.groups : ranks;
    const Count convDim = state.width + 2 * groups * state.stateSize;
    return {{.conv = {{convDim / ranks, state.convKernel - 1}},
             .temporal = {state.heads / ranks, state.headSize, state.stateSize}},
            {{"state head count", state.heads}, {"convolution width", convDim}}};
}

/// KimiLinearStateShape.create
RankState kimiLinearState(const KimiDelta& state, Count ranks) {
    return {{.conv = {{state.convKernel - 1, 3 * state.heads * state.headSize / ranks}},
             .temporal = {state.heads / ranks, state.headSize, state.headSize},
             .dedupsConvWindow = false},
            {{"state head count", state.heads}}};
}

/// ZayaConfig.mamba2_cache_params in configs/zaya.py
RankState zayaState(const ShortConv& state, Count ranks) {
    return {{.conv = {{state.width / ranks, state.convKernel - 1}, {state.delayedWidth, 1}},
             .temporal = {1, 1, 0},
             .dedupsConvWindow = false},
            {{"convolution width", state.width}}};
}

RankState stateOnRank(const CacheKind& kind, Count ranks) {
    return std::visit(
        Overloaded{[&](const Mamba1& state) {
                       return mamba2State({state.width, 0, state.width, 1, state.stateSize, state.convKernel}, ranks);
                   },
                   [&](const Mamba2& state) { return mamba2State(state, ranks); },
                   [&](const GatedDeltaNet& state) {
                       return mamba2State({state.valueHeads * state.valueSize, state.keyHeads, state.valueHeads,
                                           state.valueSize, state.keySize, state.convKernel},
                                          ranks);
                   },
                   [&](const KimiDelta& state) { return kimiLinearState(state, ranks); },
                   [&](const ShortConv& state) {
                       return state.delayedWidth > 0
                                  ? zayaState(state, ranks)
                                  : mamba2State({state.width, 0, ranks, state.width, 0, state.convKernel}, ranks);
                   },
                   [&](const LinearAttention& state) {
                       return mamba2State({0, 0, state.heads, state.headSize, state.headSize, 1}, ranks);
                   },
                   [](const auto&) -> RankState { throw std::logic_error("attention keeps no state"); }},
        kind);
}

} // namespace

// A pure state model ignores attention DP: configs/mamba.py and mamba2.py.
Count stateRanksOf(const ModelSpec& model, const ServerArgs& args) {
    return model.queryHeads == 0 ? args.parallel.tpSize : args.parallel.attnTpSize();
}

// MambaMixer2 in layers/attention/mamba/mamba.py repeats only a single group, and only if it is not quantised.
std::optional<std::string> unsplitStateGroups(const ModelSpec& model, const ServerArgs& args) {
    const auto* state = std::get_if<Mamba2>(&model.state.value());
    const Count ranks = args.parallel.attnTpSize();
    const bool isQuantized = !model.weights.quantization.method.empty() || !args.quantization.empty();
    if (!state || state->groups % ranks == 0 || (state->groups == 1 && !isQuantized))
        return std::nullopt;
    return fmt::format("{} tensor-parallel ranks do not divide the {} of its {}Mamba layers.", ranks,
                       counted(state->groups, "group"), state->groups == 1 ? "quantised " : "");
}

RankState mambaCacheParams(const ModelSpec& model, const ServerArgs& args) {
    RankState state = stateOnRank(model.state.value(), stateRanksOf(model, args));
    state.shape.kind = *model.state;
    // A kind of state that lacks one of the two has a tensor with no elements there.
    const auto isEmpty = [](const std::vector<Count>& shape) { return std::ranges::count(shape, 0U) > 0; };
    std::erase_if(state.shape.conv, isEmpty);
    if (isEmpty(state.shape.temporal))
        state.shape.temporal.clear();
    // mamba2_state_dtype: neither follows the model's dtype.
    state.shape.convDtype = fromName<DType>(args.mambaConvDtype).value_or(DType::BFloat16);
    state.shape.temporalDtype =
        fromName<DType>(args.mambaSsmDtype).value_or(model.stateRules.ssmDtype.value_or(DType::Float32));
    return state;
}

} // namespace kvatlas::sglang
