#include "engines/vllm/ascend/allocate.h"

#include "engines/vllm/platforms/plugins.h"
#include "map/strides.h"
#include "map/wording.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas::vllm::ascend {
namespace {

/// The tensors that one layer's kernels get, each packed as if it had a buffer to itself.
std::vector<View> partsOf(const VllmConfig& config, const KvCacheSpec& spec, Count blocks, Count kernelBlock) {
    using enum AxisKind;
    std::vector<View> parts;
    for (const StateTensor& state : spec.states)
        parts.push_back(denseState(state, blocks));
    const Count tokens = spec.blockSize % kernelBlock == 0 ? kernelBlock : spec.blockSize;
    const auto add = [&](Role role, Count width, Count copies) {
        const Count rows = spec.blockSize / tokens * copies;
        std::vector<Axis> axes = {
            {Block, checkedProduct(blocks, rows)}, {Token, tokens}, {Head, spec.heads}, {Element, width}};
        if (isTiled(config) && spec.heads * width % tileWidth == 0)
            axes = {axes[0], {Element, spec.heads * width / tileWidth}, axes[1], {Element, tileWidth}};
        else if (!spec.isLatent() && config.isOneBuffer() &&
                 (config.layout == KvCacheLayout::LBHNC || config.layout == KvCacheLayout::BLHNC))
            std::swap(axes[1], axes[2]);
        if (width > 0)
            parts.push_back(
                {.role = role, .dtype = spec.dtype, .axes = packAxes(axes, spec.dtype), .rowsPerBlock = rows});
    };
    // Under context parallelism, every rank keeps the indexer's keys of all ranks.
    const Count indexerCopies = config.args.parallel.dcpSize;
    if (spec.role == Role::Indexer) {
        add(Role::Indexer, spec.headSize, indexerCopies);
    } else if (spec.isLatent()) {
        add(Role::Latent, spec.headSize - spec.ropeSize, 1);
        add(Role::Rope, spec.ropeSize, 1);
        // Before the indexer had a spec of its own, it was the rest of the latent's entry.
        const Count values = spec.entryBytes() / sizeOf(spec.dtype);
        if (values > spec.headSize)
            add(Role::Indexer, (values - spec.headSize) / indexerCopies, indexerCopies);
    } else if (spec.states.empty()) {
        add(Role::Key, spec.headSize, 1);
        add(Role::Value, spec.valueSize, 1);
    }
    return parts;
}

bool keepsLayersWhole(KvCacheLayout layout) {
    return !isBlockOutermost(layout) && isBlockCompact(layout);
}

Bytes sizeOfAll(const View& part) {
    return part.bytesPerBlock() * part.blockCount();
}

/// The ways in which the plugin allocates and views a stage's layers.
class LayerWriter {
public:
    LayerWriter(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps, bool cutsBlocks)
        : m_config(config), m_stage(stage), m_steps(steps), m_cutsBlocks(cutsBlocks) {}

    [[nodiscard]] bool isState(const LayerRef& ref) const { return m_stage.specOf(ref).kind == GroupKind::Mamba; }
    [[nodiscard]] Bytes sizeOf(const LayerRef& ref) const { return m_stage.specOf(ref).pageSize * m_stage.blocks; }

    TensorId zeros(Bytes size, std::size_t planned, std::string purpose) {
        return alignedZeros(m_config, m_steps, size, planned, std::move(purpose));
    }

    /// A buffer for each part, which all these layers view whole.
    void apart(const std::vector<LayerRef>& sharedBy, std::size_t planned) {
        std::vector<TensorId> buffers;
        for (const LayerRef& ref : sharedBy) {
            std::size_t index = 0;
            for (const View& part : parts(ref)) {
                if (index == buffers.size()) {
                    buffers.push_back(zeros(sizeOfAll(part), planned,
                                            fmt::format("{} of {}", roleText(part.role), layersText(sharedBy))));
                }
                m_steps.bind(buffers[index++], ref, part);
            }
        }
    }

    /// One part after the other. States start at the front of the layer's bytes, and attention ends at their back.
    void inPlanes(TensorId source, const LayerRef& ref, Bytes start = Bytes()) {
        std::vector<View> views = parts(ref);
        if (!isState(ref)) {
            start += sizeOf(ref);
            for (const View& part : views)
                start -= sizeOfAll(part);
        }
        for (View& part : views) {
            part.offset = std::exchange(start, start + sizeOfAll(part));
            m_steps.bind(source, ref, std::move(part));
        }
    }

