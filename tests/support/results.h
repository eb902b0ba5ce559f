#pragma once

#include "pipeline/inspect.h"
#include "source/arguments.h"
#include "source/samples.h"

namespace kvatlas::test {

inline Result sampleResult(std::string_view name) {
    return inspect(findSample(name).scenario);
}

/// A sample's model under other flags.
inline Result sampleResult(std::string_view name, std::string_view flags) {
    return inspect(withFlagsText(findSample(name).scenario, flags));
}

} // namespace kvatlas::test
