#pragma once

#include "figure/scene/scene.h"

namespace kvatlas {

/// A scene, and the places in it that answer the pointer with more than a subject.
struct Pane {
    enum class Action { None, Fit, FoldGroups, Curve, Cure, Engine, WholePool, Map, Close };
    struct Spot {
        Rect box;
        Action action = Action::None;
        std::string tip;
    };

    Scene scene;
    std::vector<Spot> spots;

    void append(const Pane& other, double top, double left = 0) {
        scene.append(other.scene, top, left);
        for (const Spot& spot : other.spots)
            spots.emplace_back(spot).box = {spot.box.x + left, spot.box.y + top, spot.box.width, spot.box.height};
    }
    /// The last that is there, or null.
    [[nodiscard]] const Spot* spotAt(Point point) const {
        const auto found = std::find_if(spots.rbegin(), spots.rend(),
                                        [&](const Spot& spot) { return spot.box.contains(point.x, point.y); });
        return found == spots.rend() ? nullptr : &*found;
    }
};

} // namespace kvatlas
