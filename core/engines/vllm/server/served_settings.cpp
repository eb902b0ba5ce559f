#include "engines/vllm/server/served_settings.h"

#include "base/json_value.h"
#include "base/json_word.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "engines/vllm/args/argparse/serve_line.h"
#include "engines/vllm/args/engine_args.h"
#include "engines/vllm/flags/kept_flags.h"
#include "engines/vllm/flags/keyed_flags.h"
#include "engines/vllm/version.h"
#include "plan/family/flag_file.h"

#include <array>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// Marks a field that the engine fills in by itself. It becomes a flag only if the plan would choose otherwise.
constexpr const char* byEngine = "?";

struct ServedField {
    std::string_view section; ///< Empty for a member of VllmConfig itself.
    std::string_view key;
    std::string_view usual = {}; ///< A value that needs no flag, as JSON or as a word; None needs none either.
    std::string_view flagKey = {};
};

/// The fields that bear on the cache, each after those that its default depends on. No other is taken, so no secret is.
constexpr auto servedFields = std::to_array<ServedField>({
    {"model_config", "revision", "main"},
    {"model_config", "max_model_len"},
    {"model_config", "hf_overrides", "{}"},
    {"model_config", "runner", "auto"},
    {"model_config", "convert", "auto"},
    {"model_config", "model_impl", "auto"},
    {"model_config", "enforce_eager", "false"},
    {"model_config", "enable_sleep_mode", "false"},
    {"model_config", "dtype", byEngine},
    {"model_config", "quantization", byEngine},
    {"model_config", "disable_sliding_window", byEngine},
    {"parallel_config", "tensor_parallel_size", "1"},
    {"parallel_config", "pipeline_parallel_size", "1"},
    {"parallel_config", "data_parallel_size", "1"},
    {"parallel_config", "decode_context_parallel_size", "1"},
    {"parallel_config", "prefill_context_parallel_size", "1"},
    {"parallel_config", "enable_expert_parallel", "false"},
    {"scheduler_config", "max_num_seqs"},
    {"scheduler_config", "max_num_batched_tokens"},
    {"scheduler_config", "max_num_active_seqs"},
    {"scheduler_config", "watermark", "0.0"},
    {"scheduler_config", "enable_chunked_prefill", byEngine},
    {"scheduler_config", "async_scheduling", byEngine},
    {"scheduler_config", "async_scheduling_depth", byEngine},
    {"scheduler_config", "disable_hybrid_kv_cache_manager", byEngine},
    {"attention_config", "backend", {}, "attention_backend"},
    {"lora_config", "max_loras"},
    {"lora_config", "max_lora_rank"},
    {"", "speculative_config"},
    {"", "kv_transfer_config"},
    {"", "additional_config", "{}"},
    {"cache_config", "cache_dtype", "auto", "kv_cache_dtype"},
    {"cache_config", "kv_cache_dtype_skip_layers", "[]"},
    {"cache_config", "kv_cache_memory_bytes"},
    {"cache_config", "num_gpu_blocks_override"},
    {"cache_config", "kv_sharing_fast_prefill", "false"},
    {"cache_config", "kv_offloading_size"},
    {"cache_config", "prefix_match_unit"},
    {"cache_config", "use_replayssm", "false"},
    {"cache_config", "replayssm_buffer_len", "16"},
    {"cache_config", "cpu_offload_gb", byEngine},
    {"cache_config", "gpu_memory_utilization", byEngine},
    {"cache_config", "enable_prefix_caching", byEngine},
    {"cache_config", "mamba_cache_dtype", "auto"},
    {"cache_config", "mamba_ssm_cache_dtype", byEngine},
    {"cache_config", "mamba_cache_mode", byEngine},
    {"cache_config", "enable_extensible_kv_cache", byEngine},
});

/// Of each variable /server_info shows the value in effect, so only those are taken whose default is to be unset.
constexpr std::array servedVariables = {"VLLM_KV_CACHE_LAYOUT", "VLLM_SSM_CONV_STATE_LAYOUT", "VLLM_ATTENTION_BACKEND",
                                        "VLLM_PP_LAYER_PARTITION"};

