#include "figure/compare/compare_wording.h"

#include "analysis/capacity.h"
#include "base/text.h"
#include "figure/scene/typeset.h"
#include "figure/wording/cache_use.h"
#include "figure/wording/result_facts.h"
#include "figure/wording/view_form.h"
#include "pipeline/transfer/transfer_report.h"
#include "pipeline/verdict/causes.h"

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
                                 : changeLead(after > before, comparison.estimateMark()) +
                                       grouped(std::max(*before, *after) - std::min(*before, *after));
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

/// The change is green or red by whether more is better.
ChangedFigure judged(ChangedFigure figure, bool isMoreBetter) {
    if (figure.change.starts_with("▲") || figure.change.starts_with("▼"))
        figure.ink = figure.change.starts_with("▲") == isMoreBetter ? Ink::Good : Ink::Error;
    return figure;
}

/// For a count that no budget bears on.
ChangedFigure exactChange(std::string label, Count before, Count after) {
    const Count fewer = std::max<Count>(std::min(before, after), 1);
    const Count more = std::max(before, after);
    const char* arrow = after > before ? "▲" : "▼";
    const std::string change =
        more >= 2 * fewer && more % fewer == 0
            ? fmt::format("{} {}× {}", arrow, grouped(more / fewer), after > before ? "as many" : "fewer")
            : fmt::format("{} {}{}", arrow, after > before ? '+' : '-', grouped(more - std::min(before, after)));
    return {std::move(label), grouped(before), grouped(after), change};
}

ChangedFigure requestsChange(const Comparison& comparison) {
    const bool hasReplicas = comparison.before->plan.dataParallel > 1U || comparison.after->plan.dataParallel > 1U;
    ChangedFigure figure =
        countChange(comparison, hasReplicas ? "Requests, all engines" : "Requests that fit", [&](const Result& side) {
            return side.refusal || corruptsBlocks(side) ? std::nullopt : comparison.requestsOf(side);
        });
    const auto explain = [](std::string& text, const Result& side) {
        if (side.refusal || corruptsBlocks(side))
            text = side.refusal ? "cannot start" : "corrupted";
    };
    explain(figure.before, *comparison.before);
    explain(figure.after, *comparison.after);
    const bool isOneLength = comparison.before->map.pool().requestLength == comparison.after->map.pool().requestLength;
    return isOneLength ? judged(std::move(figure), true) : figure;
}

void addRunChanges(std::vector<ChangedFigure>& figures, const Comparison& comparison) {
    if (!comparison.runs)
        return;
    const auto& [old, now, isAssumed] = *comparison.runs;
    figures.push_back(judged(exactChange("Runs for one request", old.runs, now.runs), false));
    if (old.runs != now.runs)
        figures.push_back({"Length of a run", toText(old.meanLength), toText(now.meanLength),
                           changeText(changeFrom(old.meanLength, now.meanLength))});
    if (!now.result->transfer->connector.empty()) {
        ChangedFigure figure = judged(exactChange("Descriptors", old.runs, now.runs), false);
        if (!old.isSupported || !now.isSupported)
            figure = {figure.label, old.isSupported ? figure.before : "not possible",
                      now.isSupported ? figure.after : "not possible", std::string(unknownText)};
        figures.push_back(std::move(figure));
    }
}

void addScratchChanges(std::vector<ChangedFigure>& figures, const Comparison& comparison) {
    const EngineLimits& old = comparison.before->map.pool().limits;
    const EngineLimits& now = comparison.after->map.pool().limits;
    const std::optional<Count> had = comparison.before->plan.slicesPerBlock;
    const std::optional<Count> has = comparison.after->plan.slicesPerBlock;
    if (had && has)
        figures.push_back(exactChange("Slices at a time", *had, *has));
    if (!old.scratchNeeded || !now.scratchNeeded || !now.scratchLimit)
        return;
    const bool fits = now.scratchNeeded <= now.scratchLimit;
    figures.push_back({"Their scratch", toText(*old.scratchNeeded), toText(*now.scratchNeeded),
                       fmt::format("{} the {} limit", fits ? "within" : "over", toText(*now.scratchLimit)),
                       fits ? Ink::Good : Ink::Error});
}

ChangedFigure verificationChange(const Comparison& comparison) {
    const auto textOf = [](const Result& side) {
        return side.verification ? grouped(side.verification->corruptedBlocks) : "not run";
    };
    const std::optional<Verification>& check = comparison.after->verification;
    const bool isIntact = check && check->corruptedBlocks == 0;
    return {"Blocks read back corrupted", textOf(*comparison.before), textOf(*comparison.after),
            !check     ? std::string(unknownText)
            : isIntact ? toText(check->checked) + " intact"
                       : "corrupted",
            !check     ? Ink::Text
            : isIntact ? Ink::Good
                       : Ink::Error};
}

bool readsTheSame(const ChangedFigure& figure) {
    return figure.before == figure.after || figure.change == changeText(0);
}

} // namespace

std::optional<Bytes> knownWaste(const Result& result) {
    return result.map.pool().known.use() && !result.map.buffers().empty() ? std::optional(cacheUseOf(result).wasted())
                                                                          : std::nullopt;
}

