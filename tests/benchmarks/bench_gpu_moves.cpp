#include "benchmarks/move_speed.h"
#include "cuda/cuda_device.h"
#include "support/card.h"

using namespace kvatlas;

namespace {

/// Work that keeps a card busy for far longer than a launch takes.
class Ballast {
public:
    explicit Ballast(Device& device) : m_buffer(speed::touchedBuffer(device, size * 2)) {}

    void addTo(Queue& queue) const {
        const Copy copy{m_buffer.address().value(), (m_buffer.address() + size).value(), size.count()};
        queue.copy({&copy, 1}, CopyMethod::PerRun);
    }

private:
    static constexpr Bytes size = MiB * 768;

    Buffer m_buffer;
};

/// A step of 32 layers that each write and save 2 MiB, until its last save is published.
void measureFence(benchmark::State& state, Device& device, const Ballast& ballast) {
    constexpr int layers = 32;
    constexpr Count blocks = 32;
    constexpr double aim = 1.02;
    const LiveCache cache(recipes::layered(layers, blocks + 1, {16, 8, 128}), device, {});
    const Buffer source = speed::touchedBuffer(device, MiB * 2);
    const std::vector<Count> ids = speed::shuffledIds(blocks);
    const CacheUpdate update(device, buildSlices({{{0, blocks * 16, ids}}}, {}));
    const std::shared_ptr<const PoolRequest> request = speed::requestOf(ids);
    const PoolLayout layout(cache.map(), {});
    BlockStore store(device.pinnedMemory(), MiB * 2 * layers);
    BlockPool pool(device, layout, store, defaultTimeout);
    const std::unique_ptr<Queue> producer = device.openQueue(defaultTimeout);

    const auto step = [&](bool isFenced) {
        store.clear();
        return speed::wallSeconds([&] {
            for (int layer = 0; layer < layers; ++layer) {
                ballast.addTo(*producer);
                update.write(*producer, cache.map(), {static_cast<std::size_t>(layer)}, source.address());
                pool.save(request, layer, isFenced ? producer->record() : nullptr);
            }
            pool.waitUntilSent(request->id);
            producer->finish();
        });
    };
    speed::Samples fenced;
    speed::Samples unfenced;
    for ([[maybe_unused]] const auto turn : state) {
        unfenced.add(step(false));
        const double seconds = step(true);
        fenced.add(seconds);
        state.SetIterationTime(seconds);
    }
    const double ratio = fenced.median() / unfenced.median();
    state.counters["unfenced_ms"] = unfenced.median() * 1e3;
    state.counters["ratio"] = ratio;
    state.SetLabel(fmt::format("aim at most {}: {}", aim, ratio <= aim ? "met" : "MISSED"));
}

} // namespace

// The peers are cudaMemcpyAsync on the card and to pinned memory. triton_update.py adds its own to these results.
int main(int argc, char** argv) {
    if (!test::findsCard())
        return 0;
    const std::unique_ptr<Device> device = openCudaDevice(0);
    const Ballast ballast(*device);
    // Behind ballast, all the launches are queued before the first runs, so the caller's speed does not count.
    const auto timeQueued = [&](Queue& queue, const std::function<void()>& enqueue) {
        for (int turn = 0; turn < 20; ++turn)
            ballast.addTo(queue);
        return queue.time(enqueue);
    };
    const speed::Rig rig{.device = *device,
                         .timeQueued = timeQueued,
                         .timePlainCopies =
                             [&](Queue& queue, std::span<const Copy> copies) {
                                 return timeQueued(queue, [&] { queue.copy(copies, CopyMethod::PerRun); });
                             },
                         .saved = GiB};
    speed::addMoves(rig, {.largestUpdate = 0.95, .save = 0.9});
    speed::add("fence/per-layer", [&](benchmark::State& state) { measureFence(state, *device, ballast); });
    return speed::runAll(argc, argv);
}
