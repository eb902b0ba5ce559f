#include "engines/vllm/log/origin.h"

#include "base/scan.h"
#include "engines/vllm/flags/vllm_launcher.h"
#include "engines/vllm/log/told_origin.h"
#include "engines/vllm/version.h"
#include "plan/family/log_values.h"
#include "plan/family/releases.h"

#include <array>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// By the line's form, or by the file that printed it. Empty if it tells none.
std::string_view platformOfLine(const LogLine& line) {
    static constexpr auto files = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"[cuda.py:", "cuda"},
        {"[rocm.py", "rocm"},
        {"tpu_worker", "tpu"},
        {"[tpu_platform.py", "tpu"},
        {"worker_v1.py", "ascend"},
        {"model_runner_v1.py", "ascend"},
        {"[cpu_worker.py", "cpu"},
        {"[xpu.py", "xpu"},
    });
    const auto* file =
        std::ranges::find_if(files, [&](const auto& each) { return scan::holds(line.prefix, each.first); });
    const std::string_view platform = !line.platform.empty() ? line.platform : file != files.end() ? file->second : "";
    // Models import the modules of both, which then warn of what they do not find.
    if (line.topic == LogTopic::Ignored ||
        (scan::isAmong(platform, {"cuda", "rocm"}) && scan::holds(line.prefix, "WARN")))
        return "";
    if (line.topic == LogTopic::Backend || line.topic == LogTopic::BackendRow) {
        const std::string name = scan::uppered(line.values[line.topic == LogTopic::Backend ? 0 : 2]);
        if (scan::holds(name, "ROCM") || scan::holds(name, "AITER"))
            return "rocm";
        if (name.starts_with("CPU_ATTN"))
            return "cpu";
        if (scan::holds(name, "FLASHINFER"))
            return "cuda";
    }
    return line.topic == LogTopic::Exception && line.values[0].starts_with("HIP error") ? "rocm" : platform;
}

/// AMD's cards report their whole memory, to a size that none of NVIDIA's does.
bool hasTotalOfAmdCard(std::span<const LogLine> lines) {
    return std::ranges::any_of(lines, [](const LogLine& line) {
        const std::optional<Bytes> total =
            loggedSize(line.topic == LogTopic::Summary       ? loggedNumber(scan::after(line.values[0], "/"))
                       : line.topic == LogTopic::DeviceInUse ? loggedNumber(line.values[1])
                                                             : std::nullopt);
        return total && std::ranges::any_of(accelerators(), [&](const Accelerator& card) {
                   return card.platform == Platform::Rocm && card.memory > GiB * 30 &&
                          card.memory.distanceTo(*total) < MiB * 16;
               });
    });
}

/// How many of the log's habits go against that release. A fork changes its number long before it changes these.
int habitsAgainst(const Version& version, std::span<const LogLine> lines) {
    const auto shows = [&](const auto& test) { return std::ranges::any_of(lines, test); };
    const auto hasPrefix = [&](std::string_view part) {
        return shows([&](const LogLine& line) { return scan::holds(line.prefix, part); });
    };
    const auto logsArgumentsIn = [&](std::string_view file) {
        return shows(
            [&](const auto& line) { return line.topic == LogTopic::Arguments && scan::holds(line.prefix, file); });
    };
    const bool isParallel = shows([](const LogLine& line) {
        return line.topic == LogTopic::Config && scan::holds(line.values[1], "data_parallel_size=") &&
               !scan::holds(line.values[1], "data_parallel_size=1,");
    });
    const bool isBeforeAll =
        logsArgumentsIn("[cli_args.py") || tellsOf(lines, LogTopic::V0Blocks, LogTopic::AllArguments);
    const bool hasOneLine = shows([](const LogLine& line) {
        return line.topic == LogTopic::CacheSize && scan::holds(line.values[1], "Maximum concurrency");
    });
    const std::array against = {
        isBeforeAll && version.has(Change::WholeModelGroups),
        version.has(Change::LoneEngineUnnumbered) ? hasPrefix("EngineCore_DP0") && !hasPrefix("_DP1") && !isParallel
                                                  : hasPrefix("(EngineCore pid="),
        version.has(Change::ArgumentsLoggedElsewhere)
            ? logsArgumentsIn("[utils.py")
            : logsArgumentsIn("[api_utils.py") || logsArgumentsIn("[startup.py"),
        version.has(Change::ConcurrencyBesideTokens)
            ? !hasOneLine && tellsOf(lines, LogTopic::CacheSize) && tellsOf(lines, LogTopic::Concurrency)
            : hasOneLine,
    };
    return static_cast<int>(std::ranges::count(against, true));
}

