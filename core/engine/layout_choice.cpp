#include "base/text.h"
#include "engine/connectors.h"
#include "engine/layer_setup.h"
#include "engine/profile.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// Those that every backend takes. If the backends differ, the one that most of them put first leads.
std::vector<Layout> commonLayouts(const Deployment& deployment) {
    using enum Layout;
    std::vector<std::span<const Layout>> lists;
    for (const LayerSetup& setup : deployment.layerSetups) {
        const auto isSame = [&](std::span<const Layout> list) { return list.data() == setup.backend.layouts.data(); };
        if (!setup.backend.layouts.empty() && std::ranges::none_of(lists, isSame))
            lists.push_back(setup.backend.layouts);
    }
    if (lists.empty())
        return {LBNHC, LBHNC, BLNHC, BLHNC, BHLNC, LHBNC};
    std::vector<Layout> layouts(lists.front().begin(), lists.front().end());
    if (lists.size() == 1)
        return layouts;
    for (const std::span<const Layout> list : lists)
        std::erase_if(layouts, [&](Layout layout) { return std::ranges::find(list, layout) == list.end(); });
    std::ranges::sort(layouts, {}, [&](Layout layout) {
        return std::pair(-std::ranges::count(lists, layout, &std::span<const Layout>::front), layout);
    });
    return layouts;
}

bool hasMixedPages(const Deployment& deployment) {
    std::optional<std::tuple<Count, Count, Bytes>> first;
    for (std::size_t index = 0; index < deployment.model.layers.size(); ++index) {
        const CacheSpec spec = deployment.engine.spec(deployment, index);
        const std::tuple shape(spec.heads, spec.blockSize / spec.tokensPerEntry, spec.pageSize);
        if (first.value_or(shape) != shape)
            return true;
        first = shape;
    }
    return false;
}

/// While each layer had a tensor of its own, there were two layouts, and only some backends had both.
void settleHeadOrder(Deployment& deployment, Worksheet& sheet) {
    const auto any = [&](bool Backend::* trait) {
        return std::ranges::any_of(deployment.layerSetups, [&](const auto& setup) { return setup.backend.*trait; });
    };
    const std::optional<Layout> asked = deployment.options.layout;
    const std::optional<Layout> wish = connectorLayout(deployment);
    if (!any(&Backend::followsLayout)) {
        if (asked == Layout::LBHNC && !deployment.backend.title.empty())
            sheet.remark(
                fmt::format("VLLM_KV_CACHE_LAYOUT has no effect: {} has one layout.", deployment.backend.title));
        return;
    }
    const bool isForced = any(&Backend::needsHeadsFirst);
    deployment.layout = isForced ? Layout::LBHNC : asked.value_or(wish.value_or(Layout::LBNHC));
    std::string origin = wish ? "asked for by the connector" : "the default";
    if (isForced || asked)
        origin = isForced ? "forced by the backend on this card" : "VLLM_KV_CACHE_LAYOUT";
    sheet.derive(Topic::Settings, "Layout", deployment.layout == Layout::LBHNC ? "HND" : "NHD", origin);
}

} // namespace

void settleLayout(Deployment& deployment, Worksheet& sheet) {
    if (!deployment.engine.has(Rule::OneBuffer)) {
        settleHeadOrder(deployment, sheet);
        return;
    }
    std::vector<Layout> layouts = commonLayouts(deployment);
    if (hasMixedPages(deployment) || (deployment.isExtensible && deployment.options.hasTransferConfig))
        std::erase_if(layouts, [](Layout layout) { return !keepsPagesWhole(layout); });
    if (layouts.empty()) {
        sheet.refuse("layout_unsupported", "The layers' attention backends have no layout in common.",
                     "Choose one backend for all layers with --attention-backend.");
        return;
    }
    const auto isTaken = [&](std::optional<Layout> layout) {
        return std::ranges::find(layouts, layout) != layouts.end();
    };
    const std::optional<Layout> asked = deployment.options.layout;
    const std::optional<Layout> wish = connectorLayout(deployment);
    std::string origin = "the first that every backend takes";
    deployment.layout = layouts.front();
    if (isTaken(asked ? asked : wish)) {
        deployment.layout = asked ? *asked : wish.value_or(layouts.front());
        origin = asked ? "VLLM_KV_CACHE_LAYOUT" : "asked for by the connector";
    } else if (asked) {
        std::vector<std::string> names;
        names.reserve(layouts.size());
        for (const Layout layout : layouts)
            names.emplace_back(nameOf(layout));
        sheet.refuse("layout_unsupported",
                     fmt::format("This model's pages and backends rule out the layout {}.", nameOf(*asked)),
                     fmt::format("Unset VLLM_KV_CACHE_LAYOUT, or set it to {}.", joined(names, " or ")));
    }
    sheet.derive(Topic::Settings, "Layout", std::string(nameOf(deployment.layout)),
                 origin + "; the order, outermost first, of layer, block, head, token (N) and content");
}

} // namespace kvatlas
