#include "plan/account/loaded_weights.h"

#include "plan/worksheet.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::string_view byCheckpoint = "give --weights-gib, the size of the checkpoint's files";

/// Whether the checkpoint's size takes the place of the count. Files of an unknown method that are as large as plain
/// ones may yet be quantised on load.
bool sizeReplacesCount(const WeightSpec& weights, std::optional<double> scale) {
    const Quantization& quantization = weights.quantization;
    if (!scale || weights.isCheckpointStated)
        return scale.has_value();
    return quantization.isKnown ? quantization.isAssumed || quantization.isPartlyRead : *scale < 0.9;
}

/// Adds up one rank's weights, and notes what each part adds to their range.
class WeightAccount {
public:
    explicit WeightAccount(const WeightLoad& load)
        : m_load(load),
          m_weights(load.weights),
          m_shard(load.shard),
          m_counted(shardBytes(m_weights, m_shard)),
          m_scale(checkpointScale(m_weights, load.pools)) {}

    LoadedWeights total() && {
        m_loaded.scale = m_scale;
        addDecoder();
        addPadding();
        addTowers();
        addMadeOnLoad();
        return std::move(m_loaded);
    }

private:
    [[nodiscard]] double scale() const { return m_scale.value_or(1); }

    /// The share by which a count from the config can be off: docs/budget.md has the measurements.
    [[nodiscard]] double countingError() const {
        const ModelSpec& model = m_load.model;
        const bool isIntricate =
            model.state || model.traits.sparse || model.traits.hasOwnKernels || m_shard.loadsDraftLayers;
        return (isIntricate ? 0.01 : 0.002) + (m_weights.quantization.method.empty() ? 0 : 0.008);
    }

    void addDecoder() {
        const Quantization& quantization = m_weights.quantization;
        const double counted = m_counted.projections + m_counted.rest;
        const Guess exact = Guess::within(counted * scale(), 1 - countingError(), 1 + countingError());
        const bool isOpen = !quantization.isKnown || quantization.isAssumed || quantization.isPartlyRead;
        if (sizeReplacesCount(m_weights, m_scale)) {
            m_loaded.add(exact, "how the kernels store the weights", byOneStart);
        } else if (isOpen) {
            const double plain = plainProjections();
            m_loaded.add({m_counted.rest + plain / m_shard.elementSize.toDouble() * 1.5 / 8, exact.likely,
                          std::max(exact.most, m_counted.rest + plain * 1.01)},
                         fmt::format("the size of {:.40} weights", quantization.method), byCheckpoint);
        } else if (m_scale) {
            // The files may hold more than is loaded, or the config less than the files.
            m_loaded.add({std::min(exact.least, counted), exact.likely, std::max(exact.most, counted)},
                         "how much of the checkpoint is loaded", byOneStart);
        } else if (m_load.model.isGuess) {
            m_loaded.add(Guess::within(counted, 0.6, 1.4), "the weights of a model type that is not known",
                         byCheckpoint);
        } else {
            m_loaded.add(exact, "the weights that the config does not describe", byCheckpoint);
        }
    }

    [[nodiscard]] double plainProjections() const {
        double parameters = 0;
        forEachMatrix(m_weights, m_shard, [&](const Matrix& matrix) {
            parameters += isProjection(matrix.module) ? shareOf(matrix, m_weights, m_shard).parameters() : 0;
        });
        return parameters * m_shard.elementSize.toDouble();
    }

    /// Only for plain weights on NVIDIA's cards up to Hopper is it known which kernels run, and so how they pad.
    void addPadding() {
        if (!m_weights.hasExperts() || m_load.isPaddingKnown)
            return;
        const int capability = m_load.card.capability;
        WeightShard tight = m_shard;
        WeightShard loose = m_shard;
        const bool isMxfp4 = m_weights.quantization.method.ends_with("mxfp4");
        // Every kernel for MXFP4 on the other NVIDIA cards pads.
        tight.padding = isMxfp4 && capability >= 70 && capability < 90 ? m_shard.padding : ExpertPadding();
        if (isMxfp4)
            loose.padding = {std::max<Count>(m_shard.padding.width, 128), 256, 256};
        else if (m_weights.quantization.expertBits || capability < 70 || capability > 90)
            loose.padding.width = 128;
        const auto change = [&](const WeightShard& shard) {
            return (shardBytes(m_weights, shard).projections - m_counted.projections) * scale();
        };
        m_loaded.add({change(tight), 0, change(loose)}, "how the kernels pad the experts", byOneStart);
    }

