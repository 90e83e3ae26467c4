#pragma once

#include "core/formats/torch_pickle/object_tree.h"
#include "core/formats/zip/zip_reader.h"

namespace ember::pytorch {

struct Record {
    ZipEntry entry;
    Bytes content;
};

/// Fails where one does not match its checksum.
void verifyRecords(std::span<const Record> records, Progress& progress);

/// The entries of a PyTorch archive, named without the folder that they all lie in.
class Archive {
public:
    /// `name` is the file that damage is blamed on when it is found later.
    Archive(const Bytes& file, Progress& progress, const std::string& name = {});

    const Bytes& file() const { return m_file; }
    /// With its slash.
    const std::string& folder() const { return m_folder; }
    /// All entries but TorchScript's code, under their full names.
    const std::vector<Record>& records() const { return m_all; }
    bool has(const std::string& record) const { return m_records.contains(record); }
    bool isTorchScript() const { return has("constants.pkl"); }
    /// Of the file format; 1 where none is stated.
    std::uint64_t version() const;
    /// The number that a record starts with.
    std::optional<std::uint64_t> numberIn(const std::string& record) const;

    /// The pickle `name`.pkl.
    const Bytes& pickleNamed(const std::string& name) const;
    /// Its root object.
    const pickle::Object& load(const std::string& name, pickle::Unpickler& unpickler) const;
    /// Those in the folder `name`.
    Storages storages(const std::string& name) const;
    TensorRebuilder tensors(const std::string& name) const { return TensorRebuilder(storages(name)); }
    Model read(const std::string& name) const;
    /// TorchScript's source files, such as "code/__torch__.py".
    std::map<std::string, Bytes> code() const;
    /// Those and their debug records, under their full names.
    std::vector<Record> codeRecords() const;

private:
    Bytes m_file;
    Progress& m_progress;
    std::string m_folder;
    std::vector<Record> m_all;
    std::map<std::string, Bytes> m_records;
    std::vector<ZipEntry> m_code;
};

}  // namespace ember::pytorch
