#include "core/frontends/rust/language/types.h"

#include "core/base/text.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/members.h"
#include "core/frontends/rust/language/names.h"

#include <algorithm>

namespace ember::rust::language {

struct TypeCache {
    std::unordered_map<const Type*, KnownType> fixed;  ///< Those that no generic parameter has a part in.
    std::unordered_map<const Type*, KnownType> patterns;
};

namespace {

const std::vector<Type> noArguments;

std::string_view lastSegment(std::string_view path) {
    return path.substr(path.rfind(':') + 1);
}

bool isBackendName(std::string_view name) {
    return name.ends_with("Backend") ||
           isInWordList(name, "NdArray Wgpu WebGpu Vulkan Metal Cuda CudaJit Rocm Hip HipJit Candle LibTorch Autodiff "
                              "ADBackendDecorator Fusion Cpu Flex Dispatch Router");
}

std::size_t partsOf(const KnownType& type) {
    std::size_t count = 1;
    for (const KnownType& argument : type.arguments)
        count += partsOf(argument);
    return count;
}

class TypeReader {
public:
    TypeReader(State& state, const Context& context, bool makesPattern)
        : m_state(state), m_context(context), m_makesPattern(makesPattern) {}

    bool isGeneric() const { return m_isGeneric; }

    KnownType read(const Type& written) {
        m_state.step();
        KnownType type;
        switch (written.form) {
        case Type::Form::Named: type = named(written.path); break;
        case Type::Form::Reference: return read(written.parts.front());
        case Type::Form::Constant: return constant(*written.length);
        case Type::Form::Tuple:
            type.name = "()";
            for (const Type& part : written.parts)
                type.arguments.push_back(read(part));
            break;
        case Type::Form::Array: return array(written);
        default: break;
        }
        limit::typeParts.check(partsOf(type));
        return type;
    }

    /// In an expression, arguments that are all left out are inferred, and do not take their defaults.
    std::optional<TypePrefix> prefix(const Path& path, Namespace space, bool isExpression) {
        if (path.segments.empty())
            return std::nullopt;
        TypePrefix found;
        if (path.qualifier != nullptr) {
            found.type = read(*path.qualifier);
            for (const PathSegment& segment : std::span(path.segments).subspan(lengthOfTrait(path)))
                found.rest.emplace_back(segment.name);
            return found;
        }
        const std::string& first = path.segments.front().name;
        if (const GenericParameter* generic = findGeneric(m_context, first); generic != nullptr || first == "Self") {
            found.type = generic != nullptr ? parameter(*generic) : self();
            for (const PathSegment& segment : std::span(path.segments).subspan(1))
                found.rest.emplace_back(segment.name);
            return found;
        }
        const Name& name = lookUp(m_state, path, m_context, space);
        found.rest.assign(name.rest.begin(), name.rest.end());
        const std::size_t count = path.segments.size();
        const std::vector<Type>* arguments =
            name.rest.size() < count ? &path.segments[count - 1 - name.rest.size()].arguments : &noArguments;
        if (name.builtin != nullptr || (name.item == nullptr && name.type.empty()))
            return std::nullopt;
        if (name.item == nullptr) {
            found.type = external(name, *arguments, space);
            return found;
        }
        const Item::Form form = name.item->form;
        if (form == Item::Form::Function || form == Item::Form::Constant || form == Item::Form::Trait)
            return std::nullopt;
        // `Enum::Variant::<T>`
        if (form == Item::Form::Enum && arguments->empty() && !name.rest.empty() && isUpper(name.rest.back().front()))
            arguments = &path.segments.back().arguments;
        found.type = declared(*name.item, *arguments, !isExpression || !arguments->empty());
        while (found.rest.size() > 1) {
            found.type = associated(found.type, found.rest.front());
            found.rest.erase(found.rest.begin());
        }
        return found;
    }

    KnownType associated(const KnownType& type, std::string_view name) {
        if (name == "Device" || name == "FullPrecisionBridge")
            return {std::string(name)};
        if (name.ends_with("Backend"))
            return {"Backend"};
        if (name == "FloatElem")
            return {"f32"};
        const std::vector<Callee> found =
            type.isKnown() ? findMembers(m_state, type, name).all() : std::vector<Callee>();
        if (found.size() != 1 || found.front().function->form != Item::Form::Alias)
            return {};
        return knownType(m_state, found.front().function->type, contextOf(found.front()));
    }

