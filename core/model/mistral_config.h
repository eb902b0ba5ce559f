#pragma once

#include "model/config_file.h"

#include <optional>

// Mistral's checkpoints describe their model in params.json. Where there is a config.json too, each engine has a rule
// for which one it reads, so a config carries both.
namespace kvatlas {

inline constexpr std::string_view mistralKey = "kvatlas_mistral";

/// What lies beside params.json.
struct MistralCheckpoint {
    bool hasHfConfig = false;
    bool hasConsolidated = false; ///< consolidated*.safetensors
    bool hasHfWeights = false;    ///< model*.safetensors
};

/// False for Meta's file of the same name, which gives no width for the MLP.
[[nodiscard]] bool isMistralParams(const ModelConfig& params);

/// Throws InputError, naming the key, for params that the engines cannot read.
[[nodiscard]] ModelConfig withMistralParams(const std::optional<ModelConfig>& hfConfig, const ModelConfig& params,
                                            MistralCheckpoint checkpoint);

/// Nothing if the model has no params.json.
[[nodiscard]] std::optional<MistralCheckpoint> mistralCheckpointOf(const ModelConfig& config);

/// How an engine completes params.json.
struct MistralDefaults {
    bool fromHfConfig = false;
    bool capsLength = false; ///< A missing max_seq_len is 128,000, whatever max_position_embeddings says.

    friend bool operator==(MistralDefaults, MistralDefaults) = default;
};

/// The config that params.json gives. Only for one that has a MistralCheckpoint.
[[nodiscard]] ModelConfig asMistralConfig(const ModelConfig& config, MistralDefaults defaults);

} // namespace kvatlas
