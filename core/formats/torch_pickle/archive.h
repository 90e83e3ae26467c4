#pragma once

#include "core/formats/torch_pickle/rebuild.h"
#include "core/formats/zip/zip_reader.h"
#include "core/model/model.h"

namespace ember::pytorch {

/// The entries of a PyTorch archive, named without the folder that they all lie in.
class Archive {
public:
    Archive(const Bytes& file, Progress& progress);

    bool has(const std::string& record) const { return m_records.contains(record); }
    bool isTorchScript() const { return has("constants.pkl"); }
    /// Of the file format; 1 where none is stated.
    std::uint64_t version() const;

    /// The root object of the pickle `name`.pkl.
    const pickle::Object& load(const std::string& name, pickle::Unpickler& unpickler) const;
    /// For the storages in the folder `name`.
    TensorRebuilder tensors(const std::string& name) const;
    Model read(const std::string& name) const;
    /// TorchScript's source files, such as "code/__torch__.py".
    std::map<std::string, Bytes> code() const;

private:
    Bytes m_file;
    Progress& m_progress;
    std::string m_folder;
    std::map<std::string, Bytes> m_records;
    std::vector<ZipEntry> m_code;
};

}  // namespace ember::pytorch
