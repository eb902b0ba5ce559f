#include "base/text.h"
#include "figure/compare/causes_figure.h"
#include "figure/compare/map_pair.h"
#include "figure/finding/pictures.h"
#include "figure/map/block_figure.h"
#include "figure/map/map_figure.h"
#include "figure/sharing/sharing_figure.h"
#include "figure/sharing/sharing_links.h"
#include "figure/strides/block_cells.h"
#include "figure/strides/strides_figure.h"
#include "figure/timeline/prompt_spans.h"
#include "figure/timeline/replay_figures.h"
#include "figure/timeline/selection_pane.h"
#include "figure/timeline/timeline_page.h"
#include "figure/timeline/tracks.h"
#include "pipeline/replay/replay_result.h"
#include "replay/pool_player.h"
#include "source/arguments.h"
#include "support/maps.h"
#include "support/printing.h"
#include "support/results.h"
#include "support/scenes.h"

#include <random>
#include <set>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

/// Each block is in a state of its own, which is the worst for a drawing.
PoolFrame scatteredPool(Count numBlocks) {
    std::mt19937 random(7);
    PoolFrame frame{.blocks = std::vector<BlockState>(numBlocks), .running = {{0}, {1}}};
    for (std::uint32_t id = 1; id < numBlocks; ++id) {
        const auto kind = static_cast<std::uint32_t>(random() % 4);
        if (kind < 3)
            frame.blocks[id] = {.holders = kind, .request = 0, .group = 0, .isCached = true};
        for (std::uint32_t holder = 0; holder < kind % 3; ++holder)
            frame.running[holder].blocks.push_back(id);
    }
    return frame;
}

/// Of the marks of that ink that are filled.
double filledArea(const Scene& scene, Ink ink) {
    double area = areaOf(scene, ink);
    for (const Mark& mark : scene.marks()) {
        for (std::size_t index = 1; mark.shape == Shape::Polygon && mark.ink == ink && index < mark.points.size();
             ++index)
            area += (mark.points[index].x - mark.points[index - 1].x) * (mark.box.height - mark.points[index].y);
    }
    return area;
}

std::size_t costOf(const Scene& scene) {
    std::size_t cost = 0;
    for (const Mark& mark : scene.marks())
        cost += 4 + mark.points.size();
    return cost;
}

ServerState served(Count queried, Count hit, Count preemptions) {
    return {
        .unit = "block",
        .total = {
            .capacity = 100, .usage = 0.25, .queriedTokens = queried, .hitTokens = hit, .preemptions = preemptions}};
}

} // namespace

class TestLayoutFigures : public QObject {
    Q_OBJECT

private slots:
    void cellsFollowEveryStrideOrder() {
        using enum AxisKind;
        std::array<std::size_t, 5> order = {0, 1, 2, 3, 4};
        do {
            Sketch sketch({attentionGroup({0}, Count{2} * 2 * 3 * 2 * 4)}, 3);
            const std::vector<Axis> axes =
                packAxes({{KeyValue, 2}, {Block, 6}, {Token, 3}, {Head, 2}, {Element, 4}}, DType::UInt8, order);
            sketch.views = {{.dtype = DType::UInt8, .axes = axes, .rowsPerBlock = 2}};
            const Result result{.map = sketch.build()};
            const BlockCells cells(result.map, {.block = 2});
            for (std::size_t half = 0; half < 2; ++half) {
                std::map<Bytes, Count> ordinals;
                for (Count index = 0; index < 12; ++index) {
                    const BlockCell cell{half, index / 2, index % 2};
                    const Bytes offset = axes[0].stride * half + axes[1].stride * (4 + cell.token / 3) +
                                         axes[2].stride * (cell.token % 3) + axes[3].stride * cell.head;
                    QCOMPARE(cells.offsetOf(cell), offset);
                    QVERIFY(cells.cellAt({0}, offset + axes[4].stride * 3) == cell);
                    ordinals[offset] = cells.ordinalOf(cell);
                }
                Count expected = 0;
                for (const auto& entry : ordinals)
                    QCOMPARE(entry.second, expected++);
            }
            QCOMPARE(flawIn(stridesFigure(result, {})), std::string());
        } while (std::ranges::next_permutation(order).found);
    }

