#include "core/formats/torch_pickle/object_tree.h"

#include "core/base/error_place.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/model/role.h"
#include "core/model/tree.h"
#include "core/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <set>
#include <unordered_set>

namespace ember::pytorch {
namespace {

using pickle::Entries;
using pickle::Object;
using Type = Object::Type;
using Form = Container::Form;
using Part = Container::Holder::Part;

bool isBuiltin(std::string_view callee, std::string_view name) {
    return callee == fmt::format("builtins.{}", name) || callee == fmt::format("__builtin__.{}", name);
}

bool isDict(const Object& object) {
    const std::string_view callee = object.callee();
    return object.type == Type::Dict || callee == pickle::orderedDict || callee == "collections.defaultdict";
}

bool isModuleState(const Object* state) {
    return state != nullptr && state->find("_parameters") != nullptr && state->find("_modules") != nullptr;
}

/// The list or dict that a call only dresses as another type; else null.
const Object* contentOf(const Object& call) {
    const std::string_view callee = call.callee();
    const bool wraps = callee == "torch.Size" || callee == "collections.Counter" ||
                       callee.starts_with("torch.jit._pickle.") || isBuiltin(callee, "set") ||
                       isBuiltin(callee, "frozenset") || isBuiltin(callee, "bytearray");
    return wraps ? call.firstArgument() : nullptr;
}

/// Calls `visit` once for each object that can be reached from `start`, and goes on below those for which it is true.
template <typename Visit>
void walk(const Object& start, std::unordered_set<const Object*>& seen, Visit visit) {
    for (pickle::Items pending{&start}; !pending.empty();) {
        const Object* object = pending.back();
        pending.pop_back();
        if (object->type >= Type::Tuple && seen.insert(object).second && visit(*object))
            std::ranges::copy(object->parts(), std::back_inserter(pending));
    }
}

std::optional<std::string> storageKeyOf(const Object& object) {
    const auto storage = attempt([&] { return storageIdOf(object); });
    return storage && *storage ? std::optional((*storage)->key) : std::nullopt;
}

std::string classOf(const Object& instance) {
    const Object* type = instance.callable;
    if (instance.callee().ends_with("._reconstructor") && instance.firstArgument() != nullptr)
        type = instance.firstArgument();
    if (type->type == Type::Persistent && type->arguments->items.size() > 1)
        type = type->arguments->items[1];  // the old container keeps a module's source beside its class
    return type->type == Type::Global ? std::string(type->text) : "object";
}

NodePtr scalarOf(const Tensor& single) {
    Scratch scratch;
    const auto as = [&]<typename T>(DType dtype, T value) {
        convertElements(single.dtype(), single.read(0, 1, scratch), dtype, reinterpret_cast<std::byte*>(&value));
        return scalarNode(value);
    };
    if (single.kind() == Kind::Float)
        return single.dtype() == DType::F64 ? as(DType::F64, 0.0) : as(DType::F32, 0.0F);
    if (single.kind() == Kind::Bool)
        return scalarNode(single.elementText(0) == "true");
    return single.dtype() == DType::U64 ? as(DType::U64, std::uint64_t{}) : as(DType::I64, std::int64_t{});
}

/// Tells which attributes of a pickled module hold tensors that are in no module's state dict.
class Attributes {
public:
    explicit Attributes(const Object& root) {
        std::unordered_set<const Object*> seen;
        std::unordered_map<const Object*, pickle::Items> holders;
        pickle::Items pending;
        walk(root, seen, [&](const Object& object) {
            if (isModuleState(object.state))
                noteMembersOf(*object.state);
            if (storageKeyOf(object))
                pending.push_back(&object);
            for (const Object* part : object.parts()) {
                if (part->type >= Type::Tuple)
                    holders[part].push_back(&object);
            }
            return true;
        });
        // The root is in the tree in any case, however many of its parts refer back to it.
        m_registered.insert(&root);
        while (!pending.empty()) {
            const Object* object = pending.back();
            pending.pop_back();
            if (!m_registered.contains(object) && m_holding.insert(object).second)
                std::ranges::copy(holders[object], std::back_inserter(pending));
        }
    }

