#include "memory/host_moves.h"

#include "memory/device.h"
#include "memory/host_lines.h"

#include <algorithm>

namespace kvatlas {
namespace {

/// Whole lines are streamed. In a short run with ragged ends that would cost more than it saves.
void copyRun(std::byte* to, const std::byte* from, std::size_t size) {
    const std::size_t head = -addressOf(to).value() % lines::size;
    if (size < 4 * lines::size && (head != 0 || size % lines::size != 0)) {
        std::memcpy(to, from, size);
        return;
    }
    if (head != 0)
        std::memcpy(to, from, head);
    std::size_t done = head;
    for (; size - done >= lines::size; done += lines::size)
        lines::store(to + done, [&](std::size_t offset) { return lines::load(from + done + offset); });
    if (done != size)
        std::memcpy(to + done, from + done, size - done);
}

/// The processor's own prefetcher cannot guess where the next run starts.
void prefetchStart(const Copy& copy) {
    for (std::size_t offset = 0; offset < std::min<std::uint64_t>(copy.size, 8 * lines::size); offset += lines::size)
        __builtin_prefetch(pointerTo(Address(copy.from)) + offset);
}

} // namespace

void gatherOnHost(std::span<const Copy> copies) {
    constexpr std::size_t ahead = 4;
    for (std::size_t index = 0; index < copies.size(); ++index) {
        if (index + ahead < copies.size())
            prefetchStart(copies[index + ahead]);
        const Copy& copy = copies[index];
        copyRun(pointerTo(Address(copy.to)), pointerTo(Address(copy.from)), copy.size);
    }
    lines::flush();
}

std::vector<std::uint64_t> runOffsetsOf(const Scatter& work) {
    std::vector<std::uint64_t> offsets;
    for (std::uint32_t unit = 0; unit < work.unitsPerToken.value(); unit += work.unitsPerRun)
        offsets.push_back(work.byUnit.offsetOf(unit));
    return offsets;
}

void scatterOnHost(const Scatter& work, std::span<const std::uint64_t> runOffsets, std::span<const Slice> slices) {
    const std::size_t run = std::size_t{work.unit} * work.unitsPerRun;
    for (const Slice& slice : slices) {
        const std::byte* from = pointerTo(Address(work.source)) + slice.newStart * work.tokenBytes();
        for (std::uint32_t token = 0; token < slice.length; ++token) {
            std::byte* const slot = pointerTo(Address(work.cache)) + work.bySlot.offsetOf(slice.cacheStart + token);
            for (const std::uint64_t offset : runOffsets) {
                copyRun(slot + offset, from, run);
                from += run;
            }
        }
    }
    lines::flush();
}

} // namespace kvatlas
