#include "base/scan.h"
#include "document/document.h"
#include "source/samples.h"
#include "support/desk.h"
#include "support/mock_server.h"
#include "support/scenes.h"
#include "ui/adviser.h"
#include "ui/timeline/replayer.h"
#include "ui/timeline/requests_table.h"
#include "ui/timeline/timeline_view.h"
#include "ui/views/capacity_view.h"
#include "ui/views/compare_view.h"
#include "ui/views/compared_pair.h"

#include <QAction>
#include <QComboBox>
#include <QInputDialog>
#include <QPushButton>
#include <QScrollBar>
#include <QSlider>
#include <QStackedWidget>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

/// The middle of the first mark that passes, scrolled into sight.
template <typename Predicate>
QPoint pointOf(SceneView& view, const Predicate& passes) {
    const auto mark = std::ranges::find_if(view.scene().marks(), passes);
    if (mark == view.scene().marks().end())
        throw std::logic_error("no such mark");
    const Rect box = mark->box;
    view.reveal(box);
    return QPointF(box.x + box.width / 2, box.y + box.height / 2 - view.verticalScrollBar()->value()).toPoint();
}

std::ptrdiff_t outlinesIn(SceneView& view, Ink ink) {
    return std::ranges::count_if(view.scene().marks(),
                                 [&](const Mark& mark) { return mark.shape == Shape::Outline && mark.ink == ink; });
}

void clickWords(SceneView& view, std::string_view text) {
    const QPoint point = pointOf(view, [&](const Mark& mark) { return mark.text.starts_with(text); });
    QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, point);
}

/// A line of a trace whose ids count up from `first`, each for 16 tokens.
std::string traceLine(int first, int ids) {
    std::string list;
    for (int id = first; id < first + ids; ++id)
        list += (list.empty() ? "" : ",") + std::to_string(id);
    return fmt::format(R"({{"input_length":{},"output_length":1,"hash_ids":[{}]}})", 16 * ids, list) + "\n";
}

/// On 31 blocks, one at a time: #1 hits all 10 blocks of #0. #2 takes 15, and #3 the 5 that are left and all but the
/// first of #1's 11. So #4 hits that one alone. #5 is too long. 176 of 1,008 tokens hit.
struct ReplayDesk : Desk {
    TimelineView& view = find<TimelineView>();
    Replayer& replayer = Replayer::of(workspace);
    QString trace = write("trace.jsonl", traceLine(1, 10) + traceLine(1, 11) + traceLine(101, 15) + traceLine(201, 15) +
                                             traceLine(1, 12) + traceLine(1, 20));

    ReplayDesk() : Desk(smallWords) {
        workspace.setFlags(workspace.flags() + " --block-size 16");
        drop(trace);
        set("trace-block", "16");
        set("concurrency", "1");
        settle();
        // The sample is of a release whose scheduler is not modelled.
        clickWords(view, "Switch to vllm-");
        settle();
    }
    void set(const QString& option, const QString& text) {
        auto& field = find<QLineEdit>(option);
        field.selectAll();
        QTest::keyClicks(&field, text);
        QTest::keyClick(&field, Qt::Key_Return);
    }
    void settle() { QTRY_VERIFY_WITH_TIMEOUT(!replayer.isBusy(), 60'000); }
    void awaitPool() {
        QTRY_VERIFY(view.playhead().pool() && view.playhead().pool()->frame().step == view.playhead().step());
    }
    [[nodiscard]] const Replay& replay() const { return replayer.shown()->replay->replay; }
};

} // namespace

class TestLayoutViews : public QObject {
    Q_OBJECT

private slots:
    void stridesLightsACellInBothOrders() {
        Desk desk({"sample:dense", "--engine", "vllm-0.10.2"});
        desk.pressControl(Qt::Key_3);
        auto& view = desk.find<SceneView>("strides");
        // Block 1 of K starts at 32 KiB. A token is 8 heads of 256 B.
        const Bytes cell = KiB * 32 + Bytes(2 * 2048 + 3 * 256);
        const QPoint point = pointOf(view, [&](const Mark& mark) { return mark.subject.offset == cell; });
        QTest::mouseMove(view.viewport(), point);
        QTRY_COMPARE(outlinesIn(view, Ink::Accent), 2);

        QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, point);
        desk.press(Qt::Key_Right);
        desk.press(Qt::Key_Up);
        QCOMPARE(desk.selection().offset.value(), cell + Bytes(2048) - Bytes(256));
        QCOMPARE(outlinesIn(view, Ink::Text), 2);

