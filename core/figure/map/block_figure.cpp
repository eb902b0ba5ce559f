#include "figure/map/block_figure.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/map/plane_drawing.h"
#include "figure/wording/pool_facts.h"

#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

constexpr double funnelHeight = 20;

/// "16 tokens × 8 heads × 128 × 2 B"
std::string productText(const Strip& strip) {
    std::vector<std::string> factors;
    for (const Axis& axis : strip.axes) {
        // Heads that span two axes are named once.
        const bool isNamedNext = &axis != &strip.axes.back() && (&axis)[1].kind == axis.kind;
        if (axis.kind == AxisKind::Element || isNamedNext)
            factors.push_back(grouped(axis.count));
        else
            factors.push_back(counted(axis.count, axis.kind == AxisKind::Block ? "kernel block" : nameOf(axis.kind)));
    }
    factors.push_back(toText(strip.element));
    return joined(factors, " × ");
}

/// What one id holds in all the group's layers, given the first layer's page.
Bytes heldBytes(const Group& group, const Plane& page) {
    return group.unequalPages.value_or(page.pitch * layerCount(group));
}

/// For groups that are alike.
std::string groupsTitle(const Pool& pool, const std::vector<int>& groups) {
    const Group& group = pool.groups.at(static_cast<std::size_t>(groups.front()));
    const std::string tokens = counted(group.demand.tokensPerBlock, "token");
    if (!pool.hasNamedPools()) {
        return fmt::format("Group{} {}: {}, for {}", groups.size() > 1 ? "s" : "", rangesText(groups),
                           kindText(group.kind), group.kind == GroupKind::Mamba ? "one request" : tokens);
    }
    const std::string title = poolTitle(pool, group.space);
    if (group.demand.fixedTokens)
        return fmt::format("{}: one slot; a request takes {}", title, group.demand.blocksFor(pool.requestLength));
    return group.demand.tokensPerBlock == 1 ? title + ": one token" : fmt::format("{}: one page of {}", title, tokens);
}

void labelBar(Scene& scene, Rect bar, std::string_view name, Bytes size) {
    const Rect gutter{margin + 16, bar.y, bar.x - margin - 24, bar.height};
    const double width = textWidth(toText(size), smallFont);
    scene.label({gutter.x, gutter.y, gutter.width - width - 4, gutter.height}, name, {smallFont, Ink::Muted});
    scene.label({gutter.right() - width, gutter.y, width, gutter.height}, toText(size),
                {smallFont, Ink::Text, Align::Right});
}

/// Draws the page under a funnel from a part, `from` pixels wide, of the bar above. Returns the y below it.
double drawMagnified(Scene& scene, const ByteAxis& above, double from, const Plane& page, const Subject& owner) {
    const ByteAxis axis = above.at(above.box.y + funnelHeight, above.box.height);
    const Rect funnel{axis.box.x, above.box.y, axis.pixels(page.pitch), funnelHeight};
    scene.funnel(funnel, from);
    drawPage(scene, axis, page, 0, owner);
    const Bytes padding = page.pitch.beyond(page.used());
    const std::string paddingText = toText(padding) + " padding";
    const double paddingRoom = padding.isZero() ? 0 : textWidth(paddingText, smallBoldFont) + 20;
    for (const std::span<const Strip> together : page.interleavedStrips()) {
        const Strip& strip = together.back();
        Rect room = axis.boxOf({together.front().offset, strip.offset + strip.extent()});
        room = {room.x, funnel.bottom() - 16, std::min(room.right(), funnel.right() - paddingRoom) - room.x, 16};
        const bool isPair = together.size() > 1;
        const std::string role(isPair ? "K and V in turn" : titleOf(strip.role));
        const std::string size = role + (isPair ? ", each " : " ") + toText(strip.bytes());
        labelFirstThatFits(scene, room, {size + " = " + productText(strip), size, role},
                           {smallFont, Ink::Text, Align::Centre});
    }
    if (!padding.isZero()) {
        Subject subject = owner;
        subject.category = Category::PagePadding;
        const double x = std::max(axis.xOf(page.used() + padding / 2), funnel.right() - 8);
        drawPin(scene, funnel, x, paddingText, Ink::Warning, subject);
    }
    return axis.box.bottom();
}

} // namespace

BlockFigure::BlockFigure(const MemoryMap& map) : m_map(map) {
    const std::vector<Group>& groups = map.pool().groups;
    for (std::size_t index = 0; index < groups.size(); ++index) {
        const Group& group = groups[index];
        if (group.layers.empty() || !map.pool().known.use())
            continue;
        const auto same = std::ranges::find_if(m_kinds, [&](const Kind& kind) {
            const Group& other = groups[static_cast<std::size_t>(kind.groups.front())];
            return groupText(map.pool(), other) == groupText(map.pool(), group) && other.pageSize == group.pageSize &&
                   other.layers.size() == group.layers.size();
        });
        if (same != m_kinds.end()) {
            same->groups.push_back(static_cast<int>(index));
            continue;
        }
        Kind kind{{static_cast<int>(index)}, gatherPage(map, GroupId{index}, group.layers.front(), false)};
        m_widestPage = std::max(m_widestPage, kind.page.pitch);
        m_widestId = std::max(m_widestId, heldBytes(group, kind.page));
        if (group.kind != GroupKind::Mamba && !kind.page.strips.empty() && !map.pool().hasNamedPools())
            kind.token = gatherPage(map, GroupId{index}, group.layers.front(), true);
        m_kinds.push_back(std::move(kind));
    }
    // With several kinds, the point is how their pages differ.
    for (Kind& kind : m_kinds) {
        if (m_kinds.size() > 2)
            kind.token.reset();
    }
}

