#include "figure/typeset.h"
#include "pipeline/verdict.h"
#include "report/line_breaks.h"
#include "report/reports.h"
#include "support/printing.h"
#include "support/results.h"

#include <QProcess>
#include <QRegularExpression>
#include <QXmlStreamReader>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

/// A result with the text in every place that a user, or a file that they were sent, can reach.
Result resultWithText(const std::string& text) {
    Result result = sampleResult("hybrid");
    result.scenario.modelName = result.scenario.source = result.plan.model = result.plan.torchCode = text;
    result.plan.acceleratorTitle = text;
    result.plan.skippedFlags = result.plan.adoptionTerms = result.scenario.flags = {text};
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

QString outputOf(const QString& program, const std::vector<std::string>& lines) {
    QString script;
    for (const std::string& line : lines)
        script += QString::fromStdString(line + "\n");
    QProcess process;
    process.start(program, {"-c", script});
    process.waitForFinished();
    return process.readAllStandardOutput();
}

} // namespace

class TestReports : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() {
        for (const Sample& sample : allSamples())
            m_results.push_back(inspect(sample.scenario));
        m_results.push_back(sampleResult("dense", ""));
        m_results.push_back(sampleResult("mla", ""));
        m_results.push_back(resultWithText(std::string(300, 'x') + " and more"));
    }

    void textOpensWithTheVerdictAndFitsTheTerminal() {
        for (const Result& result : m_results) {
            const QString text = QString::fromStdString(textReport(result, false));
            QVERIFY(text.startsWith(QString::fromStdString(verdictOf(result).headline).left(12)));
            for (const QString& line : text.split('\n'))
                QVERIFY2(line.size() <= 100 || line.startsWith("xxx"), qPrintable(line));
            for (const Finding& finding : result.review.findings)
                QVERIFY(text.contains(QString::fromStdString(finding.rule).left(40)));
        }
    }

    void colourAddsOnlyEscapes() {
        QString coloured = QString::fromStdString(textReport(m_results.front(), true));
        QVERIFY(coloured.contains('\x1b'));
        QCOMPARE(coloured.remove(QRegularExpression("\x1b\\[[0-9;]*m")).toStdString(),
                 textReport(m_results.front(), false));
    }

    void theMemoryBarIsToScale() {
        // One request of 8,192 tokens is 512 of 1,024 blocks, and the budget is twice the pool.
        const Result result =
            sampleResult("dense", "--max-model-len 8192 --available-gib 4 --num-gpu-blocks-override 1024");
        const QString bar = matches(QString::fromStdString(textReport(result, false)), R"(\n  \[(.*)\]\n)").at(0);
        QCOMPARE(bar.size(), 96);
        QCOMPARE(bar.count(' '), 48);
    }

    void controlCharactersNeverReachATerminal() {
        const std::string text = textReport(resultWithText("a\x1b[2Jb\rc\x07 \xc2\x9b d\xff \xe2\x80\xae é"), false);
        QVERIFY(text.find("a?[2Jb?c? ? d? ? é") != std::string::npos);
        QVERIFY(std::ranges::none_of(
            text, [](unsigned char byte) { return (byte < 0x20 && byte != '\n') || byte == 0x9b || byte == 0xff; }));
    }

    void markupInNamesStaysText() {
        const QString html = QString::fromStdString(htmlReport(resultWithText("<script>\"'&\x01")));
        QVERIFY(html.contains("&#60;script&#62;&#34;&#39;&#38;?"));
        QVERIFY(!html.contains("<script") && !html.contains('\x01'));
    }

    void htmlIsOneFileWhoseLinksResolve() {
        for (const Result& result : m_results) {
            const QString html = QString::fromStdString(htmlReport(result));
            QStringList ids = matches(html, R"re( id="([^"]*)")re");
            QCOMPARE(ids.removeDuplicates(), 0);
            for (const QString& target : matches(html, R"re((?:href="|src="|url\()([^")]*))re"))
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

    void brokenLinesStillRun() {
        const std::string command =
            R"(printf '<%s>' a-word-that-is-longer-than-a-line 'it'\''s {"a": "b c"}, été' x y z)";
        for (std::size_t columns = 12; columns < 50; ++columns) {
            const std::vector<std::string> lines = shellLines(command, columns);
            QVERIFY(std::ranges::all_of(lines, [&](const std::string& line) { return textColumns(line) <= columns; }));
            QCOMPARE(outputOf("sh", lines), R"(<a-word-that-is-longer-than-a-line><it's {"a": "b c"}, été><x><y><z>)");
        }
        const std::vector<std::string> lines =
            pythonLines("for n in [1]:\n    print(sum((n, 20, 300, 4000, 50000)))  # a remark that goes on and on", 24);
        QVERIFY(lines.size() > 3);
        QCOMPARE(outputOf("python3", lines), "54321\n");
    }

private:
    std::vector<Result> m_results;
};

QTEST_GUILESS_MAIN(TestReports)
#include "tst_reports.moc"
