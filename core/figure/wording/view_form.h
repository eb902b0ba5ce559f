#pragma once

#include "map/memory_map.h"

namespace kvatlas {

/// As PyTorch prints them, with "~" on what follows from an estimated budget.
[[nodiscard]] std::string shapeText(const Pool& pool, const View& view);
[[nodiscard]] std::string stridesText(const Pool& pool, const View& view);
/// "bfloat16 (2048, 16, 8, 128), strides (16384, 1024, 128, 1), NHD"
[[nodiscard]] std::string formText(const Pool& pool, const View& view);

/// "block, token, head, element", in the engine's words.
[[nodiscard]] std::string axesText(const Pool& pool, const View& view);

/// Whether the view has no axis for tokens, because each row of its block axis is one.
[[nodiscard]] bool hasTokensForRows(const Pool& pool, const View& view);

} // namespace kvatlas
