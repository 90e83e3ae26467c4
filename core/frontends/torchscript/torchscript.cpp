#include "core/frontends/torchscript/torchscript.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/frontends/exported/exported.h"
#include "core/frontends/torchscript/interpreter.h"
#include "core/frontends/torchscript/operators.h"
#include "core/model/flat_models.h"

#include <fmt/format.h>

namespace ember {
namespace {

using namespace torchscript;

struct Lowered {
    Graph graph;
    Diagnostics warnings;
};

/// Looks for inputs under which the code can be followed to its end.
class Lowering {
public:
    Lowering(Script& script, const std::vector<Initializer>& weights, Progress& progress)
        : m_script(script), m_weights(weights), m_progress(progress) {}

    Lowered run(const Assumptions& assumptions) {
        Attempt best = search(assumptions);
        if (!best.result && isRefusal(best.result.error())) {
            m_allowsUnbatched = true;
            best = search(assumptions);
        }
        Lowered lowered = orThrow(std::move(best.result));
        std::vector<std::string> guessed;
        for (const Value& input : lowered.graph.inputs) {
            if (best.assumptions.guesses.contains(input.name))
                guessed.push_back(fmt::format("'{}' as {}", input.name, formatType(input.type)));
        }
        if (!guessed.empty())
            lowered.warnings.push_back(warningThat(
                fmt::format("{} These are a guess from their uses: {}.", guessedInputsWarning, listSome(guessed, 8))));
        return lowered;
    }

private:
    struct Attempt {
        Assumptions assumptions;
        Result<Lowered> result;
        std::uint64_t reached = 0;
    };

    Attempt search(const Assumptions& assumptions) {
        Attempt best = attemptWith(assumptions);
        // A wrong guess fails at the first use that contradicts it, so one that gets further is a better one.
        for (bool improved = true; improved && !best.result;) {
            improved = false;
            for (const auto guesses = best.assumptions.guesses; const auto& guess : guesses)
                improved = improve(best, guess.first) || improved;
        }
        return best;
    }

    bool improve(Attempt& best, const std::string& input) {
        bool improved = false;
        for (const DType dtype : {DType::F32, DType::I64, DType::Bool, DType::F16, DType::BF16, DType::F64}) {
            for (const std::size_t rank : {2, 3, 4, 1, 5}) {
                if (best.result || !isRefusal(best.result.error()))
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
        ScriptGraph graph(m_script.version);
        graph.allowsUnbatched = m_allowsUnbatched;
        for (const Initializer& weight : m_weights)
            graph.reserve(weight.name);
        Inputs inputs(assumptions, graph);
        Lowered lowered;
        for (const auto& [wanted, wire] : followForward(m_script, inputs, graph, m_steps, m_progress)) {
            const std::string name = wire.name == wanted ? wanted : graph.claimLike(wanted);
            if (name != wanted)
                lowered.warnings.push_back(
                    warningThat(fmt::format("The output '{}' is called '{}', as its name is taken.", wanted, name)));
            graph.output(name, wire);
        }
        const std::string_view type = m_script.root->callee();
        lowered.graph = graph.finishWithBodies(std::string(type.substr(type.rfind('.') + 1)));
        lowered.graph.initializers = m_weights;  // also those that forward does not read
        return lowered;
    }

    Script& m_script;
    const std::vector<Initializer>& m_weights;
    Progress& m_progress;
    bool m_allowsUnbatched = false;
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

void lowerTorchScript(Model& model, const ScriptModule& source, Progress& progress) {
    if (source.program != nullptr) {
        lowerExportedProgram(model, *source.program, progress);
        return;
    }
    const ScriptCode& module = *source.code;
    const pytorch::Archive& archive = module.archive;
    Script script{Source({}), &module.root, &archive.load("constants", module.unpickler), {}, {}, archive.version()};
    for (const Child& constant : module.constants)
        script.constants.emplace(constant.name, *constant.node->tensor);
    Result<Lowered> lowered = attempt([&] {
        script.source = Source(archive.code());
        std::vector<Initializer> weights;
        for (const auto& [name, node] : namedTensors(model))
            script.weights.emplace(name, weights.emplace_back(Initializer{name, *node->tensor, node->tensorId}));
        const pickle::Object* examples =
            archive.has("traced_inputs.pkl") ? &archive.load("traced_inputs", module.unpickler) : nullptr;
        return Lowering(script, weights, progress).run({module.knownInputs, examples, {}, {}});
    });
    if (lowered) {
        model.graph = std::make_shared<const Graph>(std::move(lowered->graph));
        append(model.warnings, lowered->warnings);
        return;
    }
    if (!isRefusal(lowered.error()) && lowered.error().code != ErrorCode::LimitExceeded)
        fail(lowered.error());
    std::string warning = explain(lowered.error(), script.source);
    if (!module.constants.empty() && !module.isFrozen)
        warning += fmt::format(" The code has {} outside the state dict, which are left out.",
                               counted(module.constants.size(), "constant tensor"));
    model.warnings.push_back(warningThat(std::move(warning)));
}

}  // namespace ember
