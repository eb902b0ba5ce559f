#include "engine/ascend_compressed.h"

#include "engine/ascend_layouts.h"
#include "engine/compressed_groups.h"
#include "engine/profile.h"
#include "map/strides.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas::ascend {
namespace {

constexpr DType indexerScaleType = DType::Float16;

bool isDraftTenant(const Stage& stage, const Tenant& tenant) {
    return stage.grouping.groups[tenant.group.index].members[tenant.member].isDraft;
}

/// An indexer's page holds its keys, and after them a scale for each.
void bindCompressed(const Stage& stage, const Tenant& tenant, TensorId buffer, Bytes start, StepWriter& steps) {
    using enum AxisKind;
    const CacheSpec& spec = stage.specOf(tenant);
    const auto bindPart = [&](DType dtype, Count width) {
        const Count entries = spec.blockSize / spec.tokensPerEntry;
        std::vector<Axis> axes =
            packAxes({{Block, stage.blocks}, {Token, entries}, {Head, 1}, {Element, width}}, dtype);
        const Bytes offset = std::exchange(start, start + axes.front().stride);
        axes.front().stride = spec.pageSize;
        steps.bind(buffer, tenant, {.role = spec.role, .dtype = dtype, .axes = std::move(axes), .offset = offset});
    };
    bindPart(spec.dtype, spec.headSize);
    if (spec.role == Role::Indexer)
        bindPart(indexerScaleType, 1);
}

} // namespace

void checkCompressedSettings(Deployment& deployment, Worksheet& sheet) {
    if (deployment.hasQuantizedCache())
        throw InputError("--kv-cache-dtype: a quantised cache for compressed attention on Ascend is not modelled");
    if (!deployment.engine.has(Rule::OneBuffer))
        sheet.unmodelled("This model's layout follows this release's source; it was not compared with a run.");
    const Count most = deployment.model.queryHeads > 64 ? 16 : 8;
    if (deployment.options.tensorParallel > most && deployment.engine.has(Rule::OneBuffer)) {
        sheet.refuse("model_unsupported", fmt::format("This release runs the model on at most {} ranks.", most),
                     fmt::format("Use --tensor-parallel-size {}, and --data-parallel-size for the other cards.", most));
    }
    if (deployment.options.hybridManager == false && deployment.engine.has(Rule::OneBuffer)) {
        deployment.options.hybridManager = true;
        sheet.remark("--disable-hybrid-kv-cache-manager has no effect: the plugin groups this model's caches itself.");
    }
}

void settleCompressedBlockSize(Deployment& deployment) {
    if (deployment.blockSize == 0 && deployment.engine.has(Rule::LargerDefaultBlock))
        deployment.setBlockSize(64, "vLLM's default");
    if (deployment.blockSize != 32 && deployment.blockSize != 64 && deployment.blockSize != 128)
        deployment.setBlockSize(32, "the plugin's choice for compressed attention");
}

CacheSpec compressedSpec(const Deployment& deployment, const CacheLayer& layer) {
    const auto& cache = std::get<SideCache>(layer.kind);
    CacheSpec spec = specOf(layer.kind, deployment);
    spec.pageAlignment = Bytes(1);
    spec.headSize = cache.size;
    Count tokens = deployment.blockSize * cache.tokensPerEntry;
    if (spec.role == Role::Indexer) {
        spec.dtype = DType::Int8;
        spec.entrySize = Bytes(cache.size) + sizeOf(indexerScaleType);
    } else if (spec.dtype == DType::Float32) { // Tokens that wait for a compressor are that much larger.
        tokens = deployment.blockSize / (cache.window < 128 ? 16 : 4);
    } else {
        spec.dtype = deployment.dtype;
    }
    spec.setBlockSize(tokens);
    return spec;
}

void arrangeCompressed(const Deployment& deployment, Stage& stage) {
    if (!deployment.model.traits.compressed || stage.grouping.groups.empty() ||
        stage.grouping.groups.front().members.empty())
        return;
    const std::vector<Bytes> tuple = tupleOf(stage.grouping);
    std::vector<std::vector<std::vector<Tenant>>> bySize(tuple.size());
    std::vector<Tenant> drafts;
    for (std::vector<Tenant>& slot : slotsByPage(stage.grouping)) {
        const auto size = std::ranges::lower_bound(tuple, stage.specOf(slot.front()).pageSize) - tuple.begin();
        const auto isDraft = [&](const Tenant& tenant) { return isDraftTenant(stage, tenant); };
        std::ranges::copy_if(slot, std::back_inserter(drafts), isDraft);
        std::erase_if(slot, isDraft);
        if (!slot.empty())
            bySize.at(static_cast<std::size_t>(size)).push_back(std::move(slot));
    }
    const std::size_t tuples = std::ranges::max(bySize, {}, &std::vector<std::vector<Tenant>>::size).size();
    stage.grouping.tensors.clear();
    stage.slotStarts.clear();
    Bytes start;
    for (std::size_t index = 0; index < tuples + drafts.size(); ++index) {
        for (std::size_t size = 0; size < tuple.size(); ++size) {
            std::vector<Tenant> slot = index < bySize[size].size() ? bySize[size][index] : std::vector<Tenant>();
            if (index >= tuples && stage.specOf(drafts[index - tuples]).pageSize == tuple[size])
                slot = {drafts[index - tuples]};
            if (!slot.empty()) {
                stage.grouping.tensors.push_back(std::move(slot));
                stage.slotStarts.push_back(start);
            }
            start += tuple[size];
        }
    }
    stage.blockBytes = start;
    stage.packing = deployment.engine.has(Rule::OneBuffer) ? Packing::BySlot : Packing::None;
}

void allocateCompressed(const Deployment& deployment, const Stage& stage, StepWriter& steps) {
    std::optional<TensorId> whole;
    if (stage.packing != Packing::None)
        whole = alignedZeros(deployment, steps, stage.blockBytes * stage.blocks, 0, "the whole cache");
    for (std::size_t slot = 0; slot < stage.grouping.tensors.size(); ++slot) {
        const std::vector<Tenant>& tenants = stage.grouping.tensors[slot];
        const TensorId buffer =
            whole ? *whole
                  : alignedZeros(deployment, steps, stage.tensorSize(slot), slot, "cache of " + layersText(tenants));
        for (const Tenant& tenant : tenants)
            bindCompressed(stage, tenant, buffer, whole ? stage.slotStarts[slot] * stage.blocks : Bytes(), steps);
    }
}

} // namespace kvatlas::ascend
