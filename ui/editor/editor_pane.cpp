#include "ui/editor/editor_pane.h"

#include "pipeline/proposal/export_layout.h"
#include "ui/editor/draft.h"
#include "ui/editor/editor_notes.h"
#include "ui/editor/step_lines.h"
#include "ui/editor/syntax_colours.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"

#include <QBoxLayout>
#include <QFileInfo>
#include <QKeyEvent>
#include <QLabel>
#include <QPushButton>
#include <QScopedValueRollback>
#include <QSplitter>
#include <QTimer>
#include <QToolButton>

namespace kvatlas {

EditorPane::EditorPane(Workspace& workspace)
    : m_workspace(workspace),
      m_code(new CodeEdit(m_glossary)),
      m_notes(new EditorNotes(workspace, m_glossary)),
      m_pause(new QTimer(this)) {
    setObjectName("editor");
    setAccessibleName("Editor");
    setFocusProxy(m_code);
    auto* rows = new QSplitter(Qt::Vertical);
    rows->setHandleWidth(1);
    rows->setChildrenCollapsible(false);
    rows->addWidget(m_code);
    rows->addWidget(m_notes);
    rows->setSizes({3000, 1000}); // As a ratio.
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    m_tools = makeBar();
    m_tools->setParent(this);
    layout->addWidget(makeFileBar());
    layout->addWidget(rows, 1);
    m_code->setTheme(workspace.theme());

    m_pause->setSingleShot(true);
    connect(m_pause, &QTimer::timeout, this, [this] {
        if (m_code->isCompleting())
            m_pause->start();
        else
            showMistake();
    });
    connect(m_code, &QPlainTextEdit::cursorPositionChanged, this, [this] {
        m_selectedLines.clear();
        showCursor();
    });
    connect(m_notes, &EditorNotes::lineWanted, this, [this](int line) {
        m_code->goToLine(line);
        m_code->setFocus();
    });
    connect(m_notes, &EditorNotes::noticed, this, &EditorPane::noticed);
    connect(m_notes, &EditorNotes::heightWanted, rows,
            [rows](int wanted) { rows->setSizes({std::max(rows->height() - wanted, 1), wanted}); });
    connect(&workspace, &Workspace::opened, this, [this] {
        const QFileInfo file(toQt(m_workspace.openedFrom()));
        if (m_workspace.scenario()->proposal)
            addDraft(file.isFile() && !m_workspace.isFromSavedFile() ? file.absoluteFilePath() : QString());
    });
    connect(&workspace, &Workspace::scenarioChanged, this, &EditorPane::followScenario);
    connect(&workspace, &Workspace::resultChanged, this, &EditorPane::showResult);
    connect(&workspace, &Workspace::selectionChanged, this, &EditorPane::followSelection);
    connect(&workspace, &Workspace::errorChanged, this, [this] {
        if (m_isApplying && m_workspace.isStale())
            m_pause->start(400);
        else
            showMistake();
    });
    connect(&workspace, &Workspace::themeChanged, this, [this] {
        m_code->setTheme(m_workspace.theme());
        for (const auto& [number, draft] : m_drafts)
            draft->colours().setTheme(m_workspace.theme());
    });
    workspace.setLeaveQuestion([this] { return mayDropDrafts(); });
}

EditorPane::~EditorPane() {
    m_workspace.setLeaveQuestion(nullptr);
    // The text must go before the document that it shows.
    m_code->disconnect(this);
    blockSignals(true);
    delete m_code;
}

QWidget* EditorPane::makeBar() {
    auto* bar = new QWidget;
    bar->setObjectName("editorBar");
    auto* layout = new QHBoxLayout(bar);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addWidget(m_title = elidedLabel("draftTitle"), 1);
    const auto add = [&](QAbstractButton* button, const QString& tip, auto command) {
        button->setToolTip(tip);
        button->setFocusPolicy(Qt::TabFocus);
        connect(button, &QAbstractButton::clicked, this, command);
        layout->addWidget(button);
        return button;
    };
    const auto flat = [](const QString& text, const char* name) {
        QPushButton* button = pushButton(text, name);
        button->setFlat(true);
        return button;
    };
    m_undo = add(iconButton("undo", "Undo", "undoEdit"), "Undo (Ctrl+Z)", [this] { m_code->undo(); });
    m_redo = add(iconButton("redo", "Redo", "redoEdit"), "Redo (Ctrl+Shift+Z)", [this] { m_code->redo(); });
    add(flat("Save", "saveProposal"), "Save the proposal, with its model and flags (Ctrl+S)",
        [this] { save(*m_draft); });
    add(flat("Save as…", "saveProposalAs"), "Save it under another name (Ctrl+Shift+S)", [this] { saveAs(*m_draft); });
    add(flat("Back to engine", "leaveProposal"), "Close the proposal, and show the engine's own layout",
        [this] { leave(); });
    return bar;
}

QWidget* EditorPane::makeFileBar() {
    auto* bar = new QFrame;
    bar->setObjectName("fileBar");
    m_fileNews = wrappedLabel("", "fileNews");
    m_reload = pushButton("Load it", "reloadProposal");
    m_reload->setToolTip("Undo brings your text back");
    QPushButton* keep = pushButton("Keep mine", "keepProposal");
    auto* layout = new QHBoxLayout(bar);
    layout->setContentsMargins(12, 4, 8, 4);
    layout->addWidget(m_fileNews, 1);
    layout->addWidget(m_reload);
    layout->addWidget(keep);
    bar->hide();
    connect(m_reload, &QPushButton::clicked, this, &EditorPane::reload);
    connect(keep, &QPushButton::clicked, bar, &QWidget::hide);
    return bar;
}

bool EditorPane::event(QEvent* event) {
    // While the focus is here, these keys save the proposal and not the result.
    if (m_draft != nullptr && (event->type() == QEvent::ShortcutOverride || event->type() == QEvent::KeyPress)) {
        const auto& press = *static_cast<QKeyEvent*>(event);
        if (press.key() == Qt::Key_S && press.modifiers().testFlag(Qt::ControlModifier)) {
            event->accept();
            if (event->type() == QEvent::KeyPress)
                press.modifiers().testFlag(Qt::ShiftModifier) ? saveAs(*m_draft) : save(*m_draft);
            return true;
        }
    }
    return QWidget::event(event);
}

void EditorPane::editCopy() {
    if (!isEditing() && m_workspace.result() && !m_workspace.isStale() && !resumesDraft()) {
        try {
            Proposal copy = exportLayout(*m_workspace.result());
            m_workspace.pin();
            m_workspace.beginProposal(std::move(copy));
        } catch (const InputError& error) {
            emit failed(QString::fromUtf8(error.what()));
        }
    }
    if (isEditing())
        m_code->setFocus();
}

void EditorPane::leave() {
    if (mayDrop(*m_draft))
        m_workspace.setProposal(std::nullopt);
}

Draft& EditorPane::addDraft(const QString& path) {
    auto* draft = new Draft({*m_workspace.scenario(), m_workspace.observation()}, path, this);
    m_drafts[m_workspace.proposalNumber()] = draft;
    if (!path.isEmpty())
        m_proposalFiles += QFileInfo(path).canonicalFilePath();
    draft->colours().setTheme(m_workspace.theme());
    connect(draft, &Draft::edited, this, [this, draft] {
        if (draft == m_draft)
            apply();
    });
    connect(draft, &Draft::fileChanged, this, [this, draft] {
        if (draft == m_draft)
            followFile();
    });
    connect(draft->document(), &QTextDocument::undoAvailable, this, &EditorPane::showTitle);
    connect(draft->document(), &QTextDocument::redoAvailable, this, &EditorPane::showTitle);
    return *draft;
}

void EditorPane::apply() {
    const QScopedValueRollback applying(m_isApplying, true);
    m_workspace.setProposal(m_draft->scenario().proposal);
    // The user may have chosen to keep a measurement. The text cannot be put back in the middle of its own change.
    if (m_workspace.scenario()->proposal->text != m_draft->text())
        QTimer::singleShot(0, this, &EditorPane::followScenario);
    showTitle();
}

void EditorPane::followScenario() {
    if (m_isApplying)
        return;
    const Scenario& scenario = *m_workspace.scenario();
    const Draft* former = std::exchange(m_draft, nullptr);
    if (scenario.proposal) {
        const auto known = m_drafts.find(m_workspace.proposalNumber());
        Draft& draft = known == m_drafts.end() ? addDraft({}) : *known->second;
        draft.follow(scenario);
        m_code->showDocument(draft.document());
        m_draft = &draft;
    }
    showTitle();
    if (m_draft == former)
        return;
    showFileNews({}, false);
    showCursor();
    emit editingChanged(isEditing());
    // Its file may have changed while another was on show.
    if (isEditing() && m_draft->isFileChanged())
        QTimer::singleShot(0, this, &EditorPane::followFile);
}

void EditorPane::showTitle() {
    if (!isEditing())
        return;
    m_title->setText(m_draft->title() + (m_draft->isModified() ? " (edited)" : ""));
    m_title->setToolTip(plainTooltip(m_draft->path().isEmpty() ? "Not saved yet" : m_draft->path().toStdString()));
    emit changed();
    m_undo->setEnabled(m_draft->document()->isUndoAvailable());
    m_redo->setEnabled(m_draft->document()->isRedoAvailable());
}

void EditorPane::showResult() {
    if (!isEditing())
        return;
    const Result& result = *m_workspace.result();
    m_glossary.follow(result);
    // It names the exact release and card, which a saved file should keep.
    if (result.scenario.proposal && result.scenario.proposal == m_workspace.scenario()->proposal)
        m_draft->follow(result.scenario);
    m_selectedLines.clear();
    m_notes->showResult();
    CodeEdit::Marks marks;
    if (const std::optional<std::size_t> fault = m_notes->shownFault())
        marks.faulty = linesOfSubject(result, {.finding = fault});
    m_code->setMarks(std::move(marks));
    showCursor();
}

void EditorPane::followSelection() {
    if (std::exchange(m_followed, m_workspace.result()) != m_workspace.result() || !isEditing() ||
        m_workspace.isStale())
        return;
    const std::vector<LineSpan> lines = linesOfSubject(*m_workspace.result(), m_workspace.selection());
    const auto holdsCursor = [this](LineSpan span) { return span.contains(m_code->line()); };
    if (!lines.empty() && std::ranges::none_of(lines, holdsCursor))
        m_code->goToLine(lines.front().first);
    m_selectedLines = lines;
    showCursor();
}

void EditorPane::showCursor() {
    std::vector<ViewId> views;
    CodeEdit::Marks marks = m_code->marks();
    marks.lit = m_selectedLines;
    // The lines of the last good result say nothing of a text that has changed since.
    if (isEditing() && m_workspace.result() && !m_workspace.isStale() && m_selectedLines.empty()) {
        if (const StepLines* step = stepAtLine(m_workspace.result()->plan, m_code->line())) {
            views = step->views;
            marks.lit = {linesOfStep(*step)};
        }
    }
    if (isEditing()) {
        m_code->setMarks(std::move(marks));
        m_notes->showTerm(m_code->termAt(m_code->textCursor()));
    }
    if (std::exchange(m_lit, views) != views || !views.empty())
        emit viewsLit(m_lit);
}

void EditorPane::showMistake() {
    m_pause->stop();
    if (!isEditing())
        return;
    const std::optional<ProposalError>& mistake = m_workspace.mistake();
    m_notes->showMistake(mistake);
    if (mistake) {
        m_code->setMarks({.mistake = static_cast<int>(mistake->line)});
        showCursor();
    }
}

} // namespace kvatlas
