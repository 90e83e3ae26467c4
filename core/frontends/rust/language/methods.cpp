#include "core/base/text.h"
#include "core/frontends/rust/language/doubts.h"
#include "core/frontends/rust/language/effects.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/members.h"
#include "core/frontends/rust/language/objects.h"
#include "core/frontends/rust/language/places.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust::language {
namespace {

/// At most one of these is set.
struct Method {
    std::vector<Callee> functions;
    const Builtin* builtin = nullptr;
    bool isDerived = false;

    bool exists() const { return !functions.empty() || builtin != nullptr || isDerived; }
    bool changesReceiver() const {
        return builtin != nullptr
                   ? (builtin->traits & Builtin::Changes) != 0
                   : std::ranges::any_of(functions, [](const Callee& each) { return changesSelf(*each.function); });
    }
};

struct Request {
    std::string_view name;
    std::size_t arguments = 0;
    std::string_view trait;
    const Expression* receiver = nullptr;
};

bool namesTrait(const Type& type, std::string_view trait) {
    const auto names = [&](const Type& part) { return namesTrait(part, trait); };
    return lastName(type) == trait || std::ranges::any_of(type.parts, names) ||
           (!type.path.segments.empty() && std::ranges::any_of(type.path.segments.back().arguments, names));
}

/// Whether Rust knows the receiver only by a trait, as a `T: Trait` or a `dyn Trait`. Nothing where no type is written.
std::optional<bool> isAbstract(const State& state, const Expression& receiver) {
    const Context& context = state.context();
    const auto isSo = [](const Type& written, const Context& where) {
        const Type* type = &written;
        while (type->form == Type::Form::Reference ||
               (isOneOf(lastName(*type), {"Box", "Rc", "Arc"}) && !type->path.segments.back().arguments.empty()))
            type =
                type->form == Type::Form::Reference ? type->parts.data() : type->path.segments.back().arguments.data();
        return type->form == Type::Form::Bounded || findGeneric(where, lastName(*type)) != nullptr;
    };
    const Item* owner = context.within->owner;
    if (receiver.form == Form::Path && receiver.path.is("self") && owner != nullptr)
        return owner->form == Item::Form::Trait || isSo(owner->type, context);
    const Local* local = receiver.form == Form::Path ? state.frame->find(receiver.path.text()) : nullptr;
    if (local != nullptr && local->written != nullptr && local->written->form != Type::Form::Inferred)
        return isSo(*local->written, context);
    const Item* self = context.callee.self.item;
    if (self == nullptr || receiver.form != Form::Field || !receiver.operands.front().path.is("self"))
        return std::nullopt;
    const auto field = std::ranges::find(self->fields, receiver.text, &Field::name);
    return field != self->fields.end() ? std::optional(isSo(field->type, contextOf(*self))) : std::nullopt;
}

/// Whether a value that is known only by the trait can get into the current function.
bool mayMeetAbstract(const State& state, std::string_view trait) {
    const Item& function = *state.context().within;
    const auto names = [&](const Type& type) { return namesTrait(type, trait); };
    const auto isBound = [&](const GenericParameter& generic) { return std::ranges::any_of(generic.bounds, names); };
    const auto gives = [&](const auto& item) { return item->form == Item::Form::Function && names(item->type); };
    const auto holdsOrGives = [&](const Item* item) {
        return gives(item) || std::ranges::any_of(item->members, gives) ||
               std::ranges::any_of(item->fields, names, &Field::type);
    };
    return std::ranges::any_of(function.generics, isBound) ||
           (function.owner != nullptr && std::ranges::any_of(function.owner->generics, isBound)) ||
           (function.mentions && function.mentions("dyn")) ||
           std::ranges::any_of(function.parameters, names, &Parameter::type) ||
           std::ranges::any_of(state.project.items(), holdsOrGives);
}

/// Whether all it does is call a function of its own name with its own arguments.
bool onlyPassesOn(const Item& function) {
    const Expression& body = function.body();
    if (body.operands.size() != 1)
        return false;
    const Expression& call = body.operands.front();
    const bool isMethod = call.form == Form::MethodCall;
    if (!isMethod && call.form != Form::Call)
        return false;
    const Path& callee = isMethod ? call.path : call.operands.front().path;
    const auto isPassed = [](const Expression& given, const Parameter& own) {
        return given.form == Form::Path && given.path.is(own.pattern.name);
    };
    return !callee.segments.empty() && callee.segments.back().name == function.name &&
           std::ranges::equal(std::span(call.operands).subspan(isMethod ? 0 : 1), function.parameters, isPassed);
}

/// Whether the call goes to this method of a trait, though the type has an inherent one of that name.
bool takesTraitMethod(const State& state, const Expression& receiver, const Item& method) {
    if (state.context().within == nullptr || state.context().isLibrary || !method.body || onlyPassesOn(method))
        return false;
    const std::optional<bool> known = isAbstract(state, receiver);
    if (!known && !state.isExploring() && mayMeetAbstract(state, traitOf(method))) {
        fail(errorAt(receiver.where,
                     fmt::format("whether this calls its type's own '{}' or that of {} cannot be told", method.name,
                                 traitOf(method)),
                     "Write the type of the variable, or name the trait in the call."));
    }
    return known.value_or(false);
}

/// Of the one owner.
Method methodOf(State& state, const KnownType& type, std::string_view owner, const Request& request) {
    Members members = findMembers(state, type, request.name, owner);
    const auto isUnfit = [&](const Callee& callee) {
        const Item& function = *callee.function;
        if (!function.takesSelf() ||
            (!request.trait.empty() && !isOfLibrary(function) && traitOf(function) != request.trait))
            return true;
        return isOfLibrary(function) ? false : function.parameters.size() != request.arguments;
    };
    std::erase_if(members.inherent, isUnfit);
    std::erase_if(members.ofTraits, isUnfit);
    // Only an `init` of our library leaves out a parameter, the device, that a project's method of that name may have.
    if (!members.ofTraits.empty() && !request.name.starts_with("init"))
        std::erase_if(members.inherent,
                      [&](const Callee& each) { return each.function->parameters.size() < request.arguments; });
    const Builtin* builtin =
        type.item == nullptr || isOfLibrary(*type.item) ? findBuiltin(owner, request.name) : nullptr;
    if (!members.ofTraits.empty() && !isOfLibrary(*members.ofTraits.front().function)) {
        const Item& function = *members.ofTraits.front().function;
        // A project adds to Tensor or Vec what its release lacks, though we may have it. It may also just pass a call
        // on.
        const bool isAddition =
            type.item == nullptr && !state.context().isLibrary && std::ranges::count(state.active, &function) == 0;
        if (isAddition || traitOf(function) == request.trait || (members.inherent.empty() && builtin == nullptr) ||
            (request.receiver != nullptr && takesTraitMethod(state, *request.receiver, function)))
            return {std::move(members.ofTraits)};
        std::erase_if(members.ofTraits, [](const Callee& callee) { return !isOfLibrary(*callee.function); });
    }
    if (!members.inherent.empty() || !members.ofTraits.empty())
        return {std::move(members.inherent.empty() ? members.ofTraits : members.inherent)};
    return {.builtin = builtin,
            .isDerived = builtin == nullptr && (request.name.starts_with("with_") || request.name == "save") &&
                         isDerived(type, request.name)};
}

/// Without `Deref`.
Method findMethod(State& state, const Value& receiver, const Request& request) {
    const KnownType type = typeOfValue(state, receiver);
    if (Method own = methodOf(state, type, ownerOf(receiver), request); own.exists())
        return own;
    const auto ofOwner = [&](std::string_view owner) {
        Method method = methodOf(state, {}, owner, request);
        for (Callee& callee : method.functions)
            callee.self = type;
        return method;
    };
    const bool isRange = type.item != nullptr && isOfLibrary(*type.item) && type.name.starts_with("Range");
    if (Method method = isRange || implementsTrait(state, type, "Iterator") ? ofOwner("Iterator") : Method();
        method.exists())
        return method;
    if (Method method = implementsTrait(state, type, "Module") ? ofOwner("Module") : Method(); method.exists())
        return method;
    if (Method method = ofOwner("*"); method.exists())
        return method;
    // A list or an Option of modules is a module too.
    const bool holdsModules =
        (type.name == "Vec" || type.name == "Option") && implementsTrait(state, type.argument(0), "Module");
    if (Method method = holdsModules ? ofOwner("Module") : Method(); method.exists())
        return method;
    Members members = findMembers(state, type, request.name, ownerOf(receiver));
    const bool isTyped = receiver.unknown() == nullptr || type.item != nullptr;
    return {isTyped && !state.context().isLibrary ? std::move(members.blanket) : std::vector<Callee>()};
}

bool isWrapper(const KnownType& type) {
    return type.name == "Option" || type.name == "Result";
}

/// An Option, a Result or a list that is unknown. Nothing for any other receiver, or a method that does not care.
std::optional<Value> callOnUnknown(State& state, const Value& receiver, Call& call) {
    if (std::optional<Value> result = hopedFor(receiver) != nullptr ? callInDoubt(state, receiver, call) : std::nullopt)
        return result;
    const Unknown& open = *receiver.unknown();
    const KnownType& type = open.type;
    if (isInWordList(call.name, "clone to_owned as_ref borrow as_deref cloned copied to_vec as_slice as_str") &&
        (type.item == nullptr || isWrapper(type) || call.name == "clone"))
        return receiver;
    const bool isList = type.name == "Vec" || type.name == "[]";
    if (type.isKnown() && !isWrapper(type) && !isList)
        return std::nullopt;
    KnownType result = call.expected;
    if (isInWordList(call.name, "unwrap expect unwrap_or unwrap_or_else unwrap_or_default") &&
        type.argument(0).isKnown())
        result = type.argument(0);
    else if (isInWordList(call.name, "map_err context with_context wrap_err ok ok_or ok_or_else") && isWrapper(type))
        result = libraryType(state, call.name == "ok" ? "Option" : "Result", {type.argument(0)});
    else if (isList && call.name == "len")
        result = {"usize"};
    else if (!type.isKnown())
        return std::nullopt;
    evaluateAll(state, call);
    state.reach(call.where());
    if (isSettleable(open) && !state.isExploring())
        throw Undecided(receiver, state.here);
    return callUnknown(state, std::move(call), {}, result);
}

/// What the receiver of a method must be for the result to be `expected`.
KnownType expectedOfReceiver(State& state, std::string_view method, const KnownType& expected) {
    if (!expected.isKnown())
        return {};
    if (isInWordList(method, "unwrap expect unwrap_or unwrap_or_else unwrap_or_default"))
        return libraryType(state, "Result", {expected});
    if (isInWordList(method, "map_err context with_context wrap_err ok") && isWrapper(expected))
        return libraryType(state, "Result", {expected.argument(0)});
    return method == "clone" ? expected : KnownType();
}

/// The type of what `push` and its like add, which the builtin cannot know.
void evaluateElement(State& state, Call& call, const Place& place) {
    const Expression* receiver = call.written != nullptr ? &call.written->operands.front() : nullptr;
    if (receiver == nullptr || place.held().items() == nullptr ||
        !isOneOf(call.name, {"push", "push_back", "push_front", "insert"}))
        return;
    const KnownType element = typeOfPlace(state, *receiver, place).argument(0);
    if (call.pending.empty())
        return;
    while (!call.pending.empty())
        evaluateNext(state, call, call.pending.size() == 1 ? element : KnownType());
    const Site site(state, call.where());
    meet(state, call.values.back(), element);
}

Value callUnknownMethod(State& state, const Place& place, Call call) {
    const Value receiver = place.held().plain();
    const bool isScalar = receiver.integer() != nullptr || receiver.real() != nullptr || receiver.size() != nullptr;
    const bool isByValue =
        receiver.tensor() != nullptr ? call.name != "inplace" : isScalar && !call.name.ends_with("_assign");
    const bool isMutable = place.isMutable || std::holds_alternative<Reference>(place.held());
    const bool mayChange =
        isMutable && !isByValue && (receiver.unknown() == nullptr || mayChangeReceiver(state, call.name));
    evaluateAll(state, call);
    call.values.front() = mayChange ? Value(borrow(place)) : receiver;
    std::string cause;
    if (receiver.unknown() == nullptr) {
        cause = fmt::format("the method '{}' of {} cannot be followed", call.name,
                            receiver.tensor() != nullptr ? "a tensor" : receiver.describe());
    }
    const KnownType type = call.expected;
    return callUnknown(state, std::move(call), std::move(cause), type);
}

/// `call.values` has a place for the receiver.
Value dispatch(State& state, Place place, Call call, std::string_view trait) {
    state.step();
    const Request request{
        call.name, call.count(), trait,
        call.written != nullptr && call.written->form == Form::MethodCall ? &call.written->operands.front() : nullptr};
    if (place.held().unknown() != nullptr) {
        const Value receiver = place.held().plain();
        const bool mayChange =
            (place.isMutable || std::holds_alternative<Reference>(place.held())) && mayChangeReceiver(state, call.name);
        const bool isWhole = isWrapper(receiver.unknown()->type) || ownerOf(receiver) == "Vec";
        call.values.front() = mayChange && isWhole ? Value(borrow(place)) : receiver;
        if (std::optional<Value> result = callOnUnknown(state, receiver, call))
            return std::move(*result);
    }
    Method method = findMethod(state, place.held(), request);
    if (!method.exists()) {
        std::optional<Value> target = dereferenced(state, place.held());
        if (!target)
            return callUnknownMethod(state, place, std::move(call));
        return dispatch(state, placeBehindDeref(state, place, std::move(*target)), std::move(call), trait);
    }
    const bool changes = method.changesReceiver();
    // What `index_mut` gives has methods of its own.
    if (changes && place.toChange)
        return dispatch(state, {.at = borrow(place), .isMutable = true}, std::move(call), trait);
    call.values.front() = changes ? Value(borrow(place)) : place.held();
    if (method.builtin != nullptr) {
        evaluateElement(state, call, place);
        place = {};
        return callBuiltin(state, *method.builtin, std::move(call));
    }
    KnownType type = method.isDerived ? typeOfValue(state, place.held()) : KnownType();
    place = {};
    if (method.isDerived)
        return callDerived(state, std::move(type), std::move(call));
    if (method.functions.size() == 1)
        return callFunction(state, std::move(method.functions.front()), std::move(call));
    if (std::optional<Callee> chosen = chooseOverload(state, std::move(method.functions), call))
        return callFunction(state, std::move(*chosen), std::move(call));
    const std::string cause = fmt::format("no '{}' is known that takes these arguments", call.name);
    return callUnknown(state, std::move(call), cause, {});
}

}  // namespace

