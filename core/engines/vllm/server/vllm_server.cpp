#include "engines/vllm/server/vllm_server.h"

#include "base/errors.h"
#include "base/json_value.h"
#include "engines/vllm/server/served_settings.h"
#include "engines/vllm/server/served_use.h"

namespace kvatlas::vllm {

// Ray and some collectors allow no colon in a name.
std::string_view VllmServer::ownMetric(std::string_view name) const {
    for (const std::string_view prefix : {"vllm:", "vllm_", "ray_vllm:", "ray_vllm_"}) {
        if (name.starts_with(prefix))
            return name.substr(prefix.size());
    }
    return {};
}

std::string_view VllmServer::sizeMetric() const {
    return cacheConfigMetric;
}

ServedRun VllmServer::read(const ServerAnswers& answers, const std::string& namedEngine) const {
    const ShownConfig config = readShownConfig(answers);
    if (!config.at("", "cache_config").is_object()) {
        throw InputError("is vLLM, but shows no vllm:cache_config_info at /metrics, as with --disable-log-stats or "
                         "behind a gateway; give the address of the engine's own port, or open its start-up log");
    }
    ServedRun run;
    if (const std::optional<JsonDocument> page = answers.ask("/version")) {
        if (const nlohmann::json& version = memberOrNull(*page->values, "version"); version.is_string())
            run.state.version = servedVersion(version.get<std::string>());
    }
    takeServedEngine(run, config, namedEngine);
    takeServedSettings(run, config, answers.metrics);
    takeServedUse(run, config, answers.metrics);
    const nlohmann::json& model = config.at("model_config", "model");
    run.launch.model = model.is_string() ? model.get<std::string>() : answers.model ? answers.model->root : "";
    if (!config.at("scheduler_config", "max_num_seqs").is_number()) {
        run.launch.scenario.addRemark(
            "A server that is started with VLLM_SERVER_DEV_MODE=1 tells more of its settings, "
            "but also takes commands that must not be open to others.");
    }
    return run;
}

} // namespace kvatlas::vllm
