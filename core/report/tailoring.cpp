#include "report/tailoring.h"

#include "base/scan.h"
#include "base/text.h"
#include "figure/map/map_figure.h"
#include "report/advice_outline.h"
#include "report/finding_outline.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

Outline wholeOutline(const Reported& reported, const std::string& rule) {
    if (const auto* advice = std::get_if<Advice>(&reported))
        return outlineOf(*advice);
    if (const auto* comparison = std::get_if<Comparison>(&reported))
        return rule.empty() ? outlineOf(*comparison) : outlineOfFinding(*comparison, rule);
    const Result& result = *std::get<std::shared_ptr<const Result>>(reported);
    return rule.empty() ? outlineOf(result) : outlineOfFinding(result, rule);
}

void keepSections(Outline& outline, const std::vector<ReportSection>& wanted) {
    const std::vector<ReportSection> there = sectionsOf(outline);
    if (std::ranges::find_first_of(there, wanted) == there.end()) {
        throw InputError(fmt::format("--sections: this report has no {}; it has {}", sectionsText(wanted, " or "),
                                     there.empty() ? "no sections" : sectionsText(there, ", ")));
    }
    const auto pictureIn = [](const Part& part) { return std::get_if<Picture>(&part.content); };
    const auto isVerdict = [&](const Part& part) { return pictureIn(part) != nullptr && pictureIn(part)->isVerdict; };
    const auto isDropped = [&](const Part& part) {
        return part.section && std::ranges::count(wanted, *part.section) == 0 && !isVerdict(part);
    };
    // The verdict and its warnings are drawn in the first picture, or in the summary's.
    const auto first = std::ranges::find_if(outline.parts, pictureIn);
    const bool losesVerdict = std::ranges::any_of(outline.parts, [&](const Part& part) {
        return pictureIn(part) != nullptr && isDropped(part) &&
               (&part == &*first || part.section == ReportSection::Summary);
    });
    std::erase_if(outline.parts, isDropped);
    // What is asked for by name is in every format.
    for (Part& part : outline.parts)
        part.rank = std::min(part.rank, Part::Rank::Main);
    if (losesVerdict && std::ranges::none_of(outline.parts, isVerdict)) {
        addVerdictPicture(outline);
        std::rotate(outline.parts.begin(), outline.parts.end() - 1, outline.parts.end());
    }
}

void keepFirstPage(Outline& outline, bool areSectionsChosen) {
    if (!areSectionsChosen && !outline.isOnePage)
        std::erase_if(outline.parts, [](const Part& part) { return part.rank != Part::Rank::Lead; });
    outline.isOnePage = true;
}

void zoomMaps(Outline& outline, ByteRange range) {
    const auto isMap = [](const Part& part) {
        const auto* picture = std::get_if<Picture>(&part.content);
        return picture != nullptr && (picture->isMap || picture->drawZoomed);
    };
    if (std::ranges::none_of(outline.parts, isMap))
        throw InputError("--zoom: this report has no map");
    for (Part& part : outline.parts) {
        if (!isMap(part))
            continue;
        const auto drawZoomed = std::get<Picture>(part.content).drawZoomed;
        if (drawZoomed) {
            part.content = Picture{[drawZoomed, range](double width) { return drawZoomed(width, range); }};
        } else {
            const Bytes extent = MapFigure(*outline.result).extent();
            if (range.begin >= extent)
                throw InputError(fmt::format("--zoom: the largest buffer ends at {}", toText(extent)));
            const ByteRange shown{range.begin, std::min(range.end, extent)};
            part.content = Picture{[result = outline.result, shown](double width) {
                return MapFigure(*result).whole({.width = width, .zoom = shown});
            }};
        }
        part.rank = std::min(part.rank, Part::Rank::Main);
    }
}

/// The results are free of paths already, but the words of a log or of a capture may reach an outline by other ways.
void hidePaths(Outline& outline, PathHider& hider) {
    const auto hideAll = [&](std::vector<std::string>& texts) {
        for (std::string& text : texts)
            text = hider.text(text);
    };
    Verdict& verdict = outline.verdict;
    for (std::string* text : {&outline.title, &outline.subtitle, &verdict.headline, &verdict.assumptions})
        *text = hider.text(*text);
    hideAll(verdict.caveats);
    hideAll(verdict.details);
    for (Part& part : outline.parts) {
        part.title = hider.text(part.title);
        if (auto* table = std::get_if<TextTable>(&part.content))
            std::ranges::for_each(table->rows, hideAll);
        else if (auto* bullets = std::get_if<Bullets>(&part.content))
            hideAll(bullets->items);
        else if (auto* code = std::get_if<Code>(&part.content))
            hideAll(code->texts);
    }
}

