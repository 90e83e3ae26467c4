#include "core/base/text.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/members.h"
#include "core/frontends/rust/language/names.h"
#include "core/frontends/rust/language/objects.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust::language {
namespace {

/// Those whose methods may be called as `Trait::method(receiver)`.
bool isStandardTrait(std::string_view name) {
    return isInWordList(name,
                        "Clone ToOwned ToString Into TryInto AsRef Borrow Deref DerefMut Iterator IntoIterator Extend "
                        "Ord PartialOrd PartialEq Add Sub Mul Div Rem Neg Not Index Module AutodiffModule "
                        "ElementConversion ToElement");
}

/// What a function of another crate gives, where its name tells.
KnownType resultOfForeign(State& state, const KnownType& owner, const Call& call) {
    if (owner.name == "Device" || (call.name.ends_with("device") && !call.expected.isKnown()))
        return {"Device"};
    const bool isFallible =
        isInWordList(call.name, "load load_binary try_parse try_parse_from try_from from_str from_reader "
                                "from_slice from_value deserialize");
    KnownType type = owner.item != nullptr ? owner : KnownType();
    if (!owner.isKnown() && isFallible && call.generics != nullptr && !call.generics->empty())
        type = knownType(state, call.generics->back(), state.context());
    if (type.isKnown() && isFallible)
        return libraryType(state, "Result", {std::move(type)});
    return type.isKnown() && isInWordList(call.name, "new default parse parse_from from from_args") ? type
                                                                                                    : call.expected;
}

Value callForeign(State& state, const KnownType& owner, Call call, const std::string& text) {
    const KnownType type = resultOfForeign(state, owner, call);
    return callUnknown(state, std::move(call), fmt::format("the call of {} cannot be followed", text), type);
}

/// Whether the program may change a static before it is read, in code that is not run again.
bool isChangeable(const Item& constant) {
    const std::string_view before =
        constant.where.text().substr(0, constant.head.begin - std::min(constant.head.begin, constant.where.begin));
    const std::string_view type = constant.type.where.file != nullptr ? constant.type.where.text() : std::string_view();
    const auto isNamed = [&](std::string_view word) { return type.find(word) != std::string_view::npos; };
    return before.find("static") != std::string_view::npos &&
           (before.ends_with("mut ") ||
            std::ranges::any_of(std::array{"Atomic", "Mutex", "RwLock", "RefCell", "Once"}, isNamed));
}

std::optional<Value> associatedConstant(State& state, const KnownType& type, std::string_view name) {
    const std::vector<Callee> members = type.isKnown() ? findMembers(state, type, name).all() : std::vector<Callee>();
    if (members.size() == 1 && members.front().function->form == Item::Form::Constant)
        return constantValue(state, members.front());
    const Builtin* builtin = members.empty() ? findBuiltin(ownerOfType(type.name), fmt::format("={}", name)) : nullptr;
    return builtin != nullptr ? std::optional(callBuiltin(state, *builtin, {.name = builtin->name}, type))
                              : std::nullopt;
}

Value functionName(State& state, const Path& path) {
    auto name = std::make_shared<FunctionName>();
    name->path = &path;
    name->context = state.context();
    return NativePtr(std::move(name));
}

Value evaluateMember(State& state, const Path& path, TypePrefix prefix, const KnownType& expected) {
    KnownType& type = prefix.type;
    if (prefix.rest.empty() && type.name == "const" && type.number)
        return type.arguments.empty() ? integerValue(*type.number, "") : Value(*type.number != 0);
    if (type.item != nullptr && type.item == expected.item)
        refine(type, expected);
    if (const std::optional<Constructor> constructor = constructorOf(type, prefix.rest))
        return constructor->fields().empty() ? construct(state, *constructor, {}) : functionName(state, path);
    if (!prefix.rest.empty()) {
        if (std::optional<Value> constant = associatedConstant(state, type, prefix.rest.front()))
            return std::move(*constant);
        if (!isUpper(prefix.rest.front().front()))
            return functionName(state, path);
    }
    const bool isGeneric = prefix.rest.empty() && findGeneric(state.context(), path.text()) != nullptr;
    return unknownOf(
        state,
        fmt::format(fmt::runtime(isGeneric ? "the source does not say what {} is here" : "{} is not known"),
                    path.text()),
        isGeneric               ? KnownType()
        : type.name == "Device" ? type
                                : expected);
}

/// The trait that `<T as Trait>::f` names.
std::string_view qualifyingTrait(const Path& path) {
    const std::size_t count = path.segments.size();
    return path.qualifier != nullptr && count > 1 && lengthOfTrait(path) == count - 1
               ? std::string_view(path.segments[count - 2].name)
               : std::string_view();
}

/// `Trait::f(…)`, whose type comes from the receiver or from the expected result.
Value callOfTrait(State& state, const Item& trait, Call call) {
    const auto member =
        std::ranges::find(trait.members, call.name, [](const auto& each) { return std::string_view(each->name); });
    if (member != trait.members.end() && (*member)->takesSelf())
        return callMethod(state, std::move(call), trait.name);
    KnownType type = call.expected;
    return callAssociated(state, std::move(type), std::move(call), trait.name);
}

Value callWithoutItem(State& state, KnownType type, Call call) {
    const std::string owner = type.name;
    if (isStandardTrait(owner))
        return callMethod(state, std::move(call), owner == "Module" || owner == "AutodiffModule" ? "" : owner);
    if (owner == "Default" && call.name == "default")
        return defaultValue(state, call.expected);
    if (isOneOf(owner, {"From", "TryFrom", "FromIterator", "Config"})) {
        type = owner == "From" || owner == "FromIterator" ? call.expected : call.expected.argument(0);
        if (type.isKnown())
            return callAssociated(state, std::move(type), std::move(call));
        type = {owner};
    }
    if (isOneOf(owner, {"Box", "Rc", "Arc"}) && call.name == "new" && call.pending.size() == 1)
        evaluateNext(state, call, call.expected);
    // Whatever runs here runs as in inference.
    if (owner == "Backend" && call.name == "ad_enabled")
        return false;
    return callAssociated(state, std::move(type), std::move(call));
}

}  // namespace

