#include "core/frontends/rust/construction/call_sites.h"

#include "core/base/text.h"
#include "core/frontends/rust/construction/config_use.h"

#include <algorithm>
#include <deque>

namespace ember::rust {
namespace {

constexpr std::size_t mostEntries = 128;
constexpr std::size_t mostCalls = 256;

void addModels(const Value& value, const Item& type, Values& found, std::size_t depth, std::size_t& budget) {
    if (budget == 0 || depth > 4)
        return;
    --budget;
    const Object* object = value.object();
    const auto isType = [&](const KnownType& known) { return known.item == &type; };
    const Unknown* unknown = value.unknown();
    if ((object != nullptr && object->type == &type) ||
        (unknown != nullptr && (isType(unknown->type) || std::ranges::any_of(unknown->type.arguments, isType))))
        found.push_back(value.plain());
    else if (const Values* parts = object != nullptr ? &object->fields : value.items())
        for (const Value& part : *parts)
            addModels(part, type, found, depth + 1, budget);
}

/// Whether one is the other, moved or cloned.
bool isSame(const Value& one, const Value& other) {
    const auto areSame = [](const Values& a, const Values& b) { return &a == &b || std::ranges::equal(a, b, isSame); };
    if (one.plain().index() != other.plain().index())
        return false;
    if (const Object* object = one.object())
        return object->type == other.object()->type && object->variant == other.object()->variant &&
               areSame(object->fields, other.object()->fields);
    if (const Values* items = one.items())
        return areSame(*items, *other.items());
    if (const NativePtr* native = std::get_if<NativePtr>(&one.plain()))
        return *native == std::get<NativePtr>(other.plain());
    if (one.integer() != nullptr)
        return one.integer()->value == other.integer()->value;
    if (one.real() != nullptr)
        return one.real()->value == other.real()->value;
    if (one.flag() != nullptr || one.text() != nullptr)
        return one.flag() != nullptr ? *one.flag() == *other.flag() : *one.text() == *other.text();
    return one.tensor() == other.tensor() && one.unknown() == other.unknown();
}

/// Two models that were built apart have no part in common.
bool sharesAField(const Object& one, const Object& other) {
    for (std::size_t index = 0; one.variant == other.variant && index < one.fields.size(); ++index) {
        const Value& a = one.fields[index];
        const Value& b = other.fields[index];
        if ((a.object() != nullptr && a.object() == b.object()) || (a.items() != nullptr && a.items() == b.items()))
            return true;
    }
    return false;
}

/// Whether `other` is `one` with new values in its Params, as an optimizer or a soft update leaves it.
bool isReweighted(Interpreter& interpreter, const Value& one, const Value& other) {
    const Object* a = one.object();
    const Object* b = other.object();
    if (a == nullptr || b == nullptr || a->type != b->type || a->variant != b->variant) {
        const auto isAlike = [&](const Value& x, const Value& y) { return isReweighted(interpreter, x, y); };
        return one.items() != nullptr && other.items() != nullptr
                   ? std::ranges::equal(*one.items(), *other.items(), isAlike)
                   : isSame(one, other);
    }
    for (std::size_t index = 0; a != b && index < a->fields.size(); ++index) {
        const KnownType type = interpreter.typeOfField(*a, index);
        const bool isParam = type.name == "Param" || type.argument(0).name == "Param";
        if (b->fields[index].unknown() != nullptr && holdsTensors(interpreter, type) && type.name != "Tensor" &&
            type.argument(0).name != "Tensor")
            continue;
        if (isParam ? a->made != b->made : !isReweighted(interpreter, a->fields[index], b->fields[index]))
            return false;
    }
    return true;
}

/// Whether the call at this place neither saves a model, nor loads or trains it.
bool onlyLooks(Location where) {
    const std::string_view code = where.file != nullptr ? where.text() : "";
    const auto isCalled = [&](std::string_view name) {
        return code.starts_with(name) || code.ends_with(std::string(name) + "()");
    };
    return std::ranges::any_of(split("num_params devices to_device fork no_grad valid to_string", ' '), isCalled);
}

bool isLoading(Location where) {
    const std::string_view code = where.file != nullptr ? where.text() : "";
    return code.starts_with("load_") || code.find(".load_") != std::string_view::npos;
}

/// Watches one function and all that it calls.
class Watch {
public:
    Watch(const std::vector<const Item*>& types, ConfigUse& config, std::set<const Item*>& called)
        : m_types(types), m_config(config), m_called(called) {}

    Interpreter* interpreter = nullptr;
    const Item* entry = nullptr;

    Interpreter::Observer observer() {
        Interpreter::Observer observer;
        observer.called = [this](const Callee& callee, const Values& arguments, const Value& result, Location where) {
            sawCall(callee, arguments, result, where);
        };
        observer.used = [this](const Value& value, Location where) {
            m_config.sawUse(*interpreter, value);
            sawUse(value, where, !onlyLooks(where));
        };
        observer.replace = [this](const Item& type, bool isUnknown) {
            return m_config.replacement(*interpreter, type, isUnknown);
        };
        return observer;
    }

