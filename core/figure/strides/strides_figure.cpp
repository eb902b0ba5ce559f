#include "figure/strides/strides_figure.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "figure/strides/block_cells.h"
#include "figure/wording/view_form.h"
#include "figure/wording/wording.h"
#include "map/strides.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double gutter = 64;
constexpr double cellHeight = 18;
constexpr Count mostHeads = 16;
constexpr Count mostTokens = 16;

using Tensor = BlockCells::Tensor;

/// Consecutive indices of one axis.
struct Window {
    Count first = 0;
    Count count = 0;

    Window(Count length, Count most, Count wanted)
        : first(std::min(wanted, length - 1) / most * most), count(std::min(most, length - first)) {}
};

bool haveLikePages(const Pool& pool, const Group& one, const Group& other) {
    return groupText(pool, one) == groupText(pool, other) && one.pageSize == other.pageSize;
}

/// The first group of each kind of page.
std::vector<GroupId> distinctGroups(const MemoryMap& map) {
    std::vector<GroupId> groups;
    for (const View& view : map.views()) {
        const Group& group = map.group(view.group);
        const auto isAlike = [&](GroupId id) { return haveLikePages(map.pool(), map.group(id), group); };
        if (std::ranges::none_of(groups, isAlike))
            groups.push_back(view.group);
    }
    std::ranges::sort(groups);
    return groups;
}

/// The contiguous runs of one id, or of one head of it.
Footprint runsOf(View view, bool oneHead) {
    for (Axis& axis : view.axes)
        axis.count = oneHead && axis.kind == AxisKind::Head ? 1 : axis.count;
    return footprintOf(view);
}

std::string runsText(const Footprint& runs) {
    return fmt::format("{} of {}", counted(runs.runCount(), "run"), toText(runs.run));
}

/// The engine gives some pages no axis but their bytes.
bool isPlainBytes(const Pool& pool, const Tensor& tensor) {
    const BlockDemand& demand = pool.groups.at(tensor.view.group.index).demand;
    return pool.hasNamedPools() && !demand.fixedTokens && demand.tokensPerBlock > 1 && tensor.tokens == 1 &&
           tensor.heads == 1;
}

std::string meaningOf(const Pool& pool, const Tensor& tensor) {
    if (isPlainBytes(pool, tensor))
        return "A page is one row of bytes here: only the kernels know where its tokens lie.";
    std::optional<std::string> layout = layoutName(tensor.view);
    if (hasTokensForRows(pool, tensor.view) && tensor.heads > 1 && runsOf(tensor.view, false).runCount() == 1)
        layout = "NHD";
    if (isDraftState(tensor.view.role))
        return "The state after each draft token is kept until the tokens are accepted or dropped.";
    if (isState(tensor.view.role))
        return fmt::format("State has the same size at any length, so one {} holds all of a request's.",
                           idNoun(pool, pool.groups.at(tensor.view.group.index).space));
    if (tensor.cellRun != tensor.cellSize)
        return "The elements of one head lie apart, so each cell is drawn where its first element is.";
    if (!layout)
        return "With one head on this rank, NHD and HND are the same bytes.";
    return *layout == "NHD" ? "NHD: a token's heads lie together, so one head is many short runs."
                            : "HND: a head's tokens lie together, in the long runs that transfers want.";
}

class StridesDrawing {
public:
    StridesDrawing(const Result& result, const StridesOptions& options)
        : m_map(result.map),
          m_cells(result.map, options.selection),
          m_selected(m_cells.cellOf(options.selection)),
          m_hovered(m_cells.cellOf(options.hovered)),
          m_scene(options.width),
          m_room(options.width - 2 * margin) {}

    Scene draw() && {
        double y = drawFacts(drawTitle(8));
        y = drawGrids(drawHeading(m_scene, y + 12, "By token and head",
                                  m_map.pool().known.placement
                                      ? "numbers give the order in memory"
                                      : "numbers follow the shape; the order on the device is unknown"));
        y = drawAddressOrder(drawHeading(m_scene, y + 10,
                                         m_map.pool().known.placement ? "The same cells in address order"
                                                                      : "The same cells in the order of the shape",
                                         "numbers are tokens, and shades are heads"));
        m_scene.setHeight(
            drawPages(drawHeading(m_scene, y + 12, "One page of one layer",
                                  m_map.pool().hasNamedPools() ? "each on a scale of its own" : "to scale")) +
            12);
        return std::move(m_scene);
    }

private:
    [[nodiscard]] std::string_view noun() const {
        return idNoun(m_map.pool(), m_map.group(m_cells.tensors().front().view.group).space);
    }
    [[nodiscard]] Window tokensOf(const Tensor& tensor) const {
        return {tensor.tokens, mostTokens, m_selected ? m_selected->token : 0};
    }
    [[nodiscard]] Window headsOf(const Tensor& tensor) const {
        return {tensor.heads, mostHeads, m_selected ? m_selected->head : 0};
    }

