#include "core/formats/tflite/flat_table.h"

#include "core/base/limits.h"

#include <flatbuffers/flatbuffers.h>

namespace ember::tflite {
namespace {

using Offset = flatbuffers::uoffset_t;

const flatbuffers::Table& asTable(const std::uint8_t* start) {
    return *reinterpret_cast<const flatbuffers::Table*>(start);
}

flatbuffers::voffset_t slotOf(unsigned field) {
    return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
}

/// The library reads numbers in place.
Bytes aligned(const Bytes& file) {
    return reinterpret_cast<std::uintptr_t>(file.data()) % sizeof(std::uint64_t) == 0 ? file
                                                                                      : Bytes::copyOf(file.span());
}

}  // namespace

struct FlatTable::Buffer {
    /// The weights of a file of more than 2 GiB follow the FlatBuffer.
    explicit Buffer(const Bytes& whole)
        : file(aligned(whole)), start(reinterpret_cast<const std::uint8_t*>(file.data())),
          verifier(start, std::min<std::uint64_t>(file.size(), INT32_MAX - 1), 2, UINT32_MAX),
          allowance{"bytes of tables, counted each time that they are shared",
                    std::min(limits::headerBytes.most, 8 * file.size())} {}

    void check(bool isSound, std::uint64_t offset) const {
        if (!isSound)
            failCorrupt(std::min(offset, file.size()), "a table or a list reaches outside the file, or is misaligned");
    }

    Bytes file;
    const std::uint8_t* start;
    flatbuffers::Verifier verifier;
    Limit allowance;
    std::uint64_t spent = 0;
};

FlatTable FlatTable::rootOf(const Bytes& file) {
    FlatTable nothing;
    nothing.m_buffer = std::make_shared<Buffer>(file);
    return {nothing.m_buffer, nothing.follow(0)};
}

FlatTable::FlatTable(std::shared_ptr<Buffer> buffer, std::uint64_t offset)
    : m_buffer(std::move(buffer)), m_table(m_buffer->start + offset) {
    spend(sizeof(Offset));
    flatbuffers::Verifier& verifier = m_buffer->verifier;
    m_buffer->check(verifier.VerifyTableStart(m_table) && verifier.EndTable(), offset);
}

void FlatTable::spend(std::uint64_t bytes) const {
    if (m_buffer)
        m_buffer->allowance.check(m_buffer->spent += bytes);
}

template <typename T>
T FlatTable::scalar(unsigned field, T fallback) const {
    if (!isPresent())
        return fallback;
    m_buffer->check(asTable(m_table).VerifyField<T>(m_buffer->verifier, slotOf(field), sizeof(T)),
                    m_table - m_buffer->start);
    return asTable(m_table).GetField<T>(slotOf(field), fallback);
}

std::uint8_t FlatTable::byte(unsigned field) const {
    return scalar<std::uint8_t>(field, 0);
}

std::int64_t FlatTable::integer(unsigned field, std::int32_t fallback) const {
    return scalar(field, fallback);
}

std::uint64_t FlatTable::size(unsigned field) const {
    return scalar<std::uint64_t>(field, 0);
}

float FlatTable::real(unsigned field) const {
    return scalar(field, 0.0F);
}

std::uint64_t FlatTable::follow(std::uint64_t offset) const {
    const Offset distance = m_buffer->verifier.VerifyOffset(offset);
    m_buffer->check(distance != 0, offset);
    return offset + distance;
}

std::uint64_t FlatTable::target(unsigned field) const {
    const flatbuffers::voffset_t place = isPresent() ? asTable(m_table).GetOptionalFieldOffset(slotOf(field)) : 0;
    return place == 0 ? 0 : follow(m_table - m_buffer->start + place);
}

Bytes FlatTable::elements(unsigned field, std::size_t elementSize) const {
    const std::uint64_t offset = target(field);
    if (offset == 0)
        return {};
    std::size_t end = 0;
    m_buffer->check(m_buffer->verifier.VerifyVectorOrString(m_buffer->start + offset, elementSize, &end), offset);
    return m_buffer->file.slice(offset + sizeof(Offset), end - offset - sizeof(Offset));
}

std::string FlatTable::text(unsigned field) const {
    const Bytes bytes = elements(field, 1);
    spend(bytes.size());
    return std::string(bytes.text());
}

Integers FlatTable::integers(unsigned field) const {
    ByteReader reader(elements(field, sizeof(std::int32_t)));
    spend(reader.remaining());
    Integers numbers;
    while (!reader.atEnd())
        numbers.push_back(reader.little<std::int32_t>());
    return numbers;
}

FlatTable FlatTable::table(unsigned field) const {
    const std::uint64_t offset = target(field);
    return offset == 0 ? FlatTable() : FlatTable(m_buffer, offset);
}

std::vector<FlatTable> FlatTable::tables(unsigned field) const {
    const Bytes offsets = elements(field, sizeof(Offset));
    std::vector<FlatTable> all;
    for (std::uint64_t place = 0; place < offsets.size(); place += sizeof(Offset))
        all.push_back({m_buffer, follow(offsets.data() - m_buffer->file.data() + place)});
    return all;
}

}  // namespace ember::tflite
