#include "engines/vllm/kv_cache/layer_spec.h"
#include "engines/vllm/models/classes/classes.h"
#include "engines/vllm/models/classes/own_kernels.h"

#include <array>

namespace kvatlas::vllm {
namespace {

/// models/nemotron_shortcut: Nemotron 4's sparse attention (SDSA), in nvidia/sdsa.
class NemotronShortcut final : public OwnKernelsClass {
public:
    [[nodiscard]] bool checkpointsOnGrid() const override { return true; }

    /// packed_sdsa_block_size in sdsa_cache.py. A draft layer's cache may have a dtype of its own.
    [[nodiscard]] std::optional<BlockSizes> packedHybridBlocks(const BlockSizes& usual, Bytes state, Bytes /*perToken*/,
                                                               const VllmConfig& config) const override {
        if (!packsRows(config))
            return std::nullopt;
        PackedRow row;
        for (std::size_t index = 0; index < config.model.layers.size(); ++index) {
            const CacheLayer& layer = config.model.layers[index];
            if (const auto* keys = std::get_if<SideCache>(&layer.kind)) {
                ++row.layers;
                row.perToken += Bytes(keys->size);
            } else if (layer.hasOwnKernels) {
                row.perToken += specInFormat(layer.kind, *config.layers.each[index].format, config).bytesPerToken();
            }
        }
        return fitRowToStates(usual, row, state, kernelPage, config.model);
    }

    /// SdsaKVCacheGrouping in kv_cache_grouping.py.
    [[nodiscard]] bool groupsIndexersLast(const Launch& launch) const override { return !packsRows(launch); }

protected:
    [[nodiscard]] Support support(const VllmConfig& config) const override {
        const CacheFormat& format = config.cacheFormat();
        return {.takesCard = config.generation() == 10,
                .takesFormat = isPlainOrE4M3(format) || format.name == "nvfp4",
                .needsBFloat16 = true,
                .suitableCard = "a B200"};
    }

    /// SdsaAttentionImpl in backend.py.
    void checkFlags(const VllmConfig& config, Worksheet& sheet) const override {
        const std::string draftDtype = config.args.speculative ? config.args.speculative->cacheDtype : "";
        if (packsRows(config) && !draftDtype.empty()) {
            sheet.unmodelled(
                "With a kv_cache_dtype of its own, the draft's indexer keeps blocks of 64 tokens in a group "
                "of its own, so that far fewer tokens fit than these.");
        }
        const ParallelArgs& parallel = config.args.parallel;
        if (parallel.dcpSize == 1 || !config.has(Change::SdsaDcp))
            return;
        if (config.cacheFormat().isE4M3()) {
            sheet.refuse("dcp_unsupported",
                         "For this model, --decode-context-parallel-size does not work with an fp8 cache.",
                         "Remove --kv-cache-dtype, or use nvfp4.");
        } else if (parallel.interleaveSize != 1) {
            sheet.refuse("dcp_unsupported", "This model needs --cp-kv-cache-interleave-size 1.",
                         "Remove --cp-kv-cache-interleave-size.");
        } else if (config.model.queryHeads / parallel.tpSize * parallel.dcpSize > 128) {
            sheet.refuse("dcp_unsupported",
                         "The ranks of one --decode-context-parallel-size group may have at most 128 attention heads "
                         "between them.",
                         "Lower --decode-context-parallel-size.");
        }
    }

    /// SdsaAttentionBackend, in the same file.
    [[nodiscard]] Backend attentionBackend(const SelectorConfig& selector) const override {
        static constexpr std::array layouts = {KvCacheLayout::LBHNC};
        return withSdsaPages(
            {.title = "FlashInfer sparse attention", .supportedLayouts = layouts, .usesFlashInferWorkspace = true},
            selector.config);
    }

    /// SdsaIndexerBackend, in the same file.
    [[nodiscard]] Backend sideBackend(const SideCache& /*cache*/, const VllmConfig& config) const override {
        return withSdsaPages(indexerBackend(), config);
    }

    [[nodiscard]] KvCacheSpec attentionSpec(KvCacheSpec spec, const VllmConfig& config) const override {
        return packsRows(config) ? alignedToKernelPages(spec, kernelPage) : spec;
    }

    [[nodiscard]] KvCacheSpec sideSpec(KvCacheSpec spec, const SideCache& /*cache*/, std::size_t /*index*/,
                                       const VllmConfig& config) const override {
        return attentionSpec(std::move(spec), config);
    }

private:
    static constexpr Count kernelPage = 64;

    [[nodiscard]] static bool packsRows(const Launch& launch) { return launch.has(Change::SdsaPackedRows); }

    /// In packed rows the kernels find their own pages, inside a block of any multiple of those.
    [[nodiscard]] static Backend withSdsaPages(Backend backend, const Launch& launch) {
        backend = withFixedBlocks(backend, kernelPage);
        backend.supportsDcp = launch.has(Change::SdsaDcp);
        if (packsRows(launch)) {
            backend.largestKernelBlock = 0;
            backend.supportedLayouts = blocksThenHeads;
            backend.joinsNvfp4Halves = true;
        }
        return backend;
    }
};

} // namespace

const ModelClass& nemotronShortcutClass() {
    static const NemotronShortcut instance;
    return instance;
}

} // namespace kvatlas::vllm
