#pragma once

#include "cuda/sweep_grid.h"
#include "memory/moves.h"

#include <algorithm>

// All that one GPU thread does for a scatter or a gather. It compiles for the host too, where the tests run it.
namespace kvatlas::grid {

/// Threads follow the dense new tokens, not the slices, so ragged slices leave none idle. Two units each keep enough
/// reads in flight to fill the memory bus, and still spread 256 tokens over all of a large card.
constexpr std::uint32_t scatterTurns = 2;

constexpr std::uint32_t unitsOf(const Scatter& work) {
    return work.tokens * work.unitsPerToken.value();
}

constexpr std::uint32_t tilesOf(const Scatter& work) {
    return (unitsOf(work) + threadsPerTile * scatterTurns - 1) / (threadsPerTile * scatterTurns);
}

/// Calls launch(part) for runs of tokens whose units can be numbered in 32 bits.
template <typename Launch>
void forEachLaunch(Scatter work, const Launch& launch) {
    const std::uint32_t most = Sweep::maxUnits / work.unitsPerToken.value();
    for (std::uint32_t left = work.tokens; left > 0; left -= work.tokens) {
        work.tokens = std::min(left, most);
        launch(work);
        work.source += work.tokens * work.tokenBytes();
        work.slotTable += work.tokens * sizeof(std::uint32_t);
    }
}

/// The pointers are the scatter's addresses. Passed like this, the compiler knows that they are global and apart.
template <typename Unit>
KVATLAS_KERNEL_CODE void scatterThread(const Scatter& work, std::byte* __restrict__ cache,
                                       const Unit* __restrict__ source, const std::uint32_t* __restrict__ slotTable,
                                       std::uint32_t tile, std::uint32_t thread) {
    // No load depends on another, so all are in flight at once. A thread past the end repeats the last unit's.
    const std::uint32_t first = tile * threadsPerTile * scatterTurns + thread;
    const std::uint32_t last = unitsOf(work) - 1;
    std::array<Unit, scatterTurns> values{};
    std::array<std::uint32_t, scatterTurns> slotOf{};
    std::array<std::uint32_t, scatterTurns> unitInToken{};
    KVATLAS_UNROLL
    for (std::uint32_t turn = 0; turn < scatterTurns; ++turn) {
        const std::uint32_t own = first + turn * threadsPerTile;
        const std::uint32_t index = own < last ? own : last;
        const std::uint32_t token = work.unitsPerToken.divide(index);
        values[turn] = source[index];
        slotOf[turn] = slotTable[token];
        unitInToken[turn] = index - token * work.unitsPerToken.value();
    }
    KVATLAS_UNROLL
    for (std::uint32_t turn = 0; turn < scatterTurns; ++turn) {
        const std::uint64_t offset = work.byUnit.offsetOf(unitInToken[turn]) + work.bySlot.offsetOf(slotOf[turn]);
        if (first + turn * threadsPerTile <= last)
            *reinterpret_cast<Unit*>(cache + offset) = values[turn];
    }
}

/// A warp takes one piece of a gather, so each of its stores is 512 neighbouring bytes, as a PCIe link needs.
constexpr std::uint32_t lanesPerPiece = 32;
constexpr std::uint32_t piecesPerTile = threadsPerTile / lanesPerPiece;
constexpr std::uint32_t longestPiece = 8192;

constexpr std::uint32_t tilesOfPieces(std::uint32_t pieces) {
    return (pieces + piecesPerTile - 1) / piecesPerTile;
}

template <typename Unit>
KVATLAS_KERNEL_CODE void copyLane(const Copy& piece, std::uint32_t lane) {
    auto* const to = reinterpret_cast<Unit*>(piece.to);                 // NOLINT(performance-no-int-to-ptr)
    const auto* const from = reinterpret_cast<const Unit*>(piece.from); // NOLINT(performance-no-int-to-ptr)
    const auto units = static_cast<std::uint32_t>(piece.size / sizeof(Unit));
    for (std::uint32_t first = lane; first < units; first += lanesPerPiece * unitsPerThread) {
        std::array<Unit, unitsPerThread> values{};
        KVATLAS_UNROLL
        for (std::uint32_t turn = 0; turn < unitsPerThread; ++turn) {
            if (const std::uint32_t index = first + turn * lanesPerPiece; index < units)
                values[turn] = from[index];
        }
        KVATLAS_UNROLL
        for (std::uint32_t turn = 0; turn < unitsPerThread; ++turn) {
            if (const std::uint32_t index = first + turn * lanesPerPiece; index < units)
                to[index] = values[turn];
        }
    }
}

KVATLAS_KERNEL_CODE void gatherThread(const Copy* pieces, std::uint32_t count, std::uint32_t tile,
                                      std::uint32_t thread) {
    const std::uint32_t index = tile * piecesPerTile + thread / lanesPerPiece;
    if (index >= count)
        return;
    const Copy piece = pieces[index];
    const std::uint64_t bits = piece.to | piece.from | piece.size;
    if (bits % sizeof(WideUnit) == 0)
        copyLane<WideUnit>(piece, thread % lanesPerPiece);
    else if (bits % sizeof(std::uint32_t) == 0)
        copyLane<std::uint32_t>(piece, thread % lanesPerPiece);
    else
        copyLane<std::uint8_t>(piece, thread % lanesPerPiece);
}

} // namespace kvatlas::grid
