#pragma once

#include "source/arguments.h"
#include "source/samples.h"

namespace kvatlas::test {

/// One of the samples' models with these flags alone, on vLLM 0.10.2 unless they or the sample name an engine.
inline Scenario scenarioOf(std::string_view model, std::string_view flags) {
    Scenario scenario = findSample(model).scenario;
    if (scenario.engine == "vllm")
        scenario.engine = "vllm-0.10.2";
    return withFlagsText(std::move(scenario), flags);
}

} // namespace kvatlas::test
