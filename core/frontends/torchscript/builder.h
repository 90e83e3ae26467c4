#pragma once

#include "core/frontends/torchscript/size.h"
#include "core/model/graph.h"

namespace ember::torchscript {

using Ints = std::vector<std::int64_t>;

/// A tensor or a number of the script, as a value of the graph.
struct Wire {
    DType dtype = DType::F32;
    Sizes shape;
    std::string name;       ///< Empty for a literal, which becomes a Constant node wherever it is read.
    bool isNumber = false;  ///< Python's int, float or bool, which yields to a tensor's dtype.

    std::optional<Size> integer;           ///< The value of an integer or bool of no axes.
    std::optional<double> real;            ///< That of a float literal.
    std::shared_ptr<const Tensor> stored;  ///< That of any other literal.
    std::string asList;                    ///< The same number as a vector of one, where the graph has that.

    std::int64_t rank() const { return std::ssize(shape); }
    bool isFloat() const { return kindOf(dtype) == Kind::Float; }
    bool isKnown() const { return real || (integer && integer->isFixed()); }
    /// Of a wire that `isKnown`.
    double number() const { return real ? *real : static_cast<double>(integer->factor); }
    /// The position of an axis that may count from the end. `extra` allows for an axis that is to be added.
    std::int64_t axis(std::int64_t index, std::int64_t extra = 0) const;
};
using Wires = std::vector<Wire>;

Wire integerLiteral(std::int64_t value);
Wire realLiteral(double value, DType dtype = DType::F64);
Wire boolLiteral(bool value);
Wire listLiteral(const Ints& values);
/// `name` is an initializer's, or empty for a literal. Only a literal of no axes is read.
Wire tensorWire(const Tensor& tensor, std::string name = {});
/// Stands for an optional input that is left out.
Wire omitted();
/// The value of an integer, as far as it is known.
Size sizeFrom(const Wire& number);

/// Thrown to have the lowering start again with some open axes of the inputs fixed.
struct FixAxes {
    std::map<std::string, std::int64_t> sizes;
};

/// Collects ONNX nodes. The dtype and shape of each result are the caller's to state.
class Builder {
public:
    static constexpr std::int64_t opset = 22;
    using Attributes = std::vector<Attribute>;

    /// An axis of the inputs; one name is one size. With `isStated` it is fixed only where there is no other way.
    Size openAxis(const std::string& name, std::optional<std::int64_t> example, bool isStated);
    /// The number that a size has to be for the graph to be made. May throw FixAxes, as do the next two.
    std::int64_t fixed(const Size& size) const;
    /// Notes that no other size than `wanted` can work.
    void require(const Size& size, const Size& wanted) const;
    /// Notes that the code seems made for the example's value of this size.
    void preferFixed(const Size& size) const;

    Wire emit(std::string_view op, const Wires& inputs, DType dtype, Sizes shape, Attributes attributes = {});
    /// With the dtype and shape of the first input.
    Wire apply(std::string_view op, const Wires& inputs, Attributes attributes = {});
    /// With the dtype of the last input, and all shapes broadcast.
    Wire combine(std::string_view op, const Wires& inputs, std::optional<DType> dtype = std::nullopt);

    Wire cast(const Wire& x, DType to);
    Wire sizeOf(const Wire& x, std::int64_t axis);
    Wires sizesOf(const Wire& x, std::int64_t first = 0, std::int64_t end = INT64_MAX);
    /// Integers as one vector.
    Wire list(const Wires& numbers);
    Wire reshape(const Wire& x, const Wires& sizes);
    Wire permute(const Wire& x, const Ints& axes);
    Wire transpose(const Wire& x, std::int64_t first, std::int64_t second);
    Wire unsqueeze(const Wire& x, std::int64_t axis);
    Wire slice(const Wire& x, std::int64_t axis, const Wire& start, const Wire& end, std::int64_t step = 1);
    Wire reduce(std::string_view op, const Wire& x, Ints axes, bool keep);

    /// The module that new nodes are named after: "/layer1/layer1.0".
    std::string scope;
    /// Of the file format. Some operators had another meaning in old ones.
    std::uint64_t archiveVersion = 0;

    /// Drops what no output needs and names the rest. An output whose name is taken gets another, with a warning.
    Graph finish(Graph graph, const std::vector<std::pair<std::string, Wire>>& outputs,
                 std::vector<std::string>& warnings);

private:
    struct Axis {
        Size size;
        std::optional<std::int64_t> example;
        bool isStated = false;
    };

    std::string nameOf(const Wire& wire);
    void fixExamples(const Size& size, bool isNeeded) const;

    std::map<std::string, Axis> m_axes;
    std::vector<GraphNode> m_nodes;
};

ValueType typeOf(const Wire& wire);

}  // namespace ember::torchscript
