#pragma once

#include "memory/device.h"
#include "memory/framework/python_link.h"

#include <set>

namespace kvatlas {

/// Verifies through a framework. A sweep goes there as strided tensors on its buffer, which is known by its address.
class FrameworkSweeper : public Sweeper {
public:
    FrameworkSweeper(PythonLink& link, const MemoryMap& map, Count widestUnit, Bytes batchSize);

    [[nodiscard]] Bytes batchSize() const override { return m_batchSize; }
    [[nodiscard]] Count widestUnit() const override { return m_widestUnit; }

    void read(Address from, std::span<std::byte> to) override;
    void write(std::span<const Sweep> sweeps) override;
    [[nodiscard]] std::vector<Count> check(std::span<const Sweep> sweeps) override;

private:
    /// The pieces, and for each the number of its first block.
    [[nodiscard]] std::pair<nlohmann::json, std::vector<Count>> piecesOf(std::span<const Sweep> sweeps) const;
    [[nodiscard]] Count bufferAt(Count address) const { return *std::prev(m_buffers.upper_bound(address)); }

    PythonLink& m_link;
    std::set<Count> m_buffers;
    Count m_widestUnit;
    Bytes m_batchSize;
};

} // namespace kvatlas
