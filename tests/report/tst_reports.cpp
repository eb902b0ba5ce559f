#include "figure/compare/causes_figure.h"
#include "figure/compare/compare_figure.h"
#include "pipeline/verdict/verdict.h"
#include "report/formats.h"
#include "report/line_breaks.h"
#include "report/reports.h"
#include "report/sheets.h"
#include "support/printing.h"
#include "support/results.h"
#include "support/scenes.h"

#include <QProcess>
#include <QRegularExpression>
#include <QTextBlock>
#include <QTextDocument>
#include <QXmlStreamReader>
#include <span>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

/// A result with the text in every place that a user, or a file that they were sent, can reach.
Result resultWithText(const std::string& text) {
    Result result = sampleResult("hybrid");
    result.scenario.modelName = result.scenario.source = result.plan.model = result.plan.torchCode = text;
    result.plan.acceleratorTitle = text;
    result.plan.skippedFlags = result.plan.adoptionTerms = {text};
    result.scenario.flags = {"--served-model-name=" + text};
    result.plan.notes = {{NoteKind::Remark, text}, {NoteKind::Unmodelled, text}};
    result.plan.derivations.push_back({Topic::Model, text, text, text});
    result.allocation = {.device = {text, text}};
    result.review.skipped = {{text, text}};
    Finding& finding = result.review.findings.front();
    finding.severity = Severity::Error;
    finding.rule = finding.title = finding.message = finding.advice = text;
    return result;
}

QStringList matches(const QString& text, const char* pattern) {
    QStringList found;
    for (const QRegularExpressionMatch& match : QRegularExpression(pattern).globalMatch(text))
        found << match.captured(1);
    return found;
}

std::shared_ptr<const Result> shared(const Result& result) {
    return std::make_shared<const Result>(result);
}

QString outputOf(const QString& program, const std::vector<std::string>& lines, const std::string& input = "") {
    QString script;
    for (const std::string& line : lines)
        script += QString::fromStdString(line + "\n");
    QProcess process;
    process.start(program, {"-c", script});
    process.write(input.c_str());
    process.closeWriteChannel();
    process.waitForFinished();
    return process.readAllStandardOutput();
}

} // namespace

