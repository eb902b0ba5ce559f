#include "figure/map/consumer_drawing.h"

#include "base/text.h"
#include "figure/wording/wording.h"
#include "map/presets.h"
#include "map/strides.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double consumerBarHeight = 16;
constexpr double consumerPitch = consumerBarHeight + 2;

std::vector<ByteRange> registeredIn(const MemoryMap& map, BufferId buffer) {
    std::vector<ByteRange> ranges;
    for (const RegisteredRange& range : map.consumers().registered) {
        if (range.buffer == buffer)
            ranges.push_back(range.bytes);
    }
    std::ranges::sort(ranges);
    return ranges;
}

std::vector<const Accessor*> accessorsIn(const MemoryMap& map, BufferId buffer) {
    std::vector<const Accessor*> accessors;
    for (const Accessor& accessor : map.consumers().accessors) {
        if (map.view(accessor.view).buffer == buffer)
            accessors.push_back(&accessor);
    }
    return accessors;
}

/// One bar, and the finding that marks it.
class ConsumerBar {
public:
    ConsumerBar(Scene& scene, const ByteAxis& bar, const Result& result, BufferId buffer)
        : m_scene(scene), m_bar(bar), m_result(result), m_buffer(buffer) {}

    void drawRegistered(const std::vector<ByteRange>& ranges) {
        const std::vector<ByteRange> held = joinRanges(ranges);
        const bool isFaulty = select("region-overlap") || select("region-short");
        for (const ByteRange& range : held)
            fillSound(range, isFaulty ? "" : "registered " + toText(range.size()));
        if (select("region-overlap")) {
            Bytes reached;
            for (const ByteRange& range : ranges) {
                fillWrong({range.begin, std::min(reached, range.end)});
                reached = std::max(reached, range.end);
            }
            addCaption("registered twice");
        }
        if (select("region-short")) {
            for (const ByteRange& used : usedBytes()) {
                Bytes from = used.begin;
                for (const ByteRange& range : held) {
                    fillWrong({from, std::min(range.begin, used.end)});
                    from = std::max(from, range.end);
                }
                fillWrong({from, used.end});
            }
            addCaption("not registered");
        }
        drawCaptions();
    }

    void drawAccessor(const std::vector<const Accessor*>& accessors) {
        const bool isWrong = select("accessor-mismatch");
        const Count firstBad = isWrong ? figureOf(m_finding, "first_block") : UINT64_MAX;
        const auto named = std::ranges::find_if(accessors, [&](const Accessor* each) {
            return isWrong && firstBad <= 1 &&
                   each->base + each->blockStride * firstBad == Bytes(figureOf(m_finding, "taken_offset"));
        });
        const Accessor& accessor = **(named == accessors.end() ? accessors.begin() : named);
        const Count ids = m_result.map.view(accessor.view).blockCount();
        const Bytes stride = std::max(accessor.blockStride, Bytes(1));
        const auto cell = [&](Count id) {
            return ByteRange{accessor.base + stride * id, accessor.base + stride * id + accessor.payload};
        };
        if (ids == 0)
            return;
        if (m_bar.pixels(stride) < 6) {
            const ByteRange all{accessor.base, cell(ids - 1).end};
            if (!isWrong) {
                fillSound(all, fmt::format("steps by {}", toText(stride)));
                return;
            }
            fillWrong(all);
            addCaption(fmt::format("steps by {}: wrong", toText(stride)));
            drawCaptions();
            return;
        }
        const auto [first, end] = m_bar.visibleCells(accessor.base, stride, ids);
        for (Count id = first; id < end; ++id) {
            const Rect box = m_bar.boxOf(cell(id)).inset(0.5, 0);
            const Ink ink = id >= firstBad ? Ink::Error : Ink::Funnel;
            m_scene.fill(box, ink, m_subject);
            m_scene.labelFill(box, ink, {"takes id " + grouped(id), grouped(id)});
        }
    }

private:
    bool select(std::string_view rule) {
        const std::vector<Finding>& findings = m_result.review.findings;
        const auto found = std::ranges::find_if(findings, [&](const Finding& each) {
            return each.rule == rule && std::ranges::count(each.buffers, m_buffer) > 0;
        });
        m_finding = found == findings.end() ? nullptr : &*found;
        m_subject = m_finding ? Subject{.finding = static_cast<std::size_t>(found - findings.begin())} : Subject();
        m_widest = {};
        return m_finding != nullptr;
    }

