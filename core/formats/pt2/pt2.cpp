// Up to PyTorch 2.7 a .pt2 is a flat zip of the program's JSON and of what torch.save makes of its tensors. 2.8 moves
// those into folders, and later releases store each storage raw, with a JSON file that describes the tensors.
#include "core/formats/pt2/pt2.h"

#include "core/base/error_place.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/export_schema.h"
#include "core/formats/torchscript.h"
#include "core/formats/zip/zip_notes.h"
#include "core/model/flat_models.h"
#include "core/model/tree.h"
#include "core/tensor/stored_tensors.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

using exported::Json;

constexpr std::string_view flatProgram = "serialized_exported_program.json";
constexpr std::string_view compiledFolder = "data/aotinductor/";
constexpr auto exportAgain = "Export the model again.";

/// The entries of the zip, named without the folder that they all lie in. Each is handed out unread.
class Entries final : public FormatDetails {
public:
    Entries(const ReadRequest& request, Progress& progress) : m_file(request.bytes) {
        std::vector<ZipEntry> entries = listZip(m_file);
        std::string folder;
        for (const ZipEntry& entry : entries) {
            const std::size_t start = entry.name.find('/') + 1;
            if (std::string_view(entry.name).substr(start) == "archive_format")
                folder = entry.name.substr(0, start);
            m_hasNativeCode = m_hasNativeCode || entry.name.find(compiledFolder) != std::string::npos;
        }
        std::erase_if(entries,
                      [](const ZipEntry& entry) { return entry.name.find(compiledFolder) != std::string::npos; });
        const std::vector<Bytes> contents = readZipEntries(m_file, entries, progress, request.path.string());
        for (std::size_t index = 0; index < entries.size(); ++index) {
            const std::string& name = entries[index].name;
            m_records[name.substr(name.starts_with(folder) ? folder.size() : 0)] = {entries[index], contents[index]};
        }
    }

    void verify(Progress& progress) const override {
        for (const auto& [name, record] : m_records)
            pytorch::verifyRecords({&record, 1}, progress);
    }

    bool hasNativeCode() const { return m_hasNativeCode; }
    bool has(const std::string& name) const { return m_records.contains(name); }
    /// Those that nobody has taken yet.
    std::vector<std::string> namesIn(std::string_view folder) const {
        std::vector<std::string> names;
        for (const auto& [name, record] : m_records) {
            if (name.starts_with(folder) && !m_taken.contains(name))
                names.push_back(name);
        }
        return names;
    }

    const Bytes& take(const std::string& name) {
        if (!has(name))
            fail(ErrorCode::Corrupt, fmt::format("the archive has no entry '{}'", name), exportAgain);
        m_taken.insert(name);
        return m_records.at(name).content;
    }
    NodePtr takeJson(const std::string& name) {
        const Bytes& text = take(name);
        text.verifyUnchanged();
        return atPlace("counted within " + name, [&] { return exported::parseJson(text.text()); });
    }
    /// An inner archive has checksums of its own, so that a look at one part need not read it all.
    Bytes takeArchive(const std::string& name) {
        const Bytes& content = take(name);
        const ZipEntry& entry = m_records.at(name).entry;
        return entry.isCompressed() ? content : storedBytes(m_file, entry);
    }

private:
    Bytes m_file;
    std::map<std::string, pytorch::Record> m_records;
    std::set<std::string> m_taken;
    bool m_hasNativeCode = false;
};

std::uint64_t sizeFrom(const Json& size) {
    const std::int64_t number = size["as_int"].integer();
    if (number < 0)
        fail(ErrorCode::Corrupt, "a size, a stride or an offset is negative", exportAgain);
    return number;
}

Shape sizesFrom(const Json& list) {
    Shape sizes;
    for (const Json& size : list.items()) {
        limits::rank.check(sizes.size() + 1);
        sizes.push_back(sizeFrom(size));
    }
    return sizes;
}

class Reader {
public:
    Reader(const ReadRequest& request, Progress& progress)
        : m_request(request), m_progress(progress), m_entries(std::make_shared<Entries>(request, progress)) {}

