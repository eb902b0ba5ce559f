#pragma once

#include "engines/engines.h"
#include "memory/outcome.h"
#include "source/samples.h"

// What the listing commands print with --format json: each an array of objects.
namespace kvatlas {

[[nodiscard]] std::string listingJson(const std::vector<DeviceInfo>& devices);
[[nodiscard]] std::string listingJson(const std::vector<Sample>& samples);
[[nodiscard]] std::string listingJson(const std::vector<Choice>& choices);
[[nodiscard]] std::string listingJson(const std::vector<NamedChange>& changes);

} // namespace kvatlas
