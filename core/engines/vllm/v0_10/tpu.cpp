#include "engines/vllm/v0_10/core.h"

#include "base/text.h"
#include "engines/vllm/tpu/pallas.h"
#include "map/strides.h"

#include <fmt/core.h>

namespace kvatlas::vllm::v0_10 {
namespace {

KvCacheSpec attentionSpec(const VllmConfig& config) {
    return config.model.attention ? specOf(*config.model.attention, config) : KvCacheSpec();
}

void refuseWhatTpusLack(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    if (config.model.state || config.usesMla()) {
        const CacheKind& kind = config.model.state ? *config.model.state : *config.model.attention;
        sheet.refuse("model_unsupported", fmt::format("This release has no TPU cache for {} layers.", titleOf(kind)),
                     "Serve it with --engine vllm.");
    }
    if (args.speculative)
        sheet.refuse("flags_conflict", "A TPU cannot decode speculatively.", "Remove --speculative-config.");
    if (args.parallel.ppSize > 1 || args.parallel.dcpSize > 1)
        sheet.unmodelled("Pipeline and context parallelism follow vLLM's plan; whether a TPU runs them is not known.");
}

std::string whySoManySlices(Count slices, Bytes page, Bytes assumedPage, Bytes share) {
    if (page.isZero() || assumedPage.isZero())
        return fmt::format("it takes {} at most", tpuMaxSlices);
    std::string text = share < tpuScratchLimit
                           ? fmt::format("it lets pages of {} take only {}, to leave room for the rest of the kernel",
                                         toText(page), toText(share))
                           : fmt::format("it assumes pages of {} when it fills the {}; they are {}",
                                         toText(assumedPage), toText(share), toText(page));
    if (slices < share / assumedPage) {
        text += slices == tpuMaxSlices ? fmt::format("; it takes {} at most", tpuMaxSlices)
                                       : "; the count is rounded down to a power of two";
    }
    return text;
}

void checkKernel(const VllmConfig& config, TpuRevision revision, Worksheet& sheet) {
    refuseWhatTpusLack(config, sheet);
    const KvCacheSpec spec = attentionSpec(config);
    const Bytes page = tpuKernelPage(spec.blockSize, spec.heads, spec.headSize, spec.dtype);
    // PR 20415 counted K without V, left padding out, and gave the slices all of the scratch.
    const bool underrates = revision == TpuRevision::Pr20415;
    const Bytes assumedPage = underrates ? spec.pageSize / 2 : page;
    const Bytes share = underrates ? tpuScratchLimit : tpuScratchShare;
    const Count slices = tpuSlicesPerBlock(assumedPage, share);
    sheet.report().kernelPageBytes = page;
    sheet.derive(Topic::Page, "Kernel page", toExactText(page),
                 page.isZero()
                     ? "the model has no attention"
                     : fmt::format("{} x {} K and V heads, packed into 32-bit words, x head size {} padded to "
                                   "{} x {}",
                                   counted(spec.blockSize, "token"), 2 * spec.heads, spec.headSize,
                                   roundUp(spec.headSize, tpuLaneWidth), toExactText(sizeOf(spec.dtype))));
    if (slices == 0) {
        sheet.refuse("page_too_large",
                     fmt::format("A page of {} does not fit in the KV update kernel's {} of scratch (VMEM).",
                                 toText(page), toText(share)),
                     "Raise --tensor-parallel-size, or use a --max-model-len above 8192, which gives blocks of 16.");
        return;
    }
    if (page.isZero())
        sheet.remark(
            "Without attention a page has zero bytes, so 64 slices fit; the engine itself divides by zero here.");
    sheet.report().slicesPerBlock = slices;
    sheet.pool().limits.scratchNeeded = page * slices;
    sheet.pool().limits.scratchLimit = tpuScratchLimit;
    sheet.derive(Topic::Page, "Slices per block", grouped(slices), whySoManySlices(slices, page, assumedPage, share));
    sheet.derive(
        Topic::Page, "Kernel scratch", toText(page * slices),
        fmt::format("{} x {}, against a limit of {}", counted(slices, "slice"), toText(page), toText(tpuScratchLimit)));
}

/// v1/worker/tpu_worker.py and tpu_model_runner.py
class TpuCore final : public Core {
public:
    explicit TpuCore(TpuRevision revision) : m_revision(revision) {}

    [[nodiscard]] BlockSizes blockSizes(BlockSizes blocks, const VllmConfig& config) const override {
        return pallasBlockSize(std::move(blocks), config.maxModelLen);
    }

    [[nodiscard]] HybridManager hybridManager(const VllmConfig& config) const override {
        return config.args.scheduler.enableHybridManager == false ? HybridManager::OffByFlag
                                                                  : HybridManager::OffByPlatform;
    }

    [[nodiscard]] Backend attentionBackend(const VllmConfig& /*config*/, Worksheet& /*sheet*/) const override {
        return {.title = "Pallas"};
    }

    [[nodiscard]] AvailableMemory availableMemory(const VllmConfig& config, Bytes budget) const override {
        // TPUWorker.determine_available_memory: the planner does not see head padding, so it is given less memory.
        AvailableMemory memory = AvailableMemory::of(budget, config);
        if (const Count headSize = attentionSpec(config).headSize; headSize > 0) {
            memory.forPlanner = Bytes(scale(budget.count(), headSize, roundUp(headSize, tpuLaneWidth)));
            memory.forPlannerWorking = ", less the share that head padding will take";
        }
        return memory;
    }

    void checkKvCache(const VllmConfig& config, const std::vector<KvCacheConfig>& /*stages*/,
                      Worksheet& sheet) const override {
        checkKernel(config, m_revision, sheet);
    }

    void allocate(const VllmConfig& /*config*/, const KvCacheConfig& stage, CacheBinder& steps) const override {
        // One array for each layer, whose heads run K0, V0, K1, V1.
        using enum AxisKind;
        for (std::size_t index = 0; index < stage.tensors.sharedBy.size(); ++index) {
            const std::vector<LayerRef>& sharedBy = stage.tensors.sharedBy[index];
            const KvCacheSpec& spec = stage.specOf(sharedBy.front());
            if (sharedBy.size() > 1 || spec.kind == GroupKind::Mamba || spec.isLatent())
                return; // Refused, and the engine has no layout for it.
            const Count padded = roundUp(spec.headSize, tpuLaneWidth);
            const View view{.dtype = spec.dtype,
                            .axes = packAxes({{Block, stage.blocks},
                                              {Token, spec.blockSize},
                                              {Head, 2 * spec.heads},
                                              {.kind = Element, .count = padded, .padding = padded - spec.headSize}},
                                             spec.dtype)};
            const Bytes size = view.bytesPerBlock() * stage.blocks;
            steps.bind(steps.zeros(size, {index}, "cache of " + layersText(sharedBy)), sharedBy.front(), view);
        }
    }

private:
    TpuRevision m_revision;
};

} // namespace

const Core& tpuCore(TpuRevision revision) {
    static const TpuCore release(TpuRevision::Release);
    static const TpuCore pr20415(TpuRevision::Pr20415);
    return revision == TpuRevision::Release ? release : pr20415;
}

} // namespace kvatlas::vllm::v0_10
