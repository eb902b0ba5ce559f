#pragma once

#include "replay/replay.h"

namespace kvatlas {

class ClosedLoop;

/// Gives the pool at any step of a replay. It keeps the scheduler's state at some steps, within a fixed amount of
/// memory, and goes on from the nearest. One thread may use it at a time.
class PoolPlayer {
public:
    /// Replays the workload once.
    PoolPlayer(std::shared_ptr<const SchedulerModel> model, std::shared_ptr<const Workload> workload,
               const ReplayOptions& options);
    ~PoolPlayer();
    PoolPlayer(const PoolPlayer&) = delete;
    PoolPlayer& operator=(const PoolPlayer&) = delete;

    /// A step past the end gives the last.
    [[nodiscard]] PoolFrame frameAt(Count step);

private:
    std::shared_ptr<const SchedulerModel> m_model;
    std::shared_ptr<const Workload> m_workload;
    Count m_steps = 0;
    Count m_stride = 256;
    std::vector<ClosedLoop> m_checkpoints; ///< After 0, 1, 2... times `m_stride` steps.
    std::unique_ptr<ClosedLoop> m_cursor;
};

} // namespace kvatlas
