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
        if (!m_isTerminal)
            return;
        const std::string text = progress.total.isZero() ? progress.phase
                                                         : fmt::format("{} {} of {}", progress.phase,
                                                                       toText(progress.done), toText(progress.total));
        m_width = std::max(m_width, text.size());
        std::fprintf(stderr, "%-*s\r", static_cast<int>(m_width), text.c_str());
    }

private:
    bool m_isTerminal = isatty(STDERR_FILENO) != 0;
    std::size_t m_width = 0;
};

} // namespace kvatlas::cli
