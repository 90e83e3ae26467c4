// What core/base/platform promises on every system.

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/platform/atomic_file.h"
#include "core/base/platform/child_process.h"
#include "core/base/platform/file_places.h"
#include "core/base/platform/file_system.h"
#include "core/base/platform/filter.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/platform/shared_files.h"
#include "core/base/platform/sparse_mapping.h"
#include "core/base/platform/spill.h"
#include "core/base/platform/system.h"
#include "core/base/portable_names.h"
#include "core/base/sha256.h"
#include "core/base/thread_limit.h"
#include "tests/support/probes.h"
#include "tests/support/support.h"

#include <csignal>
#include <fstream>
#include <future>
#include <thread>

using namespace ember;
using namespace ember::test;
using namespace std::chrono_literals;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

constexpr bool isWindows = ownNameRules == NameRules::Windows;
/// Windows copies a small file, and maps a large one.
constexpr std::size_t smallSize = 1000;
constexpr std::size_t largeSize = (1 << 20) + 123;

std::string pattern(std::size_t size, char first) {
    std::string text(size, first);
    for (std::size_t index = 0; index < size; index += 97)
        text[index] = static_cast<char>(first + index % 23);
    return text;
}

bool soon(const std::function<bool()>& holds) {
    for (int tries = 0; tries < 1500 && !holds(); ++tries)
        std::this_thread::sleep_for(20ms);
    return holds();
}

std::optional<ErrorCode> failureOf(const std::function<void()>& work) {
    const Result<> outcome = attempt(work);
    return outcome ? std::nullopt : std::optional(outcome.error().code);
}

bool hasChanged(const Bytes& bytes) {
    return failureOf([&] { bytes.verifyUnchanged(); }) == ErrorCode::FileChanged;
}

bool holds(const Bytes& bytes, const std::string& content) {
    return bytes.text() == content && !hasChanged(bytes);
}

/// As another program would: with the C library, and no word to our mappings.
bool rewrite(const fs::path& file, const std::string& content) {
    return static_cast<bool>(std::ofstream(file, std::ios::binary) << content << std::flush);
}

Bytes mapOld(const fs::path& file, const std::string& content) {
    rewrite(file, content);
    backdate(file);
    return mapFile(file);
}

std::ptrdiff_t entriesIn(const TempFolder& folder) {
    return std::distance(fs::directory_iterator(folder.path()), {});
}

std::optional<std::string> outputOf(ChildWork work, const Bytes& input = {}, const std::string& argument = {}) {
    Progress progress;
    Spill spill;
    if (!runInChildProcess(work, input, argument, spill, 1, progress))
        return std::nullopt;
    return std::string(spill.finish().text());
}

}  // namespace

class PlatformTest : public QObject {
    Q_OBJECT

private slots:
    void anIdleMappingHindersNobody() {
        const TempFolder folder;
        const std::string content = pattern(largeSize, 'a');
        const Bytes bytes = mapOld(folder / "model", content);
        for (int round = 0; round < 2; ++round) {
            QVERIFY(holds(bytes, content));
            QVERIFY(soon([&] { return !hindersOtherPrograms(folder / "model", bytes); }));
        }
    }

    void aRewrittenFileGivesNoResult() {
        for (const std::size_t size : {smallSize, largeSize}) {
            for (const std::size_t newSize : {std::size_t{0}, size / 2, size, 2 * size}) {
                const TempFolder folder;
                const Bytes bytes = mapOld(folder / "model", pattern(size, 'a'));
                QVERIFY(soon([&] { return rewrite(folder / "model", pattern(newSize, 'A')); }));
                QVERIFY(std::string(bytes.text()).size() == size);
                QVERIFY(hasChanged(bytes));
            }
        }
    }

    void aGrowingLogStaysReadable() {
        const TempFolder folder;
        const std::string content = pattern(largeSize, 'a');
        const Bytes bytes = mapOld(folder / "log", content);
        letGoOfMappedFiles();
        std::ofstream log(folder / "log", std::ios::binary | std::ios::app);
        QVERIFY(log << "more" << std::flush);
        QVERIFY(bytes.text() == content);
        QVERIFY(hasChanged(bytes));
    }

