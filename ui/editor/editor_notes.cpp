#include "ui/editor/editor_notes.h"

#include "base/text.h"
#include "pipeline/verdict/causes.h"
#include "ui/editor/step_lines.h"
#include "ui/editor/syntax_colours.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QApplication>
#include <QBoxLayout>
#include <QButtonGroup>
#include <QClipboard>
#include <QLabel>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QScrollBar>
#include <QStackedWidget>
#include <QTextBrowser>

namespace kvatlas {
namespace {

constexpr int editorFaultsHeight = 104;
constexpr int editorStatusHeight = 40;

QTextBrowser* editorBrowser(const char* name, const QString& title) {
    auto* browser = new QTextBrowser;
    browser->setObjectName(name);
    browser->setAccessibleName(title);
    browser->setFrameShape(QFrame::NoFrame);
    browser->setOpenLinks(false);
    browser->document()->setDocumentMargin(8);
    QFont face = toQt(bodyFont);
    face.setPixelSize(12);
    browser->setFont(face);
    return browser;
}

/// It keeps its place, since this runs at each keystroke.
void showEditorMarkup(QTextBrowser& browser, const QString& markup) {
    if (browser.property("markup") == markup)
        return;
    browser.setProperty("markup", markup);
    const int scrolled = browser.verticalScrollBar()->value();
    browser.setHtml(markup);
    browser.verticalScrollBar()->setValue(scrolled);
}

QString notesText(const std::string& text) {
    return toQt(printable(text)).toHtmlEscaped();
}

QString notesLink(const QString& target, const QString& text, Theme theme) {
    return QString("<a href='%1' style='color:%2; text-decoration:none'>%3</a>")
        .arg(target, toQt(theme[Ink::Accent]).name(), text);
}

/// How the language says what the advice on that rule asks for; empty if there is no one way.
QString stepsAgainstRule(const std::string& rule) {
    if (rule == "block-collision")
        return R"(Here: make each view "of" the whole tensor, with "offset": "layer_offset", "block_stride": "page".)";
    if (rule == "transfer-misaligned")
        return R"(Here: allocate more, and "align" what the views are "of"; "concatenate" loses it again.)";
    return {};
}

QString notesHeading(const QString& markup, Ink ink, Theme theme) {
    return QString("<b style='color:%1'>%2</b>").arg(toQt(theme[ink]).name(), markup);
}

} // namespace

EditorNotes::EditorNotes(Workspace& workspace, const Glossary& glossary)
    : m_workspace(workspace),
      m_glossary(glossary),
      m_status(plainLabel("", "editorStatus")),
      m_switches(new QButtonGroup(this)),
      m_drawer(new QStackedWidget),
      m_reference(editorBrowser("reference", "Reference")),
      m_torch(new QPlainTextEdit),
      m_torchColours(new SyntaxColours(m_torch->document(), SyntaxColours::Language::Python)),
      m_faults(editorBrowser("editorFaults", "Faults of this layout")) {
    m_drawer->addWidget(m_reference);
    m_drawer->addWidget(makeTorchPage());
    m_drawer->setObjectName("editorDrawer");
    m_drawer->hide();
    m_faults->setMinimumHeight(editorFaultsHeight);
    m_faults->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addWidget(makeStatusBar());
    layout->addWidget(m_drawer, 3);
    layout->addWidget(m_faults, 1);

    const auto follow = [this](const QString& link) {
        if (link.startsWith("line:"))
            emit lineWanted(link.mid(5).toInt());
        else if (!m_workspace.isStale())
            m_workspace.activate({.finding = link.section(':', 1).toULongLong()});
    };
    connect(m_status, &QLabel::linkActivated, this, follow);
    connect(m_faults, &QTextBrowser::anchorClicked, this, [follow](const QUrl& link) { follow(link.toString()); });
    connect(&workspace, &Workspace::themeChanged, this, [this] {
        if (m_workspace.result() && m_workspace.result()->scenario.proposal)
            showResult();
        showStatus();
    });
}

QWidget* EditorNotes::makeStatusBar() {
    auto* bar = new QFrame;
    bar->setObjectName("editorStatusBar");
    bar->setMinimumHeight(editorStatusHeight);
    m_status->setTextFormat(Qt::RichText);
    m_status->setWordWrap(true);
    m_status->setMinimumWidth(100);
    auto* layout = new QHBoxLayout(bar);
    layout->setContentsMargins(8, 2, 4, 2);
    layout->setSpacing(0);
    layout->addWidget(m_status, 1);
    m_switches->setExclusive(false);
    for (const auto& [text, name, tip] :
         {std::tuple("Reference", "showReference", "The steps, and the names with their present values"),
          std::tuple("PyTorch", "showTorch", "The PyTorch lines that build this layout")}) {
        QPushButton* button = pushButton(text, name);
        button->setFlat(true);
        button->setCheckable(true);
        button->setFocusPolicy(Qt::TabFocus);
        button->setToolTip(tip);
        m_switches->addButton(button, static_cast<int>(m_switches->buttons().size()));
        layout->addWidget(button);
    }
    connect(m_switches, &QButtonGroup::idClicked, this, [this](int page) {
        const bool isOpen = m_switches->button(page)->isChecked();
        const bool wasOpen = !m_drawer->isHidden();
        m_switches->button(1 - page)->setChecked(false);
        m_drawer->setCurrentIndex(page);
        m_drawer->setVisible(isOpen);
        showDrawer();
        this->layout()->activate();
        if (isOpen != wasOpen)
            emit heightWanted(editorStatusHeight + editorFaultsHeight + (isOpen ? parentWidget()->height() / 3 : 0));
    });
    return bar;
}

QWidget* EditorNotes::makeTorchPage() {
    m_torch->setObjectName("torchLines");
    m_torch->setAccessibleName("PyTorch lines");
    m_torch->setReadOnly(true);
    m_torch->setFrameShape(QFrame::NoFrame);
    m_torch->setLineWrapMode(QPlainTextEdit::NoWrap);
    QFont face = toQt(monoFont);
    face.setPixelSize(11);
    m_torch->setFont(face);
    QPushButton* copy = pushButton("Copy", "copyTorch");
    copy->setAccessibleName("Copy the PyTorch lines");
    auto* corner = new QVBoxLayout(m_torch);
    corner->setContentsMargins(4, 4, 14, 4);
    corner->addWidget(copy, 0, Qt::AlignTop | Qt::AlignRight);
    connect(copy, &QPushButton::clicked, this, [this] {
        QApplication::clipboard()->setText(m_torch->toPlainText());
        emit noticed(m_workspace.isStale() ? "Copied the PyTorch lines of the last text without a mistake."
                                           : "Copied the PyTorch lines.");
    });
    return m_torch;
}

void EditorNotes::showResult() {
    showFaults();
    showDrawer();
}

void EditorNotes::showFaults() {
    const Result& result = *m_workspace.result();
    const Theme theme = m_workspace.theme();
    QString markup;
    m_fault.reset();
    for (const RootCause& cause : causesIn(result)) {
        const Finding& finding = cause.finding;
        if (finding.severity == Severity::Info)
            continue;
        const bool isError = finding.severity == Severity::Error;
        if (isError && !m_fault)
            m_fault = cause.index;
        const QString steps = stepsAgainstRule(finding.rule);
        QStringList lines;
        for (const LineSpan span : linesOfSubject(result, {.finding = cause.index}))
            lines += notesLink(QString("line:%1").arg(span.first), QString::number(span.first), theme);
        markup += "<p style='margin:0 0 6px 0'>" +
                  notesHeading(notesText(finding.title), isError ? Ink::Error : Ink::Warning, theme) + " &nbsp; " +
                  notesLink(QString("finding:%1").arg(cause.index), "Show", theme) +
                  (lines.isEmpty() ? "" : (lines.size() == 1 ? " · line " : " · lines ") + lines.mid(0, 8).join(", ")) +
                  "<br>" + notesText(finding.advice.empty() ? finding.message : finding.advice) +
                  (steps.isEmpty() ? "" : "<br><b>" + steps.toHtmlEscaped() + "</b>") + "</p>";
    }
    if (!m_fault) {
        const bool isVerified = result.verification && result.verification->corruptedBlocks == 0;
        const QString next = isVerified ? notesText(toText(result.verification->checked)) +
                                              " were written and read back. Compare shows what changed."
                                        : "Allocate verifies it on real memory; Compare shows what changed.";
        markup.prepend("<p style='margin:0 0 6px 0'>" + notesHeading("No errors.", Ink::Good, theme) + " " + next +
                       "</p>");
    }
    showEditorMarkup(*m_faults, markup);
}

void EditorNotes::showDrawer() {
    if (m_drawer->isHidden())
        return;
    if (m_drawer->currentWidget() == m_reference) {
        showEditorMarkup(*m_reference, m_glossary.reference(m_workspace.theme()));
        return;
    }
    m_torchColours->setTheme(m_workspace.theme());
    const int scrolled = m_torch->verticalScrollBar()->value();
    m_torch->setPlainText(m_workspace.result() ? toQt(m_workspace.result()->plan.torchCode) : QString());
    m_torch->verticalScrollBar()->setValue(scrolled);
}

void EditorNotes::showTerm(const ProposalTerm* term) {
    m_termText = term != nullptr ? m_glossary.describe(*term) : QString();
    showStatus();
}

void EditorNotes::showMistake(const std::optional<ProposalError>& mistake) {
    setStyleFlag(*m_status->parentWidget(), "wrong", mistake.has_value());
    m_mistake = mistake;
    showStatus();
}

void EditorNotes::showStatus() {
    const Theme theme = m_workspace.theme();
    if (m_mistake) {
        const QString line = QString::number(m_mistake->line);
        m_status->setText(notesLink("line:" + line, notesHeading("Line " + line + ":", Ink::Error, theme), theme) +
                          " " + notesText(elided(m_mistake->reason, bodyFont, 1600)));
        return;
    }
    const QString text = m_termText.isEmpty() ? "The Map follows as you type. Ctrl+Space completes." : m_termText;
    // It must not grow as the cursor moves.
    const int room = std::max(m_status->width() * 7 / 4, 400);
    m_status->setText(QString("<span style='color:%1'>%2</span>")
                          .arg(toQt(theme[Ink::Muted]).name(),
                               m_status->fontMetrics().elidedText(text, Qt::ElideRight, room).toHtmlEscaped()));
}

} // namespace kvatlas
