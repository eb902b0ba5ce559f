#include "source/server/server.h"

#include "base/files.h"
#include "base/json_value.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "engines/engines.h"
#include "source/device_names.h"
#include "source/hub/http.h"
#include "source/log/log.h"
#include "source/open/model_source.h"
#include "source/server/metrics_text.h"
#include "source/server/server_totals.h"

#include <fmt/chrono.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

constexpr std::string_view metricsPath = "/metrics";
constexpr std::string_view modelsPath = "/v1/models";

std::optional<JsonDocument> jsonOfPage(const ServerPage& page, std::string_view path) try {
    return page.text ? std::optional(parseJsonObject(*page.text, std::string(path))) : std::nullopt;
} catch (const InputError&) {
    return std::nullopt;
}

std::string textMember(const nlohmann::json& object, std::string_view key) {
    const nlohmann::json& value = memberOrNull(object, key);
    return value.is_string() ? value.get<std::string>() : "";
}

struct ModelList {
    std::optional<ListedModel> model;
    std::string owner;
    Count adapters = 0;
};

/// A LoRA adapter has a parent. The base model is there once for each name that it is served under.
ModelList readModelList(const ServerPage& page) {
    ModelList list;
    const std::optional<JsonDocument> document = jsonOfPage(page, modelsPath);
    if (!document || !memberOrNull(*document->values, "data").is_array())
        return list;
    for (const nlohmann::json& card : memberOrNull(*document->values, "data")) {
        if (!memberOrNull(card, "parent").is_null()) {
            ++list.adapters;
        } else if (!list.model) {
            const nlohmann::json& length = memberOrNull(card, "max_model_len");
            list.model = {textMember(card, "root"),
                          length.is_number_unsigned() && length > 0 ? metricCount(length.get<double>()) : std::nullopt};
            list.owner = textMember(card, "owned_by");
        }
    }
    return list;
}

void loadServedModel(Scenario& scenario, const ServedRun& run, const Metrics& metrics, const std::string& origin,
                     const SourceHints& hints) {
    const std::set<std::string> servedNames = metrics.valuesOf("model_name");
    if (servedNames.size() > 1)
        throw InputError(fmt::format("{} has the metrics of {} models; open one server's", origin, servedNames.size()));
    const std::string name = !run.launch.model.empty() ? run.launch.model
                             : servedNames.empty()     ? ""
                                                       : *servedNames.begin();
    // A server names a folder or a Hub id, and does not get to choose any other file of this machine.
    std::error_code ignored;
    if (!hints.model && (name.size() > 1000 || (std::filesystem::exists(name, ignored) &&
                                                !std::filesystem::is_regular_file(name + "/config.json", ignored)))) {
        throw MissingModel(fmt::format("{} names the model {:.200}, which is not a model folder on this machine; give "
                                       "its folder or config.json with --model PATH",
                                       origin, withoutSecrets(name)));
    }
    loadNamedModel(scenario, name, origin, hints);
    scenario.modelSource = hints.model;
    if (!hints.model && run.launch.model.empty()) {
        scenario.addCaveat(fmt::format("The model is taken to be {:.200}, which is only the name that it is served "
                                       "under. --model names another.",
                                       withoutSecrets(name)));
    }
}

/// `mishaps` has the pages that could not be read, and may grow while the engine asks for more.
ObservedScenario readAnswers(const EngineFamily& family, const ServerAnswers& answers,
                             const std::vector<std::string>& mishaps, const std::string& origin,
                             const SourceHints& hints) {
    const auto besides = [&] { return mishaps.empty() ? "" : fmt::format(" ({})", joined(mishaps, "; ")); };
    ServedRun run;
    try {
        run = family.server().read(answers, &familyOf(hints.engine) == &family ? hints.engine : "");
    } catch (const InputError& error) {
        throw InputError(fmt::format("{} {}{}", origin, error.what(), besides()));
    }
    Scenario scenario = std::move(run.launch.scenario);
    try {
        loadServedModel(scenario, run, answers.metrics, origin, hints);
    } catch (const MissingModel& error) {
        throw MissingModel(error.what() + besides());
    }
    if (!mishaps.empty())
        scenario.addCaveat(fmt::format("The server's {}.", joined(mishaps, "; its ")));
    findLoggedDraft(scenario, run.launch.draftFlagPrefix, hints);
    scenario.isBudgetFromRun = true;
    StartupLog& log = run.log;
    log.isServed = log.started = log.statesFlags = true;
    log.statesEngine = run.launch.statesEngine;
    log.foreignPlatform = run.launch.foreignPlatform;
    log.setup = setupOf(scenario);
    const std::string card = cardOfDevice(run.device, std::nullopt);
    log.statesCard = !card.empty();
    log.setup.accelerator = log.statesCard ? card : run.launch.accelerator;
    completeServerUse(run.state);
    return {std::move(scenario), {.log = std::move(log), .server = std::move(run.state)}};
}

} // namespace

