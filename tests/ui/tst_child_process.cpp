// What the window has a child process do: list devices, allocate, verify and measure.
#include "support/desk.h"
#include "support/scenes.h"
#include "ui/views/transfer_view.h"

#include <QCheckBox>
#include <QClipboard>
#include <QComboBox>
#include <QProcess>
#include <QPushButton>
#include <QRadioButton>
#include <QTimer>
#include <csignal>
#include <fstream>
#include <sys/wait.h>
#include <unistd.h>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

void chooseDevice(Desk& desk) {
    desk.click("allocate");
    QTRY_VERIFY_WITH_TIMEOUT(desk.find<QPushButton>("start").isEnabled(), 30'000);
}

void listDevicesBehind(Desk& desk, const QString& prefix) {
    QLineEdit* field = desk.find<QComboBox>("prefix").lineEdit();
    field->selectAll();
    QTest::keyClicks(field, prefix);
    QTest::keyClick(field, Qt::Key_Return);
}

void startVerifying(Desk& desk) {
    QTest::keyClick(&desk.find<QCheckBox>("verify"), Qt::Key_Space);
    desk.click("start");
}

/// Those that have been started, and have not ended.
QList<QProcess*> childrenOf(Desk& desk) {
    QList<QProcess*> children = desk.window.findChildren<QProcess*>();
    children.removeIf([](const QProcess* child) { return child->state() == QProcess::NotRunning; });
    return children;
}

/// Leaves the window with a new result, and with one child, whose process id it gives.
void hold(Desk& desk, qint64& holder) {
    const std::shared_ptr<const Result> before = desk.workspace.result();
    desk.find<QCheckBox>("hold").setChecked(true);
    desk.click("start");
    QTRY_VERIFY2_WITH_TIMEOUT(desk.workspace.result() != before && desk.result().allocation, qPrintable(desk.error()),
                              120'000);
    QTRY_COMPARE(childrenOf(desk).size(), 1);
    QTRY_VERIFY(desk.window.findChild<QDialog*>() == nullptr);
    holder = childrenOf(desk).front()->processId();
    desk.focus();
}

/// Zero once it has ended.
Bytes residentIn(qint64 process) {
    std::ifstream figures("/proc/" + std::to_string(process) + "/statm");
    Count pages = 0;
    figures >> pages >> pages;
    return Bytes(static_cast<Count>(sysconf(_SC_PAGESIZE))) * pages;
}

/// In place of waiting for the half minute that a silent child is given.
void losePatience(Desk& desk) {
    for (QTimer* patience : desk.window.findChildren<QTimer*>("patience")) {
        if (patience->isActive())
            patience->start(0);
    }
}

} // namespace

class TestChildProcess : public QObject {
    Q_OBJECT

    const QByteArray m_python =
        qEnvironmentVariable("KVATLAS_PYTHON", KVATLAS_SOURCE_DIR "/build/frameworks/bin/python").toLocal8Bit();

private slots:
    /// The dialog asks for frameworks each time that it opens, and few tests have the seconds for that.
    void init() { qputenv("KVATLAS_PYTHON", "/no/such/python"); }

    void allocatesHostMemoryThroughAChild() {
        Desk desk(smallWords);
        chooseDevice(desk);
        startVerifying(desk);
        QTRY_COMPARE_WITH_TIMEOUT(desk.find<QLabel>("badge").text(), "Allocated (stand-in)", 30'000);
        QVERIFY(desk.result().map.buffers().front().address);
        QCOMPARE(desk.result().map.allocatedBytes(), MiB * 64);
        QCOMPARE(desk.result().verification.value().corruptedBlocks, 0U);
        desk.focus();
        // V is the second half of 2 MiB, in blocks of 32 KiB.
        const Address inV = *desk.result().map.buffers().at(5).address + MiB + KiB * 100;
        desk.pressControl(Qt::Key_G);
        desk.type(QString("0x%1").arg(inV.value(), 0, 16));
        desk.press(Qt::Key_Return);
        QCOMPARE(desk.result().map.view(desk.selection().view.value()).layer, 5);
        QCOMPARE(desk.selection().block.value(), 3U);
        desk.answering("Drop", [&] { desk.typeFlags(" "); });
        QCOMPARE(desk.find<QLabel>("badge").text(), "Predicted");
    }

    void aMeasurementIsNotDroppedUnasked() {
        Desk desk(smallWords);
        chooseDevice(desk);
        desk.click("start");
        QTRY_VERIFY_WITH_TIMEOUT(desk.result().allocation, 30'000);
        desk.focus();
        const QString flags = desk.flags();
        desk.answering("Cancel", [&] { desk.typeFlags("0"); });
        desk.answering("Cancel", [&] { desk.workspace.setAccelerator("h200"); });
        desk.answering("Cancel", [&] { desk.workspace.open("sample:mla"); });
        desk.answering("Cancel", [&] { desk.window.close(); });
        QVERIFY(desk.window.isVisible() && desk.result().allocation);
        QCOMPARE(desk.flags(), flags);

        desk.answering("Save", [&] { desk.window.close(); });
        desk.answerFileDialog(desk.folder.filePath("kept.json"));
        QVERIFY(readFile(desk.folder.filePath("kept.json").toStdString()).find("measured_drop") != std::string::npos);
        QVERIFY(desk.window.close());
    }

    void prefixesAreStoredForTheirOwnerAlone() {
        const QTemporaryDir place;
        const QString file = place.filePath("window.conf");
        writeFile(file.toStdString(), "");
        QFile::setPermissions(file, QFile::ReadOwner | QFile::WriteOwner | QFile::ReadGroup | QFile::ReadOther);
        for (const QString& name : {file, place.filePath("new/window.conf")}) {
            QSettings settings(name, QSettings::IniFormat);
            Preferences(&settings).noteUse("prefixes", "sshpass -p made-up ssh box");
            settings.sync();
            QVERIFY(readFile(name.toStdString()).find("sshpass") != std::string::npos);
            QVERIFY(!QFile::permissions(name).testAnyFlags(QFile::ReadGroup | QFile::ReadOther));
        }
    }

    void transferMeasuresThroughAChild() {
        Desk desk(smallWords);
        desk.pressControl(Qt::Key_6);
        auto& view = desk.find<TransferView>();
        desk.find<QComboBox>("fence").setCurrentText("first-layer");
        desk.click("measure");
        QTRY_VERIFY_WITH_TIMEOUT(desk.find<QPushButton>("start").isEnabled(), 30'000);
        desk.click("start");
        QTRY_VERIFY_WITH_TIMEOUT(desk.result().transfer, 60'000);
        QCOMPARE(desk.result().review.findings.at(0).rule, std::string("stale-blocks"));
        QVERIFY(says(view.scene(), "16 blocks saved before the write") &&
                !says(view.scene(), "Bandwidth by run length"));
        desk.find<QCheckBox>("speeds").click();
        QVERIFY(says(view.scene(), "Bandwidth by run length"));
        QVERIFY(areaOf(view.scene(), Ink::Collision) > 0);
        QCOMPARE(flawIn(view.scene()), std::string());
        desk.focus();
        desk.answering("Drop", [&] { desk.typeFlags(" "); });
        QVERIFY(!says(view.scene(), "Measured on") && areaOf(view.scene(), Ink::Collision) == 0);
    }

    void aPastedLayoutIsAllocatedAndVerified() {
        Desk desk({});
        const std::string text = readFile(KVATLAS_SOURCE_DIR "/samples/recordings/proposed.json");
        QApplication::clipboard()->setText(QString::fromStdString(text));
        desk.awaitOpening([&] { desk.pressControl(Qt::Key_V); });
        QCOMPARE(desk.find<QLabel>("badge").text(), "Proposed");
        chooseDevice(desk);
        startVerifying(desk);
        QTRY_COMPARE_WITH_TIMEOUT(desk.find<QLabel>("badge").text(), "Allocated", 30'000);
        QCOMPARE(desk.result().verification.value().corruptedBlocks, 0U);
    }

    void allocatesBehindAPrefix() {
        Desk desk(smallWords);
        const QString log = desk.folder.filePath("log");
        const QString wrapper = desk.write("far away", "#!/bin/sh\necho Welcome; echo \"$@\" >>" + log.toStdString() +
                                                           "\nshift; PATH=" KVATLAS_PROGRAM_DIR " exec \"$@\"");
        chooseDevice(desk);
        listDevicesBehind(desk, "'" + wrapper + "' box");
        QTRY_COMPARE_WITH_TIMEOUT(desk.window.findChildren<QRadioButton*>("host").size(), 2, 30'000);
        desk.click("start");
        QTRY_VERIFY_WITH_TIMEOUT(desk.result().allocation, 30'000);
        QCOMPARE(QString::fromStdString(readFile(log.toStdString())).count("box kvatlas worker\n"), 2);
    }

    void holdsUntilReleased() {
        Desk desk(smallWords);
        chooseDevice(desk);
        qint64 holder = 0;
        hold(desk, holder);
        QCOMPARE(desk.find<QLabel>("phase").text(), "Holding 64 MiB on host");
        losePatience(desk);
        desk.answering("Drop", [&] { desk.typeFlags(" "); });
        QTest::qWait(100);
        QVERIFY(desk.find<QLabel>("phase").isVisible() && desk.find<QLabel>("phase").text().startsWith("Holding"));
        QVERIFY(residentIn(holder) > MiB * 64);
        QCOMPARE(desk.find<QPushButton>("cancel").text(), "Release");
        desk.click("cancel");
        QTRY_COMPARE_WITH_TIMEOUT(residentIn(holder), Bytes(), 2500);
        QVERIFY(desk.error().isEmpty() && !desk.find<QLabel>("phase").isVisible());
    }

    void aHoldEndsBeforeTheNextAllocationAndWithTheWindow() {
        Desk desk(smallWords);
        chooseDevice(desk);
        qint64 first = 0;
        hold(desk, first);
        chooseDevice(desk);
        QVERIFY(!desk.find<QCheckBox>("hold").isChecked() && residentIn(first) > MiB * 64);

        // A holder that is slow to end holds the next one up.
        kill(static_cast<pid_t>(first), SIGSTOP);
        siginfo_t stopped{};
        QCOMPARE(waitid(P_PID, static_cast<id_t>(first), &stopped, WSTOPPED | WNOWAIT), 0);
        desk.find<QCheckBox>("hold").setChecked(true);
        desk.click("start");
        QTest::qWait(500);
        QVERIFY(desk.find<QLabel>("phase").text().startsWith("Starting"));
        kill(static_cast<pid_t>(first), SIGCONT);
        QTRY_VERIFY_WITH_TIMEOUT(desk.find<QLabel>("phase").text().startsWith("Holding"), 30'000);
        QCOMPARE(residentIn(first), Bytes());

        QTRY_COMPARE(childrenOf(desk).size(), 1);
        const qint64 second = childrenOf(desk).front()->processId();
        desk.answering("Cancel", [&] { desk.window.close(); });
        QVERIFY(desk.find<QLabel>("phase").isVisible());
        desk.answering("Drop", [&] { desk.window.close(); });
        QTRY_COMPARE_WITH_TIMEOUT(residentIn(second), Bytes(), 2500);
    }

    void aHoldOutlastsOtherTabsAndEndsWithItsOwn() {
        Desk desk(smallWords);
        chooseDevice(desk);
        qint64 holder = 0;
        hold(desk, holder);
        desk.workspace.noteSaved(desk.workspace.result());
        desk.choose("New tab");
        desk.choose("Close the tab");
        desk.answering("Cancel", [&] { desk.choose("Close the tab"); });
        QVERIFY(residentIn(holder) > MiB * 64);
        desk.answering("Release", [&] { desk.choose("Close the tab"); });
        QTRY_COMPARE_WITH_TIMEOUT(residentIn(holder), Bytes(), 2500);
    }

    void aHolderThatDiesIsReported() {
        Desk desk(smallWords);
        chooseDevice(desk);
        qint64 holder = 0;
        hold(desk, holder);
        childrenOf(desk).front()->kill();
        QTRY_COMPARE(desk.error(), "The memory is no longer held. The kvatlas worker was killed or crashed.");
        QVERIFY(desk.result().allocation && !desk.find<QLabel>("phase").isVisible());
    }

    void holdsThroughPyTorchWhereThereIsNoKvatlas() {
        if (QProcess::execute(m_python, {"-c", "import importlib.util as u; exit(not u.find_spec('torch'))"}) != 0)
            QSKIP("there is no PyTorch; ./dev frameworks installs it");
        Desk desk(smallWords);
        const QString wrapper = desk.write("far away", "#!/bin/sh\necho Welcome; shift\n"
                                                       "[ \"$1\" = kvatlas ] && exit 127\nexec \"$@\"");
        chooseDevice(desk);
        qputenv("KVATLAS_PYTHON", m_python);
        listDevicesBehind(desk, "'" + wrapper + "' box");
        QTRY_VERIFY_WITH_TIMEOUT(desk.window.findChild<QRadioButton*>("torch:cpu") != nullptr, 120'000);
        QVERIFY(desk.find<QRadioButton>("torch:cpu").isChecked());
        desk.find<QCheckBox>("verify").setChecked(true);
        qint64 holder = 0;
        hold(desk, holder);
        QVERIFY(desk.find<QLabel>("phase").text().startsWith("Holding 64 MiB on torch:cpu, behind"));
        QVERIFY(desk.result().allocation->device.framework.starts_with("PyTorch"));
        QCOMPARE(desk.result().verification.value().corruptedBlocks, 0U);
        desk.click("cancel");
        QTRY_COMPARE_WITH_TIMEOUT(residentIn(holder), Bytes(), 2500);
    }

    void aChildThatHangsIsReported() {
        const QTemporaryDir place;
        const QString program = place.filePath("kvatlas");
        QVERIFY(QFile::link(workerProgram, program));
        Desk desk(smallWords, nullptr, program);
        const QString silent = desk.write("silent", "#!/bin/sh\nexec cat >/dev/null");
        chooseDevice(desk);
        listDevicesBehind(desk, silent);
        losePatience(desk);
        QTRY_VERIFY(std::ranges::any_of(desk.window.findChildren<QLabel*>(), [](const QLabel* label) {
            return label->text().startsWith("Native devices:") && label->text().contains("may have hung");
        }));

        QVERIFY(QFile::remove(program) && QFile::link(silent, program));
        desk.click("start");
        losePatience(desk);
        QTRY_VERIFY(desk.find<QLabel>("phase").text().contains("may have hung"));
        QVERIFY(desk.find<QPushButton>("cancel").isVisible());
    }

    void cancellingEndsTheChild() {
        Desk desk({"sample:dense", "--kv-cache-memory-bytes", "2G"});
        chooseDevice(desk);
        startVerifying(desk);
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
        QVERIFY(QFile::link(workerProgram, program));
        Desk desk(denseWords, nullptr, program);
        chooseDevice(desk);
        QVERIFY(QFile::remove(program) && QFile::link(desk.write("faulty", script.toStdString()), program));
        desk.click("start");
        QTRY_VERIFY2(desk.error().contains(named), qPrintable(desk.error()));
    }
};

QTEST_MAIN(TestChildProcess)
#include "tst_child_process.moc"
