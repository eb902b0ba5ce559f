#pragma once

#include "ui/workspace.h"

#include <QElapsedTimer>

class QStackedWidget;
class QTimer;

namespace kvatlas {

class MapView;

/// Back and forward through results, views and zooms. A run of keystrokes or of wheel turns is one step.
class History : public QObject {
    Q_OBJECT

public:
    History(Workspace& workspace, QStackedWidget& views, MapView& map, QObject* parent);

    [[nodiscard]] bool canGoBack() const;
    [[nodiscard]] bool canGoForward() const { return m_now + 1 < m_places.size(); }
    void back();
    void forward();

signals:
    void changed();

private:
    struct Place {
        Workspace::State state;
        int view = 0;
        std::optional<ByteRange> zoom;
    };
    enum class Step { Jump, Typing, Zooming };

    void record();
    void visit(std::size_t index);

    Workspace& m_workspace;
    QStackedWidget& m_views;
    MapView& m_map;
    QTimer* m_soon; ///< One click can change the selection, the view and the zoom, so they are noted together.
    std::vector<Place> m_places;
    std::size_t m_now = 0;
    Step m_lastStep = Step::Jump;
    bool m_isJump = false;
    QElapsedTimer m_sinceStep;
};

} // namespace kvatlas
