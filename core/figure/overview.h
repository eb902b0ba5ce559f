#pragma once

#include "figure/chart.h"

namespace kvatlas {

/// Whether it fits, where the bytes went and what to change. The device chart is apart, so that a plot can draw it.
struct OverviewFigure {
    Scene scene;
    BarChart device;
    Rect deviceBox;
    std::vector<Rect> links; ///< A click on one goes to the bytes of the finding that it lies on.

    /// With the device chart drawn in.
    [[nodiscard]] Scene whole() const;
};

struct OverviewOptions {
    double width = 960;
    Subject selection;
    bool withFindings = true; ///< Off where the full list follows anyway.
    bool withLinks = false;
};

[[nodiscard]] OverviewFigure overviewFigure(const Result& result, const OverviewOptions& options);

/// A title, and a remark after it in a quieter voice. Returns the y below it.
double drawHeading(Scene& scene, double y, std::string_view title, std::string_view remark);
/// Sets `content`, whose height is known only once it is drawn, on a card with a coloured edge. Returns the y below.
double placeCard(Scene& scene, double y, const Scene& content, Severity severity, const Subject& subject = {});
/// Words to click, at the right of the line. Returns their box.
Rect drawLink(Scene& scene, Rect line, std::string_view text);
/// A small coloured plate at the left of the room. Returns its right end.
double drawChip(Scene& scene, Rect room, std::string_view text, Ink ink, const Subject& subject = {});

} // namespace kvatlas
