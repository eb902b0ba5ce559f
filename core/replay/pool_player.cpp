#include "replay/pool_player.h"

#include "replay/closed_loop.h"

namespace kvatlas {
namespace {

constexpr Bytes checkpointMemory = MiB * 256;
constexpr std::size_t mostCheckpoints = 256;

} // namespace

PoolPlayer::PoolPlayer(std::shared_ptr<const SchedulerModel> model, std::shared_ptr<const Workload> workload,
                       const ReplayOptions& options)
    : m_model(std::move(model)), m_workload(std::move(workload)) {
    ClosedLoop loop(*m_model, *m_workload, options, nullptr);
    m_checkpoints.push_back(loop.clone());
    while (loop.advance()) {
        m_steps = loop.counters().steps;
        if (m_steps % 256 == 1 && options.progress)
            options.progress(loop.counters().finished + loop.rejected(), m_workload->requests().size());
        if (m_steps % m_stride != 0)
            continue;
        m_checkpoints.push_back(loop.clone());
        if (m_checkpoints.size() > std::clamp<Count>(checkpointMemory / loop.run().footprint(), 2, mostCheckpoints)) {
            m_stride *= 2;
            std::erase_if(m_checkpoints, [&](const ClosedLoop& kept) { return kept.counters().steps % m_stride != 0; });
        }
    }
}

PoolPlayer::~PoolPlayer() = default;

PoolFrame PoolPlayer::frameAt(Count step) {
    const Count steps = step < m_steps ? step + 1 : m_steps;
    const ClosedLoop& nearest = m_checkpoints[steps / m_stride];
    if (!m_cursor || m_cursor->counters().steps > steps || m_cursor->counters().steps < nearest.counters().steps)
        m_cursor = std::make_unique<ClosedLoop>(nearest.clone());
    while (m_cursor->counters().steps < steps)
        m_cursor->advance();
    return m_cursor->run().frame();
}

} // namespace kvatlas
