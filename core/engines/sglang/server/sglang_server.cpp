#include "engines/sglang/server/sglang_server.h"

#include "base/errors.h"
#include "base/json_value.h"
#include "base/scan.h"
#include "engines/sglang/log/resolved.h"
#include "engines/sglang/log/settings.h"
#include "engines/sglang/server/served_use.h"
#include "engines/sglang/version.h"
#include "plan/family/flag_file.h"
#include "plan/family/log_values.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

std::optional<double> servedNumber(const nlohmann::json& object, std::string_view key) {
    const nlohmann::json& value = memberOrNull(object, key);
    return value.is_number() && value > 0 && value <= 0x1p53 ? std::optional(value.get<double>()) : std::nullopt;
}

/// Of the rank that has the least.
std::optional<double> leastOfSeries(const Metrics& metrics, std::string_view name) {
    std::optional<double> least;
    for (const MetricSample* sample : metrics.named({name})) {
        if (sample->value > 0 && sample->value <= 0x1p53)
            least = std::min(least.value_or(sample->value), sample->value);
    }
    return least;
}

/// Of the replica with the fewest tokens: get_internal_state in managers/scheduler_components. Null if there is none.
nlohmann::json poorestState(const nlohmann::json& info) {
    const nlohmann::json& states = memberOrNull(info, "internal_states");
    if (!states.is_array() || states.empty())
        return {};
    return *std::min_element(states.begin(), states.end(), [](const auto& one, const auto& other) {
        return servedNumber(memberOrNull(one, "memory_usage"), "token_capacity") <
               servedNumber(memberOrNull(other, "memory_usage"), "token_capacity");
    });
}

/// Returns the tokens of the pool.
Count takeServedFigures(StartupLog& log, const LoggedArgs& args, const Metrics& metrics) {
    const nlohmann::json state = poorestState(args.fields);
    const nlohmann::json& memory = memberOrNull(state, "memory_usage");
    const auto either = [&](std::string_view key, std::string_view series) {
        const std::optional<double> shown = servedNumber(memory, key);
        return shown ? shown : leastOfSeries(metrics, series);
    };
    const auto add = [&](Logged name, std::optional<double> value) {
        if (value)
            log.figures.push_back({name, *value});
    };
    std::optional<double> tokens = either("token_capacity", "max_total_num_tokens");
    tokens = tokens ? tokens : servedNumber(args.fields, "max_total_num_tokens");
    if (!tokens) {
        throw InputError("is SGLang, but tells the size of its pool neither at /server_info nor at /metrics; give the "
                         "address of a worker and not of a router, or open its start-up log");
    }
    const std::optional<double> window = either("token_capacity_swa", "max_total_num_tokens_swa");
    add(Logged::Tokens, tokens);
    add(Logged::WindowTokens, window);
    add(Logged::StateSlots, servedNumber(state, "max_mamba_cache_size"));
    add(Logged::RunningRequests, servedNumber(state, "effective_max_running_requests_per_dp"));
    // With a window pool or an arena, the size is that of all pools together.
    if (!window && args.word("enable_unified_memory") != "true" && metrics.valuesOf("pp_rank").size() <= 1)
        add(Logged::KvGib, either("kvcache", "kv_cache_memory_usage_gb"));
    if (const std::optional<Bytes> weights = loggedSize(either("weight", "weight_memory_usage_gb")))
        log.ranks.push_back({{.weights = weights}});
    log.isBudgetImplied = true;
    return metricCount(tokens).value();
}

void takeServedRelease(ServedRun& run, const std::string& namedEngine) {
    Scenario& scenario = run.launch.scenario;
    const std::string version = run.state.version.value_or("");
    const std::optional<std::string> told = engineNamed(version);
    run.launch.statesEngine = told.has_value();
    scenario.engine = told.value_or(namedEngine.empty() ? listedVersions().front().name : namedEngine);
    if (!told && namedEngine.empty()) {
        scenario.addCaveat(
            fmt::format("{}, so the rules of {} are assumed. --engine names another release.",
                        version.empty() ? "The metrics do not name their release"
                                        : fmt::format("The server runs SGLang {}, whose rules are not known", version),
                        scenario.engine));
    }
}

