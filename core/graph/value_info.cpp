#include "core/graph/value_info.h"

#include "core/base/error.h"
#include "core/graph/geometry.h"
#include "core/tensor/convert.h"

#include <algorithm>

namespace ember {
namespace {

/// Floats matter only as scales and bounds, and reading every small bias would touch the whole file.
constexpr std::size_t mostReals = 8;

void addElements(const Tensor& tensor, ValueInfo& info) {
    const std::uint64_t count = tensor.elementCount();
    Scratch scratch;
    if (tensor.kind() == Kind::Float) {
        std::vector<double> reals(count);
        if (count > 0)
            tensor.readValues(0, reals, scratch);
        info.reals = std::move(reals);
        return;
    }
    Integers integers(count);
    if (count > 0 && convertElements(tensor.dtype(), tensor.read(0, count, scratch), DType::I64,
                                     reinterpret_cast<std::byte*>(integers.data()))
                         .overflow)
        return;
    info.integers.emplace(integers.begin(), integers.end());
}

std::optional<SymbolicShape> commonShape(const std::optional<SymbolicShape>& a, const std::optional<SymbolicShape>& b) {
    if (!a || !b || a->size() != b->size())
        return std::nullopt;
    SymbolicShape common(a->size());
    for (std::size_t index = 0; index < common.size(); ++index) {
        if ((*a)[index].equals((*b)[index]))
            common[index] = (*a)[index];
    }
    return common;
}

}  // namespace

ValueInfo tensorInfo(ElementType element, std::optional<SymbolicShape> shape) {
    return {ValueType::Form::Tensor, element, std::move(shape)};
}

ValueInfo infoOf(const Tensor& tensor) {
    ValueInfo info = tensorInfo(elementTypeOf(tensor), dimsOf(tensor.shape()));
    const std::size_t most = tensor.kind() == Kind::Float ? mostReals : ValueInfo::mostElements;
    // Elements that cannot be read stay unknown; the health check is what reports them.
    if (tensor.hasValues() && tensor.elementCount() <= most)
        std::ignore = attempt([&] { addElements(tensor, info); });
    return info;
}

ValueInfo infoOf(const ValueType& type, const SymbolSizes& sizes) {
    ValueInfo info{.form = type.form, .element = type.element, .opaqueName = type.opaqueName};
    for (const ValueType& inner : type.inner)
        info.inner.push_back(infoOf(inner, sizes));
    if (!type.shape)
        return info;
    info.shape.emplace();
    for (const Dimension& axis : *type.shape) {
        const auto fixed = sizes.find(axis.symbol);
        if (axis.size || fixed != sizes.end())
            info.shape->emplace_back(std::min<std::uint64_t>(axis.size ? *axis.size : fixed->second, INT64_MAX));
        else
            info.shape->push_back(axis.symbol.empty() || axis.symbol == "?" ? SymbolicDim()
                                                                            : SymbolicDim::symbol(axis.symbol));
    }
    return info;
}

ValueType typeOf(const ValueInfo& info) {
    if (info.form == ValueType::Form::Tensor && info.element == ElementType::Unknown && !info.shape)
        return {};
    ValueType type{.form = info.form, .element = info.element, .opaqueName = info.opaqueName};
    for (const ValueInfo& inner : info.inner)
        type.inner.push_back(typeOf(inner));
    if (!info.shape)
        return type;
    type.shape.emplace(info.shape->size());
    for (std::size_t axis = 0; axis < info.shape->size(); ++axis) {
        if (const SymbolicDim& dim = (*info.shape)[axis]; dim.number())
            (*type.shape)[axis].size = *dim.number();
        else if (!dim.isNameless())
            (*type.shape)[axis].symbol = dim.text();
    }
    return type;
}

std::optional<Shape> fixedShapeOf(const ValueInfo& info) {
    if (!info.shape)
        return std::nullopt;
    Shape shape;
    for (const SymbolicDim& dim : *info.shape) {
        if (!dim.number())
            return std::nullopt;
        shape.push_back(*dim.number());
    }
    return shape;
}

ValueInfo eitherOf(const ValueInfo& a, const ValueInfo& b) {
    // Both sides of a valid graph have one form and one element type, so either may supply them.
    ValueInfo either{a.form == ValueType::Form::Unknown ? b.form : a.form,
                     a.element == ElementType::Unknown ? b.element : a.element, commonShape(a.shape, b.shape)};
    either.opaqueName = a.opaqueName.empty() ? b.opaqueName : a.opaqueName;
    if (!a.inner.empty() || !b.inner.empty())
        either.inner = {
            eitherOf(a.inner.empty() ? ValueInfo() : a.inner[0], b.inner.empty() ? ValueInfo() : b.inner[0])};
    if (fixedShapeOf(either))
        either.integers = commonShape(a.integers, b.integers);
    return either;
}

}  // namespace ember
