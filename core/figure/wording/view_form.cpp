#include "figure/wording/view_form.h"

#include "base/text.h"
#include "figure/wording/wording.h"
#include "map/strides.h"

#include <fmt/core.h>

namespace kvatlas {

std::string formText(const Pool& pool, const View& view) {
    const Budgeted budgeted(pool);
    std::vector<std::string> shape;
    std::vector<std::string> strides;
    for (const Axis& axis : view.axes) {
        const std::string count = std::to_string(axis.count);
        const std::string stride = std::to_string(axis.stride / sizeOf(view.dtype));
        shape.push_back(axis.kind == AxisKind::Block ? budgeted(count) : count);
        strides.push_back(axis.stride > view.blockStride() ? budgeted(stride) : stride);
    }
    if (!pool.known.placement)
        return fmt::format("{} ({}), strides unknown", nameOf(view.dtype), joined(shape, ", "));
    const std::optional<std::string> layout = layoutName(view);
    return fmt::format("{} ({}), strides ({}){}", nameOf(view.dtype), joined(shape, ", "), joined(strides, ", "),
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
