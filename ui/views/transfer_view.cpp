#include "ui/views/transfer_view.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/inspector/descriptor_facts.h"
#include "figure/transfer/move_wording.h"
#include "pipeline/cure/remedy.h"
#include "pipeline/inspect.h"
#include "pipeline/transfer/transfer.h"
#include "report/sheets.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QLabel>
#include <QPushButton>
#include <QScrollBar>
#include <set>

namespace kvatlas {
namespace {

QComboBox* barChoice(QHBoxLayout& bar, const char* name, const QString& title) {
    auto* box = new QComboBox;
    box->setObjectName(name);
    box->setAccessibleName(title);
    box->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    bar.addWidget(plainLabel(title, "hint"));
    bar.addWidget(box);
    return box;
}

} // namespace

TransferView::TransferView(Workspace& workspace)
    : SceneView(workspace, "Transfer"), m_bar(new QWidget(this)), m_measure(pushButton("Measure…", "measure")) {
    auto* layout = new QHBoxLayout(m_bar);
    layout->setContentsMargins(16, 8, 16, 4);
    m_decodeRanks = barChoice(*layout, "decodeTp", "Decode ranks");
    layout->addStretch();
    m_fence = barChoice(*layout, "fence", "Fence");
    layout->addWidget(m_measure);
    m_speeds = new QCheckBox("Copy speeds");
    m_speeds->setObjectName("speeds");
    m_speeds->setToolTip("Show the measured bandwidth by run length");
    layout->addWidget(m_speeds);
    m_speeds->hide();
    for (const Fence fence : {Fence::None, Fence::FirstLayer, Fence::PerLayer, Fence::PerStep}) {
        m_fence->addItem(toQt(nameOf(fence)));
        m_fence->setItemData(m_fence->count() - 1, "A save waits for " + toQt(meaningOf(fence)), Qt::ToolTipRole);
    }
    m_fence->setCurrentIndex(static_cast<int>(Fence::PerLayer));
    m_measure->setToolTip("Allocate both caches, move a request between them, and save it to a block pool");

    connect(m_decodeRanks, &QComboBox::activated, this, &TransferView::chooseDecodeRanks);
    connect(m_fence, &QComboBox::activated, this, &TransferView::chooseFence);
    connect(m_speeds, &QCheckBox::clicked, this, &TransferView::showSpeeds);
    connect(m_measure, &QPushButton::clicked, this, [this] {
        if (shown()->transfer)
            emit measurementWanted(static_cast<Fence>(m_fence->currentIndex()));
    });
    connect(&workspace, &Workspace::resultChanged, this, &TransferView::followResult);
    connect(&workspace, &Workspace::errorChanged, this,
            [this, &workspace] { m_bar->setEnabled(workspace.result() && !workspace.isStale()); });
    if (workspace.result())
        followResult();
}

const std::shared_ptr<const Result>& TransferView::shown() {
    if (m_shown)
        return m_shown;
    m_shown = workspace().result();
    try {
        if (!m_shown->transfer) {
            const ObservedScenario decode = decodeSideOf(basisOf(*m_shown));
            m_shown =
                std::make_shared<const Result>(withTransfer(*m_shown, inspect(decode.scenario, decode.observation)));
        }
    } catch (const InputError& error) {
        m_whyNoTransfer = error.what();
    }
    return m_shown;
}

void TransferView::followResult() {
    const Result& result = *workspace().result();
    m_shown.reset();
    const Count own = result.plan.tensorParallel;
    const Count chosen =
        result.transfer ? result.transfer->decode.plan.tensorParallel : result.scenario.decodeTp.value_or(own);
    m_decodeRanks->clear();
    for (const Count ranks : std::set<Count>{1, 2, 4, 8, 16, own, chosen})
        m_decodeRanks->addItem(toQt(grouped(ranks) + (ranks == own ? ", as prefill" : "")), qulonglong{ranks});
    m_decodeRanks->setCurrentIndex(m_decodeRanks->findData(qulonglong{chosen}));
    const MeasuredMoves* moves = result.transfer && result.transfer->measured ? &*result.transfer->measured : nullptr;
    const Fence fence =
        moves != nullptr && moves->pool ? moves->pool->fence : result.scenario.fence.value_or(Fence::PerLayer);
    m_fence->setCurrentIndex(static_cast<int>(fence));
    m_speeds->setVisible(moves != nullptr);
    if (moves == nullptr)
        return;
    m_speeds->setChecked(moves->device.id != "host"); // The host's own speed says nothing of a server's.
    verticalScrollBar()->setValue(0);
}

void TransferView::chooseFence() {
    Scenario scenario = *workspace().scenario();
    scenario.fence = static_cast<Fence>(m_fence->currentIndex());
    workspace().setScenario(std::move(scenario));
}

void TransferView::showSpeeds(bool isShown) {
    redraw();
    if (isShown && scene().height() > 0)
        verticalScrollBar()->setValue(static_cast<int>(m_speedsTop));
}

void TransferView::chooseDecodeRanks() {
    Scenario scenario = *workspace().scenario();
    const Count ranks = m_decodeRanks->currentData().toULongLong();
    scenario.decodeTp = ranks == workspace().result()->plan.tensorParallel ? std::nullopt : std::optional(ranks);
    workspace().setScenario(std::move(scenario));
}

Scene TransferView::figureOf(double width, bool withCurves) try {
    m_chartBox = {};
    const Result* result = shown().get();
    m_measure->setEnabled(result->transfer && !result->map.views().empty() &&
                          !result->transfer->decode.map.views().empty());
    if (!result->transfer)
        return noticeFigure("No transfer can be planned: " + m_whyNoTransfer, width);
    const TransferReport& report = *result->transfer;
    if (result->map.views().empty() && report.incompatibilities.empty())
        return noticeFigure(whyNoBuffers(*result), width);
    setAccessibleDescription(toQt(transferTitle(*result)));
    Scene figure = transferHead(*result, width);
    const auto add = [&](const Scene& part) { figure.append(part, figure.height()); };
    // The picture of the headline's fault comes first. Without one, whoever chose a fence is asking about the saves.
    const bool areRunsFirst =
        firstFinding(*result, "fragmented-transfer") != nullptr && firstFinding(*result, "stale-blocks") == nullptr;
    for (const bool isRuns : {areRunsFirst, !areRunsFirst})
        add(isRuns ? runsFigure(*result, width) : savesFigure(*result, width));
    add(sharesFigure(*result, width));
    if (report.measured && m_speeds->isChecked()) {
        SpeedFigure speeds = speedFigure(*report.measured, width, withCurves);
        m_speedsTop = figure.height();
        m_chartBox = speeds.chartBox;
        m_chartBox.y += m_speedsTop;
        m_chart = std::move(speeds.chart);
        m_plot.forget();
        add(speeds.scene);
    }
    for (const Note& note : report.notes) {
        if (note.kind == NoteKind::Remark)
            figure.setHeight(figure.paragraph({margin, figure.height() + 8, figure.innerWidth()}, note.text,
                                              {smallFont, Ink::Muted}));
    }
    appendTable(figure, "Moved on real memory", factsTable(moveFacts(report)));
    appendTable(figure, "Descriptors", factsTable(transferFacts(*result)));
    figure.setHeight(figure.height() + margin);
    return figure;
} catch (const InputError& error) {
    m_chartBox = {};
    return noticeFigure(std::string("This transfer cannot be drawn: ") + error.what(), width);
}

Scene TransferView::draw(const Result& /*result*/, double width) {
    return figureOf(width, false);
}

Scene TransferView::wholeScene() {
    return figureOf(viewport()->width(), true);
}

void TransferView::paintEvent(QPaintEvent* event) {
    if (scene().height() > 0 && m_chartBox.width > 0)
        m_plot.paint(*this, m_chartBox, m_chart, workspace().theme());
    SceneView::paintEvent(event);
}

void TransferView::resizeEvent(QResizeEvent* event) {
    placeBar(*m_bar);
    SceneView::resizeEvent(event);
}

} // namespace kvatlas
