#pragma once

#include "ui/panels/allocate_dialog.h"

#include <QFrame>

class QLabel;
class QProgressBar;
class QPushButton;

namespace kvatlas {

class Preferences;
class WorkerClient;
class Workspace;

/// Runs an allocation, and shows its progress beside a button that cancels it; then what is held, if anything, beside
/// one that releases it. Hidden otherwise.
class AllocationBar : public QFrame {
    Q_OBJECT

public:
    AllocationBar(Workspace& workspace, QString workerProgram, Preferences& preferences);

    /// Opens the dialog that starts one. With a fence, the result's transfer is measured.
    void chooseDevice(const Result& result, std::optional<Fence> fence = std::nullopt);

    /// Whether memory is held, or being allocated.
    [[nodiscard]] bool isBusy() const;
    /// Frees it at once.
    void release();

signals:
    void busyChanged();
    void ended(const QString& message);
    void failed(const QString& message);

protected:
    bool event(QEvent* event) override;

private:
    /// Has the pickers show the card and the engine that are planned for. False if the user declines.
    bool planFor(const DeviceInfo& device);
    void start(const AllocateRequest& request, const QString& prefix);
    void showProgress(const Progress& progress);
    void showResult(const Result& result);
    void showAsHolding(bool isHolding);
    void cancel(const QString& message);

    Workspace& m_workspace;
    Preferences& m_preferences;
    QString m_workerProgram;
    WorkerClient* m_worker;
    QLabel* m_phase;
    QProgressBar* m_progress;
    QLabel* m_measured;
    QPushButton* m_stop;
    HeldMemory m_target; ///< Where the worker allocates, and once it has, how much.
};

} // namespace kvatlas
