#include "plan/proposal/views.h"

#include "base/scan.h"
#include "base/text.h"
#include "map/memory_map.h"
#include "map/strides.h"

#include <fmt/core.h>

namespace kvatlas::proposal {
namespace {

/// An axis is named after the first of the part's axes that its formula mentions, and takes that one's kind.
std::string axisNameIn(std::string_view formula, const Part& part) {
    for (const std::string_view name : namesIn(formula)) {
        if (scan::isAmong(name, {"blocks", "planned_blocks", "engine.blocks"}))
            return "blocks";
        if (std::ranges::find(part.axisNames, name) != part.axisNames.end())
            return std::string(name);
    }
    return formula == "2" && part.view.role == Role::KeyValue ? "kv" : std::string(formula);
}

Axis axisFor(const std::string& name, Count count, const Part& part) {
    const auto own = std::ranges::find(part.axisNames, name);
    if (own == part.axisNames.end())
        return {name == "kv" ? AxisKind::KeyValue : AxisKind::Element, count};
    const Axis& axis = part.view.axes[static_cast<std::size_t>(own - part.axisNames.begin())];
    const bool canBePadded = axis.kind == AxisKind::Head || axis.kind == AxisKind::Element;
    const Count used = axis.count - axis.padding;
    return {axis.kind, count, Bytes(), canBePadded || axis.padding > 0 ? count - std::min(count, used) : 0};
}

std::vector<std::size_t> orderOf(const Statement& step, const std::vector<std::string>& names) {
    const auto given = step.keys.find("order");
    if (given == step.keys.end())
        return {};
    std::vector<std::size_t> order;
    for (const Phrase& axis : given->second) {
        const auto named = std::ranges::find(names, axis.text);
        order.push_back(named != names.end() ? static_cast<std::size_t>(named - names.begin())
                                             : parseCount(axis.text).value_or(names.size()));
    }
    std::vector<std::size_t> sorted = order;
    std::ranges::sort(sorted);
    if (sorted.size() != names.size() || sorted.back() >= names.size() ||
        std::ranges::adjacent_find(sorted) != sorted.end()) {
        throw ProposalError(given->second.front().line,
                            fmt::format("\"order\" should name each axis once: {}", joined(names, ", ")));
    }
    return order;
}

} // namespace

View viewOf(const Statement& step, const Scope& scope, const Vocabulary& vocabulary) {
    const Part& part = *scope.viewed;
    const auto countOf = [&](const Phrase& phrase) {
        return atLine(phrase.line, [&] { return vocabulary.countOf(phrase.text, scope); });
    };
    const auto require = [](bool holds, const Phrase& phrase, std::string_view reason) {
        if (!holds)
            throw ProposalError(phrase.line, std::string(reason));
    };
    View view = part.view;
    const Bytes element = sizeOf(view.dtype);
    const auto wholeElements = [&](const Phrase& phrase, Count parts) {
        const Bytes bytes(countOf(phrase));
        if (!(bytes % (element * parts)).isZero()) {
            require(false, phrase,
                    fmt::format("`{}` is {}, which is not whole {} elements{}", phrase.text, toExactText(bytes),
                                nameOf(view.dtype), parts > 1 ? fmt::format(" for each of {} rows", parts) : ""));
        }
        return bytes / parts;
    };
    if (const Phrase* rows = step.phrase("rows")) {
        view.rowsPerBlock = countOf(*rows);
        require(view.rowsPerBlock > 0, *rows, "an id needs at least one row");
    }

    const std::vector<Phrase>& shape = step.keys.at("shape");
    std::vector<std::string> names;
    view.axes.clear();
    for (const Phrase& length : shape) {
        names.push_back(axisNameIn(length.text, part));
        view.axes.push_back(axisFor(names.back(), countOf(length), part));
        require(view.axes.back().count > 0 || names.back() == "blocks", length, "this axis is empty");
    }
    require(std::ranges::count(names, "blocks") == 1, shape.front(), "just one axis must be counted in `blocks`");
    require(names.size() <= MemoryMapBuilder::maxAxes, shape.front(), "a view has at most 8 axes");
    // With other axes than the engine's, a longer one is a merger and no padding.
    if (!std::ranges::is_permutation(names, part.axisNames)) {
        view.overlapsItself = false;
        for (Axis& axis : view.axes)
            axis.padding = 0;
    }

    if (const auto strides = step.keys.find("strides"); strides != step.keys.end()) {
        require(strides->second.size() == shape.size(), strides->second.front(), "each axis needs one stride");
        for (std::size_t axis = 0; axis < shape.size(); ++axis)
            view.axes[axis].stride = element * countOf(strides->second[axis]);
    } else {
        view.axes = packAxes(std::move(view.axes), view.dtype, orderOf(step, names));
        if (const Phrase* stride = step.phrase("block_stride"))
            view.axes[view.blockAxis()].stride = wholeElements(*stride, view.rowsPerBlock);
    }
    const Phrase* offset = step.phrase("offset");
    view.offset = offset != nullptr ? wholeElements(*offset, 1) : Bytes();
    return view;
}

} // namespace kvatlas::proposal
