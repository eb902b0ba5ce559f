#include "figure/transfer/move_timeline.h"

#include "analysis/move_rules.h"
#include "base/text.h"
#include "figure/charts/chart.h"
#include "figure/transfer/move_wording.h"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

Ink inkOfSpan(const TimelineSpan& span) {
    if (span.kind == SpanKind::Save)
        return span.staleBlocks > 0 ? Ink::Collision : Ink::Moved;
    return span.kind == SpanKind::Write ? Ink::Running : span.kind == SpanKind::Wait ? Ink::Unused : Ink::Text;
}

/// Lays a stretch of time across the figure.
struct TimeAxis {
    double from = 0;
    double to = 0;
    double left = 0;
    double width = 0;

    [[nodiscard]] double xOf(double seconds) const {
        // Unlike std::clamp, these pass over the NaN that a saved file's wild times can give.
        return left + width * std::fmin(std::fmax((seconds - from) / std::max(to - from, 1e-9), 0.0), 1.0);
    }
    /// At least a pixel wide, and apart from its neighbour where there is room.
    [[nodiscard]] Rect boxOf(const TimelineSpan& span, double y, double height) const {
        const double pixels = xOf(span.end) - xOf(span.start);
        return {xOf(span.start), y, std::max(pixels - (pixels > 4 ? 1 : 0), 1.0), height};
    }
};

class TimelineDrawing {
public:
    TimelineDrawing(Scene& scene, const SaveOrder& order)
        : m_scene(scene), m_spans(order.pool.timeline), m_isMeasured(!order.device.empty()) {
        constexpr std::ptrdiff_t enlargedLayers = 4;
        for (const TimelineSpan& span : m_spans) {
            if (span.kind == SpanKind::Write)
                m_enlarged.push_back(&span);
        }
        // A save of the whole request comes at the step's end.
        const std::ptrdiff_t spare = std::max<std::ptrdiff_t>(std::ssize(m_enlarged) - enlargedLayers, 0);
        const auto first = order.pool.mode == SaveMode::WholeRequest ? m_enlarged.begin() : m_enlarged.end() - spare;
        m_enlarged.erase(first, first + spare);
    }

    double draw(double y) {
        if (m_enlarged.empty())
            return y;
        const double left = margin + chartGutter;
        const TimeAxis step{0, std::ranges::max(m_spans, {}, &TimelineSpan::end).end, left,
                            m_scene.width() - margin - left};
        TimeAxis part{step.to, 0, left, step.width};
        for (const TimelineSpan* write : m_enlarged) {
            for (const TimelineSpan* span : {write, spanOf(SpanKind::Save, write->firstLayer)}) {
                part.from = std::min(part.from, (span != nullptr ? span : write)->start);
                part.to = std::max(part.to, (span != nullptr ? span : write)->end);
            }
        }
        drawEnds(step, y);
        y = drawLanes(step, y + 24);
        m_scene.funnel({left, y, step.width, 20}, step.xOf(part.to) - step.xOf(part.from), step.xOf(part.from) - left);
        y += 20;
        for (const TimelineSpan* write : m_enlarged)
            y = drawLayer(part, y, *write);
        if (m_isMeasured) {
            drawEnds(part, y + 2);
            y += 18;
        }
        return drawLegend(m_scene, {left, y + 4, step.width}, legend());
    }

private:
    [[nodiscard]] const TimelineSpan* spanOf(SpanKind kind, int layer) const {
        const auto found = std::ranges::find_if(m_spans, [&](const TimelineSpan& span) {
            return span.kind == kind && span.firstLayer <= layer && layer <= span.lastLayer;
        });
        return found == m_spans.end() ? nullptr : &*found;
    }

    [[nodiscard]] std::vector<Segment> legend() const {
        std::vector<Segment> entries;
        for (const auto& entry :
             {std::pair("Write", Ink::Running), std::pair("Wait", Ink::Unused), std::pair("Save", Ink::Moved),
              std::pair("Save of stale bytes", Ink::Collision), std::pair("Event that a save waits for", Ink::Text)}) {
            if (std::ranges::count(m_spans, entry.second, inkOfSpan) > 0)
                entries.push_back({.label = entry.first, .ink = entry.second});
        }
        return entries;
    }

    void drawEnds(const TimeAxis& axis, double y) {
        const Rect line{axis.left, y, axis.width, 16};
        if (!m_isMeasured) {
            m_scene.label(line, "one step, from left to right", {smallFont, Ink::Muted});
            m_scene.label(line, "a predicted order, not a timing", {smallFont, Ink::Muted, Align::Right});
            return;
        }
        m_scene.label(line, axis.from > 0 ? secondsText(axis.from) : "0", {smallFont, Ink::Muted});
        m_scene.label(line, secondsText(axis.to), {smallFont, Ink::Muted, Align::Right});
    }

