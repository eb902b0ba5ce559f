#pragma once

#include <QString>

class QAbstractScrollArea;
class QLabel;
class QMenu;
class QPushButton;
class QWidget;

namespace kvatlas {

/// A label that never takes its text for markup. The name is how the style sheet knows it.
[[nodiscard]] QLabel* plainLabel(const QString& text, const char* name = "");
/// The same, on as many lines as it needs.
[[nodiscard]] QLabel* wrappedLabel(const QString& text, const char* name = "");
/// One that takes what room there is, and cuts its text short to fit.
[[nodiscard]] QLabel* elidedLabel(const char* name);
[[nodiscard]] QPushButton* pushButton(const QString& text, const char* name, bool isPrimary = false);

/// Asked before work is lost. Beside its two answers it has Cancel.
struct LossQuestion {
    enum class Answer { Safe, Losing, Cancel };

    QString title;
    QString text;
    QString safe; ///< Empty if there is no safe way on.
    QString losing;
    bool isSafeDefault = false; ///< Else Cancel is. It may come in the middle of typing, so no stray key may lose work.

    [[nodiscard]] Answer ask(QWidget& over) const;
};

/// A context menu, which deletes itself once it closes.
[[nodiscard]] QMenu* passingMenu(QWidget& over);

/// Dims the widget while it is shown, and lets the mouse through.
[[nodiscard]] QWidget* makeVeil(QWidget& over);

/// Keeps room for the vertical scroll bar, whose coming and going would lay everything out again. Idle, it is unseen.
void reserveScrollBar(QAbstractScrollArea& area);

/// Sets a property that the style sheet selects on.
void setStyleFlag(QWidget& widget, const char* name, bool value);

} // namespace kvatlas
