// A save harms no other file, and a model of several files is the old one or the new one.

#include "core/formats/open.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/core/saving_hooks.h"
#include "tests/support/faults.h"
#include "tests/support/support.h"
#include "tests/support/systems.h"

#include <fmt/format.h>

#include <fstream>
#include <list>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

namespace {

Model filledWith(double value, std::size_t count = 4) {
    std::vector<std::pair<std::string, Tensor>> tensors;
    tensors.reserve(count);
    while (tensors.size() < count)
        tensors.emplace_back(fmt::format("t{}", tensors.size()), tensorOf(DType::F32, {2}, {value, value}));
    return modelOf(tensors, Layout::PyTorch);
}

std::vector<double> allValuesOf(const fs::path& path) {
    std::vector<double> values;
    for (const Child& entry : tensorsOf(open(path)->tree))
        std::ranges::copy(valuesOf(*entry.node->tensor), std::back_inserter(values));
    return values;
}

Texts namesIn(const fs::path& folder) {
    Texts names;
    for (const auto& [name, content] : contentsBelow(folder))
        names.push_back(name);
    return names;
}

Result<> saveAs(const Model& model, const fs::path& target, Replace replace, const ExportOptions& options = {}) {
    Progress progress;
    const ExportPlan plan = ExportPlan::make(model, target, options, progress);
    return attempt([&] { plan.save(replace, progress); });
}

/// Runs `saveNew` on a folder, and on each state that the folder passes through. Gives a letter for each state: o for
/// the old model, n for the new one, x for a mix, and ! where saving again does not tidy up.
std::string statesOfSaving(const fs::path& folder, const std::string& entry,
                           const std::function<void(const fs::path&)>& saveNew) {
    const std::vector<double> old = allValuesOf(folder / entry);
    std::list<TempFolder> states;
    beforeEachChange = [&] {
        const TempFolder& state = states.emplace_back();
        for (const fs::path& file : fs::directory_iterator(folder)) {
            // Windows lists the files that are being written, and removes them at a kill. MinGW cannot copy their
            // links.
            if (!onWindows())
                fs::copy(file, state.path() / file.filename(),
                         fs::copy_options::recursive | fs::copy_options::copy_symlinks);
            else if (file.extension() != ".part")
                state.write(file.filename(), readFile(file));
        }
    };
    const Result<> saved = attempt([&] { saveNew(folder); });
    beforeEachChange = nullptr;
    orThrow(saved);
    const std::vector<double> fresh = allValuesOf(folder / entry);
    std::string letters;
    for (const TempFolder& state : states) {
        const std::vector<double> values = allValuesOf(state / entry);
        saveNew(state.path());
        Texts names = namesIn(state.path());
        std::erase_if(names, [](const std::string& name) { return name.ends_with(".part"); });
        letters += names != namesIn(folder) ? '!' : values == old ? 'o' : values == fresh ? 'n' : 'x';
    }
    return letters + 'n';
}

bool switchesOnce(const std::string& letters) {
    return letters.starts_with('o') &&
           letters.find_first_not_of('n', letters.find_first_not_of('o')) == std::string::npos;
}

std::optional<std::uint64_t> shardSizeFor(int shards) {
    return shards == 0 ? std::nullopt : std::optional<std::uint64_t>(32 / shards);
}

}  // namespace

class SavingTest : public QObject {
    Q_OBJECT

private slots:
    void shardsAreOldOrNewAtEveryStep_data() {
        QTest::addColumn<int>("before");
        QTest::addColumn<int>("after");
        QTest::addColumn<bool>("links");
        QTest::newRow("as many") << 4 << 4 << true;
        QTest::newRow("as many, without hard links") << 2 << 2 << false;
        QTest::newRow("fewer") << 4 << 2 << true;
        QTest::newRow("into one file") << 2 << 0 << true;
        QTest::newRow("from one file") << 0 << 2 << true;
    }
    void shardsAreOldOrNewAtEveryStep() {
        QFETCH(int, before);
        QFETCH(int, after);
        QFETCH(bool, links);
        const TempFolder folder;
        save(filledWith(1), folder / "model.safetensors", {.shardSize = shardSizeFor(before)});
        hasHardLinks = links;
        const std::string letters = statesOfSaving(folder.path(), "", [after](const fs::path& into) {
            save(filledWith(2), into / "model.safetensors", {.shardSize = shardSizeFor(after)});
        });
        QVERIFY2(switchesOnce(letters), letters.c_str());
        QCOMPARE(allValuesOf(folder.path()), std::vector(8, 2.0));
        QCOMPARE(namesIn(folder.path()).size(), after + 1U);
    }

