#include "cuda/sweep_kernels.h"

namespace kvatlas {
namespace {

// The sweep stays in the constant bank, where every thread reads it for free.
template <typename Unit>
__global__ __launch_bounds__(grid::threadsPerTile) void writeKernel(const __grid_constant__ Sweep sweep,
                                                                    std::byte* start) {
    grid::writeThread<Unit>(sweep, start, blockIdx.x, threadIdx.x);
}

template <typename Unit>
__global__ __launch_bounds__(grid::threadsPerTile) void checkKernel(const __grid_constant__ Sweep sweep,
                                                                    const std::byte* start, grid::Marks marks) {
    grid::checkThread<Unit>(sweep, start, marks, blockIdx.x, threadIdx.x);
}

} // namespace

void launchWrite(const Sweep& sweep) {
    auto* const start = reinterpret_cast<std::byte*>(sweep.start);
    grid::withUnitType(sweep.unit, [&](auto unit) {
        writeKernel<decltype(unit)><<<grid::tilesOf(sweep), grid::threadsPerTile>>>(sweep, start);
    });
}

void launchCheck(const Sweep& sweep, grid::Marks marks) {
    const auto* const start = reinterpret_cast<const std::byte*>(sweep.start);
    grid::withUnitType(sweep.unit, [&](auto unit) {
        checkKernel<decltype(unit)><<<grid::tilesOf(sweep), grid::threadsPerTile>>>(sweep, start, marks);
    });
}

} // namespace kvatlas