Value constantValue(State& state, const Callee& constant) {
    const Item& item = *constant.function;
    const bool isFixed = constant.generics.empty() && (item.owner == nullptr || item.owner->form == Item::Form::Impl);
    if (const auto known = state.constants.find(&item); isFixed && known != state.constants.end())
        return known->second;
    limit::calls.check(state.active.size());
    const Context context = contextOf(constant);
    const KnownType type = knownType(state, item.type, context);
    if (!item.body || isChangeable(item))
        return unknownOf(state, fmt::format("what '{}' holds here cannot be told", item.name), type);
    const Override here(state.here, state.here);
    Value value = evaluateIn(state, context, item.body(), type);
    meet(state, value, type);
    if (isFixed)
        state.constants.emplace(&item, value);
    return value;
}

Value evaluatePath(State& state, const Path& path, const KnownType& expected) {
    if (std::optional<TypePrefix> prefix = typePrefixOf(state, path, state.context(), Namespace::Values))
        return evaluateMember(state, path, std::move(*prefix), expected);
    const Name& name = lookUp(state, path, state.context(), Namespace::Values);
    if (name.item != nullptr && name.item->form == Item::Form::Constant)
        return constantValue(state, {name.item});
    if (name.builtin != nullptr && name.builtin->name.starts_with('='))
        return callBuiltin(state, *name.builtin, {.name = name.builtin->name, .expected = expected}, {name.type});
    if (name.item != nullptr || name.builtin != nullptr)
        return functionName(state, path);
    return unknownOf(state, fmt::format("{} is not known", name.text), expected);
}

Value evaluateCall(State& state, const Expression& expression, const KnownType& expected) {
    const Expression& callee = expression.operands.front();
    const Path& path = callee.path;
    const bool isPath = callee.form == Form::Path && !path.segments.empty();
    if (isPath && path.segments.back().name.ends_with('!'))
        return callMacro(state, expression, expected);
    Call call{.pending = std::span(expression.operands).subspan(1), .expected = expected, .written = &expression};
    call.values.reserve(call.pending.size());
    if (!isPath || (path.segments.size() == 1 && path.qualifier == nullptr &&
                    state.frame->find(path.segments.front().name) != nullptr))
        return callValue(state, evaluate(state, callee), std::move(call));
    state.reach(expression.head);
    call.generics = &path.segments.back().arguments;
    return callPath(state, path, state.context(), std::move(call));
}

