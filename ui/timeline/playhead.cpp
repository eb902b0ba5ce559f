#include "ui/timeline/playhead.h"

#include <QTimer>

namespace kvatlas {

Playhead::Playhead() : m_beat(new QTimer(this)) {
    m_beat->setInterval(16);
    connect(m_beat, &QTimer::timeout, this, [this] {
        moveTo(m_position + m_pace * static_cast<double>(m_sinceBeat.restart()) / 1000);
        if (step() + 1 >= m_steps)
            setPlaying(false);
    });
    connect(&m_job, &Job::ended, this, [this](const QString& failure) {
        m_failure = failure;
        if (!failure.isEmpty()) {
            m_player.reset();
            m_pool.reset();
        }
        fetch();
        emit poolChanged();
    });
}

void Playhead::reset(Count steps, Count step) {
    setPlaying(false);
    m_steps = steps;
    m_pool.reset();
    m_failure.clear();
    m_player.reset();
    m_job.cancel();
    moveTo(static_cast<double>(step));
}

void Playhead::setPlayer(std::shared_ptr<PoolPlayer> player) {
    if (player == m_player || !m_failure.isEmpty())
        return;
    m_player = std::move(player);
    m_fetched.reset();
    m_job.cancel();
    fetch();
}

void Playhead::moveTo(double step) {
    const Count before = this->step();
    m_position = std::clamp(step, 0.0, static_cast<double>(std::max<Count>(m_steps, 1) - 1));
    if (this->step() == before)
        return;
    fetch();
    emit moved();
}

void Playhead::fetch() {
    // Only one thread may use a player, so a frame that is under way is never replaced.
    if (!m_player || m_job.isRunning() || m_fetched == step())
        return;
    m_fetched = step();
    m_job.start([this, player = m_player, wanted = step()](const Job::Line& line) {
        line.deliver([this, pool = std::make_shared<const PoolTally>(player->frameAt(wanted))] { m_pool = pool; });
    });
}

bool Playhead::isPlaying() const {
    return m_beat->isActive();
}

void Playhead::setPlaying(bool isPlaying) {
    if (isPlaying == this->isPlaying())
        return;
    if (isPlaying) {
        if (step() + 1 >= m_steps)
            moveTo(0);
        m_sinceBeat.start();
        m_beat->start();
    } else {
        m_beat->stop();
    }
    emit playingChanged();
}

} // namespace kvatlas
