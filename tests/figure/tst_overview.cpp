#include "base/errors.h"
#include "base/text.h"
#include "figure/charts/chart.h"
#include "figure/charts/pool_bars.h"
#include "figure/map/map_figure.h"
#include "figure/wording/cache_use.h"
#include "figure/wording/result_facts.h"
#include "figure/wording/terms.h"
#include "pipeline/advice/advice.h"
#include "pipeline/advice/first_change.h"
#include "pipeline/verdict/causes.h"
#include "pipeline/verdict/outlook.h"
#include "plan/accelerator.h"
#include "support/configs.h"
#include "support/printing.h"
#include "support/results.h"
#include "support/scenes.h"

#include <fmt/core.h>
#include <random>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

/// Random models, cards and flags. The generator's own numbers are used, as distributions differ between libraries.
class Draw {
public:
    /// Nothing if the flags are bad input for that model.
    std::optional<Result> next() try {
        const auto model = std::next(realConfigs().begin(), static_cast<std::ptrdiff_t>(below(realConfigs().size())));
        const Accelerator& card = accelerators()[below(accelerators().size())];
        std::string engine = oneOf({"vllm", "vllm-0.27.1", "vllm-0.19.1", "vllm-0.10.2"});
        if (card.platform == Platform::Ascend)
            engine = oneOf({"ascend", "ascend-0.35.0rc1", "ascend-pr3007", "ascend-pr3760"});
        else if (card.platform == Platform::Tpu)
            engine = "tpu";
        const std::string flags =
            fmt::format("--engine {} --accelerator {} --max-model-len 1024 --max-num-seqs 8 {} {} {} {}", engine,
                        card.name, oneOf({"", "-tp 2", "-tp 4", "-tp 8", "-pp 2", "-tp 2 -pp 2 --rank 3", "-dp 2"}),
                        oneOf({"", "", fmt::format("--device-gib {}", 4 + below(200))}),
                        oneOf({"", fmt::format("--kv-cache-memory-bytes {}M", 256 + below(90'000)),
                               fmt::format("--available-gib {}", 1 + below(90)),
                               fmt::format("--num-gpu-blocks-override {}", 100 + below(40'000))}),
                        oneOf({"", "", "--gpu-memory-utilization 0.99", "--gpu-memory-utilization 0.6",
                               "--strategy packed", "--kv-cache-dtype fp8", "--weights-gib 70"}));
        described = model.key() + " " + flags;
        return inspect(withFlagsText({.config = parseJsonObject(model.value().dump(), model.key())}, flags));
    } catch (const InputError&) {
        return std::nullopt;
    }

    std::string described;

private:
    std::size_t below(std::size_t end) { return m_random() % end; }
    std::string oneOf(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }

    std::mt19937 m_random{13}; // NOLINT(cert-msc32-c, cert-msc51-cpp): the draw must repeat
};

bool fitsItsCard(const Result& result) {
    const BarChart chart = deviceChart(result);
    return chart.bars.empty() || chart.bars.front().total() <= result.plan.device.total;
}

} // namespace

class TestOverview : public QObject {
    Q_OBJECT
private slots:
    void whatStartsFitsItsCard() {
        Draw draw;
        std::map<std::string, int> outcomes;
        for (int round = 0; round < 1500; ++round) {
            const std::optional<Result> result = draw.next();
            if (!result)
                continue;
            const std::string outcome = result->refusal ? result->refusal->name : "starts";
            ++outcomes[outcome];
            QVERIFY2(result->refusal || fitsItsCard(*result), draw.described.c_str());
            if (outcome == "device_too_small" && result->plan.pipelineParallel == 1)
                QVERIFY2(!fitsItsCard(*result), draw.described.c_str());
        }
        QVERIFY(outcomes["starts"] > 300 && outcomes["device_too_small"] > 100 && outcomes["out_of_memory"] > 0);
    }

    void adviceAgreesWithTheVerdict() {
        Draw draw;
        int rescued = 0;
        for (int round = 0; round < 60; ++round) {
            std::optional<Result> result = draw.next();
            if (!result)
                continue;
            const Outlook outlook = outlookOf(*result);
            const Advice advice = advise(std::make_shared<const Result>(std::move(*result)));
            QVERIFY2(outlookOf(*advice.result) == outlook, draw.described.c_str());
            QVERIFY2(outlook == Outlook::Starts || advice.goal == Advice::Goal::Start, draw.described.c_str());
            for (const Suggestion& suggestion : advice.suggestions) {
                const Result edited = inspect(kvatlas::edited(advice.result->scenario, suggestion.edit));
                QVERIFY2(!edited.refusal && fitsItsCard(edited), (draw.described + ": " + suggestion.title).c_str());
                rescued += outlook == Outlook::DoesNotStart ? 1 : 0;
            }
        }
        QVERIFY(rescued > 10);
    }

    void theDeviceBarSumsToTheCard() {
        const Result result = sampleResult("dense");
        const BarChart chart = deviceChart(result);
        const DeviceBudget& device = result.plan.device;
        QCOMPARE(chart.bars.front().total(), device.total);
        QCOMPARE(chart.limit->at, *device.weights + *device.activations + *device.driver + *result.map.pool().budget);
    }

    void theDeviceBarOverflowsWhenTheVerdictSaysSo() {
        const Result result = sampleResult("ascend-pr3007");
        const BarChart chart = deviceChart(result);
        QCOMPARE((chart.bars.front().total() - chart.deviceEnd.value().at) / MiB, result.refusal->shortfall / MiB);
    }

    void theStrandedShareIsDrawnToScale() {
        const Result result = sampleResult("sglang-stranded-pool");
        Scene scene(960);
        drawPoolBars(scene, 0, result.map.pool(), 4096);
        const double drawn = areaOf(scene, Ink::Stranded) / areaOf(scene, Ink::State);
        const double real = result.ledger[Category::Stranded].toDouble() / result.ledger[Category::State].toDouble();
        QVERIFY(real > 0.5 && std::abs(drawn / real - 1) < 0.01);
        QVERIFY(areaOf(MapFigure(result).body({.rowsOnly = true}).scene, Ink::Stranded) > 0);
    }

    void estimatesAreMarkedAndUnknownsAreNotZero() {
        for (const Fact& fact : headlineFacts(sampleResult("dense", "--max-model-len 8192")))
            QVERIFY2(fact.value.starts_with('~'), fact.label.c_str());
        for (const Fact& fact : headlineFacts(sampleResult("dense")))
            QVERIFY2(!fact.value.starts_with('~'), fact.label.c_str());
        for (const Fact& fact : headlineFacts(Result()))
            QCOMPARE(fact.value, std::string(unknownText));
    }

    void whatOtherRanksHoldTooIsWaste() {
        const Result result = sampleResult("mla");
        const CacheUse use = cacheUseOf(result);
        QCOMPARE(use.usable(), result.ledger.usable() / 8);
        QCOMPARE(use.usable() + use.wasted(), result.map.allocatedBytes());
        QCOMPARE(use.largestWaste()->size, result.review.findings.at(*use.largestWaste()->subject.finding).bytes);
        const Result split = sampleResult("mla", flagsText(result.scenario) + " -dcp 8");
        QCOMPARE(cacheUseOf(split).usable(), split.ledger.usable());
    }

    void bytesWhereBlocksCollideAreNotUsable() {
        const Result result = sampleResult("ascend-pr3404");
        QCOMPARE(cacheUseOf(result).usable(), Bytes());
        QCOMPARE(cacheUseOf(result).largestWaste()->size, result.ledger.usable());
        QCOMPARE(cacheUseOf(result).wasted(), result.map.allocatedBytes());
    }

    void oneCauseIsOneFinding_data() {
        QTest::addColumn<QString>("sample");
        QTest::addColumn<QString>("more");
        QTest::addColumn<QString>("errors");
        QTest::newRow("duplicates fill the card") << "ascend-pr3007" << "" << "duplicate-allocation+2";
        QTest::newRow("the weights would not fit anyway")
            << "ascend-pr3007" << "--device-gib 30" << "does-not-start+0 duplicate-allocation+1";
        QTest::newRow("a warning is as bad as what follows") << "sglang-request-table" << "" << "oversized-table+2";
        QTest::newRow("two faults of one layout")
            << "ascend-pr3404-connector" << "" << "duplicate-allocation+1 transfer-misaligned+0";
    }

    void oneCauseIsOneFinding() {
        QFETCH(QString, sample);
        QFETCH(QString, more);
        QFETCH(QString, errors);
        const std::string name = sample.toStdString();
        const Result result = sampleResult(name, flagsText(findSample(name).scenario) + " " + more.toStdString());
        std::vector<std::string> found;
        for (const RootCause& cause : causesIn(result)) {
            int consequences = 0;
            for (std::size_t index = 0; index < result.review.findings.size(); ++index)
                consequences += causeOf(result, index) == cause.index ? 1 : 0;
            if (cause.finding.severity == Severity::Error)
                found.push_back(fmt::format("{}+{}", cause.finding.rule, consequences));
        }
        QCOMPARE(joined(found, " "), errors.toStdString());
    }

    void theFirstChangeEndsTheFaultOrElseTheCopies() {
        QCOMPARE(firstChange(sampleResult("mla")).flags, std::string("--decode-context-parallel-size 8"));
        for (const char* sample : {"ascend-pr3007", "ascend-pr3404"}) {
            const Result result = sampleResult(sample);
            const Result after = inspect(edited(result.scenario, firstChange(result).edit.value()));
            QVERIFY(verdictOf(result).severity == Severity::Error && verdictOf(after).severity < Severity::Error);
        }
        const auto tabled = std::make_shared<const Result>(sampleResult("sglang-request-table"));
        QVERIFY(!inspect(edited(tabled->scenario, searchFirstChange(tabled).edit.value())).refusal);
        // A way out of a refusal is left to the whole search.
        const auto refused = std::make_shared<const Result>(sampleResult("dense", "--accelerator l4"));
        QCOMPARE(firstChange(*refused).title, refused->refusal.value().advice);
        QVERIFY(!inspect(edited(refused->scenario, searchFirstChange(refused).edit.value())).refusal);
    }

    void aLabelNamesItsLongestTerm() {
        QCOMPARE(findTerm("Page padding ~1.50 MiB")->name, "Page padding");
        QCOMPARE(findTerm("Blocks")->name, "Block");
        QCOMPARE(findTerm("Running"), nullptr);
        QCOMPARE(findTerm("--block-size"), nullptr);
        for (const GlossaryTerm& term : allTerms())
            QCOMPARE(findTerm(term.name), &term);
        for (const Fact& fact : headlineFacts(sampleResult("dense")))
            QVERIFY2(!explainTerm(fact.label).empty(), fact.label.c_str());
    }
};

QTEST_APPLESS_MAIN(TestOverview)
#include "tst_overview.moc"
