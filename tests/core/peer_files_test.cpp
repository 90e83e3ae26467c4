// The files in tests/fixtures/peers were written by PyTorch, NumPy and gguf; see tests/interop/make_fixtures.py.

#include "core/formats/export.h"
#include "core/model/summary.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <random>

using namespace ember;
using namespace ember::test;
using namespace std::string_literals;
namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using Values = std::vector<double>;

namespace {

Snapshot peer(const std::string& name) {
    return open(fixture("peers/" + name));
}

std::string valueAt(const Model& model, std::string_view path) {
    const NodePtr node = nodeAt(model.tree, path);
    return node ? formatValue(*node) : "(absent)";
}

void compareTensors(const Model& actual, const Model& expected) {
    QCOMPARE(pathsOf(actual), pathsOf(expected));
    for (const std::string& path : pathsOf(expected)) {
        QCOMPARE(tensorAt(actual, path).shape(), tensorAt(expected, path).shape());
        QCOMPARE(valuesOf(tensorAt(actual, path)), valuesOf(tensorAt(expected, path)));
    }
}

/// PyTorch's old container around one pickle, with no storages.
std::string oldContainer(const std::string& pickle) {
    return "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N." + pickle + "].";
}

/// In an archive the checksums are cleared, so that the change itself is what the reader meets.
std::string replaced(const std::string& name, const std::string& from, const std::string& to) {
    std::string bytes = readFile(fixture("peers/" + name));
    for (std::size_t entry = bytes.find("PK\1\2"); entry != std::string::npos; entry = bytes.find("PK\1\2", entry + 1))
        bytes.replace(entry + 16, 4, 4, '\0');
    return bytes.replace(bytes.find(from), from.size(), to);
}

}  // namespace

class PeerFilesTest : public QObject {
    Q_OBJECT

private slots:
    void channelsLastIsReadInLogicalOrder() {
        const Snapshot model = peer("channels-last.pt");
        for (const std::string dtype : {"f32", "u8", "i64"}) {
            QCOMPARE(valueAt(*model, dtype), dtype + " 2 × 3 × 3 × 3");
            QCOMPARE(valuesOf(tensorAt(*model, dtype)), valuesOf(counting({54})));
        }
    }

    void sharedStorageIsShownAndCountedOnce() {
        const Snapshot model = peer("shared.pt");
        QCOMPARE(valuesOf(tensorAt(*model, "plain")), valuesOf(counting({32})));
        QCOMPARE(valuesOf(tensorAt(*model, "permuted")),
                 (Values{5, 9, 13, 17, 21, 25, 6, 10, 14, 18, 22, 26, 7, 11, 15, 19, 23, 27, 8, 12, 16, 20, 24, 28}));
        const Summary summary = summarise(ParamMap(*model));
        QCOMPARE(summary.totals.bytes, (32U + 4) * 4);
        QCOMPARE(summary.sharedStorage, (std::vector<Names>{{"plain", "permuted"}, {"embed", "head"}}));
        const TempFolder folder;
        for (const char* name : {"out.safetensors", "out.pt", "out.npz"}) {
            save(*model, folder / name);
            compareTensors(*open(folder / name), *model);
        }
    }

    void everyWayOfSavingGivesTheStateDict() {
        const Snapshot expected = peer("state.pt");
        QCOMPARE(pathsOf(*expected), (Names{"steps", "first.weight", "first.bias", "rest.1.weight"}));
        const TempFolder folder;
        for (const std::string name : {"state-old.pt", "state-protocol4.pt", "module.pt"})
            compareTensors(*open(folder.write(name + ".mpk", readFile(fixture("peers/" + name)))), *expected);
        const auto stated = recogniseModule(*nodeAt(peer("module.pt")->tree, "first"), Layout::PyTorch);
        QCOMPARE(stated->label(), "Linear 3 → 4"s);
        QVERIFY(!stated->guessed);
        compareTensors(*peer("script.pt"), modelOf({{"first.weight", tensorAt(*expected, "first.weight")},
                                                    {"first.bias", tensorAt(*expected, "first.bias")}}));
    }

