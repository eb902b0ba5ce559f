#include "ui/worker_client.h"

#include "memory/framework/framework_name.h"
#include "source/shell_words.h"

#include <QCoreApplication>
#include <QProcess>
#include <QStandardPaths>
#include <QTimer>

namespace kvatlas {

using namespace std::chrono_literals;

namespace {

/// Where the request takes a prefix itself; null if the worker must run behind it.
std::string* viaOf(WorkerRequest& request) {
    if (auto* listing = std::get_if<ListDevicesRequest>(&request))
        return listing->frameworks ? &listing->via : nullptr;
    auto& allocation = std::get<AllocateRequest>(request);
    return isFrameworkDevice(allocation.device) ? &allocation.via : nullptr;
}

} // namespace

QString findWorkerProgram() {
    const QString beside = QStandardPaths::findExecutable("kvatlas", {QCoreApplication::applicationDirPath()});
    return beside.isEmpty() ? QStandardPaths::findExecutable("kvatlas") : beside;
}

WorkerClient::WorkerClient(QString program, QObject* parent)
    : QObject(parent), m_program(std::move(program)), m_patience(new QTimer(this)) {
    m_patience->setObjectName("patience");
    m_patience->setSingleShot(true);
    m_patience->setInterval(30s);
    connect(m_patience, &QTimer::timeout, this, &WorkerClient::reportSilence);
}

WorkerClient::~WorkerClient() {
    cancel();
    // A child stuck in a driver outlasts even a kill, and destroying its QProcess would wait for it.
    for (QProcess* child : findChildren<QProcess*>()) {
        child->setParent(QCoreApplication::instance());
        child->kill();
    }
}

void WorkerClient::start(WorkerRequest request, const QString& prefix) {
    cancel();
    QStringList command;
    try {
        for (const std::string& word : splitWords(prefix.toStdString()))
            command += QString::fromStdString(word);
    } catch (const InputError& error) {
        emit failed(QString::fromUtf8(error.what()));
        return;
    }
    if (std::string* via = viaOf(request)) {
        if (!command.empty() && command.back().endsWith("/kvatlas"))
            command.removeLast();
        for (const QString& word : std::exchange(command, {}))
            *via += (via->empty() ? "" : " ") + quoteWord(word.toStdString());
    }
    m_isListing = std::holds_alternative<ListDevicesRequest>(request);
    m_willHold = !m_isListing && std::get<AllocateRequest>(request).hold;
    m_isPrefixed = !command.empty();
    if (!m_isPrefixed && m_program.isEmpty()) {
        emit failed("The program kvatlas, which does the allocating, is neither beside kvatlas-gui nor on PATH.");
        return;
    }
    if (!m_isPrefixed || !command.back().endsWith("/kvatlas"))
        command += m_isPrefixed ? "kvatlas" : m_program;
    command += "worker";
    launch(command, request);
}

void WorkerClient::launch(const QStringList& command, const WorkerRequest& request) {
    auto* child = new QProcess(this);
    m_child = child;
    connect(child, &QProcess::readyReadStandardOutput, this, &WorkerClient::readMessages);
    connect(child, &QProcess::finished, this, &WorkerClient::reportDeath);
    connect(child, &QProcess::errorOccurred, this, [this](QProcess::ProcessError error) {
        if (error == QProcess::FailedToStart)
            fail(QString("Cannot start %1: %2").arg(m_child->program(), m_child->errorString()));
    });
    m_patience->start();
    const auto begin = [this, child, command, line = QByteArray::fromStdString(encodeRequest(request))] {
        if (m_child == child)
            child->start(command.front(), command.mid(1));
        if (m_child == child)
            child->write(line);
    };
    // The last child's memory is not free until it has ended, and this one would be refused for want of it.
    if (m_leaving != nullptr && !m_isListing)
        connect(m_leaving, &QObject::destroyed, child, begin);
    else
        begin();
}

void WorkerClient::cancel() {
    m_patience->stop();
    m_isHolding = false;
    QProcess* child = std::exchange(m_child, nullptr);
    if (child == nullptr)
        return;
    child->disconnect(this);
    if (child->state() == QProcess::NotRunning) {
        if (m_leaving != nullptr)
            m_leaving->disconnect(child); // It was waiting for that one to end.
        child->deleteLater();
        return;
    }
    connect(child, &QProcess::finished, child, &QObject::deleteLater);
    m_leaving = child;
    // Killing ssh would not end the far side, but the end of its input does.
    child->closeWriteChannel();
    QTimer::singleShot(3s, child, &QProcess::kill);
}

void WorkerClient::readMessages() {
    constexpr qint64 longestLine = qint64{256} << 20U;
    if (m_child != nullptr && m_child->bytesAvailable() > longestLine)
        fail(m_child->program() + " does not answer as kvatlas does.");
    while (m_child != nullptr && m_child->canReadLine()) {
        const QByteArray line = m_child->readLine();
        // Login scripts and schedulers print lines of their own.
        if (m_isPrefixed && !line.startsWith('{'))
            continue;
        if (!m_isHolding)
            m_patience->start();
        WorkerMessage message;
        try {
            message = decodeMessage(line.toStdString());
        } catch (const InputError& error) {
            fail(QString("Cannot read the answer of %1: %2").arg(m_child->program(), QString::fromUtf8(error.what())));
            return;
        }
        if (const auto* progress = std::get_if<Progress>(&message)) {
            emit progressed(*progress);
            continue;
        }
        if (m_willHold && std::holds_alternative<Result>(message)) {
            m_patience->stop();
            m_isHolding = true;
        } else if (const auto* failure = std::get_if<WorkerFailure>(&message)) {
            fail(QString::fromStdString(failure->message));
        } else {
            cancel();
        }
        if (const auto* devices = std::get_if<std::vector<DeviceInfo>>(&message))
            emit devicesListed(*devices);
        else if (const auto* result = std::get_if<Result>(&message))
            emit allocated(*result);
    }
}

void WorkerClient::reportSilence() {
    const QString message = QString("The kvatlas worker has said nothing for %1 s; %2 may have hung.")
                                .arg(m_patience->interval() / 1000)
                                .arg(m_isPrefixed ? "the connection or a driver" : "a driver");
    // An allocation may be waiting in a queue, and can be cancelled; a list that is this late will not come.
    if (m_isListing)
        fail(message);
    else
        emit stalled(message);
}

void WorkerClient::reportDeath() {
    readMessages();
    if (m_child == nullptr)
        return;
    const QString how = m_child->exitStatus() == QProcess::CrashExit
                            ? "was killed or crashed"
                            : QString("ended with status %1").arg(m_child->exitCode());
    const QString said = QString::fromUtf8(m_child->readAllStandardError().right(300)).simplified();
    fail(QString("The kvatlas worker %1%2. %3").arg(how, m_isHolding ? "" : " before it answered", said).trimmed());
}

void WorkerClient::fail(const QString& message) {
    const QString loss = m_isHolding ? "The memory is no longer held. " : "";
    cancel();
    emit failed(loss + message);
}

} // namespace kvatlas
