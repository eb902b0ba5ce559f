#include "support/desk.h"
#include "support/scenes.h"
#include "ui/panels/inspector.h"
#include "ui/panels/table_model.h"
#include "ui/views/map_view.h"
#include "ui/views/overview_view.h"

#include <QAbstractItemModelTester>
#include <QClipboard>
#include <QComboBox>
#include <QMenu>
#include <QScrollBar>
#include <QToolTip>
#include <QTreeView>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

struct MapDesk : Desk {
    using Desk::Desk;
    MapView& map = find<MapView>();

    void rest() { QTRY_VERIFY(!map.isMoving()); }
    /// Where that byte is on the first lane of the map.
    QPoint pointAt(Bytes offset) {
        rest();
        const ByteAxis axis = std::ranges::find_if(map.body().tracks, &Track::lane)->axis;
        return QPointF(axis.xOf(offset), map.bodyTop() + axis.box.bottom() - 4).toPoint();
    }
    void wheel(QPoint at, int notches, Qt::KeyboardModifiers modifiers = {}) {
        QWheelEvent event(at, map.viewport()->mapToGlobal(at), {}, {0, 120 * notches}, {}, modifiers, Qt::NoScrollPhase,
                          false);
        QApplication::sendEvent(map.viewport(), &event);
        QApplication::processEvents();
    }
    void goTo(const QString& text) {
        pressControl(Qt::Key_G);
        type(text);
        press(Qt::Key_Return);
    }
    QTreeView& showTable(const QString& title) {
        auto& picker = find<QComboBox>("tablePicker");
        auto& table = find<QTreeView>(title.toLower() + "Table");
        if (!picker.isVisible())
            click("tablesSwitch");
        picker.setCurrentText(title);
        QApplication::processEvents();
        return table;
    }
    QString inspected() { return find<Inspector>().toPlainText(); }
};

/// Clicks the end of the first label that says just that.
void clickOn(SceneView& view, std::string_view text) {
    const std::vector<Mark>& marks = view.scene().marks();
    const auto mark = std::ranges::find(marks, text, &Mark::text);
    QVERIFY2(mark != marks.end(), std::string(text).c_str());
    const Rect box = mark->box;
    view.reveal(box);
    QTest::mouseClick(view.viewport(), Qt::LeftButton, {},
                      QPointF(box.right() - 4, box.y + box.height / 2 - view.verticalScrollBar()->value()).toPoint());
    QApplication::processEvents();
}

int selectedRow(const QTreeView& table) {
    return table.selectionModel()->selectedRows().value(0).row();
}

} // namespace

class TestExploring : public QObject {
    Q_OBJECT

private slots:
    void theMapZoomsAboutThePointerAndPans() {
        MapDesk desk(denseWords);
        MapView& map = desk.map;
        desk.pressControl(Qt::Key_2);
        const ByteRange whole{Bytes(), MiB * 128};
        QVERIFY(map.visibleBytes() == whole);
        const QPoint at = desk.pointAt(MiB * 32);
        desk.wheel(at, 4);
        const ByteRange zoomed = map.visibleBytes();
        QVERIFY(zoomed.size() < MiB * 32);
        QVERIFY((desk.pointAt(MiB * 32) - at).manhattanLength() <= 4);

        QTest::mousePress(map.viewport(), Qt::LeftButton, {}, at);
        QTest::mouseMove(map.viewport(), at + QPoint(100, 0));
        QTest::mouseRelease(map.viewport(), Qt::LeftButton, {}, at + QPoint(100, 0));
        QVERIFY(std::abs(desk.pointAt(MiB * 32).x() - at.x() - 100) <= 4);
        QVERIFY(desk.selection().isEmpty());

        const Rect minimap = map.head().minimap.box;
        QTest::mouseClick(map.viewport(), Qt::LeftButton, {}, QPointF(minimap.right() - 2, minimap.y + 4).toPoint());
        QVERIFY((map.visibleBytes() == ByteRange{whole.end - zoomed.size(), whole.end}));
        desk.wheel(at, 100);
        QCOMPARE(map.visibleBytes().size(), Bytes(32));
        desk.rest();
        QVERIFY(says(map.scene(), "head ") && says(map.scene(), "32 B in view"));
        clickOn(map, "Fit (0)");
        QVERIFY(map.visibleBytes() == whole);
        desk.press(Qt::Key_Plus);
        QVERIFY((map.visibleBytes() == ByteRange{MiB * 32, MiB * 96}));
        desk.press(Qt::Key_0);
        QVERIFY(map.visibleBytes() == whole);
    }

