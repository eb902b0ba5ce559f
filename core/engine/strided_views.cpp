#include "engine/strided_views.h"

#include "engine/model_runner.h"
#include "engine/own_kernels.h"
#include "engine/profile.h"
#include "engine/shared_buffer.h"
#include "map/strides.h"

#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

using enum AxisKind;

constexpr Bytes rocmPage{4096};

/// One layer's cache, as the kernels index it.
struct Pages {
    const LayerCache& cache;
    Count blocks = 0;
    Count rowsPerBlock = 1;

    [[nodiscard]] Axis blockAxis() const { return {Block, checkedProduct(blocks, rowsPerBlock)}; }
    [[nodiscard]] Axis tokenAxis() const {
        return {Token, std::max<Count>(cache.spec.blockSize / rowsPerBlock / cache.spec.tokensPerEntry, 1)};
    }
    [[nodiscard]] Count entryElements() const { return cache.spec.entryBytes() / sizeOf(cache.spec.dtype); }

    /// (blocks, heads, tokens, K and V). Some formats and kernels give K and V places of their own among the heads.
    [[nodiscard]] std::vector<Axis> packedAxes() const {
        const Count heads = cache.spec.heads;
        const Count slots = cache.backend.joinsHeads ? 2 : heads * (cache.hasSplitHalves ? 2 : 1);
        return {blockAxis(),
                {cache.backend.joinsHeads ? KeyValue : Head, slots},
                tokenAxis(),
                {Element, entryElements() * heads / slots}};
    }
    [[nodiscard]] View viewOf(std::vector<Axis> axes) const {
        if (cache.spec.headAxis == CacheSpec::HeadAxis::AfterTokens)
            std::swap(axes[1], axes[2]);
        else if (cache.spec.isLatent() && axes.size() == 4 && cache.spec.headAxis == CacheSpec::HeadAxis::Dropped)
            axes.erase(axes.begin() + 1);
        return {
            .role = cache.spec.role, .dtype = cache.spec.dtype, .axes = std::move(axes), .rowsPerBlock = rowsPerBlock};
    }
};

/// The largest size that divides the group's blocks and that all its kernels run on; nothing if there is none.
std::optional<Count> kernelBlockSize(const Deployment& deployment, const CacheGroup& group) {
    const Count size = group.spec.blockSize;
    const auto runs = [&](Count each) {
        return std::ranges::all_of(group.members, [&](const auto& cache) { return cache.backend.runsBlocksOf(each); });
    };
    if (runs(size) || !deployment.engine.has(Rule::KernelBlocks))
        return size;
    if (std::ranges::all_of(group.members, [](const auto& cache) { return cache.backend.largestBlock == 0; }))
        return std::nullopt;
    for (Count each = std::bit_floor(size); each > 0; each /= 2) {
        if (size % each == 0 && runs(each))
            return each;
    }
    return std::nullopt;
}

Pages pagesOf(const Deployment& deployment, const Stage& stage, const Tenant& tenant) {
    const CacheGroup& group = stage.grouping.groups[tenant.group.index];
    const Count size = group.spec.blockSize;
    const bool isStrided = interleavesLayers(deployment.layout) || stage.packing >= Packing::BySlot;
    const bool canSplit = !isStrided || stage.blockBytes == group.spec.pageSize;
    return {group.members[tenant.member], stage.blocks,
            canSplit ? size / kernelBlockSize(deployment, group).value_or(size) : 1};
}

/// Before the cache was one buffer, each backend had a shape of its own.
View viewOfTensor(const Deployment& deployment, const Pages& pages, bool besideState) {
    const CacheSpec& spec = pages.cache.spec;
    const Backend& backend = pages.cache.backend;
    const bool headsFirst = backend.followsLayout && deployment.layout == Layout::LBHNC;
    std::vector<Axis> axes;
    std::vector<std::size_t> order;
    if (spec.isLatent() || backend.packsKeyValue) {
        axes = pages.packedAxes();
        order = {0, 1, 2, 3};
        const bool namesTokensFirst = !spec.isLatent() && deployment.engine.kernels < Release{0, 26, 0};
        if (namesTokensFirst)
            std::swap(axes[1], axes[2]);
        if (namesTokensFirst == headsFirst)
            std::swap(order[1], order[2]);
    } else {
        axes = {{KeyValue, 2},
                pages.blockAxis(),
                pages.tokenAxis(),
                {Head, spec.heads},
                {Element, pages.entryElements() / 2}};
        order = {0, 1, 2, 3, 4};
        if (backend.blocksFirst)
            std::swap(axes[0], axes[1]);
        else if (besideState)
            std::swap(order[0], order[1]);
        if (headsFirst)
            std::swap(order[2], order[3]);
        else if (backend.tokensOutsideHalves)
            std::swap(order[1], order[2]);
    }
    View view = pages.viewOf(packAxes(std::move(axes), spec.dtype, order));
    if (spec.pageSize > spec.unpaddedPage())
        view.axes[view.blockAxis()].stride = spec.pageSize / pages.rowsPerBlock;
    return view;
}