Value evaluateMethodCall(State& state, const Expression& expression, const KnownType& expected) {
    const PathSegment& method = expression.path.segments.front();
    if (method.name == "unwrap" || method.name == "expect")
        noteUnwrapped(state, expression.operands.front());
    Place place = locate(state, expression.operands.front(), expectedOfReceiver(state, method.name, expected));
    state.reach(expression.head);
    Call call{method.name,       Values(1), std::span(expression.operands).subspan(1),
              &method.arguments, expected,  &expression};
    call.values.reserve(expression.operands.size());
    Value result = dispatch(state, std::move(place), std::move(call), {});
    noteResult(state, &expression, expression.head, result);
    return result;
}

Value callMethod(State& state, Call call, std::string_view trait) {
    if (call.values.empty() && !call.pending.empty())
        evaluateNext(state, call);
    if (call.values.empty())
        state.refuse(fmt::format("'{}' takes more arguments", call.name));
    Place place{.temporary = std::exchange(call.values.front(), {})};
    return dispatch(state, std::move(place), std::move(call), trait);
}

bool hasOwnMethod(State& state, const Value& receiver, std::string_view name) {
    const KnownType type = typeOfValue(state, receiver);
    const Members members = findMembers(state, type, name, ownerOf(receiver));
    return !members.inherent.empty() || !members.ofTraits.empty() ||
           ((type.item == nullptr || isOfLibrary(*type.item)) && findBuiltin(ownerOf(receiver), name) != nullptr);
}

std::optional<Value> dereferenced(State& state, const Value& value) {
    const Object* object = value.object();
    if (object == nullptr || !implementsTrait(state, {object->type->name, object->type}, "Deref"))
        return std::nullopt;
    return callMethod(state, {.name = "deref", .values = {value.plain()}}, "Deref").plain();
}

}  // namespace ember::rust::language
