#include "ui/views/scene_view.h"

#include "base/text.h"
#include "figure/inspector/describe.h"
#include "figure/wording/terms.h"
#include "ui/export/exporter.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QMenu>
#include <QMouseEvent>
#include <QPainter>
#include <QScrollBar>
#include <QToolTip>

namespace kvatlas {

SceneView::SceneView(Workspace& workspace, const QString& name) : m_workspace(workspace) {
    setObjectName(name.toLower());
    setAccessibleName(name);
    setFrameShape(NoFrame);
    setFocusPolicy(Qt::StrongFocus);
    reserveScrollBar(*this);
    verticalScrollBar()->setSingleStep(24);
    viewport()->setMouseTracking(true);
    for (const auto changed :
         {&Workspace::resultChanged, &Workspace::pinnedChanged, &Workspace::selectionChanged, &Workspace::themeChanged})
        connect(&workspace, changed, this, &SceneView::redraw);
    connect(&workspace, &Workspace::opened, this, [this] { verticalScrollBar()->setValue(0); });
}

const Scene& SceneView::scene() {
    if (!m_isCurrent && m_workspace.result()) {
        m_scene = draw(*m_workspace.result(), viewport()->width());
        m_isCurrent = true;
        verticalScrollBar()->setPageStep(viewport()->height());
        verticalScrollBar()->setRange(0, std::max(0, static_cast<int>(m_scene.height()) - viewport()->height()));
        // Being held to a shorter scene may have scrolled it, which a view may answer with redraw().
        return scene();
    }
    return m_scene;
}

QImage SceneView::picture() {
    constexpr double mostPixels = 16000;
    const Scene whole = wholeScene();
    return sceneImage(whole, m_workspace.theme(), std::min(2.0, mostPixels / std::max(1.0, whole.height())));
}

void SceneView::reveal(Rect box) {
    if (scene().height() <= viewport()->height())
        return;
    const double lowest = std::min(box.y, box.bottom() - viewport()->height());
    verticalScrollBar()->setValue(static_cast<int>(std::clamp<double>(verticalScrollBar()->value(), lowest, box.y)));
}

void SceneView::redraw() {
    m_isCurrent = false;
    viewport()->update();
}

void SceneView::placeBar(QWidget& bar) {
    const int height = bar.hasHeightForWidth() ? bar.heightForWidth(viewport()->width()) : bar.sizeHint().height();
    setViewportMargins(0, height, 0, 0);
    bar.setGeometry(0, 0, viewport()->width(), height);
}

QPointF SceneView::toScene(QPointF inViewport) const {
    return inViewport + QPointF(0, verticalScrollBar()->value());
}

Subject SceneView::subjectAt(QPointF point) {
    return scene().subjectAt(point.x(), point.y());
}

std::string SceneView::tooltipAt(QPointF point) {
    return tooltipText(*m_workspace.result(), subjectAt(point));
}

std::string SceneView::hintIn(const Scene& scene, QPointF point) {
    const std::string_view hint = scene.hintAt(point.x(), point.y());
    return hint.empty() ? explainTermAt(scene, point.x(), point.y()) : joined(wrapToColumns(hint, 72), "\n");
}

std::string SceneView::hintAt(QPointF point) {
    return hintIn(scene(), point);
}

Reported SceneView::findingReport() {
    return m_workspace.result();
}

void SceneView::addCopyEntry(QMenu& menu, const QString& title, std::string_view text) {
    menu.addAction(title, [copied = toQt(text)] { QGuiApplication::clipboard()->setText(copied); });
}

void SceneView::addMenuEntries(QMenu& menu, const Subject& subject) {
    const bool isPlaced = subject.finding && m_workspace.result()->review.findings.at(*subject.finding).focus;
    if (isPlaced || subject.buffer || subject.block)
        menu.addAction("Show in the Map", this, [this, subject] { m_workspace.activate(subject); });
}

void SceneView::contextMenuEvent(QContextMenuEvent* event) {
    if (!m_workspace.result()) {
        event->ignore();
        return;
    }
    const Subject pointed = event->reason() == QContextMenuEvent::Mouse ? subjectAt(toScene(event->pos())) : Subject();
    const Subject subject = pointed.isEmpty() || pointed.fold ? m_workspace.selection() : pointed;
    const Result& result = *m_workspace.result();
    QMenu* menu = passingMenu(*this);
    // Its entries are about this result, which a file's reload can replace while it is open.
    connect(&m_workspace, &Workspace::resultChanged, menu, &QMenu::close);
    addMenuEntries(*menu, subject);
    menu->addSeparator();
    if (subject.buffer && subject.offset) {
        addCopyEntry(*menu, "Copy the offset", std::to_string(subject.offset->count()));
        if (const std::optional<Address> base = result.map.buffer(*subject.buffer).address)
            addCopyEntry(*menu, "Copy the address", toText(*base + *subject.offset));
    }
    if (const std::string details = tooltipText(result, subject); !details.empty())
        addCopyEntry(*menu, "Copy the details", details);
    menu->addAction("Copy the picture", this, [this] { QGuiApplication::clipboard()->setImage(picture()); });
    menu->addSeparator();
    if (subject.finding) {
        menu->addAction("Export this finding…", this, [this, rule = result.review.findings.at(*subject.finding).rule] {
            exportFinding(this, findingReport(), rule);
        });
    }
    menu->addAction("Export this view…", this, [this] { exportView(this); });
    QToolTip::hideText();
    menu->popup(event->globalPos());
}

void SceneView::clicked(QPointF point) {
    m_workspace.select(subjectAt(point));
}

void SceneView::paintEvent(QPaintEvent* /*event*/) {
    const Scene& shown = scene();
    QPainter painter(viewport());
    painter.setClipRect(viewport()->rect());
    painter.translate(0, -verticalScrollBar()->value());
    paintScene(painter, shown, m_workspace.theme());
}

void SceneView::resizeEvent(QResizeEvent* /*event*/) {
    redraw();
}

bool SceneView::viewportEvent(QEvent* event) {
    if (event->type() == QEvent::Leave)
        hovered(std::nullopt);
    return QAbstractScrollArea::viewportEvent(event);
}

void SceneView::mouseMoveEvent(QMouseEvent* event) {
    if (!m_workspace.result())
        return;
    const QPointF point = toScene(event->position());
    hovered(point);
    viewport()->setCursor(subjectAt(point).isEmpty() ? Qt::ArrowCursor : Qt::PointingHandCursor);
    const std::string about = tooltipAt(point);
    showTooltip(*viewport(), event->position(), about.empty() ? hintAt(point) : about);
}

void SceneView::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::LeftButton && m_workspace.result())
        clicked(toScene(event->position()));
    else
        event->ignore();
}

void SceneView::mouseDoubleClickEvent(QMouseEvent* event) {
    if (!m_workspace.result())
        return;
    if (const Subject subject = subjectAt(toScene(event->position())); !subject.isEmpty())
        m_workspace.activate(subject);
}

void SceneView::keyPressEvent(QKeyEvent* event) {
    if (m_workspace.result() && keyPressed(*event))
        return;
    const bool isEnter = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
    if (isEnter && !m_workspace.selection().isEmpty())
        m_workspace.activate(Subject(m_workspace.selection()));
    else
        QAbstractScrollArea::keyPressEvent(event);
}

} // namespace kvatlas
