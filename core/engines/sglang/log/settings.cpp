#include "engines/sglang/log/settings.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "engines/sglang/args/argparse/flag_table.h"
#include "engines/sglang/args/server_args.h"
#include "engines/sglang/log/resolved.h"
#include "plan/accelerator.h"
#include "plan/family/flag_file.h"
#include "plan/family/log_values.h"

#include <array>
#include <fmt/core.h>
#include <tuple>

namespace kvatlas::sglang {
namespace {

struct GivenField {
    std::string_view name;
    std::string_view usual; ///< Its default; empty for None.
};

/// The fields with a value that bear on the cache, and that no hook sets by itself. No other is taken, so no secret is.
constexpr auto givenFields = std::to_array<GivenField>({
    {"revision"},
    {"tp_size", "1"},
    {"pp_size", "1"},
    {"dp_size", "1"},
    {"attn_dp_size", "1"},
    {"nnodes", "1"},
    {"dcp_size", "1"},
    {"attn_cp_size", "1"},
    {"dwdp_size", "1"},
    {"context_length"},
    {"json_model_override_args", "{}"},
    {"model_impl", "auto"},
    {"max_total_tokens"},
    {"max_mamba_cache_size"},
    {"max_running_requests_cap"},
    {"max_prefill_tokens", "16384"},
    {"mamba_track_interval", "256"},
    {"cpu_offload_gb", "0"},
    {"ep_num_redundant_experts", "0"},
    {"swa_prefix_tails"},
    {"indexer_kv_cache_dtype"},
    {"dllm_algorithm"},
    {"disaggregation_mode", "null"},
    {"speculative_algorithm"},
});

/// These mean nothing without an algorithm. The hooks may have set the three counts, but only together.
constexpr auto speculativeFields =
    std::to_array<std::string_view>({"speculative_num_steps", "speculative_eagle_topk", "speculative_num_draft_tokens",
                                     "speculative_draft_model_path"});

/// Whether that is what an idle card of AMD's has free, and none of NVIDIA's.
bool isFreeOnAmdCard(Bytes free) {
    const auto isFreeOn = [&](Platform platform) {
        return std::ranges::any_of(accelerators(), [&](const Accelerator& card) {
            return card.platform == platform && card.memory >= free && card.memory.beyond(free) < GiB * 4;
        });
    };
    // Less may be what is left of a larger card.
    return free > GiB * 180 && isFreeOn(Platform::Rocm) && !isFreeOn(Platform::Cuda);
}

/// The fnuz dtypes are the MI300 series'. Free memory is a weaker sign, so it counts only without the arguments.
bool hasRocmFigures(const LogLines& lines, const LoggedArgs& args) {
    return std::ranges::any_of(lines, [&](const LogLine& line) {
        if (line.topic == LogTopic::KvDtype || line.topic == LogTopic::KvPool)
            return scan::holds(line.text, "fnuz");
        return line.topic == LogTopic::WeightsBegin && !args.isWhole &&
               isFreeOnAmdCard(loggedSize(line.numberAfter({"avail mem="})).value_or(Bytes()));
    });
}

/// An excerpt with no sign of another device is read as of an NVIDIA card.
void refuseOtherDevices(const LogLines& lines, const LoggedArgs& args) {
    std::string device = args.word("device");
    const LogLine* backend = firstAbout(lines, LogTopic::Backend);
    if (tellsOf(lines, LogTopic::Rocm) || showsRocm(args) || hasRocmFigures(lines, args) ||
        (backend != nullptr && backend->text == "aiter"))
        device = "ROCm";
    if (tellsOf(lines, LogTopic::Npu))
        device = "npu";
    const LogLine* summary = firstAbout(lines, LogTopic::Summary);
    if (summary != nullptr && scan::holds(summary->text, "available_cpu_mem"))
        device = "cpu";
    if (!device.empty() && !device.starts_with("cuda")) {
        const std::string name = device == "npu" ? "an Ascend NPU" : device == "cpu" ? "a CPU" : device.substr(0, 20);
        throw InputError(fmt::format("this log is of SGLang on {}, and kvatlas models SGLang on CUDA alone; give the "
                                     "model and --engine sglang to see its pools on an NVIDIA card",
                                     name));
    }
}

/// Whether it has a line in a wording that no known release prints.
bool isInOlderWords(const LogLines& lines) {
    return std::ranges::any_of(lines, [](const LogLine& line) {
        return (line.topic == LogTopic::KvPool && !scan::holds(line.text, "dtype: ")) ||
               (line.topic == LogTopic::WeightsEnd && !scan::holds(line.text, "elapsed=")) ||
               (line.topic == LogTopic::Summary && !scan::holds(line.text, "available_"));
    });
}

/// The oldest of those that have a flag for the most of its fields.
const Version& versionWithFields(const LoggedArgs& args) {
    const auto known = [&](const Version& version) {
        Count count = 0;
        for (const auto& field : args.fields.items()) {
            const auto option = flagTable().options.find(dashedFlag(field.key()));
            count += option != flagTable().options.end() && option->second.lifetime.covers(version.release) ? 1 : 0;
        }
        return count;
    };
    return *std::ranges::max_element(listedVersions().rbegin(), listedVersions().rend(), {}, known);
}

void takeRelease(Scenario& scenario, const LogLines& lines, const LoggedArgs& args, const std::string& named) {
    const std::string& oldest = listedVersions().back().name;
    if (args.isOlder || (!args.isWhole && isInOlderWords(lines))) {
        scenario.engine = named.empty() ? oldest : named;
        // A release that is not verified has a caveat of its own.
        if (findVersion(scenario.engine).caveat.empty()) {
            scenario.addCaveat(fmt::format("The log is of a release before {}, the oldest whose rules are verified: "
                                           "the logged counts hold, but buffers, tables and the effect of other flags "
                                           "may differ.",
                                           oldest));
        }
    } else if (!named.empty()) {
        scenario.engine = named;
    } else if (args.isWhole) {
        scenario.engine = versionWithFields(args).name;
        scenario.addRemark(fmt::format("The log does not name its release; its server_args are nearest to those of {}, "
                                       "whose rules are taken. --engine names another.",
                                       scenario.engine));
    } else {
        scenario.engine = listedVersions().front().name;
        scenario.addCaveat(fmt::format(
            "The log does not name its release, so the rules of {} are assumed unless --engine names a release.",
            scenario.engine));
    }
}

/// Returns whether a plan follows it. The run had it, so what kvatlas cannot follow is a caveat and no error.
bool addLoggedFlag(Scenario& scenario, const std::vector<std::string>& words, const Version& version) try {
    const auto option = flagTable().options.find(words.front());
    if (option == flagTable().options.end() || !option->second.lifetime.covers(version.release))
        return false;
    if (words.front() != "--revision" && !parseArgs(words, {}, version).skippedFlags.empty())
        return false;
    std::ranges::copy(withoutSecrets(words), std::back_inserter(scenario.flags));
    return true;
} catch (const InputError& error) {
    const std::string reason = withoutSecrets(error.what());
    scenario.addCaveat(
        fmt::format("kvatlas leaves these of the run's flags out: {:.300}.", reason.substr(0, reason.find(';'))));
    return false;
}

} // namespace

std::string ownCacheFormatIn(const LoggedArgs& args, const std::string& engine) {
    const std::string format = args.word("kv_cache_dtype");
    try {
        if (!format.empty())
            std::ignore = parseArgs({"--kv-cache-dtype", format}, {}, findVersion(engine));
        return "";
    } catch (const InputError&) {
        return withoutSecrets(format.substr(0, 80));
    }
}

bool showsRocm(const LoggedArgs& args) {
    const auto isRocmBackend = [&](const char* field) { return scan::isAmong(args.word(field), {"aiter", "wave"}); };
    // handle_amd_specifics in arg_groups/platform_hook.py sets 16 splits, whatever was asked; the default is 8. A user
    // of CUDA may ask for 16 too, but then has FlashInfer to sample with, which ROCm lacks.
    const bool hasAmdSplits =
        args.word("triton_attention_num_kv_splits") == "16" && args.word("sampling_backend") == "pytorch";
    return hasAmdSplits ||
           std::ranges::any_of(std::array{"attention_backend", "prefill_attention_backend", "decode_attention_backend",
                                          "mm_attention_backend", "moe_runner_backend", "dsa_prefill_backend",
                                          "dsa_decode_backend"},
                               isRocmBackend);
}

void addGivenFlags(Scenario& scenario, const LoggedArgs& args) {
    const Version version = findVersion(scenario.engine);
    bool speculates = false;
    for (const GivenField& field : givenFields) {
        const std::string value = args.word(field.name);
        if (!value.empty() && value != field.usual && addLoggedFlag(scenario, {dashedFlag(field.name), value}, version))
            speculates |= field.name == "speculative_algorithm";
    }
    for (const std::string_view field : speculativeFields) {
        // The hooks name the model itself as the draft of its own prediction layers.
        if (const std::string value = args.word(field);
            speculates && !value.empty() && value != args.word("model_path"))
            addLoggedFlag(scenario, {dashedFlag(field), value}, version);
    }
    for (const auto& field : args.fields.items()) {
        if (field.value() == true && !isResolvedField(field.key()))
            addLoggedFlag(scenario, {dashedFlag(field.key())}, version);
    }
}

LoggedLaunch readLogSettings(const LogLines& lines, const std::string& namedEngine) {
    const LoggedArgs args = readLoggedArgs(lines);
    refuseOtherDevices(lines, args);
    LoggedLaunch launch{
        .model = args.word("model_path"), .draftFlagPrefix = "--speculative-", .statesFlags = args.isWhole};
    takeRelease(launch.scenario, lines, args, namedEngine.starts_with("sglang") ? namedEngine : "");
    addGivenFlags(launch.scenario, args);
    launch.ownCacheFormat = ownCacheFormatIn(args, launch.scenario.engine);
    if (!args.isWhole)
        launch.scenario.addRemark(
            "The log has no complete server_args line, so flags given beside it count as the run's.");
    return launch;
}

} // namespace kvatlas::sglang