    bool holdsOwnTensors(const Object& attribute) const { return m_holding.contains(&attribute); }

private:
    void noteMembersOf(const Object& state) {
        for (const char* part : {"_parameters", "_buffers", "_modules"}) {
            if (const Object* members = state.find(part); members != nullptr && m_registered.insert(members).second) {
                for (const auto& member : members->allEntries())
                    m_registered.insert(member.second);
            }
        }
    }

    std::unordered_set<const Object*> m_registered;
    std::unordered_set<const Object*> m_holding;
};

class TreeBuilder {
public:
    /// Without a file, the objects do not outlive the reading, and no node may point to them.
    TreeBuilder(const Object& root, std::shared_ptr<const PickleFile> file, TensorRebuilder& tensors,
                Progress& progress)
        : m_root(root), m_tensors(tensors), m_progress(progress) {
        m_provenance->file = std::move(file);
    }

    TracedModel build() {
        const NodePtr tree = convert(m_root, {});
        m_provenance->isLoneTensor = tree->tensor.has_value();
        m_provenance->tree = tree->tensor ? groupNode(NodeKind::Struct, {{"tensor", tree}}) : tree;
        TracedModel traced{{.tree = m_provenance->tree, .layout = Layout::PyTorch}, m_provenance, {}};
        if (!m_derived.empty())
            traced.model.warnings.push_back(warningThat(fmt::format(
                "A module makes these tensors for itself, so they are neither in its state dict nor in the tree: {}.",
                listSome(m_derived))));
        accountForStorages(traced);
        return traced;
    }

private:
    /// An object that is reached twice is converted once, but counts in full each time: its readers will walk it so.
    struct Converted {
        NodePtr node;
        std::uint64_t size = 0;
        std::uint64_t textSize = 0;
        std::size_t height = 0;
    };

    NodePtr convert(const Object& object, const std::string& path) {
        m_progress.checkCancelled();
        pathBytes.check(m_pathBytes += path.size());
        const auto [entry, isNew] = m_converted.try_emplace(&object);
        Converted& converted = entry->second;
        if (isNew) {
            const Converted before{nullptr, m_size, m_textSize, std::exchange(m_deepest, m_depth)};
            count({nullptr, 1, object.text.size(), 0});
            ++m_depth;
            NodePtr node = nodeFor(object, path);
            --m_depth;
            converted = {std::move(node), m_size - before.size, m_textSize - before.textSize, m_deepest - m_depth};
            m_deepest = std::max(m_deepest, before.height);
        } else if (converted.node) {
            count(converted);
        } else {
            count({nullptr, 1, 0, 0});
            return groupNode(NodeKind::Opaque, {}, "reference to an enclosing object");
        }
        return converted.node;
    }

    void count(const Converted& part) {
        constexpr Limit text{"bytes of text and arrays in a pickle", std::uint64_t{4} << 30};
        limits::treeNodes.check(m_size += part.size);
        text.check(m_textSize += part.textSize);
        limits::nesting.check(m_deepest = std::max(m_deepest, m_depth + part.height));
    }

    NodePtr nodeFor(const Object& object, const std::string& path) {
        switch (object.type) {
        case Type::None: return noneNode();
        case Type::Bool: return scalarNode(object.integer != 0);
        case Type::Int: return scalarNode(object.integer);
        case Type::LongInt:
            if (const auto value = parseIndex(object.text))
                return scalarNode(*value);
            return opaqueLeaf(object, std::string(object.text));
        case Type::Float: return scalarNode(object.real);
        case Type::Text: return scalarNode(std::string(object.text));
        case Type::Binary: return scalarNode(*binaryOf(object));
        case Type::Set:
        case Type::List:
        case Type::Tuple: return list({&object}, path);
        case Type::Dict: return dict({&object}, path);
        case Type::Global: return opaqueLeaf(object, std::string(object.text));
        case Type::Call:
        case Type::Persistent: break;
        }
        const std::string place = path.empty() ? "the saved tensor" : fmt::format("tensor '{}'", path);
        auto tensor = atPlace(place, [&] { return m_tensors.tensorOf(object); });
        std::vector<std::string> storages = m_tensors.takeUsed();
        if (!tensor)
            return object.type == Type::Persistent ? opaqueLeaf(object, "persistent id") : instance(object, path);
        if (object.callee().ends_with(".scalar") && tensor->hasValues())
            return scalarOf(*tensor);
        Node node{.kind = NodeKind::Param, .tensor = tensor, .details = originOf(object, tensor)};
        if (makesParameter(shortName(object.callee())))
            node.role = TensorRole::Weight;
        NodePtr made = makeNode(std::move(node));
        m_storagesOf[made] = std::move(storages);
        return made;
    }

