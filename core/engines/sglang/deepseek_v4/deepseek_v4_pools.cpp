#include "engines/sglang/deepseek_v4/deepseek_v4_pools.h"

#include "base/text.h"
#include "engines/sglang/deepseek_v4/deepseek_v4_hook.h"
#include "engines/sglang/mem_cache/allocation_sizing.h"
#include "engines/sglang/mem_cache/swa_pools.h"
#include "engines/sglang/mem_cache/tables.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

/// _resolve_swa_cap_tokens. V4's own default for the ratio counts as given, so only V4.1 is sized this way.
std::optional<Count> windowCapOf(const RuntimeContext& context, Count window, Count requests) {
    if (!isDeepseekV41(context.model) || context.args.swaFullTokensRatio || !boundsPrefill(context))
        return std::nullopt;
    const Count tails = context.args.deepseekV4.swaPrefixTails.value_or(context.hasRadixCache ? 4 * requests : 0);
    const Count forTails = checkedProduct(tails, window + context.pageSize);
    return roundUp(checkedAdd(swaRequestCap(context, window, requests), forTails), context.pageSize);
}

View rowsView(Role role, DType dtype, Count rows, Count width, Count rowsPerBlock) {
    return packedView(role, dtype, {{AxisKind::Block, rows}, {AxisKind::Element, width}}, rowsPerBlock);
}

View ringsView(Role role, const CompressState& state, Count rings) {
    return rowsView(role, state.dtype, state.rowsFor(rings), state.width, state.ringSize);
}

void addToLayers(std::string_view name, const std::vector<int>& layers, GroupId group, const View& view,
                 PoolWriter& writer) {
    for (const int layer : layers)
        writer.addBuffer(name, layer, group, {view});
}

std::string pageWorking(const PagedEntries& entries) {
    const bool isPadded = entries.pageBytes() != entries.entry * entries.perPage;
    return fmt::format("{} x {}{}", entries.perPage, toExactText(entries.entry),
                       isPadded ? ", up to a multiple of " + toExactText(entries.alignment) : "");
}

} // namespace

DeepseekV4Pools::DeepseekV4Pools(const RuntimeContext& context, const Stage& stage)
    : PoolConfigurator(context),
      m_stage(stage),
      m_layout(compressedLayoutOf(context, stage)),
      m_requests(requestsPerRank(context).value()),
      m_windowCap(windowCapOf(context, m_layout.window, m_requests)) {
    if (m_windowCap && m_layout.pools.empty())
        throw InputError("kv_source_layer_ids: SGLang cannot size DeepSeek-V4.1's pools without a compressed layer");
}

double DeepseekV4Pools::windowTokenBytes() const {
    Bytes page = m_layout.windowLatents.pageBytes() * m_stage.swaLayers.size();
    for (const CompressedPool& pool : m_layout.pools) {
        if (pool.hasStateByPage()) {
            const Bytes row = pool.state.value().rowBytes() + pool.indexerState.value().rowBytes();
            page += row * pool.state->ringSize * pool.layers.size();
        }
    }
    return page.toDouble() / static_cast<double>(m_context.pageSize);
}

double DeepseekV4Pools::compressedTokenBytes() const {
    double total = 0;
    for (const CompressedPool& pool : m_layout.pools) {
        const Bytes key = pool.hasLowRatio() ? pool.indexKeys.value().entry
                          : pool.indexKeys   ? m_layout.chargedIndexKey
                                             : Bytes();
        total += (pool.latents.bytesPerEntry() + key.toDouble()) * static_cast<double>(pool.layers.size()) /
                 static_cast<double>(pool.ratio);
    }
    return total;
}

/// The draft is charged as one more average layer, though it has only a window.
double DeepseekV4Pools::draftFactor() const {
    const auto layers = static_cast<double>(m_stage.swaLayers.size());
    return m_context.speculation ? (layers + 1) / layers : 1;
}

double DeepseekV4Pools::fullTokenBytes() const {
    const double ratio = m_windowCap ? 0 : m_context.swaFullTokensRatio;
    return (ratio * windowTokenBytes() + compressedTokenBytes()) * draftFactor();
}

Bytes DeepseekV4Pools::requestStateBytes() const {
    Bytes total;
    for (const CompressedPool& pool : m_layout.pools) {
        if (pool.state && !pool.hasStateByPage())
            total +=
                pool.state->rowBytes() * pool.state->rowsFor(requestRows(m_context, m_requests)) * pool.layers.size();
    }
    return total;
}

