#pragma once

#include "figure/scene/scene.h"

#include <limits>

// Tracks of counters over one axis of time. A replay and a watched server are both drawn as one.
namespace kvatlas {

/// The room at the left of the tracks and of the pool, for their names.
inline constexpr double trackGutter = 184;
inline constexpr double rulerHeight = 22;
inline constexpr double untoldValue = std::numeric_limits<double>::quiet_NaN();

struct CounterTrack {
    enum class Kind {
        Levels, ///< Stacked from the first series up.
        Share,  ///< The first series over the second.
        Events, ///< How many happened during each sample.
    };
    struct Series {
        std::string label;
        Ink ink = Ink::Held;
        std::vector<double> values; ///< One for each sample; `untoldValue` leaves a gap.
    };

    std::string title;
    std::string note;
    Kind kind = Kind::Levels;
    double height = 20;
    std::vector<Series> series;
    std::optional<double> most; ///< What its height stands for, if not the most that it ever shows.
    std::string restLabel;      ///< What lies between the stack and `most`, if that has a name.
    Ink restInk = Ink::Panel;
    std::string unit;
    bool isPart = false; ///< Of the track above it.
};

/// The most that its series ever add up to, and at least 1.
[[nodiscard]] double highestStack(const CounterTrack& track);

struct TrackChart {
    enum class Unit { Steps, Seconds };

    Unit unit = Unit::Steps;
    std::vector<double> edges{0}; ///< Sample i lasts from edges[i] to edges[i + 1].
    std::vector<CounterTrack> tracks;
};

struct TimeRange {
    double begin = 0;
    double end = 1;

    [[nodiscard]] double size() const { return end - begin; }
    /// One of `size` with `at` that share of the way along it, moved to lie within this one.
    [[nodiscard]] TimeRange part(double at, double share, double size) const;
};

/// Lays a range of time across the tracks, which fill the box.
struct TrackAxis {
    TimeRange visible;
    Rect box;

    /// Both are held to what is visible.
    [[nodiscard]] double xOf(double time) const;
    [[nodiscard]] double timeAt(double x) const;
};

/// A ruler, and the tracks under it, from the box's top; the box includes the gutter. Marks follow pixels, however many
/// samples there are. `stretch` multiplies the tracks' heights.
TrackAxis drawTracks(Scene& scene, Rect box, const TrackChart& chart, TimeRange visible, double stretch = 1);
/// The figures of the track under a point.
[[nodiscard]] std::string trackTooltip(const TrackChart& chart, const TrackAxis& axis, Point point);
/// A line down the tracks, with a flag on a ruler of steps.
void drawTimeCursor(Scene& scene, const TrackAxis& axis, double time, std::string_view label);

} // namespace kvatlas
