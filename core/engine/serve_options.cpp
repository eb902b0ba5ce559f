#include "engine/serve_options.h"

#include "base/text.h"
#include "engine/flag_values.h"
#include "engine/planner.h"
#include "model/formula.h"
#include "model/model_spec.h"

#include <cmath>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

constexpr Count maxRanks = 4096;
constexpr Count maxDraftTokens = 1024;
constexpr Bytes maxBudget = GiB * (Count{1} << 20U);

constexpr std::array<std::string_view, 15> planVariables = {"PYTORCH_ALLOC_CONF",
                                                            "PYTORCH_CUDA_ALLOC_CONF",
                                                            "PYTORCH_NPU_ALLOC_CONF",
                                                            "VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE",
                                                            "VLLM_ALLOW_LONG_MAX_MODEL_LEN",
                                                            "VLLM_ATTENTION_BACKEND",
                                                            "VLLM_FLASH_ATTN_VERSION",
                                                            "VLLM_KV_CACHE_LAYOUT",
                                                            "VLLM_MLA_DISABLE",
                                                            "VLLM_PP_LAYER_PARTITION",
                                                            "VLLM_ROCM_USE_AITER",
                                                            "VLLM_ROCM_USE_AITER_MHA",
                                                            "VLLM_ROCM_USE_AITER_MLA",
                                                            "VLLM_USE_V1",
                                                            "VLLM_XLA_USE_SPMD"};

void readSizes(FlagValues& flags, ServeOptions& options) {
    options.tensorParallel = flags.count("--tensor-parallel-size", maxRanks).value_or(1);
    options.pipelineParallel = flags.count("--pipeline-parallel-size", maxRanks).value_or(1);
    options.contextParallel = flags.count("--decode-context-parallel-size", maxRanks).value_or(1);
    options.dataParallel = flags.count("--data-parallel-size", maxRanks).value_or(1);
    if (const auto length = flags.text("--max-model-len"); length == "auto" || length == "-1") {
        throw InputError(
            fmt::format("--max-model-len {} belongs to a later release of vLLM. Leave the flag out: if the "
                        "model's own length does not fit, the result gives the longest that does",
                        *length));
    }
    options.maxModelLen = flags.scaledCount("--max-model-len", maxTokens);
    options.batchedTokens = flags.scaledCount("--max-num-batched-tokens", maxTokens);
    options.maxSequences = flags.count("--max-num-seqs", maxTokens);
    if (const auto size = flags.choice("--block-size", {"1", "8", "16", "32", "64", "128"}))
        options.blockSize = parseCount(*size);
    options.blockCount = flags.count("--num-gpu-blocks-override", maxTokens);
    if (const auto bytes = flags.scaledCount("--kv-cache-memory-bytes", maxBudget.count()))
        options.cacheBytes = Bytes(*bytes);
    options.utilization = flags.number("--gpu-memory-utilization", 0.01, 1).value_or(options.utilization);
    options.cpuOffloadGib = flags.number("--cpu-offload-gb", 0, 1e6).value_or(0);
}

void readDtypes(FlagValues& flags, ServeOptions& options) {
    const std::string dtype =
        flags.choice("--dtype", {"auto", "bfloat16", "float16", "half", "float32", "float"}).value_or("auto");
    options.dtype = dtype == "half" ? DType::Float16 : dtype == "float" ? DType::Float32 : fromName<DType>(dtype);
    options.cacheDtype =
        flags.choice("--kv-cache-dtype", {"auto", "fp8", "fp8_e4m3", "fp8_e5m2", "fp8_inc"}).value_or("auto");
    options.convDtype = fromName<DType>(flags.choice("--mamba-cache-dtype", {"auto", "float32"}).value_or("auto"));
    options.ssmDtype = fromName<DType>(flags.choice("--mamba-ssm-cache-dtype", {"auto", "float32"}).value_or("auto"));
    const auto method =
        flags.choice("--quantization", {"None",           "ascend",       "auto-round",   "awq",
                                        "awq_marlin",     "bitblas",      "bitsandbytes", "compressed-tensors",
                                        "deepspeedfp",    "experts_int8", "fbgemm_fp8",   "fp8",
                                        "gguf",           "gptq",         "gptq_bitblas", "gptq_marlin",
                                        "gptq_marlin_24", "hqq",          "inc",          "ipex",
                                        "modelopt",       "modelopt_fp4", "moe_wna16",    "mxfp4",
                                        "petit_nvfp4",    "ptpc_fp8",     "quark",        "rtn",
                                        "torchao",        "tpu_int8"});
    options.quantization = method == "None" ? "" : method.value_or("");
}

