#pragma once

#include "model/config_file.h"

#include <string>
#include <vector>

// Results are saved and shared. No list of secret names is complete, so of free-form settings only what a plan reads
// is kept.
namespace kvatlas {

/// Serve flags without a connector's unread settings, and without the unread text in other objects.
[[nodiscard]] std::vector<std::string> keptFlags(const std::vector<std::string>& words);

/// A config in which text under a key that no rule reads is hidden. Numbers stay, for the rules of later releases.
[[nodiscard]] ModelConfig keptConfig(ModelConfig config);

} // namespace kvatlas
