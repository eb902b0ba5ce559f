#pragma once

#include "base/release.h"

namespace kvatlas {

/// What one release's model registry holds for an architecture.
struct Registration {
    enum class Loader { None, Own, Transformers };

    Loader loader = Loader::None;
    bool takesPipeline = false;
    bool multimodal = false;
    bool cachesStatePrefixes = false;
    std::optional<Release> removedIn; ///< Set only without a loader, as is the next.
    std::optional<Release> addedIn;
};

/// From resources/architectures.json. Nothing if no release ever had it.
[[nodiscard]] std::optional<Registration> findRegistration(std::string_view architecture, Release release);

} // namespace kvatlas
