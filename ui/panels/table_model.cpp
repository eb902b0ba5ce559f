#include "ui/panels/table_model.h"

#include "base/text.h"
#include "figure/charts/chart.h"
#include "figure/compare/compare_wording.h"
#include "figure/compare/lineup_figure.h"
#include "figure/inspector/describe.h"
#include "figure/wording/view_form.h"
#include "map/occupancy.h"
#include "map/strides.h"
#include "pipeline/verdict/causes.h"
#include "ui/panels/column_hints.h"
#include "ui/views/compared_pair.h"
#include "ui/widgets/painting.h"

namespace kvatlas {

PanelTable findingsTable(const Result& reviewed, const Result& result) {
    PanelTable table{{{"Severity"}, {"Size", true}, {"Finding"}, {"Rule"}, {"Advice"}}};
    const std::vector<Finding>& own = result.review.findings;
    for (const RootCause& cause : causesIn(reviewed)) {
        const Finding& finding = cause.finding;
        const auto same = std::ranges::find_if(own, [&](const Finding& each) {
            return each.rule == finding.rule && each.message == reviewed.review.findings[cause.index].message;
        });
        table.rows.push_back(
            {same == own.end() ? Subject() : Subject{.finding = same - own.begin()},
             {{std::string(titleOf(finding.severity)), static_cast<Count>(finding.severity), inkOf(finding.severity)},
              {finding.bytes.isZero() ? std::string(unknownText) : sizeText(result, finding),
               finding.bytes.count(),
               {},
               inkOf(finding.severity)},
              {finding.title},
              {finding.rule, {}, Ink::Muted},
              {finding.advice, {}, Ink::Muted}},
             finding.rule});
    }
    return table;
}

PanelTable bytesTable(const Result& result) {
    PanelTable table{{{"Where"}, {"What"}, {"Size", true}, {"Share", true}, {"Meaning"}}};
    const auto add = [&](const StackedBar& bar, bool isLedger) {
        for (const Segment& segment : bar.segments) {
            const std::string share = percentText(segment.size, bar.total());
            table.rows.push_back(
                {segment.subject,
                 {{bar.label, {}, Ink::Muted},
                  {segment.label},
                  {segment.value, segment.size.count(), {}, segment.ink},
                  {segment.value.starts_with('~') && !share.starts_with('<') ? "~" + share : share,
                   scale(segment.size.count(), 1'000'000, bar.total().count())},
                  {isLedger ? std::string(meaningOf(segment.subject.category.value())) : "", {}, Ink::Muted}}});
        }
    };
    add(ledgerBar(result), /*isLedger=*/true);
    for (const StackedBar& bar : deviceChart(result).bars)
        add(bar, /*isLedger=*/false);
    return table;
}

PanelTable tensorsTable(const Result& result) {
    const MemoryMap& map = result.map;
    PanelTable table{{{"Layer", true},
                      {"Role"},
                      {"Buffer", true},
                      {"Offset", true},
                      {map.pool().hasNamedPools() ? "One index" : "One block", true},
                      {"Type"},
                      {"Shape"},
                      {"Strides"}}};
    for (const View& view : map.views()) {
        const std::string borrowed = view.borrowedFrom ? " of layer " + std::to_string(*view.borrowedFrom) : "";
        table.rows.push_back({{.group = view.group, .buffer = view.buffer, .view = ViewId{table.rows.size()}},
                              {{std::to_string(view.layer), static_cast<Count>(view.layer)},
                               {std::string(titleOf(view.role)) + borrowed},
                               {grouped(view.buffer.index), view.buffer.index},
                               {grouped(view.offset.count()), view.offset.count()},
                               {toText(view.bytesPerBlock()), view.bytesPerBlock().count(), {}, inkOf(view.role)},
                               {std::string(nameOf(view.dtype)), {}, Ink::Muted},
                               {shapeText(map.pool(), view)},
                               {stridesText(map.pool(), view) + " " + layoutName(view).value_or("")}}});
    }
    return table;
}

PanelTable groupsTable(const Result& result) {
    const Pool& pool = result.map.pool();
    PanelTable table{{{"Group", true},
                      {"Kind"},
                      {"Page", true},
                      {pool.hasNamedPools() ? "For a request" : "Blocks for a request", true},
                      {"Layers", true},
                      {"Which"}}};
    if (!pool.known.plan)
        return table;
    for (const Group& group : pool.groups) {
        const Ink ink = group.kind == GroupKind::Mamba ? Ink::State : Ink::Packed;
        const Count blocks = keptBy(pool, group, pool.requestLength).blocks;
        table.rows.push_back(
            {{.group = GroupId{table.rows.size()}},
             {{grouped(table.rows.size()), table.rows.size()},
              {groupText(pool, group)},
              {toText(group.pageSize), group.pageSize.count()},
              {pool.hasNamedPools() ? roomText(pool, group.space, blocks) : grouped(blocks), blocks, {}, ink},
              {grouped(group.layers.size()), group.layers.size()},
              {layersText(group.layers)}}});
    }
    return table;
}

PanelTable buffersTable(const Result& result) {
    const MemoryMap& map = result.map;
    const Budgeted budgeted(map.pool());
    const std::vector<bool> duplicates = duplicateBuffers(map);
    const std::string unknown(unknownText);
    const Knowledge& known = map.pool().known;
    PanelTable table{{{"Buffer", true},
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
              {budgeted(buffer.memoryBytes()),
               buffer.memoryBytes().count(),
               {},
               isDuplicate       ? Ink::Duplicate
               : map.tableOf(id) ? Ink::Table
                                 : Ink::Cache},
              {known.strides ? toText(buffer.slackBytes()) : unknown, buffer.slackBytes().count()},
              {buffer.address ? toText(*buffer.address) : unknown, buffer.address.value_or(Address()).value()},
              {known.strides && known.sharing ? grouped(buffer.tensor.index) + (isDuplicate ? ", duplicate" : "")
                                              : unknown,
               buffer.tensor.index, isDuplicate ? Ink::Error : Ink::Text},
              {rolesText(map, id)},
              {layersText(map, id)}}});
    }
    return table;
}

