#pragma once

#include "figure/map_figure.h"

#include <QAbstractScrollArea>
#include <memory>

namespace kvatlas {

class Workspace;

class MapView : public QAbstractScrollArea {
    Q_OBJECT

public:
    explicit MapView(Workspace& workspace, QWidget* parent = nullptr);

    /// The stretch of the ruler that is on screen.
    [[nodiscard]] ByteRange visibleBytes() const;
    [[nodiscard]] const MapHead& head() const { return m_head; }
    [[nodiscard]] const MapBody& body() const { return m_body; }
    /// How far down the viewport the body's origin lies.
    [[nodiscard]] double bodyTop() const;

    void zoomToSelection();

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void scrollContentsBy(int across, int down) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    struct Drag {
        QPointF start;
        ByteRange visible;
        int scroll = 0;
        bool onMinimap = false;
        bool moved = false;
    };

    void takeResult();
    void rebuild();
    void revealSelection();
    void setVisibleBytes(ByteRange range);
    void zoomAbout(double x, double factor);
    void pan(ByteRange from, double pixels);
    void centreOnMinimap(double x);
    void toggleFold(BufferId first);
    void stepBlock(int step);
    void stepLane(int step);
    void selectByte(const Lane& lane, Bytes offset);
    [[nodiscard]] Subject subjectAt(QPointF position) const;

    Workspace& m_workspace;
    std::shared_ptr<const Result> m_result; ///< Kept alive for the figure.
    std::optional<MapFigure> m_figure;
    MapOptions m_options;
    MapHead m_head;
    MapBody m_body;
    std::optional<Drag> m_drag;
};

} // namespace kvatlas
