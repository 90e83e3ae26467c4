// Settles the types of an operation's arguments as Rust's inference would, or puts the operation off until a use does.
#include "core/frontends/rust/tensors/operation.h"

#include "core/base/text.h"
#include "core/frontends/rust/tensors/tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <utility>

namespace ember::rust::tensors {
namespace {

bool isAmong(char letter, std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
}

/// What a letter of a signature says of a tensor, given the common type.
TensorType typeFor(char letter, const TensorType& common) {
    switch (letter) {
    case 's':
    case 'r': return common;
    case 'f': return {common.rank, DType::F32};
    case 'n':
    case 'i': return {common.rank, DType::I64};
    case 'b':
    case 'm': return {common.rank, DType::Bool};
    case 'v': return {1, DType::I64};
    case 'j': return {{}, DType::I64};
    case 'k': return {{}, common.kind};
    default: return {};
    }
}

/// One use of an operation.
struct Use {
    std::shared_ptr<const Operation> operation;
    std::string_view name;
    Values arguments;

    char letter(std::size_t index) const {
        return index < operation->signature.size() - 2 ? operation->signature[index] : '.';
    }
    char resultLetter() const { return operation->signature.back(); }

    /// The argument, or the entries of a list of Self.
    std::span<const Value> partsOf(std::size_t index) const {
        const Values* items = letter(index) == 's' ? arguments[index].items() : nullptr;
        return items != nullptr ? std::span(*items) : std::span(&arguments[index], 1);
    }

    /// What the arguments and the result tell of Self.
    TensorType commonType(const TensorType& result) const {
        TensorType common;
        for (std::size_t index = 0; index < arguments.size(); ++index) {
            for (const Value& part : partsOf(index)) {
                const TensorType own = typeFor(letter(index), {}) | typeOfValue(part);
                common = common | TensorType{isAmong(letter(index), "sfnbmi") ? own.rank : std::nullopt,
                                             isAmong(letter(index), "sfnbk") ? own.kind : std::nullopt};
            }
        }
        return common | TensorType{isAmong(resultLetter(), "srfim") ? result.rank : std::nullopt,
                                   isAmong(resultLetter(), "srk") ? result.kind : std::nullopt};
    }

    Value run(Interpreter& interpreter, TensorType common, const TensorType& result) const {
        Operands operands{interpreter, name, {}, result};
        for (std::size_t index = 0; index < arguments.size(); ++index) {
            Values parts;
            for (const Value& part : partsOf(index))
                parts.push_back(letter(index) == '.' ? part
                                                     : closed(interpreter, part, typeFor(letter(index), common)));
            const bool isList = letter(index) == 's' && arguments[index].items() != nullptr;
            operands.values.push_back(isList ? listValue(std::move(parts)) : std::move(parts.front()));
        }
        return operation->run(operands);
    }

