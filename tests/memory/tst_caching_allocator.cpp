#include "memory/simulated_memory.h"
#include "memory/torch/caching_allocator.h"
#include "support/errors.h"
#include "support/printing.h"

#include <QDir>
#include <QJsonDocument>
#include <QJsonObject>
#include <random>

using namespace kvatlas;

namespace {

constexpr const char* expandable = "expandable_segments:True";

struct Torch {
    explicit Torch(std::string_view config = "", Bytes total = GiB * 80, TorchAllocator kind = TorchAllocator::Cuda)
        : memory(total), allocator(memory, parseAllocatorConfig(config, kind)) {}

    Buffer allocate(Bytes size) { return allocator.allocate(size); }
    /// Leaves a free block of this size in the cache.
    Address cache(Bytes size) { return allocate(size).address(); }
    [[nodiscard]] Bytes reserved() const { return allocator.totals().reserved; }
    [[nodiscard]] Bytes allocated() const { return allocator.totals().allocated; }

    SimulatedMemory memory;
    CachingAllocator allocator;
};

/// Where a segment lies is the driver's choice, so this one repeats a trace's.
class ReplayedMemory : public SimulatedMemory {
public:
    ReplayedMemory() : SimulatedMemory(Bytes(85'017'493'504)) {}
    [[nodiscard]] Address reserve(Bytes /*size*/) override { return next; }

    Address next;
};

constexpr Count mebi = 1 << 20;

void addFirstRequestColumns() {
    QTest::addColumn<QString>("config");
    QTest::addColumn<Count>("request");
    QTest::addColumn<Count>("allocated");
    QTest::addColumn<Count>("reserved");
}

void row(const char* config, Count request, Count allocated, Count reserved) {
    QTest::addRow("%s %lu", config, request) << config << request << allocated << reserved;
}

} // namespace

class CachingAllocatorTest : public QObject {
    Q_OBJECT

private slots:
    void firstRequest_data() {
        addFirstRequestColumns();
        row("", 1, 512, 2 * mebi);
        row("", mebi, mebi, 2 * mebi);
        row("", mebi + 1, mebi + 512, 20 * mebi);
        row("", 10 * mebi - 512, 10 * mebi - 512, 20 * mebi);
        row("", 10 * mebi, 10 * mebi, 10 * mebi);
        row("", 21 * mebi / 2, 21 * mebi / 2, 12 * mebi);
        row("", 11 * mebi, 12 * mebi, 12 * mebi);
        row("", 894'631'936, 854 * mebi, 854 * mebi);
        row(expandable, 1, 512, 2 * mebi);
        row(expandable, 894'631'936, 894'631'936, 860 * mebi);
        row("max_split_size_mb:32", 65 * mebi / 2, 34 * mebi, 34 * mebi);
        row("roundup_power2_divisions:4", 1200, 1536, 2 * mebi);
        row("roundup_power2_divisions:4", 1200 * mebi, 1280 * mebi, 1280 * mebi);
        row("roundup_power2_divisions:1", 1200 * mebi, 1200 * mebi, 1200 * mebi);
        const char* list = " garbage_collection_threshold:0.6, roundup_power2_divisions:[64:2, 256:0,512:8,>:4],";
        row(list, 40 * mebi, 48 * mebi, 48 * mebi);
        row(list, 130 * mebi, 130 * mebi, 130 * mebi);
        row(list, 514 * mebi, 576 * mebi, 576 * mebi); // Eight divisions, as PyTorch 2.10 answers.
        row(list, 4098 * mebi, 5120 * mebi, 5120 * mebi);
    }

    void firstRequest() {
        QFETCH(QString, config);
        QFETCH(Count, request);
        Torch torch(config.toStdString());
        const Buffer buffer = torch.allocate(Bytes(request));
        QTEST(torch.allocated().count(), "allocated");
        QTEST(torch.reserved().count(), "reserved");
    }

    void reusesTheSmallestBlockThatFits() {
        Torch torch;
        const Address smaller = torch.cache(MiB * 30);
        const Address larger = torch.cache(MiB * 50);
        const Buffer first = torch.allocate(MiB * 12 + KiB);
        const Buffer second = torch.allocate(MiB * 20);
        const Buffer third = torch.allocate(MiB * 12);
        QCOMPARE(first.address(), smaller);
        QCOMPARE(second.address(), larger);
        QCOMPARE(third.address(), smaller + MiB * 12 + KiB);
        QCOMPARE(torch.reserved(), MiB * 80);
    }

    void mergesOnlyWithinASegment() {
        Torch torch;
        Address start;
        {
            const std::array parts{torch.allocate(MiB * 8), torch.allocate(MiB * 8), torch.allocate(MiB * 8)};
            start = parts[0].address();
        }
        QCOMPARE(torch.cache(MiB * 20), start);
        torch.cache(MiB * 22);
        QCOMPARE(torch.reserved(), MiB * 62);
    }

