#include "core/mapping/parameter_order.h"

#include "core/base/text.h"

#include <algorithm>
#include <numeric>

namespace ember {
namespace {

struct Family {
    std::string_view modelTypes;
    std::string_view chains;
};

// Siblings that are in no chain together have no known order. A task's head is in none, as releases move it about.
constexpr Family families[] = {
    {"llama mistral qwen2 qwen3 gemma gemma2 gemma3_text phi3 olmo2 granite smollm3",
     "embed_tokens layers norm,q_proj k_proj v_proj o_proj,q_norm k_norm,gate_proj up_proj,self_attn mlp,"
     "self_attn input_layernorm post_attention_layernorm pre_feedforward_layernorm post_feedforward_layernorm"},
    {"bert roberta xlm-roberta camembert",
     "embeddings encoder pooler,attention intermediate output,self output,"
     "query key value,dense LayerNorm,dense layer_norm,predictions seq_relationship,dense out_proj"},
    {"distilbert", "embeddings transformer,attention sa_layer_norm ffn output_layer_norm,q_lin k_lin v_lin out_lin,"
                   "lin1 lin2,vocab_transform vocab_layer_norm"},
    {"gpt2", "wte wpe h ln_f,ln_1 attn ln_2 mlp,c_attn c_proj,c_fc c_proj"},
    {"gpt_neox", "embed_in layers final_layer_norm,query_key_value dense,dense_h_to_4h dense_4h_to_h,"
                 "input_layernorm post_attention_layernorm attention mlp"},
    {"t5 mt5", "shared encoder decoder,block final_layer_norm,q k v o,wi wo,wi_0 wi_1 wo,SelfAttention layer_norm,"
               "EncDecAttention layer_norm,DenseReluDense layer_norm"},
    {"bart", "shared encoder decoder,layers layernorm_embedding,k_proj v_proj q_proj out_proj,"
             "self_attn self_attn_layer_norm encoder_attn encoder_attn_layer_norm fc1 fc2 final_layer_norm"},
    {"modernbert", "embeddings layers final_norm,attn_norm attn mlp_norm mlp,Wqkv Wo,Wi Wo,dense norm"},
};

constexpr std::size_t mostTopModules = 5;
/// With more siblings than this, only a list has a known order.
constexpr std::size_t mostSiblings = 256;

std::string_view firstStep(std::string_view path) {
    return path.substr(0, path.find('.'));
}

}  // namespace

ParameterOrder ParameterOrder::ofModelType(std::string_view modelType) {
    ParameterOrder order;
    order.m_chains = {{"weight", "bias"}};
    for (const Family& family : families) {
        if (modelType.empty() || !isInWordList(modelType, family.modelTypes))
            continue;
        for (const std::string_view chain : split(family.chains, ','))
            order.m_chains.push_back(split(chain, ' '));
    }
    return order;
}

ParameterOrder ParameterOrder::ofPaths(std::span<const std::string> inOrder) {
    ParameterOrder order;
    for (const std::string& path : inOrder)
        order.m_listed.emplace(path, order.m_listed.size());
    return order;
}

std::vector<ParameterOrder> ParameterOrder::withEachTopOrder(std::span<const std::string> paths) const {
    std::map<std::string, std::string_view> samples;
    for (const std::string& path : paths) {
        if (firstStep(path) != path)
            samples.emplace(firstStep(path), path);
    }
    if (!m_listed.empty() || samples.size() > mostTopModules)
        return {*this};
    std::vector<std::string> modules;
    modules.reserve(samples.size());
    for (const auto& [name, path] : samples)
        modules.push_back(name);
    std::vector<ParameterOrder> orders;
    do {
        bool isPossible = true;
        for (auto first = modules.begin(); first != modules.end(); ++first)
            isPossible = isPossible && std::none_of(first, modules.end(), [&](const std::string& later) {
                             return precedes(samples[later], samples[*first]);
                         });
        if (isPossible)
            orders.emplace_back(*this).m_topModules = modules;
    } while (std::ranges::next_permutation(modules).found);
    return orders;
}

bool ParameterOrder::precedes(std::string_view a, std::string_view b) const {
    if (!m_listed.empty())
        return m_listed.find(a)->second < m_listed.find(b)->second;
    const auto topA = std::ranges::find(m_topModules, firstStep(a));
    const auto topB = std::ranges::find(m_topModules, firstStep(b));
    if (topA != topB && topA != m_topModules.end() && topB != m_topModules.end())
        return topA < topB;
    while (firstStep(a) == firstStep(b)) {
        const std::size_t length = firstStep(a).size() + 1;
        if (length > a.size() || length > b.size())
            return false;
        a.remove_prefix(length);
        b.remove_prefix(length);
    }
    const std::string_view stepA = firstStep(a);
    const std::string_view stepB = firstStep(b);
    if ((stepA == a) != (stepB == b))
        return stepA == a;
    if (const auto indexA = parseIndex(stepA), indexB = parseIndex(stepB); indexA && indexB)
        return *indexA < *indexB;
    return std::ranges::any_of(m_chains, [&](const std::vector<std::string_view>& chain) {
        return std::find(std::ranges::find(chain, stepA), chain.end(), stepB) != chain.end();
    });
}

/// `members` share their first `prefix` characters, and take the positions from `first` on.
void ParameterOrder::place(std::span<const std::string> paths, const std::vector<std::size_t>& members,
                           std::size_t prefix, std::size_t first, Positions& positions) const {
    if (members.size() == 1) {
        positions[members.front()] = first;
        return;
    }
    std::map<std::string_view, std::vector<std::size_t>> bySteps;
    for (const std::size_t member : members) {
        if (paths[member].size() < prefix)
            return;
        bySteps[firstStep(std::string_view(paths[member]).substr(prefix))].push_back(member);
    }
    std::vector<std::pair<std::string_view, std::vector<std::size_t>>> siblings(bySteps.begin(), bySteps.end());
    const auto indexOf = [](const auto& sibling) { return parseIndex(sibling.first); };
    if (std::ranges::all_of(siblings, [&](const auto& sibling) { return indexOf(sibling).has_value(); })) {
        std::ranges::sort(siblings, {}, indexOf);
        for (const auto& [step, inner] : siblings) {
            place(paths, inner, prefix + step.size() + 1, first, positions);
            first += inner.size();
        }
        return;
    }
    if (siblings.size() > mostSiblings)
        return;
    for (const auto& [step, inner] : siblings) {
        std::size_t before = 0;
        std::size_t after = 0;
        for (const auto& [otherStep, others] : siblings) {
            before += precedes(paths[others.front()], paths[inner.front()]) ? others.size() : 0;
            after += precedes(paths[inner.front()], paths[others.front()]) ? others.size() : 0;
        }
        if (before + inner.size() + after == members.size())
            place(paths, inner, prefix + step.size() + 1, first + before, positions);
    }
}

std::vector<std::optional<std::size_t>> ParameterOrder::positionsOf(std::span<const std::string> paths) const {
    Positions positions(paths.size());
    std::vector<std::size_t> all(paths.size());
    std::iota(all.begin(), all.end(), 0);
    place(paths, all, 0, 0, positions);
    return positions;
}

}  // namespace ember