    std::vector<KnownType> arguments(const std::vector<Type>& written) {
        std::vector<KnownType> types;
        for (const Type& each : written) {
            if (KnownType type = read(each); type.name != "Backend")
                types.push_back(std::move(type));
        }
        return types;
    }

private:
    KnownType named(const Path& path) {
        std::optional<TypePrefix> found = prefix(path, Namespace::Types, false);
        // A const argument that is a bare name.
        if (!found || (found->type.item == nullptr && std::ranges::none_of(path.segments.back().name, isLower))) {
            if (std::optional<KnownType> number = namedConstant(path))
                return *number;
        }
        if (!found)
            return {};
        for (const std::string_view name : found->rest)
            found->type = associated(found->type, name);
        return std::move(found->type);
    }

    std::optional<KnownType> namedConstant(const Path& path) {
        if (path.segments.empty() || path.qualifier != nullptr ||
            findGeneric(m_context, path.segments.front().name) != nullptr)
            return std::nullopt;
        const Name& name = lookUp(m_state, path, m_context, Namespace::Values);
        if (name.item != nullptr && name.item->form == Item::Form::Constant)
            return constantType(constantValue(m_state, {name.item}));
        // Our library need not declare its generic parameters.
        if (m_context.isLibrary && name.text.size() == 1)
            return KnownType();
        return std::nullopt;
    }

    static KnownType constantType(const Value& value) {
        if (value.flag() != nullptr)
            return {"const", nullptr, {{"bool"}}, *value.flag() ? 1 : 0};
        return value.integer() != nullptr ? KnownType{"const", nullptr, {}, value.integer()->value} : KnownType();
    }

    KnownType constant(const Expression& expression) {
        if (expression.form == Form::Integer)
            return {"const", nullptr, {}, expression.integer};
        if (expression.form == Form::Block && expression.operands.size() == 1)
            return constant(expression.operands.front());
        if (expression.form == Form::Path && expression.path.segments.size() == 1) {
            if (const GenericParameter* generic = findGeneric(m_context, expression.path.segments.front().name))
                return parameter(*generic);
        }
        m_isGeneric = true;
        return constantType(evaluateIn(m_state, m_context, expression, {"usize"}));
    }

    KnownType array(const Type& written) {
        KnownType type{"[]", nullptr, {read(written.parts.front())}};
        if (written.length == nullptr)
            return type;
        KnownType length = constant(*written.length);
        type.number = length.number;
        if (hasPlaceholders(length))
            type.arguments.push_back(std::move(length));
        return type;
    }

    KnownType parameter(const GenericParameter& generic) {
        if (isBackend(generic))
            return {"Backend"};
        m_isGeneric = true;
        if (m_makesPattern)
            return {"'" + generic.name};
        const auto bound = m_context.callee.generics.find(generic.name);
        return bound != m_context.callee.generics.end() ? bound->second : KnownType();
    }

    KnownType self() {
        m_isGeneric = true;
        const Item* within = m_context.within;
        const Item* owner = within != nullptr && within->owner != nullptr ? within->owner : within;
        if (m_context.callee.self.isKnown() || owner == nullptr)
            return m_context.callee.self;
        if (owner->form == Item::Form::Impl)
            return read(owner->type);
        if (owner->form == Item::Form::Trait)
            return m_makesPattern ? KnownType{"'Self"} : KnownType();
        return owner->form == Item::Form::Struct || owner->form == Item::Form::Enum ? KnownType{owner->name, owner}
                                                                                    : KnownType();
    }

    KnownType declared(const Item& item, const std::vector<Type>& written, bool takesDefaults) {
        // The user's code gives our library's types backends that these do not declare.
        const bool isOurs = isOfLibrary(item);
        std::vector<KnownType> given = isOurs ? arguments(written) : std::vector<KnownType>();
        for (std::size_t index = 0; !isOurs && index < written.size(); ++index)
            given.push_back(read(written[index]));
        Context inner = contextOf(item);
        KnownType type{item.name, &item};
        for (std::size_t index = 0; index < item.generics.size(); ++index) {
            const GenericParameter& generic = item.generics[index];
            if (isBackend(generic))
                continue;
            KnownType argument = index < given.size() ? std::move(given[index])
                                 : takesDefaults      ? knownType(m_state, generic.fallback, inner)
                                                      : KnownType();
            inner.callee.generics[generic.name] = argument;
            type.arguments.push_back(std::move(argument));
        }
        return item.form == Item::Form::Alias ? knownType(m_state, item.type, inner) : type;
    }

