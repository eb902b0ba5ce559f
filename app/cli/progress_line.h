#pragma once

#include "base/progress.h"
#include "base/text.h"

#include <algorithm>
#include <cstdio>
#include <fmt/core.h>
#include <unistd.h>

namespace kvatlas::cli {

/// One line on standard error that rewrites itself, when that is a terminal.
class ProgressLine {
public:
    ProgressLine() = default;
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { std::fprintf(stderr, "%*s%s", static_cast<int>(m_width), "", m_width > 0 ? "\r" : ""); }

    void show(const Progress& progress) {
        if (m_isTerminal)
            write(progress.total.isZero()
                      ? progress.phase
                      : fmt::format("{} {} of {}", progress.phase, toText(progress.done), toText(progress.total)));
    }

    /// For work that counts requests. It must not outlive the line.
    [[nodiscard]] auto counter() {
        return [this](std::string_view phase, Count done, Count total) {
            if (m_isTerminal) {
                write(total == 0 ? fmt::format("{}: {}", phase, counted(done, "request"))
                                 : fmt::format("{}: {}%", phase, 100 * done / total));
            }
        };
    }

private:
    void write(const std::string& text) {
        if (text == m_text)
            return;
        m_text = text;
        m_width = std::max(m_width, text.size());
        std::fprintf(stderr, "%-*s\r", static_cast<int>(m_width), text.c_str());
    }

    std::string m_text;
    bool m_isTerminal = isatty(STDERR_FILENO) != 0;
    std::size_t m_width = 0;
};

} // namespace kvatlas::cli
