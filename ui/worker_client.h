#pragma once

#include "document/worker_protocol.h"

#include <QObject>
#include <QPointer>

class QProcess;
class QTimer;

namespace kvatlas {

/// `kvatlas`, beside this program or else on PATH; empty if it is in neither place.
[[nodiscard]] QString findWorkerProgram();

/// Puts one request at a time to a `kvatlas worker` child, without ever waiting for it. A request that is not
/// cancelled ends in exactly one of devicesListed, allocated and failed; but memory that is held may be lost
/// after that, which is a failure too.
class WorkerClient : public QObject {
    Q_OBJECT

public:
    WorkerClient(QString program, QObject* parent);
    ~WorkerClient() override;

    /// Cancels the one before. Behind a prefix such as "ssh gpu-box" it runs the `kvatlas` on that side's PATH, unless
    /// the prefix ends in a path to one. For a framework's devices it runs ours, which runs Python behind the prefix. A
    /// prefix is split into words as a shell would, and never expanded.
    void start(WorkerRequest request, const QString& prefix = {});
    /// The child frees its memory and ends; nothing more is heard of it.
    void cancel();
    [[nodiscard]] bool isBusy() const { return m_child != nullptr; }
    [[nodiscard]] bool isHolding() const { return m_isHolding; }

signals:
    void progressed(const kvatlas::Progress& progress);
    void devicesListed(const std::vector<kvatlas::DeviceInfo>& devices);
    void allocated(const kvatlas::Result& result);
    /// An allocation has said nothing for a long while. It goes on until it is cancelled.
    void stalled(const QString& message);
    void failed(const QString& message);

private:
    void launch(const QStringList& command, const WorkerRequest& request);
    void readMessages();
    void reportSilence();
    void reportDeath();
    void fail(const QString& message);

    QString m_program;
    QProcess* m_child = nullptr;
    QPointer<QProcess> m_leaving; ///< The last child that was told to end, until it has.
    QTimer* m_patience;
    bool m_isListing = false;
    bool m_isPrefixed = false;
    bool m_willHold = false;
    bool m_isHolding = false;
};

} // namespace kvatlas
