#include "figure/finding/case_figure.h"

#include "base/scan.h"
#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/transfer/move_timeline.h"
#include "pipeline/compare/comparison.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

std::string nameOfFaultySide(const Result& result, const Finding& finding) {
    if (finding.rule == "stale-blocks") {
        const std::optional<SaveOrder> order = saveOrderOf(result);
        return order ? fmt::format("a connector as kvatlas's own --fence {} models it", nameOf(order->pool.fence)) : "";
    }
    if (finding.rule == "fragmented-transfer" && result.transfer)
        return result.transfer->runs.order;
    if (!result.plan.proposalName.empty())
        return result.plan.proposalName;
    return showsRecording(result) ? std::string(titleOf(result.map.provenance())) + " layout" : result.plan.engine;
}

Verdict claimOnFinding(const Result& result, const Finding& finding) {
    const Verdict whole = verdictOf(result);
    Verdict claim{.severity = finding.severity,
                  .headline = claimOf(result, finding),
                  .details = {finding.message},
                  .caveats = whole.caveats,
                  .assumptions = whole.assumptions};
    if (result.refusal && finding.rule != "does-not-start")
        claim.details.push_back("It does not start: " + result.refusal->message);
    if (const std::optional<Verification>& checked = result.verification;
        checked && finding.rule == "block-collision") {
        claim.details.push_back(fmt::format("Written and read back on real memory: {} corrupted.",
                                            counted(checked->corruptedBlocks, "block")));
    }
    return claim;
}

void wordCure(FindingCase& found, const Finding& finding) {
    const Remedies& remedies = found.remedies;
    if (!remedies.cure) {
        found.cureTitle = "No cure could be planned";
        found.cureDetails = {remedies.whyNone};
        if (!finding.advice.empty())
            found.cureDetails.push_back("Not checked: " + finding.advice);
        return;
    }
    found.cureTitle = "Cure: " + remedies.cure->title;
    found.cureDetails = {remedies.cure->detail};
    if (remedies.workaround)
        found.cureDetails.push_back(fmt::format("Until then, a flag avoids it. {}.", remedies.workaround->title));
    const Result& cured = *remedies.cure->result;
    const Verdict after = verdictOf(cured);
    if (cured.refusal || firstFinding(cured, "too-close-to-call") != nullptr)
        found.cureDetails.push_back("Another matter remains. " + after.headline);
    for (const std::string& caveat : after.caveats) {
        if (std::ranges::count(found.claim.caveats, caveat) == 0)
            found.cureDetails.push_back(caveat);
    }
}

double drawCureCard(Scene& scene, double y, const FindingCase& found) {
    Scene card(scene.width());
    Rect text = cardText(card, 8);
    text.y = card.paragraph(text, found.cureTitle, {largeFont, found.remedies.cure ? Ink::Good : Ink::Text});
    for (const std::string& detail : found.cureDetails)
        text.y = card.paragraph(text, detail, {bodyFont});
    card.setHeight(text.y + 8);
    return placeCard(scene, y, card, found.remedies.cure ? Severity::Info : Severity::Warning);
}

double drawCaseFigures(Scene& scene, double y, const FindingCase& found) {
    const double column = scene.innerWidth() / 3;
    const auto drawRow = [&](const CaseFigure& row, TextStyle style) {
        double bottom = scene.paragraph({margin + 8, y + 3, column - 16}, row.label, {bodyFont, Ink::Muted});
        bottom = std::max(bottom, scene.paragraph({margin + column, y + 3, column - 16}, row.before, style));
        bottom = std::max(bottom, scene.paragraph({margin + 2 * column, y + 3, column - 16}, row.after, style));
        y = bottom + 4;
        scene.fill({margin, y - 1, scene.innerWidth(), 1}, Ink::Panel);
    };
    drawRow({"", "Before", "After"}, {boldFont, Ink::Muted});
    for (const CaseFigure& row : found.figures)
        drawRow(row, {&row == &found.figures.front() ? boldFont : bodyFont});
    return y;
}

Scene sidesFigure(const FindingCase& found, double width) {
    Scene scene(width);
    for (const FindingCase::Side& side : found.sides) {
        const Finding* own = side.exhibit.findingIn(*side.result);
        const Ink tone = own == nullptr ? Ink::Good : inkOf(own->severity);
        const double y = scene.height() + 20;
        const double x = drawChip(scene, {margin, y, scene.innerWidth(), 22}, side.stage, tone) + 8;
        const double below = scene.paragraph({x, y + 1, width - margin - x}, side.name, {boldFont});
        double top = std::max(below, y + 22) + 4;
        if (side.caption != found.claim.headline)
            top = scene.paragraph({margin, top, scene.innerWidth()}, side.caption, {bodyFont});
        scene.append(exhibitFigure(side.exhibit, *side.result, width), top + 8);
    }
    return scene;
}

} // namespace

