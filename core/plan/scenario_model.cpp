#include "plan/scenario_model.h"

#include "model/model_memo.h"
#include "plan/guess.h"

#include <fmt/core.h>

namespace kvatlas {

ServedConfig chooseConfig(const Scenario& scenario, const ConfigChoice& choice) {
    const ModelConfig& config = scenario.config;
    const std::optional<MistralCheckpoint> checkpoint = mistralCheckpointOf(config);
    const bool isAlone = checkpoint && !checkpoint->hasHfConfig;
    if (choice.format == "hf" && isAlone)
        throw InputError(fmt::format("{} hf: the model has only Mistral's params.json; remove the flag", choice.flag));
    if (choice.format == "hf" || (choice.format == "auto" && !isAlone && !choice.prefersMistral))
        return {config};
    if (!checkpoint || (choice.format != "auto" && choice.format != "mistral")) {
        return {config, Note{NoteKind::Unmodelled,
                             fmt::format("{} {:.40} makes the engine read another file than config.json, such as a "
                                         "params.json that kvatlas was not given. Its window and length may differ.",
                                         choice.flag, choice.format)}};
    }
    ServedConfig served{scenario.memo ? scenario.memo->mistralConfig(config, choice.defaults)
                                      : asMistralConfig(config, choice.defaults)};
    if (choice.format == "auto" && !isAlone) {
        served.note = {NoteKind::Remark,
                       fmt::format("The engine reads Mistral's params.json, unless it is given {} hf.", choice.flag)};
    }
    return served;
}

ModelSpec readThroughMemo(const Scenario& scenario, const ModelConfig& config, const TargetEngine& engine,
                          const ReadOptions& options) {
    return scenario.memo ? scenario.memo->read(config, engine, options) : readModel(config, engine, options);
}

ModelSpec readServedModel(const Scenario& scenario, const ModelConfig& config, const TargetEngine& engine,
                          const ReadOptions& options) {
    ModelSpec model = readThroughMemo(scenario, config, engine, options);
    model.weights.isCheckpointStated = scenario.weightsGib.has_value();
    model.weights.checkpoint =
        scenario.weightsGib ? bytesFrom(gibibytes(*scenario.weightsGib)) : scenario.checkpointBytes;
    return model;
}

} // namespace kvatlas
