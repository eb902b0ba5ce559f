#include "memory/framework/child_process.h"

#include "base/errors.h"

#include <array>
#include <csignal>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sstream>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <system_error>
#include <unistd.h>
#include <utility>

namespace kvatlas {
namespace {

using namespace std::chrono_literals;

void closeEnd(int& end) {
    if (end >= 0)
        close(std::exchange(end, -1));
}

struct ChildPipe {
    ChildPipe() {
        if (pipe2(ends.data(), O_CLOEXEC) != 0)
            throw DeviceError("cannot make a pipe: " + std::generic_category().message(errno));
    }
    ChildPipe(const ChildPipe&) = delete;
    ChildPipe& operator=(const ChildPipe&) = delete;
    ~ChildPipe() {
        closeEnd(ends[0]);
        closeEnd(ends[1]);
    }

    int take(std::size_t end) {
        fcntl(ends.at(end), F_SETFL, O_NONBLOCK);
        return std::exchange(ends.at(end), -1);
    }

    std::array<int, 2> ends{};
};

bool hasTerminal() {
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    const bool isOpen = terminal >= 0;
    closeEnd(terminal);
    return isOpen;
}

void readInto(std::string& text, int& end) {
    std::array<char, 65536> bytes{};
    const ssize_t count = read(end, bytes.data(), bytes.size());
    if (count > 0)
        text.append(bytes.data(), static_cast<std::size_t>(count));
    else if (count == 0 || (errno != EAGAIN && errno != EINTR))
        closeEnd(end);
}

} // namespace

// Only the terminal's own process group may prompt there. In a group of its own, its children can be killed with it.
ChildProcess::ChildProcess(std::vector<std::string> command, bool mayPrompt)
    : m_leadsGroup(!mayPrompt || !hasTerminal()) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& word : command)
        arguments.push_back(word.data());
    arguments.push_back(nullptr);
    std::array<ChildPipe, 3> streams;
    ChildPipe failure;

    m_id = fork(); // posix_spawn cannot ask for a signal at the parent's death.
    if (m_id == 0) {
        prctl(PR_SET_PDEATHSIG, mayPrompt ? SIGTERM : SIGKILL);
        if (m_leadsGroup)
            setpgid(0, 0);
        std::signal(SIGPIPE, SIG_DFL);
        dup2(streams[0].ends[0], STDIN_FILENO);
        dup2(streams[1].ends[1], STDOUT_FILENO);
        dup2(streams[2].ends[1], STDERR_FILENO);
        execvp(arguments.front(), arguments.data());
        const int error = errno;
        _exit(write(failure.ends[1], &error, sizeof error) > 0 ? 127 : 126);
    }
    int error = errno;
    closeEnd(failure.ends[1]);
    if (m_id < 0 || read(failure.ends[0], &error, sizeof error) > 0) {
        if (m_id > 0)
            waitpid(m_id, nullptr, 0);
        throw DeviceError(fmt::format("cannot run '{}': {}", command.front(), std::generic_category().message(error)));
    }
    m_input = streams[0].take(1);
    m_output = streams[1].take(0);
    m_errors = streams[2].take(0);
}

bool ChildProcess::exchange(std::chrono::milliseconds wait) {
    std::array<pollfd, 3> ends = {
        {{m_unsent.empty() ? -1 : m_input, POLLOUT, 0}, {m_output, POLLIN, 0}, {m_errors, POLLIN, 0}}};
    if (poll(ends.data(), ends.size(), static_cast<int>(wait.count())) <= 0)
        return false;
    if (ends[0].revents != 0) {
        const ssize_t count = write(m_input, m_unsent.data(), m_unsent.size());
        if (count > 0)
            m_unsent.erase(0, static_cast<std::size_t>(count));
        else if (errno != EAGAIN && errno != EINTR)
            closeEnd(m_input);
    }
    if (ends[1].revents != 0)
        readInto(m_unread, m_output);
    if (ends[2].revents != 0) {
        constexpr std::size_t kept = 400;
        readInto(m_lastErrors, m_errors);
        if (m_lastErrors.size() > kept)
            m_lastErrors.replace(0, m_lastErrors.size() - kept + 3, "...");
    }
    return true;
}

std::optional<std::string> ChildProcess::nextLine(std::chrono::milliseconds wait) {
    constexpr std::size_t longestLine = std::size_t{64} << 20U;
    const auto deadline = std::chrono::steady_clock::now() + wait;
    for (std::size_t searched = 0; std::chrono::steady_clock::now() < deadline;) {
        if (const std::size_t end = m_unread.find('\n', searched); end != std::string::npos) {
            std::string line = m_unread.substr(0, end);
            m_unread.erase(0, end + 1);
            return line;
        }
        if (m_unread.size() > longestLine)
            m_unread.clear();
        searched = m_unread.size();
        if (hasGone())
            break;
        exchange(50ms);
    }
    return std::nullopt;
}

bool ChildProcess::reap(std::chrono::milliseconds wait) {
    const auto deadline = std::chrono::steady_clock::now() + wait;
    while (std::chrono::steady_clock::now() < deadline) {
        if (int status = 0; waitpid(m_id, &status, WNOHANG) != 0) {
            m_status = status;
            return true;
        }
        exchange(5ms);
        m_unread.clear();
    }
    return false;
}

std::optional<int> ChildProcess::end() noexcept {
    if (m_id == 0)
        return m_status;
    closeEnd(m_input);
    const pid_t target = m_leadsGroup ? -m_id : m_id;
    if (!reap(3s)) {
        kill(target, SIGTERM);
        if (!reap(1s)) {
            kill(target, SIGKILL);
            reap(10s); // A large cache takes seconds to give back.
        }
    }
    m_id = 0;
    closeEnd(m_output);
    for (int reads = 0; reads < 4 && exchange(0ms); ++reads) {
    }
    closeEnd(m_errors);
    return m_status;
}

std::string ChildProcess::lastWords() const {
    std::istringstream words(m_lastErrors);
    std::string line;
    for (std::string word; words >> word;)
        line += (line.empty() ? "" : " ") + word;
    return line;
}

} // namespace kvatlas
