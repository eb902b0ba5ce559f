#pragma once

#include "figure/scene/theme.h"

namespace kvatlas {

/// One sentence on what the ink stands for, which a legend shows on hover; empty if it stands for nothing.
[[nodiscard]] std::string_view meaningOf(Ink ink);

} // namespace kvatlas
