#include "cuda/move_kernels.h"

namespace kvatlas {
namespace {

template <typename Unit>
__global__ __launch_bounds__(grid::threadsPerTile) void scatterKernel(const __grid_constant__ Scatter work,
                                                                      std::byte* __restrict__ cache,
                                                                      const Unit* __restrict__ source,
                                                                      const std::uint32_t* __restrict__ slotTable) {
    grid::scatterThread<Unit>(work, cache, source, slotTable, blockIdx.x, threadIdx.x);
}

__global__ __launch_bounds__(grid::threadsPerTile) void gatherKernel(const Copy* __restrict__ pieces,
                                                                     std::uint32_t count) {
    grid::gatherThread(pieces, count, blockIdx.x, threadIdx.x);
}

} // namespace

void launchScatter(const Scatter& work, cudaStream_t stream) {
    grid::withUnitType(work.unit, [&](auto unit) {
        using Unit = decltype(unit);
        scatterKernel<Unit><<<grid::tilesOf(work), grid::threadsPerTile, 0, stream>>>(
            work, reinterpret_cast<std::byte*>(work.cache), reinterpret_cast<const Unit*>(work.source),
            reinterpret_cast<const std::uint32_t*>(work.slotTable));
    });
}

void launchGather(const Copy* pieces, std::uint32_t count, cudaStream_t stream) {
    gatherKernel<<<grid::tilesOfPieces(count), grid::threadsPerTile, 0, stream>>>(pieces, count);
}

} // namespace kvatlas
