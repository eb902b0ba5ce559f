#include "memory/device_suite.h"

#include "memory/allocate.h"
#include "memory/brute_force.h"
#include "memory/interpreter.h"
#include "memory/recipes.h"
#include "memory/simulated_memory.h"
#include "memory/verify/verify.h"
#include "memory/verify/view_pattern.h"
#include "support/errors.h"
#include "support/printing.h"

#include <QRegularExpression>
#include <QScopeGuard>
#include <fmt/core.h>

namespace kvatlas {
namespace {

using namespace recipes;

/// A process's own heap and stacks move a little too.
constexpr Bytes noise = MiB * 4;
constexpr const char* expandable = "expandable_segments:True";

bool isNear(Bytes left, Bytes right) {
    return left.distanceTo(right) <= noise;
}

/// Holds a recipe's buffers, unwritten, so that a test can look at them.
struct Untouched : Contents {
    void zero(Address /*address*/, Bytes /*size*/) override {}
    void copy(Address /*to*/, Address /*from*/, Bytes /*size*/) override {}
};

void fill(Device& device, Address address, Bytes size, std::uint8_t value) {
    const auto units = static_cast<std::uint32_t>(size.count());
    device.write(std::array{Sweep{.start = address.value(),
                                  .room = units,
                                  .unitsPerRun = Divisor(units),
                                  .unitsPerBlock = units,
                                  .blocks = 1,
                                  .firstTag = value}});
}

bool holdsOnly(Device& device, Address address, Bytes size, std::uint8_t value) {
    std::vector<std::byte> bytes(size.count());
    device.read(address, bytes);
    return bytes == std::vector(bytes.size(), std::byte{value});
}

/// Of a block that overwrites itself, only where that starts is promised.
std::string textOf(const std::vector<Corruption>& pairs) {
    std::string text;
    for (const auto& [victim, writer, bytes] : pairs) {
        text += fmt::format("{}:{}<{}:{}@{}+{} ", victim.view.index, victim.block, writer.view.index, writer.block,
                            bytes.begin.count(), victim == writer ? 0 : bytes.size().count());
    }
    return text;
}

/// Aligned K and V of an awkward size, and their concatenation.
Recipe concatenated(std::optional<std::string> allocator) {
    const Bytes half = KiB * 1031 * 16;
    Recipe recipe = withoutSteps(16, 1, std::move(allocator));
    addAligned(recipe, {0}, half);
    addAligned(recipe, {1}, half);
    recipe.steps.emplace_back(ConcatenateStep{.result = {2}, .parts = {{0}, {1}}});
    for (const std::size_t tensor : {0, 1, 2})
        recipe.steps.emplace_back(ViewStep{.source = {tensor}, .view = runs(16, half / 16, half / 16)});
    return recipe;
}

} // namespace

void DeviceSuite::resourceContract_data() {
    QTest::addColumn<bool>("simulated");
    QTest::addColumn<QString>("allocator");
    for (const bool simulated : {false, true}) {
        for (const char* allocator : {"none", "", expandable})
            QTest::addRow("%s, allocator '%s'", simulated ? "simulated" : "real", allocator) << simulated << allocator;
    }
}

void DeviceSuite::resourceContract() {
    QFETCH(bool, simulated);
    QFETCH(QString, allocator);
    SimulatedMemory simulation(GiB);
    DeviceMemory& memory = simulated ? simulation : m_device->memory();
    const auto used = [&] { return simulated ? GiB - simulation.freeBytes() : m_device->measureUse(); };
    const Bytes before = used();
    {
        std::optional<CachingAllocator> adaptor;
        if (allocator != "none")
            adaptor.emplace(memory, parseAllocatorConfig(allocator.toStdString()));
        MemoryResource& resource = adaptor ? static_cast<MemoryResource&>(*adaptor) : memory;

        QCOMPARE(resource.allocate(Bytes()).address(), Address());
        QVERIFY_THROWS_EXCEPTION(OutOfMemory, (void)resource.allocate(memory.totalBytes() + MiB * 2));

        std::vector<Buffer> buffers;
        for (const Bytes size : {Bytes(1), Bytes(513), MiB, MiB + Bytes(1), MiB * 33}) {
            Buffer buffer = resource.allocate(size);
            QCOMPARE(buffer.size(), size);
            QVERIFY(buffer.address().isAlignedTo(adaptor ? MemoryResource::alignment : devicePage));
            for (const Buffer& other : buffers)
                QVERIFY(other.address() + other.size() <= buffer.address() ||
                        buffer.address() + size <= other.address());
            buffers.push_back(std::move(buffer));
        }
        QVERIFY(used() >= before + MiB * 33);
        buffers.front() = std::move(buffers.back());
        QCOMPARE(buffers.front().size(), MiB * 33);
        QCOMPARE(buffers.back().size(), Bytes());
    }
    QVERIFY(isNear(used(), before));
}

void DeviceSuite::mapsAndUnmapsPieces() {
    DeviceMemory& memory = m_device->memory();
    const Bytes piece = MiB * 20;
    const Bytes before = m_device->measureUse();
    const Bytes span = memory.totalBytes().roundedUpTo(piece) + piece * 4;
    const Address base = memory.reserve(span);
    QVERIFY(base.isAlignedTo(devicePage));

    QVERIFY_THROWS_EXCEPTION(OutOfMemory, memory.map(base, span, piece));
    QVERIFY(isNear(m_device->measureUse(), before));

    memory.map(base, piece * 3, piece);
    const Address seam = base + (piece - KiB);
    fill(*m_device, seam, KiB * 2, 7);
    QVERIFY(isNear(m_device->measureUse(), before + piece * 3));
    memory.unmap(base + piece * 2, piece);
    QVERIFY(isNear(m_device->measureUse(), before + piece * 2));
    QVERIFY(holdsOnly(*m_device, seam, KiB * 2, 7));

    memory.unmap(base, piece * 2);
    memory.unreserve(base, span);
    QVERIFY(isNear(m_device->measureUse(), before));
}

void DeviceSuite::zeroesAndCopies() {
    const Bytes size = MiB * 2 + Bytes(3);
    const Buffer buffer = m_device->memory().allocate(size * 2);
    const Address first = buffer.address();
    fill(*m_device, first, size, 9);
    m_device->copy(first + size, first, size);
    m_device->zero(first + Bytes(1), size);
    QVERIFY(holdsOnly(*m_device, first, Bytes(1), 9));
    QVERIFY(holdsOnly(*m_device, first + Bytes(1), size, 0));
    QVERIFY(holdsOnly(*m_device, first + size + Bytes(1), size - Bytes(1), 9));
}

void DeviceSuite::takesWhatItPredicts_data() {
    QTest::addColumn<QString>("allocator");
    QTest::addColumn<int>("mebibytes");
    // Two buffers of 18.1 MiB and one of 32.2 MiB.
    QTest::newRow("no allocator") << "none" << 20 + 20 + 34;
    QTest::newRow("default") << "" << 20 + 20 + 34;
    QTest::newRow("expandable") << expandable << 80;
    QTest::newRow("powers of two") << "roundup_power2_divisions:2" << 24 + 24 + 48;
}

void DeviceSuite::takesWhatItPredicts() {
    QFETCH(QString, allocator);
    QFETCH(int, mebibytes);
    const Recipe recipe = concatenated(allocator == "none" ? std::nullopt : std::optional(allocator.toStdString()));
    const Bytes before = m_device->measureUse();
    Progress last;
    const Outcome outcome = allocate(recipe, *m_device, false, [&](const Progress& progress) { last = progress; });

    QCOMPARE(outcome.map.provenance(), Provenance::Allocated);
    QCOMPARE(outcome.map.allocatedBytes(), simulate(recipe).map.allocatedBytes());
    QCOMPARE(outcome.allocation->predictedDrop, MiB * mebibytes);
    QVERIFY(isNear(outcome.allocation->measuredDrop, MiB * mebibytes));
    QCOMPARE(last.done, outcome.map.allocatedBytes());
    QCOMPARE(last.total, last.done);
    QVERIFY(!outcome.verification);
    QVERIFY(isNear(m_device->measureUse(), before));
}

void DeviceSuite::alignsAsPyTorchDoes_data() {
    QTest::addColumn<QString>("allocator");
    QTest::addColumn<bool>("copyIsAligned");
    QTest::newRow("by luck, in a fresh segment") << "" << true;
    QTest::newRow("back to back") << expandable << false;
}

void DeviceSuite::alignsAsPyTorchDoes() {
    QFETCH(QString, allocator);
    QFETCH(bool, copyIsAligned);
    const Recipe recipe = concatenated(allocator.toStdString());
    const MemoryMap map = allocate(recipe, *m_device, false, {}).map;
    const MemoryMap predicted = simulate(recipe).map;
    for (std::size_t index = 0; index < 3; ++index) {
        const View& view = map.view({index});
        QCOMPARE((*map.buffer(view.buffer).address + view.offset).isAlignedTo(MiB * 2), index < 2 || copyIsAligned);
        QVERIFY(view == predicted.view({index}));
    }
}

void DeviceSuite::allocatesNothing() {
    const Outcome outcome = allocate({}, *m_device, true, {});
    QVERIFY(outcome.map.buffers().empty());
    QCOMPARE(outcome.allocation->predictedDrop, Bytes());
    QCOMPARE(outcome.verification->checked, Bytes());
}

void DeviceSuite::refusesWhatCannotFit() {
    Recipe recipe = withoutSteps(1);
    addBuffer(recipe, MiB * 64, {runs(1, KiB, KiB)});
    addBuffer(recipe, GiB * 65536, {}, "V of layer 7");
    bool started = false;
    const QString message = test::deviceErrorOf(
        [&] { return allocate(recipe, *m_device, false, [&](const Progress&) { started = true; }); });
    QVERIFY2(
        message.contains(QRegularExpression(R"(step 3 of 3 \(V of layer 7\) asked for 64 TiB with [\d.]+ .iB free)")),
        qPrintable(message));
    QVERIFY(!started);
}

void DeviceSuite::freesEverythingWhenCancelled_data() {
    QTest::addColumn<QString>("phase");
    QTest::addColumn<QString>("allocator");
    for (const char* phase : {"Allocating", "Writing", "Checking"}) {
        for (const char* allocator : {"", expandable})
            QTest::addRow("%s, allocator '%s'", phase, allocator) << phase << allocator;
    }
}

void DeviceSuite::freesEverythingWhenCancelled() {
    QFETCH(QString, phase);
    QFETCH(QString, allocator);
    const ProgressSink cancel = [&](const Progress& progress) {
        if (progress.phase == phase.toStdString() && !progress.done.isZero())
            throw Cancelled();
    };
    const Bytes before = m_device->measureUse();
    QVERIFY_THROWS_EXCEPTION(Cancelled, (void)allocate(concatenated(allocator.toStdString()), *m_device, true, cancel));
    QVERIFY(isNear(m_device->measureUse(), before));
}

void DeviceSuite::verifiesCleanLayouts() {
    const Verification planes = *allocate(dense(2, 100), *m_device, true, {}).verification;
    QCOMPARE(planes.checked, KiB * 64 * 200);
    QCOMPARE(planes.corruptedBlocks, 0U);

    // Attention owns a quarter of the ids and fills their pages; the states leave padding.
    const Verification shared = *allocate(hybrid(2, 8, KeyValueOrder::Interleaved), *m_device, true, {}).verification;
    QCOMPARE(shared.checked, Bytes(2 * 327'680 + 6 * 274'432) * 2);
    QCOMPARE(shared.corruptedBlocks, 0U);
    QVERIFY(shared.first.empty());
}

void DeviceSuite::findsTheCorruptionOfHalves() {
    const Verification found = *allocate(hybrid(1, 8, KeyValueOrder::Halves), *m_device, true, {}).verification;
    // The first pair is K of id 2 under group 1's conv of id 1, so ids 0 to 7 go to groups 0 1 0 1 2 3 0 1. K of b
    // lies in page b / 2 and V in page 4 + b / 2, of which pages 1, 3, 4, 5 and 7 are a state's.
    QCOMPARE(found.corruptedBlocks, 5U);
    QCOMPARE(textOf(found.first), std::string("0:2<2:1@327680+12288 0:2<3:1@339968+151552 "
                                              "0:6<2:3@983040+12288 0:6<3:3@995328+151552 "
                                              "1:0<4:4@1310720+12288 1:0<5:4@1323008+151552 "
                                              "1:2<6:5@1638400+12288 1:2<7:5@1650688+151552 "
                                              "1:6<2:7@2293760+12288 1:6<3:7@2306048+151552 "));
}

void DeviceSuite::findsOneByteAmongManyIds() {
    // There are more ids than one device call takes. With three views, id 2^20 + 43,691 of the first and id 0 of
    // the second have tags that agree in their low two bytes, so only a third pass can tell them apart.
    const Count victim = Device::maxBlocksPerCall + 43'691;
    Recipe recipe = withoutSteps(victim + 1);
    addBuffer(recipe, Bytes(victim + 1),
              {runs(victim + 1, Bytes(1), Bytes(1)), runs(1, Bytes(1), Bytes(1), 0, Bytes(victim))});
    addBuffer(recipe, KiB, {runs(1, KiB, KiB)});
    const Outcome outcome = allocate(recipe, *m_device, true, {});
    QCOMPARE((tagOf(outcome.map, {{0}, victim}) - tagOf(outcome.map, {{1}, 0})) % 65'536, 0U);
    QCOMPARE(outcome.verification->corruptedBlocks, 1U);
    QCOMPARE(textOf(outcome.verification->first), fmt::format("0:{0}<1:0@{0}+1 ", victim));
}

void DeviceSuite::findsExactlyTheLivePairs() {
    int corrupted = 0;
    constexpr unsigned layouts = 400;
    for (unsigned seed = 0; seed < layouts; ++seed) {
        const auto context = qScopeGuard([&] {
            if (QTest::currentTestFailed())
                qInfo("seed %u", seed);
        });
        Untouched contents;
        const Recipe recipe = randomRecipe(seed);
        const Interpreter run(recipe, m_device->memory(), &contents);
        const MemoryMap map = run.outcome().map;
        const std::optional<Collision> pair = pairToProve(map);

        Verification expected = verifyByBruteForce(map, Deal(map, pair));
        const Verification found = verifyMap(map, *m_device, {}, SIZE_MAX);
        if (pair) {
            std::ranges::stable_partition(expected.first,
                                          [&](const Corruption& one) { return one.victim == pair->first; });
            // Two blocks that meet only past their buffer's end cannot be made to.
            if (pair->bytes.begin < map.buffer(pair->buffer).size)
                QVERIFY(found.first.at(0).victim == pair->first && found.first.at(0).writer == pair->second);
        }
        QVERIFY(pair || found.first.empty());
        QCOMPARE(textOf(found.first), textOf(expected.first));
        QCOMPARE(found.corruptedBlocks, expected.corruptedBlocks);
        // A block that names a byte twice has it checked twice.
        QVERIFY(found.checked >= expected.checked);
        corrupted += found.corruptedBlocks > 0 ? 1 : 0;
    }
    QVERIFY(corrupted > 100 && corrupted < 350);
}

void DeviceSuite::ordersTheBlocksOfOneView() {
    // Each block covers half of the one before it, and is large enough to be shared among threads.
    Recipe recipe = withoutSteps(4);
    addBuffer(recipe, MiB * 10, {runs(4, MiB * 2, MiB * 4)});
    const Verification found = *allocate(recipe, *m_device, true, {}).verification;
    QCOMPARE(found.corruptedBlocks, 3U);
    QCOMPARE(textOf(found.first),
             std::string("0:0<0:1@2097152+2097152 0:1<0:2@4194304+2097152 0:2<0:3@6291456+2097152 "));
}

void DeviceSuite::noticesDamageFromOutside() {
    Untouched contents;
    const Recipe recipe = dense(1, 50);
    const Interpreter run(recipe, m_device->memory(), &contents);
    const MemoryMap map = run.outcome().map;
    const MappedBuffer& buffer = map.buffers().front();
    const Verification found = verifyMap(map, *m_device, [&](const Progress& progress) {
        if (progress.phase == "Checking" && progress.done.isZero())
            fill(*m_device, *buffer.address + (buffer.size - Bytes(1)), Bytes(1), 0xFF);
    });
    QCOMPARE(found.corruptedBlocks, 1U);
    QVERIFY(found.first.empty());
}

void DeviceSuite::staysInsideItsBuffer() {
    for (const Bytes size : {Bytes(1000), Bytes(1001), Bytes(1008)}) {
        const Buffer memory = m_device->memory().allocate(KiB * 64);
        fill(*m_device, memory.address(), memory.size(), 0xEE);
        const Recipe recipe = withoutSteps(1'000'000);
        MemoryMapBuilder builder(recipe.pool, Provenance::Allocated);
        builder.addBuffer({.size = size, .address = memory.address() + KiB});
        builder.addView(runs(1'000'000, Bytes(96), Bytes(96)));
        builder.addView(runs(8, GiB, GiB, 0, KiB));

        const Verification found = verifyMap(std::move(builder).build(), *m_device, {});
        QCOMPARE(found.checked, size);
        QCOMPARE(found.corruptedBlocks, 0U);
        QVERIFY(holdsOnly(*m_device, memory.address(), KiB, 0xEE));
        QVERIFY(holdsOnly(*m_device, memory.address() + KiB + size, KiB * 62, 0xEE));
    }
}

} // namespace kvatlas
