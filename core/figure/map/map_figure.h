#pragma once

#include "figure/map/block_figure.h"
#include "figure/map/measurement.h"
#include "figure/map/row_drawing.h"

#include <set>

namespace kvatlas {

struct MapOptions {
    double width = 960;
    std::optional<ByteRange> zoom; ///< None for the whole ruler.
    std::set<BufferId> unfolded;   ///< Each fold by its first buffer.
    Subject selection;
    /// The part of the body that is on screen. Rows outside it are not drawn, and bars grow to fill it.
    double top = 0;
    std::optional<double> height;
    bool rowsOnly = false;
    bool withLinks = false;
    std::vector<ViewId> lit; ///< Outlined, also where their buffer is folded into another.
    std::optional<MeasuredRange> measured;
};

/// The leading fault or a headline, the whole cache, the minimap and the ruler, which stay put while the rows scroll.
struct MapHead {
    Scene scene;
    ByteAxis minimap;
    ByteAxis ruler;
    Rect fitLink; ///< Empty unless the map is zoomed and has links.
};

/// Valid while its figure lives.
struct MapBody {
    Scene scene;
    std::vector<Track> tracks;
    double rowsHeight = 0;           ///< Below it are figures with scales of their own.
    std::optional<Rect> selectedRow; ///< The first that the selection concerns, on screen or not.
    std::optional<Rect> litRow;      ///< The same for the lit views.
};

/// A bar for each buffer on one byte ruler. It refers to the result, which must outlive it.
class MapFigure {
public:
    explicit MapFigure(const Result& result);

    /// The ruler's length: the largest buffer of the cache, or a view that runs past it.
    [[nodiscard]] Bytes extent() const { return m_extent; }
    [[nodiscard]] const std::vector<Fold>& folds() const { return m_folds; }
    [[nodiscard]] ByteAxis ruler(const MapOptions& options) const;

    [[nodiscard]] MapHead head(const MapOptions& options) const;
    [[nodiscard]] MapBody body(const MapOptions& options) const;
    /// Head above body, for a report.
    [[nodiscard]] Scene whole(const MapOptions& options) const;

    /// Down to the byte, where the point is on a track.
    [[nodiscard]] Subject subjectAt(const MapBody& body, double x, double y) const;
    /// The subject's bytes with some of what lies around them; nothing if it has no one place.
    [[nodiscard]] std::optional<ByteRange> zoomFor(const Subject& subject) const;
    /// The lanes on show, from top to bottom.
    [[nodiscard]] std::vector<const Lane*> lanes(const MapOptions& options) const;

private:
    struct Heights {
        double lane = 30;
        double blockBar = barHeight;
        bool withFirstBlocks = false;
    };

    [[nodiscard]] std::vector<ShownRow> shownRows(const MapOptions& options) const;
    [[nodiscard]] bool concerns(const Subject& selection, const BufferRow& row) const;
    [[nodiscard]] MapBody drawBody(const MapOptions& options, const Heights& heights) const;
    [[nodiscard]] double drawFirstBlocks(MapBody& body, const MapOptions& options, const ByteAxis& axis) const;
    [[nodiscard]] ByteRange spanOfBlock(Count block) const;
    [[nodiscard]] double drawFirstCollision(MapBody& body, const MapOptions& options, const ByteAxis& axis) const;

    const Result& m_result;
    std::vector<Fold> m_folds;
    BlockFigure m_blocks;
    std::string m_headline;
    Bytes m_extent{1};
    bool m_showsEveryLane = false; ///< Of a cache in one buffer, where folding would leave the page blank.
    bool m_hasHeadSlack = false;
    bool m_hasTailSlack = false;
};

} // namespace kvatlas
