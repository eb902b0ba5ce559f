#pragma once

#include "figure/charts/chart.h"
#include "figure/compare/moved_tensors.h"
#include "figure/map/map_figure.h"
#include "pipeline/compare/comparison.h"

#include <array>

namespace kvatlas {

struct PairOptions {
    double width = 960;
    std::optional<ByteRange> zoom; ///< None for the whole ruler.
    std::string rule;              ///< Its finding is outlined, on each side that has it.
    Subject selection;             ///< On the later side.
    std::size_t mostRows = 4;      ///< Of each side.
    bool withVerdicts = false;     ///< Each side says whether it starts, and what it holds.
    double linkRoom = 0;           ///< Left free at the right of the first line.
    bool barsOnly = false;         ///< For a magnified stretch under the whole.
};

/// Valid while its pair lives. The scene's subjects are those of the later side.
struct PairDrawing {
    Scene scene;
    ByteAxis ruler;
    std::array<MapBody, 2> bodies; ///< The earlier side's, and the later's.
    std::array<double, 2> tops = {};
};

/// Two maps, one above the other, with the ruler that they share between them. It refers to the comparison's results.
class MapPair {
public:
    explicit MapPair(const Comparison& comparison);

    [[nodiscard]] bool isEmpty() const { return m_sides[0].map.folds().empty() && m_sides[1].map.folds().empty(); }
    /// The longer of the two rulers.
    [[nodiscard]] Bytes extent() const { return std::max(m_sides[0].map.extent(), m_sides[1].map.extent()); }
    [[nodiscard]] PairDrawing draw(const PairOptions& options) const;

    /// The bytes of the rule's finding with what lies around them, on the later side or else the earlier.
    [[nodiscard]] std::optional<ByteRange> zoomFor(std::string_view rule) const;

    /// A stretch in which a change shows that the whole ruler hides.
    struct CloseUp {
        std::string title;
        ByteRange bytes;
        std::string rule;
    };
    [[nodiscard]] std::optional<CloseUp> closeUp() const;

    /// The side at that point, and what lies there, down to the byte.
    [[nodiscard]] std::pair<const Result*, Subject> subjectAt(const PairDrawing& drawing, double x, double y) const;

private:
    struct Side {
        std::string name;
        std::shared_ptr<const Result> result;
        MapFigure map;
        std::string verdict;
        std::vector<std::vector<MovedTensors>> moves; ///< For each fold.
    };

    [[nodiscard]] static Side sideOf(const Comparison& comparison, const TensorMoves& moves, bool isAfter);
    [[nodiscard]] MapBody drawSide(bool isAfter, const PairOptions& options, const ByteAxis& axis) const;
    [[nodiscard]] double drawSideHead(Scene& scene, bool isAfter, const PairOptions& options) const;
    [[nodiscard]] std::vector<Segment> legend() const;

    std::array<Side, 2> m_sides;
    bool m_ordersDiffer;
};

/// A side's name on a plate, at the left of the room. Returns its right end.
double drawSideName(Scene& scene, Rect room, std::string_view name, bool isAfter);

} // namespace kvatlas
