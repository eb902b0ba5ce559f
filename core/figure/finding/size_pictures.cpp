// The pictures that set a size against a limit.
#include "base/text.h"
#include "figure/charts/chart.h"
#include "figure/finding/pictures.h"
#include "figure/scene/byte_axis.h"
#include "figure/sharing/sharing_links.h"
#include "figure/wording/wording.h"

#include <algorithm>
#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

Rect exhibitBar(const Scene& scene, double y, double height) {
    return {exhibitGutter, y, scene.width() - margin - exhibitGutter, height};
}

/// The buffers that hold the same place in their planned tensors.
struct BufferKind {
    std::string use;
    Ink ink = Ink::Cache;
    bool isDuplicate = false;
    Bytes size;
    Count buffers = 0;
    std::set<int> layers;
};

std::pair<std::string, Ink> useOfBuffer(const MemoryMap& map, BufferId buffer) {
    if (map.tableOf(buffer))
        return {"Tables", Ink::Table};
    std::set<Role> roles;
    for (const ViewId id : map.viewsOf(buffer))
        roles.insert(map.view(id).role);
    const auto states = static_cast<std::size_t>(std::ranges::count_if(roles, isState));
    if (roles.empty())
        return {"Cache", Ink::Cache};
    if (states == roles.size())
        return {"State", Ink::State};
    if (states > 0)
        return {"KV and state", Ink::Cache};
    return roles.size() == 1 ? std::pair(std::string(titleOf(*roles.begin())), inkOf(*roles.begin()))
                             : std::pair(std::string("KV"), Ink::Packed);
}

/// First copies, then duplicates.
std::vector<BufferKind> bufferKindsOf(const MemoryMap& map) {
    const std::vector<bool> isDuplicate = duplicateBuffers(map);
    std::map<PlannedTensorId, Count> seen;
    std::map<std::tuple<bool, bool, Count, std::string>, BufferKind> kinds;
    for (BufferId id; id.index < map.buffers().size(); ++id.index) {
        const auto [use, ink] = useOfBuffer(map, id);
        BufferKind& kind = kinds[{isDuplicate[id.index], ink == Ink::Table, seen[map.buffer(id).tensor]++, use}];
        kind.use = use;
        kind.ink = ink;
        kind.isDuplicate = isDuplicate[id.index];
        kind.size += map.buffer(id).memoryBytes();
        ++kind.buffers;
        for (const ViewId view : map.viewsOf(id))
            kind.layers.insert(map.view(view).layer);
    }
    std::vector<BufferKind> ordered;
    ordered.reserve(kinds.size());
    for (auto& [key, kind] : kinds)
        ordered.push_back(std::move(kind));
    return ordered;
}

} // namespace

Scene copiesPicture(const Exhibit& exhibit, const Result& side, double width) {
    Scene scene(width);
    const MemoryMap& map = side.map;
    if (map.allocatedBytes().isZero())
        return scene;
    const Budgeted budgeted(map.pool());
    const Bytes extent = exhibit.most([](const Result& each) {
        return std::max(each.map.allocatedBytes(), each.map.pool().budget.value_or(Bytes()));
    });
    const ByteAxis axis{{Bytes(), extent}, exhibitBar(scene, 18, 36)};
    drawGutterName(scene, axis.box, "Allocated", counted(map.buffers().size(), "buffer"));
    Bytes reached;
    Bytes firstCopies;
    for (const BufferKind& kind : bufferKindsOf(map)) {
        Rect box = axis.boxOf({reached, reached + kind.size});
        box.width = std::max(box.width - 2, 1.0);
        const std::string users =
            kind.layers.empty() ? kind.use : fmt::format("{} of {}", kind.use, counted(kind.layers.size(), "layer"));
        scene.fill(box, kind.ink);
        scene.labelFill(box, kind.ink, {users + ", " + budgeted(kind.size), users, kind.use});
        reached += kind.size;
        firstCopies += kind.isDuplicate ? Bytes() : kind.size;
    }
    double y = axis.box.bottom() + 2;
    if (firstCopies < reached) {
        const ByteAxis under = axis.at(y, barHeight);
        const std::string extra = budgeted(side.ledger[Category::Duplicate]);
        const Rect copies = under.boxOf({firstCopies, reached});
        drawGutterName(scene, under.box, "Against the plan", "");
        scene.fill(under.boxOf({Bytes(), firstCopies}), Ink::Funnel);
        scene.labelFill(under.boxOf({Bytes(), firstCopies}), Ink::Funnel, {"planned: one copy for all", "planned"});
        scene.fill(copies, Ink::Duplicate);
        scene.labelFill(copies, Ink::Duplicate,
                        {extra + " allocated again, for no more tokens", extra + " again", extra});
        y += barHeight + 2;
    }
    drawTicks(scene, exhibitBar(scene, y, 20), axis.visible);
    if (const std::optional<Bytes> budget = map.pool().budget)
        drawLimit(scene, exhibitBar(scene, 18, y - 18), {"Budget " + budgeted(budget), *budget}, extent);
    scene.setHeight(y + 22);
    return scene;
}

