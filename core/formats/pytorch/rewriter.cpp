#include "core/formats/pytorch/rewriter.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/common/file_order.h"
#include "core/model/flat_models.h"
#include "core/model/role.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <unordered_set>

namespace ember::pytorch {
namespace {

using pickle::Object;
using Type = Object::Type;
using Form = Container::Form;
using Part = Container::Holder::Part;

const LeafOrigin* originOf(const Node& node) {
    return dynamic_cast<const LeafOrigin*>(node.details.get());
}

bool isSameTensor(const Tensor& a, const Tensor& b) {
    return a.source() == b.source() && a.encoding() == b.encoding() && a.dtype() == b.dtype() && a.shape() == b.shape();
}

/// Python shares equal constants by chance, so an edit of one says nothing about the others.
bool isConstant(const Object& object) {
    const std::string_view callee = object.callee();
    return object.type == Type::Tuple || object.op == pickle::Op::FrozenSet || callee == "torch.Size" ||
           callee.ends_with(".frozenset");
}

/// Copies of the objects on the ways from a container down to the holders that change.
class Copies {
public:
    explicit Copies(pickle::ObjectPool& pool) : m_pool(pool) {}

    Object& at(const pickle::Items& way) {
        Object* above = nullptr;
        for (const Object* step : way) {
            Object*& copy = m_copies[step];
            if (copy == nullptr)
                copy = m_pool.make(*step);
            if (above != nullptr)
                redirect(*above, step, copy);
            above = copy;
        }
        return *above;
    }

private:
    static void redirect(Object& object, const Object* from, const Object* to) {
        for (const Object** part : {&object.arguments, &object.state})
            *part = *part == from ? to : *part;
        std::ranges::replace(object.items, from, to);
        for (auto& entry : object.entries)
            entry.second = entry.second == from ? to : entry.second;
    }

