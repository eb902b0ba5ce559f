#pragma once

#include "engine/scenario.h"

namespace kvatlas {

/// What one change between two releases does to one deployment.
struct RuleEffect {
    std::string rule;    ///< "batches-in-flight"
    std::string release; ///< The first that has it: "0.26.0".
    std::string description;
    std::vector<std::string> changes; ///< "block size 16 → 64"
    bool touchesOnlyLog = false;
};

/// Plans the scenario again after each rule that lies between its engine and `otherEngine`, and lists those that made
/// a difference, in that order. Empty unless the two are releases of one engine.
[[nodiscard]] std::vector<RuleEffect> ruleEffects(const Scenario& scenario, std::string_view otherEngine);

} // namespace kvatlas
