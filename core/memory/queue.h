#pragma once

#include "base/arithmetic.h"
#include "memory/copy_method.h"
#include "memory/moves.h"

#include <chrono>
#include <memory>
#include <span>
#include <string_view>

namespace kvatlas {

using Timeout = std::chrono::milliseconds;

inline constexpr Timeout defaultTimeout{30'000};

/// Something to wait for, from any thread.
class Signal {
public:
    virtual ~Signal() = default;
    /// False if it has not fired in time.
    [[nodiscard]] virtual bool waitFor(Timeout timeout) const = 0;
};

/// Fires when its queue has done all that came before it.
class Event : public Signal {
public:
    /// By the device's clock. Both have fired, on the same device.
    [[nodiscard]] virtual double secondsAfter(const Event& earlier) const = 0;
};

/// Work that is done in order, after the call has returned: a stream, on CUDA. Nothing orders two queues, or a queue
/// and its device's own calls. One thread may use it at a time. The memory that its work touches must outlive it.
class Queue {
public:
    explicit Queue(Timeout timeout) : m_timeout(timeout) {}
    Queue(const Queue&) = delete;
    Queue& operator=(const Queue&) = delete;
    virtual ~Queue() = default;

    [[nodiscard]] virtual bool offers(CopyMethod method) const = 0;
    /// The copies of one call may happen in any order. The list is not needed afterwards.
    virtual void copy(std::span<const Copy> copies, CopyMethod method) = 0;
    /// The slices and `work.slotTable` say the same. A GPU reads the slots; a host thread takes `slicesPerTask` slices.
    virtual void scatter(const Scatter& work, std::span<const Slice> slices, Count slicesPerTask) = 0;
    [[nodiscard]] virtual std::shared_ptr<const Event> record() = 0;

    [[nodiscard]] Timeout timeout() const { return m_timeout; }
    /// Throws DeviceError after the time-out. `what` completes "... waiting for".
    void await(const Signal& signal, std::string_view what) const;
    /// Waits for all that is queued, and returns the event that says so.
    std::shared_ptr<const Event> finish();

    /// The seconds from when `enqueue` starts on an idle queue until the work that it queues is done.
    template <typename Enqueue>
    double time(const Enqueue& enqueue) {
        const std::shared_ptr<const Event> start = record();
        enqueue();
        return finish()->secondsAfter(*start);
    }

private:
    Timeout m_timeout;
};

} // namespace kvatlas
