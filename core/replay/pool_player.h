#pragma once

#include "replay/replay.h"

namespace kvatlas {

class Load;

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
    std::vector<Load> m_checkpoints;
    std::unique_ptr<Load> m_cursor;
};

} // namespace kvatlas
