#include "core/formats/blueprint.h"

#include "core/base/output.h"
#include "core/base/progress.h"

namespace ember {

void Blueprint::addBytes(ByteSpan bytes) {
    if (m_pieces.empty() || m_pieces.back().then)
        m_pieces.emplace_back();
    m_pieces.back().literal += asText(bytes);
    m_size += bytes.size();
}

void Blueprint::alignTo(std::uint64_t alignment) {
    addText(std::string((alignment - m_size % alignment) % alignment, '\0'));
}

void Blueprint::addShared(const Bytes& bytes) {
    addTensor(Tensor(DType::U8, {bytes.size()}, bytes));
}

void Blueprint::addTensor(const Tensor& tensor) {
    addProduced(tensor.byteSize(), Size::Exact,
                [tensor](Output& output, Progress& progress) { tensor.writeTo(output, progress); });
}

void Blueprint::addProduced(std::uint64_t size, Size certainty, Producer producer) {
    addBytes({});
    m_pieces.back().then = std::move(producer);
    m_size += size;
    m_exact = m_exact && certainty == Size::Exact;
}

void Blueprint::append(const Blueprint& other) {
    m_pieces.insert(m_pieces.end(), other.m_pieces.begin(), other.m_pieces.end());
    m_size += other.m_size;
    m_exact = m_exact && other.m_exact;
}

void Blueprint::writeTo(Output& output, Progress& progress) const {
    for (const Piece& piece : m_pieces) {
        output.write(piece.literal);
        progress.advance(piece.literal.size());
        if (piece.then)
            piece.then(output, progress);
    }
}

}  // namespace ember
