// Models that are named by hf:// addresses, against the mock of the Hub.

#include "core/api/hub.h"
#include "core/api/loaded_code.h"
#include "core/base/file_names.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/read_ahead.h"
#include "core/base/text.h"
#include "core/base/vfs.h"
#include "core/formats/remote_models.h"
#include "core/model/tree.h"
#include "tests/mock_hub/mock_hub.h"
#include "tests/support/graphs.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <QScopeGuard>

#include <random>
#include <set>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

namespace {

constexpr std::size_t layers = 12;

std::string layerName(std::size_t layer) {
    return fmt::format("layer{}.weight", layer);
}

/// Layers of a megabyte each, with values of their own.
Model wideModel(float first = 0) {
    GraphBuilder builder;
    builder.input("x", "1,512");
    std::string last = "x";
    for (std::size_t layer = 0; layer < layers; ++layer) {
        std::vector<float> values(std::size_t{512} * 512);
        for (std::size_t index = 0; index < values.size(); ++index)
            values[index] = (first + layer + index % 251) / 65536;
        builder
            .weight(layerName(layer), Tensor(DType::F32, {512, 512}, Bytes::copyOf(std::as_bytes(std::span(values)))))
            .node(fmt::format("y{}", layer), "MatMul", {last, layerName(layer)});
        last = fmt::format("y{}", layer);
    }
    return builder.output(last).model();
}

/// Moves the tensors away from the header, so that none arrives with it, and by `gap` from each other.
void spread(const fs::path& file, std::size_t gap) {
    const std::string stored = readFile(file);
    const auto length = load<std::uint64_t>(asBytes(stored).data());
    auto header = nlohmann::ordered_json::parse(stored.substr(8, length));
    std::string data;
    for (auto& entry : header) {
        if (!entry.contains("data_offsets"))
            continue;
        const std::size_t begin = entry["data_offsets"][0];
        const std::size_t size = entry["data_offsets"][1].get<std::size_t>() - begin;
        entry["data_offsets"] = {data.size(), data.size() + size};
        data += stored.substr(8 + length + begin, size) + std::string(gap, '\0');
    }
    const std::uint64_t padded = (128 << 10) - 8;
    const std::string text =
        fmt::format("{}{:{}}{}", asText(std::as_bytes(std::span(&padded, 1))), header.dump(), padded, data);
    writeFileAtomically(file, asBytes(text), Replace::Yes);
}

void copyModel(const std::string& name, const fs::path& folder, std::size_t gap = 0) {
    fs::create_directories(folder);
    for (const fs::directory_entry& file : fs::directory_iterator(fixture(name))) {
        if (file.is_regular_file())
            fs::copy(file, folder / file.path().filename());
        if (hasExtension(file.path(), "model.safetensors"))
            spread(folder / file.path().filename(), gap);
    }
}

Snapshot headersOf(const std::string& address) {
    Progress progress;
    return api::loadHeaders({address}, progress);
}

std::string contentOf(const Tensor& tensor) {
    Progress progress;
    return std::string(tensor.contiguous(progress).text());
}

std::set<std::string> filesAskedOf(const MockHub& hub) {
    std::set<std::string> files;
    for (const MockHub::Request& request : hub.requests())
        files.insert(request.file);
    files.erase("");
    return files;
}

bool isCached(const MockHub& hub, const std::string& file) {
    return fs::exists(hub.cache() / "models--owner--model/snapshots" / hub.commit() / file);
}

std::string replaced(std::string text, const std::string& old, const std::string& now) {
    for (std::size_t at = text.find(old); at != std::string::npos; at = text.find(old, at + now.size()))
        text.replace(at, old.size(), now);
    return text;
}

MockHub::Fault refusing(const std::string& file) {
    return [file](const MockHub::Request& request, MockHub::Reply& reply) {
        if (request.file == file)
            reply = {.status = 404};
    };
}

/// A folder served with no server, whose files are never whole unless they are downloaded.
class FolderMount final : public vfs::Mount {
public:
    explicit FolderMount(fs::path folder) : m_folder(std::move(folder)) {
        root = "hf://owner/folder";
        for (const std::string& name : vfs::fileNamesIn(m_folder))
            sizes[name] = fs::file_size(m_folder / name);
    }
    void requireFile(const std::string& /*name*/) const override {}
    std::optional<fs::path> localCopy(const std::string& name) const override {
        const std::lock_guard lock(m_mutex);
        return m_downloaded.contains(name) ? std::optional(m_folder / name) : std::nullopt;
    }
    std::uint64_t missingBytes(std::span<const std::string> /*names*/) const override { return 0; }
    void download(std::span<const std::string> names, Progress& /*progress*/) const override {
        const std::lock_guard lock(m_mutex);
        m_downloaded.insert(names.begin(), names.end());
    }
    void read(const std::string& name, std::uint64_t offset, std::span<std::byte> target,
              Progress& /*progress*/) const override {
        std::ranges::copy(mapFile(m_folder / name).slice(offset, target.size()).span(), target.begin());
    }

private:
    fs::path m_folder;
    mutable std::mutex m_mutex;
    mutable std::set<std::string> m_downloaded;
};

/// The tensors with their values and what loading would run, or else the error's cause.
std::string accountOf(const fs::path& file) {
    const Result<std::string> account = attempt([&] {
        Progress progress;
        const Snapshot model = readHeaders(file, progress);
        std::string text = api::toJson(api::loadedCodeOf(*model, progress)).dump();
        for (const auto& [path, node] : tensorsOf(model->tree)) {
            const Tensor& tensor = *node->tensor;
            text += fmt::format("\n{} {} {}", path, tensor.typeName(), formatShape(tensor.shape()));
            if (tensor.hasValues() && tensor.elementCount() > 0)
                text += " " + tensor.elementText(tensor.elementCount() - 1);
            tensor.verifyUnchanged();
        }
        return text;
    });
    return account ? *account : account.error().cause;
}

std::string remoteAccountOf(const fs::path& file) {
    const vfs::MountPtr mount = vfs::mount(std::make_shared<FolderMount>(file.parent_path()));
    return accountOf(fs::path(mount->root) / file.filename());
}

}  // namespace

