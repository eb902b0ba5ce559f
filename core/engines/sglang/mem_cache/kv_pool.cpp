#include "engines/sglang/mem_cache/kv_pool.h"

#include "base/text.h"
#include "engines/sglang/mem_cache/tables.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

/// One buffer of a layer. Its views have no rows yet: their block axis is as long as one page.
struct PageBuffer {
    std::string_view name;
    std::vector<View> views;
};

/// What a pool allocates, for one page.
struct PoolFormat {
    std::vector<PageBuffer> buffers;
    std::optional<PageBuffer> indexer;
    std::vector<PageBuffer> workspaces; ///< For all layers together.
    Count pointersPerLayer = 2;         ///< In data_ptrs.
    bool hasLayerScales = false;
    std::string working;
};

bool isFp4(KvDtype dtype) {
    return dtype == KvDtype::Nvfp4 || dtype == KvDtype::Fp4MxBlock16;
}

/// An fp8 cache is kept as bytes, because index_put takes no fp8.
DType storeDtypeOf(KvDtype dtype) {
    switch (dtype) {
    case KvDtype::BFloat16:
        return DType::BFloat16;
    case KvDtype::Float16:
        return DType::Float16;
    case KvDtype::Float32:
        return DType::Float32;
    default:
        return DType::UInt8;
    }
}

View withRole(View view, Role role) {
    view.role = role;
    return view;
}

class PageViews {
public:
    PageViews(Count page, Count heads) : m_page(page), m_heads(heads) {}

    [[nodiscard]] View rows(Role role, DType dtype, Count size) const {
        return packedView(role, dtype,
                          {{AxisKind::Block, m_page}, {AxisKind::Head, m_heads}, {AxisKind::Element, size}}, m_page);
    }
    [[nodiscard]] View flatRows(Role role, Count size) const {
        return packedView(role, DType::UInt8, {{AxisKind::Block, m_page}, {AxisKind::Element, size}}, m_page);
    }
    /// One row for the whole page, heads first.
    [[nodiscard]] View paged(DType dtype, std::initializer_list<Axis> inner) const {
        std::vector<Axis> axes = {{AxisKind::Block, 1}, {AxisKind::Head, m_heads}};
        axes.insert(axes.end(), inner);
        return packedView(Role::KeyScale, dtype, std::move(axes));
    }

private:
    Count m_page;
    Count m_heads;
};

/// calculate_mla_kv_cache_dim in mem_cache/kv_cache_configurator.py: whether an fp8 row holds scales, and its RoPE
/// part in bfloat16.
bool hasScaledRows(const KvPool& pool, const RuntimeContext& context) {
    const auto takesPlainRows = [](std::string_view backend) { return backend == "trtllm" || backend == "prims_ts"; };
    const DisaggregationMode mode = context.args.disaggregationMode;
    const bool isPlain = (mode != DisaggregationMode::Decode && takesPlainRows(context.dsaPrefillBackend)) ||
                         (mode != DisaggregationMode::Prefill && takesPlainRows(context.dsaDecodeBackend)) ||
                         (context.dsaPrefillBackend == "tilelang" && context.dsaDecodeBackend == "tilelang");
    return pool.dtype == KvDtype::Fp8E4M3 && !isPlain;
}

/// MLATokenToKVPool, MLATokenToKVPoolFP4 and DSATokenToKVPool
PoolFormat latentFormat(const KvPool& pool, const MlaShape& mla, const RuntimeContext& context) {
    constexpr Count valuesPerScale = 128;
    const PageViews views(context.pageSize, 1);
    const DType dtype = storeDtypeOf(pool.dtype);
    Count row = mla.kvLoraRank + mla.qkRopeHeadDim;
    PoolFormat format{.pointersPerLayer = 1};
    format.working =
        fmt::format("({} latent + {} RoPE) x {}", mla.kvLoraRank, mla.qkRopeHeadDim, toExactText(sizeOf(dtype)));
    // Sparse attention is refused a 4-bit cache, and its pool has no such format.
    if (!mla.dsa && isFp4(pool.dtype)) {
        format.buffers = {{"kv_buffer", {views.rows(Role::Latent, dtype, row / 2)}},
                          {"kv_scale_buffer", {views.flatRows(Role::KeyScale, row / 16)}}};
        format.working = fmt::format("{} values of 4 bits, and a scale for every 16", row);
        return format;
    }
    if (mla.dsa && hasScaledRows(pool, context)) {
        const Count scales = mla.kvLoraRank / valuesPerScale * 4;
        row = mla.kvLoraRank + scales + 2 * mla.qkRopeHeadDim;
        format.working =
            fmt::format("{} B latent + {} B of scales + {} RoPE x 2 B", mla.kvLoraRank, scales, mla.qkRopeHeadDim);
    }
    format.buffers = {{"kv_buffer", {views.rows(Role::Latent, dtype, row)}}};
    if (mla.dsa) {
        const Count key = mla.dsa->indexHeadDim + mla.dsa->indexHeadDim / valuesPerScale * 4;
        const std::vector<Axis> axes = {{AxisKind::Block, 1}, {AxisKind::Element, context.pageSize * key}};
        format.indexer = {"index_key_cache", {packedView(Role::Indexer, DType::UInt8, axes)}};
    }
    return format;
}

