#pragma once

#include "figure/compare/lineup_figure.h"
#include "figure/compare/map_pair.h"
#include "ui/views/byte_zoom.h"
#include "ui/views/scene_view.h"

namespace kvatlas {

class CompareBar;

/// The baseline's map above another's, on one ruler and one zoom; or the table of all that is pinned.
class CompareView : public SceneView {
    Q_OBJECT

public:
    explicit CompareView(Workspace& workspace);

    /// What is on show: the pair, or the table. Nothing if there is no pair yet. Throws InputError.
    [[nodiscard]] std::optional<Comparison> reported();
    /// None while it is all of the ruler.
    [[nodiscard]] std::optional<ByteRange> zoom() const { return m_zoom; }

protected:
    Scene draw(const Result& result, double width) override;
    Subject subjectAt(QPointF point) override;
    std::string tooltipAt(QPointF point) override;
    void clicked(QPointF point) override;
    Reported findingReport() override;
    bool keyPressed(const QKeyEvent& event) override;

    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    /// What no zoom changes.
    struct Surroundings {
        Scene above;
        Scene below;
    };

    [[nodiscard]] Scene drawPair(const Comparison& comparison, double width);
    [[nodiscard]] Scene drawTable(double width, double top);
    [[nodiscard]] bool isOnMaps(QPointF point);
    [[nodiscard]] std::optional<std::size_t> rowAt(QPointF point);
    [[nodiscard]] bool tableKeyPressed(int key);
    [[nodiscard]] ByteRange visibleBytes() const;
    void setZoom(std::optional<ByteRange> zoom);
    void zoomAbout(double x, double factor);
    void pan(ByteRange from, double pixels);
    void zoomToChange();

    CompareBar* m_bar;
    std::optional<MapPair> m_pair; ///< With m_drawing, only while the maps are on show.
    std::optional<PairDrawing> m_drawing;
    std::optional<Surroundings> m_surroundings;
    double m_mapsTop = 0;
    Rect m_zoomLink;
    std::vector<Rect> m_rows; ///< Of the table, while that is on show.
    std::optional<ByteRange> m_zoom;
    std::optional<RulerDrag> m_drag;
};

} // namespace kvatlas
