#include "base/embedded.h"
#include "base/files.h"
#include "engines/vllm/models/registry.h"
#include "engines/vllm/version.h"
#include "model/families/family.h"
#include "model/families/formula.h"
#include "model/families/model_facts.h"
#include "model/families/rule_checks.h"
#include "model/families/user_families.h"
#include "model/model_memo.h"
#include "model/model_spec.h"
#include "support/configs.h"
#include "support/errors.h"
#include "support/printing.h"

#include <QTemporaryDir>
#include <nlohmann/json.hpp>

using namespace kvatlas;
using nlohmann::json;
using test::inputErrorOf;
using test::realConfigs;

namespace {

constexpr Release oldest{0, 10, 2};
constexpr Release recent{0, 35, 0};

ModelSpec read(const ModelConfig& config, Release release = oldest, const ReadOptions& options = {}) {
    return readModel(config, vllm::ModelRegistry(vllm::gpuVersion(release)), options);
}

ModelSpec read(const std::string& text, Release release = oldest) {
    return read(parseJsonObject(text, "my/config.json"), release);
}

/// A config of a type that has no entry.
QByteArray alpaca(const QByteArray& moreKeys) {
    return R"({"model_type": "alpaca", "num_hidden_layers": 4, "hidden_size": 512, "num_attention_heads": 8, )"
           R"("num_key_value_heads": 2, "vocab_size": 1000, )" +
           moreKeys + "}";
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
        row(R"({"model_type": "mllama"})", "old V0 engine");
        row(alpaca(R"("architectures": ["AlpacaForMaskedLM"])"), "not those of a text generator");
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

    void anArchitectureOfAnotherFamilyHasACaveat() {
        QVERIFY(read(R"({"model_type": "llama", "architectures": ["LlamaForCausalLM"]})").caveats.empty());
        QCOMPARE(read(R"({"model_type": "llama", "architectures": ["JambaForCausalLM"]})").caveats.size(), 1U);
        QCOMPARE(read(R"({"model_type": "llama"})").caveats.size(), 1U);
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
        row("#list > 2 && #'ab' <= 2", "true");
        row("list[2]['size'] + by_layer[5].size", "11");
    }
    void formulas() {
        QFETCH(QString, expected);
        const json values = json::parse(R"({"zero": 0, "list": [1, 2, {"size": 4}], "by_layer": {"05": {"size": 7}}})");
        const Lookup lookup = [&](std::string_view name) { return Value::of(values).member(name); };
        QCOMPARE(evaluate(QTest::currentDataTag(), lookup).text(), expected.toStdString());
    }

    void everyFamilyIsWellFormed() {
        std::vector<std::string> types;
        for (const EmbeddedMember& entry : embeddedMembers()) {
            if (entry.path.starts_with("resources/models/") && !entry.name.starts_with(abstractMark))
                types.emplace_back(entry.name);
        }
        QVERIFY(types.size() > 100);
        for (const std::string& type : types) {
            const auto family = findFamily(type);
            QVERIFY2(family && std::ranges::count(types, type) == 1, type.c_str());
            QVERIFY_THROWS_NO_EXCEPTION(requireDefinedRules(*family));
            for (const json& name : family->value("architectures", json::array()))
                QVERIFY2(embeddedMember("resources/architectures.json", name.get<std::string>()) != "null",
                         name.dump().c_str());
        }
    }

    void builtInFamiliesNameChangesAndNoReleases() {
        const vllm::Version version = vllm::gpuVersion(recent);
        json families;
        for (const EmbeddedMember& entry : embeddedMembers()) {
            if (entry.path.starts_with("resources/models/"))
                families[std::string(entry.name)] = json::parse(entry.json);
        }
        QVERIFY(families.contains("@decoder") && families.dump().find("since.") == std::string::npos);
        QVERIFY_THROWS_NO_EXCEPTION(requireKnownChanges(families, vllm::ModelRegistry(version), "built in"));
    }

    void aFormulaAsksForAChangeOrARelease() {
        const auto layers = [](const char* formula, Release release) {
            json config = {{"model_type", "alpaca"}};
            config[userFamiliesKey]["alpaca"] = {{"like", "llama"}, {"rules", {{"layers", formula}}}};
            config.update({{"hidden_size", 512}, {"num_attention_heads", 8}});
            return read(config.dump(), release).layers.size();
        };
        for (const char* formula : {"has.YarnLengthAsGiven ? 2 : 1", "since.0.30.0 ? 2 : 1"}) {
            QCOMPARE(layers(formula, {0, 29, 0}), 1U);
            QCOMPARE(layers(formula, {0, 30, 0}), 2U);
        }
        QVERIFY(inputErrorOf([&] { return layers("1 || has.Yarn", recent); }).contains("has.Yarn names no change"));
        QVERIFY(inputErrorOf([&] { return layers("1 || since.0.30", recent); }).contains("names no release"));
    }

    void aReadingIsKeptUntilAChangeTouchesTheModel() {
        const ModelConfig config = parseJsonObject(realConfigs().at("Qwen3.5-27B").dump(), "config.json");
        ModelMemo memo;
        const auto without = [&](vllm::Change change) {
            vllm::Version version = vllm::gpuVersion(recent);
            version.changes.set(change, false);
            return &memo.read(config, vllm::ModelRegistry(version), {});
        };
        const ModelSpec* usual = without(vllm::Change::OneBuffer);
        QVERIFY(usual->stateRules.takesSsmDtype);
        QCOMPARE(without(vllm::Change::CohereHeadDim), usual);
        QVERIFY(!without(vllm::Change::GdnStateDtype)->stateRules.takesSsmDtype);
    }

    void theRegistrySaysWhatChanged() {
        const auto change = [](const char* architecture, Release older, Release newer) {
            return vllm::describeRegistryChange({.architecture = architecture}, vllm::gpuVersion(older),
                                                vllm::gpuVersion(newer));
        };
        QCOMPARE(change("LlamaForCausalLM", oldest, {0, 27, 1}), "");
        QCOMPARE(change("BambaForCausalLM", {0, 23, 0}, {0, 24, 0}), "The class for BambaForCausalLM is removed.");
        QCOMPARE(change("Qwen2ForCausalLM", {0, 34, 0}, recent),
                 "Qwen2ForCausalLM now runs on the Transformers backend.");
    }

    void aReleaseWithoutTheClassSaysWhichHasIt_data() {
        QTest::addColumn<QString>("model");
        QTest::addColumn<QString>("release");
        QTest::addColumn<QString>("reason");
        const auto row = [](const char* model, const char* release, const char* reason) {
            QTest::addRow("%s on %s", model, release) << model << release << reason;
        };
        row("Qwen3.5-27B", "0.16.0", "the first release that has one is 0.17.0");
        row("Qwen3.5-27B", "0.17.0", "");
        row("MiniMax-M1", "0.23.0", "");
        row("MiniMax-M1", "0.24.0", "it was removed in 0.24.0");
        row("Nemotron-3-Nano-30B-A3B", "0.10.2", "no mixture-of-experts layers");
    }
    void aReleaseWithoutTheClassSaysWhichHasIt() {
        QFETCH(QString, model);
        QFETCH(QString, release);
        QFETCH(QString, reason);
        const ModelSpec spec =
            read(realConfigs().at(model.toStdString()).dump(), parseRelease(release.toStdString()).value());
        QCOMPARE(spec.notLoaded.has_value(), !reason.isEmpty());
        QVERIFY2(QString::fromStdString(spec.notLoaded.value_or("")).contains(reason),
                 spec.notLoaded.value_or("").c_str());
    }

    void anUnknownTypeWithStandardKeysIsAGuess_data() {
        QTest::addColumn<QByteArray>("text");
        const QByteArray flat = alpaca(R"("use_sliding_window": false, "sliding_window": 9, "mamba_layers": [])");
        QTest::newRow("flat") << flat;
        QTest::newRow("nested") << R"({"model_type": "alpaca_vl", "image_token_index": 1, "text_config": )" + flat +
                                       "}";
        QTest::newRow("known architecture") << alpaca(R"("architectures": ["LlamaForCausalLM"])");
    }
    void anUnknownTypeWithStandardKeysIsAGuess() {
        QFETCH(QByteArray, text);
        const ModelSpec model = read(text.toStdString(), recent);
        QVERIFY(model.caveats.at(0).starts_with("This is a guess"));
        QVERIFY2(model.summary().ends_with("(a guess): 4 full attention layers"), model.summary().c_str());
        QCOMPARE(std::get<Attention>(model.layers.at(0).kind).kvHeads, 2U);
        QCOMPARE(std::get<Attention>(model.layers.at(0).kind).headSize, 512U / 8);
    }

    /// The real configs of every other kind of cache, under a name that kvatlas does not know.
    void anUnknownTypeWithAnotherCacheIsRefused_data() {
        QTest::addColumn<QString>("key");
        QTest::newRow("DeepSeek-V3.2") << "index_topk";
        QTest::newRow("DeepSeek-V4-Flash") << "compress_ratios";
        QTest::newRow("Kimi-Linear-48B-A3B") << "linear_attn_config";
        QTest::newRow("gemma-4-E2B") << "num_kv_shared_layers";
        QTest::newRow("gemma-4-31B") << "num_global_key_value_heads";
        QTest::newRow("Qwen3.5-27B") << "linear_num_value_heads";
        QTest::newRow("Nemotron-3-Nano-30B-A3B") << "hybrid_override_pattern";
        QTest::newRow("MiMo-V2-Flash") << "swa_num_key_value_heads";
        QTest::newRow("LFM2.5-350M") << "layer_types with conv";
    }
    void anUnknownTypeWithAnotherCacheIsRefused() {
        QFETCH(QString, key);
        json config = realConfigs().at(QTest::currentDataTag());
        config["architectures"] = {"AlpacaForCausalLM"};
        config["model_type"] = "alpaca";
        if (config.contains("text_config"))
            config["text_config"]["model_type"] = "alpaca_text";
        const QString message = inputErrorOf([&] { return read(config.dump(), recent); });
        QVERIFY2(message.contains("will not guess") && message.contains(key), qPrintable(message));
    }

    void aUsersFamilyTravelsInTheConfig() {
        const QTemporaryDir folder;
        writeFile(
            folder.filePath("mine.json").toStdString(),
            R"({ )"
            R"("@herd": {"like": "@llama", "rules": {"slides": "i % local_every != 0", "ignores_model_window": "true"}}, )"
            R"("alpaca": {"like": "@herd", "rules": {"kv_heads": "i == 0 ? 1 : num_key_value_heads"}}, )"
            R"("vicuna": {"like": "llama"}} )");
        const QByteArray text = alpaca(R"("local_every": 4, "sliding_window": 64)");
        const ModelConfig config =
            withUserFamilies(parseJsonObject(text.toStdString(), "config.json"), folder.path().toStdString());
        QCOMPARE(config.values->at(userFamiliesKey).size(), 2U);
        const ModelSpec model = read(config.values->dump(), recent);
        QCOMPARE(model.summary(), std::string("alpaca: 1 full attention and 3 sliding-window attention layers"));
        QCOMPARE(std::get<Attention>(model.layers.at(0).kind).kvHeads, 1U);
        QCOMPARE(std::get<Attention>(model.layers.at(1).kind).kvHeads, 2U);
    }

    void aUsersFamilyCanAmendABuiltInOne() {
        const ModelSpec model = read(
            R"({"model_type": "llama", "kvatlas_families": {"llama": {"like": "llama", "rules": {"layers": "3"}}}})");
        QCOMPARE(model.layers.size(), 3U);
        QCOMPARE(model.queryHeads, 32U);
    }

    void anAliasMayStandForAnObject() {
        const QByteArray keys =
            R"("attention": {"layers": 3}, "kvatlas_families": {"alpaca": )"
            R"({"like": "@llama", "aliases": {"attn": "attention"}, "rules": {"layers": "attn.layers"}}})";
        QCOMPARE(read(alpaca(keys).toStdString()).layers.size(), 3U);
    }

    void anAbstractFamilyMayLeaveARuleToItsHeirs() {
        const auto withHeir = [](const QByteArray& rules) {
            return read(alpaca(R"("kvatlas_families": {"@herd": {"like": "@llama", "rules": {"layers": "$pairs * 2"}},)"
                               R"("alpaca": {"like": "@herd", "rules": {)" +
                               rules + "}}}")
                            .toStdString());
        };
        QCOMPARE(withHeir(R"("pairs": "3")").layers.size(), 6U);
        QVERIFY(inputErrorOf([&] { return withHeir(""); }).contains("alpaca: rules.layers uses $pairs"));
    }

    void theProgramAsksOnlyForListedRules() {
        const vllm::Version version = vllm::gpuVersion(recent);
        const vllm::ModelRegistry registry(version);
        ModelFacts facts({.origin = "config.json", .engine = registry}, "llama", "llama", Value(), Value());
        QVERIFY(!facts.holds("$latent_size"));
        QCOMPARE(inputErrorOf([&] { return facts.holds("$latent"); }), "config.json: $latent is no rule of llama");
    }

    void aBadFamilyIsNamedWithItsCause_data() {
        QTest::addColumn<QByteArray>("entry");
        const auto row = [](const char* cause, const QByteArray& entry) { QTest::newRow(cause) << entry; };
        const auto rules = [](const QByteArray& text) { return R"({"like": "@llama", "rules": {)" + text + "}}"; };
        row("an object with \"like\"", "{}");
        row("does not exist", R"({"like": "lama"})");
        row("alpaca.rule: expected like,", R"({"like": "@llama", "rule": {}})");
        row("all text in quotes", rules(R"("layers": 3)"));
        row("malformed at its end", rules(R"("layers": "3 +")"));
        row("at most 400 characters", rules("\"layers\": \"" + QByteArray(100000, '!') + "1\""));
        row("nothing reads the rule \"kv_head\"", rules(R"("kv_head": "1")"));
        row("rules.kv_heads uses $head,", rules(R"("kv_heads": "$head ?? 8")"));
        row("uses $lookout", rules(R"("kv_heads": "true ? 2 : $lookout")"));
        row("uses $latent_size", rules(R"("head_size": "$latent_size ?? 64")"));
        row("uses $recipe.ignore", rules(R"("unquantized": "$recipe.ignore")"));
        row("patterns.layer_types uses $kind", R"({"like": "@llama", "patterns": {"layer_types": "$kind"}})");
        row("in a circle", rules(R"("heads": "$kv_heads", "kv_heads": "$heads")"));
        row("is not a kind of Mamba state", rules(R"("state": "'mamba9'")"));
        row("no rule says of which kind", R"({"like": "@llama", "kinds": {"attention": "state"}})");
        row("but there is none", rules(R"("borrows_from": "2")"));
    }
    void aBadFamilyIsNamedWithItsCause() {
        QFETCH(QByteArray, entry);
        const QString message = inputErrorOf(
            [&] { return read(alpaca(R"("kvatlas_families": {"alpaca": )" + entry + "}").toStdString()); });
        QVERIFY2(message.startsWith("my/config.json") && message.contains(QTest::currentDataTag()),
                 qPrintable(message));
    }

    void aQuantizationFileSetsWeightsAndCache() {
        const json file = {{"producer", {{"name", "modelopt"}}},
                           {"quantization", {{"quant_algo", "FP8"}, {"kv_cache_quant_algo", "FP8"}}}};
        const ModelConfig config = withQuantization(parseJsonObject(R"({"model_type": "llama"})", "config.json"),
                                                    parseJsonObject(file.dump(), "hf_quant_config.json"));
        QCOMPARE(read(config, recent).cacheDtype, std::string("fp8_e4m3"));
        QCOMPARE(read(config).cacheDtype, std::string());
        QCOMPARE(read(config).weights.quantization.linearBits, 8.0);
    }

    void overridesReachANestedModel() {
        const ModelConfig config = parseJsonObject(realConfigs().at("Qwen3.5-27B").dump(), "config.json");
        const auto overrides =
            std::make_shared<const json>(json::parse(R"({"text_config": {"num_key_value_heads": 2}})"));
        const ModelSpec model = read(config, recent, {.overrides = overrides});
        QCOMPARE(std::get<Attention>(model.layers.at(3).kind).kvHeads, 2U);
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
        QTest::newRow("DeepSeek-V4-Flash") << 284.0;
        QTest::newRow("GLM-5") << 744.0;
        QTest::newRow("Kimi-Linear-48B-A3B") << 49.1;
        QTest::newRow("MiMo-V2-Flash") << 309.0;
        QTest::newRow("MiniMax-M2") << 229.0;
        QTest::newRow("Nemotron-3-Nano-30B-A3B") << 31.6;
        QTest::newRow("Nemotron-3-Ultra-550B-A55B") << 550.0;
    }
    void parametersAreNearThePublishedCount() {
        QFETCH(double, billions);
        const std::string text = realConfigs().at(QTest::currentDataTag()).dump();
        const double ours = read(text, {0, 27, 1}).weights.parameters() / 1e9;
        QVERIFY2(std::abs(ours / billions - 1) < 0.01, qPrintable(QString::number(ours)));
    }
};

QTEST_APPLESS_MAIN(TestModel)
#include "tst_model.moc"
