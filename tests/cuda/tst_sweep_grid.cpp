#include "cuda/sweep_kernels.h"
#include "memory/device.h"
#include "support/printing.h"

#include <random>

using namespace kvatlas;

class SweepGridTest : public QObject {
    Q_OBJECT

private slots:
    void dividesExactly() {
        std::mt19937 random(2);
        constexpr std::uint32_t largest = (1U << 31U) - 1;
        for (std::uint32_t turn = 0; turn < 30'000; ++turn) {
            const std::uint32_t near = (1U << (turn % 31)) + turn / 31 % 3 - 1;
            const auto value = std::max<std::uint32_t>(turn % 2 == 0 ? near : (random() & largest) >> (turn % 31), 1);
            const std::uint32_t multiple = largest / value * value;
            for (const std::uint32_t number : {0U, value - 1, value, multiple - 1, multiple, largest})
                QCOMPARE(Divisor(value).divide(number), number / value);
        }
    }

    void locatesUnitsFarBeyond32Bits() {
        const Sweep sweep{.unit = 16,
                          .unitsPerRun = Divisor(2048),
                          .depth = 1,
                          .repeats = {{{Divisor(2), (GiB * 40).count()}}},
                          .unitsPerBlock = 4096,
                          .blocks = Sweep::maxUnits / 4096,
                          .blockStride = (KiB * 128).count()};
        const Sweep::Place last = sweep.locate(sweep.units() - 1);
        QCOMPARE(last.block, sweep.blocks - 1);
        QCOMPARE(Bytes(last.offset), GiB * 40 + GiB * 32 - KiB * 96 - Bytes(16));
    }

    void gridMatchesPlainLoops_data() {
        QTest::addColumn<Count>("unit");
        for (const Count unit : {1, 2, 4, 8, 16})
            QTest::addRow("%lu", unit) << unit;
    }

    /// 41 blocks of 3 x 2 runs of 7 units: more than a tile, and no whole number of them. The buffer ends early.
    void gridMatchesPlainLoops() {
        QFETCH(Count, unit);
        const Count room = 2900 * unit;
        std::vector<std::byte> memory(4000 * unit);
        const Sweep sweep{.start = addressOf(memory.data()).value(),
                          .room = room,
                          .unit = static_cast<std::uint32_t>(unit),
                          .unitsPerRun = Divisor(7),
                          .depth = 2,
                          .repeats = {{{Divisor(3), 9 * unit}, {Divisor(2), 2000 * unit}}},
                          .unitsPerBlock = 42,
                          .blocks = 41,
                          .blockStride = 30 * unit,
                          .firstTag = 0x1122334455667700,
                          .tagStep = 0x100,
                          .tagShift = 8};
        std::vector<std::byte> expected(memory.size());
        for (Count block = 0; block < 41; ++block) {
            for (const Count run : {0, 9, 18, 2000, 2009, 2018}) {
                const Count start = (block * 30 + run) * unit;
                for (Count byte = start; byte < std::min(start + 7 * unit, room); ++byte)
                    expected[byte] = static_cast<std::byte>((0x11223344556677 + block) >> (byte % unit % 8 * 8));
            }
        }
        launchWrite(sweep);
        QVERIFY(memory == expected);

        std::vector<std::uint8_t> marks(41);
        std::uint8_t any = 0;
        memory[7 * unit] = memory[room] = std::byte{0xFF}; // In a gap, and past the end.
        launchCheck(sweep, {marks.data(), &any});
        QCOMPARE(any, 0);
        memory[(5 * 30 + 2018 + 7) * unit - 1] ^= std::byte{1};
        memory[unit * 40 * 30] ^= std::byte{1};
        launchCheck(sweep, {marks.data(), &any});
        QCOMPARE(any, 1);
        QVERIFY((markedBlocks(marks) == std::vector<Count>{5, 40}));
    }
};

QTEST_APPLESS_MAIN(SweepGridTest)
#include "tst_sweep_grid.moc"
