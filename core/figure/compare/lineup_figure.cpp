#include "figure/compare/lineup_figure.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/compare/compare_wording.h"
#include "pipeline/replay/replay_wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double lineupGap = 16;
constexpr double lineupLine = 26;

std::string againstBaseline(const LineupRow& row, const LineupRow& baseline) {
    if (&row == &baseline)
        return "baseline";
    const Pool& pool = row.result->map.pool();
    const Pool& base = baseline.result->map.pool();
    if (!row.requests || baseline.requests.value_or(0) == 0 || pool.requestLength != base.requestLength)
        return std::string(unknownText);
    if (row.requests == baseline.requests)
        return "same";
    const double change = 100 * (static_cast<double>(*row.requests) / static_cast<double>(*baseline.requests) - 1);
    return fmt::format("{}{:.{}f}%", changeLead(change > 0, std::max(estimateMark(pool), estimateMark(base))),
                       std::abs(change), std::abs(change) < 10 ? 1 : 0);
}

double widthOfColumn(const LineupColumn& column) {
    double width = textWidth(column.title, smallFont);
    for (const std::string& cell : column.cells)
        width = std::max(width, textWidth(cell, boldFont));
    return width + lineupGap;
}

/// Where the table's parts go.
struct LineupWidths {
    double name = 64;
    double bar = 0;
    double remark = 0;
    std::vector<LineupColumn> columns;

    LineupWidths(std::span<const LineupRow> rows, double room) : columns(lineupColumns(rows)) {
        for (const LineupRow& row : rows) {
            name = std::max(name, textWidth(row.name, boldFont) + lineupGap);
            remark = std::max(remark, textWidth(remarkOf(row, rows), smallFont) + lineupGap + 2);
        }
        name = std::min(name, room * 0.3);
        remark = std::min(remark, room * 0.28);
        const auto spare = [&] {
            double left = room - name - remark;
            for (const LineupColumn& column : columns)
                left -= widthOfColumn(column);
            return left;
        };
        while (spare() < 64 && columns.back().isOptional)
            columns.pop_back();
        bar = std::clamp(spare(), 0.0, 320.0);
    }
};

} // namespace

std::vector<LineupColumn> lineupColumns(std::span<const LineupRow> rows) {
    std::vector<LineupColumn> columns;
    const auto add = [&](const char* title, bool isOptional, const auto& cellOf) {
        LineupColumn column{title, {}, isOptional};
        for (const LineupRow& row : rows)
            column.cells.push_back(cellOf(row, *row.result, Budgeted(row.result->map.pool())));
        if (columns.empty() || std::ranges::count(column.cells, column.cells.front()) < std::ssize(column.cells))
            columns.push_back(std::move(column));
    };
    using Row = const LineupRow&;
    using Side = const Result&;
    const std::string unknown(unknownText);
    add("Requests", false, [](Row row, Side, Budgeted budgeted) { return budgeted(row.requests); });
    add("Change", false, [&](Row row, Side, Budgeted) { return againstBaseline(row, rows.front()); });
    if (std::ranges::all_of(columns.back().cells,
                            [](const std::string& cell) { return cell == "baseline" || cell == unknownText; }) &&
        columns.size() > 1)
        columns.pop_back();
    if (std::ranges::any_of(rows, [&](Row row) {
            return row.requests &&
                   row.result->map.pool().requestLength != rows.front().result->map.pool().requestLength;
        }))
        add("Tokens each", false, [&](Row row, Side side, Budgeted) {
            return row.requests ? grouped(side.map.pool().requestLength) : unknown;
        });
    add("Cards", false, [](Row, Side side, Budgeted) { return grouped(cardsOf(side.plan)); });
    add("Hits", false, [&](Row, Side side, Budgeted) { return side.replay ? hitRateText(side) : unknown; });
    add("Allocated", true, [&](Row, Side side, Budgeted budgeted) {
        return side.map.buffers().empty() ? unknown : budgeted(side.map.allocatedBytes());
    });
    add("Wasted", true, [](Row, Side side, Budgeted budgeted) { return budgeted(knownWaste(side)); });
    add("Buffers", true, [&](Row, Side side, Budgeted) {
        return side.map.buffers().empty() ? unknown : grouped(side.map.buffers().size());
    });
    add("Block size", true,
        [&](Row, Side side, Budgeted) { return side.plan.blockSize ? grouped(*side.plan.blockSize) : unknown; });
    return columns;
}