    /// The first of the open tensors, with the steps of them all.
    std::pair<const TensorValue*, std::size_t> openParts() const {
        std::pair<const TensorValue*, std::size_t> found{nullptr, 1};
        for (std::size_t index = 0; index < arguments.size(); ++index) {
            for (const Value& part : partsOf(index)) {
                if (const TensorValue* tensor = part.tensor(); tensor != nullptr && tensor->open)
                    found = {found.first != nullptr ? found.first : tensor, found.second + tensor->open->steps};
            }
        }
        return found;
    }
};

Value apply(Interpreter& interpreter, const Use& use, const TensorType& stated, const TensorType& result) {
    const TensorType common = use.commonType(result) | stated;
    const auto [first, steps] = use.openParts();
    const bool waitsForRank = !common.rank && isAmong(use.resultLetter(), "srfim");
    const bool waitsForKind = !common.kind && isAmong(use.resultLetter(), "srk");
    if (first == nullptr || (!waitsForRank && !waitsForKind))
        return use.run(interpreter, common, result);

    OpenTensor open{.type = typeFor(use.resultLetter(), common),
                    .origin = first->open->origin,
                    .wanted = first->open->wanted,
                    .steps = steps};
    open.make = [use, common](Interpreter& later, const TensorType& type) {
        return tracedOf(later, closed(later, use.run(later, common | use.commonType(type), type), type));
    };
    if (waitsForRank)
        return openTensor(first->traced, std::move(open));
    Value draft = use.run(interpreter, common, result);
    if (draft.tensor() == nullptr)
        return draft;
    open.hasDraft = !draft.tensor()->open;
    open.type.rank = typeOfValue(draft).rank;
    return openTensor(draft.tensor()->traced, std::move(open));
}

/// What is computed from an Unknown is one too, and elementwise it has the same shape.
Value computedFrom(const Use& use, const Value& unknown) {
    const bool isAlone = std::ranges::count_if(use.arguments, [](const Value& each) {
                             return each.unknown() != nullptr || each.tensor() != nullptr;
                         }) == 1;
    if (use.resultLetter() == 's' && unknown.unknown()->type.name == "Tensor" && isAlone)
        return unknown;
    Values operands;
    std::ranges::copy_if(use.arguments, std::back_inserter(operands),
                         [](const Value& each) { return each.unknown() != nullptr; });
    return unknownValue(
        {.why = unknown.unknown()->why, .operands = std::move(operands), .size = unknown.unknown()->size});
}

Value invoke(const std::shared_ptr<const Operation>& operation, std::string_view name, Invocation& call) {
    Use use{operation, name, {}};
    for (std::size_t index = 0; index < call.arguments.size(); ++index)
        use.arguments.push_back(call[index]);
    const bool hasTensor =
        std::ranges::any_of(use.arguments, [](const Value& each) { return each.tensor() != nullptr; });
    for (std::size_t index = 0; index < use.arguments.size(); ++index) {
        for (const Value& part : use.partsOf(index)) {
            const bool isElement = hasTensor && isAmong(use.letter(index), "sfn") && tensorBehind(part) != nullptr;
            if (part.unknown() != nullptr && !isElement)
                return computedFrom(use, part);
        }
    }
    TensorType result = typeIn(call.expected);
    if (!call.generics.empty() && use.resultLetter() == 'k' && call.name != "take" && call.name != "gather_nd")
        result.rank = call.generics.front().number ? call.generics.front().number : result.rank;
    return apply(call.interpreter, use, typeIn(call.owner), result);
}

struct UnreadValues final : Native {
    Value tensor;

