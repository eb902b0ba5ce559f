#pragma once

#include "memory/resource.h"

namespace kvatlas {

/// Hands out addresses with nothing behind them, and counts what a GPU would lose.
class SimulatedMemory : public DeviceMemory {
public:
    static constexpr Bytes unlimited{Count{1} << 60U};

    explicit SimulatedMemory(Bytes total = unlimited, Bytes free = unlimited)
        : m_capacity(total), m_used(total.beyond(free)) {}

    [[nodiscard]] Bytes totalBytes() const override { return m_capacity; }
    [[nodiscard]] Bytes freeBytes() const override { return m_capacity - m_used; }

    [[nodiscard]] Address reserve(Bytes size) override;
    void unreserve(Address address, Bytes size) noexcept override;
    void map(Address address, Bytes size, Bytes piece) override;
    void unmap(Address address, Bytes size) noexcept override;

private:
    Address acquire(Bytes size) override;
    void release(Address address, Bytes size) noexcept override;
    void take(Bytes size);

    Bytes m_capacity;
    Bytes m_used;
    Address m_next{devicePage.count()};
};

} // namespace kvatlas
