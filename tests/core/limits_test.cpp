// Each limit of docs/limits.md that a small file can cross. `./dev bench limits` has the large ones, with their time
// and memory.

#include "core/base/compression.h"
#include "core/base/platform/spill.h"
#include "core/base/text.h"
#include "core/model/tree.h"
#include "tests/support/support.h"

#include <fmt/format.h>

using namespace ember;
using namespace ember::test;
using namespace std::string_literals;

namespace {

template <typename T>
std::string little(T value) {
    return std::string(asText(std::as_bytes(std::span(&value, 1))));
}

std::string repeated(const std::string& part, std::size_t times) {
    return join(std::vector(times, part), "");
}

std::string safetensors(const std::string& header) {
    return little<std::uint64_t>(header.size()) + header;
}

std::string safetensorsOf(const std::string& name, const std::string& shape) {
    return safetensors(fmt::format(R"({{"{}":{{"dtype":"U8","shape":[{}],"data_offsets":[0,0]}}}})", name, shape));
}

std::string burnpack(const std::string& index) {
    return "NRUB\1\0"s + little<std::uint32_t>(index.size()) + index;
}

std::string npy(const std::string& shape) {
    const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (" + shape + ")}";
    return "\x93NUMPY\1\0"s + little<std::uint16_t>(header.size()) + header;
}

std::string gguf(std::uint64_t tensors, std::uint64_t keys) {
    return "GGUF" + little<std::uint32_t>(3) + little(tensors) + little(keys);
}

/// A file of torch.save's old container around one pickle.
std::string pickle(const std::string& body) {
    return "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N." + body + ".].";
}

/// A protobuf field of bytes.
std::string field(int number, const std::string& payload) {
    std::string bytes(1, static_cast<char>(number << 3 | 2));
    std::size_t size = payload.size();
    for (; size >= 0x80; size >>= 7)
        bytes += static_cast<char>(size | 0x80);
    return bytes + static_cast<char>(size) + payload;
}

std::string nestedOnnx(int depth) {
    std::string graph;
    while (depth-- > 0)
        graph = field(1, field(4, "If") + field(5, field(1, "then_branch") + field(6, graph)));
    return "\x08\x08" + field(7, graph) + field(8, "\x10\x11");
}

/// An archive of one deflated entry, which claims this size.
std::string zipDeclaring(std::uint64_t size) {
    const std::string name = "a.npy";
    const std::string local = "PK\3\4" + std::string(22, '\0') + little<std::uint32_t>(name.size()) + name;
    const std::string entry = "PK\1\2" + std::string(6, '\0') + little<std::uint16_t>(8) + std::string(12, '\0') +
                              little(UINT32_MAX) + little<std::uint16_t>(name.size()) + little<std::uint16_t>(12) +
                              std::string(14, '\0') + name + "\1\0\x08\0"s + little(size);
    return local + entry + "PK\5\6" + std::string(4, '\0') + "\1\0\1\0"s + little<std::uint32_t>(entry.size()) +
           little<std::uint32_t>(local.size()) + "\0\0"s;
}

}  // namespace

