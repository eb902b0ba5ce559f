#pragma once

#include "benchmarks/timing.h"
#include "memory/allocate.h"
#include "memory/recipes.h"
#include "memory/verify/verify.h"

namespace kvatlas {

/// Verification's bytes written plus bytes read, a second, beside those of the device's memset on the same buffers.
/// The two take turns, so that both meet the same load; the buffers are touched beforehand.
inline void measureVerification(benchmark::State& state, Device& device, const Recipe& recipe) {
    const LiveCache cache(recipe, device, {});
    const MemoryMap& map = cache.map();

    double memsetSeconds = 0;
    double verifySeconds = 0;
    Bytes zeroed;
    Bytes moved;
    for ([[maybe_unused]] const auto turn : state) {
        memsetSeconds += speed::wallSeconds([&] {
            for (const MappedBuffer& buffer : map.buffers())
                device.zero(*buffer.address, buffer.size);
        });
        zeroed += map.allocatedBytes();

        const Verification verification = verifyMap(map, device, {});
        state.SetIterationTime(verification.seconds);
        verifySeconds += verification.seconds;
        moved += verification.checked * 2;
    }
    const double memsetRate = zeroed.toDouble() / memsetSeconds;
    const double verifyRate = moved.toDouble() / verifySeconds;
    state.counters["GiB"] = map.allocatedBytes().toDouble() / GiB.toDouble();
    state.counters["memset_GB/s"] = memsetRate / 1e9;
    state.counters["verify_GB/s"] = verifyRate / 1e9;
    state.counters["ratio"] = verifyRate / memsetRate;
}

/// Runs the benchmarks on caches of about `size`, and returns the program's exit status.
inline int benchmarkVerification(Device& device, Bytes size, int argc, char** argv) {
    using recipes::KeyValueOrder;
    const Count hybridBlocks = size / Bytes(327'680) / 12;
    const std::vector<std::pair<std::string, Recipe>> caches{
        {"dense", recipes::dense(32, size / (KiB * 64) / 32)},
        {"hybrid", recipes::hybrid(12, hybridBlocks, KeyValueOrder::Interleaved)},
        {"colliding", recipes::hybrid(12, hybridBlocks, KeyValueOrder::Halves)}};
    for (const auto& [name, recipe] : caches) {
        benchmark::RegisterBenchmark(("verify/" + device.describe().id + '/' + name).c_str(),
                                     [&](benchmark::State& state) { measureVerification(state, device, recipe); })
            ->UseManualTime()
            ->Iterations(10)
            ->Unit(benchmark::kMillisecond);
    }
    return speed::runAll(argc, argv);
}

} // namespace kvatlas