    Constructions finish(const std::shared_ptr<const Tracer>& tracer) {
        Constructions found;
        for (Seen& seen : m_seen) {
            if (seen.isChanged && !seen.isUsed)
                continue;
            Construction& construction = seen.construction;
            construction.usesConfigFile = construction.usesConfigFile || m_config.hasReplaced();
            construction.configFile = construction.usesConfigFile ? m_config.file() : std::filesystem::path();
            construction.isStored = seen.isStored;
            if (construction.callee.function == nullptr) {
                construction.built = seen.model;
                construction.tracer = tracer;
            }
            found.push_back(construction);
            if (!seen.rivalArguments.empty()) {
                found.push_back(std::move(construction));
                found.back().arguments = std::move(seen.rivalArguments);
                found.back().isOfFileAlone = true;
            }
        }
        return found;
    }

private:
    struct Seen {
        Value model;
        Construction construction;
        bool isChanged = false;  ///< The program went on to make another model of it.
        bool isUsed = false;
        bool isStored = false;
        bool isLoaded = false;
        Values rivalArguments;  ///< With the config file's values in place of the program's.
    };

    Seen* find(const Value& model) {
        const auto found = std::ranges::find_if(m_seen, [&](const Seen& seen) { return isSame(seen.model, model); });
        return found != m_seen.end() ? &*found : nullptr;
    }

    /// A model that no call gave has been put together, or changed, where it is.
    Seen* add(const Value& model, const Item& type, Location where, bool isDerived) {
        if (m_seen.size() == mostCalls)
            return nullptr;
        const auto isOriginal = [&](const Seen& seen) { return isReweighted(*interpreter, seen.model, model); };
        if (const auto original = std::ranges::find_if(m_seen, isOriginal); isDerived && original != m_seen.end())
            return &*original;
        const Object* object = model.object();
        for (auto earlier = m_seen.rbegin(); object != nullptr && earlier != m_seen.rend(); ++earlier) {
            const Object* other = earlier->model.object();
            if (other != nullptr && other->type == &type && sharesAField(*object, *other))
                earlier->isChanged = true;
        }
        return &m_seen.emplace_back(Seen{model, {.type = &type, .where = where}});
    }

    /// A program that ties or scales weights after loading them runs others than the file's, unless it saves those.
    void noteChangeAfterLoading(const Object& model, Location where, bool stores) {
        for (Seen& seen : m_seen) {
            const Object* loaded = seen.isLoaded ? seen.model.object() : nullptr;
            if (loaded == nullptr || loaded == &model || loaded->type != model.type || loaded->made != model.made ||
                loaded->variant != model.variant)
                continue;
            for (std::size_t index = 0; index < model.fields.size() && sharesAField(*loaded, model); ++index) {
                const KnownType type = interpreter->typeOfField(model, index);
                if (model.fields[index].unknown() == nullptr && type.name != "Tensor" &&
                    holdsTensors(*interpreter, type) && !isSame(loaded->fields[index], model.fields[index]))
                    seen.construction.refusal =
                        stores ? std::nullopt
                               : std::optional(errorAt(
                                     where,
                                     "the program has changed '" + model.declared()[index].name +
                                         "' since it loaded the weights",
                                     "Save the model after that change, or write its forward pass as a sketch."));
            }
        }
    }

    void sawUse(const Value& value, Location where, bool stores) {
        for (const Item* type : m_types) {
            if (value.object() == nullptr || value.object()->type != type)
                continue;
            Seen* seen = find(value);
            noteChangeAfterLoading(*value.object(), where, stores);
            if (seen = seen != nullptr ? seen : add(value.plain(), *type, where, true); seen != nullptr) {
                seen->isUsed = true;
                seen->isStored = seen->isStored || stores;
                seen->isLoaded = seen->isLoaded || (stores && isLoading(where));
            }
        }
    }

