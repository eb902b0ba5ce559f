#include "ui/panels/allocation_bar.h"

#include "base/text.h"
#include "source/device_names.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/worker_client.h"
#include "ui/workspace.h"

#include <QBoxLayout>
#include <QEvent>
#include <QLabel>
#include <QProgressBar>
#include <QPushButton>

namespace kvatlas {

namespace {

constexpr int progressSteps = 1000;

QString placeTextOf(const HeldMemory& target) {
    const QString prefix = clippedText(target.prefix, 240);
    return toQt(target.device) + (prefix.isEmpty() ? "" : ", behind " + prefix);
}

QString heldTextOf(const AllocationRecord& record) {
    return toQt("Free memory fell by " + toText(record.measuredDrop) + ", against " + toText(record.predictedDrop) +
                " predicted.");
}

} // namespace

AllocationBar::AllocationBar(Workspace& workspace, QString workerProgram, Preferences& preferences)
    : m_workspace(workspace),
      m_preferences(preferences),
      m_workerProgram(std::move(workerProgram)),
      m_worker(new WorkerClient(m_workerProgram, this)),
      m_phase(plainLabel("", "phase")),
      m_progress(new QProgressBar),
      m_measured(elidedLabel("held")),
      m_stop(pushButton("Cancel", "cancel")) {
    setObjectName("allocationBar");
    m_phase->setMinimumWidth(280);
    m_progress->setTextVisible(false);
    m_progress->setAccessibleName("Allocation progress");
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(16, 6, 16, 6);
    layout->setSpacing(16);
    layout->addWidget(m_phase);
    layout->addWidget(m_progress, 1);
    layout->addWidget(m_measured, 1);
    layout->addWidget(m_stop);
    hide();

    connect(m_stop, &QPushButton::clicked, this, &AllocationBar::release);
    connect(&workspace, &Workspace::scenarioChanged, this, [this] {
        if (!m_worker->isHolding())
            cancel("Allocation cancelled, since its inputs changed.");
    });
    connect(m_worker, &WorkerClient::progressed, this, &AllocationBar::showProgress);
    connect(m_worker, &WorkerClient::allocated, this, &AllocationBar::showResult);
    connect(m_worker, &WorkerClient::stalled, m_phase, &QLabel::setText);
    connect(m_worker, &WorkerClient::failed, this, [this](const QString& message) {
        hide();
        emit failed(message);
    });
}

void AllocationBar::chooseDevice(const Result& result, std::optional<Fence> fence) {
    const std::optional<HeldMemory> held = m_worker->isHolding() ? std::optional(m_target) : std::nullopt;
    auto* dialog =
        new AllocateDialog(result, *m_workspace.scenario(), fence, held, m_workerProgram, m_preferences, window());
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    connect(dialog, &QDialog::accepted, this, [this, dialog] {
        if (planFor(dialog->device()))
            start(dialog->request(), dialog->prefix());
    });
    connect(dialog, &QDialog::finished, window(), &QWidget::activateWindow);
    dialog->open();
}

bool AllocationBar::planFor(const DeviceInfo& device) {
    const Scenario attached = onAttachedCard({*m_workspace.scenario(), m_workspace.observation()}, device).scenario;
    if (setupOf(attached) == setupOf(*m_workspace.scenario()))
        return true;
    m_workspace.setScenario(attached);
    return attached.deviceGib == m_workspace.scenario()->deviceGib && attached.engine == m_workspace.scenario()->engine;
}

void AllocationBar::start(const AllocateRequest& request, const QString& prefix) {
    m_target = {.device = request.device, .prefix = prefix};
    m_phase->setText("Starting on " + placeTextOf(m_target));
    m_progress->setRange(0, 0);
    showAsHolding(false);
    show();
    m_worker->start(request, prefix);
}

void AllocationBar::showProgress(const Progress& progress) {
    // While a framework loads, there is nothing to count.
    const bool hasSize = !progress.total.isZero();
    m_phase->setText(
        toQt(progress.phase + (hasSize ? ": " + toText(progress.done) + " of " + toText(progress.total) : "…")));
    m_progress->setRange(0, hasSize ? progressSteps : 0);
    if (hasSize)
        m_progress->setValue(
            static_cast<int>(progressSteps * std::min(1.0, progress.done.toDouble() / progress.total.toDouble())));
}

void AllocationBar::showResult(const Result& result) {
    m_target.size = result.map.allocatedBytes();
    const QString size = toQt(toText(m_target.size));
    if (m_worker->isHolding()) {
        m_phase->setText("Holding " + size + " on " + placeTextOf(m_target));
        m_measured->setText(result.allocation ? heldTextOf(*result.allocation) : "");
        showAsHolding(true);
    } else {
        hide();
        emit ended(result.transfer ? "Measured the moves, and freed the memory again."
                                   : "Allocated " + size + ", and freed it again.");
    }
    // A framework may tell its device's name and size only once it has opened it.
    if (!result.allocation || planFor(result.allocation->device))
        m_workspace.showAllocation(result);
}

void AllocationBar::showAsHolding(bool isHolding) {
    m_progress->setVisible(!isHolding);
    m_measured->setVisible(isHolding);
    m_stop->setText(isHolding ? "Release" : "Cancel");
    setStyleFlag(*this, "holding", isHolding);
    setStyleFlag(*m_phase, "holding", isHolding);
}

bool AllocationBar::event(QEvent* event) {
    if (event->type() == QEvent::ShowToParent || event->type() == QEvent::HideToParent)
        emit busyChanged();
    return QFrame::event(event);
}

bool AllocationBar::isBusy() const {
    return !isHidden();
}

void AllocationBar::release() {
    cancel(m_worker->isHolding() ? toQt("Released " + toText(m_target.size) + ".") : "Allocation cancelled.");
}

void AllocationBar::cancel(const QString& message) {
    if (!m_worker->isBusy())
        return;
    m_worker->cancel();
    hide();
    emit ended(message);
}

} // namespace kvatlas
