#pragma once

#include "base/files.h"

#include <nlohmann/json.hpp>

namespace kvatlas::test {

/// The goldens' models, by name.
inline const nlohmann::json& realConfigs() {
    static const auto configs = nlohmann::json::parse(readFile(KVATLAS_SOURCE_DIR "/tests/goldens/models.json"));
    return configs;
}

} // namespace kvatlas::test
