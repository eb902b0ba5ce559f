#include "ui/adviser.h"

#include "ui/timeline/replayer.h"
#include "ui/workspace.h"

namespace kvatlas {

using namespace std::chrono_literals;

Adviser& Adviser::of(Workspace& workspace) {
    auto* adviser = workspace.findChild<Adviser*>();
    return adviser != nullptr ? *adviser : *new Adviser(workspace);
}

Adviser::Adviser(Workspace& workspace) : QObject(&workspace), m_workspace(workspace) {
    connect(&workspace, &Workspace::resultChanged, &m_adviceJob, &Job::cancel);
    connect(&m_adviceJob, &Job::ended, this, [this](const QString& failure) {
        if (failure.isEmpty())
            return;
        // As for a saved result whose flags today's rules reject.
        m_adviceFor = m_workspace.result();
        m_advice = Advice{.result = m_adviceFor, .targetRequests = m_targetRequests, .caveat = failure.toStdString()};
        emit changed();
    });

    for (const auto edited : {&Workspace::resultChanged, &Workspace::workloadChanged}) {
        connect(&workspace, edited, this, [this] {
            m_workloadJob.cancel();
            m_workloadAdvice.reset();
            m_workloadFailed = false;
            setWorkloadNote({});
        });
    }
    connect(&workspace, &Workspace::workloadChanged, this, &Adviser::changed);
    connect(&m_workloadJob, &Job::progressed, this, [this](const QString& phase, int done) {
        setWorkloadNote(phase + "…" + (done < 0 ? QString() : QString(" %1%").arg(100 * done / Job::progressSteps)));
    });
    connect(&m_workloadJob, &Job::ended, this, [this](const QString& failure) {
        m_workloadFailed = !failure.isEmpty();
        setWorkloadNote(m_workloadFailed ? "This leaves the workload out. " + failure : failure);
        emit changed();
    });

    connect(&workspace, &Workspace::opened, this, [this] { m_first = {}; });
    connect(&workspace, &Workspace::resultChanged, &m_firstJob, &Job::cancel);
    connect(&m_firstJob, &Job::ended, this, [this](const QString& failure) {
        if (failure.isEmpty())
            return;
        m_first = {.title = "No change could be tried: " + failure.toStdString()};
        m_firstFor = m_workspace.result();
        emit firstChangeFound();
    });
}

const FirstChange& Adviser::firstChange() {
    if (m_firstFor == m_workspace.result() || m_firstJob.isRunning())
        return m_first;
    const auto seek = [this, result = m_workspace.result()](const Job::Line& line) {
        line.deliver([this, result, found = searchFirstChange(result)] {
            m_first = found;
            m_firstFor = result;
            emit firstChangeFound();
        });
    };
    m_firstJob.start(seek, 60ms);
    return m_first;
}

bool Adviser::isFirstChangeCurrent() const {
    return m_firstFor == m_workspace.result() && !m_workspace.isStale();
}

const Advice* Adviser::advice() {
    if (m_advice && m_adviceFor == m_workspace.result() && m_advice->targetRequests == m_targetRequests)
        return &*m_advice;
    if (!m_workspace.result() || m_adviceJob.isRunning())
        return nullptr;
    const auto seek = [this, result = m_workspace.result(), target = m_targetRequests](const Job::Line& line) {
        line.deliver([this, result, found = advise(result, target)] {
            m_advice = found;
            m_adviceFor = result;
            emit changed();
        });
    };
    m_adviceJob.start(seek, 120ms);
    return nullptr;
}

const Advice* Adviser::adviceForWorkload() {
    if (!m_workspace.workload() || !m_workspace.result() || m_targetRequests || m_workloadFailed)
        return advice();
    if (m_workloadAdvice)
        return &*m_workloadAdvice;
    if (m_workloadJob.isRunning())
        return nullptr;
    const auto seek = [this, base = m_workspace.result(), settings = *m_workspace.workload(),
                       shelf = Replayer::of(m_workspace).shelf()](const Job::Line& line) {
        if (const std::optional<std::string> why = whyNoReplay(*base))
            throw InputError(*why);
        const ReplayProgress progress = progressOn(line);
        auto replayed =
            std::make_shared<const Result>(withReplay(*base, shelf->open(settings, *base, line), {}, progress));
        line.deliver([this, found = advise(std::move(replayed), std::nullopt, progress)] { m_workloadAdvice = found; });
    };
    m_workloadJob.start(seek, 400ms);
    setWorkloadNote("Replaying…");
    return nullptr;
}

void Adviser::setWorkloadNote(const QString& note) {
    if (std::exchange(m_workloadNote, note) != note)
        emit workloadNoteChanged();
}

void Adviser::setTargetRequests(std::optional<Count> requests) {
    m_targetRequests = requests;
    m_adviceJob.cancel();
    emit changed();
}

void Adviser::edit(const CommandEdit& edit) {
    Scenario scenario = edited(*m_workspace.scenario(), edit);
    // A rank that was left open stays so.
    if (!m_workspace.scenario()->rank)
        scenario.rank.reset();
    m_workspace.pin();
    m_workspace.setScenario(std::move(scenario));
}

void Adviser::apply(const CommandEdit& edit) {
    this->edit(edit);
    emit applied();
}

} // namespace kvatlas
