#pragma once

#include "document/worker_protocol.h"

#include <QObject>

class QProcess;
class QTimer;

namespace kvatlas {

/// `kvatlas`, beside this program or else on PATH; empty if it is in neither place.
[[nodiscard]] QString findWorkerProgram();

/// Puts one request at a time to a `kvatlas worker` child, without ever waiting for it. A request that is not
/// cancelled ends in exactly one of devicesListed, allocated and failed.
class WorkerClient : public QObject {
    Q_OBJECT

public:
    WorkerClient(QString program, QObject* parent);
    ~WorkerClient() override;

    /// Cancels the one before. Behind a prefix such as "ssh gpu-box" it runs the `kvatlas` on that side's PATH, unless
    /// the prefix ends in a path to one.
    void start(const WorkerRequest& request, const QString& prefix = {});
    /// The child frees its memory and ends; nothing more is heard of it.
    void cancel();
    [[nodiscard]] bool isBusy() const { return m_child != nullptr; }

signals:
    void progressed(const kvatlas::Progress& progress);
    void devicesListed(const std::vector<kvatlas::DeviceInfo>& devices);
    void allocated(const kvatlas::Result& result);
    /// An allocation has said nothing for a long while. It goes on until it is cancelled.
    void stalled(const QString& message);
    void failed(const QString& message);

private:
    void readMessages();
    void reportSilence();
    void reportDeath();
    void fail(const QString& message);

    QString m_program;
    QProcess* m_child = nullptr;
    QTimer* m_patience;
    bool m_isListing = false;
    bool m_isPrefixed = false;
};

} // namespace kvatlas
