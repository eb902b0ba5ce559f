#include "engines/vllm/v0_10/core.h"

#include "engines/vllm/ascend/allocate.h"
#include "map/strides.h"

#include <fmt/core.h>

namespace kvatlas::vllm::v0_10 {
namespace {

using ascend::maxRegisteredRegions;
using ascend::transferAlignment;

constexpr Count usualBlockSize = 128;
constexpr Count earlyKernelTokens = 64;

struct KeyAndValue {
    TensorId key;
    TensorId value;
};

/// One planned tensor, and how each revision allocates it.
class TensorWriter {
public:
    TensorWriter(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps, std::size_t index)
        : m_stage(stage), m_steps(steps), m_planned{index}, m_aligns(config.args.kvTransfer.isGiven) {
        for (const LayerRef& ref : stage.tensors.sharedBy.at(index))
            (stage.specOf(ref).kind == GroupKind::Mamba ? m_states : m_attention).push_back(ref);
    }

    /// PR 3007: nothing is shared, whatever the plan says.
    void bufferForEachLayer() {
        for (const LayerRef& ref : m_attention)
            bindAttention(splitPair({ref}), {ref});
        for (const LayerRef& ref : m_states)
            m_steps.bindStates(zeros(size(), "state of " + layersText({ref})), ref);
    }

    /// PR 3404: K and V are the halves of one tensor, which the state layers view whole. With a connector K and V are
    /// aligned apart, and the state layers view a concatenated copy.
    void oneBufferInHalves(TensorId whole) {
        KeyAndValue halves;
        if (m_aligns) {
            halves = splitPair(m_stage.tensors.sharedBy[m_planned.index]);
            m_steps.concatenate(whole, {halves.key, halves.value}, m_planned, "joined copy of K and V");
        } else {
            whole = zeros(size(), "cache of " + layersText(m_stage.tensors.sharedBy[m_planned.index]));
            halves = {m_steps.slice(whole, Bytes(), size() / 2), m_steps.slice(whole, size() / 2, size() / 2)};
        }
        bindAttention(halves, m_attention);
        bindStates(whole);
    }

    /// PR 3760: one K and V for the attention layers, and one more buffer for the state layers.
    void bufferForEachKind() {
        if (!m_attention.empty())
            bindAttention(splitPair(m_attention), m_attention);
        if (!m_states.empty())
            bindStates(zeros(size(), "state of " + layersText(m_states)));
    }

    /// Every revision keeps an MLA cache as two tensors, and adds the alignment to them in elements, not bytes.
    void latentAndRope() {
        const LayerRef& ref = m_attention.at(0);
        const KvCacheSpec& spec = m_stage.specOf(ref);
        std::array parts = {std::pair(Role::Rope, spec.ropeSize),
                            std::pair(Role::Latent, spec.headSize - spec.ropeSize)};
        if (m_aligns)
            std::swap(parts[0], parts[1]);
        for (const auto& [role, width] : parts) {
            const Bytes element = sizeOf(spec.dtype);
            const TensorId tensor = zeros(element * checkedProduct(m_stage.blocks, spec.blockSize, width),
                                          fmt::format("{} of layer {}", nameOf(role), ref.layer), element.count());
            m_steps.bind(tensor, ref, plane(spec, role, width));
        }
    }

private:
    [[nodiscard]] Bytes size() const { return m_stage.tensorSize(); }

    /// With a connector, allocates more than it needs and slices an aligned part.
    TensorId zeros(Bytes bytes, std::string purpose, Count slackFactor = 1) {
        if (!m_aligns)
            return m_steps.zeros(bytes, m_planned, std::move(purpose));
        const TensorId padded = m_steps.zeros(bytes + transferAlignment * slackFactor, m_planned, std::move(purpose));
        return m_steps.slice(padded, Bytes(), bytes, transferAlignment);
    }

    KeyAndValue splitPair(const std::vector<LayerRef>& sharedBy) {
        return {zeros(size() / 2, "K of " + layersText(sharedBy)), zeros(size() / 2, "V of " + layersText(sharedBy))};
    }

    /// With several groups, each block is cut into the kernel's smaller ones.
    [[nodiscard]] View plane(const KvCacheSpec& spec, Role role, Count width) const {
        using enum AxisKind;
        const bool isCut = m_stage.groups.size() > 1 && spec.blockSize % earlyKernelTokens == 0;
        const Count rows = isCut ? spec.blockSize / earlyKernelTokens : 1;
        return {.role = role,
                .dtype = spec.dtype,
                .axes = packAxes({{Block, checkedProduct(m_stage.blocks, rows)},
                                  {Token, spec.blockSize / rows},
                                  {Head, spec.heads},
                                  {Element, width}},
                                 spec.dtype),
                .rowsPerBlock = rows};
    }

    void bindAttention(KeyAndValue pair, const std::vector<LayerRef>& sharedBy) {
        for (const LayerRef& ref : sharedBy) {
            const KvCacheSpec& spec = m_stage.specOf(ref);
            m_steps.bind(pair.key, ref, plane(spec, Role::Key, spec.headSize));
            m_steps.bind(pair.value, ref, plane(spec, Role::Value, spec.headSize));
        }
    }