    void headsSplitOverTwoPlanesAreAllCounted() {
        const Result result = sampleResult("packed");
        const BlockCells cells(result.map, {.group = GroupId{1}});
        QCOMPARE(cells.tensors().at(1).heads, 8U);
        std::set<Bytes> offsets;
        for (Count head = 0; head < 8; ++head) {
            QVERIFY(cells.cellOf(cells.subjectOf({1, 0, head})) == (BlockCell{1, 0, head}));
            offsets.insert(cells.offsetOf({1, 0, head}));
        }
        QCOMPARE(offsets.size(), 8U);
    }

    void tokensSplitOverTwoAxesAreAllCounted() {
        using enum AxisKind;
        Sketch sketch({attentionGroup({0}, 24)}, 2);
        sketch.views = {{.dtype = DType::UInt8,
                         .axes = packAxes({{Block, 2}, {Token, 2}, {Token, 3}, {Element, 4}}, DType::UInt8)}};
        const MemoryMap map = sketch.build();
        const BlockCells cells(map, {});
        QCOMPARE(cells.tensors().front().tokens, 6U);
        QCOMPARE(cells.offsetOf({0, 4, 0}), Bytes(24 + 4 * 4));
        QVERIFY(cells.cellAt({0}, Bytes(24 + 5 * 4)) == (BlockCell{0, 5, 0}));
    }

    void pagesOfOneTokenAreShownInARun() {
        const Result result = sampleResult("Llama-3.1-8B", "--engine sglang --kv-cache-memory-bytes 1G");
        const BlockCells cells(result.map, {.block = 37});
        QCOMPARE(cells.tensors().front().tokens, 16U);
        const BlockCell cell{0, 37 - 32, 3};
        QCOMPARE(cells.offsetOf(cell), Bytes(256) * (37 * 8 + 3));
        QCOMPARE(cells.subjectOf(cell).block, std::optional<Count>(37));
        QVERIFY(cells.cellOf(cells.subjectOf(cell)) == cell);
        QVERIFY(!cells.cellAt(cells.tensors().front().view.buffer, Bytes(256) * 48 * 8));
    }

    void runsAreThoseOfTheLayout() {
        // 16 tokens of 8 heads at 256 B, in a K half and a V half.
        QVERIFY(says(stridesFigure(sampleResult("dense"), {}), "2 runs of 32 KiB; one head of it is 32 runs of 256 B"));
        QVERIFY(says(stridesFigure(sampleResult("dense", "VLLM_KV_CACHE_LAYOUT=HND"), {}),
                     "one head of it is 2 runs of 4 KiB"));
    }

    void eachKindOfSharingIsToldApart() {
        const auto kindsOf = [](const Result& result) {
            std::vector<LinkKind> kinds;
            const std::vector<TensorLinks> tensors = sharingLinks(result);
            for (const Link& link : tensors.front().links)
                kinds.push_back(link.kind);
            return kinds;
        };
        using enum LinkKind;
        QVERIFY(kindsOf(sampleResult("dense")) == std::vector{Own});
        QVERIFY(kindsOf(sampleResult("hybrid")) == std::vector(4, Shared));
        QVERIFY(kindsOf(sampleResult("ascend-pr3404")) == std::vector(4, Collision));
        const std::vector<LinkKind> copied = kindsOf(sampleResult("ascend-pr3760"));
        QVERIFY(std::ranges::count(copied, Duplicate) > 0 && copied.front() != Duplicate);

        Sketch sketch({attentionGroup({0}, 64)}, 4);
        sketch.views = {runView(0, Role::Key, 0, 0, 4, 64, 64), runView(1, Role::Key, 0, 0, 4, 64, 64)};
        sketch.views.back().borrowedFrom = 0;
        QVERIFY(kindsOf({.map = sketch.build()}) == (std::vector{Own, Alias}));
    }

    void sharingSpeaksOfAPlanOnlyWhereThereIsOne() {
        QVERIFY(says(sharingFigure(sampleResult("hybrid"), 960, {}), "as planned"));
        const Scene proposed = sharingFigure(sampleResult("proposed"), 960, {});
        QVERIFY(says(proposed, "in one buffer") && !says(proposed, "planned"));
    }

    void sharingSaysInASentenceWhatAMatrixWouldOnlyRepeat() {
        const Scene own = sharingFigure(sampleResult("dense"), 960, {});
        QVERIFY(says(own, "No two layers share any bytes.") && !says(own, "buffer 0"));
        QVERIFY(says(sharingFigure(sampleResult("mla"), 960, {}), "all 8 ranks store the same keys and values"));
        QVERIFY(says(sharingFigure(sampleResult("ascend-pr3007"), 960, {}), "12 planned tensors became 60 buffers."));
    }

