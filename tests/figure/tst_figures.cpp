#include "base/text.h"
#include "engines/engines.h"
#include "figure/inspector/describe.h"
#include "figure/map/go_to.h"
#include "figure/map/map_figure.h"
#include "figure/map/sample_card.h"
#include "figure/overview/overview.h"
#include "support/colours.h"
#include "support/maps.h"
#include "support/printing.h"
#include "support/results.h"
#include "support/scenes.h"

#include <QRegularExpression>
#include <fmt/core.h>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

Result resultOf(const Sketch& sketch) {
    Result result{.map = sketch.build()};
    result.ledger = makeLedger(result.map);
    result.review = reviewMap(result.map, flagNamesOf(result.scenario));
    return result;
}

/// 8 ids of 1,000 bytes. K and V are planes, while state is page by page and uses the first `stateBytes` of each.
Sketch planesAgainstPages(Count stateBytes) {
    Sketch sketch({attentionGroup({0}, 1000), stateGroup({1}, 1000)}, 8);
    sketch.pool.tensors[0].sharedBy = {0, 1};
    sketch.views = {runView(0, Role::Key, 0, 0, 8, 500, 500), runView(0, Role::Value, 0, 4000, 8, 500, 500),
                    runView(1, Role::Ssm, 1, 0, 8, 1000, stateBytes)};
    return sketch;
}

std::string valueOf(const Section& section, std::string_view label) {
    const auto fact = std::ranges::find(section.facts, label, &Fact::label);
    return fact == section.facts.end() ? "missing" : fact->value;
}

} // namespace

class TestFigures : public QObject {
    Q_OBJECT

private slots:
    void everyMarkKeepsToItsPlace_data() {
        QTest::addColumn<QString>("sample");
        QTest::addColumn<QString>("flags");
        for (const Sample& sample : allSamples())
            QTest::newRow(sample.name.c_str()) << sample.name.c_str() << flagsText(sample.scenario).c_str();
        QTest::newRow("an estimated budget") << "dense" << "";
        QTest::newRow("too little memory") << "dense" << "--kv-cache-memory-bytes 64M";
        QTest::newRow("no memory") << "mla" << "";
        QTest::newRow("pipeline stages") << "mla" << "-pp 4 --max-model-len 1024 --kv-cache-memory-bytes 1G --rank 0";
        QTest::newRow("a draft's pools") << "sglang-stranded-pool" << "--tp 4 --speculative-algorithm NEXTN";
        QTest::newRow("an arena") << "sglang-stranded-pool" << "--tp 4 --enable-unified-memory";
        QTest::newRow("pages of a latent") << "mla" << "--engine sglang --accelerator b200 --tp 8 --attn-dp-size 8";
        QTest::newRow("heads outside tokens") << "dense" << "VLLM_KV_CACHE_LAYOUT=HND";
    }
    void everyMarkKeepsToItsPlace() {
        QFETCH(QString, sample);
        QFETCH(QString, flags);
        const Result result = sampleResult(sample.toStdString(), flags.toStdString());
        const MapFigure map(result);
        for (const double width : {700, 1600}) {
            QCOMPARE(flawIn(overviewFigure(result, {.width = width}).whole()), std::string());
            QCOMPARE(flawIn(map.whole({.width = width})), std::string());
            for (Bytes size = map.extent(); size > Bytes(32); size = size / 12) {
                for (const Bytes centre : {Bytes(), map.extent() / 3, map.extent()}) {
                    const ByteRange zoom = rangeAround(centre, size, map.extent());
                    QCOMPARE(flawIn(map.whole({.width = width, .zoom = zoom, .rowsOnly = true})), std::string());
                }
            }
        }
        QCOMPARE(flawIn(sampleCard(findSample(sample.toStdString()), result, 240)), std::string());
    }

