#include "engines/vllm/connectors/connectors.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas::vllm {

bool connectorsHandleGroups(const Launch& launch) {
    return std::ranges::all_of(connectorsOf(launch), &Connector::supportsHma);
}

std::string connectorForOneGroup(const Launch& launch) {
    for (const Connector& connector : connectorsOf(launch)) {
        if (!connector.supportsHma && !connector.wrapsPackage)
            return std::string(connector.name);
    }
    return {};
}

std::optional<KvCacheLayout> connectorLayout(const Launch& launch) {
    if (std::ranges::any_of(connectorsOf(launch), &Connector::requiresHnd))
        return KvCacheLayout::LBHNC;
    return std::nullopt;
}

bool connectorsPreferCrossLayerBlocks(const VllmConfig& config, const Backend& backend) {
    using enum Connector::CrossLayerBlocks;
    const bool isHnd = backend.supportsHnd && config.layout == KvCacheLayout::LBHNC;
    const std::vector<Connector> connectors = connectorsOf(config);
    return !connectors.empty() && std::ranges::all_of(connectors, [&](const Connector& connector) {
        return connector.crossLayerBlocks == Yes || (connector.crossLayerBlocks == InHnd && isHnd);
    });
}

bool hasConnectorAccess(const Launch& launch, Connector::Access access) {
    return std::ranges::count(connectorsOf(launch), access, &Connector::access) > 0;
}

void noteConnectors(const Launch& launch, Worksheet& sheet) {
    if (!launch.isOnGpu())
        return;
    for (const Connector& connector : connectorsOf(launch)) {
        if (!connector.isModelled) {
            sheet.unmodelled(fmt::format("{:.60} is unknown to kvatlas, which assumes that it supports one KV cache "
                                         "group and requires no layout.",
                                         connector.name));
        }
    }
}

} // namespace kvatlas::vllm
