#include "core/edit/merge_checks.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/text/tokenizer.h"
#include "core/model/aliases.h"
#include "core/model/graph.h"
#include "core/model/hub.h"
#include "core/model/hub_files.h"
#include "core/model/role.h"
#include "core/model/tree.h"
#include "core/tensor/joined.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace ember {
namespace {

[[noreturn]] void refuseOther(const Model& other, std::string difference,
                              std::string remedy = "Choose models that were trained from one base.") {
    fail({.code = ErrorCode::InvalidArgument,
          .file = other.origin.file,
          .cause = std::move(difference),
          .remedy = std::move(remedy)});
}

bool isGguf(const Model& model) {
    return findChild(model.metadata, "general.architecture") != nullptr;
}

bool haveOneTokenizerFile(const Model& a, const Model& b) {
    const auto isSame = [&](std::string_view name) {
        return hubFile(a, name).value_or(Bytes()).text() == hubFile(b, name).value_or(Bytes()).text();
    };
    return !isGguf(a) && !isGguf(b) && std::ranges::all_of(media::tokenizerFiles, isSame) &&
           isSame("added_tokens.json") && isSame("tokenizer_config.json");
}

/// Empty also for the fillers with which a GGUF's vocabulary reaches the rows of its embedding.
std::string_view tokenAt(const media::Tokenizer& tokenizer, std::size_t id) {
    const std::string_view token = id < tokenizer.size() ? tokenizer.token(static_cast<media::TokenId>(id)) : "";
    return token.starts_with("[PAD") && token == fmt::format("[PAD{}]", id) ? "" : token;
}

bool isSameSetting(const Node& a, const Node& b) {
    if (const auto left = realOf(&a), right = realOf(&b); left && right)
        return static_cast<float>(*left) == static_cast<float>(*right);
    return formatValue(a) == formatValue(b);
}

void compareConfigs(const WeightTable& base, const WeightTable& other, Diagnostics& notes) {
    constexpr std::string_view shapesWeights = "num_attention_heads num_key_value_heads n_head n_heads num_heads";
    constexpr std::string_view ofNoEffect = "_name_or_path dtype torch_dtype transformers_version use_cache model_type "
                                            "initializer_range tie_word_embeddings";
    if (base.modelType().empty() || other.modelType().empty())
        return;
    // A GGUF calls a Mistral a Llama.
    if (base.modelType() != other.modelType() && base.isGguf() == other.isGguf())
        refuseOther(other.model(), fmt::format("its model_type is '{}', and the base's is '{}'",
                                               printable(other.modelType()), printable(base.modelType())));
    std::map<std::string, NodePtr> theirs;
    for (Child& leaf : leavesOf(groupNode(NodeKind::Struct, other.config().children)))
        theirs.emplace(std::move(leaf.name), std::move(leaf.node));
    std::vector<std::string> differences;
    for (const auto& [key, node] : leavesOf(groupNode(NodeKind::Struct, base.config().children))) {
        const auto found = theirs.find(key);
        if (found == theirs.end() || isInWordList(key, ofNoEffect) || isSameSetting(*node, *found->second))
            continue;
        // A GGUF has the scaling of RoPE as a tensor.
        if (base.isGguf() != other.isGguf() && key.ends_with("rope_type"))
            continue;
        differences.push_back(printable(fmt::format("{} is {} and not {}", key, shortened(formatValue(*found->second)),
                                                    shortened(formatValue(*node)))));
        if (isInWordList(key, shapesWeights))
            refuseOther(other.model(), "its " + differences.back() + ", as in the base");
    }
    if (!differences.empty())
        notes.push_back(warningThat(fmt::format("The result has the base's config. In that of {}, {}.", other.title(),
                                                listSome(differences, 6))));
}

/// Exports of one model differ in their nodes too, so this is no refusal.
void compareGraphs(const Model& base, const Model& other, Diagnostics& notes) {
    if (!base.origin.format.holds.graph || !other.origin.format.holds.graph || !base.graph || !other.graph)
        return;
    const auto [ours, theirs] =
        std::ranges::mismatch(base.graph->nodes, other.graph->nodes, {}, &GraphNode::op, &GraphNode::op);
    const bool hasOurs = ours != base.graph->nodes.end();
    const bool hasTheirs = theirs != other.graph->nodes.end();
    if (hasOurs || hasTheirs)
        notes.push_back(warningThat(printable(fmt::format(
            "The result has the base's graph. In that of {}, node {} is {} and not {}.", other.origin.file,
            ours - base.graph->nodes.begin(), hasTheirs ? theirs->op : "missing", hasOurs ? ours->op : "missing"))));
}

/// These lie in files of their own, which the result takes from the base.
void compareStepWeights(const Model& base, const Model& other, Diagnostics& notes) {
    for (const Model* model : {&base, &other}) {
        for (const std::string& name : stepWeightsOf(*model)) {
            if (hubFile(base, name).value_or(Bytes()).text() != hubFile(other, name).value_or(Bytes()).text())
                return notes.push_back(harmThat(
                    fmt::format("The models differ in {}, and the result would keep the base's.", printable(name)),
                    "Merge those files on their own, and put the result in its place.", Option::AcceptLoss));
        }
    }
}

/// A graph keeps a quantised weight as integers and scales, which a merge would leave as the base has them.
void requireSameCodes(const WeightTable& base, const WeightTable& other, Progress& progress) {
    if (!base.model().origin.format.holds.graph)
        return;
    for (const Child& entry : base.entries()) {
        const Tensor& tensor = entry.node->tensor.value();
        const bool isCode = tensor.kind() == Kind::Int && sizeOf(tensor.dtype()) == 1;
        if (!tensor.hasValues() || (!isCode && roleOf(entry.name, *entry.node) != TensorRole::Scale))
            continue;
        const std::string name = other.ownName(entry.name);
        if (name.empty() || !haveEqualValues(tensor, other.at(name), progress))
            refuseOther(base.model(),
                        fmt::format("'{}' belongs to a quantised weight, and those of a graph are not merged",
                                    printable(entry.name)),
                        "Merge the models that these were quantised from, and add --quantize.");
    }
}

/// A GGUF stacks the experts that a folder may keep apart. Gives `other`'s values for a tensor of the other form.
std::optional<Tensor> regroupedExperts(const WeightTable& other, const std::string& name, std::set<std::string>& used) {
    constexpr std::string_view mark = ".experts.";
    const std::size_t place = name.find(mark);
    if (place == std::string::npos)
        return std::nullopt;
    const std::string module = name.substr(0, place + mark.size());
    const std::vector<std::string_view> steps = split(std::string_view(name).substr(module.size()), '.');
    if (const auto expert = steps.size() == 3 && steps[2] == "weight" ? parseIndex(steps[0]) : std::nullopt) {
        const std::string_view field = steps[1] == "w1"   ? "gate_proj"
                                       : steps[1] == "w2" ? "down_proj"
                                       : steps[1] == "w3" ? "up_proj"
                                                          : steps[1];
        const std::string stack = other.ownName(module + std::string(field));
        const Shape shape = stack.empty() ? Shape() : other.at(stack).shape();
        if (shape.size() != 3 || *expert >= shape[0])
            return std::nullopt;
        used.insert(stack);
        return reshaped(sliced(other.at(stack), 0, *expert, 1), {shape[1], shape[2]});
    }
    std::vector<Tensor> experts;
    while (steps.size() == 1) {
        const std::string each = other.ownName(fmt::format("{}{}.{}.weight", module, experts.size(), steps[0]));
        if (each.empty())
            break;
        used.insert(each);
        Shape shape = other.at(each).shape();
        shape.insert(shape.begin(), 1);
        experts.push_back(reshaped(other.at(each), shape));
    }
    return experts.empty() ? std::nullopt : std::optional(concatenated(experts, 0));
}

}  // namespace