    double drawTitle(double y) {
        const Tensor& first = m_cells.tensors().front();
        const Group& shown = m_map.group(first.view.group);
        const std::string last =
            m_cells.blockCount() > 1 ? " to " + grouped(m_cells.block() + m_cells.blockCount() - 1) : "";
        const std::string title = fmt::format("{}{} {}{} of layer {}", capitalised(noun()), last.empty() ? "" : "s",
                                              grouped(m_cells.block()), last, first.view.layer);
        y = drawHeadline(m_scene, y, meaningOf(m_map.pool(), first)) + 4;
        double x = margin + std::min(textWidth(title, boldFont), m_room);
        m_scene.label({margin, y, x - margin, 26}, title, {boldFont});
        x += 16;
        for (const GroupId id : distinctGroups(m_map)) {
            const Group& group = m_map.group(id);
            const bool isShown = haveLikePages(m_map.pool(), group, shown);
            const std::string name = groupText(m_map.pool(), group);
            if (x + textWidth(name, smallBoldFont) + 12 <= margin + m_room) {
                x = 6 + drawChip(m_scene, {x, y + 4, margin + m_room - x, 18}, name,
                                 isShown ? Ink::Accent : Ink::Unused, {.group = id});
            }
        }
        return y + 26;
    }

    double drawFacts(double y) {
        std::optional<ViewId> last;
        for (const Tensor& tensor : m_cells.tensors()) {
            if (std::exchange(last, tensor.id) == tensor.id)
                continue;
            const View& view = m_map.view(tensor.id);
            std::string runs = fmt::format("One {} is {}", noun(), runsText(runsOf(view, false)));
            if (view.overlapsItself)
                runs += "; each token's window is the last one's moved on, so they overlap on purpose";
            if (tensor.heads > 1)
                runs += "; one head of it is " + runsText(runsOf(view, true));
            const Rect text{margin + gutter, y + 4, m_room - gutter};
            m_scene.label({margin, text.y, gutter, smallFont.lineHeight()}, titleOf(view.role), {smallBoldFont});
            y = m_scene.paragraph(text,
                                  fmt::format("[{}]  {}", axesText(m_map.pool(), view), formText(m_map.pool(), view)),
                                  {smallFont, Ink::Muted});
            y = m_scene.paragraph({text.x, y, text.width}, runs, {smallBoldFont});
        }
        return y;
    }

    void drawCell(Rect box, BlockCell cell, Count number) {
        const Tensor& tensor = m_cells.tensors()[cell.tensor];
        const Window heads = headsOf(tensor);
        const Rect face{box.x, box.y, box.width - 1, box.height - 1};
        const bool isPadding = cell.head >= tensor.heads - tensor.paddedHeads;
        const Ink ink = isPadding ? Ink::HeadPad : inkOf(tensor.view.role);
        m_scene.fill(face, ink, m_cells.subjectOf(cell));
        m_scene.fill(face.slice(1 - tensor.paddedShare / 2, tensor.paddedShare / 2), Ink::HeadPad);
        // Fading keeps the role's hue, so the heads form a ramp without taking colours that mean other things.
        const double fade = 0.8 * static_cast<double>(cell.head - heads.first) / static_cast<double>(heads.count);
        m_scene.tint(face, Ink::Background, fade);
        if (const std::string text = std::to_string(number); textWidth(text, smallFont) + 2 <= face.width) {
            m_scene.label(face, text,
                          fade < (ink == Ink::Value || ink == Ink::Auxiliary ? 0.55 : 0.25)
                              ? TextStyle{smallFont, ink, Align::Centre, true}
                              : TextStyle{smallFont, Ink::Text, Align::Centre});
        }
        if (cell == m_selected || cell == m_hovered)
            m_scene.outline(face, cell == m_selected ? Ink::Text : Ink::Accent, 2);
    }

