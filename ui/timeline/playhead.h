#pragma once

#include "figure/timeline/pool_tally.h"
#include "replay/pool_player.h"
#include "ui/job.h"

#include <QElapsedTimer>

class QTimer;

namespace kvatlas {

/// The cursor of a replay, and the pool there. The pool comes from another thread, so it may lag behind the cursor;
/// steps that the cursor has left by then are skipped.
class Playhead : public QObject {
    Q_OBJECT

public:
    Playhead();

    /// Starts on another replay, whose player is yet to come.
    void reset(Count steps, Count step);
    void setPlayer(std::shared_ptr<PoolPlayer> player);

    [[nodiscard]] Count steps() const { return m_steps; }
    [[nodiscard]] Count step() const { return static_cast<Count>(m_position); }
    /// Held to the replay.
    void moveTo(double step);
    /// The last that came, or null.
    [[nodiscard]] const PoolTally* pool() const { return m_pool.get(); }
    [[nodiscard]] const QString& failure() const { return m_failure; }

    [[nodiscard]] bool isPlaying() const;
    /// From the last step, it plays from the first.
    void setPlaying(bool isPlaying);
    void setPace(double stepsInSecond) { m_pace = stepsInSecond; }

signals:
    void moved();
    void poolChanged();
    void playingChanged();

private:
    void fetch();

    QTimer* m_beat;
    QElapsedTimer m_sinceBeat;
    Job m_job;
    std::shared_ptr<PoolPlayer> m_player;
    std::shared_ptr<const PoolTally> m_pool;
    std::optional<Count> m_fetched;
    QString m_failure;
    Count m_steps = 0;
    double m_position = 0;
    double m_pace = 1;
};

} // namespace kvatlas
