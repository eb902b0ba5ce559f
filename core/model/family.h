#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace kvatlas {

/// The entry of resources/models for one model type, merged over the entries that it is `like`. Null if there is none.
[[nodiscard]] std::shared_ptr<const nlohmann::json> findFamily(std::string_view modelType);

/// Every model type that has an entry, whether or not a release serves it.
[[nodiscard]] std::vector<std::string> knownModelTypes();

} // namespace kvatlas
