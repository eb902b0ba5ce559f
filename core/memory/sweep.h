#pragma once

#include <array>
#include <cstdint>

// GPU kernels include this file, so it is C++17 with plain integers, and constexpr throughout.
namespace kvatlas {

/// Divides numbers below 2^31 by multiplying (Granlund and Montgomery); a GPU has no divide instruction.
class Divisor {
public:
    constexpr Divisor() = default;
    constexpr explicit Divisor(std::uint32_t value) : m_value(value) {
        while ((std::uint64_t{1} << m_shift) < value)
            ++m_shift;
        m_factor = static_cast<std::uint32_t>((((std::uint64_t{1} << m_shift) - value) << 32U) / value + 1);
    }

    [[nodiscard]] constexpr std::uint32_t value() const { return m_value; }
    [[nodiscard]] constexpr std::uint32_t divide(std::uint32_t number) const {
        return (static_cast<std::uint32_t>((std::uint64_t{number} * m_factor) >> 32U) + number) >> m_shift;
    }

private:
    std::uint32_t m_value = 1;
    std::uint32_t m_factor = 1;
    std::uint32_t m_shift = 0;
};

/// Evenly spaced blocks of one view, cut into numbered units that can be written or checked in any order. Each unit
/// holds its block's tag, or the part of it that starts at `tagShift`.
struct Sweep {
    static constexpr std::uint32_t maxUnits = 1U << 30U;
    static constexpr std::uint32_t maxRepeats = 8;
    static constexpr std::uint32_t widestUnit = 16;

    struct Repeat {
        Divisor count;
        std::uint64_t stride = 0;
    };

    struct Place {
        std::uint64_t offset = 0; ///< From `start`.
        std::uint32_t block = 0;
        std::uint32_t unitInRun = 0;
    };

    std::uint64_t start = 0; ///< An address. It, the strides and the run are multiples of `unit`.
    std::uint64_t room = 0;  ///< To the buffer's end. A unit at this offset or later is left alone.
    std::uint32_t unit = 1;  ///< 1, 2, 4, 8 or 16 bytes.
    Divisor unitsPerRun;
    std::uint32_t depth = 0;
    std::array<Repeat, maxRepeats> repeats{}; ///< The first `depth` count, innermost first.
    std::uint32_t unitsPerBlock = 1;
    std::uint32_t blocks = 0;
    std::uint64_t blockStride = 0;
    std::uint64_t firstTag = 0;
    std::uint64_t tagStep = 0;
    std::uint32_t tagShift = 0;

    [[nodiscard]] constexpr std::uint32_t units() const { return blocks * unitsPerBlock; }

    [[nodiscard]] constexpr Place locate(std::uint32_t index) const { return locate(index, depth); }

    /// `levels` is `depth`. Given as a constant, it leaves no loop.
    [[nodiscard]] constexpr Place locate(std::uint32_t index, std::uint32_t levels) const {
        std::uint32_t outer = unitsPerRun.divide(index);
        const std::uint32_t unitInRun = index - outer * unitsPerRun.value();
        std::uint64_t offset = std::uint64_t{unitInRun} * unit;
        for (std::uint32_t level = 0; level < levels; ++level) {
            const std::uint32_t next = repeats[level].count.divide(outer);
            offset += (outer - next * repeats[level].count.value()) * repeats[level].stride;
            outer = next;
        }
        return {offset + outer * blockStride, outer, unitInRun};
    }

    /// A unit holds the low bytes of this; the widest holds it twice.
    [[nodiscard]] constexpr std::uint64_t valueOf(std::uint32_t block) const {
        return (firstTag + block * tagStep) >> tagShift;
    }

    /// Calls visit(offset, bytes, block) for the units from `first` up to `last`, a contiguous run at a time.
    template <typename Visit>
    void forEachRun(std::uint32_t first, std::uint32_t last, const Visit& visit) const {
        while (first < last) {
            const Place place = locate(first);
            const std::uint32_t restOfRun = unitsPerRun.value() - place.unitInRun;
            const std::uint32_t count = restOfRun < last - first ? restOfRun : last - first;
            const std::uint64_t bytes = std::uint64_t{count} * unit;
            if (place.offset < room)
                visit(place.offset, bytes < room - place.offset ? bytes : room - place.offset, place.block);
            first += count;
        }
    }
};

} // namespace kvatlas