    void aPairMarksWhatMovedAndNotWhatOnlyGrew() {
        const auto pairOf = [](const char* sample, const std::string& flags) {
            const auto before = std::make_shared<const Result>(sampleResult(sample));
            const Scenario later = withFlagsText(before->scenario, flagsText(before->scenario) + " " + flags);
            return MapPair(compare(before, std::make_shared<const Result>(inspect(later)))).draw({}).scene;
        };
        QCOMPARE(areaOf(pairOf("dense", "--kv-cache-memory-bytes 8G"), Ink::Accent), 0.0);
        QVERIFY(says(pairOf("dense", "VLLM_KV_CACHE_LAYOUT=HND"), "K and V: NHD → HND"));
        // 16 tokens of 8 heads of 128.
        QVERIFY(says(pairOf("dense", "--kv-cache-dtype fp8"), "block stride 32 KiB → 16 KiB"));
        QVERIFY(says(pairOf("ascend-pr3007", "--engine ascend-pr3404"), "4 layers to a buffer, in place of 1"));
    }

    void aPairHasOneScale() {
        const auto small = std::make_shared<const Result>(sampleResult("dense"));
        const auto large = std::make_shared<const Result>(
            inspect(withFlagsText(small->scenario, flagsText(small->scenario) + " --kv-cache-memory-bytes 8G")));
        const MapPair pair(compare(small, large));
        const PairDrawing drawing = pair.draw({});
        const double ratio = areaOf(drawing.bodies[1].scene, Ink::Key) / areaOf(drawing.bodies[0].scene, Ink::Key);
        QVERIFY2(std::abs(ratio - 2) < 0.05, qPrintable(QString::number(ratio)));
    }

    void aWaterfallMarksOnlyTheEstimatedSide() {
        const auto exact = std::make_shared<const Result>(sampleResult("dense"));
        const auto estimated = std::make_shared<const Result>(inspect(withFlagsText(exact->scenario, "")));
        QVERIFY(!exact->map.pool().budgetIsEstimate && estimated->map.pool().budgetIsEstimate);
        const Scene scene = causesFigure(compare(exact, estimated), 960);
        QVERIFY(!says(scene, "~" + toText(exact->map.allocatedBytes())));
        QVERIFY(says(scene, "~" + toText(estimated->map.allocatedBytes())));
    }

    void faultsOfRegisteredRangesAreEachReadable() {
        const auto registering = [](std::string_view sample, const std::string& preset) {
            const auto [scenario, observation] = basisOf(sampleResult(sample));
            return inspect(withFlagsText(scenario, flagsText(scenario) + " --registered " + preset), observation);
        };
        const Result both = registering("ascend-pr3404", "kernel-block");
        const Result many = registering("packed", "dense");
        const Scene scene = MapFigure(both).whole({.width = 960});
        QVERIFY(says(scene, "registered twice") && says(scene, "not registered"));
        QVERIFY(says(MapFigure(many).whole({.width = 960}), "registered twice"));
        for (const Result* result : {&both, &many}) {
            for (const double width : {640, 960, 1600})
                QCOMPARE(flawIn(MapFigure(*result).whole({.width = width})), std::string());
        }
    }

    void ranksNameTheRankThatTheyCopy() {
        const auto originals = [](const Result& result) {
            QString text;
            for (Count rank = 0; rank < result.plan.tensorParallel; ++rank)
                text += QString::number(originalRank(result, {0}, rank));
            return text;
        };
        QCOMPARE(originals(sampleResult("dense", "-tp 4")), "0123");
        QCOMPARE(originals(sampleResult("hybrid")), "0022");
        QCOMPARE(originals(sampleResult("mla")), "00000000");
        const Result split = sampleResult("mla", "-tp 8 -dcp 2 --max-model-len 1024 --available-gib 4");
        QCOMPARE(originals(split), "01010101");
        const Scene picture = rankCopiesPicture({&split, nullptr, {&split}}, split, 960);
        QVERIFY(says(picture, "values as rank 1") && !says(picture, "values as rank 4"));
    }

