#pragma once

#include "base/bytes.h"
#include "base/names.h"

#include <string>
#include <vector>

namespace kvatlas {

enum class Platform { Cuda, Rocm, Ascend, Tpu };

constexpr Names<4> namesOf(Platform /*tag*/) {
    return {"cuda", "rocm", "ascend", "tpu"};
}

/// An entry of resources/accelerators.json.
struct Accelerator {
    std::string name;
    std::string title;
    Platform platform = Platform::Cuda;
    Bytes memory;            ///< About what the driver reports, which is less than the name says.
    int capability = 0;      ///< CUDA's, as 90 for 9.0.
    Count batchedTokens = 0; ///< The defaults of `vllm serve`.
    Count sequences = 0;
    bool isVerified = false; ///< The engine's own code has been run as this part, and the answers compared.

    [[nodiscard]] bool hasBFloat16() const { return platform != Platform::Cuda || capability >= 80; }
};

[[nodiscard]] const std::vector<Accelerator>& accelerators();

/// Ignores case. Throws InputError.
[[nodiscard]] const Accelerator& findAccelerator(std::string_view name);

} // namespace kvatlas
