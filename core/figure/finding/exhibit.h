#pragma once

#include "figure/scene/scene.h"
#include "pipeline/result.h"

namespace kvatlas {

/// A finding, and the layouts that are drawn for it: each shows the same part of the cache, on one scale.
struct Exhibit {
    const Result* faulty = nullptr;
    const Finding* finding = nullptr; ///< One of `faulty`'s.
    std::vector<const Result*> sides; ///< `faulty` is among them.

    /// The finding as that side has it; null if the side is free of it.
    [[nodiscard]] const Finding* findingIn(const Result& side) const;

    /// The largest of a figure over all sides.
    template <typename Measure>
    [[nodiscard]] auto most(const Measure& measure) const {
        auto largest = measure(*faulty);
        for (const Result* side : sides)
            largest = std::max(largest, measure(*side));
        return largest;
    }
};

/// Where the pictures' bars start. Their names stand to the left.
inline constexpr double exhibitGutter = 176;

/// The picture that fits the finding's rule, for one side. The general case is the map, zoomed to the finding's bytes.
[[nodiscard]] Scene exhibitFigure(const Exhibit& exhibit, const Result& side, double width);

/// A name and a remark under it, in the gutter beside a bar.
void drawGutterName(Scene& scene, Rect bar, std::string_view name, std::string_view remark);

} // namespace kvatlas
