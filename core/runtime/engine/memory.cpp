#include "core/runtime/engine/memory.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace ember::runtime {
namespace {

constexpr std::uint64_t cacheLine = 64;
constexpr std::uint64_t hugePage = 2 << 20;
/// malloc reuses smaller buffers well enough.
constexpr std::uint64_t smallestPooled = 16 << 10;
constexpr std::uint64_t mostIdle = 64 << 20;
constexpr std::uint64_t mostUnchecked = 64 << 20;

/// The number after the word `key` in a file, or the file's first word where there is no key.
std::optional<std::uint64_t> numberIn(const std::string& file, std::string_view key = {}) {
    std::ifstream stream(file);
    std::string word;
    while (!key.empty() && stream >> word && word != key) {
    }
    return stream >> word ? parseIndex(word) : std::nullopt;
}

std::uint64_t roomInControlGroup() {
    std::string line;
    std::ifstream groups("/proc/self/cgroup");
    while (std::getline(groups, line) && !line.starts_with("0::")) {
    }
    const std::string folder = "/sys/fs/cgroup" + (line.starts_with("0::") ? line.substr(3) : "");
    const auto most = numberIn(folder + "/memory.max");
    return most ? *most - std::min(*most, numberIn(folder + "/memory.stat", "anon").value_or(0)) : UINT64_MAX;
}

}  // namespace

std::uint64_t availableMemory() {
    const auto kibibytes = numberIn("/proc/meminfo", "MemAvailable:");
    return std::min(kibibytes ? *kibibytes * 1024 : UINT64_MAX, roomInControlGroup());
}

Memory::~Memory() {
    trim();
}

void Memory::trim() {
    const std::scoped_lock lock(m_mutex);
    for (const Block& block : m_idle)
        std::free(block.address);
    m_idle.clear();
    m_idleBytes = 0;
}

void Memory::checkRoomFor(std::uint64_t size) {
    std::unique_lock lock(m_mutex);
    const std::uint64_t held = m_lentBytes;
    const std::uint64_t idle = m_idleBytes;
    lock.unlock();
    const std::uint64_t most = m_limit != 0 ? m_limit : held + idle + std::min(availableMemory(), UINT64_MAX / 2);
    if (size > most - std::min(most, held))
        fail(ErrorCode::LimitExceeded,
             fmt::format("the run needs at least {} of memory, and {} is {}", formatBytes(held + size),
                         formatBytes(most), m_limit != 0 ? "allowed" : "available"),
             m_limit != 0 ? "Use a smaller batch or input, or raise the limit."
                          : "Use a smaller batch or input, or close other programs.");
}

Memory::Block Memory::reuse(std::uint64_t size) {
    const std::scoped_lock lock(m_mutex);
    for (std::size_t index = m_idle.size(); index-- > 0;) {
        const Block block = m_idle[index];
        if (block.size < size || block.size >= 2 * size)
            continue;
        m_idle.erase(m_idle.begin() + index);
        m_idleBytes -= block.size;
        m_lentBytes += block.size;
        return block;
    }
    return {};
}

Memory::Block Memory::allocate(std::uint64_t size) {
    std::unique_lock lock(m_mutex);
    m_unchecked += size;
    const bool isDue = m_unchecked > mostUnchecked;
    const bool isHoarding = m_idleBytes > std::max(mostIdle, m_lentBytes);
    m_unchecked = isDue ? 0 : m_unchecked;
    lock.unlock();
    if (isHoarding)
        trim();
    if (isDue || m_limit != 0)
        checkRoomFor(size);

    void* address = nullptr;
    if (::posix_memalign(&address, size >= hugePage ? hugePage : cacheLine, std::max(size, cacheLine)) != 0)
        throw std::bad_alloc();
    // Faulting weights in page by page takes longer than reordering them.
    if (size >= hugePage)
        ::madvise(address, size, MADV_HUGEPAGE);
    lock.lock();
    m_lentBytes += size;
    return {static_cast<std::byte*>(address), size};
}

void Memory::giveBack(Block block, Use use) {
    const std::scoped_lock lock(m_mutex);
    m_lentBytes -= block.size;
    if (use == Use::Lasting)
        return std::free(block.address);
    m_idle.push_back(block);
    m_idleBytes += block.size;
}

std::shared_ptr<std::byte> Memory::take(std::uint64_t size, Use use) {
    use = size < smallestPooled ? Use::Lasting : use;
    Block block = use == Use::Passing ? reuse(size) : Block{};
    if (block.address == nullptr)
        block = allocate(size);
    return {block.address, [self = shared_from_this(), block, use](std::byte*) { self->giveBack(block, use); }};
}

}  // namespace ember::runtime
