#include "engines/vllm/launch.h"

#include "engines/vllm/config/config_format.h"
#include "engines/vllm/model_loader/online_quantization.h"
#include "engines/vllm/models/draft_model.h"
#include "engines/vllm/models/model_class.h"
#include "engines/vllm/models/registry.h"
#include "plan/scenario_checks.h"
#include "plan/scenario_model.h"

namespace kvatlas::vllm {

Accelerator cardOf(const Scenario& scenario, const Version& version) {
    return namedCard(scenario, version.usualAccelerator);
}

Launch readLaunch(const Scenario& scenario, const Version& version) {
    EngineArgs args = parseArgs(scenario.flags, scenario.environment, version);
    if (args.speculative)
        args.speculative = resolveSpeculation(*args.speculative, scenario.draft, version);
    const bool drafts = args.speculative && args.speculative->method == SpeculativeArgs::Method::Mtp;
    const ReadOptions reading{.overrides = args.model.hfOverrides,
                              .slidingWindow = args.model.usesSlidingWindow,
                              .latentAttention = args.model.allowsMla,
                              .draftLayers = drafts};
    const ServedConfig served = servedConfig(scenario, args.model, version);
    ModelSpec model = readServedModel(scenario, served.config, ModelRegistry(version), reading);
    if (served.note)
        (served.note->kind == NoteKind::Remark ? model.remarks : model.caveats).push_back(served.note->text);
    quantizeOnLoad(args.model.quantization, args.model.quantizationConfig, version, model.weights);

    checkOptions(scenario, args.parallel.tpSize, args.parallel.ppSize);
    DraftedModel drafted = withDraftModel(std::move(model), args, scenario.draft, version);
    Launch launch{version, cardOf(scenario, version), std::move(args), std::move(drafted.model),
                  std::move(drafted.draft)};
    const ModelClass& modelClass = modelClassOf(launch.model);
    std::erase_if(launch.model.layers, [&](const CacheLayer& layer) { return !modelClass.builds(layer, launch); });
    return launch;
}

} // namespace kvatlas::vllm