    KnownType external(const Name& name, const std::vector<Type>& written, Namespace space) {
        const std::string_view last = lastSegment(name.type);
        if (last.ends_with("Device"))
            return {"Device"};
        if (last.ends_with("Backend") || (!name.isForeign && isBackendName(last)))
            return {"Backend"};
        if (name.type == "Tensor")
            return tensor(written);
        if (name.type == "FloatElem")
            return {"f32"};
        KnownType type{name.type == "VecDeque" ? "Vec" : name.type, nullptr, arguments(written)};
        if (space == Namespace::Types && isOneOf(name.type, {"Box", "Rc", "Arc", "Cow", "Pin", "IntElem"}))
            return type.argument(0);
        return type;
    }

    KnownType tensor(const std::vector<Type>& written) {
        KnownType type{"Tensor"};
        for (const Type& each : written)
            type.arguments.push_back(read(each));
        const KnownType& first = type.argument(0);
        const bool mayHaveBackend = !m_context.isLibrary && m_state.tracer.release().minor < 22 && !first.number &&
                                    !isOneOf(type.argument(1).name, {"Float", "Int", "Bool"});
        if (written.size() > 2 || (written.size() == 2 && (first.name == "Backend" || mayHaveBackend)))
            type.arguments.erase(type.arguments.begin());
        if (type.arguments.size() == 1)
            type.arguments.push_back({"Float"});
        type.arguments.resize(2);
        return type;
    }

    State& m_state;
    const Context& m_context;
    bool m_makesPattern;
    bool m_isGeneric = false;
};

}  // namespace

KnownType knownType(State& state, const Type& written, const Context& context) {
    if (written.form == Type::Form::Inferred)
        return {};
    auto& fixed = cached(state.types).fixed;
    if (const auto found = fixed.find(&written); found != fixed.end())
        return found->second;
    TypeReader reader(state, context, false);
    KnownType type = reader.read(written);
    if (!reader.isGeneric())
        fixed.emplace(&written, type);
    return type;
}

const KnownType& patternOf(State& state, const Type& written, const Item& within) {
    auto& patterns = cached(state.types).patterns;
    if (const auto found = patterns.find(&written); found != patterns.end())
        return found->second;
    const Context context = contextOf(within);
    return patterns.emplace(&written, TypeReader(state, context, true).read(written)).first->second;
}

std::optional<TypePrefix> typePrefixOf(State& state, const Path& path, const Context& context, Namespace space) {
    TypeReader reader(state, context, false);
    std::optional<TypePrefix> found = reader.prefix(path, space, true);
    while (found && found->rest.size() > 1) {
        found->type = reader.associated(found->type, found->rest.front());
        found->rest.erase(found->rest.begin());
    }
    return found;
}

std::vector<KnownType> knownArguments(State& state, const std::vector<Type>& written, const Context& context) {
    return TypeReader(state, context, false).arguments(written);
}

const GenericParameter* findGeneric(const Context& context, std::string_view name) {
    for (const Item* item = context.within; item != nullptr; item = item->owner) {
        if (const auto found = std::ranges::find(item->generics, name, &GenericParameter::name);
            found != item->generics.end())
            return &*found;
    }
    return nullptr;
}

std::size_t lengthOfTrait(const Path& qualified) {
    const auto isName = [](const PathSegment& segment) { return isCapitalised(segment.name); };
    const auto trait = std::find_if(qualified.segments.begin(), qualified.segments.end() - 1, isName);
    return trait != qualified.segments.end() - 1 ? static_cast<std::size_t>(trait - qualified.segments.begin()) + 1 : 0;
}

bool isBackend(const GenericParameter& parameter) {
    return !parameter.isConstant && std::ranges::any_of(parameter.bounds, [](const Type& bound) {
        return lastName(bound).ends_with("Backend");
    });
}

KnownType libraryType(State& state, std::string_view name, std::vector<KnownType> arguments) {
    return {std::string(name), state.library.find(name, Namespace::Types), std::move(arguments)};
}

KnownType typeOfField(State& state, const KnownType& type, const Field& field) {
    Context context = contextOf(*type.item);
    context.callee.self = type;
    std::size_t index = 0;
    for (const GenericParameter& generic : type.item->generics) {
        if (!isBackend(generic))
            context.callee.generics[generic.name] = type.argument(index++);
    }
    return knownType(state, field.type, context);
}

}  // namespace ember::rust::language
