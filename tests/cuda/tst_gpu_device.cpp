#include "cuda/cuda_device.h"
#include "memory/allocate.h"
#include "memory/device_suite.h"
#include "memory/recipes.h"
#include "support/card.h"
#include "support/printing.h"

using namespace kvatlas;

/// It compares free memory before and after, so it needs a card that nothing else is using.
class GpuDeviceTest : public DeviceSuite {
    Q_OBJECT

private slots:
    void initTestCase() { m_device = openCudaDevice(0); }

    void dropsExactlyWhatItPredicts() {
        const AllocationRecord record = *allocate(recipes::dense(12, 4099), *m_device, false, {}).allocation;
        QCOMPARE(record.predictedDrop, MiB * 258 * 12);
        QCOMPARE(record.measuredDrop, record.predictedDrop);
    }

    void nvmlAgreesWithTheOpenCard() {
        const Bytes free = m_device->memory().freeBytes();
        const DeviceInfo listed = listCudaDevices().front();
        if (!listed.knowsFree)
            QSKIP("NVML does not tell this card's free memory");
        QCOMPARE(listed.total, m_device->memory().totalBytes());
        QVERIFY(listed.free.distanceTo(free) < MiB * 64);
    }

    void verifiesBeyond32Bits() {
        if (m_device->describe().free < GiB * 11)
            QSKIP("the card has under 11 GiB free");
        const Count blocks = GiB * 10 / (KiB * 64);
        Recipe recipe = recipes::dense(1, blocks);
        recipe.steps.emplace_back(ViewStep{.view = recipes::runs(1, KiB, KiB, 0, GiB * 10 - KiB)});
        const Verification found = *allocate(recipe, *m_device, true, {}).verification;
        QCOMPARE(found.checked, GiB * 10 + KiB);
        QCOMPARE(found.corruptedBlocks, 1U);
        QCOMPARE(found.first.at(0).victim.block, blocks - 1);
        QCOMPARE(found.first.at(0).bytes.end, GiB * 10);
    }
};

int main(int argc, char** argv) {
    constexpr int skipped = 77;
    if (!test::findsCard())
        return skipped;
    GpuDeviceTest suite;
    // Qt returns the number of failures, which must not be taken for a skip.
    return QTest::qExec(&suite, argc, argv) == 0 ? 0 : 1;
}

#include "tst_gpu_device.moc"
