#include "ui/table_model.h"

#include "base/text.h"
#include "figure/wording.h"
#include "ui/painting.h"

namespace kvatlas {

Table findingsTable(const Result& result) {
    Table table{{{"Severity"}, {"Size", true}, {"Finding"}, {"Rule"}, {"Advice"}}};
    for (const Finding& finding : result.review.findings) {
        table.rows.push_back(
            {{.finding = table.rows.size()},
             {{std::string(titleOf(finding.severity)), static_cast<Count>(finding.severity), inkOf(finding.severity)},
              {finding.bytes.isZero() ? std::string(unknownText) : sizeText(result, finding), finding.bytes.count()},
              {finding.title},
              {finding.rule, {}, Ink::Muted},
              {finding.advice, {}, Ink::Muted}}});
    }
    return table;
}

Table buffersTable(const Result& result) {
    const MemoryMap& map = result.map;
    const Budgeted budgeted(map.pool());
    const std::vector<bool> duplicates = duplicateBuffers(map);
    const std::string unknown(unknownText);
    Table table{{{"Buffer", true},
                 {"Size", true},
                 {"Slack", true},
                 {"Address", true},
                 {"Planned tensor"},
                 {"Holds"},
                 {"Layers"}}};
    for (const MappedBuffer& buffer : map.buffers()) {
        const BufferId id{table.rows.size()};
        const bool isDuplicate = duplicates[id.index];
        table.rows.push_back(
            {{.buffer = id},
             {{grouped(id.index), id.index},
              {budgeted(buffer.size), buffer.size.count()},
              {toText(buffer.slackBytes()), buffer.slackBytes().count()},
              {buffer.address ? toText(*buffer.address) : unknown, buffer.address.value_or(Address()).value()},
              {grouped(buffer.tensor.index) + (isDuplicate ? ", duplicate" : ""), buffer.tensor.index,
               isDuplicate ? Ink::Error : Ink::Text},
              {rolesText(map, id)},
              {layersText(layersIn(map, id))}}});
    }
    return table;
}

void TableModel::setTable(Table table, Theme theme) {
    beginResetModel();
    m_table = std::move(table);
    m_theme = theme;
    endResetModel();
}

int TableModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_table.rows.size());
}

int TableModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_table.columns.size());
}

QVariant TableModel::alignmentOf(int column) const {
    const bool isNumeric = m_table.columns.at(static_cast<std::size_t>(column)).isNumeric;
    return ((isNumeric ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter).toInt();
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const Cell& cell =
        m_table.rows.at(static_cast<std::size_t>(index.row())).cells.at(static_cast<std::size_t>(index.column()));
    switch (role) {
    case Qt::DisplayRole:
        return toQt(printable(cell.text));
    case sortRole:
        return cell.number ? QVariant(qulonglong{*cell.number}) : QVariant(toQt(cell.text));
    case Qt::ToolTipRole:
        return plainTooltip(joined(wrapToColumns(cell.text, 80), "\n"));
    case Qt::TextAlignmentRole:
        return alignmentOf(index.column());
    case Qt::ForegroundRole:
        return toQt(m_theme[cell.ink.value_or(Ink::Text)]);
    case Qt::FontRole:
        return cell.text.starts_with("0x") ? QFont("monospace") : QVariant();
    default:
        return {};
    }
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal || section < 0 || section >= columnCount({}))
        return {};
    if (role == Qt::TextAlignmentRole)
        return alignmentOf(section);
    return role == Qt::DisplayRole ? toQt(m_table.columns[static_cast<std::size_t>(section)].title) : QVariant();
}

} // namespace kvatlas
