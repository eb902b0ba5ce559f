#include "ui/job.h"

#include "base/errors.h"
#include "ui/widgets/painting.h"

#include <QTimer>
#include <atomic>
#include <mutex>
#include <thread>

namespace kvatlas {

struct Job::Shared {
    Job* job = nullptr;
    std::mutex mutex; ///< Held while `job` is used, and while the work is dropped.
    std::atomic<bool> isDropped = false;
    std::atomic<int> reported = INT_MIN;
    std::atomic<std::size_t> phaseHash = 0;
};

void Job::Line::check() const {
    if (m_shared->isDropped)
        throw Cancelled();
}

void Job::Line::report(std::string_view phase, std::uint64_t done, std::uint64_t total) const {
    check();
    const int step =
        total == 0
            ? -1
            : static_cast<int>(progressSteps * std::min(1.0, static_cast<double>(done) / static_cast<double>(total)));
    const std::size_t hash = std::hash<std::string_view>()(phase);
    if (m_shared->reported == step && m_shared->phaseHash == hash)
        return;
    m_shared->reported = step;
    m_shared->phaseHash = hash;
    deliver([job = m_shared->job, text = toQt(phase), step] { emit job->progressed(text, step); });
}

void Job::Line::deliver(std::function<void()> action) const {
    const std::scoped_lock lock(m_shared->mutex);
    if (m_shared->isDropped)
        return;
    QMetaObject::invokeMethod(
        m_shared->job,
        [shared = m_shared, action = std::move(action)] {
            if (!shared->isDropped)
                action();
        },
        Qt::QueuedConnection);
}

Job::~Job() {
    cancel();
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    for (const std::shared_future<void>& thread : m_threads)
        thread.wait_until(deadline);
}

void Job::start(Work work, std::chrono::milliseconds pause) {
    cancel();
    m_present = std::make_shared<Shared>();
    m_present->job = this;
    if (pause.count() == 0) {
        launch(std::move(work));
        return;
    }
    QTimer::singleShot(pause, this, [this, shared = m_present, waiting = std::move(work)] {
        if (shared == m_present)
            launch(waiting);
    });
}

void Job::launch(Work work) {
    std::erase_if(m_threads, [](const std::shared_future<void>& thread) {
        return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    std::packaged_task task([this, line = Line(m_present), work = std::move(work)]() mutable {
        QString failure;
        try {
            std::exchange(work, nullptr)(line);
        } catch (const std::bad_alloc&) {
            failure = "there is not enough memory for this";
        } catch (const std::exception& error) {
            failure = QString::fromUtf8(error.what());
        }
        line.deliver([this, failure] {
            cancel(); // A line that the work has kept must not reach this job again.
            emit ended(failure);
        });
    });
    m_threads.push_back(task.get_future().share());
    std::thread(std::move(task)).detach();
}

void Job::cancel() {
    if (const std::shared_ptr<Shared> dropped = std::exchange(m_present, nullptr)) {
        const std::scoped_lock lock(dropped->mutex);
        dropped->isDropped = true;
    }
}

} // namespace kvatlas
