#include "engines/vllm/config/extensible_cache.h"

#include "engines/vllm/connectors/connectors.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// What keeps the cache from being extensible, in words for the user; empty if nothing does.
std::string_view whatRulesOutExtension(const VllmConfig& config) {
    const EngineArgs& args = config.args;
    const bool registers = hasConnectorAccess(config, Connector::Access::Registers) ||
                           hasConnectorAccess(config, Connector::Access::ExportsFabric);
    if (!config.isOnGpu() || !config.has(Change::ExtensibleCache))
        return "this platform";
    if (args.cache.kvCacheMemoryBytes || args.cache.numGpuBlocksOverride)
        return "a flag that fixes the cache's size";
    if (args.parallel.enableElasticEp)
        return "--enable-elastic-ep";
    if (hasConnectorAccess(config, Connector::Access::LegacyIpc) || args.kvTransfer.hasCustomMemPool)
        return "this connector";
    if (registers && config.card.platform == Platform::Rocm && config.has(Change::RocmConnectorsFixCache))
        return "this connector on ROCm";
    return {};
}

} // namespace

bool resolveExtensibleKvCache(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    const std::string_view obstacle = whatRulesOutExtension(config);
    if (args.cache.enableExtensibleKvCache == true && !obstacle.empty()) {
        sheet.refuse("flags_conflict", fmt::format("--enable-extensible-kv-cache cannot be used with {}.", obstacle),
                     "Remove --enable-extensible-kv-cache.");
    }
    bool isExtensible = obstacle.empty() && args.cache.enableExtensibleKvCache.value_or(true);
    if (isExtensible && !args.cache.enableExtensibleKvCache &&
        hasConnectorAccess(config, Connector::Access::ExportsFabric)) {
        // vLLM then asks imex_channel_available. Only such racks are taken to have that channel.
        isExtensible = config.isInNvlinkRack();
        sheet.remark(
            fmt::format("With NIXL the cache is extensible only if the host has an IMEX channel; {} is assumed.",
                        isExtensible ? "one" : "none"));
    }
    return isExtensible;
}

double resolveGpuMemoryUtilization(const VllmConfig& config) {
    const double usual = config.has(Change::HigherUtilization) ? 0.92 : 0.9;
    return config.args.cache.gpuMemoryUtilization.value_or(config.isExtensible ? 1 : usual);
}

} // namespace kvatlas::vllm
