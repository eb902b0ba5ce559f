#include "figure/timeline/track_chart.h"

#include "base/text.h"
#include "figure/timeline/skyline.h"
#include "figure/wording/server_facts.h"

#include <fmt/core.h>
#include <numeric>

namespace kvatlas {
namespace {

constexpr double trackGap = 3;

/// The samples from `first` up to `last`, which take at least a pixel together.
struct TimeColumn {
    double left = 0;
    double right = 0;
    std::size_t first = 0;
    std::size_t last = 0;
};

std::vector<TimeColumn> timeColumns(const TrackChart& chart, const TrackAxis& axis) {
    const std::vector<double>& edges = chart.edges;
    const auto after = std::ranges::upper_bound(edges, axis.visible.begin);
    std::size_t first = static_cast<std::size_t>(std::max<std::ptrdiff_t>(after - edges.begin() - 1, 0));
    std::vector<TimeColumn> columns;
    double left = std::round(axis.xOf(edges[first]));
    std::size_t last = first + 1;
    for (; last < edges.size() && edges[last - 1] < axis.visible.end; ++last) {
        if (const double right = std::round(axis.xOf(edges[last])); right > left)
            columns.push_back({std::exchange(left, right), right, std::exchange(first, last), last});
    }
    if (!columns.empty())
        columns.back().last = last - 1;
    return columns;
}

struct ColumnSum {
    double sum = 0;
    double told = 0; ///< Samples.

