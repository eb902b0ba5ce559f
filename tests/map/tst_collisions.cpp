#include "map/collisions.h"
#include "support/maps.h"
#include "support/printing.h"

#include <map>
#include <random>
#include <set>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

using IdPairs = std::set<std::pair<Count, Count>>;

IdPairs collidingIds(const Sketch& sketch) {
    IdPairs pairs;
    for (const Collision& collision : findCollisions(sketch.build(), SIZE_MAX).first)
        pairs.emplace(collision.first.block, collision.second.block);
    return pairs;
}

/// Qwen3-Next at tp 4 with K in the buffer's first half, V in its second, and states at the page stride.
Sketch halvesAgainstPages(Count blocks) {
    constexpr Count page = 327680;
    Sketch sketch({attentionGroup({3}, page), stateGroup({0}, page)}, blocks);
    sketch.views = {runView(3, Role::Key, 0, 0, blocks, page / 2, page / 2),
                    runView(3, Role::Value, 0, blocks * page / 2, blocks, page / 2, page / 2),
                    runView(0, Role::Conv, 1, 0, blocks, page, 12288),
                    runView(0, Role::Ssm, 1, 12288, blocks, page, 262144)};
    return sketch;
}

/// How many elements of one id lie on each byte, found by visiting them all.
std::map<Count, int> bytesOf(const View& view, Count block) {
    std::vector<Count> starts = {view.offset.count()};
    for (const Axis& axis : view.axes) {
        const bool isBlock = axis.kind == AxisKind::Block;
        std::vector<Count> next;
        for (const Count start : starts) {
            for (Count index = 0; index < (isBlock ? view.rowsPerBlock : axis.count); ++index)
                next.push_back(start + (index + (isBlock ? block * view.rowsPerBlock : 0)) * axis.stride.count());
        }
        starts = std::move(next);
    }
    std::map<Count, int> bytes;
    for (const Count start : starts) {
        for (Count byte = 0; byte < sizeOf(view.dtype).count(); ++byte)
            ++bytes[start + byte];
    }
    return bytes;
}

using Found = std::map<std::pair<BlockRef, BlockRef>, Count>;

/// Each colliding pair, with the lowest byte that it shares.
Found bruteForce(const Sketch& sketch) {
    std::map<BlockRef, std::map<Count, int>> blocks;
    for (std::size_t index = 0; index < sketch.views.size(); ++index) {
        for (Count id = 0; id < std::min(sketch.pool.numBlocks, sketch.views[index].blockCount()); ++id)
            blocks[{{index}, id}] = bytesOf(sketch.views[index], id);
    }
    Found found;
    for (auto first = blocks.begin(); first != blocks.end(); ++first) {
        for (auto second = first; second != blocks.end(); ++second) {
            const View& left = sketch.views[first->first.view.index];
            const View& right = sketch.views[second->first.view.index];
            const bool sharesOnPurpose = left.group != right.group || left.borrowedFrom || right.borrowedFrom;
            const bool isSameId = first->first.block == second->first.block;
            if (first == second ? first->first.block > 0 : isSameId && sharesOnPurpose)
                continue;
            for (const auto& [byte, elements] : first->second) {
                if (first == second ? elements > 1 : second->second.contains(byte))
                    found.insert({{first->first, second->first}, byte});
            }
        }
    }
    return found;
}

Sketch randomSketch(std::mt19937& random) {
    const auto upTo = [&](Count most) { return Count{random()} % (most + 1); };
    Sketch sketch({attentionGroup({0}, 4096), attentionGroup({1}, 4096)}, 1 + upTo(6));
    const Count commonStride = 8 * (1 + upTo(12));
    for (Count index = upTo(2); index < 3; ++index) {
        View view{
            .group = {upTo(1)}, .dtype = upTo(1) == 0 ? DType::UInt8 : DType::Float16, .rowsPerBlock = 1 + upTo(1)};
        const Bytes element = sizeOf(view.dtype);
        view.offset = Bytes(upTo(3) == 0 ? upTo(600) : upTo(24));
        view.borrowedFrom = upTo(9) == 0 ? std::optional(0) : std::nullopt;
        view.axes = {{AxisKind::Block, (sketch.pool.numBlocks + 1 - upTo(2)) * view.rowsPerBlock}};
        for (Count axis = upTo(2); axis < 2; ++axis)
            view.axes.push_back({AxisKind::Element, 1 + upTo(2)});
        std::shuffle(view.axes.begin(), view.axes.end(), random);
        view.axes = packAxes(view.axes, view.dtype);
        const Count style = upTo(2);
        for (Axis& axis : view.axes) {
            if (style == 1)
                axis.stride = element * upTo(40);
            else if (style == 2 && axis.kind == AxisKind::Block)
                axis.stride = Bytes(commonStride / view.rowsPerBlock);
        }
        sketch.views.push_back(view);
    }
    return sketch;
}

} // namespace

class TestCollisions : public QObject {
    Q_OBJECT
private slots:
    void halvesCollideWithPages() {
        const IdPairs expected = {{0, 4}, {1, 0}, {1, 4}, {2, 1}, {2, 5}, {3, 1}, {3, 5},
                                  {4, 2}, {4, 6}, {5, 2}, {5, 6}, {6, 3}, {6, 7}, {7, 3}};
        QCOMPARE(collidingIds(halvesAgainstPages(8)), expected);
    }

    void interleavingKAndVMendsThat() {
        Sketch sketch = halvesAgainstPages(1'000'000);
        sketch.views[0].axes[0].stride = sketch.views[1].axes[0].stride = Bytes(327680);
        sketch.views[1].offset = Bytes(327680 / 2);
        const CollisionReport report = findCollisions(sketch.build());
        QVERIFY(report.buffers.empty() && !report.undecided);
    }

