#pragma once

#include "base/arithmetic.h"

#include <compare>

namespace kvatlas {

/// A size or an offset. Sizes come from files that users edit, so arithmetic throws rather than wraps.
class Bytes {
public:
    constexpr Bytes() = default;
    constexpr explicit Bytes(Count count) : m_count(count) {}

    [[nodiscard]] constexpr Count count() const { return m_count; }
    [[nodiscard]] constexpr double toDouble() const { return static_cast<double>(m_count); }
    [[nodiscard]] constexpr bool isZero() const { return m_count == 0; }
    [[nodiscard]] constexpr Bytes roundedUpTo(Bytes multiple) const {
        return Bytes(roundUp(m_count, multiple.m_count));
    }
    /// How far this passes `limit`; zero if it does not.
    [[nodiscard]] constexpr Bytes beyond(Bytes limit) const { return *this > limit ? *this - limit : Bytes(); }
    [[nodiscard]] constexpr Bytes distanceTo(Bytes other) const { return beyond(other) + other.beyond(*this); }

    friend constexpr auto operator<=>(Bytes, Bytes) = default;
    friend constexpr Bytes operator+(Bytes left, Bytes right) { return Bytes(checkedAdd(left.m_count, right.m_count)); }
    friend constexpr Bytes operator-(Bytes left, Bytes right) {
        return Bytes(checkedSubtract(left.m_count, right.m_count));
    }
    friend constexpr Bytes operator*(Bytes size, Count times) { return Bytes(checkedProduct(size.m_count, times)); }
    friend constexpr Bytes operator/(Bytes size, Count parts) { return Bytes(size.m_count / parts); }
    friend constexpr Count operator/(Bytes size, Bytes unit) { return size.m_count / unit.m_count; }
    friend constexpr Bytes operator%(Bytes size, Bytes unit) { return Bytes(size.m_count % unit.m_count); }
    constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }
    constexpr Bytes& operator-=(Bytes other) { return *this = *this - other; }

private:
    Count m_count = 0;
};

inline constexpr Bytes KiB{Count{1} << 10U};
inline constexpr Bytes MiB{Count{1} << 20U};
inline constexpr Bytes GiB{Count{1} << 30U};

/// The bytes from `begin` up to, but not including, `end`.
struct ByteRange {
    Bytes begin;
    Bytes end;

    [[nodiscard]] constexpr Bytes size() const { return end - begin; }
    [[nodiscard]] constexpr bool contains(Bytes offset) const { return begin <= offset && offset < end; }
    [[nodiscard]] constexpr bool overlaps(ByteRange other) const { return begin < other.end && other.begin < end; }
    friend constexpr auto operator<=>(const ByteRange&, const ByteRange&) = default;
};

/// A place in a device's address space.
class Address {
public:
    constexpr Address() = default;
    constexpr explicit Address(std::uint64_t value) : m_value(value) {}

    [[nodiscard]] constexpr std::uint64_t value() const { return m_value; }
    [[nodiscard]] constexpr bool isAlignedTo(Bytes alignment) const { return m_value % alignment.count() == 0; }
    [[nodiscard]] constexpr Address alignedUpTo(Bytes alignment) const {
        return Address(roundUp(m_value, alignment.count()));
    }

    friend constexpr auto operator<=>(Address, Address) = default;
    friend constexpr Address operator+(Address base, Bytes offset) {
        return Address(checkedAdd(base.m_value, offset.count()));
    }
    friend constexpr Bytes operator-(Address end, Address begin) {
        return Bytes(checkedSubtract(end.m_value, begin.m_value));
    }

private:
    std::uint64_t m_value = 0;
};

} // namespace kvatlas