std::optional<std::size_t> requireSameVocabulary(const Model& base, const Model& other, Diagnostics& notes,
                                                 Progress& progress, AddedTokens added) {
    if (!media::hasTokenizer(base) || !media::hasTokenizer(other) || haveOneTokenizerFile(base, other))
        return std::nullopt;
    const auto tokenizers =
        attempt([&] { return std::pair(media::tokenizerOf(base, progress), media::tokenizerOf(other, progress)); });
    progress.checkCancelled();
    if (!tokenizers) {
        notes.push_back(harmThat("The vocabularies cannot be compared: " + tokenizers.error().cause + ".",
                                 "Make sure that they are the same.", Option::AcceptLoss));
        return std::nullopt;
    }
    const auto& [ours, theirs] = *tokenizers;
    const auto spelled = [](std::string_view token) {
        return token.empty() ? "missing" : "'" + printable(shortened(std::string(token))) + "'";
    };
    for (std::size_t id = 0; id < std::max(ours->size(), theirs->size()); ++id) {
        const std::string_view own = tokenAt(*ours, id);
        const std::string_view given = tokenAt(*theirs, id);
        const auto token = static_cast<media::TokenId>(id);
        // llama.cpp's converter respells some tokens.
        if (own == given || (isGguf(base) != isGguf(other) && !own.empty() && !given.empty() &&
                             ours->piece(token) == theirs->piece(token)))
            continue;
        if (id >= ours->size() && added == AddedTokens::Allowed)
            return theirs->size();
        refuseOther(other,
                    fmt::format("its vocabulary differs: token {} is {} here, and {} in the base", id, spelled(given),
                                spelled(own)),
                    "Choose models that share a vocabulary, or give the base this tokenizer first.");
    }
    return std::nullopt;
}

