#include "core/formats/torch_pickle/plain_pickle.h"

#include "core/base/compression.h"
#include "core/base/error_place.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/platform/spill.h"
#include "core/base/text.h"
#include "core/formats/archive/members.h"
#include "core/formats/registry.h"
#include "core/formats/torch_pickle/numpy_objects.h"
#include "core/formats/torch_pickle/object_tree.h"
#include "core/model/flat_models.h"

#include <fmt/format.h>
#include <libdeflate.h>

#include <algorithm>

namespace ember {
namespace pytorch {
namespace {

using pickle::Object;
using Type = Object::Type;

constexpr std::size_t zlibHeaderSize = 2;

/// Puts a storage's id in place of the call that loads it, as an archive's pickle has it.
void adoptStorage(Object& call, pickle::ObjectPool& pool, Storages& storages, Progress& progress) {
    const std::optional<Bytes> container = binaryIn(*call.firstArgument(), storages.pickle);
    if (!container)
        failDamaged("a tensor's storage is not given as bytes");
    ByteReader reader(*container);
    pickle::Unpickler unpickler(progress);
    for (int preamble = 0; preamble < 3; ++preamble)
        unpickler.load(reader);
    const std::optional<StorageId> id = storageIdOf(unpickler.load(reader));
    const Storages inner = readOldStorages(reader, unpickler);
    if (!id || id->offset != 0 || !inner.byKey.contains(id->key))
        failDamaged("a tensor's storage is missing");
    const std::string key = std::to_string(storages.byKey.size());
    storages.byKey[key] = inner.byKey.at(id->key);
    call = {.type = Type::Persistent,
            .arguments = pool.tuple(
                {pool.text("storage"), pool.global("torch." + std::string(id->type->storage)), pool.text(key)})};
}

std::uint64_t lengthOfBinary(const Object& binary) {
    return (binary.firstArgument() != nullptr ? *binary.firstArgument() : binary).text.size();
}

class PickleFormat final : public Format {
public:
    FormatInfo info() const override {
        return {.id = "pickle", .title = "Python pickle", .extensions = {"pkl", "pickle", "joblib"}};
    }

