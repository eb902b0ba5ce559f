#pragma once

#include "plan/server_state.h"
#include "source/server/server_address.h"

#include <deque>

// A running server's counters, read again and again.
namespace kvatlas {

/// Reads /metrics alone, once. Throws InputError, also if no answer comes.
[[nodiscard]] ServerState pollServer(const ServerAddress& address);

class ServerWatch {
public:
    /// Older ones are dropped.
    static constexpr std::size_t mostReadings = 86'400;

    struct Reading {
        double seconds = 0; ///< Since the watch began.
        SchedulerUse use;   ///< Over all its schedulers. Its counters are what they gained since the reading before.
        bool isAnswered = false;
        bool isRestart = false; ///< A counter went back, or the pool has another size.
    };

    void add(double seconds, const ServerState& state);
    void addFault(double seconds, std::string why);

    [[nodiscard]] const std::deque<Reading>& readings() const { return m_readings; }
    /// The last answer, if there has been one.
    [[nodiscard]] const std::optional<ServerState>& latest() const { return m_latest; }
    /// Why the last reading has no answer; empty if it has one.
    [[nodiscard]] const std::string& fault() const { return m_fault; }

private:
    void keep(Reading reading);

    std::deque<Reading> m_readings;
    std::optional<ServerState> m_latest;
    std::string m_fault;
};

} // namespace kvatlas
