#include "core/formats/zip/zip_writer.h"

#include "core/base/limits.h"
#include "core/formats/zip/zip_records.h"

#include <algorithm>

namespace ember {
namespace {

using namespace zip;

constexpr std::uint64_t alignment = 64;
constexpr std::uint16_t version = 20;
constexpr std::uint16_t version64 = 45;
constexpr std::uint16_t flags = 0x0808;  // names are UTF-8; the checksum follows the data
constexpr std::uint16_t firstOfJanuary1980 = 0x21;
constexpr Limit nameLength{"bytes in the name of a zip entry", UINT16_MAX};

/// Known only once the entry has been written, which is before anything that needs it.
using Checksum = std::shared_ptr<std::uint32_t>;

std::uint32_t narrowed(std::uint64_t value) {
    return std::min<std::uint64_t>(value, seeZip64);
}

void addChecksum(Blueprint& file, const Checksum& checksum) {
    file.addProduced(sizeof *checksum, Blueprint::Size::Exact, [checksum](Output& output, Progress& /*progress*/) {
        output.write(std::as_bytes(std::span(checksum.get(), 1)));
    });
}

/// The Zip64 field for those of the values that need it, or nothing.
Blueprint zip64FieldOf(std::vector<std::uint64_t> values) {
    std::erase_if(values, [](std::uint64_t value) { return value < seeZip64; });
    Blueprint field;
    if (values.empty())
        return field;
    field.addLittle(zip64Field);
    field.addLittle<std::uint16_t>(values.size() * sizeof values.front());
    field.addBytes(std::as_bytes(std::span(values)));
    return field;
}

void addCommonFields(Blueprint& file, bool isLarge) {
    for (const std::uint16_t field : {isLarge ? version64 : version, flags, {}, {}, firstOfJanuary1980})
        file.addLittle(field);
}

void addEntry(Blueprint& file, const ZipMember& member, const Checksum& checksum) {
    const std::uint64_t size = member.content.size();
    Blueprint extra = zip64FieldOf({size, size});
    const bool isLarge = extra.size() > 0;
    const std::uint64_t unpadded = file.size() + localHeaderSize + member.name.size() + extra.size() + 4;
    const std::uint16_t padding = (alignment - unpadded % alignment) % alignment;
    extra.addText("FB");  // the field that PyTorch pads with
    extra.addLittle(padding);
    extra.addText(std::string(padding, '\0'));

    file.addText(localHeader);
    addCommonFields(file, isLarge);
    for (const std::uint32_t field : {0U, narrowed(size), narrowed(size)})
        file.addLittle(field);
    file.addLittle<std::uint16_t>(member.name.size());
    file.addLittle<std::uint16_t>(extra.size());
    file.addText(member.name);
    file.append(extra);
    file.addProduced(size, Blueprint::Size::Exact,
                     [content = member.content, checksum](Output& output, Progress& progress) {
                         ChecksumOutput summing(output);
                         content.writeTo(summing, progress);
                         *checksum = summing.checksum();
                     });
    file.addText(dataDescriptor);
    addChecksum(file, checksum);
    const ByteSpan sizeField = std::as_bytes(std::span(&size, 1)).first(isLarge ? 8 : 4);
    file.addBytes(sizeField);
    file.addBytes(sizeField);
}

void addToDirectory(Blueprint& directory, const ZipMember& member, std::uint64_t offset, const Checksum& checksum) {
    const std::uint64_t size = member.content.size();
    const Blueprint extra = zip64FieldOf({size, size, offset});
    directory.addText(directoryEntry);
    directory.addLittle(version64);
    addCommonFields(directory, extra.size() > 0);
    addChecksum(directory, checksum);
    directory.addLittle(narrowed(size));
    directory.addLittle(narrowed(size));
    directory.addLittle<std::uint16_t>(member.name.size());
    directory.addLittle<std::uint16_t>(extra.size());
    directory.addText(std::string(10, '\0'));  // comment, disk and attributes
    directory.addLittle(narrowed(offset));
    directory.addText(member.name);
    directory.append(extra);
}

void addEnd(Blueprint& file, std::uint64_t entries, std::uint64_t directoryOffset) {
    const std::uint64_t end = file.size();
    if (entries >= UINT16_MAX || end >= seeZip64) {
        file.addText(directoryEnd64);
        file.addLittle<std::uint64_t>(44);  // the size of the rest of this record
        file.addLittle(version64);
        file.addLittle(version64);
        for (const std::uint64_t field : {std::uint64_t{0}, entries, entries, end - directoryOffset, directoryOffset})
            file.addLittle(field);
        file.addText(locator64);
        file.addLittle<std::uint32_t>(0);
        file.addLittle(end);
        file.addLittle<std::uint32_t>(1);  // disks
    }
    const std::uint16_t count = std::min<std::uint64_t>(entries, UINT16_MAX);
    file.addText(directoryEnd);
    file.addLittle<std::uint32_t>(0);
    file.addLittle(count);
    file.addLittle(count);
    file.addLittle(narrowed(end - directoryOffset));
    file.addLittle(narrowed(directoryOffset));
    file.addLittle<std::uint16_t>(0);
}

}  // namespace

Blueprint layOutZip(const std::vector<ZipMember>& members) {
    Blueprint file;
    Blueprint directory;
    for (const ZipMember& member : members) {
        nameLength.check(member.name.size());
        const auto checksum = std::make_shared<std::uint32_t>();
        addToDirectory(directory, member, file.size(), checksum);
        addEntry(file, member, checksum);
    }
    const std::uint64_t directoryOffset = file.size();
    file.append(directory);
    addEnd(file, members.size(), directoryOffset);
    return file;
}

}  // namespace ember
