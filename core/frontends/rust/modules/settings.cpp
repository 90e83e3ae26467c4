#include "core/frontends/rust/modules/settings.h"

#include "core/base/text.h"
#include "core/frontends/rust/modules/loading.h"
#include "core/frontends/rust/modules/params.h"
#include "core/frontends/sketch/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ember::rust {
namespace modules {
namespace {

using Spelling = std::pair<std::string_view, std::string_view>;

constexpr auto functionOfType = std::to_array<Spelling>({
    {"MaxPool1d", "max_pool1d"},
    {"MaxPool2d", "max_pool2d"},
    {"AvgPool1d", "avg_pool1d"},
    {"AvgPool2d", "avg_pool2d"},
    {"Interpolate1d", "interpolate"},
    {"Interpolate2d", "interpolate"},
    {"Unfold4d", "unfold4d"},
    {"LocalResponseNorm", "local_response_norm"},
});

constexpr auto looseFunctionOfType = std::to_array<Spelling>({
    {"ConvTranspose", "conv_transpose"},
    {"Conv", "conv"},
    {"DeformConv2d", "deform_conv2d"},
    {"Linear", "linear"},
    {"LayerNorm", "layer_norm"},
    {"BatchNorm", "batch_norm"},
    {"PRelu", "prelu"},
});

constexpr auto fieldOfSetting = std::to_array<Spelling>({
    {"heads", "n_heads"},
    {"groups", "num_groups"},
    {"groups", "weight_groups"},
    {"kernel", "kernel_size"},
    {"mean", "running_mean"},
    {"variance", "running_var"},
});

/// "hard_sigmoid" for "HardSigmoid".
std::string inSnakeCase(std::string_view name) {
    std::string spaced;
    for (const char letter : name) {
        if (isUpper(letter) && !spaced.empty())
            spaced += '_';
        spaced += letter;
    }
    return toLowerAscii(spaced);
}

/// A rule takes an activation by its name, and so with the defaults of that function.
std::optional<Value> activationWord(const Object& activation) {
    const std::string name = inSnakeCase(activation.type->name);
    if (const Value* approximate = activation.find("approximate"))
        return approximate->flag() == nullptr ? *approximate
                                              : Value(std::string(*approximate->flag() ? "gelu_approximate" : "gelu"));
    const sketch::Rule* rule = sketch::findRule(sketch::allFunctions(), name);
    if (rule == nullptr)
        return std::nullopt;
    for (std::size_t index = 0; index < activation.fields.size(); ++index) {
        const Value& field = activation.fields[index];
        if (field.real() == nullptr)
            return field.unknown() != nullptr ? std::optional(field) : std::nullopt;
        const std::string entry = fmt::format(" {}={},", activation.declared()[index].name, field.real()->value);
        if (fmt::format("{},", rule->signature).find(entry) == std::string::npos)
            return std::nullopt;
    }
    return Value(name);
}

}  // namespace

const sketch::Rule* ruleOf(const Item& type) {
    const auto* function = std::ranges::find(functionOfType, type.name, &Spelling::first);
    return function != functionOfType.end() ? sketch::findRule(sketch::allFunctions(), function->second)
                                            : sketch::findRule(sketch::allModules(), type.name);
}

const sketch::Rule* looseRuleOf(const Item& type) {
    const auto* function = std::ranges::find_if(
        looseFunctionOfType, [&](const Spelling& each) { return type.name.starts_with(each.first); });
    return function != looseFunctionOfType.end() ? sketch::findRule(sketch::allFunctions(), function->second) : nullptr;
}

std::optional<Value> settingOf(const Value& value) {
    const Object* object = value.object();
    if (object == nullptr || object->type->name == "Param")
        return value.plain();
    const std::string& type = object->type->name;
    if (value.is("None"))
        return Value();
    if (isOneOf(type, {"Option", "Ignored", "Activation", "RunningState"}))
        return settingOf(object->fields.front());
    if (type.starts_with("PaddingConfig"))
        return value.is("Same")    ? Value(std::string("same"))
               : value.is("Valid") ? integerValue(0)
                                   : listValue(object->fields);
    if (type == "InterpolateMode")
        return Value(value.is("Bilinear")  ? "linear"
                     : value.is("Bicubic") ? "cubic"
                                           : inSnakeCase(object->variant->name));
    return activationWord(*object);
}

std::map<std::string, Value> fieldsFor(const Object& module, const sketch::Rule& rule) {
    std::map<std::string, Value> fields;
    for (const std::string& name : sketch::parametersOf(rule)) {
        const Value* field = module.find(name);
        for (const auto& [setting, other] : fieldOfSetting)
            field = field == nullptr && setting == name ? module.find(other) : field;
        // An attention's inputs have the names of its layers.
        if (field != nullptr && name != "key" && name != "value")
            fields.emplace(name, *field);
    }
    const Value* weight = module.type->name == "Linear" ? module.find("weight") : nullptr;
    if (const Object* param = weight != nullptr ? asBurns(*weight, "Param") : nullptr)
        fields.emplace("layout", std::string(isTransposed(*param) ? "col" : "row"));
    return fields;
}

}  // namespace modules