void hideInComparison(Comparison& comparison, PathHider& hider) {
    // A row of the table is known for a side by being the same result.
    std::map<std::shared_ptr<const Result>, std::shared_ptr<const Result>> copies;
    const auto hide = [&](std::shared_ptr<const Result>& result) {
        std::shared_ptr<const Result>& copy = copies[result];
        copy = copy ? copy : hider.result(*result);
        result = copy;
    };
    hide(comparison.before);
    hide(comparison.after);
    for (NamedLayout& layout : comparison.lineup) {
        hide(layout.result);
        layout.name = hider.text(layout.name);
    }
    if (comparison.runs) {
        hide(comparison.runs->before.result);
        hide(comparison.runs->after.result);
    }
    std::vector<std::string> texts = {comparison.names.before, comparison.names.after};
    for (const InputChange& change : comparison.inputs)
        texts.insert(texts.end(), {change.before.value_or(""), change.after.value_or("")});
    if (const std::optional<SettingsAcross>& across = comparison.across) {
        for (const CarriedSetting& setting : across->carried)
            texts.push_back(setting.before);
        texts.insert(texts.end(), across->onlyBefore.begin(), across->onlyBefore.end());
        texts.insert(texts.end(), across->onlyAfter.begin(), across->onlyAfter.end());
    }
    if (std::ranges::all_of(texts, [&](const std::string& text) { return hider.text(text) == text; }))
        return;
    // The sides are named for what differs, and a name may hold any part of a path.
    if (comparison.lineup.empty()) {
        const SideNames& given = comparison.givenNames;
        comparison = compare(comparison.before, comparison.after, {hider.text(given.before), hider.text(given.after)});
    } else {
        const auto picked = std::ranges::find(comparison.lineup, comparison.after, &NamedLayout::result);
        comparison = compare(comparison.lineup, static_cast<std::size_t>(picked - comparison.lineup.begin()));
    }
}

void tellOfLostInputs(Outline& outline, const std::vector<std::string>& names) {
    for (auto part = outline.parts.rbegin(); part != outline.parts.rend() && !names.empty(); ++part) {
        if (auto* code = std::get_if<Code>(&part->content);
            code != nullptr && code->language == Code::Language::Shell) {
            code->comment = fmt::format("In place of {}, give the path on your machine.", joined(names, " and "));
            return;
        }
    }
}

} // namespace

std::vector<const Finding*> reportableFindings(const Reported& reported) {
    std::vector<const Finding*> findings;
    if (const auto* comparison = std::get_if<Comparison>(&reported)) {
        for (const FindingChange& change : comparison->findings)
            findings.push_back(&comparison->findingOf(change));
    } else if (const auto* result = std::get_if<std::shared_ptr<const Result>>(&reported)) {
        for (const Finding& finding : (*result)->review.findings) {
            if (std::ranges::count(findings, finding.rule, &Finding::rule) == 0)
                findings.push_back(&finding);
        }
    }
    return findings;
}

void requireFinding(const Reported& reported, const ReportOptions& options) {
    if (options.finding.empty())
        return;
    std::vector<std::string> rules;
    for (const Finding* finding : reportableFindings(reported))
        rules.push_back(finding->rule);
    if (std::ranges::count(rules, options.finding) > 0)
        return;
    // A rule that could not run has not found the layout clean.
    if (const auto* result = std::get_if<std::shared_ptr<const Result>>(&reported)) {
        const std::vector<SkippedRule>& skipped = (*result)->review.skipped;
        if (const auto rule = std::ranges::find(skipped, options.finding, &SkippedRule::rule); rule != skipped.end()) {
            throw InputError(fmt::format("--finding: {} did not run ({}); this result has {}", rule->rule, rule->reason,
                                         rules.empty() ? "no findings" : joined(rules, ", ")));
        }
    }
    throw InputError(fmt::format("--finding: this {} has no '{:.80}'; it has {}",
                                 std::holds_alternative<Comparison>(reported) ? "comparison" : "result",
                                 options.finding, rules.empty() ? "no findings" : joined(rules, ", ")));
}

Reported withoutPaths(const Reported& reported, PathHider& hider) {
    Reported shown = reported;
    if (auto* advice = std::get_if<Advice>(&shown)) {
        advice->result = hider.result(*advice->result);
        for (Suggestion& suggestion : advice->suggestions)
            suggestion.result = hider.result(*suggestion.result);
    } else if (auto* comparison = std::get_if<Comparison>(&shown)) {
        hideInComparison(*comparison, hider);
    } else {
        shown = hider.result(*std::get<std::shared_ptr<const Result>>(reported));
    }
    return shown;
}

Outline outlineOf(const Reported& reported, const ReportOptions& options) {
    requireFinding(reported, options);
    PathHider hider;
    const auto shown = std::make_shared<const Reported>(withoutPaths(reported, hider));
    Outline outline = wholeOutline(*shown, options.finding);
    outline.owned = shown;
    if (!options.explain && options.sections.empty())
        std::erase_if(outline.parts, [](const Part& part) { return part.isOnRequest; });
    hidePaths(outline, hider);
    outline.heading = hider.text(options.title);
    for (const std::string_view line : scan::split(options.note, '\n')) {
        if (!scan::trimmed(line).empty())
            outline.note.push_back(hider.text(scan::trimmed(line)));
    }
    tellOfLostInputs(outline, hider.lostInputs());
    if (!options.sections.empty())
        keepSections(outline, options.sections);
    if (options.onePage)
        keepFirstPage(outline, !options.sections.empty());
    if (options.zoom)
        zoomMaps(outline, *options.zoom);
    return outline;
}

std::vector<ReportSection> sectionsOf(const Outline& outline) {
    std::vector<ReportSection> sections;
    for (const Part& part : outline.parts) {
        if (part.section && std::ranges::count(sections, *part.section) == 0)
            sections.push_back(*part.section);
    }
    return sections;
}

} // namespace kvatlas