class LimitsTest : public QObject {
    Q_OBJECT

private slots:
    void areNamedWhenCrossed_data() {
        QTest::addColumn<QByteArray>("bytes");
        QTest::addColumn<QString>("what");
        const auto row = [](const char* name, const std::string& bytes, const char* what) {
            QTest::newRow(name) << QByteArray::fromStdString(bytes) << what;
        };
        const std::string record = "\x82\xa4item";
        const std::string json = R"({"metadata":{"float":"f32"},"item":)";
        const std::string huge = "\xff\xff\xff\xff";

        row("header.safetensors", little<std::uint64_t>(1ULL << 30) + "{", "bytes of header");
        row("header.bpk", "NRUB\1\0"s + huge, "bytes of header");
        row("header.npy", "\x93NUMPY\2\0"s + huge, "bytes of header");
        row("header.gguf", gguf(0, 1) + little<std::uint64_t>(1ULL << 30), "bytes of header");

        row("nesting.mpk", record + repeated("\x91", 200), "levels of nesting");
        row("nesting.json", json + repeated("[", 200), "levels of nesting");
        row("nesting.bpk", burnpack(repeated("\x81", 200)), "levels of nesting");
        row("nesting.safetensors", safetensors("{\"a\":" + repeated("[", 200)), "levels of nesting");
        row("dots.safetensors", safetensorsOf(repeated("a.", 200) + "a", "0"), "levels of nesting");
        row("nesting.pt", pickle("N" + repeated("\x85", 200)), "levels of nesting");
        row("nesting.onnx", nestedOnnx(200), "levels of nesting");
        row("nesting.gguf",
            gguf(0, 1) + little<std::uint64_t>(0) + little<std::uint32_t>(9) +
                repeated(little<std::uint32_t>(9) + little<std::uint64_t>(1), 200),
            "levels of nesting");

        row("rank.safetensors", safetensorsOf("a", repeated("1,", 32) + "0"), "tensor axes");
        row("rank.npy", npy(repeated("1,", 33)), "tensor axes");
        row("rank.gguf", gguf(1, 0) + little<std::uint64_t>(0) + huge, "tensor axes");
        row("rank.pb", repeated("\x08\1", 33) + "\x10\1", "tensor axes");
        row("elements.safetensors", safetensorsOf("a", "4294967296,4294967296"), "elements in a tensor");
        row("elements.npy", npy("16777216,16777217"), "elements in a tensor");

        row("tensors.gguf", gguf(1'000'001, 0), "tensors");
        row("entries.gguf", gguf(0, 8'000'001), "tree entries");
        row("list.mpk", record + "\xdd" + huge, "tree entries");
        row("map.mpk", record + "\xdf" + huge, "tree entries");
        row("map.bpk", burnpack("\xba" + huge), "tree entries");
        // Each level holds the one below twice, so forty of them stand for 2^40 entries.
        row("doubling.pt", pickle("Nq\0"s + repeated("h\0\x86q\0"s, 40)), "tree entries");

        const std::string longName(1 << 20, 'n');
        row("paths.json", json + "{\"" + longName + "\":[" + repeated("0,", 2000), "bytes in the paths");
        row("paths.pt",
            pickle("}X" + little<std::uint32_t>(longName.size()) + longName + "(" + repeated("N", 2000) + "ls"),
            "bytes in the paths");
        row("size.npz", zipDeclaring(65ULL << 30), "bytes after decompression");
    }
    void areNamedWhenCrossed() {
        QFETCH(QByteArray, bytes);
        QFETCH(QString, what);
        const Error error = errorOfReading(bytes.toStdString(), QTest::currentDataTag());
        QVERIFY_CONTAINS(error.cause, what.toStdString());
        QCOMPARE(error.code, ErrorCode::LimitExceeded);
    }

    void aStreamStopsWhereItCrosses() {
        Spill compressed;
        GzipOutput gzip(compressed);
        gzip.write(std::string(8 << 20, '\0'));
        gzip.finish();
        Spill restored;
        Progress progress;
        const Bytes stream = compressed.finish();
        const Result<> outcome = attempt(
            [&] { inflateTo(restored, stream.span(), Deflate::Gzip, progress, UINT64_MAX, {"bytes", 1 << 20}); });
        QCOMPARE(outcome.error().code, ErrorCode::LimitExceeded);
        QVERIFY(restored.size() < 2 << 20);
    }

    void tensorsAreCountedInAnyFormat() {
        const auto times = [](std::size_t count, const NodePtr& node) {
            return listNode(NodeKind::Vec, std::vector(count, node));
        };
        const NodePtr thousand = times(1000, paramNode(counting({1})));
        QVERIFY(attempt([&] { checkLimits(*times(1000, thousand)); }));
        QVERIFY_CONTAINS(attempt([&] { checkLimits(*times(1001, thousand)); }).error().cause, "1000001 tensors");
    }
};

QTEST_GUILESS_MAIN(LimitsTest)
#include "limits_test.moc"
