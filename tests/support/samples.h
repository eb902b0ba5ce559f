#pragma once

#include "source/arguments.h"
#include "source/samples.h"

namespace kvatlas::test {

/// One of the samples' models with these flags alone.
inline Scenario scenarioOf(std::string_view model, std::string_view flags) {
    return withFlagsText(findSample(model).scenario, flags);
}

} // namespace kvatlas::test
