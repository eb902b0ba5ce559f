#include "base/files.h"
#include "model/family.h"
#include "model/formula.h"
#include "model/model_spec.h"
#include "support/errors.h"
#include "support/printing.h"

#include <nlohmann/json.hpp>

using namespace kvatlas;
using nlohmann::json;
using test::inputErrorOf;

namespace {

const json& realConfigs() {
    static const json configs = json::parse(readFile(KVATLAS_SOURCE_DIR "/tests/goldens/models.json"));
    return configs;
}

ModelSpec read(const std::string& text) {
    return readModel(parseConfig(text, "my/config.json"));
}

} // namespace

class TestModel : public QObject {
    Q_OBJECT

private slots:
    void aFileAsPeopleSaveItReadsLikeACleanOne_data() {
        QTest::addColumn<QByteArray>("text");
        const auto row = [](const char* name, const char* text) { QTest::newRow(name) << QByteArray(text); };
        row("clean", R"({"model_type": "llama", "num_hidden_layers": 7})");
        row("BOM and CRLF", "\xEF\xBB\xBF{\"model_type\": \"llama\",\r\n\"num_hidden_layers\": 7}\r\n");
        row("Python's floats", R"({"model_type": "llama", "a": [-Infinity, NaN, Infinity], "num_hidden_layers": 7})");
        row("comments", "{\"model_type\": \"llama\", // it's \"mine\n/* } */ \"num_hidden_layers\": 7}");
        row("trailing commas", R"({"model_type": "llama", "a": [1,], "num_hidden_layers": 7,})");
        row("a Markdown fence", "```json\n{\"model_type\": \"llama\", \"num_hidden_layers\": 7}\n```\n");
        row("a float", R"({"model_type": "llama", "num_hidden_layers": 7.0})");
        row("quoted", R"({"model_type": "llama", "num_hidden_layers": "7"})");
        row("syntax inside text", "{\"a\": \"// NaN \\\" ,}\", \"model_type\": \"llama\", \"num_hidden_layers\": 7}");
    }
    void aFileAsPeopleSaveItReadsLikeACleanOne() {
        QFETCH(QByteArray, text);
        QCOMPARE(read(text.toStdString()).layers.size(), 7U);
    }

    void aBadFileIsNamedWithItsCause_data() {
        QTest::addColumn<QByteArray>("text");
        QTest::addColumn<QString>("cause");
        const auto row = [](const QByteArray& text, const char* cause) { QTest::newRow(cause) << text << cause; };
        row(" \n", "is empty");
        row("{\n\"model_type\": \"llama\"\n\"a\": 1}", "line 3");
        row(QByteArray("\xFF\xFE{\0}\0", 6), "UTF-16");
        row("<!DOCTYPE html>", "web page");
        row("version https://git-lfs.github.com/spec/v1", "Git LFS");
        row("[1]", "not an object");
        row(QByteArray(100000, '['), "nested deeper");
        row(R"({"tokenizer_class": "LlamaTokenizer"})", "tokenizer's config");
        row(R"({"model_type": "alpaca"})", R"(unknown model_type "alpaca")");
        row(R"({"model_type": "@decoder"})", R"(unknown model_type "@decoder")");
        row(R"({"model_type": "qwen3_5"})", "newer than vLLM 0.10.2");
        row(R"({"model_type": "llava"})", "text_config");
        row(R"({"model_type": "llama", "num_hidden_layers": 0})", "num_hidden_layers = 0");
        row(R"({"model_type": "llama", "num_key_value_heads": 5})", "num_key_value_heads = 5");
        row(R"({"model_type": "qwen3_next", "layer_types": ["full_attention"]})", "layer_types");
        row(R"({"model_type": "llama", "rope_scaling": {"factor": 2}})", "rope_scaling needs a type");
    }
    void aBadFileIsNamedWithItsCause() {
        QFETCH(QByteArray, text);
        QFETCH(QString, cause);
        const QString message = inputErrorOf([&] { return read(text.toStdString()); });
        QVERIFY2(message.startsWith("my/config.json") && message.contains(cause), qPrintable(message));
    }