    Confidence probe(ByteSpan head) const override {
        const bool isPickle = announcesPickle(head) || isUnannouncedPickle(head) || isCompressedPickle(head);
        return isPickle ? Confidence::Likely : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        const bool isCompressed = isCompressedPickle(headOf(request.bytes.span()));
        ByteReader reader(isCompressed ? uncompressedPickle(request.bytes, progress) : request.bytes);
        Model model = atPlace(isCompressed ? "counted after decompression" : "",
                              [&] { return readPlainPickle(reader, progress); });
        if (!reader.atEnd())
            model.omissions.push_back(
                harmThat(fmt::format("The pickle is followed by {} more, as when several objects are saved to one "
                                     "file. Only the first is read.",
                                     counted(reader.remaining(), "byte")),
                         "Save each to a file of its own."));
        return model;
    }
};

}  // namespace

bool announcesPickle(ByteSpan head) {
    const std::string_view start = asText(head);
    return start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5 &&
           std::string_view("}]()cNXUTBCJKMG\x88\x89\x8a\x8c\x8e\x8f\x95\x96").find(start[2]) != std::string_view::npos;
}

bool isUnannouncedPickle(ByteSpan head) {
    std::string_view start = asText(head).substr(0, 256);
    if (start.starts_with("}q") || start.starts_with("]q"))
        return start.size() > 3 && (start[2] == 0 || start[2] == 1);
    start.remove_prefix(std::min(start.find_first_not_of('('), start.size()));
    const std::vector<std::string_view> lines = split(start, '\n');
    const auto isName = [](std::string_view line) {
        return !line.empty() &&
               std::ranges::all_of(line, [](char letter) { return isWordCharacter(letter) || letter == '.'; });
    };
    if (lines.size() < 3 || !isName(lines[0]))
        return false;
    if (isOneOf(lines[0], {"dp0", "dp1", "lp0", "lp1"}))
        return true;
    // An import, and then a step that may follow one.
    const std::string_view next = lines[2];
    return start[0] == 'c' && isName(lines[1]) &&
           (next.starts_with('(') || next.starts_with(')') || next == "p0" || next == "p1" ||
            (next.size() > 1 && next[0] == 'q' && (next[1] == 0 || next[1] == 1)));
}

bool isCompressedPickle(ByteSpan head) {
    const std::string_view start = asText(head);
    return start.size() > zlibHeaderSize && start[0] == 'x' &&
           std::string_view("\x01\x5e\x9c\xda").find(start[1]) != std::string_view::npos &&
           announcesPickle(inflatedHead(head.subspan(zlibHeaderSize), Deflate::Raw).span());
}

Bytes uncompressedPickle(const Bytes& file, Progress& progress) {
    progress.begin("Decompressing", file.size());
    Spill spill;
    const std::uint64_t after = inflateTo(spill, file.span().subspan(zlibHeaderSize), Deflate::Raw, progress);
    Bytes content = spill.finish();
    ByteReader trailer(file, file.size() - after);
    if (trailer.big<std::uint32_t>("the checksum") != libdeflate_adler32(1, content.data(), content.size()) ||
        !trailer.atEnd())
        failCorrupt(file.size() - after, "the compressed pickle does not end in its checksum");
    return content;
}

Storages readOldStorages(ByteReader& reader, pickle::Unpickler& unpickler) {
    std::map<std::string, const TorchType*> types;
    for (const Object& object : unpickler.objects()) {
        if (const auto storage = storageIdOf(object))
            types.emplace(storage->key, storage->type);
    }
    const Object& keys = unpickler.load(reader);
    Storages storages;
    const SparseAccess sparse(reader.bytes().span());
    for (const Object* key : keys.items) {
        const std::string what = fmt::format("the storage '{}'", key->text);
        const auto type = types.find(std::string(key->text));
        const auto elements = reader.little<std::uint64_t>(what);
        if (type == types.end() || storages.byKey.contains(type->first))
            failCorrupt(reader.position() - sizeof elements, what + " belongs to no tensor");
        storages.byKey[type->first] = reader.share(elementCount({elements}) * type->second->size, what);
    }
    return storages;
}

Model readPlainPickle(ByteReader& reader, Progress& progress) {
    pickle::Unpickler unpickler(progress);
    expectJoblibArrays(unpickler);
    const Object& root = unpickler.load(reader);
    pickle::ObjectPool pool = unpickler.takePool();
    Storages storages{.pickle = reader.bytes()};

    // A pickle can name the same bytes any number of times, and each use may make a copy.
    const Limit arrays{"bytes in the arrays of a pickle of this size", 2 * reader.bytes().size() + (16 << 20)};
    std::uint64_t used = 0;
    // Backwards, since the elements of an array of objects come after it, and it may turn into a copy of one.
    for (std::size_t index = pool.all().size(); index-- > 0;) {
        progress.checkCancelled();
        Object& object = pool.all()[index];
        if (object.callee() == storageLoader && object.firstArgument() != nullptr) {
            arrays.check(used += lengthOfBinary(*object.firstArgument()));
            atPlace("counted within a tensor's storage", [&] { adoptStorage(object, pool, storages, progress); });
        } else if (const std::optional<PickledArray> array = pickledArrayOf(object)) {
            arrays.check(used += lengthOfBinary(*array->data) + array->data->items.size());
            spellOutArray(object, pool);
        }
    }
    const bool isOfTorch = !storages.byKey.empty();
    TensorRebuilder tensors(std::move(storages));
    Model model = modelFromObject(root, tensors, progress);
    if (!isOfTorch)
        guessModelLayout(model);
    return model;
}

}  // namespace pytorch

std::unique_ptr<const Format> pickleFormat() {
    return std::make_unique<pytorch::PickleFormat>();
}

}  // namespace ember
