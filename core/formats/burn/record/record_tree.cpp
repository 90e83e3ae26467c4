#include "core/formats/burn/record/record_tree.h"

#include "core/base/error.h"
#include "core/base/error_place.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/burn/record/tensor_data.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ember::burn {
namespace {

using Holds = NumberRun::Holds;

/// The fields in which Burn's own modules and optimizers keep floats.
bool isKnownFloatField(std::string_view path) {
    constexpr std::array names{"weight",       "bias",        "gamma",      "beta",     "alpha",
                               "running_mean", "running_var", "avg",        "buf",      "moment_1",
                               "moment_2",     "sum",         "square_avg", "velocity", "grad_avg"};
    return std::ranges::count(names, path.substr(path.rfind('.') + 1)) > 0;
}

class Interpreter {
public:
    Interpreter(const Document& document, const Dialect& dialect) : m_document(document), m_dialect(dialect) {}

    RecordTree run(const NodePtr& item) {
        m_result.root = interpret(item, {});
        if (!m_withNulls.empty())
            m_result.omissions.push_back(
                harmThat(fmt::format("JSON wrote the NaN and infinite values of {} as null, so they "
                                     "are lost, and Burn cannot load the file. They are shown as NaN.",
                                     listSome(m_withNulls)),
                         "Save the record with another recorder."));
        return std::move(m_result);
    }

private:
    NodePtr interpret(const NodePtr& node, const std::string& path) {
        if (const NumberRun* run = m_document.runOf(node.get()))
            return m_document.expanded(*run);
        if (node->children.empty())
            return node;
        if (NodePtr tensor = tensorIn(*node, path))
            return tensor;
        const std::string* id = node->children.size() == 2 ? textOf(node->find("id")) : nullptr;
        if (const Node* param = id != nullptr ? node->find("param") : nullptr) {
            if (const NodePtr tensor = tensorIn(*param, path))
                return makeNode({.kind = NodeKind::Param,
                                 .tensor = tensor->tensor,
                                 .id = ParamId(*id),
                                 .dtypeGuessed = tensor->dtypeGuessed});
        }
        Children children = transformed(node->children, [&](const Child& child) {
            return Child{child.name, interpret(child.node, childPath(path, child.name))};
        });
        const NodeKind kind = node->isList() ? NodeKind::Vec : kindOfNamedGroup(children);
        return groupNode(kind, std::move(children));
    }

    NodePtr tensorIn(const Node& node, const std::string& path) {
        const bool isBytes =
            node.children.size() == 3 && node.find("bytes") != nullptr && node.find("dtype") != nullptr;
        const bool isList = node.children.size() == 2 && node.find("value") != nullptr;
        if ((!isBytes && !isList) || node.find("shape") == nullptr)
            return nullptr;
        const std::optional<Shape> shape = shapeIn(node.find("shape"));
        const NumberRun* run = m_document.runOf(node.find(isBytes ? "bytes" : "value"));
        if (isList && (!shape || !node.find("value")->isList()) && run == nullptr)
            return nullptr;
        return atPlace(fmt::format("tensor '{}'", path), [&] {
            if (!shape)
                failDamaged("its shape is not a list of lengths");
            return isBytes ? byteTensor(node, run, *shape) : listTensor(run, *shape, path);
        });
    }

    NodePtr byteTensor(const Node& node, const NumberRun* run, const Shape& shape) {
        m_result.hasByteTensors = true;
        const std::optional<Scalar>& scalar = node.find("bytes")->scalar;
        const Bytes* inPlace = scalar ? std::get_if<Bytes>(&*scalar) : nullptr;
        if (run == nullptr && inPlace == nullptr)
            failDamaged("its bytes are not all whole numbers from 0 to 255");
        const Bytes bytes = run != nullptr ? m_document.runData.slice(run->offset, run->count) : *inPlace;
        const NodePtr& dtype = std::ranges::find(node.children, "dtype", &Child::name)->node;
        return tensorNode(tensorFrom(bytes, shape, interpret(dtype, {})));
    }

