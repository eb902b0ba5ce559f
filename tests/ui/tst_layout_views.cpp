#include "document/document.h"
#include "support/desk.h"
#include "support/scene_points.h"
#include "support/scenes.h"
#include "ui/views/capacity_view.h"
#include "ui/views/compare_view.h"

#include <QAction>
#include <QComboBox>
#include <QInputDialog>
#include <QPushButton>
#include <QSlider>
#include <QStackedWidget>

using namespace kvatlas;
using namespace kvatlas::test;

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
};

QTEST_MAIN(TestLayoutViews)
#include "tst_layout_views.moc"
