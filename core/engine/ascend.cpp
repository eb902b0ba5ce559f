#include "engine/ascend_layouts.h"
#include "engine/profile.h"
#include "engine/step_writer.h"
#include "map/strides.h"

#include <fmt/core.h>

// vllm-ascend takes vLLM's plan and allocates in its own way, of which the plan knows nothing.
namespace kvatlas {
namespace {

using ascend::maxRegisteredRegions;
using ascend::transferAlignment;

constexpr Count usualBlockSize = 128;
constexpr Count earlyKernelTokens = 64;

struct KeyAndValue {
    TensorId key;
    TensorId value;
};

/// One planned tensor, and the moves that each revision makes with it.
class TensorWriter {
public:
    TensorWriter(const Deployment& deployment, const Stage& stage, StepWriter& steps, std::size_t index)
        : m_stage(stage), m_steps(steps), m_planned{index}, m_aligns(deployment.options.hasTransferConfig) {
        for (const Tenant& tenant : stage.grouping.tensors.at(index))
            (stage.specOf(tenant).kind == GroupKind::Mamba ? m_states : m_attention).push_back(tenant);
    }

    /// PR 3007: nothing is shared, whatever the plan says.
    void bufferForEachLayer() {
        for (const Tenant& tenant : m_attention)
            bindAttention(splitPair({tenant}), {tenant});
        for (const Tenant& tenant : m_states)
            m_steps.bindStates(zeros(size(), "state of " + layersText({tenant})), tenant);
    }

