#include "core/base/platform/descriptor.h"

#include "core/base/error.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace ember {
namespace {

std::string remedyFor(int number) {
    switch (number) {
    case ENOENT:
    case ENOTDIR: return "Check the name and the folder.";
    case EACCES:
    case EPERM:
    case EROFS: return "Check the permissions, or choose another folder.";
    case ENOSPC:
    case EDQUOT:
    case EFBIG: return "Free some space, or choose another disk.";
    default: return "Check the disk and try again.";
    }
}

}  // namespace

Descriptor::~Descriptor() {
    if (isOpen())
        ::close(m_number);
}

void Descriptor::write(ByteSpan bytes, const std::string& file) const {
    while (!bytes.empty()) {
        const ssize_t written = ::write(m_number, bytes.data(), bytes.size());
        if (written >= 0)
            bytes = bytes.subspan(written);
        else if (errno == EFAULT)  // what the kernel says of a mapping whose file has shrunk
            fail(ErrorCode::FileChanged, "the source was cut short while it was being copied", "Open it again.");
        else if (errno != EINTR)
            failSystemCall(file, "write");
    }
}

void failSystemCall(const std::string& file, std::string_view action) {
    const int number = errno;
    fail({.code = number == ENOENT ? ErrorCode::NotFound : ErrorCode::Io,
          .file = file,
          .cause = fmt::format("cannot {}: {}", action, std::generic_category().message(number)),
          .remedy = remedyFor(number)});
}

}  // namespace ember
