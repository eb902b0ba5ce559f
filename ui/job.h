#pragma once

#include <QObject>
#include <chrono>
#include <functional>
#include <future>
#include <memory>

namespace kvatlas {

/// Work on another thread, one piece at a time. Nothing of a piece reaches the window once it is cancelled or replaced.
class Job : public QObject {
    Q_OBJECT

    struct Shared;

public:
    /// The work's way back to the window. Any thread may use it, and it may outlive the job.
    class Line {
    public:
        /// Throws Cancelled if the work is no longer wanted.
        void check() const;
        /// Does the same, and shows how far the work is. It is cheap enough to call often.
        void report(std::string_view phase, std::uint64_t done, std::uint64_t total) const;
        /// Runs the action on the window's thread, unless the work is no longer wanted by then.
        void deliver(std::function<void()> action) const;

    private:
        friend class Job;
        explicit Line(std::shared_ptr<Shared> shared) : m_shared(std::move(shared)) {}

        std::shared_ptr<Shared> m_shared;
    };

    using Work = std::function<void(const Line&)>;

    static constexpr int progressSteps = 200;

    using QObject::QObject;
    /// Waits a moment for its threads. One that is stuck in a read is left behind.
    ~Job() override;

    /// The work must own all that it uses, but for what it delivers. A `pause` lets a run of edits cancel it before it
    /// has cost anything, and counts as running.
    void start(Work work, std::chrono::milliseconds pause = {});
    void cancel();
    [[nodiscard]] bool isRunning() const { return m_present != nullptr; }

signals:
    /// `done` is out of progressSteps, or -1 if the total is not known.
    void progressed(const QString& phase, int done);
    /// With the message of what the work threw, or nothing. It is not emitted after cancel().
    void ended(const QString& failure);

private:
    void launch(Work work);

    std::shared_ptr<Shared> m_present;
    std::vector<std::shared_future<void>> m_threads;
};

} // namespace kvatlas
