#pragma once

#include "model/mistral_config.h"
#include "model/model_spec.h"

#include <deque>
#include <map>

namespace kvatlas {

/// The readings of configs so far, for a search that plans one model under many flags or releases. A reading holds for
/// any engine that gives the same answers to what the reader asked. Not for several threads.
class ModelMemo {
public:
    /// As readModel.
    [[nodiscard]] const ModelSpec& read(const ModelConfig& config, const TargetEngine& engine,
                                        const ReadOptions& options);
    /// As asMistralConfig. A reading is found by its config's address, so that config must be the same each time.
    [[nodiscard]] const ModelConfig& mistralConfig(const ModelConfig& config, MistralDefaults defaults);

private:
    struct Answers {
        EngineWords words;
        std::optional<Release> release;
        std::map<std::string, std::optional<bool>, std::less<>> changes;
        std::vector<std::pair<ClassQuery, ResolvedClass>> classes;

        [[nodiscard]] bool holdFor(const TargetEngine& engine) const;
    };
    class Recorder;

    struct Reading {
        ModelConfig config;
        ReadOptions options;
        Answers answers;
        ModelSpec model;
    };

    struct MistralReading {
        ModelConfig given;
        MistralDefaults defaults;
        ModelConfig config;
    };

    std::deque<Reading> m_readings;
    std::deque<MistralReading> m_mistralReadings;
};

} // namespace kvatlas
