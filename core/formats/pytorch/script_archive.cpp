
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/pytorch/checkpoint.h"
#include "core/formats/torch_pickle/object_tree.h"
#include "core/formats/torchscript.h"
#include "core/formats/zip/zip_notes.h"
#include "core/formats/zip/zip_writer.h"
#include "core/model/tree.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

namespace ember::pytorch {
namespace {

struct ScriptArchive : SavedFile {
    NodePtr tree;
    std::shared_ptr<const Graph> graph;
    bool isBigEndian = false;
};

/// The names in each class's line `__parameters__ = ["weight", "bias", ]`, by the full name of the class.
using Parameters = std::map<std::string, std::set<std::string, std::less<>>, std::less<>>;

Parameters parametersIn(const std::vector<Record>& code, std::size_t folderLength) {
    constexpr std::string_view start = "class ";
    Parameters classes;
    for (const auto& [entry, content] : code) {
        if (!entry.name.ends_with(".py"))
            continue;
        std::string module = entry.name.substr(0, entry.name.size() - 2).substr(folderLength + std::size("code"));
        std::ranges::replace(module, '/', '.');
        std::string_view name;
        for (const std::string_view line : split(content.text(), '\n')) {
            if (line.starts_with(start))
                name = line.substr(start.size(), line.find_first_of("(:") - start.size());
            if (!line.starts_with("  __parameters__ = "))
                continue;
            auto& names = classes[module + std::string(name)];
            const std::vector<std::string_view> parts = split(line, '"');
            for (std::size_t index = 1; index < parts.size(); index += 2)
                names.emplace(parts[index]);
        }
    }
    return classes;
}

NodePtr withRoles(const NodePtr& module, const pickle::Object& object, const Parameters& classes) {
    const auto parameters = classes.find(object.callee());
    if (parameters == classes.end() || object.state == nullptr)
        return module;
    std::unordered_map<std::string_view, const pickle::Object*> attributes;
    for (const auto& [key, value] : object.state->entries)
        attributes.emplace(key->text, value);
    Node copy = *module;
    for (Child& child : copy.children) {
        const auto attribute = attributes.find(child.name);
        if (attribute == attributes.end())
            continue;
        if (!child.node->tensor) {
            child.node = withRoles(child.node, *attribute->second, classes);
            continue;
        }
        Node leaf = *child.node;
        leaf.role = parameters->second.contains(child.name) ? TensorRole::Weight : roleOfBuffer(child.name, leaf);
        child.node = makeNode(std::move(leaf));
    }
    return makeNode(std::move(copy));
}

/// New values by the address of the storage that they replace; nothing where more than values has changed.
std::optional<std::map<const std::byte*, Tensor>> changedStorages(const Model& model, const ScriptArchive& source) {
    const Children before = leavesOf(source.tree);
    const Children after = leavesOf(model.tree);
    if (model.graph != source.graph || !std::ranges::equal(before, after, {}, &Child::name, &Child::name))
        return std::nullopt;
    std::map<const std::byte*, std::uint64_t> sizes;
    for (const Record& record : source.records) {
        if (!record.content.empty())
            sizes[record.content.data()] = record.content.size();
    }
    std::map<const std::byte*, Tensor> changed;
    std::vector<const std::byte*> kept;
    for (std::size_t index = 0; index < before.size(); ++index) {
        const std::optional<Tensor>& was = before[index].node->tensor;
        const std::optional<Tensor>& is = after[index].node->tensor;
        if (!was || !is) {
            if (before[index].node != after[index].node)
                return std::nullopt;
            continue;
        }
        if (was->dtype() != is->dtype() || was->shape() != is->shape() || was->encoding() != is->encoding())
            return std::nullopt;
        const Bytes stored = was->hasValues() ? was->source()->storage() : Bytes();
        if (was->source() == is->source() || was->elementCount() == 0) {
            kept.push_back(stored.data());
            continue;
        }
        // Elements that lie in order are read in place.
        Scratch scratch;
        const auto record = sizes.find(stored.data());
        if (source.isBigEndian || record == sizes.end() || record->second != was->byteSize() ||
            was->read(0, 1, scratch).data() != stored.data() ||
            changed.try_emplace(stored.data(), *is).first->second.source() != is->source())
            return std::nullopt;
    }
    const auto isOverwritten = [&](const std::byte* address) {
        const auto next = changed.upper_bound(address);
        return next != changed.begin() && address < std::prev(next)->first + std::prev(next)->second.byteSize();
    };
    return std::ranges::any_of(kept, isOverwritten) ? std::nullopt : std::optional(std::move(changed));
}

Model readModule(const Archive& archive, std::vector<Value> knownInputs, const ScriptLowering& lower,
                 Progress& progress) {
    pickle::Unpickler unpickler(progress);
    const pickle::Object& root = archive.load("data", unpickler);
    TensorRebuilder rebuilder = archive.tensors("data");
    Model model = modelFromObject(root, rebuilder, progress);
    model.origin.writer = "TorchScript";

    Children constants = tensorsOf(archive.read("constants").tree);
    for (Child& constant : constants)
        constant.name = "CONSTANTS.c" + constant.name;
    const bool isFrozen = !constants.empty() && !holdsTensors(*model.tree);
    if (isFrozen)
        model.tree = treeFromDottedNames(constants);
    const ScriptCode code{archive, unpickler, root, std::move(constants), isFrozen, std::move(knownInputs)};
    if (lower)
        lower(model, {.code = &code}, progress);
    return model;
}

}  // namespace

Model readScriptArchive(const Archive& archive, const ScriptLowering& lower, Progress& progress) {
    Model model = readModule(archive, {}, lower, progress);
    auto details = std::make_shared<ScriptArchive>();
    details->file = archive.file();
    details->records = archive.records();
    details->isBigEndian = archive.storages("data").bigEndian;
    const std::vector<Record> code = archive.codeRecords();
    details->records.insert(details->records.end(), code.begin(), code.end());
    std::ranges::stable_sort(details->records, {}, [](const Record& record) { return record.entry.headerOffset; });

    pickle::Unpickler unpickler(progress);
    model.tree = withRoles(model.tree, archive.load("data", unpickler), parametersIn(code, archive.folder().size()));
    append(model.omissions, omissionsOfZip(archive.file()));
    std::vector<std::string> extras;
    for (const Record& record : archive.records()) {
        if (record.entry.name.starts_with(archive.folder() + "extra/") && !record.content.empty())
            extras.push_back(record.entry.name.substr(archive.folder().size()));
    }
    if (!extras.empty())
        model.warnings.push_back(
            warningThat("The archive has extra files, which only TorchScript keeps: " + listSome(extras) + "."));
    details->tree = model.tree;
    details->graph = model.graph;
    model.details = std::move(details);
    return model;
}

std::optional<FileLayout> layOutScript(const Model& model, Diagnostics& losses) {
    const auto* source = dynamic_cast<const ScriptArchive*>(model.details.get());
    const auto changed =
        source != nullptr && model.layout == Layout::PyTorch ? changedStorages(model, *source) : std::nullopt;
    if (!changed)
        return std::nullopt;
    if (changed->empty())
        return copyOf(*source);
    // All entries are written again, so only what lay between them is lost.
    append(losses, omissionsOfZip(source->file));
    std::vector<ZipMember> members;
    for (const auto& [entry, content] : source->records) {
        FileLayout& bytes = members.emplace_back(ZipMember{entry.name, {}}).content;
        if (const auto values = changed->find(content.data()); values != changed->end() && !content.empty())
            bytes.addTensor(values->second);
        else
            bytes.addShared(content);
    }
    return layOutZip(members, {.comment = std::string(zipComment(source->file))});
}

}  // namespace ember::pytorch

namespace ember {

Model readTorchScript(const Bytes& file, std::vector<Value> knownInputs, const ScriptLowering& lower,
                      Progress& progress) {
    const pytorch::Archive archive(file, progress);
    if (!archive.isTorchScript())
        fail(ErrorCode::NotAModel, "this PyTorch archive is not TorchScript: it has no constants.pkl",
             "Trace the module, and write it with torch.jit.save.");
    return pytorch::readModule(archive, std::move(knownInputs), lower, progress);
}

}  // namespace ember
