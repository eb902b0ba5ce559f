#include "engines/vllm/config/checks/parallel.h"

#include "base/text.h"
#include "engines/vllm/config/checks/prefill_context.h"

#include <fmt/core.h>
#include <numeric>

namespace kvatlas::vllm {
namespace {

struct Fault {
    std::string name;
    std::string message;
    bool touchesCache = true; ///< If not, the cache can still be worked out.
};

using Check = std::optional<Fault> (*)(const VllmConfig&, Count ranks);

std::optional<Fault> firstUneven(const std::vector<ShardedSize>& sizes, Count ranks, bool touchesCache = true) {
    for (const ShardedSize& sharded : sizes) {
        if (sharded.size % ranks != 0) {
            return Fault{"not_divisible_by_tp",
                         fmt::format("The {} of {} cannot be split evenly over {} tensor-parallel ranks.", sharded.what,
                                     grouped(sharded.size), ranks),
                         touchesCache};
        }
    }
    return std::nullopt;
}

std::optional<Fault> stateFault(const VllmConfig& config, Count ranks) {
    const std::optional<CacheKind>& state = config.model.state;
    return state ? firstUneven(stateShapes(*state, ranks, 0).sharded, ranks) : std::nullopt;
}

std::optional<Fault> headsFault(const VllmConfig& config, Count ranks) {
    if (config.model.queryHeads % ranks == 0)
        return std::nullopt;
    return Fault{"heads_not_divisible_by_tp",
                 fmt::format("{} attention heads cannot be split evenly over {} tensor-parallel ranks.",
                             config.model.queryHeads, ranks)};
}

std::optional<Fault> embeddingFault(const VllmConfig& config, Count ranks) {
    return firstUneven(config.model.shardedFirst, ranks, false);
}

std::optional<Fault> cacheLayerFault(const VllmConfig& config, Count ranks) {
    for (const CacheLayer& layer : config.model.layers) {
        if (const auto* mamba = std::get_if<Mamba2>(&layer.kind); mamba && mamba->groups > 1 && mamba->groups % ranks) {
            return Fault{"mamba_groups_not_divisible_by_tp",
                         fmt::format("{} Mamba groups cannot be split evenly over {} tensor-parallel ranks, and only "
                                     "a single group can be replicated.",
                                     mamba->groups, ranks)};
        }
    }
    for (const CacheLayer& layer : config.model.layers) {
        const auto* attention = std::get_if<Attention>(&layer.kind);
        if (attention && attention->kvHeads % ranks != 0 && ranks % attention->kvHeads != 0) {
            return Fault{"not_divisible_by_tp",
                         fmt::format("{} KV heads can be neither split nor replicated evenly over {} tensor-parallel "
                                     "ranks.",
                                     attention->kvHeads, ranks)};
        }
    }
    return firstUneven(config.model.sharded, ranks, false);
}

/// A rank's share must be whole quantisation blocks: validate_fp8_block_shape and validate_fp8_block_shape_moe in
/// model_executor/layers/quantization/utils/fp8_utils.py.
std::optional<Fault> mlpFault(const VllmConfig& config, Count ranks) {
    const EngineArgs& args = config.args;
    const WeightSpec& weights = config.model.weights;
    const Count expertRanks =
        args.parallel.enableExpertParallel ? 1 : ranks * args.parallel.dpSize * args.parallel.pcpSize;
    const auto fault = [&](std::string_view what, Count width, Count parts, Count blockWidth) -> std::optional<Fault> {
        const Count block = parts > 1 ? blockWidth : 1;
        if (width % (parts * block) == 0)
            return std::nullopt;
        return Fault{"not_divisible_by_tp",
                     fmt::format("The {} of {} cannot be split evenly over {} ranks{}.", what, grouped(width), parts,
                                 block > 1 ? fmt::format(" in whole quantisation blocks of {}", block) : ""),
                     false};
    };
    const Count mlpBlock = weights.quantization.blockWidth;
    const Count expertBlock = config.has(Change::FinerExpertScales) ? std::gcd<Count, Count>(mlpBlock, 32) : mlpBlock;
    for (const LayerWeights& layer : weights.layers) {
        if (auto found = fault("MLP width", layer.mlpWidth, ranks, mlpBlock))
            return found;
        if (auto found = fault("expert width", layer.expertWidth, expertRanks, expertBlock))
            return found;
    }
    return std::nullopt;
}

std::string adviceOnRanks(const VllmConfig& config) {
    constexpr Count mostSuggested = 64;
    constexpr std::array<Check, 5> checks = {headsFault, stateFault, embeddingFault, cacheLayerFault, mlpFault};
    std::vector<std::string> sizes;
    for (Count ranks = 1; ranks <= mostSuggested; ++ranks) {
        if (std::ranges::none_of(checks, [&](Check check) { return check(config, ranks).has_value(); }))
            sizes.push_back(std::to_string(ranks));
    }
    if (sizes.empty())
        return "Add --enable-expert-parallel, or change --data-parallel-size.";
    return fmt::format("Use a --tensor-parallel-size that suits this model: {}.{}", joined(sizes, ", "),
                       config.model.traits.takesPipeline ? " --pipeline-parallel-size can use the other cards." : "");
}

bool passes(Check check, const VllmConfig& config, Worksheet& sheet) {
    const std::optional<Fault> fault = check(config, config.args.parallel.tpSize);
    if (fault)
        sheet.refuse(fault->name, fault->message, adviceOnRanks(config));
    return !fault || !fault->touchesCache;
}

void refusePipeline(const VllmConfig& config, Worksheet& sheet, std::string_view what) {
    if (config.args.parallel.ppSize > 1) {
        refuseStages(sheet,
                     fmt::format("This release cannot run {} {} with pipeline parallelism.", config.model.type, what));
    }
}

} // namespace

void refuseStages(Worksheet& sheet, std::string message) {
    sheet.refuse("pipeline_unsupported", std::move(message),
                 "Use --tensor-parallel-size in place of --pipeline-parallel-size.");
}

void checkRanksSuitDraft(const VllmConfig& config, Worksheet& sheet) {
    if (passes(headsFault, config, sheet) && !config.model.traits.draftTakesPipeline)
        refusePipeline(config, sheet, "draft layers");
}

void checkContextRanks(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    if (args.parallel.pcpSize > 1) {
        checkPrefillRanks(config, sheet);
    } else if (args.parallel.tpSize % args.parallel.dcpSize != 0) {
        sheet.refuse("dcp_unsupported",
                     fmt::format("--decode-context-parallel-size {} does not divide --tensor-parallel-size {}.",
                                 args.parallel.dcpSize, args.parallel.tpSize),
                     "Use a --decode-context-parallel-size that divides --tensor-parallel-size.");
    }
}

bool checkStateSplits(const VllmConfig& config, Worksheet& sheet) {
    return passes(stateFault, config, sheet);
}

bool checkRanksSuitModel(const VllmConfig& config, Worksheet& sheet) {
    if (!passes(headsFault, config, sheet))
        return false;
    if (config.args.parallel.enableExpertParallel && !config.model.weights.hasExperts())
        sheet.refuse("flags_conflict", "--enable-expert-parallel needs an MoE model.",
                     "Remove --enable-expert-parallel.");
    if (!config.model.traits.takesPipeline)
        refusePipeline(config, sheet, "models");
    const EngineArgs& args = config.args;
    const auto* attention = config.model.attention ? std::get_if<Attention>(&*config.model.attention) : nullptr;
    if (args.parallel.dcpSize > 1 && attention && config.has(Change::DcpWithGqa) &&
        (args.parallel.dcpSize > args.parallel.tpSize / attention->kvHeads ||
         attention->queryHeads / attention->kvHeads % args.parallel.dcpSize != 0)) {
        sheet.refuse("dcp_unsupported",
                     fmt::format("With {}, --decode-context-parallel-size must be at most --tensor-parallel-size / KV "
                                 "heads, and must divide the query heads per KV head.",
                                 counted(attention->kvHeads, "KV head")),
                     "Lower --decode-context-parallel-size, or raise --tensor-parallel-size.");
    }
    return true;
}

bool checkLayersSplit(const VllmConfig& config, Worksheet& sheet) {
    return std::ranges::all_of(std::array<Check, 4>{embeddingFault, cacheLayerFault, stateFault, mlpFault},
                               [&](Check check) { return passes(check, config, sheet); });
}

std::vector<LayerRange> partitionLayers(Count layers, const EngineArgs& args) {
    const Count stages = args.parallel.ppSize;
    if (stages > layers)
        throw InputError(
            fmt::format("--pipeline-parallel-size: {} stages are more than the {} layers", stages, layers));
    std::vector<Count> counts = args.parallel.ppLayerPartition;
    if (counts.empty()) {
        // The last stage also samples, so the spare layers go to those just before it.
        counts.assign(stages, layers / stages);
        for (Count spare = 0; spare < layers % stages; ++spare)
            ++counts[stages - 2 - spare];
    } else if (counts.size() != stages || std::reduce(counts.begin(), counts.end()) != layers) {
        throw InputError(fmt::format("VLLM_PP_LAYER_PARTITION: expected {} (one for each pipeline stage) that sum to "
                                     "the model's {}",
                                     counted(stages, "count"), counted(layers, "layer")));
    }
    std::vector<LayerRange> ranges;
    Count first = 0;
    for (const Count count : counts) {
        ranges.push_back({first, first + count});
        first += count;
    }
    return ranges;
}

void checkKvSharingStages(const VllmConfig& config, Worksheet& sheet) {
    if (!config.version.isForGpus())
        return;
    for (const LayerRange& range : partitionLayers(config.model.depth, config.args)) {
        for (const CacheLayer& layer : config.model.layers) {
            if (layer.kvSharingTarget && !layer.isDraft && range.holds(layer.depth) &&
                !range.holds(static_cast<Count>(*layer.kvSharingTarget))) {
                refuseStages(
                    sheet, fmt::format("Layer {} shares the KV cache of layer {}, which is on another pipeline stage.",
                                       layer.number, *layer.kvSharingTarget));
                return;
            }
        }
    }
}

} // namespace kvatlas::vllm
