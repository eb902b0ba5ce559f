// Each pair of rows is a thousand blocks and a million: their times should be about equal.
#include "figure/map_figure.h"
#include "report/reports.h"
#include "support/results.h"

#include <benchmark/benchmark.h>

using namespace kvatlas;

namespace {

Result hybridWith(const benchmark::State& state) {
    return test::sampleResult("hybrid", "-tp 4 --max-model-len 4096 --available-gib 4000 --num-gpu-blocks-override " +
                                            std::to_string(state.range(0)));
}

template <typename Write>
void report(benchmark::State& state, Write write) {
    const Result result = hybridWith(state);
    for ([[maybe_unused]] auto turn : state)
        benchmark::DoNotOptimize(write(result));
    state.counters["bytes"] = static_cast<double>(write(result).size());
}

void mapScene(benchmark::State& state) {
    const Result result = hybridWith(state);
    const MapFigure map(result);
    const MapOptions options{.width = 1600, .zoom = ByteRange{MiB * 64, MiB * 80}, .height = 800};
    for ([[maybe_unused]] auto turn : state)
        benchmark::DoNotOptimize(map.body(options));
}

void bothSizes(benchmark::internal::Benchmark* rows) {
    rows->Arg(1000)->Arg(1'000'000)->Unit(benchmark::kMicrosecond);
}

} // namespace

BENCHMARK_CAPTURE(report, text, [](const Result& result) { return textReport(result, false); })->Apply(bothSizes);
BENCHMARK_CAPTURE(report, html, htmlReport)->Apply(bothSizes);
BENCHMARK(mapScene)->Apply(bothSizes);

BENCHMARK_MAIN();
