#include "base/errors.h"
#include "source/device_names.h"
#include "source/shell_words.h"
#include "support/printing.h"
#include "support/samples.h"

#include <random>

using namespace kvatlas;
using namespace kvatlas::test;
using Words = std::vector<std::string>;

class TestArguments : public QObject {
    Q_OBJECT
private slots:
    void pastedTextSplitsLikeCleanText_data() {
        QTest::addColumn<QString>("text");
        QTest::newRow("clean") << R"(-tp 2 --hf-overrides '{"a": 1}')";
        QTest::newRow("escaped double quotes") << "-tp 2 --hf-overrides \"{\\\"a\\\": 1}\"";
        QTest::newRow("continuations and CRLF") << "-tp 2 \\\r\n  --hf-overrides '{\"a\": 1}'\r\n";
        QTest::newRow("a space after the backslash") << "-tp 2 \\ \n  --hf-overrides '{\"a\": 1}'";
        QTest::newRow("a comment") << "-tp 2 # it's two cards\n--hf-overrides '{\"a\": 1}'";
        QTest::newRow("JSON without quotes") << R"(-tp 2 --hf-overrides {"a": 1})";
        QTest::newRow("a continuation on one line") << R"(-tp 2\ --hf-overrides '{"a": 1}')";
        QTest::newRow("typeset") << "-tp\u00A02 \u2013hf-overrides \u2018{\u201Ca\u201D: 1}\u2019";
    }
    void pastedTextSplitsLikeCleanText() {
        QFETCH(QString, text);
        QCOMPARE(splitWords(text.toStdString()), (Words{"-tp", "2", "--hf-overrides", R"({"a": 1})"}));
    }

    void theAttachedCardIsPlannedFor_data() {
        QTest::addColumn<QString>("device");
        QTest::addColumn<int>("capability");
        QTest::addColumn<int>("gib");
        QTest::addColumn<QString>("card");
        QTest::newRow("by its name") << "NVIDIA L40S" << 89 << 45 << "l40s";
        QTest::newRow("of two sizes, the nearer") << "NVIDIA A100-SXM4-40GB" << 80 << 40 << "a100-40gb";
        QTest::newRow("by its chip") << "NVIDIA GB10" << 121 << 120 << "dgx-spark";
        QTest::newRow("unlisted, one of its generation") << "NVIDIA A30" << 80 << 24 << "a100-40gb";
        QTest::newRow("an older card of the same number") << "Quadro RTX 6000" << 75 << 24 << "t4";
    }
    void theAttachedCardIsPlannedFor() {
        QFETCH(QString, device);
        QFETCH(int, capability);
        QFETCH(int, gib);
        QFETCH(QString, card);
        const DeviceInfo attached{
            .name = device.toStdString(), .total = GiB * static_cast<Count>(gib), .capability = capability};
        const auto on = [](const DeviceInfo& found, std::string_view flags) {
            return onAttachedCard({scenarioOf("Llama-3.1-8B", flags)}, found).scenario;
        };
        const Scenario planned = on(attached, "");
        QCOMPARE(planned.accelerator, card.toStdString());
        QCOMPARE(planned.deviceGib.value(), std::vector<double>{static_cast<double>(gib)});
        QCOMPARE(on(attached, "--accelerator h200").accelerator, "h200");
        QVERIFY(!on(attached, "--engine ascend").deviceGib);
        QVERIFY(!on({.name = "Host memory", .total = GiB}, "").deviceGib);
    }

