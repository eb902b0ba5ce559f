#include "document/answers.h"
#include "document/document.h"
#include "support/desk.h"
#include "support/results.h"
#include "support/scenes.h"
#include "ui/views/map_view.h"
#include "ui/views/overview_view.h"
#include "ui/views/transfer_view.h"
#include "ui/widgets/painting.h"

#include <QAccessible>
#include <QClipboard>
#include <QComboBox>
#include <QPlainTextEdit>
#include <QProcess>
#include <QPushButton>
#include <QRegularExpression>
#include <QSemaphore>
#include <QTreeView>
#include <fstream>
#include <sys/stat.h>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

constexpr auto tinyConfig = R"({"model_type": "llama", "architectures": ["LlamaForCausalLM"], "hidden_size": 1024,
    "num_hidden_layers": 4, "num_attention_heads": 8, "num_key_value_heads": 2, "intermediate_size": 4096,
    "vocab_size": 32000, "max_position_embeddings": 2048, "torch_dtype": "bfloat16"})";

bool isDimmed(Desk& desk) {
    return desk.find<QWidget>("views").findChild<QWidget*>("veil")->isVisible();
}

} // namespace

class TestWindow : public QObject {
    Q_OBJECT

private slots:
    void everyCardOpensItsSample() {
        Desk desk({});
        desk.click("allSamples");
        for (const Sample& sample : allSamples()) {
            desk.click("sample:" + QString::fromStdString(sample.name));
            QCOMPARE(desk.result().scenario.source, sample.scenario.source);
            auto& view = desk.find<SceneView>(QString::fromStdString(sample.view));
            QVERIFY2(view.isVisible(), sample.name.c_str());
            const std::optional<std::size_t> finding = desk.selection().finding;
            QCOMPARE(finding ? desk.result().review.findings.at(*finding).rule : "", sample.finding);
            QCOMPARE(desk.find<QLabel>("badge").text() == "Predicted",
                     !sample.observation.recording && !sample.scenario.proposal);
            desk.press(Qt::Key_Home, Qt::AltModifier);
            QVERIFY(!view.isVisible());
        }
    }

    void typingRedrawsAndABadFlagKeepsTheLastPicture() {
        Desk desk(denseWords);
        QCOMPARE(desk.result().map.pool().numBlocks, 2048U);
        desk.typeFlags(" --kv-cache-dtype fp8");
        QCOMPARE(desk.result().map.pool().numBlocks, 4096U);
        desk.typeFlags("x");
        QTRY_VERIFY(desk.error().contains("--kv-cache-dtype"));
        QVERIFY(isDimmed(desk) && !desk.find<QPushButton>("allocate").isEnabled());
        QCOMPARE(desk.result().map.pool().numBlocks, 4096U);
        desk.press(Qt::Key_Backspace);
        QVERIFY(desk.error().isEmpty() && !isDimmed(desk));
    }

    void aBadFileIsExplainedInPlace_data() {
        QTest::addColumn<QString>("content");
        QTest::addColumn<QString>("named");
        QTest::newRow("missing") << "" << "other.json";
        QTest::newRow("broken") << "{\"a\": " << "other.json";
        QTest::newRow("unknown model") << R"({"model_type": "<b>novel</b>"})" << "<b>novel</b>";
    }
    void aBadFileIsExplainedInPlace() {
        QFETCH(QString, content);
        QFETCH(QString, named);
        Desk desk(denseWords);
        desk.drop(content.isEmpty() ? desk.folder.filePath("other.json")
                                    : desk.write("other.json", content.toStdString()));
        QVERIFY2(desk.error().contains(named), qPrintable(desk.error()));
        QVERIFY(isDimmed(desk) && desk.find<OverviewView>().isVisible());
        QCOMPARE(desk.result().map.pool().numBlocks, 2048U);
    }

