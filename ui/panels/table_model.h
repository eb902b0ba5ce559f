#pragma once

#include "figure/scene/subject.h"
#include "figure/scene/theme.h"
#include "pipeline/result.h"

#include <QAbstractTableModel>
#include <memory>

namespace kvatlas {

class ComparedPair;

struct Cell {
    std::string text;
    std::optional<Count> number; ///< What it sorts by, in place of its text.
    std::optional<Ink> ink;
    std::optional<Ink> bar; ///< Gives it a bar, as long as its number is against the largest in its column.
};

struct PanelTable {
    struct Column {
        std::string title;
        bool isNumeric = false;
    };
    struct Row {
        Subject subject;
        std::vector<Cell> cells;
        std::string rule; ///< If it is a finding.

        /// Such a finding is about no bytes, and has no place in the selection.
        [[nodiscard]] bool isOfReplay() const { return !rule.empty() && subject.isEmpty(); }
    };

    std::vector<Column> columns;
    std::vector<Row> rows;
};

/// Those of `reviewed`, which is `result` or that with its replay. The rows' subjects are findings of `result`.
[[nodiscard]] PanelTable findingsTable(const Result& reviewed, const Result& result);
/// The ledger, then the rest of the device.
[[nodiscard]] PanelTable bytesTable(const Result& result);
[[nodiscard]] PanelTable buffersTable(const Result& result);
[[nodiscard]] PanelTable tensorsTable(const Result& result);
[[nodiscard]] PanelTable groupsTable(const Result& result);
/// It has no rows while there is nothing to compare.
[[nodiscard]] PanelTable changesTable(ComparedPair& pair);

class TableModel : public QAbstractTableModel {
    Q_OBJECT

public:
    static constexpr int sortRole = Qt::UserRole;
    static constexpr int shareRole = Qt::UserRole + 1;
    static constexpr int barInkRole = Qt::UserRole + 2;

    using QAbstractTableModel::QAbstractTableModel;

    void setTable(PanelTable table, Theme theme);
    [[nodiscard]] const PanelTable& table() const { return m_table; }

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    [[nodiscard]] QVariant alignmentOf(int column) const;

    PanelTable m_table;
    std::vector<Count> m_largest; ///< Of each column.
    Theme m_theme;
};

} // namespace kvatlas
