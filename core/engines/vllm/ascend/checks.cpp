#include "engines/vllm/ascend/checks.h"

#include "base/scan.h"
#include "engines/vllm/ascend/allocate.h"
#include "engines/vllm/ascend/deepseek_v4.h"
#include "engines/vllm/ascend/planes.h"
#include "engines/vllm/platforms/plugins.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas::vllm::ascend {
namespace {

bool hasOwnValueSize(const CacheLayer& layer) {
    const auto* attention = std::get_if<Attention>(&layer.kind);
    return attention && attention->valueSize > 0;
}

void checkAscendModel(const VllmConfig& config, Worksheet& sheet) {
    const ModelSpec& model = config.model;
    const auto refuse = [&](std::string_view what) {
        sheet.refuse("model_unsupported",
                     fmt::format("This vllm-ascend release cannot serve {} on the {}.", what, config.card.title),
                     "Serve it with --engine vllm.");
    };
    const bool isDelta = model.state && std::holds_alternative<GatedDeltaNet>(*model.state);
    if (model.traits.compressed && (model.traits.hasOwnKernels || isTiled(config)))
        throw InputError(
            "--engine: the cache that vllm-ascend gives this model's compressed attention is not modelled");
    if (std::ranges::any_of(model.layers, hasOwnValueSize))
        refuse("V heads of another size than K's");
    if (isTiled(config) && (config.usesMla() || (model.state && !isDelta)))
        refuse("this kind of cache");
    if (hasPlanes(config) && model.state && !model.attention)
        refuse("Mamba layers without attention");
    if (hasPlanes(config) && model.state && config.usesMla())
        sheet.refuse("page_sizes_differ",
                     "This vllm-ascend release cannot pad an MLA page to the size of a Mamba page.",
                     "Use --engine vllm.");
    if (hasPlanes(config) && model.hasReach(Reach::Encoder)) {
        sheet.refuse("block_size_unsupported",
                     "With cross-attention, this release keeps a block size that its kernels reject.",
                     "Use --engine ascend-0.35.0rc1.");
    }
    if (model.state && !isDelta) {
        sheet.unmodelled(fmt::format(
            "vllm-ascend loads only some models with {} layers. This is the cache that it allocates for those.",
            titleOf(*model.state)));
    }
    if (model.type.starts_with("step"))
        sheet.unmodelled("The layout of Step models follows the plugin's source; it was not compared with a run.");
}

void checkCacheFormat(const VllmConfig& config, Worksheet& sheet) {
    const std::string& method = config.model.weights.quantization.method;
    if (config.hasQuantizedCache() && !hasPlanes(config)) {
        sheet.refuse(
            "dtype_unsupported",
            fmt::format("The {} has no kernels for a cache in {}.", config.card.title, config.cacheFormat().name),
            "Remove --kv-cache-dtype.");
    } else if (config.hasQuantizedCache()) {
        sheet.unmodelled("The quantised cache is allocated like this; whether Ascend's kernels take it is not known.");
    }
    if (!method.empty() && (hasPlanes(config) || config.usesMla())) {
        sheet.unmodelled("A checkpoint that is quantised for Ascend can ask for an int8 cache or other kernels, in a "
                         "file beside config.json. This is the cache without them.");
    }
}

/// AscendConfig in vllm_ascend/ascend_config.py
void checkAdditionalConfig(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    if (!args.additionalConfig)
        return;
    if (asksForTiles(config) && (!config.usesMla() || config.model.traits.sparse || !args.kvTransfer.isKvConsumer)) {
        sheet.refuse("flags_conflict", "enable_kv_nz needs dense MLA, on a decode node that receives its KV cache.",
                     "Remove enable_kv_nz, or give --kv-transfer-config the role kv_consumer.");
    }
    for (const auto& entry : args.additionalConfig->items()) {
        const bool namesCache = scan::holdsAny(
            entry.key(), {"kv", "c8", "sparse", "cache", "sfa", "xlite", "pa_shape", "dsa", "rl_config"});
        if (namesCache && entry.key() != "enable_kv_nz" && Value::of(entry.value()).isTrue())
            sheet.unmodelled(fmt::format("{:.60} in --additional-config can change the cache.", entry.key()));
    }
}

void checkConnectors(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    if (!args.kvTransfer.isGiven)
        return;
    if (!hasOwnConnectors(config))
        sheet.unmodelled(
            "Only the plugin's Mooncake, store and UCM connectors are known; another may have further requirements.");
    if (args.kvTransfer.usesLayerwise)
        sheet.unmodelled("A layerwise connector can make several layers reuse one buffer, which is not modelled.");
    if (isTiled(config))
        sheet.refuse("flags_conflict", "The 310P does not support --kv-transfer-config.",
                     "Remove --kv-transfer-config.");
    sheet.pool().limits = {
        .transferAlignment = transferAlignment, .maxRegions = maxRegisteredRegions, .registersBuffers = true};
}

} // namespace

bool hasOwnConnectors(const Launch& launch) {
    const auto isOwn = [](const std::string& name) {
        constexpr std::array<std::string_view, 4> own = {"Mooncake", "AscendStore", "UCM", "Multi"};
        return std::ranges::any_of(own, [&](std::string_view start) { return name.starts_with(start); });
    };
    return launch.args.kvTransfer.isGiven && std::ranges::all_of(launch.args.kvTransfer.connectors, isOwn);
}

void checkAscendConfig(const VllmConfig& config, Worksheet& sheet) {
    // Of NPUPlatform.supported_quantization, those that run on the listed chips, which have no fp8.
    constexpr std::array<std::string_view, 2> methods = {"ascend", "compressed-tensors"};
    if (config.args.parallel.dcpSize > 1 && !config.usesMla() && !hasPlanes(config)) {
        sheet.refuse("dcp_unsupported", "In this release, --decode-context-parallel-size needs an MLA model.",
                     "Remove --decode-context-parallel-size.");
    }
    // _validate_pd_pp_mtp_config in vllm_ascend/platform.py
    const EngineArgs& args = config.args;
    if (hasPlanes(config) && args.parallel.ppSize > 1 && args.speculative &&
        args.speculative->method == SpeculativeArgs::Method::Mtp &&
        (!args.kvTransfer.isKvProducer || args.kvTransfer.isKvConsumer))
        refuseStages(sheet, "vllm-ascend runs MTP in pipeline stages only with the role kv_producer.");
    if (config.model.state && config.model.attention && hasPlanes(config) && !isTiled(config))
        checkPlanes(config, sheet);
    if (config.model.traits.compressed)
        checkCompressedSettings(config, sheet);
    checkCacheFormat(config, sheet);
    checkAdditionalConfig(config, sheet);
    requireQuantization(config, methods, sheet);
    checkAscendModel(config, sheet);
    checkConnectors(config, sheet);
    if (isTiled(config) && config.args.cache.kvCacheMemoryBytes)
        sheet.remark("--kv-cache-memory-bytes is taken as the budget; the 310P's worker itself ignores that flag.");
}

} // namespace kvatlas::vllm::ascend