    void externalDataIsOldOrNewAtEveryStep() {
        const TempFolder folder;
        save(*open(fixture("peers/external.onnx")), folder / "m.onnx");
        const std::string letters = statesOfSaving(folder.path(), "m.onnx", [](const fs::path& into) {
            save(*open(fixture("peers/external.onnx")), into / "m.onnx", {.precision = Precision::Half});
        });
        QVERIFY2(switchesOnce(letters), letters.c_str());
        QCOMPARE(namesIn(folder.path()), (Texts{"m.onnx", "m.onnx.data"}));
    }

    void aSplitGgufIsOldOrNewAtEveryStep() {
        const TempFolder folder;
        const ExportOptions options{.shardSize = 8, .acceptsLoss = true};
        save(filledWith(1), folder / "m.gguf", options);
        hasHardLinks = true;
        const auto saveNew = [&](const fs::path& into) { save(filledWith(2), into / "m.gguf", options); };
        if (!skipsOnWindows(needsLinks)) {
            const std::string letters = statesOfSaving(folder.path(), "m-00001-of-00004.gguf", saveNew);
            QVERIFY2(switchesOnce(letters), letters.c_str());
        }
        for (const fs::directory_entry& entry : fs::directory_iterator(folder.path()))
            QVERIFY(entry.is_regular_file() && !entry.is_symlink());

        hasHardLinks = false;
        save(filledWith(3), folder / "m.gguf", options);
        hasHardLinks = true;
        QCOMPARE(allValuesOf(folder / "m-00001-of-00004.gguf"), std::vector(8, 3.0));
        QCOMPARE(namesIn(folder.path()).size(), 4U);
    }

    void withoutLinksNoStepLosesTheOldModel() {
        const ExportOptions options{.shardSize = 8, .acceptsLoss = true};
        const auto partIn = [](const fs::path& folder, int part) {
            return folder / fmt::format("m-0000{}-of-00004.gguf", part);
        };
        hasHardLinks = false;
        const auto restore = qScopeGuard([] {
            hasHardLinks = true;
            beforeEachChange = nullptr;
        });
        const TempFolder folder;
        int failures = 0;
        const auto saveOver = [&] {
            const bool isSaved = saveAs(filledWith(2), folder / "m.gguf", Replace::Yes, options).has_value();
            beforeEachChange = nullptr;
            failures += isSaved ? 0 : 1;
            QCOMPARE(allValuesOf(partIn(folder.path(), 1)), std::vector(8, isSaved ? 2.0 : 1.0));
            QCOMPARE(std::ranges::distance(fs::directory_iterator(folder.path())), 4);
        };

        // Windows renames no file that another program has open.
        save(filledWith(1), folder / "m.gguf", options);
        {
            const std::ifstream reader(partIn(folder.path(), 3));
            saveOver();
        }

        // For one step, a folder takes each name that is free.
        for (int failing = 0, steps = 1; failing < steps; ++failing) {
            save(filledWith(1), folder / "m.gguf", options);
            steps = 0;
            beforeEachChange = [&] {
                for (int part = 1; part <= 4; ++part) {
                    if (const fs::path name = partIn(folder.path(), part); fs::is_directory(name))
                        fs::remove(name);
                    else if (steps == failing && part == 3 && !fs::exists(name))
                        fs::create_directory(name);
                }
                ++steps;
            };
            saveOver();
        }
        QVERIFY(failures > 0);

        // After a kill, moving the hidden files back gives one model.
        save(filledWith(1), folder / "m.gguf", options);
        std::list<TempFolder> states;
        beforeEachChange = [&] {
            const TempFolder& state = states.emplace_back();
            const bool opens = fs::exists(partIn(folder.path(), 1));
            for (int part = 1; part <= 4; ++part) {
                const fs::path hidden = partIn(folder / ".saving-1.m-00001-of-00004.gguf", part);
                state.write(hidden.filename(),
                            readFile(!opens && fs::exists(hidden) ? hidden : partIn(folder.path(), part)));
            }
        };
        saveOver();
        std::string letters;
        for (const TempFolder& state : states) {
            const std::vector<double> values = allValuesOf(partIn(state.path(), 1));
            letters += values == std::vector(8, 1.0) ? 'o' : values == std::vector(8, 2.0) ? 'n' : 'x';
        }
        QVERIFY2(switchesOnce(letters) && letters.ends_with('n'), letters.c_str());
    }

