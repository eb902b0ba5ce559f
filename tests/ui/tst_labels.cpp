// Figures place their labels by estimate. Here Qt sets each in the real font, and none may be cut or lie on another.
// A figure is checked by being in a SceneView of the window or on a page of a report; any other joins through check().

#include "document/answers.h"
#include "report/finding_outline.h"
#include "report/sheets.h"
#include "report/tailoring.h"
#include "source/samples.h"
#include "source/shell_words.h"
#include "support/desk.h"
#include "support/scenes.h"
#include "ui/export/painted.h"
#include "ui/timeline/replayer.h"
#include "ui/views/map_view.h"
#include "ui/widgets/painting.h"

#include <QFontInfo>
#include <QFontMetricsF>
#include <QStackedWidget>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

/// What is left of the Map beside the editor in the smaller window.
constexpr double besideEditor = 680;

class LabelCheck {
public:
    void check(const Scene& scene, const QString& place) {
        std::vector<std::pair<QRectF, QString>> inks;
        for (const Mark& mark : scene.marks()) {
            if (mark.shape != Shape::Label)
                continue;
            const QString text = toQt(mark.text);
            const QFontMetricsF& metrics = metricsOf(mark.style.font);
            const double width = metrics.horizontalAdvance(text);
            const double x = mark.box.x + (mark.box.width - width) * static_cast<double>(mark.style.align) / 2;
            const QRectF ink = metrics.tightBoundingRect(text).translated(x, baselineOf(mark)).adjusted(1, 1, -1, -1);
            if (!mark.hint.empty())
                complain(place, QString("'%1' is cut short to '%2'").arg(toQt(mark.hint), text));
            else if (width > mark.box.width + 0.5)
                complain(place, QString("'%1' takes %2 px of %3").arg(text).arg(width).arg(mark.box.width));
            if (!ink.isValid())
                continue;
            if (!QRectF(0, 0, scene.width(), scene.height()).contains(ink))
                complain(place, QString("'%1' leaves the figure").arg(text));
            for (const auto& [other, said] : inks) {
                if (other.intersects(ink))
                    complain(place, QString("'%1' lies on '%2'").arg(text, said));
            }
            inks.emplace_back(ink, text);
        }
    }

    [[nodiscard]] const QStringList& complaints() const { return m_complaints; }

private:
    const QFontMetricsF& metricsOf(Font font) {
        const auto key = std::tuple(font.size, font.bold, font.mono);
        const auto known = m_metrics.find(key);
        return (known != m_metrics.end() ? known : m_metrics.emplace(key, toQt(font)).first)->second;
    }
    void complain(const QString& place, const QString& what) { m_complaints.append(place + ": " + what); }

    std::map<std::tuple<TextSize, bool, bool>, QFontMetricsF> m_metrics;
    QStringList m_complaints;
};

void bringToFront(QWidget* page) {
    for (; page->parentWidget() != nullptr; page = page->parentWidget()) {
        if (auto* stack = qobject_cast<QStackedWidget*>(page->parentWidget()))
            stack->setCurrentWidget(page);
    }
    QApplication::processEvents();
}

} // namespace

