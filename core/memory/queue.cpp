#include "memory/queue.h"

#include <fmt/core.h>

namespace kvatlas {

void Queue::await(const Signal& signal, std::string_view what) const {
    if (!signal.waitFor(m_timeout)) {
        throw DeviceError(
            fmt::format("timed out after {} s waiting for {}", std::chrono::duration<double>(m_timeout).count(), what));
    }
}

std::shared_ptr<const Event> Queue::finish() {
    std::shared_ptr<const Event> done = record();
    await(*done, "the device to finish its work");
    return done;
}

} // namespace kvatlas
