#include "core/formats/pytorch/tensor_objects.h"

#include "core/base/error.h"
#include "core/base/platform/spill.h"
#include "core/formats/numpy/npy.h"
#include "core/tensor/stored_tensors.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ember::pytorch {
namespace {

using pickle::Object;
using Type = Object::Type;

// The places in a storage's persistent id.
constexpr std::size_t keyField = 2;
constexpr std::size_t locationField = 3;
constexpr std::size_t fieldsInArchive = 5;

/// What we write is little-endian throughout.
Tensor littleEndian(const Bytes& bytes, const TorchType& type, bool isBigEndian) {
    const std::size_t size = type.name.starts_with("complex") ? type.size / 2 : type.size;
    if (!isBigEndian || size == 1 || bytes.size() % size != 0)
        return {DType::U8, {bytes.size()}, bytes};
    return bigEndianTensor(size == 2 ? DType::U16 : size == 4 ? DType::U32 : DType::U64, {bytes.size() / size}, bytes);
}

/// The axes from the outermost in memory to the innermost, where strides only reorder them, as channels-last does.
std::optional<std::vector<std::size_t>> memoryOrderOf(const Shape& shape, const Shape& strides) {
    if (strides.size() != shape.size() || elementCount(shape) == 0)
        return std::nullopt;
    std::vector<std::size_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t axis) { return strides[axis]; });
    std::uint64_t expected = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); expected *= shape[*axis++]) {
        if (shape[*axis] != 1 && strides[*axis] != expected)
            return std::nullopt;
    }
    return order;
}

}  // namespace

void StorageTable::adopt(const std::shared_ptr<const PickleFile>& file) {
    if (!m_files.insert(file).second)
        return;
    std::map<std::string, Source*> byKey;
    for (const Object& object : file->objects.all()) {
        const auto id = attempt([&] { return storageIdOf(object); }).value_or(std::nullopt);
        const auto bytes = id ? file->storages.byKey.find(id->key) : file->storages.byKey.end();
        if (bytes == file->storages.byKey.end())
            continue;
        Source*& source = byKey[id->key];
        if (source == nullptr)
            source = &m_sources.emplace_back(
                Source{littleEndian(bytes->second, *id->type, file->storages.bigEndian), id->type->size, {}});
        m_sourceOf[&object] = source;
    }
}

const Object* StorageTable::add(const Tensor& tensor, std::string_view location, bool share) {
    const TorchType& type = torchTypeOf(tensor.dtype());
    const bool isTyped = !type.storage.empty();
    Source* own = nullptr;
    Source*& source = share ? m_shared[tensor.source().get()] : own;
    if (source == nullptr)
        source = &m_sources.emplace_back(Source{tensor, isTyped ? type.size : 1, {}});
    const Object* id =
        m_pool.tuple({m_pool.text("storage"),
                      m_pool.global(isTyped ? fmt::format("torch.{}", type.storage) : "torch.storage.UntypedStorage"),
                      m_pool.none(), m_pool.text(std::string(location)),
                      m_pool.unsignedInteger(isTyped ? tensor.elementCount() : tensor.byteSize())});
    const Object* storage = m_pool.make({.type = Type::Persistent, .arguments = id});
    m_sourceOf[storage] = source;
    return storage;
}

const Object* StorageTable::renumbered(const Object& object) {
    if (object.type != Type::Persistent)
        return &object;
    const auto found = m_sourceOf.find(&object);
    if (found == m_sourceOf.end()) {
        if (const auto id = storageIdOf(object))
            failDamaged(fmt::format("the storage '{}' is missing", id->key));
        return &object;
    }
    const Object*& renumbered = m_renumbered[&object];
    if (renumbered != nullptr)
        return renumbered;
    Source& source = *found->second;
    if (!source.key) {
        source.key = m_written.size();
        m_written.emplace_back(Storage{{}, source.elementSize}).bytes.addTensor(source.elements);
    }
    Object* id = m_pool.tuple(object.arguments->items);
    id->items[keyField] = m_pool.text(std::to_string(*source.key));
    id->items.resize(fieldsInArchive + (m_isOldContainer ? 1 : 0), m_pool.none());
    return renumbered = m_pool.make({.type = Type::Persistent, .arguments = id});
}

const Object* TensorObjects::sizes(const Shape& shape) {
    Object* tuple = m_pool.tuple({});
    for (const std::uint64_t size : shape)
        tuple->items.push_back(m_pool.unsignedInteger(size));
    return tuple;
}

const Object* TensorObjects::make(const Tensor& tensor, const Object* former, bool share) {
    if (former == nullptr)
        return plain(tensor, nullptr, share);
    if (former->type == Type::Persistent && tensor.rank() == 1)
        return m_storages.add(tensor, "cpu", share);
    if (former->callee().starts_with("numpy.") && !former->callee().ends_with(".scalar"))
        return array(tensor, *former);
    // The reader has made a tensor of `former`, so its arguments are all there.
    const std::string_view function = shortName(former->callee());
    if (makesParameter(function)) {
        Object* parameter = m_pool.withArgument(*former, 0, make(tensor, former->firstArgument(), share));
        const bool losesGradient = tensor.kind() != Kind::Float && former->arguments->items.size() > 1;
        return losesGradient ? m_pool.withArgument(*parameter, 1, m_pool.flag(false)) : parameter;
    }
    if (makesSubclass(function)) {
        const pickle::Items& given = former->arguments->items;
        const Object* inner =
            make(tensor, m_pool.make({.type = Type::Call, .callable = given[0], .arguments = given[2]}), share);
        return m_pool.withArgument(*m_pool.withArgument(*former, 0, inner->callable), 2, inner->arguments);
    }
    return plain(tensor, function.starts_with("_rebuild_tensor") ? former : nullptr, share);
}