    void drawEvent(double x, double y, double height) {
        m_scene.add(Shape::Pin, {x - 3.5, y - 6, 7, 6}, Ink::Text);
        m_scene.fill({x - 0.5, y, 1, height}, Ink::Text);
    }

    double drawLanes(const TimeAxis& axis, double y) {
        const double senderY = y + barHeight + 4;
        for (const auto& [name, top] : {std::pair("writes", y), std::pair("saves", senderY)}) {
            m_scene.label({margin, top, chartGutter - 8, barHeight}, name, {smallFont});
            m_scene.fill({axis.left, top, axis.width, barHeight}, Ink::Panel);
        }
        for (const TimelineSpan& span : m_spans) {
            if (span.kind == SpanKind::Event)
                continue;
            const Rect box = axis.boxOf(span, span.kind == SpanKind::Write ? y : senderY, barHeight);
            m_scene.fill(box, inkOfSpan(span));
            if (span.kind != SpanKind::Wait && span.firstLayer == span.lastLayer)
                m_scene.labelFill(box, inkOfSpan(span), {std::to_string(span.firstLayer)});
        }
        for (const TimelineSpan& span : m_spans) {
            if (span.kind == SpanKind::Event)
                drawEvent(axis.xOf(span.start), y, 0);
        }
        return senderY + barHeight;
    }

    double drawLayer(const TimeAxis& axis, double y, const TimelineSpan& write) {
        const TimelineSpan* save = spanOf(SpanKind::Save, write.firstLayer);
        const bool isStale = save != nullptr && save->staleBlocks > 0;
        const Rect row{axis.left, y, axis.width, 29};
        const Rect bar{row.x, y + 7, row.width, 18};
        m_scene.fill(row, isStale ? Ink::ErrorWash : Ink::Panel);
        m_scene.label({margin, bar.y, chartGutter - 8, bar.height}, fmt::format("layer {}", write.firstLayer),
                      {smallFont});
        double begin = row.right();
        double end = row.x;
        for (const TimelineSpan* span : {&write, save}) {
            if (span == nullptr)
                continue;
            const Rect box = axis.boxOf(*span, bar.y, bar.height);
            m_scene.fill(box, inkOfSpan(*span));
            m_scene.labelFill(box, inkOfSpan(*span), {nameOf(span->kind)});
            begin = std::min(begin, box.x);
            end = std::max(end, box.right());
        }
        if (const TimelineSpan* event = spanOf(SpanKind::Event, write.firstLayer))
            drawEvent(axis.xOf(event->start), bar.y, bar.height);
        if (isStale) {
            const std::string text =
                (m_isMeasured ? counted(save->staleBlocks, "block") + " " : "") + "saved before the write";
            const bool isAfter = row.right() - end >= begin - row.x;
            m_scene.label(
                {isAfter ? end + 8 : row.x, bar.y, (isAfter ? row.right() - end : begin - row.x) - 8, bar.height}, text,
                {smallBoldFont, Ink::Error, isAfter ? Align::Left : Align::Right});
        }
        return row.bottom() + 1;
    }

    Scene& m_scene;
    const std::vector<TimelineSpan>& m_spans;
    bool m_isMeasured;
    std::vector<const TimelineSpan*> m_enlarged; ///< The writes of the layers that get a row.
};

} // namespace

std::optional<SaveOrder> saveOrderOf(const Result& result) {
    if (result.transfer && result.transfer->measured && result.transfer->measured->pool)
        return SaveOrder{*result.transfer->measured->pool, result.transfer->measured->device.id};
    if (!result.scenario.fence || result.map.views().empty())
        return std::nullopt;
    return SaveOrder{predictedSaves(result.map, *result.scenario.fence), ""};
}

std::string saveOrderText(const SaveOrder& order) {
    const PoolRecord& pool = order.pool;
    if (order.device.empty()) {
        return fmt::format("Predicted: a save waits for {}, so {}.", meaningOf(pool.fence),
                           pool.staleLayers.empty() ? "it always follows its write"
                                                    : layersText(pool.staleLayers) + " can be saved too early");
    }
    return fmt::format("Measured on {}, with the writes held back: a save waits for {}, and {}.", order.device,
                       meaningOf(pool.fence),
                       pool.staleBlocks == 0 ? "none of " + counted(pool.blocks, "block") + " came back stale"
                                             : fmt::format("{} of {} came back stale", grouped(pool.staleBlocks),
                                                           counted(pool.blocks, "block")));
}

double drawSaveOrder(Scene& scene, double y, const Result& result) {
    const std::optional<SaveOrder> order = saveOrderOf(result);
    return order ? TimelineDrawing(scene, *order).draw(y) : y;
}

} // namespace kvatlas
