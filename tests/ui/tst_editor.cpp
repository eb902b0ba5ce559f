// Designing a layout in the window.
#include "support/desk.h"
#include "ui/editor/code_edit.h"
#include "ui/editor/editor_pane.h"
#include "ui/views/map_view.h"

#include <QCheckBox>
#include <QClipboard>
#include <QComboBox>
#include <QTextBlock>
#include <QTextBrowser>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

/// The sample with a cache that any machine can hold.
const std::vector<std::string> collidingWords = {"sample:ascend-pr3404", "--max-model-len", "1024",
                                                 "--kv-cache-memory-bytes", "96M"};

bool hasFinding(const Result& result, const std::string& rule) {
    return std::ranges::count(result.review.findings, rule, &Finding::rule) > 0;
}

struct Studio : Desk {
    using Desk::Desk;

    CodeEdit& code() { return find<CodeEdit>("code"); }
    QString text() { return code().toPlainText(); }
    QString status() { return find<QLabel>("editorStatus").text(); }
    /// Selects the first such text, as a drag would.
    void select(const QString& part) {
        code().setFocus();
        code().moveCursor(QTextCursor::Start);
        QVERIFY2(code().find(part, QTextDocument::FindCaseSensitively), qPrintable(part + " in\n" + text()));
    }
    void retype(const QString& part, const QString& typed) {
        select(part);
        type(typed);
        QApplication::processEvents();
    }
    /// Makes the first buffer larger.
    void grow(const QString& bytes) { retype("\"size\": \"", "\"size\": \"" + bytes + " + "); }
    [[nodiscard]] Bytes firstSize() const { return result().map.buffers().front().size; }
    /// The editor's file dialog waits for its answer.
    void saveAs(const QString& path) {
        QTimer::singleShot(0, [&] { find<QFileDialog>().setOption(QFileDialog::DontConfirmOverwrite); });
        QTimer::singleShot(0, [&] {
            auto& name = *find<QFileDialog>().findChild<QLineEdit*>("fileNameEdit");
            name.setText(path);
            QTest::keyClick(&name, Qt::Key_Return);
        });
        click("saveProposalAs");
        focus();
    }
    /// By a rename over it, as most editors save.
    static void editElsewhere(const QString& path, const QString& part, const QString& other) {
        QString content = QString::fromStdString(readFile(path.toStdString()));
        QVERIFY(content.contains(part));
        writeFile(path.toStdString(), content.replace(content.indexOf(part), part.size(), other).toStdString());
    }
};

} // namespace

