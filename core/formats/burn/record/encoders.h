#pragma once

#include "core/formats/burn/record/envelope.h"
#include "core/formats/file_layout.h"

namespace ember::burn {

/// Writes the values of one self-describing format into a layout.
class Encoder {
public:
    virtual ~Encoder() = default;

    virtual void null() = 0;
    virtual void scalar(const Scalar& value) = 0;
    /// What serde writes for a unit struct, such as PhantomData.
    virtual void marker() = 0;
    virtual void beginMap(std::size_t count) = 0;
    virtual void key(std::string_view name) = 0;
    virtual void endMap() {}
    virtual void beginArray(std::size_t count) = 0;
    virtual void element() {}
    virtual void endArray() {}
    virtual void byteString(const FileLayout& bytes) = 0;
    virtual void valueList(const Tensor& tensor) = 0;

    /// Writes a whole tree. Its parameters must have ids; a Tuple with no members is a marker.
    void tree(const Node& node, const Dialect& dialect);
    FileLayout& output() { return m_output; }

private:
    void tensor(const Tensor& tensor, const Dialect& dialect);

    FileLayout m_output;
};

std::unique_ptr<Encoder> messagePackEncoder();
std::unique_ptr<Encoder> jsonEncoder(bool pretty);
/// For burnpack's index, which holds no tensor data.
std::unique_ptr<Encoder> cborEncoder();

/// Adds a piece that turns each chunk of `numbers` into text or bytes. The piece's size is a guess.
void addEncodedChunks(FileLayout& layout, const Tensor& numbers, std::uint64_t bytesPerElement,
                      std::function<void(ByteSpan chunk, bool isFirst, std::string& encoded)> encode);
/// The element at `element` as a bool, an i64, a u64, an f32 or an f64.
Scalar scalarAt(DType dtype, const std::byte* element);

}  // namespace ember::burn
