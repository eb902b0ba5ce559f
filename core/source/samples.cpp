#include "source/samples.h"

#include "base/embedded.h"
#include "base/text.h"
#include "source/arguments.h"
#include "source/launch/launch.h"
#include "source/log/log.h"
#include "source/recording/recording_files.h"
#include "source/shell_words.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

nlohmann::json sampleIndex() {
    return nlohmann::json::parse(embeddedFile("samples/samples.json"));
}

Scenario modelScenario(const std::string& model) {
    const std::string source = std::string(samplePrefix) + model;
    return {.modelName = model,
            .source = source,
            .config = parseJsonObject(embeddedFile("samples/models/" + model + ".json"), source)};
}

ObservedScenario readSample(const nlohmann::json& entry) {
    if (entry.contains("text")) {
        const std::string file = entry.at("text");
        const SourceHints hints{.model = std::string(samplePrefix) + entry.at("model").get<std::string>()};
        if (file.ends_with(".log"))
            return openLog(embeddedFile(file), file, hints).value();
        return {openLaunches(embeddedFile(file), file, hints).at(0)};
    }
    if (!entry.contains("recording"))
        return {withFlagsText(modelScenario(entry.at("model")), entry.at("arguments").get<std::string>())};
    const std::string source = std::string(samplePrefix) + entry.at("name").get<std::string>();
    const std::string file = entry.at("recording");
    ObservedScenario recorded = recordingIn(embeddedFile(file), file).value();
    recorded.scenario.source = source;
    return recorded;
}

Sample sampleFrom(const nlohmann::json& entry) {
    ObservedScenario read = readSample(entry);
    std::vector<std::string> workload = splitWords(entry.value("workload", ""));
    return {.name = entry.at("name"),
            .title = entry.at("title"),
            .lesson = entry.at("lesson"),
            .question = entry.at("question"),
            .isFeatured = entry.value("featured", false),
            .view = entry.at("view"),
            .finding = entry.value("finding", ""),
            .scenario = std::move(read.scenario),
            .observation = std::move(read.observation),
            .workload = takeWorkload(workload)};
}

} // namespace

std::vector<Sample> allSamples() {
    std::vector<Sample> samples;
    for (const nlohmann::json& entry : sampleIndex())
        samples.push_back(sampleFrom(entry));
    return samples;
}

Sample findSample(std::string_view name) {
    std::vector<std::string> names;
    for (const nlohmann::json& entry : sampleIndex()) {
        names.push_back(entry.at("name"));
        if (names.back() == name)
            return sampleFrom(entry);
        if (const std::string model = entry.value("model", ""); !model.empty() && model == name)
            return {.name = model, .title = model, .scenario = modelScenario(model)};
    }
    throw InputError(fmt::format("there is no sample '{}'; choose from {}", name, joined(names, ", ")));
}

} // namespace kvatlas
