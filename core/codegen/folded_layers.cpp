#include "core/codegen/folded_layers.h"

#include "core/base/text.h"
#include "core/codegen/blocks.h"
#include "core/codegen/emitter.h"
#include "core/codegen/rust/names.h"
#include "core/graph/scopes.h"

#include <algorithm>

namespace ember::codegen {
namespace {

std::string_view parentOf(std::string_view path) {
    const std::size_t dot = withoutIndex(path).rfind('.');
    return dot == std::string_view::npos ? std::string_view() : path.substr(0, dot);
}

bool isNamedLikeANorm(std::string_view path) {
    const std::string words = snakeCase(stemOf(path.substr(parentOf(path).size())));
    return isOneOf(std::string_view(words).substr(words.rfind('_') + 1),
                   {"bn", "bns", "batchnorm", "norm", "norms", "normalization"});
}

class Restorer {
public:
    explicit Restorer(Steps& steps) : m_steps(steps) { count(steps.steps); }

    /// The first `kept` scopes are those of the `if` or the loop around the steps.
    void restore(std::vector<Step>& steps, std::size_t kept) {
        for (Step& step : steps) {
            for (Body& body : step.bodies)
                restore(body.steps, scopesOf(*step.first).size());
            if (isOneOf(step.node.op, {"Conv", "ConvTranspose", "Gemm", "MatMul"}))
                restore(step, kept);
        }
    }

private:
    void count(const std::vector<Step>& steps) {
        for (const Step& step : steps) {
            for (const std::string& scope : scopesOf(*step.first))
                ++m_stepsIn[scope];
            for (const Body& body : step.bodies)
                count(body.steps);
        }
    }

    /// Empty where the exporter has renamed them.
    std::string moduleOfWeights(const Step& step) const {
        for (std::size_t input = 1; input < step.node.inputs.size(); ++input) {
            const std::string& name = m_steps[step.node.inputs[input]].weight;
            if (name.find('.') != std::string::npos && isChosenName(name, "onnx"))
                return name.substr(0, name.rfind('.'));
        }
        return {};
    }

    void restore(Step& step, std::size_t kept) {
        Scopes scopes = scopesOf(*step.first);
        const std::string module = moduleOfWeights(step);
        if (scopes.size() <= kept || step.node.inputs.size() < 2 || !m_steps[step.node.inputs[1]].constant ||
            (module + '.').starts_with(scopes.back() + '.'))
            return;
        // A BatchNorm in a Sequential has only a number. Tied weights name a module that has steps of its own.
        const std::string parent(parentOf(module));
        const bool hasLeftItsModule = !module.empty() && !m_stepsIn.contains(module) &&
                                      m_stepsIn.at(scopes.back()) == 1 &&
                                      (parent.empty() || m_stepsIn.contains(parent));
        const bool isInANorm = isNamedLikeANorm(scopes.back()) && (!module.empty() || m_stepsIn.at(scopes.back()) == 1);
        if (!hasLeftItsModule && !isInANorm)
            return;
        scopes.resize(module.empty() ? scopes.size() - 1 : kept);
        for (std::size_t end = 1; end <= module.size() && scopes.size() < GraphNode::mostScopes; ++end) {
            if (end < module.size() && module[end] != '.')
                continue;
            const std::string path = module.substr(0, end);
            if ((end == module.size() || m_stepsIn.contains(path)) && std::ranges::count(scopes, path) == 0)
                scopes.push_back(path);
        }
        GraphNode first = *step.first;
        first.scopes = std::make_shared<const Scopes>(std::move(scopes));
        step.first = std::make_shared<const GraphNode>(std::move(first));
    }

    Steps& m_steps;
    std::unordered_map<std::string, std::size_t> m_stepsIn;  ///< By scope.
};

}  // namespace

void restoreFoldedLayers(Steps& steps) {
    Restorer(steps).restore(steps.steps, 0);
}

}  // namespace ember::codegen
