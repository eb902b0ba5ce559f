#include "engines/planning.h"
#include "replay/closed_loop.h"
#include "replay/pool_player.h"
#include "support/printing.h"

#include <numeric>
#include <random>

using namespace kvatlas;
using namespace kvatlas::test;

namespace {

constexpr auto usualFlags = " --max-model-len 4096 --max-num-batched-tokens 1024 --max-num-seqs 8";
constexpr auto mtp = R"( --speculative-config {"method":"mtp","num_speculative_tokens":2})";

std::shared_ptr<const SchedulerModel> schedulerOf(const char* model, const QString& flags,
                                                  const char* engine = "vllm-0.36.0") {
    const CachePlan plan =
        planCache(scenarioFor(model, flags + usualFlags + " --kv-cache-memory-bytes 21474836480", engine));
    if (!plan.scheduler)
        throw std::logic_error(plan.whyNoScheduler);
    return plan.scheduler;
}

/// Conversations over two system prompts, whose turns grow, repeat or go back.
Workload drawWorkload(unsigned seed) {
    std::mt19937 random(seed);
    const Count piece = 24 + random() % 100;
    Workload workload(piece);
    std::vector<std::vector<std::uint64_t>> talks(5);
    std::uint64_t fresh = 2;
    for (int turn = 0; turn < 24; ++turn) {
        std::vector<std::uint64_t>& ids = talks[random() % talks.size()];
        if (ids.empty() || ids.size() * piece > 3000)
            ids.assign(1 + 700 / piece, random() % 2);
        for (Count more = random() % (700 / piece); more-- > 0;)
            ids.push_back(fresh++);
        const Count prompt = ids.size() * piece - random() % (2 * piece);
        workload.add(ids, prompt, random() % 90, turn % 2 ? Workload::Output::Sharable : Workload::Output::Private);
    }
    return workload;
}

/// Counts the frame's blocks one by one, which the pool does as they change hands.
void checkFrame(const PoolFrame& frame, const RunCounters& counters) {
    std::vector<std::uint32_t> holders(frame.blocks.size());
    for (const PoolFrame::Running& request : frame.running) {
        for (const std::uint32_t block : request.blocks)
            ++holders.at(block);
    }
    PoolCensus census{std::vector<PoolCensus::Group>(frame.census.groups.size())};
    Count used = 0;
    for (std::size_t id = 1; id < frame.blocks.size(); ++id) {
        const BlockState& block = frame.blocks[id];
        QCOMPARE(block.holders, holders[id]);
        used += block.holders > 0 ? 1 : 0;
        if (block.group == BlockState::none) {
            ++census.empty;
            continue;
        }
        PoolCensus::Group& group = census.groups.at(block.group);
        ++(block.holders > 1 ? group.shared : block.holders == 1 ? group.held : group.cached);
        QVERIFY(block.holders == 1 || block.isCached);
        if (block.duplicate != BlockState::none)
            QCOMPARE(frame.blocks.at(block.duplicate).position, block.position);
    }
    QCOMPARE(holders[0], 0U);
    QCOMPARE(counters.usedBlocks, used);
    QCOMPARE(frame.census.empty, census.empty);
    for (std::size_t group = 0; group < census.groups.size(); ++group) {
        QCOMPARE(frame.census.groups[group].held, census.groups[group].held);
        QCOMPARE(frame.census.groups[group].shared, census.groups[group].shared);
        QCOMPARE(frame.census.groups[group].cached, census.groups[group].cached);
    }
}

/// One request at a time, of prompts given as a letter for every 64 tokens.
Replay replayLetters(const SchedulerModel& model, std::initializer_list<std::pair<std::string_view, Count>> prompts,
                     std::optional<Count> blocks = std::nullopt) {
    Workload workload(64);
    for (const auto& [letters, tokens] : prompts)
        workload.add(std::vector<std::uint64_t>(letters.begin(), letters.end()), tokens, 1);
    return replay(model, workload, {.numBlocks = blocks});
}

} // namespace