    std::shared_ptr<LeafOrigin> originOf(const Object& object, std::optional<Tensor> tensor = {}) const {
        if (!m_provenance->file)
            return nullptr;
        auto origin = std::make_shared<LeafOrigin>();
        origin->file = m_provenance->file;
        origin->object = &object;
        origin->tensor = std::move(tensor);
        return origin;
    }

    NodePtr opaqueLeaf(const Object& object, std::string type) const {
        return makeNode({.kind = NodeKind::Opaque, .typeName = std::move(type), .details = originOf(object)});
    }

    NodePtr instance(const Object& object, const std::string& path) {
        if (isDict(object))
            return dict({&object}, path);
        if (const auto bytes = binaryOf(object))
            return scalarNode(*bytes);
        if (const Object* content = contentOf(object)) {
            if (content->type == Type::Dict)
                return dict({&object, object.arguments, content}, path);
            if (content->type == Type::List || content->type == Type::Tuple)
                return list({&object, object.arguments, content}, path);
            return convert(*content, path);
        }
        const std::string type = classOf(object);
        if (isModuleState(object.state))
            return module(pickledModule(object, path), type);
        if (object.state == nullptr || object.state->type != Type::Dict || !type.starts_with("__torch__."))
            return opaque(object, type, path);
        Group script(Form::Module, object);
        addEntries(script, {&object, object.state}, path);
        // A recurrent layer lists its parameters a second time.
        std::erase_if(script.members,
                      [](const auto& member) { return !holdsTensors(*member.node) || member.name == "_flat_weights"; });
        return module(std::move(script), type);
    }

    /// A container while it is being filled.
    struct Group : Container {
        Group(Form kind, const Object& whole) : Container{.form = kind, .object = &whole} {}

        Children children() const {
            Children all;
            all.reserve(members.size());
            for (const Member& member : members)
                all.push_back({member.name, member.node});
            return all;
        }

        std::unordered_map<std::string, std::size_t> uses;
    };

    void addMember(Group& group, const std::string& wanted, const Object* key, const Object& value, std::size_t index,
                   const std::string& path) {
        std::string name = wanted;
        while (group.form != Form::List && !group.uses.try_emplace(name, 1).second)  // 1 and "1"
            name = fmt::format("{} ({})", wanted, ++group.uses[wanted]);
        NodePtr node = convert(value, childPath(path, name));
        group.members.push_back({std::move(name), std::move(node), key, &value, group.holders.size() - 1, index});
    }

    void addEntries(Group& group, pickle::Items way, const std::string& path,
                    const std::function<bool(const Object& key, const Object& value)>& isShown = {}) {
        const Entries entries = way.back() != nullptr ? way.back()->allEntries() : Entries();
        group.holders.push_back({Part::Entries, std::move(way)});
        count({nullptr, isShown ? entries.size() / 4 : 0, 0, 0});  // skipping takes time too
        for (std::size_t index = 0; index < entries.size(); ++index) {
            if (const auto& [key, value] = entries[index]; !isShown || isShown(*key, *value))
                addMember(group, formatValue(*convert(*key, path)), key, *value, index, path);
        }
    }

    void addItems(Group& group, pickle::Items way, const std::string& path) {
        const pickle::Items& items = way.back()->items;
        group.holders.push_back({Part::Items, std::move(way)});
        for (std::size_t index = 0; index < items.size(); ++index)
            addMember(group, std::to_string(index), nullptr, *items[index], index, path);
    }