Bytes DeepseekV4Pools::fixedBytes() const {
    return requestStateBytes() + bytesFrom(static_cast<double>(m_windowCap.value_or(0)) * windowTokenBytes());
}

/// _get_low_ratio_kv_padding_bytes: the spare pages of these pools are charged, unlike those of all others.
double DeepseekV4Pools::lowRatioPadding(Count tokens) const {
    double total = 0;
    for (const CompressedPool& pool : m_layout.pools) {
        if (!pool.hasLowRatio() || deepseekV4Kernels(m_context) == "trtllm")
            continue;
        const PagedEntries& keys = pool.indexKeys.value();
        const Count spareKeys = pool.indexPages(tokens, m_context.pageSize) * keys.perPage - tokens / pool.ratio;
        total += ((pool.latents.pageBytes() * pool.ratio + keys.entry * spareKeys) * pool.layers.size()).toDouble();
    }
    return total;
}

Count DeepseekV4Pools::tokensIn(Bytes budget) const {
    const Count page = m_context.pageSize;
    const double room = budget.beyond(fixedBytes()).toDouble();
    const double each = fullTokenBytes();
    return page * largestThatFits(bytesFrom(room / each).count() / page, [&](Count pages) {
               return static_cast<double>(pages * page) * each + lowRatioPadding(pages * page) <= room;
           });
}

PoolSizes DeepseekV4Pools::fromBudget(Bytes budget) const {
    PoolSizes sizes{.available = budget};
    const Count tokens = tokensIn(budget);
    if (tokens == 0 && m_windowCap) {
        sizes.refusal = notEnoughMemory(
            fmt::format("The window pool and the states take {} for --max-running-requests, which leaves the "
                        "compressed pools nothing of {}.",
                        toText(fixedBytes()), toText(budget)),
            fixedBytes().beyond(budget));
    }
    return fromMaxTokens(sizes, tokens);
}

PoolSizes DeepseekV4Pools::fromMaxTokens(PoolSizes sizes, Count tokens) const {
    sizes.tokens = m_context.inWholePages(tokens);
    sizes.swaTokens = m_windowCap.value_or(swaTokensBeside(sizes.tokens, m_context));
    if (!m_windowCap && !sizes.refusal)
        sizes.refusal = checkSwaPoolSize(*sizes.swaTokens, m_context);
    return sizes;
}

// DeepSeekV4TokenToKVPool.__init__ in mem_cache/deepseek_v4_memory_pool.py
void DeepseekV4Pools::build(const PoolSizes& sizes, PoolWriter& writer) const {
    const Count page = m_context.pageSize;
    const Count rows = requestRows(m_context, sizes.maxRunningRequests);
    const Count swaPages = sizes.swaTokens.value() / page;
    const Count copies = m_context.args.parallel.attnTpSize();
    const IdSpace fullSpace = writer.addSpace(sizes.tokens / page + 1, {"full"});
    const IdSpace swaSpace =
        writer.addSpace(swaPages + 1, {"swa", m_windowCap ? "--max-running-requests" : "--swa-full-tokens-ratio"});
    const GroupId full = writer.addGroup(GroupKind::Full, fullSpace, fullDemand(m_context), copies);
    const GroupId window =
        writer.addGroup(GroupKind::SlidingWindow, swaSpace, windowDemand(m_context, m_layout.window), copies);
    addRequestTable(m_context, rows, writer);

    const View recent =
        rowsView(Role::Window, m_layout.dtype, swaPages + 1, m_layout.windowLatents.pageBytes().count(), 1);
    addToLayers("window latents", m_stage.swaLayers, window, recent, writer);
    for (const CompressedPool& pool : m_layout.pools) {
        const Count pages = pool.latentPages(sizes.tokens, page);
        addToLayers(fmt::format("c{} latents", pool.ratio), pool.layers, full,
                    rowsView(Role::Latent, m_layout.dtype, pages, pool.latents.pageBytes().count(), 1), writer);
    }
    for (const CompressedPool& pool : m_layout.pools) {
        if (!pool.indexKeys)
            continue;
        const View keys = rowsView(Role::Indexer, DType::UInt8, pool.indexPages(sizes.tokens, page),
                                   pool.indexKeys->pageBytes().count(), pool.latents.perPage / pool.indexKeys->perPage);
        addToLayers("indexer keys", pool.layers, full, keys, writer);
    }
    addStates(swaPages, window, rows, writer);
    addSwaAllocator(m_context, sizes.tokens, *sizes.swaTokens, writer);
    addSamplingTable(m_context, rows, writer);
    if (m_context.speculation && m_stage.isLast)
        addToLayers("window latents", {static_cast<int>(m_context.model.layers)}, window, recent, writer);
}

