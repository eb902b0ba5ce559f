#pragma once

#include "figure/scene/scene.h"
#include "pipeline/result.h"
#include "report/formats.h"

#include <QAbstractScrollArea>

class QMenu;

namespace kvatlas {

class Workspace;

/// A scrolling figure of the present result. A click selects a mark's subject and a double click activates it.
/// Points are in the scene's pixels.
class SceneView : public QAbstractScrollArea {
    Q_OBJECT

public:
    SceneView(Workspace& workspace, const QString& name);

    /// Drawn when it is asked for, so a hidden view costs nothing.
    [[nodiscard]] const Scene& scene();
    /// The whole figure, for the clipboard.
    [[nodiscard]] QImage picture();
    /// The same for a file.
    [[nodiscard]] Scene exported() { return wholeScene(); }
    /// Scrolls as little as it takes to show the box.
    void reveal(Rect box);
    /// Whether it shows an Apply, for an edit that suits the present inputs.
    [[nodiscard]] virtual bool canApply() const { return false; }
    /// Makes that edit.
    virtual void apply() {}

protected:
    /// Called anew after a change of width, result, pinned result, selection or theme, and after redraw().
    [[nodiscard]] virtual Scene draw(const Result& result, double width) = 0;
    [[nodiscard]] virtual Subject subjectAt(QPointF point);
    [[nodiscard]] virtual std::string tooltipAt(QPointF point);
    /// The pointer moved, or left.
    virtual void hovered(std::optional<QPointF> /*point*/) {}
    /// Selects the subject there.
    virtual void clicked(QPointF point);
    /// Returns whether it used the key. Otherwise Enter activates the selection, and the rest scroll.
    virtual bool keyPressed(const QKeyEvent& /*event*/) { return false; }
    /// What picture() shows.
    [[nodiscard]] virtual Scene wholeScene() { return scene(); }
    /// The whole of a label that is cut short there, or what a legend's entry or a term means.
    [[nodiscard]] virtual std::string hintAt(QPointF point);
    /// Adds the context menu's first entries, for the subject under the pointer, or else the selection.
    virtual void addMenuEntries(QMenu& menu, const Subject& subject);
    /// What the page on one of this view's findings is made from.
    [[nodiscard]] virtual Reported findingReport();

    /// An entry that puts the text on the clipboard.
    static void addCopyEntry(QMenu& menu, const QString& title, std::string_view text);
    [[nodiscard]] static std::string hintIn(const Scene& scene, QPointF point);
    void redraw();
    /// Keeps a row of controls above the figure. Call it when the view is resized.
    void placeBar(QWidget& bar);
    [[nodiscard]] Workspace& workspace() const { return m_workspace; }
    [[nodiscard]] QPointF toScene(QPointF inViewport) const;

    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    bool viewportEvent(QEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    Workspace& m_workspace;
    Scene m_scene;
    bool m_isCurrent = false;
};

} // namespace kvatlas
