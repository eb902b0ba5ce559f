#include "pipeline/compare/comparison.h"
#include "pipeline/compare/lineup.h"
#include "support/printing.h"
#include "support/results.h"

#include <QRandomGenerator>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

using Causes = QMap<QString, Change>;

constexpr Change mib = Change{1} << 20U;

Comparison compared(Result before, Result after) {
    return compare(std::make_shared<const Result>(std::move(before)), std::make_shared<const Result>(std::move(after)));
}

/// A sample, against itself with more flags.
Comparison edited(const std::string& sample, const std::string& flags) {
    return compared(sampleResult(sample), sampleResult(sample, flagsText(findSample(sample).scenario) + " " + flags));
}

Causes causesOf(const Waterfall& waterfall) {
    Causes causes;
    for (const Cause& cause : waterfall.causes)
        causes[cause.name.c_str()] = cause.change;
    return causes;
}

bool addsUp(const Waterfall& waterfall) {
    Change sum = 0;
    for (const Cause& cause : waterfall.causes)
        sum += cause.change;
    return sum == changeFrom(waterfall.before, waterfall.after);
}

} // namespace

class TestComparison : public QObject {
    Q_OBJECT

private slots:
    // The dense sample needs 8,192 tokens of 32 layers at 4 KiB: 1 GiB.
    void eachFlagMovesItsOwnCause_data() {
        QTest::addColumn<QString>("sample");
        QTest::addColumn<QString>("flags");
        QTest::addColumn<Causes>("causes");
        QTest::newRow("fp8") << "dense" << "--kv-cache-dtype fp8" << Causes{{"element_size", -512 * mib}};
        QTest::newRow("heads split") << "dense" << "-tp 4" << Causes{{"values_per_token", -768 * mib}};
        QTest::newRow("layers split") << "dense" << "-pp 2" << Causes{{"layers", -512 * mib}};
        QTest::newRow("causes that multiply")
            << "dense" << "--max-model-len 16384 -tp 2 --kv-cache-dtype fp8"
            << Causes{{"request_length", 1024 * mib}, {"values_per_token", -1024 * mib}, {"element_size", -512 * mib}};
        QTest::newRow("one token into a block")
            << "dense" << "--max-model-len 8193" << Causes{{"request_length", mib / 8}, {"whole_blocks", 15 * mib / 8}};
        // 52 layers at 2 KiB keep 32,768 tokens in place of a window of 1,024, which had lain on 65 blocks of 16.
        QTest::newRow("windows given up") << "sliding-window" << "--disable-hybrid-kv-cache-manager"
                                          << Causes{{"tokens_kept", Change{52} * 2048 * (32768 - 1024)},
                                                    {"whole_blocks", Change{-52} * 2048 * (65 * 16 - 1024)}};
    }
    void eachFlagMovesItsOwnCause() {
        QFETCH(QString, sample);
        QFETCH(QString, flags);
        QTEST(causesOf(edited(sample.toStdString(), flags.toStdString()).needed.value()), "causes");
    }

    void allocationIsExplainedByBudgetDuplicatesAndSlack() {
        QCOMPARE(causesOf(edited("dense", "--available-gib 4 --kv-cache-memory-bytes 5G").allocated),
                 (Causes{{"budget", 1024 * mib}}));
        QCOMPARE(causesOf(edited("dense", "--num-gpu-blocks-override 1024").allocated),
                 (Causes{{"block_count", -2048 * mib}}));
        // Twelve tensors of 320 KiB pages: 1,092 of them twice over, against 1,088 once with 2 MiB to align.
        const Comparison comparison = compared(sampleResult("ascend-pr3760"), sampleResult("packed"));
        constexpr Change perId = Change{12} * 327680;
        QCOMPARE(causesOf(comparison.allocated),
                 (Causes{{"duplicate", -1092 * perId}, {"block_count", -4 * perId}, {"alignment_padding", 2 * mib}}));
        QCOMPARE(comparison.findings.front().trend, Trend::Gone);
    }

