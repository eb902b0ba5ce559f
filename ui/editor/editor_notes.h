#pragma once

#include "ui/editor/glossary.h"

#include <QWidget>

class QButtonGroup;
class QLabel;
class QPlainTextEdit;
class QStackedWidget;
class QTextBrowser;

namespace kvatlas {

class SyntaxColours;
class Workspace;

/// Under the editor's text: the mistake, or the word at the cursor; the faults with their advice; and on demand, the
/// reference or the PyTorch lines.
class EditorNotes : public QWidget {
    Q_OBJECT

public:
    /// The glossary must outlive it.
    EditorNotes(Workspace& workspace, const Glossary& glossary);

    void showResult();
    /// Null for none.
    void showTerm(const ProposalTerm* term);
    void showMistake(const std::optional<ProposalError>& mistake);
    /// The position in the review of the error that leads the list, if there is one.
    [[nodiscard]] std::optional<std::size_t> shownFault() const { return m_fault; }

signals:
    void lineWanted(int line);
    void heightWanted(int height);
    void noticed(const QString& message);

private:
    [[nodiscard]] QWidget* makeStatusBar();
    [[nodiscard]] QWidget* makeTorchPage();
    void showFaults();
    void showDrawer();
    void showStatus();

    Workspace& m_workspace;
    const Glossary& m_glossary;
    QLabel* m_status;
    QButtonGroup* m_switches;
    QStackedWidget* m_drawer;
    QTextBrowser* m_reference;
    QPlainTextEdit* m_torch;
    SyntaxColours* m_torchColours;
    QTextBrowser* m_faults;
    QString m_termText;
    std::optional<ProposalError> m_mistake;
    std::optional<std::size_t> m_fault;
};

} // namespace kvatlas