class AddressesTest : public QObject {
    Q_OBJECT
    const Model m_wide = wideModel();

private slots:
    void opensByHeadersAndFetchesATensorOnce_data() {
        QTest::addColumn<QString>("name");
        QTest::addColumn<bool>("isSplit");
        for (const char* name : {"model.safetensors", "model.gguf", "model.onnx", "pytorch_model.bin"})
            QTest::newRow(name) << name << false;
        QTest::newRow("shards") << "model.safetensors" << true;
        QTest::newRow("split GGUF") << "model.gguf" << true;
    }
    void opensByHeadersAndFetchesATensorOnce() {
        QFETCH(QString, name);
        QFETCH(bool, isSplit);
        const TempFolder folder;
        const TempFolder out;
        folder.write("config.json", "{}");
        save(m_wide, folder / name.toStdString(),
             {.shardSize = isSplit ? std::optional(4 << 20) : std::nullopt, .acceptsLoss = true});
        const Snapshot local = open(folder.path());
        const MockHub hub(folder.path());
        const Snapshot remote = headersOf(hub.address());
        QCOMPARE(pathsOf(*remote), pathsOf(*local));
        QCOMPARE(remote->origin.fileSize, local->origin.fileSize);
        QCOMPARE(api::hubOriginOf(*remote)->commit, hub.commit());
        const std::uint64_t forHeaders = hub.bytesServed();
        QVERIFY2(forHeaders < 400'000, std::to_string(forHeaders).c_str());

        const Tensor tensor = tensorAt(*remote, layerName(5));
        const std::uint64_t missing = api::missingBytes(cast(permuted(tensor, {1, 0}), DType::F16));
        QVERIFY(missing > 1'000'000 && missing < 1'100'000);
        const std::size_t requests = hub.requests().size();
        QCOMPARE(tensor.elementText(200'000), tensorAt(*local, layerName(5)).elementText(200'000));
        QVERIFY(contentOf(tensor) == contentOf(tensorAt(*local, layerName(5))));
        tensor.verifyUnchanged();
        QCOMPARE(hub.bytesServed() - forHeaders, missing);
        QVERIFY(hub.requests().size() - requests <= 2);
        QCOMPARE(api::missingBytes(tensor), 0);
        QVERIFY(api::missingBytes(*remote) > layers << 20);

        // A save downloads the rest, and the same snapshot then reads the cache.
        const fs::path own = fs::path(local->origin.file).filename();
        save(*remote, out / ("remote" + own.string()), {.acceptsLoss = true});
        QCOMPARE(api::missingBytes(*remote), 0);
        const std::uint64_t whole = hub.bytesServed();
        for (const Snapshot& model : {remote, open(out / ("remote" + own.string())), headersOf(hub.address())}) {
            for (const std::string& path : pathsOf(*local))
                QVERIFY(contentOf(tensorAt(*model, path)) == contentOf(tensorAt(*local, path)));
        }
        QCOMPARE(hub.bytesServed(), whole);
        QCOMPARE(hub.cacheDamage(), std::string());
    }

    /// A source that forgot to fetch would end the program here.
    void everyEncodingFetchesWhatItDecodes() {
        const TempFolder folder;
        std::vector<std::string> names{"blocks.gguf", "peers/external.onnx"};
        for (const std::string scheme : {"gptq", "awq", "bitsandbytes", "mxfp4"})
            copyModel("codecs/" + scheme, folder / names.emplace_back(scheme), 64 << 10);
        fs::create_directory(folder / "peers");
        for (const std::string name : {"peers/external.onnx", "peers/external.data"})
            fs::copy(fixture(name), folder / name);
        Model blocks = *open(fixture("codecs/encoded.gguf"));
        Children tensors = tensorsOf(blocks.tree);
        tensors.insert(tensors.begin(), {"first", paramNode(counting({1 << 16}))});
        blocks.tree = treeFromDottedNames(tensors);
        blocks.details = nullptr;
        save(blocks, folder / "blocks.gguf", {.acceptsLoss = true});

        const MockHub hub(folder.path());
        for (const std::string& name : names) {
            const Snapshot local = open(folder / name);
            std::vector<std::string> paths = pathsOf(*local);
            std::ranges::reverse(paths);
            std::set<std::string_view> types;
            bool wasMissing = false;
            for (const std::string& path : paths) {
                const Tensor expected = tensorAt(*local, path);
                if (!types.insert(expected.typeName()).second && !local->graph)
                    continue;
                const Tensor tensor = tensorAt(*headersOf(hub.address() + "/" + name), path);
                wasMissing = wasMissing || api::missingBytes(tensor) > 0;
                QVERIFY2(contentOf(tensor) == contentOf(expected), fmt::format("{} {}", name, path).c_str());
            }
            QVERIFY2(wasMissing, name.c_str());
        }
    }

    void realFilesReadInPartsAsTheyDoWhole() {
        SKIP_WITHOUT_CORPUS();
        for (const fs::directory_entry& file : fs::recursive_directory_iterator(corpusFile(""))) {
            if (isInWordList(file.path().extension().string(), ".safetensors .gguf .onnx .pt .pth .ckpt") &&
                file.is_regular_file() && file.file_size() > headSize && file.file_size() < 32 << 20)
                QVERIFY2(remoteAccountOf(file) == accountOf(file), file.path().string().c_str());
        }
    }

    /// Damage sends a reader to bytes that a sound file would never have it read.
    void damagedFilesReadInPartsAsTheyDoWhole() {
        GraphBuilder builder;
        for (std::size_t layer = 0; layer < 4; ++layer)
            builder.weight(layerName(layer), counting({160, 160}));
        const TempFolder folder;
        std::mt19937 random(21);
        for (const std::string name : {"model.safetensors", "model.gguf", "model.onnx", "model.pt"}) {
            save(builder.model(), folder / name, {.acceptsLoss = true});
            const std::string sound = readFile(folder / name);
            for (int round = 0; round < 150; ++round) {
                std::string damaged = sound;
                const std::size_t place = random() % 700;
                const bool isAtEnd = name == "model.pt" && round % 3 > 0;
                damaged[isAtEnd ? sound.size() - 1 - place : place / 2] =
                    static_cast<char>(random() % 4 == 0 ? 2 : random());
                const fs::path file = folder.write(name, damaged);
                QCOMPARE(remoteAccountOf(file), accountOf(file));
            }
        }
    }

    void readsAheadWhereHopsRepeat() {
        ReadAhead ahead;
        std::uint64_t position = 0;
        for (const std::uint64_t hop : {0, 900'000, 100'000, 300'000})
            ahead.note({position += hop, position + 50});
        QVERIFY(ahead.nextStops().empty());
        ahead.note({position += 100'003, position + 50});
        const std::vector<FileRange> stops = ahead.nextStops();
        QCOMPARE(stops.size(), 4);
        QVERIFY(stops[0].begin < position + 300'000 && position + 300'050 < stops[0].end);
        QVERIFY(stops[3].begin < position + 800'000 && position + 800'050 < stops[3].end);
    }

    void aFailedFetchIsAnErrorAndCanBeRepeated() {
        const TempFolder folder;
        save(m_wide, folder / "model.safetensors", {.acceptsLoss = true});
        MockHub hub(folder.path());
        const Snapshot model = headersOf(hub.address());
        const Tensor tensor = tensorAt(*model, layerName(3));
        hub.setFault(refusing("model.safetensors"));
        QCOMPARE(attempt([&] { return contentOf(tensor); }).error().file, model->origin.file);
        const TempFolder out;
        QVERIFY(!attempt([&] { save(*model, out / "copy.safetensors"); }));
        QVERIFY(!attempt([&] { save(modelOf({{"taken", tensor}}), out / "copy.safetensors"); }));
        QVERIFY(fs::is_empty(out.path()) && !isCached(hub, "model.safetensors"));

        Progress progress;
        hub.setFault([&](const MockHub::Request& request, MockHub::Reply& reply) {
            if (request.file.empty())
                return;
            reply.cutAfter = 1000;
            reply.stalls = true;
            progress.cancel();
        });
        QCOMPARE(attempt([&] { api::fetchTensor(tensor, progress); }).error().code, ErrorCode::Cancelled);
        hub.setFault({});
        QVERIFY(contentOf(tensor) == contentOf(tensorAt(m_wide, layerName(3))));
    }

    void aWrongRangeIsFoundOutByTheVerifiedFile() {
        const TempFolder folder;
        save(m_wide, folder / "model.safetensors", {.acceptsLoss = true});
        MockHub hub(folder.path());
        const Snapshot model = headersOf(hub.address());
        const Tensor tensor = tensorAt(*model, layerName(3));
        hub.setFault([](const MockHub::Request& request, MockHub::Reply& reply) {
            if (!request.file.empty())
                reply.body.at(9000) ^= 1;
        });
        contentOf(tensor);
        hub.setFault({});
        Progress progress;
        api::fetchModel(*model, progress);
        QCOMPARE(attempt([&] { tensor.verifyUnchanged(); }).error().code, ErrorCode::FileChanged);
    }

    void aServerWithoutRangesStillServes() {
        const TempFolder folder;
        save(m_wide, folder / "pytorch_model.bin", {.acceptsLoss = true});
        MockHub hub(folder.path());
        hub.ignoreRanges();
        const std::string last = layerName(layers - 1);
        QVERIFY(contentOf(tensorAt(*headersOf(hub.address()), last)) == contentOf(tensorAt(m_wide, last)));
        QCOMPARE(hub.cacheDamage(), std::string());
    }

    void anOpenModelKeepsItsCommit() {
        const TempFolder folder;
        save(m_wide, folder / "model.safetensors", {.acceptsLoss = true});
        MockHub hub(folder.path());
        const Snapshot before = headersOf(hub.address());
        const Model changed = wideModel(1);
        save(changed, folder / "model.safetensors", {.acceptsLoss = true});
        hub.publish();
        const Snapshot after = headersOf(hub.address());
        QCOMPARE(api::hubOriginOf(*after)->commit, hub.commit());
        QVERIFY(contentOf(tensorAt(*before, layerName(2))) == contentOf(tensorAt(m_wide, layerName(2))));
        QVERIFY(contentOf(tensorAt(*after, layerName(2))) == contentOf(tensorAt(changed, layerName(2))));
        QCOMPARE(api::hubOriginOf(*headersOf(api::hubOriginOf(*before)->pinned))->commit,
                 api::hubOriginOf(*before)->commit);
    }

    void aModelOpenedOfflineSaysSoAndGoesOnOnline() {
        const TempFolder folder;
        copyModel("hub/llama", folder.path());
        MockHub hub(folder.path());
        Progress progress;
        api::openModel(hub.address(), progress);
        hub.setVariable("HF_HUB_OFFLINE", "1");
        const Snapshot offline = headersOf(hub.address());
        QVERIFY_CONTAINS(offline->warnings.at(0).message, "HF_HUB_OFFLINE is set");
        QVERIFY(!attempt([&] { offline->assets.json("tokenizer.json"); }));
        hub.setVariable("HF_HUB_OFFLINE", "0");
        QVERIFY(headersOf(hub.address())->warnings.empty());
        QVERIFY(offline->assets.json("tokenizer.json") != nullptr);
    }

    void aProgramCanRefuseUnaskedFetches() {
        const TempFolder folder;
        save(m_wide, folder / "model.safetensors", {.acceptsLoss = true});
        const MockHub hub(folder.path());
        api::fetchOnlyWhenAsked();
        const auto restore = qScopeGuard([] { api::fetchOnlyWhenAsked(false); });
        Progress progress;
        const Snapshot model = api::openModel(hub.address(), progress);
        const Tensor tensor = tensorAt(*model, layerName(3));
        const std::uint64_t served = hub.bytesServed();
        const TempFolder out;
        QCOMPARE(api::downloadNeededBy(attempt([&] { contentOf(tensor); }).error()).value(), model->origin.file);
        QVERIFY(api::isNotFetched(attempt([&] { save(*model, out / "copy.npz"); }).error()));
        QCOMPARE(hub.bytesServed(), served);
        api::fetchTensor(tensor, progress);
        QVERIFY(contentOf(tensor) == contentOf(tensorAt(m_wide, layerName(3))));
        api::fetchModel(*model, progress);
        save(*model, out / "copy.npz");
    }

    void commandsGiveWhatTheyGiveForTheFolder_data() {
        QTest::addColumn<QString>("line");
        QTest::addColumn<bool>("downloads");
        for (const char* line : {"inspect MODEL", "inspect MODEL --show config", "graph MODEL --output OUT.svg",
                                 "tokenize MODEL --chat hf://owner/prompt", "sketch MODEL"})
            QTest::newRow(line) << line << false;
        for (const char* line :
             {"inspect MODEL --stats", "check MODEL", "diff MODEL/model.safetensors LOCAL --json",
              "convert MODEL OUT.safetensors --precision full", "convert MODEL OUT.npz --layout keep",
              "edit LOCAL OUT.safetensors --match MODEL/model.safetensors", "run MODEL --text hello",
              "generate MODEL --prompt hello --max-tokens 3", "merge MODEL MODEL/adapter --output OUT.safetensors"})
            QTest::newRow(line) << line << true;
    }
    void commandsGiveWhatTheyGiveForTheFolder() {
        QFETCH(QString, line);
        QFETCH(bool, downloads);
        const TempFolder home;
        const fs::path folder = home / "model";
        copyModel("hub/llama", folder);
        copyModel("merge/llama", folder / "adapter");
        const MockHub hub(folder);
        const auto run = [&](const std::string& model) {
            const TempFolder out;
            std::vector<std::string> words;
            for (const QString& word : line.split(' '))
                words.push_back(replaced(replaced(replaced(word.toStdString(), "MODEL", model), "LOCAL", folder), "OUT",
                                         out / "result"));
            CliRun result = runCli(words);
            if (line.contains("--json")) {
                auto json = nlohmann::json::parse(result.output);
                json.erase("hub");
                result.output = json.dump();
            }
            result.output = replaced(replaced(result.output, out.path(), "OUT"), model, "MODEL");
            result.output = replaced(result.output, "MODEL\\", "MODEL/");
            for (const fs::directory_entry& file : fs::directory_iterator(out.path()))
                result.output += readFile(file);
            return result;
        };
        const CliRun local = run(folder);
        const CliRun remote = run(hub.address());
        QVERIFY2(local.status < 2 && remote.status == local.status, (local.errors + remote.errors).c_str());
        // Only these name the repository or give a time.
        const auto comparable = [](const std::string& output) {
            std::string kept;
            for (const std::string_view row : split(output, '\n')) {
                if (!row.starts_with("commit ") && !row.starts_with("model  ") &&
                    row.find(" ms") == std::string::npos && row.find("is applied to") == std::string::npos)
                    kept += std::string(row) + '\n';
            }
            return kept;
        };
        QCOMPARE(comparable(remote.output), comparable(local.output));
        QCOMPARE(isCached(hub, "model.safetensors"), downloads);
        QCOMPARE(remote.errors.find("note: Downloading ") != std::string::npos, downloads);
        QCOMPARE((remote.output + remote.errors).find("snapshots"), std::string::npos);
        QCOMPARE(filesAskedOf(hub).contains("model.safetensors"), !line.startsWith("tokenize"));
    }

    void aRepositoryIsChosenFromAsAFolderIs() {
        const TempFolder folder;
        copyModel("hub/llama", folder.path());
        fs::create_directories(folder / "onnx");
        fs::create_directories(folder / "gguf");
        fs::copy(fixture("exported/llama/model.onnx"), folder / "onnx/model.onnx");
        fs::copy(fixture("peers/state.pt"), folder / "pytorch_model.bin");
        for (const std::string name : {"model.gguf", "q4_0.gguf"})
            fs::copy(fixture("hub/llama/golden/" + name), folder / "gguf" / name);
        const MockHub hub(folder.path());
        const auto json = nlohmann::json::parse(runCli({"inspect", hub.address(), "--stats", "--json"}).output);
        const auto local = nlohmann::json::parse(runCli({"inspect", folder.path(), "--stats", "--json"}).output);
        QCOMPARE(json["hub"][0]["commit"].get<std::string>(), hub.commit());
        QCOMPARE(json["tensors"].dump(), local["tensors"].dump());
        QCOMPARE(json["other_models"].size(), local["other_models"].size());
        QVERIFY_CONTAINS(runCli({"inspect", hub.address() + "/gguf"}).output, "hf://owner/model/gguf/q4_0.gguf");
        QVERIFY_CONTAINS(runCli({"check", hub.address() + "/gguf@main"}).errors, "hf://owner/model/gguf/q4_0.gguf");
        for (const std::string& file : filesAskedOf(hub))
            QVERIFY2(file.find('/') == std::string::npos && file != "pytorch_model.bin", file.c_str());
    }

    void nothingIsFetchedUnlessItIsNamed() {
        const TempFolder folder;
        copyModel("hub/llama", folder.path());
        const MockHub hub(folder.path());
        const TempFolder out;
        const nlohmann::json step{{"op", "average"}, {"files", {hub.address() + "/model.safetensors"}}};
        const fs::path recipe = out.write("recipe.json", R"({"emberscope_recipe": 2, "steps": [)" + step.dump() + "]}");
        const CliRun edit = runCli({"edit", folder.path(), out / "result.safetensors", "--recipe", recipe});
        QVERIFY_CONTAINS(edit.errors, "hf://owner/model/model.safetensors: this address comes from a file");

        copyModel("merge/llama", out / "adapter");
        auto config = nlohmann::json::parse(readFile(out / "adapter/adapter_config.json"));
        config["base_model_name_or_path"] = "owner/model";
        out.write("adapter/adapter_config.json", config.dump());
        QVERIFY_CONTAINS(runCli({"generate", out / "adapter", "--prompt", "a"}).errors, "hf://owner/model");

        for (const CliRun& run : {runCli({"convert", folder.path(), "hf://owner/model/copy.safetensors"}),
                                  runCli({"graph", folder.path(), "--output", "hf://owner/model/graph.svg"})})
            QVERIFY_CONTAINS(run.errors, "nothing is ever written to the Hub");
        QVERIFY(hub.requests().empty());

        // Once the user has fetched it, the recipe finds it in the cache.
        QCOMPARE(runCli({"inspect", "--stats", hub.address()}).status, 0);
        const std::size_t requests = hub.requests().size();
        QCOMPARE(runCli({"edit", folder.path(), out / "result.safetensors", "--recipe", recipe}).status, 0);
        QCOMPARE(hub.requests().size(), requests);
    }

    void aMistakeThatNeedsNoWeightsComesBeforeTheDownload_data() {
        QTest::addColumn<QString>("line");
        QTest::addColumn<QString>("words");
        const std::pair<const char*, const char*> cases[] = {
            {"convert MODEL OUT/taken.npz", "exists already"},
            {"convert MODEL OUT/none/new.npz", "none/new.npz"},
            {"convert MODEL OUT/new.what", "which format"},
            {"convert MODEL OUT/new.tflite", "not written"},
            {"convert MODEL OUT/new.gguf --quantize q9", "no type to quantise"},
            {"convert MODEL OUT/new.npz --quantize q4_0", "not quantised"},
            {"convert MODEL OUT/new.gguf --quantize q4_0 --calibration OUT/none.txt", "none.txt"},
            {"convert MODEL OUT/taken.npz --format huggingface", "needs a folder"},
            {"convert MODEL OUT/taken.npz/below --to npz", "taken.npz"},
            {"convert MODEL OUT/new --to what", "no format has"},
            {"edit MODEL OUT/new.npz --recipe OUT/none.json", "none.json"},
            {"merge MODEL MODEL --output OUT", "exists already"},
            {"diff MODEL OUT/none.npz", "none.npz"},
            {"run MODEL --input x=OUT/none.npy", "none.npy"},
            {"run MODEL --text a --output OUT/new.what", "which format"},
            {"pack MODEL OUT/taken.npz", "exists already"},
            {"codegen MODEL OUT", "exists already"}};
        for (const auto& [line, words] : cases)
            QTest::newRow(line) << line << words;
    }
    void aMistakeThatNeedsNoWeightsComesBeforeTheDownload() {
        QFETCH(QString, line);
        QFETCH(QString, words);
        const TempFolder folder;
        copyModel("hub/llama", folder.path());
        const MockHub hub(folder.path());
        const TempFolder out;
        for (const char* name : {"taken.npz", "config.json", "Cargo.toml"})
            out.write(name, "mine");
        std::vector<std::string> arguments;
        for (const QString& word : line.split(' '))
            arguments.push_back(replaced(replaced(word.toStdString(), "MODEL", hub.address()), "OUT", out.path()));
        const CliRun run = runCli(arguments);
        QCOMPARE(run.status, 2);
        QVERIFY_CONTAINS(run.errors, words.toStdString());
        QVERIFY(filesAskedOf(hub).empty());
        QCOMPARE(std::distance(fs::directory_iterator(out.path()), {}), 3);
    }

    void severalModelsAreAnnouncedTogether() {
        const TempFolder folder;
        copyModel("hub/llama", folder / "a");
        copyModel("hub/llama", folder / "b", 64);
        const MockHub hub(folder.path());
        // The second is no model, which is known before the first is downloaded.
        QCOMPARE(runCli({"diff", hub.address() + "/a", hub.address()}).status, 2);
        QVERIFY(!isCached(hub, "a/model.safetensors"));
        const CliRun run = runCli({"diff", hub.address() + "/a", hub.address() + "/b"});
        QCOMPARE(run.status, 0);
        const auto total =
            fs::file_size(folder / "a/model.safetensors") + fs::file_size(folder / "b/model.safetensors");
        QVERIFY2(run.errors.starts_with("note: Downloading " + formatBytes(total)), run.errors.c_str());
        QCOMPARE(run.errors.rfind("Downloading"), run.errors.find("Downloading"));
    }

    void aRepositoryIsConvertedAsAFolderWithoutItsOtherFormats() {
        const TempFolder folder;
        copyModel("hub/llama", folder.path());
        const TempFolder out;
        QCOMPARE(runCli({"convert", folder.path(), out / "local", "--to", "safetensors", "--precision", "full"}).status,
                 0);
        fs::copy(fixture("peers/state.pt"), folder / "pytorch_model.bin");
        const MockHub hub(folder.path());
        QCOMPARE(
            runCli({"convert", hub.address(), out / "remote", "--to", "safetensors", "--precision", "full"}).status, 0);
        for (const std::string& name : vfs::fileNamesIn(out / "local"))
            QVERIFY2(readFile(out / "local" / name) == readFile(out / "remote" / name), name.c_str());
        QCOMPARE(vfs::fileNamesIn(out / "remote"), vfs::fileNamesIn(out / "local"));
        QVERIFY(!filesAskedOf(hub).contains("pytorch_model.bin"));
    }

    void anUnpackedPackageOpens() {
        const TempFolder out;
        QCOMPARE(runCli({"pack", fixture("exported/llama/model.onnx"), out / "first.carton"}).status, 0);
        QCOMPARE(runCli({"unpack", out / "first.carton", out / "folder"}).status, 0);
        const MockHub hub(out / "folder");
        QCOMPARE(runCli({"pack", out / "folder", out / "local.carton"}).status, 0);
        QCOMPARE(runCli({"pack", hub.address(), out / "remote.carton"}).status, 0);
        QVERIFY(readFile(out / "local.carton") == readFile(out / "remote.carton"));
    }

    void aSaveIntoTheCacheIsNeitherServedNorLost() {
        const TempFolder folder;
        copyModel("hub/llama", folder.path());
        const MockHub hub(folder.path());
        QCOMPARE(runCli({"diff", hub.address(), folder.path()}).status, 0);
        const fs::path place = hub.cache() / "models--owner--model/snapshots" / hub.commit() / "model.safetensors";
        std::string edited = readFile(place);
        edited.back() ^= 1;
        for (const std::string& content : {edited, edited + "longer"}) {
            writeFileAtomically(place, asBytes(content), Replace::Yes);
            QCOMPARE(runCli({"diff", hub.address(), folder.path()}).status, 0);
            QVERIFY(readFile(place) == content);
        }
    }

    void offlineAModelDoesWithoutItsCard() {
        const TempFolder folder;
        copyModel("hub/llama", folder.path());
        folder.write("README.md", "# A model\n");
        MockHub hub(folder.path());
        QCOMPARE(runCli({"generate", hub.address(), "--prompt", "a", "--max-tokens", "1"}).status, 0);
        hub.setVariable("HF_HUB_OFFLINE", "1");
        const CliRun run = runCli({"inspect", hub.address()});
        QVERIFY2(run.status == 0, run.errors.c_str());
        QVERIFY_CONTAINS(run.errors, "The model card is not there.");
    }

    void aFileThatCannotBeFetchedDoesNotPassForAbsent() {
        const TempFolder folder;
        copyModel("hub/llama", folder.path());
        folder.write("README.md", "# A model\n");
        const TempFolder out;
        for (const std::string file : {"config.json", "README.md", "tokenizer_config.json"}) {
            MockHub hub(folder.path());
            hub.setFault(refusing(file));
            const CliRun run = runCli({"convert", hub.address(), out / "copy", "--format", "huggingface"});
            QCOMPARE(run.status, 2);
            QVERIFY_CONTAINS(run.errors, file);
            QVERIFY(fs::is_empty(out.path()));
        }
    }
};

QTEST_GUILESS_MAIN(AddressesTest)
#include "addresses_test.moc"
