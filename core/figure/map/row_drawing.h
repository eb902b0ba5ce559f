#pragma once

#include "figure/map/map_rows.h"
#include "figure/scene/byte_axis.h"

#include <span>

namespace kvatlas {

/// A bar on which every pixel stands for known bytes.
struct Track {
    ByteAxis axis;
    const BufferRow* row = nullptr;
    const Lane* lane = nullptr; ///< None for a buffer's own bar.
};

/// A buffer that is drawn, and the buffers that it speaks for, itself among them.
struct ShownRow {
    const BufferRow* row;
    std::span<const BufferRow> alike;
    const Fold* fold;
    std::vector<ShownLane> lanes;
};

inline constexpr double loupeWidth = 72;

/// Draws the rows of the map. The axis gives the ruler's scale, and its box's height is that of a lane.
struct RowDrawing {
    Scene& scene;
    std::vector<Track>& tracks;
    const Result& result;
    const Subject& selection;
    ByteAxis axis;

    [[nodiscard]] double heightOf(const ShownRow& shown) const;
    /// A caption that speaks for all the rows alike, then the bars, with their pins and loupes.
    void draw(double y, const ShownRow& shown) const;
    /// The buffer's own bar, if it has one, and the lanes. Returns the y below.
    double drawBars(double y, const BufferRow& row, const std::vector<ShownLane>& lanes) const;
    /// One lane, with its name and its layers' numbers. Returns the y below.
    double drawNamedLane(double y, const BufferRow& row, const ShownLane& shown) const;

private:
    void drawCaption(Rect line, const BufferRow& row, std::span<const BufferRow> alike) const;
    void drawHeader(const ByteAxis& bar, const BufferRow& row) const;
    void drawCollisions(const ByteAxis& bar, const BufferRow& row) const;
    void drawSlack(const ByteAxis& bar, const BufferRow& row) const;
    void drawUnmapped(const ByteAxis& bar, const BufferRow& row) const;
    void drawLoupes(double y, const BufferRow& row) const;
    void drawLaneOf(const ByteAxis& bar, const BufferRow& row, const ShownLane& shown) const;
    void nameLane(Rect bar, const ShownLane& shown) const;
    void drawIdleLayers(const ByteAxis& bar, const BufferRow& row, const Lane& lane) const;
    void markSelection(const ByteAxis& bar, const Lane& lane) const;
};

} // namespace kvatlas
