#include "base/scan.h"
#include "document/document.h"
#include "source/samples.h"
#include "support/desk.h"
#include "support/mock_server.h"
#include "support/scene_points.h"
#include "support/scenes.h"
#include "ui/adviser.h"
#include "ui/timeline/replayer.h"
#include "ui/timeline/requests_table.h"
#include "ui/timeline/timeline_view.h"

#include <QPushButton>
#include <QScrollBar>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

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

class TestTimeline : public QObject {
    Q_OBJECT

private slots:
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

QTEST_MAIN(TestTimeline)
#include "tst_timeline.moc"
