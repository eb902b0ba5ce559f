#include "memory/allocate.h"

#include "base/text.h"
#include "memory/interpreter.h"
#include "memory/simulated_memory.h"
#include "memory/verify/verify.h"

#include <chrono>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// Zeroes and copies a batch at a time, and reports after each.
class DeviceContents : public Contents {
public:
    DeviceContents(Device& device, const ProgressSink& sink, Bytes total)
        : m_device(device), m_sink(sink), m_progress{.phase = "Allocating", .total = total} {
        report();
    }

    void zero(Address address, Bytes size) override {
        inBatches(size, [&](Bytes offset, Bytes part) { m_device.zero(address + offset, part); });
    }

    void copy(Address to, Address from, Bytes size) override {
        inBatches(size, [&](Bytes offset, Bytes part) { m_device.copy(to + offset, from + offset, part); });
    }

private:
    template <typename Work>
    void inBatches(Bytes size, const Work& work) {
        for (Bytes offset; offset < size;) {
            const Bytes part = std::min(m_device.batchSize(), size - offset);
            work(offset, part);
            offset += part;
            m_progress.done += part;
            report();
        }
    }

    void report() const {
        if (m_sink)
            m_sink(m_progress);
    }

    Device& m_device;
    const ProgressSink& m_sink;
    Progress m_progress;
};

Outcome outcomeOf(const LiveCache& cache, Device& device, bool verify, const ProgressSink& progress) {
    Outcome outcome = cache.outcome();
    if (verify)
        outcome.verification = verifyMap(outcome.map, device, progress);
    return outcome;
}

class NativeSite : public CacheSite {
public:
    explicit NativeSite(std::shared_ptr<Device> device) : m_device(std::move(device)) {}

    [[nodiscard]] DeviceInfo describe() const override { return m_device->describe(); }

    [[nodiscard]] bool fits(const Recipe& recipe, Bytes free) const override try {
        rehearse(recipe, {.total = std::max(free, describe().total), .free = free}, m_device->headroom());
        return true;
    } catch (const DoesNotFit&) {
        return false;
    }

    [[nodiscard]] Outcome allocate(const Recipe& recipe, bool verify, const ProgressSink& progress) override {
        return outcomeOf(m_cache.emplace(recipe, *m_device, progress), *m_device, verify, progress);
    }

    void confirmHold() override {}

private:
    std::shared_ptr<Device> m_device;
    std::optional<LiveCache> m_cache;
};

} // namespace

DoesNotFit::DoesNotFit(const DeviceInfo& device, Bytes peak, Bytes headroom, std::string_view step)
    : DeviceError(
          fmt::format("out of memory on {}: the cache takes {} at its peak, and {} is free{}{}; nothing was allocated",
                      device.id, toText(peak), toText(device.free),
                      headroom.isZero() ? "" : fmt::format(", of which the run itself needs {}", toText(headroom)),
                      step.empty() ? "" : fmt::format("; in a rehearsal, {}", step))) {}

Rehearsal rehearse(const Recipe& recipe, const DeviceInfo& device, Bytes headroom) {
    const Bytes room = device.free.beyond(headroom);
    SimulatedMemory memory(device.total, room);
    try {
        const Interpreter run(recipe, memory, nullptr);
        return {.drop = room - memory.freeBytes(), .written = run.bytesWritten()};
    } catch (const StepOutOfMemory& error) {
        throw DoesNotFit(device, simulate(recipe).map.peakBytes(), headroom, error.what());
    }
}

std::unique_ptr<CacheSite> siteOn(std::shared_ptr<Device> device) {
    return std::make_unique<NativeSite>(std::move(device));
}

LiveCache::LiveCache(Recipe recipe, Device& device, const ProgressSink& progress) : m_recipe(std::move(recipe)) {
    // Measuring opens a context, which takes memory itself, so what cannot fit is refused before that too.
    if (const DeviceInfo unopened = device.describe(); unopened.knowsFree)
        rehearse(m_recipe, unopened, device.headroom());
    std::ignore = device.measureUse();
    const DeviceInfo info = device.describe();
    const Rehearsal rehearsal = rehearse(m_recipe, info, device.headroom());
    DeviceContents contents(device, progress, rehearsal.written);

    const Bytes usedBefore = device.measureUse();
    const auto started = std::chrono::steady_clock::now();
    try {
        m_run = std::make_unique<const Interpreter>(m_recipe, device.memory(), &contents);
    } catch (const StepOutOfMemory& error) {
        throw DeviceError(fmt::format("out of memory on {}: {}", info.id, error.what()));
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
    const Bytes measuredDrop = device.measureUse().beyond(usedBefore);

    m_outcome = m_run->outcome();
    m_outcome.allocation = {
        .device = info, .predictedDrop = rehearsal.drop, .measuredDrop = measuredDrop, .seconds = taken.count()};
}

LiveCache::~LiveCache() = default;

Outcome allocate(const Recipe& recipe, Device& device, bool verify, const ProgressSink& progress) {
    return outcomeOf(LiveCache(recipe, device, progress), device, verify, progress);
}

} // namespace kvatlas