    /// The parts side by side in each kernel block.
    void inPages(TensorId source, const LayerRef& ref, Bytes start = Bytes()) {
        for (View& part : parts(ref)) {
            Axis& blocks = part.axes.front();
            part.offset = std::exchange(start, start + blocks.stride);
            blocks.stride = m_stage.specOf(ref).pageSize / part.rowsPerBlock;
            m_steps.bind(source, ref, std::move(part));
        }
    }

    /// One buffer, in which each of these layers finds its planes.
    void sharedPlanes(const std::vector<LayerRef>& sharedBy, std::size_t planned) {
        const TensorId buffer = zeros(sizeOf(sharedBy.front()), planned, "cache of " + layersText(sharedBy));
        for (const LayerRef& ref : sharedBy)
            inPlanes(buffer, ref);
    }

private:
    [[nodiscard]] std::vector<View> parts(const LayerRef& ref) const {
        const KvCacheSpec& spec = m_stage.specOf(ref);
        return partsOf(m_config, spec, m_stage.blocks, m_cutsBlocks ? kernelBlockOf(m_config, spec) : spec.blockSize);
    }

    const VllmConfig& m_config;
    const KvCacheConfig& m_stage;
    CacheBinder& m_steps;
    bool m_cutsBlocks;
};

bool isHybrid(const WorkerSpec& stage) {
    return stage.holdsState() && stage.holds(GroupKind::Full);
}

bool isStep(const VllmConfig& config) {
    return config.model.type.starts_with("step3p") || config.model.type.starts_with("step5");
}

/// GLM-5's layers all lie in one buffer, although they form a single group and so overlay nothing.
bool joinsSparseLayers(const VllmConfig& config) {
    return config.model.type == "glm_moe_dsa" && keepsLayersWhole(config.layout);
}

/// Only the fused MLA prolog writes a latent with a block stride, and it supports few hidden sizes:
/// PROLOG_V3_SUPPORTED_INPUT_SIZES in vllm_ascend/attention/mla_v1.py.
bool takesStridedLatent(const VllmConfig& config) {
    constexpr std::array<Count, 9> widths = {1024, 2048, 3072, 4096, 5120, 6144, 7168, 7680, 8192};
    const auto& latent = std::get<LatentAttention>(config.model.attention.value());
    const std::vector<std::string>& connectors = config.args.kvTransfer.connectors;
    const bool connectorCopes = connectors.empty() || connectors.front() == "MooncakeConnectorV2" ||
                                connectors.front() == "MooncakePullConnector";
    return latent.compressesQuery && latent.ropeSize > 0 && config.dtype == DType::BFloat16 &&
           std::ranges::find(widths, config.model.weights.width) != widths.end() && connectorCopes &&
           !config.model.traits.sparse && !asksForTiles(config);
}

bool takesBlockStride(const VllmConfig& config, const KvCacheConfig& stage, const LayerRef& ref) {
    const KvCacheSpec& spec = stage.specOf(ref);
    if (spec.isLatent())
        return config.usesMla() && takesStridedLatent(config);
    // A sliding-window or chunked layer runs its own kernels even if its spec was converted to full attention.
    const bool isLocal = std::ranges::any_of(stage.caches, [&](const LayerSpec& cache) {
        return cache.layer == ref.layer &&
               (cache.spec.kind == GroupKind::SlidingWindow || cache.spec.kind == GroupKind::ChunkedLocal);
    });
    const bool runsPagedAttention = spec.headSize == 512 && !config.args.speculative && !config.isPooling();
    return spec.kind == GroupKind::Full && !isLocal && !runsPagedAttention;
}

void allocateShared(const VllmConfig& config, const KvCacheConfig& stage, LayerWriter& writer) {
    const TensorId buffer = writer.zeros(stage.tensors.blockBytes * stage.blocks, 0, "the whole cache");
    // The plugin takes each layer's start from the plan, but its block stride from the page, whatever the layout.
    const Count blocksBetweenLayers = isBlockOutermost(config.layout) ? 1 : stage.blocks;
    const bool isPlanar = !isHybrid(stage) && !isStep(config);
    for (GroupId id; id.index < stage.groups.size(); ++id.index) {
        const std::vector<LayerSpec>& members = stage.groups[id.index].members;
        Bytes start;
        for (const bool wantsIndexers : {true, false}) {
            for (std::size_t index = 0; index < members.size(); ++index) {
                if ((members[index].spec.role == Role::Indexer) != wantsIndexers)
                    continue;
                if (const LayerRef ref{members[index].layer, id, index}; isPlanar)
                    writer.inPlanes(buffer, ref, start);
                else
                    writer.inPages(buffer, ref, start);
                start += members[index].spec.pageSize * blocksBetweenLayers;
            }
        }
    }
}

/// _allocate_kv_cache_tensors of the 310P's model runner. Attention has tensors of its own, as a plain buffer cannot be
/// viewed in the NZ format.
void allocateTiled(const KvCacheConfig& stage, LayerWriter& writer, bool sharesAttention) {
    for (std::size_t slot = 0; slot < stage.tensors.sharedBy.size(); ++slot) {
        std::vector<LayerRef> states;
        std::vector<LayerRef> attention;
        for (const LayerRef& ref : stage.tensors.sharedBy[slot]) {
            if (writer.isState(ref))
                states.push_back(ref);
            else if (sharesAttention)
                attention.push_back(ref);
            else
                writer.apart({ref}, slot);
        }
        writer.apart(attention, slot);
        if (!states.empty())
            writer.sharedPlanes(states, slot);
    }
}

} // namespace