    void bindStates(TensorId tensor) {
        for (const LayerRef& ref : m_states)
            m_steps.bindStates(tensor, ref);
    }

    const KvCacheConfig& m_stage;
    CacheBinder& m_steps;
    PlannedTensorId m_planned;
    bool m_aligns;
    std::vector<LayerRef> m_attention;
    std::vector<LayerRef> m_states;
};

/// vllm-ascend takes vLLM's plan and allocates in its own way: initialize_kv_cache_tensors in
/// vllm_ascend/worker/model_runner_v1.py.
class AscendCore final : public Core {
public:
    explicit AscendCore(AscendRevision revision) : m_revision(revision) {}

    [[nodiscard]] Count hybridBlockStep() const override { return earlyKernelTokens; }

    [[nodiscard]] BlockSizes blockSizes(BlockSizes blocks, const VllmConfig& config) const override {
        if (blocks.blockSize == 0)
            blocks.setBlockSize(usualBlockSize, "the default on Ascend");
        const ModelSpec& model = config.model;
        if (!model.state && model.traits.causal && config.args.cache.enablePrefixCaching.value_or(true))
            blocks.setBlockSize(usualBlockSize, "forced on Ascend while prefix caching is on");
        return blocks;
    }

    [[nodiscard]] HybridManager hybridManager(const VllmConfig& config) const override {
        return hybridManagerOf(config, false);
    }

    [[nodiscard]] Backend attentionBackend(const VllmConfig& config, Worksheet& /*sheet*/) const override {
        return {.title = config.usesMla() ? "Ascend MLA" : "Ascend attention"};
    }

    [[nodiscard]] KvCacheSpec layerSpec(const VllmConfig& config, const CacheLayer& layer) const override {
        KvCacheSpec spec = specOf(layer.kind, config);
        if (layer.hasReach(Reach::SlidingWindow) || layer.hasReach(Reach::Chunk)) { // They keep every token here.
            spec.kind = GroupKind::Full;
            spec.reachTokens = 0;
        }
        return spec;
    }

    void checkKvCache(const VllmConfig& config, const std::vector<KvCacheConfig>& /*stages*/,
                      Worksheet& sheet) const override {
        const EngineArgs& args = config.args;
        for (const CacheLayer& layer : config.model.layers) {
            if (layer.hasReach(Reach::Encoder) ||
                (keepsState(layer.kind) && !std::holds_alternative<GatedDeltaNet>(layer.kind))) {
                sheet.refuse("model_unsupported",
                             fmt::format("This revision allocates no cache for {} layers.", titleOf(layer.kind)),
                             "Serve it with --engine vllm.");
            }
        }
        if (args.kvTransfer.isGiven) {
            sheet.pool().limits.transferAlignment = transferAlignment;
            sheet.pool().limits.maxRegions = maxRegisteredRegions;
            if (config.model.traits.hybrid) {
                sheet.remark(
                    "vLLM 0.10.2 would refuse a hybrid model with a connector (hybrid_manager_required). The plan "
                    "is made as if there were none, to show what this revision then allocates.");
            }
        }
        if (config.hasQuantizedCache())
            sheet.unmodelled(
                "An fp8 cache is sized at one byte a value; whether Ascend's kernels take it is not known.");
        if (args.parallel.dcpSize > 1)
            sheet.unmodelled(
                "Decode context parallelism follows vLLM's plan; whether this revision runs it is not known.");
        if (args.additionalConfig)
            sheet.unmodelled(
                "--additional-config can select an int8 cache or the TorchAir runner, which allocate otherwise.");
    }

    void allocate(const VllmConfig& config, const KvCacheConfig& stage, CacheBinder& steps) const override {
        // PR 3404's loop keeps its copy in one variable, so a copy that no layer views lives until the next is made.
        const TensorId copy = m_revision == AscendRevision::Pr3404 ? steps.newName() : TensorId();
        for (std::size_t index = 0; index < stage.tensors.sharedBy.size(); ++index) {
            TensorWriter tensor(config, stage, steps, index);
            if (config.usesMla())
                tensor.latentAndRope();
            else if (m_revision == AscendRevision::Pr3007)
                tensor.bufferForEachLayer();
            else if (m_revision == AscendRevision::Pr3404)
                tensor.oneBufferInHalves(copy);
            else
                tensor.bufferForEachKind();
        }
    }

private:
    AscendRevision m_revision;
};

} // namespace

const Core& ascendCore(AscendRevision revision) {
    static const AscendCore pr3007(AscendRevision::Pr3007);
    static const AscendCore pr3404(AscendRevision::Pr3404);
    static const AscendCore pr3760(AscendRevision::Pr3760);
    return revision == AscendRevision::Pr3007 ? pr3007 : revision == AscendRevision::Pr3404 ? pr3404 : pr3760;
}

} // namespace kvatlas::vllm::v0_10