class TestScheduler : public QObject {
    Q_OBJECT

private slots:
    void countsStayWhole_data() {
        QTest::addColumn<QString>("flags");
        QTest::addColumn<QByteArray>("engine");
        const auto row = [](const char* model, const QString& flags, const QByteArray& engine = "vllm-0.36.0") {
            QTest::newRow(model) << flags << engine;
        };
        row("Llama-3.2-1B", "");
        row("Llama-3.1-8B", "-pp 2 --no-scheduler-reserve-full-isl");
        row("Qwen3-0.6B", "", "ascend");
        row("gpt-oss-20b", "--block-size 64", "vllm-0.27.1");
        row("gemma-4-26B-A4B", "--language-model-only");
        row("gemma-3-1b-it", "", "ascend");
        row("Qwen3-Next-80B-A3B", QString("-tp 4") + mtp);
        row("Qwen3.5-27B", "--language-model-only --prefix-match-unit 64");
        row("Qwen3.5-35B-A3B", QString("--language-model-only --enable-prefix-caching") + mtp, "vllm-0.27.1");
        row("granite-4.0-h-tiny", "--prefix-cache-retention-interval None");
        row("Falcon-H1-0.5B", "--no-enable-prefix-caching");
    }
    void countsStayWhole() {
        QFETCH(QString, flags);
        QFETCH(QByteArray, engine);
        const auto model = schedulerOf(QTest::currentDataTag(), flags, engine.constData());
        Count evictions = 0;
        for (unsigned seed = 0; seed < 3; ++seed) {
            const Workload workload = drawWorkload(seed);
            const ReplayOptions options{.concurrency = 2 + 3 * seed, .numBlocks = model->facts().leastBlocks * 3 / 2};
            ClosedLoop loop(*model, workload, options, nullptr);
            while (loop.advance() && !QTest::currentTestFailed())
                checkFrame(loop.run().frame(), loop.counters());
            QCOMPARE(loop.counters().usedBlocks, 0U);
            evictions += loop.counters().evictions;

            const Replay whole = replay(*model, workload, options);
            QCOMPARE(whole.hitTokens, loop.counters().hitTokens);
            QVERIFY(whole.hitTokens <= whole.bestHitTokens);
            for (std::size_t index = 0; index < whole.requests.size(); ++index) {
                const RequestOutcome& request = whole.requests[index];
                QCOMPARE(std::accumulate(request.missed.begin(), request.missed.end(), request.hitTokens),
                         workload.requests()[index].promptTokens);
                QCOMPARE(request.eviction.has_value(), request.missed.of(MissCause::Evicted) > 0);
                QVERIFY(!request.eviction || request.eviction->step <= request.firstStep);
            }
            Count sampled = 0;
            for (const TimelineSample& sample :
                 replay(*model, workload, {options.concurrency, options.numBlocks, false, 6}).timeline)
                sampled += sample.evictions;
            QCOMPARE(sampled, whole.evictions);
        }
        QCOMPARE(evictions > 0, model->facts().cachesPrefixes);
    }

    void thePlayerGoesBackAndForth() {
        const auto model = schedulerOf("gpt-oss-20b", "");
        const auto workload = std::make_shared<Workload>(drawWorkload(7));
        const ReplayOptions options{.concurrency = 1, .numBlocks = model->facts().leastBlocks * 2};
        const auto held = [](const PoolFrame& frame) { return frame.running.at(0).blocks; };
        std::vector<std::vector<std::uint32_t>> steps;
        for (ClosedLoop loop(*model, *workload, options, nullptr); loop.advance();)
            steps.push_back(held(loop.run().frame()));
        PoolPlayer player(model, workload, options);
        for (const Count step : {Count{700}, Count{0}, Count{255}, Count{256}, Count{254}, steps.size() - 1}) {
            QCOMPARE(player.frameAt(step).step, step);
            QVERIFY(held(player.frameAt(step)) == steps.at(step));
        }
        QCOMPARE(player.frameAt(UINT64_MAX).step, steps.size() - 1);
    }

