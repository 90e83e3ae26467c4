#include "core/formats/torch_pickle/numpy_objects.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/numpy/npy.h"
#include "core/formats/torch_pickle/code_points.h"
#include "core/tensor/views.h"

#include <algorithm>

namespace ember::pytorch {
namespace {

using pickle::Object;
using pickle::ObjectPool;
using Type = Object::Type;

/// The places in the state of a dtype.
enum DtypeState : std::uint8_t { Fields = 4, ItemSize = 5, Flags = 7 };

const Object* stateOf(const Object& dtype, DtypeState part) {
    return dtype.state != nullptr && part < dtype.state->items.size() ? dtype.state->items[part] : nullptr;
}

char kindOfDtype(const Object& dtype) {
    const Object* code = dtype.firstArgument();
    return code != nullptr && !code->text.empty() ? code->text.front() : '?';
}

std::uint64_t itemSizeOf(const Object& dtype) {
    constexpr Limit itemSize{"bytes in an element of a NumPy array", INT16_MAX};
    const Object* stated = stateOf(dtype, ItemSize);
    const std::optional<std::uint64_t> size =
        stated != nullptr && stated->integer >= 0
            ? std::optional<std::uint64_t>(stated->integer)
            : parseIndex(kindOfDtype(dtype) != '?' ? digitsAtEnd(dtype.firstArgument()->text) : "");
    if (!size)
        failDamaged("an array's type has no size");
    itemSize.check(*size);
    return *size;
}

Object arrayObject(ObjectPool& pool, std::string_view elements, const Object& dtype, const Shape& shape,
                   bool fortranOrder) {
    pickle::Items sizes;
    for (const std::uint64_t size : shape)
        sizes.push_back(pool.unsignedInteger(size));
    return *pool.call("numpy._frombuffer", {pool.make({.type = Type::Binary, .text = elements}), &dtype,
                                            pool.tuple(std::move(sizes)), pool.text(fortranOrder ? "F" : "C")});
}

/// Nothing unless each field is a plain number.
std::optional<Object> fieldsOf(const PickledArray& array, std::string_view records, ObjectPool& pool) {
    const Object* fields = stateOf(*array.dtype, Fields);
    const std::uint64_t recordSize = itemSizeOf(*array.dtype);
    if (fields == nullptr || fields->entries.empty() || records.size() != elementCount(array.shape) * recordSize)
        return std::nullopt;
    Object dict{.type = Type::Dict};
    std::uint64_t room = recordSize;
    for (const auto& [name, field] : fields->entries) {
        if (field->items.size() < 2)
            return std::nullopt;
        const Tensor sample = numpy::arrayOf(descriptorOf(*field->items[0]), {0}, false, {});
        const std::uint64_t size = sizeOf(sample.dtype());
        const auto offset = static_cast<std::uint64_t>(field->items[1]->integer);
        if (!sample.hasValues() || size > room || offset > recordSize - size)
            return std::nullopt;
        room -= size;
        std::string column;
        for (std::uint64_t at = offset; at < records.size(); at += recordSize)
            column += records.substr(at, size);
        dict.entries.emplace_back(name, pool.make(arrayObject(pool, pool.keep(std::move(column)), *field->items[0],
                                                              array.shape, array.fortranOrder)));
    }
    return dict;
}

/// From little-endian UTF-32 that is padded with zeros.
std::string textOfUnits(std::string_view units) {
    std::string text;
    for (std::size_t at = 0; at + 4 <= units.size(); at += 4)
        text += pickle::utf8Of(load<std::uint32_t>(asBytes(units).data() + at));
    return text.erase(text.find_last_not_of('\0') + 1);
}

std::optional<Object> textsOf(const PickledArray& array, std::string_view units, ObjectPool& pool) {
    const std::uint64_t size = itemSizeOf(*array.dtype);
    if (size == 0 || descriptorOf(*array.dtype).starts_with('>') || units.size() != elementCount(array.shape) * size)
        return std::nullopt;
    limits::treeNodes.check(pool.all().size() + units.size() / size);
    Object list{.type = Type::List};
    for (std::uint64_t at = 0; at < units.size(); at += size)
        list.items.push_back(pool.make({.type = Type::Text, .text = pool.keep(textOfUnits(units.substr(at, size)))}));
    return list;
}

const Object& fieldOf(const Object& wrapper, std::string_view name) {
    const Object* field = wrapper.state->find(name);
    if (field == nullptr)
        failDamaged("one of joblib's arrays has no " + std::string(name));
    return *field;
}

}  // namespace

std::optional<PickledArray> pickledArrayOf(const Object& object) {
    const std::string_view callee = object.callee();
    if (!callee.starts_with("numpy."))
        return std::nullopt;
    const pickle::Items& given = object.arguments->items;
    if (callee.ends_with("multiarray.scalar") && given.size() == 2)
        return PickledArray{given[0], {}, false, given[1]};
    if (callee.ends_with("._frombuffer") && (given.size() == 4 || given.size() == 5))
        return PickledArray{given[1], sizesFrom(*given[2]), given[3]->text == "F", given[0],
                            given.size() == 5 && given[3]->text == "K" ? given[4] : nullptr};
    if (callee.ends_with("multiarray._reconstruct") && object.state != nullptr && object.state->items.size() == 5) {
        const pickle::Items& state = object.state->items;
        return PickledArray{state[2], sizesFrom(*state[1]), state[3]->integer != 0, state[4]};
    }
    return std::nullopt;
}

std::optional<Bytes> binaryIn(const Object& object, const Bytes& source) {
    const std::uintptr_t at =
        reinterpret_cast<std::uintptr_t>(object.text.data()) - reinterpret_cast<std::uintptr_t>(source.data());
    const bool liesInSource = (object.type == Type::Binary || object.type == Type::Text) && at < source.size();
    return liesInSource ? source.slice(at, object.text.size()) : binaryOf(object);
}

std::optional<Tensor> numpyArrayOf(const Object& object, const Bytes& source) {
    const std::optional<PickledArray> array = pickledArrayOf(object);
    const std::optional<Bytes> bytes = array ? binaryIn(*array->data, source) : std::nullopt;
    if (!array || !bytes)
        return std::nullopt;
    Tensor stored = numpy::arrayOf(descriptorOf(*array->dtype), array->shape, array->fortranOrder, *bytes);
    if (array->axes == nullptr)
        return stored;
    const Shape axes = sizesFrom(*array->axes);
    for (std::size_t axis = 0; axis < std::max(axes.size(), stored.rank()); ++axis) {
        if (axes.size() != stored.rank() || std::ranges::count(axes, axis) != 1)
            failDamaged("the order of an array's axes is no permutation");
    }
    return stored.hasValues() ? std::optional(permuted(stored, {axes.begin(), axes.end()})) : std::nullopt;
}

void spellOutArray(Object& object, ObjectPool& pool) {
    const std::optional<PickledArray> array = pickledArrayOf(object);
    if (!array || array->axes != nullptr)
        return;
    const char kind = kindOfDtype(*array->dtype);
    const bool isFlat = array->shape.size() <= 1;
    std::optional<Object> spelt;
    if (kind == 'O' && isFlat && array->data->type == Type::List) {
        spelt = *array->data;
    } else if (kind == 'V' || (kind == 'U' && isFlat)) {
        if (const std::optional<Bytes> bytes = binaryOf(*array->data))
            spelt = (kind == 'V' ? fieldsOf : textsOf)(*array, bytes->text(), pool);
    }
    if (spelt)
        object = array->shape.empty() && spelt->items.size() == 1 ? *spelt->items.front() : *spelt;
}

void expectJoblibArrays(pickle::Unpickler& unpickler) {
    unpickler.setAfterBuild(
        [&unpickler, isInside = false](Object& object, ByteReader& reader, ObjectPool& pool) mutable {
            if (isInside || object.callee() != joblibWrapper)
                return;
            const Object& dtype = fieldOf(object, "dtype");
            if (const Object* flags = stateOf(dtype, Flags); flags != nullptr && (flags->integer & 1) != 0) {
                isInside = true;  // an array that holds objects follows as an ordinary pickle
                object = unpickler.load(reader);
                isInside = false;
                return;
            }
            if (const Object* alignment = object.state->find("numpy_array_alignment_bytes");
                alignment != nullptr && alignment->type != Type::None)
                reader.take(reader.little<std::uint8_t>("an array's padding"), "an array's padding");
            const Shape shape = sizesFrom(fieldOf(object, "shape"));
            const ByteSpan elements = reader.take(elementCount(shape) * itemSizeOf(dtype), "an array");
            object = arrayObject(pool, asText(elements), dtype, shape, fieldOf(object, "order").text == "F");
        });
}

}  // namespace ember::pytorch
