#include "engine/connectors.h"

#include "engine/profile.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr int never = 10000;

/// Each number is the first minor release with that trait.
struct Connector {
    std::string_view name;
    int handlesGroups = never;
    int wantsHeadsFirst = never;
};

constexpr std::array<Connector, 18> connectors = {{
    {"NixlConnector", 0, 0},
    {"NixlPullConnector", 0, 0},
    {"NixlPushConnector", 0, 0},
    {"OffloadingConnector", 21, 22},
    {"MooncakeConnector", 20, 19},
    {"MooncakeStoreConnector", 22},
    {"MoRIIOConnector", 30},
    {"SimpleCPUOffloadConnector", 0},
    {"DecodeBenchConnector", 21},
    {"UMBPStoreConnector", 0},
    {"MultiConnector", 21},
    {"LMCacheConnectorV1"},
    {"LMCacheMPConnector"},
    {"FlexKVConnectorV1"},
    {"HF3FSKVConnector"},
    {"P2pNcclConnector"},
    {"ExampleConnector"},
    {"SharedStorageConnector"},
}};

Connector findConnector(std::string_view name) {
    const auto* found = std::ranges::find(connectors, name, &Connector::name);
    return found == connectors.end() ? Connector() : *found;
}

bool isSince(const Deployment& deployment, int minor) {
    return minor != never && deployment.engine.kernels >= Release{0, minor, 0};
}

} // namespace

bool connectorsHandleGroups(const Deployment& deployment) {
    return std::ranges::all_of(deployment.options.connectors, [&](const std::string& name) {
        return isSince(deployment, findConnector(name).handlesGroups);
    });
}

std::string connectorForOneGroup(const Deployment& deployment) {
    for (const std::string& name : deployment.options.connectors) {
        // LMCache's own package can replace its connectors.
        const Connector connector = findConnector(name);
        if (!connector.name.empty() && !name.starts_with("LMCache") && !isSince(deployment, connector.handlesGroups))
            return name;
    }
    return {};
}

std::optional<Layout> connectorLayout(const Deployment& deployment) {
    const bool wants = std::ranges::any_of(deployment.options.connectors, [&](const std::string& name) {
        return isSince(deployment, findConnector(name).wantsHeadsFirst) &&
               (!deployment.isLatent() || name == "OffloadingConnector");
    });
    return wants ? std::optional(Layout::LBHNC) : std::nullopt;
}

void noteConnectors(const Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    for (const std::string& name : options.connectors) {
        if (deployment.isOnGpu() && (findConnector(name).name.empty() || name == "LMCacheMPConnector")) {
            sheet.unmodelled(fmt::format("{:.60} is taken to handle one group and to ask for no layout; its own code "
                                         "decides.",
                                         name));
        }
    }
}

} // namespace kvatlas
