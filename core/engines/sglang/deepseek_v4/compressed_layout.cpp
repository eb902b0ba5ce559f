#include "engines/sglang/deepseek_v4/compressed_layout.h"

#include "base/scan.h"
#include "engines/sglang/deepseek_v4/deepseek_v4_hook.h"

#include <fmt/core.h>
#include <map>

namespace kvatlas::sglang {
namespace {

constexpr Count latentSize = 512;

/// The model's caches, as core/model has read them.
struct CompressedShape {
    Count window = 0;
    Count indexHeadDim = 128;
    std::map<Count, std::vector<int>> layersByRatio; ///< collect_sources_by_ratio
};

CompressedShape compressedShapeOf(const ModelSpec& spec, LayerRange range) {
    CompressedShape shape;
    for (const CacheLayer& layer : spec.layers) {
        const auto* cache = std::get_if<SideCache>(&layer.kind);
        if (cache == nullptr || layer.isDraft)
            continue;
        if (cache->part == SideCache::Part::Window) {
            if (cache->size != latentSize || cache->ropeSize != 64)
                throw InputError("head_dim and qk_rope_head_dim: SGLang's DeepSeek-V4 pools take only 512 and 64");
            shape.window = cache->window;
        } else if (cache->part == SideCache::Part::Indexer) {
            shape.indexHeadDim = cache->size;
        } else if (const auto depth = static_cast<int>(layer.depth);
                   cache->part == SideCache::Part::Compressed && range.holds(depth)) {
            shape.layersByRatio[cache->tokensPerEntry].push_back(depth);
        }
    }
    return shape;
}

/// KVLayout in kernels/ops/attention/dsv4/kv_layout.py, as select_dsv4_kv_layout and resolve_compressed_kv_layout
/// choose it. The ratio of the window's latents is 0.
PagedEntries latentsOf(std::string_view kernels, Count ratio, Count pageSize) {
    const Count perPage = pageSize / std::max<Count>(ratio, 1);
    if (kernels == "trtllm")
        return {perPage, Bytes(latentSize)};
    if (kernels != "flashmla_mega")
        return {perPage, Bytes(448 + 64 * 2 + 8), Bytes(576)};
    const bool isFp4 = ratio == 1 || ratio == 2;
    return isFp4 ? PagedEntries{perPage, Bytes(256 + 32), Bytes(256)}
                 : PagedEntries{perPage, Bytes(512 + 16), Bytes(512)};
}

/// get_dsv4_indexer_bytes_per_token
Bytes indexKeyBytes(Count size, bool isFp4) {
    return Bytes(isFp4 ? size / 2 + size / 32 : size + size / 128 * 4);
}

DType stateDtypeOf(const Environ& envs) {
    const std::string name = scan::lowered(scan::trimmed(envs.text("SGLANG_DSV4_COMPRESS_STATE_DTYPE")));
    if (scan::isAmong(name, {"", "float32", "fp32"}))
        return DType::Float32;
    if (!scan::isAmong(name, {"bfloat16", "bf16"}))
        throw InputError(fmt::format("SGLANG_DSV4_COMPRESS_STATE_DTYPE={:.40}: expected float32 or bfloat16", name));
    return DType::BFloat16;
}

/// get_compress_state_ring_size, and CompressStatePool.__init__
CompressState compressStateOf(const RuntimeContext& context, Count ratio, Count size) {
    const DType dtype = ratio == 2 ? DType::Float32 : stateDtypeOf(context.args.envs);
    // Merged as they come, the tokens of a run leave only a maximum, a sum and the values.
    if (ratio == 128 && context.args.envs.isOn("SGLANG_OPT_USE_ONLINE_COMPRESS"))
        return {.width = 3 * size, .dtype = dtype};
    const Count overlap = ratio == 4 ? 2 : 1;
    return {.ringSize = overlap * ratio * (context.speculation ? 2 : 1),
            .width = 2 * overlap * size,
            .dtype = dtype,
            .rowMultiple = ratio};
}

} // namespace

// _num_dsv4_physical_kv_pages: the spare room is a page's tokens, counted as entries.
Count CompressedPool::latentPages(Count tokens, Count pageSize) const {
    return ceilDiv(tokens / ratio + pageSize, latents.perPage);
}

Count CompressedPool::indexPages(Count tokens, Count pageSize) const {
    if (!hasLowRatio())
        return latentPages(tokens, pageSize);
    return ceilDiv((tokens + pageSize) / ratio, indexKeys.value().perPage) + 1;
}

CompressedLayout compressedLayoutOf(const RuntimeContext& context, const Stage& stage) {
    const CompressedShape shape = compressedShapeOf(*context.model.spec, stage.range);
    const std::string kernels = deepseekV4Kernels(context);
    CompressedLayout layout{.window = shape.window,
                            .windowLatents = latentsOf(kernels, 0, context.pageSize),
                            .dtype = kernels == "trtllm" ? DType::Float8E4M3 : DType::UInt8,
                            .chargedIndexKey = indexKeyBytes(shape.indexHeadDim, false)};
    for (const auto& [ratio, layers] : shape.layersByRatio) {
        CompressedPool pool{ratio, layers, latentsOf(kernels, ratio, context.pageSize)};
        if (ratio > 1)
            pool.state = compressStateOf(context, ratio, latentSize);
        if (pool.hasLowRatio()) {
            // dsv41_index_page_size: DeepGEMM's paged sparse kernels exist on SM100 alone.
            pool.indexKeys = {context.sm() == Sm::Sm100 ? 128U : 64U, indexKeyBytes(shape.indexHeadDim, true)};
        } else if (ratio == 4) {
            pool.indexKeys = {pool.latents.perPage,
                              indexKeyBytes(shape.indexHeadDim, context.args.deepseekV4.enableFp4Indexer)};
            pool.indexerState = compressStateOf(context, ratio, shape.indexHeadDim);
        }
        layout.pools.push_back(std::move(pool));
    }
    return layout;
}

} // namespace kvatlas::sglang