void allocateTensors(const Deployment& deployment, const Stage& stage, StepWriter& steps) {
    const bool besideState = stage.holdsState();
    for (std::size_t index = 0; index < stage.grouping.tensors.size(); ++index) {
        const std::vector<Tenant>& tenants = stage.grouping.tensors[index];
        const TensorId tensor = steps.zeros(stage.tensorSize(index), {index}, "cache of " + layersText(tenants));
        for (const Tenant& tenant : tenants) {
            if (stage.specOf(tenant).kind == GroupKind::Mamba)
                steps.bindStates(tensor, tenant);
            else
                steps.bind(tensor, tenant, viewOfTensor(deployment, pagesOf(deployment, stage, tenant), besideState));
        }
    }
}

void allocatePacked(const Deployment& deployment, const Stage& stage, StepWriter& steps) {
    const TensorId buffer = steps.zeros(stage.blockBytes * stage.blocks, {0}, "the whole cache");
    const std::size_t slots = stage.grouping.tensors.size();
    for (std::size_t slot = 0; slot < slots; ++slot) {
        for (const Tenant& tenant : stage.grouping.tensors[slot]) {
            if (stage.specOf(tenant).kind == GroupKind::Mamba) {
                steps.bindStates(buffer, tenant, stage.slotStarts.at(slot), stage.blockBytes);
                continue;
            }
            const Pages pages = pagesOf(deployment, stage, tenant);
            View view = viewOfTensor(deployment, pages, false);
            if (stage.packing == Packing::ByLayerAxis) {
                view.offset = addLayerAxis(deployment, pages.cache.backend, slots, view) * slot;
            } else {
                view.offset = stage.slotStarts.at(slot);
                view.axes[view.blockAxis()].stride = stage.blockBytes / pages.rowsPerBlock;
            }
            steps.bind(buffer, tenant, std::move(view));
        }
    }
}

/// A group's layers that have one spec, and so are slices of one tensor with a layer axis.
std::vector<std::vector<Tenant>> runsOf(const Deployment& deployment, const CacheGroup& group, GroupId id) {
    // From 0.30 a latent's spec says whether its layer has an indexer of its own.
    std::set<int> indexing;
    for (const LayerCache& cache : group.members) {
        if (cache.spec.role == Role::Indexer && deployment.engine.vllm >= Release{0, 30, 0})
            indexing.insert(cache.layer);
    }
    std::vector<std::vector<Tenant>> runs;
    for (std::size_t index = 0; index < group.members.size(); ++index) {
        const LayerCache& cache = group.members[index];
        auto run = std::ranges::find_if(runs, [&](const std::vector<Tenant>& tenants) {
            const LayerCache& first = group.members[tenants.front().member];
            return first.spec == cache.spec && first.backend.largestBlock == cache.backend.largestBlock &&
                   indexing.contains(first.layer) == indexing.contains(cache.layer);
        });
        (run == runs.end() ? runs.emplace_back() : *run).push_back({cache.layer, id, index});
    }
    return runs;
}

/// Binds a run that starts at `start`, and returns where the next one does.
Bytes bindRun(const Deployment& deployment, const Stage& stage, const std::vector<Tenant>& run, TensorId buffer,
              Bytes start, StepWriter& steps) {
    const Layout layout = deployment.layout;
    const CacheSpec& spec = stage.specOf(run.front());
    const Bytes blockStride = interleavesLayers(layout) ? stage.blockBytes : spec.pageSize;
    const Bytes room = interleavesLayers(layout) ? spec.pageSize : spec.pageSize * stage.blocks;
    if (spec.kind == GroupKind::Mamba) {
        for (std::size_t place = 0; place < run.size(); ++place)
            steps.bindStates(buffer, run[place], start + room * place, blockStride);
        return start + room * run.size();
    }
    const Pages pages = pagesOf(deployment, stage, run.front());
    std::array<std::size_t, 4> order = {0, 1, 2, 3};
    if (layout == Layout::LBNHC || layout == Layout::BLNHC)
        std::swap(order[1], order[2]);
    else if (layout == Layout::LHBNC)
        std::swap(order[0], order[1]);
    std::vector<Axis> axes = packAxes(pages.packedAxes(), spec.dtype, order);
    Bytes layerStride = room;
    if (layout == Layout::BHLNC)
        axes[1].stride = (layerStride = axes[1].stride) * run.size();
    if (layout != Layout::LHBNC)
        axes[0].stride = blockStride / pages.rowsPerBlock;
    View view = pages.viewOf(std::move(axes));
    for (std::size_t place = 0; place < run.size(); ++place) {
        view.offset = start + layerStride * place;
        steps.bind(buffer, run[place], view);
    }
    return start + room * run.size();
}

void allocateOneBuffer(const Deployment& deployment, const Stage& stage, StepWriter& steps) {
    const Bytes size = stage.blockBytes * stage.blocks;
    const bool rounds = deployment.accelerator.platform == Platform::Rocm;
    TensorId buffer = steps.zeros(rounds ? size.roundedUpTo(rocmPage) : size, {0}, "the whole cache");
    if (rounds)
        buffer = steps.slice(buffer, Bytes(), size);
    for (GroupId id; id.index < stage.grouping.groups.size(); ++id.index) {
        Bytes start;
        for (const std::vector<Tenant>& run : runsOf(deployment, stage.grouping.groups[id.index], id))
            start = bindRun(deployment, stage, run, buffer, start, steps);
    }
}

