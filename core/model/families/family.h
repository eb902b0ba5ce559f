#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace kvatlas {

/// Entries that only others build on start with this, so that no config can name one.
inline constexpr char abstractMark = '@';

/// The entry for one model type, merged over the entries that it is `like`. Null if there is none. The entries of
/// `userFamilies`, which may be null, come before those of resources/models, and those of an engine's `table` amend
/// them. Throws InputError for a broken chain.
[[nodiscard]] std::shared_ptr<const nlohmann::json>
findFamily(std::string_view modelType, const nlohmann::json* userFamilies = nullptr, std::string_view table = {});

/// The built-in model type whose usual architecture this is, or else one that lists it. Empty if there is none.
[[nodiscard]] std::string typeOfArchitecture(std::string_view architecture);

} // namespace kvatlas
