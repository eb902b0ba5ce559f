#pragma once

#include "source/launch/deployments/container.h"

#include <span>

// What a container's image is taken to start, since its own entry point cannot be seen.
namespace kvatlas {

/// Null for an image that is only named after an engine, as its router is.
[[nodiscard]] const EngineFamily* familyOfImage(const std::string& image);

/// The engine to which the image hands these words; null if there is none. A guess leaves a note on the container.
[[nodiscard]] const EngineFamily* familyStartedBy(Container& container, std::span<const std::string> words);

/// Of a container in which no launch was found, and which runs these words. Empty if none was to be expected.
[[nodiscard]] std::string whyNoServer(const Container& container, std::span<const std::string> words);

/// Leaves open the flags that a variable holds and the command does not use, as the entry point may add them.
void noteUnusedFlags(Launch& launch, const Environment& environment);

} // namespace kvatlas
