#include "pipeline/replay/parallel_replays.h"

#include <atomic>
#include <future>
#include <thread>

namespace kvatlas {

std::vector<std::optional<Replay>> replayEach(const std::vector<ReplayJob>& jobs, const OpenedWorkload& workload,
                                              std::string_view phase, const ReplayProgress& progress) {
    std::vector<std::optional<Replay>> replays(jobs.size());
    std::atomic<std::size_t> next = 0;
    std::atomic<Count> finished = 0;
    std::atomic<bool> isStopped = false;
    const auto runJob = [&](const ReplayJob& job) -> std::optional<Replay> {
        Count reported = 0;
        const auto count = [&](Count done, Count /*total*/) {
            if (isStopped)
                throw Cancelled();
            finished += done - std::exchange(reported, done);
        };
        try {
            return replay(
                *job.scheduler, *workload.workload,
                {.concurrency = workload.concurrency, .numBlocks = job.numBlocks, .isBrief = true, .progress = count});
        } catch (const InputError&) {
            return std::nullopt;
        }
    };
    const auto work = [&] {
        for (std::size_t index = next++; index < jobs.size() && !isStopped; index = next++)
            replays[index] = runJob(jobs[index]);
    };
    std::vector<std::future<void>> workers;
    try {
        while (workers.size() < std::min<std::size_t>(jobs.size(), std::max(std::thread::hardware_concurrency(), 1U)))
            workers.push_back(std::async(std::launch::async, work));
        for (std::future<void>& worker : workers) {
            do {
                if (progress)
                    progress(phase, finished, jobs.size() * workload.workload->requests().size());
            } while (worker.wait_for(std::chrono::milliseconds(40)) != std::future_status::ready);
            worker.get();
        }
    } catch (...) {
        // The futures wait for their threads as they go.
        isStopped = true;
        throw;
    }
    return replays;
}

} // namespace kvatlas
