#include "engine/worker_options.h"

#include "engine/flag_values.h"

namespace kvatlas {

WorkerOptions readWorkerOptions(FlagValues& /*flags*/, const Environment& /*environment*/, Release /*release*/) {
    return {};
}

bool isWorkerVariable(std::string_view /*name*/) {
    return false;
}

} // namespace kvatlas
