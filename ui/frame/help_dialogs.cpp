#include "ui/frame/help_dialogs.h"

#include "figure/wording/terms.h"
#include "ui/widgets/look.h"
#include "ui/widgets/painting.h"

#include <QBoxLayout>
#include <QDialog>
#include <QLineEdit>
#include <QMenuBar>
#include <QMessageBox>
#include <QTextBrowser>

namespace kvatlas {
namespace {

struct HelpRow {
    QString name;
    QString meaning;
    QString aside;
};

struct HelpSection {
    QString title;
    QList<HelpRow> rows;
};

QString helpHtml(const QList<HelpSection>& sections, const QString& filter) {
    QString html;
    for (const HelpSection& section : sections) {
        QString rows;
        for (const HelpRow& row : section.rows) {
            if ((row.name + ' ' + row.meaning + ' ' + row.aside).contains(filter, Qt::CaseInsensitive)) {
                rows += QString(R"(<tr><td width="190"><b>%1</b></td><td>%2 <i>%3</i></td></tr>)")
                            .arg(row.name.toHtmlEscaped(), row.meaning.toHtmlEscaped(), row.aside.toHtmlEscaped());
            }
        }
        if (rows.isEmpty())
            continue;
        if (!section.title.isEmpty())
            html += R"(<p style="font-size: 15px; font-weight: bold; margin: 14px 4px 4px">)" + section.title + "</p>";
        html += R"(<table cellspacing="0" cellpadding="4">)" + rows + "</table>";
    }
    return html.isEmpty() ? "Nothing matches." : html;
}

/// A list to search, which can stay open beside the window.
void showHelpList(QWidget& window, const QString& title, const QList<HelpSection>& sections) {
    const QString name = title.toLower();
    auto* dialog = window.findChild<QDialog*>(name);
    if (dialog == nullptr) {
        dialog = new QDialog(&window);
        dialog->setObjectName(name);
        dialog->setWindowTitle(title);
        dialog->setAttribute(Qt::WA_DeleteOnClose);
        dialog->resize(640, 600);
        auto* filter = new QLineEdit;
        filter->setObjectName("filter");
        filter->setAccessibleName("Search");
        filter->setPlaceholderText("Search");
        auto* list = new QTextBrowser;
        list->setFrameShape(QFrame::NoFrame);
        list->document()->setDocumentMargin(12);
        list->setHtml(helpHtml(sections, {}));
        QObject::connect(filter, &QLineEdit::textChanged, list,
                         [list, sections](const QString& text) { list->setHtml(helpHtml(sections, text.trimmed())); });
        auto* layout = new QVBoxLayout(dialog);
        layout->setContentsMargins(0, 6, 0, 0);
        layout->addWidget(filter);
        layout->addWidget(list);
    }
    dialog->show();
    dialog->activateWindow();
}

void addKeysOf(const QMenu& menu, QList<HelpRow>& rows) {
    for (const QAction* action : menu.actions()) {
        if (const QMenu* inner = action->menu())
            addKeysOf(*inner, rows);
        else if (!action->shortcut().isEmpty())
            rows.push_back({action->shortcut().toString(QKeySequence::NativeText), action->text().remove("…")});
    }
}

} // namespace

void showKeys(QWidget& window, const QMenuBar& menus) {
    QList<HelpSection> sections;
    for (const QAction* menu : menus.actions()) {
        sections.push_back({menu->iconText(), {}});
        addKeysOf(*menu->menu(), sections.back().rows);
    }
    sections.push_back({"In the Map",
                        {{"Wheel, +, -", "Zoom"},
                         {"0", "Fit"},
                         {"Drag", "Pan"},
                         {"Drag the ruler, Shift+drag", "Measure a range"},
                         {"Shift+wheel", "Scroll"},
                         {"Left, Right", "Previous, next block"},
                         {"Up, Down", "Previous, next lane"},
                         {"Enter, double-click", "Zoom to the selection"},
                         {"Space", "Fold or unfold the selected buffer, or all"}}});
    sections.push_back({"In the Timeline",
                        {{"Left, Right, Home, End", "Move the cursor"},
                         {"Space", "Play or pause"},
                         {"Ctrl+wheel, +, -", "Zoom"},
                         {"0", "Fit"},
                         {"Shift+wheel", "Pan"},
                         {"Enter", "From a request to its eviction; from a block to its bytes"}}});
    sections.push_back({"In Compare",
                        {{"Wheel, +, -, 0", "Zoom both maps, or fit them"},
                         {"Drag, Left, Right", "Pan"},
                         {"Enter", "Zoom to what changed; in the table, show the row's map"},
                         {"Up, Down, F2, Delete", "In the table: pick, rename or unpin a layout"}}});
    sections.push_back({"In the editor",
                        {{"Ctrl+Space", "Complete; also in the flags"},
                         {"Ctrl+/", "Comment lines out, or back in"},
                         {"Ctrl+S, Ctrl+Shift+S", "Save the proposal, or save it under another name"}}});
    showHelpList(window, "Keys", sections);
}

void showGlossary(QWidget& window) {
    HelpSection terms;
    for (const GlossaryTerm& term : allTerms())
        terms.rows.push_back({toQt(term.name), toQt(term.meaning), toQt(term.upstream)});
    showHelpList(window, "Glossary", {terms});
}

void showAbout(QWidget& window) {
    auto* about = new QMessageBox(QMessageBox::NoIcon, "About kvatlas", "<h3>kvatlas " KVATLAS_VERSION "</h3>",
                                  QMessageBox::Close, &window);
    about->setAttribute(Qt::WA_DeleteOnClose);
    about->setIconPixmap(programIcon().pixmap(64));
    about->setInformativeText(QString("Shows where every byte of an LLM server's KV cache goes.\n\n"
                                      "The sources are under Apache-2.0. This program uses Qt %1 and QCustomPlot, "
                                      "and is distributed under GPL-3.0.")
                                  .arg(qVersion()));
    about->open();
}

} // namespace kvatlas
