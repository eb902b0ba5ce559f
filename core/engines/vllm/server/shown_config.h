#pragma once

#include "plan/family/engine_server.h"

#include <nlohmann/json.hpp>

namespace kvatlas::vllm {

inline constexpr std::string_view cacheConfigMetric = "cache_config_info";

/// As much of a server's VllmConfig as it shows, in the shape of /server_info's JSON.
struct ShownConfig {
    nlohmann::json sections = nlohmann::json::object();
    nlohmann::json variables;
    nlohmann::json system;
    bool hasServerInfo = false;

    /// Null if it is None, or is not shown.
    [[nodiscard]] const nlohmann::json& at(std::string_view section, std::string_view key) const;
    [[nodiscard]] bool shows(std::string_view section, std::string_view key) const;
    /// Nothing unless it is a whole number from 1 to 2^53.
    [[nodiscard]] std::optional<Count> count(std::string_view section, std::string_view key) const;
};

/// From /server_info, and from what the metrics and the list of models give away. Throws InputError.
[[nodiscard]] ShownConfig readShownConfig(const ServerAnswers& answers);

} // namespace kvatlas::vllm
