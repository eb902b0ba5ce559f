#pragma once

#include "figure/scene/theme.h"

#include <algorithm>
#include <cmath>

namespace kvatlas::test {

using Triple = std::array<double, 3>;
using Matrix = std::array<Triple, 3>;

inline Triple transformed(const Matrix& matrix, Triple value) {
    const auto row = [&](const Triple& by) {
        return std::clamp(by[0] * value[0] + by[1] * value[1] + by[2] * value[2], 0.0, 1.0);
    };
    return {row(matrix[0]), row(matrix[1]), row(matrix[2])};
}

/// CIELAB under D65, of the colour as that vision sees it.
inline Triple labOf(Colour colour, const Matrix& vision) {
    const auto linear = [](double c) { return c <= 10 ? c / 255 / 12.92 : std::pow((c / 255 + 0.055) / 1.055, 2.4); };
    const auto bent = [](double t) { return t > 0.008856 ? std::cbrt(t) : 7.787 * t + 16.0 / 116; };
    constexpr Matrix toWhitePoint = {{{0.4339, 0.3762, 0.1899}, {0.2126, 0.7152, 0.0722}, {0.0177, 0.1095, 0.8728}}};
    const auto [x, y, z] =
        transformed(toWhitePoint, transformed(vision, {linear(colour.red), linear(colour.green), linear(colour.blue)}));
    return {116 * bent(y) - 16, 500 * (bent(x) - bent(y)), 200 * (bent(y) - bent(z))};
}

/// In CIE76 units, the least over full colour vision, protanopia, deuteranopia and tritanopia (Machado et al., 2009).
inline double leastDistance(Colour one, Colour other) {
    constexpr std::array<Matrix, 4> visions = {{
        {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}},
        {{{0.1523, 1.0526, -0.2049}, {0.1145, 0.7863, 0.0992}, {-0.0039, -0.0481, 1.0520}}},
        {{{0.3673, 0.8606, -0.2280}, {0.2801, 0.6725, 0.0474}, {-0.0118, 0.0429, 0.9689}}},
        {{{1.2555, -0.0767, -0.1788}, {-0.0784, 0.9308, 0.1476}, {0.0047, 0.6914, 0.3039}}},
    }};
    double least = 1000;
    for (const Matrix& vision : visions) {
        const Triple first = labOf(one, vision);
        const Triple second = labOf(other, vision);
        least = std::min(least, std::hypot(first[0] - second[0], first[1] - second[1], first[2] - second[2]));
    }
    return least;
}

} // namespace kvatlas::test
