#include "engines/vllm/server/served_use.h"

#include "base/errors.h"
#include "base/text.h"
#include "model/model_spec.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

using EngineValues = std::map<std::string, double>;

EngineValues valuesByEngine(const Metrics& metrics, std::initializer_list<std::string_view> names) {
    EngineValues values;
    for (const MetricSample* sample : metrics.named(names))
        values[sample->label("engine")] += sample->value;
    return values;
}

/// The count in each engine's own series.
std::map<std::string, Count> labelledBlocks(const Metrics& metrics) {
    std::map<std::string, Count> blocks;
    for (const MetricSample* sample : metrics.named({cacheConfigMetric})) {
        const Count count = parseCount(sample->label("num_gpu_blocks")).value_or(0);
        if (count > 0 && !blocks.emplace(sample->label("engine"), count).second)
            throw InputError("has the metrics of several servers, or of several starts of one; open one of them");
    }
    return blocks;
}

void addServedFigure(ServedRun& run, Logged name, std::optional<double> value) {
    if (value)
        run.log.figures.push_back({name, *value});
}

/// Returns the blocks of each engine, where they are known.
std::map<std::string, Count> takeServedPool(ServedRun& run, const ShownConfig& config, const Metrics& metrics) {
    Scenario& scenario = run.launch.scenario;
    const std::vector<std::string> engines = schedulerNames(metrics, "engine");
    std::map<std::string, Count> blocks = labelledBlocks(metrics);
    const std::optional<Count> shown = config.count("cache_config", "num_gpu_blocks");
    if (!shown) {
        scenario.addCaveat("The server does not report num_gpu_blocks, as happens with several API servers in some "
                           "releases, so the pool is estimated. Its start-up log has the count.");
        return {};
    }
    Count least = *shown;
    const bool areAlike = std::ranges::all_of(blocks, [&](const auto& each) { return each.second == *shown; });
    const Count sharing =
        metrics.samples.empty() ? config.count("parallel_config", "data_parallel_size").value_or(1) : engines.size();
    const std::optional<Count> tokens = config.count("cache_config", "kv_cache_size_tokens");
    // The Rust front end, which alone writes OpenMetrics, shows each engine's own. So does one whose tokens fill them.
    const bool areOwn =
        metrics.isOpenMetrics || (tokens && *tokens % *shown == 0 &&
                                  *tokens / *shown == config.count("cache_config", "effective_attention_block_size"));
    // _apply_ready_response in v1/engine/core_client.py adds up its engines' blocks, and each one's series shows that
    // sum.
    if (sharing > 1 && areAlike && !areOwn) {
        least = *shown / sharing;
        for (const std::string& engine : engines)
            blocks[engine] = least;
        scenario.addRemark(fmt::format("The server gives only the sum of its {} engines' blocks, {}, so each is taken "
                                       "to have {}.",
                                       sharing, grouped(*shown), grouped(least)));
    } else if (!areAlike) {
        least = std::ranges::min_element(blocks, {}, [](const auto& each) { return each.second; })->second;
        scenario.addRemark("The server's data-parallel engines differ; this is the one with the fewest blocks.");
    }
    if (least < 1 || least > maxTokens)
        throw InputError(fmt::format("tells of {}, which no pool has", counted(least, "block")));
    addServedFigure(run, Logged::Blocks, static_cast<double>(least));

    // The tokens and the concurrency are of one engine, which need not be the one that is planned.
    const nlohmann::json& concurrency = config.at("cache_config", "kv_cache_max_concurrency");
    if (tokens && (sharing == 1 || (areAlike && areOwn))) {
        addServedFigure(run, Logged::Tokens, static_cast<double>(*tokens));
        if (concurrency.is_number() && concurrency >= 0 && concurrency <= 0x1p53)
            addServedFigure(run, Logged::Concurrency, parseFinite(fmt::format("{:.2f}", concurrency.get<double>())));
    }
    return blocks;
}

} // namespace

void takeServedUse(ServedRun& run, const ShownConfig& config, const Metrics& metrics) {
    const std::map<std::string, Count> blocks = takeServedPool(run, config, metrics);
    // PrometheusStatLogger in v1/metrics/loggers.py. The names with gpu_ are the earlier ones.
    const EngineValues usage = valuesByEngine(metrics, {"kv_cache_usage_perc", "gpu_cache_usage_perc"});
    const EngineValues running = valuesByEngine(metrics, {"num_requests_running"});
    const EngineValues waiting = valuesByEngine(metrics, {"num_requests_waiting"});
    const EngineValues preemptions = valuesByEngine(metrics, {"num_preemptions_total"});
    const EngineValues queries =
        valuesByEngine(metrics, {"prefix_cache_queries_total", "gpu_prefix_cache_queries_total"});
    const EngineValues hits = valuesByEngine(metrics, {"prefix_cache_hits_total", "gpu_prefix_cache_hits_total"});
    const EngineValues rates = valuesByEngine(metrics, {"gpu_prefix_cache_hit_rate"});
    run.state.unit = "block";
    for (const std::string& engine : schedulerNames(metrics, "engine")) {
        const auto in = [&](const EngineValues& values) {
            return values.contains(engine) ? std::optional(values.at(engine)) : std::nullopt;
        };
        SchedulerUse use{.name = engine,
                         .usage = in(usage),
                         .running = metricCount(in(running)),
                         .waiting = metricCount(in(waiting)),
                         .hitRate = in(queries) > 0.0 && in(hits) ? *in(hits) / *in(queries) : in(rates),
                         .preemptions = metricCount(in(preemptions))};
        // The earlier series counted blocks at first, so only their ratio is sure.
        if (metrics.has("prefix_cache_queries_total")) {
            use.queriedTokens = metricCount(in(queries));
            use.hitTokens = metricCount(in(hits));
        }
        // BlockPool.get_usage in v1/core/block_pool.py leaves out the null block.
        if (blocks.contains(engine))
            use.capacity = blocks.at(engine) - 1;
        run.state.schedulers.push_back(std::move(use));
    }
    const auto isAsleep = [](const MetricSample* state) {
        return state->label("sleep_state") == "awake" && state->value == 0;
    };
    if (std::ranges::any_of(metrics.named({"engine_sleep_state"}), isAsleep))
        run.launch.scenario.addCaveat("The server is asleep, so this cache is not allocated until it wakes up.");
}

} // namespace kvatlas::vllm
