#pragma once

#include "core/runtime/engine/eltwise.h"

#include <any>

namespace ember::runtime {

class Call;
class Expansion;
class StoredWeight;
struct Plan;
struct Program;
struct Step;

/// How one operator is computed, in all of its versions.
struct Kernel {
    enum class Trait {
        Ordinary,
        View,         ///< Its output shares the elements of its first input.
        Random,       ///< It is never folded.
        SizesItself,  ///< Shape inference cannot tell what it gives.
        ReadsCache,   ///< It is never folded.
        FillsCache,   ///< It is never folded, and runs even where nothing reads its output.
    };

    std::string_view op;  ///< With its domain in front, unless that is the default one: "com.microsoft.Attention".
    void (*run)(Call&) = nullptr;
    Trait trait = Trait::Ordinary;
    /// The types of the outputs, where they are not those of the node. The inputs may lack their elements.
    std::vector<Array> (*infer)(const Step&, const std::vector<Array>& inputs) = nullptr;
    /// False where what it prepares serves inputs of any type, which then need no comparing in each run.
    bool preparesForTypes = true;
    /// What a node asks for that is not implemented, as in "the input 'past'"; empty if nothing.
    std::string (*lacks)(const GraphNode&) = nullptr;
    /// Gives steps to take the node's place. Where it adds none, `run` runs the node.
    void (*expand)(Expansion&) = nullptr;
};

/// Null for a node that no kernel can run.
const Kernel* findKernel(const GraphNode& node, std::int64_t opset);
/// For such a node: its operator with the domain, and the attribute or input that is the obstacle, if one is.
std::string describeMissing(const GraphNode& node, std::int64_t opset);
// The steps that only the planner makes.
extern const Kernel bf16Rounding;
extern const Kernel fusedActivation;
extern const Kernel fusedAttention;
/// Multiplies the input 0 by each of `Step::weights`, for an output each. See `Fusion::biasOf`.
extern const Kernel storedProduct;
/// The activation of the product with the first of `Step::weights`, times the product with the second.
extern const Kernel gatedProduct;
/// The rows of `Step::weights[0]` that the input 1 names.
extern const Kernel storedRows;

/// A strided view of one of attention's tensors: a batch of matrices.
struct Strided {
    Dims dims;
    Dims strides;
};

/// What a step does beyond its node, after the planner has merged others into it.
struct Fusion {
    // The tail of a convolution or a product, in order. The addend is the input `addend`.
    static constexpr std::size_t addend = 3;
    std::vector<double> scale;  ///< For each output channel; may be empty.
    std::vector<double> shift;
    bool sums = false;
    std::optional<Eltwise> activation;

    // Products with stored weights take a bias and an addend for each.
    static constexpr std::size_t biasOf(std::size_t weight) { return 2 + 2 * weight; }
    static constexpr std::size_t addendOf(std::size_t weight) { return addend + 2 * weight; }
    /// Of an RMSNormalization ahead of them, whose scale is the input 1.
    std::optional<float> epsilon;

    /// Attention with a cache: the RotaryEmbedding of its queries and keys, whose tables are the inputs 4 and 5.
    std::shared_ptr<const GraphNode> rotation;

    /// Attention: the queries, the transposed keys, the values and the result.
    std::vector<Strided> operands;
    double factor = 1;
    enum class NanRows { Kept, Zeroed, ZeroedIfMasked } nanRows = NanRows::Kept;  ///< Of the softmax.
};

using ValueId = std::size_t;
inline constexpr ValueId noValue = SIZE_MAX;

/// How long a value stays the same.
enum class Lifetime {
    Run,
    Plan,     ///< A constant that follows from the shapes of the inputs.
    Session,  ///< A weight, or what follows from weights alone.
};

/// What a kernel has derived from constant inputs, whatever the shapes of the others.
struct Derived {
    std::map<std::pair<std::size_t, DType>, Array> converted;  ///< By the input.
    /// Weights in a kernel's own layout: by the kernel's method, and the scale that was folded into them.
    std::map<std::pair<std::string, std::vector<double>>, Array> packed;
    std::map<std::string, std::shared_ptr<const Plan>> bodies;  ///< With their weights folded.
};

struct Step {
    std::shared_ptr<const GraphNode> node;
    std::int64_t opset = 0;
    const Kernel* kernel = nullptr;
    std::vector<ValueId> inputs;  ///< The node's, then what each of its bodies reads from outside.
    std::vector<ValueId> outputs;
    std::map<std::string, std::shared_ptr<const Program>> bodies;  ///< By the attribute's name.
    std::vector<std::size_t> origins;                              ///< Positions in the graph that was lowered.
    std::string operation;
    std::shared_ptr<Derived> ofWeights;  ///< Shared by the copies of this step in all plans.

    // The planner adds these.
    /// They count in the estimate of memory, and `Decoder::prepare` packs them.
    std::vector<std::shared_ptr<StoredWeight>> weights;
    std::shared_ptr<const void> details;  ///< What a pass has to tell the kernel that it has chosen.
    std::shared_ptr<const Fusion> fusion;
    std::vector<Array> types;         ///< Of the outputs; empty where they depend on the run.
    std::vector<Lifetime> lifetimes;  ///< Of the inputs.
    std::vector<ValueId> lastUses;
    bool folded = false;

    /// What a kernel keeps from run to run, for as long as the types stay the same.
    struct Cache {
        std::vector<Array> types;
        std::any prepared;
        std::shared_ptr<Derived> ofConstants;  ///< Of those that last only as long as the plan.
        std::string implementation;
        /// Of a step whose types depend on the run: all that inference last saw of the inputs, and what it made of it.
        std::string inferredFrom;
        std::vector<Array> inferred;
    } cache;
};

/// A graph with numbers for its values, its nodes in an order in which they can run, and its functions inlined.
struct Program {
    std::vector<std::string> names;  ///< By ValueId. Empty for a value inside a function.
    std::vector<ValueId> inputs;     ///< The declared ones, then those that a body reads from outside.
    std::size_t declaredInputs = 0;
    std::size_t firstCapture = 0;  ///< Where those lie among the inputs of the step that has this body.
    std::vector<ValueId> outputs;
    std::vector<ValueType> outputTypes;  ///< As declared.
    std::map<ValueId, Tensor> constants;
    std::vector<Step> steps;
};

/// The program points into `graph`. All of the graph's inputs are its own, whether they have a default or not.
Program lower(const std::shared_ptr<const Graph>& graph);

}  // namespace ember::runtime