    void aPastedLogWaitsForItsModelAndEditsMakeItsBudgetAnEstimate() {
        Desk desk(denseWords);
        QString log = QString::fromStdString(readFile(KVATLAS_SOURCE_DIR "/samples/sources/start-up.log"));
        QApplication::clipboard()->setText(log.replace("meta-llama/", "/elsewhere/"));
        desk.awaitOpening([&] { desk.pressControl(Qt::Key_V); });
        QVERIFY2(desk.error().contains("/elsewhere/Llama"), qPrintable(desk.error()));
        desk.drop(KVATLAS_SOURCE_DIR "/samples/models/Llama-3.1-8B.json");
        QCOMPARE(desk.result().map.pool().numBlocks, 2515U);
        QVERIFY(desk.result().agreement && !desk.result().map.pool().budgetIsEstimate);
        desk.typeFlags(" -tp 2");
        QVERIFY(!desk.result().agreement && desk.result().map.pool().budgetIsEstimate);
    }

    void aPastedCommandOpensAndItsOpenVariableCanBeFilledIn() {
        Desk desk({});
        const QString model = desk.write("model/config.json", tinyConfig);
        QApplication::clipboard()->setText("export A=1\nvllm serve " + model + " -tp $TP\n");
        desk.find<QLineEdit>("command").setFocus();
        desk.awaitOpening([&] { desk.pressControl(Qt::Key_V); });
        QTRY_VERIFY(desk.error().contains("$TP"));
        desk.workspace.setFlags("-tp 2");
        QCOMPARE(desk.result().plan.tensorParallel, 2U);
    }

    void aSecondModelKeepsTheFlags() {
        Desk desk({});
        desk.click("openFile");
        desk.awaitOpening([&] { desk.answerFileDialog(desk.write("first/config.json", tinyConfig)); });
        desk.typeFlags("-tp 2");
        desk.write("<b>second/config.json", tinyConfig);
        desk.drop(desk.folder.filePath("<b>second"));
        QCOMPARE(desk.result().scenario.modelName, std::string("<b>second"));
        QCOMPARE(desk.result().plan.tensorParallel, 2U);
    }

    void itOpensOnTheLimitingRankUntilOneIsPicked() {
        // 61 layers over four stages are 15, 15, 16 and 15.
        Desk desk({"sample:mla", "-tp", "1", "-pp", "4"});
        QCOMPARE(desk.result().plan.rank, 2U);
        desk.typeFlags(" -tp 2");
        QCOMPARE(desk.result().plan.rank, 4U);
        QTest::keyClick(&desk.find<QComboBox>("rank"), Qt::Key_Down);
        QCOMPARE(desk.result().plan.rank, 0U);
        QCOMPARE(desk.result().map.buffers().size(), 15U);
        auto& cards = desk.find<QComboBox>("accelerator");
        QTest::keyClick(&cards, Qt::Key_Down);
        QTest::keyClick(&cards, Qt::Key_Down);
        QCOMPARE(desk.result().plan.accelerator, cards.currentText().toStdString());
    }

    void aPickerOverrulesTheFieldAndACardThatDoesNotSuit() {
        Desk desk({"sample:dense", "--accelerator", "h100"});
        desk.typeFlags(" --engine vllm");
        auto& engines = desk.find<QComboBox>("engine");
        QTest::keyClicks(&engines, "t");
        QVERIFY2(desk.workspace.error().isEmpty(), qPrintable(desk.workspace.error()));
        QVERIFY(desk.result().plan.engine.starts_with("tpu") && !desk.flags().contains("--engine"));
    }

    void controlsAndFlagsKeepInStep() {
        Desk desk({"sample:dense"});
        const auto box = [&](const char* name) { return &desk.find<QComboBox>(name); };
        desk.typeFlags(" --tensor_parallel_size=2 --request-len 1K VLLM_KV_CACHE_LAYOUT=HND");
        QCOMPARE(box("--tensor-parallel-size")->currentText(), "2");
        QCOMPARE(box("--request-len")->currentText(), "1024");
        QCOMPARE(box("VLLM_KV_CACHE_LAYOUT")->currentText(), "HND");

        desk.pressControl(Qt::Key_K);
        desk.type("4");
        QCOMPARE(desk.result().plan.tensorParallel, 4U);
        QTest::keyClick(box("--strategy"), Qt::Key_Down);
        QTest::keyClick(box("VLLM_KV_CACHE_LAYOUT"), Qt::Key_Up);
        QTest::keyClick(box("VLLM_KV_CACHE_LAYOUT"), Qt::Key_Up);
        QTest::keyClick(box("--kv-cache-dtype"), Qt::Key_Down);
        QCOMPARE(desk.flags(), "--max-model-len 8192 --kv-cache-memory-bytes 4G --tensor-parallel-size 4 "
                               "--kv-cache-dtype fp8 --strategy packed --request-len 1024");

        QTest::keyClicks(box("--request-len"), "x");
        QTRY_VERIFY(desk.error().contains("--request-len"));
        QTest::keyClick(box("--request-len"), Qt::Key_A, Qt::ControlModifier);
        QTest::keyClick(box("--request-len"), Qt::Key_Delete);
        QVERIFY(desk.error().isEmpty() && desk.flags().endsWith("packed"));
    }

