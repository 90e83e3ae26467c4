#include "core/formats/file_layout.h"

#include "core/base/output.h"
#include "core/base/progress.h"

namespace ember {

FileLayout FileLayout::of(const Bytes& bytes) {
    FileLayout content;
    content.addShared(bytes);
    return content;
}

void FileLayout::addBytes(ByteSpan bytes) {
    if (m_pieces.empty() || m_pieces.back().then)
        m_pieces.emplace_back();
    m_pieces.back().literal += asText(bytes);
    m_size += bytes.size();
}

void FileLayout::alignTo(std::uint64_t alignment) {
    addText(std::string((alignment - m_size % alignment) % alignment, '\0'));
}

void FileLayout::addShared(const Bytes& bytes) {
    addTensor(Tensor(DType::U8, {bytes.size()}, bytes));
}

void FileLayout::addTensor(const Tensor& tensor) {
    addProduced(tensor.byteSize(), Size::Exact,
                [tensor](Output& output, Progress& progress) { tensor.writeTo(output, progress); });
}

void FileLayout::addProduced(std::uint64_t size, Size certainty, Producer producer) {
    addBytes({});
    m_pieces.back().then = std::move(producer);
    m_size += size;
    m_exact = m_exact && certainty == Size::Exact;
}

void FileLayout::append(const FileLayout& other) {
    m_pieces.insert(m_pieces.end(), other.m_pieces.begin(), other.m_pieces.end());
    m_size += other.m_size;
    m_exact = m_exact && other.m_exact;
}

void FileLayout::writeTo(Output& output, Progress& progress) const {
    for (const Piece& piece : m_pieces) {
        output.write(piece.literal);
        progress.advance(piece.literal.size());
        if (piece.then)
            piece.then(output, progress);
    }
}

}  // namespace ember
