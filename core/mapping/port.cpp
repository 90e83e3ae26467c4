#include "core/mapping/port.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/mapping/layout_rules.h"
#include "core/mapping/matrix_roles.h"
#include "core/mapping/port_steps.h"
#include "core/model/role.h"
#include "core/model/tree.h"
#include "core/tensor/joined.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace ember {
namespace {

using enum ModuleRole;
struct RoleWords {
    std::string_view name;
    std::string_view assumption;
};
/// In the order of ModuleRole.
constexpr RoleWords roleWords[] = {
    {"Linear", "Taken for a Linear, and transposed"},
    {"Embedding", "Taken for an Embedding, and not transposed"},
    {"Norm", "Taken for a norm"},
    {"PRelu", "Taken for a PRelu"},
    {"Fused", "Taken for the framework's own attention, transformer or recurrent module"},
    {"Separate", "Ported part by part"},
    {"Cell", "Taken for a recurrent cell"},
    {"Variant", "Taken for an enum, and written without its variant"},
    {"Keep", "Taken to be stored the other way round already, and not transposed"},
    {"PostNorm", "Taken for a transformer layer without norm_first"},
    {"PreNorm", "Taken for a transformer layer with norm_first, whose norms Burn numbers in another order"},
};
constexpr std::size_t mostNamed = 8;

std::string shown(const std::string& path) {
    return path.empty() ? "the model itself" : path;
}

/// The modules that may be either of two things, in any order.
std::vector<std::string> openBetween(std::span<const PortChoice> choices, ModuleRole one, ModuleRole other) {
    std::vector<std::string> paths;
    for (const PortChoice& choice : choices) {
        if (choice.grounds == Grounds::Open &&
            std::minmax(choice.options[0], choice.options[1]) == std::minmax(one, other))
            paths.push_back(shown(choice.path));
    }
    return paths;
}

/// The last step that is not an index, in lower case.
std::string ownName(const std::string& path) {
    std::vector<std::string_view> steps = split(path, '.');
    std::erase_if(steps, [](std::string_view step) { return parseIndex(step).has_value(); });
    return steps.empty() ? std::string() : toLowerAscii(steps.back());
}

bool mentions(const std::string& name, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

Child* tensorChild(Children& children, std::string_view name) {
    const auto found =
        std::ranges::find_if(children, [name](const Child& child) { return child.name == name && child.node->tensor; });
    return found != children.end() ? &*found : nullptr;
}

bool isStateless(const Node& node) {
    return !node.tensor && !node.scalar && node.kind != NodeKind::Opaque &&
           std::ranges::all_of(node.children, [](const Child& child) { return isStateless(*child.node); });
}

class Porter {
public:
    Porter(const Model& model, const PortOptions& options)
        : m_options(options), m_toBurn(options.to == Layout::Burn), m_source(model) {
        if (m_toBurn)
            foldWeights();
        m_matrices = matrixRolesOf(m_source, opposite(options.to));
    }

    NodePtr run() { return run(m_source.tree, {}); }
    std::vector<PortChoice> choices() const { return m_choices; }

    Diagnostics obstacles() const {
        return transformed(m_obstacles, [](const auto& each) {
            const auto& [text, remedy, option] = each.first;
            return harmThat(fmt::format("{}: {}.", text, listSome(each.second)), remedy, option);
        });
    }

    Diagnostics notes() const {
        std::map<ModuleRole, std::vector<std::string>> assumed;
        for (const PortChoice& choice : m_choices) {
            if (choice.assumed && choice.grounds != Grounds::Open)
                assumed[choice.role].push_back(shown(choice.path));
        }
        Diagnostics notes;
        notes.reserve(m_remarks.size() + assumed.size());
        for (const auto& [remark, paths] : m_remarks)
            notes.push_back(noteThat(fmt::format("{}: {}.", remark, listSome(paths))));
        for (const auto& [role, paths] : assumed)
            notes.push_back(noteThat(
                fmt::format("{}: {}.", roleWords[static_cast<int>(role)].assumption, listSome(paths, mostNamed))));
        return notes;
    }

private:
    using Stated = std::optional<ModuleRole>;

    Stated statedFor(const std::string& path) const { return m_options.roleOf ? m_options.roleOf(path) : std::nullopt; }
    void remark(std::string text, const std::string& path) { m_remarks[std::move(text)].push_back(shown(path)); }
    void addObstacle(std::string text, std::string remedy, const std::string& path, Option option = Option::None) {
        m_obstacles[{std::move(text), std::move(remedy), option}].push_back(shown(path));
    }

    void foldWeights() {
        const PlainWeights plain = foldReparametrisations(m_source.tree, [this](const std::string& path) {
            const Stated stated = statedFor(path);
            return stated != Keep && stated != Separate && m_options.fuses;
        });
        m_source.tree = plain.tree;
        for (const std::string& path : plain.folded)
            remark("Weight norm, spectral norm and pruning are folded into the weight that they compute", path);
        for (const std::string& path : plain.unknown)
            addObstacle("The file does not tell how these weights are computed from their parts",
                        "In PyTorch, call remove_parametrizations on them and save the model again.", path);
    }

    NodePtr run(const NodePtr& node, const std::string& path) {
        if (node->tensor || !holdsTensors(*node))
            return node;
        NodePtr ported = portModule(node, path, statedFor(path));
        std::string variant = m_toBurn && m_options.variantOf ? m_options.variantOf(path) : std::string();
        return variant.empty() ? ported : groupNode(NodeKind::Enum, {{std::move(variant), std::move(ported)}});
    }

    /// The first of `options` is the likeliest. What is certain is listed only once the user has overruled it.
    ModuleRole choose(const std::string& path, Stated stated, std::vector<ModuleRole> options, Grounds grounds) {
        const bool obeys = stated && std::ranges::count(options, *stated) > 0;
        const ModuleRole role = obeys ? *stated : options.front();
        if (obeys || grounds != Grounds::Certain)
            m_choices.push_back({path, role, std::move(options), !obeys, obeys ? Grounds::Certain : grounds});
        return role;
    }

    /// For a choice among names, where a wrong one would not load.
    ModuleRole choose(const std::string& path, Stated stated, std::vector<ModuleRole> options, bool certain = false) {
        return choose(path, stated, std::move(options), certain ? Grounds::Certain : Grounds::Convention);
    }

    bool fuses(const std::string& path, Stated stated, bool certain) {
        return choose(path, stated, m_options.fuses ? std::vector{Fused, Separate} : std::vector{Separate, Fused},
                      certain) == Fused;
    }

    NodePtr portModule(const NodePtr& node, const std::string& path, Stated stated) {
        if (!m_toBurn && isEnum(*node) && choose(path, stated, {Variant, Separate}, isKnownEnum(*node)) == Variant &&
            stated != Keep)
            return run(node->children[0].node, childPath(path, node->children[0].name));
        if (stated == Keep && node->findTensor("weight") == nullptr) {
            m_choices.push_back({path, Keep, {Keep}, false});
            return node;
        }
        if (NodePtr fused = m_toBurn ? split(*node, path, stated) : join(*node, path, stated))
            return fused;

        Node copy = *node;
        copy.typeName.clear();
        for (Child& child : copy.children)
            child.node = run(child.node, childPath(path, child.name));
        portOwnTensors(*node, copy.children, path, stated);
        if (NodePtr layer = transformerLayer(copy, path, stated))
            return layer;
        if (!m_toBurn)
            std::erase_if(copy.children, [](const Child& child) { return isStateless(*child.node); });
        if (copy.kind == NodeKind::Enum)
            copy.kind = NodeKind::Struct;
        if (m_toBurn && m_options.closesGaps && isSequence(*node))
            closeGaps(copy, path);
        return makeNode(std::move(copy));
    }

    NodePtr transformerLayer(const Node& parts, const std::string& path, Stated stated) {
        if (!respellTransformerLayer(parts, m_options.to, false))
            return nullptr;
        const Node* own = parts.find("norm_first");
        const bool* flag = own != nullptr && own->scalar ? std::get_if<bool>(&*own->scalar) : nullptr;
        const std::optional<bool> normFirst = flag != nullptr ? *flag : m_options.normFirst;
        std::vector options = normFirst == true ? std::vector{PreNorm, PostNorm} : std::vector{PostNorm, PreNorm};
        const bool fuses = m_options.fuses || stated == Fused;
        options.insert(fuses ? options.end() : options.begin(), Separate);
        const bool isOpen = fuses && !normFirst && !hasEqualNorms(parts);
        const ModuleRole role = choose(path, stated, std::move(options), isOpen ? Grounds::Open : Grounds::Convention);
        return role == Separate ? nullptr : respellTransformerLayer(parts, m_options.to, role == PreNorm);
    }

    void checkResetGate(const Node& torchModule, const std::string& path) {
        if (!(m_options.resetsAfter && (m_toBurn || canResetAfter(m_source.origin.release))) &&
            recogniseModule(torchModule, Layout::PyTorch).value_or(ModuleType()).name.starts_with("GRU"))
            addObstacle(
                "Up to Burn 0.16, and later without reset_after, a Gru applies its reset gate before the hidden "
                "product. PyTorch's GRU applies it afterwards, so no weights make the two agree",
                "Write that cell by hand in the other framework, and give it the role Separate.", path, Option::Module);
    }

    static bool isEnum(const Node& node) {
        const bool hasOneCapital = node.children.size() == 1 && isCapitalised(node.children[0].name);
        return node.kind == NodeKind::Enum || (hasOneCapital && !node.children[0].node->tensor);
    }

    static bool isKnownEnum(const Node& node) { return node.kind == NodeKind::Enum && !node.typeName.empty(); }

    NodePtr split(const Node& node, const std::string& path, Stated stated) {
        if (node.find("out_proj") != nullptr) {
            if (NodePtr attention = splitAttention(node))
                return fuses(path, stated, true) ? attention : nullptr;
        }
        const bool isRecurrent = node.find("weight_hh_l0") != nullptr || node.find("weight_hh") != nullptr;
        if (NodePtr layers = isRecurrent ? splitRecurrent(node) : nullptr) {
            if (!fuses(path, stated, true))
                return nullptr;
            if (layers->isList())
                remark("Burn has no recurrent stacks, so the layers become a Vec", path);
            checkResetGate(node, path);
            return layers;
        }
        if (m_options.fuses && stated != Separate &&
            (isRecurrent || node.find("in_proj_weight") != nullptr || node.find("_packed_params") != nullptr))
            addObstacle("Burn has no projected LSTM, no attention with bias_k and no packed quantised layer",
                        "Write such a module by hand in Rust, and give it the role Keep.", path, Option::Module);
        return nullptr;
    }

    NodePtr join(const Node& node, const std::string& path, Stated stated) {
        if (NodePtr attention = node.find("query") != nullptr ? joinAttention(node) : nullptr)
            return fuses(path, stated, false) ? attention : nullptr;
        const NodePtr layers = joinRecurrent(node);
        const NodePtr cell = layers ? joinRecurrentCell(node) : nullptr;
        if (!layers)
            return nullptr;
        std::vector options = m_options.fuses ? std::vector{Fused, Separate} : std::vector{Separate, Fused};
        if (cell)
            options.push_back(Cell);
        const ModuleRole role = choose(path, stated, std::move(options));
        if (role == Separate)
            return nullptr;
        checkResetGate(*layers, path);
        return role == Fused ? layers : cell;
    }

    void portOwnTensors(const Node& source, Children& children, const std::string& path, Stated stated) {
        const Tensor* weight = source.findTensor("weight");
        const Tensor* bias = source.findTensor("bias");
        const bool isNorm =
            weight != nullptr && (weight->rank() == 1 || (bias != nullptr && bias->shape() == weight->shape()));
        if (weight != nullptr && roleOf(childPath(path, "weight"), *source.find("weight")) != TensorRole::Weight)
            return;
        if (matrixOf(source) != nullptr) {
            const bool isLinear = matrixRole(path, stated, bias != nullptr) == Linear;
            if (isLinear && !weight->hasValues() && weight->encoding() && !weight->encoding()->stored.empty()) {
                // A writer would pass its bytes on as they are, under the new shape.
                addObstacle("A matrix whose values cannot be decoded cannot be transposed",
                            "Start from a file of the model that is not quantised.", path);
            } else if (isLinear) {
                NodePtr& param = tensorChild(children, "weight")->node;
                Node transposed = *param;
                transposed.tensor = transposedMatrix(*weight);
                param = makeNode(std::move(transposed));
            }
        } else if (m_toBurn && isNorm) {
            nameForBurn(source, children, path, stated);
        } else if (!m_toBurn && weight == nullptr) {
            nameForTorch(source, children, path, stated);
        }
        if (source.findTensor("running_mean") != nullptr && source.findTensor("running_var") != nullptr &&
            stated != Keep)
            completeBatchNorm(children, path);
    }

    ModuleRole matrixRole(const std::string& path, Stated stated, bool hasBias) {
        MatrixRole likeliest = m_matrices.at(path);
        if (likeliest.grounds != Grounds::Certain && !hasBias && m_options.declaredRoleOf) {
            if (const Stated declared = m_options.declaredRoleOf(path))
                likeliest = {*declared};
        }
        std::vector options = hasBias ? std::vector{Linear, Keep, Embedding} : std::vector{Linear, Embedding, Keep};
        std::ranges::stable_partition(options, [&](ModuleRole role) { return role == likeliest.role; });
        return choose(path, stated, std::move(options), likeliest.grounds);
    }

    void nameForBurn(const Node& source, Children& children, const std::string& path, Stated stated) {
        const bool isAlone = source.findTensor("bias") == nullptr && source.findTensor("running_mean") == nullptr;
        const bool isSlope =
            isAlone && (source.typeName == "PReLU" || source.findTensor("weight")->elementCount() == 1 ||
                        mentions(ownName(path), {"relu", "act"}));
        // An entry of a Sequential has no name to go by.
        const bool isNameless =
            parseIndex(path.substr(path.rfind('.') + 1)) && !mentions(ownName(path), {"norm", "ln"});
        const Grounds grounds = !isAlone || !source.typeName.empty() ? Grounds::Certain
                                : isNameless && !isSlope             ? Grounds::Open
                                                                     : Grounds::Convention;
        const ModuleRole role =
            choose(path, stated, isSlope ? std::vector{PRelu, Norm, Keep} : std::vector{Norm, PRelu, Keep}, grounds);
        if (role != Keep)
            rename(children, "weight", role == Norm ? "gamma" : "alpha", path);
        if (role == Norm)
            rename(children, "bias", "beta", path);
    }

    /// A `gamma` among other modules is a scale of the model's own, and keeps its name.
    void nameForTorch(const Node& source, Children& children, const std::string& path, Stated stated) {
        const auto isOnly = [&](std::initializer_list<std::string_view> names) {
            return std::ranges::all_of(source.children, [&](const Child& child) {
                return !holdsTensors(*child.node) || std::ranges::count(names, child.name) > 0;
            });
        };
        if (source.findTensor("gamma") != nullptr && isOnly({"gamma", "beta", "running_mean", "running_var"})) {
            const bool certain = source.find("beta") != nullptr || source.find("epsilon") != nullptr;
            if (choose(path, stated, {Norm, Separate}, certain) == Norm) {
                rename(children, "gamma", "weight", path);
                rename(children, "beta", "bias", path);
            }
        } else if (source.findTensor("alpha") != nullptr && isOnly({"alpha"}) &&
                   choose(path, stated, {PRelu, Separate}, source.find("alpha_value") != nullptr) == PRelu) {
            rename(children, "alpha", "weight", path);
        }
    }

    static void rename(Children& children, std::string_view from, std::string to, const std::string& path) {
        Child* child = tensorChild(children, from);
        if (child != nullptr && tensorChild(children, to) != nullptr)
            fail(ErrorCode::InvalidArgument, fmt::format("'{}' has both '{}' and '{}'", shown(path), from, to),
                 "Rename one of them, or give the module the role Keep.");
        if (child != nullptr)
            child->name = std::move(to);
    }

    void completeBatchNorm(Children& children, const std::string& path) {
        const std::string counter = "num_batches_tracked";
        if (!m_toBurn) {
            if (tensorChild(children, counter) == nullptr) {
                children.push_back({counter, paramNode(filledTensor(DType::I64, {}, 0))});
                remark("PyTorch counts batches, so a counter of zero is added", path);
            }
            return;
        }
        if (std::erase_if(children, [&](const Child& child) { return child.name == counter; }) > 0)
            remark("Burn does not count batches, so the counter is dropped", path);
        if (tensorChild(children, "gamma") == nullptr && tensorChild(children, "beta") == nullptr) {
            const Tensor mean = *tensorChild(children, "running_mean")->node->tensor;
            children.insert(children.begin(), {{"gamma", paramNode(filledTensor(mean.dtype(), mean.shape(), 1))},
                                               {"beta", paramNode(filledTensor(mean.dtype(), mean.shape(), 0))}});
            remark("Burn's BatchNorm always scales and shifts, so ones and zeros are added", path);
        }
    }

    void closeGaps(Node& list, const std::string& path) {
        Children& elements = list.children;
        if (!list.isList()) {
            list.kind = NodeKind::Vec;
            std::erase_if(elements, [](const Child& child) { return !holdsTensors(*child.node); });
        }
        if (elements.back().name != std::to_string(elements.size() - 1))
            remark("A Sequential's entries without tensors leave gaps, which are closed", path);
        for (std::size_t index = 0; index < elements.size(); ++index)
            elements[index].name = std::to_string(index);
    }

    const PortOptions& m_options;
    bool m_toBurn;
    Model m_source;
    std::unordered_map<std::string, MatrixRole> m_matrices;
    std::vector<PortChoice> m_choices;
    std::map<std::string, std::vector<std::string>> m_remarks;
    std::map<std::tuple<std::string, std::string, Option>, std::vector<std::string>> m_obstacles;
};

}  // namespace

std::string_view nameOf(ModuleRole role) {
    return roleWords[static_cast<int>(role)].name;
}

ModuleRole roleNamed(std::string_view name) {
    std::vector<std::string> names;
    for (const RoleWords& words : roleWords) {
        if (toLowerAscii(words.name) == toLowerAscii(name))
            return static_cast<ModuleRole>(names.size());
        names.emplace_back(words.name);
    }
    fail(ErrorCode::InvalidArgument, fmt::format("a module cannot have the role '{}'", name),
         "The roles are " + join(names, ", ") + ".");
}

Diagnostics questionsOn(std::span<const PortChoice> choices) {
    Diagnostics questions;
    const auto ask = [&](ModuleRole one, ModuleRole other, std::string_view difference) {
        const std::vector<std::string> paths = openBetween(choices, one, other);
        if (!paths.empty())
            questions.push_back(harmThat(
                fmt::format("{}, and nothing tells which {}: {}.", difference,
                            paths.size() == 1 ? "this is" : "these are", listSome(paths, mostNamed)),
                fmt::format("Give each module the role {} or {}{}.", nameOf(one), nameOf(other),
                            std::ranges::count(paths, shown({})) > 0 ? "; the model itself has an empty path" : ""),
                Option::Module));
    };
    ask(Linear, Embedding, "A Linear's matrix is transposed and an Embedding's is not");
    ask(Linear, Keep, "Some matrices here are stored as a Linear's and some the other way round");
    ask(Norm, PRelu, "Burn calls a norm's weight gamma and a PRelu's alpha");
    if (const std::vector<std::string> paths = openBetween(choices, PreNorm, PostNorm); !paths.empty())
        questions.push_back(
            harmThat(fmt::format("With norm_first, Burn and PyTorch number a transformer layer's norms in "
                                 "different orders, and the weights cannot tell whether these have it: {}.",
                                 listSome(paths)),
                     "Say whether they do.", Option::NormFirst));
    return questions;
}

Diagnostic questionOnLayout(const Model& model) {
    return harmThat(
        model.transposedByHand
            ? "Matrices were transposed by hand, so it is not clear whether the weights still need a port."
            : "The file does not tell whether its matrices are stored as Burn stores them or as PyTorch does.",
        "Say which layout they have.", Option::SourceLayout);
}

bool canResetAfter(std::optional<BurnRelease> release) {
    return !release || *release >= BurnRelease{17};
}

Ported port(const Model& model, const PortOptions& options) {
    Porter porter(model, options);
    Ported ported{model};
    ported.model.tree = porter.run();
    ported.model.layout = options.to;
    ported.model.layoutGuessed = ported.model.transposedByHand = false;
    // What was known of the file's fields and names is no longer true of the tree.
    ported.model.origin.fieldsOf.reset();
    ported.model.origin.templateFile.clear();
    ported.model.origin.rivalTemplates.clear();
    if (model.details)
        ported.model.details = model.details->after(FormatDetails::Change::Port);
    ported.model.graph = nullptr;
    // These marks of the old layout would be believed when the file is opened again.
    std::erase_if(ported.model.metadata, [&](const Child& entry) {
        const std::string* text = textOf(entry.node.get());
        return text != nullptr && ((entry.name == layoutKey && layoutNamed(*text)) ||
                                   (entry.name == "format" && *text == "pt" && options.to == Layout::Burn));
    });
    ported.choices = porter.choices();
    if (options.closesGaps && options.to == Layout::Burn)
        recordForRoundTrip(ported.model, model.tree, ported.choices);
    else if (options.closesGaps)
        completeRoundTrip(ported.model);
    ported.notes = porter.notes();
    if (model.graph)
        ported.notes.push_back(warningThat("The graph is dropped, as it needs the weights as they were."));
    ported.obstacles = porter.obstacles();
    append(ported.model.guesses, ported.obstacles);
    append(ported.model.guesses, questionsOn(ported.choices));
    return ported;
}

}  // namespace ember
