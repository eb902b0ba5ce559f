#pragma once

#include "replay/pool_player.h"
#include "ui/timeline/workload_shelf.h"

class QTimer;

namespace kvatlas {

class Workspace;

/// The workspace's workload on its result. It is replayed on another thread, only while something shows it and only
/// once the edits pause. The totals come first, then the pool, then the curve.
class Replayer : public QObject {
    Q_OBJECT

public:
    /// The workspace's one.
    [[nodiscard]] static Replayer& of(Workspace& workspace);

    /// Starts the replay, unless the present inputs have had their turn.
    void want();
    void cancel();
    /// Starts it anew, after a failure or a cancel. With `withCurve`, also for a large workload.
    void repeat(bool withCurve = false);
    void setTargetPercent(std::optional<double> percent);
    [[nodiscard]] std::optional<double> targetPercent() const { return m_extras.targetPercent; }

    /// The last result with a replay, or null. It stays while the next is worked out.
    [[nodiscard]] const std::shared_ptr<const Result>& shown() const { return m_shown; }
    [[nodiscard]] bool isCurrent() const { return m_isCurrent; }
    [[nodiscard]] bool isBusy() const;
    /// Why the work ended before all was done, as a sentence; else empty.
    [[nodiscard]] const QString& failure() const { return m_failure; }
    /// For what is shown; null until it is ready.
    [[nodiscard]] const std::shared_ptr<PoolPlayer>& player() const { return m_player; }
    [[nodiscard]] const std::shared_ptr<WorkloadShelf>& shelf() const { return m_shelf; }

signals:
    /// Another replay is shown, or none.
    void replayChanged();
    /// The same replay now has its curve, and its findings their cure.
    void curveFound();
    /// Either of those, or anything else here.
    void changed();
    void progressed(const QString& phase, int done);

private:
    explicit Replayer(Workspace& workspace);

    void outdate();
    void start();
    void show(std::shared_ptr<const Result> result);
    void fail(const QString& sentence);

    Workspace& m_workspace;
    QTimer* m_pause;
    Job m_job;
    std::shared_ptr<WorkloadShelf> m_shelf = std::make_shared<WorkloadShelf>();
    ReplayExtras m_extras;
    std::shared_ptr<const Result> m_shown;
    std::shared_ptr<PoolPlayer> m_player;
    QString m_failure;
    bool m_isCurrent = false;
    bool m_hadTurn = false;
};

/// Whether the result was opened from a file that holds its replay of this workload.
[[nodiscard]] bool hasSavedReplay(const Result& result, const WorkloadSettings& settings);

} // namespace kvatlas
