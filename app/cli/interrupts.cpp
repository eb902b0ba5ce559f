#include "interrupts.h"

#include <array>
#include <csignal>
#include <poll.h>
#include <string_view>
#include <sys/stat.h>
#include <unistd.h>

namespace kvatlas::cli {
namespace {

/// Nothing is unwound: a driver call may hang, and the system takes host and device memory back anyway.
void endByInterrupt(int number) {
    constexpr std::string_view message = "\nkvatlas: interrupted\n";
    [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
    std::signal(number, SIG_DFL);
    std::raise(number);
}

volatile std::sig_atomic_t isReleased = 0; // NOLINT(*-avoid-non-const-global-variables): all that a handler can reach

void handleInterrupts(void (*handler)(int)) {
    for (const int number : {SIGINT, SIGTERM}) {
        // A shell starts its background jobs with Ctrl+C ignored.
        if (std::signal(number, handler) == SIG_IGN)
            std::signal(number, SIG_IGN);
    }
}

bool canInputSpeak() {
    struct stat input{};
    return isatty(STDIN_FILENO) != 0 ||
           (fstat(STDIN_FILENO, &input) == 0 && (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode)));
}

} // namespace

void handleSignals() {
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    handleInterrupts(endByInterrupt);
}

Release::Release(bool mayReadInput) : m_watchesInput(mayReadInput && canInputSpeak()) {
    std::signal(SIGTTIN, SIG_IGN);
    handleInterrupts([](int /*number*/) { isReleased = 1; });
}

bool Release::comesWithin(std::chrono::milliseconds wait) {
    // What is typed while this is a background job is the shell's.
    const pid_t owner = tcgetpgrp(STDIN_FILENO);
    pollfd input{m_watchesInput && (owner < 0 || owner == getpgrp()) ? STDIN_FILENO : -1, POLLIN, 0};
    std::array<char, 256> line{};
    if (isReleased == 0 && poll(&input, 1, static_cast<int>(wait.count())) > 0 &&
        read(STDIN_FILENO, line.data(), line.size()) >= 0)
        isReleased = 1;
    return isReleased != 0;
}

} // namespace kvatlas::cli
