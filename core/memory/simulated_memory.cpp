#include "memory/simulated_memory.h"

namespace kvatlas {

Address SimulatedMemory::reserve(Bytes size) {
    return std::exchange(m_next, m_next + size);
}

void SimulatedMemory::unreserve(Address /*address*/, Bytes /*size*/) noexcept {}

void SimulatedMemory::map(Address /*address*/, Bytes size, Bytes /*piece*/) {
    take(size);
}

void SimulatedMemory::unmap(Address /*address*/, Bytes size) noexcept {
    m_used = m_used.beyond(size);
}

Address SimulatedMemory::acquire(Bytes size) {
    const Bytes pages = size.roundedUpTo(devicePage);
    take(pages);
    return reserve(pages);
}

void SimulatedMemory::release(Address address, Bytes size) noexcept {
    unmap(address, size.roundedUpTo(devicePage));
}

void SimulatedMemory::take(Bytes size) {
    if (size > freeBytes())
        throw OutOfMemory(size, freeBytes());
    m_used += size;
}

} // namespace kvatlas