    double drawGrid(Rect box, std::size_t index) {
        const Tensor& tensor = m_cells.tensors()[index];
        const Window tokens = tokensOf(tensor);
        const Window heads = headsOf(tensor);
        const double width = std::min((box.width - gutter) / static_cast<double>(tokens.count), 64.0);
        std::string caption =
            fmt::format("{}: {} × {} of {}", titleOf(tensor.view.role), counted(tensor.tokens, "token"),
                        counted(tensor.heads, "head"), toText(tensor.cellSize));
        if (isPlainBytes(m_map.pool(), tensor))
            caption = fmt::format("{}: a whole page of {}", titleOf(tensor.view.role), toText(tensor.cellSize));
        if (tokens.count < tensor.tokens || heads.count < tensor.heads)
            caption += fmt::format("; {} × {} shown", tokens.count, heads.count);
        m_scene.label({box.x, box.y, box.width, 16}, caption, {smallBoldFont});
        box.y += 16;
        m_scene.label({box.x, box.y, gutter - 8, 16}, "token", {smallFont, Ink::Muted});
        const std::string widest = std::to_string(tokens.first + tokens.count - 1);
        const auto step = static_cast<Count>(textWidth(widest, smallFont) / (width - 1)) + 1;
        for (Count column = 0; column + step <= tokens.count; column += step) {
            m_scene.label({box.x + gutter + width * static_cast<double>(column), box.y,
                           width * static_cast<double>(step) - 1, 16},
                          std::to_string(tokens.first + column),
                          {smallFont, Ink::Muted, step == 1 ? Align::Centre : Align::Left});
        }
        box.y += 16;
        for (Count head = heads.first; head < heads.first + heads.count; ++head) {
            m_scene.label({box.x, box.y, gutter - 4, cellHeight}, fmt::format("head {}", head),
                          {smallFont, Ink::Muted});
            for (Count column = 0; column < tokens.count; ++column) {
                const BlockCell cell{index, tokens.first + column, head};
                drawCell({box.x + gutter + width * static_cast<double>(column), box.y, width, cellHeight}, cell,
                         m_cells.ordinalOf(cell));
            }
            box.y += cellHeight;
        }
        return box.y;
    }

    double drawGrids(double y) {
        constexpr double gap = 16;
        const std::size_t count = m_cells.tensors().size();
        const std::size_t columns = m_room >= 900 ? 2 : 1;
        const double width = (m_room + gap) / static_cast<double>(std::min(columns, count)) - gap;
        double bottom = y;
        for (std::size_t index = 0; index < count; ++index) {
            if (index > 0 && index % columns == 0)
                y = bottom + 8;
            const double x = margin + (width + gap) * static_cast<double>(index % columns);
            bottom = std::max(bottom, drawGrid({x, y, width}, index));
        }
        return bottom;
    }

    [[nodiscard]] std::vector<BlockCell> cellsByAddress() const {
        std::vector<BlockCell> cells;
        for (std::size_t index = 0; index < m_cells.tensors().size(); ++index) {
            const Window tokens = tokensOf(m_cells.tensors()[index]);
            const Window heads = headsOf(m_cells.tensors()[index]);
            for (Count at = 0; at < tokens.count * heads.count; ++at)
                cells.push_back({index, tokens.first + at / heads.count, heads.first + at % heads.count});
        }
        std::ranges::sort(cells, {}, [this](BlockCell cell) {
            return std::pair(m_cells.tensors()[cell.tensor].view.buffer, m_cells.offsetOf(cell));
        });
        return cells;
    }

