#include "memory/torch/allocator_config.h"

#include "base/text.h"
#include "memory/resource.h"

#include <algorithm>
#include <bit>
#include <fmt/core.h>
#include <vector>

// AcceleratorAllocatorConfig in PyTorch's c10/core/AllocatorConfig.cpp. Every release of an engine gets these rules,
// whichever PyTorch it runs on. No trace from a card covers an option other than expandable_segments.
namespace kvatlas {
namespace {

using Divisions = decltype(AllocatorConfig::divisions);

/// These govern pinned host memory, locks, graph capture and errors, or when free blocks are given back.
constexpr auto optionsWithoutEffect = std::to_array<std::string_view>(
    {"expandable_segments_handle_type", "graph_capture_record_stream_reuse", "multi_stream_lazy_reclaim",
     "pin_memory_expandable_segments", "pinned_free_catch_all", "pinned_max_cached_size_mb",
     "pinned_max_round_threshold_mb", "pinned_mem_register", "pinned_num_register_threads",
     "pinned_reserve_segment_size_mb", "pinned_use_background_threads", "pinned_use_cuda_host_register",
     "pinned_use_hip_host_register", "release_lock_on_cudamalloc", "release_lock_on_hipmalloc",
     "release_lock_on_npumalloc", "throw_on_cudamalloc_oom", "throw_on_npumalloc_oom"});

/// round_size in torch_npu/csrc/core/npu/NPUCachingAllocator.cpp adds this to every request before it rounds.
constexpr Bytes npuPad{32};
constexpr Bytes npuBaseAlignment = KiB * 16;

struct Option {
    std::string_view name;
    std::string_view value;
};

[[noreturn]] void refuse(const Option& option, std::string_view fault) {
    throw InputError(fmt::format("{}:{} {}", option.name, option.value, fault));
}

/// "a:1,b:[2:4,8:2]" is two options.
std::vector<Option> splitOptions(std::string_view text) {
    std::vector<Option> options;
    while (!text.empty()) {
        std::size_t end = text.find_first_of(",[");
        if (end != std::string_view::npos && text[end] == '[')
            end = text.find(',', text.find(']', end));
        const std::string_view item = text.substr(0, end);
        const std::size_t colon = item.find(':');
        if (colon == std::string_view::npos)
            throw InputError(fmt::format("expected option:value, not '{}'", item));
        options.push_back({item.substr(0, colon), item.substr(colon + 1)});
        text.remove_prefix(std::min(item.size() + 1, text.size()));
    }
    return options;
}

Bytes mebibytesOf(const Option& option, Bytes least) {
    const std::optional<Count> number = parseCount(option.value);
    if (!number || *number > INT32_MAX || MiB * *number < least)
        refuse(option, fmt::format("needs a whole number of MiB, at least {}", least / MiB));
    return MiB * *number;
}

Count powerOfTwo(const Option& option, std::string_view text) {
    const std::optional<Count> number = parseCount(text);
    if (!number || !std::has_single_bit(*number) || *number > INT32_MAX)
        refuse(option, "needs powers of two");
    return *number;
}

/// The place in AllocatorConfig::divisions of requests of this many MiB.
std::size_t intervalOf(Count mebibytes) {
    return std::clamp<std::size_t>(std::bit_width(mebibytes), 1, Divisions().size()) - 1;
}

/// One number for all sizes, or a list such as [256:1,512:2,>:8].
Divisions divisionsOf(const Option& option, TorchAllocator allocator) {
    Divisions divisions{};
    if (!option.value.starts_with('[') || !option.value.ends_with(']')) {
        divisions.fill(powerOfTwo(option, option.value));
        return divisions;
    }
    std::optional<std::size_t> last;
    for (const Option& entry : splitOptions(option.value.substr(1, option.value.size() - 2))) {
        const Count value = entry.value == "0" ? 0 : powerOfTwo(option, entry.value);
        if (entry.name == ">") {
            // torch_npu is taken to follow PyTorch 2.8, which starts at the last interval named and not after it.
            const std::size_t first = last.value_or(0) + (allocator == TorchAllocator::Npu ? 0 : 1);
            std::fill(divisions.begin() + first, divisions.end(), value);
            continue;
        }
        const std::size_t interval = intervalOf(powerOfTwo(option, entry.name));
        std::fill(divisions.begin() + (last ? interval : 0), divisions.begin() + interval + 1, value);
        last = interval;
    }
    return divisions;
}

/// NPUAllocatorConfig.cpp in torch_npu/csrc/core/npu. False for an option that is not its own.
bool applyNpuOption(const Option& option, AllocatorConfig& config) {
    const std::optional<Count> number = parseCount(option.value);
    if (option.name == "base_addr_aligned_kb") {
        if (!number || *number > npuBaseAlignment / KiB)
            refuse(option, "needs a whole number from 0 to 16");
        config.baseAlignment = KiB * *number;
    } else if (option.name == "segment_size_mb") {
        if (!number || *number < 20 || *number > 512)
            refuse(option, "needs a whole number from 20 to 512");
        config.expandableStep = MiB * *number;
    } else if (option.name == "page_size") {
        if (option.value != "1g")
            refuse(option, "needs 1g");
        config.hasGibibytePages = true;
    } else {
        return false;
    }
    if (config.allocator != TorchAllocator::Npu)
        refuse(option, "is an option of torch_npu alone; remove it to plan without it");
    return true;
}

void apply(const Option& option, AllocatorConfig& config) {
    if (option.name == "expandable_segments") {
        if (option.value != "True" && option.value != "False")
            refuse(option, "needs True or False");
        config.expandableSegments = option.value == "True";
    } else if (option.name == "max_split_size_mb") {
        config.maxSplitSize = mebibytesOf(option, config.largeSegment);
    } else if (option.name == "max_non_split_rounding_mb") {
        config.maxNonSplitRounding = mebibytesOf(option, config.largeSegment);
    } else if (option.name == "roundup_power2_divisions") {
        config.divisions = divisionsOf(option, config.allocator);
    } else if (option.name == "large_segment_size_mb") {
        config.maxNonSplitRounding = config.largeSegment = mebibytesOf(option, MiB * 11);
    } else if (option.name == "per_process_memory_fraction") {
        config.memoryFraction = parseFinite(option.value).value_or(-1);
        if (config.memoryFraction < 0 || config.memoryFraction > 1)
            refuse(option, "needs a number from 0 to 1");
    } else if (option.name == "garbage_collection_threshold") {
        if (const double share = parseFinite(option.value).value_or(0); share <= 0 || share >= 1)
            refuse(option, "needs a number above 0 and below 1");
        config.collectsGarbage = true;
    } else if (option.name == "backend") {
        if (option.value == "cudaMallocAsync" || option.value == "hipMallocAsync")
            config.unmodelled.push_back(fmt::format("{}:{}", option.name, option.value));
        else if (option.value != "native")
            refuse(option, "needs native or cudaMallocAsync");
    } else if (!applyNpuOption(option, config) && std::ranges::count(optionsWithoutEffect, option.name) == 0) {
        refuse(option, "is not an option of PyTorch 2.14 or torch_npu; remove it to plan without it");
    }
}

} // namespace

Bytes AllocatorConfig::blockSizeFor(Bytes request) const {
    if (allocator == TorchAllocator::Npu)
        request += npuPad;
    const Count parts = divisions.at(intervalOf(request / MiB));
    if (parts > 1 && request > MemoryResource::alignment * parts)
        return request.roundedUpTo(Bytes(std::bit_floor(request.count()) / parts));
    return request.roundedUpTo(MemoryResource::alignment);
}

// IsMallocPage1GMem and get_custom_expandable_segment_size in torch_npu.
Bytes AllocatorConfig::largePiece() const {
    if (hasGibibytePages)
        return GiB;
    const bool isDefault = largeSegment == AllocatorConfig().largeSegment;
    return expandableSegments && isDefault ? expandableStep.value_or(largeSegment) : largeSegment;
}

AllocatorConfig parseAllocatorConfig(std::string_view text, TorchAllocator allocator) try {
    std::string compact(text);
    std::erase(compact, ' ');
    const bool isNpu = allocator == TorchAllocator::Npu;
    AllocatorConfig config{.allocator = allocator, .baseAlignment = isNpu ? npuBaseAlignment : Bytes()};
    std::vector<Option> options = splitOptions(compact);
    // It is read first, because it is the least value of two others.
    std::ranges::stable_partition(options, [](const Option& option) { return option.name == "large_segment_size_mb"; });
    for (const Option& option : options)
        apply(option, config);
    if (isNpu && config.expandableSegments &&
        (config.collectsGarbage || config.maxSplitSize != AllocatorConfig().maxSplitSize))
        refuse({"expandable_segments", "True"}, "cannot go with max_split_size_mb or garbage_collection_threshold");
    return config;
} catch (const InputError& error) {
    throw InputError(
        fmt::format("PYTORCH_{}_ALLOC_CONF: {}", allocator == TorchAllocator::Npu ? "NPU" : "CUDA", error.what()));
}

} // namespace kvatlas