    void aBillionBlocksGiveTheirFirstPairs() {
        const CollisionReport report = findCollisions(halvesAgainstPages(1'000'000'000).build(), 3);
        QVERIFY(!report.undecided);
        QCOMPARE(report.first.size(), 3U);
        // K of id 2 starts where the state page of id 1 does.
        QCOMPARE(report.first[0], (Collision{{{0}, 2}, {{2}, 1}, {0}, {Bytes(327680), Bytes(327680 + 12288)}}));
    }

    void aLoneCollisionFarAwayIsFound() {
        // The strides are coprime and larger than the count, so the offset makes exactly one pair meet.
        constexpr Count first = 100'000'007;
        constexpr Count second = 100'000'037;
        constexpr Count id = 98'765'432;
        constexpr Count partner = id - 40;
        Sketch sketch({attentionGroup({0}, first), attentionGroup({1}, first)}, 100'000'000);
        sketch.views = {runView(0, Role::Key, 0, 0, 100'000'000, first, 1),
                        runView(1, Role::Key, 1, id * first - partner * second, 100'000'000, second, 1)};
        QCOMPARE(collidingIds(sketch), (IdPairs{{id, partner}}));
    }

    void pastTheWorkLimitItIsUndecided() {
        constexpr Count layers = 2100; // Their pairs alone are more than the limit.
        Sketch sketch({attentionGroup({0}, layers)}, 4);
        for (Count layer = 0; layer < layers; ++layer)
            sketch.views.push_back(runView(0, Role::Key, 0, layer, 4, layers, 1));
        QVERIFY(findCollisions(sketch.build()).undecided);
    }

    void thousandsOfViewsOnTheSameBytesCollide() {
        Sketch sketch({attentionGroup({0}, 64)}, 4);
        sketch.views.assign(2100, runView(0, Role::Key, 0, 0, 4, 64, 64));
        const CollisionReport report = findCollisions(sketch.build());
        QCOMPARE(report.first.size(), 16U);
        QCOMPARE(report.first[0], (Collision{{{0}, 0}, {{1}, 0}, {0}, {Bytes(), Bytes(64)}}));
    }

    void workOnOtherViewsHidesNoPlainCollision_data() {
        QTest::addColumn<int>("buffer");
        QTest::addColumn<int>("group");
        QTest::addColumn<int>("offset");
        QTest::addColumn<int>("stride");
        QTest::addColumn<bool>("collides");
        QTest::newRow("on a view of its group") << 0 << 0 << 700 << 2100 << true;
        QTest::newRow("on that of another group") << 0 << 1 << 700 << 2100 << false;
        QTest::newRow("on that of another group, two ids on") << 0 << 1 << 700 + 2 * 2100 << 2100 << true;
        QTest::newRow("with another stride") << 0 << 1 << 700 << 1050 << true;
        QTest::newRow("on itself in a later buffer") << 1 << 0 << 0 << 0 << true;
        QTest::newRow("alone in a later buffer") << 1 << 0 << 0 << 1 << false;
    }
    void workOnOtherViewsHidesNoPlainCollision() {
        QFETCH(int, buffer);
        QFETCH(int, group);
        QFETCH(int, offset);
        QFETCH(int, stride);
        QFETCH(bool, collides);
        constexpr Count layers = 2100;
        Sketch sketch({attentionGroup({0}, layers), attentionGroup({1}, layers)}, 400, 2);
        for (Count layer = 0; layer < layers; ++layer)
            sketch.views.push_back(runView(0, Role::Key, 0, layer, 400, layers, 1));
        sketch.views.push_back(inBuffer(buffer, runView(1, Role::Key, group, offset, 400, stride, 1)));
        const CollisionReport report = findCollisions(sketch.build());
        QVERIFY(report.undecided);
        QCOMPARE(report.buffers.size(), collides ? 1U : 0U);
        QCOMPARE(report.first.empty(), !collides);
    }

    void aViewOnItselfCollidesHoweverManyRunsItHas() {
        Sketch sketch({attentionGroup({0}, 8)}, 4);
        sketch.views = {runView(0, Role::Key, 0, 0, 4, 1U << 30U, 1)};
        sketch.views[0].axes.insert(sketch.views[0].axes.begin() + 1,
                                    {{AxisKind::Token, 3000, Bytes(6)}, {AxisKind::Head, 3000, Bytes(4)}});
        QCOMPARE(findCollisions(sketch.build()).buffers.size(), 1U);
    }

    void agreesWithBruteForce() {
        std::mt19937 random(20250913);
        int clean = 0;
        constexpr int rounds = 3000;
        for (int round = 0; round < rounds; ++round) {
            const Sketch sketch = randomSketch(random);
            const CollisionReport report = findCollisions(sketch.build(), SIZE_MAX);
            Found found;
            for (const Collision& collision : report.first)
                found[{collision.first, collision.second}] = collision.bytes.begin.count();
            QVERIFY2(!report.undecided && found.size() == report.first.size() && found == bruteForce(sketch),
                     qPrintable(QString("round %1").arg(round)));
            QCOMPARE(findCollisions(sketch.build(), 0).buffers.empty(), found.empty());
            clean += found.empty() ? 1 : 0;
        }
        QVERIFY(clean > rounds / 10 && clean < rounds * 9 / 10);
    }
};

QTEST_APPLESS_MAIN(TestCollisions)
#include "tst_collisions.moc"
