#pragma once

#include "base/progress.h"
#include "memory/outcome.h"
#include "memory/steps.h"

#include <memory>

namespace kvatlas {

class Device;
class Interpreter;

/// Runs the steps on simulated memory.
[[nodiscard]] Outcome simulate(const Recipe& recipe);

/// A refusal that came before anything was allocated.
struct DoesNotFit : DeviceError {
    /// `step` is the one that would have failed, or empty.
    DoesNotFit(const DeviceInfo& device, Bytes peak, Bytes headroom, std::string_view step);
};

struct Rehearsal {
    Bytes drop;
    Bytes written;
};

/// Runs the steps on a simulation of the device, of whose free memory `headroom` must stay free. Throws DoesNotFit.
Rehearsal rehearse(const Recipe& recipe, const DeviceInfo& device, Bytes headroom);

/// Where a cache is allocated, by kvatlas or by a framework. The last one stays there until this is destroyed.
class CacheSite {
public:
    virtual ~CacheSite() = default;

    [[nodiscard]] virtual DeviceInfo describe() const = 0;
    /// Whether it would be let in, with that much free.
    [[nodiscard]] virtual bool fits(const Recipe& recipe, Bytes free) const = 0;
    /// With `verify` it also writes through every view and reads back. Throws DoesNotFit, or another DeviceError.
    [[nodiscard]] virtual Outcome allocate(const Recipe& recipe, bool verify, const ProgressSink& progress) = 0;
    /// Call it every few seconds while the cache is held. Throws DeviceError if that is lost.
    virtual void confirmHold() = 0;
};

[[nodiscard]] std::unique_ptr<CacheSite> siteOn(std::shared_ptr<Device> device);

/// A cache that stays allocated until this is destroyed. The device must outlive it.
class LiveCache {
public:
    /// Throws DeviceError.
    LiveCache(Recipe recipe, Device& device, const ProgressSink& progress);
    ~LiveCache();

    [[nodiscard]] const Outcome& outcome() const { return m_outcome; }
    [[nodiscard]] const MemoryMap& map() const { return m_outcome.map; }

private:
    Recipe m_recipe;
    std::unique_ptr<const Interpreter> m_run;
    Outcome m_outcome;
};

/// Runs the steps on the device, and frees everything before it returns or throws. With `verify` it writes through
/// every view and reads back in between. Throws DeviceError.
[[nodiscard]] Outcome allocate(const Recipe& recipe, Device& device, bool verify, const ProgressSink& progress);

} // namespace kvatlas
