// libarchive lists a tar. It is loaded at first use, as it would slow every start, and gets none of its filters, some
// of which start programs.
#include "core/formats/archive/members.h"

#include "core/base/error.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/platform/system.h"
#include "core/formats/format.h"
#include "core/formats/zip/zip_records.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

constexpr std::size_t compressedHeadSize = 16 << 10;

struct Libarchive {
    SharedLibrary library{"archive", "13"};

    template <typename Function>
    Function* loaded(const char* name) {
        Function* function = nullptr;
        if (!library.find(name, function))
            fail(ErrorCode::Unsupported, "the library for tar archives cannot be loaded: " + library.failure(),
                 SharedLibrary::remedy("libarchive13"));
        return function;
    }
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name that is declared
#define EMBER_LOADED(name) decltype(&archive_##name) name = loaded<decltype(archive_##name)>("archive_" #name)
    EMBER_LOADED(read_new);
    EMBER_LOADED(read_free);
    EMBER_LOADED(read_support_format_tar);
    EMBER_LOADED(read_open_memory);
    EMBER_LOADED(read_next_header);
    EMBER_LOADED(filter_bytes);
    EMBER_LOADED(error_string);
    EMBER_LOADED(entry_pathname);
    EMBER_LOADED(entry_filetype);
    EMBER_LOADED(entry_hardlink);
    EMBER_LOADED(entry_size);
    EMBER_LOADED(entry_sparse_count);
#undef EMBER_LOADED
};

std::vector<ArchiveMember> membersOfTar(const Bytes& file, Progress& progress) {
    static const Libarchive library;
    const std::unique_ptr<archive, int (*)(archive*)> owner(library.read_new(), library.read_free);
    archive* tar = owner.get();
    library.read_support_format_tar(tar);
    const SparseAccess sparse(file.span());
    std::vector<ArchiveMember> members;
    int status = library.read_open_memory(tar, file.data(), file.size());
    for (archive_entry* entry = nullptr; status == ARCHIVE_OK;) {
        progress.checkCancelled();
        limits::tensors.check(members.size());
        status = library.read_next_header(tar, &entry);
        if (status == ARCHIVE_WARN)
            status = ARCHIVE_OK;  // a name that the locale cannot spell is given as it is stored
        if (status != ARCHIVE_OK || library.entry_filetype(entry) == AE_IFDIR)
            continue;
        const char* name = library.entry_pathname(entry);
        ArchiveMember member{name != nullptr ? name : "", static_cast<std::uint64_t>(library.entry_size(entry))};
        if (library.entry_filetype(entry) != AE_IFREG || library.entry_hardlink(entry) != nullptr)
            member.obstacle = "it is a link or a device";
        else if (library.entry_sparse_count(entry) > 0)
            member.obstacle = "it is stored as a sparse file";
        else
            member.stored =
                file.slice(library.filter_bytes(tar, 0), member.size, fmt::format("the member '{}'", member.name));
        members.push_back(std::move(member));
    }
    const std::uint64_t end =
        std::min<std::uint64_t>(std::max<la_int64_t>(library.filter_bytes(tar, 0), 0), file.size());
    if (status != ARCHIVE_EOF) {
        const char* why = library.error_string(tar);
        failCorrupt(end, fmt::format("the tar archive is damaged ({})", why != nullptr ? why : "a bad header"));
    }
    // A tar that is cut between two members only lacks the zeros at its end.
    if (!file.text().substr(0, end).ends_with(std::string(512, '\0')))
        failTruncated("the end of the tar archive", end, 1024, file.size());
    if (file.text().find_first_not_of('\0', end) != std::string_view::npos)
        failCorrupt(end, "more data follows the end of the tar archive");
    return members;
}

class HeadOutput final : public Output {
public:
    Bytes take() { return Bytes::owning(std::move(m_bytes)); }

private:
    void put(ByteSpan bytes) override {
        const ByteSpan kept = bytes.first(std::min(bytes.size(), headSize - m_bytes.size()));
        m_bytes.insert(m_bytes.end(), kept.begin(), kept.end());
    }

    std::vector<std::byte> m_bytes;
};

}  // namespace

bool isTar(ByteSpan head) {
    using namespace std::string_view_literals;
    const std::string_view magic = asText(head).substr(std::min<std::size_t>(head.size(), 257));
    return magic.starts_with("ustar\0"sv) || magic.starts_with("ustar  \0"sv);
}

ArchiveMembers::ArchiveMembers(Bytes file, std::string name, Progress& progress)
    : m_file(std::move(file)), m_name(std::move(name)) {
    if (isZip(m_file.span())) {
        for (const ZipEntry& entry : listZip(m_file))
            m_members.push_back({entry.name, entry.size, entry.isSymlink ? "it is a link" : "", entry});
    } else {
        m_members = membersOfTar(m_file, progress);
    }
    for (ArchiveMember& member : m_members) {
        if (member.name.starts_with("./"))
            member.name.erase(0, 2);
        std::string path = "/" + member.name + "/";
        std::ranges::replace(path, '\\', '/');
        if (path.starts_with("//") || path.find(":/") == 2 || path.find("/../") != std::string::npos ||
            path.find('\0') != std::string::npos)
            member.obstacle = "its name leads out of the archive";
    }
}

Bytes ArchiveMembers::headOf(const ArchiveMember& member) const {
    Bytes bytes = member.entry ? storedBytes(m_file, *member.entry) : member.stored;
    if (member.entry && member.entry->method == zip::deflated)
        return inflatedHead(bytes.span(), Deflate::Raw);
    if (Progress unwatched; member.entry && member.entry->isCompressed())
        bytes = contentOf(member, unwatched);
    return bytes.slice(0, std::min<std::uint64_t>(bytes.size(), headSize));
}

Bytes ArchiveMembers::contentOf(const ArchiveMember& member, Progress& progress) const {
    return member.entry ? readZipEntries(m_file, {&*member.entry, 1}, progress, m_name).front() : member.stored;
}

Bytes inflatedHead(ByteSpan compressed, Deflate wrapping) {
    HeadOutput output;
    Progress unwatched;
    // Only a part of the stream is given, so running out of it is the usual end.
    static_cast<void>(attempt([&] {
        inflateTo(output, compressed.first(std::min(compressed.size(), compressedHeadSize)), wrapping, unwatched,
                  headSize);
    }));
    return output.take();
}

}  // namespace ember
