#pragma once

#include "core/formats/format.h"
#include "core/formats/onnx/source.h"
#include "core/formats/onnx/wire.h"
#include "core/model/graph.h"

#include <filesystem>

namespace ember::onnx {

/// Reads the tensors of one model, maps the data files that they name, and notes in `source` how each was stored.
class TensorReader {
public:
    TensorReader(const ReadRequest& request, Source& source)
        : m_model(request.path), m_assets(request.assets), m_source(source) {}

    Initializer read(Fields tensor);
    /// Gives the dense form.
    Initializer readSparse(Fields sparse);
    /// Adds the data files and their size, and says what is missing or was left out.
    void report(Model& model) const;

private:
    struct Header;
    struct DataFile {
        std::optional<Bytes> bytes;
        std::uint64_t tensors = 0;
        std::vector<std::pair<std::uint64_t, std::uint64_t>> used;  ///< Where each tensor begins and ends.
    };

    static Header readHeader(Fields& tensor);
    Tensor external(const Header& header, StoredTensor& stored);
    Initializer remember(std::string name, StoredTensor stored);

    std::filesystem::path m_model;
    const Assets& m_assets;
    Source& m_source;
    std::map<std::string, DataFile> m_files;
    std::vector<std::string> m_storedTwice;
};

}  // namespace ember::onnx
