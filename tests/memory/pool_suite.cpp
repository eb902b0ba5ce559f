#include "memory/allocate.h"
#include "memory/move_suite.h"
#include "memory/recipes.h"
#include "support/errors.h"
#include "support/printing.h"
#include "transfer/copy/copy_blocks.h"
#include "transfer/pool/pool.h"

#include <future>

namespace kvatlas {
namespace {

/// Fires when the test says so.
class Latch : public Signal {
public:
    void fire() { m_promise.set_value(); }
    [[nodiscard]] bool waitFor(Timeout timeout) const override {
        return m_future.wait_for(timeout) == std::future_status::ready;
    }

private:
    std::promise<void> m_promise;
    std::shared_future<void> m_future = m_promise.get_future();
};

/// Its hashes count from 1.
std::shared_ptr<const PoolRequest> requestWith(Count id, const std::vector<Count>& blocks) {
    PoolRequest request{.id = id, .blocks = {{}}};
    for (const Count block : blocks)
        request.blocks[0].push_back({block, request.blocks[0].size() + 1});
    return std::make_shared<const PoolRequest>(std::move(request));
}

void fillLayer(Device& device, const LiveCache& cache, int value) {
    const MappedBuffer& buffer = cache.map().buffer({});
    device.upload(*buffer.address, std::vector(buffer.size.count(), static_cast<std::byte>(value)));
}

bool holdsOnly(Device& device, const LiveCache& cache, const std::vector<Count>& ids, int value) {
    return std::ranges::all_of(readBlocks(device, cache.map(), {}, ids),
                               [&](std::byte found) { return found == static_cast<std::byte>(value); });
}

const TimelineSpan& spanOf(const PoolRecord& record, SpanKind kind, int layer) {
    return *std::ranges::find_if(record.timeline, [&](const TimelineSpan& span) {
        return span.kind == kind && span.firstLayer <= layer && layer <= span.lastLayer;
    });
}

} // namespace

void MoveSuite::fencesDecideWhatIsStale_data() {
    QTest::addColumn<Fence>("fence");
    QTest::addColumn<SaveMode>("mode");
    QTest::addColumn<std::vector<int>>("staleLayers");
    QTest::addColumn<int>("events");
    for (const SaveMode mode : {SaveMode::Layerwise, SaveMode::WholeRequest}) {
        const char* name = nameOf(mode).data();
        QTest::addRow("none, %s", name) << Fence::None << mode << std::vector{0, 1, 2, 3} << 0;
        QTest::addRow("first-layer, %s", name) << Fence::FirstLayer << mode << std::vector{1, 2, 3} << 1;
        QTest::addRow("per-layer, %s", name) << Fence::PerLayer << mode << std::vector<int>() << 4;
        QTest::addRow("step, %s", name) << Fence::PerStep << mode << std::vector<int>() << 1;
    }
}

void MoveSuite::fencesDecideWhatIsStale() {
    QFETCH(Fence, fence);
    QFETCH(SaveMode, mode);
    QFETCH(std::vector<int>, staleLayers);
    QFETCH(int, events);
    const LiveCache cache(recipes::layered(4, 12), *m_device, {});
    // Later runs start on blocks that already hold the right values, which must not hide anything.
    for (int run = 0; run < 3; ++run) {
        const PoolRecord record = *runPool(*m_device, cache.map(), {.fence = fence, .mode = mode}, {});
        QVERIFY(record.staleLayers == staleLayers);
        QCOMPARE(record.staleBlocks, staleLayers.empty() ? 0U : 10U);
        QCOMPARE(record.overwrittenBlocks, 0U);
        QCOMPARE(record.keys, mode == SaveMode::Layerwise ? 40U : 10U);
        QCOMPARE(record.keysSkipped, record.keys);
        QCOMPARE(record.pieces, 80U);
        QCOMPARE(record.bytes, KiB * 160);
        QCOMPARE(std::ranges::count(record.timeline, SpanKind::Event, &TimelineSpan::kind), events);
        for (int layer = 0; layer < 4; ++layer) {
            const TimelineSpan& write = spanOf(record, SpanKind::Write, layer);
            const TimelineSpan& save = spanOf(record, SpanKind::Save, layer);
            if (std::ranges::count(staleLayers, layer) == 1)
                QVERIFY(save.end <= write.start && save.staleBlocks == 10);
            else
                QVERIFY(write.end <= save.start);
        }
    }
}

void MoveSuite::soundFencesHoldAgainstAFreeProducer() {
    const LiveCache cache(recipes::layered(12, 70), *m_device, {});
    for (const Fence fence : {Fence::PerLayer, Fence::PerStep}) {
        const PoolRecord record = *runPool(*m_device, cache.map(), {.fence = fence, .holdsProducer = false}, {});
        QCOMPARE(record.blocks, 68U);
        QCOMPARE(record.staleBlocks, 0U);
    }
}

/// One buffer serves an attention layer and a state layer, whose pages are 512 B. The request takes every id, so
/// a state that lies one page early lands on a live block.
void MoveSuite::savesStatesAndTellsCollisionsFromStaleness() {
    for (const bool collides : {false, true}) {
        Recipe recipe = recipes::withoutSteps(6, 2);
        recipe.pool.groups[0].demand.tokensPerBlock = 16;
        recipe.pool.groups[1].demand = {.fixedTokens = 0, .extraBlocks = 1};
        const View attention = recipes::runs(6, Bytes(512), Bytes(512), 0, Bytes(512));
        const View state{.layer = 1,
                         .role = Role::Conv,
                         .group = {1},
                         .axes = {{AxisKind::Block, 6, Bytes(512)},
                                  {AxisKind::Element, 20, Bytes(2)},
                                  {AxisKind::Token, 3, Bytes(40)}},
                         .offset = Bytes(collides ? 0 : 512)};
        recipes::addBuffer(recipe, KiB * 4, {attention, state});
        const LiveCache cache(recipe, *m_device, {});
        const PoolRecord record = *runPool(*m_device, cache.map(), {.fence = Fence::PerStep, .tokens = 1000}, {});
        QCOMPARE(record.tokens, 64U);
        QCOMPARE(record.bytes, Bytes(4 * 512 + 120));
        QCOMPARE(record.staleBlocks, 0U);
        QCOMPARE(record.overwrittenBlocks, collides ? 1U : 0U);
    }
}

void MoveSuite::cutsTheRequestToWhatFits() {
    Recipe recipe = recipes::layered(2, 40);
    recipe.pool.groups[0].copies = 4;
    const LiveCache cache(recipe, *m_device, {});
    QCOMPARE(runPool(*m_device, cache.map(), {.tokens = 1'000'000}, {})->tokens, 39U * 16);
    QCOMPARE(runPool(*m_device, cache.map(), {.limit = KiB * 50}, {})->tokens, 6U * 16);
    const PoolRecord least = *runPool(*m_device, cache.map(), {.rank = {.tpRank = 7}, .limit = Bytes(1)}, {});
    QCOMPARE(least.blocks, 1U);
    QCOMPARE(least.blocksLeftToPeers, 3U);
    QVERIFY(!runPool(*m_device, LiveCache(recipes::dense(1, 1), *m_device, {}).map(), {.tokens = 1}, {}));
}

void MoveSuite::holdsBlocksUntilSent() {
    const LiveCache cache(recipes::layered(1, 8), *m_device, {});
    const PoolLayout layout(cache.map(), {});
    BlockStore store(m_device->pinnedMemory(), KiB * 12);
    BlockPool pool(*m_device, layout, store, defaultTimeout);
    const auto written = std::make_shared<Latch>();
    pool.save(requestWith(1, {5, 2}), {}, written);
    pool.waitUntilSent(2); // Another request need not wait.
    QCOMPARE(pool.load(*requestWith(2, {1, 3}), {}), 0U);
    fillLayer(*m_device, cache, 7);
    written->fire();
    pool.waitUntilSent(1);

    // The blocks are reused. Of a longer request with the same start, only the end is saved.
    fillLayer(*m_device, cache, 9);
    pool.save(requestWith(2, {2, 5, 6}), {}, nullptr);
    pool.waitUntilSent(2);
    fillLayer(*m_device, cache, 0);
    QCOMPARE(pool.load(*requestWith(3, {1, 3, 4, 7}), {}), 3U);
    QVERIFY(holdsOnly(*m_device, cache, {1, 3}, 7) && holdsOnly(*m_device, cache, {4}, 9));
    QVERIFY(holdsOnly(*m_device, cache, {0, 2, 5, 6, 7}, 0));

    pool.save(requestWith(4, {1, 2, 3, 4}), {}, nullptr);
    QCOMPARE(test::deviceErrorOf([&] { pool.waitUntilSent(4); }), "the block pool's 12 KiB are full");
}

void MoveSuite::timesOutOnAnEventThatNeverFires() {
    const LiveCache cache(recipes::layered(2, 8), *m_device, {});
    const PoolLayout layout(cache.map(), {});
    BlockStore store(m_device->pinnedMemory(), MiB);
    BlockPool pool(*m_device, layout, store, Timeout(200));
    const std::shared_ptr<const PoolRequest> request = requestWith(1, {3});
    pool.save(request, 0, std::make_shared<Latch>());
    pool.save(request, 1, nullptr);
    QCOMPARE(test::deviceErrorOf([&] { pool.waitUntilSent(1); }),
             "timed out after 0.2 s waiting for the event before the save of layer 0, which was not saved");
    QVERIFY(!store.find(layout.keyOf({}, 0, 1)) && !store.find(layout.keyOf({}, 1, 1)));
}

/// Four ranks and two heads: ranks 0 and 1 hold one, and ranks 2 and 3 the other.
void MoveSuite::savesReplicatedHeadsOnce() {
    Recipe recipe = recipes::layered(1, 8, {.heads = 1});
    recipe.pool.groups[0].copies = 2;
    const LiveCache cache(recipe, *m_device, {});
    BlockStore store(m_device->pinnedMemory(), MiB);
    const std::shared_ptr<const PoolRequest> request = requestWith(1, {1, 2, 3, 4, 5});
    for (int rank = 0; rank < 4; ++rank) {
        const PoolLayout layout(cache.map(), {.tpRank = static_cast<Count>(rank)});
        SaveReport report;
        BlockPool pool(*m_device, layout, store, defaultTimeout, [&](const SaveReport& saved) { report = saved; });
        fillLayer(*m_device, cache, 10 + rank);
        pool.save(request, {}, nullptr);
        pool.waitUntilSent(1);
        QCOMPARE(report.keys, rank % 2 == 0 ? 3U : 2U);
        QCOMPARE(report.keysSkipped, 0U);
        QCOMPARE(pool.load(*request, {}), rank % 2 == 0 ? 3U : 5U);
        QVERIFY(holdsOnly(*m_device, cache, {1, 3, 5}, 10 + rank / 2 * 2));
    }
}

} // namespace kvatlas
