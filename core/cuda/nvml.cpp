#include "cuda/nvml.h"

#include <dlfcn.h>
#include <fmt/core.h>

// NVML comes with the driver, and its header is not in every toolkit. These few calls have never changed.
namespace kvatlas {
namespace {

constexpr int nvmlSuccess = 0;

/// nvmlMemory_t
struct NvmlMemory {
    unsigned long long total = 0;
    unsigned long long free = 0;
    unsigned long long used = 0;
};

template <typename... Arguments>
bool callNvml(const char* name, Arguments... arguments) {
    static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    void* const function = library != nullptr ? dlsym(library, name) : nullptr;
    return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == nvmlSuccess;
}

} // namespace

std::optional<Bytes> freeByNvml(std::string_view uuid) {
    static const bool isReady = callNvml("nvmlInit_v2");
    if (!isReady)
        return std::nullopt;
    for (const char* kind : {"GPU", "MIG"}) {
        const std::string name = fmt::format("{}-{}", kind, uuid);
        void* device = nullptr;
        NvmlMemory memory;
        if (callNvml("nvmlDeviceGetHandleByUUID", name.c_str(), &device) &&
            callNvml("nvmlDeviceGetMemoryInfo", device, &memory))
            return Bytes(memory.free);
    }
    return std::nullopt;
}

} // namespace kvatlas
