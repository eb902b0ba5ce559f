#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/finding/pictures.h"
#include "figure/map/planes.h"
#include "figure/scene/byte_axis.h"
#include "figure/wording/wording.h"
#include "map/regions.h"

#include <algorithm>
#include <fmt/core.h>
#include <numeric>

namespace kvatlas {
namespace {

/// One region, and how its start follows from the address that the allocator gives its buffer.
class RegionStart {
public:
    RegionStart(const MemoryMap& map, const Region& region, Bytes boundary)
        : m_map(map), m_region(region), m_boundary(boundary) {}

    [[nodiscard]] bool isGuaranteed() const {
        return m_region.guaranteedAlignment && (*m_region.guaranteedAlignment % m_boundary).isZero();
    }
    /// How far past a boundary the run put its buffer; nothing in a prediction.
    [[nodiscard]] std::optional<Bytes> seenBase() const {
        return buffer().address ? std::optional(Bytes(buffer().address->value()) % m_boundary) : std::nullopt;
    }
    [[nodiscard]] bool isSeenOff() const { return m_region.address && !m_region.address->isAlignedTo(m_boundary); }
    [[nodiscard]] bool isAtFault() const { return isSeenOff() || (m_region.guaranteedAlignment && !isGuaranteed()); }

    void drawName(Scene& scene, Rect bar) const {
        const std::string_view how = buffer().isConcatenation ? "a concatenated copy"
                                     : isGuaranteed()         ? "sliced at a boundary"
                                     : isSliced()             ? "deep in an aligned slice"
                                                              : "not sliced";
        drawGutterName(scene, bar, capitalised(contents()), how);
    }

    /// The axis starts half a boundary before one. `base` is how far past that one the buffer starts.
    void draw(Scene& scene, const ByteAxis& axis, Bytes base) const {
        const Bytes origin = m_boundary / 2;
        const Bytes slack = isSliced() ? (m_boundary - base) % m_boundary : Bytes();
        const Bytes depth = m_region.bytes.begin.beyond(isSliced() ? headSlackOf(buffer()) : Bytes());
        // A region that lies deep in its buffer is drawn at its own boundary, without what comes before it.
        const bool isDeep = depth >= m_boundary;
        const Bytes past = (base + slack + depth) % m_boundary;
        const Bytes start = origin + (isDeep ? past : base + slack + depth);
        const auto fill = [&](ByteRange range, Ink ink, std::string_view text) {
            const Rect box = axis.boxOf(range);
            scene.fill(box, ink);
            // A label keeps clear of the boundaries' lines.
            const Bytes next = origin + m_boundary * (range.begin.beyond(origin) / m_boundary + 1);
            const Rect first = axis.boxOf({range.begin, std::min(range.end, range.begin < origin ? origin : next)});
            const Rect second = axis.boxOf({std::min(next, range.end), std::min(range.end, next + m_boundary)});
            scene.labelFill(second.width > first.width + 1 ? second : first, ink, {text});
        };
        if (!isDeep) {
            fill({origin + base, origin + base + slack}, Ink::AlignmentPad, "slack");
            fill({origin + base + slack, start}, Ink::Cache, "");
        }
        fill({start, start + m_region.bytes.size()}, ink(), contents());
        const double x = axis.xOf(start);
        const Ink tone = !past.isZero() ? Ink::Error : isGuaranteed() ? Ink::Good : Ink::Warning;
        const std::string verdict = !past.isZero()   ? fmt::format("starts {} past the boundary", toText(past))
                                    : isGuaranteed() ? "always starts on a boundary"
                                                     : "starts on a boundary, but only by luck";
        scene.add(Shape::Pin, {x - 5, axis.box.y - 8, 10, 8}, tone);
        const double textRoom = textWidth(verdict, smallBoldFont) + 4;
        const Rect plate{x + 8, axis.box.y - 18, std::min(textRoom, axis.box.right() - x - 8), 16};
        scene.fill(plate, Ink::Background);
        const std::string brief = !past.isZero()   ? toText(past) + " past"
                                  : isGuaranteed() ? "always aligned"
                                                   : "aligned by luck";
        if (!labelFirstThatFits(scene, plate, {verdict}, {smallBoldFont, tone}))
            scene.label(plate, brief, {smallBoldFont, tone});
        if (!past.isZero()) {
            // A measure from the boundary to the start.
            const Rect miss = axis.boxOf({start - past, start});
            scene.fill({miss.x, miss.bottom() - 7, miss.width, 2}, Ink::Error);
            for (const double end : {miss.x, miss.right() - 2})
                scene.fill({end, miss.bottom() - 11, 2, 10}, Ink::Error);
            if (const std::string size = toText(past); textWidth(size, smallFont) <= miss.width)
                scene.label({miss.x, miss.y, miss.width, 16}, size, {smallFont, Ink::Error, Align::Centre});
        }
    }