    void aMillionBlocksTakeNoMoreMarksThanAThousand() {
        const auto marks = [](Count blocks, Bytes shown) {
            const Result result = sampleResult(
                "hybrid",
                fmt::format("-tp 4 --max-model-len 4096 --available-gib 4000 --num-gpu-blocks-override {}", blocks));
            const MapFigure map(result);
            return map.body({.zoom = rangeAround(map.extent() / 2, shown, map.extent())}).scene.marks().size();
        };
        for (const Bytes shown : {GiB * 1024, MiB * 32, MiB, KiB * 4}) {
            const std::size_t few = marks(1000, shown);
            QVERIFY(few > 20);
            QCOMPARE_LE(marks(1'000'000, shown), few * 11 / 10);
        }
    }

    void detailFollowsTheScale() {
        const Result result = sampleResult("dense");
        const MapFigure map(result);
        const auto first = [&](Bytes shown) {
            return map.body({.zoom = ByteRange{Bytes(), shown}, .rowsOnly = true}).scene;
        };
        QVERIFY(says(first(map.extent()), fmt::format("K · {} blocks", grouped(result.map.pool().numBlocks))));
        QVERIFY(says(first(KiB * 256), "block 7") && !says(first(KiB * 256), "token"));
        QVERIFY(says(first(KiB * 8), "3") && says(first(KiB), "token 0 · head 3"));
    }

    void tablesFoldTogetherAfterThePools() {
        const Result result = sampleResult("sglang-request-table");
        const MapFigure map(result);
        QCOMPARE(map.folds().size(), 4U); // Two pools, the request table, and all other tables.
        QCOMPARE(result.map.tableOf(map.folds()[2].front().buffer).value().name, "req_to_token");
        QVERIFY(map.extent() < GiB); // A table of 80 GiB does not shrink the pools' rows.
    }

    void identicalBuffersFoldAndUnfold() {
        const Result result = sampleResult("dense");
        const MapFigure map(result);
        QCOMPARE(map.lanes({}).size(), 1U);
        QVERIFY(says(map.body({}).scene, "×32"));
        QCOMPARE(map.lanes({.unfolded = {BufferId{0}}}).size(), 32U);
        QCOMPARE(map.lanes({.selection = {.buffer = BufferId{9}}}).front()->buffer.index, 9U);
        QVERIFY(map.body({.unfolded = {BufferId{0}}, .height = 300}).tracks.size() < 8);
    }

    void aCacheInOneBufferNamesItsLayersAndFillsTheHeight() {
        const Result result = sampleResult("dense", "--engine vllm --kv-cache-memory-bytes 4G --max-model-len 8192");
        const MapFigure map(result);
        // 4 GiB over 32 layers of 64 tokens, each 2 x 8 heads of 128 in bfloat16.
        QVERIFY(says(map.head({}).scene, "One buffer holds 32 layers, each with 512 blocks."));
        for (const double height : {360, 640}) {
            const MapBody body = map.body({.height = height});
            QVERIFY(body.scene.height() <= height && body.scene.height() > 0.9 * height);
            const auto last = std::ranges::find(body.scene.marks(), "31", &Mark::text);
            QVERIFY(last != body.scene.marks().end());
            const Subject subject = map.subjectAt(body, last->box.x + 1, last->box.y + 1);
            QCOMPARE(result.map.view(subject.view.value()).layer, 31);
            QVERIFY(map.zoomFor(subject).value().size() < map.extent() / 16);
        }
        const Scene narrow = map.body({.width = 560}).scene;
        QCOMPARE(std::ranges::count(narrow.marks(), "28-31", &Mark::text), 1);
    }

