#include "core/formats/burn/templates/matching.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/burn/schema/conform.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace ember::burn {
namespace {

constexpr std::size_t unmatched = SIZE_MAX;

bool fits(const Node& one, const Node& other) {
    const bool kindsAgree = one.tensor->kind() == other.tensor->kind() || one.dtypeGuessed || other.dtypeGuessed;
    return kindsAgree && one.tensor->shape() == other.tensor->shape();
}

/// A bare tensor in a map keyed by id has that id just before it in bincode, as a parameter has.
std::optional<ParamId> idOf(const Child& leaf) {
    const std::string key = leaf.name.substr(leaf.name.rfind('.') + 1);
    return leaf.node->id ? leaf.node->id : isSpelledLikeId(key) ? std::optional(ParamId(key)) : std::nullopt;
}

/// Whether the first values agree as closely as a half-precision copy would.
bool startsAlike(const Tensor& one, const Tensor& other) {
    const auto start = [](const Tensor& tensor) {
        Scratch scratch;
        return std::string(
            asText(cast(tensor, DType::F16).read(0, std::min<std::uint64_t>(tensor.elementCount(), 64), scratch)));
    };
    return start(one) == start(other);
}

/// For a file whose writer sorted the tensors, so that only shapes and values are left to go by.
std::size_t onlyTensorLike(const Node& wanted, const Children& named, const std::vector<bool>& taken) {
    std::vector<std::size_t> candidates;
    for (std::size_t index = 0; index < named.size(); ++index) {
        if (!taken[index] && fits(wanted, *named[index].node))
            candidates.push_back(index);
    }
    if (candidates.size() <= 1)
        return candidates.empty() ? unmatched : candidates.front();
    const std::string& first = named[candidates.front()].name;
    std::erase_if(candidates,
                  [&](std::size_t index) { return !startsAlike(*wanted.tensor, *named[index].node->tensor); });
    if (candidates.size() != 1)
        fail(ErrorCode::TemplateMismatch,
             fmt::format(
                 "the named file does not keep the order of the fields, and '{}' is one of several tensors of shape {}",
                 first, formatShape(wanted.tensor->shape())),
             "Use the model's Rust source as the template.");
    return candidates.front();
}

NodePtr replaceTensors(const NodePtr& node, std::vector<NodePtr>::const_iterator& next, Scalars scalars) {
    if (node->tensor) {
        Node replacement = **next++;
        replacement.kind = node->kind;
        if (node->kind == NodeKind::Tensor)
            replacement.id.reset();
        return makeNode(std::move(replacement));
    }
    if (node->scalar && scalars == Scalars::Blanked)
        return makeNode({.kind = NodeKind::Opaque, .typeName = "a value that only the Rust source can place"});
    Node copy = *node;
    for (Child& child : copy.children)
        child.node = replaceTensors(child.node, next, scalars);
    return makeNode(std::move(copy));
}

/// A path as all releases agree on it: Burn 0.13 puts an InstanceNorm's parameters one level deeper.
std::string withoutInstanceNormStep(std::string path) {
    constexpr std::string_view step = ".group_norm.";
    const std::size_t at = path.rfind(step);
    return at == std::string::npos ? path : path.replace(at, step.size(), ".");
}

}  // namespace

