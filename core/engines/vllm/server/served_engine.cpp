#include "base/json_value.h"
#include "base/json_word.h"
#include "base/scan.h"
#include "engines/vllm/args/argparse/flag_table.h"
#include "engines/vllm/log/told_origin.h"
#include "engines/vllm/server/served_settings.h"
#include "engines/vllm/version.h"
#include "plan/family/flag_file.h"

#include <array>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// Fields that are no flags, and a change that every release with the field has.
constexpr auto datingFields = std::to_array<std::pair<const char*, Change>>({
    {"kv_cache_size_tokens", Change::TokensFromConcurrency},
    {"sliding_window_cache_dtype", Change::CacheRecipes},
});

/// The oldest of those that know the most of the cache's fields.
const Version& versionWithCacheFields(const ShownConfig& config) {
    const Version* best = nullptr;
    Count most = 0;
    for (const Version& version : listedVersions()) {
        Count known = 0;
        for (const auto& field : memberOrNull(config.sections, "cache_config").items()) {
            const auto lifetime = flagTable().lifetimes.find(dashedFlag(field.key()));
            known += lifetime != flagTable().lifetimes.end() && lifetime->second.covers(version.release) ? 1 : 0;
        }
        for (const auto& [field, change] : datingFields)
            known += config.shows("cache_config", field) && version.has(change) ? 1 : 0;
        if (version.isForGpus() && known >= most) {
            best = &version;
            most = known;
        }
    }
    return *best;
}

/// get_env_info in collect_env.py has a line for each: "GPU 0: NVIDIA H100 80GB HBM3". Empty if they differ.
std::string servedDevice(const ShownConfig& config) {
    const nlohmann::json& models = memberOrNull(config.system, "nvidia_gpu_models");
    const std::string text = models.is_string() ? models.get<std::string>() : "";
    std::set<std::string_view> names;
    for (const std::string_view line : scan::split(text, '\n')) {
        if (line.starts_with("GPU ") || !scan::holds(text, "\n"))
            names.insert(line.starts_with("GPU ") ? scan::after(line, ": ") : line);
    }
    return names.size() == 1 ? std::string(names.begin()->substr(0, 100)) : "";
}

/// As vLLM names it; empty if the server does not tell. PyTorch calls a ROCm device "cuda" too.
std::string servedPlatform(const ShownConfig& config, std::string_view version) {
    const nlohmann::json& hip = memberOrNull(config.system, "hip_compiled_version");
    const nlohmann::json& shown = config.at("device_config", "device");
    const std::string device = shown.is_string()             ? servedVersion(wordOf(shown))
                               : scan::holds(version, "cpu") ? "cpu"
                                                             : "";
    if (scan::isAmong(device, {"", "cuda"}) && hip.is_string() && hip != "N/A")
        return "rocm";
    return device == "npu" ? "ascend" : device;
}

} // namespace

void takeServedEngine(ServedRun& run, const ShownConfig& config, const std::string& namedEngine) {
    Scenario& scenario = run.launch.scenario;
    const std::string platform = servedPlatform(config, run.state.version.value_or(""));
    const ToldRelease told(platform, run.state.version.value_or(""));
    const bool isPlugin = told.line != "vllm";
    // Only /server_info tells a plugin from vLLM itself.
    const bool namesPlugin = platform.empty() && !namedEngine.empty() && !findVersion(namedEngine).isForGpus();
    run.launch.statesEngine = told.isCertain() && !namesPlugin;
    if (run.launch.statesEngine) {
        scenario.engine = told.engine.value();
    } else if (!namedEngine.empty() && (platform.empty() || namedEngine.starts_with(told.line))) {
        scenario.engine = namedEngine;
    } else {
        scenario.engine = told.engine.value_or(isPlugin ? told.line : versionWithCacheFields(config).name);
        scenario.addCaveat(
            fmt::format("{}, so the rules of {} are assumed{}. --engine names another release.",
                        told.version.empty() ? "The metrics do not name their release"
                        : isPlugin ? fmt::format("The server names vLLM {} but not its plugin's release", told.version)
                                   : fmt::format("The server runs vLLM {}, which is no known release", told.version),
                        findVersion(scenario.engine).name,
                        told.engine || isPlugin ? "" : ", the oldest that has the settings which it shows"));
    }
    takeToldPlatform(run.launch, told, platform, "The server runs on");
    if (!isPlugin && run.launch.foreignPlatform.empty())
        run.device = servedDevice(config);
}

} // namespace kvatlas::vllm
