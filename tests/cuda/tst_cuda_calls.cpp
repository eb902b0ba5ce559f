#include "cuda/cuda_device.h"
#include "cuda/imitated_runtime.h"
#include "memory/allocate.h"
#include "memory/device_suite.h"
#include "memory/recipes.h"
#include "pipeline/transfer/measure_moves.h"
#include "pipeline/transfer/transfer.h"
#include "support/errors.h"
#include "support/printing.h"
#include "support/samples.h"
#include "transfer/copy/copy_runs.h"
#include "transfer/pool/pool_trial.h"

#include <dlfcn.h>

using namespace kvatlas;

using test::deviceErrorOf;

/// The whole device suite on the CUDA code, with the runtime imitated and the kernels' threads run on the host.
class CudaCallsTest : public DeviceSuite {
    Q_OBJECT

private slots:
    void initTestCase() {
        // Once they are loaded, their names find them, and not a real driver's.
        for (const char* library : {KVATLAS_IMITATED_DIR "/libcuda.so.1", KVATLAS_IMITATED_DIR "/libnvidia-ml.so.1"})
            QVERIFY2(dlopen(library, RTLD_NOW | RTLD_LOCAL) != nullptr, library);
        m_device = openCudaDevice(0);
        (void)m_device->memory();
    }

    void cleanup() {
        ImitatedRuntime& runtime = imitatedRuntime();
        QVERIFY(runtime.reservations.empty() && runtime.mappings.empty() && runtime.handles.empty());
        QVERIFY(runtime.pinned.empty());
        QCOMPARE(imitatedStreams::objects(), 0U);
        QCOMPARE(runtime.allocations.size(), 1U); // The open device's marks.
        runtime = {.used = runtime.allocations.begin()->second, .allocations = runtime.allocations};
    }

    void saysWhyThereIsNoCard_data() {
        QTest::addColumn<int>("status");
        QTest::addColumn<int>("driver");
        QTest::addColumn<QString>("reason");
        QTest::newRow("no driver") << int{cudaErrorInsufficientDriver} << 0 << "no NVIDIA driver";
        QTest::newRow("old driver") << int{cudaErrorInsufficientDriver} << 11040 << "supports CUDA 11.4";
        QTest::newRow("no card") << int{cudaErrorNoDevice} << CUDART_VERSION << "shows no card";
        QTest::newRow("fault") << int{cudaErrorUnknown} << CUDART_VERSION << "could not list the cards";
    }

    void saysWhyThereIsNoCard() {
        QFETCH(int, status);
        QFETCH(int, driver);
        QFETCH(QString, reason);
        imitatedRuntime().countStatus = static_cast<cudaError_t>(status);
        imitatedRuntime().driverVersion = driver;
        const std::vector<DeviceInfo> cards = listCudaDevices();
        QCOMPARE(cards.size(), 1U);
        QCOMPARE(cards[0].id, std::string("cuda"));
        QVERIFY(QString::fromStdString(cards[0].unavailable).contains(reason));
        QCOMPARE(deviceErrorOf([] { (void)openCudaDevice(0); }).toStdString(), cards[0].unavailable);
    }

    void listsCardsInCudasOrderWithoutAContext() {
        ImitatedRuntime& runtime = imitatedRuntime();
        runtime.cards = {{.name = "First", .serial = 1, .usedByOthers = MiB * 10},
                         {.name = "Hidden", .serial = 2, .usedByOthers = MiB * 20},
                         {.name = "Instance", .serial = 3, .isMig = true, .usedByOthers = MiB * 30},
                         {.name = "Barred", .serial = 4, .mode = cudaComputeModeProhibited}};
        runtime.visible = {2, 0, 3};
        const std::vector<DeviceInfo> cards = listCudaDevices();
        QCOMPARE(cards.size(), 3U);
        QCOMPARE(cards[0].name, std::string("Instance"));
        QCOMPARE(cards[0].free, MiB * (256 - 2 - 30));
        QCOMPARE(cards[1].id, std::string("cuda:1"));
        QCOMPARE(cards[1].free, MiB * (256 - 2 - 10));
        QCOMPARE(cards[1].total, MiB * 256);
        QVERIFY(cards[0].knowsFree && cards[0].unavailable.empty() && !cards[2].unavailable.empty());
        QCOMPARE(openCudaDevice(1)->describe().free, cards[1].free);
        QVERIFY(deviceErrorOf([] { (void)openCudaDevice(2); }).contains("Prohibited"));
        QVERIFY(deviceErrorOf([] { (void)openCudaDevice(3); }).contains("no cuda:3; this machine shows 3 cards"));
        QVERIFY(runtime.contexts.empty());

        (void)allocate(recipes::dense(1, 8), *openCudaDevice(1), true, {});
        QCOMPARE(runtime.contexts, std::set{1});
    }

    void refusesWithoutAContext() {
        imitatedRuntime().cards[0].usedByOthers = MiB * 130;
        // 120 MiB would fit in the 124 that are free, but not beside a context.
        const QString message =
            deviceErrorOf([] { (void)allocate(recipes::dense(2, 960), *openCudaDevice(0), false, {}); });
        QVERIFY2(message.contains("nothing was allocated") && message.contains("needs 8 MiB"), qPrintable(message));
        QVERIFY(imitatedRuntime().contexts.empty());
    }

