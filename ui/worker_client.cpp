#include "ui/worker_client.h"

#include <QCoreApplication>
#include <QProcess>
#include <QStandardPaths>
#include <QTimer>

namespace kvatlas {

using namespace std::chrono_literals;

QString findWorkerProgram() {
    const QString beside = QStandardPaths::findExecutable("kvatlas", {QCoreApplication::applicationDirPath()});
    return beside.isEmpty() ? QStandardPaths::findExecutable("kvatlas") : beside;
}

WorkerClient::WorkerClient(QString program, QObject* parent) : QObject(parent), m_program(std::move(program)) {}

WorkerClient::~WorkerClient() {
    for (QProcess* child : findChildren<QProcess*>()) {
        child->disconnect();
        child->kill();
        child->waitForFinished();
    }
}

void WorkerClient::start(const WorkerRequest& request) {
    cancel();
    if (m_program.isEmpty()) {
        emit failed("The program kvatlas, which does the allocating, is neither beside kvatlas-gui nor on PATH.");
        return;
    }
    auto* child = new QProcess(this);
    m_child = child;
    connect(child, &QProcess::readyReadStandardOutput, this, &WorkerClient::readMessages);
    connect(child, &QProcess::finished, this, &WorkerClient::reportDeath);
    connect(child, &QProcess::errorOccurred, this, [this](QProcess::ProcessError error) {
        if (error == QProcess::FailedToStart)
            fail(QString("Cannot start %1: %2").arg(m_program, m_child->errorString()));
    });
    // Allocating can take as long as it likes, since it can be cancelled; a list that is this late will not come.
    if (std::holds_alternative<ListDevicesRequest>(request)) {
        QTimer::singleShot(30s, child, [this, child] {
            if (m_child == child)
                fail("kvatlas did not list its devices within 30 seconds; a driver may have hung.");
        });
    }
    child->start(m_program, {"worker"});
    if (m_child == child)
        child->write(QByteArray::fromStdString(encodeRequest(request)));
}

void WorkerClient::cancel() {
    QProcess* child = std::exchange(m_child, nullptr);
    if (child == nullptr)
        return;
    child->disconnect(this);
    if (child->state() == QProcess::NotRunning) {
        child->deleteLater();
        return;
    }
    connect(child, &QProcess::finished, child, &QObject::deleteLater);
    child->closeWriteChannel();
    QTimer::singleShot(3s, child, &QProcess::kill);
}

void WorkerClient::readMessages() {
    while (m_child != nullptr && m_child->canReadLine()) {
        WorkerMessage message;
        try {
            message = decodeMessage(m_child->readLine().toStdString());
        } catch (const InputError& error) {
            fail(QString("Cannot read the answer of %1: %2").arg(m_program, QString::fromUtf8(error.what())));
            return;
        }
        if (const auto* progress = std::get_if<Progress>(&message)) {
            emit progressed(*progress);
            continue;
        }
        cancel();
        if (const auto* devices = std::get_if<std::vector<DeviceInfo>>(&message))
            emit devicesListed(*devices);
        else if (const auto* result = std::get_if<Result>(&message))
            emit allocated(*result);
        else
            emit failed(QString::fromStdString(std::get<WorkerFailure>(message).message));
    }
}

void WorkerClient::reportDeath() {
    readMessages();
    if (m_child == nullptr)
        return;
    const QString how = m_child->exitStatus() == QProcess::CrashExit
                            ? "was killed or crashed"
                            : QString("ended with status %1").arg(m_child->exitCode());
    const QString said = QString::fromUtf8(m_child->readAllStandardError().right(300)).simplified();
    fail(QString("The kvatlas worker %1 before it answered. %2").arg(how, said).trimmed());
}

void WorkerClient::fail(const QString& message) {
    cancel();
    emit failed(message);
}

} // namespace kvatlas
