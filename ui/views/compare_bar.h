#pragma once

#include "pipeline/compare/variations.h"
#include "ui/job.h"
#include "ui/pins.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QMenu;
class QPushButton;
class QToolButton;

namespace kvatlas {

class Workspace;

/// Above the Compare view: maps or table, the two sides, and all that can be done with the pins.
class CompareBar : public QWidget {
    Q_OBJECT

public:
    CompareBar(Workspace& workspace, QWidget* parent);

    /// Never while there is only one layout.
    [[nodiscard]] bool showsTable() const;
    void showTable(bool isTable);
    /// What came of the last filling of the table, if that is worth a sentence.
    [[nodiscard]] const std::string& notice() const { return m_notice; }

    void addActionsFor(QMenu& menu, const Pins::Layout& layout);
    void askForName(const Pins::Layout& layout);
    /// If it is the baseline, the two sides change places.
    void pick(const Pins::Layout& layout);
    /// Pins the present layout, and then its like on other cards, releases or engines.
    void fill(Varied varied);
    /// The same for the cure of its worst fault.
    void addCure();

signals:
    void changed();

private:
    void refresh();
    void setBaseline(const Pins::Layout& layout);
    void fillEditMenu(QMenu& menu);
    void setNotice(std::string text);
    [[nodiscard]] QString shownNameOf(const Pins::Layout& layout) const;

    Workspace& m_workspace;
    QToolButton* m_maps;
    QToolButton* m_table;
    QComboBox* m_before;
    QLabel* m_arrow;
    QComboBox* m_after;
    QPushButton* m_cure;
    QPushButton* m_pin;
    QPushButton* m_edit;
    Job m_filling;
    std::string m_notice;
};

} // namespace kvatlas
