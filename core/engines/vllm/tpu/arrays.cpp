#include "engines/vllm/tpu/arrays.h"

#include "base/text.h"
#include "engines/vllm/platforms/plugins.h"
#include "engines/vllm/tpu/pallas.h"
#include "map/strides.h"
#include "map/wording.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas::vllm::tpu {
namespace {

constexpr Count latentRows = 32;
constexpr Bytes wordSize{4};

/// Layers of several groups share an array only if they agree on its shape, and never beside state.
std::vector<std::vector<LayerRef>> arraysOf(const KvCacheConfig& stage, std::size_t slot) {
    std::vector<std::vector<LayerRef>> arrays;
    for (const LayerRef& ref : stage.tensors.sharedBy[slot]) {
        const auto alike = std::ranges::find_if(arrays, [&](const std::vector<LayerRef>& array) {
            return stage.memory.stateBlocks == 0 &&
                   attentionArray(stage.specOf(array.front()), 1) == attentionArray(stage.specOf(ref), 1);
        });
        (alike == arrays.end() ? arrays.emplace_back() : *alike).push_back(ref);
    }
    return arrays;
}

void reportStatePool(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) {
    Pool& pool = sheet.pool();
    Count idleBlocks = 0;
    pool.tensors.clear();
    for (std::size_t slot = 0; slot < stage.tensors.sharedBy.size(); ++slot) {
        for (const LayerRef& ref : stage.tensors.sharedBy[slot]) {
            const KvCacheSpec& spec = stage.specOf(ref);
            Group& group = pool.groups[ref.group.index];
            const bool isState = spec.kind == GroupKind::Mamba;
            group.pageSize = isState ? spec.unpaddedPage() : attentionArray(spec, 1).bytesPerBlock();
            pool.tensors.push_back({group.pageSize * (isState ? stage.memory.stateBlocks : stage.blocks), {ref.layer}});
            if (isState && slot == 0) {
                group.space = pool.addSpace(stage.memory.stateBlocks);
                idleBlocks += config.mambaCacheMode == MambaCacheMode::Align ? 0 : group.demand.extraBlocks;
            }
        }
    }
    // Without prefix caching, the scheduler still takes ids for state from the common pool, and nothing uses them.
    const auto attention = std::ranges::find(pool.groups, mainSpace, &Group::space);
    attention->demand.extraBlocks += idleBlocks;
    sheet.remark(
        fmt::format("Mamba state has a pool of its own, of {}. The logged figures count the attention pool alone.",
                    counted(stage.memory.stateBlocks, "block")));
}

} // namespace

Count countSetting(const VllmConfig& config, std::string_view key, Count usual) {
    constexpr double most = 1 << 20U;
    const Value value = additionalSetting(config, key);
    if (value.isNull())
        return usual;
    if (std::isnan(value.number()) || value.number() < 1 || value.number() > most)
        throw InputError(fmt::format("--additional-config: expected {} from 1 to {}", key, most));
    return static_cast<Count>(value.number());
}

Count attentionReplicas(const VllmConfig& config) {
    if (!config.usesMla())
        return 1;
    const Count chips = config.args.parallel.tpSize;
    const Count chipsForOne = std::max<Count>(1, sizeOf(config.cacheStorage()) / Bytes(2));
    const Count replicas =
        countSetting(config, "sharding.sharding_strategy.attn_dp_size", std::max<Count>(1, chips / chipsForOne));
    if (chips % replicas != 0)
        throw InputError(fmt::format("--additional-config: attn_dp_size must divide the {}", counted(chips, "chip")));
    return replicas;
}

View attentionArray(const KvCacheSpec& spec, Count blocks) {
    using enum AxisKind;
    if (spec.isLatent()) {
        const Count width = roundUp(spec.headSize - spec.ropeSize, tpuLaneWidth) + roundUp(spec.ropeSize, tpuLaneWidth);
        return {.role = Role::Latent,
                .dtype = spec.dtype,
                .axes = packAxes(
                    {{Block, blocks},
                     {Token, ceilDiv(spec.blockSize, latentRows)},
                     {.kind = Token, .count = latentRows, .padding = latentRows - std::min(latentRows, spec.blockSize)},
                     {.kind = Element, .count = width, .padding = width - spec.headSize}},
                    spec.dtype)};
    }
    // K and V of a head of 64 share one row of lanes. Otherwise rows run K0, V0, K1, V1, and fill 32-bit words, so
    // with one head on a chip fp8 half fills a word and saves nothing.
    const bool sharesRow = spec.headSize == tpuLaneWidth / 2;
    const Count rows = sharesRow ? spec.heads : 2 * spec.heads;
    const Count used = sharesRow ? tpuLaneWidth : spec.headSize;
    const Count width = roundUp(used, tpuLaneWidth);
    const Count perWord = wordSize / sizeOf(spec.dtype);
    return {.dtype = spec.dtype,
            .axes = packAxes({{Block, blocks},
                              {Token, spec.blockSize},
                              {Head, ceilDiv(rows, perWord)},
                              {.kind = !sharesRow && perWord == 2 ? KeyValue : Head,
                               .count = perWord,
                               .padding = perWord - std::min(perWord, rows)},
                              {.kind = Element, .count = width, .padding = width - used}},
                             spec.dtype)};
}

void reportArrays(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) {
    Pool& pool = sheet.pool();
    if (const Count replicas = attentionReplicas(config); replicas > 1) {
        sheet.report().stages.front().plannedBlocks = pool.numBlocks = pool.plannedBlocks = stage.blocks / replicas;
        sheet.derive(Topic::Blocks, "Blocks on one chip", grouped(pool.numBlocks),
                     fmt::format("{} / {}, each with a scheduler of its own", counted(stage.blocks, "block"),
                                 counted(replicas, "replica")));
        sheet.remark(fmt::format("This is one of {} of data-parallel attention. The logged figures count them all.",
                                 counted(replicas, "replica")));
    }
    if (stage.memory.stateBlocks > 0 && !stage.groups.empty())
        reportStatePool(config, stage, sheet);
    else
        planTensorsBySlot(stage, pool);
    const auto isUneven = [](const LayerSpec& cache) {
        if (cache.spec.kind == GroupKind::Mamba)
            return false;
        const View array = attentionArray(cache.spec, 1);
        return array.bytesPerBlock() - array.paddingPerBlock() != cache.spec.unpaddedPage();
    };
    if (std::ranges::any_of(stage.caches, isUneven))
        sheet.remark("Padding between these heads is irregular, so it is counted as K and V and not as waste.");
}

void allocateArrays(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) {
    const Count blocks = stage.blocks / attentionReplicas(config);
    std::size_t written = 0;
    for (std::size_t slot = 0; slot < stage.tensors.sharedBy.size(); ++slot) {
        for (const std::vector<LayerRef>& sharedBy : arraysOf(stage, slot)) {
            const KvCacheSpec& spec = stage.specOf(sharedBy.front());
            std::vector<View> arrays;
            for (const StateTensor& state : spec.states)
                arrays.push_back(denseState(state, stage.memory.stateBlocks));
            if (arrays.empty())
                arrays.push_back(attentionArray(spec, blocks));
            const PlannedTensorId planned{stage.memory.stateBlocks > 0 ? written++ : slot};
            for (const View& array : arrays) {
                const TensorId tensor =
                    steps.zeros(array.bytesPerBlock() * array.blockCount(), planned,
                                fmt::format("{} of {}", roleText(array.role), layersText(sharedBy)));
                for (const LayerRef& ref : sharedBy)
                    steps.bind(tensor, ref, array);
            }
        }
    }
}

} // namespace kvatlas::vllm::tpu
