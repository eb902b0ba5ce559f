// What kvatlas looks up in libcuda and libnvidia-ml. None of it opens a context.
#include "cuda/imitated_runtime.h"

#include <cuda.h>
#include <numeric>

using kvatlas::ImitatedRuntime;
using kvatlas::imitatedRuntime;

namespace {

constexpr int nvmlNoPermission = 4;
constexpr int nvmlNotFound = 6;

} // namespace

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    *device = static_cast<CUdevice>(imitatedRuntime().visible.at(static_cast<std::size_t>(ordinal)));
    return CUDA_SUCCESS;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice dev) {
    std::iota(std::begin(uuid->bytes), std::end(uuid->bytes), static_cast<char>(0xF0));
    uuid->bytes[15] = static_cast<char>(imitatedRuntime().cards.at(static_cast<std::size_t>(dev)).serial);
    return CUDA_SUCCESS;
}

extern "C" int nvmlInit_v2() { // NOLINT(readability-identifier-naming)
    return 0;
}

extern "C" int nvmlDeviceGetHandleByUUID(const char* uuid, const ImitatedRuntime::Card** device) {
    for (const ImitatedRuntime::Card& card : imitatedRuntime().cards) {
        const std::string kind = card.isMig ? "MIG" : "GPU";
        if (uuid == kind + "-f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfe0" + std::to_string(card.serial)) {
            *device = &card;
            return 0;
        }
    }
    return nvmlNotFound;
}

/// Total, free and used. The driver's reserved part counts in the first and the last, and CUDA never shows it.
extern "C" int nvmlDeviceGetMemoryInfo(const ImitatedRuntime::Card* device, unsigned long long* memory) {
    memory[0] = ImitatedRuntime::total.count() + (6U << 20U);
    memory[1] = ImitatedRuntime::total.count() - imitatedRuntime().used.count() - device->usedByOthers.count();
    memory[2] = memory[0] - memory[1];
    return imitatedRuntime().nvmlTells ? 0 : nvmlNoPermission;
}
