#include "core/formats/torch_pickle/archive.h"

#include "core/base/error_place.h"
#include "core/base/limits.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::pytorch {
namespace {

std::vector<Record> recordsOf(const Bytes& file, const std::vector<ZipEntry>& entries, Progress& progress,
                              const std::string& name = {}) {
    const std::vector<Bytes> contents = readZipEntries(file, entries, progress, name);
    std::vector<Record> records;
    records.reserve(entries.size());
    for (std::size_t index = 0; index < entries.size(); ++index)
        records.push_back({entries[index], contents[index]});
    return records;
}

std::vector<Record> verifiedRecords(const Bytes& file, const std::vector<ZipEntry>& entries, const Limit& limit,
                                    Progress& progress) {
    std::uint64_t size = 0;
    for (const ZipEntry& entry : entries) {
        limit.check(entry.size);
        limit.check(size += entry.size);
    }
    std::vector<Record> records = recordsOf(file, entries, progress);
    verifyRecords(records, progress);
    return records;
}

}  // namespace

void verifyRecords(std::span<const Record> records, Progress& progress) {
    for (const Record& record : records) {
        progress.checkCancelled();
        record.content.verifyUnchanged();
    }
}

Archive::Archive(const Bytes& file, Progress& progress, const std::string& name) : m_file(file), m_progress(progress) {
    std::vector<ZipEntry> entries = listZip(file);
    const auto main = std::ranges::find_if(entries, [](const ZipEntry& entry) {
        return entry.name.ends_with("/data.pkl") && std::ranges::count(entry.name, '/') == 1;
    });
    if (main == entries.end())
        fail(ErrorCode::NotAModel, "this zip archive is not from torch.save: it has no data.pkl in its top folder",
             "Unpack it and open the model inside.");
    m_folder = main->name.substr(0, main->name.find('/') + 1);
    const bool hasCode = std::ranges::count(entries, m_folder + "constants.pkl", &ZipEntry::name) > 0;
    const auto isCode = [&](const ZipEntry& entry) { return hasCode && entry.name.starts_with(m_folder + "code/"); };
    std::ranges::copy_if(entries, std::back_inserter(m_code), isCode);
    std::erase_if(entries, isCode);
    m_all = recordsOf(file, entries, progress, name);

    // Nothing reads the small records later, so this is the time to find damage in them.
    std::uint64_t allowance = 16 << 20;
    for (const auto& [entry, content] : m_all) {
        if (!entry.name.starts_with(m_folder))
            continue;
        const std::string record = entry.name.substr(m_folder.size());
        m_records[record] = content;
        if (!record.starts_with("data/") && !record.starts_with("constants/") && content.size() <= allowance) {
            allowance -= content.size();
            content.verifyUnchanged();
        }
    }
}

std::optional<std::uint64_t> Archive::numberIn(const std::string& record) const {
    const std::string_view text = has(record) ? m_records.at(record).text().substr(0, 20) : "";
    return parseIndex(text.substr(0, text.find('\n')));
}

std::uint64_t Archive::version() const {
    return numberIn(has(".data/version") ? ".data/version" : "version").value_or(1);
}

const Bytes& Archive::pickleNamed(const std::string& name) const {
    const Bytes& bytes = m_records.at(name + ".pkl");
    bytes.verifyUnchanged();
    return bytes;
}

const pickle::Object& Archive::load(const std::string& name, pickle::Unpickler& unpickler) const {
    ByteReader reader(pickleNamed(name));
    return *atPlace(fmt::format("counted within {}.pkl", name), [&] { return &unpickler.load(reader); });
}

Storages Archive::storages(const std::string& name) const {
    Storages storages{.bigEndian = has("byteorder") && m_records.at("byteorder").text() == "big"};
    for (const auto& [record, bytes] : m_records) {
        if (record.starts_with(name + "/"))
            storages.byKey[record.substr(name.size() + 1)] = bytes;
    }
    return storages;
}

Model Archive::read(const std::string& name) const {
    TensorRebuilder rebuilder = tensors(name);
    pickle::Unpickler unpickler(m_progress);
    return modelFromObject(load(name, unpickler), rebuilder, m_progress);
}

std::map<std::string, Bytes> Archive::code() const {
    std::vector<ZipEntry> sources = m_code;
    std::erase_if(sources, [](const ZipEntry& entry) { return !entry.name.ends_with(".py"); });
    std::map<std::string, Bytes> files;
    for (const Record& record : verifiedRecords(m_file, sources, {"bytes of TorchScript code", 32 << 20}, m_progress))
        files[record.entry.name.substr(m_folder.size())] = record.content;
    return files;
}

std::vector<Record> Archive::codeRecords() const {
    return verifiedRecords(m_file, m_code, {"bytes of TorchScript code and its debug records", 256 << 20}, m_progress);
}

}  // namespace ember::pytorch