    void aFileThatOthersReplaceOrRemoveIsWholeOrRefused() {
        for (const bool replaces : {false, true}) {
            const TempFolder folder;
            const std::string content = pattern(largeSize, 'a');
            const Bytes bytes = mapOld(folder / "model", content);
            rewrite(folder / "next", pattern(largeSize, 'A'));
            QVERIFY(soon([&] { return !hindersOtherPrograms(folder / "model", bytes); }));
            if (replaces)
                fs::rename(folder / "next", folder / "model");
            else
                QVERIFY(fs::remove(folder / "model"));
            QVERIFY(isWindows ? bytes.text() == std::string(largeSize, '\0') && hasChanged(bytes)
                              : holds(bytes, content));
        }
    }

    void aFailingDriveReadsAsZeros() {
        const TempFolder folder;
        constexpr std::size_t size = 80 << 20;
        rewrite(folder / "model", "not zero");
        fs::resize_file(folder / "model", size);
        const Bytes bytes = mapFile(folder / "model");
        failUnderReader(folder / "model", bytes);
        for (std::size_t offset = 0; offset < size; offset += 1 << 19)
            QVERIFY(bytes.data()[offset] == std::byte{0});
        QVERIFY(bytes.data()[1] == std::byte{0} && hasChanged(bytes));
    }

    void snapshotsOutliveOurOwnSaves() {
        for (const std::size_t size : {smallSize, largeSize}) {
            const TempFolder folder;
            const fs::path file = folder / "model";
            const Bytes first = mapOld(file, pattern(size, 'a'));
            const Bytes twin = mapFile(file);
            writeFileAtomically(file, asBytes(pattern(size, 'b')), Replace::IfWritable);
            fs::permissions(file, fs::perms::owner_read);
            const Bytes second = mapFile(file);
            QVERIFY(isWriteProtected(file));
            writeFileAtomically(file, asBytes(pattern(size, 'c')), Replace::Yes);
            QVERIFY(isWriteProtected(file));
            const Bytes third = mapFile(file);
            std::error_code error;
            renameEntry(file, folder / "moved", error);
            QVERIFY(!error && holds(third, pattern(size, 'c')));
            QVERIFY(removeEntry(folder / "moved", error));
            letGoOfMappedFiles();
            QVERIFY(holds(first, pattern(size, 'a')) && holds(twin, pattern(size, 'a')));
            QVERIFY(holds(second, pattern(size, 'b')) && holds(third, pattern(size, 'c')));
            QVERIFY(entriesIn(folder) == 0);
        }
    }

    void readersGoOnWhileViewsComeAndGo() {
        const TempFolder folder;
        const std::string content = pattern(4 * largeSize, 'a');
        const Bytes bytes = mapOld(folder / "model", content);
        std::atomic<bool> isOver = false;
        const auto read = [&] {
            bool isRight = true;
            while (!isOver)
                isRight &= holds(bytes, content);
            return isRight;
        };
        std::array readers{std::async(std::launch::async, read), std::async(std::launch::async, read)};
        const auto failure = failureOf([&] {
            for (int round = 0; round < 40; ++round) {
                std::this_thread::sleep_for(2ms);
                letGoOfMappedFiles();
                if (round == 20)
                    writeFileAtomically(folder / "model", asBytes("new"), Replace::Yes);
            }
        });
        isOver = true;
        QVERIFY(!failure && readers[0].get() && readers[1].get());
    }

    void aViewThatWasLetGoCanBeWrittenAndHashed() {
        const TempFolder folder;
        const Bytes bytes = mapOld(folder / "model", std::string(1'000'000, 'a'));
        letGoOfMappedFiles();
        writeFileAtomically(folder / "copy", bytes.span(), Replace::No);
        QVERIFY(readFile(folder / "copy") == bytes.text());
        // The long messages of FIPS 180's examples.
        for (const auto& [digest, expected] :
             {std::pair(Digest::Sha1, "34aa973cd4c4daa4f61eeb2bdbad27316534016f"),
              {Digest::Sha256, "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"}}) {
            letGoOfMappedFiles();
            HashingOutput output(nullptr, digest);
            output.write(bytes.span());
            QCOMPARE(output.hash(), std::string(expected));
        }
    }

    void piecesGiveWayToTheWholeFile() {
        const TempFolder folder;
        const std::string content = pattern(largeSize, 'a');
        const std::uint64_t page = SparseMapping::pageSize();
        SparseMapping mapping(largeSize);
        mapping.fill(3 * page, asBytes(content).subspan(3 * page, page));
        QVERIFY(asText(mapping.all()).substr(3 * page, page) == content.substr(3 * page, page));
        mapping.fillFrom(folder.write("whole", content));
        letGoOfMappedFiles();
        QVERIFY(asText(mapping.all()) == content);
        mapping.verifyUnchanged();
    }