void DeepseekV4Pools::addStates(Count swaPages, GroupId window, Count rows, PoolWriter& writer) const {
    for (const CompressedPool& pool : m_layout.pools) {
        if (!pool.state)
            continue;
        const std::string name = fmt::format("c{} state", pool.ratio);
        GroupId group = window;
        if (!pool.hasStateByPage()) {
            const IdSpace space = writer.addSpace(rows, {name, "--max-running-requests"});
            group = writer.addGroup(GroupKind::Mamba, space, slotDemand(1), m_context.args.parallel.attnTpSize());
        }
        const Count rings = pool.hasStateByPage() ? swaPages : rows;
        addToLayers(name, pool.layers, group, ringsView(Role::Compressor, *pool.state, rings), writer);
        if (pool.indexerState) {
            addToLayers("indexer state", pool.layers, group,
                        ringsView(Role::IndexerCompressor, *pool.indexerState, rings), writer);
        }
    }
}

void DeepseekV4Pools::derivePool(const CompressedPool& pool, const PoolSizes& sizes, Worksheet& sheet) const {
    const std::string layers = counted(pool.layers.size(), "layer");
    sheet.derive(Topic::Page, fmt::format("c{} page", pool.ratio), toExactText(pool.latents.pageBytes()),
                 fmt::format("{}, in each of {}{}", pageWorking(pool.latents), layers,
                             pool.indexKeys ? ", beside indexer keys of " + toExactText(pool.indexKeys->entry) : ""));
    sheet.derive(Topic::Blocks, fmt::format("c{}_max_total_num_tokens", pool.ratio),
                 sheet.budgeted(grouped(sizes.tokens / pool.ratio)),
                 fmt::format("max_total_num_tokens / {}", pool.ratio));
    if (!pool.state)
        return;
    const Count rings = pool.hasStateByPage() ? sizes.swaTokens.value_or(0) / m_context.pageSize
                                              : requestRows(m_context, sizes.maxRunningRequests);
    const std::string size = grouped(rings * pool.state->ringSize);
    sheet.derive(Topic::Blocks, fmt::format("c{}_state_pool_size", pool.ratio),
                 pool.hasStateByPage() ? sheet.budgeted(size) : size,
                 fmt::format("a ring of {} of {} for each {}, in each of {}", counted(pool.state->ringSize, "row"),
                             toExactText(pool.state->rowBytes()),
                             pool.hasStateByPage() ? "window page" : "row of the request table", layers));
}

void DeepseekV4Pools::derive(const PoolSizes& sizes, Worksheet& sheet) const {
    sheet.derive(Topic::Page, "Window page", toExactText(m_layout.windowLatents.pageBytes()),
                 fmt::format("{}, in each of {}", pageWorking(m_layout.windowLatents),
                             counted(m_stage.swaLayers.size(), "layer")));
    std::string each = fmt::format("{:.2f} B compressed", compressedTokenBytes());
    if (!m_windowCap)
        each += fmt::format(" + {} x {:.2f} B for a window token", m_context.swaFullTokensRatio, windowTokenBytes());
    if (m_context.speculation)
        each =
            fmt::format("({}) x {} / {} for the draft", each, m_stage.swaLayers.size() + 1, m_stage.swaLayers.size());
    sheet.derive(Topic::Page, "Bytes for a token", fmt::format("{:.2f} B", fullTokenBytes()), each);

    deriveTokens(sizes, tokensIn(sizes.available),
                 fmt::format("({} - {} for {}) / {:.2f} B", toText(sizes.available), toText(fixedBytes()),
                             m_windowCap ? "the window pool and the requests' states" : "the requests' states",
                             fullTokenBytes()),
                 sheet);
    deriveSwaTokens(
        sizes,
        m_windowCap ? "a window for each of --max-running-requests and of --swa-prefix-tails, and the chunks in flight"
                    : "",
        sheet);
    for (const CompressedPool& pool : m_layout.pools)
        derivePool(pool, sizes, sheet);
}

} // namespace kvatlas::sglang
