#include "memory/host_sweep.h"

#include "memory/device.h"

#include <atomic>
#include <bit>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace kvatlas {
namespace {

static_assert(std::endian::native == std::endian::little, "a narrow unit holds the first bytes of its value");

using Vector = std::uint64_t __attribute__((vector_size(16)));
constexpr std::size_t cacheLine = 64;

/// The unit's value, repeated.
Vector patternOf(const Sweep& sweep, std::uint32_t block) {
    std::uint64_t word = sweep.valueOf(block);
    for (std::uint32_t bits = sweep.unit * 8; bits < 64; bits *= 2)
        word = (word & ((std::uint64_t{1} << bits) - 1)) | (word << bits);
    return Vector{word, word};
}

Vector load(const std::byte* from) {
    Vector value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

/// An ordinary store first reads the line that it is about to replace, which halves the bandwidth.
void storeLine(std::byte* to, Vector pattern) {
#pragma GCC unroll 4
    for (std::size_t offset = 0; offset < cacheLine; offset += sizeof pattern) {
#ifdef __SSE2__
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + offset), std::bit_cast<__m128i>(pattern));
#else
        std::memcpy(to + offset, &pattern, sizeof pattern);
#endif
    }
}

void fillShort(std::byte* to, std::size_t size, Vector pattern) {
    for (; size >= sizeof pattern; to += sizeof pattern, size -= sizeof pattern)
        std::memcpy(to, &pattern, sizeof pattern);
    if (size > 0)
        std::memcpy(to, &pattern, size);
}

void fill(std::byte* to, std::size_t size, Vector pattern) {
    const std::size_t head = std::min<std::size_t>(-addressOf(to).value() % cacheLine, size);
    fillShort(to, head, pattern);
    for (to += head, size -= head; size >= cacheLine; to += cacheLine, size -= cacheLine)
        storeLine(to, pattern);
    fillShort(to, size, pattern);
}

bool holds(const std::byte* from, std::size_t size, Vector pattern) {
    Vector differences{};
    for (; size >= cacheLine; from += cacheLine, size -= cacheLine) {
        differences |= ((load(from) ^ pattern) | (load(from + 16) ^ pattern)) |
                       ((load(from + 32) ^ pattern) | (load(from + 48) ^ pattern));
    }
    for (; size >= sizeof pattern; from += sizeof pattern, size -= sizeof pattern)
        differences |= load(from) ^ pattern;
    return (differences[0] | differences[1]) == 0 && (size == 0 || std::memcmp(from, &pattern, size) == 0);
}

} // namespace

void writeUnits(const Sweep& sweep, std::uint32_t first, std::uint32_t last) {
    std::byte* const start = pointerTo(Address(sweep.start));
    sweep.forEachRun(first, last, [&](std::uint64_t offset, std::uint64_t size, std::uint32_t block) {
        fill(start + offset, size, patternOf(sweep, block));
    });
#ifdef __SSE2__
    _mm_sfence(); // Streaming stores are not ordered by the lock that ends the task.
#endif
}

void checkUnits(const Sweep& sweep, std::uint32_t first, std::uint32_t last, std::uint8_t* marks) {
    const std::byte* const start = pointerTo(Address(sweep.start));
    sweep.forEachRun(first, last, [&](std::uint64_t offset, std::uint64_t size, std::uint32_t block) {
        if (!holds(start + offset, size, patternOf(sweep, block)))
            std::atomic_ref(marks[block]).store(1, std::memory_order_relaxed);
    });
}

} // namespace kvatlas
