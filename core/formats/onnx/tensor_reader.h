#pragma once

#include "core/formats/onnx/source.h"
#include "core/formats/onnx/wire.h"
#include "core/model/graph.h"

#include <filesystem>

namespace ember::onnx {

/// Reads the tensors of one model, maps the data files that they name, and notes in `source` how each was stored.
class TensorReader {
public:
    TensorReader(std::filesystem::path model, Source& source) : m_model(std::move(model)), m_source(source) {}

    Initializer read(Fields tensor);
    /// Gives the dense form.
    Initializer readSparse(Fields sparse);
    /// Adds the size of the data files, and a warning for those that are missing.
    void report(Model& model) const;

private:
    struct Header;
    struct DataFile {
        std::optional<Bytes> bytes;
        std::uint64_t tensors = 0;
    };

    static Header readHeader(Fields& tensor);
    Tensor external(const Header& header, StoredTensor& stored);
    Initializer remember(std::string name, StoredTensor stored);

    std::filesystem::path m_model;
    Source& m_source;
    std::map<std::string, DataFile> m_files;
};

}  // namespace ember::onnx
