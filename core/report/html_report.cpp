#include "base/embedded.h"
#include "base/text.h"
#include "figure/describe.h"
#include "figure/map_figure.h"
#include "figure/overview.h"
#include "report/line_breaks.h"
#include "report/reports.h"
#include "report/svg.h"
#include "source/arguments.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double figureWidth = 1040;
constexpr Theme theme;

std::string tagged(std::string_view tag, std::string_view text) {
    return fmt::format("<{0}>{1}</{0}>", tag, escapedXml(text));
}

std::string head(const Result& result) {
    std::string colours;
    for (const auto& [name, ink] : namedInks)
        colours += fmt::format("--{}:{};", name, cssColour(theme[ink]));
    return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{}<style>:root{{{}}}
{}</style></head>
)",
                       tagged("title", "KV cache of " + result.scenario.modelName), colours,
                       embeddedFile("resources/report.css"));
}

std::string factTable(const std::vector<Fact>& facts) {
    std::string rows;
    for (const Fact& fact : facts)
        rows += "<tr>" + tagged("th", fact.label) + tagged("td", fact.value) + tagged("td", fact.note) + "</tr>\n";
    return R"(<table class="facts">)" + rows + "</table>\n";
}

std::string list(std::string_view title, const std::vector<std::string>& items) {
    std::string html;
    for (const std::string& item : items)
        html += tagged("li", item);
    return items.empty() ? "" : tagged("h2", title) + "<ul>" + html + "</ul>\n";
}

std::string codeBlock(std::string_view title, const std::vector<std::string>& lines) {
    std::string html;
    for (const std::string& line : lines)
        html += escapedXml(line) + '\n';
    return lines.empty() ? "" : tagged("h2", title) + "<pre>" + html + "</pre>\n";
}

bool hasPlace(const Finding& finding) {
    return finding.focus || !finding.buffers.empty();
}

std::string findingsSection(const Result& result) {
    std::string html = tagged("h2", result.review.findings.empty() ? "No findings" : "Findings");
    for (std::size_t index = 0; index < result.review.findings.size(); ++index) {
        const Finding& finding = result.review.findings[index];
        html += fmt::format(R"(<article id="finding-{}" class="{}"><h3><span class="chip">{}</span>{}{}</h3>{}{})",
                            index, nameOf(finding.severity), titleOf(finding.severity), escapedXml(finding.title),
                            tagged("b", sizeText(result, finding)), tagged("p", finding.message),
                            tagged("p", finding.advice));
        html += "<footer>" + tagged("code", finding.rule);
        if (hasPlace(finding))
            html += fmt::format(R"(<a href="#map-finding-{}">Show in the map</a>)", index);
        html += "</footer></article>\n";
    }
    return html;
}

/// A finding's link makes its own zoomed figure the target, and the style sheet shows that one in place of the whole.
std::string mapSection(const Result& result) {
    if (result.map.buffers().empty())
        return "";
    const MapFigure figure(result);
    std::string html = R"(<h2 id="map">Map</h2><section>)";
    for (std::size_t index = 0; index < result.review.findings.size(); ++index) {
        const Finding& finding = result.review.findings[index];
        if (!hasPlace(finding))
            continue;
        const Subject subject{.finding = index};
        const Scene scene = figure.whole(
            {.width = figureWidth, .zoom = figure.zoomFor(subject), .selection = subject, .rowsOnly = true});
        html += fmt::format(R"(<figure class="focus" id="map-finding-{0}"><figcaption>{1}<a href="#finding-{0}">)"
                            R"(Back to the finding</a><a href="#map">Whole map</a></figcaption>{2}</figure>)",
                            index, tagged("b", finding.title),
                            svgElement(scene, result, theme, fmt::format("zoom-{}", index)));
    }
    return html + R"(<figure class="whole">)" +
           svgElement(figure.whole({.width = figureWidth}), result, theme, "whole-map") + "</figure></section>\n";
}

std::vector<Fact> ledgerFacts(const Result& result) {
    const Budgeted budgeted(result.map.pool());
    std::vector<Fact> facts;
    for (const Segment& segment : ledgerBar(result).segments) {
        facts.push_back({segment.label, budgeted(toExactText(segment.size)),
                         fmt::format("{}. {}", budgeted(percentText(segment.size, result.ledger.total())),
                                     meaningOf(*segment.subject.category))});
    }
    return facts;
}

std::string tablesSection(const Result& result) {
    std::string html;
    const auto add = [&](std::string_view title, const std::vector<Fact>& facts) {
        if (!facts.empty())
            html += tagged("h2", title) + factTable(facts);
    };
    add("On real memory", allocationFacts(result));
    add("Totals", totalFacts(result));
    add("Ledger, " + ledgerBasis(result.map.pool()), ledgerFacts(result));
    add("Groups", groupFacts(result.map.pool()));
    html += tagged("h2", "Arithmetic");
    for (const Section& section : describeDerivations(result.plan))
        html += tagged("h3", section.title) + factTable(section.facts);
    return html;
}

} // namespace

std::string htmlReport(const Result& result) {
    constexpr std::size_t codeColumns = 120;
    std::string html = head(result);
    html += fmt::format(R"(<body><main><header><h1>{}<span class="chip">{}</span></h1>{}</header>)",
                        escapedXml(result.scenario.modelName), titleOf(result.map.provenance()),
                        tagged("p", result.plan.model));
    const Scene overview = overviewFigure(result, {.width = figureWidth, .withFindings = false}).whole();
    html += svgElement(overview, result, theme, "overview");
    html += findingsSection(result);
    html += mapSection(result);
    html += tablesSection(result);
    html += list("What an engine must accept to adopt this layout", result.plan.adoptionTerms);
    html += codeBlock("Build it in PyTorch", pythonLines(result.plan.torchCode, codeColumns));
    html += list("Notes", remarksOn(result));
    html += codeBlock("Reproduce", shellLines(commandLine(result.scenario), codeColumns));
    return html + "<footer>kvatlas " KVATLAS_VERSION
                  ". It checks the cache's layout, not the engine's kernels.</footer></main></body></html>\n";
}

} // namespace kvatlas
