#include "cuda/move_grid.h"
#include "memory/allocate.h"
#include "memory/recipes.h"
#include "support/errors.h"
#include "support/printing.h"
#include "transfer/copy/copy_blocks.h"
#include "transfer/copy/copy_noise.h"
#include "transfer/pool/pool_layout.h"
#include "transfer/update/update_slices.h"

#include <set>

using namespace kvatlas;

namespace {

using Rows = std::vector<std::array<std::uint32_t, 3>>;

Rows rowsOf(std::span<const Slice> slices) {
    Rows rows;
    for (const Slice& slice : slices)
        rows.push_back({slice.cacheStart, slice.newStart, slice.length});
    return rows;
}

/// DeepSeek-V3 as vllm-ascend holds it: a latent of 512 and a rope of 64 in bf16, in blocks of 128.
MemoryMap deepSeekOnAscend() {
    Recipe recipe = recipes::withoutSteps(4);
    recipe.pool.groups[0].copies = 8;
    for (int layer = 0; layer < 61; ++layer) {
        for (const auto& [role, size] : {std::pair(Role::Latent, Count{512}), std::pair(Role::Rope, Count{64})}) {
            const View view{.layer = layer,
                            .role = role,
                            .axes = packAxes({{AxisKind::Block, 4}, {AxisKind::Token, 128}, {AxisKind::Element, size}},
                                             DType::BFloat16)};
            recipes::addBuffer(recipe, view.bytesPerBlock() * 4, {view});
        }
    }
    return simulate(recipe).map;
}

} // namespace

class MovesTest : public QObject {
    Q_OBJECT

private slots:
    void slicesEachPageThatARequestTouches() {
        const SliceTable table = buildSlices({{{10, 30, {7, 2, 9}}}}, {.blockSize = 16, .maxRequests = 8});
        QVERIFY((rowsOf(table.realSlices()) == Rows{{122, 0, 6}, {32, 6, 16}, {144, 22, 8}}));
        QCOMPARE(table.paddedTokens, 32U);
        QVERIFY((rowsOf(std::span(table.slices).subspan(3)) == Rows(2 * 8 + 32 / 16 - 3)));
    }

    /// The rows are what vLLM 0.10.2's TPU runner gives for this batch.
    void slicesARaggedBatch() {
        const std::vector<ScheduledRequest> requests{
            {31, 1, {4, 11}}, {32, 1, {3, 8, 6}}, {0, 32, {12, 1}}, {15, 18, {9, 5, 2}}};
        const SliceTable table = buildSlices(requests, {.blockSize = 16, .slicesPerBlock = 4});
        QVERIFY((rowsOf(table.realSlices()) ==
                 Rows{{191, 0, 1}, {96, 1, 1}, {192, 2, 16}, {16, 18, 16}, {159, 34, 1}, {80, 35, 16}, {32, 51, 1}}));
        QCOMPARE(table.slices.size(), 64U);
        QCOMPARE(table.programs(), 2U);
    }

    void padsForAtLeastEightRequests() {
        const std::vector<ScheduledRequest> one{{0, 200, std::vector<Count>(13, 1)}};
        QCOMPARE(buildSlices(one, {.maxRequests = 1}).slices.size(), 2U * 8 + 256 / 16);
        QCOMPARE(buildSlices({}, {}).slices.size(), 16U);
    }

    void refusesWhatSlicesCannotSay() {
        const auto errorOf = [](const std::vector<ScheduledRequest>& requests) {
            return test::inputErrorOf([&] { return buildSlices(requests, {.maxRequests = 1}); });
        };
        QCOMPARE(errorOf({{10, 7, {1}}}), "a request of 17 tokens needs 2 blocks, and its table has 1");
        QCOMPARE(errorOf({{}, {}}), "a step has 2 requests, and at most 1 fit");
        QCOMPARE(errorOf({{0, 16, {(1U << 27U) - 1}}}), "");
        QVERIFY(errorOf({{0, 1, {1U << 27U}}}).contains("32-bit"));
    }

