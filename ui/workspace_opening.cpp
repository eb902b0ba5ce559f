#include "ui/workspace.h"

#include "document/document.h"
#include "pipeline/inspect.h"
#include "pipeline/reconcile/reconcile.h"
#include "pipeline/transfer/transfer.h"
#include "source/arguments.h"
#include "source/open/model_source.h"
#include "source/open/open_arguments.h"
#include "source/workload/open_workload.h"

#include <QTimer>
#include <future>
#include <nlohmann/json.hpp>

// How a source gets into the workspace.
namespace kvatlas {
namespace {

/// A sample is shown as it was made, whatever the environment.
OpenedSource openHere(const std::string& source, const SourceHints& hints, const Environment& environment) {
    OpenedSource opening = openSource(source, hints);
    if (opening.kind != SourceKind::Sample)
        addArguments(opening, {}, environment);
    return opening;
}

} // namespace

void Workspace::open(const std::string& source) {
    attempt([&] { loadKeepingFlags(openHere(source, {}, m_environment)); });
}

void Workspace::openArguments(const std::vector<std::string>& words) {
    attempt([&] {
        std::vector<std::string> rest = words;
        const bool namesWorkload = takeWorkload(rest).has_value();
        OpenedSource opening = kvatlas::openArguments(rest, m_environment);
        if (rest = words; namesWorkload)
            opening.workload = takeWorkload(rest, opening.workload);
        load(std::move(opening));
    });
}

void Workspace::openInBackground(const std::string& source) {
    await(
        [source, awaiting = m_awaitsModel, environment = m_environment](const SourceHints& hints) {
            if (looksLikeTrace(source))
                return OpenedSource{.name = source, .workload = WorkloadSettings{.trace = source}};
            OpenedSource opening = openHere(source, hints, environment);
            return awaiting && opening.kind == SourceKind::Model ? awaiting({.model = source}) : opening;
        },
        &Workspace::loadFile);
}

void Workspace::loadFile(OpenedSource opening) {
    // No model brings a workload, so this is a trace alone.
    if (opening.kind != SourceKind::Model || !opening.workload) {
        loadKeepingFlags(std::move(opening));
        return;
    }
    openTrace(opening.name);
    if (!m_result)
        throw InputError("That is a trace. Open a model or a sample next, and it is replayed on that.");
}

void Workspace::openTrace(const std::string& path) {
    const bool isSame = m_workload && m_workload->trace == path;
    WorkloadSettings settings = isSame ? *m_workload : WorkloadSettings{.trace = path};
    // The file may have been mended since it was last read.
    m_workload.reset();
    setWorkload(std::move(settings));
    emit workloadOpened();
}

void Workspace::setWorkload(std::optional<WorkloadSettings> workload) {
    if (m_workload == workload)
        return;
    m_workload = std::move(workload);
    if (m_selection.request)
        select({});
    emit workloadChanged();
}

void Workspace::openText(const QString& text) {
    await([content = text.toStdString(), environment = m_environment](
              const SourceHints& hints) { return kvatlas::openText(content, environment, hints); },
          &Workspace::load);
}

void Workspace::openCommand(const std::vector<std::string>& words) {
    await([words](const SourceHints&) { return kvatlas::openArguments(words, {}); }, &Workspace::load);
}

void Workspace::await(const Reading& read, void (Workspace::*then)(OpenedSource)) {
    using namespace std::chrono_literals;
    std::packaged_task task([read] { return read({}); });
    const auto poll = [this, read, then, opening = task.get_future().share()](auto patience) {
        if (opening.wait_for(patience) != std::future_status::ready)
            return false;
        m_reading->stop();
        attempt([&] {
            try {
                (this->*then)(opening.get());
            } catch (const MissingModel& error) {
                m_awaitsModel = read;
                throw InputError(std::string(error.what()) + ". Here, open or drop that model next.");
            }
        });
        return true;
    };
    // A read from a dead mount never returns, so nothing may wait for the thread.
    std::thread(std::move(task)).detach();
    if (poll(50ms))
        return;
    m_reading->disconnect(this);
    connect(m_reading, &QTimer::timeout, this, [this, poll] {
        if (!poll(0ms))
            emit stillReading();
    });
    m_reading->start(100ms);
}

void Workspace::loadKeepingFlags(OpenedSource opening) {
    Scenario& scenario = opening.scenario;
    if (opening.kind == SourceKind::Model && m_isFromModel) {
        Scenario kept = *m_scenario;
        kept.modelName = scenario.modelName;
        kept.source = scenario.source;
        kept.config = scenario.config;
        kept.checkpointBytes = scenario.checkpointBytes;
        kept.notes = scenario.notes;
        kept.proposal.reset();
        if (*kept.config.values != *m_scenario->config.values) {
            const QString loss = QString("The budget was measured with %1, so this model's will be estimated.")
                                     .arg(QString::fromStdString(m_scenario->modelName));
            if (!kept.availableGib.empty() && m_ask && !m_ask(loss))
                return;
            dropMeasuredBudget(kept);
            kept.weightsGib.reset();
        }
        scenario = std::move(kept);
    }
    load(std::move(opening));
}

void Workspace::load(OpenedSource opening) {
    m_reading->stop();
    // A damaged file must leave what is open as it is.
    std::optional<Result> saved = opening.saved ? std::optional(readSavedResult(*opening.saved)) : std::nullopt;
    const SavedLayouts sides = opening.savedBefore ? savedLayoutsIn(*opening.savedBefore) : SavedLayouts();
    const std::vector<NamedLayout> layouts = readSavedLayouts(sides);
    // The pickers and the flags field start from the logged run.
    completeLoggedSetup(opening.scenario, opening.observation);
    if (!mayLeaveResult() || (m_mayLeave && !m_mayLeave()))
        return;
    dismissCarryOver();
    m_proposalNumber = ++m_lastProposalNumber;
    m_isFromProposalFile = opening.kind == SourceKind::Proposal;
    m_awaitsModel = nullptr;
    m_openedFrom = opening.name;
    m_isFromSavedFile = opening.kind == SourceKind::Saved;
    m_isFromModel = opening.kind == SourceKind::Model || opening.kind == SourceKind::Launch;
    m_scenario = std::move(opening.scenario);
    m_observation = std::move(opening.observation);
    m_flags = QString::fromStdString(flagsText(*m_scenario));
    m_isStale = true;
    select({});
    editPins([&](Pins& pins) {
        if (!layouts.empty())
            pins = {};
        for (const NamedLayout& layout : layouts) {
            if (&layout != &layouts[sides.picked])
                pins.add(layout);
        }
        pins.rename(nullptr, layouts.empty() ? "" : layouts[sides.picked].name);
    });
    const bool bringsWorkload = opening.workload || (!m_result && m_workload);
    if (opening.workload || (m_result && (m_isFromSavedFile || opening.kind == SourceKind::Sample)))
        setWorkload(std::move(opening.workload));
    emit opened();
    if (bringsWorkload)
        emit workloadOpened();
    emit scenarioChanged();
    if (saved)
        show(std::move(*saved));
    else
        showOpenedScenario();
    anchorTypedBudget();
    if (layouts.size() > 2)
        emit lineupOpened();
}

void Workspace::showOpenedScenario() try {
    show(withAskedTransfer(inspect(*m_scenario, m_observation)));
} catch (const ProposalError&) {
    // The editor stands beside a picture, and until the mistake is mended that is the engine's own.
    Scenario engines = *m_scenario;
    engines.proposal.reset();
    show(inspect(engines, m_observation));
    m_isStale = true;
    throw;
}

} // namespace kvatlas
