#include "engines/vllm/scheduler/offloading/host_rules.h"

#include "engines/vllm/version.h"

namespace kvatlas::vllm {
namespace {

/// get_sliding_window_size_in_chunks in config.py
Tokens hostWindowOf(const ManagerRules& manager) {
    if (manager.kind == ManagerKind::FullAttention)
        return noLimit;
    if (manager.kind == ManagerKind::Mamba)
        return 1;
    const Tokens retained = manager.kind == ManagerKind::SlidingWindow ? manager.retainedTokens : 0;
    return cdiv(std::max(manager.window, retained), manager.blockSize);
}

} // namespace

std::string_view unmodelledConnector(const VllmConfig& config, const SchedulerRules& rules) {
    const KvTransferArgs& transfer = config.args.kvTransfer;
    if (!transfer.isGiven)
        return {};
    if (transfer.connectors != std::vector<std::string>{"OffloadingConnector"})
        return "a KV connector other than OffloadingConnector";
    if (!config.version.hasCheckedOffloading)
        return "offloading in this release";
    if (!transfer.offload.size || transfer.offload.isTuned || !transfer.isKvConsumer || !transfer.isKvProducer)
        return "OffloadingConnector with other settings than kv_both and a size";
    if (!rules.cachesPrefixes)
        return "offloading without prefix caching";
    const auto isUnusual = [](const ManagerRules& manager) { return !manager.isCacheable || manager.tailTokens > 0; };
    if (std::ranges::any_of(rules.managers, isUnusual))
        return "offloading beside a window that is never cached, or a DFlash draft's";
    return {};
}

HostRules hostRulesOf(const VllmConfig& config, const SchedulerRules& rules, Count chunks) {
    HostRules host{.isOn = true, .chunks = chunks};
    for (const ManagerRules& manager : rules.managers) {
        host.lookupOrder.push_back(host.windows.size());
        host.windows.push_back(hostWindowOf(manager));
    }
    std::ranges::stable_sort(host.lookupOrder, std::greater(), [&](std::size_t group) { return host.windows[group]; });

    const ManagerRules& first = rules.managers[host.lookupOrder.front()];
    const auto isOtherFull = [&](const ManagerRules& manager) {
        return manager.kind == ManagerKind::FullAttention && manager.blockSize != first.blockSize;
    };
    if (first.kind != ManagerKind::FullAttention)
        host.alignment = std::ranges::max(rules.managers, {}, &ManagerRules::blockSize).blockSize;
    else if (std::ranges::none_of(rules.managers, isOtherFull))
        host.alignment = first.blockSize;

    const auto takesTails = [&](const ManagerRules& manager) {
        return manager.kind == ManagerKind::FullAttention ||
               (manager.kind == ManagerKind::Mamba && host.alignment % manager.blockSize == 0);
    };
    host.hasTails = rules.hasMamba && rules.hitAlignment < host.alignment &&
                    std::ranges::all_of(rules.managers, takesTails) &&
                    rules.hashBlockSize % static_cast<Tokens>(config.args.parallel.dcpSize) == 0;
    return host;
}

} // namespace kvatlas::vllm