    void aCheckpointKeepsItsKeysScalarsAndObjects() {
        const Snapshot model = peer("run.ckpt");
        QCOMPARE(pathsOf(*model), (Names{"model.fc.weight", "optimizer.state.0.exp_avg", "optimizer.state.1.exp_avg"}));
        QCOMPARE(valueAt(*model, "args"), "argparse.Namespace"s);
        QCOMPARE(nodeAt(model->tree, "hook")->kind, NodeKind::Opaque);
        const TempFolder folder;
        QCOMPARE(save(*model, folder / "out.pt"), ""s);
        for (const Snapshot& each : {model, open(folder / "out.pt")}) {
            QCOMPARE(valueAt(*each, "optimizer.betas"), "[0.9, 0.999]"s);
            QCOMPARE(valueAt(*each, "args.lr"), "0.1"s);
            QCOMPARE(valueAt(*each, "best"), "0.25"s);
            QCOMPARE(valueAt(*each, "seed"), "18446744073709551615"s);
        }
    }

    void quantisedTensorsGiveValuesAndCodes() {
        const Tensor tensor = tensorAt(*peer("quantised.pt"), "w");
        QCOMPARE(tensor.typeName(), "qint8");
        QCOMPARE(valuesOf(tensor), (Values{0, 1, 2, 3, 4, 5}));
        QCOMPARE(valuesOf(*tensor.encoding()->codes), (Values{3, 5, 7, 9, 11, 13}));
    }

    void recognisesPyTorchLayers() {
        const Snapshot model = peer("layers.pt");
        const std::pair<const char*, std::string> cases[] = {
            {"linear", "Linear 3 → 2"},
            {"embedding", "Embedding 20 × 2"},
            {"conv", "Conv2d 1 → 2, kernel 3 × 3"},
            {"up", "ConvTranspose1d 2 → 3, kernel 2"},
            {"batch", "BatchNorm 2"},
            {"layer", "LayerNorm 2"},
            {"rms", "RMSNorm 2"},
            {"lstm", "LSTM 3 → 2, 2 layers, bidirectional"},
            {"gru", "GRUCell 3 → 2"},
            {"encoder", "TransformerEncoder 1 layer of 2, feed-forward 4"},
            {"encoder.layers.0.self_attn", "MultiheadAttention 2"},
        };
        for (const auto& [path, label] : cases)
            QCOMPARE(recogniseModule(*nodeAt(model->tree, path), model->layout).value_or(ModuleType()).label(), label);
        QVERIFY(!recogniseModule(*model->tree, model->layout));
    }

    void numpyInEitherOrderAndEndianness() {
        for (const char* name : {"stored.npz", "deflated.npz"}) {
            for (const char* array : {"c", "fortran", "big"}) {
                const Tensor tensor = tensorAt(*peer(name), array);
                QCOMPARE(tensor.shape(), (Shape{2, 3, 4}));
                QCOMPARE(valuesOf(tensor), valuesOf(counting({24})));
            }
        }
        QCOMPARE(valueAt(*peer("deflated.npz"), "words"), "string 2"s);
    }

    void oneTensorGoesToCsvOrNpy() {
        const TempFolder folder;
        const auto written = [&](const Tensor& tensor, const char* name) {
            Progress progress;
            exportTensor("t", tensor, folder / name, Replace::Yes, progress);
            return readFile(folder / name);
        };
        QCOMPARE(written(tensorOf(DType::F32, {2, 2}, {0.001, -1, 2, 3}), "t.csv"), "0.001,-1\n2,3\n"s);
        QCOMPARE(written(tensorOf(DType::Bool, {2}, {0, 1}), "t.CSV"), "0\n1\n"s);
        QCOMPARE(written(tensorAt(*peer("not-finite.npy"), "tensor"), "t.npy"),
                 readFile(fixture("peers/not-finite.npy")));
    }