    void aNameInOtherCapitalsKeepsItsNewShards() {
        const TempFolder folder;
        save(filledWith(1), folder / "model.safetensors", {.shardSize = 16});
        save(filledWith(2), folder / "Model.safetensors", {.shardSize = 16});
        QCOMPARE(allValuesOf(folder / "Model.safetensors.index.json"), std::vector(8, 2.0));
        QCOMPARE(namesIn(folder.path()).size(), onWindows() ? 3U : 6U);
    }

    void theOtherFormIsNotRemovedUnasked() {
        const TempFolder folder;
        const fs::path target = folder / "model.safetensors";
        save(filledWith(1), target);
        fs::permissions(target, fs::perms::owner_read | fs::perms::owner_write);
        QCOMPARE(saveAs(filledWith(2), target, Replace::No, {.shardSize = 16}).error().code, ErrorCode::AlreadyExists);
        QCOMPARE(namesIn(folder.path()), Texts{"model.safetensors"});

        save(*open(target), target, {.shardSize = 16});
        QCOMPARE(namesIn(folder.path()).size(), 3U);
        SKIP_ON_WINDOWS(needsModes);
        for (const std::string& name : namesIn(folder.path()))
            QCOMPARE(fs::status(folder / name).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    }

    void aFolderOpensAsInTransformers() {
        const TempFolder folder;
        const TempFolder other;
        save(filledWith(1), folder / "pytorch_model.bin");
        QCOMPARE(allValuesOf(folder.path()).front(), 1.0);
        save(filledWith(2), folder / "model.safetensors", {.shardSize = 16});
        save(filledWith(5), folder / "consolidated.safetensors", {.shardSize = 16});
        QCOMPARE(allValuesOf(folder.path()).front(), 2.0);
        save(filledWith(3), other / "model.safetensors");
        copyInto(other / "model.safetensors", folder.path());
        QCOMPARE(allValuesOf(folder.path()).front(), 3.0);
        folder.write("config.json", R"({"transformers_weights": "consolidated.safetensors.index.json"})");
        QCOMPARE(allValuesOf(folder.path()).front(), 5.0);
    }

    void theBlobsOfACacheAreNeverWritten() {
        SKIP_ON_WINDOWS(needsLinks);
        for (const int shards : {0, 2}) {
            const TempFolder folder;
            const fs::path snapshot = folder / "snapshots/main";
            fs::create_directories(snapshot);
            fs::create_directories(folder / "blobs");
            save(filledWith(1), snapshot / "model.safetensors", {.shardSize = shardSizeFor(shards)});
            fs::path blob;
            for (char digit = 'a'; const std::string& name : namesIn(snapshot)) {
                blob = folder / "blobs" / std::string(64, digit++);
                fs::rename(snapshot / name, blob);
                fs::create_symlink("../../blobs" / blob.filename(), snapshot / name);
            }
            const auto blobs = contentsBelow(folder / "blobs");
            const Snapshot model = open(snapshot);
            save(*model, model->origin.file, {.precision = Precision::Half});
            QCOMPARE(tensorAt(*open(snapshot), "t3").dtype(), DType::F16);
            QVERIFY(!saveAs(filledWith(2), blob, Replace::Yes, {.format = "safetensors"}));
            QVERIFY(contentsBelow(folder / "blobs") == blobs);
        }
    }

    void linksLeadNoSaveToAnotherFile() {
        const TempFolder folder;
        save(filledWith(1), folder / "a.safetensors");
        fs::create_hard_link(folder / "a.safetensors", folder / "hard.safetensors");
        save(filledWith(2), folder / "hard.safetensors");
        QCOMPARE(allValuesOf(folder / "a.safetensors").front(), 1.0);
        SKIP_ON_WINDOWS(needsLinks);
        fs::create_symlink("a.safetensors", folder / "soft.safetensors");
        QVERIFY_CONTAINS(
            saveAs(*open(folder / "a.safetensors"), folder / "soft.safetensors", Replace::Yes).error().cause,
            "an input needs");
        QCOMPARE(allValuesOf(folder / "a.safetensors").front(), 1.0);
    }

    void aReadOnlyFileIsReplacedOnlyWhenAsked() {
        const TempFolder folder;
        const fs::path file = folder.write("a.safetensors", "old");
        QVERIFY(!isWriteProtected(file));
        fs::permissions(file, fs::perms::owner_read);
        QVERIFY(isWriteProtected(file));
        QVERIFY_CONTAINS(saveAs(filledWith(1), file, Replace::IfWritable).error().cause, "read-only");
        QCOMPARE(readFile(file), "old");
        QVERIFY(saveAs(filledWith(1), file, Replace::Yes));
        const fs::perms others = onWindows() ? fs::perms::group_read | fs::perms::others_read : fs::perms::none;
        QCOMPARE(fs::status(file).permissions(), fs::perms::owner_read | others);
    }

    void dataThatAnotherModelNeedsIsSpared() {
        for (const bool isInput : {true, false}) {
            const TempFolder folder;
            save(*open(fixture("peers/external.onnx")), folder / "m.onnx");
            fs::rename(folder / "m.onnx", folder / "old.onnx");
            const std::string data = readFile(folder / "m.onnx.data");
            for (int round = 0; round < 2; ++round) {
                save(*open(isInput ? folder / "old.onnx" : fixture("peers/external.onnx")), folder / "m.onnx",
                     {.precision = Precision::Double});
                QCOMPARE(readFile(folder / "m.onnx.data"), data);
                QCOMPARE(allValuesOf(folder / "m.onnx"), allValuesOf(folder / "old.onnx"));
                QCOMPARE(namesIn(folder.path()).size(), 4U);
            }
        }
    }

    void shardsThatAnotherIndexNeedsAreSpared() {
        const TempFolder folder;
        save(filledWith(1), folder / "model.safetensors", {.shardSize = 16});
        fs::copy(folder / "model.safetensors.index.json", folder / "old.safetensors.index.json");
        for (const int shards : {2, 4, 0}) {
            save(filledWith(2), folder / "model.safetensors", {.shardSize = shardSizeFor(shards)});
            QCOMPARE(allValuesOf(folder / "old.safetensors.index.json"), std::vector(8, 1.0));
            QCOMPARE(allValuesOf(folder.path()), std::vector(8, 2.0));
            QCOMPARE(namesIn(folder.path()).size(), shards + 4U);
        }
    }

    void moreShardsThanDescriptors() {
        const auto restore = qScopeGuard([usual = exchangeDescriptorLimit(256)] { exchangeDescriptorLimit(usual); });
        const TempFolder folder;
        save(filledWith(1, 300), folder / "model.safetensors", {.shardSize = 8});
        const Snapshot old = open(folder.path());
        save(*old, old->origin.file, {.precision = Precision::Half});
        QCOMPARE(namesIn(folder.path()).size(), 301U);

        // The last shards are watched by name.
        const Snapshot model = open(folder.path());
        QVERIFY(attempt([&] { tensorAt(*old, "t299").verifyUnchanged(); }));
        fs::resize_file(folder / "model-00300-of-00300.safetensors", 9);
        QCOMPARE(attempt([&] { tensorAt(*model, "t299").verifyUnchanged(); }).error().code, ErrorCode::FileChanged);
    }
};

QTEST_GUILESS_MAIN(SavingTest)
#include "saving_test.moc"
