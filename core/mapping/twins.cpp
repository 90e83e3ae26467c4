#include "core/mapping/twins.h"

#include "core/base/error.h"
#include "core/mapping/field_names.h"
#include "core/mapping/layout_rules.h"
#include "core/mapping/matrix_roles.h"
#include "core/mapping/model_part.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

/// Travels with a tensor's node through the port.
struct Label final : FormatDetails {
    Label(std::string path, NodePtr node) : path(std::move(path)), node(std::move(node)) {}

    std::string path;
    NodePtr node;
};

NodePtr labelled(const NodePtr& node, const std::string& path) {
    Node copy = *node;
    if (node->tensor)
        copy.details = std::make_shared<Label>(path, node);
    for (Child& child : copy.children)
        child.node = labelled(child.node, childPath(path, child.name));
    return makeNode(std::move(copy));
}

/// How well a port fits the Burn model; more is better.
using Fit = std::pair<std::size_t, double>;

class Fitter {
public:
    explicit Fitter(const Model& burn) : m_params(burn) {
        const std::vector<std::string> paths = neutralPaths(m_params);
        for (std::size_t index = 0; index < paths.size(); ++index)
            m_tensors.emplace(paths[index], m_params.entries()[index].tensor());
    }

    bool isWhole(const Fit& fit) const { return fit.first == m_tensors.size(); }

    /// The count of shared paths, and then how near the first values of the transformers' norms are.
    Fit of(const Model& ported) const {
        const ParamMap params(ported);
        const std::vector<std::string> paths = neutralPaths(params);
        Fit fit;
        for (std::size_t index = 0; index < paths.size(); ++index) {
            const auto twin = m_tensors.find(paths[index]);
            if (twin == m_tensors.end())
                continue;
            ++fit.first;
            if (paths[index].find("norm_") != std::string::npos)
                fit.second -= distance(params.entries()[index].tensor(), twin->second);
        }
        return fit;
    }

private:
    static double distance(const Tensor& a, const Tensor& b) {
        constexpr std::uint64_t mostValues = 256;
        if (!a.hasValues() || !b.hasValues())
            return 0;
        std::vector<double> left(std::min({mostValues, a.elementCount(), b.elementCount()}));
        std::vector<double> right(left.size());
        Scratch scratch;
        a.readValues(0, std::span(left), scratch);
        b.readValues(0, std::span(right), scratch);
        double sum = 0;
        for (std::size_t index = 0; index < left.size(); ++index)
            sum += std::isfinite(left[index] - right[index]) ? std::abs(left[index] - right[index]) : 0;
        return sum;
    }

    ParamMap m_params;
    std::unordered_map<std::string, Tensor> m_tensors;
};

std::set<std::string> unsettledIn(const Model& model, const std::vector<PortChoice>& choices) {
    std::set<std::string> guessed;
    for (const PortChoice& choice : choices) {
        if (choice.grounds >= Grounds::Shape)
            guessed.insert(childPath(choice.path, "weight"));
    }
    std::set<std::string> paths;
    for (const Child& leaf : guessed.empty() ? Children() : tensorsOf(model.tree)) {
        const auto* label = dynamic_cast<const Label*>(leaf.node->details.get());
        if (label != nullptr && guessed.contains(label->path))
            paths.insert(leaf.name);
    }
    return paths;
}

}  // namespace

std::optional<Layout> loadedLayout(const Model& model) {
    return model.layoutGuessed ? evidentLayout(model) : model.layout;
}

bool differInLayout(const Model& a, const Model& b) {
    const std::optional<Layout> layout = loadedLayout(a);
    return layout && loadedLayout(b) == opposite(*layout) && hasLayers(*a.tree) && hasLayers(*b.tree);
}

std::optional<Twin::Source> Twin::sourceOf(const ParamEntry& ported) {
    const auto* label = dynamic_cast<const Label*>(ported.node->details.get());
    if (label == nullptr)
        return std::nullopt;
    const Tensor& original = *label->node->tensor;
    const bool transposed =
        original.source() != ported.tensor().source() || original.shape() != ported.tensor().shape();
    return Source{{label->path, {}, label->node}, transposed};
}

Twin burnTwinOf(const Model& torch, const Model& burn, Progress& progress) {
    progress.begin("Pairing tensors");
    Model source = torch;
    source.tree = labelled(torch.tree, {});
    const Fitter fitter(burn);
    std::optional<Fit> best;
    Twin twin;
    std::vector<PortChoice> choices;
    const auto offer = [&](const Ported& ported, const NodePtr& tree, std::vector<std::string> notes) {
        progress.checkCancelled();
        Model model = ported.model;
        model.tree = withFieldNamesFor(tree, Layout::Burn).tree;
        if (const Fit fit = fitter.of(model); !best || fit > *best) {
            best = fit;
            twin = {std::move(model), {}, std::move(notes)};
            choices = ported.choices;
        }
    };
    const auto tryPort = [&](const PortOptions& options, std::vector<std::string> notes) {
        const Result<Ported> ported = attempt([&] { return port(source, options); });
        if (!ported)
            return false;
        offer(*ported, ported->model.tree, notes);
        if (const ModelPart part = modelPartOf(ported->model.tree); !part.path.empty()) {
            notes.push_back(fmt::format("Of the PyTorch file, only the model at '{}' is compared.", part.path));
            offer(*ported, part.tree, notes);
        }
        return std::ranges::count(ported->choices, ModuleRole::PostNorm, &PortChoice::role) > 0;
    };

    PortOptions options{.closesGaps = false};
    if (burn.origin.fieldsOf) {
        options.declaredRoleOf = [&burn](const std::string& path) {
            const NodePtr module = nodeAt(burn.tree, path);
            return module ? std::optional(roleInRecord(*module)) : std::nullopt;
        };
    }
    if (tryPort(options, {})) {
        options.normFirst = true;
        tryPort(options, {"The transformer layers' norms pair as they do with norm_first."});
    }
    if (!best || !fitter.isWhole(*best)) {
        options.fuses = false;
        tryPort(options, {});
    }
    if (!best)
        return {torch};
    // A file that says that it is a raw copy is no port.
    if (evidentLayout(burn) != Layout::PyTorch)
        twin.unsettled = unsettledIn(twin.model, choices);
    return twin;
}

}  // namespace ember
