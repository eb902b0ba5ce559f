#pragma once

#include "figure/byte_axis.h"
#include "figure/map_rows.h"

#include <span>

namespace kvatlas {

/// A bar on which every pixel stands for known bytes.
struct Track {
    ByteAxis axis;
    const BufferRow* row = nullptr;
    const Lane* lane = nullptr; ///< None for a buffer's own bar.
};

inline constexpr double loupeWidth = 72;

/// Draws the rows of the map. The axis gives the ruler's scale, and its box's height is that of a lane.
struct RowDrawing {
    Scene& scene;
    std::vector<Track>& tracks;
    const Result& result;
    const Subject& selection;
    ByteAxis axis;

    [[nodiscard]] double heightOf(const BufferRow& row) const;
    /// A caption that speaks for all of `alike`, then the bars of `row`, with its pins and loupes.
    void draw(double y, const BufferRow& row, std::span<const BufferRow> alike) const;
    /// The buffer's bar and the lanes of the given groups; all of them if none is given. Returns the y below.
    double drawBars(double y, const BufferRow& row, const std::vector<GroupId>& groups = {}) const;

private:
    void drawCaption(Rect line, const BufferRow& row, std::span<const BufferRow> alike) const;
    void drawHeader(const ByteAxis& bar, const BufferRow& row) const;
    void drawCollisions(const ByteAxis& bar, const BufferRow& row) const;
    void drawSlack(const ByteAxis& bar, const BufferRow& row) const;
    void drawLoupes(double y, const BufferRow& row) const;
    void drawLaneOf(const ByteAxis& bar, const BufferRow& row, const Lane& lane) const;
    void markSelection(const ByteAxis& bar, const Lane& lane) const;
};

} // namespace kvatlas
