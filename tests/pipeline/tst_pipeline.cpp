#include "map/regions.h"
#include "map/strides.h"
#include "pipeline/inspect.h"
#include "pipeline/verdict/verdict.h"
#include "support/printing.h"
#include "support/samples.h"

#include <random>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

constexpr std::string_view hybridModel = "Qwen3-Next-80B-A3B";
constexpr const char* connector =
    R"( --kv-transfer-config '{"kv_connector":"SharedStorageConnector","kv_role":"kv_both"}')";

QStringList faultsOf(const Result& result) {
    QStringList rules;
    for (const Finding& finding : result.review.findings) {
        if (finding.severity != Severity::Info)
            rules << QString::fromStdString(finding.rule);
    }
    rules.sort();
    return rules;
}

double concurrency(const Result& result, Count length) {
    const Pool& pool = result.map.pool();
    return static_cast<double>(pool.numBlocks) / static_cast<double>(pool.blocksPerRequest(length));
}

std::string randomFlags(std::mt19937& random) {
    const auto pick = [&](std::initializer_list<const char*> choices) {
        return std::string(" ") + *(choices.begin() + random() % choices.size());
    };
    std::string flags = "--kv-cache-memory-bytes " + std::to_string((GiB * 2).count() + Count{random()} * 8);
    flags +=
        pick({"--engine vllm-0.10.2", "--engine ascend-pr3007", "--engine ascend-pr3404", "--engine ascend-pr3760"});
    flags += pick({"", "-tp 2", "-tp 4", "-tp 8", "-tp 16"});
    flags += pick({"", "", "-pp 2", "-pp 3"});
    flags += pick({"", "VLLM_KV_CACHE_LAYOUT=HND", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"});
    flags += pick({"", "--mamba-cache-dtype float32", "--block-size 128"});
    flags += pick({"", connector});
    return flags + pick({"--max-model-len 1000", "--max-model-len 4096 --request-len 77"});
}

} // namespace

class TestPipeline : public QObject {
    Q_OBJECT
private slots:
    void eachRevisionShowsItsFault_data() {
        QTest::addColumn<QString>("flags");
        QTest::addColumn<int>("timesThePlan");
        QTest::addColumn<QStringList>("faults");
        const QString linked = connector;
        const QStringList doubled = {"does-not-start", "duplicate-allocation", "over-budget"};
        const QStringList misaligned = doubled + QStringList{"transfer-misaligned"};
        QTest::newRow("vLLM") << "--engine vllm-0.10.2" << 1 << QStringList();
        QTest::newRow("3007") << "--engine ascend-pr3007" << 4 << doubled;
        QTest::newRow("3007, connector") << "--engine ascend-pr3007" + linked << 4 << misaligned;
        QTest::newRow("3404") << "--engine ascend-pr3404" << 1 << QStringList{"block-collision"};
        QTest::newRow("3404, connector") << "--engine ascend-pr3404" + linked << 2 << misaligned;
        QTest::newRow("3760") << "--engine ascend-pr3760" << 2 << doubled;
        QTest::newRow("3760, connector") << "--engine ascend-pr3760" + linked << 2 << misaligned;
        QTest::newRow("packed") << "--engine ascend-pr3760 --strategy packed" + linked << 1 << QStringList();
    }
    void eachRevisionShowsItsFault() {
        QFETCH(QString, flags);
        QFETCH(int, timesThePlan);
        QFETCH(QStringList, faults);
        const Result result = inspect(scenarioOf(hybridModel, "-tp 4 --available-gib 10 " + flags.toStdString()));
        QCOMPARE(faultsOf(result), faults);
        QCOMPARE(result.map.allocatedBytes() - result.ledger[Category::AlignmentPadding],
                 result.map.pool().plannedBytes() * timesThePlan);
        QCOMPARE(result.ledger[Category::Duplicate], result.map.pool().plannedBytes() * (timesThePlan - 1));
    }

    void packedKeepsThePlansCapacity() {
        for (Count mebibytes = 4096; mebibytes < 40'000; mebibytes += mebibytes < 4200 ? 7 : 1531) {
            const std::string flags =
                "--engine ascend-pr3760 -tp 4 --kv-cache-memory-bytes " + std::to_string((MiB * mebibytes).count());
            const Result plan = inspect(scenarioOf(hybridModel, flags));
            const Result packed = inspect(scenarioOf(hybridModel, flags + " --strategy packed"));
            QVERIFY(*packed.plan.kvCacheTokens * 100 >= *plan.plan.kvCacheTokens * 98);
            for (const Count length : {4096, 262144})
                QVERIFY(concurrency(packed, length) >= 0.98 * concurrency(plan, length));
        }
    }

    void aVPlaneThatOnlyItsOwnViewReachesIsNoSlack() {
        const Result result = inspect(scenarioOf(
            "Llama-3.1-8B", "--engine vllm-0.10.2 --max-model-len 8192 --available-gib 4 --strategy packed"));
        // 32 layers, each with 16 tokens of 8 heads of 128 in bf16, for K and for V.
        QCOMPARE(result.map.allocatedBytes() - result.ledger[Category::AlignmentPadding],
                 Bytes(Count{32} * 16 * 8 * 128 * 2 * 2) * result.map.pool().numBlocks);
    }

    void packedKeepsKAndVContiguous() {
        const Result result =
            inspect(scenarioOf(hybridModel, "--engine ascend-pr3760 -tp 4 --available-gib 4 --strategy packed"));
        QCOMPARE(result.map.views().size(), 12U * 2 + 36 * 2);
        for (const View& view : result.map.views()) {
            QVERIFY((view.offset % (MiB * 2)).isZero());
            if (!isState(view.role))
                QCOMPARE(view.axes, packAxes(view.axes, view.dtype));
        }
    }

    void anyLayoutBalancesAndPacksClean() {
        std::mt19937 random(3760);
        int packedCount = 0;
        for (int round = 0; round < 240; ++round) {
            const std::array<std::string_view, 4> models = {hybridModel, "Llama-3.1-8B", "DeepSeek-V3",
                                                            "gemma-3-27b-it"};
            const std::string flags = randomFlags(random) + " --weights-gib 1"; // The card is not what is tested.
            const std::string_view model = models.at(random() % models.size());
            const QByteArray label = (std::string(model) + " " + flags).c_str();
            const Result engine = inspect(scenarioOf(model, flags));
            QVERIFY2(engine.ledger.total() == engine.map.allocatedBytes(), label);
            if (engine.map.pool().refusal)
                continue;
            ++packedCount;
            const Result packed = inspect(scenarioOf(model, flags + " --strategy packed"));
            QVERIFY2(faultsOf(packed).isEmpty(), label + qPrintable(faultsOf(packed).join(' ')));
            QVERIFY2(packed.map.buffers().size() == 1 && packed.map.peakBytes() <= *packed.map.pool().budget, label);
            for (const Region& region : transferRegions(packed.map))
                QVERIFY2(region.guaranteedAlignment == MiB * 2, label);
        }
        QVERIFY(packedCount > 120);
    }

    void packedRefusesWhatOnlyTheSlackBreaks() {
        // One request of 8,192 tokens takes exactly 1 GiB, which leaves nothing to align with.
        const std::string flags = "--max-model-len 8192 --kv-cache-memory-bytes 1G";
        QVERIFY(!inspect(scenarioOf("Llama-3.1-8B", flags)).refusal);
        const Result packed = inspect(scenarioOf("Llama-3.1-8B", flags + " --strategy packed"));
        QCOMPARE(packed.refusal.value().name, "not_enough_memory");
        QCOMPARE(packed.refusal->shortfall, MiB * 2);
    }

    void theVerdictCountsRequests() {
        // 10 GiB is 5,120 blocks, one of them null, and a request takes 512.
        QCOMPARE(verdictOf(inspect(scenarioOf("Llama-3.1-8B", "--max-model-len 8192 --available-gib 10"))).headline,
                 "Starts: 10 GiB holds 9 requests of 8,192 tokens at once.");
    }

    void anEstimateIsMarked() {
        const Verdict verdict = verdictOf(inspect(scenarioOf("Llama-3.1-8B", "")));
        QVERIFY(verdict.headline.starts_with("Starts: ~"));
        QVERIFY(verdict.assumptions.find("estimated") != std::string::npos);
    }

    void aCardWithALongerNameIsAStandIn() {
        Result result = inspect(scenarioOf("Llama-3.1-8B", ""));
        const auto standsIn = [&](const char* device, const char* planned) {
            result.plan.accelerator = planned;
            result.allocation.emplace().device.name = device;
            return isStandIn(result);
        };
        QVERIFY(standsIn("NVIDIA H200", "h20"));
        QVERIFY(standsIn("NVIDIA A100-SXM4-80GB", "a10"));
        QVERIFY(standsIn("NVIDIA GeForce RTX 3090", "rtx-4090"));
        QVERIFY(!standsIn("NVIDIA H100 80GB HBM3", "h100"));
        QVERIFY(!standsIn("NVIDIA A100-SXM4-40GB", "a100-40gb"));
        QVERIFY(!standsIn("NVIDIA GeForce RTX 4090", "rtx-4090"));
    }

    void theVerdictNamesTheLimitingRank() {
        // 16 layers of 4 heads make 512 KiB a block, so the first stage's extra 2 GiB go unused.
        const Result result =
            inspect(scenarioOf("Llama-3.1-8B", "-tp 2 -pp 2 --max-model-len 8192 --available-gib 10,8"));
        QCOMPARE(result.plan.rank, 2U);
        QCOMPARE(verdictOf(result).details.at(0),
                 "Rank 2 limits every stage to 16,384 blocks, which leaves unused 2 GiB on each of ranks 0-1.");
    }
};

QTEST_APPLESS_MAIN(TestPipeline)
#include "tst_pipeline.moc"
