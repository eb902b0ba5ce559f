#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kvatlas::cli {

/// Has kvatlas-gui draw a saved result, since this program links no Qt. Throws OutputError.
[[nodiscard]] std::string renderWithGui(std::string_view format, std::string_view savedResult,
                                        const std::vector<std::string>& options);

} // namespace kvatlas::cli
