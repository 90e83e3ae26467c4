#include "core/formats/numpy/npy.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/formats/string_arrays.h"
#include "core/tensor/stored_tensors.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace ember::numpy {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

struct Spelling {
    std::string_view code;
    DType dtype;
};
constexpr Spelling spellings[] = {{"f8", DType::F64}, {"f4", DType::F32}, {"f2", DType::F16}, {"i8", DType::I64},
                                  {"i4", DType::I32}, {"i2", DType::I16}, {"i1", DType::I8},  {"u8", DType::U64},
                                  {"u4", DType::U32}, {"u2", DType::U16}, {"u1", DType::U8},  {"b1", DType::Bool}};

/// An array that we cannot decode, with its header, so that it can be written back.
struct WholeArray : StoredStrings {
    Bytes file;
};

/// The parts of a Python literal in brackets, split at its outermost commas and colons.
std::vector<std::string_view> partsOf(std::string_view literal) {
    std::vector<std::string_view> parts;
    std::size_t start = 1;
    int depth = 0;
    char quote = '\0';
    for (std::size_t at = 0; at < literal.size(); ++at) {
        const char letter = literal[at];
        if (quote != '\0') {
            at += letter == '\\' ? 1 : 0;
            quote = letter == quote ? '\0' : quote;
            continue;
        }
        quote = letter == '\'' || letter == '"' ? letter : '\0';
        depth += int{letter == '(' || letter == '[' || letter == '{'};
        const bool closes = letter == ')' || letter == ']' || letter == '}';
        if (depth == 1 && (closes || letter == ',' || letter == ':')) {
            if (const std::string_view part = trimmed(literal.substr(start, at - start)); !part.empty())
                parts.push_back(part);
            limits::treeNodes.check(parts.size());
            start = at + 1;
        }
        depth -= int{closes};
    }
    return parts;
}

std::string nameOfOtherType(std::string_view code) {
    const char kind = code.empty() ? '?' : code.front();
    if (const auto size = parseIndex(code.substr(code.empty() ? 0 : 1)); size && (kind == 'c' || kind == 'f'))
        return fmt::format("{}{}", kind, *size * 8);
    if (kind == 'U' || kind == 'S')
        return "string";
    if (kind == 'M' || kind == 'm')
        return "time";
    return kind == 'O' ? "object" : kind == '[' ? "structured" : "raw";
}

/// Nothing for objects and records.
std::optional<std::uint64_t> itemSizeOf(std::string_view descriptor) {
    const std::string_view code = trimmed(descriptor, "<>|=");
    const auto size = code.empty() ? std::nullopt : parseIndex(code.substr(1, code.find('[', 1) - 1));
    if (!size || *size > INT16_MAX / 4 || code.front() == 'O')
        return std::nullopt;
    return *size * (code.front() == 'U' ? 4 : 1);
}

Tensor withAxesReversed(const Tensor& tensor) {
    std::vector<std::size_t> axes(tensor.rank());
    std::iota(axes.rbegin(), axes.rend(), 0);
    return permuted(tensor, axes);
}

DType storedTypeOf(const Tensor& tensor) {
    return isWidened(tensor) ? DType::F32 : tensor.dtype();
}

}  // namespace

bool isNpy(ByteSpan head) {
    return asText(head).starts_with(magic);
}

Tensor arrayOf(std::string_view descriptor, Shape shape, bool fortranOrder, const Bytes& bytes) {
    const std::string_view code = descriptor.substr(std::min(descriptor.find_first_not_of("<>|="), descriptor.size()));
    const auto* known = std::ranges::find(spellings, code, &Spelling::code);
    if (known == std::end(spellings))
        return undecodedTensor(nameOfOtherType(code),
                               fmt::format("values of NumPy's type {} are not available", descriptor), std::move(shape),
                               bytes);
    if (fortranOrder)
        std::ranges::reverse(shape);
    const Bytes data = bytes.slice(0, elementCount(shape) * sizeOf(known->dtype), "the array");
    Tensor stored =
        descriptor.starts_with('>') ? bigEndianTensor(known->dtype, shape, data) : Tensor(known->dtype, shape, data);
    return fortranOrder ? withAxesReversed(stored) : stored;
}

