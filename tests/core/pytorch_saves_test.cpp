// The files in tests/fixtures/checkpoints were written by PyTorch; see tests/interop/make_checkpoint_fixtures.py.

#include "core/api/edit_context.h"
#include "core/base/platform/mapped_file.h"
#include "core/edit/edit.h"
#include "core/formats/torch_pickle/archive.h"
#include "core/model/tree.h"
#include "tests/support/support.h"

#include <fmt/format.h>

using namespace ember;
using namespace ember::test;
using namespace std::string_literals;
namespace fs = std::filesystem;
using Values = std::vector<double>;

namespace {

/// Whatever opcodes spell it.
std::string textOfObject(const pickle::Object& object) {
    using Type = pickle::Object::Type;
    if (object.type == Type::Text || object.type == Type::Global)
        return fmt::format("'{}'", object.text);
    if (object.type < Type::Text)
        return fmt::format("{}:{}:{}", static_cast<int>(object.type), object.integer, object.real);
    std::string text = fmt::format("{}(", static_cast<int>(object.type));
    for (const pickle::Object* part : object.parts())
        text += textOfObject(*part) + " ";
    return text + ")";
}

/// A line for each entry of the saved dict, and then the bytes of each storage.
std::vector<std::string> contentOf(const fs::path& file) {
    Progress progress;
    const pytorch::Archive archive(mapFile(file), progress);
    pickle::Unpickler unpickler(progress);
    const pickle::Object& root = archive.load("data", unpickler);
    std::vector<std::string> lines{root.state != nullptr ? textOfObject(*root.state) : ""};
    for (const auto& [key, value] : root.entries)
        lines.push_back(textOfObject(*key) + textOfObject(*value));
    const pytorch::Storages storages = archive.storages("data");
    for (const auto& [key, bytes] : storages.byKey)
        lines.push_back(key + " " + QByteArray::fromStdString(std::string(bytes.text())).toHex().toStdString());
    return lines;
}

Snapshot edited(const fs::path& file, const std::vector<Edit>& edits) {
    Snapshot model = open(file);
    Progress progress;
    for (const Edit& edit : edits)
        model = applyEdit(*model, edit, api::editContext(), progress).model;
    return model;
}

fs::path before() {
    return fixture("checkpoints/before.pt");
}

}  // namespace

class PyTorchSavesTest : public QObject {
    Q_OBJECT

private slots:
    void anUneditedFileComesBackByteForByte() {
        const TempFolder folder;
        for (const std::string name : {"checkpoints/before.pt", "peers/state-old.pt", "peers/module.pt",
                                       "peers/script.pt", "peers/run.ckpt", "peers/not-finite.npy"}) {
            const fs::path copy = folder / fs::path(name).filename();
            save(*open(fixture(name)), copy);
            QVERIFY2(readFile(copy) == readFile(fixture(name)), name.c_str());
        }
    }

    void editsGiveTheObjectsThatPyTorchWouldSave() {
        const TempFolder folder;
        const Snapshot model = edited(before(), {{"rename", {{"path", "model.fc"s}, {"to", "model.head"s}}},
                                                 {"set_scalar", {{"path", "scheduler.gamma"s}, {"value", "0.5"s}}},
                                                 {"scale", {{"path", "conv"s}, {"by", 2.0}}},
                                                 {"delete", {{"path", "dropped"s}}}});
        QCOMPARE(save(*model, folder / "after.pt"), ""s);
        QCOMPARE(contentOf(folder / "after.pt"), contentOf(fixture("checkpoints/after.pt")));
    }

    void aPickledModuleFollowsItsTree() {
        const TempFolder folder;
        save(*edited(fixture("peers/module.pt"),
                     {{"delete", {{"path", "first.bias"s}}}, {"rename", {{"path", "rest"s}, {"to", "tail"s}}}}),
             folder / "out.pt");
        const Snapshot saved = open(folder / "out.pt");
        QCOMPARE(pathsOf(*saved), (std::vector{"steps"s, "first.weight"s, "tail.1.weight"s}));
        QCOMPARE(nodeAt(saved->tree, "tail")->typeName, "Sequential"s);
    }

    void unusualTensorsGiveTheirValues() {
        const Snapshot model = open(before());
        for (const char* path : {"quantised", "coo", "csr", "fp8.weight"})
            QCOMPARE(valuesOf(tensorAt(*model, path)), (Values{0, 1, 0, 2, 0, 3}));
        QCOMPARE(valuesOf(tensorAt(*model, "negated")), (Values{0, -1, 0, -2, 0, -3}));
        QVERIFY(model->omissions.empty());
    }

    void aQuantisedTensorIsNotSavedAsAPlainOne() {
        const TempFolder folder;
        const Snapshot model = edited(before(), {{"scale", {{"path", "quantised"s}, {"by", 2.0}}}});
        const auto saved = attempt([&] { return save(*model, folder / "out.pt"); });
        QVERIFY(!saved);
        QVERIFY_CONTAINS(saved.error().message(), "plain ones");
    }

    void moduleVersionsOutliveOtherFormats() {
        const TempFolder folder;
        save(*edited(before(), {{"delete", {{"match", "^conjugated$"s}}}}), folder / "between.safetensors");
        save(*open(folder / "between.safetensors"), folder / "back.pt");
        QVERIFY_CONTAINS(contentOf(folder / "back.pt").front(), "'model.observer' 10('version' 2:3:0 )");
    }

    void damageOutsideTheTreeIsFound() {
        std::string bytes = readFile(fixture("checkpoints/cached.pt"));
        bytes[bytes.find("\0\0\x80\x3f\0\0\x80\x3f"s)] ^= 1;
        const TempFolder folder;
        const Snapshot model = open(folder.write("cached.pt", bytes));
        Progress progress;
        const Result<> verified = attempt([&] { model->details->verify(progress); });
        QVERIFY(!verified);
        QVERIFY_CONTAINS(verified.error().message(), "does not match its checksum");
    }

    void bytesAfterTheObjectAreAnOmission() {
        const TempFolder folder;
        for (const std::string name : {"state.pt", "state-old.pt", "stored.npz", "not-finite.npy"}) {
            QVERIFY(open(fixture("peers/" + name))->omissions.empty());
            const Snapshot model = open(folder.write(name, readFile(fixture("peers/" + name)) + "more"));
            QCOMPARE(model->omissions.size(), 1U);
            QVERIFY(!attempt([&] { return save(*model, folder / "out.safetensors"); }));
        }
    }

    void anEditedArrayKeepsItsOrderAndEndianness() {
        const TempFolder folder;
        for (const char* name : {"stored.npz", "deflated.npz"}) {
            save(*edited(fixture("peers/"s + name), {{"fill", {{"path", "big"s}, {"value", 1.0}}}}), folder / name);
            const Bytes archive = mapFile(folder / name);
            const std::vector<ZipEntry> entries = listZip(archive);
            Progress progress;
            const std::string big(readZipEntries(archive, entries, progress).at(2).text());
            QVERIFY_CONTAINS(big, "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3, 4), }");
            QVERIFY(big.ends_with("\0\1"s));
            QCOMPARE(entries[2].isCompressed(), name == "deflated.npz"s);
        }
    }
};

QTEST_APPLESS_MAIN(PyTorchSavesTest)
#include "pytorch_saves_test.moc"
