#include "core/formats/torch_pickle/rebuild.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/tensor/stored_tensors.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace ember::pytorch {
namespace {

using pickle::Object;
using Type = Object::Type;

const Object& argument(const pickle::Items& arguments, std::size_t index) {
    if (index >= arguments.size())
        failDamaged("a tensor's description is incomplete");
    return *arguments[index];
}

std::uint64_t sizeFrom(const Object& object) {
    if (object.type != Type::Int || object.integer < 0)
        failDamaged("a tensor's size, stride or offset is not an integer of zero or more");
    return object.integer;
}

StorageId requireStorage(const Object& object) {
    auto storage = storageIdOf(object);
    if (!storage)
        failDamaged("a tensor has no storage");
    return std::move(*storage);
}

/// (code - zero point) × scale, with one pair for each index along an axis.
class AffineSource final : public ElementSource {
public:
    AffineSource(Tensor codes, std::vector<float> scales, std::vector<float> zeroPoints, std::uint64_t run)
        : m_codes(std::move(codes)), m_scales(std::move(scales)), m_zeroPoints(std::move(zeroPoints)), m_run(run) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::span values(reinterpret_cast<float*>(scratch.take(count * sizeof(float)).data()), count);
        m_codes.readValues(first, values, scratch.inner());
        for (std::uint64_t index = 0; index < count;) {
            const std::uint64_t channel = (first + index) / m_run % m_scales.size();
            const std::uint64_t end = std::min(count, index + m_run - (first + index) % m_run);
            for (; index < end; ++index)
                values[index] = (values[index] - m_zeroPoints[channel]) * m_scales[channel];
        }
        return std::as_bytes(values);
    }
    void verifyUnchanged() const override { m_codes.verifyUnchanged(); }

private:
    Tensor m_codes;
    std::vector<float> m_scales;
    std::vector<float> m_zeroPoints;
    std::uint64_t m_run;  ///< Consecutive elements of one channel.
};

float numberFrom(const Object& object) {
    return object.type == Type::Float ? static_cast<float>(object.real) : static_cast<float>(object.integer);
}

/// The elements of a view with PyTorch's neg bit, such as `z.conj().imag`.
class NegatedSource final : public ElementSource {
public:
    explicit NegatedSource(Tensor stored) : m_stored(std::move(stored)) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::size_t size = sizeOf(m_stored.dtype());
        const bool isFloat = m_stored.kind() == Kind::Float;
        const ByteSpan stored = m_stored.read(first, count, scratch.inner());
        const std::span<std::byte> room = scratch.take(stored.size());
        for (std::size_t at = 0; at < room.size(); at += size) {
            std::uint64_t bits = 0;
            std::memcpy(&bits, &stored[at], size);
            bits = isFloat ? bits ^ std::uint64_t{1} << (8 * size - 1) : -bits;
            std::memcpy(&room[at], &bits, size);
        }
        return room;
    }
    void verifyUnchanged() const override { m_stored.verifyUnchanged(); }

private:
    Tensor m_stored;
};

bool hasBit(const pickle::Items& arguments, std::string_view name) {
    const Object* bit = arguments.back()->find(name);
    return bit != nullptr && bit->integer != 0;
}

}  // namespace

std::string_view shortName(std::string_view function) {
    return function.substr(function.rfind('.') + 1);
}

bool makesParameter(std::string_view name) {
    return name.starts_with("_rebuild_parameter") || name == "Parameter";
}

bool makesSubclass(std::string_view name) {
    return name == "_rebuild_from_type" || name == "_rebuild_from_type_v2";
}

Shape sizesFrom(const Object& object) {
    const bool isWrapped = object.callee() == "torch.Size";
    const Object& list = isWrapped ? argument(object.arguments->items, 0) : object;
    if (list.type != Type::Tuple && list.type != Type::List)
        failDamaged("a tensor's shape or strides are not a tuple");
    limits::rank.check(list.items.size());
    Shape sizes(list.items.size());
    std::ranges::transform(list.items, sizes.begin(), [](const Object* item) { return sizeFrom(*item); });
    return sizes;
}

std::string descriptorOf(const Object& dtype) {
    if (dtype.callee() != "numpy.dtype" || dtype.state == nullptr)
        return "O";
    return fmt::format("{}{}", argument(dtype.state->items, 1).text, argument(dtype.arguments->items, 0).text);
}