Array readNpy(const Bytes& file) {
    ByteReader reader(file);
    if (!isNpy(reader.take(magic.size(), "the signature")))
        failCorrupt(0, "the signature of a NumPy array is missing");
    const auto major = reader.little<std::uint8_t>("the version");
    if (major < 1 || major > 3)
        fail(ErrorCode::UnsupportedVersion, fmt::format("version {} of the .npy format is not known", major),
             "Save the array with a version from 1 to 3.");
    reader.take(1, "the version");
    const std::uint64_t length = major == 1 ? reader.little<std::uint16_t>() : reader.little<std::uint32_t>();
    limits::headerBytes.check(length);
    const std::uint64_t headerStart = reader.position();
    const std::string_view header = trimmed(asText(reader.take(length, "the header")));
    const std::vector<std::string_view> parts = partsOf(header);

    std::map<std::string_view, std::string_view> fields;
    for (std::size_t index = 0; index + 1 < parts.size(); index += 2)
        fields[trimmed(parts[index], "'\"")] = parts[index + 1];
    const std::string_view order = fields["fortran_order"];
    if (fields["descr"].empty() || !fields["shape"].starts_with('(') || (order != "True" && order != "False"))
        failCorrupt(headerStart, "the header lacks a valid descr, fortran_order or shape");
    Shape shape;
    for (const std::string_view axis : partsOf(fields["shape"])) {
        const auto size = parseIndex(trimmed(axis, "L"));  // Python 2 wrote 3L
        if (!size)
            failCorrupt(headerStart, fmt::format("'{}' is not the size of an axis", axis));
        shape.push_back(*size);
    }

    const std::string_view descriptor = trimmed(fields["descr"], "'\"");
    const auto itemSize = itemSizeOf(descriptor);
    const Bytes elements = reader.share(itemSize ? elementCount(shape) * *itemSize : reader.remaining(), "the array");
    Array array{arrayOf(descriptor, shape, order == "True", elements),
                {.bigEndian = descriptor.starts_with('>'), .fortranOrder = order == "True"},
                file.slice(0, reader.position())};
    if (!array.tensor.hasValues()) {
        auto whole = std::make_shared<WholeArray>();
        static_cast<Encoding&>(*whole) = *array.tensor.encoding();
        whole->file = array.file;
        if (descriptor.starts_with("<U") && !array.style.fortranOrder)
            whole->read = [elements, count = elementCount(shape), length = parseIndex(descriptor.substr(2))] {
                return decodeStrings(elements, count, length.value_or(0));
            };
        array.tensor = {array.tensor.dtype(), std::move(shape), nullptr, std::move(whole)};
    }
    return array;
}

bool isWidened(const Tensor& tensor) {
    return std::ranges::count(spellings, tensor.dtype(), &Spelling::dtype) == 0;
}

std::string descriptorOf(const Tensor& tensor, ArrayStyle style) {
    const DType dtype = storedTypeOf(tensor);
    return fmt::format("{}{}",
                       sizeOf(dtype) == 1 ? '|'
                       : style.bigEndian  ? '>'
                                          : '<',
                       std::ranges::find(spellings, dtype, &Spelling::dtype)->code);
}

FileLayout layOutElements(const Tensor& tensor, ArrayStyle style) {
    const Tensor plain = cast(tensor, storedTypeOf(tensor));
    const Tensor ordered = style.fortranOrder ? withAxesReversed(plain) : plain;
    FileLayout elements;
    if (!style.bigEndian) {
        elements.addTensor(ordered);
        return elements;
    }
    elements.addProduced(ordered.byteSize(), FileLayout::Size::Exact, [ordered](Output& output, Progress& progress) {
        bigEndianTensor(ordered.dtype(), ordered.shape(), ordered.contiguous(progress)).writeTo(output, progress);
    });
    return elements;
}

FileLayout layOutNpy(const Tensor& tensor, ArrayStyle style) {
    if (const auto* whole = dynamic_cast<const WholeArray*>(tensor.encoding().get()))
        return FileLayout::of(whole->file);
    const std::string axes(trimmed(formatIndex(tensor.shape()), "[]"));
    std::string header =
        fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{}), }}", descriptorOf(tensor, style),
                    style.fortranOrder ? "True" : "False", axes, tensor.rank() == 1 ? "," : "");
    constexpr std::size_t prefixSize = 10;
    constexpr std::size_t alignment = 64;
    header.append(alignment - 1 - (prefixSize + header.size()) % alignment, ' ').push_back('\n');
    FileLayout file;
    file.addText(magic);
    file.addLittle<std::uint16_t>(1);  // version 1.0
    file.addLittle<std::uint16_t>(header.size());
    file.addText(header);
    file.append(layOutElements(tensor, style));
    return file;
}

}  // namespace ember::numpy
