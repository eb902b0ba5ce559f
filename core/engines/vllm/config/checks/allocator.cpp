#include "engines/vllm/config/checks/allocator.h"

#include "base/scan.h"
#include "memory/torch/allocator_config.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

constexpr std::string_view expandableOption = "expandable_segments:True";

/// The name and value of the variable that PyTorch reads: the first of them that is set.
std::pair<std::string, std::string> givenAllocatorConfig(const Launch& launch) {
    for (const Variable& variable : launch.version.hardware.allocatorVariables) {
        const bool applies = variable.name() != "PYTORCH_HIP_ALLOC_CONF" || launch.card.platform == Platform::Rocm;
        if (const auto value = launch.args.variables.find(variable); applies && value)
            return {std::string(variable.name()), *value};
    }
    return {};
}

/// The engine's checks search the text of one variable, so they miss PYTORCH_ALLOC_CONF and a blank after the colon.
void checkExpandableSegments(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    const bool isAscend = config.card.platform == Platform::Ascend;
    const auto asksIn = [&](const Variable& variable) {
        return scan::holds(args.variables.text(variable), expandableOption);
    };
    // VllmConfig._verify_kv_transfer_compat in config/vllm.py
    if (config.has(Change::ConnectorsPinPages) && !args.kvTransfer.connectors.empty() &&
        !args.model.enableCumemAllocator && asksIn("PYTORCH_CUDA_ALLOC_CONF")) {
        sheet.refuse("flags_conflict",
                     fmt::format("{:.60} cannot be used with PYTORCH_CUDA_ALLOC_CONF={}.",
                                 args.kvTransfer.connectors.front(), expandableOption),
                     fmt::format("Unset that option, or add {}.", config.has(Change::CumemAllocatorFlag)
                                                                      ? "--enable-cumem-allocator"
                                                                      : "--enable-sleep-mode"));
    }
    // CuMemAllocator in device_allocator/cumem.py, and CaMemAllocator in vllm_ascend/device_allocator/camem.py
    const Variable variable = isAscend ? Variable("PYTORCH_NPU_ALLOC_CONF") : Variable("PYTORCH_CUDA_ALLOC_CONF");
    if (args.model.enableSleepMode && asksIn(variable) && (isAscend || !config.has(Change::SleepPausesExpansion))) {
        sheet.refuse("flags_conflict",
                     fmt::format("--enable-sleep-mode cannot be used with {}={}.", variable.name(), expandableOption),
                     "Unset that option.");
    }
}

} // namespace

TorchAllocator allocatorOf(const Launch& launch) {
    return launch.card.platform == Platform::Ascend ? TorchAllocator::Npu : TorchAllocator::Cuda;
}

std::optional<std::string> allocatorConfig(const Launch& launch) {
    if (launch.version.hardware.allocatorVariables.empty())
        return std::nullopt;
    std::string text = givenAllocatorConfig(launch).second;
    const auto add = [&](std::string_view option) { text += fmt::format("{}{}", text.empty() ? "" : ",", option); };
    // _set_pytorch_npu_alloc_env in vllm_ascend/platform.py adds expandable segments unless one of these is set.
    const bool isDecided =
        scan::holdsAny(text, {"expandable_segments", "max_split_size_mb", "garbage_collection_threshold"});
    if (launch.version.hardware.expandsSegments && !launch.args.model.enableSleepMode && !isDecided)
        add(expandableOption);
    else if (launch.args.model.enableCumemAllocator && launch.isOnGpu() && scan::holds(text, expandableOption))
        add("expandable_segments:False"); // CuMemAllocator.use_memory_pool, from which the cache comes.
    return text;
}

void checkAllocator(const VllmConfig& config, Worksheet& sheet) {
    if (config.version.hardware.allocatorVariables.empty())
        return;
    checkExpandableSegments(config, sheet);
    const auto [variable, text] = givenAllocatorConfig(config);
    const AllocatorConfig parsed = parseAllocatorConfig(text, allocatorOf(config));
    for (const std::string& option : parsed.unmodelled) {
        sheet.unmodelled(
            fmt::format("{}: {:.80} is not modelled, so addresses and reserved memory may differ.", variable, option));
    }
    // An extensible cache maps its own pages, which the limit does not count.
    const double needed = config.isExtensible ? 0.9 : config.gpuMemoryUtilization;
    if (parsed.memoryFraction < needed) {
        sheet.unmodelled(
            fmt::format("{}: per_process_memory_fraction lets PyTorch take only {} of the card. vLLM plans "
                        "without that limit, and may run out of memory.",
                        variable, parsed.memoryFraction));
    }
}

} // namespace kvatlas::vllm