    void aPastedCommandOpens() {
        Desk desk({});
        const QString config = desk.write("a model/config.json", tinyConfig);
        auto& field = desk.find<QLineEdit>("command");
        QTest::keyClicks(&field, "vllm serve '" + config + "' -tp 2 --port 8000");
        desk.awaitOpening([&] { QTest::keyClick(&field, Qt::Key_Return); });
        QCOMPARE(desk.result().plan.tensorParallel, 2U);
    }

    void aSlowFileDoesNotHoldUpTheWindow() {
        Desk desk(denseWords);
        const std::string pipe = desk.folder.filePath("slow.json").toStdString();
        QCOMPARE(mkfifo(pipe.c_str(), S_IRUSR | S_IWUSR), 0);
        desk.startDrop(QString::fromStdString(pipe));
        QTRY_COMPARE(desk.find<QLabel>("notice").text(), "Still reading…");
        desk.awaitOpening([&] { std::ofstream(pipe) << tinyConfig; });
        QCOMPARE(desk.result().scenario.modelName, std::string("slow"));
    }

    void theLayoutThemeAndRecentFilesAreRemembered() {
        const QTemporaryDir home;
        QSettings settings(home.filePath("window.ini"), QSettings::IniFormat);
        const auto corner = [](Desk& desk) {
            return desk.find<OverviewView>().grab().toImage().pixelColor(2, 2).name();
        };
        Desk first({}, &settings);
        first.drop(first.write("tiny & small/config.json", tinyConfig));
        QCOMPARE(corner(first), "#ffffff");
        first.pressControl(Qt::Key_T);
        first.pressControl(Qt::Key_J);
        first.pressControl(Qt::Key_K);
        first.window.close();

        Desk second({}, &settings);
        QCOMPARE(second.find<QPushButton>("recent").text(), "tiny && small");
        second.awaitOpening([&] { second.click("recent"); });
        QCOMPARE(corner(second), "#14181d");
        QVERIFY(second.find<QTreeView>("findingsTable").isVisible() && second.find<QWidget>("controls").isVisible());
    }

    void tabReachesOnlyControlsThatHaveNames() {
        Desk desk(denseWords);
        desk.pressControl(Qt::Key_J);
        desk.pressControl(Qt::Key_K);
        QStringList names;
        for (const QWidget* start = desk.window.focusWidget(); names.empty() || desk.window.focusWidget() != start;) {
            QWidget* stop = desk.window.focusWidget();
            names += stop->accessibleName().isEmpty()
                         ? QAccessible::queryAccessibleInterface(stop)->text(QAccessible::Name)
                         : stop->accessibleName();
            QVERIFY2(!names.back().isEmpty() && names.size() < 100, stop->metaObject()->className());
            desk.press(Qt::Key_Tab);
        }
        for (const char* name : {"Engine", "Serve flags", "Allocate", "Overview", "Findings", "Strategy"})
            QVERIFY2(names.contains(name), qPrintable(name + QString(" is not among ") + names.join(", ")));
    }

    void exportsEveryFormatAndReopensTheSavedFile() {
        Desk desk(denseWords);
        for (const ExportFormat& format : exportFormats) {
            desk.choose("Export…");
            desk.pick("exportFormat", format.title);
            desk.exportTo(desk.folder.filePath("out"));
            QVERIFY2(QFileInfo(desk.folder.filePath("out.") + format.suffix).size() > 200, format.suffix);
        }
        QVERIFY(QImage(desk.folder.filePath("out.png")).height() > 600);
        QVERIFY(QFile::exists(desk.folder.filePath("out.map.svg")));
        desk.workspace.open("sample:mla");
        desk.drop(desk.folder.filePath("out.json"));
        QCOMPARE(desk.result().map.pool().numBlocks, 2048U);
    }