    /// PR 3404: K and V are the halves of the tensor that state views whole; or, if aligned, state views their copy.
    void oneBufferInHalves(TensorId whole) {
        KeyAndValue halves;
        if (m_aligns) {
            halves = splitPair(m_stage.grouping.tensors[m_planned.index]);
            m_steps.concatenate(whole, {halves.key, halves.value}, m_planned, "joined copy of K and V");
        } else {
            whole = zeros(size(), "cache of " + layersText(m_stage.grouping.tensors[m_planned.index]));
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

    /// Every revision keeps a latent as two tensors, and counts their slack in elements rather than bytes.
    void latentAndRope() {
        const Tenant& tenant = m_attention.at(0);
        const CacheSpec& spec = m_stage.specOf(tenant);
        std::array parts = {std::pair(Role::Rope, spec.ropeSize),
                            std::pair(Role::Latent, spec.headSize - spec.ropeSize)};
        if (m_aligns)
            std::swap(parts[0], parts[1]);
        for (const auto& [role, width] : parts) {
            const Bytes element = sizeOf(spec.dtype);
            const TensorId tensor = zeros(element * checkedProduct(m_stage.blocks, spec.blockSize, width),
                                          fmt::format("{} of layer {}", nameOf(role), tenant.layer), element.count());
            m_steps.bind(tensor, tenant, plane(spec, role, width));
        }
    }

private:
    [[nodiscard]] Bytes size() const { return m_stage.tensorSize(); }

    /// With a connector, it takes more than it needs and keeps an aligned part.
    TensorId zeros(Bytes bytes, std::string purpose, Count slackFactor = 1) {
        if (!m_aligns)
            return m_steps.zeros(bytes, m_planned, std::move(purpose));
        const TensorId padded = m_steps.zeros(bytes + transferAlignment * slackFactor, m_planned, std::move(purpose));
        return m_steps.slice(padded, Bytes(), bytes, transferAlignment);
    }

    KeyAndValue splitPair(const std::vector<Tenant>& tenants) {
        return {zeros(size() / 2, "K of " + layersText(tenants)), zeros(size() / 2, "V of " + layersText(tenants))};
    }

    /// With several groups, each block is cut into the kernel's smaller ones.
    [[nodiscard]] View plane(const CacheSpec& spec, Role role, Count width) const {
        using enum AxisKind;
        const bool isCut = m_stage.grouping.groups.size() > 1 && spec.blockSize % earlyKernelTokens == 0;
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

    void bindAttention(KeyAndValue pair, const std::vector<Tenant>& tenants) {
        for (const Tenant& tenant : tenants) {
            const CacheSpec& spec = m_stage.specOf(tenant);
            m_steps.bind(pair.key, tenant, plane(spec, Role::Key, spec.headSize));
            m_steps.bind(pair.value, tenant, plane(spec, Role::Value, spec.headSize));
        }
    }

    void bindStates(TensorId tensor) {
        for (const Tenant& tenant : m_states)
            m_steps.bindStates(tensor, tenant);
    }

    const Stage& m_stage;
    StepWriter& m_steps;
    PlannedTensorId m_planned;
    bool m_aligns;
    std::vector<Tenant> m_attention;
    std::vector<Tenant> m_states;
};

template <typename Write>
void forEachTensor(const Deployment& deployment, const Stage& stage, StepWriter& steps, Write write) {
    for (std::size_t index = 0; index < stage.grouping.tensors.size(); ++index) {
        TensorWriter tensor(deployment, stage, steps, index);
        if (deployment.isLatent())
            tensor.latentAndRope();
        else
            write(tensor);
    }
}

void allocateForEachLayer(const Deployment& deployment, const Stage& stage, StepWriter& steps) {
    forEachTensor(deployment, stage, steps, [](TensorWriter& tensor) { tensor.bufferForEachLayer(); });
}

void allocateInHalves(const Deployment& deployment, const Stage& stage, StepWriter& steps) {
    // The loop keeps its copy in one variable, so a copy that no layer wants lives until the next one is made.
    const TensorId copy = steps.newName();
    forEachTensor(deployment, stage, steps, [copy](TensorWriter& tensor) { tensor.oneBufferInHalves(copy); });
}

void allocateForEachKind(const Deployment& deployment, const Stage& stage, StepWriter& steps) {
    forEachTensor(deployment, stage, steps, [](TensorWriter& tensor) { tensor.bufferForEachKind(); });
}

void settleAscendBlockSize(Deployment& deployment) {
    if (deployment.blockSize == 0)
        deployment.setBlockSize(usualBlockSize, "the default on Ascend");
    const ModelSpec& model = deployment.model;
    if (!model.state && model.traits.causal && deployment.options.prefixCaching.value_or(true))
        deployment.setBlockSize(usualBlockSize, "forced on Ascend while prefix caching is on");
}

void checkAscendPlan(const Deployment& deployment, const std::vector<Stage>& /*stages*/, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    for (const CacheLayer& layer : deployment.model.layers) {
        if (layer.hasReach(Reach::Encoder) ||
            (keepsState(layer.kind) && !std::holds_alternative<GatedDeltaNet>(layer.kind))) {
            sheet.refuse("model_unsupported",
                         fmt::format("This revision allocates no cache for {} layers.", titleOf(layer.kind)),
                         "Serve it with --engine vllm.");
        }
    }
    if (options.hasTransferConfig) {
        sheet.pool().limits.transferAlignment = transferAlignment;
        sheet.pool().limits.maxRegions = maxRegisteredRegions;
        if (deployment.model.traits.hybrid) {
            sheet.remark("vLLM 0.10.2 would refuse a hybrid model with a connector (hybrid_manager_required). The plan "
                         "is made as if there were none, to show what this revision then allocates.");
        }
    }
    if (deployment.hasQuantizedCache())
        sheet.unmodelled("An fp8 cache is sized at one byte a value; whether Ascend's kernels take it is not known.");
    if (options.contextParallel > 1)
        sheet.unmodelled("Decode context parallelism follows vLLM's plan; whether this revision runs it is not known.");
    if (options.additionalConfig)
        sheet.unmodelled(
            "--additional-config can select an int8 cache or the TorchAir runner, which allocate otherwise.");
}

} // namespace

std::vector<EngineProfile> ascendProfiles() {
    EngineProfile pr3007 = vllmProfile();
    pr3007.name = "ascend-pr3007";
    pr3007.bareName = {};
    pr3007.hasKnownParser = false;
    pr3007.description = "vllm-ascend at PR 3007: every layer gets buffers of its own";
    pr3007.platforms = {Platform::Ascend};
    pr3007.usualAccelerator = "ascend-910b";
    pr3007.allocatorVariables.insert(pr3007.allocatorVariables.begin(), "PYTORCH_NPU_ALLOC_CONF");
    pr3007.reasonForV0 = [](const Deployment&) { return std::string(); };
    pr3007.backend = [](const Deployment& deployment, Worksheet&) {
        return Backend{.title = deployment.isLatent() ? "Ascend MLA" : "Ascend attention"};
    };
    pr3007.hybridBlockStep = earlyKernelTokens;
    pr3007.blockSize = settleAscendBlockSize;
    pr3007.plansWindows = false;
    pr3007.connectorEndsHybridManager = false;
    pr3007.checkPlan = checkAscendPlan;
    pr3007.allocate = allocateForEachLayer;

    EngineProfile pr3404 = pr3007;
    pr3404.name = "ascend-pr3404";
    pr3404.description = "vllm-ascend at PR 3404, never merged: K and V are the halves of one shared buffer";
    pr3404.allocate = allocateInHalves;

    EngineProfile pr3760 = pr3007;
    pr3760.name = "ascend-pr3760";
    pr3760.description = "vllm-ascend at PR 3760: attention and state each get their own buffers";
    pr3760.allocate = allocateForEachKind;
    return {pr3007, pr3404, pr3760};
}

} // namespace kvatlas
