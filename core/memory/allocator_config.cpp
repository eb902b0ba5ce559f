#include "memory/allocator_config.h"

#include "base/text.h"
#include "memory/resource.h"

#include <algorithm>
#include <bit>
#include <fmt/core.h>
#include <vector>

namespace kvatlas {
namespace {

using Divisions = decltype(AllocatorConfig::divisions);

/// These govern pinned host memory, locks and graph capture. The threshold acts only under a per-process memory
/// fraction, which no modelled engine sets.
constexpr std::array<std::string_view, 8> optionsWithoutEffect{
    "garbage_collection_threshold",   "graph_capture_record_stream_reuse", "pinned_num_register_threads",
    "pinned_reserve_segment_size_mb", "pinned_use_background_threads",     "pinned_use_cuda_host_register",
    "release_lock_on_cudamalloc",     "release_lock_on_hipmalloc"};

struct Option {
    std::string_view name;
    std::string_view value;
};

[[noreturn]] void refuse(const Option& option, std::string_view fault) {
    throw InputError(fmt::format("PYTORCH_CUDA_ALLOC_CONF: {}:{} {}", option.name, option.value, fault));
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
            throw InputError(fmt::format("PYTORCH_CUDA_ALLOC_CONF: expected option:value, not '{}'", item));
        options.push_back({item.substr(0, colon), item.substr(colon + 1)});
        text.remove_prefix(std::min(item.size() + 1, text.size()));
    }
    return options;
}

Bytes mebibytesOf(const Option& option) {
    const std::optional<Count> number = parseCount(option.value);
    if (!number || *number <= 20 || *number > INT32_MAX)
        refuse(option, "needs a whole number of MiB, above 20");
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
Divisions divisionsOf(const Option& option) {
    Divisions divisions{};
    if (!option.value.starts_with('[') || !option.value.ends_with(']')) {
        divisions.fill(powerOfTwo(option, option.value));
        return divisions;
    }
    std::optional<std::size_t> last;
    for (const Option& entry : splitOptions(option.value.substr(1, option.value.size() - 2))) {
        const Count value = entry.value == "0" ? 0 : powerOfTwo(option, entry.value);
        if (entry.name == ">") {
            // PyTorch 2.8 starts at the last interval named, not after it.
            std::fill(divisions.begin() + last.value_or(0), divisions.end(), value);
            continue;
        }
        const std::size_t interval = intervalOf(powerOfTwo(option, entry.name));
        std::fill(divisions.begin() + (last ? interval : 0), divisions.begin() + interval + 1, value);
        last = interval;
    }
    return divisions;
}

void apply(const Option& option, AllocatorConfig& config) {
    if (option.name == "expandable_segments") {
        if (option.value != "True" && option.value != "False")
            refuse(option, "needs True or False");
        config.expandableSegments = option.value == "True";
    } else if (option.name == "max_split_size_mb") {
        config.maxSplitSize = mebibytesOf(option);
    } else if (option.name == "max_non_split_rounding_mb") {
        config.maxNonSplitRounding = mebibytesOf(option);
    } else if (option.name == "roundup_power2_divisions") {
        config.divisions = divisionsOf(option);
    } else if (option.name == "backend") {
        if (option.value != "native")
            refuse(option, "is not modelled; only the native backend is");
    } else if (std::ranges::count(optionsWithoutEffect, option.name) == 0) {
        refuse(option, "is not an option that kvatlas models; remove it to plan without it");
    }
}

} // namespace

Bytes AllocatorConfig::blockSizeFor(Bytes request) const {
    const Count parts = divisions.at(intervalOf(request / MiB));
    if (parts > 1 && request > MemoryResource::alignment * parts)
        return request.roundedUpTo(Bytes(std::bit_floor(request.count()) / parts));
    return request.roundedUpTo(MemoryResource::alignment);
}

AllocatorConfig parseAllocatorConfig(std::string_view text) {
    std::string compact(text);
    std::erase(compact, ' ');
    AllocatorConfig config;
    for (const Option& option : splitOptions(compact))
        apply(option, config);
    return config;
}

} // namespace kvatlas
