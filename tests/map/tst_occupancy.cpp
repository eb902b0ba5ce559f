#include "map/occupancy.h"
#include "support/printing.h"

#include <random>

using namespace kvatlas;

namespace {

constexpr Count block = 64;

Group fullGroup() {
    return {.demand = {.tokensPerBlock = block}};
}

Group windowGroup(Count window, Count inFlight) {
    return {.kind = GroupKind::SlidingWindow,
            .demand = {.tokensPerBlock = block,
                       .tokenCap = window - 1 + inFlight,
                       .extraBlocks = 1,
                       .passingBlocks = 1,
                       .decodingBlocks = ceilDiv(window, block) + 1,
                       .reachTokens = window - 1}};
}

Group chunkGroup(Count chunk, Count inFlight) {
    return {.kind = GroupKind::ChunkedLocal,
            .demand = {.tokensPerBlock = block,
                       .tokenCap = chunk + inFlight,
                       .decodingBlocks = chunk / block + 1,
                       .reachTokens = chunk}};
}

Group alignedGroup(Count tokens) {
    return {.kind = GroupKind::Mamba,
            .demand = {
                .tokensPerBlock = tokens, .fixedTokens = 0, .extraBlocks = 3, .passingBlocks = 3, .decodingBlocks = 3}};
}

/// Two batches of 2,048 tokens are in flight.
Pool poolOf(std::vector<Group> groups, Count blocks) {
    return {.groups = std::move(groups),
            .numBlocks = blocks,
            .scheduling = Scheduling{.maxModelLen = 1 << 20,
                                     .batchedTokens = 2048,
                                     .batchesHeld = 2,
                                     .tokensBehind = 1,
                                     .admission = Admission::PrefillPeak,
                                     .keepsResumeState = true}};
}

Count requestsIn(const Pool& pool, Count length) {
    return occupancyOf(pool, length).value().requests;
}

} // namespace

class TestOccupancy : public QObject {
    Q_OBJECT
private slots:
    void oneRequestAtATimeIsAtItsPeak() {
        // Each keeps 128 + 17 blocks, and the window of the one in prefill lies on 81.
        Pool pool = poolOf({fullGroup(), windowGroup(1024, 4096)}, 1 + 10 * 145 + 64);
        QCOMPARE(requestsIn(pool, 8192), 10U);
        QCOMPARE(occupancyOf(pool, 8192)->tokens, 10U * 8192);
        pool.numBlocks -= 1;
        QCOMPARE(requestsIn(pool, 8192), 9U);
        pool.scheduling.reset();
        QCOMPARE(requestsIn(pool, 8192), 1513U / (128 + 81));
    }

    void aCheckThatKnowsNoWindowsAsksForTheWholePrompt() {
        Pool pool = poolOf({windowGroup(1024, 4096)}, 1 + 126 + 9 * 17);
        pool.scheduling->admission = Admission::WholePrompt;
        QCOMPARE(requestsIn(pool, 8192), 10U);
    }

    void theWatermarkSparesRepliesAndTheFirstRequest() {
        Pool pool = poolOf({fullGroup()}, 1000);
        pool.scheduling->watermark = 0.25;
        // Prompts of 490 tokens take 8 blocks, and all start before the first reply needs another.
        QCOMPARE(requestsIn(pool, 640), 749U / 8);
        QCOMPARE(requestsIn(pool, 999 * block), 1U);
    }

    void aChunkIsKeptFromWhereTheReplyBegins() {
        const Pool pool = poolOf({chunkGroup(8192, 4096)}, 1000);
        QCOMPARE(keptBy(pool, pool.groups[0], 8192 + 640).blocks, 10U);
        QCOMPARE(keptBy(pool, pool.groups[0], 8192 + 64).blocks, 128U);
        QCOMPARE(keptBy(pool, pool.groups[0], 16384).blocks, 128U);
    }

    void aReplyThatEntersABlockKeepsAStateToResumeFrom() {
        Pool pool = poolOf({alignedGroup(1024)}, 101);
        QCOMPARE(requestsIn(pool, 1000), 100U);
        QCOMPARE(requestsIn(pool, 1100), 50U);
        pool.scheduling->keepsResumeState = false;
        // A batch starts two or three, and each holds its old state for two steps.
        QCOMPARE(requestsIn(pool, 1100), 95U);
    }

    void moreBlocksNeverHoldLessAndWhatFitsIsHeld() {
        std::mt19937 random(1301);
        const auto upTo = [&](Count most) { return Count{random()} % (most + 1); };
        for (int round = 0; round < 3000; ++round) {
            Pool pool = poolOf({windowGroup(1 + upTo(3000), 4096), chunkGroup(block * (1 + upTo(60)), 4096),
                                alignedGroup(block * (1 + upTo(20))), fullGroup()},
                               upTo(20000));
            pool.groups.erase(pool.groups.begin() + static_cast<std::ptrdiff_t>(upTo(3)));
            Scheduling& scheduling = *pool.scheduling;
            scheduling.tokensAhead = 3 * upTo(2);
            scheduling.admission = static_cast<Admission>(upTo(2));
            scheduling.watermark = 0.1 * static_cast<double>(upTo(2));
            scheduling.promptChunk = upTo(2) == 0 ? std::optional(1 + upTo(3000)) : std::nullopt;
            const Count length = 1 + upTo(Count{1} << upTo(15));
            const Occupancy before = occupancyOf(pool, length).value();
            Count held = 0;
            for (const Group& group : pool.groups) {
                held += before.requests * keptBy(pool, group, length).blocks +
                        passingBlocksOf(pool, group, length, before.requests);
            }
            QVERIFY(held <= usableBlocks(pool, pool.numBlocks, 0));
            QCOMPARE(before.tokens / length, before.requests);
            pool.numBlocks += upTo(300);
            QVERIFY2(requestsIn(pool, length) >= before.requests, qPrintable(QString("round %1").arg(round)));
        }
    }
};

QTEST_APPLESS_MAIN(TestOccupancy)
#include "tst_occupancy.moc"
