#pragma once

#include "ui/panels/table_model.h"

#include <QFrame>
#include <QMap>

class QAbstractItemView;
class QComboBox;
class QLineEdit;
class QMenu;
class QStackedWidget;

namespace kvatlas {

class RequestsTable;
class Workspace;

/// The table behind the present view; the current row is the selection. Each view keeps the table last picked for it.
class TablePanel : public QFrame {
    Q_OBJECT

public:
    explicit TablePanel(Workspace& workspace);

    /// The picker and the filter, for the pane's title bar, which must take them.
    [[nodiscard]] QWidget* tools() const { return m_tools; }
    void focusFilter();
    /// Takes the view's object name.
    void followView(const QString& view);
    void showTable(const QString& title);
    /// The rows of the present table as they are sorted and filtered, parted by tabs, under their titles.
    [[nodiscard]] QString tableText() const;

signals:
    /// A finding of the replay was activated.
    void replayWanted();

private:
    /// `make` is called only while the table is on show, and there is a result.
    void addTable(const QString& title, const std::function<PanelTable(const Result&)>& make);
    void addMenu(QAbstractItemView& view);
    void addRowActions(QMenu& menu, QAbstractItemView& view, const QPersistentModelIndex& index);

    Workspace& m_workspace;
    QWidget* m_tools;
    QComboBox* m_picker;
    QStackedWidget* m_tables;
    QLineEdit* m_filter;
    RequestsTable* m_requests;
    QString m_view = "overview";
    QMap<QString, QString> m_tableOfView{{"map", "Buffers"},     {"strides", "Tensors"}, {"sharing", "Tensors"},
                                         {"capacity", "Groups"}, {"compare", "Changes"}, {"timeline", "Requests"}};
};

} // namespace kvatlas
