#include "engines/vllm/log/settings.h"

#include "base/json_word.h"
#include "base/python_repr.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "engines/vllm/args/argparse/serve_line.h"
#include "engines/vllm/args/engine_args.h"
#include "engines/vllm/backends/registry.h"
#include "engines/vllm/flags/kept_flags.h"
#include "engines/vllm/flags/keyed_flags.h"
#include "engines/vllm/log/choices.h"
#include "engines/vllm/log/origin.h"
#include "engines/vllm/version.h"
#include "plan/family/log_values.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

/// Of the last such line; empty if there is none.
std::string lastValue(const std::vector<LogLine>& lines, LogTopic topic, std::size_t index = 0) {
    const LogLine* line = lastAbout(lines, topic);
    return line != nullptr ? line->values[index] : "";
}

/// A log prints whole objects, of which few members were ever typed.
nlohmann::json asTypedValue(const std::string& key, nlohmann::json value) {
    if (!value.is_object() || scan::isAmong(key, {"hf_overrides", "rope_scaling", "additional_config"}))
        return value;
    nlohmann::json kept = nlohmann::json::object();
    for (const auto& member : value.items()) {
        const std::string& name = member.key();
        bool matters = !name.starts_with('_') && !scan::isAmong(name, {"engine_id", "kv_ip", "kv_port"});
        if (key == "compilation_config")
            matters = name == "cudagraph_mode";
        else if (key == "attention_config")
            matters = name == "backend" || name == "flash_attn_version" || member.value() == true;
        if (matters && !member.value().empty())
            kept[name] = member.value();
    }
    return kept.empty() ? nlohmann::json() : kept;
}

/// Only of one that touches the cache in the releases that have it.
void noteLackedFlag(Scenario& scenario, const std::string& key, const std::vector<std::string>& words) {
    for (const Version& other : listedVersions()) {
        if (!flagsRejectedBy(words, other.name).empty())
            continue;
        if (parseArgs(words, {}, other).skippedFlags.empty())
            scenario.addCaveat(fmt::format("The log's {} is left out, as {} has no such flag or value.", key,
                                           findVersion(scenario.engine).name));
        return;
    }
}

/// Those that do not touch the cache are dropped, and keys and tokens with them.
void addLoggedFlag(Scenario& scenario, const std::string& key, const nlohmann::json& value) {
    if (scan::isAmong(key, {"model", "model_tag", "config"}) || key.size() > 80)
        return;
    if (const std::optional<std::string> unknown = unknownFlagOf(key, findVersion(scenario.engine)))
        scenario.flags.push_back(*unknown);
    if (namesSecret(key) || !isServeKey(key))
        return;
    const std::vector<std::string> words = withoutSecrets(flagWords(key, asTypedValue(key, value)));
    try {
        // The run got past its parser, if it had one: the keys of an LLM(...) call need not be flags.
        if (!flagsRejectedBy(words, scenario.engine).empty())
            noteLackedFlag(scenario, key, words);
        else if (key == "revision" || parseArgs(words, {}, findVersion(scenario.engine)).skippedFlags.empty())
            std::ranges::move(keptFlags(words), std::back_inserter(scenario.flags));
    } catch (const InputError& error) {
        scenario.addCaveat(fmt::format("The log's {} is left out: {:.300}.", key, error.what()));
    }
}

/// What the engine's own line tells of the flags. It prints settled values, so only those are taken that a flag alone
/// would have set, or that do no harm as flags.
nlohmann::json settingsInConfig(const nlohmann::json& config) {
    nlohmann::json settings = nlohmann::json::object();
    for (const char* key :
         {"tensor_parallel_size", "pipeline_parallel_size", "kv_cache_dtype", "revision", "enable_prefix_caching"}) {
        if (config.contains(key))
            settings[key] = config[key];
    }
    for (const char* key : {"data_parallel_size", "decode_context_parallel_size", "enforce_eager"}) {
        if (config.contains(key) && config[key] != 1 && config[key] != false)
            settings[key] = config[key];
    }
    if (config.contains("dtype"))
        settings["dtype"] = scan::after(wordOf(config["dtype"]), "torch.");
    if (config.contains("max_seq_len"))
        settings["max_model_len"] = config["max_seq_len"];
    return settings;
}

std::optional<double> loggedLength(const std::vector<LogLine>& lines) {
    for (const LogTopic topic : {LogTopic::Concurrency, LogTopic::TooLong, LogTopic::V0TooLong, LogTopic::Length}) {
        if (const std::optional<double> length = loggedNumber(lastValue(lines, topic)))
            return length;
    }
    return loggedNumber(scan::after(lastValue(lines, LogTopic::CacheSize, 1), "concurrency for "));
}

/// Of an early release's list of all its arguments, those that size the cache and that its config line lacks.
nlohmann::json settingsAmongAll(const std::vector<LogLine>& lines) {
    bool isWhole = false;
    const nlohmann::json all =
        readPythonRepr(fmt::format("({} gpu_memory_utilization={}", lastValue(lines, LogTopic::AllArguments),
                                   lastValue(lines, LogTopic::AllArguments, 1)),
                       isWhole);
    nlohmann::json settings = nlohmann::json::object();
    for (const char* key : {"gpu_memory_utilization", "block_size", "max_num_seqs", "num_gpu_blocks_override"}) {
        if (all.contains(key) && all[key].is_number())
            settings[key] = all[key];
    }
    return settings;
}