        desk.typeFlags(" VLLM_KV_CACHE_LAYOUT=HND");
        QTRY_VERIFY(says(view.scene(), "HND: a head's tokens lie together"));
    }

    void stridesSwitchesGroupAndPagesThroughTokens() {
        Desk desk({"sample:hybrid"});
        desk.pressControl(Qt::Key_3);
        auto& view = desk.find<SceneView>("strides");
        for (int step = 0; step <= 16; ++step)
            desk.press(Qt::Key_Right);
        QVERIFY(says(view.scene(), "31"));
        QTest::mouseClick(view.viewport(), Qt::LeftButton, {},
                          pointOf(view, [](const Mark& mark) { return mark.text == "state"; }));
        QVERIFY(says(view.scene(), "ssm: 1 token × 8 heads"));
    }

    void sharingSelectsABufferAndGoesToIt() {
        Desk desk({"sample:ascend-pr3007"});
        desk.pressControl(Qt::Key_4);
        auto& view = desk.find<SceneView>("sharing");
        const QPoint point =
            pointOf(view, [](const Mark& mark) { return mark.ink == Ink::Duplicate && mark.subject.buffer; });
        QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, point);
        const BufferId first = desk.selection().buffer.value();
        QVERIFY(duplicateBuffers(desk.result().map).at(first.index));
        desk.press(Qt::Key_Down);
        QCOMPARE(desk.selection().buffer.value().index, first.index + 1);

