#include "engines/vllm/config/async_scheduling.h"

#include "engines/vllm/config/model_runner.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

using Method = SpeculativeArgs::Method;

/// These drafts need the sampled tokens on the CPU before the next step can be prepared.
bool waitsForTokens(const SpeculativeArgs& speculation) {
    const bool looksUpOnCpu = speculation.method == Method::Ngram && speculation.methodName != "ngram_gpu";
    return looksUpOnCpu || speculation.method == Method::Medusa || !speculation.padsDrafterBatch;
}

/// What rules asynchronous scheduling out; empty if nothing does.
std::string_view obstacleToAsync(const VllmConfig& config) {
    const EngineArgs& args = config.args;
    const bool isV2 = usesModelRunnerV2(config);
    if (args.parallel.ppSize > 1 && !config.has(Change::AsyncWithPipeline))
        return "pipeline parallelism";
    if (args.parallel.ppSize > 1 && !isV2 && config.has(Change::AsyncPipelineNeedsRunnerV2) && config.isOnGpu())
        return "pipeline parallelism on Model Runner V1";
    if (args.speculative && !config.has(Change::AsyncWithSpeculation))
        return "speculation";
    if (args.speculative && waitsForTokens(*args.speculative) && !(isV2 && config.has(Change::AsyncWithAnyMethod)))
        return "this --speculative-config";
    if (args.parallel.usesRay && config.has(Change::AsyncChecksExecutor))
        return "Ray's executor";
    return "";
}

bool isAsyncByDefault(const VllmConfig& config) {
    const std::optional<SpeculativeArgs>& speculation = config.args.speculative;
    if (speculation && speculation->method == Method::DraftModel && !config.has(Change::AsyncWithDraftModel))
        return false;
    return config.has(Change::AsyncByDefault) && !config.isPooling() && obstacleToAsync(config).empty();
}

} // namespace

void checkAsyncScheduling(const VllmConfig& config, Worksheet& sheet) {
    const std::string_view obstacle = obstacleToAsync(config);
    if (config.args.scheduler.asyncScheduling == true && !obstacle.empty()) {
        sheet.refuse("flags_conflict",
                     fmt::format("In this release, --async-scheduling cannot be used with {}.", obstacle),
                     "Remove --async-scheduling.");
    }
}

bool schedulesAsynchronously(const VllmConfig& config) {
    return config.args.scheduler.asyncScheduling.value_or(isAsyncByDefault(config));
}

Count maxConcurrentBatches(const VllmConfig& config) {
    const EngineArgs& args = config.args;
    if (!config.has(Change::BatchesInFlight))
        return 1;
    const bool runsAhead = schedulesAsynchronously(config) && (args.parallel.ppSize == 1 || usesModelRunnerV2(config));
    return args.parallel.ppSize + (runsAhead ? args.scheduler.asyncSchedulingDepth - 1 : 0);
}

} // namespace kvatlas::vllm