/// What other lines show of settings that the arguments leave to the card, the platform or the V0 engine.
nlohmann::json impliedSettings(const std::vector<LogLine>& lines, const LoggedLaunch& launch) {
    nlohmann::json settings = nlohmann::json::object();
    const Version version = findVersion(launch.scenario.engine);
    if (const std::optional<double> requests = loggedNumber(lastValue(lines, LogTopic::FewStateBlocks));
        requests >= 1.0)
        settings["max_num_seqs"] = static_cast<Count>(*requests);
    if (tellsOf(lines, LogTopic::V0Blocks))
        settings["disable_hybrid_kv_cache_manager"] = true;
    // A TPU's worker forces a count of its own.
    const std::optional<double> forced = loggedNumber(lastValue(lines, LogTopic::ForcedBlocks, 1));
    if (!launch.statesFlags && version.isForGpus() && forced >= 1.0 &&
        loggedNumber(lastValue(lines, LogTopic::ForcedBlocks)) > 0.0)
        settings["num_gpu_blocks_override"] = static_cast<Count>(*forced);
    if (!launch.foreignPlatform.empty())
        settings["enable_extensible_kv_cache"] = false;
    // check_and_update_config in platforms/cpu.py
    if (launch.foreignPlatform == "cpu") {
        settings["async_scheduling"] = false;
        if (!version.has(Change::LargerDefaultBlock))
            settings["block_size"] = 128;
    }
    return settings;
}

/// What to try if the figures differ from ours. A known release on a known platform leaves only its variables open.
std::vector<LoggedChoice> guessesFor(const std::vector<LogLine>& lines, const LoggedLaunch& launch,
                                     const nlohmann::json& stated) {
    const Version version = findVersion(launch.scenario.engine);
    const bool hasOwnBackend = std::ranges::any_of(lines, [](const LogLine& line) {
        const std::optional<std::string> name = selectedBackendIn(line);
        return name && !isModelledBackend(*name);
    });
    const bool isAsked =
        stated.contains("attention_backend") && !isModelledBackend(wordOf(stated["attention_backend"]));
    if (launch.statesEngine && version.hasKnownParser && launch.foreignPlatform.empty() && !hasOwnBackend && !isAsked)
        return {};
    std::vector<LoggedChoice> guesses;
    if (!stated.contains("block_size")) {
        if (const std::optional<double> size = loggedNumber(lastValue(lines, LogTopic::BlockSize)); size >= 1.0)
            guesses.push_back({"--block-size", std::to_string(static_cast<Count>(*size))});
        for (const char* size : {"128", "64", "32", "16"})
            guesses.push_back({"--block-size", size});
    }
    if (!stated.contains("async_scheduling"))
        guesses.push_back({"--no-async-scheduling", ""});
    if (!stated.contains("disable_hybrid_kv_cache_manager"))
        guesses.push_back({"--disable-hybrid-kv-cache-manager", ""});
    return guesses;
}

} // namespace

LoggedLaunch readLogSettings(const std::vector<LogLine>& lines, const std::string& namedEngine) {
    LoggedLaunch launch;
    Scenario& scenario = launch.scenario;
    bool isWhole = false;
    const LogTopic configLine = tellsOf(lines, LogTopic::Config) ? LogTopic::Config : LogTopic::CrashConfig;
    const nlohmann::json config = readPythonRepr(fmt::format("({}", lastValue(lines, configLine, 1)), isWhole);
    const nlohmann::json arguments = readPythonRepr(lastValue(lines, LogTopic::Arguments), isWhole);
    launch.statesFlags = isWhole && arguments.is_object();
    const std::string version = lastValue(lines, configLine);
    takeLoggedEngine(launch, lines, version.empty() ? lastValue(lines, LogTopic::Version) : version,
                     platformInLog(lines, config.contains("device_config") ? wordOf(config["device_config"]) : ""),
                     namedEngine);

    nlohmann::json settings = launch.statesFlags ? nlohmann::json::object() : settingsInConfig(config);
    settings.update(settingsAmongAll(lines));
    if (arguments.is_object())
        settings.update(arguments);
    if (const std::optional<double> length = loggedLength(lines); length >= 1.0 && !launch.statesFlags)
        settings.emplace("max_model_len", static_cast<Count>(*length));
    launch.guesses = guessesFor(lines, launch, settings);
    const nlohmann::json implied = impliedSettings(lines, launch);
    for (const auto& setting : implied.items()) {
        if (flagsRejectedBy(flagWords(setting.key(), setting.value()), scenario.engine).empty())
            settings.emplace(setting.key(), setting.value());
    }
    for (const auto& setting : settings.items())
        addLoggedFlag(scenario, setting.key(), setting.value());
    // A fork's own cache format has been left out. It is likelier quantised than not.
    if (settings.contains("kv_cache_dtype") && settings["kv_cache_dtype"].is_string() &&
        settings["kv_cache_dtype"] != "auto" && std::ranges::count(scenario.flags, "--kv-cache-dtype") == 0) {
        scenario.flags.insert(scenario.flags.end(), {"--kv-cache-dtype", "fp8"});
        launch.ownCacheFormat = withoutSecrets(wordOf(settings["kv_cache_dtype"]).substr(0, 80));
        scenario.addCaveat("kvatlas substitutes another --kv-cache-dtype for the run's, so its counts hold but the "
                           "sizes in bytes are estimates.");
        launch.guesses.push_back({"--kv-cache-dtype", "auto"});
    }
    if (!launch.statesFlags)
        scenario.addRemark(
            "The log has no complete \"non-default args\" line, so flags given beside it count as the run's.");
    for (const nlohmann::json* named : {&config, &arguments}) {
        for (const char* key : {"model", "model_tag"}) {
            if (named->contains(key) && (*named)[key].is_string())
                launch.model = (*named)[key];
        }
    }
    return launch;
}

} // namespace kvatlas::vllm