    void aLargeSpillComesBack() {
        const std::string content = pattern(9 * largeSize, 'a');
        Spill spill;
        spill.write(content);
        const Bytes bytes = spill.finish();
        letGoOfMappedFiles();
        QVERIFY(holds(bytes, content));
    }

    void aSaveWaitsForAScanner() {
        const TempFolder folder;
        AtomicFile output(folder.write("model", "old"), Replace::Yes);
        output.write("new");
        const std::jthread scanner([file = std::ifstream(folder / "model")]() mutable {
            std::this_thread::sleep_for(50ms);
            file.close();
        });
        output.commit();
        QCOMPARE(readFile(folder / "model"), "new"s);
    }

    void aSaveThatIsHinderedChangesNothing() {
        if (!isWindows)
            QSKIP("Only on Windows does an open file hinder a rename.");
        const TempFolder folder;
        const std::string content = pattern(largeSize, 'a');
        const Bytes bytes = mapOld(folder / "model", content);
        const std::ifstream other(folder / "model");
        const auto usual = qgetenv("TMP");
        qputenv("TMP", folder.path().string().c_str());
        const Result<> saved = attempt([&] { writeFileAtomically(folder / "model", asBytes("new"), Replace::Yes); });
        qputenv("TMP", usual);
        QVERIFY(!saved);
        QVERIFY_CONTAINS(saved.error().message(), "Another program is using the file");
        QVERIFY(holds(bytes, content) && readFile(folder / "model") == content && entriesIn(folder) == 1);
    }

    void anUnfinishedSaveLeavesNothing() {
        const TempFolder folder;
        AtomicFile(folder / "model", Replace::No).write("half");
        const auto dies = [](const Bytes& /*input*/, const std::string& file, Output& /*output*/) {
            AtomicFile output(file, Replace::No);
            output.write("half");
            output.makeDurable();
            std::abort();
        };
        QVERIFY(!outputOf(dies, {}, (folder / "model").string()));
        QVERIFY(soon([&] { return entriesIn(folder) == 0; }));

        AtomicFile late(folder / "model", Replace::No);
        QVERIFY(late.linkAs(folder / "link"));
        folder.write("model", "theirs");
        QVERIFY(failureOf([&] { late.commit(); }) == ErrorCode::AlreadyExists);
        QCOMPARE(readFile(folder / "model"), "theirs"s);
    }

    void pathsMayBeLongAndForeign() {
        const TempFolder folder;
        fs::path deep = folder / "модель 模型 🔥";
        for (int level = 0; level < 4; ++level)
            deep /= std::string(80, 'd');
        createFolders(deep);
        const std::string content = pattern(largeSize, 'a');
        writeFileAtomically(deep / "größe.bin", asBytes(content), Replace::No);
        const Bytes bytes = mapFile(deep / "." / "größe.bin");
        writeFileAtomically(deep / "größe.bin", asBytes("new"), Replace::IfWritable);
        QVERIFY(factsOf(deep / "größe.bin").value_or(FileFacts()).size == 3);
        std::error_code error;
        QVERIFY(weaklyRealPath(deep / "a" / "b", error) == realPath(deep, error) / "a" / "b");
        removeTree(folder / "модель 模型 🔥", error);
        QVERIFY(!error && entriesIn(folder) == 0 && holds(bytes, content));
    }

    void devicesAndStreamsAreNoOutputs() {
        const TempFolder folder;
        for (const char* name : {"NUL", "con.safetensors", "COM1.tar.gz", "model.bin:stream", "model.", "a?b"}) {
            const auto failure = failureOf([&] { writeFileAtomically(folder / name, asBytes("x"), Replace::Yes); });
            QVERIFY2(isWindows ? failure == ErrorCode::InvalidArgument && entriesIn(folder) == 0 : !failure, name);
        }
        QVERIFY(failureOf([] { mapFile(isWindows ? "NUL" : "/dev/null"); }) == ErrorCode::NotAModel);
        QVERIFY(failureOf([&] { mapFile(folder.path()); }) == ErrorCode::NotAModel);
        QVERIFY(failureOf([&] { mapFile(folder / "absent"); }) == ErrorCode::NotFound);
    }

