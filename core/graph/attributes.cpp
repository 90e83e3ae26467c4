#include "core/graph/attributes.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

template <typename T>
const T* contentOf(const GraphNode& node, std::string_view name, std::string_view kind) {
    const Attribute* attribute = node.find(name);
    if (attribute == nullptr)
        return nullptr;
    const T* content = std::get_if<T>(&attribute->content);
    if (content == nullptr)
        fail(ErrorCode::InvalidArgument,
             fmt::format("the attribute '{}' must be {}, and is {}", name, kind, formatAttribute(*attribute)));
    return content;
}

template <typename T>
const T& required(const T* content, std::string_view name) {
    if (content == nullptr)
        fail(ErrorCode::InvalidArgument, fmt::format("the attribute '{}' is missing", name));
    return *content;
}

template <typename T>
T valueOr(const T* content, T fallback = {}) {
    if (content != nullptr)
        return *content;
    return fallback;
}

template <typename T>
Tensor tensorFrom(DType dtype, const std::vector<T>& elements, bool isScalar) {
    return {dtype, isScalar ? Shape() : Shape{elements.size()}, Bytes::copyOf(std::as_bytes(std::span(elements)))};
}

}  // namespace

std::int64_t Attributes::integer(std::string_view name) const {
    return required(contentOf<std::int64_t>(m_node, name, "an integer"), name);
}

std::int64_t Attributes::integer(std::string_view name, std::int64_t fallback) const {
    return has(name) ? integer(name) : fallback;
}

float Attributes::real(std::string_view name, float fallback) const {
    return valueOr(contentOf<float>(m_node, name, "a float"), fallback);
}

std::string Attributes::text(std::string_view name, std::string_view fallback) const {
    return valueOr(contentOf<std::string>(m_node, name, "a string"), std::string(fallback));
}

std::string Attributes::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
    std::string chosen = text(name);
    if (chosen.empty())
        return std::string(*choices.begin());
    if (std::ranges::count(choices, chosen) == 0)
        fail(ErrorCode::InvalidArgument,
             fmt::format("the attribute '{}' is '{}', which is none of {}", name, chosen,
                         join(std::vector<std::string>(choices.begin(), choices.end()), ", ")));
    return chosen;
}

Integers Attributes::integers(std::string_view name, Integers fallback) const {
    return valueOr(contentOf<Integers>(m_node, name, "a list of integers"), std::move(fallback));
}

std::vector<float> Attributes::reals(std::string_view name) const {
    return valueOr(contentOf<std::vector<float>>(m_node, name, "a list of floats"));
}

std::vector<std::string> Attributes::texts(std::string_view name) const {
    return valueOr(contentOf<std::vector<std::string>>(m_node, name, "a list of strings"));
}

const Tensor* Attributes::tensor(std::string_view name) const {
    return contentOf<Tensor>(m_node, name, "a tensor");
}

const Graph& Attributes::graph(std::string_view name) const {
    return *required(contentOf<GraphPtr>(m_node, name, "a graph"), name);
}

ElementType Attributes::elementType(std::string_view name, ElementType fallback) const {
    if (!has(name) && fallback != ElementType::Unknown)
        return fallback;
    // The first Cast names its type by a word.
    constexpr std::string_view words[] = {"FLOAT",  "UINT8", "INT8",    "UINT16", "INT16",  "INT32", "INT64",
                                          "STRING", "BOOL",  "FLOAT16", "DOUBLE", "UINT32", "UINT64"};
    const auto* word = has(name) ? std::get_if<std::string>(&m_node.find(name)->content) : nullptr;
    const auto* found = word != nullptr ? std::ranges::find(words, *word) : std::end(words);
    const std::int64_t id = found != std::end(words) ? found - words + 1 : integer(name);
    if (id == 0 && fallback != ElementType::Unknown)
        return fallback;
    if (!isListed(ElementType{id}))
        fail(ErrorCode::InvalidArgument, fmt::format("the attribute '{}' is {}, which is no element type", name, id));
    return ElementType{id};
}

std::size_t resolveAxis(std::int64_t axis, std::size_t rank) {
    const auto count = static_cast<std::int64_t>(rank);
    if (axis < -count || axis >= count)
        fail(ErrorCode::InvalidArgument,
             fmt::format("there is no axis {} among {}", axis, counted(rank, "axis", "axes")));
    return axis < 0 ? axis + count : axis;
}

std::vector<std::size_t> resolveAxes(const Integers& axes, std::size_t rank) {
    std::vector<std::size_t> resolved;
    for (const std::int64_t axis : axes) {
        if (std::ranges::count(resolved, resolveAxis(axis, rank)) > 0)
            fail(ErrorCode::InvalidArgument, fmt::format("axis {} is named twice", axis));
        resolved.push_back(resolveAxis(axis, rank));
    }
    return resolved;
}

std::optional<Tensor> constantOf(const GraphNode& node) {
    const Attributes attributes(node);
    for (const std::string_view name : {"value", "sparse_value"}) {
        if (const Tensor* tensor = attributes.tensor(name))
            return *tensor;
    }
    if (attributes.has("value_int"))
        return tensorFrom(DType::I64, Integers{attributes.integer("value_int")}, true);
    if (attributes.has("value_ints"))
        return tensorFrom(DType::I64, attributes.integers("value_ints"), false);
    if (attributes.has("value_float"))
        return tensorFrom(DType::F32, std::vector{attributes.real("value_float", 0)}, true);
    if (attributes.has("value_floats"))
        return tensorFrom(DType::F32, attributes.reals("value_floats"), false);
    return std::nullopt;
}

}  // namespace ember