    void keepsOversizeBlocksWhole() {
        Torch torch("max_split_size_mb:64,max_non_split_rounding_mb:30");
        const Address oversize = torch.cache(MiB * 100);
        QVERIFY(torch.cache(MiB * 40) != oversize);
        const Buffer near = torch.allocate(MiB * 72);
        QCOMPARE(near.address(), oversize);
        QCOMPARE(torch.allocated(), MiB * 100);

        Torch strict("max_split_size_mb:64");
        strict.cache(MiB * 100);
        strict.cache(MiB * 72);
        QCOMPARE(strict.reserved(), MiB * 172);
    }

    void expandableSegmentsGrowInPlace() {
        Torch torch(expandable);
        const Buffer first = torch.allocate(MiB * 25 + Bytes(1));
        const Buffer second = torch.allocate(MiB * 50);
        QCOMPARE(second.address(), first.address() + MiB * 25 + Bytes(512));
        QCOMPARE(torch.reserved(), MiB * 80);
    }

    void spendsTheGrowingEndLast() {
        Torch torch(expandable);
        Buffer first = torch.allocate(MiB * 50);
        const Buffer second = torch.allocate(MiB * 15);
        const Address hole = std::exchange(first, {}).address();
        // The 15 MiB left at the end would be the better fit.
        QCOMPARE(torch.cache(MiB * 12), hole);
    }

    void emptyCacheKeepsWhatIsInUse() {
        Torch torch(expandable);
        const Buffer head = torch.allocate(MiB * 10);
        Buffer middle = torch.allocate(MiB * 60);
        const Buffer tail = torch.allocate(MiB * 10);
        const Address hole = std::exchange(middle, {}).address();
        torch.allocator.emptyCache();
        QCOMPARE(torch.reserved(), MiB * 40);
        QCOMPARE(torch.cache(MiB * 55), hole);
        QCOMPARE(torch.reserved(), MiB * 80);
    }

    void emptiesItsCacheBeforeGivingUp() {
        Torch torch("", MiB * 100);
        torch.cache(MiB * 60);
        const Buffer buffer = torch.allocate(MiB * 80);
        QCOMPARE(torch.reserved(), MiB * 80);
        QVERIFY_THROWS_EXCEPTION(OutOfMemory, torch.allocate(MiB * 30));
    }

    void neverOverlapsOrLeaks() {
        using enum TorchAllocator;
        for (const auto& [config, kind] : {std::pair("", Cuda),
                                           {expandable, Cuda},
                                           {"max_split_size_mb:24,roundup_power2_divisions:8", Cuda},
                                           {"expandable_segments:True,segment_size_mb:32", Npu}}) {
            std::mt19937 random(1);
            Torch torch(config, MiB * 400, kind);
            std::array<Buffer, 24> live;
            for (int turn = 0; turn < 3000; ++turn) {
                Buffer& slot = live.at(random() % live.size());
                slot = {};
                const Count most = Count{1} << (18 + random() % 10);
                try {
                    slot = torch.allocate(Bytes(1 + random() % most));
                } catch (const OutOfMemory& error) {
                    QVERIFY(error.asked > error.free);
                }
                for (const Buffer& other : live) {
                    QVERIFY(&other == &slot || other.address() + other.size() <= slot.address() ||
                            slot.address() + slot.size() <= other.address());
                }
                QCOMPARE(torch.reserved() + torch.memory.freeBytes(), MiB * 400);
            }
            live = {};
            torch.allocator.emptyCache();
            QCOMPARE(torch.allocated(), Bytes());
            QCOMPARE(torch.memory.freeBytes(), MiB * 400);
        }
    }

    void takesTheSizeOfLargeSegments() {
        Torch torch("large_segment_size_mb:64", MiB * 400);
        const Buffer buffer = torch.allocate(MiB * 2);
        QCOMPARE(torch.reserved(), MiB * 64);
        QCOMPARE(parseAllocatorConfig("max_split_size_mb:16,large_segment_size_mb:12").maxNonSplitRounding, MiB * 12);
        QVERIFY_THROWS_EXCEPTION(InputError,
                                 (void)parseAllocatorConfig("max_split_size_mb:32,large_segment_size_mb:64"));
    }

    void refusesAnOptionByName() {
        for (const std::string option :
             {"backend:other", "expandable_segments:true", "expandable_segments", "max_split_size_mb:19",
              "max_split_size_mb:-1", "roundup_power2_divisions:3", "roundup_power2_divisions:[256:2",
              "roundup_power2_divisions:[300:2]", "large_segment_size_mb:10", "per_process_memory_fraction:1.5",
              "garbage_collection_threshold:80", "no_such_option:1", "page_size:1g"}) {
            const QString message =
                test::inputErrorOf([&] { return parseAllocatorConfig("backend:native," + option); });
            QVERIFY2(message.contains(option.c_str()), option.c_str());
        }
    }