    void theExportDialogTakesATitleANoteAndSections() {
        Desk desk(denseWords);
        desk.choose("Export…");
        desk.pick("exportFormat", "Text");
        desk.find<QLineEdit>("exportTitle").setText("My review");
        desk.find<QPlainTextEdit>("exportNote").setPlainText("Look here.");
        const auto preview = [&] { return desk.find<QPlainTextEdit>("exportText").toPlainText(); };
        QTRY_VERIFY(preview().startsWith("My review\nLook here.") && preview().contains("Arithmetic"));
        desk.find<QAbstractButton>("section-arithmetic").click();
        QTRY_VERIFY(!preview().contains("Arithmetic"));
        const QString expected = preview();

        // A failure leaves the dialog as it was, to try again.
        const QString taken = desk.write("taken.map.svg", "mine");
        desk.pick("exportFormat", "Markdown");
        QTest::ignoreMessage(QtWarningMsg, QRegularExpression("taken.map.svg"));
        desk.exportTo(desk.folder.filePath("taken.md"));
        QVERIFY(desk.find<QDialog>("exportDialog").findChild<QLabel*>("failure")->text().contains(taken));
        desk.pick("exportFormat", "Text");
        desk.exportTo(desk.folder.filePath("out.txt"));
        QCOMPARE(readFile(desk.folder.filePath("out.txt").toStdString()), expected.toStdString());
    }

    void aFindingIsExportedAsItWasEvenIfTheWindowCloses() {
        const QTemporaryDir folder;
        const QString path = folder.filePath("page.html");
        QSemaphore gate;
        {
            Desk desk({"sample:ascend-pr3404"});
            desk.press(Qt::Key_F8);
            desk.choose("Export the selected finding");
            QVERIFY(desk.find<QComboBox>("exportContent").currentData() == "block-collision");
            desk.pick("exportFormat", "HTML");
            desk.workspace.open("sample:dense");
            // Holds up the exporter's thread, which the window must not wait for until it goes.
            Exporter& exporter = desk.find<Exporter>();
            exporter.run([&gate]() -> std::function<void()> {
                gate.acquire();
                return [] {};
            });
            desk.click("exportNow");
            auto& name = *desk.find<QFileDialog>().findChild<QLineEdit*>("fileNameEdit");
            name.setText(path);
            QTest::keyClick(&name, Qt::Key_Return);
            const bool isWaiting = exporter.isWriting() && !QFile::exists(path);
            gate.release();
            QVERIFY(isWaiting);
        }
        QVERIFY(readFile(path.toStdString()).find("overwrite") != std::string::npos);
    }

    void aPictureIsTheViewAsItIsZoomed() {
        Desk desk(denseWords);
        desk.window.page().showView("map");
        auto& map = desk.find<MapView>();
        map.setZoom(ByteRange{MiB, MiB * 2});
        QTRY_VERIFY(!map.isMoving());
        exportView(&map);
        desk.exportTo(desk.folder.filePath("view.png"));
        QCOMPARE(QImage(desk.folder.filePath("view.png")).width(), qRound(2 * map.exported().width()));
        exportView(&map);
        desk.pick("exportFormat", "SVG");
        desk.exportTo(desk.folder.filePath("view.svg"));
        // A buffer has 128 MiB, so only a ruler of its second MiB has a tick within that.
        QVERIFY(toQt(readFile(desk.folder.filePath("view.svg").toStdString()))
                    .contains(QRegularExpression(R"(>1\.(5|25)0* MiB<|>1,?536 KiB<)")));
    }

