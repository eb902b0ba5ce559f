#include "engine/extensible_cache.h"

#include "engine/profile.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

bool hasConnectorLike(const ServeOptions& options, std::string_view start) {
    return std::ranges::any_of(options.connectors, [&](const std::string& name) { return name.starts_with(start); });
}

/// NIXL registers the cache itself, and peers on one host map it.
bool exportsThroughNixl(const ServeOptions& options) {
    return hasConnectorLike(options, "Nixl") && !options.stagesOnHost;
}

/// Empty if nothing does.
std::string_view whatRulesOutExtension(const Deployment& deployment) {
    const ServeOptions& options = deployment.options;
    const bool registers = exportsThroughNixl(options) || hasConnectorLike(options, "Mooncake") ||
                           hasConnectorLike(options, "MoRIIO") || hasConnectorLike(options, "UMBP");
    if (!deployment.isOnGpu() || !deployment.engine.has(Rule::ExtensibleCache))
        return "this platform";
    if (options.cacheBytes || options.blockCount)
        return "a flag that fixes the cache's size";
    if (options.features.hasElasticExperts)
        return "--enable-elastic-ep";
    if (hasConnectorLike(options, "LMCacheMP") || options.hasConnectorPool)
        return "this connector";
    if (registers && deployment.accelerator.platform == Platform::Rocm && deployment.engine.vllm >= Release{0, 35, 0})
        return "this connector on ROCm";
    return {};
}

} // namespace

// _resolve_extensible_kv_cache in vllm/config/vllm.py
void settleExtensibleCache(Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const std::string_view obstacle = whatRulesOutExtension(deployment);
    if (options.extensible == true && !obstacle.empty()) {
        sheet.refuse("flags_conflict", fmt::format("An extensible cache cannot be used with {}.", obstacle),
                     "Remove --enable-extensible-kv-cache.");
    }
    deployment.isExtensible = obstacle.empty() && options.extensible.value_or(true);
    if (deployment.isExtensible && !options.extensible && exportsThroughNixl(options)) {
        // Racks whose NVLink spans hosts have one.
        deployment.isExtensible = deployment.accelerator.name == "gb200" || deployment.accelerator.name == "gb300";
        sheet.remark(
            fmt::format("With NIXL the cache is extensible only if the host has an IMEX channel; {} is assumed.",
                        deployment.isExtensible ? "one" : "none"));
    }
    const double usual = deployment.engine.has(Rule::HigherUtilization) ? 0.92 : 0.9;
    deployment.utilization = options.utilization.value_or(deployment.isExtensible ? 1 : usual);
}

} // namespace kvatlas
