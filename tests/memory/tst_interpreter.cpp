#include "memory/allocate.h"
#include "memory/interpreter.h"
#include "memory/recipes.h"
#include "memory/simulated_memory.h"
#include "support/errors.h"
#include "support/printing.h"

using namespace kvatlas;
using namespace kvatlas::recipes;

namespace {

constexpr Bytes plane = MiB * 30 + KiB * 4;

void addView(Recipe& recipe, TensorId source, Bytes offset = Bytes(), bool fromBufferStart = false) {
    recipe.steps.emplace_back(ViewStep{source, runs(4, KiB, KiB, 0, offset), fromBufferStart});
}

/// Notes what it is asked to do, in bytes from the first address that it sees.
struct Log : Contents {
    void zero(Address address, Bytes size) override { entries.push_back({0, place(address), size.count()}); }
    void copy(Address to, Address from, Bytes size) override {
        entries.push_back({place(from), place(to), size.count()});
    }
    Count place(Address address) {
        origin = origin.value_or(address);
        return (address - *origin).count();
    }

    std::optional<Address> origin;
    std::vector<std::array<Count, 3>> entries;
};

} // namespace

class InterpreterTest : public QObject {
    Q_OBJECT

private slots:
    void predictedSlackIsAllTail() {
        Recipe recipe = withoutSteps(4);
        // These share a segment, so the second one's simulated address is not aligned.
        for (const std::size_t tensor : {0, 1}) {
            addAligned(recipe, {tensor}, KiB * 4);
            addView(recipe, {tensor});
        }
        const Outcome outcome = simulate(recipe);
        QCOMPARE(outcome.map.provenance(), Provenance::Predicted);
        QCOMPARE(outcome.torch->reserved, MiB * 20);
        const MappedBuffer& second = outcome.map.buffer({1});
        QVERIFY(!second.address);
        QVERIFY((second.slack == std::vector<ByteRange>{{KiB * 4, KiB * 4 + MiB * 2}}));
        QCOMPARE(outcome.map.view({1}).offset, Bytes());
    }

    void expandableSegmentsShowHeadSlack() {
        Recipe recipe = withoutSteps(4, 1, "expandable_segments:True");
        for (const std::size_t tensor : {0, 1}) {
            addAligned(recipe, {tensor}, plane);
            addView(recipe, {tensor});
        }
        const MemoryMap map = simulate(recipe).map;
        const Bytes head = MiB * 2 - KiB * 4;
        QVERIFY(!map.buffer({1}).address);
        QVERIFY((map.buffer({1}).slack == std::vector<ByteRange>{{Bytes(), head}, {head + plane, plane + MiB * 2}}));
        QCOMPARE(map.view({1}).offset, head);
    }

    void alignmentIsWhatTheStepsPromise() {
        Recipe recipe = withoutSteps(4);
        const auto slice = [&](Bytes offset, Bytes alignment, std::size_t source) {
            recipe.steps.emplace_back(SliceStep{{2}, {source}, offset, MiB, alignment});
        };
        recipe.steps.emplace_back(AllocateStep{.result = {0}, .size = plane});
        addView(recipe, {0});
        addView(recipe, {0}, MiB * 2);
        addView(recipe, {0}, Bytes(6));
        addAligned(recipe, {1}, plane);
        addView(recipe, {1});
        addView(recipe, {1}, KiB * 12);
        addView(recipe, {1}, Bytes(), true);
        slice(MiB, Bytes(1), 1);
        addView(recipe, {2});
        addView(recipe, {2}, MiB);
        slice(Bytes(1), KiB * 8, 1);
        addView(recipe, {2}, MiB * 2 - KiB * 8);
        slice(Bytes(1), KiB * 8, 0);
        addView(recipe, {2}, MiB * 2 - KiB * 8);
        recipe.steps.emplace_back(ConcatenateStep{.result = {3}, .parts = {{1}, {1}}});
        addView(recipe, {3});

        const std::vector expected{Bytes(512), Bytes(512), Bytes(2), MiB * 2, KiB * 4,   Bytes(512),
                                   MiB,        MiB * 2,    MiB * 2,  KiB * 8, Bytes(512)};
        const MemoryMap map = simulate(recipe).map;
        QCOMPARE(map.views().size(), expected.size());
        for (std::size_t index = 0; index < expected.size(); ++index)
            QCOMPARE(*map.view({index}).guaranteedAlignment, expected[index]);
        QVERIFY(map.buffers().back().isConcatenation);
    }