bool isMerged(const Child& entry) {
    return entry.node->tensor.value().kind() == Kind::Float &&
           roleOf(entry.name, *entry.node) <= TensorRole::Statistic && !entry.name.starts_with("rope_f");
}

WeightTable::Names namesFor(const Model& base, std::span<const Snapshot> others) {
    const bool areAlike =
        std::ranges::all_of(others, [&](const Snapshot& other) { return isGguf(*other) == isGguf(base); });
    return areAlike ? WeightTable::Names::Stored : WeightTable::Names::Transformers;
}

std::map<std::string, Tensor> counterpartsOf(const WeightTable& base, const WeightTable& other, Diagnostics& notes,
                                             Progress& progress) {
    requireSameVocabulary(base.model(), other.model(), notes, progress);
    compareConfigs(base, other, notes);
    compareGraphs(base.model(), other.model(), notes);
    compareStepWeights(base.model(), other.model(), notes);
    requireSameCodes(base, other, progress);
    const WeightTable aliased(withAliasesAsTensors(other.model()), WeightTable::Names::Stored);
    std::map<std::string, Tensor> counterparts;
    std::set<std::string> used;
    const char* ifUnpaired =
        base.model().origin.format.holds.graph != other.model().origin.format.holds.graph
            ? "If they were trained from one base, put the checkpoint into the graph with convert --weights, and merge "
              "the two graphs."
        : base.isGguf() == other.isGguf()
            ? "Choose models that were trained from one base."
            : "If they were trained from one base, convert the other to GGUF too, and merge the two.";
    for (const Child& entry : base.entries()) {
        if (!isMerged(entry))
            continue;
        const WeightTable& table = other.ownName(entry.name).empty() ? aliased : other;
        std::string name = table.ownName(entry.name);
        const bool isTied = name.empty() && mayShareEmbedding(entry.name);
        name = isTied ? other.sharedEmbedding() : name;
        const std::optional<Tensor> found =
            name.empty() ? regroupedExperts(other, entry.name, used) : (isTied ? other : table).at(name);
        if (!found)
            refuseOther(other.model(), fmt::format("it has no '{}', which the base has", printable(entry.name)),
                        ifUnpaired);
        const Tensor& tensor = *found;
        name = name.empty() ? entry.name : name;
        const Shape& shape = entry.node->tensor.value().shape();
        if (tensor.shape() != shape)
            refuseOther(other.model(), fmt::format("'{}' is {} here, and {} in the base", printable(name),
                                                   formatShape(tensor.shape()), formatShape(shape)));
        if (tensor.kind() != Kind::Float || !tensor.hasValues())
            refuseOther(other.model(),
                        fmt::format("'{}' is {} here, and has floats in the base", printable(name), tensor.typeName()));
        counterparts.emplace(entry.name, tensor);
        used.insert(std::move(name));
    }
    const WeightTable baseAliased(withAliasesAsTensors(base.model()), WeightTable::Names::Stored);
    for (const Child& entry : other.entries()) {
        if (!isMerged(entry) || used.contains(entry.name) || !baseAliased.ownName(entry.name).empty())
            continue;
        const auto embedding = counterparts.find(mayShareEmbedding(entry.name) ? base.sharedEmbedding() : "");
        if (embedding == counterparts.end() ||
            !haveEqualValues(entry.node->tensor.value(), embedding->second, progress))
            refuseOther(other.model(), fmt::format("it has '{}', which the base lacks", printable(entry.name)),
                        ifUnpaired);
    }
    if (counterparts.empty())
        refuseOther(base.model(), "it has no weights", "Choose a model.");
    return counterparts;
}

}  // namespace ember
