#include "core/formats/zip/zip_writer.h"

#include "core/base/compression.h"
#include "core/base/limits.h"
#include "core/base/platform/spill.h"
#include "core/formats/zip/zip_records.h"

#include <algorithm>
#include <libdeflate.h>

namespace ember {
namespace {

using namespace zip;

constexpr std::uint16_t version = 20;
constexpr std::uint16_t version64 = 45;
constexpr std::uint16_t flags = 0x0808;  // names are UTF-8; the checksum follows the data
constexpr std::uint16_t firstOfJanuary1980 = 0x21;
constexpr Limit nameLength{"bytes in the name of a zip entry", UINT16_MAX};
constexpr Limit commentLength{"bytes in the comment of a zip archive", UINT16_MAX};

/// Known only once the entry has been written, which is before anything that needs it.
using Checksum = std::shared_ptr<std::uint32_t>;

struct Entry {
    std::string name;
    FileLayout bytes;  ///< As they lie in the archive.
    std::uint64_t size = 0;
    std::uint16_t method = stored;
    Checksum checksum = std::make_shared<std::uint32_t>();
};

Entry storedEntry(const ZipMember& member) {
    Entry entry{.name = member.name, .size = member.content.size()};
    entry.bytes.addProduced(entry.size, FileLayout::Size::Exact,
                            [content = member.content, checksum = entry.checksum](Output& output, Progress& progress) {
                                ChecksumOutput summing(output);
                                content.writeTo(summing, progress);
                                *checksum = summing.checksum();
                            });
    return entry;
}

Entry deflatedEntry(const ZipMember& member, Progress& progress) {
    // A gzip member is a deflate stream between a header and a trailer that starts with the checksum.
    constexpr std::uint64_t headerSize = 10;
    constexpr std::uint64_t trailerSize = 8;
    Spill spill;
    GzipOutput gzip(spill);
    member.content.writeTo(gzip, progress);
    gzip.finish();
    const Bytes wrapped = spill.finish();
    Entry entry{.name = member.name, .size = member.content.size(), .method = deflated};
    entry.bytes.addShared(wrapped.slice(headerSize, wrapped.size() - headerSize - trailerSize));
    *entry.checksum = load<std::uint32_t>(wrapped.data() + wrapped.size() - trailerSize);
    return entry;
}

std::uint32_t narrowed(std::uint64_t value) {
    return std::min<std::uint64_t>(value, seeZip64);
}

void addChecksum(FileLayout& file, const Checksum& checksum) {
    file.addProduced(sizeof *checksum, FileLayout::Size::Exact, [checksum](Output& output, Progress& /*progress*/) {
        output.write(std::as_bytes(std::span(checksum.get(), 1)));
    });
}

/// The Zip64 field for those of the values that need it, or nothing.
FileLayout zip64FieldOf(std::vector<std::uint64_t> values) {
    std::erase_if(values, [](std::uint64_t value) { return value < seeZip64; });
    FileLayout field;
    if (values.empty())
        return field;
    field.addLittle(zip64Field);
    field.addLittle<std::uint16_t>(values.size() * sizeof values.front());
    field.addBytes(std::as_bytes(std::span(values)));
    return field;
}

void addCommonFields(FileLayout& file, const Entry& entry, bool isLarge) {
    for (const std::uint16_t field : {isLarge ? version64 : version, flags, entry.method, {}, firstOfJanuary1980})
        file.addLittle(field);
}

void addEntry(FileLayout& file, const Entry& entry, std::uint64_t alignment) {
    const std::uint64_t storedSize = entry.bytes.size();
    FileLayout extra = zip64FieldOf({entry.size, storedSize});
    const bool isLarge = extra.size() > 0;
    const std::uint64_t unpadded = file.size() + localHeaderSize + entry.name.size() + extra.size() + 4;
    const std::uint16_t padding = (alignment - unpadded % alignment) % alignment;
    extra.addText("FB");  // the field that PyTorch pads with
    extra.addLittle(padding);
    extra.addText(std::string(padding, '\0'));

    file.addText(localHeader);
    addCommonFields(file, entry, isLarge);
    for (const std::uint32_t field : {0U, narrowed(storedSize), narrowed(entry.size)})
        file.addLittle(field);
    file.addLittle<std::uint16_t>(entry.name.size());
    file.addLittle<std::uint16_t>(extra.size());
    file.addText(entry.name);
    file.append(extra);
    file.append(entry.bytes);
    file.addText(dataDescriptor);
    addChecksum(file, entry.checksum);
    for (const std::uint64_t size : {storedSize, entry.size})
        file.addBytes(std::as_bytes(std::span(&size, 1)).first(isLarge ? 8 : 4));
}

void addToDirectory(FileLayout& directory, const Entry& entry, std::uint64_t offset) {
    const FileLayout extra = zip64FieldOf({entry.size, entry.bytes.size(), offset});
    directory.addText(directoryEntry);
    directory.addLittle(version64);
    addCommonFields(directory, entry, extra.size() > 0);
    addChecksum(directory, entry.checksum);
    directory.addLittle(narrowed(entry.bytes.size()));
    directory.addLittle(narrowed(entry.size));
    directory.addLittle<std::uint16_t>(entry.name.size());
    directory.addLittle<std::uint16_t>(extra.size());
    directory.addText(std::string(10, '\0'));  // comment, disk and attributes
    directory.addLittle(narrowed(offset));
    directory.addText(entry.name);
    directory.append(extra);
}

void addEnd(FileLayout& file, std::uint64_t entries, std::uint64_t directoryOffset, std::string_view comment) {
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
    file.addLittle<std::uint16_t>(comment.size());
    file.addText(comment);
}

FileLayout archiveOf(const std::vector<ZipMember>& members, const ZipOptions& options, Progress& progress) {
    FileLayout file;
    FileLayout directory;
    for (const ZipMember& member : members) {
        const Entry entry = member.deflates ? deflatedEntry(member, progress) : storedEntry(member);
        addToDirectory(directory, entry, file.size());
        addEntry(file, entry, member.deflates ? 1 : options.alignment);
    }
    const std::uint64_t directoryOffset = file.size();
    file.append(directory);
    addEnd(file, members.size(), directoryOffset, options.comment);
    return file;
}

}  // namespace

FileLayout layOutZip(const std::vector<ZipMember>& members, const ZipOptions& options) {
    commentLength.check(options.comment.size());
    std::uint64_t size = 0;
    for (const ZipMember& member : members) {
        nameLength.check(member.name.size());
        size += member.content.size();
    }
    if (Progress unwatched; std::ranges::none_of(members, &ZipMember::deflates))
        return archiveOf(members, options, unwatched);
    // Where an entry lies is known only once those before it have been compressed.
    FileLayout file;
    file.addProduced(size, FileLayout::Size::Estimated, [members, options](Output& output, Progress& progress) {
        archiveOf(members, options, progress).writeTo(output, progress);
    });
    return file;
}

void zip::ChecksumOutput::put(ByteSpan bytes) {
    if (bytes.empty())
        return;  // a null buffer would reset the checksum
    m_checksum = libdeflate_crc32(m_checksum, bytes.data(), bytes.size());
    m_target.write(bytes);
}

}  // namespace ember
