#include "engines/vllm/models/class_limits.h"

#include "base/text.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

bool isAllowed(const std::string& name, const std::optional<std::vector<std::string>>& allowed) {
    return !allowed || std::ranges::find(*allowed, name) != allowed->end();
}

void checkConnectorLimit(const EngineArgs& args, const ClassLimits& limits, Worksheet& sheet) {
    if (!args.kvTransfer.isGiven || !limits.connectors)
        return;
    if (limits.connectors->empty()) {
        sheet.refuse("flags_conflict", "vLLM does not support --kv-transfer-config for this model.",
                     "Remove --kv-transfer-config.");
        return;
    }
    for (const std::string& connector : args.kvTransfer.connectors) {
        if (connector != "MultiConnector" && !isAllowed(connector, limits.connectors)) {
            sheet.refuse("flags_conflict", fmt::format("{:.80} cannot transfer this model's cache.", connector),
                         fmt::format("Use {}.", joined(*limits.connectors, " or ")));
        }
    }
}

} // namespace

void checkClassLimits(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    const ClassLimits& limits = config.model.limits;
    const bool splits = limits.splitsContext && (limits.splitsContextOnCuda || config.card.platform != Platform::Cuda);
    if (args.parallel.dcpSize * args.parallel.pcpSize > 1 && !splits) {
        sheet.refuse(args.parallel.dcpSize > 1 ? "dcp_unsupported" : "pcp_unsupported",
                     "vLLM does not support context parallelism for this model.",
                     "Remove --decode-context-parallel-size and --prefill-context-parallel-size.");
    }
    if (args.speculative && !limits.speculates)
        sheet.refuse("flags_conflict", "vLLM does not support speculative decoding for this model.",
                     "Remove --speculative-config.");
    if (args.speculative && !isAllowed(args.speculative->methodName, limits.speculativeMethods)) {
        sheet.refuse("flags_conflict", "vLLM does not support this method of --speculative-config for this model.",
                     fmt::format("Use {}.", joined(limits.speculativeMethods.value(), " or ")));
    }
    checkConnectorLimit(args, limits, sheet);
    if (config.card.platform == Platform::Cuda && !config.args.attention.backend.empty() &&
        !isAllowed(config.args.attention.backend, limits.backends)) {
        sheet.refuse(
            "backend_unsupported",
            fmt::format("vLLM cannot run this model on the attention backend {:.80}.", config.args.attention.backend),
            "Remove --attention-backend.");
    }
    if (limits.needsFloat32State && args.cache.mambaSsmCacheDtype.value_or(DType::Float32) != DType::Float32) {
        sheet.refuse("state_dtype_unsupported", "This model's Mamba state must be float32.",
                     "Remove --mamba-ssm-cache-dtype.");
    }
}

} // namespace kvatlas::vllm