    void groupsOfUnequalPagesKeepTheirTrueSizes() {
        Group compressed = attentionGroup({0, 0}, 16);
        compressed.unequalPages = Bytes(16 + 48);
        compressed.copies = 4;
        Sketch sketch({compressed, attentionGroup({1}, 40)}, 4);
        sketch.pool.tensors[0].size = sketch.buffers[0].size = Bytes(256);
        sketch.views = {runView(0, Role::Indexer, 0, 0, 4, 64, 16), runView(0, Role::Latent, 0, 16, 4, 64, 48),
                        runView(1, Role::Key, 1, 0, 4, 64, 40)};
        const Result result{.plan = {.tensorParallel = 4}, .map = sketch.build()};
        Scene scene(900);
        BlockFigure(result.map).draw(scene, {200, 0, 680, 24});
        QVERIFY(says(scene, "24 B idle") && !says(scene, "128 B") && !says(scene, "padding layer"));
        QCOMPARE(originalRank(result, {0}, 3), 0U);
    }

    void aPoolsMarksFollowPixelsAndEveryBlockCanBeReached() {
        const Rect room{200, 0, 720, 120};
        std::vector<std::size_t> costs;
        for (const Count numBlocks : {30, 1'000, 20'000, 1'000'000}) {
            const PoolTally pool(scatteredPool(numBlocks));
            const PoolGrid grid(room, {0, numBlocks});
            Scene scene(1000);
            scene.setHeight(120);
            drawPoolGrid(scene, grid, pool, {});
            costs.push_back(costOf(scene));
            QCOMPARE(flawIn(scene), std::string());
            for (const Count id : {Count{0}, numBlocks / 3, numBlocks - 1}) {
                const Rect box = grid.boxOf(grid.cellOf(id));
                QVERIFY(grid.idsAt({box.x, box.y}).value().contains(id));
                QVERIFY(grid.idsAt({box.right() - 0.5, box.bottom() - 0.5}).value().contains(id));
                const PoolGrid close(room, grid.closeUp(id, numBlocks));
                QVERIFY(close.hasSquares() && close.ids().contains(id) && close.ids().end() <= numBlocks);
            }
            const auto first = pool.frame().blocks.begin();
            QCOMPARE(pool.between(5, 29).of(BlockStatus::Shared),
                     std::ranges::count(first + 5, first + 29, 2U, &BlockState::holders));
        }
        QVERIFY(costs.back() < costs[2] * 3 / 2);
    }

