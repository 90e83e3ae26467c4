#include "core/graph/passes/ml_operators.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/graph/attributes.h"
#include "core/tensor/views.h"

#include <cmath>
#include <cstring>

namespace ember {
namespace {

class Definition : Attributes {
public:
    Definition(const GraphNode& node, DType dtype) : Attributes(node), m_op(node.op), m_dtype(dtype) {}

    Graph write() {
        m_graph.inputs = {{x}};
        m_graph.outputs = {{m_op == "Imputer"         ? impute()
                            : m_op == "OneHotEncoder" ? encode()
                            : m_op == "Scaler"        ? scale()
                                                      : regress()}};
        return std::move(m_graph);
    }

private:
    static constexpr const char* x = "x";

    /// `name` is that of the attribute, for a constant that is one.
    std::string constant(Tensor tensor, std::string_view name = {}) {
        const std::string own =
            name.empty() ? "onnx::" + std::to_string(m_graph.initializers.size()) : std::string(name);
        m_graph.initializers.push_back({own, std::move(tensor)});
        return own;
    }

    std::string number(double value, DType dtype = DType::F32) { return constant(tensorOf(dtype, {}, {value})); }
    std::string axis(double value) { return constant(tensorOf(DType::I64, {1}, {value})); }

    Tensor floats(std::string_view name) const {
        const std::vector<float> values = reals(name);
        if (values.empty())
            fail(ErrorCode::InvalidArgument, "it has no '" + std::string(name) + "'");
        return tensorOf(DType::F32, {values.size()}, {values.begin(), values.end()});
    }

    static Tensor wholeNumbers(const Integers& values) {
        if (values.empty())
            fail(ErrorCode::InvalidArgument, "it has no integers for its input");
        std::vector<std::byte> bytes(values.size() * sizeof(std::int64_t));
        std::memcpy(bytes.data(), values.data(), bytes.size());
        return {DType::I64, {values.size()}, Bytes::owning(std::move(bytes))};
    }

    std::string apply(const std::string& op, std::vector<std::string> inputs, std::vector<Attribute> attributes = {}) {
        const std::string output = op + '_' + std::to_string(m_graph.nodes.size());
        m_graph.nodes.push_back(
            {.op = op, .inputs = std::move(inputs), .outputs = {output}, .attributes = std::move(attributes)});
        return output;
    }

    std::string as(const std::string& value, ElementType element) {
        return apply("Cast", {value}, {{"to", std::int64_t{idOf(element)}}});
    }

    std::string impute() {
        const bool isFloat = kindOf(m_dtype) == Kind::Float;
        const float replaced = real("replaced_value_float", 0);
        const Tensor sought = isFloat ? tensorOf(m_dtype, {}, {replaced})
                                      : cast(wholeNumbers({integer("replaced_value_int64", 0)}), m_dtype);
        const std::string isMissing =
            isFloat && std::isnan(replaced) ? apply("IsNaN", {x}) : apply("Equal", {x, constant(sought)});
        const Tensor values = isFloat ? floats("imputed_value_floats") : wholeNumbers(integers("imputed_value_int64s"));
        return apply("Where", {isMissing, constant(cast(values, m_dtype)), x});
    }

    std::string encode() {
        const std::string column = apply("Unsqueeze", {as(x, ElementType::I64), axis(-1)});
        return as(apply("Equal", {column, constant(wholeNumbers(integers("cats_int64s")), "categories")}),
                  ElementType::F32);
    }

    std::string scale() {
        const std::string centred = apply("Sub", {as(x, ElementType::F32), constant(floats("offset"), "offset")});
        return apply("Mul", {centred, constant(floats("scale"), "scale")});
    }

    /// Of each row of the input with each support vector.
    std::string kernel(const std::string& rows, std::uint64_t count) {
        const Tensor flat = floats("support_vectors");
        std::vector<float> settings = reals("kernel_params");
        settings.resize(3);
        if (flat.elementCount() % count != 0)
            fail(ErrorCode::InvalidArgument, "its support vectors differ in length");
        const Tensor vectors = reshaped(flat, {count, flat.elementCount() / count});
        const std::string type = choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
        if (type == "RBF") {
            const std::string column = apply("Unsqueeze", {rows, axis(1)});
            const std::string gaps = apply("Sub", {column, constant(vectors, "support_vectors")});
            const std::string squares = apply("ReduceSumSquare", {gaps, axis(2)}, {{"keepdims", std::int64_t{0}}});
            return apply("Exp", {apply("Mul", {squares, number(-settings[0])})});
        }
        std::string products = apply("MatMul", {rows, constant(permuted(vectors, {1, 0}))});
        if (type == "LINEAR")
            return products;
        const std::string scaled = apply("Mul", {products, number(settings[0])});
        const std::string shifted = apply("Add", {scaled, number(settings[1])});
        return type == "POLY" ? apply("Pow", {shifted, number(settings[2])}) : apply("Tanh", {shifted});
    }

    std::string regress() {
        if (text("post_transform", "NONE") != "NONE")
            fail(ErrorCode::Unsupported, "it is generated only without a 'post_transform'");
        const std::string rows = apply("Flatten", {as(x, ElementType::F32)}, {{"axis", std::int64_t{-1}}});
        const std::int64_t supports = integer("n_supports", 0);
        const std::string features = supports > 0 ? kernel(rows, supports) : rows;
        const Tensor weights = floats("coefficients");
        const std::string sum = apply("MatMul", {features, constant(reshaped(weights, {weights.elementCount(), 1}))});
        std::string score = apply("Add", {sum, constant(sliced(floats("rho"), 0, 0, 1))});
        if (!flag("one_class"))
            return score;
        const std::string isInside = apply("Greater", {score, number(0)});
        return apply("Where", {isInside, number(1), number(-1)});
    }

    std::string m_op;
    DType m_dtype;
    Graph m_graph;
};

}  // namespace

std::optional<Graph> definitionOf(const GraphNode& node, const ValueInfo& input) {
    if (node.domain != "ai.onnx.ml" || !isOneOf(node.op, {"Imputer", "OneHotEncoder", "Scaler", "SVMRegressor"}))
        return std::nullopt;
    const std::optional<DType> dtype = dtypeOf(input.element);
    if (!dtype)
        fail(ErrorCode::Unsupported, "its input is not known to hold numbers");
    return Definition(node, *dtype).write();
}

}  // namespace ember
