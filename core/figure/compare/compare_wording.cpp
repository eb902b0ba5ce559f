#include "figure/compare/compare_wording.h"

#include "analysis/capacity.h"
#include "base/text.h"
#include "figure/scene/typeset.h"
#include "figure/wording/partial_facts.h"
#include "figure/wording/view_form.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

ChangedFigure sizeChange(const Comparison& comparison, std::string_view label, std::optional<Bytes> before,
                         std::optional<Bytes> after) {
    return {std::string(label), Budgeted(comparison.before->map.pool())(before),
            Budgeted(comparison.after->map.pool())(after),
            before && after ? changeText(changeFrom(*before, *after), comparison.estimateMark())
                            : std::string(unknownText)};
}

ChangedFigure countChange(const Comparison& comparison, std::string label, const auto& countOf) {
    const std::optional<Count> before = countOf(*comparison.before);
    const std::optional<Count> after = countOf(*comparison.after);
    std::string change(unknownText);
    if (before && after) {
        change = before == after ? changeText(0)
                                 : fmt::format("{} {}{}{}", after > before ? "▲" : "▼", comparison.estimateMark(),
                                               after > before ? '+' : '-',
                                               grouped(std::max(*before, *after) - std::min(*before, *after)));
    }
    return {std::move(label), Budgeted(comparison.before->map.pool())(before),
            Budgeted(comparison.after->map.pool())(after), change};
}

std::optional<Count> blocksOf(const Result& result) {
    return result.map.buffers().empty() && result.map.pool().known.tensors ? std::nullopt
                                                                           : knownBlocks(result.map.pool());
}

/// Blocks and named pools have no count in common but the tokens that requests hold.
ChangedFigure poolChange(const Comparison& comparison) {
    const Pool& before = comparison.before->map.pool();
    const Pool& after = comparison.after->map.pool();
    if (!before.hasNamedPools() && !after.hasNamedPools())
        return countChange(comparison, "Blocks", blocksOf);
    const auto countsBlocks = [](const Pool& pool) { return !pool.hasNamedPools() && !pool.groups.empty(); };
    if (!countsBlocks(before) && !countsBlocks(after))
        return countChange(comparison, "Tokens in the pool",
                           [](const Result& side) { return side.plan.kvCacheTokens; });
    return countChange(comparison, "Tokens held", [](const Result& side) {
        const std::optional<Capacity> capacity = capacityOf(side.map.pool(), side.map.pool().requestLength);
        return capacity ? std::optional(capacity->tokens) : std::nullopt;
    });
}

std::optional<Bytes> comparedSize(const Comparison& comparison, const Result& result) {
    const Pool& pool = result.map.pool();
    if (comparison.sizeBasis() == SizeBasis::Planned)
        return pool.plannedBytes();
    return pool.known.tensors ? std::optional(result.map.allocatedBytes()) : std::nullopt;
}

std::optional<Bytes> knownWaste(const Result& result) {
    return result.map.pool().known.use() ? std::optional(result.ledger.wasted()) : std::nullopt;
}

} // namespace

std::vector<ChangedFigure> headlineChanges(const Comparison& comparison) {
    const bool hasReplicas = comparison.before->plan.dataParallel > 1U || comparison.after->plan.dataParallel > 1U;
    const auto runningRequests = [&](const Result& side) {
        return side.refusal ? std::nullopt : comparison.requestsOf(side);
    };
    std::vector<ChangedFigure> figures = {
        countChange(comparison, hasReplicas ? "Requests, all engines" : "Requests that fit", runningRequests),
        poolChange(comparison),
        sizeChange(comparison, sizesTitle(comparison), comparedSize(comparison, *comparison.before),
                   comparedSize(comparison, *comparison.after)),
        sizeChange(comparison, "Wasted", knownWaste(*comparison.before), knownWaste(*comparison.after))};
    if (const auto& needed = comparison.needed) {
        figures.push_back({"One request keeps", toText(needed->before), toText(needed->after),
                           changeText(changeFrom(needed->before, needed->after))});
    }
    return figures;
}