class TestEditor : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { qputenv("KVATLAS_PYTHON", "/no/such/python"); }

    void aCollisionIsCuredVerifiedAndExported() {
        Studio desk({"sample:ascend-pr3404"});
        desk.typeFlags(" --max-model-len 1024 --kv-cache-memory-bytes 96M");
        desk.click("editCopy");
        QVERIFY2(desk.code().isVisible() && desk.find<MapView>().isVisible(), qPrintable(desk.error()));
        QVERIFY(hasFinding(desk.result(), "block-collision"));
        QVERIFY(desk.find<QTextBrowser>("editorFaults").toPlainText().contains("block_stride"));
        const Bytes size = desk.firstSize();

        for (const QString role : {"k", "v"}) {
            desk.retype(
                QString(R"("view": "%1", "of": "%1")").arg(role),
                QString(R"("view": "%1", "of": "cache", "offset": "layer_offset", "block_stride": "page")").arg(role));
        }
        QVERIFY2(!desk.workspace.isStale(), qPrintable(desk.workspace.error()));
        QVERIFY(!hasFinding(desk.result(), "block-collision"));
        QVERIFY(desk.find<QTextBrowser>("editorFaults").toPlainText().startsWith("No errors"));
        QCOMPARE(desk.firstSize(), size);

        desk.click("allocate");
        QTRY_VERIFY_WITH_TIMEOUT(desk.find<QPushButton>("start").isEnabled(), 30'000);
        QVERIFY(desk.find<QCheckBox>("verify").isChecked());
        desk.click("start");
        QTRY_VERIFY2_WITH_TIMEOUT(desk.result().verification, qPrintable(desk.error()), 120'000);
        QCOMPARE(desk.result().verification->corruptedBlocks, 0U);
        QVERIFY(desk.result().verification->checked > MiB * 64 && desk.result().scenario.proposal);
        QTRY_VERIFY(desk.window.findChild<QDialog*>() == nullptr);
        desk.focus();

        QVERIFY(!desk.code().marks().lit.empty());
        desk.click("pin");
        QVERIFY(desk.find<QWidget>("compare").isVisible());
        QVERIFY(hasFinding(*desk.workspace.pinned(), "block-collision"));
        desk.pressControl(Qt::Key_E);
        desk.pick("exportContent", "The comparison on one page");
        const QString page = desk.folder.filePath("review.pdf");
        desk.exportTo(page);
        QTRY_VERIFY_WITH_TIMEOUT(QFile::exists(page), 60'000);
        const QString pdf = QString::fromLatin1(QByteArray::fromStdString(readFile(page.toStdString())));
        QCOMPARE(pdf.count(QRegularExpression("/Type /Page\\b")), 1);
    }

    void aMistakeShowsAtItsLineAndThePictureStays() {
        Studio desk(smallWords);
        desk.click("editCopy");
        desk.grow("nonsense");
        const std::shared_ptr<const Result> good = desk.workspace.result();
        QTRY_COMPARE(desk.code().marks().mistake, desk.code().line());
        QVERIFY2(desk.status().contains("nonsense"), qPrintable(desk.status()));
        QVERIFY(desk.workspace.isStale() && desk.error().isEmpty() && !good->map.views().empty());
        desk.retype("nonsense", "0");
        QVERIFY(!desk.workspace.isStale() && desk.code().marks().mistake == 0 && !desk.status().contains("nonsense"));
    }

    void aSlipInTheJsonIsToldPlainly_data() {
        QTest::addColumn<QString>("typed");
        QTest::addColumn<QString>("told");
        QTest::newRow("open quote") << "\"shape\": [\"" << "quote is not closed";
        QTest::newRow("bare key") << "shape: [" << "double quotes";
        QTest::newRow("no comma") << "\"rows\": 1 \"shape\": [" << "a comma";
    }
    void aSlipInTheJsonIsToldPlainly() {
        QFETCH(QString, typed);
        QFETCH(QString, told);
        Studio desk(smallWords);
        desk.click("editCopy");
        desk.select("\"shape\": [");
        desk.press(Qt::Key_Delete);
        desk.press(Qt::Key_End, Qt::ShiftModifier);
        desk.type(typed);
        QTRY_VERIFY2(desk.status().contains(told), qPrintable(desk.status()));
        QCOMPARE(desk.code().marks().mistake, desk.code().line());
    }

    void anEditAfterAMeasurementCanBeTakenBack() {
        Studio desk(smallWords);
        desk.click("editCopy");
        const QString text = desk.text();
        desk.workspace.showAllocation(desk.result());
        desk.saveAs(desk.folder.filePath("mine.json"));
        QCOMPARE(desk.workspace.unsavedMeasurement(), desk.workspace.result());
        desk.code().setFocus();
        desk.answering("Cancel", [&] { desk.type(" "); });
        QTRY_COMPARE(desk.text(), text);
        QCOMPARE(desk.workspace.unsavedMeasurement(), desk.workspace.result());
    }

    void theCursorAndTheMapPointAtEachOther() {
        Studio desk(collidingWords);
        desk.click("editCopy");
        std::vector<ViewId> lit;
        connect(&desk.find<EditorPane>(), &EditorPane::viewsLit, this,
                [&](const std::vector<ViewId>& views) { lit = views; });
        desk.select(R"("view": "v")");
        const int line = desk.code().line();
        QCOMPARE(lit.size(), 12U); // Every fourth of 48 layers has attention.
        for (const ViewId view : lit)
            QCOMPARE(nameOf(desk.result().map.view(view).role), "v");
        const ViewId value = lit.back();
        desk.pressControl(Qt::Key_Home);
        QVERIFY(lit.empty());
        desk.workspace.select({.buffer = desk.result().map.view(value).buffer, .view = value});
        QCOMPARE(desk.code().line(), line);

        auto& map = desk.find<MapView>();
        map.setZoom(ByteRange{Bytes(0), MiB});
        desk.grow("4096");
        QVERIFY(map.zoom() == ByteRange(Bytes(0), MiB) && desk.selection().view == value);
        desk.find<EditorPane>().disconnect(this);
    }

    void namesAreCompletedAndExplained() {
        Studio desk(smallWords);
        desk.click("editCopy");
        const Bytes size = desk.firstSize();
        desk.retype("\"size\": \"", "\"size\": \"0 +  + ");
        for (int step = 0; step < 3; ++step)
            desk.press(Qt::Key_Left);
        desk.type("block_si");
        desk.press(Qt::Key_Tab);
        QCOMPARE(desk.firstSize(), size + Bytes(16));
        QVERIFY2(desk.status().contains("block_size = 16"), qPrintable(desk.status()));
        desk.click("showTorch");
        desk.click("copyTorch");
        QCOMPARE(QApplication::clipboard()->text().toStdString(), desk.result().plan.torchCode);
        desk.click("showReference");
        QVERIFY(desk.find<QTextBrowser>("reference").toPlainText().contains("concatenate"));
    }

    void undoAndBackLoseNoEdit() {
        Studio desk(smallWords);
        QApplication::processEvents();
        const Bytes size = desk.firstSize();
        desk.click("editCopy");
        QApplication::processEvents();
        desk.grow("4096");
        QCOMPARE(desk.firstSize(), size + Bytes(4096));
        desk.press(Qt::Key_Left, Qt::AltModifier);
        QVERIFY(desk.firstSize() == size && !desk.text().contains("4096 +"));
        desk.pressControl(Qt::Key_Z);
        QCOMPARE(desk.firstSize(), size + Bytes(4096));
        desk.press(Qt::Key_Z, Qt::ControlModifier | Qt::ShiftModifier);
        QCOMPARE(desk.firstSize(), size);
        desk.pressControl(Qt::Key_Z);

        while (desk.result().scenario.proposal)
            desk.choose("Back");
        QVERIFY(!desk.code().isVisible());
        desk.answering("Resume", [&] { desk.click("editCopy"); });
        QCOMPARE(desk.firstSize(), size + Bytes(4096));
    }

    void unsavedEditsAreNotDroppedUnasked() {
        Studio desk(smallWords);
        desk.click("editCopy");
        desk.grow("4096");
        desk.answering("Cancel", [&] { desk.workspace.open("sample:hybrid"); });
        desk.answering("Cancel", [&] { desk.window.close(); });
        desk.answering("Cancel", [&] { desk.click("leaveProposal"); });
        QVERIFY(desk.code().isVisible() && desk.text().contains("4096 +"));
        desk.saveAs("/proc/version.json");
        QVERIFY2(desk.error().contains("not saved"), qPrintable(desk.error()));
        desk.answering("Discard", [&] { desk.click("leaveProposal"); });
        QVERIFY(!desk.code().isVisible() && !desk.result().scenario.proposal);
    }

    void aSavedProposalOpensInTheEditorEvenWithAMistake() {
        Studio first(smallWords);
        first.click("editCopy");
        first.grow("4096");
        const QString path = first.folder.filePath("mine.json");
        first.saveAs(path);
        QCOMPARE(first.result().scenario.proposal->name, path.toStdString());
        {
            Studio second({path.toStdString()});
            QVERIFY(second.code().isVisible());
            QCOMPARE(second.text(), first.text());
            QCOMPARE(second.firstSize(), first.firstSize());
        }
        first.focus();
        first.grow("nonsense");
        first.pressControl(Qt::Key_S);
        Studio third({path.toStdString()});
        QVERIFY(third.code().isVisible() && third.workspace.isStale());
        QCOMPARE(third.code().marks().mistake, first.code().line());
    }

    void aChangeOnDiskIsLoadedUnlessThereAreEdits() {
        Studio desk(smallWords);
        const Bytes size = desk.firstSize();
        desk.click("editCopy");
        desk.grow("1000");
        const QString path = desk.folder.filePath("mine.json");
        desk.saveAs(path);
        desk.typeFlags(" --request-len 100");
        Studio::editElsewhere(path, "1000 +", "2000 +");
        QTRY_COMPARE(desk.firstSize(), size + Bytes(2000));
        Studio::editElsewhere(path, "2000 +", "3000 +");
        QTRY_COMPARE(desk.firstSize(), size + Bytes(3000));
        QCOMPARE(desk.result().map.pool().requestLength, 100U);

        desk.retype("3000", "4000");
        Studio::editElsewhere(path, "3000 +", "5000 +");
        QTRY_VERIFY(desk.find<QLabel>("fileNews").isVisible());
        desk.answering("Cancel", [&] { desk.click("saveProposal"); });
        QCOMPARE(desk.firstSize(), size + Bytes(4000));
        desk.click("reloadProposal");
        QCOMPARE(desk.firstSize(), size + Bytes(5000));
        desk.click("undoEdit");
        QCOMPARE(desk.firstSize(), size + Bytes(4000));
    }
};

QTEST_MAIN(TestEditor)
#include "tst_editor.moc"
