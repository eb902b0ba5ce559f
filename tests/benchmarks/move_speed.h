#pragma once

#include "benchmarks/timing.h"
#include "memory/allocate.h"
#include "memory/recipes.h"
#include "transfer/copy/copy_blocks.h"
#include "transfer/pool/pool.h"
#include "transfer/update/update.h"

#include <fmt/core.h>
#include <random>

// Ours and its peer take turns, so that both meet the same load, and the medians are compared.
namespace kvatlas::speed {

class Samples {
public:
    void add(double seconds) { m_seconds.push_back(seconds); }
    [[nodiscard]] double median() {
        std::ranges::sort(m_seconds);
        return m_seconds.at(m_seconds.size() / 2);
    }

private:
    std::vector<double> m_seconds;
};

/// What differs between the host's benchmarks and a GPU's.
struct Rig {
    Device& device;
    /// The seconds that the queue takes for the work that the function gives it.
    std::function<double(Queue&, const std::function<void()>&)> timeQueued;
    /// The seconds that the peer takes for these contiguous copies.
    std::function<double(Queue&, std::span<const Copy>)> timePlainCopies;
    Bytes saved; ///< By one save.
};

inline void reportRatio(benchmark::State& state, Bytes bytes, Samples& ours, Samples& peer, std::optional<double> aim) {
    const double ratio = peer.median() / ours.median();
    state.counters["GB/s"] = bytes.toDouble() / ours.median() / 1e9;
    state.counters["copy_GB/s"] = bytes.toDouble() / peer.median() / 1e9;
    state.counters["ratio"] = ratio;
    if (aim)
        state.SetLabel(fmt::format("aim {}: {}", *aim, ratio >= *aim ? "met" : "MISSED"));
}

/// Every block but the null one, in random order.
inline std::vector<Count> shuffledIds(Count blocks) {
    std::vector<Count> ids = scatteredIds(blocks, blocks + 1);
    std::ranges::shuffle(ids, std::mt19937(1));
    return ids;
}

inline std::shared_ptr<const PoolRequest> requestOf(const std::vector<Count>& ids) {
    PoolRequest request{.blocks = {{}}};
    for (const Count id : ids)
        request.blocks[0].push_back({.id = id, .hash = id});
    return std::make_shared<const PoolRequest>(std::move(request));
}

inline Buffer touchedBuffer(Device& device, Bytes size) {
    Buffer buffer = device.memory().allocate(size);
    device.zero(buffer.address(), size);
    return buffer;
}

/// Llama's 8 heads of 128 in bf16, in blocks of 16. triton_update.py does the same.
inline void measureUpdate(benchmark::State& state, const Rig& rig, Count tokens, bool headsFirst,
                          std::optional<double> aim) {
    const Bytes size = KiB * 4 * tokens;
    const Count layers = std::clamp<Count>(MiB * 512 / size, 1, 32);
    const LiveCache cache(recipes::layered(static_cast<int>(layers), tokens / 16 + 1, {16, 8, 128, headsFirst}),
                          rig.device, {});
    const Buffer source = touchedBuffer(rig.device, size * layers);
    const CacheUpdate update(rig.device, buildSlices({{{0, tokens, shuffledIds(tokens / 16)}}}, {}));
    const std::unique_ptr<Queue> queue = rig.device.openQueue(defaultTimeout);
    std::vector<Copy> plain;
    for (const MappedBuffer& buffer : cache.map().buffers())
        plain.push_back({buffer.address->value(), (source.address() + size * plain.size()).value(), size.count()});

    Samples ours;
    Samples peer;
    for ([[maybe_unused]] const auto turn : state) {
        const double seconds = rig.timeQueued(*queue, [&] {
            for (ViewId view; view.index < layers; ++view.index)
                update.write(*queue, cache.map(), view, source.address() + size * view.index);
        });
        ours.add(seconds);
        state.SetIterationTime(seconds);
        peer.add(rig.timePlainCopies(*queue, plain));
    }
    state.counters["us_a_layer"] = ours.median() / static_cast<double>(layers) * 1e6;
    reportRatio(state, size * layers, ours, peer, aim);
}

/// From the call until the keys are published, for 32 layers of K and V runs.
inline void measureSave(benchmark::State& state, const Rig& rig, Bytes run, SaveMode mode, std::optional<double> aim) {
    constexpr int layers = 32;
    const Count blocks = rig.saved / (run * 2 * layers);
    const LiveCache cache(recipes::layered(layers, blocks + 1, {run / Bytes(256), 1, 128}), rig.device, {});
    const Buffer source = touchedBuffer(rig.device, rig.saved);
    const Buffer pinned = rig.device.pinnedMemory().allocate(rig.saved);
    const Copy plain{pinned.address().value(), source.address().value(), rig.saved.count()};
    const PoolLayout layout(cache.map(), {.model = "meta-llama/Llama-3.1-8B"});
    BlockStore store(rig.device.pinnedMemory(), rig.saved);
    BlockPool pool(rig.device, layout, store, defaultTimeout);
    const std::unique_ptr<Queue> queue = rig.device.openQueue(defaultTimeout);
    const std::shared_ptr<const PoolRequest> request = requestOf(shuffledIds(blocks));

    Samples ours;
    Samples peer;
    for ([[maybe_unused]] const auto turn : state) {
        store.clear();
        const double seconds = wallSeconds([&] {
            for (int layer = 0; layer < (mode == SaveMode::Layerwise ? layers : 1); ++layer)
                pool.save(request, mode == SaveMode::Layerwise ? LayerChoice(layer) : std::nullopt, nullptr);
            pool.waitUntilSent(request->id);
        });
        ours.add(seconds);
        state.SetIterationTime(seconds);
        peer.add(rig.timePlainCopies(*queue, {&plain, 1}));
    }
    reportRatio(state, rig.saved, ours, peer, aim);
}

template <typename Measure>
void add(const std::string& name, const Measure& measure) {
    benchmark::RegisterBenchmark(name.c_str(), measure)->UseManualTime()->Iterations(11)->Unit(benchmark::kMillisecond);
}

/// Each a ratio to the plain copy.
struct Aims {
    std::optional<double> update;
    std::optional<double> largestUpdate;
    std::optional<double> save;
};

inline void addMoves(const Rig& rig, const Aims& aims) {
    for (const Count tokens : {256, 8192, 131'072}) {
        for (const bool headsFirst : {false, true}) {
            const std::optional<double> aim = tokens == 131'072 ? aims.largestUpdate : aims.update;
            add(fmt::format("update/{}/{}", headsFirst ? "HND" : "NHD", tokens),
                [=, &rig](benchmark::State& state) { measureUpdate(state, rig, tokens, headsFirst, aim); });
        }
    }
    const std::vector<std::pair<SaveMode, Bytes>> saves{{SaveMode::WholeRequest, KiB},
                                                        {SaveMode::WholeRequest, KiB * 4},
                                                        {SaveMode::WholeRequest, KiB * 32},
                                                        {SaveMode::WholeRequest, MiB * 2},
                                                        {SaveMode::Layerwise, KiB * 32}};
    for (const auto& save : saves) {
        add(fmt::format("save/{}/{}", nameOf(save.first), save.second.count()),
            [=, &rig](benchmark::State& state) { measureSave(state, rig, save.second, save.first, aims.save); });
    }
}

} // namespace kvatlas::speed
