#pragma once

#include "source/workload/open_workload.h"

namespace kvatlas {

/// Of settings without a trace. Throws InputError.
[[nodiscard]] OpenedWorkload drawWorkload(const WorkloadSettings& settings, Count maxModelLen,
                                          const ReplayProgress& progress);

} // namespace kvatlas