nlohmann::json membersAmong(const nlohmann::json& object, std::initializer_list<const char*> keys) {
    nlohmann::json kept = nlohmann::json::object();
    for (const char* key : keys) {
        if (const nlohmann::json& value = memberOrNull(object, key); !value.empty() && value != false)
            kept[key] = value;
    }
    return kept;
}

/// As a user would have typed it.
nlohmann::json servedValue(const ShownConfig& config, const ServedField& field) {
    const nlohmann::json& value = config.at(field.section, field.key);
    if (field.key == "dtype" && value.is_string())
        return scan::replaced(wordOf(value), "torch.", "");
    // _expand_kv_cache_dtype_recipe in config/cache.py has parted a recipe in two.
    if (const nlohmann::json& window = config.at("cache_config", "sliding_window_cache_dtype");
        field.key == "cache_dtype" && window.is_string())
        return fmt::format("{}_swa_{}", wordOf(value), wordOf(window));
    if (field.key == "kv_transfer_config" && value.is_object()) {
        // Offloading makes its connector by itself.
        return config.at("cache_config", "kv_offloading_size").is_null()
                   ? membersAmong(value, {"kv_connector", "kv_role", "kv_connector_extra_config"})
                   : nlohmann::json();
    }
    if (field.key != "speculative_config" || !value.is_object())
        return value;
    nlohmann::json draft =
        membersAmong(value, {"method", "model", "num_speculative_tokens", "kv_cache_dtype", "attention_backend",
                             "disable_padded_drafter_batch", "prompt_lookup_max"});
    // SpeculativeConfig names the model itself as the draft of its own prediction layers.
    if (memberOrNull(draft, "model") == config.at("model_config", "model"))
        draft.erase("model");
    return draft;
}

/// The run had it, so what kvatlas cannot follow is a caveat and no error.
bool followsServed(Scenario& scenario, const std::vector<std::string>& words) try {
    if (parseServeLine(words).flags.size() != 1 || !parseServeLine(words).positionals.empty())
        throw InputError("that flag does not take this value");
    return flagsRejectedBy(words, scenario.engine).empty() &&
           (words.front() == "--revision" || parseArgs(words, {}, findVersion(scenario.engine)).skippedFlags.empty());
} catch (const InputError& error) {
    scenario.addCaveat(
        fmt::format("The server's {} is left out: {:.300}.", words.front(), withoutSecrets(error.what())));
    return false;
}

void takeServedField(ServedRun& run, const ShownConfig& config, const ServedField& field) {
    const std::string key(field.flagKey.empty() ? field.key : field.flagKey);
    const nlohmann::json value = servedValue(config, field);
    const std::string word = value.is_null() ? "" : wordOf(value);
    run.state.told.push_back({dashedFlag(key), value.is_structured() ? "" : withoutSecrets(word.substr(0, 80))});
    const std::vector<std::string> words = withoutSecrets(flagWords(key, value));
    Scenario& scenario = run.launch.scenario;
    if (words.empty() || word == field.usual)
        return;
    if (!followsServed(scenario, words)) {
        if (field.key == "cache_dtype")
            run.log.ownCacheFormat = run.state.told.back().value;
        return;
    }
    // With a dense model no plan shows that prefix caching is off.
    if (field.usual != byEngine || words.front() == "--no-enable-prefix-caching")
        std::ranges::move(keptFlags(words), std::back_inserter(scenario.flags));
    else
        run.log.choices->resolved.push_back({words.front(), words.size() > 1 ? words[1] : ""});
}

void takeServedVariables(ServedRun& run, const ShownConfig& config) {
    const auto wordIn = [](const nlohmann::json& value) {
        return value.is_boolean() ? (value == true ? "1" : "0") : value.is_string() ? wordOf(value).substr(0, 200) : "";
    };
    std::vector<LoggedChoice>& resolved = run.log.choices->resolved;
    for (const char* name : servedVariables) {
        if (const std::string word = wordIn(memberOrNull(config.variables, name)); !word.empty())
            run.launch.scenario.environment[name] = withoutSecrets(word);
    }
    if (const std::string runner = wordIn(memberOrNull(config.variables, "VLLM_USE_V2_MODEL_RUNNER")); !runner.empty())
        resolved.push_back({"VLLM_USE_V2_MODEL_RUNNER", runner});
    if (const std::string layout = wordIn(config.at("cache_config", "kv_cache_layout")); !layout.empty())
        resolved.push_back({"VLLM_KV_CACHE_LAYOUT", layout});
    if (wordIn(memberOrNull(config.variables, "VLLM_MLA_DISABLE")) == "1")
        run.launch.scenario.environment["VLLM_MLA_DISABLE"] = "1";
    // A length beyond the model's own got past the engine, whether by this or by overrides that it does not show.
    resolved.insert(resolved.begin(), {"VLLM_ALLOW_LONG_MAX_MODEL_LEN", "1"});
}