    void draggingMeasuresARange() {
        MapDesk desk(denseWords);
        MapView& map = desk.map;
        desk.pressControl(Qt::Key_2);
        const auto drag = [&](QPoint from, QPoint to, Qt::KeyboardModifiers modifiers) {
            QTest::mousePress(map.viewport(), Qt::LeftButton, modifiers, from);
            QTest::mouseMove(map.viewport(), to);
            QTest::mouseRelease(map.viewport(), Qt::LeftButton, modifiers, to);
        };
        // V is the second half of 128 MiB, in blocks of 16 tokens of 8 heads of 256 B.
        const Rect ruler = map.head().ruler.box;
        const int y = static_cast<int>(ruler.y) + 8;
        drag({static_cast<int>(ruler.right()) - 2, y}, {desk.pointAt(MiB * 64).x() + 2, y}, {});
        QVERIFY((map.measured().value().range == ByteRange{MiB * 64, MiB * 128}));
        QVERIFY(says(map.scene(), "64 MiB, 2,048 blocks of 32 KiB") && says(map.scene(), "Start 67,108,864 B"));
        QVERIFY(!map.zoom());
        desk.press(Qt::Key_Return);
        QVERIFY(map.visibleBytes().contains(MiB * 64) && !map.visibleBytes().contains(MiB * 48));

        map.setZoom(ByteRange{Bytes(), KiB * 256});
        drag(desk.pointAt(KiB * 32) + QPoint(2, 0), desk.pointAt(KiB * 128) - QPoint(2, 0), Qt::ShiftModifier);
        QVERIFY(says(map.scene(), "96 KiB, 3 blocks of 32 KiB"));
        desk.workspace.select({.block = 2});
        desk.press(Qt::Key_Escape);
        QVERIFY(!map.measured() && desk.selection().block);
    }

    void theContextMenuCopiesAndZooms() {
        MapDesk desk(denseWords);
        MapView& map = desk.map;
        desk.pressControl(Qt::Key_2);
        const auto choose = [&](Bytes at, const QString& title) {
            const QPoint point = desk.pointAt(at);
            QContextMenuEvent event(QContextMenuEvent::Mouse, point, map.viewport()->mapToGlobal(point));
            QApplication::sendEvent(map.viewport(), &event);
            const std::unique_ptr<QMenu> menu(map.findChild<QMenu*>());
            const QList<QAction*> actions = menu->actions();
            const auto action =
                std::ranges::find_if(actions, [&](QAction* each) { return each->text().startsWith(title); });
            QVERIFY(action != actions.end() && (*action)->isEnabled());
            (*action)->trigger();
        };
        choose(MiB * 32, "Copy the offset");
        const Bytes copied(QApplication::clipboard()->text().toULongLong());
        QVERIFY(copied > MiB * 31 && copied < MiB * 33);
        choose(MiB * 32, "Zoom to this");
        QVERIFY(map.visibleBytes().contains(copied) && map.visibleBytes().size() < MiB);
        choose(copied, "Fit");
        QVERIFY(!map.zoom());

        const std::vector<Mark>& marks = map.body().scene.marks();
        const Rect legend = std::ranges::find(marks, "V", &Mark::text)->box;
        QTest::mouseMove(map.viewport(), QPointF(legend.x + 2, map.bodyTop() + legend.y + 8).toPoint());
        QTRY_VERIFY(QToolTip::text().contains("The values of each token"));
    }

    void unfoldedRowsScrollUnderTheRuler() {
        MapDesk desk(denseWords);
        desk.pressControl(Qt::Key_2);
        clickOn(desk.map, "Buffer 0  ×32");
        QVERIFY(says(desk.map.scene(), "Buffer 1") && !says(desk.map.scene(), "Buffer 31"));
        desk.wheel(desk.pointAt(MiB), -100, Qt::ShiftModifier);
        QVERIFY(says(desk.map.scene(), "Buffer 31") && !desk.map.zoom());
        desk.workspace.select({.buffer = BufferId{3}});
        const Rect row = desk.map.body().selectedRow.value();
        QVERIFY(desk.map.bodyTop() + row.y >= desk.map.head().scene.height());
        QVERIFY(desk.map.bodyTop() + row.bottom() <= desk.map.viewport()->height());
    }