    void firstRequestOfTorchNpu_data() {
        addFirstRequestColumns();
        row("", 480, 512, 2 * mebi);
        row("", 481, 1024, 2 * mebi);
        row("", mebi, mebi + 512, 20 * mebi);
        row("", 64 * mebi, 64 * mebi + 512, 66 * mebi);
        row(expandable, 40 * mebi, 40 * mebi + 512, 60 * mebi);
        row("roundup_power2_divisions:4", 1024 * mebi, 1280 * mebi, 1280 * mebi);
        row("segment_size_mb:64", 2 * mebi, 2 * mebi + 512, 20 * mebi);
        row("expandable_segments:True,segment_size_mb:64", 2 * mebi, 2 * mebi + 512, 64 * mebi);
        row("expandable_segments:True,segment_size_mb:64,large_segment_size_mb:32", 2 * mebi, 2 * mebi + 512,
            32 * mebi);
        row("page_size:1g", 1, 512, 2 * mebi);
        row("page_size:1g", 2 * mebi, 2 * mebi + 512, 1024 * mebi);
        row("page_size:1g", 1024 * mebi, 1024 * mebi + 512, 2048 * mebi);
        row("page_size:1g,expandable_segments:True", 2 * mebi, 2 * mebi + 512, 1024 * mebi);
    }

    void firstRequestOfTorchNpu() {
        QFETCH(QString, config);
        QFETCH(Count, request);
        Torch torch(config.toStdString(), GiB * 64, TorchAllocator::Npu);
        const Buffer buffer = torch.allocate(Bytes(request));
        QTEST(torch.allocated().count(), "allocated");
        QTEST(torch.reserved().count(), "reserved");
    }

    void torchNpuAlignsLargeBlocksWhereThereIsRoom() {
        const auto distance = [](const char* option, Bytes first, Bytes second) {
            Torch torch(std::string(expandable) + option, GiB, TorchAllocator::Npu);
            const Buffer before = torch.allocate(first);
            return torch.allocate(second).address() - before.address();
        };
        QCOMPARE(distance("", MiB * 4, MiB * 4), MiB * 4 + KiB * 16);
        QCOMPARE(distance(",base_addr_aligned_kb:4", MiB * 4, MiB * 4), MiB * 4 + KiB * 4);
        QCOMPARE(distance(",base_addr_aligned_kb:0", MiB * 4, MiB * 4), MiB * 4 + Bytes(512));
        QCOMPARE(distance("", MiB * 4, MiB), MiB * 4 + Bytes(512));
        // These two all but fill the first 20 MiB, and no more is mapped for the sake of alignment.
        QCOMPARE(distance("", MiB * 4, MiB * 16 - KiB * 2), MiB * 4 + Bytes(512));
    }

    void refusesWhatTorchNpuRefuses() {
        for (const char* text : {"base_addr_aligned_kb:17", "segment_size_mb:19", "segment_size_mb:513", "page_size:2m",
                                 "expandable_segments:True,max_split_size_mb:256",
                                 "garbage_collection_threshold:0.6,expandable_segments:True"}) {
            const QString message = test::inputErrorOf([&] { return parseAllocatorConfig(text, TorchAllocator::Npu); });
            QVERIFY2(message.startsWith("PYTORCH_NPU_ALLOC_CONF: "), text);
        }
    }

    void matchesRealTraces() {
        const QDir folder(KVATLAS_SHARED_DIR "/reference/torch");
        if (!folder.exists())
            QSKIP("KVATLAS_SHARED_DIR has no PyTorch traces");
        int steps = 0;
        for (const QString& name : folder.entryList({"trace-*.jsonl"})) {
            QFile file(folder.filePath(name));
            QVERIFY(file.open(QIODevice::ReadOnly));
            ReplayedMemory memory;
            CachingAllocator allocator(memory, parseAllocatorConfig(name.contains("expandable") ? expandable : ""));
            std::map<Count, Buffer> live;
            for (; !file.atEnd(); ++steps) {
                const QJsonObject step = QJsonDocument::fromJson(file.readLine()).object();
                const auto number = [&](const char* key) { return static_cast<Count>(step[key].toInteger()); };
                if (step.contains("alloc")) {
                    memory.next = Address(number("address"));
                    const Buffer& buffer = live[number("id")] = allocator.allocate(Bytes(number("alloc")));
                    QCOMPARE(buffer.address().value(), number("address"));
                } else {
                    QCOMPARE(live.erase(number("free")), 1U);
                }
                QCOMPARE(allocator.totals().reserved.count(), number("reserved"));
                QCOMPARE(allocator.totals().allocated.count(), number("allocated"));
            }
        }
        QVERIFY(steps >= 1800);
    }
};

QTEST_APPLESS_MAIN(CachingAllocatorTest)
#include "tst_caching_allocator.moc"
