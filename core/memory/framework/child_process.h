#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <sys/types.h>
#include <vector>

namespace kvatlas {

/// A program that is spoken to in lines. It ends with this object, or with the thread that made it.
class ChildProcess {
public:
    /// With `mayPrompt` it can ask for a password on the terminal, and is given time to tell a far side that it ends.
    /// Throws DeviceError.
    ChildProcess(std::vector<std::string> command, bool mayPrompt);
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;
    ~ChildProcess() { end(); }

    /// It is written while `nextLine` waits, so a child that does not read blocks nothing.
    void send(std::string_view text) { m_unsent += text; }
    /// Nothing if none came in time, or if the child has gone.
    [[nodiscard]] std::optional<std::string> nextLine(std::chrono::milliseconds wait);
    [[nodiscard]] bool hasGone() const { return m_output < 0; }

    /// Closes its input, and kills it if that is not enough. Returns its wait status, unless it outlasts even that.
    std::optional<int> end() noexcept;
    /// The end of its standard error, on one line.
    [[nodiscard]] std::string lastWords() const;

private:
    /// False if nothing happened in that time.
    bool exchange(std::chrono::milliseconds wait);
    bool reap(std::chrono::milliseconds wait);

    pid_t m_id = 0;
    bool m_leadsGroup;
    int m_input = -1;
    int m_output = -1;
    int m_errors = -1;
    std::optional<int> m_status;
    std::string m_unsent;
    std::string m_unread;
    std::string m_lastErrors;
};

} // namespace kvatlas
