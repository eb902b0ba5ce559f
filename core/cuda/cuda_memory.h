#pragma once

#include "memory/resource.h"

#include <map>
#include <memory>

namespace kvatlas {

/// One card's memory, taken as PyTorch takes it: with cudaMalloc, or by mapping pieces into reserved addresses.
class CudaMemory : public DeviceMemory {
public:
    explicit CudaMemory(int index);
    ~CudaMemory() override;

    /// Makes this card the calling thread's current one.
    void select() const;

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
    std::unique_ptr<const Driver> m_driver; ///< Loaded by the first reservation.
    std::map<Address, Bytes> m_pieces;
};

} // namespace kvatlas