    void asksCudaOnlyToAllocateIfNvmlWillNotTell() {
        imitatedRuntime().nvmlTells = false;
        const DeviceInfo listed = listCudaDevices().at(0);
        QVERIFY(!listed.knowsFree && listed.unavailable.empty() && imitatedRuntime().contexts.empty());
        const DeviceInfo seen = allocate(recipes::dense(1, 8), *openCudaDevice(0), false, {}).allocation->device;
        QVERIFY(seen.knowsFree);
        QCOMPARE(seen.free, MiB * (256 - 2 - 2));
        QVERIFY(deviceErrorOf([] {
                    (void)allocate(recipes::dense(5, 960), *openCudaDevice(0), false, {});
                }).contains("nothing was allocated"));
    }

    void saysThatACardIsTaken() {
        imitatedRuntime().selectStatus = cudaErrorDevicesUnavailable;
        QVERIFY(deviceErrorOf([] {
                    (void)allocate(recipes::dense(1, 8), *openCudaDevice(0), false, {});
                }).contains("could not open cuda:0"));
    }

    void countsThePageCacheOfSharedMemoryAsFree() {
        // CUDA sees the page cache as used. Any machine that runs this test has 256 MiB available.
        imitatedRuntime().cards[0].usedByOthers = MiB * 200;
        QCOMPARE(m_device->describe().free, MiB * (256 - 2 - 200));
        imitatedRuntime().cards[0].isIntegrated = true;
        QCOMPARE(m_device->describe().free, MiB * 256);
        QCOMPARE(listCudaDevices().at(0).free, MiB * 256);
    }

    void measuresATransferInWhatLittleIsFree() {
        const Scenario scenario = test::scenarioOf("Llama-3.1-8B", "--max-model-len 64 --kv-cache-memory-bytes 4G");
        const Result planned = planTransfer({scenario}, std::nullopt);
        imitatedRuntime().cards[0].usedByOthers = MiB * 250;
        QVERIFY(deviceErrorOf([&] {
                    (void)measureMoves(planned, *openCudaDevice(0), {}, {});
                }).contains("nothing was allocated"));
        QVERIFY(imitatedRuntime().contexts.empty());

        imitatedRuntime().cards[0].usedByOthers = Bytes();
        imitatedRuntime().used += MiB * 190;
        const MeasuredMoves moves = *measureMoves(planned, *openCudaDevice(0), {}, {}).transfer->measured;
        QVERIFY(moves.copy && moves.update && moves.pool && !moves.curve.points.empty());
        QCOMPARE(moves.pool->staleBlocks, 0U);
        QCOMPARE(moves.curve.cutTo.value(), MiB * 16); // Two of 32 would not fit in 62.
    }

    void leavesOutBatchesOnAnOlderDriver() {
        imitatedRuntime().driverVersion = 12050;
        const Buffer buffer = m_device->memory().allocate(KiB * 2);
        const RunSet run{buffer.address(), buffer.address() + KiB, KiB};
        const MoveRecord record = moveRuns(*m_device, {&run, 1}, {});
        QCOMPARE(record.timings.size(), 2U);
        QCOMPARE(record.timings[1].method, CopyMethod::Gather);
    }

    void givesUpOnAKernelThatNeverEnds() {
        const ImitatedRuntime before = imitatedRuntime();
        imitatedStreams::setStuck(true);
        const QString message = deviceErrorOf([] {
            const std::unique_ptr<Device> card = openCudaDevice(0);
            const LiveCache cache(recipes::layered(2, 8), *card, {});
            return runPool(*card, cache.map(), {.timeout = Timeout(300)}, {});
        });
        imitatedStreams::setStuck(false);
        imitatedRuntime() = before; // Its memory is given up.
        QVERIFY2(message.startsWith("timed out after 0.3 s waiting for the event before the save of layer 0"),
                 qPrintable(message));
        QCOMPARE(imitatedStreams::hangs(), 0);
    }

    void survivesAnotherProcessFillingTheCard() {
        for (const char* allocator : {"", "expandable_segments:True"}) {
            Recipe recipe = recipes::dense(2, 960);
            recipe.torchAllocatorConfig = allocator;
            const ProgressSink crowd = [](const Progress& progress) {
                if (progress.done.isZero())
                    imitatedRuntime().used += MiB * 150;
            };
            QCOMPARE(deviceErrorOf([&] { (void)allocate(recipe, *m_device, false, crowd); }),
                     "out of memory on cuda:0: step 3 of 4 (a buffer) asked for 60 MiB with 44 MiB free");
            imitatedRuntime().used -= MiB * 150;
            QCOMPARE(allocate(recipe, *m_device, true, {}).verification->corruptedBlocks, 0U);
        }
    }
};

QTEST_APPLESS_MAIN(CudaCallsTest)
#include "tst_cuda_calls.moc"
