#include "base/embedded.h"
#include "figure/map/map_figure.h"
#include "report/reports.h"
#include "report/sheets.h"
#include "report/svg.h"
#include "report/zoom_data.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas {
namespace {

constexpr Theme pageTheme;

std::string tagged(std::string_view tag, std::string_view text) {
    return fmt::format("<{0}>{1}</{0}>", tag, escapedXml(text));
}

std::string head(const Outline& outline) {
    std::string colours;
    for (const auto& [name, ink] : namedInks)
        colours += fmt::format("--{}:{};", name, cssColour(pageTheme[ink]));
    colours += fmt::format("--sans:{};--mono:{}", sansFamilies, monoFamilies);
    return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
{}<meta name="description" content="{}"><style>:root{{{}}}
{}</style></head>
)",
                       tagged("title", documentTitle(outline)), escapedXml(outline.verdict.headline), colours,
                       embeddedFile("resources/report.css"));
}

bool hasPlace(const Finding& finding) {
    return finding.focus || !finding.buffers.empty();
}

/// Writes one part's content.
class Markup {
public:
    Markup(const Result& result, bool hasMap) : m_result(result), m_hasMap(hasMap) {}

    std::string operator()(const TextTable& table) const {
        std::string html = "<table>";
        const auto addRow = [&](std::string_view tag, const auto& cellAt) {
            html += "<tr>";
            for (std::size_t index = 0; index < table.columns.size(); ++index) {
                const TextTable::Column& column = table.columns[index];
                html += fmt::format(R"(<{0} class="{1}">{2}</{0}>)", tag,
                                    column.align == Align::Right ? "number"
                                    : column.isQuiet             ? "quiet"
                                                                 : "",
                                    escapedXml(cellAt(index)));
            }
            html += "</tr>\n";
        };
        for (const TextTable::Column& column : table.columns)
            html += fmt::format(R"(<col style="width:{}%">)", column.width);
        if (table.hasHeader())
            addRow("th", [&](std::size_t index) { return table.columns[index].title; });
        for (const std::vector<std::string>& row : table.rows)
            addRow("td", [&](std::size_t index) { return row[index]; });
        return html + "</table>\n";
    }

    std::string operator()(const Bullets& bullets) const {
        std::string html;
        for (const std::string& item : bullets.items)
            html += tagged("li", item);
        return "<ul>" + html + "</ul>\n";
    }

    std::string operator()(const Code& code) const {
        std::string html;
        for (const std::string& line : code.lines(120))
            html += escapedXml(line) + '\n';
        return "<pre>" + html + "</pre>\n";
    }

