#pragma once

#include "base/bytes.h"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

namespace kvatlas {

class Worksheet;

/// Bytes. They are signed, since what is left for the cache can be less than nothing.
struct Guess {
    double least = 0;
    double likely = 0;
    double most = 0;

    [[nodiscard]] static Guess within(double likely, double lower, double upper) {
        return {likely * lower, likely, likely * upper};
    }
    [[nodiscard]] static Guess exactly(double bytes) { return {bytes, bytes, bytes}; }
    [[nodiscard]] double width() const { return most - least; }
    friend Guess operator+(Guess left, Guess right) {
        return {left.least + right.least, left.likely + right.likely, left.most + right.most};
    }
    /// Of unrelated things: the result is least where `right` is most.
    friend Guess operator-(Guess left, Guess right) {
        return {left.least - right.most, left.likely - right.likely, left.most - right.least};
    }
    friend Guess operator*(Guess guess, double times) {
        return {guess.least * times, guess.likely * times, guess.most * times};
    }
    friend bool operator==(const Guess&, const Guess&) = default;
};

/// A fact that the inputs do not give, and that widens an estimate.
struct Unknown {
    std::string what;      ///< "the vision encoder's peak"
    std::string settledBy; ///< Reads on from "To settle it, ": "give --weights-gib".
    double width = 0;      ///< The bytes that it adds to the range.
};

/// What settles any of them.
inline constexpr std::string_view byOneStart = "start the engine once, and open its start-up log in kvatlas";

/// The peak of two things that are not alive at once.
[[nodiscard]] inline Guess largerOf(Guess left, Guess right) {
    return {std::max(left.least, right.least), std::max(left.likely, right.likely), std::max(left.most, right.most)};
}

[[nodiscard]] inline Guess smallerOf(Guess left, Guess right) {
    return {std::min(left.least, right.least), std::min(left.likely, right.likely), std::min(left.most, right.most)};
}

/// Unrelated parts are never all at their worst at once, so their distances to each end add in squares.
[[nodiscard]] Guess sumOfIndependent(std::initializer_list<Guess> parts);

[[nodiscard]] inline double gibibytes(double count) {
    return count * GiB.toDouble();
}

[[nodiscard]] inline Guess inGibibytes(double least, double likely, double most) {
    return {gibibytes(least), gibibytes(likely), gibibytes(most)};
}

/// Zero if it is negative. Throws SizeOverflow.
[[nodiscard]] Bytes bytesFrom(double count);

/// Adds one part of the device account to the budget's derivation.
void deriveGuess(Worksheet& sheet, std::string label, Guess guess, std::string_view what);

} // namespace kvatlas
