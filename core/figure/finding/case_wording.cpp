#include "figure/finding/case_wording.h"

#include "base/scan.h"
#include "base/text.h"
#include "figure/transfer/move_timeline.h"
#include "figure/transfer/move_wording.h"
#include "figure/wording/wording.h"
#include "map/regions.h"
#include "pipeline/advice/advice.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/transfer/transfer_wording.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

Count regionsLeftToLuck(const Finding* finding) {
    return figureOf(finding, "broken") + figureOf(finding, "merely_observed") + figureOf(finding, "not_observed");
}

std::string alignmentCaption(const Result& side, const Finding* own) {
    const std::optional<Bytes> boundary = side.map.pool().limits.transferAlignment;
    const std::string regions = counted(transferRegions(side.map).size(), "region");
    if (!boundary)
        return "No connector asks for aligned regions.";
    if (own == nullptr) {
        return fmt::format("Each of {} starts on a {} boundary{}.", regions, toText(*boundary),
                           showsRecording(side) ? "" : ", wherever the allocator puts its buffer");
    }
    std::string text =
        fmt::format("For {} of {}, starting on a {} boundary is left to the address that the allocator returns.",
                    grouped(regionsLeftToLuck(own)), regions, toText(*boundary));
    if (figureOf(own, "not_observed") == 0) {
        text += fmt::format(" In this run {} missed it, and {} met it by luck.", grouped(figureOf(own, "broken")),
                            grouped(figureOf(own, "merely_observed")));
    }
    return text;
}

/// Nothing unless the rule has a measure other than its bytes.
std::optional<std::pair<std::string, std::string>> measureOfRule(const Exhibit& exhibit, const Result& side) {
    const std::string& rule = exhibit.finding->rule;
    const Finding* own = exhibit.findingIn(side);
    if (rule == "block-collision" && (own == nullptr || own->severity == Severity::Error))
        return {{"Buffers with colliding blocks", grouped(own != nullptr ? own->buffers.size() : 0)}};
    if (rule == "transfer-misaligned")
        return {{"Regions not sure to be aligned", grouped(regionsLeftToLuck(own))}};
    if (rule == "stale-blocks")
        return {{"Layers saved before their write", grouped(figureOf(own, "stale_layers"))}};
    if (rule.starts_with("missed-"))
        return {{"Prompt tokens missed for this cause", Budgeted(side.map.pool())(grouped(figureOf(own, "tokens")))}};
    if (rule == "requests-preempted")
        return {{"Preemptions", Budgeted(side.map.pool())(grouped(figureOf(own, "preemptions")))}};
    if (rule == "does-not-start")
        return {{"Starts", own == nullptr ? "yes" : "no"}};
    if (rule == "fragmented-transfer" && side.transfer)
        return {{"Runs for one request", runsText(totalsOf(side.transfer->runs.lanes))}};
    if (const std::optional<Bytes> scratch = side.map.pool().limits.scratchNeeded;
        rule == "scratch-over-limit" && scratch)
        return {{"Scratch that the kernel takes", toText(*scratch)}};
    return std::nullopt;
}

} // namespace

std::string claimOf(const Result& result, const Finding& finding) {
    const Pool& pool = result.map.pool();
    const Budgeted budgeted(pool);
    if (finding.rule == "stale-blocks")
        return staleHeadline(result, finding);
    if (finding.rule == "fragmented-transfer" && result.transfer && result.transfer->otherOrder) {
        const Count from = result.plan.tensorParallel;
        const Count to = result.transfer->decode.plan.tensorParallel;
        return (from == to ? "" : fmt::format("Prefill tp {} → decode tp {}: ", from, to)) +
               runsHeadline(*result.transfer);
    }
    if (finding.rule == "duplicate-allocation" && finding.focus) {
        return fmt::format("{}: the cache takes {} for a plan of {}.", finding.title,
                           budgeted(result.map.allocatedBytes()), budgeted(pool.plannedBytes()));
    }
    if (finding.rule == "transfer-misaligned" && finding.focus && pool.limits.transferAlignment &&
        result.map.buffer(finding.focus->buffer).isConcatenation) {
        return fmt::format("Concatenating loses the {} alignment that the connector needs.",
                           toText(*pool.limits.transferAlignment));
    }
    if (finding.rule == "scratch-over-limit" && pool.limits.scratchNeeded && pool.limits.scratchLimit) {
        return fmt::format("{}: {} against a limit of {}.", finding.title, toText(*pool.limits.scratchNeeded),
                           toText(*pool.limits.scratchLimit));
    }
    if (finding.rule == "block-collision" && !finding.collisions.empty())
        return finding.title + ": answers go wrong, and nothing reports an error.";
    const std::string size = sizeText(result, finding);
    if (finding.rule == "does-not-start" && !size.empty())
        return fmt::format("{}: it is {} short.", finding.title, size);
    return size.empty() ? finding.title + "." : fmt::format("{} ({}).", finding.title, size);
}