    void transferDrawsBothOrdersAndExportsThem() {
        Desk desk(smallWords);
        desk.pressControl(Qt::Key_6);
        auto& view = desk.find<TransferView>();
        // 16 blocks of K and V in 32 layers.
        QVERIFY(view.isVisible() && says(view.scene(), "1,024 runs of 32 KiB"));
        QTest::keyClick(&desk.find<QComboBox>("decodeTp"), Qt::Key_Down);
        QVERIFY(desk.flags().contains("--decode-tp 2"));
        QVERIFY(says(view.scene(), "1,024 runs of 16 KiB") && says(view.scene(), "16,384 runs of 1 KiB"));
        QVERIFY(says(view.scene(), "16 MiB from prefill 0"));
        QVERIFY(says(view.scene(), "NHD cuts one request into 16,384 runs") && !says(view.scene(), "GB/s"));
        QVERIFY(says(view.scene(), "token 1, heads 0-3"));
        QTest::keyClick(&desk.find<QComboBox>("fence"), Qt::Key_Up);
        QVERIFY(desk.flags().contains("--fence first-layer") && says(view.scene(), "only for layer 0: 31 layers"));
        QCOMPARE(flawIn(view.scene()), std::string());

        const QString path = desk.folder.filePath("transfer.json");
        desk.pressControl(Qt::Key_S);
        desk.answerFileDialog(path);
        QCOMPARE(inspectSource({path.toStdString()}).transfer->decode.plan.tensorParallel, 2U);
        desk.typeFlags(" --decode-tp 3");
        QVERIFY(!says(view.scene(), "1,024 runs"));
    }

    void aDroppedSnapshotTakesATypedModel() {
        Desk desk({});
        desk.drop(KVATLAS_SOURCE_DIR "/samples/recordings/snapshot.pickle");
        QCOMPARE(desk.find<QLabel>("badge").text(), "Captured");
        for (const Qt::Key key : {Qt::Key_2, Qt::Key_3, Qt::Key_4, Qt::Key_5, Qt::Key_6, Qt::Key_1})
            desk.pressControl(key);
        QVERIFY(!requestsThatFit(desk.result().map.pool()));
        const Scene& transfer = desk.find<TransferView>().scene();
        QVERIFY(says(transfer, "no shapes, strides or layers") && !says(transfer, "0 regions"));
        desk.typeFlags("--model sample:Qwen3-Next-80B-A3B -tp 4 --engine vllm-0.10.2");
        // Each of its buffers asks for 947,552,256 bytes, and a page has 278,528.
        QCOMPARE(desk.result().map.pool().numBlocks, 3402U);
    }

    void aDroppedCaptureTurnsIntoAPredictionAndBack() {
        Desk desk({});
        desk.drop(KVATLAS_SOURCE_DIR "/tests/captures/vllm-0.10.2-pipeline.json");
        const std::optional<Address> first = desk.result().map.buffers().at(0).address;
        desk.workspace.setRank(1);
        QVERIFY(first && desk.result().map.buffers().at(0).address.value() != first);
        const QString flags = desk.flags();
        desk.typeFlags(" --max-model-len 512");
        QCOMPARE(desk.find<QLabel>("badge").text(), "Predicted");
        desk.workspace.setFlags(flags);
        QCOMPARE(desk.find<QLabel>("badge").text(), "Captured");
    }

    void theProgramKeepsItsContract_data() {
        QTest::addColumn<QStringList>("arguments");
        QTest::addColumn<QByteArray>("input");
        QTest::addColumn<int>("status");
        const QByteArray saved = QByteArray::fromStdString(saveResult(test::sampleResult("hybrid")));
        QTest::newRow("a PNG needs no display") << QStringList{"--render", "png"} << saved << 0;
        QTest::newRow("broken input") << QStringList{"--render", "png"} << saved.left(200) << 2;
        QTest::newRow("an unknown format") << QStringList{"--render", "gif"} << QByteArray() << 2;
        QTest::newRow("a window needs a display") << QStringList{"sample:dense"} << QByteArray() << 3;
    }
    void theProgramKeepsItsContract() {
        QFETCH(QStringList, arguments);
        QFETCH(QByteArray, input);
        QFETCH(int, status);
        const QTemporaryDir runtime;
        QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
        for (const char* name : {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"})
            environment.remove(name);
        environment.insert("XDG_RUNTIME_DIR", runtime.path());
        QProcess program;
        program.setProcessEnvironment(environment);
        program.start(KVATLAS_PROGRAM_DIR "/kvatlas-gui", arguments);
        program.write(input);
        program.closeWriteChannel();
        QVERIFY(program.waitForFinished() && program.exitStatus() == QProcess::NormalExit);
        QCOMPARE(program.exitCode(), status);
        QCOMPARE(program.readAllStandardError().count('\n'), status == 0 ? 0 : 1);
        QCOMPARE(QImage::fromData(program.readAllStandardOutput(), "PNG").isNull(), status != 0);
    }
};

QTEST_MAIN(TestWindow)
#include "tst_window.moc"
