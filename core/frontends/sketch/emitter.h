#pragma once

#include "core/formats/burn/release.h"
#include "core/frontends/sketch/item.h"
#include "core/graph/attributes.h"

#include <unordered_map>

namespace ember::sketch {

/// Collects the ONNX nodes that a sketch stands for, and follows their types. What does not fit fails with
/// InvalidArgument.
class Emitter {
public:
    static constexpr std::int64_t opset = 20;
    using Settings = std::vector<Attribute>;

    /// While this lives, new nodes are named after a part of the checkpoint.
    class Within {
    public:
        Within(Emitter& emitter, const Part& part);
        Within(const Within&) = delete;
        ~Within() { m_emitter.m_scope = std::move(m_outer); }

    private:
        Emitter& m_emitter;
        std::string m_outer;
    };

    /// No value gets the name of one of the checkpoint's tensors.
    explicit Emitter(const NodePtr& checkpoint);

    Wire input(const std::string& name, ValueInfo info);
    void output(const std::string& name, const Wire& value);
    /// A tensor of the checkpoint. Floats are computed in f32, whatever they are stored in.
    Wire weight(const Part& part);
    /// The same, or a wire with no name where there is none.
    Wire optionalWeight(const Part& part) { return part.exists() ? weight(part) : Wire(); }

    Wires applyForMany(std::string_view op, const Wires& inputs, Settings settings, std::size_t outputs);
    Wire apply(std::string_view op, const Wires& inputs, Settings settings = {});

    /// `valueAt` gives the element at each row-major position.
    Wire constant(DType dtype, const Shape& shape, const std::function<double(std::int64_t)>& valueAt);
    Wire scalar(double value, DType dtype = DType::F32);
    Wire integers(const Integers& values);
    /// A number where the size is fixed, and else a wire that `isSize`.
    Item sizeOf(const Wire& x, std::int64_t axis);
    /// Numbers and sizes as one i64 vector.
    Wire sizes(const std::vector<Item>& items);
    /// A size as a tensor of no axes.
    Wire sizeAsScalar(const Item& size);
    Wire cast(const Wire& x, DType to);
    Wire reshape(const Wire& x, const Integers& shape) { return apply("Reshape", {x, integers(shape)}); }
    Wire permute(const Wire& x, Integers axes) { return apply("Transpose", {x}, {{"perm", std::move(axes)}}); }
    Wire swapAxes(const Wire& x, std::int64_t first, std::int64_t second);
    Wire unsqueeze(const Wire& x, const Integers& axes) { return apply("Unsqueeze", {x, integers(axes)}); }
    /// The entry at `index` of an axis, without that axis.
    Wire take(const Wire& x, std::int64_t axis, std::int64_t index);
    /// Keeps the axis.
    Wire reduce(std::string_view op, const Wire& x, std::int64_t axis) { return apply(op, {x, integers({axis})}); }
    /// The i64 vector 0, 1, … up to a size.
    Wire count(const Item& size);

    struct Built {
        Graph graph;
        std::vector<std::size_t> lines;  ///< For each node.
    };
    /// Drops what no output needs. With no output yet, every step stays, and the last is the output.
    Built finish();
    bool hasOutputs() const { return !m_outputs.empty(); }

    /// Whose semantics the modules have.
    burn::Release release = burn::newestKnown;
    /// The line that new nodes come from.
    std::size_t line = 0;

private:
    std::string freshName(std::string_view op);
    void claim(const std::string& name);

    Built m_built;
    std::string m_scope;
    std::set<std::string> m_taken;
    std::set<std::string> m_weights;
    std::unordered_map<std::string, std::size_t> m_uses;  ///< Of each stem of a name.
    std::vector<std::pair<std::string, Wire>> m_outputs;
    Wire m_latest;
    std::uint64_t m_constantElements = 0;
};

}  // namespace ember::sketch
