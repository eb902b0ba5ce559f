#include "base/text.h"
#include "engines/vllm/args/argparse/flag_table.h"
#include "engines/vllm/args/argparse/rejected_flags.h"
#include "engines/vllm/backends/registry.h"
#include "engines/vllm/flags/vllm_settings.h"
#include "engines/vllm/model_loader/online_quantization.h"
#include "engines/vllm/planner.h"

#include <fmt/core.h>

// What the window offers of vLLM's settings.
namespace kvatlas::vllm {
namespace {

using OfferedChoices = std::map<std::string, std::vector<std::string>, std::less<>>;

/// For flags and variables whose values are a fixed few. Some are of other releases.
OfferedChoices offeredChoices(const Version& version) {
    OfferedChoices choices = {
        {"--dtype", {"auto", "bfloat16", "float16", "float32"}},
        {"--kv-cache-dtype", cacheDtypeNames()},
        {"--mamba-cache-dtype", {"auto", "float32", "float16", "bfloat16"}},
        {"--mamba-ssm-cache-dtype", {"auto", "float32", "float16", "bfloat16", "int8", "fp8"}},
        {"--mamba-cache-mode", {"none", "align", "all"}},
        {"--runner", {"auto", "generate", "pooling"}},
        {"--mm-encoder-tp-mode", {"weights", "data"}},
        {"--offload-backend", {"auto", "uva", "prefetch"}},
        {"--kv-offloading-backend", {"native", "lmcache"}},
        {"--distributed-executor-backend", {"mp", "ray"}},
        {"--spec-method", {"mtp", "ngram", "eagle", "eagle3", "draft_model"}},
        {"--quantization", {"fp8", "awq", "gptq", "bitsandbytes", "compressed-tensors", "modelopt"}},
        {"VLLM_KV_CACHE_LAYOUT", {"NHD", "HND"}},
        {"VLLM_SSM_CONV_STATE_LAYOUT", {"SD", "DS"}},
    };
    for (const char* method : {"fp8_per_block", "fp8_per_channel", "mxfp8", "mxfp4", "nvfp4_weight_only"}) {
        if (const std::optional<Change> added = changeThatAddsMethod(method); !added || version.has(*added))
            choices["--quantization"].emplace_back(method);
    }
    for (const std::string_view layout : namesOf(KvCacheLayout())) {
        if (version.has(Change::OneBuffer))
            choices["VLLM_KV_CACHE_LAYOUT"].emplace_back(layout);
    }
    for (const auto backends : {cudaBackends(), mlaBackends(), rocmBackends()}) {
        for (const BackendRow& row : backends)
            choices["--attention-backend"].emplace_back(row.name);
    }
    return choices;
}

std::string speculationInEffect(const std::optional<SpeculativeArgs>& speculation) {
    if (!speculation)
        return "off";
    const std::string method = speculation->methodName.empty() ? "on" : speculation->methodName;
    return speculation->tokens == 0 ? method : fmt::format("{}, {}", method, counted(speculation->tokens, "token"));
}

} // namespace

std::vector<Control> VllmSettings::controls() const {
    using enum Control::Section;
    const auto connector = [](const char* caption, std::string_view name) {
        return Control::Preset{
            caption, {"--kv-transfer-config", fmt::format(R"({{"kv_connector":"{}","kv_role":"kv_both"}})", name)}};
    };
    return {
        {Parallelism, "Tensor (tp)", {"--tensor-parallel-size"}, {"1", "2", "4", "8", "16"}},
        {Parallelism, "Pipeline (pp)", {"--pipeline-parallel-size"}, {"1", "2", "4", "8"}},
        {Parallelism, "Data (dp)", {"--data-parallel-size"}, {"1", "2", "4", "8", "16"}},
        {Parallelism, "Context (dcp)", {"--decode-context-parallel-size"}, {"1", "2", "4", "8"}},
        {Parallelism, "Experts (ep)", {"--enable-expert-parallel"}, {}, {{"on", {"--enable-expert-parallel"}}}},
        {Requests, "Longest", {"--max-model-len"}, {"2048", "4096", "8192", "32768", "131072"}},
        {Requests, "Sequences", {"--max-num-seqs"}, {"16", "64", "256", "1024"}},
        {Requests, "Batched tokens", {"--max-num-batched-tokens"}, {"2048", "4096", "8192", "16384"}},
        {Requests,
         "Prefix caching",
         {"--enable-prefix-caching"},
         {},
         {{"on", {"--enable-prefix-caching"}}, {"off", {"--no-enable-prefix-caching"}}}},
        speculationControl(),
        {Memory, "Cache dtype", {"--kv-cache-dtype"}, {"fp8", "fp8_e5m2"}},
        {Memory, "Quantisation", {"--quantization"}, {"fp8", "bitsandbytes"}},
        {Memory, "Utilisation", {"--gpu-memory-utilization"}, {"0.8", "0.85", "0.9", "0.95"}},
        {Memory, "Cache budget", {"--kv-cache-memory-bytes"}, {"4G", "8G", "16G", "32G", "64G"}},
        {Layout, "Block size", {"--block-size"}, {"16", "32", "64", "128"}},
        {Layout, "Stride order", {"VLLM_KV_CACHE_LAYOUT"}, {"NHD", "HND"}},
        {Layout,
         "Connector",
         {"--kv-transfer-config"},
         {},
         {connector("NIXL", "NixlConnector"), connector("shared storage", "SharedStorageConnector")}},
        {Layout,
         "Allocator",
         {"PYTORCH_CUDA_ALLOC_CONF"},
         {},
         {{"expandable", {"PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"}}}},
    };
}

ResolvedSettings VllmSettings::resolved(const Scenario& scenario, const PlanReport& plan) const {
    const Version version = findVersion(scenario.engine);
    const VllmConfig config = configOf(scenario, version);
    const EngineArgs& args = config.args;
    const std::string& method = config.model.weights.quantization.method;
    const std::vector<std::string>& connectors = args.kvTransfer.connectors;
    ResolvedSettings values = resolvedBy(plan);
    values.insert({
        {"--data-parallel-size", std::to_string(args.parallel.dpSize)},
        {"--decode-context-parallel-size", std::to_string(args.parallel.dcpSize)},
        {"--enable-expert-parallel", args.parallel.enableExpertParallel ? "on" : "off"},
        {"--speculative-config", speculationInEffect(args.speculative)},
        {"--quantization", method.empty() ? "none" : method},
        {"--kv-transfer-config", connectors.empty() ? "none" : joined(connectors, ", ")},
    });
    if (!config.isComplete)
        return values;
    const CacheFormat& format = config.cacheFormat();
    values.insert({
        {"--max-num-seqs", std::to_string(config.scheduler.maxNumSeqs)},
        {"--max-num-batched-tokens", std::to_string(config.scheduler.maxNumBatchedTokens)},
        {"--kv-cache-dtype", std::string(format.isAuto() ? nameOf(config.cacheStorage()) : format.name)},
    });
    // Whether a pooling or an encoder-decoder model may cache prefixes is not modelled.
    if (!config.isPooling() && config.model.traits.causal && !config.model.hasReach(Reach::Encoder))
        values.emplace("--enable-prefix-caching", config.cachesPrefixes() ? "on" : "off");
    if (!plan.layout.empty())
        values.emplace("VLLM_KV_CACHE_LAYOUT", plan.layout);
    return values;
}

std::vector<KnownFlag> VllmSettings::knownFlags(std::string_view release) const {
    const Version version = findVersion(release);
    OfferedChoices choices = offeredChoices(version);
    const auto isTaken = [&](const std::string& name, const std::string& spelling, const std::string& value) {
        return !rejectionOf({.name = name, .values = {value}, .spelling = spelling}, version);
    };
    std::map<std::string, KnownFlag> known;
    for (const auto* options : {&flagTable().options, &flagTable().laterOptions}) {
        for (const auto& [spelling, option] : *options) {
            if (option.isInverse || !isTaken(option.name, spelling, ""))
                continue;
            KnownFlag flag{spelling, option.arity != Arity::Switch && option.arity != Arity::PlainSwitch};
            for (const std::string& value : choices[spelling]) {
                if (isTaken(spelling, spelling, value))
                    flag.choices.push_back(value);
            }
            known.emplace(spelling, std::move(flag));
        }
    }
    std::vector<KnownFlag> flags;
    for (const auto& [spelling, name] : flagTable().shortNames) {
        if (const auto full = known.find(name); full != known.end() && isTaken(name, spelling, ""))
            flags.push_back({spelling, full->second.takesValue, full->second.choices, name});
    }
    for (auto& entry : known)
        flags.push_back(std::move(entry.second));
    for (const VariableRow& row : variableRows) {
        if (row.isReadWith(version.changes))
            flags.push_back({std::string(row.name), true, choices[std::string(row.name)]});
    }
    return flags;
}

} // namespace kvatlas::vllm
