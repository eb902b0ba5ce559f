#include "ui/adviser.h"

#include "ui/timeline/replayer.h"
#include "ui/workspace.h"

#include <QTimer>

namespace kvatlas {

Adviser& Adviser::of(Workspace& workspace) {
    auto* adviser = workspace.findChild<Adviser*>();
    return adviser != nullptr ? *adviser : *new Adviser(workspace);
}

Adviser::Adviser(Workspace& workspace)
    : QObject(&workspace),
      m_workspace(workspace),
      m_pause(new QTimer(this)),
      m_workloadPause(new QTimer(this)),
      m_firstPause(new QTimer(this)) {
    m_pause->setSingleShot(true);
    m_pause->setInterval(120);
    connect(m_pause, &QTimer::timeout, this, &Adviser::seekAdvice);
    connect(&workspace, &Workspace::resultChanged, this, [this] {
        m_pause->stop();
        m_adviceJob.cancel();
    });
    connect(&m_adviceJob, &Job::ended, this, [this](const QString& failure) {
        if (failure.isEmpty())
            return;
        // As for a saved result whose flags today's rules reject.
        m_adviceFor = m_workspace.result();
        m_advice = Advice{.result = m_adviceFor, .targetRequests = m_targetRequests, .caveat = failure.toStdString()};
        emit changed();
    });

    m_workloadPause->setSingleShot(true);
    m_workloadPause->setInterval(400);
    connect(m_workloadPause, &QTimer::timeout, this, &Adviser::seekForWorkload);
    for (const auto edited : {&Workspace::resultChanged, &Workspace::workloadChanged}) {
        connect(&workspace, edited, this, [this] {
            m_workloadPause->stop();
            m_job.cancel();
            m_workloadAdvice.reset();
            m_workloadFailed = false;
            setWorkloadNote({});
        });
    }
    connect(&workspace, &Workspace::workloadChanged, this, &Adviser::changed);
    connect(&m_job, &Job::progressed, this, [this](const QString& phase, int done) {
        setWorkloadNote(phase + "…" + (done < 0 ? QString() : QString(" %1%").arg(100 * done / Job::progressSteps)));
    });
    connect(&m_job, &Job::ended, this, [this](const QString& failure) {
        m_workloadFailed = !failure.isEmpty();
        setWorkloadNote(m_workloadFailed ? "This leaves the workload out. " + failure : failure);
        emit changed();
    });

    m_firstPause->setSingleShot(true);
    m_firstPause->setInterval(60);
    connect(m_firstPause, &QTimer::timeout, this, &Adviser::seekFirstChange);
    connect(&workspace, &Workspace::opened, this, [this] { m_first = {}; });
    connect(&workspace, &Workspace::resultChanged, this, [this] {
        m_firstPause->stop();
        m_firstJob.cancel();
    });
    connect(&m_firstJob, &Job::ended, this, [this](const QString& failure) {
        if (failure.isEmpty())
            return;
        m_first = {.title = "No change could be tried: " + failure.toStdString()};
        m_firstFor = m_workspace.result();
        emit firstChangeFound();
    });
}

const FirstChange& Adviser::firstChange() {
    if (m_firstFor != m_workspace.result() && !m_firstJob.isRunning() && !m_firstPause->isActive())
        m_firstPause->start();
    return m_first;
}

bool Adviser::isFirstChangeCurrent() const {
    return m_firstFor == m_workspace.result() && !m_workspace.isStale();
}

void Adviser::seekFirstChange() {
    m_firstJob.start([this, result = m_workspace.result()](const Job::Line& line) {
        line.deliver([this, result, found = searchFirstChange(result)] {
            m_first = found;
            m_firstFor = result;
            emit firstChangeFound();
        });
    });
}

const Advice* Adviser::adviceForWorkload() {
    if (!m_workspace.workload() || !m_workspace.result() || m_targetRequests || m_workloadFailed)
        return advice();
    if (m_workloadAdvice)
        return &*m_workloadAdvice;
    if (!m_job.isRunning() && !m_workloadPause->isActive()) {
        m_workloadPause->start();
        setWorkloadNote("Replaying…");
    }
    return nullptr;
}

void Adviser::seekForWorkload() {
    m_job.start([this, base = m_workspace.result(), settings = m_workspace.workload().value(),
                 shelf = Replayer::of(m_workspace).shelf()](const Job::Line& line) {
        if (const std::optional<std::string> why = whyNoReplay(*base))
            throw InputError(*why);
        const ReplayProgress progress = progressOn(line);
        auto replayed =
            std::make_shared<const Result>(withReplay(*base, shelf->open(settings, *base, line), {}, progress));
        line.deliver([this, found = advise(std::move(replayed), std::nullopt, progress)] { m_workloadAdvice = found; });
    });
}

void Adviser::setWorkloadNote(const QString& note) {
    if (std::exchange(m_workloadNote, note) != note)
        emit workloadNoteChanged();
}

const Advice* Adviser::advice() {
    if (m_advice && m_adviceFor == m_workspace.result() && m_advice->targetRequests == m_targetRequests)
        return &*m_advice;
    if (m_workspace.result() && !m_adviceJob.isRunning() && !m_pause->isActive())
        m_pause->start();
    return nullptr;
}

void Adviser::seekAdvice() {
    if (!m_workspace.result())
        return;
    m_adviceJob.start([this, result = m_workspace.result(), target = m_targetRequests](const Job::Line& line) {
        line.deliver([this, result, found = advise(result, target)] {
            m_advice = found;
            m_adviceFor = result;
            emit changed();
        });
    });
}

void Adviser::setTargetRequests(std::optional<Count> requests) {
    m_targetRequests = requests;
    m_adviceJob.cancel();
    m_pause->start();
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
