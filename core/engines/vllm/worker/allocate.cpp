#include "engines/vllm/worker/allocate.h"

#include "engines/vllm/kv_cache/tensors.h"
#include "engines/vllm/worker/extensible_kv_cache.h"
#include "engines/vllm/worker/kernel_blocks.h"
#include "map/strides.h"

namespace kvatlas::vllm {
namespace {

using enum AxisKind;

constexpr Bytes rocmPage{4096};

/// One layer's cache, as the kernels index it.
struct Pages {
    const LayerSpec& cache;
    Count blocks = 0;
    Count rowsPerBlock = 1; ///< Kernel blocks in one of the scheduler's.

    [[nodiscard]] Axis blockAxis() const { return {Block, checkedProduct(blocks, rowsPerBlock)}; }
    [[nodiscard]] Axis tokenAxis() const {
        return {Token, std::max<Count>(cache.spec.blockSize / rowsPerBlock / cache.spec.tokensPerEntry, 1)};
    }
    [[nodiscard]] Count entryElements() const { return cache.spec.entryBytes() / sizeOf(cache.spec.dtype); }

    /// (blocks, heads, tokens, K and V): compute_layer_kv_cache_shape_bytes in v1/kv_cache_interface.py.
    [[nodiscard]] std::vector<Axis> packedAxes() const {
        const Count heads = cache.spec.heads;
        const Count slots = headSlotsOf(cache);
        return {blockAxis(),
                {cache.backend.joinsHeads ? KeyValue : Head, slots},
                tokenAxis(),
                {Element, entryElements() * heads / slots}};
    }
    [[nodiscard]] View viewOf(std::vector<Axis> axes) const {
        if (cache.spec.headAxis == KvCacheSpec::HeadAxis::AfterTokens)
            std::swap(axes[1], axes[2]);
        else if (cache.spec.isLatent() && axes.size() == 4 && cache.spec.headAxis == KvCacheSpec::HeadAxis::Dropped)
            axes.erase(axes.begin() + 1);
        return {
            .role = cache.spec.role, .dtype = cache.spec.dtype, .axes = std::move(axes), .rowsPerBlock = rowsPerBlock};
    }
};

Pages pagesOf(const VllmConfig& config, const KvCacheConfig& stage, const LayerRef& ref) {
    const KvCacheGroup& group = stage.groups[ref.group.index];
    const Count size = group.spec.blockSize;
    const bool isStrided = isBlockOutermost(config.layout) || stage.tensors.isStrided();
    const bool canSplit = !isStrided || stage.tensors.blockBytes == group.spec.pageSize;
    // ExtensibleKVCache.committed_views leaves a view as it was reserved unless the layout is block-compact.
    const bool staysReserved = stage.reservation && !isBlockCompact(config.layout);
    return {group.members[ref.member], staysReserved ? stage.reservation->blocks : stage.blocks,
            canSplit ? size / kernelBlockSize(config, group).value_or(size) : 1};
}

/// Before Change::OneBuffer: the backend's get_kv_cache_shape, permuted by its get_kv_cache_stride_order. Beside Mamba
/// state, _update_hybrid_attention_mamba_layout then makes blocks outermost.
View viewOfTensor(const VllmConfig& config, const Pages& pages, bool besideState) {
    const KvCacheSpec& spec = pages.cache.spec;
    const Backend& backend = pages.cache.backend;
    const bool headsFirst = backend.supportsHnd && config.layout == KvCacheLayout::LBHNC;
    std::vector<Axis> axes;
    std::vector<std::size_t> order;
    if (spec.isLatent() || backend.packsKeyValue) {
        axes = pages.packedAxes();
        order = {0, 1, 2, 3};
        const bool namesTokensFirst = !spec.isLatent() && !config.has(Change::PackedKeyValue);
        if (namesTokensFirst)
            std::swap(axes[1], axes[2]);
        if (namesTokensFirst == headsFirst)
            std::swap(order[1], order[2]);
    } else {
        axes = {{KeyValue, 2},
                pages.blockAxis(),
                pages.tokenAxis(),
                {Head, spec.heads},
                {Element, pages.entryElements() / 2}};
        order = {0, 1, 2, 3, 4};
        if (backend.blocksFirst)
            std::swap(axes[0], axes[1]);
        else if (besideState)
            std::swap(order[0], order[1]);
        if (headsFirst)
            std::swap(order[2], order[3]);
        else if (backend.tokensOutsideHalves)
            std::swap(order[1], order[2]);
    }
    View view = pages.viewOf(packAxes(std::move(axes), spec.dtype, order));
    if (spec.pageSize > spec.unpaddedPage())
        view.axes[view.blockAxis()].stride = spec.pageSize / pages.rowsPerBlock;
    return view;
}

void allocateTensors(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) {
    const bool besideState = stage.holdsState();
    for (std::size_t index = 0; index < stage.tensors.sharedBy.size(); ++index) {
        const std::vector<LayerRef>& sharedBy = stage.tensors.sharedBy[index];
        const TensorId tensor = steps.zeros(stage.tensorSize(index), {index}, "cache of " + layersText(sharedBy));
        for (const LayerRef& ref : sharedBy) {
            if (stage.specOf(ref).kind == GroupKind::Mamba)
                steps.bindStates(tensor, ref);
            else
                steps.bind(tensor, ref, viewOfTensor(config, pagesOf(config, stage, ref), besideState));
        }
    }
}

/// Cross-layer blocks: sets the strides of one layer's view in a buffer of `layers`, and returns the layer stride.
/// allocate_uniform_kv_caches in v1/worker/kv_connector_model_runner_mixin.py
Bytes addLayerAxis(const VllmConfig& config, const Backend& backend, Count layers, View& view) {
    // Outermost first; an empty place is that of the layer.
    using Order = std::vector<std::optional<AxisKind>>;
    constexpr std::nullopt_t layer = std::nullopt;
    Order kinds = {Block, layer, KeyValue, Token, Head, Element};
    if (backend.tokensOutsideHalves)
        std::swap(kinds[2], kinds[3]);
    if (backend.supportsHnd && config.layout == KvCacheLayout::LBHNC) {
        kinds = backend.id == AttentionBackendEnum::FlashInfer ? Order{Block, KeyValue, Head, layer, Token, Element}
                                                               : Order{Block, Head, layer, KeyValue, Token, Element};
    }
    std::vector<std::size_t> order;
    for (const std::optional<AxisKind> kind : kinds) {
        const auto axis = kind ? std::ranges::find(view.axes, *kind, &Axis::kind) : view.axes.end();
        if (!kind || axis != view.axes.end())
            order.push_back(static_cast<std::size_t>(axis - view.axes.begin()));
    }
    view.axes.push_back({Element, layers});
    view.axes = packAxes(std::move(view.axes), view.dtype, order);
    const Bytes step = view.axes.back().stride;
    view.axes.pop_back();
    return step;
}

void allocatePacked(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) {
    const TensorId buffer = steps.zeros(stage.tensors.blockBytes * stage.blocks, {0}, "the whole cache");
    const std::size_t slots = stage.tensors.sharedBy.size();
    for (std::size_t slot = 0; slot < slots; ++slot) {
        for (const LayerRef& ref : stage.tensors.sharedBy[slot]) {
            if (stage.specOf(ref).kind == GroupKind::Mamba) {
                steps.bindStates(buffer, ref, stage.tensors.starts.at(slot), stage.tensors.blockBytes);
                continue;
            }
            const Pages pages = pagesOf(config, stage, ref);
            View view = viewOfTensor(config, pages, false);
            if (stage.tensors.packing == Packing::ByLayerAxis) {
                view.offset = addLayerAxis(config, pages.cache.backend, slots, view) * slot;
            } else {
                view.offset = stage.tensors.starts.at(slot);
                view.axes[view.blockAxis()].stride = stage.tensors.blockBytes / pages.rowsPerBlock;
            }
            steps.bind(buffer, ref, std::move(view));
        }
    }
}

/// Binds a run that starts at `start`, and returns where the next one does: create_kv_cache_views in
/// v1/kv_cache_interface.py.
Bytes bindRun(const VllmConfig& config, const KvCacheConfig& stage, const std::vector<LayerRef>& run, TensorId buffer,
              Bytes start, CacheBinder& steps) {
    const KvCacheLayout layout = config.layout;
    const KvCacheSpec& spec = stage.specOf(run.front());
    const Bytes blockStride = isBlockOutermost(layout) ? stage.tensors.blockBytes : spec.pageSize;
    const Bytes allBlocks =
        stage.reservation ? reservedSegmentSize(config, stage, spec.pageSize) : spec.pageSize * stage.blocks;
    const Bytes room = isBlockOutermost(layout) ? spec.pageSize : allBlocks;
    if (spec.kind == GroupKind::Mamba) {
        for (std::size_t place = 0; place < run.size(); ++place)
            steps.bindStates(buffer, run[place], start + room * place, blockStride);
        return start + room * run.size();
    }
    const Pages pages = pagesOf(config, stage, run.front());
    std::array<std::size_t, 4> order = {0, 1, 2, 3};
    if (layout == KvCacheLayout::LBNHC || layout == KvCacheLayout::BLNHC)
        std::swap(order[1], order[2]);
    else if (layout == KvCacheLayout::LHBNC)
        std::swap(order[0], order[1]);
    std::vector<Axis> axes = packAxes(pages.packedAxes(), spec.dtype, order);
    Bytes layerStride = room;
    if (layout == KvCacheLayout::BHLNC) { // The layers lie within each head.
        layerStride = axes[1].stride;
        axes[1].stride = layerStride * run.size();
    }
    if (layout != KvCacheLayout::LHBNC)
        axes[0].stride = blockStride / pages.rowsPerBlock;
    View view = pages.viewOf(std::move(axes));
    for (std::size_t place = 0; place < run.size(); ++place) {
        view.offset = start + layerStride * place;
        steps.bind(buffer, run[place], view);
    }
    return start + room * run.size();
}

TensorId wholeBuffer(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) {
    if (stage.reservation)
        return reserveKvCache(config, stage, steps);
    const Bytes size = stage.tensors.blockBytes * stage.blocks;
    const bool rounds = config.card.platform == Platform::Rocm;
    const TensorId buffer = steps.zeros(rounds ? size.roundedUpTo(rocmPage) : size, {0}, "the whole cache");
    return rounds ? steps.slice(buffer, Bytes(), size) : buffer;
}

void allocateOneBuffer(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) {
    const TensorId buffer = wholeBuffer(config, stage, steps);
    for (GroupId id; id.index < stage.groups.size(); ++id.index) {
        Bytes start;
        for (const std::vector<LayerRef>& run : groupLayersBySpec(config, stage.groups[id.index], id))
            start = bindRun(config, stage, run, buffer, start, steps);
    }
}

} // namespace

void allocateKvCache(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) {
    if (stage.tensors.sharedBy.empty())
        return;
    if (config.isOneBuffer())
        allocateOneBuffer(config, stage, steps);
    else if (stage.tensors.packing != Packing::None)
        allocatePacked(config, stage, steps);
    else
        allocateTensors(config, stage, steps);
}

} // namespace kvatlas::vllm