    void addTowers() {
        const Towers& towers = m_weights.towers;
        const double likely = m_counted.towers * scale();
        const bool isSized = m_scale.has_value();
        Guess bytes = isSized          ? Guess::within(likely, 0.95, 1.05)
                      : towers.isGuess ? Guess::within(likely, 0, 4)
                                       : Guess::within(likely, 0.85, 1.1);
        // Projectors differ from class to class.
        bytes.most += likely > 0 && !isSized ? gibibytes(0.15) : 0;
        // A class need not split its towers, nor hand them the quantisation.
        WeightShard most = m_shard;
        most.towerRanks = towers.isSplitKnown ? m_shard.towerRanks : 1;
        most.isAsStored = true;
        double plain = 0;
        for (Matrix matrix : towers.matrices) {
            matrix.bits.stored = isSized ? matrix.bits.stored : 0;
            plain += m_shard.loadsTowers ? matrixBytes(matrix, m_weights, most) : 0;
        }
        bytes.most += std::max(plain * scale() - likely, 0.0);
        m_loaded.add(bytes, "the size of the vision and audio towers", isSized ? byOneStart : byCheckpoint);
    }

    /// What no checkpoint holds: rotary tables, Qwen3-VL's deepstack buffers, and copies that kernels make.
    void addMadeOnLoad() {
        const Accelerator& card = m_load.card;
        const double element = m_shard.elementSize.toDouble();
        const double tables = m_weights.rotaryValues * m_load.rotaryElement.toDouble();
        // Without fp8 kernels, Marlin spreads a block's scale over its channels.
        const bool spreadsScales =
            card.platform == Platform::Cuda && card.capability < 89 && m_weights.quantization.blockWidth > 1;
        const double deepstack = m_shard.loadsTowers ? m_weights.towers.deepstackLevels * element *
                                                           static_cast<double>(m_load.batchedTokens) *
                                                           static_cast<double>(m_weights.width)
                                                     : 0;
        Guess bytes = Guess::within(tables, 0.5, 1.1) + Guess::within(deepstack, 0, 2);
        forEachMatrix(m_weights, m_shard, [&](const Matrix& matrix) {
            const double parameters = shareOf(matrix, m_weights, m_shard).parameters();
            double more = 0;
            if (spreadsScales && matrix.bits.loaded == 8)
                more += parameters * element / static_cast<double>(m_weights.quantization.blockWidth);
            // MLA keeps kv_b_proj dequantised as W_UK_T and W_UV; of plain weights they may be views.
            const double absorbed = matrix.module == Module::LatentUp ? parameters * element : 0;
            const double kept = matrix.bits.loaded > 0 ? absorbed : 0;
            // The caching allocator leaves up to 1 MiB on the end of a large tensor.
            bytes = bytes + Guess{0, more + kept, more + absorbed + MiB.toDouble() / 2};
        });
        m_loaded.add(bytes, "the tables and copies that the engine makes as it loads", byOneStart);
    }

    const WeightLoad& m_load;
    const WeightSpec& m_weights;
    const WeightShard& m_shard;
    ShardBytes m_counted;
    std::optional<double> m_scale;
    LoadedWeights m_loaded;
};

} // namespace

void LoadedWeights::add(Guess part, std::string what, std::string_view settledBy) {
    bytes = bytes + part;
    if (part.most > part.least)
        unknowns.push_back({std::move(what), std::string(settledBy), part.most - part.least});
}

void LoadedWeights::offload(Guess freed) {
    offloaded = freed.likely;
    add(Guess() - freed, "how far the offloader passes its limit", byOneStart);
    bytes.least = std::max(bytes.least, 0.0);
}

LoadedWeights countWeights(const WeightLoad& load) {
    return WeightAccount(load).total();
}

void explainWeights(const WeightSpec& weights, DType dtype, const LoadedWeights& loaded, Worksheet& sheet) {
    const Quantization& quantization = weights.quantization;
    const bool isQuantized = quantization.linearBits || quantization.expertBits || !quantization.isKnown;
    std::string working =
        fmt::format("this rank's share of about {:.2f} billion parameters in {:.40}", weights.parameters() / 1e9,
                    isQuantized ? quantization.method : std::string(nameOf(dtype)));
    if (loaded.scale)
        working += weights.isCheckpointStated ? ", scaled to --weights-gib" : ", scaled to the size of its files";
    if (loaded.adapters > 0)
        working += fmt::format(", with {} of LoRA slots", toText(bytesFrom(loaded.adapters)));
    if (loaded.offloaded > 0)
        working += fmt::format(", less {} in host memory", toText(bytesFrom(loaded.offloaded)));
    deriveGuess(sheet, "Weights", loaded.bytes, working);

    if (sizeReplacesCount(weights, loaded.scale))
        return;
    constexpr std::string_view remedy = "Give --weights-gib, the size of the checkpoint's files.";
    if (!quantization.isKnown) {
        sheet.unmodelled(fmt::format("The size of {:.40} weights is not known, so they are counted unquantised. {}",
                                     quantization.method, remedy));
    } else if (quantization.isAssumed) {
        sheet.unmodelled(fmt::format("The method {:.40} needs a quantised checkpoint, and this config describes "
                                     "none. Its weights are counted at the method's usual size. {}",
                                     quantization.method, remedy));
    } else if (quantization.isPartlyRead) {
        sheet.unmodelled(fmt::format(
            "A pattern that picks the modules to quantise could not be applied, so the weights may be far off. {}",
            remedy));
    }
}

} // namespace kvatlas
