// The command field and the controls.
#include "document/document.h"
#include "engines/engines.h"
#include "source/shell_words.h"
#include "support/desk.h"
#include "ui/command/setting_box.h"

#include <QClipboard>
#include <QTextBlock>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

QStringList offered(const std::string& release, const QString& typed) {
    QStringList words;
    for (const Completion& each : FlagCompleter(release).after(typed, false).completions)
        words += each.text;
    return words;
}

/// As the box reads, in grey or not.
QString shownBy(Desk& desk, const char* name) {
    const auto& box = desk.find<QComboBox>(name);
    if (box.isEditable() && box.currentText().isEmpty())
        return box.lineEdit()->placeholderText();
    return box.currentIndex() < 0 && !box.isEditable() ? box.placeholderText() : box.currentText();
}

void choose(Desk& desk, const char* name, const QString& item) {
    auto& box = desk.find<QComboBox>(name);
    const int index = box.findText(item, Qt::MatchContains);
    QVERIFY2(index >= 0, qPrintable(item));
    box.setCurrentIndex(index);
    emit box.activated(index);
}

} // namespace

class TestCommand : public QObject {
    Q_OBJECT

private slots:
    void aDefaultShowsWhatItResolvesTo_data() {
        QTest::addColumn<QString>("line");
        QTest::addColumn<QByteArray>("control");
        QTest::addColumn<QString>("shown");
        const auto row = [](const char* line, const char* control, const char* shown) {
            QTest::addRow("%s: %s", line, control) << QString(line) << QByteArray(control) << QString(shown);
        };
        // The defaults of EngineArgs and ServerArgs for an H100.
        row("sample:dense --engine vllm-0.10.2", "--gpu-memory-utilization", "0.9 (default)");
        row("sample:dense --engine vllm-0.10.2", "--max-num-seqs", "1024 (default)");
        row("sample:dense --engine vllm-0.10.2", "--kv-cache-dtype", "bfloat16 (default)");
        row("sample:dense --engine vllm-0.10.2", "--enable-prefix-caching", "on (default)");
        row("sample:hybrid --engine vllm-0.10.2", "--enable-prefix-caching", "off (default)");
        row("sample:dense --no-enable-prefix-caching", "--enable-prefix-caching", "off");
        row("sample:dense --spec-method ngram --spec-tokens 7 --engine vllm", "--speculative-config",
            "ngram, 7 tokens");
        row("sample:dense --engine sglang", "--page-size", "1 (default)");
        row("sample:dense --engine sglang", "--chunked-prefill-size", "8192 (default)");
        row("sample:dense --engine sglang --disaggregation-mode decode", "--disable-radix-cache", "off (default)");
    }
    void aDefaultShowsWhatItResolvesTo() {
        QFETCH(QString, line);
        QFETCH(QByteArray, control);
        QFETCH(QString, shown);
        Desk desk(splitWords(line.toStdString()));
        QVERIFY2(desk.workspace.result(), qPrintable(desk.workspace.error()));
        desk.pressControl(Qt::Key_K);
        QCOMPARE(shownBy(desk, control.constData()), shown);
    }

    void aControlOfSeveralFlagsReplacesThemAll() {
        Desk desk({"sample:hybrid", "--engine", "sglang"});
        desk.pressControl(Qt::Key_K);
        const QString before = desk.flags();
        choose(desk, "--speculative-algorithm", "n-gram, 3");
        QVERIFY(desk.flags().contains("--speculative-algorithm NGRAM"));
        choose(desk, "--speculative-algorithm", "MTP, 2");
        QCOMPARE(desk.flags(), before + " --speculative-algorithm NEXTN --speculative-num-steps 2 "
                                        "--speculative-eagle-topk 1 --speculative-num-draft-tokens 3");
        QCOMPARE(shownBy(desk, "--speculative-algorithm"), "MTP, 2 tokens");
        choose(desk, "--speculative-algorithm", "default");
        QCOMPARE(desk.flags(), before);
    }

    void aControlExplainsASavedFlagThatIsNotKnown() {
        Desk desk(smallWords);
        Result newer = desk.result();
        newer.scenario.flags.emplace_back("--of-a-later-release");
        desk.workspace.open(desk.write("newer.json", saveResult(newer)).toStdString());
        choose(desk, "--block-size", "64");
        QVERIFY2(desk.workspace.error().contains("--of-a-later-release"), qPrintable(desk.workspace.error()));
    }

    void theListTellsTheDefaultOfAFlagThatIsGiven() {
        Desk desk({"sample:dense", "--block-size", "64"});
        desk.pressControl(Qt::Key_K);
        auto& box = desk.find<QComboBox>("--block-size");
        box.showPopup();
        QCOMPARE(box.itemText(0), "16 (default)");
        QCOMPARE(box.currentText(), "64");
    }

