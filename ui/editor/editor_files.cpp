#include "base/files.h"
#include "ui/editor/draft.h"
#include "ui/editor/editor_pane.h"
#include "ui/widgets/widgets.h"

#include <QFileDialog>
#include <QLabel>
#include <QPushButton>

namespace kvatlas {
namespace {

using DraftAnswer = LossQuestion::Answer;

DraftAnswer askAboutDraft(QWidget& over, const QString& title, const QString& text, const QString& safe,
                          const QString& losing) {
    return LossQuestion{title, text, safe, losing, /*isSafeDefault=*/true}.ask(over);
}

} // namespace

/// A wrong step is saved, but a text that is no JSON would make a file that does not open.
bool EditorPane::isSavable(const Draft& draft) {
    try {
        std::ignore = draft.fileContent();
        return true;
    } catch (const InputError& error) {
        emit failed("Not saved, since it would not open again: " + QString::fromUtf8(error.what()));
        return false;
    }
}

bool EditorPane::save(Draft& draft) {
    if (draft.path().isEmpty())
        return saveAs(draft);
    if (draft.isFileChanged() && QFileInfo::exists(draft.path())) {
        const DraftAnswer answer =
            askAboutDraft(*this, "Replace the file?", draft.title() + " has been changed by another program.",
                          "Save as…", "Replace it");
        if (answer != DraftAnswer::Losing)
            return answer == DraftAnswer::Safe && saveAs(draft);
    }
    return isSavable(draft) && writeDraft(draft, draft.path());
}

bool EditorPane::saveAs(Draft& draft) {
    if (!isSavable(draft))
        return false;
    QFileDialog dialog(this, "Save the proposal", {}, "Proposed layout (*.json)");
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix("json");
    dialog.selectFile(draft.path().isEmpty() ? draft.title() : draft.path());
    return dialog.exec() == QDialog::Accepted && writeDraft(draft, dialog.selectedFiles().front());
}

bool EditorPane::writeDraft(Draft& draft, const QString& path) {
    try {
        if (!m_proposalFiles.contains(QFileInfo(path).canonicalFilePath()))
            refuseToReplaceInput(path.toStdString());
        draft.saveAs(path);
    } catch (const std::runtime_error& error) {
        emit failed("The proposal was not saved: " + QString::fromUtf8(error.what()));
        return false;
    }
    m_proposalFiles += QFileInfo(path).canonicalFilePath();
    if (&draft == m_draft)
        m_workspace.renameProposal(draft.scenario().proposal->name);
    showFileNews({}, false);
    showTitle();
    emit saved(draft.path());
    return true;
}

bool EditorPane::mayDrop(Draft& draft) {
    if (!draft.hasUnsavedWork())
        return true;
    const DraftAnswer answer =
        askAboutDraft(*this, "Save the proposal?", "Your edits to " + draft.title() + " have not been saved.",
                      draft.path().isEmpty() ? "Save…" : "Save", "Discard them");
    if (answer == DraftAnswer::Losing)
        draft.letGo();
    if (answer != DraftAnswer::Safe)
        return answer == DraftAnswer::Losing;
    if (&draft != m_draft || !draft.isModified()) {
        draft.restoreTyped();
        if (&draft == m_draft)
            apply();
    }
    return save(draft);
}

bool EditorPane::hasUnsavedWork() const {
    return std::ranges::any_of(m_drafts, [](const auto& entry) { return entry.second->hasUnsavedWork(); });
}

bool EditorPane::mayDropDrafts() {
    return std::ranges::all_of(m_drafts, [this](const auto& entry) { return mayDrop(*entry.second); });
}

/// Back can lead out of the editor without a question. Returns whether that settles what "Edit a copy" does.
bool EditorPane::resumesDraft() {
    const auto left = std::ranges::find_if(m_drafts, [](const auto& entry) { return entry.second->hasUnsavedWork(); });
    if (left == m_drafts.end())
        return false;
    Draft& draft = *left->second;
    const DraftAnswer answer =
        askAboutDraft(*this, "Resume your edits?", "Your edits to " + draft.title() + " have not been saved.",
                      "Resume them", "Start a new copy");
    if (answer == DraftAnswer::Losing)
        draft.letGo();
    if (answer == DraftAnswer::Safe) {
        draft.restoreTyped();
        m_workspace.pin();
        m_workspace.beginProposal(*draft.scenario().proposal, left->first);
    }
    return answer != DraftAnswer::Losing;
}

void EditorPane::followFile() {
    if (!isEditing())
        return;
    if (!m_draft->isFileChanged())
        showFileNews({}, false);
    else if (!QFileInfo::exists(m_draft->path()))
        showFileNews(m_draft->title() + " has been removed. Save writes it again.", false);
    else if (m_draft->hasUnsavedWork() || m_draft->isModified())
        showFileNews(m_draft->title() + " has changed on disk, and you have unsaved edits.", true);
    else if (m_workspace.unsavedMeasurement())
        showFileNews(m_draft->title() + " has changed on disk, and what the device measured is not saved.", true);
    else
        reload();
}

void EditorPane::reload() {
    bool hasNewSettings = false;
    try {
        hasNewSettings = m_draft->reload();
    } catch (const InputError& error) {
        showFileNews(
            m_draft->title() + " has changed on disk, but cannot be loaded: " + QString::fromUtf8(error.what()), false);
        return;
    }
    showFileNews({}, false);
    emit noticed("Reloaded " + m_draft->title() + ".");
    if (hasNewSettings)
        m_workspace.setScenario(m_draft->scenario());
    else
        m_workspace.setProposal(m_draft->scenario().proposal);
    followScenario(); // The user may have chosen to keep a measurement.
}

void EditorPane::showFileNews(const QString& text, bool offersReload) {
    m_fileNews->setText(text);
    m_reload->setVisible(offersReload);
    m_fileNews->parentWidget()->setVisible(!text.isEmpty());
}

} // namespace kvatlas
