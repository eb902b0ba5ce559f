#include "engines/vllm/flags/vllm_flags.h"

#include "engines/vllm/args/argparse/serve_line.h"
#include "engines/vllm/args/engine_args.h"
#include "engines/vllm/flags/kept_flags.h"
#include "plan/family/flag_values.h"

namespace kvatlas::vllm {

ParsedServeLine VllmFlags::parse(const std::vector<std::string>& words) const {
    return parseServeLine(words);
}

ServeLine VllmFlags::split(const std::vector<std::string>& words) const {
    return serveParser().split(words);
}

std::vector<std::string> VllmFlags::kept(const std::vector<std::string>& words) const {
    return keptFlags(words);
}

bool VllmFlags::affectsPlan(std::string_view variable) const {
    return vllm::affectsPlan(variable);
}

std::optional<ModelReference> VllmFlags::draftModel(const std::vector<std::string>& words) const try {
    FlagValues flags(parseServeLine(words).flags);
    const std::optional<SpeculativeArgs> speculation = readSpeculativeArgs(flags);
    if (!speculation || !speculation->needsConfig())
        return std::nullopt;
    return ModelReference{speculation->model, speculation->revision};
} catch (const InputError&) {
    return std::nullopt;
}

const FlagNames& VllmFlags::names() const {
    static constexpr FlagNames flagNames = {
        .maxModelLen = "--max-model-len",
        .maxSequences = "--max-num-seqs",
        .utilization = "--gpu-memory-utilization",
        .blockCount = "--num-gpu-blocks-override",
        .blockSize = "--block-size",
        .dtype = "--dtype",
        .cacheDtype = "--kv-cache-dtype",
        .tensorParallel = "--tensor-parallel-size",
        .tensorParallelShort = "-tp",
        .pipelineParallel = "--pipeline-parallel-size",
        .pipelineParallelShort = "-pp",
        .contextParallel = "--decode-context-parallel-size",
        .layerPartition = "VLLM_PP_LAYER_PARTITION",
        .strideOrder = "VLLM_KV_CACHE_LAYOUT",
        .convStateOrder = "VLLM_SSM_CONV_STATE_LAYOUT",
        .connector = "--kv-transfer-config",
        .speculation = "--speculative-config",
        .noHybridManager = "--disable-hybrid-kv-cache-manager",
        .noSlidingWindow = "--disable-sliding-window",
        .extensibleCache = "--enable-extensible-kv-cache",
        .variables = "VLLM_*",
    };
    return flagNames;
}

} // namespace kvatlas::vllm