    void addField(Group& group, Part part, const Object& value, const std::string& path) {
        group.holders.push_back({part, {group.object}});
        addMember(group, part == Part::State ? "__state__" : "__args__", nullptr, value, 0, path);
        if (const auto inner = m_provenance->containerOf.find(group.members.back().node.get());
            inner != m_provenance->containerOf.end() && value.type == Type::Tuple)
            inner->second->hasFixedLength = true;
    }

    NodePtr opaque(const Object& object, const std::string& type, const std::string& path) {
        Group group(Form::Instance, object);
        const bool hasFields = object.state != nullptr && isDict(*object.state);
        if (!object.entries.empty())
            addEntries(group, {&object}, path);
        if (hasFields)
            addEntries(group, {&object, object.state}, path);
        if (!object.items.empty())
            addItems(group, {&object}, path);
        if (!object.arguments->items.empty() && !object.callee().ends_with("._reconstructor"))
            addField(group, Part::Arguments, *object.arguments, path);
        if (object.state != nullptr && !hasFields)
            addField(group, Part::State, *object.state, path);
        if (group.members.empty())
            return opaqueLeaf(object, type);
        return keep(group, groupNode(NodeKind::Opaque, group.children(), type));
    }

    Group pickledModule(const Object& object, const std::string& path) {
        const Object& state = *object.state;
        std::unordered_set<std::string_view> transient;
        if (const Object* names = state.find("_non_persistent_buffers_set")) {
            for (const Object* name : (names->firstArgument() != nullptr ? names->firstArgument() : names)->items)
                transient.insert(name->text);
        }
        const auto leaveOut = [&](const Object& key, const Object& value) {
            m_derived.push_back(childPath(path, key.text));
            m_derivedObjects.push_back(&value);
            return false;
        };
        Group group(Form::Module, object);
        for (const char* part : {"_parameters", "_buffers", "_modules"}) {
            addEntries(group, {&object, &state, state.find(part)}, path, [&](const Object& key, const Object& value) {
                return value.type != Type::None && (!transient.contains(key.text) || leaveOut(key, value));
            });
        }
        if (!m_attributes)
            m_attributes.emplace(m_root);
        addEntries(group, {&object, &state}, path, [&](const Object& key, const Object& value) {
            if (key.text == "norm_first" && value.type == Type::Bool)
                return true;  // a port needs it, and the weights cannot tell
            // Weight norm, spectral norm and pruning compute an attribute anew before each call.
            const auto isSource = [&](const char* end) { return group.uses.contains(std::string(key.text) + end); };
            return m_attributes->holdsOwnTensors(value) &&
                   (!(isSource("_g") || isSource("_orig")) || leaveOut(key, value));
        });
        for (Container::Member& member : group.members) {
            if (!member.node->tensor || member.node->role)
                continue;
            Node node = *member.node;
            node.role = member.holder == Container::Parameters ? TensorRole::Weight : roleOfBuffer(member.name, node);
            const NodePtr plain = std::exchange(member.node, makeNode(std::move(node)));
            m_storagesOf[member.node] = m_storagesOf[plain];
        }
        return group;
    }

    NodePtr module(Group group, const std::string& type) {
        const bool isList = !group.members.empty() && std::ranges::all_of(group.members, [](const auto& member) {
            return parseIndex(member.name).has_value();
        });
        return keep(group, groupNode(isList ? NodeKind::Vec : NodeKind::Struct, group.children(),
                                     std::string(shortName(type))));
    }

    NodePtr list(const pickle::Items& way, const std::string& path) {
        Group group(Form::List, *way.front());
        addItems(group, way, path);
        return keep(group,
                    groupNode(way.back()->type == Type::Tuple ? NodeKind::Tuple : NodeKind::Vec, group.children()));
    }

