#include "base/files.h"
#include "document/document.h"
#include "support/printing.h"
#include "support/results.h"
#include "ui/inspector.h"
#include "ui/main_window.h"
#include "ui/map_view.h"
#include "ui/overview_view.h"
#include "ui/table_model.h"

#include <QAbstractItemModelTester>
#include <QApplication>
#include <QCheckBox>
#include <QComboBox>
#include <QFileDialog>
#include <QGraphicsEffect>
#include <QLabel>
#include <QLineEdit>
#include <QMimeData>
#include <QProcess>
#include <QPushButton>
#include <QTemporaryDir>
#include <QToolTip>
#include <QTreeView>

using namespace kvatlas;

namespace {

constexpr auto worker = KVATLAS_PROGRAM_DIR "/kvatlas";
constexpr auto tinyConfig = R"({"model_type": "llama", "architectures": ["LlamaForCausalLM"], "hidden_size": 1024,
    "num_hidden_layers": 4, "num_attention_heads": 8, "num_key_value_heads": 2, "intermediate_size": 4096,
    "vocab_size": 32000, "max_position_embeddings": 2048, "torch_dtype": "bfloat16"})";

/// A window on screen, and the things that a user does to it.
struct Desk {
    Workspace workspace{{}};
    MainWindow window;
    QTemporaryDir folder;

    explicit Desk(const std::vector<std::string>& words, const QString& program = worker) : window(workspace, program) {
        if (!words.empty())
            workspace.openArguments(words);
        window.show();
        focus();
    }

    void focus() {
        window.activateWindow();
        QVERIFY(QTest::qWaitForWindowActive(&window));
    }
    template <typename Widget>
    Widget& find(const QString& name = {}) {
        auto* widget = window.findChild<Widget*>(name);
        if (widget == nullptr)
            throw std::logic_error("no widget named " + name.toStdString());
        return *widget;
    }
    [[nodiscard]] const Result& result() const { return *workspace.result(); }
    void press(int key, Qt::KeyboardModifiers modifiers = {}) {
        QTest::keyClick(window.focusWidget(), static_cast<Qt::Key>(key), modifiers);
    }
    void click(const QString& button) { QTest::mouseClick(&find<QAbstractButton>(button), Qt::LeftButton); }
    void typeFlags(const QString& text) {
        press(Qt::Key_L, Qt::ControlModifier);
        QTest::keyClicks(window.focusWidget(), text);
    }
    QString error() { return find<QLabel>("error").isVisible() ? find<QLabel>("error").text() : QString(); }
    bool isDimmed() { return find<QGraphicsEffect>().isEnabled(); }

