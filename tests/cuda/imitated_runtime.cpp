#include "cuda/imitated_runtime.h"

#include "memory/device.h"
#include "memory/host/host_memory.h"

#include <cstring>
#include <sys/mman.h>

using namespace kvatlas;

ImitatedRuntime& kvatlas::imitatedRuntime() {
    static ImitatedRuntime runtime;
    return runtime;
}

namespace {

thread_local cudaError_t lastError = cudaSuccess;

thread_local int current = 0;

void openContext() {
    imitatedRuntime().contexts.insert(current);
}

} // namespace

bool ImitatedRuntime::take(std::size_t size) {
    openContext();
    const bool fits = used + Bytes(size) <= total;
    used += Bytes(fits ? size : 0);
    return fits;
}

cudaError_t cudaGetDeviceCount(int* count) {
    if (imitatedRuntime().countStatus == cudaSuccess)
        *count = static_cast<int>(imitatedRuntime().visible.size());
    return imitatedRuntime().countStatus;
}

cudaError_t cudaDriverGetVersion(int* driverVersion) {
    *driverVersion = imitatedRuntime().driverVersion;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
    std::ranges::copy(imitatedRuntime().cardAt(device).name, prop->name);
    prop->major = 8;
    prop->minor = 9;
    prop->totalGlobalMem = ImitatedRuntime::total.count();
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int device) {
    const ImitatedRuntime::Card& card = imitatedRuntime().cardAt(device);
    *value = attr == cudaDevAttrIntegrated ? int{card.isIntegrated} : int{card.mode};
    return attr == cudaDevAttrIntegrated || attr == cudaDevAttrComputeMode ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaSetDevice(int device) {
    current = device;
    if (imitatedRuntime().selectStatus == cudaSuccess)
        openContext();
    return imitatedRuntime().selectStatus;
}

cudaError_t cudaGetLastError() {
    return std::exchange(lastError, cudaSuccess);
}

const char* cudaGetErrorString(cudaError_t) {
    return "imitated error";
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
    openContext();
    *total = ImitatedRuntime::total.count();
    *free = *total - (imitatedRuntime().used + imitatedRuntime().cardAt(current).usedByOthers).count();
    return cudaSuccess;
}

cudaError_t cudaMalloc(void** devPtr, std::size_t size) {
    if (!imitatedRuntime().take(size))
        return lastError = cudaErrorMemoryAllocation;
    const Address address = HostMemory().reserve(Bytes(size));
    *devPtr = pointerTo(address);
    mprotect(*devPtr, size, PROT_READ | PROT_WRITE);
    std::memset(*devPtr, 0xA5, size); // A card's memory does not come zeroed.
    imitatedRuntime().allocations.emplace(address, size);
    return cudaSuccess;
}

cudaError_t cudaFree(void* devPtr) {
    cudaDeviceSynchronize();
    const Bytes size = imitatedRuntime().allocations.at(addressOf(devPtr));
    imitatedRuntime().allocations.erase(addressOf(devPtr));
    imitatedRuntime().used -= size;
    munmap(devPtr, size.count());
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** pHost, std::size_t size, unsigned) {
    openContext();
    *pHost = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    imitatedRuntime().pinned.emplace(addressOf(*pHost), size);
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void* ptr) {
    cudaDeviceSynchronize();
    munmap(ptr, imitatedRuntime().pinned.at(addressOf(ptr)).count());
    imitatedRuntime().pinned.erase(addressOf(ptr));
    return cudaSuccess;
}

cudaError_t cudaMemset(void* devPtr, int value, std::size_t count) {
    std::memset(devPtr, value, count);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void* dst, const void* src, std::size_t count, cudaMemcpyKind) {
    std::memcpy(dst, src, count);
    return cudaSuccess;
}
