#include "core/mapping/port.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/burn/details.h"
#include "core/mapping/fused_modules.h"
#include "core/mapping/layout_rules.h"
#include "core/model/tree.h"
#include "core/tensor/joined.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace ember {
namespace {

using enum ModuleRole;
using Severity = Loss::Severity;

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
};

/// How often names and shapes speak for each layout.
struct Evidence {
    std::size_t burnNorms = 0;
    std::size_t torchNorms = 0;
    std::size_t burnLinears = 0;
    std::size_t torchLinears = 0;

    explicit Evidence(const Node& root) { add(root); }

    void add(const Node& node) {
        const Tensor* weight = node.findTensor("weight");
        const Tensor* bias = node.findTensor("bias");
        burnNorms += node.findTensor("gamma") != nullptr && node.findTensor("beta") != nullptr;
        torchNorms += (weight != nullptr && weight->rank() == 1) || node.findTensor("weight_hh_l0") != nullptr ||
                      node.findTensor("in_proj_weight") != nullptr;
        if (weight != nullptr && bias != nullptr && weight->rank() == 2 && weight->shape()[0] != weight->shape()[1]) {
            burnLinears += bias->shape() == Shape{weight->shape()[1]};
            torchLinears += bias->shape() == Shape{weight->shape()[0]};
        }
        for (const Child& child : node.children)
            add(*child.node);
    }
};

/// The last step that is not an index, in lower case.
std::string ownName(const std::string& path) {
    std::vector<std::string_view> steps = split(path, '.');
    std::erase_if(steps, [](std::string_view step) { return parseIndex(step).has_value(); });
    return steps.empty() ? std::string() : toLowerAscii(steps.back());
}