/// Without /server_info. Every rank of this node has a series of the pool's size, under its own numbers.
void takeSettingsOfMetrics(ServedRun& run, const ServerAnswers& answers) {
    const Metrics& metrics = answers.metrics;
    const auto take = [&](std::string_view field, std::optional<Count> value, bool isWeighty) {
        if (value) {
            run.log.choices->resolved.push_back({dashedFlag(field), std::to_string(*value)});
            run.state.told.push_back(run.log.choices->resolved.back());
        } else {
            run.state.untold.push_back(
                {dashedFlag(field), isWeighty, scan::isAmong(field, {"tp_size", "kv_cache_dtype"})});
        }
    };
    const auto ranks = [&](std::string_view label) {
        const std::size_t count = metrics.valuesOf(label).size();
        return count > 1 ? std::optional<Count>(count) : std::nullopt;
    };
    // Attention-DP ranks divide one set of TP ranks, and each replica counts its own from 0.
    const bool areReplicas = std::ranges::any_of(metrics.samples, [](const MetricSample& sample) {
        return sample.label("tp_rank") == "0" && !scan::isAmong(sample.label("dp_rank"), {"", "0"});
    });
    run.log.choices.emplace();
    // Earlier releases have no such series, and only the first rank of each scheduler has any other.
    const bool showsAllRanks = metrics.has("page_size");
    take("tp_size", showsAllRanks ? ranks("tp_rank") : std::nullopt, true);
    take("pp_size", ranks("pp_rank"), false);
    if (ranks("dp_rank"))
        take(areReplicas ? "dp_size" : "attn_dp_size", ranks("dp_rank"), true);
    take("kv_cache_dtype", std::nullopt, true);
    run.log.choices->resolved.push_back({"SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN", "1"});
    const std::optional<Count> listed = answers.model ? answers.model->maxLength : std::nullopt;
    take("context_length", listed ? listed : metricCount(leastOfSeries(metrics, "context_len")), true);
    take("page_size", metricCount(leastOfSeries(metrics, "page_size")), false);
    take("max_running_requests", std::nullopt, false);
    run.state.isOpen = true;
}

} // namespace

std::string_view SglangServer::ownMetric(std::string_view name) const {
    return name.starts_with("sglang:") || name.starts_with("sglang_") ? name.substr(std::size("sglang:") - 1) : "";
}

ServedRun SglangServer::read(const ServerAnswers& answers, const std::string& namedEngine) const {
    std::optional<JsonDocument> info = answers.ask("/server_info");
    info = info ? info : answers.ask("/get_server_info");
    const LoggedArgs args = info ? argsOfFields(*info->values, true) : LoggedArgs();
    ServedRun run;
    run.state = readServedUse(answers.metrics, takeServedFigures(run.log, args, answers.metrics));
    if (const std::string version = servedVersion(args.word("version")); !version.empty())
        run.state.version = version;
    takeServedRelease(run, namedEngine);
    if (answers.metrics.samples.empty())
        run.launch.scenario.addRemark("SGLang tells what is in use only if it is started with --enable-metrics.");
    if (!args.isWhole) {
        takeSettingsOfMetrics(run, answers);
        return run;
    }
    const std::string device = showsRocm(args) ? "ROCm" : servedVersion(args.word("device"));
    if (!device.empty() && device != "cuda") {
        throw InputError(fmt::format("is SGLang on {}, and kvatlas models SGLang on CUDA alone; give the model and "
                                     "--engine sglang to see its pools on an NVIDIA card",
                                     device));
    }
    run.launch.model = args.word("model_path");
    run.launch.draftFlagPrefix = "--speculative-";
    addGivenFlags(run.launch.scenario, args);
    run.log.ownCacheFormat = ownCacheFormatIn(args, run.launch.scenario.engine);
    run.log.choices = readLogChoices(args, {});
    run.log.choices->resolved.insert(run.log.choices->resolved.begin(),
                                     {"SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN", "1"});
    return run;
}

} // namespace kvatlas::sglang
