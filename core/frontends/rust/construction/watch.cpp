#include "core/frontends/rust/construction/watch.h"

#include "core/base/text.h"
#include "core/frontends/rust/construction/likeness.h"

#include <algorithm>

namespace ember::rust {
namespace {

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

}  // namespace

Values modelsIn(const Value& result, const Item& type) {
    Values found;
    std::size_t budget = 256;
    addModels(result, type, found, 0, budget);
    return found;
}

Interpreter::Observer Watch::observer() {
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

Constructions Watch::finish(const std::shared_ptr<const Tracer>& tracer) {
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

Watch::Seen* Watch::find(const Value& model) {
    const auto found = std::ranges::find_if(m_seen, [&](const Seen& seen) { return isSame(seen.model, model); });
    return found != m_seen.end() ? &*found : nullptr;
}

/// A model that no call gave has been put together, or changed, where it is.
Watch::Seen* Watch::add(const Value& model, const Item& type, Location where, bool isDerived) {
    if (m_seen.size() == mostCalls)
        return nullptr;
    const auto isOriginal = [&](const Seen& seen) { return isReweighted(*interpreter, seen.model, model); };
    if (const auto original = std::ranges::find_if(m_seen, isOriginal); isDerived && original != m_seen.end())
        return &*original;
    Seen added{model, {.type = &type, .where = where}};
    for (Seen& earlier : m_seen) {
        const Object* other = earlier.model.object();
        if (model.object() != nullptr && other != nullptr && other->type == &type &&
            sharesAField(*model.object(), *other)) {
            earlier.isChanged = true;
            added.isStored = added.isStored || earlier.isStored;
        }
    }
    return &m_seen.emplace_back(std::move(added));
}

/// A program that ties or scales weights after loading them runs others than the file's, unless it saves those.
void Watch::noteChangeAfterLoading(const Object& model, Location where, bool stores) {
    for (Seen& seen : m_seen) {
        const Object* loaded = seen.isLoaded ? seen.model.object() : nullptr;
        if (loaded == nullptr || loaded->type != model.type || !sharesAField(*loaded, model))
            continue;
        for (std::size_t index = 0; index < model.fields.size(); ++index) {
            if (!hasOtherParams(loaded->fields[index], model.fields[index]))
                continue;
            const std::string cause =
                "the program has changed '" + model.declared()[index].name + "' since it loaded the weights";
            seen.construction.refusal =
                errorAt(where, cause, "Save the model after that change, or write its forward pass as a sketch.");
            if (stores)
                seen.construction.refusal.reset();
        }
    }
}

void Watch::sawUse(const Value& value, Location where, bool stores) {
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

void Watch::sawCall(const Callee& callee, const Values& arguments, const Value& result, Location where) {
    if (callee.function == nullptr) {
        // Of the derived functions, only `load` takes a text and gives a Result.
        if (result.is("Ok") && arguments.size() == 1 && arguments.front().text() != nullptr)
            m_config.sawLoad(*arguments.front().text());
        return;
    }
    if (callee.function != &m_entry)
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
                consider(*seen,
                         {type, where.file != nullptr ? where : callee.function->head, callee, arguments, position});
        }
    }
}

/// Calls end from the inside out. The first that can be made again is kept, unless a later one takes the config
/// file.
void Watch::consider(Seen& seen, Construction call) {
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

}  // namespace ember::rust