    [[nodiscard]] double mean() const { return told > 0 ? sum / told : 0; }
};

ColumnSum sumOver(const CounterTrack::Series& series, const TimeColumn& column) {
    ColumnSum total;
    for (std::size_t sample = column.first; sample < column.last; ++sample) {
        if (!std::isnan(series.values[sample]))
            total = {total.sum + series.values[sample], total.told + 1};
    }
    return total;
}

std::string roundedText(double value) {
    return grouped(static_cast<Count>(std::clamp(std::round(value), 0.0, 0x1p63)));
}

/// "45 s", "12:05" or "1:02:05"
std::string clockText(double seconds) {
    const auto whole = static_cast<Count>(std::round(seconds));
    if (whole < 60)
        return fmt::format("{} s", whole);
    return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                        : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

/// What is there at all is a pixel high.
double visibleHeight(double value, double most, double height) {
    return value > 0 ? std::clamp(height * value / most, 1.0, height) : 0;
}

void drawLevels(Scene& scene, Rect box, const CounterTrack& track, const std::vector<TimeColumn>& columns) {
    const double most = track.most ? *track.most : highestStack(track);
    Skyline rest(box.bottom());
    std::vector<Skyline> stacks(track.series.size(), rest);
    for (const TimeColumn& column : columns) {
        double stack = 0;
        bool isTold = false;
        for (std::size_t index = 0; index < stacks.size(); ++index) {
            const ColumnSum total = sumOver(track.series[index], column);
            stack += total.mean();
            isTold = isTold || total.told > 0;
            stacks[index].add(column.left, column.right, visibleHeight(stack, most, box.height));
        }
        rest.add(column.left, column.right, isTold ? box.height : 0);
    }
    std::move(rest).draw(scene, track.restInk);
    for (std::size_t index = stacks.size(); index-- > 0;)
        std::move(stacks[index]).draw(scene, track.series[index].ink);
}

/// A few columns are marks of their own, wide enough to see; many are one skyline.
void drawSpikes(Scene& scene, Rect box, Ink ink, const std::vector<TimeColumn>& columns,
                const std::vector<double>& heights) {
    constexpr std::ptrdiff_t few = 160;
    const bool areFew = std::ranges::count_if(heights, [](double height) { return height > 0; }) <= few;
    Skyline all(box.bottom());
    for (std::size_t index = 0; index < columns.size(); ++index) {
        const TimeColumn& column = columns[index];
        const double width = std::max(column.right - column.left, 2.0);
        const double height = std::round(heights[index]);
        if (areFew)
            scene.fill({std::min(column.left, box.right() - width), box.bottom() - height, width, height}, ink);
        else
            all.add(column.left, column.right, height);
    }
    std::move(all).draw(scene, ink);
}

void drawShares(Scene& scene, Rect box, const CounterTrack& track, const std::vector<TimeColumn>& columns) {
    std::vector<double> wholes;
    std::vector<double> parts;
    for (const TimeColumn& column : columns) {
        const double whole = sumOver(track.series.at(1), column).sum;
        wholes.push_back(whole > 0 ? box.height : 0);
        parts.push_back(whole > 0 ? visibleHeight(sumOver(track.series[0], column).sum, whole, box.height) : 0);
    }
    drawSpikes(scene, box, track.series[1].ink, columns, wholes);
    drawSpikes(scene, box, track.series[0].ink, columns, parts);
}

void drawEvents(Scene& scene, Rect box, const CounterTrack& track, const std::vector<TimeColumn>& columns) {
    // By the sample, since columns differ in how many they have.
    std::vector<double> heights;
    double most = 0;
    for (const TimeColumn& column : columns)
        most = std::max(most, heights.emplace_back(sumOver(track.series.front(), column).mean()));
    constexpr double least = 4;
    for (double& height : heights)
        height = height > 0 ? least + (box.height - least) * height / most : 0;
    drawSpikes(scene, box, track.series.front().ink, columns, heights);
}

void drawTrackName(Scene& scene, Rect box, const CounterTrack& track) {
    if (track.isPart)
        box = {box.x + 12, box.y, box.width - 12, box.height};
    const bool isTall = box.height >= 48;
    const double noteWidth = isTall ? 0 : std::min(textWidth(track.note, smallFont), box.width / 2);
    const Rect line{box.x, box.y, box.width, isTall ? 16 : box.height};
    scene.label({line.x, line.y, line.width - noteWidth - 4, line.height}, track.title, {smallFont});
    if (isTall)
        scene.label({line.x, line.bottom(), line.width, 16}, track.note, {smallFont, Ink::Muted});
    else
        scene.label({line.right() - noteWidth, line.y, noteWidth, line.height}, track.note,
                    {smallFont, Ink::Muted, Align::Right});
}

double tickPitch(TrackChart::Unit unit, double least) {
    if (unit == TrackChart::Unit::Seconds) {
        for (const double pitch : {1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800}) {
            if (pitch >= least)
                return pitch;
        }
        return 3600 * std::ceil(least / 3600);
    }
    const double decade = std::pow(10, std::floor(std::log10(std::max(least, 1.0))));
    return decade * (least <= decade ? 1 : least <= 2 * decade ? 2 : least <= 5 * decade ? 5 : 10);
}

struct RulerTick {
    Rect box; ///< Of its line and its label.
    std::string text;
};

std::vector<RulerTick> rulerTicks(TrackChart::Unit unit, const TrackAxis& axis) {
    const double pitch = tickPitch(unit, axis.visible.size() * 80 / axis.box.width);
    std::vector<RulerTick> ticks;
    for (auto index = static_cast<Count>(std::ceil(axis.visible.begin / pitch));
         static_cast<double>(index) * pitch < axis.visible.end; ++index) {
        const double time = static_cast<double>(index) * pitch;
        const std::string text = unit == TrackChart::Unit::Seconds ? clockText(time) : roundedText(time);
        ticks.push_back({{std::round(axis.xOf(time)), axis.box.y - 19, 4 + textWidth(text, smallFont), 16}, text});
    }
    return ticks;
}

void drawTimeRuler(Scene& scene, TrackChart::Unit unit, const TrackAxis& axis) {
    for (const auto& [box, text] : rulerTicks(unit, axis)) {
        scene.fill({box.x, axis.box.y - 16, 1, 16}, Ink::Rule);
        scene.tint({box.x, axis.box.y, 1, axis.box.height - trackGap}, Ink::Text, 0.07);
        if (box.right() <= axis.box.right())
            scene.label({box.x + 4, box.y, box.width - 4, box.height}, text, {smallFont, Ink::Muted});
    }
}

double trackWeights(const TrackChart& chart) {
    return std::transform_reduce(chart.tracks.begin(), chart.tracks.end(), 0.0, std::plus(),
                                 [](const CounterTrack& track) { return track.height; });
}

/// The lower edge of each track, with the gap under it.
std::vector<double> trackBottoms(const TrackChart& chart, Rect box) {
    const double stretch = (box.height - trackGap * static_cast<double>(chart.tracks.size())) / trackWeights(chart);
    std::vector<double> bottoms;
    double y = box.y;
    for (const CounterTrack& track : chart.tracks)
        bottoms.push_back(std::round(y += track.height * stretch + trackGap));
    return bottoms;
}

std::string columnTitle(const TrackChart& chart, const TimeColumn& column) {
    const double begin = chart.edges[column.first];
    const double end = chart.edges[column.last];
    if (chart.unit == TrackChart::Unit::Seconds)
        return fmt::format("{} to {}", clockText(begin), clockText(end));
    return end - begin <= 1 ? "step " + roundedText(begin)
                            : fmt::format("steps {} to {}", roundedText(begin), roundedText(end - 1));
}

} // namespace

double highestStack(const CounterTrack& track) {
    double highest = 1;
    for (std::size_t sample = 0; sample < track.series.front().values.size(); ++sample) {
        double stack = 0;
        for (const CounterTrack::Series& series : track.series)
            stack += std::isnan(series.values[sample]) ? 0 : series.values[sample];
        highest = std::max(highest, stack);
    }
    return highest;
}

TimeRange TimeRange::part(double at, double share, double size) const {
    size = std::min(size, this->size());
    const double from = std::max(begin, std::min(at - share * size, end - size));
    return {from, from + size};
}

double TrackAxis::xOf(double time) const {
    return box.x + box.width * std::clamp((time - visible.begin) / visible.size(), 0.0, 1.0);
}

double TrackAxis::timeAt(double x) const {
    return visible.begin + visible.size() * std::clamp((x - box.x) / box.width, 0.0, 1.0);
}

TrackAxis drawTracks(Scene& scene, Rect box, const TrackChart& chart, TimeRange visible, double stretch) {
    const double height =
        std::round(trackWeights(chart) * stretch + trackGap * static_cast<double>(chart.tracks.size()));
    const TrackAxis axis{
        visible,
        {box.x + trackGutter, box.y + rulerHeight, std::max(std::floor(box.width - trackGutter), 1.0), height}};
    const std::vector<TimeColumn> columns = timeColumns(chart, axis);
    const std::vector<double> bottoms = trackBottoms(chart, axis.box);
    double y = axis.box.y;
    for (std::size_t index = 0; index < chart.tracks.size(); ++index) {
        const CounterTrack& track = chart.tracks[index];
        const Rect lane{axis.box.x, y, axis.box.width, bottoms[index] - trackGap - y};
        drawTrackName(scene, {box.x, y, trackGutter - 8, lane.height}, track);
        scene.fill(lane, Ink::Panel);
        (track.kind == CounterTrack::Kind::Levels  ? drawLevels
         : track.kind == CounterTrack::Kind::Share ? drawShares
                                                   : drawEvents)(scene, lane, track, columns);
        y = bottoms[index];
    }
    drawTimeRuler(scene, chart.unit, axis);
    return axis;
}

std::string trackTooltip(const TrackChart& chart, const TrackAxis& axis, Point point) {
    const std::vector<TimeColumn> columns = timeColumns(chart, axis);
    const std::vector<double> bottoms = trackBottoms(chart, axis.box);
    const auto column = std::ranges::upper_bound(columns, point.x, {}, &TimeColumn::right);
    const auto index = static_cast<std::size_t>(std::ranges::upper_bound(bottoms, point.y) - bottoms.begin());
    if (!axis.box.contains(point.x, point.y) || column == columns.end() || index == bottoms.size())
        return "";
    const CounterTrack& track = chart.tracks[index];
    std::string text = track.title + ", " + columnTitle(chart, *column);
    if (sumOver(track.series.front(), *column).told == 0)
        return text + "\nNot known";
    if (track.kind == CounterTrack::Kind::Share) {
        const double part = sumOver(track.series[0], *column).sum;
        const double whole = sumOver(track.series.at(1), *column).sum;
        return text + (whole > 0 ? fmt::format("\n{}: {} of {} {}", shareText(part / whole), roundedText(part),
                                               roundedText(whole), track.series[1].label)
                                 : "\nNo " + track.series[1].label);
    }
    const bool isMean = track.kind == CounterTrack::Kind::Levels && column->last - column->first > 1;
    const auto addLine = [&](const std::string& label, double value) {
        text += fmt::format("\n{}: {}{}{}", label, isMean ? "~" : "", roundedText(value), track.unit);
    };
    double stack = 0;
    for (const CounterTrack::Series& series : track.series) {
        const ColumnSum total = sumOver(series, *column);
        stack += total.mean();
        if (total.told > 0)
            addLine(series.label, track.kind == CounterTrack::Kind::Events ? total.sum : total.mean());
    }
    if (!track.restLabel.empty() && track.most)
        addLine(track.restLabel, *track.most - stack);
    return text;
}

void drawTimeCursor(Scene& scene, const TrackAxis& axis, double time, std::string_view label) {
    if (time < axis.visible.begin || time > axis.visible.end)
        return;
    const Rect& box = axis.box;
    const double x = std::min(std::floor(axis.xOf(time)), box.right() - 1);
    scene.tint({x - 1, box.y, 3, box.height - trackGap}, Ink::Background, 0.6);
    scene.fill({x, box.y - 4, 1, box.height + 4 - trackGap}, Ink::Text);
    const double width = std::min(textWidth(label, smallBoldFont) + 12, box.width);
    const Rect flag{std::clamp(x - width / 2, box.x, box.right() - width), box.y - 20, width, 18};
    // Half a number would be misread, so the flag hides all of any that it touches.
    for (const RulerTick& tick : rulerTicks(TrackChart::Unit::Steps, axis)) {
        if (tick.box.x < flag.right() && tick.box.right() > flag.x && tick.box.right() <= box.right())
            scene.fill({tick.box.x + 1, tick.box.y, tick.box.width, tick.box.height}, Ink::Background);
    }
    scene.add(Shape::Card, flag, Ink::Text);
    scene.label(flag, label, {smallBoldFont, Ink::Text, Align::Centre, true});
}

} // namespace kvatlas
