#pragma once

#include "base/bytes.h"

#include <optional>
#include <string>
#include <vector>

// The size of a model's matrices, from its config alone. Norms and biases are left out.
namespace kvatlas {

class ModelFacts;
struct ModelSpec;

/// The parameters of one decoder layer, by how ranks share them.
struct LayerWeights {
    double split = 0;
    double replicated = 0;
    double keyValue = 0; ///< Split no further than one of `kvHeads` for each rank.
    Count kvHeads = 1;
    double mlp = 0; ///< Split, as the experts are.
    double experts = 0;
    double expertCount = 0;
    Count mlpWidth = 0;    ///< Of the dense MLP or the shared experts.
    Count expertWidth = 0; ///< 0 without experts.
};

struct Quantization {
    std::string method; ///< Empty for none.
    /// For each parameter, scales included. Nothing where the model's dtype is kept, as it is in embeddings.
    std::optional<double> mixerBits;
    std::optional<double> mlpBits;
    std::optional<double> expertBits;
    Count blockWidth = 1; ///< Scales cover blocks this wide, so a rank's share of an MLP must be whole blocks.
    bool isKnown = true;
    bool isOnLoad = false; ///< The files hold unquantised weights.
};

struct WeightSpec {
    std::vector<LayerWeights> layers;
    Count width = 0;
    Count vocabulary = 0;
    Count expertsPerToken = 0;
    bool tiedEmbeddings = false;
    bool hasTowers = false;
    bool splitsTowers = false;
    double towerParameters = 0;  ///< Vision and audio; 0 if the config does not give their sizes.
    double otherParameters = 0;  ///< Whatever else lies outside the layers.
    Count leastExpertWidth = 1;  ///< A rank's narrower share of an expert is padded to this.
    Count storedDraftLayers = 0; ///< The files may hold them, whether or not they are loaded.
    Quantization quantization;
    std::optional<Bytes> checkpoint; ///< All the tensors of the model's files, if their sizes are known.
    bool isCheckpointStated = false; ///< --weights-gib gave that size, so it stands however far the count is from it.

    [[nodiscard]] double parameters() const;
    [[nodiscard]] bool hasExperts() const;
};

[[nodiscard]] WeightSpec readWeights(ModelFacts& outer, ModelFacts& text, const ModelSpec& model);

/// For a method that the engine applies while it loads an unquantised checkpoint.
[[nodiscard]] Quantization quantizationOnLoad(const std::string& method);

} // namespace kvatlas
