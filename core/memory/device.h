#pragma once

#include "memory/outcome.h"
#include "memory/queue.h"
#include "memory/resource.h"
#include "memory/sweep.h"

#include <span>

namespace kvatlas {

/// All that verification asks of a device. A call returns when its work is done, or throws DeviceError.
class Sweeper {
public:
    /// The most blocks that the sweeps of one call may hold.
    static constexpr Count maxBlocksPerCall = Count{1} << 20U;

    virtual ~Sweeper() = default;

    /// Enough work to hide the cost of a call, and little enough to report progress and stop in between.
    [[nodiscard]] virtual Bytes batchSize() const = 0;
    [[nodiscard]] virtual Count widestUnit() const { return Sweep::widestUnit; }

    virtual void read(Address from, std::span<std::byte> to) = 0;
    /// Finishes each sweep before it starts the next.
    virtual void write(std::span<const Sweep> sweeps) = 0;
    /// The blocks that do not hold what `write` put there, in order. They are numbered on through all the sweeps.
    [[nodiscard]] virtual std::vector<Count> check(std::span<const Sweep> sweeps) = 0;
};

/// Real memory, and the work that is done on it.
class Device : public Sweeper {
public:
    [[nodiscard]] virtual DeviceInfo describe() const = 0;
    [[nodiscard]] virtual DeviceMemory& memory() = 0;
    /// Host memory that a queue can copy to and from at full speed.
    [[nodiscard]] virtual MemoryResource& pinnedMemory() = 0;
    /// None of its waits lasts longer than `timeout`. It and its events must not outlive the device.
    [[nodiscard]] virtual std::unique_ptr<Queue> openQueue(Timeout timeout) = 0;
    /// Memory in use as the system reports it, not as we count it. Only differences mean anything.
    [[nodiscard]] virtual Bytes measureUse() = 0;
    /// What must stay free beside a cache, such as room for a context that is not open yet.
    [[nodiscard]] virtual Bytes headroom() const { return Bytes(); }

    virtual void zero(Address address, Bytes size) = 0;
    /// The two ranges lie apart.
    virtual void copy(Address to, Address from, Bytes size) = 0;
    virtual void upload(Address to, std::span<const std::byte> from) = 0;
};

/// For a pointer in the device's own address space.
[[nodiscard]] inline Address addressOf(const void* pointer) {
    return Address(reinterpret_cast<std::uintptr_t>(pointer));
}

[[nodiscard]] inline std::byte* pointerTo(Address address) {
    return reinterpret_cast<std::byte*>(address.value()); // NOLINT(performance-no-int-to-ptr)
}

/// The places of the marks that are set.
[[nodiscard]] inline std::vector<Count> markedBlocks(std::span<const std::uint8_t> marks) {
    std::vector<Count> blocks;
    for (Count block = 0; block < marks.size(); ++block) {
        if (marks[block] != 0)
            blocks.push_back(block);
    }
    return blocks;
}

} // namespace kvatlas
