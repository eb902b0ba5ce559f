#pragma once

#include "memory/resource.h"

#include <chrono>
#include <map>
#include <memory>

struct CUstream_st;

namespace kvatlas {

/// One card's memory, taken as PyTorch takes it: with cudaMalloc, or by mapping pieces into reserved addresses.
class CudaMemory : public DeviceMemory {
public:
    explicit CudaMemory(int index);
    ~CudaMemory() override;

    /// Makes this card the calling thread's current one.
    void select() const;

    /// CUDA frees nothing until every stream is idle, and would wait for ever. So we wait first, with a time-out.
    void watch(CUstream_st* stream, std::chrono::milliseconds timeout) { m_streams.emplace(stream, timeout); }
    void unwatch(CUstream_st* stream) noexcept;
    /// False once a stream has not become idle in time. Memory is then left to the process's exit.
    [[nodiscard]] bool readyToFree() noexcept;

    [[nodiscard]] Bytes totalBytes() const override;
    [[nodiscard]] Bytes freeBytes() const override;

    [[nodiscard]] Address reserve(Bytes size) override;
    void unreserve(Address address, Bytes size) noexcept override;
    void map(Address address, Bytes size, Bytes piece) override;
    void unmap(Address address, Bytes size) noexcept override;

private:
    struct Driver;

    Address acquire(Bytes size) override;
    void release(Address address, Bytes size) noexcept override;
    /// False if the card is full.
    [[nodiscard]] bool mapPiece(Address address, Bytes size);

    int m_index;
    std::map<CUstream_st*, std::chrono::milliseconds> m_streams;
    bool m_isStuck = false;
    std::unique_ptr<const Driver> m_driver; ///< Loaded by the first reservation.
    std::map<Address, Bytes> m_pieces;
};

/// Page-locked host memory, which the card reaches at the host's own addresses.
class PinnedMemory : public MemoryResource {
public:
    explicit PinnedMemory(CudaMemory& card) : m_card(card) {}

private:
    Address acquire(Bytes size) override;
    void release(Address address, Bytes size) noexcept override;

    CudaMemory& m_card;
};

} // namespace kvatlas
