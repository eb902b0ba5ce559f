#pragma once

#include "source/launch/site.h"
#include "source/source_hints.h"

// The files and resources that a launch names, and that are not at hand. One that may change the answer stops the
// reading, unless --assume says that it is empty. Both functions throw InputError.
namespace kvatlas {

/// Stops for one that may add flags, and leaves notes on the rest.
void judgeMissingFlags(const Site& site, Scenario& scenario);

/// Stops if a variable, which one of them may set, would change what this model's cache holds or lift a refusal.
void judgeMissingVariables(const Site& site, const Scenario& scenario, const std::string& origin,
                           const SourceHints& hints);

} // namespace kvatlas