    void aMissAfterAWholeBlockIsTooShort() {
        const Replay run =
            replayLetters(*schedulerOf("Llama-3.2-1B", "--block-size 128"), {{"abcd", 256}, {"abcx", 250}});
        QCOMPARE(run.requests[0].missed.of(MissCause::NeverSeen), 256U);
        QCOMPARE(run.requests[1].hitTokens, 128U);
        QCOMPARE(run.requests[1].missed.of(MissCause::ShorterThanBlock), 64U);
        QCOMPARE(run.requests[1].missed.of(MissCause::NeverSeen), 250U - 192);
        QCOMPARE(run.bestHitTokens, 192U);
    }

    void anEvictionNamesItsRequest() {
        // Of six blocks the first prompt leaves four cached, and the second takes the two empty ones and its last two.
        const Replay run =
            replayLetters(*schedulerOf("Llama-3.2-1B", ""), {{"abcd", 256}, {"wxyz", 256}, {"abcde", 320}}, 7);
        const RequestOutcome& last = run.requests[2];
        QCOMPARE(last.hitTokens, 128U);
        QCOMPARE(last.missed.of(MissCause::Evicted), 128U);
        QCOMPARE(last.eviction->by, 1U);
        QCOMPARE(last.eviction->step, run.requests[1].firstStep);
    }

    void aWindowIsKeptOnlyAtAPromptsEnd() {
        const Replay run = replayLetters(*schedulerOf("gpt-oss-20b", ""), {{"abcdefghijkl", 768}, {"abcdefx", 448}});
        QCOMPARE(run.hitTokens, 0U);
        QCOMPARE(run.missedTokens.of(MissCause::NotKept), 384U);
    }

    void aDraftCostsTheLastBlock_data() {
        QTest::addColumn<QByteArray>("engine");
        QTest::newRow("its hash covers the next token") << QByteArray("vllm-0.36.0");
        QTest::newRow("it drops a block") << QByteArray("vllm-0.27.1");
    }
    void aDraftCostsTheLastBlock() {
        QFETCH(QByteArray, engine);
        const auto model = schedulerOf("GLM-4.5-Air", QString("-tp 8 --block-size 64") + mtp, engine.constData());
        const Replay run = replayLetters(*model, {{"abcde", 320}, {"abcx", 256}});
        QCOMPARE(run.hitTokens, 128U);
        QCOMPARE(run.missedTokens.of(MissCause::DroppedForDraft), 64U);
    }

    void theShortestHitIsTheFirstThatHits_data() {
        QTest::addColumn<QString>("flags");
        QTest::newRow("Llama-3.2-1B") << "--block-size 32";
        QTest::newRow("GLM-4.5-Air") << QString("-tp 8") + mtp;
        QTest::newRow("Qwen3-Next-80B-A3B") << "-tp 4";
    }
    void theShortestHitIsTheFirstThatHits() {
        QFETCH(QString, flags);
        const auto model = schedulerOf(QTest::currentDataTag(), flags);
        const auto hitsWith = [&](Count shared) {
            Workload workload(shared);
            for (const std::uint64_t tail : {1, 2})
                workload.add(std::array{std::uint64_t{0}, tail}, shared + 1, 1);
            return replay(*model, workload, {}).hitTokens;
        };
        QVERIFY(hitsWith(model->facts().shortestHit) > 0);
        QCOMPARE(hitsWith(model->facts().shortestHit - 1), 0U);
    }

    void aPoolThatCannotHoldARequestIsRefused() {
        QVERIFY_THROWS_EXCEPTION(Stalled, replayLetters(*schedulerOf("Llama-3.2-1B", ""), {{"abcd", 256}}, 4));
    }
};

QTEST_GUILESS_MAIN(TestScheduler)
#include "tst_scheduler.moc"
