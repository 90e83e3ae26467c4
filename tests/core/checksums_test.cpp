#include "core/analysis/diff/diff.h"
#include "core/base/platform/spill.h"
#include "core/formats/zip/zip_reader.h"
#include "core/formats/zip/zip_writer.h"
#include "tests/support/support.h"

using namespace ember;
using namespace ember::test;
using namespace std::string_literals;

namespace {

Bytes zipOf(const std::string& content, bool deflates = false) {
    ZipMember member{.name = "entry", .deflates = deflates};
    member.content.addText(content);
    Spill archive;
    Progress progress;
    layOutZip({member}, {.comment = "a comment"}).writeTo(archive, progress);
    return archive.finish();
}

Bytes onlyEntryOf(const Bytes& archive) {
    Progress progress;
    return readZipEntries(archive, listZip(archive), progress, "outer.zip").front();
}

/// With one bit changed in the last byte of an entry.
std::string damaged(std::string archive, std::string_view name) {
    const Bytes bytes = Bytes::copyOf(asBytes(archive));
    for (const ZipEntry& entry : listZip(bytes)) {
        if (entry.name.ends_with(name))
            archive[storedBytes(bytes, entry).data() - bytes.data() + entry.size - 1] ^= 1;
    }
    return archive;
}

template <typename Work>
std::string failureOf(Work work) {
    const auto outcome = attempt(work);
    return outcome ? "no failure" : outcome.error().message();
}

}  // namespace

class ChecksumsTest : public QObject {
    Q_OBJECT

private slots:
    void damagedValuesAreListedButNeverUsed_data() {
        QTest::addColumn<QString>("file");
        QTest::addColumn<QString>("entry");
        QTest::newRow("plain") << "state.pt" << "data/1";
        QTest::newRow("strided") << "channels-last.pt" << "data/0";
        QTest::newRow("quantised") << "quantised.pt" << "data/0";
        QTest::newRow("script") << "script.pt" << "data/0";
        QTest::newRow("array") << "stored.npz" << "fortran.npy";
    }

    void damagedValuesAreListedButNeverUsed() {
        QFETCH(QString, file);
        QFETCH(QString, entry);
        const std::string name = file.toStdString();
        const std::string message = entry.toStdString() + "' does not match its checksum";
        const TempFolder folder;
        const auto path = folder.write(name, damaged(readFile(fixture("peers/" + name)), entry.toStdString()));
        Progress progress;
        QVERIFY_CONTAINS(failureOf([&] { diffModels(*open(path), *open(fixture("peers/" + name)), {}, progress); }),
                         message);
        for (const char* target : {"out.pt", "out.npz", "out.safetensors"}) {
            const Snapshot model = open(path);
            QVERIFY_CONTAINS(failureOf([&] { save(*model, folder / target, {.acceptsLoss = true}); }), message);
            QVERIFY(!std::filesystem::exists(folder / target));
        }
    }

    void aLargeEntryIsSummedInPieces() {
        const Bytes archive = zipOf(std::string(17 << 20, 'x'));
        onlyEntryOf(archive).verifyUnchanged();
        const Bytes entry = onlyEntryOf(Bytes::copyOf(asBytes(damaged(std::string(archive.text()), "entry"))));
        const auto glance = [&] {
            const PartialRead partial;
            entry.verifyUnchanged();
        };
        QCOMPARE(failureOf(glance), "no failure"s);
        QVERIFY_CONTAINS(failureOf([&] { entry.slice(0, 1).verifyUnchanged(); }), "outer.zip");
        QVERIFY_CONTAINS(failureOf(glance), "does not match its checksum");
    }

    void aChecksumOfZeroIsAbsent() {
        std::string archive = damaged(std::string(zipOf("values").text()), "entry");
        archive.replace(archive.find("PK\1\2") + 16, 4, 4, '\0');
        QCOMPARE(failureOf([&] { onlyEntryOf(Bytes::copyOf(asBytes(archive))).verifyUnchanged(); }), "no failure"s);
    }

    void bytesOutsideTheEntriesAreCounted() {
        for (const bool deflates : {false, true}) {
            const Bytes archive = zipOf("values", deflates);
            QCOMPARE(onlyEntryOf(archive).text(), "values");
            QCOMPARE(zipComment(archive), "a comment");
            QCOMPARE(bytesOutsideEntries(archive), 0U);
            QCOMPARE(bytesOutsideEntries(Bytes::copyOf(asBytes(std::string(archive.text()) + "more"))), 4U);
        }
    }
};

QTEST_APPLESS_MAIN(ChecksumsTest)
#include "checksums_test.moc"
