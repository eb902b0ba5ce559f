#include "figure/transfer/transfer_shares.h"

#include "base/text.h"
#include "figure/charts/chart.h"

#include <algorithm>
#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

/// The shares of one decode rank that cover the same heads. They differ in their pipeline stage.
struct ShareCell {
    std::vector<int> prefillRanks;
    Bytes bytes;
};

std::string spreadTitle(Spread spread, Count total) {
    switch (spread) {
    case Spread::Split:
        return counted(total, "KV head");
    case Spread::Replicated:
        return counted(total, "KV head") + ", replicated";
    case Spread::Whole:
        return "Held whole by every rank";
    case Spread::State:
        break;
    }
    return total == 1 ? "State" : "State, in " + counted(total, "part");
}

void drawShareRow(Scene& scene, Rect row, std::span<const RankShare> shares, Count decodeRank) {
    std::map<std::pair<Count, Count>, ShareCell> cells;
    for (const RankShare& share : shares) {
        if (share.decodeRank != decodeRank)
            continue;
        ShareCell& cell = cells[{share.first, share.count}];
        cell.prefillRanks.push_back(static_cast<int>(share.prefillRank));
        cell.bytes += share.bytes;
    }
    const Spread spread = shares.front().spread;
    const Ink ink = spread == Spread::State ? Ink::State : Ink::Packed;
    const double pitch = row.width / static_cast<double>(std::max<Count>(shares.front().total, 1));
    scene.fill(row, Ink::Panel);
    for (const auto& [heads, cell] : cells) {
        const double left = std::min(row.x + pitch * static_cast<double>(heads.first), row.right());
        const Rect box{left, row.y, std::min(pitch * static_cast<double>(heads.second), row.right() - left) - 1,
                       row.height};
        const std::string ranks = rangesText(cell.prefillRanks);
        const std::string text = fmt::format("{} from prefill {}", toText(cell.bytes), ranks);
        scene.fill(box, ink);
        if (const double width = textWidth(text, smallFont) + 8; cells.size() == 1 && width > box.width) {
            const bool isAfter = box.right() + width <= row.right();
            if (isAfter || box.x - width >= row.x) {
                scene.label({isAfter ? box.right() : box.x - width, row.y, width, row.height}, text,
                            {smallFont, Ink::Text, Align::Centre});
                continue;
            }
        }
        scene.labelFill(box, ink, {text, fmt::format("{} from {}", toText(cell.bytes), ranks), "from " + ranks, ranks});
    }
}

} // namespace

double drawRankShares(Scene& scene, double y, const TransferReport& report) {
    constexpr double gap = 16;
    std::map<std::pair<Spread, Count>, std::vector<RankShare>> columns;
    std::set<Count> ranks;
    for (const RankShare& share : report.shares) {
        columns[{share.spread, share.total}].push_back(share);
        ranks.insert(share.decodeRank);
    }
    if (columns.empty())
        return y;
    const Count shown = report.decode.plan.rank;
    std::vector<Count> rows(ranks.begin(), ranks.end());
    rows.resize(std::min(rows.size(), mostDrawnRanks));
    if (ranks.contains(shown) && shown > rows.back())
        rows.back() = shown;
    const double pitch = rows.size() > 4 ? 18 : 24;
    const auto rowAt = [&](std::size_t index) { return y + 18 + pitch * static_cast<double>(index); };
    for (std::size_t index = 0; index < rows.size(); ++index) {
        scene.label({margin, rowAt(index), chartGutter - 2, pitch - 2}, fmt::format("decode {}", rows[index]),
                    rows[index] == shown ? TextStyle{smallBoldFont} : TextStyle{smallFont, Ink::Muted});
    }
    const double width = (scene.innerWidth() - chartGutter + gap) / static_cast<double>(columns.size()) - gap;
    double x = margin + chartGutter;
    for (const auto& [kind, shares] : columns) {
        scene.label({x, y, width, 16}, spreadTitle(kind.first, kind.second), {smallFont, Ink::Muted});
        for (std::size_t index = 0; index < rows.size(); ++index)
            drawShareRow(scene, {x, rowAt(index), width, pitch - 2}, shares, rows[index]);
        x += width + gap;
    }
    if (rows.size() == ranks.size())
        return rowAt(rows.size());
    return scene.paragraph({margin, rowAt(rows.size()), scene.innerWidth()},
                           fmt::format("and {} more; the reports list them all", ranks.size() - rows.size()),
                           {smallFont, Ink::Muted});
}

} // namespace kvatlas