    std::string operator()(const FindingList& findings) const {
        std::string html;
        for (const ListedFinding& listed : findings) {
            const Finding& finding = *listed.finding;
            html += fmt::format(R"(<article{} class="{}"><h3><span class="chip">{}</span>{}{}</h3>)",
                                listed.index ? fmt::format(R"( id="finding-{}")", *listed.index) : "",
                                listed.isGone ? "gone" : nameOf(finding.severity), listed.status,
                                escapedXml(finding.title), tagged("b", listed.size));
            if (!listed.isGone)
                html += tagged("p", finding.message) + tagged("p", finding.advice);
            html += "<footer>" + tagged("code", finding.rule);
            if (m_hasMap && listed.index && hasPlace(m_result.review.findings.at(*listed.index)))
                html += fmt::format(R"(<a href="#map-finding-{}">Show in the map</a>)", *listed.index);
            html += "</footer></article>\n";
        }
        return html;
    }

    std::string operator()(const LetterBars& /*bars*/) const { return ""; }

    std::string operator()(const Picture& picture) {
        const std::string svg = figure(picture.draw(reportWidth));
        return picture.isMap ? mapSection(svg) : svg;
    }

private:
    std::string figure(const Scene& scene) {
        return svgElement(scene, m_result, pageTheme, fmt::format("figure-{}", m_figures++));
    }

    /// A finding's link makes its own close-up the target, and the style sheet shows that in place of the whole. So
    /// the links work even where scripts do not run.
    std::string mapSection(const std::string& whole) {
        const MapFigure map(m_result);
        const Rect ruler = map.ruler({.width = reportWidth}).box;
        std::string html = fmt::format(
            R"(<section class="map" id="map" tabindex="0" data-extent="{}" data-page="{}" data-left="{}" data-width="{}" )"
            R"(data-rows="{}"><nav hidden><button value="+">Zoom in</button><button value="-">Zoom out</button>)"
            R"(<button value="0">Fit</button><span>Ctrl+wheel or a double click zooms, and dragging pans.</span>)"
            R"(<output></output></nav>)",
            map.extent().count(), reportWidth, ruler.x, ruler.width, escapedXml(zoomData(m_result)));
        for (std::size_t index = 0; index < m_result.review.findings.size(); ++index) {
            const Finding& finding = m_result.review.findings[index];
            if (!hasPlace(finding))
                continue;
            const Subject subject{.finding = index};
            const ByteRange zoom = map.zoomFor(subject).value_or(ByteRange{Bytes(), map.extent()});
            html += fmt::format(
                R"(<figure class="focus" id="map-finding-{0}" data-begin="{1}" data-size="{2}"><figcaption>{3})"
                R"(<a href="#finding-{0}">Back to the finding</a><a href="#map">Whole map</a></figcaption>{4}</figure>)",
                index, zoom.begin.count(), zoom.size().count(), tagged("b", finding.title),
                figure(map.whole({.width = reportWidth, .zoom = zoom, .selection = subject, .rowsOnly = true})));
        }
        return fmt::format(R"({}<figure class="whole">{}</figure><figure class="zoomed"><svg></svg></figure></section>)"
                           "<script>{}</script>\n",
                           html, whole, embeddedFile("resources/report.js"));
    }

    const Result& m_result;
    bool m_hasMap;
    int m_figures = 0;
};

std::string pageHeader(const Outline& outline) {
    const bool hasHeading = !outline.heading.empty();
    std::string html = fmt::format(R"(<header><h1>{}<span class="chip">{}</span></h1>{})",
                                   tagged("span", hasHeading ? outline.heading : outline.title),
                                   escapedXml(outline.badge), tagged("p", subtitleOf(outline)));
    if (!outline.note.empty()) {
        html += "<blockquote>";
        for (const std::string& paragraph : outline.note)
            html += tagged("p", paragraph);
        html += "</blockquote>";
    }
    return html + "</header>";
}

/// Pictures link to any finding, also to one that is told within its cause, or whose section was left out.
std::string anchorsOfUnlisted(const Outline& outline) {
    std::vector<bool> isListed(outline.result->review.findings.size());
    for (const Part& part : outline.parts) {
        if (const auto* findings = std::get_if<FindingList>(&part.content)) {
            for (const ListedFinding& listed : *findings) {
                if (listed.index)
                    isListed.at(*listed.index) = true;
            }
        }
    }
    std::string html;
    for (std::size_t index = 0; index < isListed.size(); ++index)
        html += isListed[index] ? "" : fmt::format(R"(<span id="finding-{}"></span>)", index);
    return html;
}

} // namespace

std::string htmlReport(const Outline& outline) {
    Markup markup(*outline.result, std::ranges::any_of(outline.parts, [](const Part& part) {
        const auto* picture = std::get_if<Picture>(&part.content);
        return picture != nullptr && picture->isMap;
    }));
    std::string anchors = anchorsOfUnlisted(outline);
    std::vector<ReportSection> reached;
    std::string links;
    std::string html;
    std::string figuresInWords;
    for (const Part* part : leadingFirst(outline)) {
        if (std::holds_alternative<LetterBars>(part->content))
            continue;
        std::string& target = part->isInPicture ? figuresInWords : html;
        if (!part->isInPicture && part->section && std::ranges::count(reached, *part->section) == 0) {
            reached.push_back(*part->section);
            links += fmt::format(R"(<a href="#section-{}">{}</a>)", nameOf(*part->section), titleOf(*part->section));
            html += fmt::format(R"(<span id="section-{}"></span>)", nameOf(*part->section));
        }
        if (std::holds_alternative<FindingList>(part->content))
            html += std::exchange(anchors, "");
        if (!part->title.empty())
            target += tagged(part->isInPicture ? "h3" : "h2", part->title);
        target += std::visit(markup, part->content);
    }
    if (!figuresInWords.empty())
        html += "<details><summary>The pictures as tables</summary>" + figuresInWords + "</details>";
    const bool hasContents = !outline.isOnePage && reached.size() > 3;
    return fmt::format("{}<body>{}<main>{}{}{}{}</main></body></html>\n", head(outline),
                       hasContents ? R"(<div class="contents" role="navigation">)" + links + "</div>" : "",
                       pageHeader(outline), anchors, html, tagged("footer", reportFooter));
}

} // namespace kvatlas