Scene scratchPicture(const Exhibit& exhibit, const Result& side, double width) {
    Scene scene(width);
    const EngineLimits& limits = side.map.pool().limits;
    if (!limits.scratchNeeded || !limits.scratchLimit || limits.scratchNeeded->isZero())
        return scene;
    const Bytes extent = exhibit.most([](const Result& each) {
        const EngineLimits& own = each.map.pool().limits;
        return std::max(own.scratchNeeded, own.scratchLimit).value_or(Bytes());
    });
    const Count slices = std::clamp<Count>(side.plan.slicesPerBlock.value_or(1), 1, 256);
    const Bytes slice = *limits.scratchNeeded / slices;
    const ByteAxis axis{{Bytes(), extent}, exhibitBar(scene, 18, 40)};
    const ByteAxis under = axis.at(axis.box.bottom() + 2, barHeight);
    drawGutterName(scene, axis.box, counted(slices, "slice") + " at once", "each a page of " + toText(slice));
    drawGutterName(scene, under.box, "On-chip scratch", "");
    for (Count index = 0; index < slices; ++index) {
        Rect box = axis.boxOf({slice * index, slice * (index + 1)});
        box.width = std::max(box.width - 2, 1.0);
        scene.fill(box, slice * (index + 1) > *limits.scratchLimit ? Ink::Error : Ink::Packed);
    }
    const Bytes used = std::min(*limits.scratchNeeded, *limits.scratchLimit);
    const auto span = [&](ByteRange range, Ink ink, std::string_view what) {
        scene.fill(under.boxOf(range), ink);
        scene.labelFill(under.boxOf(range), ink, {fmt::format("{} {}", toText(range.size()), what)});
    };
    span({Bytes(), used}, Ink::Funnel, "in use");
    span({used, *limits.scratchLimit}, Ink::Unused, "to spare");
    span({*limits.scratchLimit, std::max(*limits.scratchNeeded, *limits.scratchLimit)}, Ink::Error, "over the limit");
    const double y = under.box.bottom() + 2;
    drawTicks(scene, exhibitBar(scene, y, 20), axis.visible);
    drawLimit(scene, exhibitBar(scene, 18, y - 18),
              {"Scratch limit " + toText(*limits.scratchLimit), *limits.scratchLimit}, extent);
    scene.setHeight(y + 22);
    return scene;
}