    void splitsAScatterThatOverflowsItsIndex() {
        const Scatter work{.tokens = 9'000'000, .unit = 16, .unitsPerToken = Divisor(256)};
        Count tokens = 0;
        grid::forEachLaunch(work, [&](const Scatter& part) {
            QCOMPARE(part.source, tokens * 4096);
            QCOMPARE(part.slotTable, tokens * 4);
            QVERIFY(Count{part.tokens} * 256 <= Sweep::maxUnits);
            tokens += part.tokens;
        });
        QCOMPARE(tokens, 9'000'000U);
    }

    void listsALatentCachesPieces() {
        const MemoryMap map = deepSeekOnAscend();
        const PoolLayout layout(map, {});
        const ScatterList whole = layout.scatterList({}, {});
        QCOMPARE(whole.pieces.size(), 122U);
        for (std::size_t index = 0; index < 122; ++index)
            QCOMPARE(whole.pieces[index].length, Bytes(index % 2 == 0 ? 131'072 : 16'384));
        QCOMPARE(whole.bytes, Bytes(8'994'816));
        QCOMPARE(layout.scatterList({}, 60).pieces.size(), 2U);
    }

    void listsKeysBeforeValues() {
        const MemoryMap map = simulate(recipes::layered(3, 10)).map;
        const ScatterList list = PoolLayout(map, {}).scatterList({}, {});
        QCOMPARE(list.pieces.size(), 6U);
        for (std::size_t index = 0; index < 6; ++index) {
            QCOMPARE(list.pieces[index].first - Address(), KiB * 20 * (index % 2));
            QCOMPARE(list.pieces[index].stride, KiB * 2);
        }
    }

    void namesBlocksByModelRankAndHash() {
        const MemoryMap map = deepSeekOnAscend();
        const PoolLayout layout(map, {.model = "m", .tpRank = 11, .ppRank = 2});
        QCOMPARE(layout.keyOf({}, {}, 0xAB), std::string("m@pcp0@dcp0@head_or_tp_rank:1@pp_rank:2@00000000000000ab"));
        QCOMPARE(layout.keyOf({}, 7, 0xAB), std::string("m@pcp0@dcp0@head_or_tp_rank:1@00000000000000ab@7"));
        for (Count place = 0; place < 20; ++place)
            QCOMPARE(layout.saves({}, place), place == 3 || place == 11 || place == 19);

        const MemoryMap hybrid = simulate(recipes::hybrid(1, 2, recipes::KeyValueOrder::Interleaved)).map;
        QCOMPARE(PoolLayout(hybrid, {"m"}).keyOf({2}, 7, 1),
                 std::string("m@pcp0@dcp0@head_or_tp_rank:0@group:2@0000000000000001@7"));
    }

    void scattersIdsWithoutRepeats() {
        for (Count limit = 2; limit < 100; ++limit) {
            const std::vector<Count> ids = scatteredIds(limit - 1, limit);
            const std::set<Count> distinct(ids.begin(), ids.end());
            QVERIFY(distinct.size() == limit - 1 && *distinct.begin() == 1 && ids.front() == limit - 1);
        }
    }

    void keepsIdsInsideTheBuffer() {
        Recipe recipe = recipes::withoutSteps(10);
        recipes::addBuffer(recipe, Bytes(1000),
                           {recipes::runs(10, Bytes(200), Bytes(100), 0, Bytes(101)),
                            recipes::runs(3, Bytes(200), Bytes(100)), recipes::runs(3, KiB, KiB)});
        const MemoryMap map = simulate(recipe).map;
        QCOMPARE(idsInside(map, {0}), 4U);
        QCOMPARE(idsInside(map, {1}), 3U);
        QCOMPARE(idsInside(map, {2}), 0U);
    }

    void noiseFollowsFromTheAddressAlone() {
        std::array<std::byte, 40> whole{};
        noiseAt(Address(800), whole);
        QCOMPARE(std::ranges::count(whole, std::byte{}), 0);
        for (Count start = 0; start < 20; ++start) {
            for (Count size = 0; size < 20; ++size) {
                std::vector<std::byte> part(size);
                noiseAt(Address(800 + start), part);
                QVERIFY(std::ranges::equal(part, std::span(whole).subspan(start, size)));
            }
        }
    }
};

QTEST_APPLESS_MAIN(MovesTest)
#include "tst_moves.moc"
