#include "base/files.h"
#include "document/answers.h"
#include "document/document.h"
#include "document/worker_protocol.h"
#include "pipeline/inspect.h"
#include "source/open/open_arguments.h"
#include "support/maps.h"
#include "support/printing.h"
#include "support/samples.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QRegularExpression>
#include <QTemporaryDir>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

constexpr const char* versionOne = KVATLAS_SOURCE_DIR "/tests/document/fixtures/version-1.json";

QJsonObject parsed(const std::string& text) {
    return QJsonDocument::fromJson(QByteArray::fromStdString(text)).object();
}

/// Whether all of `part` is in `whole`, which may have gained keys.
bool holds(const QJsonValue& whole, const QJsonValue& part) {
    if (part.isObject()) {
        const QJsonObject members = part.toObject();
        return std::ranges::all_of(members.keys(), [&](const QString& key) { return holds(whole[key], members[key]); });
    }
    if (!part.isArray())
        return whole == part;
    const QJsonArray items = part.toArray();
    const QJsonArray others = whole.toArray();
    return std::equal(others.begin(), others.end(), items.begin(), items.end(), holds);
}

} // namespace

class TestDocument : public QObject {
    Q_OBJECT

    QTemporaryDir m_folder;

    std::string saved(const std::string& text) {
        std::string path = m_folder.filePath("saved.json").toStdString();
        writeFile(path, text);
        return path;
    }

private slots:
    void idSpacesReopen() {
        Result result = inspect(findSample("hybrid").scenario);
        result.map = threeSpaces().build();
        result.ledger = makeLedger(result.map);
        result.review = {};
        result.plan.derivations.clear();
        const auto reopened = [&](const std::string& text) {
            return readSavedResult(openSource(saved(text)).saved.value()).map.pool();
        };
        const std::string text = saveResult(result);
        QVERIFY(reopened(text).otherSpaces == (std::vector<Count>{25, 9}));
        QVERIFY(reopened(text).groups[2].space == IdSpace{1});

        // A file that names no spaces gives one to each group that has own_blocks.
        const QString unnamed = QString::fromStdString(text).remove(QRegularExpression(R"(,\s*"id_space": \d+)"));
        QVERIFY(reopened(unnamed.toStdString()).otherSpaces == (std::vector<Count>{25, 25, 9}));
    }

    void everySampleReopensWhole() {
        for (const Sample& sample : allSamples()) {
            const Result result = inspect(sample.scenario, sample.observation);
            const std::string text = saveResult(result);
            const OpenedSource opened = openSource(saved(text));
            const Result reopened = readSavedResult(opened.saved.value());
            QVERIFY(reopened.map.views() == result.map.views());
            QCOMPARE(saveResult(reopened), text);
            QCOMPARE(saveResult(inspect(opened.scenario, opened.observation)), text);
        }
    }

    void aRefusalWithoutALayoutReopens() {
        const std::string text = saveResult(inspect(scenarioOf("Llama-3.1-8B", "-tp 3")));
        QVERIFY(parsed(text)["summary"].toObject()["num_blocks"].isNull());
        QCOMPARE(saveResult(readSavedResult(openSource(saved(text)).saved.value())), text);
    }

    void versionOneStillOpensWhole() {
        const Result result = readSavedResult(openSource(versionOne).saved.value());
        QVERIFY(result.verification.value().corruptedBlocks > 0);
        QJsonObject recorded = parsed(readFile(versionOne));
        for (const char* writtenAfresh : {"program_version", "verdict"})
            recorded.remove(writtenAfresh);
        QVERIFY(holds(parsed(saveResult(result)), recorded));
    }

    void flagsAfterASavedFilePlanAgain() {
        const std::string path = saved(saveResult(inspect(findSample("dense").scenario)));
        QVERIFY(openArguments({path}, {{"VLLM_KV_CACHE_LAYOUT", "HND"}}).saved);
        const OpenedSource edited = openArguments({path, "--block-size", "32"}, {});
        QVERIFY(!edited.saved);
        QCOMPARE(inspect(edited.scenario).plan.blockSize, 32U);
        QCOMPARE(inspect(edited.scenario).plan.maxModelLen, 8192U);
    }

    void aDamagedFileIsExplained_data() {
        QTest::addColumn<QString>("from");
        QTest::addColumn<QString>("to");
        QTest::addColumn<QString>("cause");
        QTest::newRow("newer") << R"("version": 1)" << R"("version": 2)" << "version 2";
        QTest::newRow("negative") << R"("offset_bytes": 0)" << R"("offset_bytes": -1)" << "views[0].offset_bytes";
        QTest::newRow("unknown name") << R"("role": "kv")" << R"("role": "x")" << "views[0].role";
        QTest::newRow("missing buffer") << R"("buffer": 0)" << R"("buffer": 99)" << "no buffer";
        QTest::newRow("ledger") << R"("duplicate": 0)" << R"("duplicate": 1)" << "ledger";
    }
    void aDamagedFileIsExplained() {
        QFETCH(QString, from);
        QFETCH(QString, to);
        QFETCH(QString, cause);
        QString text = QString::fromStdString(saveResult(inspect(findSample("dense").scenario)));
        QString message;
        try {
            (void)inspectSource({saved(text.replace(from, to).toStdString())});
        } catch (const InputError& error) {
            message = error.what();
        }
        QVERIFY2(message.contains("saved.json") && message.contains(cause), qPrintable(message));
    }

    void workerLinesCarryEverything() {
        for (const Sample& sample : allSamples()) {
            const AllocateRequest sent{{sample.scenario, sample.observation}, "cuda:1", true};
            const auto request = std::get<AllocateRequest>(decodeRequest(encodeRequest(sent)));
            QVERIFY(request.device == "cuda:1" && request.verify);
            const std::string line = encodeMessage(inspect(request.asked.scenario, request.asked.observation));
            QCOMPARE(line.find('\n'), line.size() - 1);
            QCOMPARE(saveResult(std::get<Result>(decodeMessage(line))),
                     saveResult(inspect(sample.scenario, sample.observation)));
        }
        QCOMPARE(std::get<Progress>(decodeMessage(encodeMessage(Progress{"Writing", MiB, GiB}))).total, GiB);
        QVERIFY_THROWS_EXCEPTION(InputError, (void)decodeRequest(R"({"kvatlas_worker": 2, "type": "list_devices"})"));
    }
};

QTEST_APPLESS_MAIN(TestDocument)
#include "tst_document.moc"