class TestLabels : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() {
        if (QFontInfo(toQt(bodyFont)).family() != "Inter" || QFontInfo(toQt(monoFont)).family() != "JetBrains Mono")
            QSKIP("fonts-inter or fonts-jetbrains-mono is not installed");
    }

    void theCheckFindsEachKindOfFlaw() {
        Scene scene(200);
        scene.setHeight(60);
        scene.label({0, 0, 100, 20}, "one label", {bodyFont});
        scene.label({40, 4, 100, 20}, "another", {bodyFont});
        scene.label({0, 30, 40, 20}, "far too long for this", {bodyFont});
        scene.label({180, 30, 100, 20}, "past the edge", {bodyFont});
        LabelCheck labels;
        labels.check(scene, "");
        QCOMPARE(labels.complaints().size(), 3);
    }

    void estimatesAreNeverTooNarrow() {
        for (const Font font : {smallFont, smallBoldFont, bodyFont, boldFont, monoFont, largeFont}) {
            for (const char* text :
                 {"~58.81 GiB", "1,024 × 8 heads · 4,096 B", "--max-num-batched-tokens", "MW 100%…"}) {
                const double real = QFontMetricsF(toQt(font)).horizontalAdvance(text);
                QVERIFY2(real <= textWidth(text, font) && textWidth(text, font) < real * 1.15, text);
            }
        }
    }

    void anAddressKeepsItsLetters() {
        const QFontMetricsF metrics(toQt(bodyFont));
        QCOMPARE(metrics.horizontalAdvance("0x7"), metrics.horizontalAdvance("x07"));
    }

    void aComparisonsFirstPageStandsAlone() {
        LabelCheck labels;
        for (const char* line :
             {"sample:ascend-pr3007 sample:ascend-pr3404", "sample:ascend-pr3404 sample:packed",
              "sample:nhd-hnd --after VLLM_KV_CACHE_LAYOUT=HND", "sample:tpu-scratch --after=--engine=tpu-vllm-0.10.2",
              "sample:one-buffer sample:sglang-stranded-pool", "sample:sglang-request-table sample:sliding-window",
              "sample:capture sample:snapshot", "sample:ascend-pr3404 --vary releases",
              "sample:Llama-3.1-8B --vary cards"}) {
            std::vector<std::string> words = splitWords(line);
            const SideWords sides = takeSideWords(words);
            const Outline outline = outlineOf(compareSources(words, sides, {}), ReportOptions());
            const std::vector<Scene> pages = pagesOf(outline, pdfPageHeight());
            QVERIFY2(says(pages.front(), "kvatlas compare"), line);
            for (const Scene& page : pages)
                labels.check(page, line);
        }
        QCOMPARE(labels.complaints().join('\n'), QString());
    }

    void everyLabelIsWholeAndClear_data() {
        QTest::addColumn<QString>("words");
        for (const Sample& sample : allSamples())
            QTest::newRow(sample.name.c_str()) << "sample:" + toQt(sample.name);
        for (const char* name : {"dense", "hybrid", "mla", "sliding-window"})
            QTest::addRow("%s on the newest vLLM", name) << QString("sample:%1 --engine vllm").arg(name);
    }
    void everyLabelIsWholeAndClear() {
        QFETCH(QString, words);
        std::vector<std::string> arguments;
        for (const QString& word : words.split(' '))
            arguments.push_back(word.toStdString());
        Desk desk(arguments);
        LabelCheck labels;
        const Result& result = desk.result();
        labels.check(MapFigure(result).whole({.width = besideEditor}), "Map beside the editor");
        for (const Scene& page : pagesOf(outlineOf(desk.workspace.result(), ReportOptions()), pdfPageHeight()))
            labels.check(page, "PDF");
        if (const std::vector<Finding>& findings = result.review.findings; !findings.empty()) {
            for (const Scene& page : pagesOf(outlineOfFinding(result, findings.front().rule), pdfPageHeight()))
                labels.check(page, "PDF of " + toQt(findings.front().rule));
        }

        // Compare needs two layouts, so this one is then set against two edits of itself.
        const QString flags = desk.workspace.flags();
        for (const QString& edit : QStringList{"", " --request-len 200", " --strategy packed"}) {
            const bool isCompared = !edit.isEmpty();
            if (isCompared) {
                if (!desk.workspace.pinned())
                    desk.workspace.pin();
                desk.workspace.setWorkload(std::nullopt);
                desk.workspace.setFlags(flags + edit);
            }
            for (const QSize size : {QSize(1280, 720), QSize(1920, 1080)}) {
                desk.window.resize(size);
                for (SceneView* view : desk.window.findChildren<SceneView*>()) {
                    if (isCompared && !QStringList{"compare", "capacity", "map"}.contains(view->objectName()))
                        continue;
                    bringToFront(view);
                    std::ignore = view->scene();
                    QTRY_VERIFY_WITH_TIMEOUT(!Replayer::of(desk.workspace).isBusy(), 120'000);
                    labels.check(view->scene(),
                                 QString("%1 at %2%3").arg(view->accessibleName()).arg(size.width()).arg(edit));
                }
            }
        }
        for (const QString& complaint : labels.complaints())
            qWarning().noquote() << complaint;
        QCOMPARE(labels.complaints().size(), 0);
    }
};

QTEST_MAIN(TestLabels)
#include "tst_labels.moc"