bool mentions(const std::string& name, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

/// A matrix without a bias, by its name or else by its shape: a table of tokens is much longer than it is wide.
ModuleRole likelyMatrix(const std::string& path, const Shape& shape) {
    const std::string name = ownName(path);
    if (mentions(name, {"proj", "linear", "fc", "dense", "head", "classifier", "out"}))
        return Linear;
    if (mentions(name, {"emb", "wte", "wpe", "token", "lookup", "table", "shared", "relative_attention_bias"}))
        return Embedding;
    return shape[0] > 8 * shape[1] ? Embedding : Linear;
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
        : m_options(options), m_toBurn(options.to == Layout::Burn), m_evidence(*model.tree),
          m_isRecord(burn::detailsOf(model).fieldsOf.has_value()) {}

    NodePtr run(const NodePtr& node, const std::string& path) {
        if (node->tensor || !holdsTensors(*node))
            return node;
        NodePtr ported = portModule(node, path, m_options.roleOf ? m_options.roleOf(path) : std::nullopt);
        std::string variant = m_toBurn && m_options.variantOf ? m_options.variantOf(path) : std::string();
        return variant.empty() ? ported : groupNode(NodeKind::Enum, {{std::move(variant), std::move(ported)}});
    }

    std::vector<PortChoice> choices() const { return m_choices; }

    std::vector<Loss> notes() const {
        constexpr std::size_t mostNamed = 8;
        std::map<ModuleRole, std::vector<std::string>> assumed;
        for (const PortChoice& choice : m_choices) {
            if (choice.assumed)
                assumed[choice.role].push_back(shown(choice.path));
        }
        std::vector<Loss> notes;
        notes.reserve(m_remarks.size() + assumed.size() + 1);
        for (const auto& [remark, paths] : m_remarks)
            notes.push_back({remark.first, fmt::format("{}: {}.", remark.second, listSome(paths))});
        for (const auto& [role, paths] : assumed)
            notes.push_back({Severity::Note, fmt::format("{}: {}.", roleWords[static_cast<int>(role)].assumption,
                                                         listSome(paths, mostNamed))});
        if (!assumed.empty())
            notes.push_back({Severity::Note, "Where an assumption is wrong, state the module's role (--module)."});
        return notes;
    }

private:
    using Stated = std::optional<ModuleRole>;

    static std::string shown(const std::string& path) { return path.empty() ? "the model itself" : path; }

    void remark(std::string text, const std::string& path, Severity severity = Severity::Note) {
        m_remarks[{severity, std::move(text)}].push_back(shown(path));
    }

    /// The first of `options` is the likeliest. What is `certain` is listed only once the user has overruled it.
    ModuleRole choose(const std::string& path, Stated stated, std::vector<ModuleRole> options, bool certain = false) {
        const bool obeys = stated && std::ranges::count(options, *stated) > 0;
        const ModuleRole role = obeys ? *stated : options.front();
        if (obeys || !certain)
            m_choices.push_back({path, role, std::move(options), !obeys});
        return role;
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
        if (const NodePtr layer = respellTransformerLayer(copy, m_options.to); layer && fuses(path, stated, false))
            return layer;
        if (!m_toBurn)
            std::erase_if(copy.children, [](const Child& child) { return isStateless(*child.node); });
        if (copy.kind == NodeKind::Enum)
            copy.kind = NodeKind::Struct;
        if (m_toBurn && m_options.closesGaps && copy.isList())
            closeGaps(copy.children, path);
        return makeNode(std::move(copy));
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
            if (recogniseModule(node, Layout::PyTorch).value_or(ModuleType()).name.starts_with("GRU"))
                remark("These compute as PyTorch does with reset_after, Burn's default from 0.17", path);
            return layers;
        }
        if (isRecurrent || node.find("in_proj_weight") != nullptr || node.find("weight_v") != nullptr)
            remark("Burn has no such module (a projected LSTM, attention with bias_k, or a weight norm), so its own "
                   "tensors stay as they are",
                   path, Severity::Warning);
        return nullptr;
    }

    NodePtr join(const Node& node, const std::string& path, Stated stated) {
        if (NodePtr attention = node.find("query") != nullptr ? joinAttention(node) : nullptr)
            return fuses(path, stated, false) ? attention : nullptr;
        const NodePtr layers = joinRecurrent(node);
        const NodePtr cell = layers ? joinRecurrentCell(node) : nullptr;
        if (!cell)
            return layers && fuses(path, stated, false) ? layers : nullptr;
        const ModuleRole role = choose(
            path, stated, m_options.fuses ? std::vector{Fused, Cell, Separate} : std::vector{Separate, Fused, Cell});
        return role == Fused ? layers : role == Cell ? cell : nullptr;
    }

    void portOwnTensors(const Node& source, Children& children, const std::string& path, Stated stated) {
        const Tensor* weight = source.findTensor("weight");
        const Tensor* bias = source.findTensor("bias");
        const bool isNorm =
            weight != nullptr && (weight->rank() == 1 || (bias != nullptr && bias->shape() == weight->shape()));
        if (weight != nullptr && weight->rank() == 2 && !isNorm) {
            const bool isLinear = matrixRole(source, path, stated) == Linear;
            if (isLinear && !weight->hasValues() && weight->encoding() && !weight->encoding()->stored.empty()) {
                // A writer would pass its bytes on as they are, under the new shape.
                remark("A matrix whose values are not available cannot be transposed, so it stays as it is", path,
                       Severity::Warning);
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

    ModuleRole matrixRole(const Node& node, const std::string& path, Stated stated) {
        const Shape& shape = node.findTensor("weight")->shape();
        const std::uint64_t outputs = shape[m_toBurn ? 0 : 1];
        // GPT-2's Conv1D and Burn's column layout are Linears that are stored as the other side stores them.
        const std::size_t usual = m_toBurn ? m_evidence.torchLinears : m_evidence.burnLinears;
        const std::size_t reversed = m_toBurn ? m_evidence.burnLinears : m_evidence.torchLinears;
        const auto among = [&](ModuleRole likeliest, bool certain) {
            std::vector options{Linear, Embedding, Keep};
            std::ranges::stable_partition(options, [likeliest](ModuleRole role) { return role == likeliest; });
            return choose(path, stated, std::move(options), certain);
        };
        if (node.typeName == "Linear" || node.typeName == "Embedding")
            return among(node.typeName == "Linear" ? Linear : Embedding, true);
        if (const Tensor* bias = node.findTensor("bias")) {
            if (shape[0] != shape[1])
                return bias->elementCount() == outputs ? among(Linear, true) : among(Keep, false);
            return among(reversed > usual ? Keep : Linear, reversed == 0);
        }
        // A record spells an absent bias out.
        if (m_isRecord)
            return among(node.find("bias") != nullptr ? Linear : Embedding, true);
        return among(likelyMatrix(path, shape), false);
    }

    void nameForBurn(const Node& source, Children& children, const std::string& path, Stated stated) {
        const bool isAlone = source.findTensor("bias") == nullptr && source.findTensor("running_mean") == nullptr;
        const bool isSlope =
            isAlone && (source.typeName == "PReLU" || source.findTensor("weight")->elementCount() == 1 ||
                        mentions(ownName(path), {"relu", "act"}));
        const ModuleRole role =
            choose(path, stated, isSlope ? std::vector{PRelu, Norm, Keep} : std::vector{Norm, PRelu, Keep},
                   !isAlone || !source.typeName.empty());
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

    void closeGaps(Children& elements, const std::string& path) {
        if (elements.back().name != std::to_string(elements.size() - 1))
            remark("A Sequential's entries without tensors leave gaps, which are closed", path);
        for (std::size_t index = 0; index < elements.size(); ++index)
            elements[index].name = std::to_string(index);
    }

    const PortOptions& m_options;
    bool m_toBurn;
    Evidence m_evidence;
    bool m_isRecord;
    std::vector<PortChoice> m_choices;
    std::map<std::pair<Severity, std::string>, std::vector<std::string>> m_remarks;
};

/// What was known of a Burn file's fields and bytes is no longer true of its tree.
std::shared_ptr<const FormatDetails> detailsAfterPort(const Model& model) {
    if (dynamic_cast<const burn::Details*>(model.details.get()) == nullptr)
        return model.details;
    auto details = std::make_shared<burn::Details>();
    details->release = burn::detailsOf(model).release;
    return details;
}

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

std::string_view nameOf(Layout layout) {
    return layout == Layout::Burn ? "burn" : "pytorch";
}

std::optional<Layout> evidentLayout(const Model& model) {
    const Evidence evidence(*model.tree);
    const bool forBurn = evidence.burnNorms + evidence.burnLinears > 0;
    const bool forTorch = evidence.torchNorms + evidence.torchLinears > 0;
    const std::string* format = textOf(findChild(model.metadata, "format"));
    const bool saysTorch = format != nullptr && *format == "pt";
    if (model.layoutGuessed && saysTorch)
        return Layout::PyTorch;
    if (forBurn != forTorch)
        return forBurn ? Layout::Burn : Layout::PyTorch;
    if (!model.layoutGuessed)
        return model.layout;
    // Either side has a Linear that is stored the other way round, so the norms decide.
    if ((evidence.burnNorms > 0) != (evidence.torchNorms > 0))
        return evidence.burnNorms > 0 ? Layout::Burn : Layout::PyTorch;
    return forBurn ? std::optional(model.layout) : std::nullopt;
}

Ported port(const Model& model, const PortOptions& options) {
    Porter porter(model, options);
    Model ported = model;
    ported.tree = porter.run(model.tree, {});
    ported.layout = options.to;
    ported.layoutGuessed = false;
    ported.details = detailsAfterPort(model);
    ported.graph = nullptr;
    std::vector<Loss> notes = porter.notes();
    if (model.graph)
        notes.push_back({Severity::Warning, "The graph is dropped, as it needs the weights as they were."});
    return {std::move(ported), porter.choices(), std::move(notes)};
}

}  // namespace ember
