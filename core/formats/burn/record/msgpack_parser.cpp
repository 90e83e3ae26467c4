#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/burn/record/value_builder.h"

#define MSGPACK_NO_BOOST
#include <fmt/format.h>
#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>

namespace ember::burn {
namespace {

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): msgpack finds its callbacks by name
class Visitor : public msgpack::null_visitor {
public:
    Visitor(const Bytes& bytes, Progress& progress) : m_bytes(bytes), m_builder(progress, [this] { return m_seen; }) {}

    bool visit_nil() {
        refuseAsKey();
        m_builder.null();
        return true;
    }
    bool visit_boolean(bool value) { return put(value); }
    bool visit_positive_integer(std::uint64_t value) { return put(value); }
    bool visit_negative_integer(std::int64_t value) { return put(value); }
    bool visit_float32(float value) { return put(value); }
    bool visit_float64(double value) { return put(value); }
    bool visit_str(const char* text, std::uint32_t size) {
        limits::headerBytes.check(size);
        return put(std::string(locate(text, size).text()));
    }
    bool visit_bin(const char* data, std::uint32_t size) { return put(locate(data, size)); }
    bool visit_ext(const char* /*data*/, std::uint32_t /*size*/) { return refuse("an extension value"); }
    bool start_array(std::uint32_t count) {
        refuseAsKey();
        m_builder.beginArray(count);
        return true;
    }
    bool start_map(std::uint32_t count) {
        refuseAsKey();
        m_builder.beginMap(count);
        return true;
    }
    bool end_array() { return end_map(); }
    bool end_map() {
        m_builder.end();
        return true;
    }
    bool start_map_key() {
        m_inKey = true;
        return true;
    }
    void parse_error(std::size_t /*parsed*/, std::size_t offset) {
        m_seen = offset;
        refuse("a byte that is not MessagePack");
    }
    void insufficient_bytes(std::size_t /*parsed*/, std::size_t offset) {
        failTruncated(fmt::format("'{}'", m_builder.path()), offset, 0, m_bytes.size());
    }

    Document finish() {
        Document document = m_builder.finish();
        if (!m_otherKey.empty())
            document.unread.push_back(fmt::format("a key that is not text at '{}'", m_otherKey));
        return document;
    }

private:
    bool put(Scalar value) {
        if (!std::exchange(m_inKey, false)) {
            m_builder.scalar(std::move(value));
            return true;
        }
        m_builder.key(formatScalar(value));
        if (!std::holds_alternative<std::string>(value) && m_otherKey.empty())
            m_otherKey = m_builder.path();
        return true;
    }
    Bytes locate(const char* data, std::uint32_t size) {
        if (size == 0)
            return {};
        m_seen = data - m_bytes.text().data();
        return m_bytes.slice(m_seen, size);
    }
    void refuseAsKey() const {
        if (m_inKey)
            refuse("a key that is neither text nor a number");
    }
    [[noreturn]] bool refuse(std::string_view what) const {
        failCorrupt(m_seen, fmt::format("there is {} at '{}'", what, m_builder.path()));
    }

    const Bytes& m_bytes;
    ValueBuilder m_builder;
    std::uint64_t m_seen = 0;
    bool m_inKey = false;
    std::string m_otherKey;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

Document parseMessagePack(const Bytes& bytes, Progress& progress) {
    Visitor visitor(bytes, progress);
    const std::string_view text = bytes.text();
    std::size_t end = 0;
    msgpack::parse(text.data(), text.size(), end, visitor);
    Document document = visitor.finish();
    if (end < text.size())
        document.unread.push_back(counted(text.size() - end, "byte") + " after the record");
    return document;
}

}  // namespace ember::burn