    pickle::ObjectPool& m_pool;
    std::unordered_map<const Object*, Object*> m_copies;
};

struct Slot {
    const Object* key;
    const Object* value;
    std::optional<std::size_t> index;  ///< That it had in this holder.
};

void fill(Object& holder, Part part, const std::vector<Slot>& slots, pickle::ObjectPool& pool) {
    if (part == Part::Arguments || part == Part::State) {
        (part == Part::State ? holder.state : holder.arguments) = slots.front().value;
    } else if (part == Part::Items) {
        holder.items.clear();
        std::ranges::transform(slots, std::back_inserter(holder.items), &Slot::value);
    } else {
        if (holder.callee() == pickle::orderedDict)
            holder.arguments = pool.tuple({});
        holder.entries.clear();
        for (const Slot& slot : slots)
            holder.entries.emplace_back(slot.key, slot.value);
    }
}

/// An instance of torch.nn.Module, which makes up the rest of its state itself.
const Object* newModule(const std::array<pickle::Entries, 4>& parts, pickle::ObjectPool& pool) {
    Object* state = pool.dict(parts[Container::Attributes]);
    state->entries.emplace_back(pool.text("training"), pool.flag(false));
    std::size_t part = 0;
    for (const char* name : {"_parameters", "_buffers", "_modules", "_forward_hooks", "_backward_hooks"}) {
        Object* dict = pool.call(std::string(pickle::orderedDict), {});
        if (part < Container::Attributes)
            dict->entries = parts[part++];
        state->entries.emplace_back(pool.text(name), dict);
    }
    Object* module = pool.call("torch.nn.modules.module.Module", {});
    module->op = pickle::Op::NewObj;
    module->state = state;
    return module;
}

std::size_t modulePartOf(const Aligned& member, const Object& value) {
    if (member.node->tensor) {
        const bool isLearnt =
            member.node->tensor->kind() == Kind::Float && roleOf(member.name, *member.node) == TensorRole::Weight;
        return isLearnt || makesParameter(shortName(value.callee())) ? Container::Parameters : Container::Buffers;
    }
    return value.state != nullptr && value.state->find("_modules") != nullptr ? Container::Modules
                                                                              : Container::Attributes;
}

std::string placeName(const std::string& path) {
    return path.empty() ? "the saved object" : path;
}

}  // namespace

const Object& Rewriter::stateDictOf(const Model& model) {
    if (model.tree->tensor)
        return *tensor(*model.tree, nullptr, {});
    for (const Child& leaf : leavesOf(model.tree)) {
        if (leaf.node->scalar || leaf.node->kind == NodeKind::Opaque)
            m_dropped.push_back(leaf.name);
    }
    Object* dict = m_pool.dict({});
    for (const Child& entry : namedTensors(model))
        dict->entries.emplace_back(m_pool.text(entry.name), tensor(*entry.node, nullptr, entry.name));
    restoreModuleVersions(*dict, model, m_pool);
    return *dict;
}

const Object& Rewriter::rewrite(const Model& model, const Provenance& provenance) {
    m_storages.adopt(provenance.file);
    for (const Child& entry : tensorsOf(provenance.tree))
        ++m_places[identityOf(*entry.node)];
    if (model.tree == provenance.tree)
        return *provenance.file->root;
    if (const Children tensors = tensorsOf(model.tree);
        provenance.isLoneTensor && leavesOf(model.tree).size() == 1 && !tensors.empty())
        return *tensor(*tensors.front().node, nullptr, tensors.front().name);
    return *value(m_alignment.emplace(provenance).align(*model.tree), nullptr, {}, false);
}

const Object& Rewriter::successorOf(const Object& object) const {
    const auto found = m_successors.find(&object);
    return found != m_successors.end() ? *found->second : object;
}

const Object* Rewriter::note(const Object& former, const Object* present) {
    // An object that is still in the tree somewhere has no successor.
    if (present == &former)
        m_successors[&former] = present;
    else if (!isConstant(former))
        m_successors.try_emplace(&former, present);
    return present;
}

const Object* Rewriter::value(const Aligned& aligned, const Member* namesake, const std::string& path, bool inModule) {
    m_progress.checkCancelled();
    const Node& node = *aligned.node;
    if (aligned.isGroup())
        return container(aligned, path, inModule);
    if (node.tensor)
        return tensor(node, namesake, path);
    if (const LeafOrigin* origin = originOf(node)) {
        m_storages.adopt(origin->file);
        return origin->object;
    }
    if (namesake != nullptr && namesake->node.get() == &node)
        return namesake->value;
    const auto uses = m_alignment->usesOf(aligned);
    return uses.empty() ? scalar(node, namesake, path) : uses.front().member->value;
}

const Object* Rewriter::tensor(const Node& node, const Member* namesake, const std::string& path) {
    const Tensor& tensor = *node.tensor;
    const LeafOrigin* own = originOf(node);
    const LeafOrigin* origin = own != nullptr || namesake == nullptr ? own : originOf(*namesake->node);
    if (origin != nullptr && !origin->tensor)
        origin = nullptr;
    const auto places = m_places.find(own);
    const bool isCopy = places != m_places.end() && --places->second < 0 && !tensor.encoding();
    if (origin != nullptr) {
        m_storages.adopt(origin->file);
        // A plain tensor from another file leaves behind the rest of the storage that it was a view of.
        const bool mayStay = places != m_places.end() || tensor.encoding() || own == nullptr;
        if (!isCopy && mayStay && isSameTensor(tensor, *origin->tensor))
            return note(*origin->object, origin->object);
    }
    if (!tensor.hasValues())
        fail(ErrorCode::Unsupported,
             fmt::format("the values of '{}' ({}) are not available, so it cannot be written", path, tensor.typeName()),
             "Drop that tensor first.");
    if (origin != nullptr && origin->tensor->encoding())
        m_decoded.push_back(path);
    if (origin == nullptr || isCopy)
        return m_tensors.make(tensor, origin != nullptr ? origin->object : nullptr, !isCopy);
    const Object*& made = m_editedTensors[{origin->object, tensor.source().get(), tensor.shape()}];
    if (made == nullptr)
        made = m_tensors.make(tensor, origin->object);
    return note(*origin->object, made);
}

const Object* Rewriter::scalar(const Node& node, const Member* namesake, const std::string& path) {
    if (node.kind == NodeKind::Opaque)
        m_broken.push_back(placeName(path));
    if (!node.scalar)
        return m_pool.none();
    if (const Object* like = namesake != nullptr ? m_tensors.scalarLike(*namesake->value, *node.scalar) : nullptr)
        return like;
    const auto make = [this]<typename T>(const T& held) -> const Object* {
        if constexpr (std::is_same_v<T, bool>)
            return m_pool.flag(held);
        else if constexpr (std::is_same_v<T, std::int64_t>)
            return m_pool.integer(held);
        else if constexpr (std::is_same_v<T, std::uint64_t>)
            return m_pool.unsignedInteger(held);
        else if constexpr (std::is_floating_point_v<T>)
            return m_pool.make({.type = Type::Float, .real = held});
        else if constexpr (std::is_same_v<T, Bytes>)
            return m_pool.bytes(held.text());
        else
            return m_pool.text(held);
    };
    return std::visit(make, *node.scalar);
}

void Rewriter::collect(const Aligned& group, const std::string& prefix, bool inModule, Contents& contents) {
    const Container* around = contents.position.container;
    const bool takesDots = !inModule && (around == nullptr || around->form != Form::List);
    const auto onlySpellsKeys = [&](const Aligned& child, const std::string& key) {
        if (!child.isGroup() || !takesDots || key.empty())
            return false;
        if (child.former.isWhole())
            return contents.hasDottedKeys && child.former.container == around;
        if (child.former.container != nullptr)
            return contents.hasDottedKeys || !prefix.empty() || child.former.prefix == key;
        const bool isValue =
            child.node->kind == NodeKind::Opaque || (child.node->isList() && !holdsTensors(*child.node));
        return !isValue && (contents.hasDottedKeys || !prefix.empty());
    };
    contents.moves.push_back({group.former, prefix});
    for (const Aligned& child : group.children) {
        const std::string key = childPath(prefix, child.name);
        if (onlySpellsKeys(child, key)) {
            collect(child, key, inModule, contents);
            continue;
        }
        const Member* namesake = m_alignment->memberAt(contents.position, key);
        contents.entries.push_back(
            {key, &child, namesake, value(child, namesake, childPath(contents.path, key), inModule)});
    }
}

const Object* Rewriter::container(const Aligned& group, const std::string& path, bool inModule) {
    Contents contents{.position = group.former, .path = path};
    const auto isNumbered = [](const Aligned& child) { return parseIndex(child.name).has_value(); };
    if (const Container* former = group.former.container;
        former != nullptr &&
        (former->form == Form::List ? !std::ranges::all_of(group.children, isNumbered)
                                    : !group.former.isWhole() && (inModule || former->form != Form::Dict)))
        contents.position = {};
    const Container* former = contents.position.container;
    const bool isModule = former != nullptr ? former->form == Form::Module : inModule && holdsTensors(*group.node);
    contents.hasDottedKeys =
        former != nullptr ? former->isStateDict : holdsTensors(*group.node) && group.node->kind != NodeKind::Tuple;
    collect(group, {}, isModule, contents);
    std::unordered_set<std::string_view> names;
    for (const Entry& entry : contents.entries) {
        if (!names.insert(entry.name).second)
            fail(ErrorCode::InvalidArgument, fmt::format("two entries have the path '{}'", childPath(path, entry.name)),
                 "Rename one of them.");
    }
    if (former == nullptr)
        return newContainer(group, contents, isModule);
    if (!contents.position.isWhole())
        return editedContainer(contents);

    const auto isAsRead = [](const Entry& entry) {
        return entry.namesake != nullptr && entry.namesake->value == entry.value;
    };
    if (contents.entries.size() == former->members.size() && std::ranges::all_of(contents.entries, isAsRead))
        return note(*former->object, former->object);
    auto& [entries, edited] = m_editedContainers[former];
    const auto isSame = [](const Entry& a, const Entry& b) { return a.name == b.name && a.value == b.value; };
    if (edited == nullptr || !std::ranges::equal(entries, contents.entries, isSame)) {
        edited = editedContainer(contents);
        entries = std::move(contents.entries);
    }
    return note(*former->object, edited);
}

const Object* Rewriter::newContainer(const Aligned& group, const Contents& contents, bool inModule) {
    if (group.node->kind == NodeKind::Opaque)
        m_broken.push_back(placeName(contents.path));
    std::array<pickle::Entries, 4> parts;
    pickle::Items items;
    for (const Entry& entry : contents.entries) {
        const std::size_t part = inModule ? modulePartOf(*entry.source, *entry.value) : 0;
        parts[part].emplace_back(keyOf(entry, group.node->kind == NodeKind::Map),
                                 inModule ? inModuleAs(part, entry) : entry.value);
        items.push_back(entry.value);
    }
    if (inModule)
        return newModule(parts, m_pool);
    if (group.node->isList() && !contents.hasDottedKeys)
        return m_pool.make(
            {.type = group.node->kind == NodeKind::Tuple ? Type::Tuple : Type::List, .items = std::move(items)});
    Object* dict = m_pool.dict(std::move(parts[0]));
    moveModuleVersions(*dict, contents.moves, m_pool);
    return dict;
}

const Object* Rewriter::keyOf(const Entry& entry, bool isInteger) {
    const auto number = isInteger ? parseNumber<std::int64_t>(entry.name) : std::nullopt;
    return number && std::to_string(*number) == entry.name ? m_pool.integer(*number) : m_pool.text(entry.name);
}

const Object* Rewriter::inModuleAs(std::size_t part, const Entry& entry) {
    const bool isBare = shortName(entry.value->callee()).starts_with("_rebuild_tensor");
    const bool isNew = originOf(*entry.source->node) == nullptr && entry.namesake == nullptr;
    return part == Container::Parameters && isBare && isNew ? m_tensors.parameter(entry.value) : entry.value;
}

/// For each entry, the member that it was before any renaming, or else the one whose key it has taken.
std::vector<const Rewriter::Member*> Rewriter::formerMembersOf(const Contents& contents) const {
    std::vector<const Member*> members(contents.entries.size());
    std::unordered_set<const Member*> taken;
    const auto offer = [&](std::size_t index, const Member* member) {
        if (members[index] == nullptr && member != nullptr && taken.insert(member).second)
            members[index] = member;
    };
    for (std::size_t index = 0; index < members.size(); ++index) {
        const Entry& entry = contents.entries[index];
        const auto uses = m_alignment->usesOf(*entry.source);
        if (entry.namesake != nullptr && (entry.namesake->value == entry.value ||
                                          std::ranges::count(uses, entry.namesake, &Alignment::Use::member) > 0))
            offer(index, entry.namesake);
    }
    for (std::size_t index = 0; index < members.size(); ++index) {
        for (const Alignment::Use& use : m_alignment->usesOf(*contents.entries[index].source))
            offer(index, use.container == contents.position.container ? use.member : nullptr);
    }
    for (std::size_t index = 0; index < members.size(); ++index)
        offer(index, contents.entries[index].namesake);
    return members;
}

/// One past the last holder where there is none for the entry.
std::size_t Rewriter::holderOf(const Container& container, const Entry& entry, const Member* former) const {
    if (container.form == Form::Module) {
        const bool isAlike =
            former != nullptr && former->node->tensor.has_value() == entry.source->node->tensor.has_value();
        const std::size_t part = isAlike ? former->holder : modulePartOf(*entry.source, *entry.value);
        return container.holders[part].way.back() != nullptr ? part : std::size_t{Container::Attributes};
    }
    if (former != nullptr && (former == entry.namesake || former->key != nullptr))
        return former->holder;
    const auto takes = [&](const Container::Holder& holder) {
        return holder.part == Part::Entries || (holder.part == Part::Items && parseIndex(entry.name));
    };
    return std::ranges::find_if(container.holders, takes) - container.holders.begin();
}

const Object* Rewriter::editedContainer(const Contents& contents) {
    const Container& container = *contents.position.container;
    const bool isModule = container.form == Form::Module;
    const bool hasIntegerKeys =
        !container.members.empty() && std::ranges::all_of(container.members, [](const Member& member) {
            return member.key != nullptr && member.key->type == Type::Int;
        });
    const std::vector<const Member*> formers = formerMembersOf(contents);
    std::vector<std::vector<Slot>> slots(container.holders.size() + 1);
    std::unordered_set<std::string_view> names;
    for (std::size_t index = 0; index < formers.size(); ++index) {
        const Entry& entry = contents.entries[index];
        const Member* former = formers[index];
        const std::size_t holder = holderOf(container, entry, former);
        const bool keepsKey =
            contents.position.isWhole() && entry.namesake != nullptr && entry.namesake->key != nullptr;
        const bool isInteger =
            former != nullptr && former->key != nullptr ? former->key->type == Type::Int : hasIntegerKeys;
        slots[holder].push_back(
            {keepsKey ? entry.namesake->key : keyOf(entry, isInteger),
             isModule ? inModuleAs(holder, entry) : entry.value,
             former != nullptr && former->holder == holder ? std::optional(former->index) : std::nullopt});
        names.insert(entry.name);
    }

    bool isBroken = !slots.back().empty() || (container.hasFixedLength && formers.size() != container.members.size());
    const std::unordered_set<const Member*> kept(formers.begin(), formers.end());
    Copies copies(m_pool);
    for (std::size_t index = 0; index < container.holders.size(); ++index) {
        const Container::Holder& holder = container.holders[index];
        std::vector<Slot>& held = slots[index];
        if (holder.way.back() == nullptr)
            continue;
        if ((holder.part == Part::Arguments || holder.part == Part::State) && held.size() != 1) {
            isBroken = true;
            continue;
        }
        if (isModule) {
            // What the tree does not show stays, and a parameter that was deleted is None, as an absent bias is.
            pickle::Entries hidden = holder.way.back()->allEntries();
            for (const Member& member : container.members) {
                if (member.holder == index)
                    hidden[member.index].second =
                        index == Container::Parameters && !kept.contains(&member) ? m_pool.none() : nullptr;
            }
            for (std::size_t place = 0; place < hidden.size(); ++place) {
                const auto [key, value] = hidden[place];
                if (value != nullptr && !names.contains(key->text))
                    held.push_back({key, value, place});
            }
        }
        if (holder.part == Part::Entries)
            sortInFileOrder(held, &Slot::index);
        fill(copies.at(holder.way), holder.part, held, m_pool);
    }
    // A module's attributes are its state, so filling them has put back the other holders as they were.
    for (const Container::Holder& holder : container.holders) {
        if (isModule && holder.way.back() != nullptr)
            copies.at(holder.way);
    }
    if (isBroken)
        m_broken.push_back(placeName(contents.path));
    Object& edited = copies.at({container.object});
    const auto hasMoved = [&](const ModuleMove& move) {
        return move.from.container != nullptr && move.from != Position{&container, move.to};
    };
    if (container.form == Form::Dict && std::ranges::any_of(contents.moves, hasMoved) &&
        (edited.type == Type::Dict || edited.callee() == pickle::orderedDict))
        moveModuleVersions(edited, contents.moves, m_pool);
    return &edited;
}

Diagnostics Rewriter::losses() const {
    Diagnostics losses;
    if (!m_dropped.empty())
        losses.push_back(warningThat(fmt::format("A state dict has no place for {}: {}.",
                                                 counted(m_dropped.size(), "value"), listSome(m_dropped))));
    if (!m_decoded.empty())
        losses.push_back(harmThat("These quantised or sparse tensors would be written as plain ones, which their "
                                  "modules do not load: " +
                                      listSome(m_decoded) + ".",
                                  "Leave them as they were, or write the weights to safetensors."));
    if (!m_broken.empty())
        losses.push_back(harmThat("After these changes, Python could not make these objects again, or their code "
                                  "would not fit them: " +
                                      listSome(m_broken) + ".",
                                  "Undo the changes to them, delete them whole, or write the weights to safetensors."));
    return losses;
}

}  // namespace ember::pytorch
