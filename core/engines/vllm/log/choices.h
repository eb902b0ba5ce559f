#pragma once

#include "engines/vllm/log/lines.h"
#include "engines/vllm/version.h"
#include "plan/startup_log.h"

namespace kvatlas::vllm {

/// The NAME of "Using NAME attention backend out of ...", which may be a fork's own. Nothing for any other line.
[[nodiscard]] std::optional<std::string> selectedBackendIn(const LogLine& line);

/// The batch, the attention backend and the layout, each where the log tells of just one.
[[nodiscard]] LoggedChoices readLogChoices(const std::vector<LogLine>& lines, const Version& version);

} // namespace kvatlas::vllm