void readSwitches(FlagValues& flags, ServeOptions& options) {
    options.expertParallel = flags.isOn("--enable-expert-parallel").value_or(false);
    options.prefixCaching = flags.isOn("--enable-prefix-caching");
    options.chunkedPrefill = flags.isOn("--enable-chunked-prefill");
    options.slidingWindow = !flags.isOn("--disable-sliding-window").value_or(false);
    options.hybridManager = !flags.isOn("--disable-hybrid-kv-cache-manager").value_or(false);
    options.asyncScheduling = flags.isOn("--async-scheduling").value_or(false);
    options.lora = flags.isOn("--enable-lora").value_or(false);
    options.additionalConfig = flags.has("--additional-config");
    options.kvEvents = flags.object("--kv-events-config") != nullptr;
    const auto runner = flags.choice("--runner", {"auto", "generate", "pooling", "draft"});
    const auto task = flags.choice(
        "--task", {"auto", "generate", "embed", "embedding", "classify", "score", "reward", "transcription", "draft"});
    if (const std::string use = task.value_or(runner.value_or("auto")); use != "auto")
        options.pools = use != "generate" && use != "transcription" && use != "draft";
}

void readOverrides(FlagValues& flags, ServeOptions& options) {
    options.overrides = flags.object("--hf-overrides");
    if (const auto scaling = flags.object("--rope-scaling"); scaling && !scaling->empty()) {
        nlohmann::json merged = options.overrides ? *options.overrides : nlohmann::json::object();
        merged["rope_scaling"] = *scaling;
        options.overrides = std::make_shared<const nlohmann::json>(std::move(merged));
    }
    if (options.overrides && options.overrides->contains("model_type"))
        options.notes.push_back({NoteKind::Unmodelled, "--hf-overrides sets model_type; the config's own is used."});
}

void readTransfer(FlagValues& flags, ServeOptions& options) {
    const auto config = flags.object("--kv-transfer-config");
    if (!config)
        return;
    options.hasTransferConfig = true;
    const Value transfer = Value::of(*config);
    if (const Value connector = transfer.member("kv_connector"); connector.isTrue()) {
        if (!transfer.member("kv_role").isTrue())
            throw InputError(
                "--kv-transfer-config: a kv_connector needs a kv_role: kv_producer, kv_consumer or kv_both");
        options.connectors.push_back(connector.text());
    }
    if (const nlohmann::json* inner = transfer.member("kv_connector_extra_config.connectors").container()) {
        for (const nlohmann::json& entry : *inner)
            options.connectors.push_back(Value::of(entry).member("kv_connector").text());
    }
}

void readSpeculation(FlagValues& flags, ServeOptions& options) {
    using enum Speculation::Method;
    const auto config = flags.object("--speculative-config");
    if (!config)
        return;
    const Value speculation = Value::of(*config);
    const double tokens = speculation.member("num_speculative_tokens").number();
    if (tokens < 1 || tokens > maxDraftTokens || tokens != std::floor(tokens)) {
        throw InputError(fmt::format("--speculative-config: num_speculative_tokens must be a whole number from 1 to {}",
                                     maxDraftTokens));
    }
    const Value method = speculation.member("method");
    const Value model = speculation.member("model");
    const auto names = [&](std::string_view word) {
        return method.contains(Value(word)) || (method.isNull() && model.contains(Value(word)));
    };
    Speculation result{.method = Unstated, .tokens = static_cast<Count>(tokens), .namesModel = !model.isNull()};
    if (names("ngram"))
        result.method = Ngram;
    else if (names("draft_model"))
        result.method = DraftModel;
    else if (names("mtp") || model.isNull())
        result.method = OwnDraftLayers;
    else if (names("eagle") || names("EAGLE"))
        result.method = Eagle;
    else if (names("medusa"))
        result.method = Medusa;
    options.speculation = result;
    if (method == Value(std::string_view("mtp"))) {
        options.notes.push_back({NoteKind::Remark, "The speculative method mtp is read as the model's own, such as "
                                                   "deepseek_mtp; vLLM 0.10.2 itself rejects that name."});
    }
}

void readV0Flags(FlagValues& flags, ServeOptions& options) {
    const auto needs = [&](std::string_view name, bool isUsed) {
        if (isUsed)
            options.needsV0.emplace_back(name);
    };
    for (const std::string_view name : {"--logits-processor-pattern", "--preemption-mode"})
        needs(name, flags.has(name));
    for (const std::string_view name : {"--disable-async-output-proc", "--enable-prompt-embeds"})
        needs(name, flags.isOn(name).value_or(false));
    for (const std::string_view name : {"--max-num-partial-prefills", "--max-long-partial-prefills"})
        needs(name, flags.count(name, maxTokens).value_or(1) != 1);
    needs("--scheduler-delay-factor", flags.number("--scheduler-delay-factor", 0, 1e6).value_or(0) != 0);
    needs("--load-format sharded_state", flags.text("--load-format") == "sharded_state");
}