    void oneSelectionLinksTheMapInspectorAndTables() {
        MapDesk desk(denseWords);
        const QTreeView& buffers = desk.showTable("Buffers");
        desk.pressControl(Qt::Key_2);
        // V is the second half, in blocks of 32 KiB.
        const Bytes block100 = MiB * 64 + KiB * 32 * 100 + KiB * 16;
        QTest::mouseDClick(desk.map.viewport(), Qt::LeftButton, {}, desk.pointAt(block100));
        desk.wheel(desk.pointAt(desk.map.visibleBytes().begin + KiB * 48), -5);
        QTest::mouseMove(desk.map.viewport(), desk.pointAt(block100));
        QTRY_VERIFY2(QToolTip::text().contains("Layer 0, V") && QToolTip::text().contains("Block: 100"),
                     qPrintable(QToolTip::text()));
        QTest::mouseClick(desk.map.viewport(), Qt::LeftButton, {}, desk.pointAt(block100));
        desk.press(Qt::Key_Right);
        QCOMPARE(desk.selection().block.value(), 101U);
        QVERIFY(desk.inspected().contains("Layer 0, V"));
        QCOMPARE(selectedRow(buffers), 0);

        desk.press(Qt::Key_Space);
        desk.press(Qt::Key_Down);
        QCOMPARE(selectedRow(buffers), 1);
        desk.typeFlags(" --kv-cache-dtype=fp8");
        QCOMPARE(desk.selection().buffer.value().index, 1U);
        desk.press(Qt::Key_Escape);
        QVERIFY(desk.selection().isEmpty());
    }

    void goingToABlockShowsItsKAndItsV() {
        MapDesk desk(denseWords);
        desk.goTo("2048");
        QVERIFY2(desk.error().contains("2,048 blocks"), qPrintable(desk.error()));
        desk.pressControl(Qt::Key_A);
        desk.goTo("1,000");
        QVERIFY(desk.error().isEmpty() && desk.map.hasFocus());
        const Bytes key = KiB * 32 * 1000;
        QVERIFY(desk.map.visibleBytes().contains(key) && desk.map.visibleBytes().contains(MiB * 64 + key));
        QVERIFY(desk.inspected().startsWith("Block 1,000"));
        desk.press(Qt::Key_Right);
        desk.press(Qt::Key_Down);
        desk.press(Qt::Key_Return);
        QCOMPARE(desk.selection().offset.value(), key + KiB * 32);
        QCOMPARE(desk.map.visibleBytes().size(), KiB * 96);
    }

    void theOverviewLeadsToTheCauseOfRunningOutOfMemory() {
        MapDesk desk({"sample:ascend-pr3007"});
        auto& overview = desk.find<OverviewView>();
        QVERIFY(overview.accessibleDescription().startsWith("Does not start"));
        clickOn(overview, "Show in the map ›");
        QCOMPARE(desk.result().review.findings.at(desk.selection().finding.value()).rule, "duplicate-allocation");
        QVERIFY(desk.map.isVisible() && says(desk.map.scene(), "4.0× plan"));
    }

