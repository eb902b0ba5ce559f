#pragma once

#include "ui/table_model.h"

#include <QTabWidget>

class QLineEdit;

namespace kvatlas {

class Workspace;

/// The findings and the buffers, each a table whose current row is the selection.
class TablePanel : public QTabWidget {
    Q_OBJECT

public:
    explicit TablePanel(Workspace& workspace, QWidget* parent = nullptr);

    void focusFilter();

private:
    void addTable(const QString& title, Table (*make)(const Result&));

    Workspace& m_workspace;
    QLineEdit* m_filter;
};

} // namespace kvatlas