std::vector<ChangedFigure> ledgerChanges(const Comparison& comparison) {
    std::vector<ChangedFigure> figures;
    for (const Category category : allCategories) {
        const auto before = knownBytes(comparison.before->ledger, comparison.before->map.pool().known, category);
        const auto after = knownBytes(comparison.after->ledger, comparison.after->map.pool().known, category);
        if (before > Bytes() || after > Bytes())
            figures.push_back(sizeChange(comparison, titleOf(category), before, after));
    }
    return figures;
}

std::vector<ChangedFigure> requestRows(const Comparison& comparison) {
    if (!comparison.requests)
        return {};
    const EstimateMarks marks = estimateMarks(comparison);
    std::vector<ChangedFigure> rows = {{"A", "", "", std::string(marks.before) + grouped(comparison.requests->before)}};
    for (const RequestCause& cause : comparison.requests->causes) {
        if (isVisible(cause))
            rows.push_back({cause.title, cause.before, cause.after, changeText(cause, marks.change)});
    }
    rows.push_back({"B", "", "", std::string(marks.after) + grouped(comparison.requests->after)});
    return rows;
}

std::string requestsTitle(const Comparison& comparison) {
    const Count length = comparison.after->map.pool().requestLength;
    const bool isOneLength = length == comparison.before->map.pool().requestLength;
    return fmt::format("Requests {}that {}", isOneLength ? fmt::format("of {} ", counted(length, "token")) : "",
                       comparison.before->refusal || comparison.after->refusal ? "would fit if both started" : "fit");
}

std::vector<ChangedFigure> inputRows(const Comparison& comparison, std::size_t most) {
    const auto shown = [](const std::optional<std::string>& value) {
        return value ? elided(printable(*value), bodyFont, 1200) : "not given";
    };
    std::vector<ChangedFigure> rows;
    for (const InputChange& input : comparison.inputs) {
        if (rows.size() + 1 == most && comparison.inputs.size() > most) {
            rows.push_back({fmt::format("and {} more", grouped(comparison.inputs.size() - rows.size()))});
            break;
        }
        rows.push_back({input.name, shown(input.before), shown(input.after)});
    }
    return rows;
}

EstimateMarks estimateMarks(const Comparison& comparison) {
    return {sizeMark(comparison.before->map.pool()), sizeMark(comparison.after->map.pool()), comparison.estimateMark()};
}

std::string sizesTitle(const Comparison& comparison) {
    return comparison.sizeBasis() == SizeBasis::Planned ? "Planned" : "Allocated";
}

std::string neededTitle(const Comparison& comparison) {
    const Count length = comparison.after->map.pool().requestLength;
    return length == comparison.before->map.pool().requestLength
               ? fmt::format("Kept by a request of {}", counted(length, "token"))
               : "Kept by one request";
}

std::string_view titleOf(Trend trend) {
    return Names<5>{"New", "Worse", "Same", "Better", "Gone"}.at(static_cast<std::size_t>(trend));
}

std::string sizeText(const Comparison& comparison, const FindingChange& change) {
    std::vector<std::string> sizes;
    if (change.before && !change.before->bytes.isZero())
        sizes.push_back(Budgeted(comparison.before->map.pool())(change.before->bytes));
    if (change.after && !change.after->bytes.isZero() && change.trend != Trend::Same)
        sizes.push_back(Budgeted(comparison.after->map.pool())(change.after->bytes));
    return joined(sizes, " → ");
}

std::string titleOf(const TensorChange& change) {
    const std::string layers = layersText(change.layers);
    return fmt::format("{} of {}", titleOf(change.role),
                       layers.size() > 32 ? counted(change.layers.size(), "layer") : layers);
}

std::string formText(const Result& result, const std::optional<TensorChange::Side>& side) {
    return side ? formText(result.map.pool(), side->view) : "none";
}

std::string equalTensorsText(const Comparison& comparison) {
    if (comparison.equalTensors == 0)
        return "";
    return fmt::format("{}{} the same in type, shape and strides", comparison.tensors.empty() ? "all " : "",
                       counted(comparison.equalTensors, "tensor") + (comparison.equalTensors == 1 ? " is" : " are"));
}

} // namespace kvatlas
