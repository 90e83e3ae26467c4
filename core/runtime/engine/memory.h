#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace ember::runtime {

/// The buffers of one session. One that is dropped, on any thread, is lent again while it is still in the cache.
class Memory : public std::enable_shared_from_this<Memory> {
public:
    enum class Use { Passing, Lasting };  ///< A lasting buffer has exactly its size, and is not lent again.

    /// A limit of zero follows `availableMemory`.
    explicit Memory(std::uint64_t limit) : m_limit(limit) {}
    ~Memory();

    /// Aligned to a cache line. Fails with LimitExceeded where it does not fit.
    std::shared_ptr<std::byte> take(std::uint64_t size, Use use = Use::Passing);
    /// Fails with LimitExceeded unless `size` more bytes would fit.
    void checkRoomFor(std::uint64_t size);
    /// Gives the idle buffers back to the system, but for the most recently used `spared` bytes.
    void trim(std::uint64_t spared = 0);

private:
    struct Block {
        std::byte* address;
        std::uint64_t size;
    };

    Block reuse(std::uint64_t size);
    Block allocate(std::uint64_t size);
    void giveBack(Block block, Use use);

    std::uint64_t m_limit;
    std::mutex m_mutex;
    std::vector<Block> m_idle;  ///< The most recently used is last.
    std::uint64_t m_idleBytes = 0;
    std::uint64_t m_lentBytes = 0;
    std::uint64_t m_unchecked = 0;  ///< Allocated since the system was last asked.
};

}  // namespace ember::runtime
