#include "ui/timeline/replayer.h"

#include "ui/widgets/painting.h"
#include "ui/workspace.h"

#include <QTimer>

namespace kvatlas {
namespace {

/// Enough to zoom in on, and few enough for a saved file. A level between two samples is lost, but no event is.
constexpr std::size_t windowSamples = 4096;

/// The pool is not saved but played again, so it is shown only if the trace still gives the saved totals.
bool areSameReplay(const Replay& one, const Replay& other) {
    const auto totals = [](const Replay& each) {
        return std::tuple(each.numBlocks, each.steps, each.promptTokens, each.hitTokens, each.computedTokens,
                          each.evictions);
    };
    return totals(one) == totals(other);
}

std::shared_ptr<PoolPlayer> playerOf(const ReplayReport& report, const Job::Line& line) {
    ReplayOptions options = report.options();
    options.progress = [line](Count done, Count total) { line.report("Following the pool", done, total); };
    return std::make_shared<PoolPlayer>(report.scheduler, report.source.workload, options);
}

} // namespace

bool hasSavedReplay(const Result& result, const WorkloadSettings& settings) {
    return result.replay && result.replay->source.settings == settings;
}

Replayer& Replayer::of(Workspace& workspace) {
    auto* replayer = workspace.findChild<Replayer*>();
    return replayer != nullptr ? *replayer : *new Replayer(workspace);
}

Replayer::Replayer(Workspace& workspace) : QObject(&workspace), m_workspace(workspace), m_pause(new QTimer(this)) {
    m_extras.mostSamples = windowSamples;
    m_pause->setSingleShot(true);
    m_pause->setInterval(120);
    connect(m_pause, &QTimer::timeout, this, &Replayer::start);
    connect(&workspace, &Workspace::opened, this, [this] { show(nullptr); });
    connect(&workspace, &Workspace::resultChanged, this, &Replayer::outdate);
    connect(&workspace, &Workspace::workloadChanged, this, [this] {
        m_extras.searches.reset();
        if (!m_workspace.workload())
            show(nullptr);
        outdate();
    });
    connect(&m_job, &Job::progressed, this, &Replayer::progressed);
    connect(&m_job, &Job::ended, this, [this](const QString& failure) {
        fail(failure.isEmpty() ? failure : "The workload cannot be replayed: " + failure);
    });
}

bool Replayer::isBusy() const {
    return m_pause->isActive() || m_job.isRunning();
}

void Replayer::outdate() {
    m_job.cancel();
    m_pause->stop();
    m_failure.clear();
    m_isCurrent = m_hadTurn = false;
    emit changed();
}

void Replayer::want() {
    if (m_hadTurn || !m_workspace.result() || !m_workspace.workload())
        return;
    m_hadTurn = true;
    m_pause->start();
    emit progressed("Replaying", -1);
    emit changed();
}

void Replayer::cancel() {
    m_job.cancel();
    m_pause->stop();
    fail("The replay was cancelled.");
}

void Replayer::repeat(bool withCurve) {
    if (withCurve)
        m_extras.searches = true;
    m_job.cancel();
    m_failure.clear();
    m_hadTurn = false;
    want();
}

void Replayer::setTargetPercent(std::optional<double> percent) {
    if (std::exchange(m_extras.targetPercent, percent) != percent)
        repeat(percent.has_value());
}

void Replayer::show(std::shared_ptr<const Result> result) {
    m_shown = std::move(result);
    m_isCurrent = m_shown != nullptr;
    m_player.reset();
    emit replayChanged();
    emit changed();
}

void Replayer::fail(const QString& sentence) {
    m_failure = sentence;
    if (!m_isCurrent && m_shown)
        show(nullptr);
    else
        emit changed();
}

void Replayer::start() {
    const std::shared_ptr<const Result> base = m_workspace.result();
    const WorkloadSettings settings = m_workspace.workload().value();
    const bool isSaved = hasSavedReplay(*base, settings);
    if (isSaved && !m_isCurrent)
        show(base);
    if (const std::optional<std::string> why = whyNoReplay(*base)) {
        fail(toQt(*why));
        return;
    }
    // A saved replay keeps its own curve, unless another is asked for.
    const bool keepsCurve = isSaved && !m_extras.searches;
    m_job.start([this, base, settings, isSaved, keepsCurve, extras = m_extras, shelf = m_shelf](const Job::Line& line) {
        const OpenedWorkload workload = shelf->open(settings, *base, line);
        ReplayExtras plain = extras;
        plain.searches = false;
        auto replayed = std::make_shared<const Result>(withReplay(*base, workload, plain, progressOn(line)));
        if (!replayed->replay)
            throw InputError("the engine does not start");
        if (isSaved && !areSameReplay(base->replay->replay, replayed->replay->replay))
            throw InputError("its trace or the engine's rules have changed since it was saved. Edit a flag or a "
                             "setting to replay it as it is now");
        const std::shared_ptr<const ReplayReport> report = replayed->replay;
        if (keepsCurve) {
            ReplayReport whole = *report;
            whole.curve = base->replay->curve;
            whole.cure = base->replay->cure;
            Result kept = *base;
            kept.replay = std::make_shared<const ReplayReport>(std::move(whole));
            replayed = std::make_shared<const Result>(std::move(kept));
        }
        line.deliver([this, replayed] { show(replayed); });
        line.deliver([this, player = playerOf(*report, line)] {
            m_player = player;
            emit changed();
        });
        if (keepsCurve)
            return;
        line.deliver(
            [this, whole = std::make_shared<const Result>(withReplay(*replayed, workload, extras, progressOn(line)))] {
                m_shown = whole;
                emit curveFound();
                emit changed();
            });
    });
}

} // namespace kvatlas
