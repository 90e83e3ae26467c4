#include "core/formats/burn/templates/structure.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/burn/schema/conform.h"
#include "core/formats/burn/schema/rust_source.h"
#include "core/model/modules.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace ember::burn {
namespace {

using Form = Type::Form;

/// From this release an array of constants is one nil.
constexpr BurnRelease firstWithCollapsedConstants{21};

std::string fieldOf(const std::string& path) {
    return path.substr(path.rfind('.') + 1);
}

std::map<std::vector<std::string>, std::vector<std::string>> modulesByFields(BurnRelease release) {
    std::map<std::vector<std::string>, std::vector<std::string>> modules;
    for (const rust::Item* item : burnTypes(release).items()) {
        if (!item->derives("Module"))
            continue;
        std::vector<std::string> fields = transformed(item->fields, &rust::Field::name);
        std::ranges::sort(fields);
        if (!fields.empty())
            modules[fields].push_back(item->name);
    }
    return modules;
}

/// "layer", "norm" of "layer_norm2" or "LayerNorm".
std::vector<std::string> wordsOfField(std::string_view name) {
    std::vector<std::string> words;
    char previous = '_';
    for (const char letter : name) {
        if (letter != '_' && !isDigit(letter)) {
            if (previous == '_' || isDigit(previous) || (isUpper(letter) && !isUpper(previous)))
                words.emplace_back();
            words.back() += toLowerAscii(std::string_view(&letter, 1));
        }
        previous = letter;
    }
    return words;
}

/// Whether by convention a field of this name is one number, one flag, or one module without parameters, and no list.
bool namesOneConstant(std::string_view name) {
    std::vector<std::string> words = wordsOfField(name);
    if (words.size() > 1 && words.back() == "d")  // of "pool2d"
        words.pop_back();
    if (words.empty())
        return false;
    const std::string& last = words.back();
    if (words.size() > 1 && last == "size")
        return isInWordList(words[words.size() - 2],
                            "hidden vocab batch embedding embed head intermediate block state");
    return (words.size() > 1 && isInWordList(words.front(), "n num d is has use dropout activation")) ||
           isInWordList(last,
                        "activation act relu gelu silu elu selu tanh sigmoid swish mish softmax softplus hardswish "
                        "dropout drop pool maxpool avgpool pooling flatten upsample identity "
                        "eps epsilon rate prob probability momentum temperature ratio factor threshold "
                        "dim width height depth len length count id token phantom marker backend device");
}

/// Whether by convention a field of this name is an Option.
bool namesAnOption(std::string_view name) {
    const std::vector<std::string> words = wordsOfField(name);
    return !words.empty() && isInWordList(words.back(), "bias downsample shortcut skip residual");
}

/// Finds Burn's own modules in a tree and gives them the fields of the schema's release.
class ModuleAdapter {
public:
    ModuleAdapter(Schema& target, Provenance provenance) : m_target(target), m_provenance(provenance) {}

    /// The tree with Burn's modules adapted and all else as it was.
    NodePtr adapt(const NodePtr& node, const std::string& path = {}) {
        if (node->children.empty())
            return node;
        if (NodePtr module = node->kind == NodeKind::Struct ? asBurnModule(node, path) : nullptr)
            return module;
        noteOwnFields(*node, path);
        Node copy = *node;
        for (Child& child : copy.children)
            child.node = adapt(child.node, childPath(path, child.name));
        return makeNode(std::move(copy));
    }

    /// The type of an adapted tree, for bincode. Fails with NeedsTemplate, and lists what the tree leaves open.
    const Type& typeOf(const NodePtr& adapted) {
        std::vector<std::string> open;
        if (!m_provenance.record && m_hasOtherModules)
            open.emplace_back(
                "which fields without parameters (activations, dropout, sizes) the model's own structs have");
        if (!m_ambiguous.empty())
            open.push_back("the types of " + listSome(m_ambiguous));
        const Type& type = typeAt(*adapted, {}, open);
        if (!open.empty())
            fail(
                ErrorCode::NeedsTemplate,
                "bincode needs what the source does not say: " +
                    join(std::span(open).first(std::min<std::size_t>(open.size(), 12)), "; ") +
                    (open.size() > 12 ? "; and more" : ""),
                fmt::format("Give the model's Rust source, or a .bin of the model that Burn {} saved, as the template.",
                            m_target.release().text()),
                Option::Template);
        return type;
    }