const Object* TensorObjects::plain(const Tensor& tensor, const Object* former, bool share) {
    Tensor stored = tensor;
    Shape strides = rowMajorStrides(tensor.shape());
    std::string_view location = "cpu";
    bool requiresGrad = false;
    if (former != nullptr) {
        const pickle::Items& given = former->arguments->items;
        if (const pickle::Items& id = given[0]->arguments->items; id.size() > locationField)
            location = id[locationField]->text;
        requiresGrad = given.size() > 4 && given[4]->integer != 0 && tensor.kind() == Kind::Float;
        const Shape before = sizesFrom(*given[3]);
        const auto order =
            sizesFrom(*given[2]) == tensor.shape() ? memoryOrderOf(tensor.shape(), before) : std::nullopt;
        if (order) {
            stored = permuted(tensor, *order);
            strides = before;
        }
    }
    const TorchType& type = torchTypeOf(tensor.dtype());
    pickle::Items arguments{m_storages.add(stored, location, share),
                            m_pool.integer(0),
                            sizes(tensor.shape()),
                            sizes(strides),
                            m_pool.flag(requiresGrad),
                            m_pool.call(std::string(pickle::orderedDict), {})};  // of backward hooks
    if (!type.storage.empty())
        return m_pool.call("torch._utils._rebuild_tensor_v2", std::move(arguments));
    arguments.push_back(m_pool.global(fmt::format("torch.{}", type.name)));
    return m_pool.call("torch._utils._rebuild_tensor_v3", std::move(arguments));
}

const Object* TensorObjects::parameter(const Object* tensor) {
    return m_pool.call("torch._utils._rebuild_parameter",
                       {tensor, m_pool.flag(true), m_pool.call(std::string(pickle::orderedDict), {})});
}

const Object* TensorObjects::array(const Tensor& tensor, const Object& former) {
    const bool isBuffer = former.callee().ends_with("._frombuffer");
    const pickle::Items& given = isBuffer ? former.arguments->items : former.state->items;
    const numpy::ArrayStyle style{.bigEndian = descriptorOf(*given[isBuffer ? 1 : 2]).starts_with('>'),
                                  .fortranOrder = isBuffer ? given[3]->text == "F" : given[3]->integer != 0};
    const std::string descriptor = numpy::descriptorOf(tensor, style);
    Object* dtype =
        m_pool.call("numpy.dtype", {m_pool.text(descriptor.substr(1)), m_pool.flag(false), m_pool.flag(true)});
    dtype->state = m_pool.tuple({m_pool.integer(3), m_pool.text(descriptor.substr(0, 1)), m_pool.none(), m_pool.none(),
                                 m_pool.none(), m_pool.integer(-1), m_pool.integer(-1), m_pool.integer(0)});
    // An array lies inside the pickle, so its values are needed now.
    Spill spill;
    numpy::layOutElements(tensor, style).writeTo(spill, m_progress);
    const Object* bytes = m_pool.bytes(spill.finish().text());
    Object* copy = m_pool.make(former);
    if (isBuffer)
        copy->arguments =
            m_pool.tuple({m_pool.call("builtins.bytearray", {bytes}), dtype, sizes(tensor.shape()), given[3]});
    else
        copy->state = m_pool.tuple({given[0], sizes(tensor.shape()), dtype, given[3], bytes});
    return copy;
}

const Object* TensorObjects::scalarLike(const Object& former, const Scalar& value) {
    const auto before = former.callee().ends_with(".scalar") ? numpyArrayOf(former) : std::nullopt;
    if (!before || !before->hasValues())
        return nullptr;
    const auto holding = [](DType dtype, auto number) {
        return Tensor(dtype, {}, Bytes::copyOf(std::as_bytes(std::span(&number, 1))));
    };
    std::optional<Tensor> given;
    if (const auto* flag = std::get_if<bool>(&value))
        given = holding(DType::Bool, *flag);
    else if (const auto* integer = std::get_if<std::int64_t>(&value))
        given = holding(DType::I64, *integer);
    else if (const auto* natural = std::get_if<std::uint64_t>(&value))
        given = holding(DType::U64, *natural);
    else if (const auto* single = std::get_if<float>(&value))
        given = holding(DType::F32, *single);
    else if (const auto* real = std::get_if<double>(&value))
        given = holding(DType::F64, *real);
    if (!given || given->kind() != before->kind())
        return nullptr;
    const Tensor stored = cast(*given, before->dtype());
    if (cast(stored, given->dtype()).elementText(0) != given->elementText(0))
        return nullptr;
    Spill spill;
    numpy::layOutElements(stored, {.bigEndian = descriptorOf(*former.firstArgument()).starts_with('>')})
        .writeTo(spill, m_progress);
    return m_pool.withArgument(former, 1, m_pool.bytes(spill.finish().text()));
}

}  // namespace ember::pytorch
