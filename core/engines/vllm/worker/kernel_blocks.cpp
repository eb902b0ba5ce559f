#include "engines/vllm/worker/kernel_blocks.h"

#include "engines/vllm/config/block_size.h"
#include "engines/vllm/config/model_runner.h"
#include "engines/vllm/models/model_class.h"

#include <bit>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

void checkKernelBlocks(const VllmConfig& config, const KvCacheConfig& stage, const KvCacheGroup& group,
                       Worksheet& sheet) {
    const Count size = group.spec.blockSize;
    const Backend& backend = group.members.front().backend;
    const std::string_view title = backend.title;
    const std::optional<Count> kernel = kernelBlockSize(config, group);
    if (!kernel) {
        sheet.refuse("block_size_unsupported", fmt::format("{} cannot run on blocks of {} tokens.", title, size),
                     "Leave --block-size to its default.");
        return;
    }
    // FlexAttentionMetadataBuilder._get_block_sizes in v1/attention/backends/flex_attention.py
    if (backend.id == AttentionBackendEnum::FlexAttention && !std::has_single_bit(size) &&
        config.has(Change::FlexBlocksPowerOfTwo) && !config.has(Change::FlexAnyMultipleOf16)) {
        sheet.refuse("block_size_unsupported",
                     fmt::format("In this release {} needs blocks of a power of two, not {} tokens.", title, size),
                     fmt::format("Use --block-size {}, or another attention backend.", std::bit_ceil(size)));
    }
    // FlashInferMetadataBuilder.__init__ in v1/attention/backends/flashinfer.py
    if (backend.id == AttentionBackendEnum::FlashInfer && *kernel == 16 && group.spec.headSize == 256 &&
        countsAsSm100(config) && config.has(Change::FlashInferRefusesSmallBlocks) &&
        !config.has(Change::FlashInferSmallBlocks)) {
        sheet.refuse("block_size_unsupported",
                     "In this release FlashInfer cannot run heads of 256 on blocks of 16 tokens on this card.",
                     "Use --block-size 32.");
    }
    const bool isOneRun = isBlockOutermost(config.layout) || stage.tensors.isStrided()
                              ? stage.tensors.blockBytes == group.spec.pageSize
                              : isBlockCompact(config.layout);
    const bool hasOneSlot = group.spec.heads == 1 && !backend.joinsHeads;
    if (*kernel != size && !isOneRun && (config.layout != KvCacheLayout::LHBNC || !hasOneSlot)) {
        sheet.refuse("block_size_unsupported",
                     fmt::format("{} needs blocks of {} tokens, and the layout {} does not let blocks of {} be split.",
                                 title, *kernel, nameOf(config.layout), size),
                     fmt::format("Use --block-size {}, or VLLM_KV_CACHE_LAYOUT=LBHNC.", *kernel));
    }
}

/// Faults of the workers before Change::OneBuffer, as they bind tensors to layers.
void checkTensorBinding(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) {
    const bool dropsOrder = stage.tensors.packing == Packing::BySlot && config.layout == KvCacheLayout::LBHNC;
    if (stage.tensors.isStrided() && (stage.holdsState() || dropsOrder)) {
        sheet.unmodelled("This is the plan for enable_cross_layers_blocks. This release's worker does not follow it "
                         "for Mamba states or the HND layout.");
    }
    // A layer that shares a cache joins its target's group, whose UniformTypeKVCacheSpecs has no entry for it.
    if (config.has(Change::KvSharingNeedsOwnSpec) && !stage.kvSharingLayers.empty() && stage.groups.size() == 1 &&
        config.model.hasReach(Reach::Full) && config.model.hasReach(Reach::SlidingWindow) &&
        !usesModelRunnerV2(config) && !config.hasHybridManager())
        refuseWithoutHybridManager(config, sheet);
}