    NodePtr dict(const pickle::Items& way, const std::string& path) {
        Group group(Form::Dict, *way.front());
        addEntries(group, way, path);
        const auto isTensor = [](const Container::Member& member) { return member.node->tensor.has_value(); };
        // Only a state dict's keys are paths; those of a vocabulary or a configuration may hold dots of their own.
        if (std::ranges::any_of(group.members, isTensor)) {
            group.isStateDict = std::ranges::all_of(group.members, isTensor) ||
                                std::ranges::any_of(group.members, [&](const Container::Member& member) {
                                    return isTensor(member) && member.name.find('.') != std::string::npos;
                                });
            return keep(group, treeFromDottedNames(group.children()));
        }
        const bool isMap =
            std::ranges::any_of(group.members, [](const auto& member) { return member.key->type == Type::Int; });
        return keep(group, groupNode(isMap ? NodeKind::Map : NodeKind::Struct, group.children()));
    }

    NodePtr keep(Container& container, NodePtr node) {
        container.node = node;
        m_provenance->containerOf[node.get()] = &m_provenance->containers.emplace_back(std::move(container));
        return node;
    }

    void strikeShown(const Node& node, std::set<std::string>& storages) {
        for (const Child& child : node.children) {
            for (const std::string& key : child.node->tensor ? m_storagesOf[child.node] : std::vector<std::string>())
                storages.erase(key);
            strikeShown(*child.node, storages);
        }
    }

    void accountForStorages(TracedModel& traced) {
        std::set<std::string> rest;
        for (const auto& storage : m_tensors.storages().byKey)
            rest.insert(storage.first);
        strikeShown(*traced.model.tree, rest);
        if (rest.empty())
            return;
        std::unordered_set<const Object*> seen;
        const auto strikeBelow = [&](const Object& start) {
            std::vector<std::string> struck;
            walk(start, seen, [&](const Object& object) {
                if (const auto key = storageKeyOf(object); key && rest.erase(*key) > 0)
                    struck.push_back(*key);
                return true;
            });
            return struck;
        };
        for (const Object* derived : m_derivedObjects)
            strikeBelow(*derived);
        if (const std::vector<std::string> hidden = strikeBelow(m_root); !hidden.empty())
            traced.model.omissions.push_back(harmThat(
                fmt::format("The values in {} ({}) belong to tensors that serve as keys of a dict, or as attributes of "
                            "a dict or a tensor, and the tree does not show those.",
                            counted(hidden.size(), "storage"), listSome(hidden)),
                "Load the file in PyTorch, and save those tensors as values of a dict."));
        traced.unusedStorages.assign(rest.begin(), rest.end());
    }

    const Object& m_root;
    TensorRebuilder& m_tensors;
    Progress& m_progress;
    std::shared_ptr<Provenance> m_provenance = std::make_shared<Provenance>();
    std::unordered_map<const Object*, Converted> m_converted;
    std::unordered_map<NodePtr, std::vector<std::string>> m_storagesOf;
    std::optional<Attributes> m_attributes;
    std::vector<std::string> m_derived;
    pickle::Items m_derivedObjects;
    std::uint64_t m_size = 0;
    std::uint64_t m_textSize = 0;
    std::uint64_t m_pathBytes = 0;
    std::size_t m_depth = 0;
    std::size_t m_deepest = 0;
};

}  // namespace

TensorRole roleOfBuffer(std::string_view name, const Node& node) {
    const TensorRole conventional = roleOf(name, node);
    // Frozen norms and quantised layers keep learnt values in buffers.
    return conventional != TensorRole::Weight || name == "weight" || name == "bias" ? conventional : TensorRole::Buffer;
}

Diagnostic omissionOfUnused(const std::vector<std::string>& storages) {
    return harmThat(
        fmt::format("No tensor refers to {} of the file: {}.", counted(storages.size(), "storage"), listSome(storages)),
        "PyTorch ignores them too. Load and save the file there to be rid of them.");
}

Model modelFromObject(const Object& root, TensorRebuilder& tensors, Progress& progress) {
    TracedModel traced = TreeBuilder(root, nullptr, tensors, progress).build();
    if (!traced.unusedStorages.empty())
        traced.model.omissions.push_back(omissionOfUnused(traced.unusedStorages));
    return std::move(traced.model);
}

TracedModel modelFromPickle(const std::shared_ptr<const PickleFile>& file, Progress& progress) {
    TensorRebuilder tensors(file->storages);
    return TreeBuilder(*file->root, file, tensors, progress).build();
}

}  // namespace ember::pytorch