    /// The signs that Burn would refuse the adapted tree. A plain model, of structs and lists of layers, shows none.
    Diagnostics harms(Needs needs) const {
        const BurnRelease target = m_target.release();
        const std::optional<BurnRelease> source = m_provenance.record;
        Diagnostics diagnostics;
        const auto harm = [&](std::string message) {
            diagnostics.push_back(
                harmThat(std::move(message),
                         fmt::format("Give the model's Rust source, or a {} of it that Burn {} saved.",
                                     needs == Needs::Type ? ".bin" : "record", target.text()),
                         Option::Template));
        };
        const auto has = [this](std::initializer_list<std::string_view> starts) {
            return std::ranges::any_of(starts, [this](std::string_view start) {
                return std::ranges::any_of(m_moduleTypes,
                                           [start](const std::string& type) { return type.starts_with(start); });
            });
        };

        if (!source && !m_enums.empty())
            harm(fmt::format("The model is built with enums ({}), and the file omits every variant and list without "
                             "parameters. Burn refuses a record that lacks one.",
                             listSome(m_enums)));
        if (!source && m_provenance.savedByBurn && has({"Embedding"}) && has({"Transformer", "MultiHeadAttention"}) &&
            !m_hasPositions)
            harm("This transformer has no learned position embedding, so it probably has a PositionalEncoding or a "
                 "RotaryEncoding. The file omits those, and Burn refuses a record that lacks one.");
        if (target < firstWithByteTensors && has({"Conv"}) && !m_unnamedNorms.empty())
            harm(fmt::format("The file does not say whether {} is an InstanceNorm, which Burn {} saves differently.",
                             listSome(m_unnamedNorms), target.text()));

        std::vector<std::string> ambiguous = m_isModule ? ambiguousNils(needs) : std::vector<std::string>();
        if (needs == Needs::Type) {
            std::ranges::copy_if(m_filledFields, std::back_inserter(ambiguous),
                                 [](const std::string& path) { return namesAnOption(fieldOf(path)); });
            if (!ambiguous.empty())
                harm(
                    fmt::format("The model may have Options ({}), and the file does not show which fields are. Bincode "
                                "stores an Option differently.",
                                listSome(ambiguous)));
        } else if (source >= firstWithCollapsedConstants && target < firstWithCollapsedConstants &&
                   !ambiguous.empty()) {
            harm(fmt::format("Burn {} saves a list of constants as one nil, so the file does not say whether these are "
                             "lists: {}. If one is, Burn {} refuses the record.",
                             source->text(), listSome(ambiguous), target.text()));
        }
        return diagnostics;
    }

private:
    NodePtr asBurnModule(const NodePtr& node, const std::string& path) {
        std::vector<std::string> names;
        std::optional<ModuleType> guess;
        if (m_provenance.record) {
            names = modulesWithTheseFields(*node);
        } else {
            guess = recogniseBurnModule(*node);
            if (!guess)
                return nullptr;
            m_moduleTypes.insert(guess->name);
            if (guess->name == "LayerNorm")
                settleNorm(*guess, path);
            names.push_back(guess->name);
        }
        for (const std::string& name : names) {
            const Type& type = m_target.burnType(name);
            const Result<NodePtr> adapted = attempt([&] { return conform(node, type, path); });
            if (!adapted)
                continue;
            if (guess && !guess->alternatives.empty()) {
                m_ambiguous.push_back(fmt::format("{} ({}, not {})", path, name, join(guess->alternatives, " or ")));
                if (name.starts_with("Conv") && m_target.release() < firstWithCollapsedConstants)
                    return asEitherConvolution(node, path);
            }
            m_burnModules[adapted->get()] = &type;
            return *adapted;
        }
        return nullptr;
    }

    /// A named record may have more fields than its module, and anything in place of a constant. So the arrays of a
    /// transposed convolution suit a plain one too.
    NodePtr asEitherConvolution(const NodePtr& node, const std::string& path) {
        const std::string name = fmt::format("ConvTranspose{}d", node->findTensor("weight")->rank() - 2);
        Children fields = conform(node, m_withArrays.burnType(name), path)->children;
        fields.push_back({std::string(eitherConvolutionMark), noneNode()});
        return groupNode(NodeKind::Struct, std::move(fields));
    }

    /// The norms with gamma and beta differ only in constants, except for the InstanceNorm of Burn 0.13.
    void settleNorm(ModuleType& guess, const std::string& path) {
        const std::vector<std::string> words = wordsOfField(fieldOf(path));
        const auto says = [&](std::string_view start, std::string_view letters) {
            return std::ranges::any_of(
                words, [&](const std::string& word) { return word.starts_with(start) || word == letters; });
        };
        if (std::ranges::count(guess.alternatives, "InstanceNorm") == 0 || says("layer", "ln") || says("group", "gn"))
            return;
        if (says("inst", "inorm"))
            guess = {.name = "InstanceNorm"};
        else
            m_unnamedNorms.push_back(path);
    }