/// NVFP4KVCacheMethod and FP4MXBlock16KVCacheMethod in layers/quantization/fp4_kv_cache_quant_method.py
PoolFormat fp4Format(const KvPool& pool, Count heads, const RuntimeContext& context) {
    const PageViews views(context.pageSize, heads);
    const Count size = pool.heads.headDim;
    PoolFormat format{.buffers = {{"k_buffer", {views.rows(Role::Key, DType::UInt8, size / 2)}},
                                  {"v_buffer", {views.rows(Role::Value, DType::UInt8, size / 2)}}}};
    format.working =
        fmt::format("2 (K and V) x {} x {} values of 4 bits, and a scale for every 16", counted(heads, "head"), size);
    const auto addScales = [&](std::string_view ofKeys, std::string_view ofValues, const View& view) {
        format.buffers.push_back({ofKeys, {view}});
        format.buffers.push_back({ofValues, {withRole(view, Role::ValueScale)}});
    };
    if (pool.dtype == KvDtype::Fp4MxBlock16) {
        addScales("k_scale_buffer", "v_scale_buffer", views.flatRows(Role::KeyScale, heads * size / 16));
        format.pointersPerLayer = 4;
        return format;
    }
    format.hasLayerScales = true;
    // FlashInfer prefills from an fp8 copy. TensorRT-LLM reads fp4, and on SM100 wants its scales page by page.
    const bool dequantizes = context.prefillBackend == "flashinfer";
    const bool readsFp4 = context.prefillBackend == "trtllm_mha" || context.decodeBackend == "trtllm_mha";
    const bool isSm100 = context.sm() == Sm::Sm100;
    if (dequantizes || (readsFp4 && !isSm100)) {
        addScales("k_scale_buffer", "v_scale_buffer", views.rows(Role::KeyScale, DType::UInt8, size / 16));
        format.pointersPerLayer = 4;
    }
    if (readsFp4 && isSm100) {
        addScales("native_k_scale_buffer", "native_v_scale_buffer",
                  views.paged(DType::UInt8, {{AxisKind::Token, context.pageSize}, {AxisKind::Element, size / 16}}));
        format.working += dequantizes ? " in each of two layouts" : "";
    }
    if (dequantizes) {
        const View copy = views.rows(Role::Workspace, DType::Float8E4M3, size);
        format.workspaces = {{"dq_k_buffer", {copy}}, {"dq_v_buffer", {copy}}};
    }
    return format;
}

/// MHATokenToKVPoolMXFP8
PoolFormat mxfp8Format(const KvPool& pool, Count heads, const RuntimeContext& context) {
    constexpr Count valuesPerScale = 32;
    const PageViews views(context.pageSize, heads);
    const auto scales = [&](Count size) {
        if (context.pageSize != 128)
            return views.rows(Role::KeyScale, DType::Float8E8M0, size / valuesPerScale);
        return views.paged(
            DType::Float8E8M0,
            {{AxisKind::Element, 32}, {AxisKind::Element, 4}, {AxisKind::Element, size / valuesPerScale}});
    };
    const HeadShape& shape = pool.heads;
    PoolFormat format{.buffers = {{"k_buffer", {views.rows(Role::Key, DType::Float8E4M3, shape.headDim)}},
                                  {"v_buffer", {views.rows(Role::Value, DType::Float8E4M3, shape.vHeadDim)}},
                                  {"k_scale_buffer", {scales(shape.headDim)}},
                                  {"v_scale_buffer", {withRole(scales(shape.vHeadDim), Role::ValueScale)}}}};
    format.working = fmt::format("{} x ({} K + {} V) x 1 B, and a scale for every 32", counted(heads, "head"),
                                 shape.headDim, shape.vHeadDim);
    if (context.has(Change::Mxfp8Workspace) && (context.sm() == Sm::Sm90 || context.sm() == Sm::Sm120)) {
        format.workspaces = {{"dq_k_buffer", {views.rows(Role::Workspace, DType::BFloat16, shape.headDim)}},
                             {"dq_v_buffer", {views.rows(Role::Workspace, DType::BFloat16, shape.vHeadDim)}}};
    }
    return format;
}

/// _create_buffers_normal of MHATokenToKVPool
PoolFormat plainFormat(const KvPool& pool, Count heads, const RuntimeContext& context) {
    const PageViews views(context.pageSize, heads);
    const DType dtype = isFp4(pool.dtype) ? DType::Float4E2M1x2 : storeDtypeOf(pool.dtype);
    const View keys = views.rows(Role::Key, dtype, pool.heads.headDim);
    const View values = views.rows(Role::Value, dtype, pool.heads.vHeadDim);
    PoolFormat format{.buffers = {{"K and V", {keys, values}}}};
    if (pool.heads.headDim != pool.heads.vHeadDim ||
        (context.usesTorchCompile && context.has(Change::SplitKvForCompile)))
        format.buffers = {{"k_buffer", {keys}}, {"v_buffer", {values}}};
    format.working = fmt::format("{} x ({} K + {} V) x {}", counted(heads, "head"), pool.heads.headDim,
                                 pool.heads.vHeadDim, toExactText(sizeOf(dtype)));
    return format;
}