    void sawCall(const Callee& callee, const Values& arguments, const Value& result, Location where) {
        if (callee.function == nullptr) {
            // Of the derived functions, only `load` takes a text and gives a Result.
            if (result.is("Ok") && arguments.size() == 1 && arguments.front().text() != nullptr)
                m_config.sawLoad(*arguments.front().text());
            return;
        }
        if (callee.function != entry)
            m_called.insert(callee.function);
        const Location body = callee.function->where;
        for (const Item* type : m_types) {
            const Values models = modelsIn(result, *type);
            std::vector<Location>& sites = m_sites[type];
            const bool buildsWithin = std::ranges::any_of(sites, [&](const Location& site) {
                return site.file == body.file && site.begin >= body.begin && site.end <= body.end;
            });
            if ((buildsWithin || !models.empty()) && std::ranges::count(sites, where) == 0)
                sites.push_back(where);
            const auto takesModel = [&](const Value& argument) { return !modelsIn(argument, *type).empty(); };
            const bool isDerived = !models.empty() && std::ranges::any_of(arguments, takesModel);
            // A method such as `forward` has the model as it is finished, unless it is one that changes it.
            for (std::size_t index = 0;
                 models.empty() && index < std::min(arguments.size(), callee.function->parameters.size()); ++index) {
                if (!callee.function->parameters[index].type.isMutable && arguments[index].object() != nullptr &&
                    arguments[index].object()->type == type)
                    sawUse(arguments[index], where.file != nullptr ? where : callee.function->head, false);
            }
            for (std::size_t position = 0; position < models.size(); ++position) {
                // A training function gives back what the optimizer has made of the model that it built or was given.
                if (models[position].unknown() != nullptr && (buildsWithin || isDerived))
                    continue;
                Seen* seen = find(models[position]);
                if (seen = seen != nullptr ? seen : add(models[position], *type, where, isDerived); seen != nullptr)
                    consider(*seen, {type, where.file != nullptr ? where : callee.function->head, callee, arguments,
                                     position});
            }
        }
    }

    /// Calls end from the inside out. The first that can be made again is kept, unless a later one takes the config
    /// file.
    void consider(Seen& seen, Construction call) {
        const std::vector<Parameter>& parameters = call.callee.function->parameters;
        std::vector<KnownType> types;
        for (std::size_t index = 0; index < std::min(parameters.size(), call.arguments.size()); ++index)
            types.push_back(interpreter->typeOf(parameters[index].type, *call.callee.function, call.callee));
        Values rival = call.arguments;
        bool hasRival = false;
        for (std::size_t index = 0; index < types.size(); ++index) {
            const KnownType& type = types[index];
            if (index == 0 && type.item == call.type) {
                const Seen* base = find(call.arguments.front());
                if (base == nullptr || base == &seen || base->construction.callee.function == nullptr)
                    return;
                call.base = std::make_shared<const Construction>(base->construction);
                call.isUninformed = call.base->isUninformed;
            } else if (holdsTensors(*interpreter, type)) {
                return;
            } else if (type.item != nullptr && type.item->form == Item::Form::Struct) {
                const bool isAlone = std::ranges::count(types, type.item, &KnownType::item) == 1;
                if (const auto completed =
                        isAlone ? m_config.completed(*interpreter, call.arguments[index], *type.item) : std::nullopt) {
                    call.arguments[index] = *completed;
                    call.usesConfigFile = true;
                    rival[index] = m_config.rival(*interpreter, *type.item).value_or(*completed);
                    hasRival = hasRival || !isSame(rival[index], *completed);
                } else if (call.arguments[index].unknown() != nullptr && type.item->derives("Config")) {
                    call.isUninformed = true;
                }
            }
        }
        Construction& kept = seen.construction;
        if (kept.callee.function == nullptr || (call.usesConfigFile && !kept.usesConfigFile)) {
            kept = std::move(call);
            seen.rivalArguments = hasRival ? std::move(rival) : Values();
        } else {
            kept.isUninformed = kept.isUninformed || call.isUninformed;
        }
    }

    const std::vector<const Item*>& m_types;
    ConfigUse& m_config;
    std::set<const Item*>& m_called;
    std::deque<Seen> m_seen;
    std::map<const Item*, std::vector<Location>> m_sites;  ///< The calls that have built each type.
};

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

Values modelsIn(const Value& result, const Item& type) {
    Values found;
    std::size_t budget = 256;
    addModels(result, type, found, 0, budget);
    return found;
}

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
    Watch watch(m_types, config, m_called);
    Interpreter interpreter(m_subject.project, *tracer, m_subject.progress, Interpreter::Mode::Exploring,
                            watch.observer());
    watch.interpreter = &interpreter;
    watch.entry = &function;
    const Answers none;
    OpenValues values(interpreter, none, function.head);
    if (withDefaults)
        values.takesDefault = [this](const Item& type, const Field& field) { return !isSetAnywhere(type, field); };
    values.special = [&](const KnownType& type, const std::string& name) -> std::optional<Value> {
        if (type.name != "Option" && holdsTensors(interpreter, type))
            return unknownValue(
                {.why = errorAt(function.head, "the source does not say what '" + name + "' is"), .type = type});
        return type.item != nullptr ? config.replacement(interpreter, *type.item, true) : std::nullopt;
    };
    static_cast<void>(stopOf([&] {
        Callee callee{&function};
        if (function.owner != nullptr)
            callee.self = interpreter.typeOf(function.owner->type, *function.owner);
        interpreter.call(callee, values.arguments(callee, {}));
    }));
    return watch.finish(tracer);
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