bool isTiled(const VllmConfig& config) {
    return config.card.name == "ascend-310p";
}

Count kernelBlockOf(const VllmConfig& config, const KvCacheSpec& spec) {
    constexpr Count widestHead = 128;
    const bool needsHalf = spec.headSize > widestHead || spec.blockSize % kernelTokens != 0;
    return isTiled(config) && needsHalf ? kernelTokens / 2 : kernelTokens;
}

bool asksForTiles(const VllmConfig& config) {
    return additionalSetting(config, "enable_kv_nz").isTrue();
}

TensorId alignedZeros(const VllmConfig& config, CacheBinder& steps, Bytes size, std::size_t planned,
                      std::string purpose) {
    if (!config.args.kvTransfer.isGiven)
        return steps.zeros(size, {planned}, std::move(purpose));
    const TensorId padded = steps.zeros(size + transferAlignment, {planned}, std::move(purpose));
    return steps.slice(padded, Bytes(), size, transferAlignment);
}

bool sharesOneBuffer(const VllmConfig& config, const WorkerSpec& stage) {
    const EngineArgs& args = config.args;
    const bool overlaysWindows = config.model.type.starts_with("gemma4") && config.hasHybridManager() &&
                                 stage.holds(GroupKind::Full) && stage.holds(GroupKind::SlidingWindow) &&
                                 config.dtype != DType::Float32 && !args.kvTransfer.isGiven &&
                                 keepsLayersWhole(config.layout);
    return !isTiled(config) && (config.model.traits.compressed || isHybrid(stage) || isStep(config) ||
                                overlaysWindows || joinsSparseLayers(config));
}

void allocateInPlanes(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) {
    LayerWriter writer(config, stage, steps, stage.groups.size() > 1 || isTiled(config));
    if (isTiled(config)) {
        allocateTiled(stage, writer, true);
        return;
    }
    for (std::size_t slot = 0; slot < stage.tensors.sharedBy.size(); ++slot) {
        if (stage.holdsState())
            writer.sharedPlanes(stage.tensors.sharedBy[slot], slot);
        else
            writer.apart(stage.tensors.sharedBy[slot], slot);
    }
}

void allocateInPages(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) {
    LayerWriter writer(config, stage, steps, true);
    if (isTiled(config)) {
        allocateTiled(stage, writer, false);
        return;
    }
    if (sharesOneBuffer(config, stage)) {
        allocateShared(config, stage, writer);
        return;
    }
    for (std::size_t slot = 0; slot < stage.tensors.sharedBy.size(); ++slot) {
        for (const LayerRef& ref : stage.tensors.sharedBy[slot]) {
            if (writer.isState(ref) || takesBlockStride(config, stage, ref))
                writer.inPages(writer.zeros(writer.sizeOf(ref), slot, "cache of " + layersText({ref})), ref);
            else
                writer.apart({ref}, slot);
        }
    }
}

} // namespace kvatlas::vllm::ascend
