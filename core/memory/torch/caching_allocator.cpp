#include "memory/torch/caching_allocator.h"

#include <algorithm>

// DeviceCachingAllocator in PyTorch's c10/cuda/CUDACachingAllocator.cpp. It starts empty, whereas an engine has loaded
// its weights first: that engine's totals are larger, and its first buffers can lie in blocks that were cached.
namespace kvatlas {
namespace {

constexpr Bytes largestSmallRequest = MiB;
/// From here on a request gets a segment cut to its size.
constexpr Bytes ownSegmentFrom = MiB * 10;

} // namespace

CachingAllocator::~CachingAllocator() {
    emptyCache();
}

Address CachingAllocator::acquire(Bytes request) {
    const Bytes size = m_config.blockSizeFor(request);
    SizeClass& sizeClass = classOf(size);
    std::optional<BlockAt> found = findCached(sizeClass, size);
    if (!found) {
        try {
            found = grow(sizeClass, size);
        } catch (const OutOfMemory&) {
            emptyCache(); // PyTorch would try its oversize blocks first.
            found = grow(sizeClass, size);
        }
    }
    const auto block = alignBase(sizeClass, *found, size);
    if (shouldSplit(sizeClass, block->second.size, size))
        split(sizeClass, block, size);
    setState(sizeClass, block, State::Allocated);
    m_allocated += block->second.size;
    m_peak = std::max(m_peak, m_allocated);
    return block->first;
}

void CachingAllocator::release(Address address, Bytes request) noexcept {
    SizeClass& sizeClass = classOf(m_config.blockSizeFor(request));
    const auto block = sizeClass.blocks.find(address);
    m_allocated -= block->second.size;
    setState(sizeClass, block, State::Free);
}

void CachingAllocator::emptyCache() {
    for (SizeClass* sizeClass : {&m_small, &m_large}) {
        for (const auto& [size, address] : std::set(sizeClass->free))
            giveBack(*sizeClass, sizeClass->blocks.find(address));
        for (auto block = sizeClass->blocks.begin(); block != sizeClass->blocks.end();) {
            if (block->second.state == State::Unmapped && !before(block) && !after(*sizeClass, block)) {
                m_memory.unreserve(block->first, block->second.size);
                block = sizeClass->blocks.erase(block);
            } else {
                ++block;
            }
        }
    }
}

CachingAllocator::SizeClass& CachingAllocator::classOf(Bytes blockSize) {
    return blockSize <= largestSmallRequest ? m_small : m_large;
}

std::optional<CachingAllocator::BlockAt> CachingAllocator::findCached(SizeClass& sizeClass, Bytes size) const {
    auto best = sizeClass.free.lower_bound({size, Address()});
    if (best == sizeClass.free.end())
        return std::nullopt;

    // A block that can still grow counts as that large, so that it is spent last.
    const auto reach = [&](const std::pair<Bytes, Address>& entry) {
        const auto next = after(sizeClass, sizeClass.blocks.find(entry.second));
        return entry.first + (next && (*next)->second.state == State::Unmapped ? (*next)->second.size : Bytes());
    };
    while (std::next(best) != sizeClass.free.end() && reach(*std::next(best)) < reach(*best))
        ++best;

    const Bytes tooLarge = size < m_config.maxSplitSize ? m_config.maxSplitSize : size + m_config.maxNonSplitRounding;
    if (best->first >= tooLarge)
        return std::nullopt;
    return sizeClass.blocks.find(best->second);
}

bool CachingAllocator::shouldSplit(const SizeClass& sizeClass, Bytes blockSize, Bytes size) const {
    const Bytes rest = blockSize - size;
    if (&sizeClass == &m_small || m_config.expandableSegments)
        return rest >= alignment;
    return size < m_config.maxSplitSize && rest > largestSmallRequest;
}

/// DeviceCachingAllocator::malloc in torch_npu leaves a block's head free, if the rest still holds the request.
CachingAllocator::BlockAt CachingAllocator::alignBase(SizeClass& sizeClass, BlockAt block, Bytes size) const {
    if (!m_config.expandableSegments || m_config.baseAlignment.isZero() || size < devicePage)
        return block;
    const Bytes head = block->first.alignedUpTo(m_config.baseAlignment) - block->first;
    return head.isZero() || head + size > block->second.size ? block : split(sizeClass, block, head);
}

CachingAllocator::BlockAt CachingAllocator::grow(SizeClass& sizeClass, Bytes size) {
    if (!m_config.expandableSegments) {
        const Bytes page = m_config.hasGibibytePages ? GiB : devicePage;
        return addSegment(sizeClass, size < ownSegmentFrom ? sizeClass.piece : size.roundedUpTo(page));
    }

    auto block = findRoomToMap(sizeClass, size);
    if (block->second.state == State::Unmapped)
        block = mapPieces(sizeClass, block, size);
    while (block->second.size < size)
        block = mapPieces(sizeClass, std::next(block), size - block->second.size);
    return block;
}

CachingAllocator::BlockAt CachingAllocator::addSegment(SizeClass& sizeClass, Bytes size) {
    Buffer segment = m_memory.allocate(size);
    const Address base = segment.address();
    m_segments.emplace(base, std::move(segment));
    m_reserved += size;
    sizeClass.free.emplace(size, base);
    return sizeClass.blocks.emplace(base, Block{size, State::Free, base}).first;
}

/// The lowest stretch that is long enough, holds nothing allocated and has unmapped addresses at or near its start.
CachingAllocator::BlockAt CachingAllocator::findRoomToMap(SizeClass& sizeClass, Bytes size) {
    const auto isSpare = [](std::optional<BlockAt> block) {
        return block && (*block)->second.state != State::Allocated;
    };
    for (auto block = sizeClass.blocks.begin(); block != sizeClass.blocks.end(); ++block) {
        if (block->second.state != State::Unmapped)
            continue;
        const auto start = isSpare(before(block)) ? std::prev(block) : block;
        Bytes room;
        for (std::optional<BlockAt> part = start; isSpare(part); part = after(sizeClass, *part))
            room += (*part)->second.size;
        if (room >= size)
            return start;
    }

    const Bytes total = m_memory.totalBytes();
    const Bytes span = (total + total / 8).roundedUpTo(sizeClass.piece);
    if (size > span)
        throw OutOfMemory(size, m_memory.freeBytes());
    const Address base = m_memory.reserve(span);
    return sizeClass.blocks.emplace(base, Block{span, State::Unmapped, base}).first;
}

CachingAllocator::BlockAt CachingAllocator::mapPieces(SizeClass& sizeClass, BlockAt unmapped, Bytes size) {
    const Bytes pieces = std::min(size.roundedUpTo(sizeClass.piece), unmapped->second.size);
    m_memory.map(unmapped->first, pieces, sizeClass.piece);
    m_reserved += pieces;
    if (pieces < unmapped->second.size)
        split(sizeClass, unmapped, pieces);
    return setState(sizeClass, unmapped, State::Free);
}

void CachingAllocator::giveBack(SizeClass& sizeClass, BlockAt block) {
    const Address segment = block->second.segment;
    if (!m_config.expandableSegments) {
        if (before(block) || after(sizeClass, block))
            return;
        m_reserved -= block->second.size;
        sizeClass.free.erase({block->second.size, segment});
        sizeClass.blocks.erase(block);
        m_segments.erase(segment);
        return;
    }

    const Bytes start = block->first - segment;
    const Bytes head = start.roundedUpTo(sizeClass.piece) - start;
    const Bytes pieces = sizeClass.piece * (block->second.size.beyond(head) / sizeClass.piece);
    if (pieces.isZero())
        return;
    if (!head.isZero())
        block = split(sizeClass, block, head);
    if (pieces < block->second.size)
        split(sizeClass, block, pieces);
    m_memory.unmap(block->first, pieces);
    m_reserved -= pieces;
    setState(sizeClass, block, State::Unmapped);
}

std::optional<CachingAllocator::BlockAt> CachingAllocator::before(BlockAt block) {
    if (block->first == block->second.segment)
        return std::nullopt;
    return std::prev(block);
}

std::optional<CachingAllocator::BlockAt> CachingAllocator::after(SizeClass& sizeClass, BlockAt block) {
    const auto next = std::next(block);
    if (next == sizeClass.blocks.end() || next->second.segment != block->second.segment)
        return std::nullopt;
    return next;
}

CachingAllocator::BlockAt CachingAllocator::split(SizeClass& sizeClass, BlockAt block, Bytes size) {
    Block rest = block->second;
    rest.size -= size;
    if (rest.state == State::Free) {
        sizeClass.free.erase({block->second.size, block->first});
        sizeClass.free.emplace(size, block->first);
        sizeClass.free.emplace(rest.size, block->first + size);
    }
    block->second.size = size;
    return sizeClass.blocks.emplace(block->first + size, rest).first;
}

CachingAllocator::BlockAt CachingAllocator::setState(SizeClass& sizeClass, BlockAt block, State state) {
    sizeClass.free.erase({block->second.size, block->first});
    block->second.state = state;
    if (state == State::Allocated)
        return block;

    const auto join = [&](BlockAt left, BlockAt right) {
        sizeClass.free.erase({left->second.size, left->first});
        sizeClass.free.erase({right->second.size, right->first});
        left->second.size += right->second.size;
        sizeClass.blocks.erase(right);
        return left;
    };
    if (const auto next = after(sizeClass, block); next && (*next)->second.state == state)
        block = join(block, *next);
    if (const auto previous = before(block); previous && (*previous)->second.state == state)
        block = join(*previous, block);
    if (state == State::Free)
        sizeClass.free.emplace(block->second.size, block->first);
    return block;
}

} // namespace kvatlas