    /// The parts, torch.cat and the copy, if it lies in one. Returns the y below.
    double drawConcatenation(Scene& scene, const std::vector<Region>& regions) const {
        constexpr double arrowWidth = 104;
        constexpr std::size_t mostParts = 4;
        if (!buffer().isConcatenation)
            return 0;
        // The map does not record the parts, but aligned regions of the same planned tensor that add up to it are they.
        std::vector<RegionStart> parts;
        Bytes size;
        for (const Region& region : regions) {
            const RegionStart part(m_map, region, m_boundary);
            if (part.buffer().tensor == buffer().tensor && !part.buffer().isConcatenation && part.isGuaranteed()) {
                parts.push_back(part);
                size += region.bytes.size();
            }
        }
        const Rect left{exhibitGutter, 18, (scene.width() - margin - exhibitGutter - arrowWidth) / 2, 28};
        const Rect copy{left.right() + arrowWidth, left.y, left.width, left.height};
        drawGutterName(scene, left, "How the copy is made", "");
        if (size != buffer().size || parts.size() > mostParts) {
            parts.clear();
            scene.fill(left, Ink::Cache);
            scene.labelFill(left, Ink::Cache, {"its parts"});
        }
        for (std::size_t index = 0; index < parts.size(); ++index) {
            const double pitch = (left.width + 12) / static_cast<double>(parts.size());
            const Rect box{left.x + pitch * static_cast<double>(index), left.y, pitch - 12, left.height};
            scene.fill(box, parts[index].ink());
            scene.labelFill(box, parts[index].ink(), {parts[index].contents()});
            labelFirstThatFits(scene, {box.x, 0, box.width, 16}, {"aligned to " + toText(m_boundary), "aligned"},
                               {smallBoldFont, Ink::Good});
        }
        scene.label({left.right(), left.y - 2, arrowWidth, 16}, "torch.cat", {smallBoldFont, Ink::Text, Align::Centre});
        scene.fill({left.right() + 12, left.y + 17, arrowWidth - 30, 2}, Ink::Text);
        scene.add(Shape::Chevron, {copy.x - 20, left.y + 13, 9, 10}, Ink::Text);
        scene.fill(copy, ink());
        scene.labelFill(copy, ink(), {"a copy of them, viewed as " + contents(), "a copy"});
        labelFirstThatFits(scene, {copy.x, 0, copy.width, 16},
                           {"a new buffer, wherever the allocator puts it", "a new buffer"},
                           {smallBoldFont, Ink::Error});
        return left.bottom() + 12;
    }

private:
    [[nodiscard]] const MappedBuffer& buffer() const { return m_map.buffer(m_region.buffer); }
    [[nodiscard]] const View& view() const { return m_map.view(m_region.views.front()); }
    [[nodiscard]] Ink ink() const { return isState(view().role) ? Ink::State : inkOf(view().role); }
    /// "K", "state", "V and state"
    [[nodiscard]] std::string contents() const {
        const auto holdsState = [&](ViewId id) { return isState(m_map.view(id).role); };
        const auto attention = std::ranges::find_if_not(m_region.views, holdsState);
        if (attention == m_region.views.end())
            return "state";
        return std::string(titleOf(m_map.view(*attention).role)) +
               (std::ranges::any_of(m_region.views, holdsState) ? " and state" : "");
    }
    /// Whether its offset counts from a boundary that the steps found, and not from the buffer's start.
    [[nodiscard]] bool isSliced() const {
        if (isGuaranteed() || buffer().slack.empty() || !m_region.guaranteedAlignment)
            return isGuaranteed();
        const Bytes depth = m_region.bytes.begin.beyond(headSlackOf(buffer()));
        return *m_region.guaranteedAlignment == Bytes(std::gcd(depth.count(), m_boundary.count()));
    }

