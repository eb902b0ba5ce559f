#pragma once

#include "figure/charts/chart.h"
#include "pipeline/advice/first_change.h"

namespace kvatlas {

/// Whether it fits, where the bytes went and what to change. The device chart is apart, so that a plot can draw it.
struct OverviewFigure {
    Scene scene;
    BarChart device;
    Rect deviceBox;
    std::vector<Rect> links; ///< A click on one goes to the bytes of the finding that it lies on.
    Rect applyBox;           ///< A click on it makes the first change. Empty if there is no edit to make.
    Rect adviceBox;          ///< A click on it shows all the advice.

    /// With the device chart drawn in.
    [[nodiscard]] Scene whole() const;
};

struct OverviewOptions {
    double width = 960;
    Subject selection;
    bool withFindings = true; ///< Off where the full list follows anyway.
    bool withLinks = false;
    std::optional<FirstChange> change; ///< Without it, firstChange() is asked.
    bool isChangeStale = false;        ///< It is that of an earlier result, or none, while the next is sought.
};

[[nodiscard]] OverviewFigure overviewFigure(const Result& result, OverviewOptions options);

} // namespace kvatlas
