#include "engines/vllm/tpu/checks.h"

#include "engines/vllm/platforms/plugins.h"

#include <fmt/core.h>

namespace kvatlas::vllm::tpu {
namespace {

constexpr auto unmodelledArrayVariables =
    std::to_array<Variable>({"MLA_KV_PACKING_SIZE", "MLA_TRANSPOSE_KV_CACHE", "SKIP_MAMBA_SCHEDULER_BLOCKS",
                             "USE_2D_TP", "USE_BATCHED_RPA_KERNEL"});

Value shardingSetting(const VllmConfig& config, const std::string& key) {
    return additionalSetting(config, "sharding.sharding_strategy." + key);
}

void checkSharding(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    const bool hasNewDesign = args.variables.isTrue("NEW_MODEL_DESIGN").value_or(false);
    const bool splitsBlocks = shardingSetting(config, "enable_dp_attention").isTrue();
    if (config.usesMla() && !(hasNewDesign && splitsBlocks)) {
        sheet.refuse("flags_conflict", "On a TPU, MLA needs data-parallel attention.",
                     "Set NEW_MODEL_DESIGN=1, and add --additional-config "
                     R"('{"sharding": {"sharding_strategy": {"enable_dp_attention": true}}}'.)");
    }
    if (args.parallel.dcpSize > 1 && !hasNewDesign)
        sheet.refuse("dcp_unsupported", "On a TPU, context parallelism needs NEW_MODEL_DESIGN=1.",
                     "Set that variable.");
    if (args.parallel.ppSize > 1)
        throw InputError("--pipeline-parallel-size: the stages of tpu-inference are not modelled");
    if (args.parallel.dpSize > 1)
        sheet.remark("This is one data-parallel replica. One process that runs them all logs their sum.");
    if (args.parallel.dcpSize > 1 || (splitsBlocks && !config.usesMla()) ||
        shardingSetting(config, "expert_parallelism").number() > 1 ||
        shardingSetting(config, "tensor_parallelism").isTrue())
        sheet.unmodelled("These settings shard the cache in another way. This is the cache under tensor parallelism.");
}

void checkTpuModel(const VllmConfig& config, Worksheet& sheet) {
    const ModelSpec& model = config.model;
    if (model.traits.sparse || model.traits.compressed || (model.state && (!model.attention || config.usesMla()))) {
        throw InputError("--engine: tpu-inference is not modelled for sparse attention, or for state without standard "
                         "attention beside it");
    }
    const bool crosses = model.hasReach(Reach::Encoder);
    if (crosses || (model.state && std::holds_alternative<Mamba1>(*model.state))) {
        sheet.refuse("model_unsupported",
                     fmt::format("This release has no TPU cache for {} layers.", crosses ? "cross-attention" : "Mamba"),
                     "Serve it with --engine vllm.");
    }
    if (model.state && !std::holds_alternative<GatedDeltaNet>(*model.state)) {
        sheet.unmodelled(fmt::format("tpu-inference has no kernels of its own for {} layers. This is the cache that it "
                                     "allocates if the model loads.",
                                     titleOf(*model.state)));
    }
    if (model.traits.transformersBackend && config.args.parallel.tpSize > 1) {
        sheet.unmodelled(
            "The transformers backend divides this model's heads between the chips, and the plugin divides "
            "them again. The arrays are these, but the model may fail to run.");
    }
    if (config.cacheFormat().isQuantized() && config.cacheFormat().family != CacheFormat::Family::Fp8)
        throw InputError(fmt::format("--kv-cache-dtype: {} is not modelled on a TPU", config.cacheFormat().name));
    if (std::ranges::any_of(model.layers, &CacheLayer::isDraft) && runsJaxModel(config))
        sheet.unmodelled("The draft layers of a JAX model may be planned in another way than these.");
}

} // namespace

bool runsJaxModel(const VllmConfig& config) {
    constexpr std::array<std::string_view, 9> architectures = {
        "DeepseekV3ForCausalLM", "Gemma4ForCausalLM", "Gemma4ForConditionalGeneration",
        "Llama4ForCausalLM",     "LlamaForCausalLM",  "Llama4ForConditionalGeneration",
        "Qwen2ForCausalLM",      "Qwen3ForCausalLM",  "Qwen2_5_VLForConditionalGeneration"};
    const std::string& architecture = config.model.architecture;
    const std::string asked = config.args.variables.text("MODEL_IMPL_TYPE");
    return asked != "vllm" && (std::ranges::find(architectures, architecture) != architectures.end() ||
                               (asked == "flax_nnx" && architecture == "GptOssForCausalLM"));
}

void checkTpuConfig(const VllmConfig& config, Worksheet& sheet) {
    std::vector<std::string_view> methods = {"compressed-tensors", "awq", "fp8", "mxfp4", "modelopt_fp4"};
    if (config.model.weights.quantization.expertBits.value_or(8) < 8)
        methods.emplace_back("modelopt"); // Only its four-bit format loads.
    constexpr std::array<std::string_view, 2> transferConnectors = {"TPUConnector", "TPUConnectorHMA"};
    const EngineArgs& args = config.args;
    requireQuantization(config, methods, sheet);
    checkSharding(config, sheet);
    checkTpuModel(config, sheet);
    if (config.model.state && args.speculative && args.cache.enablePrefixCaching.value_or(true)) {
        sheet.remark("On a TPU, speculation turns off prefix caching for a model with Mamba layers.");
    }
    for (const std::string& name : args.kvTransfer.connectors) {
        if (name == "TPUOffloadConnector" || name == "RaidenOffloadConnector") {
            sheet.unmodelled("An offloading connector takes a staging buffer out of the budget, which is not counted.");
        } else if (std::ranges::find(transferConnectors, name) == transferConnectors.end()) {
            sheet.refuse("flags_conflict", fmt::format("{:.60} does not run on a TPU.", name), "Use TPUConnector.");
        }
    }
    if (args.cache.kvCacheMemoryBytes)
        sheet.remark("--kv-cache-memory-bytes is taken as each chip's budget; tpu-inference itself ignores that flag.");
    for (const Variable& variable : unmodelledArrayVariables) {
        if (args.variables.find(variable))
            sheet.unmodelled(fmt::format("{} can change the arrays, and is not modelled.", variable.name()));
    }
}

} // namespace kvatlas::vllm::tpu
