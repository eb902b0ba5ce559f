#include "memory/verify/verify.h"

#include "memory/verify/blame.h"

#include <chrono>

// Only the collisions that one deal of the ids makes live are seen; findCollisions covers every deal. Padding, tables,
// bytes past a buffer's end and ids that a view has no room for are never written.
namespace kvatlas {
namespace {

/// Sweeps that go to the device in one call.
struct Batch {
    static constexpr std::size_t maxSweeps = 1024;

    struct Part {
        std::size_t pattern;
        IdSeries ids;
        Count firstBlock; ///< As Sweeper::check numbers them.
    };

    std::vector<Sweep> sweeps;
    std::vector<Part> parts;
    Count blocks = 0;
    Bytes size;
};

class Verifier {
public:
    Verifier(const MemoryMap& map, const Deal& deal, Sweeper& device, const ProgressSink& progress);

    void writeAndCheck();
    [[nodiscard]] Verification result(std::optional<BlockRef> firstVictim, std::size_t maxPairs) const;

private:
    template <typename Send>
    void sweepAll(unsigned pass, Progress& progress, const Send& send) const;
    void check(const Batch& batch);
    void checkWithinBlocks();
    void markCorrupted(std::size_t pattern, Count id);
    void report(const Progress& progress) const;
    /// The first `limit` corrupted blocks, with `first` ahead of its turn if it is one of them.
    [[nodiscard]] std::vector<BlockRef> victims(std::optional<BlockRef> first, std::size_t limit) const;

    const Deal& m_deal;
    Sweeper& m_device;
    const ProgressSink& m_progress;
    Blame m_blame;
    std::vector<ViewPattern> m_patterns;
    std::vector<std::vector<bool>> m_corrupted; ///< By pattern and id; empty while a view is intact.
    Count m_corruptedBlocks = 0;
    unsigned m_passes = 0;
    Bytes m_checked;
    Bytes m_work; ///< The checked bytes, once for each of their passes.
};

Verifier::Verifier(const MemoryMap& map, const Deal& deal, Sweeper& device, const ProgressSink& progress)
    : m_deal(deal),
      m_device(device),
      m_progress(progress),
      m_blame(map, deal, device, [this] { report({"Checking", m_work, m_work}); }) {
    for (std::size_t buffer = 0; buffer < map.buffers().size(); ++buffer)
        std::ranges::move(ViewPattern::ofBuffer(map, {buffer}, device.widestUnit()), std::back_inserter(m_patterns));
    m_corrupted.resize(m_patterns.size());
    for (const ViewPattern& pattern : m_patterns) {
        m_passes = std::max(m_passes, pattern.passes());
        for (const IdSeries& ids : deal.idsOf(pattern.group(), 0, pattern.idLimit())) {
            const Bytes size = pattern.bytesOf(ids);
            m_checked += size;
            m_work += size * pattern.passes();
        }
    }
}

void Verifier::writeAndCheck() {
    Progress writing{.phase = "Writing", .total = m_work};
    Progress checking{.phase = "Checking", .total = m_work};
    for (unsigned pass = 0; pass < m_passes; ++pass) {
        sweepAll(pass, writing, [&](const Batch& batch) { m_device.write(batch.sweeps); });
        sweepAll(pass, checking, [&](const Batch& batch) { check(batch); });
    }
    checkWithinBlocks();
}

template <typename Send>
void Verifier::sweepAll(unsigned pass, Progress& progress, const Send& send) const {
    const Bytes batchSize = m_device.batchSize();
    Batch batch;
    const auto flush = [&] {
        send(batch);
        progress.done += batch.size;
        report(progress);
        batch = {};
    };
    report(progress);
    for (std::size_t index = 0; index < m_patterns.size(); ++index) {
        const ViewPattern& pattern = m_patterns[index];
        if (pass >= pattern.passes())
            continue;
        for (const IdSeries& ids : m_deal.idsOf(pattern.group(), 0, pattern.idLimit())) {
            pattern.forEachPart(ids, batchSize, [&](const IdSeries& part) {
                if (batch.size >= batchSize || batch.sweeps.size() == Batch::maxSweeps ||
                    batch.blocks + part.count > Sweeper::maxBlocksPerCall)
                    flush();
                batch.sweeps.push_back(pattern.sweepOf(part, pass));
                batch.parts.push_back({index, part, batch.blocks});
                batch.blocks += part.count;
                batch.size += pattern.bytesOf(part);
            });
        }
    }
    flush();
}

void Verifier::check(const Batch& batch) {
    auto part = batch.parts.begin();
    for (const Count block : m_device.check(batch.sweeps)) {
        while (block >= part->firstBlock + part->ids.count)
            ++part;
        markCorrupted(part->pattern, part->ids.first + (block - part->firstBlock) * part->ids.step);
    }
}

void Verifier::checkWithinBlocks() {
    for (std::size_t index = 0; index < m_patterns.size(); ++index) {
        const ViewPattern& pattern = m_patterns[index];
        for (Count id = 0; !pattern.runsLieApart() && id < pattern.idLimit(); ++id) {
            if (m_deal.owns(pattern.group(), id) && m_blame.overlapWithin(pattern, id))
                markCorrupted(index, id);
        }
    }
}

void Verifier::markCorrupted(std::size_t pattern, Count id) {
    std::vector<bool>& corrupted = m_corrupted[pattern];
    corrupted.resize(m_patterns[pattern].idLimit());
    m_corruptedBlocks += corrupted[id] ? 0 : 1;
    corrupted[id] = true;
}

void Verifier::report(const Progress& progress) const {
    if (m_progress)
        m_progress(progress);
}

std::vector<BlockRef> Verifier::victims(std::optional<BlockRef> first, std::size_t limit) const {
    std::vector<BlockRef> found;
    for (std::size_t index = 0; index < m_patterns.size(); ++index) {
        for (Count id = 0; id < m_corrupted[index].size(); ++id) {
            const BlockRef block{m_patterns[index].view(), id};
            if (m_corrupted[index][id] && (block == first || found.size() < limit))
                found.insert(block == first ? found.begin() : found.end(), block);
        }
    }
    return found;
}

Verification Verifier::result(std::optional<BlockRef> firstVictim, std::size_t maxPairs) const {
    Verification result{.checked = m_checked, .corruptedBlocks = m_corruptedBlocks};
    for (const BlockRef victim : victims(firstVictim, maxPairs)) {
        if (result.first.size() < maxPairs)
            std::ranges::copy(m_blame.writersOf(victim, maxPairs - result.first.size()),
                              std::back_inserter(result.first));
    }
    return result;
}

} // namespace

Verification verifyMap(const MemoryMap& map, Sweeper& device, const ProgressSink& progress, std::size_t maxPairs) {
    const auto started = std::chrono::steady_clock::now();
    const std::optional<Collision> pair = pairToProve(map);
    const Deal deal(map, pair);

    Verifier verifier(map, deal, device, progress);
    verifier.writeAndCheck();
    Verification result = verifier.result(pair ? std::optional(pair->first) : std::nullopt, maxPairs);
    result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
    return result;
}

} // namespace kvatlas
