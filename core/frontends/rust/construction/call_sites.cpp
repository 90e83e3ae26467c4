#include "core/frontends/rust/construction/call_sites.h"

#include "core/frontends/rust/construction/watch.h"

#include <algorithm>

namespace ember::rust {
namespace {

constexpr std::size_t mostEntries = 128;

bool isMain(const Item* function) {
    return function->name == "main" && function->owner == nullptr;
}

std::string_view nameOf(const Type& type) {
    return type.path.segments.empty() ? std::string_view() : type.path.segments.back().name;
}

bool mentionsAny(const Item& function, const std::set<std::string_view>& names) {
    const auto isNamedIn = [&](const Type& type, const auto& self) -> bool {
        const auto inner = [&](const Type& part) { return self(part, self); };
        return names.contains(nameOf(type)) ||
               (nameOf(type) == "Self" && function.owner != nullptr && names.contains(nameOf(function.owner->type))) ||
               std::ranges::any_of(type.parts, inner) ||
               (!type.path.segments.empty() && std::ranges::any_of(type.path.segments.back().arguments, inner));
    };
    return isNamedIn(function.type, isNamedIn) || std::ranges::any_of(names, function.mentions) ||
           std::ranges::any_of(function.parameters,
                               [&](const Parameter& each) { return isNamedIn(each.type, isNamedIn); });
}

/// Whether a function may give a field of a Config another value than its default.
bool sets(const Item& function, const Item& type, const std::string& field) {
    const bool isOwn = function.owner != nullptr && nameOf(function.owner->type) == type.name;
    const std::string_view whole = function.where.text();
    const std::string_view code = whole.substr(std::min(whole.find('{'), whole.size()));
    const auto has = [&](const std::string& text) { return code.find(text) != std::string_view::npos; };
    const auto isNamedBefore = [&](const std::string& text) {
        return has(type.name + text) || (isOwn && has("Self" + text));
    };
    if (has("." + field + " = ") || ((isNamedBefore(" {") || isNamedBefore("{")) && function.mentions(field)))
        return true;
    // In code that makes no such Config, `with_bias(config.bias)` only passes the field on to one of Burn's.
    const std::string call = ".with_" + field + "(";
    for (std::size_t at = code.find(call); at != std::string_view::npos; at = code.find(call, at + 1)) {
        if (isNamedBefore("::") || (!isOwn && !code.substr(0, code.find(')', at)).ends_with("." + field)))
            return true;
    }
    return false;
}

}  // namespace

CallSites::CallSites(const Subject& subject, std::vector<const Item*> types, const SavedConfig& config)
    : m_subject(subject), m_types(std::move(types)), m_config(config) {
    const auto add = [this](const Item& item) {
        if (item.form == Item::Form::Function && item.body)
            m_functions.push_back(&item);
    };
    for (const Item* item : subject.project.items()) {
        add(*item);
        for (const auto& member :
             item->form == Item::Form::Impl ? std::span(item->members) : std::span(item->members).first(0))
            add(*member);
    }
}

bool CallSites::isSetAnywhere(const Item& type, const Field& field) const {
    // Tests are not read, but some people train in one.
    const std::string_view file = type.where.file->text;
    const std::string_view tests = file.substr(std::min(file.find("#[cfg(test)]"), file.size()));
    const auto has = [&](const std::string& text) { return tests.find(text) != std::string_view::npos; };
    if (has(".with_" + field.name + "(") && (has(".save_file(") || has(".record(")))
        return true;
    return std::ranges::any_of(m_functions, [&](const Item* function) {
        const bool isOwn = function->owner != nullptr && nameOf(function->owner->type) == type.name;
        return (function->mentions(field.name) || function->mentions("with_" + field.name)) &&
               (isOwn || mentionsAny(*function, {type.name})) && sets(*function, type, field.name);
    });
}

Constructions CallSites::explore(const Item& function, bool withDefaults) {
    ConfigUse config(m_config, m_subject.project.folder());
    Constructions found = exploreOnce(function, withDefaults, config);
    return config.startAgain() ? exploreOnce(function, withDefaults, config) : found;
}

Constructions CallSites::exploreOnce(const Item& function, bool withDefaults, ConfigUse& config) {
    const auto tracer = std::make_shared<Tracer>(m_subject.checkpoint, m_subject.release);
    Watch watch(function, m_types, config, m_called);
    Interpreter interpreter(m_subject.project, *tracer, m_subject.progress, Interpreter::Mode::Exploring,
                            watch.observer());
    watch.interpreter = &interpreter;
    const Answers none;
    OpenValues values(interpreter, none, function.head);
    if (withDefaults)
        values.takesDefault = [this](const Item& type, const Field& field) { return !isSetAnywhere(type, field); };
    bool takesModels = false;
    values.special = [&](const KnownType& type, const std::string& name) -> std::optional<Value> {
        if (type.name != "Option" && holdsTensors(interpreter, type)) {
            takesModels = takesModels || type.item != nullptr;
            return unknownValue(
                {.why = errorAt(function.head, "the source does not say what '" + name + "' is"), .type = type});
        }
        return type.item != nullptr ? config.replacement(interpreter, *type.item, true) : std::nullopt;
    };
    static_cast<void>(stopOf([&] {
        Callee callee{&function};
        if (function.owner != nullptr)
            callee.self = interpreter.typeOf(function.owner->type, *function.owner);
        interpreter.call(callee, values.arguments(callee, {}));
    }));
    Constructions found = watch.finish(tracer);
    // What it makes of a model that was built elsewhere says nothing of how that was done.
    std::erase_if(found, [&](const Construction& each) { return takesModels && each.tracer; });
    return found;
}

Constructions CallSites::ofPrograms() {
    Constructions found;
    std::size_t entries = 0;
    for (const Item* function : m_functions) {
        if (isMain(function) && ++entries <= mostEntries)
            std::ranges::move(explore(*function, false), std::back_inserter(found));
    }
    return found;
}

Constructions CallSites::ofLibrary(bool withDefaults) {
    // Those that name the model, and those that name the config or the function that builds it.
    std::set<std::string_view> names;
    for (const Item* type : m_types)
        names.insert(type->name);
    std::set<std::string_view> builders = names;
    for (const Item* function : m_functions) {
        if (!isMain(function) && mentionsAny(*function, names))
            builders.insert(function->owner != nullptr ? nameOf(function->owner->type) : function->name);
    }
    builders.erase("");
    // A training's config holds the model's.
    for (const Item* item : m_subject.project.items()) {
        if (item->derives("Config") && std::ranges::any_of(item->fields, [&](const Field& field) {
                return builders.contains(nameOf(field.type));
            }))
            builders.insert(item->name);
    }
    const auto isMethodOfModel = [&](const Item* function) {
        return function->takesSelf() && names.contains(nameOf(function->owner->type));
    };
    std::vector<std::pair<const Item*, Constructions>> entries;
    for (const std::set<std::string_view>* wanted : {&names, &builders}) {
        for (const Item* function : m_functions) {
            if (entries.size() < mostEntries && !isMain(function) && !m_called.contains(function) &&
                !isMethodOfModel(function) &&
                std::ranges::count(entries, function, [](const auto& each) { return each.first; }) == 0 &&
                mentionsAny(*function, *wanted))
                entries.emplace_back(function, explore(*function, withDefaults));
        }
    }
    Constructions found;
    for (auto& [function, constructions] : entries) {
        if (!m_called.contains(function))
            std::ranges::move(constructions, std::back_inserter(found));
    }
    return found;
}

}  // namespace ember::rust
