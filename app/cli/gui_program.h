#pragma once

#include <string>
#include <string_view>

namespace kvatlas::cli {

/// Has kvatlas-gui draw a saved result, since this program links no Qt. Throws OutputError.
[[nodiscard]] std::string renderWithGui(std::string_view format, std::string_view savedResult);

} // namespace kvatlas::cli
