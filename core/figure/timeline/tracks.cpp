#include "figure/timeline/tracks.h"

#include "base/text.h"
#include "figure/timeline/pool_tally.h"
#include "figure/wording/server_facts.h"
#include "figure/wording/wording.h"
#include "pipeline/replay/replay_wording.h"

#include <fmt/core.h>
#include <numeric>

namespace kvatlas {
namespace {

constexpr double poolTrackHeight = 56;
constexpr double eventTrackHeight = 14;
constexpr double thinTrackHeight = 18;

template <typename Samples, typename Figure>
CounterTrack::Series seriesOver(const Samples& samples, std::string_view label, Ink ink, Figure figure) {
    CounterTrack::Series series{std::string(label), ink};
    series.values.reserve(samples.size());
    for (const auto& sample : samples) {
        const std::optional<Count> value = std::invoke(figure, sample);
        series.values.push_back(value ? static_cast<double>(*value) : untoldValue);
    }
    return series;
}

CounterTrack eventTrack(CounterTrack::Series series, std::string note) {
    return {series.label, std::move(note), CounterTrack::Kind::Events, eventTrackHeight, {std::move(series)}};
}

CounterTrack blocksTrack(const Replay& replay, const std::vector<std::size_t>& groups) {
    CounterTrack track{.height = thinTrackHeight};
    for (const auto& [use, figure] : {std::pair(BlockStatus::Shared, &PoolCensus::Group::shared),
                                      std::pair(BlockStatus::Held, &PoolCensus::Group::held),
                                      std::pair(BlockStatus::Cached, &PoolCensus::Group::cached)}) {
        const auto sum = [&groups, member = figure](const TimelineSample& sample) {
            Count blocks = 0;
            for (const std::size_t group : groups)
                blocks += group < sample.blocks.groups.size() ? sample.blocks.groups[group].*member : 0;
            return blocks;
        };
        track.series.push_back(seriesOver(replay.timeline, titleOf(use), inkOf(use), sum));
    }
    return track;
}

std::vector<std::vector<std::size_t>> groupFolds(const SchedulerFacts& facts, bool isUnfolded) {
    std::vector<std::vector<std::size_t>> folds;
    for (std::size_t index = 0; index < facts.groups.size(); ++index) {
        const auto fold = std::ranges::find_if(folds, [&](const std::vector<std::size_t>& each) {
            const SchedulerFacts::Group& first = facts.groups[each.front()];
            return first.kind == facts.groups[index].kind && first.blockTokens == facts.groups[index].blockTokens;
        });
        (isUnfolded || fold == folds.end() ? folds.emplace_back() : *fold).push_back(index);
    }
    return folds;
}

void addGroupTracks(TrackChart& chart, const ReplayReport& report, bool isUnfolded) {
    const std::size_t first = chart.tracks.size();
    double most = 0;
    for (const std::vector<std::size_t>& fold : groupFolds(report.facts, isUnfolded)) {
        CounterTrack& track = chart.tracks.emplace_back(blocksTrack(report.replay, fold));
        const std::string kind = capitalised(kindText(report.facts.groups[fold.front()].kind));
        track.title = fold.size() > 1 ? fmt::format("{} ×{}", kind, fold.size()) : kind;
        track.note = fold.size() > 1 ? "" : fmt::format("group {}", fold.front());
        track.height = isUnfolded ? thinTrackHeight : barHeight;
        track.isPart = true;
        most = std::max(most, highestStack(track));
    }
    // On one scale, so that they can be set against each other.
    for (CounterTrack& track : std::span(chart.tracks).subspan(first))
        track.most = most;
}

} // namespace

bool hasGroupsAlike(const SchedulerFacts& facts) {
    return groupFolds(facts, false).size() < facts.groups.size();
}

TrackChart replayTracks(const ReplayReport& report, bool isUnfolded) {
    const Replay& replay = report.replay;
    const std::vector<TimelineSample>& samples = replay.timeline;
    TrackChart chart;
    for (const TimelineSample& sample : samples)
        chart.edges.push_back(static_cast<double>(sample.step + 1));

    std::vector<std::size_t> all(report.facts.groups.size());
    std::iota(all.begin(), all.end(), 0);
    CounterTrack& pool = chart.tracks.emplace_back(blocksTrack(replay, all));
    const Count usable = std::max<Count>(replay.numBlocks, 2) - 1;
    pool.title = "The pool";
    pool.note = counted(usable, "usable block");
    pool.height = poolTrackHeight;
    pool.most = static_cast<double>(usable);
    pool.restLabel = titleOf(BlockStatus::Empty);
    pool.restInk = inkOf(BlockStatus::Empty);
    if (all.size() > 1)
        addGroupTracks(chart, report, isUnfolded);

    chart.tracks.push_back({"Requests",
                            fmt::format("up to {} run", grouped(replay.peakRunning)),
                            CounterTrack::Kind::Levels,
                            thinTrackHeight,
                            {seriesOver(samples, "Running", Ink::Running, &TimelineSample::running),
                             seriesOver(samples, "Waiting", Ink::Waiting, &TimelineSample::waiting)}});
    chart.tracks.push_back({"Hits",
                            hitRateText(report.hitRate()),
                            CounterTrack::Kind::Share,
                            thinTrackHeight,
                            {seriesOver(samples, "Hit", Ink::Hit, &TimelineSample::hitTokens),
                             seriesOver(samples, "prompt tokens", Ink::Rule, &TimelineSample::promptTokens)}});
    chart.tracks.push_back(eventTrack(seriesOver(samples, "Evictions", Ink::Evicted, &TimelineSample::evictions),
                                      grouped(replay.evictions)));
    chart.tracks.push_back(eventTrack(seriesOver(samples, "Preemptions", Ink::Error, &TimelineSample::preemptions),
                                      grouped(replay.preemptions)));
    return chart;
}

TrackChart serverTracks(const ServerWatch& watch) {
    using Reading = ServerWatch::Reading;
    const std::deque<Reading>& readings = watch.readings();
    const ServerState& server = watch.latest().value();
    const auto of = [](std::optional<Count> SchedulerUse::* figure) {
        return [figure](const Reading& reading) { return reading.use.*figure; };
    };
    TrackChart chart{.unit = TrackChart::Unit::Seconds, .edges = {std::max(readings.front().seconds - 1, 0.0)}};
    for (const Reading& reading : readings)
        chart.edges.push_back(std::max(reading.seconds, chart.edges.back()));

    // A share, since the pool may have another size after a restart, or not tell its size at all.
    CounterTrack::Series held{"Held by requests", Ink::Held};
    for (const Reading& reading : readings)
        held.values.push_back(reading.use.usage ? *reading.use.usage * 100 : untoldValue);
    const std::optional<Count> capacity = server.total.capacity;
    chart.tracks.push_back({.title = "The pool",
                            .note = capacity ? counted(*capacity, "usable " + server.unit) : "of a size not told",
                            .height = 2 * poolTrackHeight,
                            .series = {std::move(held)},
                            .most = 100,
                            .restLabel = "Free, cached or not",
                            .restInk = Ink::Funnel,
                            .unit = "%"});
    chart.tracks.push_back({"Requests",
                            "",
                            CounterTrack::Kind::Levels,
                            barHeight,
                            {seriesOver(readings, "Running", Ink::Running, of(&SchedulerUse::running)),
                             seriesOver(readings, "Waiting", Ink::Waiting, of(&SchedulerUse::waiting))}});
    chart.tracks.push_back({"Hits",
                            "",
                            CounterTrack::Kind::Share,
                            barHeight,
                            {seriesOver(readings, "Hit", Ink::Hit, of(&SchedulerUse::hitTokens)),
                             seriesOver(readings, "prompt tokens", Ink::Rule, of(&SchedulerUse::queriedTokens))}});
    chart.tracks.push_back(
        eventTrack(seriesOver(readings, "Preemptions", Ink::Error, of(&SchedulerUse::preemptions)), ""));
    const auto addMishaps = [&](std::string_view title, Ink ink, auto happened) {
        if (const auto count = static_cast<Count>(std::ranges::count_if(readings, happened)); count > 0) {
            const auto times = [&](const Reading& reading) { return happened(reading) ? Count{1} : Count{0}; };
            chart.tracks.push_back(eventTrack(seriesOver(readings, title, ink, times), grouped(count)));
        }
    };
    addMishaps("Restarts", Ink::Text, [](const Reading& reading) { return reading.isRestart; });
    addMishaps("No answer", Ink::Muted, [](const Reading& reading) { return !reading.isAnswered; });
    return chart;
}

} // namespace kvatlas
