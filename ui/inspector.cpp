#include "ui/inspector.h"

#include "figure/describe.h"
#include "report/svg.h"
#include "ui/painting.h"
#include "ui/workspace.h"

#include <QScrollBar>
#include <fmt/core.h>

namespace kvatlas {
namespace {

std::string factHtml(const Fact& fact) {
    constexpr std::size_t columns = 38;
    const std::string value = fmt::format(R"(<span class="{}">{}</span>)",
                                          fact.value.starts_with("0x") ? "address" : "value", escapedXml(fact.value));
    const bool sharesLine = textColumns(fact.label) + textColumns(fact.value) <= columns;
    // A table of its own, so that one long value does not narrow every label.
    std::string html =
        sharesLine ? fmt::format(
                         R"(<table width="100%" cellspacing="0"><tr><td>{}</td><td align="right">{}</td></tr></table>)",
                         escapedXml(fact.label), value)
                   : fmt::format(R"(<p class="long">{}: {}</p>)", escapedXml(fact.label), value);
    if (!fact.note.empty())
        html += fmt::format(R"(<p class="note">{}</p>)", escapedXml(fact.note));
    return html;
}

} // namespace

Inspector::Inspector(Workspace& workspace, QWidget* parent) : QTextBrowser(parent), m_workspace(workspace) {
    setObjectName("inspector");
    setAccessibleName("Inspector");
    setMinimumWidth(240);
    document()->setDocumentMargin(12);
    connect(&workspace, &Workspace::selectionChanged, this, &Inspector::rebuild);
    connect(&workspace, &Workspace::themeChanged, this, &Inspector::rebuild);
}

QString Inspector::plainFacts() const {
    if (!m_workspace.result())
        return {};
    std::string text;
    for (const Section& section : describe(*m_workspace.result(), m_workspace.selection()))
        text += plainText(section) + "\n\n";
    return toQt(text).trimmed();
}

void Inspector::rebuild() {
    if (!m_workspace.result())
        return;
    const Theme theme = m_workspace.theme();
    std::string html = fmt::format(
        "<style>td, p {{ font-size: 12px; }} p {{ margin: 4px 0; }} table {{ margin-top: 4px; }} "
        ".long {{ margin-bottom: 0; }} .value {{ font-weight: bold; }} .address {{ font-family: monospace; }} "
        ".note {{ margin: 0; font-size: 11px; color: {}; }} "
        ".title {{ margin: 16px 0 2px; font-size: 13px; font-weight: bold; color: {}; }}</style>",
        cssColour(theme[Ink::Muted]), cssColour(theme[Ink::Accent]));
    for (const Section& section : describe(*m_workspace.result(), m_workspace.selection())) {
        html += fmt::format(R"(<p class="title">{}</p>)", escapedXml(section.title));
        for (const std::string& paragraph : section.paragraphs)
            html += fmt::format("<p>{}</p>", escapedXml(paragraph));
        for (const Fact& fact : section.facts)
            html += factHtml(fact);
    }
    // Someone who watches one figure while they edit flags keeps their place.
    const bool isWhole = m_workspace.selection().isEmpty();
    const int place = std::exchange(m_showsWhole, isWhole) && isWhole ? verticalScrollBar()->value() : 0;
    setHtml(toQt(html));
    verticalScrollBar()->setValue(place);
}

} // namespace kvatlas
