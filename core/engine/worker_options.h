#pragma once

#include "base/release.h"
#include "engine/scenario.h"

namespace kvatlas {

class FlagValues;

/// The flags and variables that change what a worker takes beside weights and cache.
struct WorkerOptions {
    friend bool operator==(const WorkerOptions&, const WorkerOptions&) = default;
};

/// Throws InputError.
[[nodiscard]] WorkerOptions readWorkerOptions(FlagValues& flags, const Environment& environment, Release release);

/// Whether readWorkerOptions reads this variable.
[[nodiscard]] bool isWorkerVariable(std::string_view name);

} // namespace kvatlas
