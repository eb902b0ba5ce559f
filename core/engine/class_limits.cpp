#include "engine/class_limits.h"

#include "base/text.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

bool isAllowed(const std::string& name, const std::optional<std::vector<std::string>>& allowed) {
    return !allowed || std::ranges::find(*allowed, name) != allowed->end();
}

void checkConnectorLimit(const ServeOptions& options, const ClassLimits& limits, Worksheet& sheet) {
    if (!options.hasTransferConfig || !limits.connectors)
        return;
    if (limits.connectors->empty()) {
        sheet.refuse("flags_conflict", "This model cannot transfer its cache.", "Remove --kv-transfer-config.");
        return;
    }
    for (const std::string& connector : options.connectors) {
        if (connector != "MultiConnector" && !isAllowed(connector, limits.connectors)) {
            sheet.refuse("flags_conflict", fmt::format("{:.80} cannot transfer this model's cache.", connector),
                         fmt::format("Use {}.", joined(*limits.connectors, " or ")));
        }
    }
}

} // namespace

void checkClassLimits(const Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const ClassLimits& limits = deployment.model.limits;
    if (options.contextParallel * options.prefillContextParallel > 1 && !limits.splitsContext) {
        sheet.refuse(options.contextParallel > 1 ? "dcp_unsupported" : "pcp_unsupported",
                     "This model cannot split its context among ranks.", "Remove the context-parallel sizes.");
    }
    if (options.speculation && !limits.speculates)
        sheet.refuse("flags_conflict", "This model cannot decode speculatively.", "Remove --speculative-config.");
    checkConnectorLimit(options, limits, sheet);
    if (!options.slidingWindow && limits.needsWindow)
        sheet.refuse("flags_conflict", "This model cannot do without its window.", "Remove --disable-sliding-window.");
    if (deployment.accelerator.platform == Platform::Cuda && !options.backend.empty() &&
        !isAllowed(options.backend, limits.backends)) {
        sheet.refuse("backend_unsupported", fmt::format("This model does not run on {:.80}.", options.backend),
                     "Remove --attention-backend.");
    }
    if (limits.needsFloat32State && options.ssmDtype.value_or(DType::Float32) != DType::Float32) {
        sheet.refuse("state_dtype_unsupported", "This model keeps its state only in float32.",
                     "Remove --mamba-ssm-cache-dtype.");
    }
}

} // namespace kvatlas