Scene rankCopiesPicture(const Exhibit& exhibit, const Result& side, double width) {
    constexpr Count mostRows = 8;
    constexpr double pitch = 20;
    Scene scene(width);
    const std::vector<Group>& groups = side.map.pool().groups;
    if (side.map.allocatedBytes().isZero() || !side.map.pool().known.use())
        return scene;
    const std::vector<GroupUse> uses = groupUses(side.map);
    const Budgeted budgeted(side.map.pool());
    const Bytes extent = exhibit.most([](const Result& each) { return each.map.allocatedBytes(); });
    const Count ranks = side.plan.tensorParallel;
    double y = 0;
    for (Count rank = 0; rank < std::min(ranks, mostRows); ++rank, y += pitch) {
        Bytes copied;
        Count original = rank;
        for (std::size_t index = 0; index < groups.size(); ++index) {
            if (const Count first = originalRank(side, {index}, rank); first != rank) {
                copied += uses[index].payload * uses[index].heldBlocks;
                original = std::min(original, first);
            }
        }
        const Bytes own = side.map.allocatedBytes().beyond(copied);
        const Rect bar = exhibitBar(scene, y, pitch - 2);
        drawGutterName(scene, bar, fmt::format("Rank {}", rank), "");
        drawBar(scene, bar,
                {"",
                 {{"Its own:", budgeted(own), own, Ink::Cache},
                  {fmt::format("The same values as rank {}:", original), budgeted(copied), copied, Ink::RankCopy}}},
                extent);
    }
    if (ranks > mostRows) {
        y = scene.paragraph(exhibitBar(scene, y, 0), fmt::format("and {} more ranks", grouped(ranks - mostRows)),
                            {smallFont, Ink::Muted});
    }
    scene.setHeight(y + 2);
    return scene;
}

Scene fitPicture(const Result& side, double width) {
    Scene scene(width);
    double y = 0;
    if (const BarChart device = deviceChart(side); !device.bars.empty()) {
        drawChart(scene, {margin, 0, scene.innerWidth(), chartHeight(device)}, device);
        y = drawLegend(scene, {margin + chartGutter, chartHeight(device), scene.innerWidth() - chartGutter},
                       device.bars.front().segments);
    }
    const std::optional<Bytes> budget = side.map.pool().budget;
    const std::optional<Bytes> needed = side.plan.neededBytes;
    if (budget && needed > Bytes() && side.plan.maxModelLen) {
        const Segment request{"One request of " + counted(*side.plan.maxModelLen, "token") + ":", toText(*needed),
                              *needed, needed > budget ? Ink::Error : Ink::Packed};
        const BarChart chart{{{"Request", {request}}},
                             Limit{"Cache budget " + Budgeted(side.map.pool())(budget), *budget},
                             std::max(*needed, *budget)};
        drawChart(scene, {margin, y + 4, scene.innerWidth(), chartHeight(chart)}, chart);
        y += chartHeight(chart) + 4;
    }
    scene.setHeight(y);
    return scene;
}

Scene shortestHitPicture(const Exhibit& exhibit, const Result& side, double width) {
    constexpr Count steps = 4;
    Scene scene(width);
    const auto shortest = static_cast<double>(figureOf(exhibit.findingIn(side), "tokens"));
    const auto step = static_cast<double>(figureOf(exhibit.findingIn(side), "step_tokens"));
    if (shortest == 0 || step == 0)
        return scene;
    const Rect bar = exhibitBar(scene, 0, 34);
    const auto xOf = [&](double tokens) { return bar.x + bar.width * tokens / (shortest + steps * step); };
    drawGutterName(scene, bar, "Tokens that hit", "by the shared prefix");
    for (Count index = 0; index <= steps; ++index) {
        const double from = index == 0 ? 0 : shortest + step * static_cast<double>(index - 1);
        const Rect box{xOf(from), 0, xOf(index == 0 ? shortest : from + step) - xOf(from) - 2, bar.height};
        const std::string tokens = grouped(static_cast<Count>(from));
        const Ink ink = index == 0 ? Ink::ShorterThanBlock : Ink::Hit;
        scene.fill(box, ink);
        scene.labelFill(box, ink, {index == 0 ? "no hit" : tokens + " hit"});
        if (textWidth(tokens, smallFont) <= box.width)
            scene.label({box.x, bar.bottom() + 2, box.width, 16}, tokens, {smallFont, Ink::Muted});
    }
    scene.setHeight(bar.bottom() + 20);
    return scene;
}

} // namespace kvatlas
