#pragma once

#include "core/runtime/engine/program.h"

namespace ember::runtime {

/// The steps that take the place of one node, so that the kernels and fusions of standard operators serve it.
/// Neither types nor shapes are known yet.
class Expansion : public Attributes {
public:
    /// That of the standard operators which are added.
    static constexpr std::int64_t opset = 23;

    /// `original` has its node, inputs and origins. The steps go to the end of `program`.
    Expansion(const Step& original, Program& program);

    const GraphNode& node;
    std::vector<ValueId> results;  ///< For each output of the node, and for a few more.

    bool given(std::size_t index) const { return optional(index) != noValue; }
    /// `noValue` for an input that is left out.
    ValueId optional(std::size_t index) const;
    /// Fails with InvalidArgument for one that is left out.
    ValueId input(std::size_t index) const;
    bool wants(std::size_t output) const { return output < node.outputs.size() && !node.outputs[output].empty(); }
    /// Null unless the value is an initializer that no input replaces.
    const Tensor* weight(ValueId id) const;

    ValueId constant(Tensor tensor);
    ValueId list(const Integers& numbers);
    /// A scalar in the dtype of `like`.
    ValueId scalarLike(float value, ValueId like);

    ValueId add(std::string op, std::vector<ValueId> inputs, std::vector<Attribute> attributes = {});
    /// An output is `noValue` where it is not `wanted`.
    std::vector<ValueId> addWithOutputs(std::string op, std::vector<ValueId> inputs, std::vector<Attribute> attributes,
                                        const std::vector<bool>& wanted);
    /// Runs a kernel of one's own, which has `infer`, with the node's attributes.
    std::vector<ValueId> addKernel(const Kernel& kernel, std::vector<ValueId> inputs, const std::vector<bool>& wanted);

private:
    ValueId newValue();
    std::vector<ValueId> addStep(Step step, const std::vector<bool>& wanted);

    const Step& m_original;
    Program& m_program;
};

}  // namespace ember::runtime
