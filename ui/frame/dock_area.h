#pragma once

#include <QMainWindow>
#include <QMap>

class QDockWidget;

namespace kvatlas {

/// A pane's title is its widget's accessible name, and its dock's name is the widget's with "Dock" after it.
struct DockSpec {
    QWidget* widget = nullptr;
    Qt::DockWidgetArea area = Qt::RightDockWidgetArea;
    int size = 310; ///< Its width, or at the bottom its height.
    bool startsOpen = false;
    /// It opens and closes with what it shows, so it is not remembered as open and Reset layout leaves it open.
    bool followsContent = false;
    QWidget* tools = nullptr; ///< Stands in the title bar, in place of the title.
};

/// Panes around a centre, which can be moved, floated and closed. Where one has too little room, others make way for
/// it until it closes.
class DockArea : public QMainWindow {
    Q_OBJECT

public:
    explicit DockArea(QWidget* centre);

    void add(const DockSpec& spec);
    /// These take the name of the pane's widget.
    [[nodiscard]] bool isOpen(const QString& name) const;
    void setOpen(const QString& name, bool isOpen);
    /// Opens it, unless another pane would have to make way.
    void offer(const QString& name);

    void reset();
    [[nodiscard]] QVariantMap arrangement() const;
    /// One that it cannot read changes nothing.
    void arrange(const QVariantMap& arrangement);
    QMenu* createPopupMenu() override { return nullptr; }

signals:
    void changed();

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    struct Dock {
        DockSpec spec;
        QDockWidget* dock = nullptr;
    };

    [[nodiscard]] QWidget* makeTitleBar(const Dock& pane);
    [[nodiscard]] const Dock& dockOf(const QString& name) const;
    [[nodiscard]] QStringList inTheWayOf(const Dock& pane) const;
    /// Brings back the panes that made way for one that has since been moved.
    void refillBehind(const QString& moved);
    void giveSize(const Dock& pane);

    QMap<QString, Dock> m_docks;
    QStringList m_order;
    QMap<QString, QString> m_displacedBy;
    QList<QDockWidget*> m_awayFloating; ///< Hidden while another source is shown.
};

} // namespace kvatlas
