#pragma once

#include "memory/sweep.h"

#include <cstddef>

#ifdef __CUDACC__
#define KVATLAS_KERNEL_CODE __device__ __forceinline__
#define KVATLAS_UNROLL _Pragma("unroll")
#else
#define KVATLAS_KERNEL_CODE inline
#define KVATLAS_UNROLL
#endif

// All that one GPU thread does for a sweep. It compiles for the host too, where the tests run whole grids of it.
namespace kvatlas::grid {

/// A thread block takes a tile of units. Neighbouring threads take neighbouring units, so a warp's accesses coalesce,
/// and each thread has several in flight to cover the latency of a read.
constexpr std::uint32_t threadsPerTile = 256;
constexpr std::uint32_t unitsPerThread = 4;
constexpr std::uint32_t unitsPerTile = threadsPerTile * unitsPerThread;

constexpr std::uint32_t tilesOf(const Sweep& sweep) {
    return (sweep.units() + unitsPerTile - 1) / unitsPerTile;
}

struct alignas(16) WideUnit {
    std::uint64_t low;
    std::uint64_t high;
};

template <typename Unit>
constexpr Unit unitOf(std::uint64_t value) {
    if constexpr (sizeof(Unit) == sizeof(WideUnit))
        return {value, value};
    else
        return static_cast<Unit>(value);
}

template <typename Unit>
constexpr bool differ(Unit left, Unit right) {
    if constexpr (sizeof(Unit) == sizeof(WideUnit))
        return ((left.low ^ right.low) | (left.high ^ right.high)) != 0;
    else
        return left != right;
}

/// Calls use(Unit{}) with the type of a unit of this many bytes.
template <typename Use>
void withUnitType(std::uint32_t unit, const Use& use) {
    switch (unit) {
    case 1:
        return use(std::uint8_t{});
    case 2:
        return use(std::uint16_t{});
    case 4:
        return use(std::uint32_t{});
    case 8:
        return use(std::uint64_t{});
    default:
        return use(WideUnit{});
    }
}

using Places = std::array<Sweep::Place, unitsPerThread>;

constexpr std::uint32_t indexOf(std::uint32_t tile, std::uint32_t thread, std::uint32_t turn) {
    return tile * unitsPerTile + turn * threadsPerTile + thread;
}

KVATLAS_KERNEL_CODE Places placesAtDepth(const Sweep& sweep, std::uint32_t tile, std::uint32_t thread,
                                         std::uint32_t depth) {
    Places places{};
    KVATLAS_UNROLL
    for (std::uint32_t turn = 0; turn < unitsPerThread; ++turn)
        places[turn] = sweep.locate(indexOf(tile, thread, turn), depth);
    return places;
}

/// A real cache's block is one run, or a run in each of K and V. These get straight code, behind a branch that all
/// threads take alike.
KVATLAS_KERNEL_CODE Places placesOf(const Sweep& sweep, std::uint32_t tile, std::uint32_t thread) {
    if (sweep.depth == 0)
        return placesAtDepth(sweep, tile, thread, 0);
    if (sweep.depth == 1)
        return placesAtDepth(sweep, tile, thread, 1);
    return placesAtDepth(sweep, tile, thread, sweep.depth);
}

/// `start` is sweep.start. Passing it as a pointer tells the compiler that it is global memory.
template <typename Unit>
KVATLAS_KERNEL_CODE void writeThread(const Sweep& sweep, std::byte* start, std::uint32_t tile, std::uint32_t thread) {
    const Places places = placesOf(sweep, tile, thread);
    KVATLAS_UNROLL
    for (std::uint32_t turn = 0; turn < unitsPerThread; ++turn) {
        const Sweep::Place place = places[turn];
        if (indexOf(tile, thread, turn) < sweep.units() && place.offset < sweep.room)
            *reinterpret_cast<Unit*>(start + place.offset) = unitOf<Unit>(sweep.valueOf(place.block));
    }
}

/// Where a check leaves its result. Threads that race to set one all store the same value.
struct Marks {
    std::uint8_t* blocks;
    std::uint8_t* any;
};

template <typename Unit>
KVATLAS_KERNEL_CODE void checkThread(const Sweep& sweep, const std::byte* start, Marks marks, std::uint32_t tile,
                                     std::uint32_t thread) {
    const Places places = placesOf(sweep, tile, thread);
    // Every load is issued before the first is used. A thread with no unit of its own reads the sweep's first one
    // again, which takes no branch and cannot change the result.
    std::array<Unit, unitsPerThread> found{};
    std::array<std::uint32_t, unitsPerThread> blocks{};
    KVATLAS_UNROLL
    for (std::uint32_t turn = 0; turn < unitsPerThread; ++turn) {
        const Sweep::Place place = places[turn];
        const bool exists = indexOf(tile, thread, turn) < sweep.units() && place.offset < sweep.room;
        found[turn] = *reinterpret_cast<const Unit*>(start + (exists ? place.offset : 0));
        blocks[turn] = exists ? place.block : 0;
    }
    KVATLAS_UNROLL
    for (std::uint32_t turn = 0; turn < unitsPerThread; ++turn) {
        // Reading the mark first spares a corrupted block's threads from queueing to store it.
        if (differ(found[turn], unitOf<Unit>(sweep.valueOf(blocks[turn]))) && marks.blocks[blocks[turn]] == 0) {
            marks.blocks[blocks[turn]] = 1;
            *marks.any = 1;
        }
    }
}

} // namespace kvatlas::grid