std::vector<std::size_t> matchByIdOrOrder(const std::vector<NodePtr>& nameless, const Model& named) {
    const Children tensors = tensorsOf(named.tree);
    std::unordered_multimap<std::uint64_t, std::size_t> byId;
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        if (const std::optional<ParamId> id = idOf(tensors[index]))
            byId.emplace(id->number(), index);
    }
    std::vector<std::size_t> places(nameless.size(), unmatched);
    std::vector<bool> taken(tensors.size());
    for (std::size_t index = 0; index < nameless.size(); ++index) {
        // A weight that is used twice has its id twice, and goes by order.
        if (const auto& id = nameless[index]->id;
            id && byId.count(id->number()) == 1 && !taken[byId.find(id->number())->second])
            taken[places[index] = byId.find(id->number())->second] = true;
    }

    const bool keepsOrder = named.origin.format.id == "burnpack" || named.origin.release;
    std::size_t next = 0;
    for (std::size_t index = 0; index < nameless.size(); ++index) {
        const Node& wanted = *nameless[index];
        while (next < tensors.size() && taken[next])
            ++next;
        std::size_t& place = places[index];
        if (place == unmatched)
            place = !keepsOrder ? onlyTensorLike(wanted, tensors, taken) : next < tensors.size() ? next : unmatched;
        if (place == unmatched)
            fail(templateMismatch({}, fmt::format("tensor {} of the bincode file ({}) has no counterpart", index + 1,
                                                  formatValue(wanted))));
        if (!fits(wanted, *tensors[place].node))
            fail(templateMismatch(tensors[place].name,
                                  fmt::format("that is {}, but tensor {} of the bincode file is {}",
                                              formatValue(*tensors[place].node), index + 1, formatValue(wanted))));
        taken[place] = true;
    }
    if (const auto left = std::find(taken.begin(), taken.end(), false); left != taken.end())
        fail(templateMismatch(tensors[left - taken.begin()].name,
                              fmt::format("the bincode file has only {} of {}, so it is cut short or of another model",
                                          nameless.size(), counted(tensors.size(), "tensor"))));
    return places;
}

bool holdsScalars(const NodePtr& tree) {
    return std::ranges::any_of(leavesOf(tree), [](const Child& leaf) { return leaf.node->scalar.has_value(); });
}

NodePtr withTensors(const NodePtr& tree, const std::vector<NodePtr>& tensors, Scalars scalars) {
    auto next = tensors.begin();
    return replaceTensors(tree, next, scalars);
}

NodePtr inStructureOf(const NodePtr& pattern, const NodePtr& tree) {
    const Children wanted = tensorsOf(pattern);
    std::map<std::string, NodePtr> unplaced;
    for (Child& leaf : tensorsOf(tree))
        unplaced.emplace(std::move(leaf.name), std::move(leaf.node));

    std::vector<NodePtr> placed;
    for (const Child& place : wanted) {
        auto found = unplaced.find(place.name);
        if (found == unplaced.end())
            found = std::ranges::find_if(unplaced, [&](const auto& each) {
                return each.first == withoutInstanceNormStep(place.name) ||
                       withoutInstanceNormStep(each.first) == place.name;
            });
        if (found == unplaced.end())
            fail(templateMismatch(place.name, "the template has this tensor, and the file does not"));
        if (!fits(*found->second, *place.node))
            fail(templateMismatch(place.name, fmt::format("the template has {}, and the file has {}",
                                                          formatValue(*place.node), formatValue(*found->second))));
        placed.push_back(found->second);
        unplaced.erase(found);
    }
    if (!unplaced.empty())
        fail(templateMismatch(unplaced.begin()->first, "the file has this tensor, and the template does not"));
    return withTensors(pattern, placed, Scalars::Blanked);
}

std::pair<const Type*, NodePtr> conformToSource(const NodePtr& tree, const Template& pattern, Schema& schema) {
    std::optional<Error> likeliest;
    std::ptrdiff_t mostInCommon = -1;
    for (const std::string& name : pattern.rootTypes) {
        const auto conformed = attempt([&] {
            const Type& type = schema.userType(name);
            NodePtr shaped = conform(tree, type);
            if (pattern.checksSizes)
                checkSizes(shaped, type, *pattern.source);
            return std::pair(&type, std::move(shaped));
        });
        if (conformed)
            return *conformed;
        const std::ptrdiff_t inCommon =
            std::ranges::count_if(pattern.source->find(name)->fields,
                                  [&](const rust::Field& field) { return tree->find(field.name) != nullptr; });
        if (inCommon > std::exchange(mostInCommon, std::max(inCommon, mostInCommon)))
            likeliest = conformed.error();
    }
    fail(*likeliest);
}

}  // namespace ember::burn