    void groupsInOneBufferEachGetALaneWithTheirIdleLayers() {
        // 62 layers in groups of 9, 9, 9, 9, 8, 8 and 10 leave 8 of 70 places idle.
        const Result result =
            sampleResult("sliding-window", "--engine vllm -tp 4 --kv-cache-memory-bytes 4G --max-model-len 8192");
        const MapFigure map(result);
        QCOMPARE(map.lanes({}).size(), 7U);
        const Scene scene = map.body({.rowsOnly = true}).scene;
        QVERIFY(says(scene, "group 6") && says(scene, "layer 59"));
        QVERIFY(std::abs(areaOf(scene, Ink::LayerPad) / areaOf(scene, Ink::Packed) - 8.0 / 62) < 0.001);
    }

    void aLitViewShowsInTheRowThatItIsFoldedInto() {
        const Result result = resultOf(planesAgainstPages(250));
        const MapFigure map(result);
        const ByteAxis ruler = map.ruler({});
        const Scene scene = map.body({.rowsOnly = true, .lit = {ViewId{1}}}).scene;
        QCOMPARE(std::ranges::count(scene.marks(), Ink::Accent, &Mark::ink), 1);
        QCOMPARE(ruler.offsetAt(std::ranges::find(scene.marks(), Ink::Accent, &Mark::ink)->box.x + 1.01), Bytes(4000));
        const Result dense = sampleResult("dense");
        QVERIFY(MapFigure(dense).body({.lit = {ViewId{17}}}).litRow);
    }

    void aMeasuredRangeCountsBlocksAndSnapsToThem() {
        const Result result = resultOf(planesAgainstPages(250));
        const std::vector<Lane> lanes = lanesOf(result.map, BufferId{0}, false);
        QCOMPARE(measureRange(Bytes(5000), Bytes(3000), &lanes[0]).blocks, std::string("4 blocks of 500 B"));
        QCOMPARE(measureRange(Bytes(3000), Bytes(5500), &lanes[1]).blocks, std::string("2.5 blocks of 1000 B"));
        const ByteAxis axis{{Bytes(), Bytes(8000)}, {0, 0, 1000, 20}};
        QCOMPARE(snappedOffset(axis, 378, &lanes[1]), Bytes(3000));
        QCOMPARE(snappedOffset(axis, 437.5, &lanes[1]), Bytes(3500));
        QCOMPARE(snappedOffset(axis, 1200, nullptr), Bytes(8000));
    }

    void inksThatMeetStayApartWithoutFullColourVision() {
        for (const Theme theme : {Theme{false}, Theme{true}}) {
            const std::array inks = {Ink::Key,       Ink::Value,   Ink::Packed,    Ink::State,
                                     Ink::Cache,     Ink::PagePad, Ink::Duplicate, Ink::RankCopy,
                                     Ink::Collision, Ink::Unused,  Ink::Weights};
            for (const auto* one = inks.begin(); one != inks.end(); ++one) {
                for (const auto* other = inks.begin(); other != one; ++other)
                    QCOMPARE_GE(leastDistance(theme[*one], theme[*other]), 17.0);
            }
        }
        QVERIFY(patternOf(Ink::Collision) != patternOf(Ink::Duplicate));
    }

    void paddingLayersGetALane() {
        // 52 sliding layers make five groups of 10 and one of 2, so 8 of the 10 tensors lack a layer of that group.
        const Result result = sampleResult("sliding-window");
        const MapFigure map(result);
        QCOMPARE(map.folds().size(), 2U);
        QCOMPARE(map.folds()[1].size(), 8U);
        QCOMPARE(std::ranges::count_if(map.lanes({}), [](const Lane* lane) { return lane->layers.empty(); }), 1);
    }