    void nullIsNotAbsent() {
        QCOMPARE(read(R"({"model_type": "mistral"})").slidingWindow, 4096U);
        QVERIFY(!read(R"({"model_type": "mistral", "sliding_window": null})").slidingWindow);
    }

    void eachDimensionSaysWhereItCameFrom() {
        const ModelSpec model = read(R"({"model_type": "gpt2", "n_embd": 1536})");
        const auto headSize = std::ranges::find(model.derivations, "Head size", &Derivation::label);
        QCOMPARE(headSize->value, std::string("128"));
        QCOMPARE(headSize->working, std::string("config.json: n_embd = 1536; gpt2 default: num_attention_heads = 12"));
    }

    void anArchitectureOfAnotherFamilyIsDoubted() {
        QVERIFY(read(R"({"model_type": "llama", "architectures": ["LlamaForCausalLM"]})").doubts.empty());
        QCOMPARE(read(R"({"model_type": "llama", "architectures": ["JambaForCausalLM"]})").doubts.size(), 1U);
        QCOMPARE(read(R"({"model_type": "llama"})").doubts.size(), 1U);
    }

    void formulas_data() {
        QTest::addColumn<QString>("expected");
        const auto row = [](const char* formula, const char* expected) { QTest::newRow(formula) << expected; };
        row("1 + 7 / 2 * 2 - 5 % 3", "5");
        row("absent * 2 ?? zero ?? 3", "0");
        row("zero || 3", "3");
        row("!zero && 2 in list ? 'yes' : 'no'", "yes");
        row("list[1 + 1].size >= 4", "true");
        row("list[9] == null", "true");
        row("'M*-'[1]", "*");
    }
    void formulas() {
        QFETCH(QString, expected);
        const json values = json::parse(R"({"zero": 0, "list": [1, 2, {"size": 4}]})");
        const Lookup lookup = [&](std::string_view name) { return Value::of(values).member(name); };
        QCOMPARE(evaluate(QTest::currentDataTag(), lookup).text(), expected.toStdString());
    }

    void everyFamilyIsWellFormed() {
        const std::vector<std::string> types = knownModelTypes();
        QVERIFY(types.size() > 100);
        for (const std::string& type : types) {
            const auto family = findFamily(type);
            QVERIFY2(family, type.c_str());
            for (const char* section : {"derived", "patterns", "rules", "sharded", "towers"}) {
                for (const json& formula : family->value(section, json::object())) {
                    const Lookup nothing = [](std::string_view) { return Value(); };
                    QVERIFY_THROWS_NO_EXCEPTION((void)evaluate(formula.get<std::string>(), nothing));
                }
            }
        }
    }

    void parametersAreNearThePublishedCount_data() {
        QTest::addColumn<double>("billions");
        QTest::newRow("Llama-3.1-8B") << 8.03;
        QTest::newRow("Llama-3.2-1B") << 1.24;
        QTest::newRow("Mixtral-8x7B-v0.1") << 46.7;
        QTest::newRow("Qwen3-30B-A3B") << 30.5;
        QTest::newRow("DeepSeek-V3") << 671.0;
        QTest::newRow("gemma-3-27b-it") << 27.4;
        QTest::newRow("gpt-oss-20b") << 20.9;
        QTest::newRow("Jamba-v0.1") << 51.6;
        QTest::newRow("mamba-2.8b-hf") << 2.77;
    }
    void parametersAreNearThePublishedCount() {
        QFETCH(double, billions);
        const double ours = read(realConfigs().at(QTest::currentDataTag()).dump()).weights.parameters() / 1e9;
        QVERIFY2(std::abs(ours / billions - 1) < 0.01, qPrintable(QString::number(ours)));
    }
};

QTEST_APPLESS_MAIN(TestModel)
#include "tst_model.moc"
