#include "cuda/sweep_kernels.h"
#include "memory/device.h"

// Runs each thread of a launch in turn on host memory, last to first, since a GPU promises no order.
namespace kvatlas {
namespace {

template <typename Thread>
void runGrid(const Sweep& sweep, const Thread& run) {
    grid::withUnitType(sweep.unit, [&](auto unit) {
        for (std::uint32_t tile = grid::tilesOf(sweep); tile-- > 0;) {
            for (std::uint32_t thread = grid::threadsPerTile; thread-- > 0;)
                run(unit, tile, thread);
        }
    });
}

} // namespace

void launchWrite(const Sweep& sweep) {
    runGrid(sweep, [&](auto unit, std::uint32_t tile, std::uint32_t thread) {
        grid::writeThread<decltype(unit)>(sweep, pointerTo(Address(sweep.start)), tile, thread);
    });
}

void launchCheck(const Sweep& sweep, grid::Marks marks) {
    runGrid(sweep, [&](auto unit, std::uint32_t tile, std::uint32_t thread) {
        grid::checkThread<decltype(unit)>(sweep, pointerTo(Address(sweep.start)), marks, tile, thread);
    });
}

} // namespace kvatlas
