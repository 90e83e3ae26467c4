#pragma once

#include "core/formats/burn/record/envelope.h"
#include "core/formats/burn/schema/schema.h"
#include "core/formats/file_layout.h"

namespace ember::burn {

// Bincode 2 in its standard configuration: integers are varints, and nothing has a name.

std::uint64_t readVarint(ByteReader& reader, std::string_view what = "a number");
/// The signed number that a varint stands for.
std::int64_t unzigzag(std::uint64_t value);
std::string readString(ByteReader& reader, std::string_view what = "a string");
/// Nothing unless the reader stands at five plausible strings. A file that ends among them is an error.
std::optional<Envelope> readEnvelope(ByteReader& reader);

void appendVarint(std::string& bytes, std::uint64_t value);
void addVarint(FileLayout& layout, std::uint64_t value);
void addString(FileLayout& layout, std::string_view text);

/// Reads values of known types, and tensors, as one release wrote them.
class BincodeDecoder {
public:
    BincodeDecoder(ByteReader& reader, Schema& schema, const Dialect& dialect, Progress& progress);

    NodePtr value(const Type& type, const std::string& path = {});
    /// A bare Tensor node. A value list does not say what it holds, so without `kind` that is guessed.
    NodePtr tensor(std::optional<Kind> kind);
    /// The field that was being read when a read failed.
    const std::string& lastPath() const { return m_lastPath; }

private:
    NodePtr byForm(const Type& type, const std::string& path);
    NodePtr sequence(const Type& type, const std::string& path);
    NodePtr typedTensor(const Type& type);
    Tensor valueList(DType dtype);
    Shape shape();
    bool flag();

    ByteReader& m_reader;
    const Type& m_dtypeType;
    Dialect m_dialect;
    Progress& m_progress;
    std::string m_lastPath;
    std::size_t m_depth = 0;
    std::size_t m_nodes = 0;
};

/// Writes trees that `conform` has shaped, and tensors.
class BincodeEncoder {
public:
    BincodeEncoder(FileLayout& output, Schema& schema, const Dialect& dialect)
        : m_output(output), m_dtypeType(schema.burnType("DType")), m_dialect(dialect) {}

    void value(const Node& node, const Type& type);
    void tensor(const Tensor& tensor);

private:
    void scalar(const Node& node, const std::string& type);

    FileLayout& m_output;
    const Type& m_dtypeType;
    Dialect m_dialect;
};

}  // namespace ember::burn
