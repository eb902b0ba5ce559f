#pragma once

#include "map/pool.h"
#include "source/log/log_lines.h"

namespace kvatlas {

/// Why the start failed, and what may help. Nothing if it did not, or if the log ends too early to tell.
[[nodiscard]] std::optional<Refusal> failureInLog(const std::vector<LogLine>& lines);

} // namespace kvatlas
