#pragma once

#include "base/bytes.h"

#include <optional>
#include <string_view>

namespace kvatlas {

/// What nvidia-smi shows as free on the card or MIG instance of this UUID, given without its "GPU-" or "MIG-".
/// Nothing if the driver's management library is missing, as in some containers, or will not tell.
[[nodiscard]] std::optional<Bytes> freeByNvml(std::string_view uuid);

} // namespace kvatlas
