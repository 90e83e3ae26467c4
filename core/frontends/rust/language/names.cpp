#include "core/frontends/rust/language/names.h"

#include "core/base/text.h"
#include "core/frontends/rust/language/numbers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace ember::rust::language {

struct NameCache {
    std::unordered_map<const Path*, Name> types;
    std::unordered_map<const Path*, Name> values;
    std::unordered_map<const Pattern*, Path> ofPatterns;
};

namespace {

using Names = std::vector<std::string>;

bool isBurnCrate(std::string_view name) {
    return name == "burn" ||
           (name.starts_with("burn_") &&
            isInWordList(name.substr(5), "core nn tensor std backend common train optim store dataset autodiff ndarray "
                                         "wgpu tch candle cuda rocm cpu flex fusion dispatch router remote"));
}

/// The standard library, and the crates whose items behave as its own do.
bool isStandardCrate(std::string_view name) {
    return isInWordList(name, "std core alloc libm num_traits itertools rayon anyhow eyre color_eyre log tracing "
                              "once_cell hashbrown");
}

bool isOurCrate(std::string_view name) {
    return isBurnCrate(name) || isStandardCrate(name);
}

bool isPrimitive(std::string_view name) {
    return findIntegerType(name) != nullptr || isOneOf(name, {"f32", "f64", "bool", "str"});
}

bool isInPrelude(std::string_view name) {
    return isPrimitive(name) ||
           isInWordList(name,
                        "Vec String Box Option Some None Result Ok Err Default From Into TryFrom TryInto Clone "
                        "Iterator IntoIterator FromIterator ToString ToOwned AsRef Ord PartialOrd PartialEq drop");
}

/// Whether `use glob::*` brings this name from one of our crates. Only of a prelude do we know all the names.
bool mayBring(const Names& glob, std::string_view name) {
    if (glob.empty() || !isOurCrate(glob.front()))
        return false;
    return glob.back() != "prelude" ||
           (isBurnCrate(glob.front()) &&
            isInWordList(name, "nn Config Module Backend Bool Data Device DeviceOps ElementConversion Float Int Shape "
                               "SliceArg RangesArg Tensor TensorData ToElement s"));
}

/// Whether a path that starts with this bare name is Burn's or the standard library's.
bool isOurs(const Resolved& resolved) {
    const std::string& first = resolved.names.front();
    if (isOurCrate(first) || isInPrelude(first))
        return true;
    const auto brings = [&](const Names& glob) { return mayBring(glob, first); };
    if (resolved.names.size() > 1 && !isUpper(first.front())) {
        return isInWordList(first,
                            "nn tensor module activation ops linalg conv pool attention transformer loss lstm gru "
                            "rnn norm interpolate grid signal backend config record consts mem iter cmp array") &&
               std::ranges::any_of(resolved.globs, brings);
    }
    const auto isForeign = [](const Names& glob) { return glob.empty() || !isOurCrate(glob.front()); };
    return std::ranges::any_of(resolved.globs, brings) || std::ranges::none_of(resolved.globs, isForeign);
}

bool isConstantName(std::string_view name) {
    return !name.empty() && isUpper(name.front()) && std::ranges::none_of(name, isLower);
}

/// A free function or a constant, from the module before it or from one that is imported as a whole.
void findValue(const State& state, const Resolved& resolved, bool isLibrary, Name& name) {
    const Names& names = resolved.names;
    const std::string& last = names.back();
    std::vector<Names> modules{Names(names.begin(), names.end() - 1)};
    for (const Names& glob : resolved.globs) {
        if (mayBring(glob, names.front()))
            modules.emplace_back(glob).insert(modules.back().end(), names.begin(), names.end() - 1);
    }
    if (names.size() == 1 && last == "drop")
        modules.push_back({"std", "mem"});
    bool isBurns = names.size() == 1 || !isStandardCrate(names.front());
    for (const Names& module : modules) {
        if (module.empty() || (module.back() == "intrinsic" && !isLibrary))
            continue;
        const Builtin* builtin = findBuiltin(module.back(), isConstantName(last) ? "=" + last : last);
        if (builtin == nullptr)
            continue;
        name.builtin = builtin;
        isBurns = !isStandardCrate(module.front());
        if (const auto primitive = std::ranges::find_if(module, isPrimitive); primitive != module.end())
            name.type = *primitive;
    }
    const bool isOfSystem = names.size() > 2 && isInWordList(names[1], "fs io env thread process net time sync ptr os");
    if (name.builtin != nullptr ? isBurns && !(isLibrary && names.size() > 1) : !isOfSystem)
        name.item = state.library.find(last, Namespace::Values);
    if (name.item != nullptr)
        name.builtin = nullptr;
}

Name nameOf(const State& state, const Path& path, const Context& context, Namespace space) {
    Resolved resolved = resolve(path, *context.module, space);
    // In our library's one namespace, `activation::relu` must not be taken for an item of the name `activation`.
    if (resolved.item != nullptr && !resolved.names.empty() && resolved.item->form == Item::Form::Function) {
        resolved = {};
        for (const PathSegment& segment : path.segments)
            resolved.names.push_back(segment.name);
    }
    if (resolved.item != nullptr)
        return {.item = resolved.item, .rest = std::move(resolved.names), .text = path.text()};
    Names& names = resolved.names;
    Name name{.text = fmt::format("{}", fmt::join(names, "::"))};
    if (names.empty() || std::ranges::any_of(names, &std::string::empty))
        return name;
    name.isForeign = !context.isLibrary && !isOurs(resolved);
    if (!name.isForeign && isOneOf(names.back(), {"Some", "None", "Ok", "Err"}) &&
        (names.size() == 1 || !isUpper(names[names.size() - 2].front())))
        names = {names.back() == "Some" || names.back() == "None" ? "Option" : "Result", names.back()};

    auto type = std::ranges::find_if(names, [](const std::string& each) { return isUpper(each.front()); });
    const bool isValue =
        space == Namespace::Values && (type == names.end() || (type + 1 == names.end() && isConstantName(*type)));
    const std::size_t distance = space == Namespace::Values ? 2 : 1;
    if (names.size() >= distance && isPrimitive(names[names.size() - distance]) && (isValue || type == names.end())) {
        type = names.end() - static_cast<std::ptrdiff_t>(distance);
    } else if (isValue) {
        if (!name.isForeign)
            findValue(state, resolved, context.isLibrary, name);
        return name;
    } else if (type == names.end()) {
        --type;
    }
    name.rest.assign(type + 1, names.end());
    // Any crate's `Result<T>` is an alias of the standard one.
    if (!name.isForeign || (*type == "Result" && name.rest.empty()))
        name.item = state.library.find(*type, Namespace::Types);
    if (name.item == nullptr && name.isForeign)
        name.type = fmt::format("{}{}", type == names.begin() ? "::" : "", fmt::join(names.begin(), type + 1, "::"));
    else if (name.item == nullptr)
        name.type = *type;
    return name;
}

}  // namespace

const Name& lookUp(State& state, const Path& path, const Context& context, Namespace space) {
    auto& known = space == Namespace::Types ? cached(state.names).types : cached(state.names).values;
    const auto found = known.find(&path);
    return found != known.end() ? found->second
                                : known.emplace(&path, nameOf(state, path, context, space)).first->second;
}

const Path& pathOfName(State& state, const Pattern& pattern) {
    Path& path = cached(state.names).ofPatterns[&pattern];
    if (path.segments.empty())
        path.segments.push_back({pattern.name});
    return path;
}

}  // namespace ember::rust::language
