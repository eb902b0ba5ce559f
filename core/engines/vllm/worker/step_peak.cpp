#include "engines/vllm/worker/step_peak.h"

#include "engines/vllm/config/model_runner.h"
#include "engines/vllm/config/multimodal.h"
#include "engines/vllm/model_loader/loaded_weights.h"
#include "plan/account/activations.h"

#include <algorithm>

namespace kvatlas::vllm {
namespace {

/// One token's hidden state.
double hiddenBytes(const VllmConfig& config) {
    return sizeOf(config.dtype).toDouble() * static_cast<double>(config.model.weights.width);
}

double batchHiddenBytes(const VllmConfig& config) {
    return hiddenBytes(config) * static_cast<double>(config.scheduler.maxNumBatchedTokens);
}

double headsOnRank(const VllmConfig& config) {
    return static_cast<double>(config.model.queryHeads) / static_cast<double>(config.args.parallel.tpSize);
}

/// K and V of one chunk of context, expanded for every head: forward_impl in
/// model_executor/layers/attention/mla_attention.py allocates as much in the profile run.
double latentContextBytes(const VllmConfig& config) {
    if (!config.usesMla() || config.model.traits.compressed || !config.isOnGpu())
        return 0;
    const double tokens = std::min(
        std::max(8 * static_cast<double>(config.maxModelLen),
                 4 * static_cast<double>(config.scheduler.maxNumSeqs) * static_cast<double>(config.blocks.blockSize)),
        65536.0);
    return tokens * headsOnRank(config) * config.model.traits.expandedHeadSize * sizeOf(config.dtype).toDouble();
}

bool samples(const VllmConfig& config, LayerRange range) {
    return range.end == config.model.depth && !config.isPooling();
}

/// How many float32 copies of the logits are alive at once: _dummy_sampler_run in v1/worker/gpu/model_runner.py, and
/// TopKTopPSampler in v1/sample/ops/topk_topp_sampler.py for Model Runner V1.
Guess logitCopies(const VllmConfig& config) {
    const std::optional<bool> asksForFlashInfer = config.args.envs.flashInferSampler;
    if (config.card.platform == Platform::Ascend) // Its profile run computes the logits and does not sample.
        return {0, 0.5, 1};
    if (usesModelRunnerV2(config))
        return config.has(Change::RunnerV2ProfilesSampler) ? Guess{2.5, 3.5, 4} : Guess{0.5, 1.5, 2.5};
    const bool isCuda = config.card.platform == Platform::Cuda;
    if (config.has(Change::SamplerSkipsSort))
        return {3, 3.5, isCuda ? 4 : 9.5};
    // Top-k and top-p sort the logits, unless FlashInfer's sampler runs. At first it did wherever it was installed.
    if (isCuda && asksForFlashInfer == true)
        return {3, 3.5, 4.5};
    const bool mayUseFlashInfer =
        isCuda && !asksForFlashInfer.has_value() && !config.has(Change::FlashInferSamplerOnRequest);
    return {mayUseFlashInfer ? 3.0 : 9.0, 9.5, 10};
}

/// The tokens that the encoder is profiled with: as many of the largest item as the batch holds, and at least one.
/// MultiModalBudget in multimodal/encoder_budget.py
Guess encodedTokens(const VllmConfig& config) {
    const std::optional<MediaItem> item = largestMediaItem(config);
    const auto batch = static_cast<double>(config.scheduler.maxNumBatchedTokens);
    if (!item)
        return {0, batch, std::max(batch, 16384.0)};
    const Count size = std::max<Count>(item->tokens, 1);
    const auto tokens = static_cast<double>(std::max<Count>(config.scheduler.maxNumBatchedTokens / size, 1) * size);
    // Few requests, a limit for each, or another processor can leave fewer.
    return {item->isAssumed ? 0 : static_cast<double>(size), tokens, tokens};
}

} // namespace

double layerBytesPerToken(const VllmConfig& config) {
    return layerBytesPerToken(config.model, config.args.parallel.tpSize, config.dtype);
}

Guess layerPeak(const VllmConfig& config) {
    Guess peak =
        Guess::within(layerBytesPerToken(config) * static_cast<double>(config.scheduler.maxNumBatchedTokens), 0.6, 1.5);
    if (config.has(Change::ProfiledMlaContext))
        peak = peak + Guess::within(latentContextBytes(config), config.model.traits.sparse ? 0 : 0.75, 1.15);
    // The indexer's logits, up to VLLM_SPARSE_INDEXER_MAX_LOGITS_MB.
    if (config.model.traits.sparse || config.model.traits.compressed)
        peak = peak + inGibibytes(0, config.has(Change::ProfiledIndexerLogits) ? 0.5 : 0, 2);
    // Mamba and linear-attention layers project to more than an MLP does, and tune their kernels in the profile run.
    if (config.model.state)
        peak.most += 4 * batchHiddenBytes(config) + gibibytes(0.3);
    return peak;
}

Guess mixerPeak(const VllmConfig& config) {
    const auto ranks = static_cast<double>(config.args.parallel.tpSize);
    const double scan = config.model.state ? 12 * batchHiddenBytes(config) / ranks : 0;
    // Beside the expanded context, MLA copies K to append its rotary part.
    return largerOf(Guess::within(scan, 0, 2.5), Guess{0, 0.75, 1.5} * latentContextBytes(config));
}

double logitBytes(const VllmConfig& config, LayerRange range) {
    if (!samples(config, range))
        return 0;
    return sizeOf(DType::Float32).toDouble() * static_cast<double>(config.model.weights.vocabulary) *
           static_cast<double>(std::min(config.scheduler.maxNumSeqs, config.scheduler.maxNumBatchedTokens));
}

Guess samplerPeak(const VllmConfig& config, LayerRange range) {
    const double logits = logitBytes(config, range);
    if (logits == 0)
        return {};
    Guess copies = logitCopies(config);
    if (const auto drafts = static_cast<double>(config.draftTokens()); drafts > 0) {
        // The warm-up verifies every draft token; the profile run has one for each request.
        copies = copies + (config.isExtensible ? Guess{0, 1.5 * drafts, 3.5 * drafts} : Guess{0, 1, 4 + drafts});
    }
    return copies * logits + Guess::within(2 * batchHiddenBytes(config), 0.5, 1.5);
}

// compute_prompt_logprobs_with_chunking in v1/worker/gpu/sample/prompt_logprob.py
Guess promptLogprobsPeak(const VllmConfig& config, LayerRange range) {
    if (!samples(config, range))
        return {};
    const double chunk = static_cast<double>(std::min<Count>(config.scheduler.maxNumBatchedTokens, 1024)) *
                         static_cast<double>(config.model.weights.vocabulary) * sizeOf(config.dtype).toDouble();
    // Several ranks gather their shares into a second copy.
    return Guess::within(chunk * (config.args.parallel.tpSize > 1 ? 2 : 1) + batchHiddenBytes(config), 0, 2);
}

// Inductor times the kernel that reads the embedding table on a random table of the same size.
Guess compilePeak(const VllmConfig& config, LayerRange range) {
    // A multimodal model looks its tokens up outside the compiled graph.
    if (!config.isOnGpu() || config.args.compilation.enforceEager || range.first > 0 || loadsTowers(config, range))
        return {};
    const double table = hiddenBytes(config) * static_cast<double>(config.model.weights.vocabulary) /
                         static_cast<double>(config.args.parallel.tpSize);
    const double peak = table + batchHiddenBytes(config);
    // Logs of older releases show it only now and then.
    return {0, config.has(Change::CompilePeakExpected) ? peak : 0, peak + 3 * batchHiddenBytes(config)};
}

EncoderPeak encoderPeak(const VllmConfig& config, LayerRange range) {
    if (range.first > 0 || !loadsTowers(config, range) || !config.args.multimodal.profilesEncoder)
        return {};
    const ModelSpec& model = config.model;
    const Guess tokens = encodedTokens(config);
    // Vision towers are much alike: about 1,150 wide, with an MLP that the ranks split. Some gate it.
    const double ranks = model.weights.splitsTowers ? static_cast<double>(config.args.parallel.tpSize) : 1;
    const double perToken =
        sizeOf(config.dtype).toDouble() * (6000 + model.media.visionMlpOutputs / ranks) * model.media.patchesPerToken;
    // Qwen3-VL also keeps three inner layers' outputs. Until UnpaddedEncoderOutputs all four are padded to a
    // video of 153,600 tokens.
    const bool stacks = model.media.keepsDeepstack;
    const bool isPadded = stacks && !config.has(Change::UnpaddedEncoderOutputs) &&
                          !config.args.multimodal.turnedOff.contains(Modality::Video);
    const double outputs = hiddenBytes(config) * (stacks ? 4 : 1) * (isPadded ? 153600 : tokens.likely);
    return {.running = {tokens.least * perToken * 0.3, tokens.likely * perToken, tokens.most * perToken * 1.6},
            .outputs = {0, outputs + gibibytes(0.15), outputs * 1.3 + gibibytes(0.5)}};
}

} // namespace kvatlas::vllm
