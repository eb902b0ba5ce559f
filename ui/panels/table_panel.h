#pragma once

#include "ui/panels/table_model.h"

#include <QFrame>

class QLineEdit;
class QPushButton;
class QStackedWidget;
class QTabBar;

namespace kvatlas {

class RequestsTable;
class Workspace;

/// The tables behind the pictures; the current row is the selection. Closed, it is only its row of tabs.
class TablePanel : public QFrame {
    Q_OBJECT

public:
    explicit TablePanel(Workspace& workspace);

    [[nodiscard]] bool isOpen() const;
    void setOpen(bool isOpen);
    void focusFilter();
    /// Turns to the table of requests, or back to the one before it, without opening anything.
    void preferRequests(bool isPreferred);
    /// The rows of the present table as they are sorted and filtered, parted by tabs, under their titles.
    [[nodiscard]] QString tableText() const;

signals:
    /// By the user, and not by setOpen().
    void toggled(bool isOpen);

private:
    /// `make` is called only while the table is on show, and there is a result.
    void addTable(const QString& title, const std::function<PanelTable(const Result&)>& make);
    void toggle(bool isOpen);

    Workspace& m_workspace;
    QTabBar* m_tabs;
    QStackedWidget* m_tables;
    QLineEdit* m_filter;
    QPushButton* m_toggle;
    RequestsTable* m_requests;
    int m_beforeRequests = 0;
};

} // namespace kvatlas