    void noteOwnFields(const Node& node, const std::string& path) {
        m_hasOtherModules = true;
        if (!path.empty() && kindOfNamedGroup(node.children) == NodeKind::Enum && !node.children.front().node->tensor)
            m_enums.push_back(path);
        for (const Child& child : node.children) {
            m_isModule = m_isModule && !child.node->scalar && child.node->kind != NodeKind::Tensor;
            m_hasPositions = m_hasPositions || child.name.find("pos") != std::string::npos || child.name == "wpe";
            if (child.node->kind == NodeKind::None && node.kind == NodeKind::Struct)
                m_nils.push_back(childPath(path, child.name));
            else if (node.kind == NodeKind::Struct && holdsTensors(*child.node))
                m_filledFields.push_back(childPath(path, child.name));
        }
    }

    /// A nil is a constant, an absent Option or, from 0.21, a whole list of constants. Bincode has to know whether the
    /// model has Options, and the named records before 0.21 which fields are lists.
    std::vector<std::string> ambiguousNils(Needs needs) const {
        std::set<std::string> filled;
        std::ranges::transform(m_filledFields, std::inserter(filled, filled.end()), fieldOf);
        std::vector<std::string> paths;
        std::ranges::copy_if(m_nils, std::back_inserter(paths), [&](const std::string& path) {
            const bool isOption = filled.contains(fieldOf(path)) || namesAnOption(fieldOf(path));
            return isOption ? needs == Needs::Type : !namesOneConstant(fieldOf(path));
        });
        return paths;
    }

    std::vector<std::string> modulesWithTheseFields(const Node& node) {
        std::vector<std::string> fields = transformed(node.children, &Child::name);
        std::ranges::sort(fields);
        const auto lookUp = [&](BurnRelease release) {
            auto& modules = m_modulesByFields[release];
            if (modules.empty())
                modules = modulesByFields(release);
            const auto found = modules.find(fields);
            return found != modules.end() ? found->second : std::vector<std::string>();
        };
        std::vector<std::string> names = lookUp(*m_provenance.record);
        // A git build can carry a neighbour's version. Too few fields would match a user's struct by chance.
        for (int minor = 8; names.empty() && fields.size() >= 3 && minor <= lastWithRecorders.minor; ++minor)
            names = lookUp({minor});
        return names;
    }

    const Type& typeAt(const Node& node, const std::string& path, std::vector<std::string>& open) {
        if (const auto known = m_burnModules.find(&node); known != m_burnModules.end())
            return *known->second;
        if (node.tensor) {
            return m_target.add(
                {.form = node.kind == NodeKind::Param ? Form::Param : Form::Tensor, .kind = node.tensor->kind()});
        }
        Type type{.form = node.kind == NodeKind::None ? Form::Constant : Form::Struct};
        if (node.scalar || node.kind == NodeKind::Opaque)
            open.push_back(fmt::format("the Rust type of '{}'", path));
        else if (node.kind == NodeKind::Enum)
            open.push_back(
                fmt::format("the position of variant {} in the enum '{}'", node.children.front().name, path));
        else if (node.isList())
            open.push_back(fmt::format("whether '{}' is a Vec, an array or a tuple", path));
        else if (node.kind == NodeKind::Map || (node.kind == NodeKind::Struct && !holdsTensors(node)))
            open.push_back(fmt::format("the Rust type of '{}', or whether it is an Option", path));
        for (const Child& child : node.children)
            type.members.push_back({child.name, &typeAt(*child.node, childPath(path, child.name), open)});
        return m_target.add(std::move(type));
    }

    Schema& m_target;
    Provenance m_provenance;
    std::map<BurnRelease, std::map<std::vector<std::string>, std::vector<std::string>>> m_modulesByFields;
    std::map<const Node*, const Type*> m_burnModules;
    std::vector<std::string> m_ambiguous;
    Schema m_withArrays{BurnRelease{20}};

    // What the model's own structs show.
    bool m_hasOtherModules = false;
    bool m_isModule = true;
    std::vector<std::string> m_nils;
    std::vector<std::string> m_filledFields;
    std::vector<std::string> m_enums;
    std::vector<std::string> m_unnamedNorms;
    std::set<std::string> m_moduleTypes;
    bool m_hasPositions = false;
};

}  // namespace

Structured adaptModules(const NodePtr& tree, Schema& schema, const Provenance& provenance, Needs needs,
                        Diagnostics& harms) {
    ModuleAdapter adapter(schema, provenance);
    Structured structured{adapter.adapt(tree)};
    if (needs == Needs::Type)
        structured.type = &adapter.typeOf(structured.tree);
    append(harms, adapter.harms(needs));
    return structured;
}

}  // namespace ember::burn