    void oneHeldBlockInAMillionShows() {
        PoolFrame frame{.blocks = std::vector<BlockState>(1'000'000)};
        frame.blocks[777'777] = {.holders = 1, .request = 3, .group = 0, .duplicate = 5};
        frame.blocks[5] = {.request = 2, .group = 0, .duplicate = 777'777, .isCached = true};
        const PoolTally pool(std::move(frame));
        Scene scene(1000);
        drawPoolGrid(scene, PoolGrid({0, 0, 720, 120}, {0, 1'000'000}), pool, {});
        QVERIFY(filledArea(scene, Ink::Held) > 0 && filledArea(scene, Ink::Duplicate) > 0);
        const Scene told = blockPane({.facts = {.groups = {{GroupKind::Full, 16}}}}, pool, 777'777, 900).scene;
        QVERIFY(says(told, "#3") && says(told, "block 5") && says(told, "tokens 0 to 15"));
    }

    void tracksAreToScaleAndKeepALoneEvent() {
        // A quarter of 400 blocks is held for the first half of 100,000 steps, and one step preempts.
        ReplayReport report{.facts = {.groups = {{GroupKind::Full, 16}}}, .replay = {.numBlocks = 401}};
        for (Count step = 0; step < 100'000; ++step) {
            report.replay.timeline.push_back({.step = step,
                                              .blocks = {{{.held = step < 50'000 ? 100U : 0U}}},
                                              .preemptions = step == 75'000 ? 1U : 0U});
        }
        const TrackChart chart = replayTracks(report, false);
        Scene scene(1000);
        const TrackAxis axis = drawTracks(scene, {0, 0, trackGutter + 800}, chart, wholeRange(chart));
        // To within the one column of pixels in which it changes.
        QVERIFY(std::abs(filledArea(scene, Ink::Held) * 8 / filledArea(scene, Ink::Unused) - 1) <= 1.0 / 400);
        const auto spike = std::ranges::find(scene.marks(), Ink::Error, &Mark::ink);
        QVERIFY(spike != scene.marks().end() && std::abs(spike->box.x - axis.xOf(75'000)) <= 1);
        QVERIFY(trackTooltip(chart, axis, {spike->box.x + 0.5, spike->box.y}).ends_with("Preemptions: 1"));
        QVERIFY(costOf(scene) < 400);
    }

    void aPromptsSpansAreToScaleAndItsEvictionIsALink() {
        RequestOutcome outcome{.hitTokens = 100, .eviction = Eviction{41, 7}};
        outcome.missed.of(MissCause::Evicted) = 300;
        outcome.missed.of(MissCause::NeverSeen) = 1;
        Scene bar(1000);
        drawSpans(bar, {0, 0, 810, 10}, spansOf(outcome));
        // Three spans of two pixels and two gaps leave 802 pixels for 401 tokens.
        QCOMPARE(areaOf(bar, Ink::Hit), 2020.0);
        QCOMPARE(areaOf(bar, Ink::Evicted), 6020.0);
        QVERIFY(bar.subjectAt(809, 5).cause == MissCause::NeverSeen);
        const Scene told = requestPane({.replay = {.requests = {outcome}}}, 0, 900).scene;
        QCOMPARE(std::ranges::count(told.marks(), Subject{.request = 7, .step = 41}, &Mark::subject), 1);
    }

    void aServersCountersGainNothingAcrossASilenceOrARestart() {
        ServerWatch watch;
        watch.add(0, served(1000, 400, 7));
        watch.add(1, served(1200, 550, 9));
        watch.addFault(2, "gone");
        watch.add(3, served(5000, 900, 9));
        watch.add(4, served(10, 0, 0));
        watch.add(5, served(30, 5, 0));
        std::vector<std::optional<Count>> hits;
        for (const ServerWatch::Reading& reading : watch.readings()) {
            hits.push_back(reading.use.hitTokens);
            QCOMPARE(reading.isRestart, reading.seconds == 4);
        }
        QVERIFY((hits == std::vector<std::optional<Count>>{{}, 150, {}, {}, {}, 5}));
        const TrackChart chart = serverTracks(watch);
        const TimelinePage page = serverPage(watch, &chart, "http://host", true, {960, 540});
        QCOMPARE(flawIn(page.scene), std::string());
        QVERIFY(says(page.scene, "Restarts") && says(page.scene, "No answer"));
        QCOMPARE(filledArea(page.scene, Ink::Cached) + filledArea(page.scene, Ink::Unused), 0.0);
        QVERIFY(
            std::ranges::none_of(page.scene.marks(), [](const Mark& mark) { return mark.subject.block.has_value(); }));
    }

    void everyMarkOfAReplayKeepsToItsPlace() {
        for (const char* name : {"dense", "sliding-window", "hybrid"}) {
            const Result result = withReplay(
                sampleResult(name,
                             "--engine vllm -tp 4 --max-model-len 4096 --kv-cache-memory-bytes 1G --max-num-seqs 8"),
                WorkloadSettings{.conversations = 6, .outputLength = "4-9"});
            const ReplayReport& report = *result.replay;
            const PoolTally pool(PoolPlayer(report.scheduler, report.source.workload, report.options())
                                     .frameAt(report.replay.steps / 2));
            for (const double width : {640, 960, 1600}) {
                const TrackChart chart = replayTracks(report, width < 900);
                TimelinePage page = replayPage(result, chart, {width, width * 0.55});
                drawPoolPanel(page, page.poolBox, pool, std::nullopt, {.request = 3});
                for (const Scene& scene : {page.scene, causesFigure(result, width), timelineFigure(result, width),
                                           hitCurveFigure(result, width), requestPane(report, 3, width).scene,
                                           blockPane(report, pool, 1, width).scene})
                    QCOMPARE(flawIn(scene), std::string());
            }
        }
    }

    void everyMarkKeepsToItsPlace() {
        std::vector<Result> results = {sampleResult("dense", "-tp 3"), sampleResult("dense", "-tp 32 -pp 2"),
                                       sampleResult("dense", "--engine tpu-vllm-0.10.2")};
        for (const Sample& sample : allSamples())
            results.push_back(inspect(sample.scenario, sample.observation));
        for (const Result& result : results) {
            for (const double width : {640, 960, 1600}) {
                QCOMPARE(flawIn(sharingFigure(result, width, {})), std::string());
                for (std::size_t group = 0; group < std::max<std::size_t>(result.map.pool().groups.size(), 1); ++group)
                    QCOMPARE(flawIn(stridesFigure(result, {width, {.group = GroupId{group}}})), std::string());
            }
        }
    }
};

QTEST_APPLESS_MAIN(TestLayoutFigures)
#include "tst_layout_figures.moc"
