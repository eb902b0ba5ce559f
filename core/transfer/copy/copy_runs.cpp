#include "transfer/copy/copy_runs.h"

#include "transfer/copy/copy_noise.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <ranges>

namespace kvatlas {
namespace {

/// Those that the queue offers, each tried once, since a first call may load code.
std::vector<CopyMethod> warmMethods(Device& device, Queue& queue) {
    const Buffer scratch = device.memory().allocate(KiB * 2);
    device.zero(scratch.address(), scratch.size());
    const Copy trial{scratch.address().value(), (scratch.address() + KiB).value(), KiB.count()};
    std::vector<CopyMethod> methods;
    for (const CopyMethod method : {CopyMethod::PerRun, CopyMethod::Batched, CopyMethod::Gather}) {
        if (!queue.offers(method))
            continue;
        methods.push_back(method);
        queue.copy({&trial, 1}, method);
        queue.finish();
    }
    return methods;
}

Count runsIn(const RunSet& set) {
    return set.length.isZero() ? 0 : runsAlong(set.repeats);
}

/// Lists the runs a batch at a time, and reports after each.
class RunBatches {
public:
    RunBatches(std::span<const RunSet> sets, Bytes batchSize, Bytes total, const ProgressSink& sink)
        : m_sets(sets), m_batchSize(batchSize), m_sink(sink), m_progress{.phase = "Moving", .total = total} {}

    template <typename Visit>
    void forEach(const Visit& visit) {
        constexpr std::size_t mostRuns = 65536;
        std::vector<Copy> batch;
        Bytes size;
        const auto flush = [&] {
            visit(batch);
            batch.clear();
            m_progress.done += std::exchange(size, Bytes());
            if (m_sink)
                m_sink(m_progress);
        };
        for (const RunSet& set : m_sets) {
            for (Count index = 0, runs = runsIn(set); index < runs; ++index) {
                if (batch.size() == mostRuns || size >= m_batchSize)
                    flush();
                const auto [from, to] = shiftsAlong(set.repeats, index);
                batch.push_back({(set.to + to).value(), (set.from + from).value(), set.length.count()});
                size += set.length;
            }
        }
        flush();
    }

private:
    std::span<const RunSet> m_sets;
    Bytes m_batchSize;
    const ProgressSink& m_sink;
    Progress m_progress;
};

/// The median of three, in bytes a second. `copiesOf` gives each turn's copies.
template <typename CopiesOf>
double medianRate(Queue& queue, CopyMethod method, const CopiesOf& copiesOf) {
    std::array<double, 3> rates{};
    for (double& rate : rates) {
        const std::vector<Copy> copies = copiesOf();
        const double seconds = queue.time([&] { queue.copy(copies, method); });
        rate = static_cast<double>(copies.size() * copies.front().size) / std::max(seconds, 1e-9);
    }
    std::ranges::sort(rates);
    return rates[1];
}

/// Halved until two buffers of it leave a fifth of the free memory.
Bytes roomThatFits(Device& device, Bytes room) {
    const Bytes free = device.memory().freeBytes().beyond(device.headroom());
    while (room > devicePage && room > free / 5 * 2)
        room = room / 2;
    return room;
}

} // namespace

Count runsAlong(std::span<const RunSet::Repeat> repeats) {
    Count runs = 1;
    for (const RunSet::Repeat& repeat : repeats)
        runs = checkedProduct(runs, repeat.count);
    return runs;
}

std::pair<Bytes, Bytes> shiftsAlong(std::span<const RunSet::Repeat> repeats, Count index) {
    Bytes from;
    Bytes to;
    for (const auto& repeat : std::views::reverse(repeats)) {
        from += repeat.fromStride * (index % repeat.count);
        to += repeat.toStride * (index % repeat.count);
        index /= repeat.count;
    }
    return {from, to};
}

MoveRecord moveRuns(Device& device, std::span<const RunSet> sets, const ProgressSink& progress) {
    MoveRecord record;
    for (const RunSet& set : sets) {
        record.runs = checkedAdd(record.runs, runsIn(set));
        record.bytes += set.length * runsIn(set);
    }
    Staging staging(device);
    const std::unique_ptr<Queue> queue = device.openQueue(defaultTimeout);
    const std::vector<CopyMethod> methods = warmMethods(device, *queue);
    RunBatches batches(sets, device.batchSize(), record.bytes * (1 + 3 * methods.size()), progress);

    // Each pass covers all the runs before the next starts, so that a run which lands on another is caught.
    batches.forEach([&](std::span<const Copy> copies) { staging.fillSources(copies); });
    for (const CopyMethod method : methods) {
        double seconds = 0;
        Mismatch mismatch;
        batches.forEach([&](std::span<const Copy> copies) { staging.clearDestinations(copies); });
        batches.forEach(
            [&](std::span<const Copy> copies) { seconds += queue->time([&] { queue->copy(copies, method); }); });
        batches.forEach([&](std::span<const Copy> copies) { staging.checkDestinations(copies, mismatch); });
        record.timings.push_back({.method = method, .seconds = seconds, .wrong = mismatch.bytes});
        if (!record.firstWrong)
            record.firstWrong = mismatch.first;
    }
    return record;
}

BandwidthCurve measureCurve(Device& device, const ProgressSink& progress, std::optional<Bytes> size) {
    constexpr Count mostRuns = 32768;
    const Bytes wanted = size.value_or(std::clamp(device.batchSize() / 16, MiB * 64, MiB * 512));
    const Bytes room = roomThatFits(device, wanted);
    const Buffer source = device.memory().allocate(room);
    const Buffer target = device.memory().allocate(room);
    device.zero(source.address(), room);
    device.zero(target.address(), room);
    const std::unique_ptr<Queue> queue = device.openQueue(defaultTimeout);
    const std::vector<CopyMethod> methods = warmMethods(device, *queue);

    std::vector<Bytes> lengths;
    for (Bytes length(64); length <= std::min(MiB * 4, room); length = length * 4)
        lengths.push_back(length);
    Progress measuring{.phase = "Measuring", .total = room * lengths.size() * methods.size()};
    std::mt19937_64 random(1);

    BandwidthCurve curve{.cutTo = room < wanted ? std::optional(room) : std::nullopt};
    curve.contiguousBytesPerSecond = medianRate(*queue, CopyMethod::PerRun, [&] {
        return std::vector<Copy>{{target.address().value(), source.address().value(), room.count()}};
    });
    for (const CopyMethod method : methods) {
        for (const Bytes length : lengths) {
            // Short runs lie apart, and each turn takes other ones, so that no cache holds them.
            const Bytes pitch = std::clamp(room / (mostRuns * 4), length, room);
            const Count step = pitch.roundedUpTo(length).count();
            std::vector<Count> places(room.count() / step);
            std::iota(places.begin(), places.end(), 0);
            std::ranges::shuffle(places, random);
            Count next = 0;
            const double rate = medianRate(*queue, method, [&] {
                std::vector<Copy> copies(std::min<Count>(places.size(), mostRuns));
                for (Copy& copy : copies) {
                    const std::size_t place = next++ % places.size();
                    copy = {target.address().value() + places[places.size() - 1 - place] * step,
                            source.address().value() + places[place] * step, length.count()};
                }
                return copies;
            });
            curve.points.push_back({method, length, rate});
            measuring.done += room;
            if (progress)
                progress(measuring);
        }
    }
    return curve;
}

} // namespace kvatlas
