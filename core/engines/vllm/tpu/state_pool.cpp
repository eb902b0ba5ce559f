#include "engines/vllm/tpu/state_pool.h"

#include "base/text.h"
#include "engines/vllm/tpu/arrays.h"

#include <fmt/core.h>

namespace kvatlas::vllm::tpu {
namespace {

/// What the two pools of a hybrid take, on one chip.
struct PoolCosts {
    Bytes attention; ///< One block, in all attention layers.
    Bytes state;
    Count attentionPerRequest = 0;
    Count leastStates = 0;  ///< For one request.
    Count wantedStates = 0; ///< With room for cached prefixes.
};

/// The model's layers are built for one device, and JAX then splits each state evenly.
std::vector<StateTensor> statesOnOneChip(const VllmConfig& config, Worksheet& sheet) {
    const Count chips = config.args.parallel.tpSize;
    std::vector<StateTensor> states = unsplitStates(config);
    for (StateTensor& state : states) {
        Count& split = state.role == Role::Conv ? state.shape.back() : state.shape.front();
        if (split % chips != 0) {
            sheet.refuse("not_divisible_by_tp",
                         fmt::format("{} chips cannot split a Mamba state of {} evenly.", chips, split),
                         "Use a --tensor-parallel-size that divides it.");
        }
        split = ceilDiv(split, chips);
    }
    return states;
}

/// The layers of one kind, and the true page of each.
struct LayersOfKind {
    Count count = 0;
    Bytes page;
};

LayersOfKind layersOf(const WorkerSpec& worker, bool keepState) {
    LayersOfKind layers;
    for (const LayerSpec& cache : worker.caches) {
        if ((cache.spec.kind == GroupKind::Mamba) == keepState)
            layers = {layers.count + 1,
                      keepState ? cache.spec.unpaddedPage() : attentionArray(cache.spec, 1).bytesPerBlock()};
    }
    return layers;
}

PoolCosts poolCosts(const VllmConfig& config, const WorkerSpec& worker) {
    const LayersOfKind state = layersOf(worker, true);
    const LayersOfKind attention = layersOf(worker, false);
    const bool cachesPrefixes = config.mambaCacheMode == MambaCacheMode::Align;
    const Count least = config.draftTokens() + (cachesPrefixes ? 2 : 1);
    return {.attention = attention.page * attention.count,
            .state = state.page * state.count,
            .attentionPerRequest = std::max<Count>(ceilDiv(config.maxModelLen, config.blocks.blockSize), 1),
            .leastStates = least,
            .wantedStates =
                cachesPrefixes ? std::max(least, countSetting(config, "custom_mamba_cache_multiplier", 8)) : least};
}

} // namespace

WorkerSpec withInflatedPages(WorkerSpec worker, const VllmConfig& config, Worksheet& sheet) {
    const std::vector<StateTensor> states = statesOnOneChip(config, sheet);
    for (LayerSpec& cache : worker.caches) {
        if (cache.spec.kind == GroupKind::Mamba)
            cache.spec.states = states;
    }
    const LayersOfKind state = layersOf(worker, true);
    const LayersOfKind attention = layersOf(worker, false);
    if (state.count == 0 || attention.count == 0)
        throw InputError("this config leaves a hybrid model with one kind of layer, which is not modelled on a TPU");

    const auto [fewer, more] = std::minmax(state.count, attention.count);
    const Count groupSize = 2 * more < 3 * fewer ? more : fewer;
    const Count attentionGroups = ceilDiv(attention.count, groupSize);
    const Count stateGroups = ceilDiv(state.count, groupSize);
    const Bytes page = attention.page * attentionGroups + state.page * stateGroups;
    for (LayerSpec& cache : worker.caches)
        cache.spec.pageSize = page;
    sheet.derive(Topic::Page, "Page size reported to vLLM", toExactText(page),
                 fmt::format("{} x {} of attention + {} x {} of state; no array has this page", attentionGroups,
                             toExactText(attention.page), stateGroups, toExactText(state.page)));
    return worker;
}

AvailableMemory splitBetweenPools(AvailableMemory memory, const VllmConfig& config, const WorkerSpec& worker,
                                  Worksheet& sheet) {
    const PoolCosts costs = poolCosts(config, worker);
    const Count requests = std::max<Count>(config.scheduler.maxNumSeqs, 8); // The runner pads its batch to that.
    const Count fewest = checkedProduct(requests, costs.leastStates) + 1;
    Count states = checkedProduct(requests, costs.wantedStates) + 1;
    const auto attentionBeside = [&] { return memory.budget.beyond(costs.state * states) / costs.attention; };
    Count blocks = config.args.cache.numGpuBlocksOverride.value_or(attentionBeside());
    if (config.args.cache.numGpuBlocksOverride) {
        states = std::min(states, memory.budget.beyond(costs.attention * blocks) / costs.state);
    } else if (states > fewest && blocks / costs.attentionPerRequest < states / costs.wantedStates) {
        const Bytes each = costs.attention * costs.attentionPerRequest + costs.state * costs.wantedStates;
        states = std::max(fewest, std::min(requests, memory.budget / each) * costs.wantedStates + 1);
        blocks = attentionBeside();
    }
    if (states < fewest || blocks == 0) {
        const Bytes needed = costs.state * fewest + costs.attention * std::max<Count>(blocks, 1);
        sheet.refuse("not_enough_memory",
                     fmt::format("The Mamba states of {} take {}, which leaves too little of {} for attention.",
                                 counted(requests, "request"), toText(costs.state * fewest), toText(memory.budget)),
                     "Lower --max-num-seqs, or spread the model over more chips.", needed.beyond(memory.budget));
    }
    memory.stateBlocks = std::max(states, fewest);
    memory.numBlocksWorking = config.args.cache.numGpuBlocksOverride
                                  ? ""
                                  : fmt::format("what the state pool leaves of the budget / {} in all attention layers",
                                                toExactText(costs.attention));
    memory.numBlocksOverride = blocks;
    sheet.derive(
        Topic::Blocks, "State blocks", grouped(memory.stateBlocks),
        fmt::format("{} for each of {}, or fewer if attention cannot serve as many, and the null block; {} each",
                    costs.wantedStates, counted(requests, "request"), toExactText(costs.state)));
    return memory;
}

} // namespace kvatlas::vllm::tpu
