#include "cuda/cuda_memory.h"

#include "cuda/card_survey.h"
#include "cuda/cuda_errors.h"
#include "cuda/cuda_polling.h"
#include "cuda/driver.h"
#include "memory/device.h"
#include "memory/host/host_limits.h"
#include "memory/host/host_memory.h"

#include <cudaTypedefs.h>

namespace kvatlas {
namespace {

template <typename Function>
Function driverFunction(const char* name) {
    const auto function = findInDriver<Function>(name);
    if (function == nullptr)
        throw DeviceError(fmt::format("the NVIDIA driver lacks {}, which it takes to map memory", name));
    return function;
}

struct Usage {
    std::size_t free = 0;
    std::size_t total = 0;
};

Usage usageOf(const CudaMemory& memory) {
    memory.select();
    Usage usage;
    requireSuccess(cudaMemGetInfo(&usage.free, &usage.total), "read the free memory");
    return usage;
}

} // namespace

struct CudaMemory::Driver {
    PFN_cuGetErrorString_v6000 errorString = driverFunction<decltype(errorString)>("cuGetErrorString");
    PFN_cuMemAddressReserve_v10020 reserve = driverFunction<decltype(reserve)>("cuMemAddressReserve");
    PFN_cuMemAddressFree_v10020 unreserve = driverFunction<decltype(unreserve)>("cuMemAddressFree");
    PFN_cuMemCreate_v10020 create = driverFunction<decltype(create)>("cuMemCreate");
    PFN_cuMemRelease_v10020 release = driverFunction<decltype(release)>("cuMemRelease");
    PFN_cuMemMap_v10020 map = driverFunction<decltype(map)>("cuMemMap");
    PFN_cuMemUnmap_v10020 unmap = driverFunction<decltype(unmap)>("cuMemUnmap");
    PFN_cuMemSetAccess_v10020 setAccess = driverFunction<decltype(setAccess)>("cuMemSetAccess");

    void require(CUresult status, std::string_view action) const {
        if (status == CUDA_SUCCESS)
            return;
        const char* reason = nullptr;
        errorString(status, &reason);
        throw DeviceError(fmt::format("CUDA could not {}: {}", action, reason != nullptr ? reason : "unknown error"));
    }
};

CudaMemory::CudaMemory(int index) : m_index(index) {}

CudaMemory::~CudaMemory() = default;

void CudaMemory::select() const {
    if (const cudaError_t status = cudaSetDevice(m_index); status != cudaSuccess)
        requireSuccess(status, fmt::format("open cuda:{}", m_index));
}

void CudaMemory::unwatch(CUstream_st* stream) noexcept {
    (void)readyToFree();
    m_streams.erase(stream);
}

bool CudaMemory::readyToFree() noexcept {
    cudaSetDevice(m_index);
    for (const auto& watched : m_streams) {
        const auto query = [&] { return cudaStreamQuery(watched.first); };
        m_isStuck = m_isStuck || pollUntilReady(watched.second, query) == cudaErrorNotReady;
    }
    return !m_isStuck;
}

Bytes CudaMemory::totalBytes() const {
    return Bytes(usageOf(*this).total);
}

Bytes CudaMemory::freeBytes() const {
    const Usage usage = usageOf(*this);
    return sharesSystemMemory(m_index) ? std::min(systemAvailableBytes(), Bytes(usage.total)) : Bytes(usage.free);
}

Address CudaMemory::reserve(Bytes size) {
    select();
    if (!m_driver)
        m_driver = std::make_unique<const Driver>();
    CUdeviceptr address = 0;
    m_driver->require(m_driver->reserve(&address, size.count(), devicePage.count(), 0, 0), "reserve addresses");
    return Address(address);
}

void CudaMemory::unreserve(Address address, Bytes size) noexcept {
    if (readyToFree())
        m_driver->unreserve(address.value(), size.count());
}

void CudaMemory::map(Address address, Bytes size, Bytes piece) {
    select();
    bool fits = true;
    try {
        for (Bytes done; fits && done < size; done += piece)
            fits = mapPiece(address + done, piece);
        if (fits) {
            CUmemAccessDesc access{};
            access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
            access.location.id = m_index;
            access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
            m_driver->require(m_driver->setAccess(address.value(), size.count(), &access, 1), "open mapped memory");
            return;
        }
    } catch (...) {
        unmap(address, size);
        throw;
    }
    unmap(address, size);
    throw OutOfMemory(size, freeBytes());
}

bool CudaMemory::mapPiece(Address address, Bytes size) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = m_index;
    CUmemGenericAllocationHandle handle = 0;
    const CUresult created = m_driver->create(&handle, size.count(), &properties, 0);
    if (created == CUDA_ERROR_OUT_OF_MEMORY)
        return false;
    m_driver->require(created, "create memory to map");

    // The mapping keeps the memory alive, so unmapping is all that it takes to free it.
    const CUresult mapped = m_driver->map(address.value(), size.count(), 0, handle, 0);
    m_driver->release(handle);
    m_driver->require(mapped, "map memory");
    m_pieces.emplace(address, size);
    return true;
}

void CudaMemory::unmap(Address address, Bytes size) noexcept {
    if (!readyToFree())
        return;
    cudaDeviceSynchronize(); // Unlike cudaFree, unmapping does not wait for kernels that use the memory.
    auto piece = m_pieces.lower_bound(address);
    for (; piece != m_pieces.end() && piece->first < address + size; piece = m_pieces.erase(piece))
        m_driver->unmap(piece->first.value(), piece->second.count());
}

Address CudaMemory::acquire(Bytes size) {
    select();
    const Bytes pages = size.roundedUpTo(devicePage);
    void* pointer = nullptr;
    const cudaError_t status = cudaMalloc(&pointer, pages.count());
    if (status == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        throw OutOfMemory(pages, freeBytes());
    }
    requireSuccess(status, "allocate");
    return addressOf(pointer);
}

void CudaMemory::release(Address address, Bytes /*size*/) noexcept {
    if (readyToFree())
        cudaFree(pointerTo(address));
}

Address PinnedMemory::acquire(Bytes size) {
    // Pinning touches every page, and Linux kills whoever touches too much.
    const Bytes free = HostMemory().freeBytes();
    if (size > free)
        throw OutOfMemory(size, free);
    m_card.select();
    void* pointer = nullptr;
    requireSuccess(cudaHostAlloc(&pointer, size.count(), cudaHostAllocMapped), "pin host memory");
    return addressOf(pointer);
}

void PinnedMemory::release(Address address, Bytes /*size*/) noexcept {
    if (m_card.readyToFree())
        cudaFreeHost(pointerTo(address));
}

} // namespace kvatlas