/// Those of `line` whose rules are known, the likeliest first.
std::vector<std::string> likelyReleases(const std::string& line, std::optional<Release> number,
                                        std::span<const LogLine> lines) {
    std::vector<Version> versions = versionsNear(line, number);
    // tpu-inference logs the budget of its whole mesh, and vLLM's own TPU worker never did.
    if (line == "tpu" && (tellsOf(lines, LogTopic::MeshBudget) || !number)) {
        std::ranges::stable_partition(versions, [](const Version& each) { return each.has(Change::WholeModelGroups); });
    } else if (!number) {
        std::vector<std::pair<int, Version>> ranked;
        for (Version& version : versions)
            ranked.emplace_back(habitsAgainst(version, lines), std::move(version));
        std::ranges::stable_sort(ranked, {}, [](const auto& each) { return each.first; });
        std::ranges::transform(ranked, versions.begin(), [](const auto& each) { return each.second; });
    }
    std::vector<std::string> names;
    std::ranges::transform(versions, std::back_inserter(names), &Version::name);
    return names;
}

} // namespace

std::string platformInLog(std::span<const LogLine> lines, const std::string& device) {
    const LogLine* detected = lastAbout(lines, LogTopic::Platform);
    if (device == "npu")
        return "ascend";
    if (detected != nullptr && !detected->values[0].empty())
        return detected->values[0];
    if (!scan::isAmong(device, {"", "None", "null", "cuda", "auto"}))
        return device;
    const auto isShown = [&](std::string_view platform) {
        return std::ranges::any_of(lines, [&](const LogLine& line) { return platformOfLine(line) == platform; });
    };
    for (const char* platform : {"ascend", "tpu", "xpu", "hpu"}) {
        if (isShown(platform))
            return platform;
    }
    if (isShown("rocm") != isShown("cuda"))
        return isShown("rocm") ? "rocm" : "cuda";
    if (device != "cuda" && isShown("cpu"))
        return "cpu";
    return hasTotalOfAmdCard(lines) ? "rocm" : "cuda";
}

void takeLoggedEngine(LoggedLaunch& launch, std::span<const LogLine> lines, std::string_view version,
                      const std::string& platform, const std::string& named) {
    Scenario& scenario = launch.scenario;
    ToldRelease told(platform, version);
    std::optional<Release> number = releaseOfVersion(told.number);
    // A fork may number its releases afresh. One habit may have come back in a release that is newer than those known.
    if (const std::optional<std::string> own = engineNamed("vllm", told.number);
        !own || !number ||
        (!isAmongKnownReleases(*number) &&
         (isBeforeAnyServer(*number) || habitsAgainst(findVersion(*own), lines) > 1))) {
        number.reset();
        told.engine.reset();
    }
    launch.releases = likelyReleases(told.line, number, lines);
    scenario.engine = told.engine.value_or(launch.releases.front());
    launch.statesEngine = told.isCertain();
    if (!launch.statesEngine && !named.empty() && (told.version.empty() || named.starts_with(told.line))) {
        scenario.engine = named;
        launch.releases.clear();
    } else if (told.engine && told.line != "vllm") {
        scenario.addRemark(fmt::format("The log names vLLM {} but not its plugin's release, which is taken to have "
                                       "that number unless --engine names another.",
                                       told.version));
    } else if (!launch.statesEngine) {
        const std::string why = told.version.empty() ? "The log does not name its release"
                                : number && told.line != "vllm"
                                    ? fmt::format("The rules of this plugin on vLLM {} are not known", told.version)
                                    : fmt::format("The log is of vLLM {}, which is no known release", told.version);
        scenario.addCaveat(
            fmt::format("{}, so the nearest rules by its {} are assumed unless --engine names a release.", why,
                        number ? "number and figures" : "lines and figures"));
    }
    takeToldPlatform(launch, told, platform, "The log is from");
}

} // namespace kvatlas::vllm
