#pragma once

#include <QVariant>
#include <string_view>

namespace kvatlas {

/// The tooltip for a table's column of that title, if it needs one.
[[nodiscard]] QVariant columnHint(std::string_view title);

} // namespace kvatlas
