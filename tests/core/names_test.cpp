// Names and paths that mean one thing on Linux and another on Windows.

#include "core/base/path_text.h"
#include "core/base/platform/atomic_file.h"
#include "core/base/portable_names.h"
#include "core/formats/packages.h"
#include "core/hub/repository.h"
#include "core/rust/member_pattern.h"
#include "tests/mock_hub/mock_hub.h"
#include "tests/support/support.h"
#include "tests/support/systems.h"

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

namespace {

std::string causeOf(const std::function<void()>& work) {
    const Result<> outcome = attempt(work);
    return outcome ? "it succeeded" : outcome.error().cause;
}

std::string outcomeOfUnpacking(const Texts& names, const fs::path& folder) {
    Model model = *open(sourceFile("resources/samples/fashion-mnist.carton"));
    auto package = std::make_shared<Package>(*model.package);
    for (const std::string& name : names)
        package->setFile(name, Bytes::copyOf(asBytes(name)));
    model.package = package;
    Diagnostics notes;
    Progress progress;
    return causeOf([&] { unpackPackage(model, folder, Replace::Yes, notes, progress); });
}

}  // namespace

class NamesTest : public QObject {
    Q_OBJECT

private slots:
    void windowsRefusesSomeNames() {
        const std::pair<Texts, std::string> kinds[] = {
            {{"CON", "nul.txt", "a/Aux.tar.gz", "prn/a", "a\\con", "COM1", "lpt9.bin", "com²", "NUL .txt", "conin$"},
             "for a device"},
            {{"a.", "a ", "a./b", "a/.. /b", "..."}, "at the end of a name"},
            {{"a:b", "C:a", "a/b::$DATA"}, "colon"},
            {{"a?", "a*b", "<", ">", "a|b", "\"", "a\tb"}, "allows no"},
            {{"a\xff"}, "UTF-8"}};
        for (const auto& [names, fault] : kinds) {
            for (const std::string& name : names) {
                QVERIFY_CONTAINS(faultOfName(name, NameRules::Windows), fault);
                QCOMPARE(faultOfName(name, NameRules::Posix), "");
            }
        }
        for (const char* name : {"config.json", "a.con", "com10", "com", ".hidden", "./a", " a", "größe #1", "null"})
            QCOMPARE(faultOfName(name, NameRules::Windows), "");
    }

    void namesThatDifferOnlyInCaseClash() {
        const Texts names{"a/Größe", "b", "A/GRÖßE", "a/GRÖSSE", "b", "nul"};
        const auto faults = faultsOfNames(names, NameRules::Windows);
        QCOMPARE(faults.size(), 3U);
        QVERIFY_CONTAINS(faults.at("a/Größe"), "the same file as 'A/GRÖßE'");
        QVERIFY_CONTAINS(faults.at("A/GRÖßE"), "the same file as 'a/Größe'");
        QVERIFY_CONTAINS(faults.at("nul"), "device");
        QVERIFY(faultsOfNames(names, NameRules::Posix).empty());
    }

    void aPackageIsUnpackedWholeOrNotAtAll() {
        for (const Texts& names : {Texts{"misc/nul.txt"}, {"misc/a:b"}, {"misc/a."}, {"misc/a", "misc/A"}}) {
            const TempFolder folder;
            QVERIFY_CONTAINS(outcomeOfUnpacking(names, folder / "out"), onWindows() ? "as Windows" : "it succeeded");
            QCOMPARE(fs::exists(folder / "out"), !onWindows());
        }
    }

    void theHubsCacheHoldsNoFileUnderAnothersName() {
        const TempFolder folder;
        for (const char* name : {"a.json", "b.json", "c.json", "d.json"})
            folder.write(name, name);
        MockHub mock(folder.path());
        mock.setFault([](const MockHub::Request& request, MockHub::Reply& reply) {
            if (request.target.find("/tree/") == std::string::npos)
                return;
            reply.body.replace(reply.body.find("b.json"), 1, "A");
            reply.body.replace(reply.body.find("c.json"), 6, "nul.js");
        });
        Progress progress;
        const hub::Repository repository(hub::parseAddress(mock.address()), progress, hub::Settings::current());
        const auto outcomeOf = [&](const char* name) {
            return causeOf([&] { repository.download(repository.file(name), progress); });
        };
        QCOMPARE(outcomeOf("d.json"), "it succeeded");
        QVERIFY_CONTAINS(outcomeOf("a.json"), onWindows() ? "the same file as 'A.json'" : "it succeeded");
        QCOMPARE(outcomeOf("nul.js").ends_with("for a device"), onWindows());
    }

    void noCompanionLiesOutsideItsFolder() {
        const TempFolder folder;
        const auto outcomeOf = [&](const char* name) { return causeOf([&] { companionFile(folder / "m", name); }); };
        for (const char* name : {"..\\a", "a\\..\\..\\b", "\\a", "C:\\a", "C:a", R"(\\?\C:\a)", R"(\\.\NUL)"})
            QVERIFY_CONTAINS(outcomeOf(name), onWindows() ? "not a file inside its folder" : "it succeeded");
        for (const char* name : {"CON", "a:stream", "data/.. ", "a\xff"})
            QCOMPARE(outcomeOf(name) == "it succeeded", !onWindows());
    }

    void addressesKeepTheirSlashes() {
        const fs::path file = fs::path("hf://owner/model") / "onnx" / "a.onnx";
        QCOMPARE(pathText(file), "hf://owner/model/onnx/a.onnx");
        QCOMPARE(attempt([] { failDamaged("no"); }, file.string()).error().file, "hf://owner/model/onnx/a.onnx");
        QCOMPARE(withSlashes(fs::path("a") / "b\\c"), onWindows() ? "a/b/c" : "a/b\\c");
    }

    void aNameThatIsNoUnicodeStillMakesAPath() {
        const std::string replacement = onWindows() ? "\uFFFD" : "\xff";
        QCOMPARE(fs::path(std::string("é\xff😀")).string(), "é" + replacement + "😀");
        if (onWindows())
            QCOMPARE(fs::path(fs::path::string_type(1, static_cast<fs::path::value_type>(0xd800))).string(),
                     replacement);
    }

    void aShareIsNoFolderOfTheCurrentDrive() {
        if (!onWindows())
            QSKIP("Only Windows has such paths");
        QCOMPARE(normalPath(R"(\\server\share\a\..\b)").string(), R"(\\server\share\b)");
        QCOMPARE(absolutePath("//server/share/a").string(), R"(\\server\share\a)");
        QCOMPARE(absolutePath(R"(\\?\UNC\server\share\a)").string(), R"(\\server\share\a)");
        QCOMPARE(absolutePath(R"(\\?\C:\a\b)").string(), R"(C:\a\b)");
    }

    void workspaceMembersAreMatchedAsCargoDoes() {
        for (const char* pattern : {"*", "burn-*", "*-*e", "b?rn-c?re", "[a-c]urn*", "[!x]*", "[]b]*", "burn-cöre**"})
            QVERIFY2(rust::fitsMemberPattern("burn-cöre", pattern), pattern);
        QVERIFY(rust::fitsMemberPattern("a[b", "a[b"));
        for (const char* pattern : {"", "burn", "*-", "[!b]*", "[c-z]*", "burn-c??re", "burn-cöre?"})
            QVERIFY2(!rust::fitsMemberPattern("burn-cöre", pattern), pattern);
    }
};

QTEST_GUILESS_MAIN(NamesTest)
#include "names_test.moc"
