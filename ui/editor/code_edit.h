#pragma once

#include "figure/scene/theme.h"
#include "ui/editor/glossary.h"

#include <QPlainTextEdit>

namespace kvatlas {

/// Lines count from 1, as in messages.
struct LineSpan {
    int first = 0;
    int last = 0;

    [[nodiscard]] bool contains(int line) const { return line >= first && line <= last; }
    friend bool operator==(LineSpan, LineSpan) = default;
};

/// The text of a proposal, with line numbers, marks beside them, and completion.
class CodeEdit : public QPlainTextEdit {
    Q_OBJECT

public:
    struct Marks {
        int mistake = 0;              ///< 0 for none.
        std::vector<LineSpan> lit;    ///< The steps whose views are lit or selected in the Map.
        std::vector<LineSpan> faulty; ///< Those whose views a fault concerns.

        friend bool operator==(const Marks&, const Marks&) = default;
    };

    /// The glossary must outlive it.
    explicit CodeEdit(const Glossary& glossary);

    /// The document stays its owner's.
    void showDocument(QTextDocument* text);
    void setTheme(Theme theme);
    void setMarks(Marks marks);
    [[nodiscard]] const Marks& marks() const { return m_marks; }
    [[nodiscard]] int line() const { return textCursor().blockNumber() + 1; }
    [[nodiscard]] bool isCompleting() const { return m_list->isOpen(); }
    void goToLine(int line);
    /// The key or the name at the cursor; null if it is neither.
    [[nodiscard]] const ProposalTerm* termAt(const QTextCursor& cursor) const;

protected:
    void keyPressEvent(QKeyEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    bool viewportEvent(QEvent* event) override;
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void placeGutter();
    void paintGutter();
    void washLines();
    void breakLine();
    void toggleComment();
    void complete(bool isAsked);

    const Glossary& m_glossary;
    QWidget* m_gutter;
    CompletionList* m_list;
    Theme m_theme;
    Marks m_marks;
};

} // namespace kvatlas