PanelTable changesTable(ComparedPair& pair) {
    PanelTable table{{{"Part"}, {"What"}, {"Change", true}, {"Before"}, {"After"}}};
    const auto add = [&](const char* part, const std::vector<ChangedFigure>& figures) {
        for (const ChangedFigure& each : figures)
            table.rows.push_back(
                {{}, {{part, {}, Ink::Muted}, {each.label}, {each.change}, {each.before}, {each.after}}});
    };
    const auto addCauses = [&](const char* part, const Waterfall& waterfall, std::string_view mark) {
        for (const Cause& cause : waterfall.causes)
            add(part, {{cause.title, "", "", changeText(cause.change, mark)}});
    };
    try {
        if (pair.layouts().size() > 2) {
            const std::vector<LineupRow>& rows = pair.rows();
            const LineupColumn requests = lineupColumns(rows).front();
            for (std::size_t index = 0; index < rows.size(); ++index) {
                const std::string remark = remarkOf(rows[index], rows);
                add("Requests of each layout",
                    {{rows[index].name + (remark.empty() ? "" : ": " + remark), "", "", requests.cells[index]}});
            }
        }
        if (!pair.comparison())
            return table;
        const Comparison& comparison = *pair.comparison();
        table.columns[3].title = comparison.names.before;
        table.columns[4].title = comparison.names.after;
        add("Inputs", inputRows(comparison, 200));
        add("Figures", headlineChanges(comparison));
        add("Requests, by cause", requestRows(comparison));
        add("Ledger", ledgerChanges(comparison));
        addCauses((sizesTitle(comparison) + ", by cause").c_str(), comparison.allocated, comparison.estimateMark());
        addCauses("Needed, by cause", comparison.needed.value_or(Waterfall()), "");
        for (const TensorChange& change : reshapedTensors(comparison))
            add("Tensors", {{titleOf(change), formText(*comparison.before, change.before),
                             formText(*comparison.after, change.after)}});
    } catch (const InputError& error) {
        add("Cannot compare", {{error.what()}});
    }
    return table;
}

void TableModel::setTable(PanelTable table, Theme theme) {
    beginResetModel();
    m_table = std::move(table);
    m_theme = theme;
    m_largest.assign(m_table.columns.size(), 1);
    for (const PanelTable::Row& row : m_table.rows) {
        for (std::size_t column = 0; column < m_largest.size(); ++column)
            m_largest[column] = std::max(m_largest[column], row.cells.at(column).number.value_or(0));
    }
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
    case shareRole:
        return cell.bar ? static_cast<double>(cell.number.value_or(0)) /
                              static_cast<double>(m_largest[static_cast<std::size_t>(index.column())])
                        : QVariant();
    case barInkRole:
        return cell.bar ? static_cast<int>(*cell.bar) : QVariant();
    case Qt::ToolTipRole:
        return textColumns(cell.text) > 24 ? plainTooltip(joined(wrapToColumns(cell.text, 80), "\n")) : QVariant();
    case Qt::TextAlignmentRole:
        return alignmentOf(index.column());
    case Qt::ForegroundRole:
        return toQt(m_theme[cell.ink.value_or(Ink::Text)]);
    case Qt::FontRole:
        return cell.text.starts_with("0x") ? toQt(monoFont) : QVariant();
    default:
        return {};
    }
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal || section < 0 || section >= columnCount({}))
        return {};
    if (role == Qt::TextAlignmentRole) {
        const bool hasBars = !m_table.rows.empty() && m_table.rows[0].cells.at(static_cast<std::size_t>(section)).bar;
        return hasBars ? Qt::Alignment(Qt::AlignCenter).toInt() : alignmentOf(section);
    }
    const std::string& title = m_table.columns[static_cast<std::size_t>(section)].title;
    if (role == Qt::ToolTipRole)
        return columnHint(title);
    return role == Qt::DisplayRole ? toQt(title) : QVariant();
}

} // namespace kvatlas
