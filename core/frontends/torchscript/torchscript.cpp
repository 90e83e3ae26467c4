#include "core/frontends/torchscript/torchscript.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/common/flat_models.h"
#include "core/formats/torch_pickle/archive.h"
#include "core/formats/torch_pickle/object_tree.h"
#include "core/frontends/torchscript/interpreter.h"
#include "core/frontends/torchscript/operators.h"
#include "core/model/tree.h"

#include <fmt/core.h>

namespace ember {
namespace {

using namespace torchscript;

struct Lowered {
    Graph graph;
    std::vector<std::string> warnings;
};

/// Looks for inputs under which the code can be followed to its end.
class Lowering {
public:
    Lowering(Script& script, const Children& weights, Progress& progress)
        : m_script(script), m_weights(weights), m_progress(progress) {}

    Lowered run(Assumptions assumptions) {
        Attempt best = attemptWith(std::move(assumptions));
        // A wrong guess fails at the first use that contradicts it, so one that gets further is a better one.
        for (bool improved = true; improved && !best.result;) {
            improved = false;
            for (const auto guesses = best.assumptions.guesses; const auto& guess : guesses)
                improved = improve(best, guess.first) || improved;
        }
        Lowered lowered = orThrow(std::move(best.result));
        std::vector<std::string> guessed;
        for (const Value& input : lowered.graph.inputs) {
            if (best.assumptions.guesses.contains(input.name))
                guessed.push_back(fmt::format("'{}' as {}", input.name, formatType(input.type)));
        }
        if (!guessed.empty())
            lowered.warnings.push_back("The TorchScript code does not state the types of its inputs. These are a "
                                       "guess from their uses: " +
                                       listSome(guessed, 8) + ".");
        return lowered;
    }

private:
    struct Attempt {
        Assumptions assumptions;
        Result<Lowered> result;
        std::uint64_t reached = 0;
    };

    bool improve(Attempt& best, const std::string& input) {
        bool improved = false;
        for (const DType dtype : {DType::F32, DType::I64, DType::Bool, DType::F16, DType::BF16, DType::F64}) {
            for (const std::size_t rank : {2, 3, 4, 1, 5}) {
                if (best.result || best.result.error().code != ErrorCode::Unsupported)
                    return improved;
                Assumptions assumptions = best.assumptions;
                assumptions.guesses[input] = {dtype, rank};
                Attempt other = attemptWith(std::move(assumptions));
                if (other.result || other.reached > best.reached) {
                    best = std::move(other);
                    improved = true;
                }
            }
        }
        return improved;
    }

    Attempt attemptWith(Assumptions assumptions) {
        assumptions.fixedAxes.clear();
        while (true) {
            const std::uint64_t start = m_steps;
            try {
                Lowered lowered = lower(assumptions);
                return {std::move(assumptions), std::move(lowered)};
            } catch (const FixAxes& fix) {
                assumptions.fixedAxes.insert(fix.sizes.begin(), fix.sizes.end());
            } catch (const Failure& failure) {
                m_progress.checkCancelled();
                return {std::move(assumptions), tl::unexpected(failure.error()), m_steps - start};
            }
        }
    }

    Lowered lower(Assumptions& assumptions) {
        Builder builder;
        builder.archiveVersion = m_script.version;
        Inputs inputs(assumptions, builder);
        const Outputs outputs = followForward(m_script, inputs, builder, m_steps, m_progress);
        const std::string_view type = m_script.root->callee();
        Lowered lowered{{.name = std::string(type.substr(type.rfind('.') + 1)), .inputs = inputs.declared()}, {}};
        for (const Child& weight : m_weights)
            lowered.graph.initializers.push_back({weight.name, *weight.node->tensor});
        lowered.graph = builder.finish(std::move(lowered.graph), outputs, lowered.warnings);
        return lowered;
    }

    Script& m_script;
    const Children& m_weights;
    Progress& m_progress;
    std::uint64_t m_steps = 0;  ///< Over all attempts, so that one limit bounds them together.
};

std::string explain(const Error& error, Source& source) {
    std::string text =
        fmt::format("{} {}{}{}.", notLoweredWarning, error.place, error.place.empty() ? "" : ": ", error.cause);
    std::vector<std::string> missing;
    for (const auto& [name, place] : source.operatorsCalled()) {
        if (!operators().knows(name))
            missing.push_back(fmt::format("{} ({})", name, place));
    }
    if (!missing.empty())
        text += fmt::format(" Missing operators: {}.", listSome(missing, 200));
    return text;
}

}  // namespace

Model readTorchScript(const Bytes& archive, const std::vector<Value>& knownInputs, Progress& progress) {
    return readTorchScript(pytorch::Archive(archive, progress), knownInputs, progress);
}

Model readTorchScript(const pytorch::Archive& archive, const std::vector<Value>& knownInputs, Progress& progress) {
    if (!archive.isTorchScript())
        fail(ErrorCode::NotAModel, "this PyTorch archive is not TorchScript: it has no constants.pkl",
             "Trace the module, and write it with torch.jit.save.");
    pickle::Unpickler unpickler(progress);
    const pickle::Object& root = archive.load("data", unpickler);
    pytorch::TensorRebuilder rebuilder = archive.tensors("data");
    Model model = pytorch::modelFromObject(root, rebuilder, progress);
    model.origin.writer = "TorchScript";

    Children constants = tensorsOf(archive.read("constants").tree);
    for (Child& constant : constants)
        constant.name = "CONSTANTS.c" + constant.name;
    const bool isFrozen = !constants.empty() && !holdsTensors(*model.tree);
    if (isFrozen)  // its weights have become constants, which the code calls by these names
        model.tree = treeFromDottedNames(constants);

    Script script{Source({}), &root, &archive.load("constants", unpickler), {}, {}, archive.version()};
    for (const Child& constant : constants)
        script.constants.emplace(constant.name, *constant.node->tensor);
    Result<Lowered> lowered = attempt([&] {
        script.source = Source(archive.code());
        const Children weights = namedTensors(model);
        for (const Child& weight : weights)
            script.weights.emplace(weight.name, *weight.node->tensor);
        const pickle::Object* examples =
            archive.has("traced_inputs.pkl") ? &archive.load("traced_inputs", unpickler) : nullptr;
        return Lowering(script, weights, progress).run({knownInputs, examples, {}, {}});
    });
    if (lowered) {
        model.graph = std::make_shared<const Graph>(std::move(lowered->graph));
        model.warnings.insert(model.warnings.end(), lowered->warnings.begin(), lowered->warnings.end());
        return model;
    }
    if (lowered.error().code != ErrorCode::Unsupported && lowered.error().code != ErrorCode::LimitExceeded)
        fail(lowered.error());
    std::string warning = explain(lowered.error(), script.source);
    if (!constants.empty() && !isFrozen)
        warning += fmt::format(" The code has {} outside the state dict, which are left out.",
                               counted(constants.size(), "constant tensor"));
    model.warnings.push_back(std::move(warning));
    return model;
}

}  // namespace ember
