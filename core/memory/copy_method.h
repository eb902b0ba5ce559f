#pragma once

#include "base/names.h"

namespace kvatlas {

/// A call for each run, one call for the whole list, or a kernel that reads the list.
enum class CopyMethod { PerRun, Batched, Gather };

constexpr Names<3> namesOf(CopyMethod /*tag*/) {
    return {"per-run", "batched", "gather"};
}

} // namespace kvatlas