std::vector<ChangedFigure> headlineChanges(const Comparison& comparison) {
    const Result& before = *comparison.before;
    const Result& after = *comparison.after;
    std::vector<ChangedFigure> figures = {requestsChange(comparison)};
    addRunChanges(figures, comparison);
    addScratchChanges(figures, comparison);
    figures.push_back(sizeChange(comparison, sizesTitle(comparison), comparedSize(comparison, before),
                                 comparedSize(comparison, after)));
    figures.push_back(judged(sizeChange(comparison, "Wasted", knownWaste(before), knownWaste(after)), false));
    if (!before.map.buffers().empty() && !after.map.buffers().empty())
        figures.push_back(exactChange("Buffers", before.map.buffers().size(), after.map.buffers().size()));
    figures.push_back(poolChange(comparison));
    if (const auto& needed = comparison.needed) {
        figures.push_back(judged({"One request keeps", toText(needed->before), toText(needed->after),
                                  changeText(changeFrom(needed->before, needed->after))},
                                 false));
    }
    std::erase_if(figures, readsTheSame);
    // Nothing is a gain in a layout that corrupts blocks.
    for (ChangedFigure& figure : figures) {
        if (figure.ink == Ink::Good && corruptsBlocks(after))
            figure.ink = Ink::Text;
    }
    if (before.verification || after.verification)
        figures.insert(figures.begin(), verificationChange(comparison));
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
    std::erase_if(figures, readsTheSame);
    return figures;
}

std::vector<ChangedFigure> requestRows(const Comparison& comparison) {
    if (!comparison.requests || std::ranges::none_of(comparison.requests->causes, isVisible))
        return {};
    const EstimateMarks marks = estimateMarks(comparison);
    std::vector<ChangedFigure> rows = {
        {comparison.names.before, "", "", std::string(marks.before) + grouped(comparison.requests->before)}};
    for (const RequestCause& cause : comparison.requests->causes) {
        if (isVisible(cause))
            rows.push_back({cause.title, cause.before, cause.after, changeText(cause, marks.change)});
    }
    rows.push_back({comparison.names.after, "", "", std::string(marks.after) + grouped(comparison.requests->after)});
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
    sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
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

std::vector<TensorChange> reshapedTensors(const Comparison& comparison) {
    const auto sameInABlock = [](const Axis& one, const Axis& other) {
        return one == other ||
               (one.kind == other.kind &&
                (one.kind == AxisKind::Block ? one.stride == other.stride : one.count == 1 && other.count == 1));
    };
    std::vector<TensorChange> changes = comparison.tensors;
    std::erase_if(changes, [&](const TensorChange& change) {
        if (!change.before || !change.after)
            return comparison.before->map.views().empty() || comparison.after->map.views().empty();
        return change.before->view.dtype == change.after->view.dtype &&
               std::ranges::equal(change.before->view.axes, change.after->view.axes, sameInABlock);
    });
    return changes;
}

bool isWorthShowing(const Waterfall& waterfall) {
    const Bytes least = std::max(waterfall.before, waterfall.after) / 1000;
    return std::ranges::any_of(waterfall.causes, [&](const Cause& cause) {
        return Bytes(static_cast<Count>(std::abs(cause.change))) >= least;
    });
}

std::string runsBasisText(const Comparison& comparison) {
    const std::optional<ComparedRuns>& runs = comparison.runs;
    if (!runs || (runs->before.runs == runs->after.runs && runs->before.isSupported == runs->after.isSupported))
        return "";
    const TransferReport& transfer = *runs->after.result->transfer;
    std::string text = fmt::format("Runs are what one rank of a decode server at tp {} reads for a request of {}{}.",
                                   transfer.decode.plan.tensorParallel, counted(transfer.tokens, "token"),
                                   runs->isDecodeAssumed ? "; --decode-tp sets another" : "");
    if (!transfer.connector.empty())
        text += fmt::format(" {}{} takes a descriptor for each", transfer.connector,
                            transfer.connectorIsAssumed ? " (assumed)" : "");
    if (!transfer.connector.empty() && !(runs->before.isSupported && runs->after.isSupported))
        text += ", and cannot move " +
                (runs->before.isSupported  ? comparison.names.after
                 : runs->after.isSupported ? comparison.names.before
                                           : "either") +
                " at all";
    return transfer.connector.empty() ? text : text + ".";
}

std::string verificationText(const Result& result) {
    if (!result.verification)
        return "";
    const Count corrupted = result.verification->corruptedBlocks;
    return fmt::format("Verified{}: {}", result.allocation ? " on " + result.allocation->device.id : "",
                       corrupted == 0 ? "every block read back intact"
                                      : counted(corrupted, "block") + " read back corrupted");
}

std::vector<FindingChange> faultChanges(const Comparison& comparison) {
    const auto isFault = [&](const FindingChange& change) {
        return comparison.findingOf(change).severity > Severity::Info && change.rule != "not-modelled";
    };
    const auto followsAnother = [&](const FindingChange& change) {
        const Result& side = change.after ? *comparison.after : *comparison.before;
        const std::optional<std::size_t> cause = causeOf(side, (change.after ? change.after : change.before)->first);
        return cause && std::ranges::any_of(comparison.findings, [&](const FindingChange& other) {
                   return other.rule == side.review.findings[*cause].rule && isFault(other) &&
                          other.after.has_value() == change.after.has_value();
               });
    };
    std::vector<FindingChange> changes = comparison.findings;
    std::erase_if(changes, [&](const FindingChange& change) { return !isFault(change) || followsAnother(change); });
    return changes;
}

Finding toldFinding(const Comparison& comparison, const FindingChange& change) {
    return change.after ? withConsequences(*comparison.after, change.after->first).finding
                        : withConsequences(*comparison.before, change.before->first).finding;
}

} // namespace kvatlas