    Model read() {
        const std::string entry = programEntry();
        const NodePtr root = m_entries->takeJson(entry);
        const Json program(*root, entry);
        if (entry == flatProgram) {
            for (const std::string stem : {"serialized_state_dict", "serialized_constants"})
                addPickled(fmt::format("{}.{}", stem, m_entries->has(stem + ".json") ? "json" : "pt"));
        } else {
            const std::string name = std::filesystem::path(entry).stem().string();
            addTensors("weights", name);
            addTensors("constants", name);
        }
        m_model.tree = treeFromDottedNames(inOrderOf(program["graph_module"]["signature"]));
        m_model.layout = Layout::PyTorch;
        const auto version = program.find("torch_version");
        m_model.origin.writer = version ? "PyTorch " + shortened(version->text()) : "PyTorch";
        accountForTheRest();
        m_model.details = m_entries;
        if (m_request.options.lowerScript)
            m_request.options.lowerScript(m_model, {.program = root.get()}, m_progress);
        return std::move(m_model);
    }

private:
    std::string programEntry() const {
        for (const std::string_view usual : {flatProgram, std::string_view("models/model.json")}) {
            if (m_entries->has(std::string(usual)))
                return std::string(usual);
        }
        for (const std::string& name : m_entries->namesIn("models/")) {
            if (name.ends_with(".json"))
                return name;
        }
        if (m_entries->hasNativeCode())
            fail(ErrorCode::Unsupported,
                 "this is an AOTInductor package: it holds the model as native code, which Emberscope never loads",
                 "Save the exported program with torch.export.save, before it is compiled.");
        fail(ErrorCode::NotAModel, "this archive holds no exported program", "Save one with torch.export.save.");
    }

    /// What torch.save wrote: a dict of tensors, or with a `name`, one tensor.
    void addPickled(const std::string& entry, const std::string& name = {}) {
        const Bytes file = m_entries->takeArchive(entry);
        if (file.empty())
            return;
        const Model saved =
            atPlace(entry, [&] { return pytorch::Archive(file, m_progress, m_request.path.string()).read("data"); });
        append(m_model.omissions, saved.omissions);
        const Children leaves = leavesOf(saved.tree);
        for (const auto& [path, leaf] : leaves) {
            const std::string full = name.empty() ? path : leaves.size() == 1 ? name : childPath(name, path);
            add(full, leaf->tensor ? paramNode(*leaf->tensor) : leaf);
        }
    }

    void addTensors(std::string_view kind, const std::string& program) {
        const std::string folder = fmt::format("data/{}/", kind);
        if (m_entries->has(folder + program + ".pt")) {
            addPickled(folder + program + ".pt");
            return;
        }
        const std::string entry = fmt::format("{}{}_{}_config.json", folder, program, kind);
        const NodePtr config = m_entries->takeJson(entry);
        for (const Json& payload : Json(*config, entry)["config"].items()) {
            m_progress.checkCancelled();
            const std::string name(payload.name());
            atPlace(fmt::format("tensor '{}'", name), [&] {
                const std::string storage = folder + payload["path_name"].text();
                if (!payload["use_pickle"].flag()) {
                    add(name, paramNode(rawTensor(storage, payload["tensor_meta"])));
                } else if (payload.find("tensor_meta") && m_pickles.insert(storage).second) {
                    addPickled(storage, name);
                } else {
                    m_entries->take(storage);
                    add(name, groupNode(NodeKind::Opaque, {}, "pickled object"));
                }
            });
        }
    }

    Tensor rawTensor(const std::string& storage, const Json& meta) {
        const Bytes& bytes = m_entries->take(storage);
        const std::string type = exported::typeNameOf(meta["dtype"]);
        const Shape shape = sizesFrom(meta["sizes"]);
        const Shape strides = sizesFrom(meta["strides"]);
        const std::uint64_t offset = sizeFrom(meta["storage_offset"]);
        const std::optional<DType> dtype = exported::dtypeOf(meta["dtype"]);
        if (!dtype)
            return undecodedTensor(type, "values of this type are not available", shape, bytes);
        if (bytes.empty() && std::ranges::count(shape, 0) == 0)
            return undecodedTensor(std::string(nameOf(*dtype)), "exported without values", shape, {});
        // Tied weights are one tensor.
        const std::string key =
            fmt::format("{} {} {} {} {}", type, offset, formatIndex(shape), formatIndex(strides), storage);
        if (const auto known = m_views.find(key); known != m_views.end())
            return known->second;
        const Shape flat{bytes.size() / sizeOf(*dtype)};
        const Bytes elements = bytes.slice(0, flat[0] * sizeOf(*dtype));
        const bool isBigEndian = m_entries->has("byteorder") && m_entries->take("byteorder").text() == "big";
        const Tensor whole = isBigEndian ? bigEndianTensor(*dtype, flat, elements) : Tensor(*dtype, flat, elements);
        return m_views[key] = strided(whole, shape, strides, offset);
    }

