#include "ui/views/capacity_view.h"

#include "base/text.h"
#include "figure/capacity/capacity_wording.h"
#include "figure/charts/cards.h"
#include "report/advice_outline.h"
#include "report/capacity_parts.h"
#include "report/sheets.h"
#include "ui/adviser.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QBoxLayout>
#include <QKeyEvent>
#include <QLabel>
#include <QScopedValueRollback>
#include <QSlider>
#include <QTimer>

namespace kvatlas {
namespace {

constexpr int stopsInDoubling = 8;

} // namespace

CapacityView::CapacityView(Workspace& workspace)
    : SceneView(workspace, "Capacity"),
      m_adviser(Adviser::of(workspace)),
      m_bar(new QWidget(this)),
      m_slider(new QSlider(Qt::Horizontal)),
      m_length(plainLabel("", "requestLengthText")),
      m_commit(new QTimer(this)) {
    m_slider->setObjectName("requestLength");
    m_slider->setAccessibleName("Request length");
    m_slider->setPageStep(stopsInDoubling);
    m_length->setFixedWidth(132);
    m_length->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    auto* layout = new QHBoxLayout(m_bar);
    layout->setContentsMargins(16, 10, 16, 4);
    layout->addWidget(plainLabel("Request length", "hint"));
    layout->addWidget(m_slider, 1);
    layout->addWidget(m_length);

    m_commit->setSingleShot(true);
    m_commit->setInterval(250);
    connect(m_commit, &QTimer::timeout, this, &CapacityView::commitLength);
    connect(m_slider, &QSlider::sliderReleased, this, &CapacityView::commitLength);
    connect(m_slider, &QSlider::valueChanged, this, [this] {
        showLength();
        m_commit->start();
    });
    connect(&workspace, &Workspace::resultChanged, this, &CapacityView::followResult);
    connect(&workspace, &Workspace::pinnedChanged, this, &CapacityView::redrawChart);
    connect(&workspace, &Workspace::themeChanged, this, &CapacityView::redrawChart);
    connect(&m_adviser, &Adviser::changed, this, &CapacityView::redrawChart);
    if (workspace.result())
        followResult();
}

Count CapacityView::shownLength() const {
    return m_stops.empty() ? 0 : m_stops.at(static_cast<std::size_t>(m_slider->value()));
}

void CapacityView::followResult() {
    const Result& result = *workspace().result();
    const bool hasCapacity = !whyNoCapacity(result);
    m_commit->stop();
    m_stops = hasCapacity ? lengthStops(result, stopsInDoubling) : std::vector<Count>();
    const QSignalBlocker quiet(m_slider);
    m_slider->setRange(0, std::max(static_cast<int>(m_stops.size()) - 1, 0));
    m_slider->setValue(static_cast<int>(std::ranges::find(m_stops, result.map.pool().requestLength) - m_stops.begin()));
    m_slider->setEnabled(hasCapacity);
    // The curves of the last advice stay only if the slider made this result, as then they have not moved.
    if (!m_isCommitting)
        m_alternatives.clear();
    showLength();
    redrawChart();
}

void CapacityView::showLength() {
    m_length->setText(m_stops.empty() ? "" : toQt(counted(shownLength(), "token")));
    redraw();
}

void CapacityView::commitLength() {
    if (m_slider->isSliderDown() || m_stops.empty() || workspace().isStale() ||
        shownLength() == workspace().result()->map.pool().requestLength)
        return;
    Scenario scenario = *workspace().scenario();
    scenario.requestLength = shownLength() == m_stops.back() ? std::nullopt : std::optional(shownLength());
    const QScopedValueRollback committing(m_isCommitting, true);
    workspace().setScenario(std::move(scenario));
}

void CapacityView::redrawChart() {
    m_chart.reset();
    m_plot.forget();
    redraw();
}

const LineChart& CapacityView::chart() {
    if (m_chart)
        return *m_chart;
    const Result& result = *workspace().result();
    m_tables = Scene(viewport()->width());
    if (const Advice* advice = m_adviser.advice()) {
        m_alternatives = alternativesOf(*advice);
        if (advice->layouts.size() > 1)
            appendTable(m_tables, layoutsTitle(*advice), layoutsTable(*advice));
    }
    appendTable(m_tables, "Offloaded to the host", factsTable(hostFacts(result)));
    std::vector<Alternative> shown = m_alternatives;
    for (const NamedLayout& pin : workspace().pinsOfThisModel()) {
        if (!whyNoCapacity(*pin.result))
            shown.insert(shown.begin(), {pin.name + ", pinned", pin.result, true});
    }
    return m_chart.emplace(capacityChart(result, shown));
}

Scene CapacityView::figureOf(const Result& result, double width, bool withCurves) {
    if (const std::optional<std::string_view> reason = whyNoCapacity(result)) {
        m_chartBox = {};
        return noticeFigure(*reason, width);
    }
    const Count length = shownLength();
    const double height = std::clamp(viewport()->height() - 130, 300, 560);
    CapacityFigure figure = capacityFigure(result, chart(), {width, length, height, withCurves});
    m_chartBox = figure.chartBox;
    appendTable(figure.scene, "What one request takes from the pool", costTable(result.map.pool(), length));
    figure.scene.append(m_tables, figure.scene.height());
    figure.scene.setHeight(figure.scene.height() + margin);
    setAccessibleDescription(toQt(capacityHeadline(result, length)));
    return std::move(figure.scene);
}

Scene CapacityView::draw(const Result& result, double width) {
    return figureOf(result, width, false);
}

Scene CapacityView::wholeScene() {
    return figureOf(*workspace().result(), viewport()->width(), true);
}

std::string CapacityView::tooltipAt(QPointF point) {
    // The usual tooltip gives the ledger's sizes, which are for the result's length and not the slider's.
    const std::optional<Category> category = subjectAt(point).category;
    return category ? std::string(titleOf(*category)) + "\n" + std::string(meaningOf(*category)) : "";
}

bool CapacityView::keyPressed(const QKeyEvent& event) {
    const bool isStep = event.key() == Qt::Key_Left || event.key() == Qt::Key_Right;
    if (isStep)
        m_slider->setValue(m_slider->value() + (event.key() == Qt::Key_Left ? -1 : 1));
    return isStep;
}

void CapacityView::paintEvent(QPaintEvent* event) {
    if (workspace().result() && scene().height() > 0 && m_chartBox.width > 0)
        m_plot.paint(*this, m_chartBox, chart(), workspace().theme());
    SceneView::paintEvent(event);
}

void CapacityView::resizeEvent(QResizeEvent* event) {
    placeBar(*m_bar);
    redrawChart();
    SceneView::resizeEvent(event);
}

} // namespace kvatlas
