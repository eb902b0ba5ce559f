// What kvatlas looks up in libcuda and libnvidia-ml. Only cuMemCreate opens a context.
#include "cuda/imitated_runtime.h"
#include "memory/device.h"
#include "memory/host/host_memory.h"

#include <cuda.h>
#include <numeric>
#include <sys/mman.h>

using namespace kvatlas;

namespace {

constexpr int nvmlNoPermission = 4;
constexpr int nvmlNotFound = 6;

/// False unless exactly this range is there.
bool removeRange(std::map<Address, Bytes>& ranges, CUdeviceptr address, std::size_t size) {
    const auto found = ranges.find(Address(address));
    return found != ranges.end() && found->second == Bytes(size) && ranges.erase(Address(address)) == 1;
}

} // namespace

CUresult cuGetErrorString(CUresult /*status*/, const char** text) {
    *text = "imitated error";
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t size, std::size_t, CUdeviceptr, unsigned long long) {
    *address = HostMemory().reserve(Bytes(size)).value();
    imitatedRuntime().reservations.emplace(*address, size);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, std::size_t size) {
    if (!removeRange(imitatedRuntime().reservations, address, size))
        return CUDA_ERROR_INVALID_VALUE;
    HostMemory().unreserve(Address(address), Bytes(size));
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t size, const CUmemAllocationProp*,
                     unsigned long long) {
    static Count made = 0;
    if (!imitatedRuntime().take(size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = ++made;
    imitatedRuntime().handles.emplace(made, size);
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    return imitatedRuntime().handles.erase(handle) == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemMap(CUdeviceptr address, std::size_t size, std::size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
    ImitatedRuntime& runtime = imitatedRuntime();
    const bool isValid = runtime.handles.at(handle) == Bytes(size) && runtime.mappings.emplace(address, size).second;
    return isValid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemUnmap(CUdeviceptr address, std::size_t size) {
    if (!removeRange(imitatedRuntime().mappings, address, size))
        return CUDA_ERROR_INVALID_VALUE;
    imitatedRuntime().used -= Bytes(size);
    mprotect(pointerTo(Address(address)), size, PROT_NONE);
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, std::size_t size, const CUmemAccessDesc*, std::size_t) {
    mprotect(pointerTo(Address(address)), size, PROT_READ | PROT_WRITE);
    return CUDA_SUCCESS;
}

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