std::size_t BlockFigure::barCount() const {
    std::size_t count = 0;
    for (const Kind& kind : m_kinds)
        count += kind.token ? 3 : 2;
    return count;
}

Bytes BlockFigure::scaleOf(Bytes own, Bytes widest) const {
    return m_map.pool().hasNamedPools() ? own : widest;
}

double BlockFigure::drawLayers(Scene& scene, Rect bar, const Kind& kind) const {
    const GroupId id{static_cast<std::size_t>(kind.groups.front())};
    const Group& group = m_map.group(id);
    const Bytes held = heldBytes(group, kind.page);
    const ByteAxis axis{{Bytes(), scaleOf(held, m_widestId)}, bar};
    const double width = axis.pixels(kind.page.pitch);
    labelBar(scene, bar, counted(layerCount(group), "layer"), held);
    drawBand(scene, axis.boxOf({Bytes(), held}), kind.page, {.group = id}, "");
    for (std::size_t index = 1; index <= layerCount(group) && !group.unequalPages && width >= minMarkWidth; ++index)
        scene.fill({axis.xOf(kind.page.pitch * index) - 1, bar.y, 1, bar.height}, Ink::Background);
    // Groups that are drawn as one have other layers each, and the heading has no room to list them all.
    const std::set<int> layers(group.layers.begin(), group.layers.end());
    if (kind.groups.size() == 1 && !group.unequalPages && kind.page.strips.size() == 1 &&
        kind.page.used() == kind.page.pitch && textWidth(std::to_string(*layers.rbegin()), smallFont) + 6 <= width) {
        const bool hasRoomForNoun = textWidth(fmt::format("layer {}", *layers.rbegin()), smallFont) + 6 <= width;
        Rect cell{bar.x, bar.y, width - 1, bar.height};
        for (const int layer : layers) {
            scene.labelFill(cell, inkOf(kind.page.strips.front().role),
                            {fmt::format("{}{}", hasRoomForNoun ? "layer " : "", layer)});
            cell.x += width;
        }
    }
    // A group with an id space of its own leaves nothing idle for the others' sake.
    const bool sharesIds = m_map.pool().spaceCount() == 1;
    if (const Bytes idle = m_widestId - held; sharesIds && !idle.isZero() && !kind.page.pitch.isZero()) {
        const Rect box = axis.boxOf({held, m_widestId});
        const bool isWholeLayers = !group.unequalPages && (idle % kind.page.pitch).isZero();
        scene.fill(box, Ink::LayerPad, {.category = Category::PaddingLayers, .group = id});
        scene.labelFill(
            box, Ink::LayerPad,
            {isWholeLayers ? counted(idle / kind.page.pitch, "padding layer") : toText(idle) + " idle", "padding"});
    }
    return width;
}

double BlockFigure::draw(Scene& scene, Rect bar) const {
    if (m_kinds.empty())
        return bar.y;
    const Pool& pool = m_map.pool();
    if (pool.hasNamedPools())
        bar.y = drawHeading(scene, bar.y, "What one index holds",
                            m_kinds.size() > 1 ? "each pool on a scale of its own" : "to scale");
    else
        bar.y = drawHeading(scene, bar.y, "What one block id holds",
                            pool.groups.size() > 1 ? "to scale; one group holds an id at a time" : "to scale");
    for (const Kind& kind : m_kinds) {
        const GroupId id{static_cast<std::size_t>(kind.groups.front())};
        const Rect title{margin, bar.y, scene.innerWidth(), 18};
        scene.area(title, {.group = id});
        scene.label(title, groupsTitle(pool, kind.groups), {smallBoldFont});
        bar.y += title.height;
        const double layerWidth = drawLayers(scene, bar, kind);

        bar.y += bar.height;
        const ByteAxis pageAxis{{Bytes(), scaleOf(kind.page.pitch, m_widestPage)}, bar};
        bar.y = drawMagnified(scene, pageAxis, layerWidth, kind.page, {.group = id});
        labelBar(scene, {bar.x, bar.y - bar.height, 0, bar.height}, "one layer", kind.page.pitch);
        if (kind.token) {
            const double tokenWidth = pageAxis.pixels(kind.token->strips.front().bytes());
            bar.y = drawMagnified(scene, {kind.token->range, bar}, tokenWidth, *kind.token, {.group = id});
            labelBar(scene, {bar.x, bar.y - bar.height, 0, bar.height}, "one token", kind.token->pitch);
        }
        bar.y += 12;
    }
    return bar.y;
}

} // namespace kvatlas