Value callPath(State& state, const Path& path, const Context& context, Call call) {
    call.name = path.segments.back().name;
    if (std::optional<TypePrefix> prefix = typePrefixOf(state, path, context, Namespace::Values)) {
        if (std::optional<Constructor> constructor = constructorOf(prefix->type, prefix->rest))
            return callConstructor(state, std::move(*constructor), std::move(call));
        if (prefix->rest.empty() || prefix->type.name.find(':') != std::string::npos)
            return callForeign(state, {}, std::move(call), path.text());
        call.name = prefix->rest.front();
        if (prefix->type.item == nullptr && path.qualifier == nullptr)
            return callWithoutItem(state, std::move(prefix->type), std::move(call));
        return callAssociated(state, std::move(prefix->type), std::move(call), qualifyingTrait(path));
    }
    const Name& name = lookUp(state, path, context, Namespace::Values);
    if (name.builtin != nullptr)
        return callBuiltin(state, *name.builtin, std::move(call), {name.type});
    if (name.item != nullptr && name.item->form == Item::Form::Function)
        return callFunction(state, {name.item}, std::move(call));
    if (name.item != nullptr && name.item->form == Item::Form::Trait)
        return callOfTrait(state, *name.item, std::move(call));
    if (name.item != nullptr)
        return callValue(state, constantValue(state, {name.item}), std::move(call));
    if (name.text.ends_with("process::exit") || name.text.ends_with("process::abort")) {
        if (state.isExploring() && call.written != nullptr)
            return startPanic(state, {});
        state.refuse("the program ends here");
    }
    return callForeign(state, {}, std::move(call), name.text);
}

Value callAssociated(State& state, KnownType type, Call call, std::string_view trait) {
    state.step();
    if (const std::string_view name = call.name; !type.isKnown())
        return callUnknown(state, std::move(call), fmt::format("the type whose '{}' is called is not known", name), {});
    if (type.name == call.expected.name && isOneOf(call.name, {"new", "default", "from"}) && type.name != "Tensor")
        refine(type, call.expected);
    Members members = findMembers(state, type, call.name);
    std::erase_if(members.ofTraits,
                  [&](const Callee& each) { return !trait.empty() && traitOf(*each.function) != trait; });
    if (!trait.empty() && !members.ofTraits.empty())
        members.inherent.clear();
    const Builtin* builtin =
        type.item == nullptr || isOfLibrary(*type.item) ? findBuiltin(ownerOfType(type.name), call.name) : nullptr;
    std::vector<Callee> functions = members.all();
    // `impl Layer for Tensor { fn relu(self) { Tensor::relu(self) } }`
    if (builtin != nullptr && trait.empty() && members.inherent.empty() && call.name != "from")
        std::erase_if(functions, [&](const Callee& each) {
            return state.context().isLibrary || std::ranges::count(state.active, each.function) > 0;
        });
    const bool isConversion = call.name == "from" || call.name == "try_from";
    if (functions.size() == 1 && functions.front().function->form == Item::Form::Constant)
        return callValue(state, constantValue(state, functions.front()), std::move(call));
    if (functions.size() == 1 && functions.front().function->form == Item::Form::Function &&
        (!isConversion || !members.inherent.empty()))
        return callFunction(state, std::move(functions.front()), std::move(call));
    if (std::optional<Callee> chosen =
            functions.empty() ? std::nullopt : chooseOverload(state, std::move(functions), call))
        return callFunction(state, std::move(*chosen), std::move(call));
    if (isDerived(type, call.name))
        return callDerived(state, std::move(type), std::move(call));
    if (builtin != nullptr)
        return callBuiltin(state, *builtin, std::move(call), std::move(type));
    evaluateAll(state, call);
    if (!call.values.empty() && (type.item != nullptr ? typeOfValue(state, call.values.front()).item == type.item
                                                      : ownerOf(call.values.front()) == ownerOfType(type.name))) {
        if (call.name == "from")
            return call.values.front();
        if (call.name != "new" && call.name != "try_from")
            return callMethod(state, std::move(call));
    }
    const std::string text = fmt::format("{}::{}", type.name, call.name);
    return callForeign(state, type, std::move(call), text);
}

std::optional<Value> convertByImpl(State& state, const Value& value, const KnownType& type) {
    Call call{.name = "from", .values = {value}, .expected = type};
    std::vector<Callee> functions = findMembers(state, type, "from").ofTraits;
    std::erase_if(functions, [&](const Callee& each) { return std::ranges::count(state.active, each.function) > 0; });
    if (std::optional<Callee> chosen =
            functions.empty() ? std::nullopt : chooseOverload(state, std::move(functions), call))
        return callFunction(state, std::move(*chosen), std::move(call));
    return std::nullopt;
}

}  // namespace ember::rust::language