void checkKernelBlocks(const Deployment& deployment, const Stage& stage, const CacheGroup& group, Worksheet& sheet) {
    const Count size = group.spec.blockSize;
    const std::string_view title = group.members.front().backend.title;
    const std::optional<Count> kernel = kernelBlockSize(deployment, group);
    if (!kernel) {
        sheet.refuse("block_size_unsupported", fmt::format("{} cannot run on blocks of {} tokens.", title, size),
                     "Leave --block-size to its default.");
        return;
    }
    const bool isOneRun = interleavesLayers(deployment.layout) || stage.packing >= Packing::BySlot
                              ? stage.blockBytes == group.spec.pageSize
                              : keepsPagesWhole(deployment.layout);
    const bool hasOneSlot = group.spec.heads == 1 && !group.members.front().backend.joinsHeads;
    if (*kernel != size && !isOneRun && (deployment.layout != Layout::LHBNC || !hasOneSlot)) {
        sheet.refuse("block_size_unsupported",
                     fmt::format("{} needs blocks of {} tokens, and in the layout {} those of {} cannot be cut up.",
                                 title, *kernel, nameOf(deployment.layout), size),
                     fmt::format("Use --block-size {}, or VLLM_KV_CACHE_LAYOUT=LBHNC.", *kernel));
    }
}

/// What the workers before 0.29 get wrong.
void checkTensorBinding(const Deployment& deployment, const Stage& stage, Worksheet& sheet) {
    const bool dropsOrder = stage.packing == Packing::BySlot && deployment.layout == Layout::LBHNC;
    if (stage.packing >= Packing::BySlot && (stage.holdsState() || dropsOrder)) {
        sheet.unmodelled("This is the plan for enable_cross_layers_blocks. This release's worker departs from it as it "
                         "binds states, or heads that lie outside the tokens.");
    }
    // A borrower is added to its owner's group, and then looked for among the specs of a group that has several.
    if (deployment.engine.vllm >= Release{0, 24, 0} && !stage.borrowers.empty() && stage.grouping.groups.size() == 1 &&
        deployment.model.hasReach(Reach::Full) && deployment.model.hasReach(Reach::SlidingWindow) &&
        usesFirstRunner(deployment) && !deployment.hybridManagerOffBy.empty())
        refuseWithoutManager(deployment, sheet);
}

} // namespace

void checkStateBlocks(const Deployment& deployment, const Stage& stage, Worksheet& sheet) {
    const auto isPlanar = [](const LayerCache& cache) {
        return cache.spec.kind != GroupKind::Mamba && !cache.spec.isLatent() && !cache.backend.blocksFirst;
    };
    if (!deployment.engine.has(Rule::StateBlockPerRequest)) {
        if (stage.blocks == 2 && std::ranges::any_of(stage.caches, isPlanar) &&
            deployment.backend.runsBlocksOf(deployment.blockSize))
            refuseTwoBlocks(sheet);
    } else if (deployment.options.capturesGraphs && deployment.backend.title != flexAttentionTitle &&
               deployment.maxSequences > stage.blocks) {
        sheet.refuse(
            "too_few_state_blocks",
            fmt::format("Each of the {} requests of a captured graph needs a block for its state, and there are "
                        "only {}.",
                        deployment.maxSequences, stage.blocks),
            fmt::format("Use --max-num-seqs {} or less, or give the cache more memory.", stage.blocks));
    }
}

void checkKernels(const Deployment& deployment, const std::vector<Stage>& stages, Worksheet& sheet) {
    checkOwnCaches(deployment, stages, sheet);
    for (const Stage& stage : stages) {
        for (const CacheGroup& group : stage.grouping.groups) {
            if (group.spec.kind != GroupKind::Mamba && !group.members.empty())
                checkKernelBlocks(deployment, stage, group, sheet);
        }
        if (stage.holdsState())
            checkStateBlocks(deployment, stage, sheet);
        checkTensorBinding(deployment, stage, sheet);
    }
    for (const LayerSetup& setup : deployment.layerSetups) {
        if (deployment.options.contextParallel > 1 && !setup.backend.title.empty() && !setup.backend.splitsContext) {
            sheet.refuse("dcp_unsupported", fmt::format("{} cannot split a request's context.", setup.backend.title),
                         "Remove --decode-context-parallel-size, or choose another attention backend.");
        }
    }
}

void allocateStrided(const Deployment& deployment, const Stage& stage, StepWriter& steps) {
    if (stage.grouping.tensors.empty())
        return;
    if (deployment.isOneBuffer())
        allocateOneBuffer(deployment, stage, steps);
    else if (stage.packing != Packing::None)
        allocatePacked(deployment, stage, steps);
    else
        allocateTensors(deployment, stage, steps);
}

} // namespace kvatlas
