#include "model/weights/recipe.h"

#include "base/scan.h"
#include "model/weights/module_names.h"
#include "model/weights/weights.h"

#include <algorithm>

namespace kvatlas {
namespace {

class RecipeWriter {
public:
    RecipeWriter(const QuantRecipe& recipe, Quantized when, WeightSpec& weights)
        : m_recipe(recipe), m_when(when), m_weights(weights) {}

    void writeDefaults() {
        for (Count index = 0; index < layerCount(); ++index) {
            for (Matrix& matrix : layerAt(index).matrices) {
                if (isProjection(matrix.module))
                    write(isExpert(matrix.module) ? m_recipe.expertBits : m_recipe.linearBits, matrix.bits);
            }
        }
        for (Matrix& matrix : m_weights.towers.matrices) {
            if (m_recipe.reachesTowers && matrix.module != Module::Other)
                write(m_recipe.linearBits, matrix.bits);
        }
    }

    void writeTarget(const QuantRecipe::Target& target, const ModulePatterns::Match& match) {
        const ModuleSelection& selection = *match.selection;
        const bool sparesExperts =
            !m_recipe.expertsInMlp && scan::holds(target.pattern, "mlp") && !scan::holds(target.pattern, "experts");
        const auto writeSome = [&](std::vector<Matrix>& matrices, const ModuleSet& modules) {
            for (Matrix& matrix : matrices) {
                if (holds(modules, matrix.module) && !(sparesExperts && isExpert(matrix.module)))
                    write(target.bits, matrix.bits);
            }
        };
        const Count end =
            selection.byLayer.empty() ? 0 : std::min(match.onlyLayer.value_or(layerCount()), layerCount() - 1) + 1;
        for (Count index = match.onlyLayer.value_or(0); index < end; ++index)
            writeSome(layerAt(index).matrices, selection.byLayer[selection.byLayer.size() > 1 ? index : 0]);
        for (LayerWeights& draft : m_weights.draftLayers)
            writeSome(draft.matrices, selection.ofDrafts);
        writeSome(m_weights.towers.matrices, selection.outside);
        if (holds(selection.outside, Module::Embedding))
            write(target.bits, m_weights.embeddingBits);
        if (holds(selection.outside, Module::Head))
            write(target.bits, m_weights.headBits);
    }

    /// The draft layers' numbers run on from the decoder's.
    [[nodiscard]] Count layerCount() const { return m_weights.layers.size() + m_weights.draftLayers.size(); }

private:
    LayerWeights& layerAt(Count index) {
        const Count depth = m_weights.layers.size();
        return index < depth ? m_weights.layers[index] : m_weights.draftLayers.at(index - depth);
    }

    void write(double bits, Precision& precision) const {
        if (m_when == Quantized::InCheckpoint)
            precision.stored = bits;
        precision.loaded = bits > 0 ? bits : precision.stored;
    }

    const QuantRecipe& m_recipe;
    Quantized m_when;
    WeightSpec& m_weights;
};

/// Those of the first quantised projection of that kind.
std::optional<double> usualBits(const WeightSpec& weights, bool ofExperts) {
    for (const LayerWeights& layer : weights.layers) {
        for (const Matrix& matrix : layer.matrices) {
            if (matrix.bits.loaded > 0 && isExpert(matrix.module) == ofExperts)
                return matrix.bits.loaded;
        }
    }
    return std::nullopt;
}

} // namespace

void applyRecipe(const QuantRecipe& recipe, Quantized when, WeightSpec& weights) {
    RecipeWriter writer(recipe, when, weights);
    writer.writeDefaults();
    ModulePatterns patterns(writer.layerCount(), recipe.namesParents);
    for (const QuantRecipe::Target& target : recipe.targets) {
        if (const ModulePatterns::Match match = patterns.match(target.pattern); match.selection)
            writer.writeTarget(target, match);
    }
    Quantization& quantization = weights.quantization;
    quantization.isPartlyRead |= patterns.hasSkipped();
    quantization.linearBits = usualBits(weights, false);
    quantization.expertBits = weights.hasExperts() ? usualBits(weights, true) : quantization.linearBits;
}

} // namespace kvatlas