std::optional<StorageId> storageIdOf(const Object& object) {
    if (object.type != Type::Persistent)
        return std::nullopt;
    const pickle::Items& id = object.arguments->items;
    if (id.empty() || id.front()->text != "storage")
        return std::nullopt;
    const Object& key = argument(id, 2);
    StorageId storage{key.type == Type::Int ? std::to_string(key.integer) : std::string(key.text),
                      typeOfStorage(id[1]->text)};
    if (storage.type == nullptr)
        fail(ErrorCode::Unsupported, fmt::format("the storage type '{}' is not known", id[1]->text),
             "Save the tensors in one of PyTorch's usual dtypes.");
    if (id.size() > 5 && id[5]->type == Type::Tuple)
        storage.offset = sizeFrom(argument(id[5]->items, 1));
    return storage;
}

std::optional<Tensor> TensorRebuilder::tensorOf(const Object& object, std::size_t depth) {
    constexpr Limit parts{"parts of one tensor", 256};
    parts.check(m_parts = depth == 0 ? 1 : m_parts + 1);
    if (const auto storage = storageIdOf(object)) {
        m_used.push_back(storage->key);
        return whole(*storage, *storage->type);
    }
    if (!object.callee().starts_with("torch."))
        return numpyArrayOf(object, m_storages.pickle);
    return rebuild(object.callee(), object.arguments->items, depth);
}

std::optional<Tensor> TensorRebuilder::rebuild(std::string_view function, const Arguments& arguments,
                                               std::size_t depth) {
    limits::nesting.check(depth);
    const std::string_view name = shortName(function);
    if (name == "_rebuild_tensor" || name == "_rebuild_tensor_v2")
        return view(arguments);
    if (name == "_rebuild_tensor_v3")
        return view(arguments, &argument(arguments, 6));
    if (name == "_rebuild_qtensor")
        return quantised(arguments, depth);
    if (name == "_rebuild_sparse_tensor" || name == "_rebuild_sparse_csr_tensor")
        return sparse(arguments, depth);
    if (makesSubclass(name))
        return rebuild(argument(arguments, 0).text, argument(arguments, 2).items, depth + 1);
    if (name == "_rebuild_meta_tensor_no_storage") {
        const TorchType* type = typeNamed(argument(arguments, 0).text);
        return undecodedTensor(std::string(type != nullptr && type->dtype ? nameOf(*type->dtype) : "meta"),
                               "saved from the meta device, so values are not available",
                               sizesFrom(argument(arguments, 1)), {});
    }
    const bool wrapsTensor = makesParameter(name) || name.starts_with("_rebuild_device_tensor_from");
    return wrapsTensor && !arguments.empty() ? tensorOf(*arguments.front(), depth + 1) : std::nullopt;
}

Bytes TensorRebuilder::bytesOf(const StorageId& storage) const {
    const auto found = m_storages.byKey.find(storage.key);
    if (found == m_storages.byKey.end())
        failDamaged(fmt::format("the storage '{}' is missing", storage.key));
    const Bytes& all = found->second;
    if (storage.offset > all.size() / storage.type->size)
        failDamaged(fmt::format("a view starts beyond the storage '{}'", storage.key));
    return all.slice(storage.offset * storage.type->size, all.size() - storage.offset * storage.type->size);
}

Tensor TensorRebuilder::whole(const StorageId& storage, const TorchType& type) const {
    const Bytes all = bytesOf(storage);
    const Shape shape{all.size() / type.size};
    const Bytes bytes = all.slice(0, shape.front() * type.size);
    if (!type.dtype)
        return undecodedTensor(std::string(type.name), "values of this type are not available", shape, bytes);
    return m_storages.bigEndian ? bigEndianTensor(*type.dtype, shape, bytes) : Tensor(*type.dtype, shape, bytes);
}

Tensor TensorRebuilder::view(const Arguments& arguments, const Object* dtype) {
    const StorageId storage = requireStorage(argument(arguments, 0));
    const std::uint64_t offset = sizeFrom(argument(arguments, 1));
    const Shape shape = sizesFrom(argument(arguments, 2));
    const Shape strides = sizesFrom(argument(arguments, 3));
    const TorchType* type = dtype != nullptr ? typeNamed(dtype->text) : storage.type;
    const bool isNegated = hasBit(arguments, "neg");
    m_used.push_back(storage.key);
    if (type == nullptr || !type->dtype) {
        // The stored bytes are all that can be compared, so the name has to tell what they mean.
        return undecodedTensor(fmt::format("{}{}{}", isNegated ? "negated " : "",
                                           hasBit(arguments, "conj") ? "conjugated " : "",
                                           type != nullptr ? type->name : shortName(dtype->text)),
                               "values of this type are not available", shape, bytesOf(storage));
    }

    const std::string key = fmt::format("{} {} {} {} {} {} {}", type->name, isNegated, storage.offset, offset,
                                        formatIndex(shape), formatIndex(strides), storage.key);
    if (const auto known = m_views.find(key); known != m_views.end())
        return known->second;
    const Tensor stored = strided(whole(storage, *type), shape, strides, offset);
    return m_views[key] = isNegated ? Tensor(stored.dtype(), shape, std::make_shared<NegatedSource>(stored)) : stored;
}

