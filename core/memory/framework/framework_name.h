#pragma once

#include <string_view>

namespace kvatlas {

/// Whether the id names a device that is reached through PyTorch or JAX, such as "torch:npu:1" or "jax".
[[nodiscard]] constexpr bool isFrameworkDevice(std::string_view id) {
    const std::string_view framework = id.substr(0, id.find(':'));
    return framework == "torch" || framework == "jax";
}

} // namespace kvatlas
