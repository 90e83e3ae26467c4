#include "core/mapping/matrix_roles.h"

#include "core/base/text.h"
#include "core/mapping/name_likeness.h"
#include "core/model/layout.h"
#include "core/model/tree.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace ember {
namespace {

using enum ModuleRole;

/// `words` are parted by blanks. One that ends in * also stands for every word that contains it.
bool isAmong(std::string_view word, std::string_view words) {
    return std::ranges::any_of(split(words, ' '), [word](std::string_view each) {
        return each.ends_with('*') ? word.find(each.substr(0, each.size() - 1)) != std::string_view::npos
                                   : word == each;
    });
}

/// Words that name the layer itself.
std::optional<ModuleRole> roleOfNoun(std::string_view word) {
    if (isAmong(word, "linear* proj* fc lin head classifier"))
        return Linear;
    return isAmong(word, "emb embs embd embed* wte wpe lookup table tables codebook codebooks lut")
               ? std::optional(Embedding)
               : std::nullopt;
}

/// Words that name what the layer is for.
std::optional<ModuleRole> roleOfPurpose(std::string_view word) {
    if (isAmong(word, "token tokens tok pos position positions vocab shared word words bias"))
        return Embedding;
    return isAmong(word, "q k v o kv qk qkv w wq wk wv wo wi wqkv query queries key keys value values attention mlp ff "
                         "gate router up down out output outputs score logits lora l layer layers hidden fcs "
                         "receptance reduction")
               ? std::optional(Linear)
               : std::nullopt;
}

/// GPT-2's names for its Conv1D, a Linear that is stored as Burn stores one.
bool isConv1dName(std::string_view name) {
    return isAmong(name, "c_attn c_proj c_fc q_attn");
}

/// How the Linears whose bias betrays it are stored.
struct Orientations {
    std::size_t usual = 0;
    std::size_t reversed = 0;
    std::size_t reversedByName = 0;
};

class Classifier {
public:
    Classifier(const Model& model, Layout from) : m_from(from), m_isRecord(model.origin.fieldsOf.has_value()) {
        if (model.graph)
            m_uses = matrixUses(*model.graph);
        const NodePtr top = groupNode(NodeKind::Struct, {{"", model.tree}});
        count(*top, m_inFile, true);
        visit(*top, {});
    }

    std::unordered_map<std::string, MatrixRole> roles() && { return std::move(m_roles); }

private:
    std::uint64_t inputsOf(const Node& module) const { return matrixOf(module)->shape()[m_from == Layout::PyTorch]; }
    std::uint64_t outputsOf(const Node& module) const { return matrixOf(module)->shape()[m_from == Layout::Burn]; }

    void count(const Node& parent, Orientations& seen, bool deep) const {
        for (const Child& child : parent.children) {
            const std::optional<Layout> layout = layoutOfLinear(*child.node);
            seen.usual += layout == m_from;
            seen.reversed += layout == opposite(m_from);
            seen.reversedByName += layout == opposite(m_from) && isConv1dName(child.name);
            if (deep)
                count(*child.node, seen, true);
        }
    }

    void visit(const Node& parent, const std::string& path) {
        Orientations siblings;
        count(parent, siblings, false);
        const bool isChain = isSequence(parent);
        std::vector<const Node*> chain;
        for (const Child& child : parent.children) {
            if (matrixOf(*child.node) != nullptr)
                chain.push_back(child.node.get());
        }
        // Only a Sequential leaves gaps, and each of its entries takes what the one before gives.
        const bool isSequential =
            isChain && !chain.empty() && parseIndex(parent.children.back().name) >= parent.children.size();
        std::size_t position = 0;
        for (const Child& child : parent.children) {
            if (child.node->tensor)
                continue;
            const std::string own = childPath(path, child.name);
            visit(*child.node, own);
            if (matrixOf(*child.node) == nullptr)
                continue;
            if (const std::optional<MatrixRole> known = stated(*child.node, own))
                m_roles[own] = *known;
            else if (child.node->findTensor("bias") != nullptr)
                m_roles[own] = withBias(child, siblings);
            else
                m_roles[own] = withoutBias(*child.node, own, byNeighbours(chain, position, isSequential), isChain);
            ++position;
        }
    }

    std::optional<MatrixRole> stated(const Node& module, const std::string& path) const {
        if (const auto use = m_uses.find(childPath(path, "weight")); use != m_uses.end())
            return MatrixRole{!use->second ? Embedding : use->second == m_from ? Linear : Keep};
        // PyTorch has variants of its layers. In Rust, such a name is one of the project's own types.
        const bool isOwnType = m_from == Layout::Burn && module.typeName != "Embedding" && module.typeName != "Linear";
        const std::string_view type = isOwnType ? std::string_view() : module.typeName;
        if (type.starts_with("Embedding"))
            return MatrixRole{Embedding};
        // Only a role that is not certain is listed, and so undone by the port back.
        if (layoutOfLinear(module) == opposite(m_from) || type == "Conv1D")
            return MatrixRole{Keep, Grounds::Convention};
        return type.ends_with("Linear") ? std::optional(MatrixRole{Linear}) : std::nullopt;
    }

