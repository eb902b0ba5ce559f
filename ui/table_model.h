#pragma once

#include "figure/subject.h"
#include "figure/theme.h"
#include "pipeline/result.h"

#include <QAbstractTableModel>

namespace kvatlas {

struct Cell {
    std::string text;
    std::optional<Count> number; ///< What it sorts by, in place of its text.
    std::optional<Ink> ink;
};

struct Table {
    struct Column {
        std::string title;
        bool isNumeric = false;
    };
    struct Row {
        Subject subject;
        std::vector<Cell> cells;
    };

    std::vector<Column> columns;
    std::vector<Row> rows;
};

[[nodiscard]] Table findingsTable(const Result& result);
[[nodiscard]] Table buffersTable(const Result& result);

class TableModel : public QAbstractTableModel {
    Q_OBJECT

public:
    static constexpr int sortRole = Qt::UserRole;

    using QAbstractTableModel::QAbstractTableModel;

    void setTable(Table table, Theme theme);
    [[nodiscard]] const Table& table() const { return m_table; }

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    [[nodiscard]] QVariant alignmentOf(int column) const;

    Table m_table;
    Theme m_theme;
};

} // namespace kvatlas
