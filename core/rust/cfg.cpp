#include "core/rust/cfg.h"

#include "core/base/text.h"
#include "core/rust/source_limits.h"

#include <algorithm>

namespace ember::rust {
namespace {

using enum Condition::Truth;

#ifdef __aarch64__
constexpr std::string_view architecture = "aarch64";
#else
constexpr std::string_view architecture = "x86_64";
#endif
constexpr std::string_view platform = "unix target_family=unix target_os=linux target_env=gnu target_vendor=unknown "
                                      "target_endian=little target_pointer_width=64 panic=unwind";
constexpr std::string_view toolsOnly = "test doc doctest docsrs miri clippy rustfmt rust_analyzer coverage "
                                       "coverage_nightly tarpaulin fuzzing kani loom false";

Condition settled(bool isOn) {
    return {isOn ? Yes : No, isOn ? Yes : No, Maybe};
}

Condition optionNamed(std::string_view key, const std::optional<std::string>& value, const Flags& flags) {
    const std::string option = std::string(key) + (value ? "=" + *value : "");
    const bool isFeature = key == "feature" && value;
    const std::string setting = isFeature ? "feature." + *value : "cfg." + option;
    if (flags.off.contains(setting) || flags.on.contains(setting))
        return settled(!flags.off.contains(setting));
    if (isFeature)
        return !flags.features || flags.features->contains(setting) ? Condition{No, Maybe, Maybe, setting}
                                                                    : settled(false);
    if (key == "true")
        return {};
    if (isInWordList(key, toolsOnly))
        return Condition::never();
    if (key.starts_with("target_") || isOneOf(key, {"unix", "windows", "panic", "debug_assertions", "overflow_checks"}))
        return settled((key == "target_arch" && value == architecture) || isInWordList(option, platform) ||
                       key == "target_has_atomic");
    return flags.hasBuildScript ? Condition{Maybe, Maybe, Maybe, setting} : settled(false);
}

Condition evaluate(Tokens tokens, const Flags& flags, std::size_t depth) {
    checkAt(tokens.here(), most::nesting, depth);
    if (!tokens.peek().isWord())
        tokens.refuse("a condition");
    const std::string_view key = tokens.take().text();
    if (tokens.accept("=")) {
        while (tokens.at("$expr"))
            tokens = tokens.takeGroup();
        if (tokens.peek().kind != Token::Kind::String)
            tokens.refuse("a string");
        checkAt(tokens.here(), most::nameBytes, tokens.peek().size);
        return optionNamed(key, unescaped(tokens.peek()), flags);
    }
    if (!tokens.at("("))
        return optionNamed(key, std::nullopt, flags);
    if (!isOneOf(key, {"all", "any", "not"}))
        tokens.refuse("'all', 'any' or 'not' before a bracket");
    Condition all;
    for (Tokens parts = tokens.takeGroup(); !parts.empty();) {
        const Condition part = evaluate(parts.takeUntil(","), flags, depth + 4);
        all = all && (key == "all" ? part : !part);
    }
    return key == "any" ? !all : all;
}

}  // namespace

Condition Condition::of(Tokens predicate, const Flags& flags) {
    return evaluate(predicate, flags, 0);
}

bool Condition::isThisTarget(std::string_view triple) {
    return triple == std::string(architecture) + "-unknown-linux-gnu";
}

Condition Condition::operator!() const {
    const auto opposite = [](Truth truth) { return static_cast<Truth>(Yes - truth); };
    return {opposite(usual), opposite(certain), opposite(possible), setting};
}

Condition Condition::operator&&(const Condition& other) const {
    const Truth both = std::min(certain, other.certain);
    return {std::min(usual, other.usual), both, std::min(possible, other.possible),
            both != Maybe     ? ""
            : setting.empty() ? other.setting
                              : setting};
}

}  // namespace ember::rust
