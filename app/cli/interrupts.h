#pragma once

namespace kvatlas::cli {

/// Ctrl+C and `kill` then say so before they end the process, and a closed pipe or a file size limit is an error that
/// can be reported.
void handleSignals();

} // namespace kvatlas::cli