        desk.press(Qt::Key_Return);
        QVERIFY(desk.find<SceneView>("map").isVisible());
    }

    void theSliderFillsThePoolAndThenSetsTheRequestLength() {
        Desk desk(denseWords);
        desk.pressControl(Qt::Key_5);
        auto& view = desk.find<CapacityView>();
        // 2,047 blocks of 16 tokens can be handed out.
        QVERIFY(says(view.scene(), "Room for 3 requests of 8,192 tokens"));
        auto& slider = desk.find<QSlider>("requestLength");
        slider.setSliderDown(true);
        slider.triggerAction(QSlider::SliderPageStepSub);
        QVERIFY(says(view.scene(), "Room for 7 requests of 4,096 tokens"));
        QCOMPARE(desk.result().map.pool().requestLength, 8192U);
        QCOMPARE(flawIn(view.scene()), std::string());
        slider.setSliderDown(false);
        QVERIFY(desk.flags().contains("--request-len 4096"));
        QTRY_COMPARE(desk.result().map.pool().requestLength, 4096U);

        const auto isFp8 = [](const Curve& curve) { return curve.label == "Keep the cache in fp8"; };
        QTRY_VERIFY(std::ranges::any_of(view.chart().curves, isFp8));
        QCOMPARE(std::ranges::find_if(view.chart().curves, isFp8)->points.back().y, 7.0);
    }

    void oneClickAppliesASuggestionAndComparesIt() {
        Desk desk({"sample:mla"});
        desk.press(Qt::Key_A, Qt::ControlModifier | Qt::ShiftModifier);
        QTRY_VERIFY(desk.window.findChild<QPushButton*>("apply") != nullptr);
        const QList<QLabel*> gains = desk.window.findChildren<QLabel*>("gain");
        const auto split = std::ranges::find_if(
            gains, [](const QLabel* gain) { return gain->text().startsWith("Holds 29 requests"); });
        QVERIFY(split != gains.end());
        Desk::click(*desk.window.findChildren<QPushButton*>("apply").at(split - gains.begin()));
        QVERIFY(desk.flags().endsWith("--decode-context-parallel-size 8"));
        QVERIFY(desk.find<SceneView>("compare").isVisible());
        // 4 GiB are 954 blocks of 64 tokens in 61 layers of 1,152 B; a request takes 256 of them, or 32 when split.
        QCOMPARE(requestsThatFit(desk.workspace.pinned()->map.pool()).value(), 953U / 256);
        QTRY_COMPARE(requestsThatFit(desk.result().map.pool()).value(), 953U / 32);

        QTRY_VERIFY(desk.find<QAbstractButton>("back").isEnabled());
        desk.press(Qt::Key_Left, Qt::AltModifier);
        QTRY_VERIFY(!desk.flags().contains("--decode-context-parallel-size"));

        desk.find<QLineEdit>("targetRequests").setText("100");
        QTRY_VERIFY(desk.find<QLabel>("outcome").text().contains("fewest that surely hold 100 requests"));
    }

    void aPinnedLayoutIsComparedExportedAndReopened() {
        Desk desk({"sample:ascend-pr3760"});
        desk.pressControl(Qt::Key_D);
        auto& view = desk.find<SceneView>("compare");
        QVERIFY(view.isVisible() && says(view.scene(), "edit a flag"));
        desk.typeFlags(" --strategy packed");
        QTRY_VERIFY(says(view.scene(), "tensor once and saves"));
        desk.workspace.editPins([&](Pins& pins) { pins.rename(desk.workspace.pinned(), "today"); });

        const QString path = desk.folder.filePath("both.json");
        desk.pressControl(Qt::Key_S);
        desk.answerFileDialog(path);
        QTRY_VERIFY(QFile::exists(path));
        desk.workspace.unpin();
        QVERIFY(!says(view.scene(), "tensor once and saves"));

        Desk later({path.toStdString()});
        later.find<QStackedWidget>("views").setCurrentWidget(&later.find<SceneView>("compare"));
        QVERIFY(says(later.find<SceneView>("compare").scene(), "tensor once and saves"));
        QCOMPARE(later.find<QComboBox>("baseline").currentText(), "today");
    }

    void aFaultIsComparedWithItsCure() {
        Desk desk({"sample:ascend-pr3404"});
        desk.pressControl(Qt::Key_D);
        auto& view = desk.find<CompareView>("compare");
        QVERIFY(says(view.scene(), "PR 3404 is pinned") && areaOf(view.scene(), Ink::Collision) > 0);
        desk.click("addCure");
        QTRY_VERIFY_WITH_TIMEOUT(view.reported(), 30'000);
        QVERIFY(corruptsBlocks(*view.reported()->before) && !corruptsBlocks(*view.reported()->after));
    }

    void bothMapsZoomAndPanTogether() {
        Desk desk(denseWords);
        desk.pressControl(Qt::Key_D);
        desk.typeFlags(" --kv-cache-dtype fp8");
        auto& view = desk.find<CompareView>("compare");
        QTRY_VERIFY(says(view.scene(), "block stride"));
        view.setFocus();
        desk.press(Qt::Key_Plus);
        QVERIFY((view.zoom() == ByteRange{MiB * 32, MiB * 96}));
        const QPoint onBar = pointOf(view, [](const Mark& mark) { return mark.ink == Ink::Key; });
        QTest::mousePress(view.viewport(), Qt::LeftButton, {}, onBar);
        QTest::mouseMove(view.viewport(), onBar - QPoint(60, 0));
        QTest::mouseRelease(view.viewport(), Qt::LeftButton, {}, onBar - QPoint(60, 0));
        QVERIFY(view.zoom()->begin > MiB * 32 && view.zoom()->size() == MiB * 64);
        desk.press(Qt::Key_0);
        QVERIFY(!view.zoom());
        QWheelEvent wheel(onBar, view.viewport()->mapToGlobal(onBar), {}, {0, 240}, {}, {}, Qt::NoScrollPhase, false);
        QApplication::sendEvent(view.viewport(), &wheel);
        QCOMPARE(view.zoom().value().size(), MiB * 50); // 128 MiB over 1.6 twice
        // Four blocks of K: 16 tokens of 8 heads of 128, in one byte.
        desk.press(Qt::Key_Return);
        QCOMPARE(view.zoom().value().size(), KiB * 64);
    }

    void otherCardsFillATableThatIsEditedSavedAndReopened() {
        Desk desk({"sample:Llama-3.1-8B", "--max-model-len", "8192"});
        desk.pressControl(Qt::Key_D);
        auto& view = desk.find<CompareView>("compare");
        desk.find<QAction>("cards").trigger();
        QTRY_VERIFY_WITH_TIMEOUT(says(view.scene(), "Holds the most"), 30'000);
        QCOMPARE(flawIn(view.scene()), std::string());
        const std::size_t count = desk.workspace.pins().count();
        const auto clickRow = [&](std::string_view name) {
            QTest::mouseClick(view.viewport(), Qt::LeftButton, {},
                              pointOf(view, [&](const Mark& mark) { return mark.text.starts_with(name); }));
        };
        view.setFocus();
        clickRow("L4 ");
        desk.press(Qt::Key_Delete);
        QCOMPARE(desk.workspace.pins().count(), count - 1);
        clickRow("L40S");
        desk.press(Qt::Key_F2);
        auto& dialog = desk.find<QInputDialog>();
        dialog.setTextValue("ours");
        dialog.accept();
        desk.focus();
        QCOMPARE(view.reported().value().lineup.size(), count - 1);
        const QString path = desk.write("table.json", saveComparison(view.reported().value()));

        desk.click("showMaps");
        QCOMPARE(view.reported().value().names.after, std::string("ours"));
        auto& baseline = desk.find<QComboBox>("baseline");
        emit baseline.activated(baseline.findText("ours"));
        QCOMPARE(view.reported().value().before->plan.accelerator, std::string("l40s"));
        QCOMPARE(view.reported().value().after->plan.accelerator, std::string("h100"));

        QCOMPARE(desk.workspace.pinsOfThisModel().size(), 1U);
        desk.workspace.open("sample:mla");
        QVERIFY(desk.workspace.pinsOfThisModel().empty());

        Desk later({path.toStdString()});
        QCOMPARE(later.find<CompareView>("compare").reported().value().lineup.size(), count - 1);
        QCOMPARE(later.find<QComboBox>("compared").currentText(), "ours");
    }

    void aDroppedTraceLeadsFromAMissToItsEvictionAndToBytes() {
        ReplayDesk desk;
        TimelineView& view = desk.view;
        QVERIFY(view.isVisible() && says(view.scene(), "17.5% hits"));
        desk.pressControl(Qt::Key_F);
        auto& table = desk.find<RequestsTable>();
        QCOMPARE(table.model()->rowCount(), 6);
        QVERIFY(table.text().contains("#5\tline 6\t320\t\tRejected"));
        desk.type("evicted");
        QCOMPARE(table.model()->rowCount(), 1);
        table.setFocus();
        table.selectRow(0);
        QCOMPARE(desk.selection().request.value(), 4U);
        QCOMPARE(view.playhead().step(), desk.replay().requests[4].firstStep);
        QVERIFY(says(view.scene(), "Hit 16") && says(view.scene(), "Evicted 160") &&
                says(view.scene(), "Never seen 16"));

        clickWords(view, "Its prefix was evicted");
        QCOMPARE(desk.selection().request.value(), 3U);
        QCOMPARE(view.playhead().step(), desk.replay().requests[3].firstStep);
        desk.awaitPool();
        QVERIFY(says(view.scene(), "Held 15") && says(view.scene(), "Cached but free 16"));

        desk.pressControl(Qt::Key_J);
        const Rect cell = view.grid().boxOf(5);
        view.reveal(cell.inset(0, -120));
        QTest::mouseClick(view.viewport(), Qt::LeftButton, {},
                          QPointF(cell.x + 4, cell.y + 4 - view.verticalScrollBar()->value()).toPoint());
        QVERIFY(says(view.scene(), "Block 5 at step") && says(view.scene(), "Held by"));
        clickWords(view, "Its bytes in the Map");
        QVERIFY(desk.find<SceneView>("map").isVisible());
        QCOMPARE(desk.selection().block.value(), 5U);
    }

    void theCursorPlaysAndScrubs() {
        ReplayDesk desk;
        TimelineView& view = desk.view;
        const Count last = desk.replay().steps - 1;
        desk.press(Qt::Key_Home);
        desk.awaitPool();
        QVERIFY(says(view.scene(), "Held 10") && says(view.scene(), "Empty 21"));
        desk.press(Qt::Key_Right);
        QCOMPARE(view.playhead().step(), 1U);
        const Rect box = view.axis().box;
        QTest::mousePress(view.viewport(), Qt::LeftButton, {}, QPointF(box.x + 1, box.y + 5).toPoint());
        QCOMPARE(view.playhead().step(), 0U);
        QTest::mouseMove(view.viewport(), QPointF(box.right() + 4, box.y + 5).toPoint());
        QTest::mouseRelease(view.viewport(), Qt::LeftButton);
        QCOMPARE(view.playhead().step(), last);
        desk.press(Qt::Key_Left);
        desk.press(Qt::Key_Space);
        QCOMPARE(desk.find<QPushButton>("play").text(), "Pause");
        QTRY_VERIFY(!view.playhead().isPlaying());
        QCOMPARE(view.playhead().step(), last);
    }

    void theCurveAndThePoolAreInSightAt720() {
        ReplayDesk desk;
        desk.window.resize(1280, 720);
        desk.awaitPool();
        QApplication::processEvents();
        for (const std::string_view start : {"Target 90%", "At step"}) {
            pointOf(desk.view, [&](const Mark& mark) { return mark.text.starts_with(start); });
            QCOMPARE(desk.view.verticalScrollBar()->value(), 0);
        }
    }

    void aReplayFollowsEditsAndSaysWhatStopsIt() {
        ReplayDesk desk;
        desk.typeFlags(" --kv-cache-dtype fp8");
        QVERIFY(!desk.replayer.isCurrent());
        desk.settle();
        // With twice the blocks nothing is evicted, so #4 hits the 11 blocks of #1.
        QCOMPARE(desk.replay().hitTokens, 160U + 176U);

        desk.set("concurrency", "none");
        QVERIFY(says(desk.view.scene(), "--concurrency"));
        desk.drop(desk.write("bad.jsonl", traceLine(1, 2) + "{\"input_length\": oops\n"));
        desk.settle();
        QVERIFY(says(desk.view.scene(), "line 2"));
        desk.workspace.setWorkload(WorkloadSettings{.conversations = 200'000});
        QTest::qWait(200);
        desk.click("stopReplay");
        QVERIFY(!desk.replayer.isBusy() && says(desk.view.scene(), "cancelled"));

        // Work that is replaced never shows.
        desk.click("stopReplay");
        QTest::qWait(200);
        desk.workspace.setWorkload(WorkloadSettings{.conversations = 2, .turns = "1"});
        desk.settle();
        QCOMPARE(desk.replay().requests.size(), 2U);
        desk.workspace.setEngine("sglang");
        desk.settle();
        QVERIFY(!desk.replayer.shown() && says(desk.view.scene(), "SGLang"));
    }

    void adviceCompareAndExportGoByTheWorkload() {
        ReplayDesk desk;
        const QString path = desk.folder.filePath("replay.json");
        desk.pressControl(Qt::Key_S);
        desk.answerFileDialog(path);
        desk.press(Qt::Key_A, Qt::ControlModifier | Qt::ShiftModifier);
        Adviser& adviser = Adviser::of(desk.workspace);
        QTRY_VERIFY_WITH_TIMEOUT(adviser.adviceForWorkload() != nullptr, 60'000);
        QVERIFY(adviser.adviceForWorkload()->result->replay);
        desk.pressControl(Qt::Key_D);
        desk.typeFlags(" --kv-cache-dtype fp8");
        QTRY_VERIFY(says(desk.find<SceneView>("compare").scene(), "33.3%"));

        // The saved replay is shown without its trace, but for the pool.
        QVERIFY(QFile::remove(desk.trace));
        Desk later({path.toStdString()});
        auto& view = later.find<TimelineView>();
        QVERIFY(view.isVisible());
        QTRY_VERIFY(says(view.scene(), "17.5% hits") && says(view.scene(), "The pool is not shown"));
    }

    void aSampleWithAWorkloadOpensOnTheTimeline() {
        Desk desk(smallWords);
        int opened = 0;
        for (const Sample& sample : allSamples()) {
            if (!sample.workload)
                continue;
            desk.pressControl(Qt::Key_1);
            desk.workspace.open(std::string(samplePrefix) + sample.name);
            opened += desk.find<TimelineView>().isVisible() && desk.workspace.workload() == sample.workload ? 1 : 0;
        }
        QCOMPARE(opened, 2);
        desk.workspace.open("sample:dense");
        QVERIFY(!desk.workspace.workload() && desk.find<SceneView>("map").isVisible());
    }

    void aServerIsWatchedThroughASilenceAndARestart() {
        const std::string page = readFile(KVATLAS_SOURCE_DIR "/tests/source/servers/vllm/metrics.txt");
        MockServer server(page);
        Desk desk(smallWords);
        desk.pressControl(Qt::Key_8);
        auto& view = desk.find<TimelineView>();
        desk.click("watchServer");
        desk.type("no address");
        desk.press(Qt::Key_Return);
        QVERIFY(says(view.scene(), "cannot be watched"));
        desk.find<QLineEdit>("serverAddress").setText(QString::fromStdString(server.address()));
        desk.click("watch");
        QTRY_VERIFY(says(view.scene(), "1,500 of 6,000 blocks"));
        server.setPage(std::nullopt);
        QTRY_VERIFY(says(view.scene(), "gives no answer") && says(view.scene(), "No answer"));
        server.setPage(scan::replaced(scan::replaced(page, "2e+06", "20.0"), "800000.0", "10.0"));
        QTRY_VERIFY(says(view.scene(), "Restarts") && says(view.scene(), "10 of 20 tokens"));
        QCOMPARE(view.grid().cells(), 0U);
        desk.click("watch");
        QVERIFY(says(view.scene(), "Stopped watching"));
    }

    void theMetricsOfEachEngineCanBePolled() {
        const auto poll = [](const std::string& path) {
            const MockServer server(readFile(path));
            return pollServer(serverAddressOf(server.address()).value()).total;
        };
        QVERIFY(poll(KVATLAS_SOURCE_DIR "/tests/source/servers/sglang/metrics.txt").usage > 0.0);
        QVERIFY(poll(KVATLAS_SOURCE_DIR "/tests/source/servers/vllm-older/metrics.txt").usage > 0.0);
        if (!QFile::exists(KVATLAS_SHARED_DIR "/reference/server"))
            QSKIP("KVATLAS_SHARED_DIR has no pages of real servers");
        const SchedulerUse real = poll(KVATLAS_SHARED_DIR "/reference/server/smollm2/metrics.txt");
        QCOMPARE(real.capacity.value(), 41U);
        QCOMPARE(real.hitTokens.value(), 960U);
    }
};

QTEST_MAIN(TestLayoutViews)
#include "tst_layout_views.moc"
