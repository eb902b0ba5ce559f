#include "model/model_memo.h"

#include <nlohmann/json.hpp>

namespace kvatlas {

const ModelSpec& ModelMemo::read(const ModelConfig& config, const ReadOptions& options) {
    for (const Reading& reading : m_readings) {
        // Each plan parses its overrides anew, so they are compared by value.
        ReadOptions known = reading.options;
        if (known.overrides && options.overrides && *known.overrides == *options.overrides)
            known.overrides = options.overrides;
        if (reading.config.values == config.values && known == options)
            return reading.model;
    }
    return m_readings.emplace_back(Reading{config, options, readModel(config, options)}).model;
}

} // namespace kvatlas