    const MemoryMap& m_map;
    const Region& m_region;
    Bytes m_boundary;
};

/// One that the steps align, for contrast, and the one that is at fault or that holds the same layer's cache.
std::vector<RegionStart> regionsToShow(const Exhibit& exhibit, const MemoryMap& map, const std::vector<Region>& regions,
                                       Bytes boundary) {
    const View* blamed =
        exhibit.finding->views.empty() ? nullptr : &exhibit.faulty->map.view(exhibit.finding->views.front());
    const auto weight = [&](const Region& region) {
        const RegionStart start(map, region, boundary);
        const bool isSame = blamed != nullptr && std::ranges::any_of(region.views, [&](ViewId id) {
                                return map.view(id).layer == blamed->layer && map.view(id).role == blamed->role;
                            });
        return std::tuple(start.isSeenOff(), start.isAtFault(), isSame);
    };
    const Region& chief = *std::ranges::max_element(regions, {}, weight);
    std::vector<RegionStart> shown;
    const auto contrast = std::ranges::find_if(regions, [&](const Region& region) {
        return &region != &chief && RegionStart(map, region, boundary).isGuaranteed();
    });
    if (contrast != regions.end())
        shown.emplace_back(map, *contrast, boundary);
    shown.emplace_back(map, chief, boundary);
    return shown;
}

} // namespace

Scene boundaryPicture(const Exhibit& exhibit, const Result& side, double width) {
    constexpr double gap = 32;
    constexpr double rowPitch = 56;
    constexpr double rowsTop = 44;
    Scene scene(width);
    const std::optional<Bytes> boundary = side.map.pool().limits.transferAlignment;
    const std::vector<Region> regions = transferRegions(side.map);
    if (!boundary || *boundary < Bytes(8) || *boundary > GiB || regions.empty())
        return scene;
    const std::vector<RegionStart> rows = regionsToShow(exhibit, side.map, regions, *boundary);
    const std::optional<Bytes> seen = rows.back().seenBase();
    const Bytes unlucky = seen > Bytes() ? *seen : *boundary / 8 * 3;
    const double bottom = rowsTop + rowPitch * static_cast<double>(rows.size()) - 22;
    const double columnWidth = (width - margin - exhibitGutter - gap) / 2;
    for (const Bytes base : {Bytes(), unlucky}) {
        const Rect column{exhibitGutter + (base.isZero() ? 0 : columnWidth + gap), 0, columnWidth, 18};
        const std::string_view source = seen == base ? "as in this run" : base.isZero() ? "" : "for example";
        const std::string title = fmt::format("{}{}{}",
                                              base.isZero() ? "Lucky: the buffer lands on a boundary"
                                                            : "Unlucky: it lands " + toText(base) + " past one",
                                              source.empty() ? "" : ", ", source);
        scene.label(column, title, {smallBoldFont});
        const ByteAxis axis{{Bytes(), *boundary * 7 / 2}, column};
        for (Count index = 0; index < 3; ++index) {
            const double x = axis.xOf(*boundary / 2 + *boundary * index);
            scene.line({{x, 22}, {x, bottom + 4}}, Ink::Muted, 1, true);
            scene.label({x - 36, bottom + 4, 72, 16}, index == 0 ? "0" : toText(*boundary * index),
                        {smallFont, Ink::Muted, Align::Centre});
        }
        for (std::size_t index = 0; index < rows.size(); ++index) {
            const ByteAxis row = axis.at(rowsTop + rowPitch * static_cast<double>(index), 28);
            if (base.isZero())
                rows[index].drawName(scene, row.box);
            rows[index].draw(scene, row, base);
        }
    }
    scene.label({margin, bottom + 4, exhibitGutter - margin - 8, 16}, toText(*boundary) + " boundaries",
                {smallFont, Ink::Muted});
    scene.setHeight(bottom + 22);
    Scene whole(width);
    const double top = rows.back().isAtFault() ? rows.back().drawConcatenation(whole, regions) : 0;
    whole.append(scene, top);
    return whole;
}

} // namespace kvatlas
