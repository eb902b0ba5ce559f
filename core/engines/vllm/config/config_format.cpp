#include "engines/vllm/config/config_format.h"

#include "model/mistral_config.h"

namespace kvatlas::vllm {

ServedConfig servedConfig(const Scenario& scenario, const ModelArgs& args, const Version& version) {
    const bool isFirst = version.has(Change::MistralFormatFirst);
    const std::optional<MistralCheckpoint> checkpoint = mistralCheckpointOf(scenario.config);
    const bool isPreferred =
        checkpoint && isFirst && (checkpoint->hasConsolidated || !version.has(Change::MistralFormatNeedsWeights));
    return chooseConfig(scenario, {.flag = "--config-format",
                                   .format = args.configFormat,
                                   .prefersMistral = isPreferred,
                                   .defaults = {.fromHfConfig = isFirst, .capsLength = !isFirst}});
}

} // namespace kvatlas::vllm