/// With drafts, a backend that captures only one token for each request leaves just piecewise graphs:
/// resolve_cudagraph_mode_and_sizes in config/compilation.py, and get_cudagraph_support of each backend.
bool capturesFullGraphs(const VllmConfig& config, const Backend& backend) {
    if (!config.args.compilation.hasFullCudagraphs || config.draftTokens() == 0)
        return config.args.compilation.hasFullCudagraphs;
    if (backend.id == AttentionBackendEnum::CutlassMla ||
        (config.model.state && std::holds_alternative<LinearAttention>(*config.model.state)))
        return false;
    if (backend.id != AttentionBackendEnum::FlashInfer)
        return true;
    if (config.args.parallel.dcpSize > 1 && config.has(Change::HopperDraftGraphs))
        return false;
    switch (config.generation()) {
    case 9:
        return config.has(Change::HopperDraftGraphs) && config.cacheFormat().family != CacheFormat::Family::Nvfp4;
    case 10:
        return true;
    case 12:
        return config.has(Change::Sm120DraftGraphs);
    default:
        return config.has(Change::AmpereDraftGraphs);
    }
}

} // namespace

std::optional<Count> kernelBlockSize(const VllmConfig& config, const KvCacheGroup& group) {
    const Count size = group.spec.blockSize;
    const auto runs = [&](Count each) {
        return std::ranges::all_of(group.members,
                                   [&](const auto& cache) { return cache.backend.supportsKernelBlockSize(each); });
    };
    if (runs(size) || !config.has(Change::KernelBlocks))
        return size;
    if (std::ranges::all_of(group.members, [](const auto& cache) { return cache.backend.largestKernelBlock == 0; }))
        return std::nullopt;
    for (Count each = std::bit_floor(size); each > 0; each /= 2) {
        if (size % each == 0 && runs(each))
            return each;
    }
    return std::nullopt;
}

void refuseTwoBlocks(Worksheet& sheet) {
    sheet.refuse("flags_conflict",
                 "With exactly 2 blocks, vLLM cannot tell a hybrid model's num_blocks axis from its K/V axis, and "
                 "stops on an assertion.",
                 "Give the cache more memory, or raise --num-gpu-blocks-override.");
}

void checkStateBlocks(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) {
    const auto isPlanar = [](const LayerSpec& cache) {
        return cache.spec.kind != GroupKind::Mamba && !cache.spec.isLatent() && !cache.backend.blocksFirst;
    };
    const Backend backend = config.layers.backend.value_or(Backend());
    if (!config.has(Change::StateBlockPerRequest)) {
        if (stage.blocks == 2 && std::ranges::any_of(stage.caches, isPlanar) &&
            backend.supportsKernelBlockSize(config.blocks.blockSize))
            refuseTwoBlocks(sheet);
    } else if (capturesFullGraphs(config, backend) && config.scheduler.maxNumSeqs > stage.blocks) {
        sheet.refuse("too_few_state_blocks",
                     fmt::format("--max-num-seqs {0} needs {0} Mamba cache blocks; {1} fit.",
                                 config.scheduler.maxNumSeqs, stage.blocks),
                     fmt::format("Use --max-num-seqs {} or less, or give the cache more memory.", stage.blocks));
    }
}

void checkKernels(const VllmConfig& config, const std::vector<KvCacheConfig>& stages, Worksheet& sheet) {
    modelClassOf(config.model).checkStages(stages, config, sheet);
    for (const KvCacheConfig& stage : stages) {
        for (const KvCacheGroup& group : stage.groups) {
            if (group.spec.kind != GroupKind::Mamba && !group.members.empty())
                checkKernelBlocks(config, stage, group, sheet);
        }
        if (stage.holdsState())
            checkStateBlocks(config, stage, sheet);
        checkTensorBinding(config, stage, sheet);
    }
    // check_attention_cp_compatibility in v1/worker/cp_utils.py
    for (const AttentionLayer& setup : config.layers.each) {
        if (config.args.parallel.dcpSize > 1 && setup.backend && !setup.backend->supportsDcp) {
            sheet.refuse("dcp_unsupported",
                         fmt::format("{} does not support --decode-context-parallel-size.", setup.backend->title),
                         "Remove --decode-context-parallel-size, or choose another attention backend.");
        }
    }
}

} // namespace kvatlas::vllm