ObservedScenario readServer(const PageGetter& get, const std::string& origin, const SourceHints& hints) {
    const ServerPage metrics = get(metricsPath, nullptr);
    const EngineFamily* family = familyWithSeries(metrics.text.value_or(""), false);
    std::vector<std::string> mishaps;
    const auto noteMishap = [&](std::string_view path, const ServerPage& page) {
        if (!page.text && !page.isAbsent)
            mishaps.push_back(fmt::format("{} {}", path.substr(0, path.find('?')), page.fault));
    };
    // Once the first page has come, one that does not costs only what it would have told.
    const auto getMore = [&](std::string_view path) {
        ServerPage page;
        try {
            page = get(path, family != nullptr ? &family->server() : nullptr);
        } catch (const NetworkError& error) {
            page.fault = fmt::format("gives no answer: {}", error.what());
        }
        noteMishap(path, page);
        return page;
    };
    noteMishap(metricsPath, metrics);
    const ServerPage models = getMore(modelsPath);
    const ModelList list = readModelList(models);
    for (const EngineFamily* other : engineFamilies())
        family = family == nullptr && list.owner.starts_with(other->server().owner()) ? other : family;
    if (family == nullptr) {
        throw InputError(fmt::format("{} does not look like a server of {}: {} {}, and {} {}", origin, engineTitles(),
                                     metricsPath, metrics.text ? "has none of their series" : metrics.fault, modelsPath,
                                     !models.text ? models.fault
                                     : list.model
                                         ? fmt::format("lists a model of \"{:.40}\"", withoutSecrets(list.owner))
                                         : "lists no model"));
    }
    const ServerAnswers answers{
        readMetrics(metrics.text.value_or(""), family->server(), origin + std::string(metricsPath)).metrics, list.model,
        [&](std::string_view path) { return jsonOfPage(getMore(path), path); }};
    ObservedScenario read = readAnswers(*family, answers, mishaps, origin, hints);
    if (list.adapters > 0) {
        read.scenario.addRemark(fmt::format("The server also lists {}, whose requests share this cache.",
                                            counted(list.adapters, "LoRA adapter")));
    }
    return read;
}

ObservedScenario openServer(const ServerAddress& address, const SourceHints& hints) try {
    const std::time_t now = std::time(nullptr);
    const auto get = [&](std::string_view path, const EngineServer* engine) {
        return getServerPage(address, path, engine);
    };
    ObservedScenario read = readServer(get, address.base, hints);
    read.scenario.source = address.base;
    read.observation.server->address = address.base;
    read.observation.server->readAt = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(now));
    return read;
} catch (const NetworkError& error) {
    throw InputError(fmt::format("{} gives no answer: {}", address.base, error.what()));
}

std::optional<ObservedScenario> openMetrics(std::string_view text, const std::string& origin,
                                            const SourceHints& hints) {
    const std::string retyped = scan::replaced(text.substr(0, maxInputSize.count()), "\u00A0", " ");
    const EngineFamily* family = familyWithSeries(retyped, true);
    if (family == nullptr)
        return std::nullopt;
    if (Bytes(text.size()) > maxInputSize)
        throw InputError(fmt::format("{}: metrics larger than the limit of {}", origin, toText(maxInputSize)));
    return readAnswers(*family, readMetrics(retyped, family->server(), origin), {}, origin, hints);
}

void refuseOtherMetrics(std::string_view text, const std::string& origin) {
    if (const EngineFamily* family = familyWithSeries(text.substr(0, maxInputSize.count()), false)) {
        throw InputError(fmt::format("{} has metrics of {}, but not its {}, which tells the size of the pool; save all "
                                     "of /metrics, or give the server's address",
                                     origin, family->title(), family->server().sizeMetric()));
    }
}

} // namespace kvatlas