class TestReports : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() {
        for (const Sample& sample : allSamples())
            m_results.push_back(inspect(sample.scenario, sample.observation));
        m_results.push_back(sampleResult("dense", ""));
        m_results.push_back(sampleResult("mla", ""));
        m_results.push_back(resultWithText(std::string(300, 'x') + " and more"));
    }

    void textOpensWithTheVerdictAndFitsTheTerminal() {
        for (const Result& result : m_results) {
            const QString text = QString::fromStdString(textReport(outlineOf(result), false));
            QVERIFY(text.startsWith(QString::fromStdString(verdictOf(result).headline).left(10)));
            for (const QString& line : text.split('\n'))
                QVERIFY2(line.size() <= 100 || line.startsWith("xxx"), qPrintable(line));
            const QString whole = QString::fromStdString(textReport(outlineOf(result), false, true));
            for (const QString& line : whole.split('\n'))
                QVERIFY2(line.size() <= 100 || line.startsWith("xxx"), qPrintable(line));
            for (const ListedFinding& listed : findingsOf(result)) {
                const QString rule = QString::fromStdString(listed.finding->rule).left(40);
                QVERIFY((listed.finding->severity == Severity::Info ? whole : text).contains(rule));
            }
        }
    }

    void colourAddsOnlyEscapes() {
        QString coloured = QString::fromStdString(textReport(outlineOf(m_results.front()), true));
        QVERIFY(coloured.contains('\x1b'));
        QCOMPARE(coloured.remove(QRegularExpression("\x1b\\[[0-9;]*m")).toStdString(),
                 textReport(outlineOf(m_results.front()), false));
    }

    void theMemoryBarIsToScale() {
        // One request of 8,192 tokens is 512 of 1,024 blocks, and the budget is twice the pool.
        const Result result =
            sampleResult("dense", "--max-model-len 8192 --available-gib 4 --num-gpu-blocks-override 1024");
        const QString bar =
            matches(QString::fromStdString(textReport(outlineOf(result), false)), R"(\n  \[(.*)\]\n)").at(0);
        QCOMPARE(bar.size(), 96);
        QCOMPARE(bar.count(' '), 48);
    }

    void controlCharactersNeverReachATerminal() {
        const std::string text =
            textReport(outlineOf(resultWithText("a\x1b[2Jb\rc\x07 \xc2\x9b d\xff \xe2\x80\xae é")), false, true);
        QVERIFY(text.find("a?[2Jb?c? ? d? ? é") != std::string::npos);
        QVERIFY(std::ranges::none_of(
            text, [](unsigned char byte) { return (byte < 0x20 && byte != '\n') || byte == 0x9b || byte == 0xff; }));
    }

    void markupInNamesStaysText() {
        const Result result = resultWithText("<img>\"'&\x01");
        const Comparison comparison = compare(shared(sampleResult("dense")), shared(result));
        for (const Outline& outline : {outlineOf(result), outlineOf(comparison)}) {
            for (const std::string& report : {htmlReport(outline), svgReport(outline)}) {
                const QString markup = QString::fromStdString(report);
                QVERIFY(markup.contains("&#60;img&#62;&#34;&#39;&#38;?"));
                QVERIFY(!markup.contains("<img") && !markup.contains('\x01'));
            }
        }
    }

    void markdownShowsNamesAsTheyAre() {
        const QString name = "1. <b>*a* `b` | [c](d) ``` ~e~ _f_ \\ &amp; # g";
        QTextDocument document;
        QString markdown = QString::fromStdString(markdownReport(outlineOf(resultWithText(name.toStdString()))));
        // Qt cannot read Markdown inside an element.
        document.setMarkdown(markdown.remove(QRegularExpression("\n</?details>.*")));
        QVERIFY(document.toPlainText().contains("Predicted: " + name + " (" + name + ")"));
        // The three cells of the derivation.
        QStringList blocks;
        for (QTextBlock block = document.begin(); block.isValid(); block = block.next())
            blocks << block.text();
        QVERIFY(blocks.join('\n').contains(name + "\n" + name + "\n" + name));
        QVERIFY(!document.toHtml().contains("href"));
    }

    void csvCellsAreNeverFormulas() {
        for (const char* name : {"=1+1", "+1", "-1+1", "@SUM(1)", " =1", "a,\"b\";=c"}) {
            const Result result = resultWithText(name);
            const std::string quoted = QString(name).replace('"', "\\\"").toStdString();
            for (const std::string& csv :
                 {csvReport(result), csvReport(compare(shared(sampleResult("dense")), shared(result)))}) {
                const std::string check =
                    "import csv, re, sys; rows = list(csv.reader(sys.stdin)); cells = sum(rows, []); print("
                    "len({len(row) for row in rows}), any(cell.lstrip(\"'\") == \"" +
                    quoted +
                    "\" for cell in cells), "
                    "[cell for cell in cells if re.match(' *[-=+@]', cell) and not re.fullmatch('-[0-9]+', cell)])";
                QCOMPARE(outputOf("python3", {check}, csv), "1 True []\n");
            }
        }
    }

    void csvGivesExactBytes() {
        // 2,048 blocks of 16 tokens, K and V, 8 heads of 128 in two bytes.
        const QString csv = QString::fromStdString(csvReport(sampleResult("dense")));
        QCOMPARE(csv.count("\r\nbuffer,KV,134217728,,"), 32);
        QVERIFY(QString::fromStdString(csvReport(sampleResult("dense", "")))
                    .contains(QRegularExpression("\nsummary,num_blocks,\\d+,yes,")));
    }

    void csvOfSeveralLayoutsKeepsTheChosenFinding() {
        const std::vector<NamedLayout> layouts = {{"", shared(sampleResult("ascend-pr3404"))},
                                                  {"", shared(sampleResult("ascend-pr3760"))},
                                                  {"", shared(sampleResult("packed"))}};
        const std::string csv = writeReport(compare(layouts, 2), Format::Csv, {.finding = "block-collision"});
        QVERIFY(csv.find("\nfinding,block-collision,") != std::string::npos);
    }

    void pagesLoseNoTextAndHoldTheirMarks() {
        const auto textsOf = [](const std::vector<Scene>& pages) {
            QStringList texts;
            for (const Scene& page : pages) {
                // The last two are the footer.
                for (const Mark& mark : std::span(page.marks()).first(page.marks().size() - 2))
                    texts << QString::fromStdString(mark.text);
            }
            texts.removeAll("");
            texts.sort();
            return texts;
        };
        for (const Result& result : m_results) {
            const std::vector<Scene> pages = pagesOf(outlineOf(result), 700);
            QVERIFY(pages.size() > 1);
            QCOMPARE(textsOf(pages), textsOf(pagesOf(outlineOf(result), 1e6)));
            for (const Scene& page : pages)
                QCOMPARE(flawIn(page), std::string());
        }
    }

    void theFirstPageHasTheCommandHoweverManyFindingsFollow() {
        const Result result = sampleResult("ascend-pr3404-connector");
        const Scene first = pagesOf(outlineOf(result), reportWidth * 1.45).front();
        QVERIFY(says(first, "kvatlas inspect") && says(first, "Error: Shared tensors"));
    }

    void everyPairOfSamplesDrawsCleanly() {
        for (std::size_t index = 1; index < m_results.size(); ++index) {
            const Comparison comparison = compare(shared(m_results[index - 1]), shared(m_results[index]));
            for (const double width : {640, 1500}) {
                QCOMPARE(flawIn(comparePageFigure(comparison, width, 2000)), std::string());
                QCOMPARE(flawIn(causesFigure(comparison, width)), std::string());
            }
            for (const QString& line : QString::fromStdString(textReport(outlineOf(comparison), false)).split('\n'))
                QVERIFY2(line.size() <= 100 || line.startsWith("xxx"), qPrintable(line));
        }
    }

    void htmlIsOneFileWhoseLinksResolve() {
        for (const Result& result : m_results) {
            const QString html = QString::fromStdString(htmlReport(outlineOf(result)));
            QStringList ids = matches(html, " id=\"([^\"]*)\"");
            QCOMPARE(ids.removeDuplicates(), 0);
            for (const QString& target : matches(html, "(?:href=\"|src=\"|url\\()([^\")]*)"))
                QVERIFY2(target.startsWith('#') && ids.contains(target.mid(1)), qPrintable(target));
            const QStringList figures = matches(html, "(?s)(<svg.*?</svg>)");
            QCOMPARE(figures.size() > 1, !result.map.buffers().empty());
            for (const QString& figure : figures) {
                QXmlStreamReader reader(figure);
                while (!reader.atEnd())
                    reader.readNext();
                QVERIFY2(!reader.hasError(), qPrintable(reader.errorString()));
            }
        }
    }

    void textTakesTheCellsThatUnicodeGivesIt_data() {
        QTest::addColumn<QByteArray>("text");
        QTest::addColumn<int>("cells");
        QTest::newRow("Han is wide") << QByteArray("a\u6A21\u578B") << 5;
        QTest::newRow("a combining accent takes none") << QByteArray("e\u0301") << 1;
        QTest::newRow("an emoji of the basic plane is wide") << QByteArray("\u2705") << 2;
        QTest::newRow("a mathematical letter is narrow") << QByteArray("\U0001D400") << 1;
        QTest::newRow("a control and a stray byte are replaced") << QByteArray("\x1B\xFF") << 2;
    }
    void textTakesTheCellsThatUnicodeGivesIt() {
        QFETCH(QByteArray, text);
        QFETCH(int, cells);
        QCOMPARE(textColumns(text.toStdString()), static_cast<std::size_t>(cells));
    }

    void brokenLinesStillRun() {
        const std::string command =
            "printf '<%s>' a-word-that-is-longer-than-a-line 'it'\\''s {\"a\": \"b c\"}, été' x -y z";
        for (std::size_t columns = 12; columns < 50; ++columns) {
            const std::vector<std::string> lines = shellLines(command, columns);
            QVERIFY(std::ranges::all_of(lines, [&](const std::string& line) { return textColumns(line) <= columns; }));
            QCOMPARE(outputOf("sh", lines),
                     "<a-word-that-is-longer-than-a-line><it's {\"a\": \"b c\"}, été><x><-y><z>");
        }
        const std::vector<std::string> lines =
            pythonLines("for n in [1]:\n    print(sum((n, 20, 300, 4000, 50000)))  # a remark that goes on and on", 24);
        QVERIFY(lines.size() > 3);
        QCOMPARE(outputOf("python3", lines), "54321\n");
        const std::vector<std::string> steps = {"{\"a\": \"b \\\" c // d\",", "    \"e\": [1, 2]} // one",
                                                "    // two three"};
        QVERIFY(jsonLines("{\"a\": \"b \\\" c // d\", \"e\": [1, 2]} // one two three", 26) == steps);
    }

private:
    std::vector<Result> m_results;
};

QTEST_MAIN(TestReports)
#include "tst_reports.moc"
