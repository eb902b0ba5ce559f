#pragma once

#include "pipeline/result.h"

#include <span>

namespace kvatlas {

/// One of the layouts that are compared.
struct NamedLayout {
    std::string name; ///< Empty asks for one that says how it differs from the others.
    std::shared_ptr<const Result> result;
};

inline constexpr std::size_t longestLayoutName = 60;

/// A short name for each, and no two alike. A name that is given stays. The others say what differs, and only as much
/// as tells them apart: the model, the proposal or the engine, the card, then flags.
[[nodiscard]] std::vector<std::string> layoutNames(std::span<const NamedLayout> layouts);

} // namespace kvatlas
