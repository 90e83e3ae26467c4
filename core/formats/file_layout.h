#pragma once

#include "core/tensor/tensor.h"

#include <functional>

namespace ember {

/// A file that is laid out and not yet written. Its size is known at once, and writing it streams the tensors.
class FileLayout {
public:
    /// Writes a piece, and advances the progress by about the size that was stated for it.
    using Producer = std::function<void(Output&, Progress&)>;
    enum class Size { Exact, Estimated };

    /// A file of just these bytes.
    static FileLayout of(const Bytes& bytes);

    void addBytes(ByteSpan bytes);
    void addText(std::string_view text) { addBytes(asBytes(text)); }
    template <typename T>
    void addLittle(T value) {
        addBytes(std::as_bytes(std::span(&value, 1)));
    }
    /// Pads with zeros to a multiple of `alignment`.
    void alignTo(std::uint64_t alignment);
    /// Bytes of any length, which are not copied until the file is written.
    void addShared(const Bytes& bytes);
    /// The tensor's elements, row-major and little-endian.
    void addTensor(const Tensor& tensor);
    void addProduced(std::uint64_t size, Size certainty, Producer producer);
    void append(const FileLayout& other);

    std::uint64_t size() const { return m_size; }
    bool isSizeExact() const { return m_exact; }
    void writeTo(Output& output, Progress& progress) const;

private:
    struct Piece {
        std::string literal;
        Producer then;
    };

    std::vector<Piece> m_pieces;
    std::uint64_t m_size = 0;
    bool m_exact = true;
};

}  // namespace ember
