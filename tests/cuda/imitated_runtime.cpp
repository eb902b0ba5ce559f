#include "cuda/imitated_runtime.h"

#include "memory/device.h"
#include "memory/host/host_memory.h"

#include <cstring>
#include <cuda.h>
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

bool take(std::size_t size) {
    openContext();
    ImitatedRuntime& runtime = imitatedRuntime();
    const bool fits = runtime.used + Bytes(size) <= ImitatedRuntime::total;
    runtime.used += Bytes(fits ? size : 0);
    return fits;
}

/// False unless exactly this range is there.
bool removeRange(std::map<Address, Bytes>& ranges, CUdeviceptr address, std::size_t size) {
    const auto found = ranges.find(Address(address));
    return found != ranges.end() && found->second == Bytes(size) && ranges.erase(Address(address)) == 1;
}

CUresult getErrorString(CUresult /*status*/, const char** text) {
    *text = "imitated error";
    return CUDA_SUCCESS;
}

CUresult reserve(CUdeviceptr* address, std::size_t size, std::size_t, CUdeviceptr, unsigned long long) {
    *address = HostMemory().reserve(Bytes(size)).value();
    imitatedRuntime().reservations.emplace(*address, size);
    return CUDA_SUCCESS;
}

CUresult unreserve(CUdeviceptr address, std::size_t size) {
    if (!removeRange(imitatedRuntime().reservations, address, size))
        return CUDA_ERROR_INVALID_VALUE;
    HostMemory().unreserve(Address(address), Bytes(size));
    return CUDA_SUCCESS;
}

CUresult create(CUmemGenericAllocationHandle* handle, std::size_t size, const CUmemAllocationProp*,
                unsigned long long) {
    static Count made = 0;
    if (!take(size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = ++made;
    imitatedRuntime().handles.emplace(made, size);
    return CUDA_SUCCESS;
}

CUresult release(CUmemGenericAllocationHandle handle) {
    return imitatedRuntime().handles.erase(handle) == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult map(CUdeviceptr address, std::size_t size, std::size_t, CUmemGenericAllocationHandle handle,
             unsigned long long) {
    ImitatedRuntime& runtime = imitatedRuntime();
    const bool isValid = runtime.handles.at(handle) == Bytes(size) && runtime.mappings.emplace(address, size).second;
    return isValid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult unmap(CUdeviceptr address, std::size_t size) {
    if (!removeRange(imitatedRuntime().mappings, address, size))
        return CUDA_ERROR_INVALID_VALUE;
    imitatedRuntime().used -= Bytes(size);
    mprotect(pointerTo(Address(address)), size, PROT_NONE);
    return CUDA_SUCCESS;
}

CUresult setAccess(CUdeviceptr address, std::size_t size, const CUmemAccessDesc*, std::size_t) {
    mprotect(pointerTo(Address(address)), size, PROT_READ | PROT_WRITE);
    return CUDA_SUCCESS;
}

} // namespace

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult*) {
    const std::map<std::string_view, void*> functions{{"cuGetErrorString", reinterpret_cast<void*>(getErrorString)},
                                                      {"cuMemAddressReserve", reinterpret_cast<void*>(reserve)},
                                                      {"cuMemAddressFree", reinterpret_cast<void*>(unreserve)},
                                                      {"cuMemCreate", reinterpret_cast<void*>(create)},
                                                      {"cuMemRelease", reinterpret_cast<void*>(release)},
                                                      {"cuMemMap", reinterpret_cast<void*>(map)},
                                                      {"cuMemUnmap", reinterpret_cast<void*>(unmap)},
                                                      {"cuMemSetAccess", reinterpret_cast<void*>(setAccess)}};
    *funcPtr = functions.at(symbol);
    return cudaSuccess;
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
    if (!take(size))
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
