#include "interrupts.h"

#include <csignal>
#include <string_view>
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

} // namespace

void handleSignals() {
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    for (const int number : {SIGINT, SIGTERM}) {
        // A shell starts its background jobs with Ctrl+C ignored.
        if (std::signal(number, endByInterrupt) == SIG_IGN)
            std::signal(number, SIG_IGN);
    }
}

} // namespace kvatlas::cli