std::string remarkOf(const LineupRow& row, std::span<const LineupRow> rows) {
    if (!row.fault.empty())
        return row.fault;
    return row.isBest && !std::ranges::all_of(rows, &LineupRow::isBest) ? "Holds the most" : "";
}

LineupDrawing lineupFigure(std::span<const LineupRow> rows, double width, std::optional<std::size_t> picked) {
    LineupDrawing drawing{Scene(width)};
    Scene& scene = drawing.scene;
    const LineupWidths widths(rows, scene.innerWidth() - lineupGap);
    const double left = margin + lineupGap / 2;
    const auto drawCells = [&](double y, const auto& textOf, TextStyle style) {
        double x = left + widths.name;
        for (const LineupColumn& column : widths.columns) {
            const bool isFirst = &column == &widths.columns.front();
            const double room = widthOfColumn(column);
            scene.label({x, y, room - lineupGap / 2, lineupLine}, textOf(column), style);
            x += room + (isFirst ? widths.bar : 0);
            style.font.bold = false;
        }
        return x + lineupGap / 2;
    };
    double y = drawVerdictCard(scene, 12, lineupVerdict(rows)) + 6;
    scene.label({left, y, widths.name, lineupLine}, "Layout", {smallFont, Ink::Muted});
    drawCells(y, std::mem_fn(&LineupColumn::title), {smallFont, Ink::Muted, Align::Right});
    y += lineupLine;
    const auto most =
        static_cast<double>(std::max<Count>(std::ranges::max(rows, {}, &LineupRow::requests).requests.value_or(0), 1));
    for (std::size_t index = 0; index < rows.size(); ++index) {
        const LineupRow& row = rows[index];
        const std::string remark = remarkOf(row, rows);
        const std::size_t lines = std::max(wrapToWidth(row.name, boldFont, widths.name - 8).size(),
                                           wrapToWidth(remark, smallFont, widths.remark - lineupGap).size());
        const Rect box{margin, y, scene.innerWidth(),
                       lineupLine + static_cast<double>(std::max<std::size_t>(lines, 1) - 1) * bodyFont.lineHeight()};
        scene.fill({box.x, y, box.width, 1}, Ink::Rule);
        scene.add(index == picked ? Shape::Fill : Shape::Area, box.inset(0, 1), Ink::Funnel);
        const Font font = row.isBest ? boldFont : bodyFont;
        scene.paragraph({left, y + (lineupLine - font.lineHeight()) / 2, widths.name - 8}, row.name, {font});
        const double x = drawCells(y, [index](const LineupColumn& column) { return column.cells[index]; },
                                   {font, row.severity == Severity::Error ? Ink::Muted : Ink::Text, Align::Right});
        scene.fill({left + widths.name + widthOfColumn(widths.columns.front()), y + 7,
                    (widths.bar - 8) * static_cast<double>(row.requests.value_or(0)) / most, lineupLine - 14},
                   row.isBest                        ? Ink::Good
                   : row.severity == Severity::Error ? Ink::Error
                                                     : Ink::Muted);
        scene.paragraph({x, y + (lineupLine - smallFont.lineHeight()) / 2, widths.remark - lineupGap}, remark,
                        {smallFont, row.fault.empty() ? Ink::Good : inkOf(row.severity)});
        drawing.rows.push_back(box);
        y = box.bottom();
    }
    scene.fill({margin, y, scene.innerWidth(), 1}, Ink::Rule);
    scene.setHeight(y + 8);
    return drawing;
}

} // namespace kvatlas
