#include "source/open/model_source.h"

#include "base/scan.h"
#include "base/secrets.h"
#include "base/text_file.h"
#include "engines/engines.h"
#include "model/families/user_families.h"
#include "model/mistral_config.h"
#include "plan/kept_config.h"
#include "source/hub/hub.h"
#include "source/open/model_files.h"
#include "source/open/source_file.h"
#include "source/placeholders.h"
#include "source/samples.h"

#include <cstdlib>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

bool isFolderConfig(const std::filesystem::path& file) {
    return file.filename() == "config.json" || file.filename() == "params.json";
}

/// The folder's name for a config.json, else the file's. Hugging Face's cache puts a revision in between.
std::string modelNameOf(const std::filesystem::path& file) {
    if (!isFolderConfig(file))
        return file.stem().string();
    std::error_code ignored;
    const std::filesystem::path folder = std::filesystem::absolute(file, ignored).lexically_normal().parent_path();
    if (folder.parent_path().filename() != "snapshots")
        return folder.filename().string();
    const std::string repository = folder.parent_path().parent_path().filename().string();
    const std::size_t separator = repository.rfind("--");
    return separator == std::string::npos ? repository : repository.substr(separator + 2);
}

void keepModel(Scenario& scenario, ModelConfig config, const ModelFiles& files) {
    refuseOtherJson(config);
    scenario.checkpointBytes.reset();
    try {
        scenario.checkpointBytes = weightFileBytes(config, files);
    } catch (const InputError&) {
        scenario.addRemark("The checkpoint's size could not be fetched, so the weights are counted from the config.");
    }
    scenario.config = keptConfig(withUserFamilies(std::move(config)));
}

ModelConfig readConfigFile(const std::filesystem::path& file) {
    return parseJsonObject(decodedText(readSourceFile(file, file.string()), file.string()), file.string());
}

void takeFolder(Scenario& scenario, const std::filesystem::path& folder) {
    std::error_code ignored;
    const bool hasOnlyParams = !std::filesystem::exists(folder / "config.json", ignored) &&
                               std::filesystem::exists(folder / "params.json", ignored);
    const std::filesystem::path file = folder / (hasOnlyParams ? "params.json" : "config.json");
    takeModel(scenario, readConfigFile(file), file);
}

void fetchModel(Scenario& scenario, const HubModel& model) {
    HubFiles hub(model);
    const ModelFiles files{[&](const std::string& name, std::size_t most) { return hub.start(name, most); },
                           [&](const std::string& name) { return fmt::format("the {} of {}", name, model.id); }};
    const std::optional<std::string> text = hub.config();
    std::optional<ModelConfig> config = completedConfig(
        text ? std::optional(parseJsonObject(*text, files.originOf("config.json"))) : std::nullopt, files);
    if (!config)
        throw InputError(
            fmt::format("{} is on the Hub, but has no config.json; name the model that it was made from", model.id));
    keepModel(scenario, std::move(*config), files);
    scenario.modelName = scan::baseName(model.id);
}

/// A program that wanted only config.json leaves a cache that cannot tell whether the checkpoint is ModelOpt's.
void takeCachedModel(Scenario& scenario, const HubModel& model, const std::filesystem::path& folder) {
    takeFolder(scenario, folder);
    if (namesQuantization(scenario.config) || isKnownAbsent(folder, quantizationFile) || scenario.checkpointBytes)
        return;
    const std::string warning = fmt::format("The Hugging Face cache has only part of {}. If it has an {}, its weights "
                                            "and its cache may be smaller than shown.",
                                            model.id, quantizationFile);
    const std::string name = scan::lowered(model.id);
    if (!scan::holdsAny(name, {"fp8", "fp4", "int4", "int8", "awq", "a8", "a16", "modelopt", "quant"})) {
        scenario.addRemark(warning);
        return;
    }
    try {
        fetchModel(scenario, model);
    } catch (const InputError&) {
        scenario.addCaveat(warning);
    }
}

/// The source's own variable counts first, then the caller's.
bool usesModelScope(const Scenario& scenario) {
    const std::string variable = flagsOf(scenario).modelScopeVariable();
    const auto own = scenario.environment.find(variable);
    const char* value = own != scenario.environment.end() ? own->second.c_str() : std::getenv(variable.c_str());
    return value != nullptr && scan::isAmong(scan::lowered(scan::trimmed(value)), {"1", "true"});
}

