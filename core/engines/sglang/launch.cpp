#include "engines/sglang/launch.h"

#include "engines/sglang/memory/rank_weights.h"
#include "plan/scenario_checks.h"

namespace kvatlas::sglang {
namespace {

std::optional<PoolCounts> runCountsOf(const Scenario& scenario, const Version& version) {
    const std::optional<MeasuredSetup>& run = scenario.measuredWith;
    const bool isThatRun =
        run && run->engine == version.name && run->flags == scenario.flags && run->environment == scenario.environment;
    return isThatRun ? scenario.runCounts : std::nullopt;
}

} // namespace

Sm Launch::sm() const {
    const int major = card.capability / 10;
    if (major >= 10)
        return major >= 12 ? Sm::Sm120 : Sm::Sm100;
    return major == 9 ? Sm::Sm90 : major == 8 ? Sm::Sm80 : Sm::Sm75;
}

Accelerator cardOf(const Scenario& scenario) {
    return namedCard(scenario, "h100");
}

Launch readLaunch(const Scenario& scenario, const Version& version) {
    ServerArgs args = parseArgs(scenario.flags, scenario.environment, version);
    checkOptions(scenario, args.parallel.tpSize, args.parallel.ppSize);
    ModelShape model = readModelShape(scenario, args, version);
    std::optional<ModelShape> draft = readDraftShape(scenario, args, model, version);
    WeightSpec weights = model.notLoaded ? WeightSpec() : weightSpecOf(*model.spec, args);
    return {version,
            cardOf(scenario),
            std::move(args),
            std::move(model),
            std::move(draft),
            std::move(weights),
            runCountsOf(scenario, version)};
}

} // namespace kvatlas::sglang
