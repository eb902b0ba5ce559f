#include "ui/timeline/server_watcher.h"

#include "base/errors.h"

#include <thread>

namespace kvatlas {
namespace {

ServerAddress addressToWatch(const QString& text) {
    const std::string typed = text.trimmed().toStdString();
    if (std::optional<ServerAddress> address = serverAddressOf(typed))
        return std::move(*address);
    throw InputError("give a server's address, such as http://localhost:8000");
}

} // namespace

void ServerWatcher::start(const QString& address) {
    using namespace std::chrono_literals;
    using Clock = std::chrono::steady_clock;
    m_job.cancel();
    m_watch = {};
    m_address.clear();
    m_mistake.clear();
    try {
        const ServerAddress server = addressToWatch(address);
        m_address = server.base;
        m_job.start([this, server](const Job::Line& line) {
            for (const Clock::time_point begun = Clock::now();;) {
                const Clock::time_point next = Clock::now() + 1s;
                const auto seconds = [&] { return std::chrono::duration<double>(Clock::now() - begun).count(); };
                try {
                    ServerState state = pollServer(server);
                    line.deliver([this, state = std::move(state), at = seconds()] { m_watch.add(at, state); });
                } catch (const std::runtime_error& error) {
                    line.deliver(
                        [this, why = std::string(error.what()), at = seconds()] { m_watch.addFault(at, why); });
                }
                line.deliver([this] { emit changed(); });
                // A server that is slow to answer gets a rest too.
                do {
                    std::this_thread::sleep_for(50ms);
                    line.check();
                } while (Clock::now() < next);
            }
        });
    } catch (const InputError& error) {
        m_mistake = error.what();
    }
    emit changed();
}

void ServerWatcher::stop() {
    m_job.cancel();
    emit changed();
}

} // namespace kvatlas
