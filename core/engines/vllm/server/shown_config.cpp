#include "engines/vllm/server/shown_config.h"

#include "base/json_value.h"
#include "base/python_repr.h"
#include "base/scan.h"
#include "base/text.h"

#include <array>
#include <cmath>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

struct PrintedField {
    const char* printed;
    const char* section;
    const char* key;
};

/// VllmConfig.__str__ in config/vllm.py, which is all that the earlier /server_info gives.
constexpr auto printedFields = std::to_array<PrintedField>({
    {"model", "model_config", "model"},
    {"revision", "model_config", "revision"},
    {"dtype", "model_config", "dtype"},
    {"max_seq_len", "model_config", "max_model_len"},
    {"quantization", "model_config", "quantization"},
    {"enforce_eager", "model_config", "enforce_eager"},
    {"tensor_parallel_size", "parallel_config", "tensor_parallel_size"},
    {"pipeline_parallel_size", "parallel_config", "pipeline_parallel_size"},
    {"data_parallel_size", "parallel_config", "data_parallel_size"},
    {"decode_context_parallel_size", "parallel_config", "decode_context_parallel_size"},
    {"chunked_prefill_enabled", "scheduler_config", "enable_chunked_prefill"},
    {"enable_chunked_prefill", "scheduler_config", "enable_chunked_prefill"},
    {"device_config", "device_config", "device"},
});

nlohmann::json sectionsOfPrinted(const std::string& text) {
    bool isWhole = false;
    const nlohmann::json printed = readPythonRepr(fmt::format("({})", text), isWhole);
    nlohmann::json sections = nlohmann::json::object();
    for (const PrintedField& field : printedFields) {
        if (printed.contains(field.printed))
            sections[field.section][field.key] = printed[field.printed];
    }
    if (printed.contains("speculative_config")) {
        nlohmann::json& speculative = sections["speculative_config"] = printed["speculative_config"];
        if (speculative.contains("num_spec_tokens"))
            speculative["num_speculative_tokens"] = nlohmann::json(speculative["num_spec_tokens"]);
    }
    return sections;
}

/// CacheConfig.metrics_info in config/cache.py makes each label with str().
nlohmann::json valueOfLabel(const std::string& text) {
    if (scan::isAmong(text, {"None", "True", "False"}))
        return text == "None" ? nlohmann::json() : nlohmann::json(text == "True");
    if (const std::optional<Count> count = parseCount(text))
        return *count;
    if (const std::optional<double> number = parseFinite(text))
        return *number;
    bool isWhole = false;
    return text.starts_with('[') ? readPythonRepr(text, isWhole) : nlohmann::json(text);
}

nlohmann::json& sectionToFill(ShownConfig& config, const char* name) {
    nlohmann::json& section = config.sections[name];
    if (!section.is_object())
        section = nlohmann::json::object();
    return section;
}

/// The tokens are int(concurrency * max_model_len): get_kv_cache_capacity in v1/core/kv_cache_utils.py.
std::optional<Count> lengthOfCapacity(const ShownConfig& config) {
    const std::optional<Count> tokens = config.count("cache_config", "kv_cache_size_tokens");
    const nlohmann::json& concurrency = config.at("cache_config", "kv_cache_max_concurrency");
    if (!tokens || !concurrency.is_number() || concurrency < 1)
        return std::nullopt;
    return metricCount(std::ceil(static_cast<double>(*tokens) / concurrency.get<double>() - 1e-6));
}

} // namespace

const nlohmann::json& ShownConfig::at(std::string_view section, std::string_view key) const {
    return memberOrNull(section.empty() ? sections : memberOrNull(sections, section), key);
}

bool ShownConfig::shows(std::string_view section, std::string_view key) const {
    return (section.empty() ? sections : memberOrNull(sections, section)).contains(key);
}

std::optional<Count> ShownConfig::count(std::string_view section, std::string_view key) const {
    const nlohmann::json& value = at(section, key);
    return value.is_number_unsigned() && value > 0 ? metricCount(value.get<double>()) : std::nullopt;
}

ShownConfig readShownConfig(const ServerAnswers& answers) {
    ShownConfig config;
    // show_server_info in entrypoints/serve/dev/server_info/api_router.py
    if (const std::optional<JsonDocument> info = answers.ask("/server_info?config_format=json")) {
        const nlohmann::json& shown = memberOrNull(*info->values, "vllm_config");
        config.hasServerInfo = shown.is_object() || shown.is_string();
        if (config.hasServerInfo)
            config.sections = shown.is_object() ? shown : sectionsOfPrinted(shown.get<std::string>());
        config.variables = memberOrNull(*info->values, "vllm_env");
        config.system = memberOrNull(*info->values, "system_env");
    }
    if (const std::vector<const MetricSample*> infos = answers.metrics.named({cacheConfigMetric}); !infos.empty()) {
        nlohmann::json& cache = sectionToFill(config, "cache_config");
        for (const auto& [key, text] : infos.front()->labels)
            cache[key] = valueOfLabel(text);
    }
    const std::optional<Count> listed = answers.model ? answers.model->maxLength : std::nullopt;
    if (const std::optional<Count> length = listed ? listed : lengthOfCapacity(config))
        sectionToFill(config, "model_config")["max_model_len"] = *length;
    if (const std::size_t engines = schedulerNames(answers.metrics, "engine").size(); engines > 1)
        sectionToFill(config, "parallel_config").emplace("data_parallel_size", engines);
    return config;
}

} // namespace kvatlas::vllm
