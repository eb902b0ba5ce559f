#include "engines/sglang/configs/config_parser.h"

#include "base/scan.h"

namespace kvatlas::sglang {

ServedConfig servedConfig(const Scenario& scenario, const ServerArgs& args) {
    const std::optional<MistralCheckpoint> checkpoint = mistralCheckpointOf(scenario.config);
    const std::string name = scan::lowered(scenario.modelName);
    const bool isNamed = scan::holdsAny(name, {"mistral-large-3", "mistral-small-4", "leanstral"});
    const bool isPreferred = checkpoint && (isNamed || (checkpoint->hasConsolidated && !checkpoint->hasHfWeights));
    return chooseConfig(scenario, {.flag = "--model-config-parser",
                                   .format = args.modelConfigParser,
                                   .prefersMistral = isPreferred,
                                   .defaults = {.capsLength = true}});
}

} // namespace kvatlas::sglang