    NodePtr listTensor(const NumberRun* run, const Shape& shape, const std::string& path) {
        m_result.hasValueLists = true;
        if (run == nullptr)
            failDamaged("its values are not all numbers");
        if (run->count != elementCount(shape))
            failDamaged(fmt::format("it has {} for shape {}", counted(run->count, "value"), formatShape(shape)));
        if (run->hasNulls)
            m_withNulls.push_back(path);

        const Tensor numbers = reshaped(m_document.numbersOf(*run), shape);
        const bool floatsAreBits = sizeOf(m_dialect.floatType) == 2;
        if (run->holds == Holds::Bools)
            return tensorNode(cast(numbers, DType::Bool));
        if (run->holds == Holds::Reals)
            return tensorNode(cast(numbers, floatsAreBits ? DType::F32 : m_dialect.floatType));
        // Scripts rewrite 1.0 as 1, so whole numbers under the name of a weight are still floats.
        const bool mustBeFloat = isKnownFloatField(path) || run->count == 0;
        if (!floatsAreBits)
            return tensorNode(mustBeFloat ? cast(numbers, m_dialect.floatType) : integers(*run, numbers));

        const bool fitsHalf = run->lowest >= 0 && run->highest <= UINT16_MAX;
        const bool isCertain = !fitsHalf || mustBeFloat || run->highest > INT16_MAX;
        const bool isHalf = fitsHalf && (isCertain || !looksLikeCounts(run->highest));
        return makeNode(
            {.kind = NodeKind::Tensor,
             .tensor = isHalf ? reinterpreted(cast(numbers, DType::U16), m_dialect.floatType) : integers(*run, numbers),
             .dtypeGuessed = !isCertain});
    }

    Tensor integers(const NumberRun& run, const Tensor& numbers) const {
        const DType stated = m_dialect.intType;
        const std::array<double, 2> range{run.lowest, run.highest};
        std::array<std::byte, sizeof range> converted{};
        const bool fits =
            kindOf(stated) == Kind::Int &&
            !convertElements(DType::F64, std::as_bytes(std::span(range)), stated, converted.data()).overflow;
        if (run.wideIntegers.empty())
            return cast(numbers, fits ? stated : DType::I64);

        Progress unwatched;
        const bool needsU64 = std::ranges::any_of(run.wideIntegers, [](const auto& wide) {
            const auto* positive = std::get_if<std::uint64_t>(&wide.second);
            return positive != nullptr && *positive > INT64_MAX;
        });
        const DType dtype = stated == DType::U64 || needsU64 ? DType::U64 : DType::I64;
        if (dtype == DType::U64 && run.lowest < 0)
            fail(ErrorCode::Corrupt, "a list of unsigned 64-bit integers holds a negative one");
        const Bytes rounded = cast(numbers, dtype).contiguous(unwatched);
        std::vector<std::byte> exact(rounded.span().begin(), rounded.span().end());
        for (const auto& [position, value] : run.wideIntegers) {
            const auto* positive = std::get_if<std::uint64_t>(&value);
            store<std::uint64_t>(&exact[position * 8], positive != nullptr ? *positive : std::get<std::int64_t>(value));
        }
        return {dtype, numbers.shape(), Bytes::owning(std::move(exact))};
    }

    const Document& m_document;
    const Dialect& m_dialect;
    RecordTree m_result;
    std::vector<std::string> m_withNulls;
};

/// Steps through the wrappers of Burn 0.4 to 0.6: `StateNamed.values`, `Data` and `ParamId.value`.
NodePtr unwrapped(const NodePtr& state) {
    const std::string variant = state->scalar ? "" : variantOf(state.get());
    if (variant != "StateNamed" && variant != "Data" && variant != "ParamId")
        return state;
    const NodePtr& payload = state->children.front().node;
    return variant != "Data" && payloadOf(payload.get()) != nullptr ? payload->children.front().node : payload;
}

}  // namespace

RecordTree interpretItem(const Document& document, const NodePtr& item, const Dialect& dialect) {
    return Interpreter(document, dialect).run(item);
}

NodePtr recordTreeOfState(const NodePtr& state) {
    NodePtr node = unwrapped(state);
    if (node->tensor || node->scalar)
        return node;
    Children children;
    for (const Child& child : node->children)
        children.push_back({child.name, recordTreeOfState(child.node)});
    if (children.empty())
        return noneNode();

    const std::string* id = textOf(findChild(children, "id"));
    if (const auto data = std::ranges::find(children, "data", &Child::name);
        children.size() == 2 && id != nullptr && data != children.end())
        return data->node->tensor ? paramNode(*data->node->tensor, ParamId(*id)) : data->node;

    // The file has them in the order of a hash map.
    const auto indexOf = [](const Child& child) {
        return child.name.starts_with("mod-") ? parseIndex(std::string_view(child.name).substr(4)) : std::nullopt;
    };
    if (!std::ranges::all_of(children, [&](const Child& child) { return indexOf(child).has_value(); })) {
        std::ranges::sort(children, {}, &Child::name);
        return groupNode(NodeKind::Struct, std::move(children));
    }
    std::ranges::sort(children, {}, indexOf);
    for (Child& child : children)
        child.name.erase(0, 4);
    return groupNode(NodeKind::Vec, std::move(children));
}

bool looksLikeCounts(double highest) {
    constexpr double firstUsualHalf = 0x1400;  // 0.001 as an f16
    return highest > 0 && highest < firstUsualHalf;
}

}  // namespace ember::burn
