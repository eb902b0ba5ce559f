#pragma once

#include "memory/outcome.h"
#include "memory/resource.h"
#include "memory/torch/allocator_config.h"

#include <map>
#include <set>
#include <utility>

namespace kvatlas {

/// PyTorch's caching allocator, CUDA's or torch_npu's, for one stream, on any device's memory.
class CachingAllocator : public MemoryResource {
public:
    CachingAllocator(DeviceMemory& memory, AllocatorConfig config) : m_memory(memory), m_config(std::move(config)) {}
    ~CachingAllocator() override;

    [[nodiscard]] TorchTotals totals() const { return {m_reserved, m_allocated, m_config.expandableSegments, m_peak}; }
    /// torch.cuda.empty_cache: gives back wholly free segments, and the free pieces of expandable ones.
    void emptyCache();

private:
    enum class State { Allocated, Free, Unmapped };

    struct Block {
        Bytes size;
        State state = State::Free;
        Address segment;
    };

    using Blocks = std::map<Address, Block>;
    using BlockAt = Blocks::iterator;

    /// Requests of up to 1 MiB and larger ones never share a segment.
    struct SizeClass {
        Bytes piece;                              ///< The least that is taken from the device at once.
        Blocks blocks;                            ///< They tile the segments.
        std::set<std::pair<Bytes, Address>> free; ///< Best fit first.
    };

    Address acquire(Bytes request) override;
    void release(Address address, Bytes request) noexcept override;

    [[nodiscard]] SizeClass& classOf(Bytes blockSize);
    [[nodiscard]] std::optional<BlockAt> findCached(SizeClass& sizeClass, Bytes size) const;
    [[nodiscard]] bool shouldSplit(const SizeClass& sizeClass, Bytes blockSize, Bytes size) const;
    BlockAt alignBase(SizeClass& sizeClass, BlockAt block, Bytes size) const;
    BlockAt grow(SizeClass& sizeClass, Bytes size);
    BlockAt addSegment(SizeClass& sizeClass, Bytes size);
    BlockAt findRoomToMap(SizeClass& sizeClass, Bytes size);
    BlockAt mapPieces(SizeClass& sizeClass, BlockAt unmapped, Bytes size);
    void giveBack(SizeClass& sizeClass, BlockAt block);

    [[nodiscard]] static std::optional<BlockAt> before(BlockAt block);
    [[nodiscard]] static std::optional<BlockAt> after(SizeClass& sizeClass, BlockAt block);
    /// Keeps `size` in the block, and returns the rest.
    static BlockAt split(SizeClass& sizeClass, BlockAt block, Bytes size);
    /// Returns the block once it has merged with its like, unless it is allocated.
    static BlockAt setState(SizeClass& sizeClass, BlockAt block, State state);

    DeviceMemory& m_memory;
    AllocatorConfig m_config;
    SizeClass m_small{.piece = MiB * 2};
    SizeClass m_large{.piece = m_config.largePiece()};
    std::map<Address, Buffer> m_segments; ///< None with expandable segments.
    Bytes m_reserved;
    Bytes m_allocated;
    Bytes m_peak;
};

} // namespace kvatlas