    /// "…" stands for cells of the block that are not shown, and "‖" for bytes that are not the block's.
    double drawAddressOrder(double y) {
        constexpr double offsetWidth = 112;
        const std::size_t perLine = m_room >= 1400 ? 64 : 32;
        const double width = (m_room - offsetWidth) / static_cast<double>(perLine);
        std::size_t place = perLine;
        y -= cellHeight;
        std::optional<BlockCell> previous;
        for (const BlockCell cell : cellsByAddress()) {
            const View& view = m_cells.tensors()[cell.tensor].view;
            const Bytes offset = m_cells.offsetOf(cell);
            if (previous) {
                const Tensor& before = m_cells.tensors()[previous->tensor];
                const Bytes end = m_cells.offsetOf(*previous) + before.cellRun;
                const bool isNext = before.view.buffer == view.buffer && end == offset;
                const bool skipsOwnCells = m_cells.cellAt(before.view.buffer, end).has_value();
                // Where the tensors interleave, a line for each change would run to hundreds.
                if (!isNext && previous->tensor != cell.tensor &&
                    cell.token == tokensOf(m_cells.tensors()[cell.tensor]).first &&
                    cell.head == headsOf(m_cells.tensors()[cell.tensor]).first) {
                    y += cellHeight;
                    m_scene.label({margin + offsetWidth, y, m_room - offsetWidth, cellHeight},
                                  before.view.buffer == view.buffer
                                      ? fmt::format("↓ {}{} further on",
                                                    skipsOwnCells ? "past the cells not shown, " : "",
                                                    Budgeted(m_map.pool())(offset.beyond(end)))
                                      : fmt::format("↓ in buffer {}", view.buffer.index),
                                  {smallFont, Ink::Muted});
                    place = perLine;
                } else if (!isNext && place < perLine) {
                    m_scene.label({margin + offsetWidth + width * static_cast<double>(place++), y, width, cellHeight},
                                  skipsOwnCells ? "…" : "‖", {smallFont, Ink::Muted, Align::Centre});
                }
            }
            if (place >= perLine) {
                y += cellHeight;
                place = 0;
                m_scene.label({margin, y, offsetWidth - 8, cellHeight}, grouped(offset.count()),
                              {smallFont, Ink::Muted, Align::Right});
            }
            drawCell({margin + offsetWidth + width * static_cast<double>(place++), y, width, cellHeight}, cell,
                     cell.token);
            previous = cell;
        }
        return y + cellHeight;
    }

    [[nodiscard]] StackedBar pageOf(GroupId id) const {
        StackedBar page{groupText(m_map.pool(), m_map.group(id))};
        const auto add = [&](std::string_view label, Bytes size, Ink ink, const Subject& subject) {
            // A draft's state may be kept in several tensors.
            if (m_map.pool().hasNamedPools() && !page.segments.empty() && page.segments.back().label == label) {
                size += page.segments.back().size;
                page.segments.pop_back();
            }
            if (!size.isZero())
                page.segments.push_back({std::string(label), toText(size), size, ink, subject});
        };
        const BlockCells cells(m_map, {.group = id});
        Bytes headPadding;
        for (const Tensor& tensor : cells.tensors()) {
            const View& view = tensor.view;
            headPadding += view.paddingPerBlock();
            add(titleOf(view.role), view.bytesPerBlock() - view.paddingPerBlock(), inkOf(view.role),
                {.group = id, .buffer = view.buffer, .view = tensor.id});
        }
        add(titleOf(Category::HeadPadding), headPadding, Ink::HeadPad,
            {.category = Category::HeadPadding, .group = id});
        add(titleOf(Category::PagePadding), m_map.group(id).pageSize.beyond(page.total()), Ink::PagePad,
            {.category = Category::PagePadding, .group = id});
        return page;
    }

    double drawPages(double y) {
        constexpr double nameWidth = 112;
        std::vector<StackedBar> pages;
        Bytes extent;
        for (const GroupId id : distinctGroups(m_map))
            extent = std::max(extent, pages.emplace_back(pageOf(id)).total());
        for (const StackedBar& page : pages) {
            const Rect bar{margin + nameWidth, y, m_room - nameWidth, barHeight};
            m_scene.label({margin, y, nameWidth - 4, barHeight}, page.label, {smallFont});
            m_scene.label({margin, bar.bottom(), nameWidth - 4, 20}, toText(page.total()), {smallFont, Ink::Muted});
            drawBar(m_scene, bar, page, m_map.pool().hasNamedPools() ? page.total() : extent);
            y = drawLegend(m_scene, {bar.x, bar.bottom(), bar.width}, page.segments) + 4;
        }
        return y;
    }

    const MemoryMap& m_map;
    BlockCells m_cells;
    std::optional<BlockCell> m_selected;
    std::optional<BlockCell> m_hovered;
    Scene m_scene;
    double m_room;
};

} // namespace

Scene stridesFigure(const Result& result, const StridesOptions& options) {
    return result.map.views().empty() ? noticeFigure(whyNoBuffers(result), options.width)
                                      : StridesDrawing(result, options).draw();
}

} // namespace kvatlas