FindingCase caseOf(const Result& result, const Finding& finding) {
    FindingCase found{.claim = claimOnFinding(result, finding), .remedies = findRemedies(result, finding)};
    wordCure(found, finding);
    const std::optional<Remedy>& cure = found.remedies.cure;
    Exhibit exhibit{&result, &finding, {&result}};
    if (cure)
        exhibit.sides.push_back(cure->result.get());
    found.sides.push_back(
        {cure ? "Before" : "Now", nameOfFaultySide(result, finding), &result, exhibit, captionOf(exhibit, result)});
    if (const std::optional<Remedy>& trap = found.remedies.falseCure) {
        const Result& other = *trap->result;
        const Exhibit brought{&other, firstFinding(other, found.remedies.newFault), {&other}};
        found.sides.push_back({"Not a cure", trap->name, &other, brought,
                               "It ends this fault, and brings another. " + claimOf(other, *brought.finding)});
    }
    if (cure) {
        found.sides.push_back({"After", cure->name, cure->result.get(), exhibit, captionOf(exhibit, *cure->result)});
        found.figures = caseFigures(exhibit, result, *cure->result);
    }
    return found;
}

FindingCase caseOf(const Comparison& comparison, std::string_view rule) {
    const Result& before = *comparison.before;
    const Result& after = *comparison.after;
    const Finding* old = firstFinding(before, rule);
    const Finding* now = firstFinding(after, rule);
    const Result& faulty = now != nullptr ? after : before;
    const Exhibit exhibit{&faulty, now != nullptr ? now : old, {&before, &after}};
    const auto isUnchecked = [&](const Result& side) { return side.map.buffers().empty() || wasSkipped(side, rule); };
    const SideNames& names = comparison.names;
    FindingCase found{.claim = claimOnFinding(faulty, *exhibit.finding)};
    std::string& headline = found.claim.headline;
    const std::string& title = exhibit.finding->title;
    if (old != nullptr && now != nullptr) {
        headline = fmt::format("{}, in both {} and {}.", title, names.before, names.after);
    } else if (isUnchecked(now != nullptr ? before : after)) {
        headline =
            fmt::format("{}, in {}. {} cannot be checked for it.", title, now != nullptr ? names.after : names.before,
                        now != nullptr ? names.before : names.after);
    } else if (now != nullptr) {
        headline = fmt::format("New in {}. {}", names.after, headline);
    } else {
        found.claim.details.front() = fmt::format("In {}: {}", names.before, found.claim.details.front());
        headline = fmt::format("{} in {}, and not in {}.", title, names.before, names.after);
        found.claim.severity = comparison.worstRegression();
    }
    if (now != nullptr && !now->advice.empty())
        found.claim.details.push_back(now->advice);
    // The page must not pass a side that trades this fault for another.
    for (const FindingChange& change : comparison.findings) {
        const Finding& other = comparison.findingOf(change);
        if (change.rule != rule && change.trend == Trend::New && other.severity == Severity::Error)
            found.claim.caveats.push_back(fmt::format("Also new in {}. {}", names.after, claimOf(after, other)));
    }
    found.sides = {{"Before", names.before, &before, exhibit, captionOf(exhibit, before)},
                   {"After", names.after, &after, exhibit, captionOf(exhibit, after)}};
    found.figures = caseFigures(exhibit, before, after);
    return found;
}

Scene caseFigure(const FindingCase& found, double width) {
    Scene scene(width);
    double y = drawVerdictCard(scene, 12, found.claim);
    if (!found.cureTitle.empty())
        y = drawCureCard(scene, y + 8, found);
    scene.append(sidesFigure(found, width), y);
    if (!found.figures.empty())
        scene.setHeight(drawCaseFigures(scene, scene.height() + 12, found));
    return scene;
}

Scene unseenChangeFigure(const Comparison& comparison, double width) {
    const SideNames& names = comparison.names;
    if (const std::optional<ComparedRuns>& runs = comparison.runs;
        runs && runs->before.runs != runs->after.runs && comparison.strideOrders()) {
        const Finding aboutRuns{.rule = "fragmented-transfer"};
        const Result& before = *runs->before.result;
        const Result& after = *runs->after.result;
        const Exhibit exhibit{&before, &aboutRuns, {&before, &after}};
        Scene scene(width);
        for (const auto& [name, side] : {std::pair(&names.before, &before), std::pair(&names.after, &after)}) {
            const double y = scene.paragraph({margin, scene.height() + 12, scene.innerWidth()}, *name, {largeFont});
            scene.append(exhibitFigure(exhibit, *side, width), y);
        }
        return scene;
    }
    for (const FindingChange& change : comparison.findings) {
        if (change.trend != Trend::Same && scan::isAmong(change.rule, {"scratch-over-limit", "transfer-misaligned"}))
            return sidesFigure(caseOf(comparison, change.rule), width);
    }
    return Scene(width);
}

const Finding* leadingFault(const Result& result) {
    // A copy that concatenating made is a duplicate too, but what it was made for is what it lost.
    const Finding* unaligned = firstFinding(result, "transfer-misaligned");
    const bool isLostInCopy =
        unaligned != nullptr && unaligned->focus && result.map.buffer(unaligned->focus->buffer).isConcatenation;
    const Finding* saves = firstFinding(result, "stale-blocks");
    const auto leads = [&](const Finding& finding) {
        if (finding.rule == "fragmented-transfer")
            return result.review.findings.front().severity < Severity::Error;
        return finding.severity == Severity::Error && (finding.focus || finding.rule == "scratch-over-limit") &&
               scan::isAmong(finding.rule,
                             {"block-collision", "duplicate-allocation", "transfer-misaligned", "scratch-over-limit"});
    };
    const auto first = std::ranges::find_if(result.review.findings, leads);
    if (saves != nullptr || first == result.review.findings.end())
        return saves;
    return isLostInCopy && first->rule == "duplicate-allocation" ? unaligned : &*first;
}

} // namespace kvatlas
