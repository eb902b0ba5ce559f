#pragma once

#include "memory/sweep.h"

// The work that a queue takes. GPU kernels include this file, so it is C++17 with plain integers.
namespace kvatlas {

/// Between two addresses in the device's memory or its pinned memory.
struct Copy {
    std::uint64_t to = 0;
    std::uint64_t from = 0;
    std::uint64_t size = 0;

    /// Calls visit(Copy) for pieces of at most `most` bytes.
    template <typename Visit>
    void forEachPiece(std::uint64_t most, const Visit& visit) const {
        for (std::uint64_t done = 0; done < size; done += most)
            visit(Copy{to + done, from + done, size - done < most ? size - done : most});
    }
};

/// New tokens that go to neighbouring slots of one block. A slot is id * block size + the place in the block.
struct Slice {
    std::uint32_t cacheStart = 0;
    std::uint32_t newStart = 0;
    std::uint32_t length = 0;
};

/// Turns an index below 2^31 into bytes, as nested axes do.
struct Nest {
    std::uint32_t depth = 0;
    std::array<Sweep::Repeat, Sweep::maxRepeats> levels{}; ///< The first `depth` count, innermost first.
    std::uint64_t outerStride = 0;

    [[nodiscard]] constexpr std::uint64_t offsetOf(std::uint32_t index) const {
        // A real cache has up to two levels, which get straight code.
        std::uint64_t offset = 0;
        if (depth > 0)
            offset += peel(0, index);
        if (depth > 1)
            offset += peel(1, index);
        for (std::uint32_t level = 2; level < depth; ++level)
            offset += peel(level, index);
        return offset + index * outerStride;
    }

private:
    constexpr std::uint64_t peel(std::uint32_t level, std::uint32_t& index) const {
        const std::uint32_t outer = levels[level].count.divide(index);
        const std::uint32_t inner = index - outer * levels[level].count.value();
        index = outer;
        return inner * levels[level].stride;
    }
};

/// Writes dense new tokens into their slots of one view.
struct Scatter {
    static constexpr std::uint32_t maxSlots = 1U << 31U;

    std::uint64_t cache = 0;     ///< The address of slot 0. It, the source and every stride are multiples of `unit`.
    std::uint64_t source = 0;    ///< The address of the first token.
    std::uint64_t slotTable = 0; ///< The address of a 32-bit slot for each token.
    std::uint32_t tokens = 0;
    std::uint32_t unit = 1; ///< 1, 2, 4, 8 or 16 bytes.
    std::uint32_t unitsPerRun = 1;
    Divisor unitsPerToken; ///< At most Sweep::maxUnits.
    Nest byUnit;           ///< Within a token.
    Nest bySlot;

    [[nodiscard]] constexpr std::uint64_t tokenBytes() const { return std::uint64_t{unit} * unitsPerToken.value(); }
};

} // namespace kvatlas
