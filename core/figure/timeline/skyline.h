#pragma once

#include "figure/scene/scene.h"

#include <cmath>

namespace kvatlas {

/// Columns that stand side by side on one line, as a single mark.
class Skyline {
public:
    explicit Skyline(double base) : m_base(base) {}

    /// Columns come from left to right, each starting where the last ended. Heights are rounded to whole pixels.
    void add(double left, double right, double height) {
        const double top = m_base - std::round(height);
        if (m_points.empty() && top == m_base)
            return;
        if (m_points.empty())
            m_points.push_back({left, m_base});
        if (m_points.back().y == top)
            m_points.back().x = right;
        else
            m_points.insert(m_points.end(), {{left, top}, {right, top}});
    }

    void draw(Scene& scene, Ink ink) && {
        if (!m_points.empty())
            m_points.push_back({m_points.back().x, m_base});
        scene.polygon(std::move(m_points), ink);
    }

private:
    double m_base;
    std::vector<Point> m_points;
};

} // namespace kvatlas