namespace {

/// Nothing for what is not known.
std::optional<std::string> textOfSetting(const Value& value) {
    if (const Values* items = value.items()) {
        std::vector<std::string> parts;
        for (const Value& item : *items) {
            const std::optional<std::string> part = textOfSetting(item);
            if (!part)
                return std::nullopt;
            parts.push_back(*part);
        }
        return '[' + join(parts, ", ") + ']';
    }
    if (value.flag() != nullptr)
        return *value.flag() ? "true" : "false";
    if (value.integer() != nullptr)
        return std::to_string(value.integer()->value);
    if (value.real() != nullptr)
        return formatExact(value.real()->value);
    return value.text() != nullptr ? std::optional(*value.text()) : std::nullopt;
}

/// A transformer keeps its settings in its parts.
void addSettings(const Object& module, const sketch::Rule& rule, std::map<std::string, std::string>& settings) {
    for (const auto& [name, field] : modules::fieldsFor(module, rule)) {
        const std::optional<Value> setting = modules::settingOf(field);
        const bool isStale = name == "activation" && module.type->name == "MultiHeadAttention";
        if (const auto text = setting && !isStale ? textOfSetting(*setting) : std::nullopt)
            settings.emplace(name, *text);
    }
    if (!module.type->name.starts_with("Transformer"))
        return;
    for (const char* name : {"layers", "mha", "self_attn", "pwff", "norm_1"}) {
        const Value* part = module.find(name);
        if (part != nullptr && part->items() != nullptr && !part->items()->empty())
            part = &part->items()->front();
        if (part != nullptr && part->object() != nullptr)
            addSettings(*part->object(), rule, settings);
    }
}

void addFacts(const Value& value, std::map<std::string, ModuleFacts>& facts) {
    const Object* object = value.object();
    if (object != nullptr && object->part && modules::asBurns(value, "Param") == nullptr) {
        ModuleFacts& added = facts[object->part->path] = {object->type->name, {}};
        if (const sketch::Rule* rule = modules::isBurns(*object->type) ? modules::ruleOf(*object->type) : nullptr)
            addSettings(*object, *rule, added.settings);
    }
    // Only what loading has gone through has places.
    const Values* parts = object == nullptr                  ? value.items()
                          : object->part || value.is("Some") ? &object->fields
                                                             : nullptr;
    if (parts == nullptr)
        return;
    for (const Value& part : *parts)
        addFacts(part, facts);
}

}  // namespace

std::map<std::string, ModuleFacts> factsOf(const Value& loaded) {
    std::map<std::string, ModuleFacts> facts;
    addFacts(loaded, facts);
    return facts;
}

}  // namespace ember::rust
