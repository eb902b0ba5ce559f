#pragma once

#include "pipeline/inspect.h"
#include "support/samples.h"

namespace kvatlas::test {

inline Result sampleResult(std::string_view name) {
    return inspect(findSample(name).scenario);
}

/// A sample's model under other flags.
inline Result sampleResult(std::string_view name, std::string_view flags) {
    return inspect(scenarioOf(name, flags));
}

} // namespace kvatlas::test
