#include "ui/panels/inspector.h"

#include "base/scan.h"
#include "figure/inspector/describe.h"
#include "figure/wording/terms.h"
#include "report/svg.h"
#include "ui/panels/finding_actions.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QApplication>
#include <QClipboard>
#include <QContextMenuEvent>
#include <QMenu>
#include <QScrollBar>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// A fact about some bytes links to them, by its position in `places`.
std::string factHtml(const Fact& fact, Theme theme, std::size_t columns, std::vector<Subject>& places) {
    std::string label = escapedXml(fact.label);
    if (const std::string term = explainTerm(fact.label); !term.empty()) {
        // A tooltip takes markup, and an attribute would lose its line breaks.
        std::string tip;
        for (const std::string_view line : scan::split(term, '\n'))
            tip += fmt::format("{}<nobr>{}</nobr>", tip.empty() ? "" : "<br>", escapedXml(line));
        label = fmt::format(R"(<span title="{}">{}</span>)", escapedXml(tip), label);
    }
    if (!fact.place.isEmpty()) {
        label = fmt::format(R"(<a href="{}">{} ›</a>)", places.size(), label);
        places.push_back(fact.place);
    }
    const std::string value = fmt::format(R"(<span class="{}" style="color: {}">{}</span>)",
                                          fact.value.starts_with("0x") ? "address" : "value",
                                          cssColour(theme[fact.ink]), escapedXml(fact.value));
    // A table of its own, so that one long value does not narrow every label.
    std::string html =
        textColumns(fact.value) <= 10 || textColumns(fact.label) + textColumns(fact.value) <= columns
            ? fmt::format(
                  R"(<table width="100%" cellspacing="0"><tr><td>{}</td><td align="right">{}</td></tr></table>)", label,
                  value)
            : fmt::format(R"(<p class="long">{}<br>{}</p>)", label, value);
    if (!fact.note.empty())
        html += fmt::format(R"(<p class="note">{}</p>)", escapedXml(fact.note));
    return html;
}

} // namespace

Inspector::Inspector(Workspace& workspace) : m_workspace(workspace) {
    setObjectName("inspector");
    setAccessibleName("Inspector");
    setMinimumWidth(240);
    setOpenLinks(false);
    reserveScrollBar(*this);
    document()->setDocumentMargin(12);
    connect(this, &QTextBrowser::anchorClicked, this,
            [this](const QUrl& link) { m_workspace.activate(Subject(m_places.at(link.toString().toUInt()))); });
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

void Inspector::contextMenuEvent(QContextMenuEvent* event) {
    const std::shared_ptr<const Result>& result = m_workspace.result();
    const Subject selection = m_workspace.selection();
    QMenu* menu = passingMenu(*this);
    if (!selection.isEmpty() && !selection.request) {
        menu->addAction(icon("view_timeline"), "Show in the map", this,
                        [this] { m_workspace.activate(Subject(m_workspace.selection())); });
    }
    if (selection.finding)
        addFindingActions(*menu, *this, result, result->review.findings.at(*selection.finding).rule);
    menu->addSeparator();
    menu->addAction(icon("content_copy"), "Copy", this, &QTextEdit::copy)->setEnabled(textCursor().hasSelection());
    menu->addAction("Copy all figures", this, [this] { QApplication::clipboard()->setText(plainFacts()); });
    menu->addAction("Show the whole plan", this, [this] { m_workspace.select({}); })->setDisabled(selection.isEmpty());
    menu->popup(event->globalPos());
}

void Inspector::showEvent(QShowEvent* event) {
    QTextBrowser::showEvent(event);
    rebuild();
}

void Inspector::rebuild() {
    if (!m_workspace.result() || !isVisible())
        return;
    m_places.clear();
    const auto columns = static_cast<std::size_t>(std::max(38, width() / 8));
    const Theme theme = m_workspace.theme();
    std::string html = fmt::format(
        "<style>td, p {{ font-size: 12px; }} p {{ margin: 6px 0; }} table {{ margin-top: 6px; }} "
        ".long {{ margin-bottom: 0; }} .value {{ font-weight: bold; }} .address {{ font-family: 'JetBrains Mono', "
        "monospace; }} "
        ".note {{ margin: 0; font-size: 11px; color: {}; }} "
        ".title {{ margin: 20px 0 0; font-size: 13px; font-weight: bold; }} a {{ color: {}; text-decoration: none; "
        "}}</style>",
        cssColour(theme[Ink::Muted]), cssColour(theme[Ink::Accent]));
    for (const Section& section : describe(*m_workspace.result(), m_workspace.selection())) {
        html += fmt::format(R"(<p class="title">{}</p>)", escapedXml(section.title));
        html +=
            fmt::format(R"(<p style="margin: 3px 0 0; font-size: 1px; line-height: 1px; background: {}">&nbsp;</p>)",
                        cssColour(theme[Ink::Rule]));
        for (const std::string& paragraph : section.paragraphs)
            html += fmt::format("<p>{}</p>", escapedXml(paragraph));
        for (const Fact& fact : section.facts)
            html += factHtml(fact, theme, columns, m_places);
    }
    // Someone who watches one figure while they edit flags keeps their place.
    const bool isWhole = m_workspace.selection().isEmpty();
    const int place = std::exchange(m_showsWhole, isWhole) && isWhole ? verticalScrollBar()->value() : 0;
    setHtml(toQt(html));
    verticalScrollBar()->setValue(place);
}

} // namespace kvatlas
