#pragma once

#include "model/mistral_config.h"
#include "model/model_spec.h"
#include "plan/scenario.h"

namespace kvatlas {

/// How an engine picks between config.json and Mistral's params.json.
struct ConfigChoice {
    std::string_view flag;
    std::string_view format;     ///< That flag's value: "auto", "hf", "mistral", or a plugin's.
    bool prefersMistral = false; ///< Under "auto", where the model has both.
    MistralDefaults defaults;
};

struct ServedConfig {
    ModelConfig config;
    std::optional<Note> note;
};

/// Throws InputError if the flag asks for a config.json that the model lacks.
[[nodiscard]] ServedConfig chooseConfig(const Scenario& scenario, const ConfigChoice& choice);

/// As readModel, but through the scenario's memo if it has one.
[[nodiscard]] ModelSpec readThroughMemo(const Scenario& scenario, const ModelConfig& config, const TargetEngine& engine,
                                        const ReadOptions& options);

/// The model that the scenario serves, with what it says of the checkpoint's size.
[[nodiscard]] ModelSpec readServedModel(const Scenario& scenario, const ModelConfig& config, const TargetEngine& engine,
                                        const ReadOptions& options);

} // namespace kvatlas
