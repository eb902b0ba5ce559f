#pragma once

#include "base/bytes.h"

#include <utility>

namespace kvatlas {

/// The unit in which a GPU hands out memory and addresses. The host and the simulation follow it.
inline constexpr Bytes devicePage = MiB * 2;

struct OutOfMemory : DeviceError {
    OutOfMemory(Bytes askedFor, Bytes wasFree);

    Bytes asked;
    Bytes free;
};

class MemoryResource;

/// Owns an allocation. It must not outlive its resource.
class Buffer {
public:
    Buffer() = default;
    Buffer(Buffer&& other) noexcept { swap(other); }
    Buffer& operator=(Buffer&& other) noexcept {
        Buffer(std::move(other)).swap(*this);
        return *this;
    }
    ~Buffer();

    [[nodiscard]] Address address() const { return m_address; }
    [[nodiscard]] Bytes size() const { return m_size; }

private:
    friend class MemoryResource;

    Buffer(MemoryResource& resource, Address address, Bytes size)
        : m_resource(&resource), m_address(address), m_size(size) {}

    void swap(Buffer& other) noexcept {
        std::swap(m_resource, other.m_resource);
        std::swap(m_address, other.m_address);
        std::swap(m_size, other.m_size);
    }

    MemoryResource* m_resource = nullptr;
    Address m_address;
    Bytes m_size;
};

/// Somewhere to get buffers from. Not thread-safe.
class MemoryResource {
public:
    static constexpr Bytes alignment{512};

    MemoryResource() = default;
    MemoryResource(const MemoryResource&) = delete;
    MemoryResource& operator=(const MemoryResource&) = delete;
    virtual ~MemoryResource() = default;

    /// The contents are undefined. An empty buffer has address 0. Throws OutOfMemory, and stays usable after it.
    [[nodiscard]] Buffer allocate(Bytes size) { return size.isZero() ? Buffer() : Buffer(*this, acquire(size), size); }

private:
    friend class Buffer;

    virtual Address acquire(Bytes size) = 0;
    virtual void release(Address address, Bytes size) noexcept = 0;
};

inline Buffer::~Buffer() {
    if (m_resource != nullptr)
        m_resource->release(m_address, m_size);
}

/// A device's memory as its driver offers it: buffers of whole device pages, or addresses that are mapped later.
class DeviceMemory : public MemoryResource {
public:
    [[nodiscard]] virtual Bytes totalBytes() const = 0;
    [[nodiscard]] virtual Bytes freeBytes() const = 0;

    /// Addresses with no memory behind them. Here and below, sizes and addresses are whole device pages.
    [[nodiscard]] virtual Address reserve(Bytes size) = 0;
    /// Nothing in the range may still be mapped.
    virtual void unreserve(Address address, Bytes size) noexcept = 0;
    /// Backs all of a reserved range or, throwing OutOfMemory, none. Each `piece` of it can be unmapped alone.
    virtual void map(Address address, Bytes size, Bytes piece) = 0;
    virtual void unmap(Address address, Bytes size) noexcept = 0;
};

} // namespace kvatlas