std::string captionOf(const Exhibit& exhibit, const Result& side) {
    const std::string& rule = exhibit.finding->rule;
    const Finding* own = exhibit.findingIn(side);
    const Pool& pool = side.map.pool();
    const Budgeted budgeted(pool);
    if (own == nullptr && wasSkipped(side, rule))
        return "This side does not tell enough to check.";
    if (side.map.buffers().empty())
        return side.refusal ? side.refusal->message : std::string(whyNoBuffers(side));
    if (rule == "duplicate-allocation") {
        return fmt::format("{} allocated for a plan of {}{}.", budgeted(side.map.allocatedBytes()),
                           budgeted(pool.plannedBytes()), own == nullptr ? ": each planned tensor exists once" : "");
    }
    if (rule == "block-collision" && own == nullptr)
        return "No two blocks that can be in use at once share a byte.";
    if (rule == "block-collision" && own->severity == Severity::Error) {
        return fmt::format("Blocks that can be in use at once share bytes, in {} of {}.", grouped(own->buffers.size()),
                           counted(side.map.buffers().size(), "buffer"));
    }
    if (rule == "transfer-misaligned")
        return alignmentCaption(side, own);
    if (const std::optional<SaveOrder> order = rule == "stale-blocks" ? saveOrderOf(side) : std::nullopt)
        return saveOrderText(*order);
    if (rule == "fragmented-transfer" && side.transfer)
        return fmt::format("What one of {} reads from {} for a request of {}. Each run is one descriptor.",
                           counted(side.transfer->decode.plan.tensorParallel, "decode rank"),
                           counted(side.plan.tensorParallel, "prefill rank"), counted(side.transfer->tokens, "token"));
    if (rule == "scratch-over-limit" && pool.limits.scratchNeeded && pool.limits.scratchLimit) {
        std::string text = fmt::format("The kernel stages {} in a scratch of {}.", toText(*pool.limits.scratchNeeded),
                                       toText(*pool.limits.scratchLimit));
        const std::vector<Derivation>& working = side.plan.derivations;
        if (const auto slices = std::ranges::find(working, "Slices per block", &Derivation::label);
            slices != working.end())
            text += fmt::format(" {}.", capitalised(slices->working));
        return text;
    }
    if (rule == "scratch-over-limit" && own == nullptr)
        return fmt::format("There is no scratch to draw: {} does not use this update kernel.", side.plan.engine);
    if (own == nullptr)
        return rule == "does-not-start" ? "It starts." : "The finding is gone.";
    const bool isEased = own->severity == Severity::Info && exhibit.finding->severity > Severity::Info;
    return isEased ? "What is left is only a remark." : claimOf(side, *own);
}

std::vector<CaseFigure> caseFigures(const Exhibit& exhibit, const Result& before, const Result& after) {
    std::vector<CaseFigure> figures;
    const auto add = [&](std::string label, bool isAlwaysShown, const auto& text) {
        if (CaseFigure figure{std::move(label), text(before), text(after)};
            isAlwaysShown || figure.before != figure.after)
            figures.push_back(std::move(figure));
    };
    const auto measure = measureOfRule(exhibit, *exhibit.faulty);
    add(measure ? measure->first : exhibit.finding->title, true, [&](const Result& side) -> std::string {
        const Finding* own = exhibit.findingIn(side);
        if (own == nullptr && wasSkipped(side, exhibit.finding->rule))
            return std::string(unknownText);
        if (const auto value = measure ? measureOfRule(exhibit, side) : std::nullopt)
            return value->second;
        if (own == nullptr)
            return exhibit.finding->bytes.isZero() ? "no" : "none";
        return own->bytes.isZero() ? "yes" : sizeText(side, *own);
    });
    if (before.replay && after.replay) {
        add("Prompt tokens that hit", true, [](const Result& side) {
            return std::string(estimateMark(side.map.pool())) + hitRateText(side.replay->hitRate());
        });
    }
    add("Allocated", false, [](const Result& side) { return Budgeted(side.map.pool())(side.map.allocatedBytes()); });
    // A change that moves no byte cannot cost requests.
    add("Requests that fit", !scan::isAmong(exhibit.finding->rule, {"stale-blocks", "fragmented-transfer"}),
        [](const Result& side) {
            const std::optional<Load> load = loadOf(side);
            if (!load)
                return std::string(side.refusal ? "does not start" : unknownText);
            const Finding* collision = firstFinding(side, "block-collision");
            return fmt::format("{}{} of {}{}", load->isEstimate ? "~" : "", counted(load->requests, "request"),
                               counted(load->length, "token"),
                               collision != nullptr && collision->severity == Severity::Error ? ", corrupted" : "");
        });
    add("Other errors", false, [&](const Result& side) {
        std::vector<std::string> rules;
        for (const Finding& each : side.review.findings) {
            if (each.severity == Severity::Error && each.rule != exhibit.finding->rule)
                rules.push_back(each.rule);
        }
        return rules.empty() ? "none" : joined(rules, ", ");
    });
    return figures;
}

} // namespace kvatlas
