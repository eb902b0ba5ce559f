#pragma once

#include <benchmark/benchmark.h>
#include <chrono>

namespace kvatlas::speed {

template <typename Work>
double wallSeconds(const Work& work) {
    const auto started = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
}

/// Returns the program's exit status.
inline int runAll(int argc, char** argv) {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv))
        return 2;
    benchmark::RunSpecifiedBenchmarks();
    return 0;
}

} // namespace kvatlas::speed
