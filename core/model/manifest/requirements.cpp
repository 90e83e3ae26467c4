#include "core/model/manifest/requirements.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/text_file.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

bool isWildcard(std::string_view text) {
    return text == "*" || text == "x" || text == "X";
}

[[noreturn]] void refuseComparator(std::string_view text) {
    fail(ErrorCode::InvalidArgument, fmt::format("'{}' is no version requirement", text),
         "Write it as Cargo does: '=2.0.1', '^1.2', '>=1.2, <2' or '*'.");
}

/// Takes a pre-release or a build tag off the end, and says whether there was one.
bool takeTag(std::string_view& rest, char mark, std::string_view comparator) {
    const std::size_t start = rest.find(mark);
    if (start == std::string_view::npos)
        return false;
    for (const std::string_view word : split(rest.substr(start + 1), '.')) {
        const auto isAllowed = [](unsigned char letter) {
            return (letter < 128 && std::isalnum(letter) != 0) || letter == '-';
        };
        const bool hasLeadingZero =
            mark == '-' && word.size() > 1 && word[0] == '0' && std::ranges::all_of(word, isDigit);
        if (word.empty() || hasLeadingZero || !std::ranges::all_of(word, isAllowed))
            refuseComparator(comparator);
    }
    rest = rest.substr(0, start);
    return true;
}

bool meetsComparator(const Version& release, std::string_view comparator) {
    const std::string_view op = comparator.substr(0, comparator.find_first_not_of("=<>~^"));
    std::string_view rest = trimmed(comparator.substr(op.size()));
    const bool hasBuild = takeTag(rest, '+', comparator);
    const bool isPreRelease = takeTag(rest, '-', comparator);
    const std::vector<std::string_view> parts = split(rest, '.');
    std::vector<std::uint64_t> given;
    while (given.size() < parts.size() && parseIndex(parts[given.size()]))
        given.push_back(*parseIndex(parts[given.size()]));
    constexpr std::array<std::string_view, 8> ops{"", "=", ">", ">=", "<", "<=", "~", "^"};
    if (given.empty() || parts.size() > 3 || !std::all_of(parts.begin() + given.size(), parts.end(), isWildcard) ||
        ((hasBuild || isPreRelease) && given.size() < 3) || std::ranges::count(ops, op) == 0)
        refuseComparator(comparator);

    // Only the parts that are given count, and a release comes after its own pre-releases.
    std::strong_ordering order = std::vector(release.begin(), release.begin() + given.size()) <=> given;
    if (std::is_eq(order) && isPreRelease)
        order = std::strong_ordering::greater;
    if (op == "=" || (op.empty() && given.size() < parts.size()))
        return std::is_eq(order);
    if (op.starts_with('>') || op.starts_with('<'))
        return std::is_eq(order) ? op.ends_with('=') : std::is_gt(order) == op.starts_with('>');
    const std::size_t firstNonZero =
        std::ranges::find_if(given, [](std::uint64_t part) { return part != 0; }) - given.begin();
    const std::size_t fixed = std::min(op == "~" ? 2 : firstNonZero + 1, given.size());
    return std::is_gteq(order) && std::equal(given.begin(), given.begin() + fixed, release.begin());
}

/// A word that ends in "*" stands for a family, such as armv7 and armv8a.
bool isAmong(std::string_view part, std::string_view words) {
    return std::ranges::any_of(split(words, ' '), [part](std::string_view word) {
        return word.ends_with('*') ? part.starts_with(word.substr(0, word.size() - 1)) : part == word;
    });
}

}  // namespace

bool meets(const Version& release, std::string_view requirement) {
    if (isWildcard(trimmed(requirement)))
        return true;
    if (trimmed(requirement).empty())
        refuseComparator(requirement);
    bool all = true;
    for (const std::string_view comparator : split(requirement, ','))
        all = meetsComparator(release, trimmed(comparator)) && all;
    return all;
}

void checkTriple(std::string_view triple) {
    constexpr std::string_view architectures =
        "unknown x86_64 x86_64h i386 i586 i686 aarch64 aarch64_be arm64 arm armeb armv* armebv* thumbv* thumbeb "
        "amdgcn asmjs avr bpfeb bpfel hexagon loongarch64 m68k mips mipsel mips64 mips64el mipsisa* msp430 nvptx64 "
        "powerpc powerpc64 powerpc64le riscv32* riscv64* s390x sparc sparc64 sparcv9 wasm32 wasm64 xtensa";
    constexpr std::string_view systems =
        "unknown aix amdhsa bitrig cloudabi cuda darwin dragonfly emscripten espidf freebsd fuchsia haiku hermit "
        "horizon hurd illumos ios l4re linux macosx* nebulet netbsd none openbsd psp redox solaris solid_asp3 tvos "
        "uefi visionos vxworks wasi* watchos windows";
    constexpr std::string_view environments =
        "unknown amdgiz android androideabi eabi eabihf gnu* hermitkernel kernel linuxkernel macabi msvc musl* newlib "
        "ohos sgx sim softfloat spe threads uclibc*";
    constexpr std::string_view binaryFormats = "unknown elf coff macho wasm xcoff";
    const std::vector<std::string_view> parts = split(triple, '-');
    if (parts.empty() || !isAmong(parts[0], architectures))
        fail(ErrorCode::InvalidArgument, fmt::format("the platform '{}' starts with no known architecture", triple),
             "Write a target triple, such as x86_64-unknown-linux-gnu.");
    // Any word may be a vendor, unless it is one of the later parts.
    const auto isVendor = [&](std::string_view part) {
        return part == "unknown" || (!part.empty() && !isAmong(part, systems) && !isAmong(part, environments) &&
                                     !isAmong(part, binaryFormats));
    };
    std::size_t next = parts.size() > 1 && isVendor(parts[1]) ? 2 : 1;
    for (const std::string_view words : {systems, environments, binaryFormats})
        next += next < parts.size() && isAmong(parts[next], words) ? 1 : 0;
    if (next < parts.size())
        fail(ErrorCode::InvalidArgument,
             fmt::format("the platform '{}' has the unknown part '{}'", triple, parts[next]),
             "Write a target triple, such as x86_64-unknown-linux-gnu.");
}

}  // namespace ember