    void whereABufferStartsDoesNotSplitItsFold() {
        Scenario scenario = findSample("ascend-pr3404-connector").scenario;
        scenario.environment["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True";
        const Result result = inspect(scenario);
        QVERIFY(result.map.buffers().at(0).slack != result.map.buffers().at(3).slack);
        QCOMPARE(MapFigure(result).folds().size(), 3U);
    }

    void lanesThatCutAlikeFoldUntilOneIsWanted() {
        const Result result = sampleResult("hybrid");
        const MapFigure map(result);
        QCOMPARE(map.lanes({}).size(), 2U);
        QCOMPARE(map.lanes({.selection = {.group = GroupId{3}}}).back()->group.index, 3U);
        QCOMPARE(map.lanes({.unfolded = {BufferId{0}}}).size(), 48U);
    }

    void aChosenIdIsLitInEveryPlane() {
        const Result result = resultOf(planesAgainstPages(250));
        const MapFigure map(result);
        const ByteAxis ruler = map.ruler({});
        const MapBody body = map.body({.selection = {.block = 3}, .rowsOnly = true});
        std::vector<Count> starts;
        for (const Mark& mark : body.scene.marks()) {
            if (mark.shape == Shape::Outline)
                starts.push_back(ruler.offsetAt(mark.box.x + 0.01).count());
        }
        QCOMPARE(starts, (std::vector<Count>{1500, 5500, 3000}));
    }

    void goingTo_data() {
        QTest::addColumn<QString>("typed");
        QTest::addColumn<QString>("found");
        QTest::newRow("an id") << " Block 7 " << "id 7";
        QTest::newRow("an id past the pool") << "8" << "no block 8";
        QTest::newRow("an address") << "0X7F00000011F8" << "id 1 at 4600";
        QTest::newRow("as data_ptr() prints it") << "139637976732152" << "id 1 at 4600";
        QTest::newRow("an offset") << "+4,600" << "id 1 at 4600";
        QTest::newRow("a pointer less its base") << "0x21f8 - 0x1000" << "id 1 at 4600";
        QTest::newRow("past the buffer") << "0x7f0000001f50" << "16 B past the end of buffer 0";
        QTest::newRow("below the buffer") << "0x10" << "below every buffer";
        QTest::newRow("an offset past it") << "+8000" << "outside buffer 0";
        QTest::newRow("too large a number") << "0x1ffffffffffffffff" << "Give a block id";
        QTest::newRow("nothing") << "" << "Give a block id";
    }
    void goingTo() {
        QFETCH(QString, typed);
        QFETCH(QString, found);
        Sketch sketch = planesAgainstPages(250);
        sketch.buffers[0].address = Address(0x7f00'0000'0000);
        std::string answer;
        try {
            const Subject place = findPlace(sketch.build(), typed.toStdString(), BufferId{0});
            answer = fmt::format("id {}", place.block.value());
            answer += place.offset ? fmt::format(" at {}", place.offset->count()) : "";
        } catch (const InputError& error) {
            answer = error.what();
        }
        QVERIFY2(answer.find(found.toStdString()) != std::string::npos, answer.c_str());
    }

    void theFaultLeadsEachFaultyMap_data() {
        QTest::addColumn<QString>("sample");
        QTest::addColumn<QString>("said");
        QTest::newRow("pr3007") << "ascend-pr3007" << "4.0× plan";
        QTest::newRow("pr3404") << "ascend-pr3404" << "overwrite";
        QTest::newRow("with a connector") << "ascend-pr3404-connector" << "transfer-misaligned";
        QTest::newRow("pr3760") << "ascend-pr3760" << "2.0× plan";
    }
    void theFaultLeadsEachFaultyMap() {
        QFETCH(QString, sample);
        QFETCH(QString, said);
        const Result result = sampleResult(sample.toStdString());
        const Scene head = MapFigure(result).head({}).scene;
        QCOMPARE(head.marks().front().ink, Ink::ErrorWash);
        QVERIFY(says(head, said.toStdString()) && says(head, " reserved"));
    }

    void aBandSplitsItsHeightByBytes() {
        Sketch sketch({stateGroup({0}, 1000)}, 100'000);
        sketch.views = {runView(0, Role::Conv, 0, 0, 100'000, 1000, 200),
                        runView(0, Role::Ssm, 0, 200, 100'000, 1000, 700)};
        const Result result = resultOf(sketch);
        const Scene scene = MapFigure(result).body({.rowsOnly = true}).scene;
        QCOMPARE(areaOf(scene, Ink::ConvState) / areaOf(scene, Ink::PagePad), 2.0);
        QCOMPARE(areaOf(scene, Ink::State) / areaOf(scene, Ink::PagePad), 7.0);
    }

    void layersThatInterleaveInOneBufferShareAPlane() {
        Sketch sketch({attentionGroup({0, 1, 2}, 300)}, 50);
        for (Count layer = 0; layer < 3; ++layer)
            sketch.views.push_back(runView(static_cast<int>(layer), Role::KeyValue, 0, 100 * layer, 50, 300, 100));
        const std::vector<Lane> lanes = lanesOf(sketch.build(), BufferId{0}, false);
        QCOMPARE(lanes.size(), 1U);
        QCOMPARE(lanes[0].planes.size(), 1U);
        const Subject subject = lanes[0].subjectAt(Bytes(7 * 300 + 250));
        QCOMPARE(subject.block.value(), 7U);
        QCOMPARE(subject.view.value().index, 2U);
        QVERIFY(!showsCollision(lanes, {Bytes(), Bytes(15'000)}));
    }

    void collisionsAreMarkedWhereTheyHappen() {
        const Result result = resultOf(planesAgainstPages(250));
        const std::vector<Lane> lanes = lanesOf(result.map, BufferId{0}, false);
        for (Count offset = 0; offset < 8000; ++offset) {
            const bool collides = offset % 1000 < 250 && offset % 4000 / 500 != offset / 1000;
            QCOMPARE(showsCollision(lanes, {Bytes(offset), Bytes(offset + 1)}), collides);
        }
        const MapFigure map(result);
        const ByteAxis ruler = map.ruler({});
        const MapBody body = map.body({.rowsOnly = true});
        const double y = body.tracks.front().axis.box.y + 1;
        QVERIFY(map.subjectAt(body, ruler.xOf(Bytes(3100)), y).finding);
        QVERIFY(!map.subjectAt(body, ruler.xOf(Bytes(3600)), y).finding);
        QVERIFY(!map.subjectAt(body, ruler.xOf(Bytes(100)), y).finding);
    }

    void slackTooSmallToSeeKeepsItsScaleAndGetsAPinAndALoupe() {
        Sketch sketch({attentionGroup({0}, MiB.count())}, 1024);
        sketch.buffers[0].size += MiB * 2;
        sketch.buffers[0].slack = {{Bytes(), KiB * 512}, {GiB + KiB * 512, GiB + MiB * 2}};
        sketch.views = {runView(0, Role::Key, 0, (KiB * 512).count(), 1024, MiB.count(), MiB.count())};
        const Result result = resultOf(sketch);
        const MapFigure map(result);
        const Scene scene = map.body({.rowsOnly = true}).scene;
        QVERIFY(says(scene, "512 KiB slack") && says(scene, "1.50 MiB slack"));
        QCOMPARE(flawIn(scene), std::string());
        const Rect ruler = map.ruler({}).box;
        double onRuler = 0;
        int loupes = 0;
        for (const Mark& mark : scene.marks()) {
            if (mark.ink == Ink::AlignmentPad && mark.box.x >= ruler.x && mark.box.x < ruler.right())
                onRuler += mark.box.width;
            else if (mark.ink == Ink::AlignmentPad && mark.box.width > 8)
                ++loupes;
        }
        QVERIFY(std::abs(onRuler - ruler.width * 2 / 1026) < 1e-6);
        QCOMPARE(loupes, 2);
    }

    void aDuplicateLeadsTheMap() {
        Sketch sketch = planesAgainstPages(1000);
        sketch.buffers.push_back(sketch.buffers[0]);
        sketch.views[2].buffer = {1};
        const Result result = resultOf(sketch);
        const MapFigure map(result);
        QVERIFY(says(map.head({}).scene, "2.0× plan"));
        QVERIFY(areaOf(map.body({.rowsOnly = true}).scene, Ink::Duplicate) > 0);
    }

    void aGatheredPageKeepsTheOrderOfKeysAndValues() {
        using enum AxisKind;
        // Each id is 3 kernel blocks, whose K and V are 32 bytes each.
        const auto rolesIn = [](std::vector<Axis> axes) {
            Sketch sketch({attentionGroup({0}, 192)}, 2);
            sketch.views = {
                {.dtype = DType::UInt8, .axes = packAxes(std::move(axes), DType::UInt8), .rowsPerBlock = 3}};
            const Plane page = gatherPage(sketch.build(), GroupId{0}, 0, false);
            std::string roles;
            for (Bytes offset; offset < page.pitch; offset += Bytes(32)) {
                for (const Strip& strip : page.strips)
                    roles += strip.holds(offset) ? titleOf(strip.role) : "";
            }
            return roles;
        };
        QCOMPARE(rolesIn({{Block, 6}, {KeyValue, 2}, {Token, 4}, {Element, 8}}), std::string("KVKVKV"));
        QCOMPARE(rolesIn({{KeyValue, 2}, {Block, 6}, {Token, 4}, {Element, 8}}), std::string("KKKVVV"));
    }

    void aByteTellsBothBlockIds() {
        // Each id is 4 kernel blocks of 8 tokens of 2 heads of 16 bytes.
        Sketch sketch({attentionGroup({5}, 1024)}, 10);
        const std::vector<Axis> axes{
            {AxisKind::Block, 40}, {AxisKind::Token, 8}, {AxisKind::Head, 2}, {AxisKind::Element, 16}};
        sketch.views = {{.layer = 5,
                         .role = Role::Key,
                         .dtype = DType::UInt8,
                         .axes = packAxes(axes, DType::UInt8),
                         .rowsPerBlock = 4}};
        const Result result = resultOf(sketch);
        const Subject subject =
            lanesOf(result.map, BufferId{0}, false)[0].subjectAt(Bytes(3 * 1024 + 2 * 256 + 5 * 32 + 16));
        const Section section = describe(result, subject).front();
        QCOMPARE(section.title, std::string("Layer 5, K"));
        QCOMPARE(valueOf(section, "Block"), std::string("3"));
        QCOMPARE(valueOf(section, "Kernel block"), std::string("14"));
        QCOMPARE(valueOf(section, "Token"), std::string("5"));
        QCOMPARE(valueOf(section, "Head"), std::string("1"));
        QCOMPARE(valueOf(section, "Offset"), std::string("3,760 B"));
    }

    void anEstimateHasNoTenDigits() {
        const QRegularExpression tenDigits(R"(\d(,\d{3}){3} B)");
        for (const char* flags : {"", "--engine vllm", "--strategy packed", "--engine sglang"}) {
            Result result = sampleResult("dense", flags);
            QVERIFY(result.map.pool().budgetIsEstimate);
            // What one request needs is exact, whatever the budget is.
            std::erase_if(result.plan.derivations, [](const auto& each) { return each.topic == Topic::Capacity; });
            for (const Subject& subject :
                 {Subject(), Subject{.category = Category::Kv}, Subject{.buffer = BufferId()}}) {
                for (const Section& section : describe(result, subject))
                    QVERIFY2(!tenDigits.match(plainText(section).c_str()).hasMatch(), plainText(section).c_str());
            }
        }
    }

    void ticksStayDistinctFarFromZero() {
        const std::vector<Tick> ticks = byteTicks({GiB * 80, GiB * 80 + KiB * 4}, 400);
        QCOMPARE(ticks.size(), 5U);
        QCOMPARE(ticks[0].label, std::string("85,899,345,920 B"));
        QCOMPARE(ticks[3].label, std::string("+3 KiB"));
    }
};

QTEST_APPLESS_MAIN(TestFigures)
#include "tst_figures.moc"
