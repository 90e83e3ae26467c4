#include "core/formats/torch_pickle/archive.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/common/errors.h"
#include "core/formats/torch_pickle/object_tree.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::pytorch {

Archive::Archive(const Bytes& file, Progress& progress) : m_file(file), m_progress(progress) {
    std::vector<ZipEntry> entries = listZip(file);
    const auto main = std::ranges::find_if(entries, [](const ZipEntry& entry) {
        return entry.name.ends_with("/data.pkl") && std::ranges::count(entry.name, '/') == 1;
    });
    if (main == entries.end())
        fail(ErrorCode::NotAModel, "this zip archive is not from torch.save: it has no data.pkl in its top folder",
             "Unpack it and open the model inside. From a torch.export package, save the state dict.");
    m_folder = main->name.substr(0, main->name.find('/') + 1);
    const auto isCode = [this](const ZipEntry& entry) { return entry.name.starts_with(m_folder + "code/"); };
    std::ranges::copy_if(entries, std::back_inserter(m_code),
                         [&](const ZipEntry& entry) { return isCode(entry) && entry.name.ends_with(".py"); });
    std::erase_if(entries, [&](const ZipEntry& entry) { return !entry.name.starts_with(m_folder) || isCode(entry); });
    const std::vector<Bytes> contents = readZipEntries(file, entries, progress);
    for (std::size_t index = 0; index < entries.size(); ++index)
        m_records[entries[index].name.substr(m_folder.size())] = contents[index];
}

std::uint64_t Archive::version() const {
    const auto record = m_records.find(has(".data/version") ? ".data/version" : "version");
    const std::string_view text = record != m_records.end() ? record->second.text().substr(0, 20) : "";
    return parseIndex(text.substr(0, text.find('\n'))).value_or(1);
}

const pickle::Object& Archive::load(const std::string& name, pickle::Unpickler& unpickler) const {
    ByteReader reader(m_records.at(name + ".pkl"));
    return *atPlace(fmt::format("counted within {}.pkl", name), [&] { return &unpickler.load(reader); });
}

TensorRebuilder Archive::tensors(const std::string& name) const {
    std::map<std::string, Bytes> storages;
    for (const auto& [record, bytes] : m_records) {
        if (record.starts_with(name + "/"))
            storages[record.substr(name.size() + 1)] = bytes;
    }
    return {std::move(storages), has("byteorder") && m_records.at("byteorder").text() == "big"};
}

Model Archive::read(const std::string& name) const {
    TensorRebuilder rebuilder = tensors(name);
    pickle::Unpickler unpickler(m_progress);
    return modelFromObject(load(name, unpickler), rebuilder, m_progress);
}

std::map<std::string, Bytes> Archive::code() const {
    constexpr Limit codeBytes{"bytes of TorchScript code", 32 << 20};
    std::uint64_t size = 0;
    for (const ZipEntry& entry : m_code) {
        codeBytes.check(entry.size);
        codeBytes.check(size += entry.size);
    }
    const std::vector<Bytes> contents = readZipEntries(m_file, m_code, m_progress);
    std::map<std::string, Bytes> files;
    for (std::size_t index = 0; index < m_code.size(); ++index)
        files[m_code[index].name.substr(m_folder.size())] = contents[index];
    return files;
}

}  // namespace ember::pytorch
