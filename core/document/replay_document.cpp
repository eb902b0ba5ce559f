#include "document/replay_document.h"

#include "pipeline/replay/replay_wording.h"
#include "source/workload/workload_fields.h"

#include <numeric>

namespace kvatlas {

void fields(auto& io, Is<OpenedWorkload> auto& source) {
    io("settings", source.settings);
    io("title", source.title);
    io("description", source.description);
    io("remarks", source.remarks);
}

void fields(auto& io, Is<SchedulerFacts::Group> auto& group) {
    io("kind", group.kind);
    io("block_tokens", group.blockTokens);
}

void fields(auto& io, Is<SchedulerFacts> auto& facts) {
    io("groups", facts.groups);
    io("num_blocks", facts.numBlocks);
    io("least_blocks", facts.leastBlocks);
    io("block_bytes", facts.blockBytes);
    io("max_model_len", facts.maxModelLen);
    io("host_tokens", facts.hostTokens);
    io("caches_prefixes", facts.cachesPrefixes);
    io("hit_step_tokens", facts.hitStep);
    io("shortest_hit_tokens", facts.shortestHit);
    io("drops_for_draft", facts.dropsForDraft);
}

void fields(auto& io, Is<HitPoint> auto& point) {
    io("num_blocks", point.numBlocks);
    io("bytes", point.bytes);
    io("hit_tokens", point.hitTokens);
    io("preemptions", point.preemptions);
    io("evictions", point.evictions);
}

void fields(auto& io, Is<HitCurve::Cliff> auto& cliff) {
    io("foot", cliff.foot);
    io("top", cliff.top);
}

void fields(auto& io, Is<HitCurve> auto& curve) {
    io("target_percent", curve.targetPercent);
    io("target", curve.target);
    io("enough", curve.enough);
    io("cliff", curve.cliff);
    io("points", curve.points);
}

void fields(auto& io, Is<Cure> auto& cure) {
    io("title", cure.title);
    io("price", cure.price);
    io("remove", cure.edit.remove);
    io("env", cure.edit.environment);
    io("flags", cure.edit.flags);
    io("hit_tokens", cure.hitTokens);
    io("is_estimate", cure.isEstimate);
}

void fields(auto& io, Is<RejectedRequest> auto& request) {
    io("name", request.name);
    io("prompt_tokens", request.promptTokens);
}

void replayTotalFields(auto& io, Is<Replay> auto& replay) {
    io("prompt_tokens", replay.promptTokens);
    io("hit_tokens", replay.hitTokens);
    io("host_hit_tokens", replay.hostHitTokens);
    io("computed_tokens", replay.computedTokens);
    io("preemptions", replay.preemptions);
    io("evictions", replay.evictions);
    io("peak_blocks", replay.peakBlocks);
    io("peak_running", replay.peakRunning);
    io("mean_running", replay.meanRunning);
    io("steps", replay.steps);
}

void replayReportFields(auto& io, Is<ReplayReport> auto& report) {
    io("best_hit_tokens", report.replay.bestHitTokens);
    io("concurrency", report.replay.concurrency);
    io("num_blocks", report.replay.numBlocks);
    io("longest_prompt", report.longestPrompt);
    io("first_rejected", report.rejected);
    io("cure", report.cure);
    io("workload", report.source);
    io("scheduler", report.facts);
    io("asked_curve", report.extras.searches);
    io("asked_percent", report.extras.targetPercent);
    io("curve", report.curve);
}

namespace json {
namespace {

// What there is one of for each request or sample is saved in columns. `column` takes a key, and a function from an
// item to its number.

void sampleColumns(const auto& column) {
    using Member = std::pair<const char*, Count TimelineSample::*>;
    for (const Member& each :
         {Member{"step", &TimelineSample::step}, Member{"finished", &TimelineSample::finished},
          Member{"running", &TimelineSample::running}, Member{"waiting", &TimelineSample::waiting},
          Member{"evictions", &TimelineSample::evictions}, Member{"preemptions", &TimelineSample::preemptions},
          Member{"prompt_tokens", &TimelineSample::promptTokens}, Member{"hit_tokens", &TimelineSample::hitTokens}})
        column(each.first, [&](auto& sample) -> auto& { return sample.*each.second; });
    column("empty_blocks", [](auto& sample) -> auto& { return sample.blocks.empty; });
}

void censusColumns(const auto& column, std::size_t group) {
    column("held", [&](auto& sample) -> auto& { return sample.blocks.groups.at(group).held; });
    column("shared", [&](auto& sample) -> auto& { return sample.blocks.groups.at(group).shared; });
    column("cached", [&](auto& sample) -> auto& { return sample.blocks.groups.at(group).cached; });
}

void hitColumns(const auto& column, const SchedulerFacts& facts) {
    column("request_hit_tokens", [](auto& request) -> auto& { return request.hitTokens; });
    if (facts.hostTokens > 0)
        column("request_host_hit_tokens", [](auto& request) -> auto& { return request.hostHitTokens; });
}

void outcomeColumns(const auto& column) {
    column("first_step", [](auto& request) -> auto& { return request.firstStep; });
    column("last_step", [](auto& request) -> auto& { return request.lastStep; });
    column("preemptions", [](auto& request) -> auto& { return request.preemptions; });
    for (std::size_t cause = 0; cause < missCauseCount; ++cause)
        column(namesOf(MissCause{}).at(cause), [&](auto& request) -> auto& { return request.missed.at(cause); });
}

template <typename Item>
auto columnWriter(Output& out, const std::vector<Item>& items) {
    return [&out, &items](std::string_view key, const auto& numberOf) {
        Output::array_t column;
        column.reserve(items.size());
        for (const Item& item : items)
            column.emplace_back(numberOf(item));
        out[std::string(key)] = std::move(column);
    };
}

template <typename Item>
auto columnReader(JsonValue in, std::vector<Item>& items) {
    return [in = std::move(in), &items](std::string_view key, const auto& numberOf) {
        const JsonValue column = in[key];
        column.expect(column.isList() && column.value().size() == items.size(), "a list as long as the others");
        for (std::size_t index = 0; index < items.size(); ++index) {
            auto& number = numberOf(items[index]);
            using Number = std::remove_reference_t<decltype(number)>;
            const nlohmann::json& cell = column.value()[index];
            column.expect(cell.is_number_unsigned() &&
                              cell.get<Count>() <= UINT32_MAX * Count{sizeof(Number) > 4 ? UINT32_MAX : 1},
                          "a list of whole numbers");
            number = cell.get<Number>();
        }
    };
}

Output fromOutcomes(const std::vector<RequestOutcome>& requests) {
    Output out = Writer().members;
    outcomeColumns(columnWriter(out, requests));
    Output evicted = Output::array();
    Output steps = Output::array();
    Output evictors = Output::array();
    for (std::size_t index = 0; index < requests.size(); ++index) {
        if (const std::optional<Eviction>& eviction = requests[index].eviction) {
            evicted.push_back(index);
            steps.push_back(eviction->step);
            evictors.push_back(eviction->by);
        }
    }
    out["evictions"] = {{"request", std::move(evicted)}, {"step", std::move(steps)}, {"by", std::move(evictors)}};
    return out;
}

void readOutcomes(const JsonValue& saved, std::vector<RequestOutcome>& requests) {
    outcomeColumns(columnReader(saved, requests));
    const JsonValue evictions = saved["evictions"];
    std::vector<std::pair<Count, Eviction>> rows(evictions["request"].value().size());
    const auto column = columnReader(evictions, rows);
    column("request", [](auto& row) -> auto& { return row.first; });
    column("step", [](auto& row) -> auto& { return row.second.step; });
    column("by", [](auto& row) -> auto& { return row.second.by; });
    for (const auto& [request, eviction] : rows) {
        evictions.expect(request < requests.size() && eviction.by < requests.size(),
                         "naming only requests that it has");
        requests[request].eviction = eviction;
    }
}

void readTimeline(const JsonValue& saved, ReplayReport& report) {
    const std::vector<JsonValue> groups = saved["groups"].items();
    saved["groups"].expect(groups.size() == report.facts.groups.size(), "one for each of the scheduler's");
    constexpr std::size_t mostCells = 1U << 24U;
    const std::size_t samples = saved["step"].value().size();
    saved.expect(samples * groups.size() <= mostCells, "shorter");
    std::vector<TimelineSample>& timeline = report.replay.timeline;
    timeline.assign(samples, {.blocks = {.groups = std::vector<PoolCensus::Group>(groups.size())}});
    sampleColumns(columnReader(saved, timeline));
    for (std::size_t group = 0; group < groups.size(); ++group)
        censusColumns(columnReader(groups[group], timeline), group);
    saved["step"].expect(std::ranges::is_sorted(timeline, {}, &TimelineSample::step), "in order");
}

} // namespace

Output fromReplayTotals(const Replay& replay) {
    Writer out(48);
    out("hit_rate", replay.promptTokens == 0
                        ? 0
                        : static_cast<double>(replay.hitTokens) / static_cast<double>(replay.promptTokens));
    replayTotalFields(out, replay);
    return std::move(out.members);
}

Output fromReplay(const ReplayReport& report) {
    const Replay& replay = report.replay;
    Writer writer;
    Output& out = writer.members = fromReplayTotals(replay);
    writer("requests", replay.requests.size());
    for (std::size_t cause = 0; cause < missCauseCount; ++cause)
        out["missed_tokens"][std::string(namesOf(MissCause{}).at(cause))] = replay.missedTokens.at(cause);
    writer("chief_cause", chiefCause(replay));
    replayReportFields(writer, report);
    Output rejected = Output::array();
    for (std::size_t index = 0; index < replay.requests.size(); ++index) {
        if (replay.requests[index].isRejected)
            rejected.push_back(index);
    }
    out["rejected"] = std::move(rejected);
    hitColumns(columnWriter(out, replay.requests), report.facts);
    const bool keepsOutcomes = report.hasOutcomes && replay.requests.size() <= mostSavedOutcomes;
    out["outcomes"] = keepsOutcomes ? fromOutcomes(replay.requests) : Output();

    Output timeline = Writer().members;
    sampleColumns(columnWriter(timeline, replay.timeline));
    Output& groups = timeline["groups"] = Output::array();
    for (std::size_t group = 0; group < report.facts.groups.size(); ++group)
        censusColumns(columnWriter(groups.emplace_back(), replay.timeline), group);
    out["timeline"] = std::move(timeline);
    return std::move(out);
}

std::shared_ptr<const ReplayReport> toReplay(const JsonValue& saved) {
    ReplayReport report;
    Replay& replay = report.replay;
    replayTotalFields(saved, replay);
    replayReportFields(saved, report);
    report.source.concurrency = replay.concurrency;
    for (std::size_t cause = 0; cause < missCauseCount; ++cause)
        saved["missed_tokens"](namesOf(MissCause{}).at(cause), replay.missedTokens.at(cause));
    saved["missed_tokens"].expect(std::accumulate(replay.missedTokens.begin(), replay.missedTokens.end(),
                                                  replay.hitTokens, checkedAdd) == replay.promptTokens,
                                  "what the hits leave of prompt_tokens");
    saved["best_hit_tokens"].expect(replay.bestHitTokens <= replay.promptTokens, "within prompt_tokens");
    saved["curve"].expect(!report.curve || !report.curve->points.empty(), "one that has points");

    replay.requests.resize(saved["request_hit_tokens"].value().size());
    hitColumns(columnReader(saved, replay.requests), report.facts);
    for (const Count index : saved["rejected"].as<std::vector<Count>>()) {
        saved["rejected"].expect(index < replay.requests.size(), "naming only requests that it has");
        replay.rejected += std::exchange(replay.requests[index].isRejected, true) ? 0 : 1;
    }
    report.hasOutcomes = saved["outcomes"].isPresent();
    if (report.hasOutcomes)
        readOutcomes(saved["outcomes"], replay.requests);
    readTimeline(saved["timeline"], report);
    return std::make_shared<const ReplayReport>(std::move(report));
}

} // namespace json
} // namespace kvatlas
