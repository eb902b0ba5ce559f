#pragma once

#include "document/worker_protocol.h"

#include <QObject>

class QProcess;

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

    /// Cancels the one before.
    void start(const WorkerRequest& request);
    /// The child frees its memory and ends; nothing more is heard of it.
    void cancel();
    [[nodiscard]] bool isBusy() const { return m_child != nullptr; }

signals:
    void progressed(const kvatlas::Progress& progress);
    void devicesListed(const std::vector<kvatlas::DeviceInfo>& devices);
    void allocated(const kvatlas::Result& result);
    void failed(const QString& message);

private:
    void readMessages();
    void reportDeath();
    void fail(const QString& message);

    QString m_program;
    QProcess* m_child = nullptr;
};

} // namespace kvatlas