    [[nodiscard]] std::vector<ByteRange> usedBytes() const {
        std::vector<ByteRange> spans;
        for (const ViewId id : m_result.map.viewsOf(m_buffer)) {
            for (const View& part : addressedParts(m_result.map.view(id)))
                spans.push_back(part.span());
        }
        return joinRanges(spans);
    }

    void fillSound(ByteRange range, const std::string& text) {
        m_scene.fill(m_bar.boxOf(range), Ink::Funnel, {.buffer = m_buffer});
        m_scene.labelFill(m_bar.boxOf(range), Ink::Funnel, {text});
    }

    /// A few blocks are far less than a pixel, so the mark is widened until it can be seen.
    void fillWrong(ByteRange range) {
        if (range.begin >= range.end || !range.overlaps(m_bar.visible))
            return;
        Rect box = m_bar.boxOf(range);
        box.width = std::max(box.width, 3.0);
        box.x = std::min(box.x, m_bar.box.right() - box.width);
        m_scene.fill(box, Ink::Error, m_subject);
        m_widest = box.width > m_widest.width + 1 ? box : m_widest;
    }

    void addCaption(const std::string& fault) {
        const bool isFirst =
            m_finding->focus && m_finding->focus->buffer == m_buffer && m_finding->figures.contains("first_block");
        const std::string text =
            isFirst ? fmt::format("{} from id {}", fault, grouped(figureOf(m_finding, "first_block"))) : fault;
        if (m_widest.width > 0)
            m_captions.push_back({text, m_widest, m_subject});
    }

    /// Each goes on its mark or beside it, wherever no other is.
    void drawCaptions() {
        std::vector<Rect> taken;
        const auto take = [&](Rect place) {
            const auto meets = [&](const Rect& other) { return place.x < other.right() && other.x < place.right(); };
            if (place.x < m_bar.box.x || place.right() > m_bar.box.right() || std::ranges::any_of(taken, meets))
                return false;
            taken.push_back(place);
            return true;
        };
        for (const Caption& caption : m_captions) {
            const Rect& mark = caption.mark;
            const double width = textWidth(caption.text, smallBoldFont) + 20;
            const Rect on{mark.x + (mark.width - width) / 2, mark.y, width, mark.height};
            if (mark.width >= width && take(on)) {
                m_scene.labelFill(on, Ink::Error, {caption.text});
                continue;
            }
            const bool isLeft = take({mark.x - width, mark.y, width, mark.height});
            if (!isLeft && !take({mark.right(), mark.y, width, mark.height}))
                continue;
            // The plate is lower than the bar, so that marks behind it still show.
            m_scene.add(Shape::Card, taken.back().inset(2, 2), Ink::Funnel, caption.subject);
            m_scene.label(taken.back(), isLeft ? caption.text + " ›" : "‹ " + caption.text,
                          {smallBoldFont, Ink::Error, Align::Centre});
        }
    }

    struct Caption {
        std::string text;
        Rect mark;
        Subject subject;
    };

    Scene& m_scene;
    ByteAxis m_bar;
    const Result& m_result;
    BufferId m_buffer;
    const Finding* m_finding = nullptr;
    Subject m_subject;
    Rect m_widest; ///< Of the finding's marks; the first of those that are about as wide.
    std::vector<Caption> m_captions;
};

} // namespace

double consumersHeight(const MemoryMap& map, BufferId buffer) {
    return (registeredIn(map, buffer).empty() ? 0 : consumerPitch) +
           (accessorsIn(map, buffer).empty() ? 0 : consumerPitch);
}

void drawConsumers(Scene& scene, const ByteAxis& axis, Rect gutter, const Result& result, BufferId buffer) {
    double y = axis.box.y;
    const auto nextBar = [&](std::string_view name) {
        scene.label({gutter.x, y, gutter.width, consumerBarHeight}, name, {smallFont, Ink::Muted});
        const ByteAxis bar = axis.at(std::exchange(y, y + consumerPitch), consumerBarHeight);
        return ConsumerBar(scene, bar, result, buffer);
    };
    if (const std::vector<ByteRange> ranges = registeredIn(result.map, buffer); !ranges.empty())
        nextBar("registered").drawRegistered(ranges);
    if (const std::vector<const Accessor*> accessors = accessorsIn(result.map, buffer); !accessors.empty())
        nextBar("an accessor").drawAccessor(accessors);
}

} // namespace kvatlas
