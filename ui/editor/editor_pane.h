#pragma once

#include "ui/editor/code_edit.h"
#include "ui/workspace.h"

#include <QWidget>

class QAbstractButton;
class QLabel;

namespace kvatlas {

class Draft;
class EditorNotes;

/// Edits the scenario's proposal. Every change of its text goes to the workspace at once.
class EditorPane : public QWidget {
    Q_OBJECT

public:
    explicit EditorPane(Workspace& workspace);
    ~EditorPane() override;

    /// Whether the scenario has a proposal. The pane should be shown just then.
    [[nodiscard]] bool isEditing() const { return m_draft != nullptr; }

    /// Whether completions are on offer, so that a word is only half typed.
    [[nodiscard]] bool isCompleting() const { return m_code->isCompleting(); }
    /// Its name and buttons, for the pane's title bar.
    [[nodiscard]] QWidget* tools() const { return m_tools; }
    [[nodiscard]] bool hasUnsavedWork() const;

    /// Pins the layout on show, and puts a proposal with the same steps in its place.
    void editCopy();
    /// Asks about each draft with unsaved edits. False if the user wants to keep one open.
    [[nodiscard]] bool mayDropDrafts();

signals:
    void changed();
    void editingChanged(bool isEditing);
    /// The views of the step under the cursor.
    void viewsLit(const std::vector<ViewId>& views);
    void saved(const QString& path);
    void noticed(const QString& message);
    void failed(const QString& message);

protected:
    bool event(QEvent* event) override;

private:
    // The pane, in editor_pane.cpp.
    [[nodiscard]] QWidget* makeBar();
    [[nodiscard]] QWidget* makeFileBar();
    Draft& addDraft(const QString& path);
    void followScenario();
    void followSelection();
    void apply();
    void leave();
    void showTitle();
    void showResult();
    void showCursor();
    void showMistake();

    // Its files, in editor_files.cpp.
    bool save(Draft& draft);
    bool saveAs(Draft& draft);
    [[nodiscard]] bool isSavable(const Draft& draft);
    bool writeDraft(Draft& draft, const QString& path);
    [[nodiscard]] bool mayDrop(Draft& draft);
    [[nodiscard]] bool resumesDraft();
    void followFile();
    void reload();
    void showFileNews(const QString& text, bool offersReload);

    Workspace& m_workspace;
    Glossary m_glossary;
    std::map<Count, Draft*> m_drafts; ///< By the workspace's number. Back may return to any of them.
    Draft* m_draft = nullptr;         ///< The one on show.
    QStringList m_proposalFiles;      ///< Inputs that may be written over.
    CodeEdit* m_code;
    EditorNotes* m_notes;
    QWidget* m_tools = nullptr;
    QLabel* m_title = nullptr;
    QLabel* m_fileNews = nullptr;
    QAbstractButton* m_reload = nullptr;
    QAbstractButton* m_undo = nullptr;
    QAbstractButton* m_redo = nullptr;
    QTimer* m_pause; ///< A step is wrong until its last letter is typed, so a complaint waits for this.
    std::shared_ptr<const Result> m_followed; ///< A selection that comes with a new result is not the user's doing.
    std::vector<LineSpan> m_selectedLines;
    std::vector<ViewId> m_lit;
    bool m_isApplying = false;
};

} // namespace kvatlas