/// The two hubs may have different models under one id, so neither stands in for the other.
void takeModelScopeModel(Scenario& scenario, const HubModel& model) {
    const std::optional<std::filesystem::path> folder = modelScopeFolder(model);
    if (!folder) {
        throw InputError(fmt::format("{0} is not in ModelScope's cache, where {1} has it looked up, and ModelScope is "
                                     "not asked; fetch it with `modelscope download --model {0} config.json`, or name "
                                     "Hugging Face's model as hf://{0}",
                                     model.id, flagsOf(scenario).modelScopeVariable()));
    }
    takeFolder(scenario, *folder);
    scenario.modelName = scan::baseName(model.id);
}

/// `name` is a bare id, or else an address or a cache's path, which says that the model is Hugging Face's.
void takeHubModel(Scenario& scenario, const HubModel& model, std::string_view name) {
    if (name == model.id && usesModelScope(scenario))
        takeModelScopeModel(scenario, model);
    else if (const std::optional<std::filesystem::path> folder = cachedFolder(model))
        takeCachedModel(scenario, model, *folder);
    else
        fetchModel(scenario, model);
}

/// The value of --revision; empty if the flags have none.
std::string revisionIn(const Scenario& scenario) {
    std::string revision;
    if (std::ranges::none_of(scenario.flags, [](const std::string& word) { return word.starts_with("--rev"); }))
        return revision;
    for (const ServeFlag& flag : flagsOf(scenario).parse(scenario.flags).flags) {
        if (flag.name == "--revision")
            revision = flag.values.front();
    }
    return revision;
}

} // namespace

void takeModel(Scenario& scenario, ModelConfig config, const std::filesystem::path& file) {
    scenario.modelName = file.empty() ? config.origin : modelNameOf(file);
    const ModelFiles none{[](const std::string& /*name*/, std::size_t /*most*/) { return std::nullopt; }};
    const ModelFiles files = isFolderConfig(file) ? filesInFolder(file.parent_path()) : none;
    if (isMistralParams(config)) {
        // Who names params.json means that file, whatever lies beside it.
        keepModel(scenario, withMistralParams({}, config, {.hasConsolidated = true}), files);
        return;
    }
    keepModel(scenario, completedConfig(config, files).value_or(config), files);
}

void loadNamedModel(Scenario& scenario, const std::string& name, const std::string& origin, const SourceHints& hints) {
    if (hints.model) {
        loadModel(scenario, *hints.model, hints.revision);
        return;
    }
    if (name.empty())
        throw MissingModel(fmt::format("{} names no model; give one with --model PATH", origin));
    try {
        loadModel(scenario, name, hints.revision);
    } catch (const InputError& error) {
        throw MissingModel(
            fmt::format("{}; or give the model's folder or config.json with --model PATH", error.what()));
    }
}

void loadModel(Scenario& scenario, const std::string& name, const std::string& revision) {
    scenario.source = name;
    std::error_code ignored;
    if (name.starts_with(samplePrefix)) {
        const Scenario sample = findSample(name.substr(samplePrefix.size())).scenario;
        if (!sample.config.values || sample.config.values->empty())
            throw InputError(fmt::format("{} has no model", name));
        scenario.modelName = sample.modelName;
        scenario.config = sample.config;
        scenario.checkpointBytes.reset();
    } else if (std::filesystem::is_directory(name, ignored)) {
        takeFolder(scenario, name);
    } else if (std::filesystem::exists(name, ignored)) {
        takeModel(scenario, readConfigFile(name), name);
    } else if (const std::string_view open = findPlaceholder(name); !open.empty()) {
        throw InputError(fmt::format("the model is {:.80}, a placeholder that the text gives no certain value; write "
                                     "the model in its place",
                                     open));
    } else if (const auto model = hubModelOf(name, revision.empty() ? revisionIn(scenario) : revision)) {
        scenario.source = withoutSecrets(name); // The address of a page may end in ?token=.
        takeHubModel(scenario, *model, name);
    } else {
        throw InputError(fmt::format("{:.300}: no such file or folder on this machine", withoutSecrets(name)));
    }
}

} // namespace kvatlas
