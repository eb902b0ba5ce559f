#pragma once

#include <QPointer>
#include <QTreeWidget>

class QPlainTextEdit;

namespace kvatlas {

struct Completion {
    QString text;
    QString note;
    QString ending; ///< Typed after it, such as a space.
};

struct CompletionOffer {
    qsizetype typed = 0; ///< The characters before the cursor that a completion replaces.
    QList<Completion> completions;
};

/// Those that begin with `typed`, then those that hold it elsewhere. None if one of them is just that.
[[nodiscard]] QList<Completion> completionsLike(const QString& typed, const QList<Completion>& all);

/// Offers words under a text's cursor: Up and Down choose, Tab or Enter takes, Esc closes. QCompleter's popup would
/// hold the keyboard, so that no shortcut of the window works while it is open.
class CompletionList : public QObject {
    Q_OBJECT

public:
    explicit CompletionList(QPlainTextEdit& edit);
    ~CompletionList() override;

    /// It closes if there are none to offer.
    void offer(const CompletionOffer& offered);
    void close();
    [[nodiscard]] bool isOpen() const { return !m_offered.isEmpty(); }

signals:
    /// `text` is to replace the selection, which is what had been typed.
    void chosen(const QString& text);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void makeList();
    void take(int row);

    QPlainTextEdit& m_edit;
    QPointer<QTreeWidget> m_list; ///< A child of the edit's window, so that it can lie over other panes.
    QList<Completion> m_offered;
    int m_typed = 0;
};

} // namespace kvatlas