    void aViewFromTheBufferStartIgnoresTheSlice() {
        Recipe recipe = withoutSteps(4);
        recipe.steps.emplace_back(AllocateStep{.size = KiB * 10});
        recipe.steps.emplace_back(SliceStep{.offset = KiB * 2, .size = KiB * 8});
        addView(recipe, {0}, KiB, true);
        const MemoryMap map = simulate(recipe).map;
        QCOMPARE(map.view({0}).offset, KiB);
        QVERIFY((map.buffer({0}).slack == std::vector<ByteRange>{{KiB * 8, KiB * 10}}));
    }

    void temporariesCountInThePeakAlone() {
        Recipe recipe = withoutSteps(4);
        recipe.steps.emplace_back(AllocateStep{.result = {0}, .size = MiB * 10});
        addView(recipe, {0});
        // The old value of a name lives until the new one is made.
        for (int copies = 0; copies < 3; ++copies)
            recipe.steps.emplace_back(ConcatenateStep{.result = {1}, .parts = {{0}, {0}}});
        const Outcome outcome = simulate(recipe);
        QCOMPARE(outcome.map.buffers().size(), 1U);
        QCOMPARE(outcome.map.allocatedBytes(), MiB * 10);
        QCOMPARE(outcome.map.peakBytes(), MiB * 50);
        QCOMPARE(outcome.torch->allocated, MiB * 10);
        QCOMPARE(outcome.torch->reserved, MiB * 50);

        recipe.steps.insert(recipe.steps.end() - 1, ReleaseStep{{1}});
        recipe.steps.insert(recipe.steps.end() - 3, ReleaseStep{{1}});
        QCOMPARE(simulate(recipe).map.peakBytes(), MiB * 30);
    }

    void concatenationCopiesTheSlices() {
        Recipe recipe = withoutSteps(4);
        recipe.steps = {AllocateStep{.size = Bytes(100)},
                        SliceStep{.result = {1}, .offset = Bytes(10), .size = Bytes(30)},
                        ConcatenateStep{.result = {2}, .parts = {{1}, {0}}}};
        SimulatedMemory memory;
        Log log;
        const Interpreter run(recipe, memory, &log);
        QVERIFY((log.entries == std::vector<std::array<Count, 3>>{{0, 0, 100}, {10, 512, 30}, {0, 542, 100}}));
        QCOMPARE(run.bytesWritten(), Bytes(230));
    }

    void runningOutNamesTheStepAndFreesAll() {
        Recipe recipe = withoutSteps(4);
        addBuffer(recipe, MiB * 60, {runs(4, KiB, KiB)});
        addBuffer(recipe, MiB * 50, {}, "K of layer 3");
        SimulatedMemory memory(MiB * 100);
        QCOMPARE(test::messageThrownBy<StepOutOfMemory>([&] { const Interpreter run(recipe, memory, nullptr); }),
                 "step 3 of 3 (K of layer 3) asked for 50 MiB with 40 MiB free");
        QCOMPARE(memory.freeBytes(), MiB * 100);
    }

    void otherEnginesHaveNoTorchTotals() {
        Recipe recipe = withoutSteps(0, 1, std::nullopt);
        addBuffer(recipe, Bytes(), {runs(0, KiB, KiB)});
        const Outcome outcome = simulate(recipe);
        QVERIFY(!outcome.torch);
        QCOMPARE(outcome.map.buffer({0}).size, Bytes());
    }

    void refusesWhatMakesNoSense() {
        Recipe recipe = withoutSteps(4);
        recipe.steps = {AllocateStep{.size = KiB}, SliceStep{.offset = Bytes(1), .size = KiB}};
        QVERIFY_THROWS_EXCEPTION(std::invalid_argument, (void)simulate(recipe));
        recipe.steps = {AllocateStep{.size = KiB}, ReleaseStep{}, ViewStep{.view = runs(1, KiB, KiB)}};
        QVERIFY_THROWS_EXCEPTION(std::invalid_argument, (void)simulate(recipe));
        recipe.steps = {AllocateStep{.size = Bytes(Count{1} << 61U)}};
        QVERIFY_THROWS_EXCEPTION(InputError, (void)simulate(recipe));
    }
};

QTEST_APPLESS_MAIN(InterpreterTest)
#include "tst_interpreter.moc"
