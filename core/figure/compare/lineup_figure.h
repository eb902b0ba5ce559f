#pragma once

#include "figure/scene/scene.h"
#include "pipeline/compare/lineup.h"

namespace kvatlas {

struct LineupColumn {
    std::string title;
    std::vector<std::string> cells;
    bool isOptional = false; ///< A narrow table does without it.
};

/// The figures between a row's name and its fault, the requests first. Beyond those, one that all rows share is left
/// out.
[[nodiscard]] std::vector<LineupColumn> lineupColumns(std::span<const LineupRow> rows);
/// Its fault, or else "Holds the most" or nothing.
[[nodiscard]] std::string remarkOf(const LineupRow& row, std::span<const LineupRow> rows);

struct LineupDrawing {
    Scene scene;
    std::vector<Rect> rows;
};

/// The verdict above the table. The first row is the baseline, and the `picked` one is lit.
[[nodiscard]] LineupDrawing lineupFigure(std::span<const LineupRow> rows, double width,
                                         std::optional<std::size_t> picked = {});

} // namespace kvatlas
