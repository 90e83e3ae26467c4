#include "core/formats/torch_pickle/object_tree.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/common/errors.h"
#include "core/formats/common/flat_models.h"
#include "core/formats/common/tree_limits.h"
#include "core/formats/torch_pickle/nesting.h"
#include "core/model/tree.h"
#include "core/tensor/convert.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

namespace ember::pytorch {
namespace {

using pickle::Object;
using Type = Object::Type;
using Entries = std::vector<std::pair<Object*, Object*>>;

bool isBuiltin(std::string_view callee, std::string_view name) {
    return callee == fmt::format("builtins.{}", name) || callee == fmt::format("__builtin__.{}", name);
}

bool isDict(const Object& object) {
    const std::string_view callee = object.callee();
    return object.type == Type::Dict || callee == "collections.OrderedDict" || callee == "collections.defaultdict";
}

const Object* firstArgument(const Object& call) {
    return call.type == Type::Call && !call.arguments->items.empty() ? call.arguments->items.front() : nullptr;
}

/// A dict's entries. Python 2 gave those of an OrderedDict as a list of pairs.
Entries entriesOf(const Object* dict) {
    if (dict == nullptr)
        return {};
    Entries entries;
    if (const Object* pairs = firstArgument(*dict); pairs != nullptr && isDict(*dict)) {
        for (const Object* pair : pairs->items) {
            if (pair->items.size() == 2)
                entries.emplace_back(pair->items[0], pair->items[1]);
        }
    }
    entries.insert(entries.end(), dict->entries.begin(), dict->entries.end());
    return entries;
}

std::string classOf(const Object& instance) {
    const Object* type = instance.callable;
    if (instance.callee().ends_with("._reconstructor") && firstArgument(instance) != nullptr)
        type = firstArgument(instance);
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

class TreeBuilder {
public:
    TreeBuilder(TensorRebuilder& tensors, Progress& progress) : m_tensors(tensors), m_progress(progress) {}

    Model build(const Object& root) {
        const NodePtr tree = convert(root, {});
        m_nesting->isLoneTensor = tree->tensor.has_value();
        Model model = tree->tensor ? modelOfOneTensor({}, *tree->tensor) : Model{.tree = tree};
        model.layout = Layout::PyTorch;
        model.layoutGuessed = false;
        m_nesting->tree = model.tree;
        model.details = m_nesting;
        if (!m_leftOut.empty())
            model.warnings.push_back(
                "Tensors that are not part of the module's state dict are left out: " + listSome(m_leftOut) + ".");
        return model;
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
            return groupNode(NodeKind::Opaque, {}, std::string(object.text));
        case Type::Float: return scalarNode(object.real);
        case Type::Text: return scalarNode(std::string(object.text));
        case Type::Binary: return scalarNode(*binaryOf(object));
        case Type::Set: m_nesting->simplified.insert("set"); [[fallthrough]];
        case Type::List:
        case Type::Tuple: return list(object, path);
        case Type::Dict: return dict(object.entries, path);
        case Type::Global: return groupNode(NodeKind::Opaque, {}, std::string(object.text));
        case Type::Call:
        case Type::Persistent: break;
        }
        const std::string place = path.empty() ? "the saved tensor" : fmt::format("tensor '{}'", path);
        if (auto tensor = atPlace(place, [&] { return m_tensors.tensorOf(object); })) {
            if (object.callee().starts_with("numpy."))
                m_nesting->simplified.insert("numpy.ndarray");
            const bool isScalar = object.callee().ends_with(".scalar") && tensor->hasValues();
            return isScalar ? scalarOf(*tensor) : paramNode(std::move(*tensor));
        }
        if (object.type == Type::Persistent)
            return groupNode(NodeKind::Opaque, {}, "persistent id");
        return instance(object, path);
    }

    NodePtr instance(const Object& object, const std::string& path) {
        const std::string_view callee = object.callee();
        if (isDict(object))
            return dict(entriesOf(&object), path);
        if (const auto bytes = binaryOf(object))
            return scalarNode(*bytes);
        const bool wrapsValue = callee == "torch.Size" || callee.starts_with("torch.jit._pickle.") ||
                                isBuiltin(callee, "set") || isBuiltin(callee, "frozenset") ||
                                isBuiltin(callee, "bytearray");
        if (wrapsValue && firstArgument(object) != nullptr) {
            m_nesting->simplified.emplace(callee);
            return convert(*firstArgument(object), path);
        }
        const std::string type = classOf(object);
        m_nesting->simplified.insert(type);
        const Object* state = object.state;
        if (state != nullptr && state->find("_parameters") != nullptr && state->find("_modules") != nullptr)
            return module(stateDictOf(*state, path), type);
        if (state != nullptr && state->type == Type::Dict && type.starts_with("__torch__.")) {
            Children attributes = childrenOf(state->entries, path);
            std::erase_if(attributes, [](const Child& child) { return !holdsTensors(*child.node); });
            return module(std::move(attributes), type);
        }
        return opaque(object, type, path);
    }

    NodePtr opaque(const Object& object, const std::string& type, const std::string& path) {
        Entries entries = object.entries;
        const bool hasFields = object.state != nullptr && isDict(*object.state);
        if (hasFields)
            entries.insert(entries.end(), object.state->entries.begin(), object.state->entries.end());
        Children children = childrenOf(entries, path);
        const auto add = [&](const std::string& name, const Object& value) {
            children.push_back({name, convert(value, childPath(path, name))});
        };
        for (std::size_t index = 0; index < object.items.size(); ++index)
            add(std::to_string(index), *object.items[index]);
        if (!object.arguments->items.empty() && !object.callee().ends_with("._reconstructor"))
            add("__args__", *object.arguments);
        if (object.state != nullptr && !hasFields)
            add("__state__", *object.state);
        return container(groupNode(NodeKind::Opaque, std::move(children), type), {});
    }

    Children stateDictOf(const Object& state, const std::string& path) {
        std::unordered_set<std::string_view> transient;
        if (const Object* names = state.find("_non_persistent_buffers_set")) {
            for (const Object* name : (firstArgument(*names) != nullptr ? firstArgument(*names) : names)->items)
                transient.insert(name->text);
        }
        Entries kept;
        for (const char* part : {"_parameters", "_buffers", "_modules"}) {
            for (const auto& entry : entriesOf(state.find(part))) {
                if (transient.contains(entry.first->text))
                    m_leftOut.push_back(childPath(path, entry.first->text));
                else if (entry.second->type != Type::None)
                    kept.push_back(entry);
            }
        }
        for (const auto& [name, value] : state.entries) {
            if (value->callee().starts_with("torch._utils._rebuild_"))
                m_leftOut.push_back(childPath(path, name->text));
        }
        return childrenOf(kept, path);
    }

    NodePtr module(Children children, const std::string& type) {
        // Its submodules are not dicts of their own: their names join the keys of this one.
        for (const Child& child : children)
            m_nesting->containers.erase(child.node);
        const bool isList = !children.empty() && std::ranges::all_of(children, [](const Child& child) {
            return parseIndex(child.name).has_value();
        });
        return container(
            groupNode(isList ? NodeKind::Vec : NodeKind::Struct, std::move(children), type.substr(type.rfind('.') + 1)),
            {});
    }

    NodePtr list(const Object& object, const std::string& path) {
        std::vector<NodePtr> elements;
        elements.reserve(object.items.size());
        for (const Object* item : object.items)
            elements.push_back(convert(*item, childPath(path, std::to_string(elements.size()))));
        return container(listNode(object.type == Type::Tuple ? NodeKind::Tuple : NodeKind::Vec, std::move(elements)),
                         {.isDict = false});
    }

    NodePtr dict(const Entries& entries, const std::string& path) {
        Children children = childrenOf(entries, path);
        Nesting::Container keys;
        for (std::size_t index = 0; index < entries.size(); ++index) {
            if (entries[index].first->type == Type::Int)
                keys.integerKeys.insert(children[index].name);
        }
        // Only a state dict's keys are paths; those of a vocabulary or a configuration may hold dots of their own.
        if (std::ranges::any_of(children, [](const Child& child) { return child.node->tensor.has_value(); }))
            return container(treeFromDottedNames(std::move(children)), std::move(keys));
        const NodeKind kind = keys.integerKeys.empty() ? NodeKind::Struct : NodeKind::Map;
        return container(groupNode(kind, std::move(children)), std::move(keys));
    }

    Children childrenOf(const Entries& entries, const std::string& path) {
        Children children;
        std::unordered_map<std::string, std::size_t> uses;
        for (const auto& [key, value] : entries) {
            if (key->type != Type::Text && key->type != Type::Int)
                m_nesting->simplified.insert("keys that are not text or integers");
            std::string name = formatValue(*convert(*key, path));
            if (const std::size_t use = ++uses[name]; use > 1)  // 1 and "1"
                name += fmt::format(" ({})", use);
            NodePtr node = convert(*value, childPath(path, name));
            children.push_back({std::move(name), std::move(node)});
        }
        return children;
    }

    NodePtr container(NodePtr node, Nesting::Container kind) {
        m_nesting->containers.emplace(node, std::move(kind));
        return node;
    }

    TensorRebuilder& m_tensors;
    Progress& m_progress;
    std::shared_ptr<Nesting> m_nesting = std::make_shared<Nesting>();
    std::unordered_map<const Object*, Converted> m_converted;
    std::vector<std::string> m_leftOut;
    std::uint64_t m_size = 0;
    std::uint64_t m_textSize = 0;
    std::uint64_t m_pathBytes = 0;
    std::size_t m_depth = 0;
    std::size_t m_deepest = 0;
};

}  // namespace

Model modelFromObject(const Object& root, TensorRebuilder& tensors, Progress& progress) {
    return TreeBuilder(tensors, progress).build(root);
}

}  // namespace ember::pytorch
