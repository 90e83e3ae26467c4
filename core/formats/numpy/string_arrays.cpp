#include "core/formats/string_arrays.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/formats/numpy/npy.h"

#include <fmt/format.h>
#include <unicode/utf8.h>

#include <algorithm>

namespace ember::numpy {
namespace {

std::u32string charactersOf(const std::string& text) {
    std::u32string characters;
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
    for (std::int64_t position = 0; position < std::ssize(text);) {
        UChar32 character = 0;
        // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): it is ICU's macro
        U8_NEXT_OR_FFFD(bytes, position, std::ssize(text), character);
        characters += static_cast<char32_t>(character);
    }
    return characters;
}

}  // namespace

StringList decodeStrings(const Bytes& elements, std::uint64_t count, std::uint64_t characters) {
    if (count > 0 && (characters == 0 || elements.size() / sizeof(char32_t) / count < characters))
        failDamaged("an array of strings is shorter than its shape");
    StringList strings(count);
    ByteReader reader(elements);
    for (std::string& text : strings) {
        for (std::uint64_t index = 0; index < characters; ++index) {
            const auto character = reader.little<std::uint32_t>();
            if (character > 0x10FFFF || U_IS_SURROGATE(character))
                failDamaged("an array of strings holds a number that is no character");
            std::uint8_t encoded[U8_MAX_LENGTH];
            std::size_t length = 0;
            U8_APPEND_UNSAFE(encoded, length, character);
            text.append(encoded, encoded + length);
        }
        text.erase(text.find_last_not_of('\0') + 1);
    }
    return strings;
}

Tensor asStringArray(const Tensor& strings) {
    const std::vector<std::u32string> all = transformed(textsOf(strings), charactersOf);
    std::size_t longest = 1;
    for (const std::u32string& text : all)
        longest = std::max(longest, text.size());
    std::string axes;
    for (const std::uint64_t axis : strings.shape())
        axes += fmt::format("{},", axis);
    constexpr std::size_t alignment = 64;
    std::string file("\x93NUMPY\x01\0\0\0", 10);
    const std::size_t prefixSize = file.size();
    file += fmt::format("{{'descr': '<U{}', 'fortran_order': False, 'shape': ({}), }}", longest, axes);
    file.append(alignment - 1 - file.size() % alignment, ' ').push_back('\n');
    store(reinterpret_cast<std::byte*>(&file[prefixSize - 2]), static_cast<std::uint16_t>(file.size() - prefixSize));
    for (const std::u32string& text : all)
        file.append(asText(std::as_bytes(std::span(text)))).append((longest - text.size()) * sizeof(char32_t), '\0');
    return readNpy(Bytes::copyOf(asBytes(file))).tensor;
}

}  // namespace ember::numpy