    /// GPT-2's Conv1D and Burn's column layout are stored the other way round, which a square one does not show.
    MatrixRole withBias(const Child& child, const Orientations& siblings) const {
        if (layoutOfLinear(*child.node) || m_inFile.reversed == 0)
            return {Linear};
        if (m_inFile.reversedByName == m_inFile.reversed)
            return {isConv1dName(child.name) ? Keep : Linear, Grounds::Convention};
        return {Linear, siblings.usual > 0 && siblings.reversed == 0 ? Grounds::Convention : Grounds::Open};
    }

    std::optional<ModuleRole> byNeighbours(const std::vector<const Node*>& chain, std::size_t position,
                                           bool isSequential) const {
        if (chain.size() < 2)
            return std::nullopt;
        // A table takes integers, so it can only come first.
        if (position > 0 && isSequential)
            return Linear;
        const Node& module = *chain[position];
        const Node& other = *chain[position > 0 ? position - 1 : 1];
        const Shape& shape = matrixOf(module)->shape();
        if (shape != matrixOf(other)->shape() && position > 0)
            return outputsOf(other) == inputsOf(module) ? std::optional(Linear) : std::nullopt;
        const bool feedsAsLinear = position == 0 && outputsOf(module) == inputsOf(other);
        const bool feedsAsTable = position == 0 && shape[1] == inputsOf(other);
        if (feedsAsLinear != feedsAsTable && (isSequential || shape != matrixOf(other)->shape()))
            return feedsAsLinear ? Linear : Embedding;
        // A network that does without biases starts as it goes on.
        return feedsAsLinear && isSequential && other.find("bias") == nullptr ? std::optional(Linear) : std::nullopt;
    }

    MatrixRole withoutBias(const Node& module, const std::string& path, std::optional<ModuleRole> byPlace,
                           bool isInList) const {
        if (m_isRecord)
            return {roleInRecord(module)};
        if (const std::optional<ModuleRole> role = isInList && byPlace ? byPlace : conventionalRole(path))
            return {*role, Grounds::Convention};
        const Shape& shape = matrixOf(module)->shape();
        if (shape[0] == shape[1])
            return {Linear, shape[0] == 1 ? Grounds::Certain : Grounds::Open};
        // Fields are mostly declared in the order in which they compute.
        if (byPlace == Linear)
            return {Linear, Grounds::Shape};
        // A table of tokens is much longer than it is wide, and hardly any table is shorter.
        if (shape[0] > 8 * shape[1])
            return {Embedding, Grounds::Shape};
        return {Linear, shape[0] < shape[1] ? Grounds::Shape : Grounds::Open};
    }

    Layout m_from;
    bool m_isRecord;
    std::unordered_map<std::string, std::optional<Layout>> m_uses;
    Orientations m_inFile;
    std::unordered_map<std::string, MatrixRole> m_roles;
};

}  // namespace

std::unordered_map<std::string, MatrixRole> matrixRolesOf(const Model& model, Layout from) {
    return Classifier(model, from).roles();
}

std::optional<ModuleRole> conventionalRole(std::string_view modulePath) {
    std::vector<std::string_view> steps = split(modulePath, '.');
    // PEFT names a matrix after its adapter, and wraps the layer that it adapts.
    std::erase_if(steps, [](auto step) { return parseIndex(step) || step == "default" || step == "base_layer"; });
    if (steps.empty())
        return std::nullopt;
    const NameWords words = wordsOfPaths(std::array{std::string(steps.back())}).front();
    // GPT-NeoX's name for its head, and the projection of a picture's patches.
    if (steps.back() == "embed_out" || steps.back().starts_with("patch_emb"))
        return Linear;
    // The last word rules: an `embed_proj` projects, and an `output_embedding` embeds.
    for (const auto roleOfWord : {roleOfNoun, roleOfPurpose}) {
        for (const NameWord& word : std::views::reverse(words)) {
            if (const std::optional<ModuleRole> role = roleOfWord(word.text))
                return role;
        }
    }
    return std::nullopt;
}

bool isSequence(const Node& module) {
    const auto isNumbered = [](const Child& child) { return parseIndex(child.name).has_value(); };
    return module.isList() || (std::ranges::all_of(module.children, isNumbered) && hasLayers(module));
}

ModuleRole roleInRecord(const Node& module) {
    return module.find("bias") != nullptr ? Linear : Embedding;
}

}  // namespace ember
