#pragma once

#include "figure/map/map_figure.h"
#include "ui/views/byte_zoom.h"
#include "ui/views/scene_view.h"

#include <memory>

class QVariantAnimation;

namespace kvatlas {

/// Its scene is the map's body, with the head laid over whatever part of it has scrolled to the top.
class MapView : public SceneView {
    Q_OBJECT

public:
    explicit MapView(Workspace& workspace);

    /// The stretch of the ruler that is on screen, or will be when the map comes to rest.
    [[nodiscard]] ByteRange visibleBytes();
    /// The same, but none while it is all of the ruler.
    [[nodiscard]] std::optional<ByteRange> zoom() const { return m_zoom; }
    [[nodiscard]] bool isMoving() const;
    [[nodiscard]] const MapHead& head();
    [[nodiscard]] const MapBody& body();
    /// How far down the viewport the body's origin lies.
    [[nodiscard]] double bodyTop();

    /// Glides there.
    void setZoom(std::optional<ByteRange> zoom);
    void zoomToSelection();
    /// Outlines these views, and scrolls to the first.
    void setLit(std::vector<ViewId> views);
    [[nodiscard]] const std::optional<MeasuredRange>& measured() const { return m_options.measured; }

signals:
    void zoomChanged();

protected:
    Scene draw(const Result& result, double width) override;
    Scene wholeScene() override;
    Subject subjectAt(QPointF point) override;
    std::string hintAt(QPointF point) override;
    void addMenuEntries(QMenu& menu, const Subject& subject) override;
    void clicked(QPointF point) override;
    bool keyPressed(const QKeyEvent& event) override;

    bool event(QEvent* event) override;
    void scrollContentsBy(int across, int down) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;

private:
    struct Drag : RulerDrag {
        bool onMinimap = false;
        std::optional<Bytes> measuredFrom;
        const Lane* lane = nullptr; ///< Whose blocks a measurement counts.
    };

    /// Of the present result, which must exist.
    [[nodiscard]] const MapFigure& figure();
    /// As it will be at rest.
    [[nodiscard]] ByteAxis ruler();
    void revealRow(std::optional<Rect> row);
    void revealSelection();
    /// The lane at that height of the viewport, or else the selected one, or the first with blocks in view.
    [[nodiscard]] const Lane* laneToMeasure(double y);
    void setMeasured(std::optional<MeasuredRange> measured);
    void zoomToMeasured();
    /// The same point on the bar that tells the measured range, if it is on that.
    [[nodiscard]] std::optional<QPointF> onMeasureBar(QPointF point);
    void jumpTo(ByteRange range);
    void glide(double progress);
    void zoomAbout(double x, double factor);
    [[nodiscard]] ByteRange panned(ByteRange from, double pixels);
    void centreOnMinimap(double x);
    void toggleFold(BufferId first);
    void stepBlock(int step);
    void stepLane(int step);
    void selectByte(const Lane& lane, Bytes offset);

    std::shared_ptr<const Result> m_result; ///< Kept alive for the figure.
    std::optional<MapFigure> m_figure;
    MapOptions m_options{.withLinks = true}; ///< Its zoom is what is drawn, which trails m_zoom during a glide.
    std::optional<ByteRange> m_zoom;
    ByteRange m_glideStart;
    QVariantAnimation* m_glide;
    MapHead m_head;
    MapBody m_body;
    MeasureBar m_measureBar;
    std::optional<Drag> m_drag;
};

} // namespace kvatlas
