#include "source/samples.h"
#include "support/desk.h"
#include "ui/widgets/icons.h"

#include <QClipboard>
#include <QComboBox>
#include <QDockWidget>
#include <QMenu>
#include <QScrollArea>
#include <QScrollBar>
#include <QTabBar>
#include <QTextBrowser>
#include <QTreeView>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

struct FrameDesk : Desk {
    explicit FrameDesk(const std::vector<std::string>& words, QSettings* settings = nullptr) : Desk(words, settings) {
        window.resize(1280, 720);
        QApplication::processEvents();
    }

    Workspace& front() { return window.page().workspace(); }
    [[nodiscard]] Count blocks() { return front().result()->map.pool().numBlocks; }
    QString openPanes() {
        QStringList names;
        for (const QDockWidget* dock : window.page().findChildren<QDockWidget*>()) {
            if (dock->isVisible())
                names += dock->widget()->objectName();
        }
        names.sort();
        return names.join(' ');
    }
    /// Opens the context menu there, and chooses that entry.
    void chooseAt(QWidget& widget, QPoint at, const QString& entry) {
        QContextMenuEvent event(QContextMenuEvent::Mouse, at, widget.mapToGlobal(at));
        QApplication::sendEvent(&widget, &event);
        auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
        QVERIFY(menu != nullptr);
        const QList<QAction*> actions = menu->actions();
        const auto found = std::ranges::find(actions, entry, &QAction::text);
        QVERIFY2(found != actions.end() && (*found)->isEnabled(), qPrintable(entry));
        menu->close();
        (*found)->trigger();
        focus();
    }
    void chooseOnRow(QTreeView& table, int row, const QString& entry) {
        chooseAt(*table.viewport(), table.visualRect(table.model()->index(row, 0)).center(), entry);
    }
};

} // namespace

class TestFrame : public QObject {
    Q_OBJECT

private slots:
    void stridesAndSharingLieUnderTheMapsTab() {
        FrameDesk desk(denseWords);
        const auto& tabs = desk.find<QTabBar>("viewTabs");
        QCOMPARE(tabs.count(), 6);
        QVERIFY(!desk.find<QWidget>("sharingSwitch").isVisible());
        desk.pressControl(Qt::Key_3);
        QVERIFY(desk.find<QWidget>("strides").isVisible() && tabs.tabText(tabs.currentIndex()) == "Map");
        desk.click("sharingSwitch");
        QVERIFY(desk.find<QWidget>("sharing").isVisible());
        desk.click("mapSwitch");
        QVERIFY(desk.find<QWidget>("map").isVisible());
    }

    void theTableFollowsTheViewButNotItsOwnLinks() {
        FrameDesk desk({"sample:ascend-pr3404"});
        auto& findings = desk.find<QTreeView>("findingsTable");
        desk.pressControl(Qt::Key_J);
        desk.pressControl(Qt::Key_3);
        QVERIFY(desk.find<QWidget>("tensorsTable").isVisible());
        desk.pressControl(Qt::Key_1);
        QVERIFY(findings.isVisible());
        desk.chooseOnRow(findings, 0, "Show in the map");
        QVERIFY(desk.find<QWidget>("map").isVisible() && findings.isVisible());
        desk.chooseOnRow(findings, 0, "Copy the finding");
        QVERIFY(QApplication::clipboard()->text().startsWith("Blocks overwrite each other"));
    }