Tensor TensorRebuilder::quantised(const Arguments& arguments, std::size_t depth) {
    Tensor codes = view(arguments);
    const Arguments& scheme = argument(arguments, 4).items;
    const bool perChannel = scheme.size() > 3;
    if (!codes.hasValues()) {
        for (const Object* part : scheme)
            tensorOf(*part, depth + 1);  // its scales belong to it all the same
        return codes;
    }
    const std::size_t axis = perChannel ? sizeFrom(*scheme[3]) : 0;
    if (perChannel && axis >= codes.rank())
        failDamaged("a tensor is quantised along an axis that it does not have");
    const auto numbersFrom = [&](const Object& object) {
        if (!perChannel)
            return std::vector{numberFrom(object)};
        const auto tensor = tensorOf(object, depth + 1);
        if ((tensor ? tensor->elementCount() : object.items.size()) != codes.shape()[axis] ||
            (tensor && tensor->hasValues() && tensor->source()->storage().size() < tensor->byteSize()))
            failDamaged("a quantised tensor does not have one scale and zero point for each channel");
        std::vector<float> numbers(codes.shape()[axis]);
        if (Scratch scratch; tensor) {
            tensor->readValues(0, numbers, scratch);
            tensor->verifyUnchanged();
        } else {
            std::ranges::transform(object.items, numbers.begin(), [](const Object* item) { return numberFrom(*item); });
        }
        return numbers;
    };

    auto encoding = std::make_shared<Encoding>();
    encoding->name = requireStorage(*arguments.front()).type->name;
    encoding->description = perChannel ? fmt::format("affine, per channel along axis {}", axis) : "affine, per tensor";
    encoding->stored = codes.source()->storage();
    encoding->codes = std::make_shared<Tensor>(codes);
    const std::uint64_t run = perChannel ? rowMajorStrides(codes.shape())[axis] : codes.elementCount();
    return {
        DType::F32, codes.shape(),
        std::make_shared<AffineSource>(codes, numbersFrom(argument(scheme, 1)), numbersFrom(argument(scheme, 2)), run),
        std::move(encoding)};
}

std::optional<Tensor> TensorRebuilder::sparse(const Arguments& arguments, std::size_t depth) {
    const Object& layout = argument(arguments, 0);
    const std::string_view name =
        shortName((layout.firstArgument() != nullptr ? *layout.firstArgument() : layout).text);
    const Arguments& data = argument(arguments, 1).items;
    const std::size_t count = name == "sparse_coo" ? 2 : 3;
    std::vector<Tensor> parts;
    while (parts.size() < count) {
        const auto part = tensorOf(argument(data, parts.size()), depth + 1);
        if (!part || !name.starts_with("sparse_"))
            return std::nullopt;
        parts.push_back(*part);
    }
    return sparseTensor(std::string(name), sizesFrom(argument(data, count)), std::move(parts));
}

std::optional<Bytes> binaryOf(const Object& object) {
    if (object.type == Type::Binary || object.type == Type::Text)
        return Bytes::copyOf(asBytes(object.text));
    if (object.callee().ends_with(".bytes") && object.arguments->items.empty())
        return Bytes();
    if (object.callee() != "_codecs.encode" || object.arguments->items.size() != 2 ||
        object.arguments->items[1]->text != "latin1")
        return std::nullopt;
    std::vector<std::byte> bytes;
    for (const std::byte unit : asBytes(object.arguments->items[0]->text)) {
        if ((unit >> 6) == std::byte{2} && !bytes.empty())
            bytes.back() = bytes.back() << 6 | (unit & std::byte{0x3f});  // the second byte of a letter in UTF-8
        else
            bytes.push_back(unit);
    }
    return Bytes::owning(std::move(bytes));
}

}  // namespace ember::pytorch