    void ggufBlocksAreDequantisedAsByTheReference() {
        const Snapshot model = peer("blocks.gguf");
        for (const std::string type :
             {"q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"}) {
            const Tensor stored = tensorAt(*model, type + ".stored");
            const Tensor expected = tensorAt(*model, type + ".expected");
            QCOMPARE(valueAt(*model, type + ".stored"), type + " 2 × 256");
            QCOMPARE(valuesOf(stored), valuesOf(expected));
            QCOMPARE(stored.elementText(301), expected.elementText(301));
        }
        QCOMPARE(valueAt(*model, "iq2_xxs.stored"), "iq2_xxs 2 × 256"s);
        QVERIFY(tensorAt(*model, "iq2_xxs.stored").hasValues());
        QCOMPARE(formatValue(*ember::findChild(model->metadata, "tokens")), "[a, b]"s);
    }

    void rejectsDamage() {
        std::string doubling = "]";
        for (int level = 0; level < 60; ++level)
            doubling += "2\x86";  // a pair of what came before
        const std::pair<std::string, const char*> cases[] = {
            {oldContainer(doubling + "."), "tree entries"},
            {oldContainer("N" + std::string(100'000, '\x85') + "."), "levels of nesting"},
            {oldContainer("h\x05."), "recalls value 5"},
            {oldContainer("a."), "empty stack"},
            {oldContainer("\xff."), "opcode 0xff"},
            {replaced("shared.pt", "QK\x05", "QK\x09"), "tensor 'permuted': a view of shape 4 × 2 × 3"},
            {replaced("state.pt", "FloatStorage", "FancyStorage"), "'torch.FancyStorage' is not known"},
            {replaced("not-finite.npy", "(4,)", "(5,)"), "the array needs 20 bytes"},
            {replaced("not-finite.npy", "(4,), ", "(-4,),"), "'-4' is not the size"},
            {replaced("stored.npz", "False", "Maybe"), "within 'c.npy': the header lacks"},
            {replaced("blocks.gguf", "GGUF\x03", "GGUF\x09"), "version 9 of GGUF"},
            {"GGUF\x03\0\0\0"s + std::string(16, '\x7f'), "tensors"},
            {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
            {"\n<!DOCTYPE html><html>", "HTML page"},
            {"", "empty"},
        };
        for (const auto& [bytes, message] : cases)
            QVERIFY_CONTAINS(errorOfReading(bytes, "model.pt").message(), message);
    }

    void callsCutFilesCut() {
        for (const std::string name : {"state.pt", "state-old.pt", "deflated.npz", "not-finite.npy", "blocks.gguf"}) {
            const std::string whole = readFile(fixture("peers/" + name));
            for (std::size_t length = 48; length < whole.size(); length += 1 + length / 50) {
                const Error error = errorOfReading(whole.substr(0, length), name);
                QVERIFY2(error.code == ErrorCode::Truncated, error.message().c_str());
            }
        }
    }

    void survivesRandomDamage() {
        std::mt19937 random(1);
        for (const fs::directory_entry& file : fs::directory_iterator(fixture("peers"))) {
            const std::string whole = readFile(file.path());
            for (int round = 0; round < 200; ++round) {
                std::string bytes = whole;
                bytes[random() % std::min<std::size_t>(bytes.size(), 2000)] = static_cast<char>(random());
                const Result<> outcome = attempt([&] {
                    const Snapshot model = openBytes(Bytes::copyOf(asBytes(bytes)), file.path());
                    for (const Child& entry : tensorsOf(model->tree)) {
                        if (entry.node->tensor->elementCount() < 10'000)
                            valuesOf(*entry.node->tensor);
                    }
                });
                if (!outcome)
                    QVERIFY2(outcome.error().code != ErrorCode::Internal, outcome.error().message().c_str());
            }
        }
    }
};

QTEST_APPLESS_MAIN(PeerFilesTest)
#include "peer_files_test.moc"
