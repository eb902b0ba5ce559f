#pragma once

#include "ui/command/flag_completer.h"

#include <QPlainTextEdit>

class QSyntaxHighlighter;

namespace kvatlas {

class Workspace;

/// The serve flags. It grows to a few lines, completes what is typed, and puts last the flags that no plan reads.
class CommandField : public QPlainTextEdit {
    Q_OBJECT

public:
    explicit CommandField(Workspace& workspace);

    [[nodiscard]] QString text() const;
    [[nodiscard]] bool isCompleting() const { return m_list->isOpen(); }

protected:
    bool event(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void focusOutEvent(QFocusEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    [[nodiscard]] QMimeData* createMimeDataFromSelection() const override;
    void insertFromMimeData(const QMimeData* source) override;

private:
    void showText(const QString& flags);
    void showFlags();
    void showResult();
    void applyEdit();
    void finishEditing();
    void putInOrder();
    void fitLines();
    void complete(bool isAsked);

    Workspace& m_workspace;
    CompletionList* m_list;
    QSyntaxHighlighter* m_colours;
    std::optional<std::pair<std::string, FlagCompleter>> m_completer; ///< With its release.
    QString m_meant; ///< The workspace's flags that the text stands for, perhaps in another order.
    QString m_shown;
    std::vector<std::string> m_muted;
    bool m_isBeingTyped = false; ///< Then nothing in it moves.
};

} // namespace kvatlas
