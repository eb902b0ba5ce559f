#include "engines/vllm/log/lines.h"

#include <array>

namespace kvatlas::vllm {
namespace {

struct TopicForm {
    LogTopic topic;
    std::string_view text;
    std::string_view platform = {};
};

/// From the source of every known release of vLLM, vllm-ascend and tpu-inference. The first that matches counts.
constexpr auto topicForms = std::to_array<TopicForm>({
    // Each platform's module may be imported, and complain, on any other.
    {LogTopic::Ignored, "Failed to import from {}"},
    {LogTopic::Version, "vLLM API server version {}"},
    {LogTopic::Version, "vLLM server version {}, serving"},
    {LogTopic::Version, "█  version {}"},
    {LogTopic::Arguments, "non-default args: {}"},
    {LogTopic::AllArguments, "] args: Namespace({} gpu_memory_utilization={}"},
    {LogTopic::CrashConfig, "Dumping input data for V1 LLM engine (v{}) with config: {}"},
    {LogTopic::Config, "LLM engine (v{}) with config: {}"},
    {LogTopic::Platform, "Automatically detected platform {}."},
    {LogTopic::Platform, "Platform plugin {} is activated"},
    {LogTopic::Length, "Using max model len {}"},
    {LogTopic::Batch, "Chunked prefill is enabled with max_num_batched_tokens={}."},
    {LogTopic::Layout, "Using {} KV cache layout"},
    {LogTopic::Layout, "environment variable detected. Setting KV cache layout to {}."},
    {LogTopic::Backend, "Using {} backend{}"},
    {LogTopic::Backend, "Overriding with {} out of potential backends{}", "rocm"},
    {LogTopic::BackendRow, "  attention {}| {} | {} | {}"},
    {LogTopic::Rank, "rank {} in world size"},
    {LogTopic::BlockSize, "Setting attention block size to {} tokens"},
    {LogTopic::BlockSize, "kv cache block size to {} for"},
    {LogTopic::BlockSize, "Using cache_config.block_size: {} instead", "tpu"},
    {LogTopic::StatePadding, "Padding mamba page size by {}%"},
    {LogTopic::PaddingLayers, "Add {} padding layers"},
    {LogTopic::Weights, "Model loading took {} G"},
    {LogTopic::Weights, "Loading model weights took {} GB"},
    {LogTopic::Profile, "torch peak memory increase: {}GiB; non-torch forward increase memory: {}GiB"},
    {LogTopic::Budget, "Available KV cache memory: {} GiB"},
    {LogTopic::Budget, "the rest of the memory reserved for KV Cache is {}GiB"},
    {LogTopic::Budget, " kv_cache_size={}GiB gpu_memory_utilization"},
    {LogTopic::Budget, " set ({}/{}) GiB for KV cache on node", "cpu"},
    {LogTopic::BudgetBytes, "Available memory: {}, total memory: {}"},
    {LogTopic::MeshBudget, "total_hbm_limit_gb={}GiB{}", "tpu"},
    {LogTopic::Summary, "Free memory on device ({} GiB) on startup. {}"},
    {LogTopic::DeviceInUse, "Free memory on device{}/{} GiB) on startup is less than {}"},
    {LogTopic::Graphs, "Graph capturing finished in{} GiB"},
    {LogTopic::CacheSize, "CPU KV cache size: {} tokens{}", "cpu"},
    {LogTopic::CacheSize, "NPU KV cache size: {} tokens{}", "ascend"},
    {LogTopic::CacheSize, "TPU KV cache size: {} tokens{}", "tpu"},
    {LogTopic::CacheSize, "XPU KV cache size: {} tokens{}", "xpu"},
    {LogTopic::CacheSize, "KV cache size: {} tokens{}"},
    {LogTopic::Concurrency, "Maximum concurrency for {} tokens per request: {}x"},
    {LogTopic::Blocks, "after num_gpu_blocks is: {}"},
    {LogTopic::ForcedBlocks, "num_gpu_blocks={} with num_gpu_blocks_override={}"},
    {LogTopic::V0Blocks, "# GPU blocks: {}, # CPU"},
    {LogTopic::V0Blocks, "# cuda blocks: {}, # CPU"},
    {LogTopic::V0Blocks, "# CUDA blocks: {}, # CPU"},
    {LogTopic::V0Blocks, "# rocm blocks: {}, # CPU", "rocm"},
    {LogTopic::V0Blocks, "# npu blocks: {}, # CPU", "ascend"},
    {LogTopic::V0Blocks, "# TPU blocks: {}, # CPU", "tpu"},
    {LogTopic::V0Blocks, "# tpu blocks: {}, # CPU", "tpu"},
    {LogTopic::V0Blocks, "# cpu blocks: {}, # CPU", "cpu"},
    {LogTopic::KeptBlocks, "Extended KV cache to {} blocks"},
    {LogTopic::Regions, "Registering descs: {}"},
    {LogTopic::EngineReady, "init engine (profile, create kv cache, warmup model) took"},
    {LogTopic::EngineReady, "Supported tasks: {}"},
    {LogTopic::EngineReady, "Supported_tasks: {}"},
    {LogTopic::EngineReady, "Processed prompts: {}"},
    {LogTopic::Ready, "Application startup complete"},
    {LogTopic::Ready, "Starting vLLM {}erver {}on "},
    {LogTopic::Ready, "Available routes are:"},
    {LogTopic::TooLong, "max seq len ({}), {} GiB KV cache is needed, which is larger than the available KV cache "
                        "memory ({} GiB){}"},
    {LogTopic::V0TooLong, "max seq len ({}) is larger than the maximum number of tokens that can be stored in KV "
                          "cache ({})"},
    {LogTopic::FewStateBlocks, "max_num_seqs ({}) exceeds available Mamba cache blocks ({})"},
    {LogTopic::NoMemory, "No available memory for the cache blocks"},
    {LogTopic::OutOfMemory, "HIP out of memory{}", "rocm"},
    {LogTopic::OutOfMemory, "NPU out of memory{}", "ascend"},
    {LogTopic::OutOfMemory, "JaxRuntimeError: RESOURCE_EXHAUSTED{}", "tpu"},
    {LogTopic::OutOfMemory, "XlaRuntimeError: RESOURCE_EXHAUSTED{}", "tpu"},
    {LogTopic::OutOfMemory, " out of memory{}"},
    {LogTopic::OutOfMemory, "RESOURCE_EXHAUSTED{}"},
    {LogTopic::Fatal, "EngineCore encountered a fatal error"},
    {LogTopic::Fatal, "EngineCore hit an exception"},
    {LogTopic::Fatal, "EngineDeadError: {}"},
    {LogTopic::Shutdown, "shutdown triggered"},
    {LogTopic::Shutdown, "trigger received signal="},
    {LogTopic::Shutdown, "Shutdown initiated"},
    {LogTopic::Shutdown, "Shutting down FastAPI HTTP server"},
    {LogTopic::Crash, "Traceback (most recent call last)"},
    {LogTopic::FailedStart, "EngineCore failed to start"},
    {LogTopic::FailedStart, "WorkerProc failed to start"},
    {LogTopic::Crash, "failed to start"},
    {LogTopic::Exception, "Value error, {}"},
    {LogTopic::Exception, "Error: {}"},
    {LogTopic::Exception, "Exception: {}"},
    {LogTopic::PlatformSign, "[cuda.py:", "cuda"},
    {LogTopic::PlatformSign, "[rocm.py:", "rocm"},
    {LogTopic::PlatformSign, "[aiter] import [", "rocm"},
    {LogTopic::PlatformSign, "[tpu_platform.py:", "tpu"},
    {LogTopic::PlatformSign, "[tpu_worker", "tpu"},
    {LogTopic::PlatformSign, "/tpu_inference/", "tpu"},
    {LogTopic::PlatformSign, "[cpu_worker.py:", "cpu"},
    {LogTopic::PlatformSign, "[cpu_model_runner.py:", "cpu"},
    {LogTopic::PlatformSign, "[xpu.py:", "xpu"},
    {LogTopic::PlatformSign, "[xpu_worker.py:", "xpu"},
    {LogTopic::PlatformSign, "[hpu_worker.py:", "hpu"},
    {LogTopic::PlatformSign, "[worker_v1.py:", "ascend"},
    {LogTopic::PlatformSign, "[model_runner_v1.py:", "ascend"},
    {LogTopic::PlatformSign, "/vllm_ascend/", "ascend"},
});

LineRole roleOf(LogTopic topic) {
    using enum LogTopic;
    switch (topic) {
    case Version:
        return LineRole::Version;
    case Arguments:
    case AllArguments:
        return LineRole::Arguments;
    case Config:
        return LineRole::Config;
    case Platform:
    case Length:
    case Batch:
    case Backend:
    case BackendRow:
    case Layout:
    case Rank:
    case BlockSize:
    case StatePadding:
    case PaddingLayers:
        return LineRole::Setting;
    case PlatformSign:
    case Ignored:
    case Shutdown:
    case EngineReady:
        return LineRole::Sign;
    case CrashConfig:
    case Weights:
    case Profile:
    case Budget:
    case BudgetBytes:
    case MeshBudget:
    case Summary:
    case Graphs:
    case CacheSize:
    case Concurrency:
    case Blocks:
    case ForcedBlocks:
    case V0Blocks:
    case KeptBlocks:
    case Regions:
        return LineRole::Memory;
    case Ready:
        return LineRole::Ready;
    case TooLong:
    case V0TooLong:
    case FewStateBlocks:
    case NoMemory:
    case DeviceInUse:
        return LineRole::LackOfMemory;
    case Crash:
    case FailedStart:
        return LineRole::Crash;
    case Fatal:
        return LineRole::Fatal;
    case OutOfMemory:
    case Exception:
        break;
    }
    return LineRole::Error;
}

} // namespace

std::vector<LineForm> lineForms() {
    std::vector<LineForm> forms;
    forms.reserve(topicForms.size());
    for (const TopicForm& form : topicForms)
        forms.push_back({roleOf(form.topic), form.text, roleOf(form.topic) == LineRole::LackOfMemory});
    return forms;
}

std::vector<LogLine> withTopics(std::span<const MatchedLine> lines) {
    std::vector<LogLine> read;
    read.reserve(lines.size());
    for (const MatchedLine& line : lines) {
        const TopicForm& form = topicForms.at(line.form);
        read.push_back({form.topic, line.number, line.prefix, line.values, form.platform});
    }
    return read;
}

} // namespace kvatlas::vllm