/// The label is the least block size of any group: _initialize_kv_caches in v1/engine/core.py. Earlier releases show
/// the one that their API server had before the workers raised it.
void takeServedBlockSizes(ServerState& state, const ShownConfig& config) {
    state.blockSizes = {.flag = "--block-size", .areFinal = config.shows("cache_config", "kv_cache_size_tokens")};
    for (const char* key : {"block_size", "effective_attention_block_size"}) {
        if (const std::optional<Count> size = config.count("cache_config", key))
            state.blockSizes.sizes.push_back(*size);
    }
    if (!state.blockSizes.sizes.empty())
        state.told.push_back({"--block-size", std::to_string(state.blockSizes.sizes.front())});
}

void listUntoldFlags(ServerState& state, const Metrics& metrics) {
    // SpecDecodingProm in v1/spec_decode/metrics.py has its series only if the server speculates; the Rust front end
    // always has them.
    const bool speculates =
        std::ranges::any_of(metrics.named({"spec_decode_num_drafts_total"}),
                            [&](const MetricSample* drafts) { return drafts->value > 0 || !metrics.isOpenMetrics; });
    const std::initializer_list<UntoldFlag> candidates = {
        {.name = "--tensor-parallel-size", .isWeighty = true, .setsSizes = true},
        {.name = "--pipeline-parallel-size", .setsSizes = true},
        {.name = "--dtype", .setsSizes = true},
        {.name = "--max-model-len", .isWeighty = true},
        {.name = "--max-num-batched-tokens"},
        {.name = "--max-num-seqs"},
        {.name = "--speculative-config", .isWeighty = true, .setsSizes = true}};
    for (const UntoldFlag& flag : candidates) {
        if (std::ranges::count(state.told, flag.name, &LoggedChoice::setting) > 0)
            continue;
        if (flag.name != "--speculative-config" || speculates)
            state.untold.push_back(flag);
        else if (metrics.has("num_requests_running"))
            state.told.push_back({flag.name});
    }
}

} // namespace

void takeServedSettings(ServedRun& run, const ShownConfig& config, const Metrics& metrics) {
    run.log.choices.emplace();
    run.state.isOpen = true;
    std::vector<std::string>& flags = run.launch.scenario.flags;
    if (config.at("", "lora_config").is_object())
        flags.emplace_back("--enable-lora");
    if (memberOrNull(config.at("model_config", "multimodal_config"), "language_model_only") == true &&
        followsServed(run.launch.scenario, {"--language-model-only"}))
        flags.emplace_back("--language-model-only");
    for (const ServedField& field : servedFields) {
        if (config.shows(field.section, field.key))
            takeServedField(run, config, field);
    }
    takeServedVariables(run, config);
    takeServedBlockSizes(run.state, config);
    listUntoldFlags(run.state, metrics);
    // A window holds a batch too, so the tokens that such a pool reports tell the batch.
    constexpr Count largestBatch = 131072;
    for (Count batch = 256; batch <= largestBatch && !config.shows("scheduler_config", "max_num_batched_tokens");
         batch *= 2)
        run.log.choices->guesses.push_back({"--max-num-batched-tokens", std::to_string(batch)});
    // Once the ranks outnumber the KV heads, a state shrinks faster than a token, and so does a hybrid's block.
    for (const char* ranks : {"2", "4", "8", "16"}) {
        if (!config.hasServerInfo)
            run.state.blockSizes.guesses.push_back({"--tensor-parallel-size", ranks});
    }
}

} // namespace kvatlas::vllm
