#include "core/frontends/torchscript/inputs.h"

#include "core/base/limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::torchscript {
namespace {

using pickle::Object;

constexpr Limit inputCount{"inputs of a TorchScript module", 1024};

const Object* untagged(const Object* object) {
    const bool isTagged = object != nullptr && object->callee().starts_with("torch.jit._pickle.");
    return isTagged && !object->arguments->items.empty() ? object->arguments->items[0] : object;
}

/// The archive keeps the type of each example, and none of its elements.
struct Example {
    DType dtype;
    Integers shape;
};

std::optional<Example> exampleOf(const Object* tensor) {
    if (tensor == nullptr || tensor->callee() != "torch._utils._rebuild_tensor_v2" ||
        tensor->arguments->items.size() < 3)
        return std::nullopt;
    const auto storage = pytorch::storageIdOf(*tensor->arguments->items[0]);
    if (!storage)
        return std::nullopt;
    if (!storage->type->dtype)
        refuse(fmt::format("an input is of type {}", storage->type->name));
    Example example{*storage->type->dtype, {}};
    for (const Object* size : tensor->arguments->items[2]->items)
        example.shape.push_back(std::max<std::int64_t>(size->integer, 0));
    return example;
}

}  // namespace

std::string usualName(DType dtype, std::size_t rank, std::size_t axis) {
    if (axis == 0)
        return "batch";
    if (axis == 1 && (rank == 3 || (rank == 2 && kindOf(dtype) != Kind::Float)))
        return "sequence";
    if (rank == 4 && axis > 1)
        return axis == 2 ? "height" : "width";
    return {};
}

bool Inputs::isStated(std::string_view name) const {
    return std::ranges::count(m_assumptions.stated, name, &Value::name) > 0;
}

const Object* Inputs::exampleAt(std::size_t position) const {
    const Object* methods = untagged(m_assumptions.tracedInputs);
    const Object* examples = methods != nullptr ? untagged(methods->find("forward")) : nullptr;
    return examples != nullptr && position < examples->items.size() ? untagged(examples->items[position]) : nullptr;
}

Datum Inputs::argument(const std::string& name, std::size_t position) {
    const std::vector<Value>& stated = m_assumptions.stated;
    if (const auto found = std::ranges::find(stated, name, &Value::name); found != stated.end())
        return declare(name, &*found, exampleAt(position));
    if (position < stated.size())
        return declare(stated[position].name.empty() ? name : stated[position].name, &stated[position],
                       exampleAt(position));
    return declare(name, nullptr, exampleAt(position));
}

void Inputs::declareDict(std::size_t position) {
    if (std::exchange(m_dictPosition, position))
        refuse("forward takes more than one dict");
    const Object* examples = exampleAt(position);
    for (const Value& stated : m_assumptions.stated) {
        // One that no graph can take is an obstacle only if the code reads it.
        const bool isUsable = stated.type.element == ElementType::Unknown || dtypeOf(stated.type.element);
        if (isUsable && !m_declared.contains(stated.name))
            entry(stated.name);
    }
    if (examples == nullptr || !m_assumptions.stated.empty())
        return;
    for (const auto& [key, example] : examples->entries)
        addEntry(std::string(key->text), nullptr, example);
}

Datum Inputs::entry(const std::string& key) {
    if (const auto found = m_entries.find(key); found != m_entries.end())
        return found->second;
    const auto stated = std::ranges::find(m_assumptions.stated, key, &Value::name);
    const Object* examples = exampleAt(m_dictPosition.value_or(0));
    return addEntry(key, stated != m_assumptions.stated.end() ? &*stated : nullptr,
                    examples != nullptr ? examples->find(key) : nullptr);
}

Datum Inputs::addEntry(const std::string& key, const Value* stated, const Object* example) {
    const Datum input = declare(key, stated, example);
    input.cell->storage->isEntry = true;
    return m_entries[key] = input;
}

Datum Inputs::declare(const std::string& name, const Value* stated, const Object* exampleObject) {
    inputCount.check(m_declared.size() + 1);
    const ValueType type = stated != nullptr ? stated->type : ValueType();
    const std::optional<Example> example = exampleOf(exampleObject);
    Guess kind;
    if (example) {
        kind = {example->dtype, example->shape.size()};
    } else if (type.element == ElementType::Unknown || !type.shape) {
        // A mask is cast before use, so only its name speaks for the integers that tokenizers give.
        const Guess first{name.ends_with("attention_mask") || name.ends_with("_ids") ? DType::I64 : DType::F32};
        kind = m_assumptions.guesses.try_emplace(name, first).first->second;
    }
    if (type.element != ElementType::Unknown && !dtypeOf(type.element))
        refuse(fmt::format("the input '{}' is of type {}", name, nameOf(type.element)));
    const DType dtype = dtypeOf(type.element).value_or(kind.dtype);
    SymbolicShape shape;
    const std::size_t rank = type.shape ? type.shape->size() : kind.rank;
    limits::rank.check(rank);
    for (std::size_t index = 0; index < rank; ++index) {
        const auto size = example && kind.rank == rank ? std::optional(example->shape[index]) : std::nullopt;
        const Dimension given = type.shape ? (*type.shape)[index] : Dimension();
        std::string symbol = type.shape ? given.symbol : usualName(dtype, rank, index);
        const auto earlier = m_axisExamples.find(symbol);
        if (symbol.empty() || (!type.shape && earlier != m_axisExamples.end() && earlier->second != size))
            symbol = fmt::format("{}_{}", name, index);
        limits::elements.check(given.size.value_or(0));
        if (!given.size)
            m_axisExamples.try_emplace(symbol, size);
        const auto fixed = m_assumptions.fixedAxes.find(symbol);
        shape.push_back(given.size ? static_cast<std::int64_t>(*given.size)
                        : fixed != m_assumptions.fixedAxes.end()
                            ? fixed->second
                            : m_graph.openAxis(symbol, size, type.shape.has_value()));
    }
    m_declared.insert(name);
    Datum input = m_graph.input(name, dtype, std::move(shape), stated != nullptr ? stated->doc : "");
    input.cell->isContiguous = true;
    return input;
}

}  // namespace ember::torchscript