    void everyReleaseTakesAllThatItOffers() {
        for (const Choice& release : engineChoices()) {
            const std::unique_ptr<Engine> engine = findEngine(release.name);
            std::vector<std::string> names;
            for (const KnownFlag& flag : engine->family().settings().knownFlags(release.name)) {
                names.push_back(flag.name);
                for (const std::string& value : flag.name.starts_with('-') ? flag.choices : std::vector<std::string>())
                    QVERIFY2(engine->acceptedFlags({flag.name, value}).size() == 2, (flag.name + value).c_str());
            }
            for (const Control& control : controlsOf(release.name)) {
                const std::string& name = control.names.front();
                QVERIFY2(std::ranges::count(names, name) == 1 || name == "--strategy" || name == "--request-len",
                         (release.name + " " + name).c_str());
            }
        }
    }

    void completionFollowsTheRelease() {
        QVERIFY(offered("vllm-0.10.2", "--swap").contains("--swap-space"));
        QVERIFY(!offered("vllm", "--swap").contains("--swap-space"));
        QVERIFY(offered("vllm-0.10.2", "VLLM_ATT").contains("VLLM_ATTENTION_BACKEND"));
        QVERIFY(offered("vllm", "VLLM_ATT").isEmpty());
        QCOMPARE(offered("vllm-0.10.2", "--mamba-cache-dtype "), QStringList({"auto", "float32"}));
        QCOMPARE(offered("vllm-0.10.2", "VLLM_KV_CACHE_LAYOUT=H"), QStringList({"HND"}));
        QCOMPARE(offered("vllm", "--m").value(0), "--max-model-len");
        QCOMPARE(offered("sglang", "--c").value(0), "--context-length");
        QVERIFY(offered("sglang", "--kv-cache-dtype=fp8").contains("fp8_e4m3"));
        QCOMPARE(offered("vllm", "-tp 2 --strategy p"), QStringList({"packed"}));
        QVERIFY(offered("vllm", "--max-model-len 4").isEmpty());
        QVERIFY(offered("vllm", "--hf-overrides '{ --m").isEmpty());
    }

    void tabCompletesAFlagAndThenItsValue() {
        Desk desk({"sample:dense"});
        desk.typeFlags(" --kv-cache-d");
        QVERIFY(desk.find<QTreeWidget>("completions").isVisible());
        desk.press(Qt::Key_Tab);
        desk.type("fp8_e5");
        desk.press(Qt::Key_Tab);
        QVERIFY2(desk.flags().endsWith(" --kv-cache-dtype fp8_e5m2 "), qPrintable(desk.flags()));
        QVERIFY(!desk.workspace.isStale());
        desk.type("--en");
        desk.press(Qt::Key_Escape);
        QVERIFY(!desk.find<QTreeWidget>("completions").isVisible() && desk.flags().endsWith("--en"));
    }

    void flagsThatNoPlanReadsGoLastButNotWhileTyping() {
        Desk desk({"sample:dense", "--port", "8000", "-tp", "2", "--request-len", "512"});
        const QString opened = desk.flags();
        QVERIFY2(opened.endsWith("-tp 2 --request-len 512 --port 8000"), qPrintable(opened));
        desk.typeFlags(" -tp 4 --served-model-name a b -tp 8");
        QCOMPARE(desk.flags(), opened + " -tp 4 --served-model-name a b -tp 8");
        desk.press(Qt::Key_Return);
        QVERIFY2(desk.flags().endsWith("-tp 8 --request-len 512 --port 8000 --served-model-name a b"),
                 qPrintable(desk.flags()));
        desk.type(" ");
        QCOMPARE(desk.result().plan.tensorParallel, 8U);
    }

    void aLongCommandWrapsBetweenWordsAndCopiesAsTyped() {
        Desk desk({"sample:dense"});
        desk.window.resize(1280, 720);
        auto& field = desk.find<CommandField>("flags");
        const int oneLine = field.height();
        QApplication::clipboard()->setText(QString(" \\\n  --max-num-batched-tokens 4096").repeated(8));
        desk.pressControl(Qt::Key_L);
        desk.pressControl(Qt::Key_V);
        QTRY_VERIFY(field.height() > oneLine);
        const QTextLayout& lines = *field.document()->firstBlock().layout();
        QVERIFY(lines.lineCount() > 1);
        for (int line = 1; line < lines.lineCount(); ++line)
            QCOMPARE(desk.flags().at(lines.lineAt(line).textStart() - 1), ' ');
        QCOMPARE(desk.result().plan.batchedTokens, 4096U);
        desk.pressControl(Qt::Key_A);
        desk.pressControl(Qt::Key_C);
        QVERIFY(QApplication::clipboard()->text().endsWith("4096 --max-num-batched-tokens 4096"));
    }
};

QTEST_MAIN(TestCommand)
#include "tst_command.moc"