void noteUnmodelledFlags(FlagValues& flags, ServeOptions& options) {
    struct Flag {
        std::string_view name;
        std::string_view harmlessValue;
        std::string_view effect;
    };
    static constexpr std::array<Flag, 5> unmodelled = {{
        {"--hf-config-path", "", "makes the engine read another config; open that one instead"},
        {"--config-format", "hf", "makes the engine read params.json, whose window and length may differ"},
        {"--model-impl", "vllm", "makes the engine build the model from other code, perhaps with other layers"},
        {"--worker-cls", "", "replaces the code that allocates the cache"},
        {"--override-pooler-config", "", "can change the batch size of a pooling model"},
    }};
    for (const Flag& flag : unmodelled) {
        if (const auto value = flags.text(flag.name); value && value != "auto" && value != flag.harmlessValue)
            options.notes.push_back({NoteKind::Unmodelled, fmt::format("{} {}.", flag.name, flag.effect)});
    }
}

std::vector<Count> parsePartition(const std::string& text) {
    std::vector<Count> counts;
    for (std::size_t begin = 0; !text.empty() && begin <= text.size();) {
        const std::size_t end = std::min(text.find(',', begin), text.size());
        std::string digits = text.substr(begin, end - begin);
        std::erase(digits, ' ');
        const std::optional<Count> count = parseCount(digits);
        if (!count || *count > maxTokens)
            throw InputError(
                fmt::format("VLLM_PP_LAYER_PARTITION: expected counts such as 16,32, not \"{:.80}\"", text));
        counts.push_back(*count);
        begin = end + 1;
    }
    return counts;
}

void readVariables(const Environment& environment, ServeOptions& options) {
    const auto text = [&](const std::string& name) {
        const auto found = environment.find(name);
        return found == environment.end() ? std::string() : found->second;
    };
    // vLLM reads some as words, where anything but "true" and "1" is off, and some as numbers.
    const auto isWordOn = [&](const std::string& name, bool fallback = false) {
        const std::string value = text(name);
        return value.empty() ? fallback : value == "1" || value == "true" || value == "True" || value == "TRUE";
    };
    const auto isNumberOn = [&](const std::string& name) -> std::optional<bool> {
        if (text(name).empty())
            return std::nullopt;
        if (const std::optional<Count> value = parseCount(text(name)))
            return *value != 0;
        throw InputError(fmt::format("{}: expected 0 or 1, not \"{:.80}\"", name, text(name)));
    };
    options.backend = text("VLLM_ATTENTION_BACKEND");
    options.layout = text("VLLM_KV_CACHE_LAYOUT");
    if (!options.layout.empty() && options.layout != "NHD" && options.layout != "HND")
        throw InputError(fmt::format("VLLM_KV_CACHE_LAYOUT: expected NHD or HND, not \"{:.80}\"", options.layout));
    options.layerPartition = parsePartition(text("VLLM_PP_LAYER_PARTITION"));
    options.useV1 = isNumberOn("VLLM_USE_V1");
    options.allowLongContext = isWordOn("VLLM_ALLOW_LONG_MAX_MODEL_LEN");
    options.allowChunkedHybrid = isNumberOn("VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE").value_or(false);
    options.latentAttention = !isNumberOn("VLLM_MLA_DISABLE").value_or(false);
    options.flashAttention2 = text("VLLM_FLASH_ATTN_VERSION") == "2";
    options.aiterAttention = isWordOn("VLLM_ROCM_USE_AITER") && isWordOn("VLLM_ROCM_USE_AITER_MHA", true);
    options.aiterLatent = isWordOn("VLLM_ROCM_USE_AITER") && isWordOn("VLLM_ROCM_USE_AITER_MLA", true);
    if (isNumberOn("VLLM_XLA_USE_SPMD").value_or(false))
        options.notes.push_back({NoteKind::Unmodelled, "VLLM_XLA_USE_SPMD shards one cache over all chips of a TPU."});
}

} // namespace

bool affectsPlan(std::string_view variable) {
    return std::ranges::find(planVariables, variable) != planVariables.end();
}

ServeOptions readServeOptions(const std::vector<std::string>& words, const Environment& environment) {
    ParsedServeLine line = parseServeLine(words);
    if (!line.positionals.empty())
        throw InputError(fmt::format("\"{:.80}\" belongs to no flag", line.positionals.front()));
    ServeOptions options;
    for (const ServeFlag& flag : line.flags) {
        if (!flag.remark.empty())
            options.notes.push_back({NoteKind::Remark, flag.remark});
        if (flag.isLater) {
            options.notes.push_back({NoteKind::Remark, fmt::format("{} belongs to a later release; vLLM 0.10.2 would "
                                                                   "reject it. It is skipped.",
                                                                   flag.name)});
        }
    }
    FlagValues flags(std::move(line.flags));
    if (flags.has("--config"))
        throw InputError("--config: kvatlas does not read flags from a file; give them on the command line");
    for (const auto read : {readSizes, readDtypes, readSwitches, readOverrides, readTransfer, readSpeculation,
                            readV0Flags, noteUnmodelledFlags})
        read(flags, options);
    readVariables(environment, options);
    options.skippedFlags = flags.unreadNames();
    return options;
}

} // namespace kvatlas
