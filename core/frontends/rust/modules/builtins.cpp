#include "core/base/text.h"
#include "core/frontends/rust/modules/params.h"
#include "core/frontends/rust/modules/settings.h"
#include "core/frontends/rust/tensors/tensors.h"
#include "core/frontends/sketch/vocabulary.h"

#include <fmt/format.h>

namespace ember::rust {
namespace {

using namespace modules;

const Object& objectOf(const Value& value) {
    if (value.object() == nullptr)
        fail(ErrorCode::Unsupported, fmt::format("this needs one of Burn's modules, not {}", value.describe()));
    return *value.object();
}

/// The input, the fields of `owner` that the rule takes, and then a list of names and values, which go before those.
Value applyRule(Invocation& call, const sketch::Rule& rule, const Object* owner, std::size_t input) {
    Interpreter& interpreter = call.interpreter;
    std::map<std::string, Value> values = owner != nullptr ? fieldsFor(*owner, rule) : std::map<std::string, Value>();
    if (call.arguments.size() > input + 1) {
        for (const Value& pair : interpreter.elements(call[input + 1]))
            values[interpreter.text(pair.items()->front())] = pair.items()->back();
    }
    const std::vector<std::string> names = sketch::parametersOf(rule);
    std::vector<Setting> settings{{"", tracedOf(interpreter, call[input])}};
    for (const std::string& name : names) {
        const auto given = values.find(name);
        if (given == values.end())
            continue;
        std::optional<Value> value = settingOf(given->second);
        if (!value)
            fail(ErrorCode::Unsupported, fmt::format("this {} of a {} is not followed", name, rule.name),
                 "Only activations without parameters, or with their default ones, are followed there.");
        if (asBurns(*value, "Param") != nullptr) {
            value = interpreter.callMethod("val", {*value});
            if (value->unknown() != nullptr)
                return *value;
        }
        if (!std::holds_alternative<std::monostate>(*value))
            settings.push_back(
                {name, value->text() != nullptr ? tracedWord(*value->text()) : tracedOf(interpreter, *value)});
    }
    Tracer& tracer = interpreter.tracer();
    const bool isModule = sketch::findRule(sketch::allModules(), rule.name) == &rule;
    Traced result =
        isModule ? tracer.callModule(rule.name, owner->part.value(), settings) : tracer.call(rule.name, settings);
    if (result.item.as<sketch::List>() == nullptr)
        return tensorValue(std::move(result));
    Values results;
    for (Traced& each : tracer.results(result))
        results.push_back(tensorValue(std::move(each)));
    return listValue(std::move(results));
}

/// `layer(module, x, settings)`: the module's forward pass. Several results are a list.
Value layer(Invocation& call) {
    const Object& module = objectOf(call[0]);
    const sketch::Rule* rule = ruleOf(*module.type);
    if (rule == nullptr)
        fail(ErrorCode::Internal, "sketches have no rule for " + module.type->name);
    if (sketch::findRule(sketch::allModules(), rule->name) == rule && !isAsLoaded(module))
        rule = looseRuleOf(*module.type);
    if (rule == nullptr)
        return call.interpreter.unknown(
            fmt::format("this {} does not have its own parameters from the checkpoint", module.type->name));
    return applyRule(call, *rule, &module, 1);
}

/// `function(name, module, x, settings)`: a function of sketches, with the settings that the module has.
Value function(Invocation& call) {
    const sketch::Rule* rule = sketch::findRule(sketch::allFunctions(), call.interpreter.text(call[0]));
    if (rule == nullptr)
        fail(ErrorCode::Internal, "sketches have no function " + call.interpreter.text(call[0]));
    return applyRule(call, *rule, call[1].object(), 2);
}

/// `sinusoids(length, width, max_timescale)`, with a first axis of one.
Value sinusoids(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    Tracer& tracer = interpreter.tracer();
    const Traced zeros =
        tracer.call("zeros", {{"", tracedOf(interpreter, listValue({integerValue(1), call[0], call[1]}))}});
    return tensorValue(
        tracer.call("positional_encoding", {{"", zeros}, {"max_timescale", tracedOf(interpreter, call[2])}}));
}

Value isSameTensor(Invocation& call) {
    if (call[0].tensor() != nullptr && call[1].tensor() != nullptr)
        return call[0].tensor()->traced.spelling == call[1].tensor()->traced.spelling;
    return call[0].unknown() != nullptr && call[0].unknown() == call[1].unknown();
}

Value expectSize(Invocation& call) {
    const auto dimAt = [&](std::size_t index) { return Tracer::dimOf(tracedOf(call.interpreter, call[index])); };
    call.interpreter.tracer().expectEqual(dimAt(0), dimAt(1));
    return {};
}

/// `with_length(length, closure)`: what the closure makes of so many positions, which only matters where it is used.
Value withLength(Invocation& call) {
    constexpr std::int64_t mostPositions = 1024;
    if (call[0].integer() != nullptr && call[0].integer()->value <= mostPositions)
        return call.interpreter.call(call[1], {call[0]});
    Unknown unknown = *call.interpreter
                           .unknown(fmt::format("an Lstm's cells are followed for a fixed length of up to {}",
                                                formatExactCount(mostPositions)))
                           .unknown();
    if (call[0].size() != nullptr)
        unknown.size = std::get<std::shared_ptr<const Size>>(call[0]);
    return unknownValue(std::move(unknown));
}

/// `variant_for(enum, value)`: the variant that is named after the value's type, as `From` picks it.
Value variantFor(Invocation& call) {
    const std::string type = call.interpreter.text(call[0]);
    std::string_view name = objectOf(call[1]).type->name;
    if (name == type)
        return call[1];
    for (const std::string_view ending : {"Config", "Norm"})
        name.remove_suffix(name.ends_with(ending) ? ending.size() : 0);
    return call.interpreter.make(type, name, {call[1]});
}

/// Whether a recurrent cell has another order than a bidirectional module gives its own.
Value hasOwnOrder(Invocation& call) {
    const auto differs = [&](std::string_view field, bool usual) {
        const Value* value = objectOf(call[0]).find(field);
        return value != nullptr && call.interpreter.flag(*value) != usual;
    };
    return differs("batch_first", true) || differs("reverse", false);
}

Value countParams(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    Value total = integerValue(0);
    forEachParam(interpreter, call[0], [&](const Value& param) {
        const Object* object = param.object();
        Value count = integerValue(1);
        if (object != nullptr && object->part) {
            count = integerValue(static_cast<std::int64_t>(object->part->tensor().elementCount()));
        } else if (const Values* sizes = object != nullptr ? fieldOf(*object, "sizes").items() : nullptr) {
            for (const Value& size : *sizes)
                count = interpreter.apply("*", count, size);
        } else {
            count = interpreter.unknown("the source does not say how many parameters this has");
        }
        total = interpreter.apply("+", total, count);
    });
    return total;
}

Value itself(Invocation& call) {
    return call[0];
}

/// While the model is built, its parameters' values are of no account. In a forward pass they are.
Value withOtherValues(Invocation& call) {
    if (!call.interpreter.tracer().isConstructing)
        fail(ErrorCode::Unsupported,
             fmt::format("{} changes a module's parameters, which is not followed in a forward pass", call.name));
    return call[0];
}

Value ok(Invocation& call, Value value) {
    return call.interpreter.make("Result", "Ok", {std::move(value)});
}

/// A mapper or a visitor sees every parameter.
void forgetVisitor(Invocation& call) {
    if (call.arguments.size() > 1 && std::holds_alternative<Reference>(call.arguments[1]))
        call.change(1) = call.interpreter.unknown(fmt::format("what {} does with a module is not followed", call.name));
}

Value notFollowed(Invocation& call) {
    return call.interpreter.unknown(fmt::format("the result of {} is not followed", call.name));
}

}  // namespace

Builtins moduleBuiltins() {
    Builtins all{
        {"intrinsic", "layer", layer},
        {"intrinsic", "function", function},
        {"intrinsic", "sinusoids", sinusoids},
        {"intrinsic", "expect_size", expectSize},
        {"intrinsic", "with_length", withLength},
        {"intrinsic", "variant_for", variantFor},
        {"intrinsic", "has_own_order", hasOwnOrder},
        {"intrinsic", "is_same_tensor", isSameTensor, Builtin::TakesUnknown},
        {"intrinsic", "sizes_of", [](Invocation& call) { return sizesOf(call.interpreter, call[0]); },
         Builtin::TakesUnknown},
        {"intrinsic", "param_value", [](Invocation& call) { return valueOf(call.interpreter, objectOf(call[0])); }},
        {"intrinsic", "payload", [](Invocation& call) { return objectOf(call[0]).fields.at(0); }},
        {"intrinsic", "fixed_size", [](Invocation& call) { return integerValue(call.interpreter.integer(call[0])); }},
        {"intrinsic", "is_constructing",
         [](Invocation& call) -> Value { return call.interpreter.tracer().isConstructing; }},
        {"intrinsic", "is_as_loaded", [](Invocation& call) -> Value { return isAsLoaded(objectOf(call[0])); }},
        {"intrinsic", "refuse_module",
         [](Invocation& call) -> Value { fail(ErrorCode::Unsupported, call.interpreter.text(call[0])); }},
    };
    const auto add = [&](std::string_view names, Value (*run)(Invocation&)) {
        for (const std::string_view name : split(names, ' '))
            all.push_back({"Module", name, run, Builtin::TakesUnknown});
    };
    add("to_device fork valid train no_grad set_require_grad set_require_grad_group freeze unfreeze freeze_group "
        "unfreeze_group materialize inner",
        itself);
    add("load_record quantize_weights", withOtherValues);
    add("try_load_record try_load_file", [](Invocation& call) { return ok(call, withOtherValues(call)); });
    add("load_file", [](Invocation& call) {
        return call.interpreter.since(22) ? withOtherValues(call) : ok(call, withOtherValues(call));
    });
    add("load_from", [](Invocation& call) {
        withOtherValues(call);
        return ok(call, notFollowed(call));
    });
    add("save_file save_into", [](Invocation& call) { return ok(call, {}); });
    add("into_record", notFollowed);
    add("num_params", countParams);
    add("map", [](Invocation& call) {
        forgetVisitor(call);
        return withOtherValues(call);
    });
    add("visit", [](Invocation& call) {
        forgetVisitor(call);
        return Value();
    });
    return all;
}

}  // namespace ember::rust