    void anInputIsKnownByAnySpelling() {
        const TempFolder folder;
        createFolders(folder / "Run");
        const fs::path input = folder.write("Run/Model.bin", "input");
        protectInput(input);
        QVERIFY(isProtectedInput(folder / "Run/../Run/./Model.bin"));
        QVERIFY(isProtectedInput(folder / "RUN/model.BIN") == isWindows);
        QVERIFY(isSameFile(input, folder / "RUN/model.BIN") == isWindows);
        QVERIFY(linkFile(input, folder / "link", true));
        QVERIFY(isSameFile(input, folder / "link") && !isSameFile(input, folder.write("other", "input")));
    }

    void ourLockIsPythons() {
        const TempFolder folder;
        {
            FileLock lock;
            QVERIFY(lock.tryLock(folder / "lock") == FileLock::Outcome::Held);
            QVERIFY(FileLock().tryLock(folder / "lock") == FileLock::Outcome::Busy);
            QVERIFY(!pythonCanLock(folder / "lock"));
        }
        QVERIFY(soon([&] { return pythonCanLock(folder / "lock"); }));
    }

    void aChildSeesItsInputAndMayFail() {
        const TempFolder folder;
        const std::string content = pattern(largeSize, 'a');
        const auto echo = [](const Bytes& input, const std::string& argument, Output& output) {
            output.write(argument);
            output.write(input.span());
        };
        const std::string argument = "\"ü\n\0\\"s;
        QVERIFY(outputOf(echo, mapOld(folder / "model", content).slice(5, largeSize - 9), argument) ==
                argument + content.substr(5, largeSize - 9));
        QVERIFY(outputOf(echo, Bytes::copyOf(asBytes("in memory"))) == "in memory");
        QVERIFY(!outputOf([](const Bytes&, const std::string&, Output&) { fail(ErrorCode::Corrupt, "bad"); }));
        QVERIFY(!outputOf([](const Bytes& input, const std::string&, Output&) {
            *const_cast<volatile std::byte*>(input.data()) = std::byte{1};
        }));
        QVERIFY(!outputOf([](const Bytes&, const std::string&, Output&) {
            for (volatile bool spins = true; spins;) {
            }
        }));
    }

    void aFilterGetsItsInput() {
        Progress progress;
        const auto found = filterThrough({isWindows ? "find" : "grep", "b c"}, "a\r\nb c\r\nb\r\n", progress);
        QCOMPARE(found.value_or("failed"), "b c\r\n"s);
        QVERIFY(!filterThrough({"emberscope-no-such-program"}, "", progress));
    }

    // A lost wake-up would leave both threads asleep.
    void aWaiterMissesNoChange() {
        constexpr std::uint32_t turns = 200'000;
        std::atomic<std::uint32_t> turn = 0;
        const auto play = [&turn](std::uint32_t first) {
            for (std::uint32_t own = first; own < turns; own += 2) {
                for (std::uint32_t now = turn; now != own; now = turn)
                    waitWhileEqual(turn, now);
                ++turn;
                wakeWaiters(turn);
            }
        };
        std::thread other(play, 1);
        play(0);
        other.join();
        QCOMPARE(turn.load(), turns);
    }

    void poolsComeAndGo() {
        const auto restore = qScopeGuard([] { setThreadCount(0); });
        constexpr int rounds = 1500;
        std::atomic<int> done = 0;
        for (int round = 0; round < rounds; ++round) {
            setThreadCount(4 + round % 2);
            parallelFor(8, [&done](std::size_t, unsigned) { ++done; });
        }
        QCOMPARE(done.load(), 8 * rounds);
    }

    void aThreadTakesItsVariablesAndHelpersWithIt() {
        static std::atomic<int> made = 0;
        static std::atomic<int> destroyed = 0;
        struct Witness {
            std::vector<int> values = std::vector<int>(100, ++made);
            ~Witness() { destroyed += values.size() == 100 && values[0] == values[99] ? 1 : 0; }
        };
        const std::size_t before = threadsOfProcess();
        for (int round = 0; round < 8; ++round) {
            std::thread([] {
                limitThreadsOfCaller(3);
                onEveryThread([] { [[maybe_unused]] thread_local const Witness witness; });
            }).join();
        }
        QVERIFY(made == 24);
        QVERIFY(soon([&] { return threadsOfProcess() <= before; }));
        QVERIFY(soon([&] { return destroyed == made; }));
    }
};

QTEST_GUILESS_MAIN(PlatformTest)
#include "platform_test.moc"
