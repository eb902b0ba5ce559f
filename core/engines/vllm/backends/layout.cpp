#include "engines/vllm/backends/layout.h"

#include "base/text.h"
#include "engines/vllm/connectors/connectors.h"
#include "engines/vllm/platforms/interface.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

using Layouts = std::span<const KvCacheLayout>;

/// One list for each distinct backend that declares any.
std::vector<Layouts> declaredLayouts(const VllmConfig& config) {
    std::vector<const Backend*> seen;
    std::vector<Layouts> lists;
    for (const AttentionLayer& layer : config.layers.each) {
        if (!layer.backend || layer.backend->supportedLayouts.empty())
            continue;
        const Backend& backend = *layer.backend;
        const auto isSame = [&](const Backend* other) {
            return other->id == backend.id && std::ranges::equal(other->supportedLayouts, backend.supportedLayouts);
        };
        if (std::ranges::none_of(seen, isSame)) {
            seen.push_back(&backend);
            lists.push_back(backend.supportedLayouts);
        }
    }
    return lists;
}

/// Those that every backend takes. If the backends differ, the one that most of them put first leads.
/// get_supported_kv_cache_layouts in v1/attention/backends/utils.py
std::vector<KvCacheLayout> commonLayouts(const VllmConfig& config) {
    using enum KvCacheLayout;
    const std::vector<Layouts> lists = declaredLayouts(config);
    if (lists.empty())
        return {LBNHC, LBHNC, BLNHC, BLHNC, BHLNC, LHBNC};
    if (std::ranges::all_of(lists, [&](Layouts list) { return std::ranges::equal(list, lists.front()); }))
        return {lists.front().begin(), lists.front().end()};
    std::vector layouts = {LBHNC, LBNHC, LHBNC, BLHNC, BLNHC, BHLNC}; // The order that breaks a tie.
    for (const Layouts list : lists)
        std::erase_if(layouts, [&](KvCacheLayout layout) { return std::ranges::find(list, layout) == list.end(); });
    std::ranges::stable_sort(layouts, std::greater(),
                             [&](KvCacheLayout layout) { return std::ranges::count(lists, layout, &Layouts::front); });
    return layouts;
}

bool hasMixedPages(const VllmConfig& config, const PlatformPlugin& platform) {
    std::optional<std::tuple<Count, Count, Bytes>> first;
    for (std::size_t index = 0; index < config.model.layers.size(); ++index) {
        const KvCacheSpec spec = platform.layerSpec(config, index);
        const std::tuple shape(spec.heads, spec.blockSize / spec.tokensPerEntry, spec.pageSize);
        if (first.value_or(shape) != shape)
            return true;
        first = shape;
    }
    return false;
}

/// Before Change::OneBuffer there are two layouts, and only some backends have both: get_kv_cache_layout in
/// v1/attention/backends/utils.py.
KvCacheLayout headOrderOf(const VllmConfig& config, Worksheet& sheet) {
    const auto any = [&](bool Backend::* trait) {
        return std::ranges::any_of(
            config.layers.each, [&](const AttentionLayer& layer) { return layer.backend && (*layer.backend).*trait; });
    };
    const std::optional<KvCacheLayout> asked = config.args.cache.layout;
    const std::optional<KvCacheLayout> wish = connectorLayout(config);
    if (!any(&Backend::supportsHnd)) {
        if (asked == KvCacheLayout::LBHNC && config.layers.backend)
            sheet.remark(
                fmt::format("VLLM_KV_CACHE_LAYOUT has no effect: {} has one layout.", config.layers.backend->title));
        return KvCacheLayout::LBNHC;
    }
    const bool isForced = any(&Backend::requiresHnd);
    const KvCacheLayout chosen = isForced ? KvCacheLayout::LBHNC : asked.value_or(wish.value_or(KvCacheLayout::LBNHC));
    std::string origin = wish ? "asked for by the connector" : "the default";
    if (isForced || asked)
        origin = isForced ? "forced by the attention backend on this card" : "VLLM_KV_CACHE_LAYOUT";
    sheet.report().layout = chosen == KvCacheLayout::LBHNC ? "HND" : "NHD";
    sheet.derive(Topic::Settings, "Layout", sheet.report().layout, origin);
    return chosen;
}

} // namespace

KvCacheLayout resolveLayout(const VllmConfig& config, const PlatformPlugin& platform, Worksheet& sheet) {
    if (!config.has(Change::OneBuffer))
        return headOrderOf(config, sheet);
    std::vector<KvCacheLayout> layouts = commonLayouts(config);
    if (hasMixedPages(config, platform) || (config.isExtensible && config.args.kvTransfer.isGiven))
        std::erase_if(layouts, [](KvCacheLayout layout) { return !isBlockCompact(layout); });
    if (layouts.empty()) {
        sheet.refuse("layout_unsupported", "The layers' attention backends have no KV cache layout in common.",
                     "Choose one backend for all layers with --attention-backend.");
        return KvCacheLayout::LBNHC;
    }
    const auto isTaken = [&](std::optional<KvCacheLayout> layout) {
        return std::ranges::find(layouts, layout) != layouts.end();
    };
    const std::optional<KvCacheLayout> asked = config.args.cache.layout;
    const std::optional<KvCacheLayout> wish = connectorLayout(config);
    std::string origin = "the first layout that every attention backend supports";
    KvCacheLayout chosen = layouts.front();
    if (isTaken(asked ? asked : wish)) {
        chosen = asked ? *asked : wish.value_or(layouts.front());
        origin = asked ? "VLLM_KV_CACHE_LAYOUT" : "asked for by the connector";
    } else if (asked) {
        std::vector<std::string> names;
        names.reserve(layouts.size());
        for (const KvCacheLayout layout : layouts)
            names.emplace_back(nameOf(layout));
        sheet.refuse(
            "layout_unsupported",
            fmt::format("This model's page sizes and attention backends do not support the KV cache layout {}.",
                        nameOf(*asked)),
            fmt::format("Unset VLLM_KV_CACHE_LAYOUT, or set it to {}.", joined(names, " or ")));
    }
    sheet.report().layout = std::string(nameOf(chosen));
    sheet.derive(Topic::Settings, "Layout", sheet.report().layout,
                 origin + "; the order, outermost first, of layer, block, head, token (N) and content");
    return chosen;
}

} // namespace kvatlas::vllm
