#pragma once

#include "source/server/server_watch.h"
#include "ui/job.h"

namespace kvatlas {

/// Reads a server's counters each second, on another thread, whether it answers or not.
class ServerWatcher : public QObject {
    Q_OBJECT

public:
    /// Forgets what it has read. A text that is no address gives a mistake().
    void start(const QString& address);
    void stop();

    [[nodiscard]] bool isWatching() const { return m_job.isRunning(); }
    /// Empty until it has been started.
    [[nodiscard]] const std::string& address() const { return m_address; }
    [[nodiscard]] const std::string& mistake() const { return m_mistake; }
    [[nodiscard]] const ServerWatch& watch() const { return m_watch; }

signals:
    void changed();

private:
    Job m_job;
    ServerWatch m_watch;
    std::string m_address;
    std::string m_mistake;
};

} // namespace kvatlas
