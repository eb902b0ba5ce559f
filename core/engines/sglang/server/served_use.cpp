#include "engines/sglang/server/served_use.h"

namespace kvatlas::sglang {
namespace {

using RankValues = std::map<std::string, double>;

/// The tensor-parallel ranks of one scheduler repeat its figures, and a series with a priority is part of a total.
RankValues valuesByDataRank(const Metrics& metrics, std::initializer_list<std::string_view> names) {
    RankValues values;
    for (const MetricSample* sample : metrics.named(names)) {
        if (!sample->label("priority").empty())
            continue;
        double& value = values.try_emplace(sample->label("dp_rank"), sample->value).first->second;
        value = std::max(value, sample->value);
    }
    return values;
}

std::optional<Count> sumOfSeries(const Metrics& metrics, std::string_view name) {
    std::optional<double> sum;
    for (const MetricSample* sample : metrics.named({name}))
        sum = sum.value_or(0) + sample->value;
    return metricCount(sum);
}

} // namespace

// SchedulerMetricsCollector and TokenizerMetricsCollector in observability/metrics_collector.py
ServerState readServedUse(const Metrics& metrics, Count tokens) {
    ServerState state{.unit = "token"};
    const RankValues capacities = valuesByDataRank(metrics, {"max_total_num_tokens"});
    // Of the full-attention pool.
    const RankValues held = valuesByDataRank(metrics, {"kv_used_tokens", "num_used_tokens"});
    const RankValues running = valuesByDataRank(metrics, {"num_running_reqs"});
    const RankValues waiting = valuesByDataRank(metrics, {"num_queue_reqs"});
    const RankValues retracted = valuesByDataRank(metrics, {"num_retracted_requests_total"});
    for (const std::string& rank : schedulerNames(metrics, "dp_rank")) {
        const auto in = [&](const RankValues& values) {
            return values.contains(rank) ? metricCount(values.at(rank)) : std::nullopt;
        };
        state.schedulers.push_back({.name = rank,
                                    .capacity = in(capacities).value_or(tokens),
                                    .held = in(held),
                                    .running = in(running),
                                    .waiting = in(waiting),
                                    .preemptions = in(retracted)});
    }
    // The tokenizer counts these for all ranks, as requests finish. A counter shows only once it has counted.
    state.total.queriedTokens = sumOfSeries(metrics, "prompt_tokens_total");
    if (state.total.queriedTokens)
        state.total.hitTokens = sumOfSeries(metrics, "cached_tokens_total").value_or(0);
    return state;
}

} // namespace kvatlas::sglang
