#include "figure/wording/view_form.h"

#include "base/text.h"
#include "figure/wording/wording.h"
#include "map/strides.h"

#include <fmt/core.h>

namespace kvatlas {

std::string shapeText(const Pool& pool, const View& view) {
    std::vector<std::string> counts;
    counts.reserve(view.axes.size());
    for (const Axis& axis : view.axes)
        counts.push_back(fmt::format("{}{}", axis.kind == AxisKind::Block ? estimateMark(pool) : "", axis.count));
    return "(" + joined(counts, ", ") + ")";
}

std::string stridesText(const Pool& pool, const View& view) {
    if (!pool.known.placement)
        return std::string(unknownText);
    std::vector<std::string> strides;
    strides.reserve(view.axes.size());
    for (const Axis& axis : view.axes) {
        strides.push_back(fmt::format("{}{}", axis.stride > view.blockStride() ? estimateMark(pool) : "",
                                      axis.stride / sizeOf(view.dtype)));
    }
    return "(" + joined(strides, ", ") + ")";
}

std::string formText(const Pool& pool, const View& view) {
    if (!pool.known.placement)
        return fmt::format("{} {}, strides unknown", nameOf(view.dtype), shapeText(pool, view));
    const std::optional<std::string> layout = layoutName(view);
    return fmt::format("{} {}, strides {}{}", nameOf(view.dtype), shapeText(pool, view), stridesText(pool, view),
                       layout ? ", " + *layout : "");
}

std::string axesText(const Pool& pool, const View& view) {
    const std::string_view row =
        hasTokensForRows(pool, view) ? "token" : idNoun(pool, pool.groups.at(view.group.index).space);
    std::vector<std::string> names;
    names.reserve(view.axes.size());
    for (const Axis& axis : view.axes)
        names.emplace_back(axis.kind == AxisKind::Block ? row : nameOf(axis.kind));
    return joined(names, ", ");
}

bool hasTokensForRows(const Pool& pool, const View& view) {
    const BlockDemand& demand = pool.groups.at(view.group.index).demand;
    return pool.hasNamedPools() && !demand.fixedTokens && view.rowsPerBlock == demand.tokensPerBlock &&
           std::ranges::count(view.axes, AxisKind::Token, &Axis::kind) == 0;
}

} // namespace kvatlas
