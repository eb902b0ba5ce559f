#pragma once

#include "base/bytes.h"

#include <optional>
#include <string>
#include <vector>

// The size of a model's matrices, from its config alone. Norms, biases and routers are left out.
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
};

struct WeightSpec {
    std::vector<LayerWeights> layers;
    Count width = 0;
    Count vocabulary = 0;
    Count expertsPerToken = 0;
    bool tiedEmbeddings = false;
    bool hasTowers = false;
    double otherParameters = 0; ///< Vision and audio towers, and whatever else lies outside the layers.
    Quantization quantization;
    std::optional<Bytes> checkpoint; ///< All the tensors of the model's files, if their sizes are known.

    [[nodiscard]] double parameters() const;
    [[nodiscard]] bool hasExperts() const;
};

/// The part of a model that one rank loads.
struct WeightShard {
    Count firstLayer = 0;
    Count endLayer = 0;
    Count tensorRanks = 1;
    Count expertRanks = 1; ///< Experts are spread over the data-parallel ranks too.
    Bytes elementSize{2};
};

[[nodiscard]] WeightSpec readWeights(ModelFacts& outer, ModelFacts& text, const ModelSpec& model);

/// For a method that the engine applies while it loads an unquantised checkpoint.
[[nodiscard]] Quantization quantizationOnLoad(const std::string& method);

[[nodiscard]] Bytes estimateWeights(const WeightSpec& weights, const WeightShard& shard);

} // namespace kvatlas