    std::string_view typeName() const override { return "UnreadValues"; }
};

}  // namespace

const Value& Operands::operator[](std::size_t index) const {
    if (!has(index))
        fail(ErrorCode::Unsupported, fmt::format("{} needs more arguments in this release of Burn", name),
             "Check the version of burn in Cargo.toml.");
    return values[index];
}

Traced Operands::traced(std::size_t index) const {
    return tracedOf(interpreter, (*this)[index]);
}

const Wire& Operands::wire(std::size_t index) const {
    if ((*this)[index].tensor() == nullptr)
        fail(ErrorCode::Unsupported, fmt::format("{} needs a tensor, not {}", name, values[index].describe()));
    return wireIn(*values[index].tensor());
}

Traced Operands::element(std::size_t index) const {
    const auto leader = std::ranges::find_if(values, [](const Value& each) { return each.tensor() != nullptr; });
    return elementOf(interpreter, (*this)[index],
                     leader != values.end() ? wireIn(*leader->tensor()).dtype() : DType::F32);
}

Integers Operands::integers(std::size_t index) const {
    if ((*this)[index].items() == nullptr)
        return {integer(index)};
    Integers numbers;
    for (const Value& item : *values[index].items())
        numbers.push_back(interpreter.integer(item));
    return numbers;
}

Traced Operands::call(std::string_view word, const std::vector<Traced>& given,
                      const std::vector<Setting>& named) const {
    std::vector<Setting> settings;
    settings.reserve(given.size() + named.size());
    for (const Traced& value : given)
        settings.push_back({"", value});
    settings.insert(settings.end(), named.begin(), named.end());
    return interpreter.tracer().call(word, settings);
}

Value Operands::tensor(std::string_view word, const std::vector<Traced>& given,
                       const std::vector<Setting>& named) const {
    return tensorValue(call(word, given, named));
}

Values Operands::tensors(std::string_view word, const std::vector<Traced>& given,
                         const std::vector<Setting>& named) const {
    Values results;
    for (Traced& each : interpreter.tracer().results(call(word, given, named)))
        results.push_back(tensorValue(std::move(each)));
    return results;
}

Value Operands::size(std::int64_t axis) const {
    if (const auto& fixed = wire().dim(axis).number())
        return integerValue(*fixed);
    return sizeValue(call("size", {traced(0), tracedInteger(axis)}));
}

void addBuiltin(Builtins& builtins, std::string_view owner, std::string_view names,
                const std::function<Value(Invocation&)>& run, unsigned traits) {
    for (const std::string_view name : split(names, ' '))
        builtins.push_back({owner, name, run, traits});
}

void addOperations(Builtins& builtins, std::string_view owner, const Operations& operations) {
    for (const Operation& each : operations) {
        const auto operation = std::make_shared<const Operation>(each);
        for (const std::string_view name : split(each.names, ' '))
            builtins.push_back({owner, name,
                                [operation, name](Invocation& call) { return invoke(operation, name, call); },
                                Builtin::TakesUnknown});
    }
}

std::function<Value(Operands&)> word(std::string_view name) {
    return [name](Operands& operands) {
        std::vector<Traced> given;
        given.reserve(operands.values.size());
        for (std::size_t index = 0; index < operands.values.size(); ++index)
            given.push_back(operands.element(index));
        return operands.tensor(name.empty() ? operands.name : name, given);
    };
}

Traced tracedIntegers(const Integers& values) {
    std::vector<Traced> items(values.size());
    std::ranges::transform(values, items.begin(), tracedInteger);
    return items.size() == 1 ? items.front() : tracedList(items);
}

Traced tracedKind(DType kind) {
    return tracedWord(std::string(nameOf(kind)));
}

DType kindOfDType(const Value& dtype) {
    const Object* object = dtype.object();
    const std::string name = object != nullptr && object->variant != nullptr ? object->variant->name : dtype.describe();
    if (isInWordList(name, "F64 F32 Flex32"))
        return DType::F32;
    if (isInWordList(name, "I64 I32"))
        return DType::I64;
    if (name != "Bool")
        fail(ErrorCode::Unsupported, fmt::format("a tensor of the dtype {} is not followed", name),
             "Its rounding and overflow depend on the backend. Use F32, I32 or I64.");
    return DType::Bool;
}

Traced elementOf(Interpreter& interpreter, const Value& value, DType kind) {
    Tracer& tracer = interpreter.tracer();
    if (const Value* tensor = tensorBehind(value)) {
        const Traced flat =
            tracer.call("reshape", {{"", tracedOf(interpreter, *tensor)}, {"", tracedList({tracedInteger(1)})}});
        const Traced single = tracer.call("take", {{"", flat}, {"", tracedInteger(0)}, {"", tracedInteger(0)}});
        const char* conversion = kind == DType::F32 ? "float" : kind == DType::I64 ? "int" : "bool";
        return typeOfValue(*tensor).kind == kind ? single : tracer.call(conversion, {{"", single}});
    }
    if (value.flag() != nullptr && kind != DType::Bool)
        return tracedInteger(*value.flag() ? 1 : 0);
    if (value.real() != nullptr && kind == DType::I64 && std::abs(value.real()->value) < 0x1p63)
        return tracedInteger(static_cast<std::int64_t>(value.real()->value));
    return tracedOf(interpreter, value);
}

Values sizesIn(Interpreter& interpreter, const Value& shape) {
    return interpreter.elements(shape.is("Shape") ? shape.object()->fields.front() : shape);
}

SymbolicDim dimIn(const Value& size) {
    return size.integer() != nullptr ? SymbolicDim(size.integer()->value)
           : size.size() != nullptr  ? Tracer::dimOf(size.size()->traced)
                                     : SymbolicDim();
}

Value fromUnknown(const Value& unknown) {
    return unknownValue({.why = unknown.unknown()->why, .operands = {unknown}, .size = unknown.unknown()->size});
}

Value unreadValues(Interpreter& interpreter, const Value& tensor, std::string_view method) {
    const auto values = std::make_shared<UnreadValues>();
    values->tensor = tensor;
    Unknown unknown =
        *interpreter.unknown(fmt::format("{} reads a tensor's values, which are only known in a run", method))
             .unknown();
    unknown.why.remedy = "Choose a method that ends with a tensor, or do this step with operations on tensors.";
    unknown.type.name = method == "into_scalar" ? "TensorElement" : "";
    unknown.operands = {NativePtr(values)};
    return unknownValue(std::move(unknown));
}

const Value* tensorBehind(const Value& value) {
    const Unknown* unknown = value.unknown();
    const auto* values = unknown != nullptr && unknown->operands.size() == 1
                             ? unknown->operands.front().native<UnreadValues>()
                             : nullptr;
    return values != nullptr ? &values->tensor : nullptr;
}

}  // namespace ember::rust::tensors