    QString write(const QString& name, std::string_view content) const {
        const std::filesystem::path path = folder.filePath(name).toStdString();
        std::filesystem::create_directories(path.parent_path());
        writeFile(path, content);
        QFile::setPermissions(folder.filePath(name), QFile::ReadOwner | QFile::WriteOwner | QFile::ExeOwner);
        return folder.filePath(name);
    }
    void drop(const QString& path) {
        QMimeData data;
        data.setUrls({QUrl::fromLocalFile(path)});
        QDragEnterEvent enter({200, 300}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QApplication::sendEvent(&window, &enter);
        QDropEvent release({200, 300}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QApplication::sendEvent(&window, &release);
    }
    void answerFileDialog(const QString& path) {
        auto& name = *find<QFileDialog>().findChild<QLineEdit*>("fileNameEdit");
        name.setText(path);
        QTest::keyClick(&name, Qt::Key_Return);
        QTRY_VERIFY(window.findChild<QFileDialog*>() == nullptr);
        focus();
    }
    void startAllocation(bool verify) {
        click("allocate");
        QTRY_VERIFY_WITH_TIMEOUT(find<QPushButton>("start").isEnabled(), 30'000);
        if (verify)
            QTest::keyClick(&find<QCheckBox>(), Qt::Key_Space);
        click("start");
    }

    MapView& showMap() {
        press(Qt::Key_2, Qt::ControlModifier);
        return find<MapView>();
    }
    /// Where that byte is on the first lane of the map.
    QPoint pointAt(Bytes offset) {
        const MapView& map = find<MapView>();
        const ByteAxis& axis = std::ranges::find_if(map.body().tracks, &Track::lane)->axis;
        return QPointF(axis.xOf(offset), map.bodyTop() + axis.box.bottom() - 4).toPoint();
    }
    void wheel(QPoint at, int notches) {
        QWidget* view = find<MapView>().viewport();
        QWheelEvent event(at, view->mapToGlobal(at), {}, {0, 120 * notches}, {}, {}, Qt::NoScrollPhase, false);
        QApplication::sendEvent(view, &event);
    }
};

const std::vector<std::string> dense = {"sample:dense", "--kv-cache-memory-bytes", "4294967296"};

} // namespace

class TestWindow : public QObject {
    Q_OBJECT

private slots:
    void everyCardOpensItsSample() {
        Desk desk({});
        for (const Sample& sample : allSamples()) {
            desk.click("sample:" + QString::fromStdString(sample.name));
            QCOMPARE(desk.result().scenario.source, sample.scenario.source);
            QVERIFY(desk.find<OverviewView>().isVisible());
            QCOMPARE(desk.find<QLabel>("badge").text(), "Predicted");
            desk.press(Qt::Key_N, Qt::ControlModifier);
            QVERIFY(!desk.find<OverviewView>().isVisible());
        }
    }

    void typingRedrawsAndABadFlagKeepsTheLastPicture() {
        Desk desk(dense);
        // 4 GiB over 32 layers of 64 KiB pages.
        QCOMPARE(desk.result().map.pool().numBlocks, 2048U);
        desk.typeFlags(" --kv-cache-dtype fp8");
        QCOMPARE(desk.result().map.pool().numBlocks, 4096U);
        desk.typeFlags("x");
        QTRY_VERIFY(desk.error().contains("--kv-cache-dtype"));
        QVERIFY(desk.isDimmed() && !desk.find<QPushButton>("allocate").isEnabled());
        QCOMPARE(desk.result().map.pool().numBlocks, 4096U);
        desk.press(Qt::Key_Backspace);
        QVERIFY(desk.error().isEmpty() && !desk.isDimmed());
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
        Desk desk(dense);
        desk.drop(content.isEmpty() ? desk.folder.filePath("other.json")
                                    : desk.write("other.json", content.toStdString()));
        QVERIFY2(desk.error().contains(named), qPrintable(desk.error()));
        QVERIFY(desk.isDimmed() && desk.find<OverviewView>().isVisible());
        QCOMPARE(desk.result().map.pool().numBlocks, 2048U);
    }

    void aSecondModelKeepsTheFlags() {
        Desk desk({});
        desk.click("openFile");
        desk.answerFileDialog(desk.write("first/config.json", tinyConfig));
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

    void theMapZoomsAboutThePointerAndPans() {
        Desk desk(dense);
        MapView& map = desk.showMap();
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
        QVERIFY(desk.workspace.selection().isEmpty());

        const Rect minimap = map.head().minimap.box;
        QTest::mouseClick(map.viewport(), Qt::LeftButton, {}, QPointF(minimap.right() - 2, minimap.y + 4).toPoint());
        QVERIFY((map.visibleBytes() == ByteRange{whole.end - zoomed.size(), whole.end}));
        desk.wheel(at, 100);
        QCOMPARE(map.visibleBytes().size(), Bytes(32));
        desk.press(Qt::Key_0);
        desk.press(Qt::Key_Plus);
        QVERIFY((map.visibleBytes() == ByteRange{MiB * 32, MiB * 96}));
        desk.press(Qt::Key_Minus);
        QVERIFY(map.visibleBytes() == whole);
    }

    void oneSelectionLinksTheMapInspectorAndTables() {
        Desk desk(dense);
        MapView& map = desk.showMap();
        // V is the second half, in blocks of 32 KiB.
        const Bytes block100 = MiB * 64 + KiB * 32 * 100 + KiB * 16;
        QTest::mouseDClick(map.viewport(), Qt::LeftButton, {}, desk.pointAt(block100));
        desk.wheel(desk.pointAt(map.visibleBytes().begin + KiB * 48), -5);
        QTest::mouseMove(map.viewport(), desk.pointAt(block100));
        QTRY_VERIFY2(QToolTip::text().contains("Layer 0, V") && QToolTip::text().contains("Block: 100"),
                     qPrintable(QToolTip::text()));
        QTest::mouseClick(map.viewport(), Qt::LeftButton, {}, desk.pointAt(block100));
        desk.press(Qt::Key_Right);
        QCOMPARE(desk.workspace.selection().block.value(), 101U);
        QVERIFY(desk.find<Inspector>().toPlainText().contains("Layer 0, V"));
        QCOMPARE(desk.find<QTreeView>("buffers").selectionModel()->selectedRows().at(0).row(), 0);

        desk.press(Qt::Key_Space);
        desk.press(Qt::Key_Down);
        QCOMPARE(desk.find<QTreeView>("buffers").selectionModel()->selectedRows().at(0).row(), 1);
        desk.typeFlags(" --kv-cache-dtype=fp8");
        QCOMPARE(desk.workspace.selection().buffer.value().index, 1U);
        desk.press(Qt::Key_Escape);
        QVERIFY(desk.workspace.selection().isEmpty());
    }

    void activatingAFindingZoomsToItsBytes() {
        Desk desk({"sample:hybrid"});
        const std::vector<Finding> findings = desk.result().review.findings;
        const auto padding = std::ranges::find(findings, "page-padding", &Finding::rule);
        auto& table = desk.find<QTreeView>("findings");
        const QPoint row =
            table.visualRect(table.model()->index(static_cast<int>(padding - findings.begin()), 2)).center();
        QTest::mouseClick(table.viewport(), Qt::LeftButton, {}, row);
        QVERIFY(desk.find<Inspector>().toPlainText().contains(QString::fromStdString(padding->message)));
        QTest::keyClick(&table, Qt::Key_Return);
        const MapView& map = desk.find<MapView>();
        QVERIFY(map.isVisible() && map.visibleBytes().contains(padding->focus->bytes.begin));
        QVERIFY(map.visibleBytes().size() < MiB * 2);
        desk.press(Qt::Key_F8);
        QCOMPARE(desk.workspace.selection().finding.value(), (padding - findings.begin() + 1U) % findings.size());
    }

    void tablesKeepTheModelContract() {
        Desk desk({"sample:hybrid"});
        for (QAbstractItemModel* model : desk.window.findChildren<TableModel*>())
            new QAbstractItemModelTester(model, QAbstractItemModelTester::FailureReportingMode::QtTest, model);
        auto& buffers = desk.find<QTreeView>("buffers");
        const QAbstractItemModelTester sorted(buffers.model());
        buffers.sortByColumn(0, Qt::DescendingOrder);
        QCOMPARE(buffers.model()->index(0, 0).data().toString(), "11");
        desk.press(Qt::Key_F, Qt::ControlModifier);
        QTest::keyClicks(desk.window.focusWidget(), "47");
        QCOMPARE(buffers.model()->rowCount(), 1);
        desk.workspace.openArguments({"sample:mla", "--available-gib", "0"});
        QCOMPARE(buffers.model()->rowCount(), 0);
    }

    void theThemeSwitches() {
        Desk desk(dense);
        const auto corner = [&] { return desk.find<OverviewView>().grab().toImage().pixelColor(2, 2).name(); };
        QCOMPARE(corner(), "#ffffff");
        desk.press(Qt::Key_T, Qt::ControlModifier);
        QCOMPARE(corner(), "#14181d");
    }

    void exportsEveryFormatAndReopensTheSavedFile() {
        Desk desk(dense);
        for (QAction* action : desk.window.actions()) {
            if (action->text().contains(QRegularExpression("JSON|report|PNG"))) {
                action->trigger();
                desk.answerFileDialog(desk.folder.filePath("out"));
            }
        }
        QCOMPARE(QDir(desk.folder.path()).entryList(QDir::Files),
                 QStringList({"out.html", "out.json", "out.png", "out.txt"}));
        QVERIFY(QImage(desk.folder.filePath("out.png")).height() > 600);
        desk.workspace.open("sample:mla");
        desk.drop(desk.folder.filePath("out.json"));
        QCOMPARE(desk.result().map.pool().numBlocks, 2048U);
    }

    void allocatesHostMemoryThroughAChild() {
        Desk desk({"sample:dense", "--max-model-len", "256", "--kv-cache-memory-bytes", "67108864"});
        desk.startAllocation(true);
        QTRY_COMPARE_WITH_TIMEOUT(desk.find<QLabel>("badge").text(), "Allocated", 30'000);
        QVERIFY(desk.result().map.buffers().front().address);
        QCOMPARE(desk.result().map.allocatedBytes(), MiB * 64);
        QCOMPARE(desk.result().verification.value().corruptedBlocks, 0U);
        desk.focus();
        desk.typeFlags(" ");
        QCOMPARE(desk.find<QLabel>("badge").text(), "Predicted");
    }

    void cancellingEndsTheChild() {
        Desk desk({"sample:dense", "--kv-cache-memory-bytes", "2G"});
        desk.startAllocation(true);
        QTRY_VERIFY_WITH_TIMEOUT(desk.find<QLabel>("phase").text().contains(" of "), 30'000);
        desk.click("cancel");
        // Sooner than the client would kill it.
        QTRY_VERIFY_WITH_TIMEOUT(desk.window.findChild<QProcess*>() == nullptr, 2500);
        QCOMPARE(desk.find<QLabel>("badge").text(), "Predicted");
        QVERIFY(desk.error().isEmpty() && !desk.find<QPushButton>("cancel").isVisible());
    }

    void aChildThatFailsIsReported_data() {
        QTest::addColumn<QString>("script");
        QTest::addColumn<QString>("named");
        QTest::newRow("it exits") << "#!/bin/sh\necho no driver >&2; exit 7"
                                  << "status 7 before it answered. no driver";
        QTest::newRow("it is killed") << "#!/bin/sh\nkill -9 $$" << "killed";
        QTest::newRow("it talks nonsense") << "#!/bin/sh\necho hello; cat >/dev/null" << "Cannot read the answer";
        QTest::newRow("it cannot start") << "#!/no/such/shell" << "Cannot start";
    }
    void aChildThatFailsIsReported() {
        QFETCH(QString, script);
        QFETCH(QString, named);
        const QTemporaryDir place;
        const QString program = place.filePath("kvatlas");
        QVERIFY(QFile::link(worker, program));
        Desk desk(dense, program);
        desk.click("allocate");
        QTRY_VERIFY_WITH_TIMEOUT(desk.find<QPushButton>("start").isEnabled(), 30'000);
        QVERIFY(QFile::remove(program) && QFile::link(desk.write("faulty", script.toStdString()), program));
        desk.click("start");
        QTRY_VERIFY2(desk.error().contains(named), qPrintable(desk.error()));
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