    void aFrameworksDeviceChoosesTheCardAndTheEngine_data() {
        QTest::addColumn<QString>("platform");
        QTest::addColumn<int>("gib");
        QTest::addColumn<QString>("card");
        QTest::addColumn<QString>("engine");
        QTest::newRow("AMD Instinct MI350X") << "rocm" << 288 << "mi350x" << "vllm";
        QTest::newRow("Ascend910B3") << "ascend" << 61 << "ascend-910b" << "ascend";
        QTest::newRow("Ascend910B4") << "ascend" << 29 << "ascend-910b4" << "ascend";
        QTest::newRow("Ascend910_9391") << "ascend" << 61 << "ascend-910c" << "ascend";
        QTest::newRow("Ascend310P3") << "ascend" << 21 << "ascend-310p" << "ascend";
        QTest::newRow("TPU v4") << "tpu" << 32 << "tpu-v4" << "tpu";
        QTest::newRow("TPU v5 lite") << "tpu" << 16 << "tpu-v5e" << "tpu";
        QTest::newRow("TPU v5") << "tpu" << 94 << "tpu-v5p" << "tpu";
        QTest::newRow("TPU v6 lite") << "tpu" << 30 << "tpu-v6e" << "tpu";
        QTest::newRow("TPU7x") << "tpu" << 95 << "tpu-v7" << "tpu";
        QTest::newRow("Intel Data Center GPU Max 1550") << "xpu" << 64 << "" << "vllm";
    }
    void aFrameworksDeviceChoosesTheCardAndTheEngine() {
        QFETCH(QString, platform);
        QFETCH(int, gib);
        QFETCH(QString, card);
        QFETCH(QString, engine);
        const DeviceInfo attached{.name = QTest::currentDataTag(),
                                  .total = GiB * static_cast<Count>(gib),
                                  .platform = platform.toStdString()};
        const auto on = [&](const std::vector<std::string>& words) {
            Scenario scenario;
            applyArguments(scenario, words);
            return onAttachedCard({scenario}, attached).scenario;
        };
        QCOMPARE(on({}).accelerator, card.toStdString());
        QCOMPARE(on({}).engine, engine.toStdString());
        QCOMPARE(on({"--engine", "vllm"}).engine, "vllm");
        QCOMPARE(on({"--accelerator", "h200"}).engine, "vllm");
        QCOMPARE(on({"--device-gib", "10"}).engine, engine.toStdString());
    }

    void nothingIsExpanded() {
        QCOMPARE(splitWords("$TP `id` '' a#b"), (Words{"$TP", "`id`", "", "a#b"}));
        QCOMPARE(splitWords("a;b 2>&1 ${X:-c d} \"e\"'f g'"), (Words{"a;b", "2>&1", "${X:-c d}", "ef g"}));
        QVERIFY_THROWS_EXCEPTION(InputError, (void)splitWords("--x '{"));
    }

    void quotingSurvivesSplitting() {
        std::mt19937 random(7);
        constexpr std::string_view letters = "a '\"\\#$\n;{";
        for (int round = 0; round < 500; ++round) {
            std::string word(random() % 6, ' ');
            for (char& letter : word)
                letter = letters[random() % letters.size()];
            QCOMPARE(splitWords("x " + quoteWord(word) + " y"), (Words{"x", word, "y"}));
        }
    }

    void ourOptionsArePickedOutOfVllmsFlags() {
        Scenario scenario;
        const auto model = applyArguments(
            scenario,
            splitWords("$ CUDA_VISIBLE_DEVICES=0 VLLM_KV_CACHE_LAYOUT=HND vllm serve --enforce-eager my/model "
                       "--rank=3 -pp 2 --available_gib 10.5,9 --request-len 4K --strategy packed"));
        QCOMPARE(model, "my/model");
        QCOMPARE(scenario.flags, (Words{"--enforce-eager", "-pp", "2"}));
        QCOMPARE(scenario.environment, (Environment{{"VLLM_KV_CACHE_LAYOUT", "HND"}}));
        QCOMPARE(scenario.availableGib, (std::vector{10.5, 9.0}));
        QCOMPARE(scenario.rank, 3U);
        QCOMPARE(scenario.requestLength, 4096U);
        QCOMPARE(scenario.strategy, Strategy::Packed);
    }

    void aBadOptionIsNamed_data() {
        QTest::addColumn<QString>("text");
        for (const char* text : {"--rank -1", "--rank", "--request-len 0", "--available-gib 10GiB",
                                 "--available-gib 1,", "--available-gib nan", "--strategy best", "stray"})
            QTest::newRow(text) << text;
    }
    void aBadOptionIsNamed() {
        QFETCH(QString, text);
        QString message;
        try {
            scenarioOf("Llama-3.1-8B", text.toStdString());
        } catch (const InputError& error) {
            message = error.what();
        }
        QVERIFY2(message.contains(text.section(' ', 0, 0)), qPrintable(message));
    }

    void theFlagsFieldReadsItsOwnText() {
        const std::string text =
            R"(VLLM_KV_CACHE_LAYOUT=HND --hf-overrides '{"a": 1}' --available-gib 10.25 --request-len 99)";
        QCOMPARE(flagsText(scenarioOf("Llama-3.1-8B", text)), text);
        QCOMPARE(flagsText(withFlagsText(scenarioOf("Llama-3.1-8B", text), "")), "");
    }
};

QTEST_APPLESS_MAIN(TestArguments)
#include "tst_arguments.moc"
