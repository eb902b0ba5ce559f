#include "engines/vllm/worker/memory_use.h"

#include "base/text.h"
#include "engines/vllm/worker/expert_workspace.h"
#include "engines/vllm/worker/overhead.h"
#include "engines/vllm/worker/step_peak.h"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>

// The sums are those of determine_available_memory in v1/worker/gpu_worker.py, and of measure_kv_cache_bytes in
// v1/worker/extensible_kv_cache.py.
namespace kvatlas::vllm {
namespace {

void noteUnknown(MemoryUse& use, std::string_view what, std::string_view settledBy, double width) {
    if (width >= gibibytes(0.1))
        use.unknowns.push_back({std::string(what), std::string(settledBy), width});
}

std::string remedyOrOneStart(std::string_view remedy) {
    return fmt::format("{}; or {}", remedy, byOneStart);
}

/// A TPU worker subtracts what is in use once the weights are loaded. vLLM's own, which only the 0.10 planner models,
/// adds 2% (determine_available_memory in v1/worker/tpu_worker.py); tpu-inference runs nothing first.
Guess usedOnTpu(const VllmConfig& config, Guess weights) {
    if (!config.has(Change::WholeModelGroups))
        return weights * 0.02 + inGibibytes(0, 0.1, 0.6);
    return inGibibytes(0, 0, 0.3);
}

/// An extensible cache keeps 1 GiB of the card free (more on ROCm), or three quarters of the peak if that is more.
/// Memory beyond --gpu-memory-utilization, less the CUDA context, counts towards that; the rest comes out of the
/// budget.
Guess marginOn(const VllmConfig& config, Guess peak, Bytes card) {
    if (!config.isExtensible)
        return {};
    const double onRocm = config.has(Change::SmallerRocmMargin) ? 2 : 3;
    const double floor = gibibytes(config.card.platform == Platform::Rocm ? onRocm : 1);
    const Guess wanted = largerOf(Guess::exactly(floor), peak * 0.75) + contextMemory(config);
    const double spare = card.toDouble() * (1 - config.gpuMemoryUtilization);
    return largerOf(wanted - Guess::exactly(spare), {});
}

void addActivations(const VllmConfig& config, LayerRange range, const ExpertWorkspace& experts, MemoryUse& use) {
    const EncoderPeak encoder = encoderPeak(config, range);
    const Guess layers = layerPeak(config) + experts.passing;
    const Guess sampler = samplerPeak(config, range);
    const Guess text = largerOf(layers, sampler);
    const Guess warm = largerOf(text + encoder.outputs, encoder.running);
    // torch.compile runs before the experts first allocate their workspace, so the two do not add up.
    const Guess compiling = compilePeak(config, range);
    const Guess profiled =
        largerOf(warm, {0, compiling.likely - experts.kept.likely, compiling.most - experts.kept.likely});
    use.activations = profiled;

    const bool samplerLeads = sampler.width() > layers.width();
    const double ofExperts = samplerLeads ? 0 : experts.passing.width();
    noteUnknown(use, samplerLeads ? "the sampler's peak" : "the peak of a full batch",
                remedyOrOneStart(samplerLeads ? "lower --max-num-seqs" : "lower --max-num-batched-tokens"),
                text.width() - ofExperts);
    noteUnknown(use, "the experts' workspace", remedyOrOneStart(experts.settledBy), experts.kept.width() + ofExperts);
    noteUnknown(use, "the multimodal encoder's peak",
                remedyOrOneStart("turn images and video off if you serve only text"), warm.width() - text.width());
    noteUnknown(use, "whether torch.compile's cache is warm", byOneStart, profiled.most - warm.most);
    if (!config.isExtensible) {
        // compile_or_warm_up_model runs the sampler again while the captured graphs are alive. A published log of that
        // running out of memory shows another 2.3 copies of the logits reserved by PyTorch and unusable.
        const double sampling = sampler.likely + 2.3 * logitBytes(config, range);
        use.beyondProfile = std::max(graphsBeyondBudget(config) + sampling - profiled.likely, 0.0);
        return;
    }
    // An extensible cache's warm-up runs real steps, and keeps free what PyTorch had to reserve for them.
    const Guess step = largerOf(layers + mixerPeak(config), promptLogprobsPeak(config, range));
    use.activations = largerOf(profiled, {step.least, step.likely * 1.2, step.most * 1.2});
    use.afterLog = {0, use.activations.likely - profiled.likely, use.activations.most - warm.likely};
    noteUnknown(use, "the peak of the warm-up", byOneStart, use.activations.most - profiled.most);
}

} // namespace

double activationsPerToken(const VllmConfig& config) {
    const ExpertWorkspace experts = expertWorkspace(config);
    return layerBytesPerToken(config) +
           (experts.kept + experts.passing).likely / static_cast<double>(config.scheduler.maxNumBatchedTokens);
}

MemoryUse estimateMemoryUse(const VllmConfig& config, LayerRange range) {
    MemoryUse use{.weights = loadedWeights(config, range)};
    if (config.card.platform == Platform::Tpu) {
        use.workspaces = usedOnTpu(config, use.weights.bytes);
        noteUnknown(use, "what the runtime holds beside the weights", byOneStart, use.workspaces.width());
        return use;
    }
    const ExpertWorkspace experts = expertWorkspace(config);
    addActivations(config, range, experts, use);
    const Guess libraries = libraryMemory(config) + runnerMemory(config, range);
    const Guess communicators = communicatorMemory(config);
    const Guess warmUp = config.isExtensible ? warmUpMemory(config) : Guess{};
    use.workspaces = libraries + communicators + experts.kept + warmUp;
    use.graphs = graphMemory(config);
    use.margin = marginOn(config, use.activations, config.card.memory);
    if (config.isExtensible)
        use.afterLog = use.afterLog + warmUp + use.graphs;

    noteUnknown(use, "what the libraries allocate", byOneStart, (libraries + warmUp).width());
    noteUnknown(use, "the communicators' buffers", byOneStart, communicators.width());
    noteUnknown(use, "the captured graphs", remedyOrOneStart("use --enforce-eager"), use.graphs.width());
    noteUnknown(use, "how much of the card is free at the start",
                remedyOrOneStart("set a lower --gpu-memory-utilization"), use.margin.width());
    return use;
}

void explainProfile(const VllmConfig& config, const MemoryUse& use, Worksheet& sheet) {
    if (config.card.platform == Platform::Tpu) {
        deriveGuess(sheet, "Workspaces", use.workspaces, "what else is in use; a TPU's peak is not measured");
        return;
    }
    deriveGuess(sheet, "Activations", use.activations,
                fmt::format("the peak of compiling, of encoding, of running {} or of sampling for {}",
                            counted(config.scheduler.maxNumBatchedTokens, "token"),
                            counted(config.scheduler.maxNumSeqs, "request")));
    deriveGuess(sheet, "Workspaces", use.workspaces,
                "the buffers of libraries, communicators, experts and the model runner");
    if (use.graphs.likely > 0)
        deriveGuess(sheet, "Graphs", use.graphs, "this release takes the CUDA graphs' memory out of the budget");
    if (use.margin.most > 0)
        deriveGuess(sheet, "Margin", use.margin, "the driver's context, and what an extensible cache leaves free");
}

Guess estimateBudget(const VllmConfig& config, const MemoryUse& use, Bytes card) {
    const double allowed = card.toDouble() * config.gpuMemoryUtilization;
    const Guess margin = marginOn(config, use.activations, card);
    // Cards of one name report totals that differ with the driver and the operating system.
    const Guess total = config.isOnGpu() ? inGibibytes(-0.7, 0, 0.3) * config.gpuMemoryUtilization : Guess{};
    const Guess used =
        sumOfIndependent({use.weights.bytes, use.activations, use.workspaces, use.graphs, margin, total});
    // In whole bytes, so that the parts of the device bar add up.
    const double beside = (use.activations + use.workspaces + use.graphs + margin).likely;
    const double likely = allowed - (std::floor(use.weights.bytes.likely) + std::floor(beside));
    const double most = std::min(allowed - used.least, card.toDouble() - use.weights.bytes.least);
    return {allowed - std::ceil(used.most), likely, std::max(most, likely)};
}

Guess lostInWarmUp(const VllmConfig& config, const MemoryUse& use, Bytes card) {
    return sumOfIndependent({use.afterLog, marginOn(config, use.activations, card)});
}

Guess keptOfLogged(const VllmConfig& config, const MemoryUse& use, Bytes card, double logged) {
    return Guess::exactly(logged) - lostInWarmUp(config, use, card);
}

} // namespace kvatlas::vllm
