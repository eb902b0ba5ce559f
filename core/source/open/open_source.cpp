#include "source/open/open_source.h"

#include "base/files.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/text_file.h"
#include "engines/engines.h"
#include "source/launch/launch.h"
#include "source/log/log.h"
#include "source/log/long_log.h"
#include "source/open/model_source.h"
#include "source/open/proposal_source.h"
#include "source/open/source_file.h"
#include "source/recording/pickle.h"
#include "source/recording/recording_files.h"
#include "source/samples.h"
#include "source/server/server.h"
#include "source/server/server_address.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

namespace fs = std::filesystem;

OpenedSource openedAs(SourceKind kind, ObservedScenario read) {
    return {kind, std::move(read.scenario), std::move(read.observation)};
}

/// Nothing for a manifest in JSON.
std::optional<OpenedSource> openJson(std::string_view text, const std::string& origin, const fs::path& file,
                                     const SourceHints& hints) {
    if (Bytes(text.size()) > maxInputSize)
        throw InputError(fmt::format("{}: larger than the limit of {}", origin, toText(maxInputSize)));
    ModelConfig config = parseJsonObject(text, origin);
    if (std::optional<OpenedSource> proposed = openProposal(text, config, file, hints))
        return proposed;
    const nlohmann::json& values = *config.values;
    const SavedResult whole{config, JsonValue(values)};
    const nlohmann::json& format = memberOrNull(values, "format");
    if (format == savedFormatName)
        return openSaved(whole);
    if (format == comparisonFormatName) {
        OpenedSource later = openSaved(whole.part("after"));
        later.savedBefore = whole.part("before");
        return later;
    }
    if (values.contains("apiVersion") || values.contains("services") || values.contains("containers"))
        return std::nullopt;
    OpenedSource opened{.scenario = {.source = file.empty() ? "-" : file.string()}};
    takeModel(opened.scenario, std::move(config), file);
    return opened;
}

OpenedSource openRecording(ObservedScenario read, const std::string& source, const SourceHints& hints) {
    Scenario& scenario = read.scenario;
    if (hints.model) {
        loadModel(scenario, *hints.model, hints.revision);
        scenario.modelSource = hints.model;
    }
    scenario.source = source;
    return openedAs(SourceKind::Recording, std::move(read));
}

} // namespace

OpenedSource openSaved(SavedResult saved) {
    OpenedSource opened = openedAs(SourceKind::Saved, readSavedScenario(saved));
    opened.workload = readSavedWorkload(saved);
    opened.saved = std::move(saved);
    return opened;
}

std::optional<OpenedSource> openContent(std::string bytes, const std::string& origin, const fs::path& file,
                                        const SourceHints& hints) {
    const std::string text = Pickle::opens(bytes) ? std::move(bytes) : decodedText(std::move(bytes), origin);
    if (!Pickle::opens(text) && (!looksLikeJson(text) || looksLikeJsonLines(text))) {
        refuseStandIns(text, origin);
        if (std::optional<ObservedScenario> log = openLog(text, origin, hints))
            return openedAs(SourceKind::Log, std::move(*log));
        if (std::optional<ObservedScenario> metrics = openMetrics(text, origin, hints)) {
            metrics->scenario.source = file.empty() ? "-" : file.string();
            return openedAs(SourceKind::Server, std::move(*metrics));
        }
    }
    if (std::optional<ObservedScenario> recorded = recordingIn(text, origin))
        return openRecording(std::move(*recorded), file.empty() ? "-" : file.string(), hints);
    if (looksLikeJson(text)) {
        if (std::optional<OpenedSource> opened = openJson(text, origin, file, hints))
            return opened;
    }
    if (const std::vector<Scenario> pair = openLaunches(text, origin, hints); !pair.empty())
        return OpenedSource{.kind = SourceKind::Launch,
                            .scenario = pair.front(),
                            .peer = pair.size() > 1 ? std::optional(pair.back()) : std::nullopt};
    if (file.extension() == ".json" || scan::trimmed(text).empty())
        return openJson(text, origin, file, hints);
    refuseOtherLaunches(text, origin);
    refuseOtherMetrics(text, origin);
    return std::nullopt;
}

OpenedSource openSource(const std::string& source, SourceHints hints) {
    OpenedSource opened;
    std::error_code ignored;
    if (const std::optional<ServerAddress> address = serverAddressOf(source); address && !fs::exists(source, ignored)) {
        opened = openedAs(SourceKind::Server, openServer(*address, hints));
        opened.name = address->base;
        return opened;
    }
    if (source.starts_with(samplePrefix)) {
        const Sample sample = findSample(source.substr(samplePrefix.size()));
        ObservedScenario read{sample.scenario, sample.observation};
        opened = sample.observation.recording ? openRecording(std::move(read), source, hints)
                                              : openedAs(SourceKind::Sample, std::move(read));
        opened.workload = sample.workload;
    } else if (std::optional<ObservedScenario> recorded = recordingInFolder(source)) {
        opened = openRecording(std::move(*recorded), source, hints);
    } else if (source != "-" && (!fs::exists(source, ignored) || fs::is_directory(source, ignored))) {
        loadModel(opened.scenario, source, hints.revision);
    } else {
        const std::string origin = source == "-" ? "standard input" : source;
        const fs::path file = source == "-" ? "" : source;
        hints.folder = file.parent_path();
        auto read = readSourceOrLongLog(source, origin, hints);
        std::string* bytes = std::get_if<std::string>(&read);
        std::optional<OpenedSource> found =
            bytes != nullptr ? openContent(std::move(*bytes), origin, file, hints)
                             : openedAs(SourceKind::Log, std::get<ObservedScenario>(std::move(read)));
        if (!found) {
            throw InputError(fmt::format("{} is not a model config, {} launch command (of up to {}), start-up log, "
                                         "metrics, capture, snapshot or saved file",
                                         origin, engineTitles(), toText(maxLaunchSize)));
        }
        opened = std::move(*found);
    }
    opened.name = source;
    return opened;
}

} // namespace kvatlas