PoolFormat formatOf(const KvPool& pool, const RuntimeContext& context) {
    const Count heads = pool.heads.kvHeadsOn(context.args.parallel.attnTpSize());
    if (pool.mla)
        return latentFormat(pool, *pool.mla, context);
    // _build_hybrid_swa_kv_pool passes no quantisation method, so there each 4-bit value takes a byte.
    if (isFp4(pool.dtype) && !context.isHybridSwa)
        return fp4Format(pool, heads, context);
    return pool.dtype == KvDtype::Mxfp8 ? mxfp8Format(pool, heads, context) : plainFormat(pool, heads, context);
}

Bytes pageBytesOf(std::span<const PageBuffer> buffers) {
    Bytes total;
    for (const PageBuffer& buffer : buffers) {
        for (const View& view : buffer.views)
            total += view.bytesPerBlock();
    }
    return total;
}

/// A layer that reuses another's choice of tokens needs no keys to choose by, but a draft's gets them anyway.
bool hasIndexer(const KvPool& pool, int layer) {
    return pool.mla && pool.mla->dsa && (pool.isDraft || std::ranges::count(pool.mla->dsa->skipsTopk, layer) == 0);
}

} // namespace

Cell cellOf(const KvPool& pool, const RuntimeContext& context) {
    const PoolFormat format = formatOf(pool, context);
    const Count indexers = std::ranges::count_if(pool.layers, [&](int layer) { return hasIndexer(pool, layer); });
    const Bytes workspace = pool.layers.empty() ? Bytes() : pageBytesOf(format.workspaces) / context.pageSize;
    Cell cell{.kv = pageBytesOf(format.buffers) / context.pageSize,
              .indexer = format.indexer ? pageBytesOf({&*format.indexer, 1}) / context.pageSize : Bytes()};
    cell.total = cell.kv * pool.layers.size() + cell.indexer * indexers + workspace;
    cell.working = fmt::format("{}, each {}", counted(pool.layers.size(), "layer"), format.working);
    if (indexers > 0)
        cell.working += fmt::format(", + {} x {}", counted(indexers, "indexer key"), toExactText(cell.indexer));
    if (!workspace.isZero())
        cell.working += fmt::format(", + {} of workspace", toExactText(workspace));
    return cell;
}

Count copiesOf(const KvPool& pool, const RuntimeContext& context) {
    return std::max<Count>(context.args.parallel.attnTpSize() / (pool.mla ? 1 : pool.heads.kvHeads), 1);
}

std::vector<View> layerViewsOf(const KvPool& pool, const RuntimeContext& context) {
    const PoolFormat format = formatOf(pool, context);
    std::vector<View> views;
    for (const PageBuffer& buffer : format.buffers)
        std::ranges::copy(buffer.views, std::back_inserter(views));
    return views;
}

void addPointerTables(const KvPool& pool, const RuntimeContext& context, PoolWriter& writer) {
    const PoolFormat format = formatOf(pool, context);
    const Count layers = pool.layers.size();
    writer.addTable(TableKind::Mapping, "data_ptrs", {layers * format.pointersPerLayer}, int64Size);
    if (pool.mla)
        return;
    writer.addTable(TableKind::Mapping, "data_strides", {layers * format.pointersPerLayer}, int64Size);
    for (const char* name : {"k_data_ptrs", "v_data_ptrs"})
        writer.addTable(TableKind::Mapping, name, {layers}, int64Size);
    if (format.hasLayerScales) {
        for (const char* name : {"k_scales_gpu", "v_scales_gpu"})
            writer.addTable(TableKind::Mapping, name, {layers}, int32Size);
    }
}

void addKvPool(const KvPool& pool, Count tokens, GroupId group, const RuntimeContext& context, PoolWriter& writer) {
    const PoolFormat format = formatOf(pool, context);
    const auto add = [&](PageBuffer buffer, int layer, Count pages) {
        for (View& view : buffer.views)
            view.axes.front().count = checkedProduct(pages, view.rowsPerBlock);
        writer.addBuffer(buffer.name, layer, group, buffer.views);
    };
    const Count pages = tokens / context.pageSize + 1;
    for (const PageBuffer& buffer : format.buffers) {
        for (const int layer : pool.layers)
            add(buffer, layer, pages);
    }
    for (const int layer : pool.layers) {
        if (hasIndexer(pool, layer))
            add(*format.indexer, layer, (tokens + context.pageSize + 1) / context.pageSize);
    }
    for (const PageBuffer& buffer : format.workspaces) {
        if (!pool.layers.empty())
            add(buffer, pool.layers.front(), pages);
    }
    addPointerTables(pool, context, writer);
}

} // namespace kvatlas::sglang