    void causesAlwaysAddUpToTheEnginesFigures() {
        QRandomGenerator random(7);
        const auto pick = [&](std::initializer_list<const char*> choices) {
            return std::string(std::data(choices)[random.bounded(static_cast<int>(choices.size()))]) + " ";
        };
        const auto draw = [&] {
            const std::string sample = pick({"dense", "mla", "hybrid", "sliding-window"});
            std::string flags = pick({"-tp 1", "-tp 2", "-tp 3", "-tp 8"});
            flags += pick({"--max-model-len 1000", "--max-model-len 32768"});
            flags += pick({"--available-gib 0.5", "--available-gib 20", ""});
            flags += pick({"", "", "--engine ascend-pr3007", "--engine ascend-pr3404", "--engine tpu-vllm-0.10.2"});
            return sampleResult(sample.substr(0, sample.size() - 1), flags);
        };
        int withNeeds = 0;
        for (int round = 0; round < 150; ++round) {
            Result before = draw();
            const Comparison comparison = compared(std::move(before), draw());
            QVERIFY(addsUp(comparison.allocated));
            if (comparison.needed) {
                ++withNeeds;
                QVERIFY(addsUp(*comparison.needed));
                // The start-up check asks for a window's prefill too, which a running request has let go.
                const Bytes checked = comparison.after->plan.neededBytes.value();
                const std::vector<Group>& groups = comparison.after->map.pool().groups;
                const PlanReport& plan = comparison.after->plan;
                // A TPU's check counts windows, and its layers then keep every token.
                const bool ignoresWindows = plan.engine == "tpu-vllm-0.10.2" && plan.model.starts_with("gemma3");
                if (ignoresWindows && plan.maxModelLen == 32768)
                    QVERIFY(comparison.needed->after > checked);
                else if (!ignoresWindows && std::ranges::count(groups, GroupKind::SlidingWindow, &Group::kind) == 0)
                    QCOMPARE(comparison.needed->after, checked);
                else
                    QVERIFY(comparison.needed->after <= checked);
            }
        }
        QVERIFY(withNeeds > 30);
    }

    void aChangeOfStridesAloneShows() {
        const Comparison comparison = edited("dense", "VLLM_KV_CACHE_LAYOUT=HND");
        QVERIFY(comparison.allocated.causes.empty() && comparison.needed->causes.empty());
        QCOMPARE(comparison.tensors.size(), 2U);
        QCOMPARE(comparison.tensors.front().layers.size(), 32U);
        // K and V of 32 layers, in 512 blocks or 8,192 tokens.
        QCOMPARE(verdictOf(comparison).headline,
                 std::string("HND moves a request in 32,768 runs in place of 524,288."));
        // With one head on a rank, the two orders are the same bytes.
        QCOMPARE(edited("hybrid", "VLLM_KV_CACHE_LAYOUT=HND").tensors.size(), 0U);
    }

    void spellingIsNoChange() {
        const Comparison comparison = edited("hybrid", "--tensor_parallel_size=4 --block-size 32");
        QCOMPARE(comparison.inputs.size(), 1U);
        QCOMPARE(comparison.inputs.front().name, std::string("--block-size"));
        QVERIFY(!comparison.inputs.front().before && comparison.inputs.front().after == "32");
    }

    void aCapOnRunningRequestsIsInTheHeadline() {
        // 4 GiB holds 3 requests of 1 GiB beside the null block, and 7 in fp8.
        const Comparison capped = edited("dense", "--kv-cache-dtype fp8 --max-num-seqs 2");
        QVERIFY(verdictOf(capped).headline.find("runs only 2 at once (--max-num-seqs)") != std::string::npos);
        const std::vector<NamedLayout> layouts = {{"a", capped.before}, {"b", capped.after}, {"c", capped.before}};
        QVERIFY(lineupVerdict(lineupRows(layouts)).headline.ends_with("But with b, --max-num-seqs lets only 2 run."));
    }

    void aRefusalOnBothSidesIsAnError() {
        const Comparison comparison = compared(sampleResult("dense", "--kv-cache-memory-bytes 1M"),
                                               sampleResult("dense", "--kv-cache-memory-bytes 2M"));
        QCOMPARE(verdictOf(comparison).severity, Severity::Error);
    }

    void anEstimateOnEitherSideMarksTheChange() {
        const Comparison comparison = compared(sampleResult("dense"), sampleResult("dense", "--max-model-len 8192"));
        QVERIFY(verdictOf(comparison).headline.find("allocates ~") != std::string::npos);
    }
};

QTEST_APPLESS_MAIN(TestComparison)
#include "tst_comparison.moc"
