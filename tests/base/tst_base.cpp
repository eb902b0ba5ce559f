#include "base/files.h"
#include "base/text.h"
#include "support/printing.h"

#include <QTemporaryDir>
#include <csignal>
#include <sys/resource.h>

using namespace kvatlas;
namespace fs = std::filesystem;

class TestBase : public QObject {
    Q_OBJECT
private slots:
    void arithmeticNeverWraps() {
        const Bytes huge(UINT64_MAX);
        QVERIFY_THROWS_EXCEPTION(SizeOverflow, (void)(huge + Bytes(1)));
        QVERIFY_THROWS_EXCEPTION(SizeOverflow, (void)(Bytes(1) - Bytes(2)));
        QVERIFY_THROWS_EXCEPTION(SizeOverflow, (void)(GiB * (Count{1} << 34U)));
        QVERIFY_THROWS_EXCEPTION(SizeOverflow, (void)huge.roundedUpTo(MiB));
        QCOMPARE(ceilDiv(UINT64_MAX, 2), Count{1} << 63U);
        QCOMPARE(scale(UINT64_MAX, 6, 6), UINT64_MAX);
    }

    void sizesReadAsPeopleWriteThem() {
        QCOMPARE(toText(Bytes()), "0 B");
        QCOMPARE(toText(Bytes(1023)), "1023 B");
        QCOMPARE(toText(KiB * 272), "272 KiB");
        QCOMPARE(toText(MiB * 1536), "1.50 GiB");
        QCOMPARE(toText(Bytes(UINT64_MAX)), "16.00 EiB");
        QCOMPARE(toExactText(GiB), "1,073,741,824 B");
        QCOMPARE(percentText(Bytes(1), Bytes(4)), "25.0%");
        QCOMPARE(percentText(Bytes(1), GiB), "<0.1%");
        QCOMPARE(counted(1, "block"), "1 block");
    }

    void layerListsAreShort() {
        QCOMPARE(rangesText(std::vector{0, 1, 2, 4, 7, 8}), "0-2, 4, 7-8");
        QCOMPARE(rangesText(std::vector{3, 7, 11, 15, 19}), "3, 7, ... 19");
        QCOMPARE(rangesText(std::vector{3, 0, 16, 32}), "3, 0, 16, 32");
    }

    void numbersParseWholeOrNotAtAll() {
        QCOMPARE(parseCount("42"), 42U);
        QCOMPARE(parseFinite("-1.5"), -1.5);
        for (const char* text : {"", "4x", "-1", "18446744073709551616"})
            QVERIFY2(!parseCount(text), text);
        for (const char* text : {"inf", "nan", "0,9"})
            QVERIFY2(!parseFinite(text), text);
    }

    void aFailedWriteKeepsTheOldFile() {
        const QTemporaryDir folder;
        const fs::path path = folder.filePath("report.txt").toStdString();
        writeFile(path, "old");
        rlimit limit{};
        getrlimit(RLIMIT_FSIZE, &limit);
        const rlimit tiny{8, limit.rlim_max};
        std::signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &tiny);
        bool failed = false;
        try {
            writeFile(path, std::string(100, 'x'));
        } catch (const OutputError&) {
            failed = true;
        }
        setrlimit(RLIMIT_FSIZE, &limit);
        QVERIFY(failed);
        QCOMPARE(readFile(path), "old");
        QCOMPARE(std::distance(fs::directory_iterator(path.parent_path()), {}), 1);
    }

    void replacingAFileKeepsItsLinkAndMode() {
        const QTemporaryDir folder;
        const fs::path target = folder.filePath("target").toStdString();
        const fs::path link = folder.filePath("link").toStdString();
        writeFile(target, "old");
        fs::permissions(target, fs::perms::owner_read | fs::perms::owner_write);
        fs::create_symlink(target, link);
        writeFile(link, "new");
        QCOMPARE(readFile(target), "new");
        QCOMPARE(fs::status(target).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    }

    void endlessInputIsRefused() { QVERIFY_THROWS_EXCEPTION(InputError, (void)readFile("/dev/zero")); }
};

QTEST_APPLESS_MAIN(TestBase)
#include "tst_base.moc"