    void theOverviewAppliesItsFirstChange() {
        MapDesk desk({"sample:mla"});
        auto& overview = desk.find<OverviewView>();
        QVERIFY(says(overview.scene(), "Copies of other ranks"));
        QTRY_VERIFY_WITH_TIMEOUT(overview.figure().applyBox.width > 0, 30'000);
        clickOn(overview, "Apply");
        QVERIFY(desk.flags().endsWith("--decode-context-parallel-size 8") && desk.workspace.pinned());
        QCOMPARE(desk.result().map.pool().groups.front().copies, 1U);

        const QString applied = desk.flags();
        desk.choose("Back");
        QVERIFY(desk.flags() != applied && overview.isVisible());
        QTRY_VERIFY_WITH_TIMEOUT(overview.canApply(), 30'000);
        desk.pressControl(Qt::Key_Return);
        QCOMPARE(desk.flags(), applied);
    }

    void theMapLeadsToTheFirstCollidingBytes() {
        MapDesk desk({"sample:ascend-pr3404"});
        desk.pressControl(Qt::Key_2);
        clickOn(desk.map, "Zoom to it ›");
        // K has 160 KiB for each id and state 320 KiB, so K's block 2 starts on state's block 1.
        QVERIFY(desk.map.visibleBytes().contains(KiB * 320) && desk.map.visibleBytes().size() < MiB);
        desk.pressControl(Qt::Key_I);
        desk.press(Qt::Key_Tab);
        desk.press(Qt::Key_Return);
        QCOMPARE(desk.selection().offset.value(), KiB * 320);
        QVERIFY(desk.inspected().contains("collides") && desk.inspected().contains("Kernel block"));
    }

    void activatingARowZoomsToItsBytes() {
        MapDesk desk({"sample:hybrid"});
        const std::vector<Finding> findings = desk.result().review.findings;
        const auto padding = std::ranges::find(findings, "page-padding", &Finding::rule);
        QTreeView& table = desk.showTable("Findings");
        const QPoint row =
            table.visualRect(table.model()->index(static_cast<int>(padding - findings.begin()), 2)).center();
        QTest::mouseClick(table.viewport(), Qt::LeftButton, {}, row);
        QVERIFY(desk.inspected().contains(QString::fromStdString(padding->message)));
        QTest::keyClick(&table, Qt::Key_Return);
        QVERIFY(desk.map.isVisible() && desk.map.visibleBytes().contains(padding->focus->bytes.begin));
        QVERIFY(desk.map.visibleBytes().size() < MiB * 2);
        desk.press(Qt::Key_F8);
        QCOMPARE(desk.selection().finding.value(), (padding - findings.begin() + 1U) % findings.size());
    }

    void backAndForwardWalkZoomsViewsEditsAndSources() {
        MapDesk desk(denseWords);
        const auto step = [&](int key) { desk.press(key, Qt::AltModifier); };
        const QString first = desk.flags();
        QVERIFY(!desk.find<QAbstractButton>("back").isEnabled());
        desk.pressControl(Qt::Key_2);
        desk.wheel(desk.pointAt(MiB * 32), 4);
        const ByteRange zoomed = desk.map.visibleBytes();
        desk.typeFlags(" --kv-cache-dtype fp8");
        QApplication::processEvents();
        desk.workspace.open("sample:mla");
        desk.typeFlags(" --nonsense");
        step(Qt::Key_Left);
        QVERIFY(!desk.workspace.isStale() && !desk.flags().contains("nonsense"));
        step(Qt::Key_Left);
        QCOMPARE(desk.result().map.pool().numBlocks, 4096U);
        QCOMPARE(desk.find<QLabel>("title").text(), "Llama-3.1-8B");
        step(Qt::Key_Left);
        QCOMPARE(desk.flags(), first);
        QVERIFY(desk.map.visibleBytes() == zoomed);
        step(Qt::Key_Left);
        QVERIFY(desk.map.isVisible() && !desk.map.zoom());
        desk.click("back");
        QVERIFY(!desk.map.isVisible() && !desk.find<QAbstractButton>("back").isEnabled());
        step(Qt::Key_Right);
        step(Qt::Key_Right);
        QVERIFY(desk.map.isVisible() && desk.map.visibleBytes() == zoomed);
        desk.pressControl(Qt::Key_1);
        QVERIFY(!desk.find<QAbstractButton>("forward").isEnabled());
    }

    void everyTableKeepsTheModelContract() {
        MapDesk desk(denseWords);
        desk.workspace.pin();
        for (QAbstractItemModel* model : desk.window.findChildren<TableModel*>())
            new QAbstractItemModelTester(model, QAbstractItemModelTester::FailureReportingMode::QtTest, model);
        for (const char* title : {"Findings", "Bytes", "Buffers", "Tensors", "Groups", "Changes"}) {
            const QTreeView& table = desk.showTable(title);
            const QAbstractItemModelTester sorted(table.model());
            desk.workspace.openArguments({"sample:mla", "--available-gib", "0"});
            desk.showTable(title);
            desk.workspace.open("sample:ascend-pr3404-connector");
            desk.showTable(title);
            QVERIFY2(table.isVisible() && table.model()->rowCount() > 0, title);
        }
    }

    void tablesSortFilterAndCopy() {
        MapDesk desk({"sample:ascend-pr3760"});
        QTreeView& buffers = desk.showTable("Buffers");
        // K and V each have half of what state has.
        buffers.sortByColumn(1, Qt::AscendingOrder);
        QCOMPARE(buffers.model()->index(0, 1).data(TableModel::shareRole).toDouble(), 0.5);
        buffers.sortByColumn(0, Qt::DescendingOrder);
        QCOMPARE(buffers.model()->index(0, 0).data().toString(), "35");
        desk.pressControl(Qt::Key_F);
        desk.type("LAYER 47");
        QCOMPARE(buffers.model()->rowCount(), 2);
        buffers.setFocus();
        desk.pressControl(Qt::Key_C);
        const QStringList lines = QApplication::clipboard()->text().trimmed().split('\n');
        QCOMPARE(lines.size(), 3);
        QVERIFY(lines[0].startsWith("Buffer\tSize") && lines[1].endsWith("\tV\tlayer 47"));
    }

    void everyViewAndTheCommandLineCanBeCopied() {
        MapDesk desk(denseWords);
        for (const int key : {Qt::Key_1, Qt::Key_2, Qt::Key_3, Qt::Key_4, Qt::Key_5, Qt::Key_6, Qt::Key_7}) {
            QApplication::clipboard()->clear();
            desk.pressControl(key);
            desk.pressControl(Qt::Key_C);
            const auto* view = qobject_cast<SceneView*>(desk.window.focusWidget());
            QVERIFY(view != nullptr && view->isVisible());
            QCOMPARE(QApplication::clipboard()->image().width(), 2 * view->viewport()->width());
        }
        desk.press(Qt::Key_C, Qt::ControlModifier | Qt::ShiftModifier);
        QVERIFY(
            QApplication::clipboard()->text().startsWith("kvatlas inspect sample:Llama-3.1-8B --max-model-len 8192"));
    }
};

QTEST_MAIN(TestExploring)
#include "tst_exploring.moc"
