#include "base/files.h"
#include "document/document.h"
#include "document/json_reader.h"
#include "model/user_families.h"
#include "source/arguments.h"
#include "source/samples.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

namespace fs = std::filesystem;

/// The folder's name for a config.json, else the file's. Hugging Face's cache puts a revision in between.
std::string modelNameOf(const fs::path& file) {
    if (file == "-")
        return "standard input";
    if (file.filename() != "config.json")
        return file.stem().string();
    std::error_code ignored;
    const fs::path folder = fs::absolute(file, ignored).lexically_normal().parent_path();
    if (folder.parent_path().filename() != "snapshots")
        return folder.filename().string();
    const std::string repository = folder.parent_path().parent_path().filename().string();
    const std::size_t separator = repository.rfind("--");
    return separator == std::string::npos ? repository : repository.substr(separator + 2);
}

fs::path fileOf(const std::string& source) {
    std::error_code ignored;
    if (source != "-" && !fs::exists(source, ignored)) {
        const bool looksLikeHubId = std::ranges::count(source, '/') == 1 && !source.starts_with('.') &&
                                    !source.ends_with(".json") && !fs::exists(fs::path(source).parent_path(), ignored);
        throw InputError(fmt::format("{}: no such file or folder{}", source,
                                     looksLikeHubId ? "; for a model on the Hub, download its config.json first" : ""));
    }
    return fs::is_directory(source, ignored) ? fs::path(source) / "config.json" : fs::path(source);
}

bool hasFormat(const json::Input& values, std::string_view name) {
    const auto format = values.find("format");
    return format != values.end() && *format == name;
}

} // namespace

OpenedSource openSource(const std::string& source) {
    if (source.starts_with(samplePrefix))
        return {findSample(source.substr(samplePrefix.size())).scenario};
    const fs::path file = fileOf(source);
    const std::string origin = file == "-" ? "standard input" : file.string();
    ModelConfig config = parseConfig(readFile(file), origin);
    const bool isComparison = hasFormat(*config.values, json::comparisonFormatName);
    if (!isComparison && !hasFormat(*config.values, json::formatName)) {
        if (file.filename() == "config.json")
            config = withQuantizationFile(std::move(config), file.parent_path());
        return {{.modelName = modelNameOf(file), .source = source, .config = withUserFamilies(std::move(config))}};
    }
    try {
        const json::Reader document(*config.values, "");
        const auto read = [&](const json::Reader& side) {
            Result result = json::toResult(side);
            result.scenario.config.origin = origin;
            return result;
        };
        Result saved = read(isComparison ? document.member("after") : document);
        return {saved.scenario, std::move(saved),
                isComparison ? std::optional(read(document.member("before"))) : std::nullopt};
    } catch (const InputError& error) {
        throw InputError(fmt::format("{}: cannot open this saved file: {}", origin, error.what()));
    }
}

std::optional<std::string> addArguments(OpenedSource& opened, const std::vector<std::string>& words,
                                        const Environment& environment) {
    if (!opened.saved) {
        for (const auto& [name, value] : environment)
            opened.scenario.environment.insert_or_assign(name, value);
    }
    const std::string before = commandLine(opened.scenario);
    std::optional<std::string> model = applyArguments(opened.scenario, words);
    if (commandLine(opened.scenario) != before)
        opened.saved.reset();
    return model;
}

OpenedSource openArguments(const std::vector<std::string>& words, const Environment& environment) {
    Scenario probe;
    const std::optional<std::string> source = applyArguments(probe, words);
    if (!source)
        throw InputError("name a model folder, a config.json, a saved file or a sample ('kvatlas samples' lists them)");
    OpenedSource opened = openSource(*source);
    addArguments(opened, words, environment);
    return opened;
}

} // namespace kvatlas