    void aReplaysFindingsLeadToTheTimelineAndGoWithAnEdit() {
        FrameDesk desk({"sample:cliff"});
        desk.pressControl(Qt::Key_1);
        desk.click("findingCount");
        auto& findings = desk.find<QTreeView>("findingsTable");
        const auto evicted = [&] {
            return findings.model()->match(findings.model()->index(0, 3), Qt::DisplayRole, "evicted", 1,
                                           Qt::MatchContains);
        };
        QTRY_VERIFY_WITH_TIMEOUT(!evicted().empty(), 120'000);
        desk.chooseOnRow(findings, evicted().front().row(), "Show in the timeline");
        QVERIFY(desk.find<QWidget>("timeline").isVisible());
        desk.pressControl(Qt::Key_1);
        desk.workspace.setFlags(desk.workspace.flags() + " --kv-cache-dtype fp8");
        QVERIFY(evicted().empty());
    }

    void panesMakeWayAndComeBack() {
        FrameDesk desk(denseWords);
        QCOMPARE(desk.openPanes(), "advice inspector");
        desk.pressControl(Qt::Key_K);
        QCOMPARE(desk.openPanes(), "controls");
        desk.pressControl(Qt::Key_K);
        QCOMPARE(desk.openPanes(), "advice inspector");
        desk.click("controlsSwitch");
        desk.find<QDockWidget>("controlsDock").setFloating(true);
        QTRY_COMPARE(desk.openPanes(), "advice controls inspector");
        desk.choose("Reset layout");
        desk.find<QDockWidget>("adviceDock").findChild<QAbstractButton*>("closePane")->click();
        QVERIFY(!desk.find<QAbstractButton>("adviceSwitch").isChecked());
        desk.click("controlsSwitch");
        QCOMPARE(desk.openPanes(), "controls inspector");
    }

    void aFloatingPaneStaysWithItsTabAndIsRememberedUntilAReset() {
        const QTemporaryDir home;
        QSettings settings(home.filePath("window.ini"), QSettings::IniFormat);
        FrameDesk first(denseWords, &settings);
        auto& inspector = first.find<QDockWidget>("inspectorDock");
        inspector.findChild<QAbstractButton*>("floatPane")->click();
        first.click("adviceSwitch");
        first.choose("New tab");
        QVERIFY(inspector.isFloating() && !inspector.isVisible());
        first.choose("Close the tab");
        QVERIFY(inspector.isVisible());
        first.window.close();

        FrameDesk second(denseWords, &settings);
        QCOMPARE(second.openPanes(), "inspector");
        QVERIFY(second.find<QDockWidget>("inspectorDock").isFloating());
        second.choose("Reset layout");
        QCOMPARE(second.openPanes(), "advice inspector");
        QVERIFY(!second.find<QDockWidget>("inspectorDock").isFloating());
    }

    void eachTabHasItsOwnFlagsSelectionAndHistory() {
        FrameDesk desk(denseWords);
        auto& tabs = desk.find<QTabBar>("sourceTabs");
        desk.workspace.select({.buffer = BufferId{3}});
        desk.choose("Duplicate the tab");
        QCOMPARE(tabs.tabText(1), "Llama-3.1-8B (2)");
        desk.typeFlags(" --kv-cache-dtype fp8");
        desk.front().select({});
        QCOMPARE(desk.blocks(), 4096U);
        desk.choose("Next tab");
        QCOMPARE(desk.blocks(), 2048U);
        QVERIFY(desk.selection().buffer && !desk.find<QAbstractButton>("back").isEnabled());
        desk.choose("Switch light and dark");

        desk.chooseAt(tabs, tabs.tabRect(1).center(), "Compare with the tab in front");
        QVERIFY(desk.find<QWidget>("compare").isVisible());
        QCOMPARE(desk.workspace.pinned()->map.pool().numBlocks, 4096U);
        desk.choose("Close the tab");
        QVERIFY(desk.blocks() == 4096U && desk.front().theme().dark);
        desk.choose("Close the tab");
        QVERIFY(tabs.count() == 1 && desk.find<QWidget>("startPage").isVisible());
    }

    void aTabBehindDoesNotLoseItsMeasurementUnasked() {
        FrameDesk desk(smallWords);
        desk.workspace.showAllocation(desk.result());
        desk.choose("New tab");
        desk.answering("Cancel", [&] { desk.window.close(); });
        QVERIFY(desk.window.isVisible() && &desk.front() == &desk.workspace);
        desk.answering("Cancel", [&] { desk.choose("Close the tab"); });
        QCOMPARE(desk.find<QTabBar>("sourceTabs").count(), 2);
        desk.answering("Drop", [&] { desk.choose("Close the tab"); });
        QCOMPARE(desk.find<QTabBar>("sourceTabs").count(), 1);
    }

    void savingTwoOtherLayoutsDoesNotCountForAMeasurement() {
        FrameDesk desk(smallWords);
        desk.workspace.pin();
        desk.typeFlags(" --kv-cache-dtype fp8");
        const Pins::Layout second = desk.workspace.result();
        desk.workspace.editPins([&](Pins& pins) { pins.addPresent(second); });
        desk.workspace.showAllocation(desk.result());
        desk.workspace.editPins([&](Pins& pins) { pins.pick(second, desk.workspace.result()); });
        desk.pressControl(Qt::Key_7);
        desk.choose("Save");
        desk.answerFileDialog(desk.folder.filePath("pair.json"));
        QVERIFY(QFile::exists(desk.folder.filePath("pair.json")) && desk.workspace.unsavedMeasurement());
    }

    void filesDroppedTogetherTakeATabEach() {
        FrameDesk desk({});
        QMimeData data;
        data.setUrls({QUrl::fromLocalFile(KVATLAS_SOURCE_DIR "/samples/models/Llama-3.1-8B.json"),
                      QUrl::fromLocalFile(KVATLAS_SOURCE_DIR "/samples/models/DeepSeek-V3.json")});
        desk.startDrop(data);
        const auto& tabs = desk.find<QTabBar>("sourceTabs");
        QCOMPARE(tabs.count(), 2);
        QTRY_VERIFY(tabs.tabText(0) == "Llama-3.1-8B" && tabs.tabText(1) == "DeepSeek-V3");
    }

    void recentReopensACommandAndKeepsNoSecret() {
        const QTemporaryDir home;
        QSettings settings(home.filePath("window.ini"), QSettings::IniFormat);
        FrameDesk first({}, &settings);
        QApplication::clipboard()->setText("HF_TOKEN=sesame1 vllm serve " KVATLAS_SOURCE_DIR
                                           "/samples/models/Llama-3.1-8B.json --api-key sesame2 --max-model-len 8192 "
                                           "--kv-cache-memory-bytes 4294967296 --block-size 16");
        first.awaitOpening([&] { first.choose("Open the clipboard"); });
        first.typeFlags(" --hf-token sesame3 --kv-cache-dtype fp8 -tp 2");
        first.window.close();
        settings.sync();
        QVERIFY(readFile(settings.fileName().toStdString()).find("sesame") == std::string::npos);

        FrameDesk second({}, &settings);
        const QList<QPushButton*> entries = second.window.findChildren<QPushButton*>("recent");
        QCOMPARE(entries.size(), 2);
        second.awaitOpening([&] { entries.front()->click(); });
        QCOMPARE(second.blocks(), 8192U);
        second.awaitOpening([&] { entries.back()->click(); });
        QCOMPARE(second.blocks(), 2048U);
    }

    void theFeaturedSamplesAreInSightAt720() {
        FrameDesk desk({});
        const QWidget* sight = desk.find<QScrollArea>("startPage").viewport();
        for (const Sample& sample : allSamples()) {
            const auto* card = sight->findChild<QWidget*>("sample:" + QString::fromStdString(sample.name));
            QCOMPARE(card != nullptr, sample.isFeatured);
            QVERIFY2(card == nullptr || sight->rect().contains(card->mapTo(sight, card->rect().bottomRight())),
                     sample.name.c_str());
        }
    }

    void noKeyIsTakenTwiceAndHelpListsThem() {
        FrameDesk desk(denseWords);
        desk.choose("Keys");
        const QString listed = desk.find<QDialog>("keys").findChild<QTextBrowser*>()->toPlainText();
        QSet<QKeySequence> taken;
        for (const QAction* action : desk.window.actions()) {
            QVERIFY2(listed.contains(action->shortcut().toString()), qPrintable(action->text()));
            for (const QKeySequence& keys : action->shortcuts()) {
                QVERIFY2(!taken.contains(keys), qPrintable(keys.toString()));
                taken += keys;
            }
        }
    }

    void termsAreExplainedOnHeadersAndInTheGlossary() {
        FrameDesk desk(denseWords);
        desk.pressControl(Qt::Key_2);
        desk.pressControl(Qt::Key_J);
        const QAbstractItemModel& buffers = *desk.find<QTreeView>("buffersTable").model();
        QCOMPARE(buffers.headerData(2, Qt::Horizontal).toString(), "Slack");
        QVERIFY(buffers.headerData(2, Qt::Horizontal, Qt::ToolTipRole).toString().contains("boundary"));
        desk.choose("Glossary");
        const auto& glossary = desk.find<QDialog>("glossary");
        QTest::keyClicks(glossary.findChild<QLineEdit*>(), "req_to_token");
        const QString listed = glossary.findChild<QTextBrowser*>()->toPlainText();
        QVERIFY(listed.contains("Tables") && !listed.contains("Slack"));
    }

    void everyIconOfTheMenusIsInTheFont() {
        if (icon("add").isNull())
            QSKIP("fonts-material-design-icons-iconfont is not installed");
        FrameDesk desk({});
        QFont font("Material Icons");
        font.setPixelSize(24);
        // A name that the font lacks is drawn as a row of letters, and not as one square.
        for (const QAction* action : desk.window.actions()) {
            const QString name = action->data().toString();
            QVERIFY2(name.isEmpty() || QFontMetrics(font).horizontalAdvance(name) == 24, qPrintable(name));
        }
    }
};

QTEST_MAIN(TestFrame)
#include "tst_frame.moc"