    void add(std::string name, NodePtr leaf) {
        limits::tensors.check(m_leaves.size() + 1);
        m_leaves.push_back({std::move(name), std::move(leaf)});
    }

    /// The leaves in the order in which the program takes them, and with the roles that it gives them.
    Children inOrderOf(const Json& signature) {
        std::map<std::string_view, std::pair<std::size_t, bool>> places;
        for (const Json& each : signature["input_specs"].items()) {
            const Json spec = each.choice();
            if (isOneOf(spec.name(), {"parameter", "buffer", "tensor_constant"}))
                places.try_emplace(spec[std::string(spec.name()) + "_name"].text(), places.size(),
                                   spec.name() == "parameter");
        }
        for (auto& [name, leaf] : m_leaves) {
            const auto place = places.find(name);
            if (place == places.end() || !leaf->tensor)
                continue;
            Node copy = *leaf;
            copy.role = place->second.second ? TensorRole::Weight
                                             : pytorch::roleOfBuffer(name.substr(name.rfind('.') + 1), copy);
            leaf = makeNode(std::move(copy));
        }
        std::ranges::stable_sort(m_leaves, {}, [&](const Child& leaf) {
            const auto place = places.find(leaf.name);
            return place != places.end() ? place->second.first : SIZE_MAX;
        });
        return std::move(m_leaves);
    }

    void accountForTheRest() {
        std::vector<std::string> extras;
        std::vector<std::string> unread;
        for (const std::string& name : m_entries->namesIn("")) {
            if (name.starts_with("extra/") || name.starts_with("extra_files/"))
                extras.push_back(name);
            else if (!name.starts_with("data/sample_inputs/") && !name.starts_with(".") &&
                     !isInWordList(name,
                                   "version archive_format archive_version byteorder serialized_example_inputs.pt"))
                unread.push_back(name);
        }
        if (!extras.empty())
            m_model.warnings.push_back(
                warningThat("The archive has extra files, which a conversion leaves out: " + listSome(extras) + "."));
        if (!unread.empty())
            m_model.omissions.push_back(
                harmThat("The archive has entries that the program does not use: " + listSome(unread) + ".",
                         "Save each program to a file of its own with torch.export.save."));
        if (m_entries->hasNativeCode())
            m_model.warnings.push_back(
                warningThat("The archive also holds native code from AOTInductor, which Emberscope never loads."));
        append(m_model.omissions, omissionsOfZip(m_request.bytes));
    }

    const ReadRequest& m_request;
    Progress& m_progress;
    std::shared_ptr<Entries> m_entries;
    Model m_model;
    Children m_leaves;
    std::map<std::string, Tensor> m_views;
    std::set<std::string> m_pickles;  ///< Each is read once, however many names a file gives it.
};

class Pt2Format final : public Format {
public:
    FormatInfo info() const override {
        return {.id = "pt2",
                .title = "PyTorch export",
                .extensions = {"pt2"},
                .holds = {.graph = true},
                .framework = Layout::PyTorch};
    }

    Confidence probe(ByteSpan head) const override {
        const std::string_view first = firstZipEntryName(head);
        const std::string_view inside = first.substr(first.find('/') + 1);
        const bool fits = first == flatProgram || first.starts_with(compiledFolder) ||
                          isOneOf(inside, {"archive_format", "models/model.json"}) ||
                          inside.starts_with("data/weights/") || inside.starts_with(compiledFolder) ||
                          (first == "version" && asText(head).find(flatProgram) != std::string_view::npos);
        return fits ? Confidence::Certain : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        return Reader(request, progress).read();
    }
};

}  // namespace

std::unique_ptr<const Format> pt2Format() {
    return std::make_unique<Pt2Format>();
}

}  // namespace ember
