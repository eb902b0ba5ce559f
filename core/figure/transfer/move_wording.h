#pragma once

#include "figure/wording/wording.h"
#include "pipeline/transfer/transfer_report.h"

namespace kvatlas {

/// "412 µs", "18.3 ms"
[[nodiscard]] std::string secondsText(double seconds);
[[nodiscard]] std::string_view titleOf(CopyMethod method);
/// What a save waits for: "an event for each layer".
[[nodiscard]] std::string_view meaningOf(Fence fence);

/// The copies, the cache update and the block pool; nothing if they were not measured.
[[nodiscard]] std::vector<Fact> moveFacts(const TransferReport& report);

} // namespace kvatlas
