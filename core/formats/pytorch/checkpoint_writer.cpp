#include "core/formats/pytorch/checkpoint.h"
#include "core/formats/pytorch/rewriter.h"
#include "core/formats/torch_pickle/pickle.h"
#include "core/formats/zip/zip_notes.h"
#include "core/formats/zip/zip_writer.h"
#include "core/model/layout.h"
#include "core/model/numbered_states.h"
#include "core/model/scaled_tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace ember::pytorch {
namespace {

using pickle::Object;

bool hasBurnLayout(const Model& model) {
    const std::string* stated = textOf(findChild(model.metadata, layoutKey));
    return (model.layout == Layout::Burn && !model.layoutGuessed) || (stated != nullptr && *stated == "burn");
}

/// A module's code does not fit weights that were ported to Burn, so those are written as a state dict.
const Checkpoint* checkpointToRewrite(const Model& model) {
    const auto* source = dynamic_cast<const Checkpoint*>(model.details.get());
    const bool isPortedModule =
        source != nullptr && model.layout == Layout::Burn && !source->hasBurnLayout &&
        std::ranges::count(source->provenance->containers, Container::Form::Module, &Container::form) > 0;
    return isPortedModule ? nullptr : source;
}

/// With codes and their scales as the separate entries that they were. Groups without any stay the same nodes.
NodePtr withScalesApart(const NodePtr& group) {
    Children children;
    for (const Child& child : group->children) {
        if (child.node->tensor)
            std::ranges::move(codesAndScalesOf(child), std::back_inserter(children));
        else
            children.push_back({child.name, withScalesApart(child.node)});
    }
    if (std::ranges::equal(children, group->children, {}, &Child::node, &Child::node))
        return group;
    Node copy = *group;
    copy.children = std::move(children);
    return makeNode(std::move(copy));
}

/// Adds a harm for each of the model's omissions whose message is not among `kept`.
void refuseOmissions(const Model& model, std::span<const std::string> kept, Diagnostics& losses) {
    if (model.origin.format.id != "pytorch")
        return;  // the export has done so
    std::ranges::copy_if(model.omissions, std::back_inserter(losses),
                         [&](const Diagnostic& omission) { return std::ranges::count(kept, omission.message) == 0; });
}

FileLayout oldContainerOf(const Checkpoint& source, const std::string& pickle, const StorageTable& storages,
                          bool isBurn, pickle::ObjectPool& pool, Progress& progress) {
    const unsigned protocol = source.provenance->file->protocol;
    // PyTorch reads this dict and uses none of it.
    Object* info = pool.dict(source.systemInfo->entries);
    std::erase_if(info->entries, [](const auto& entry) { return entry.first->text == "layout"; });
    if (isBurn)
        info->entries.emplace_back(pool.text("layout"), pool.text("burn"));
    Object* keys = pool.make({.type = Object::Type::List});
    while (keys->items.size() < storages.written().size())
        keys->items.push_back(pool.text(std::to_string(keys->items.size())));

    FileLayout file = FileLayout::of(source.preamble);
    file.addText(pickle::pickled(*info, protocol, progress));
    file.addText(pickle);
    file.addText(pickle::pickled(*keys, protocol, progress));
    for (const StorageTable::Storage& storage : storages.written()) {
        file.addLittle<std::uint64_t>(storage.bytes.size() / storage.elementSize);
        file.append(storage.bytes);
    }
    file.addShared(source.trailer);
    return file;
}

/// It has no `.format_version`, which would promise the very offsets that PyTorch's own zip writer gives.
FileLayout archiveOf(const Checkpoint* source, const std::string& pickle, const StorageTable& storages, bool isBurn) {
    const std::string folder = source != nullptr ? source->folder : "archive/";
    std::vector<ZipMember> members;
    const auto add = [&](const std::string& record) -> FileLayout& {
        return members.emplace_back(ZipMember{folder + record, {}}).content;
    };
    ZipOptions options{.comment = commentWithLayout(source != nullptr ? zipComment(source->file) : "",
                                                    isBurn ? std::optional(Layout::Burn) : std::nullopt)};
    add("data.pkl").addText(pickle);
    if (source != nullptr)
        members.back().content.addShared(source->trailer);
    if (source != nullptr && source->alignment > options.alignment && source->alignment <= INT16_MAX + 1) {
        options.alignment = source->alignment;
        add(".storage_alignment").addText(std::to_string(options.alignment));
    }
    add("byteorder").addText("little");
    for (std::size_t key = 0; key < storages.written().size(); ++key)
        add(fmt::format("data/{}", key)) = storages.written()[key].bytes;
    add("version").addText("3\n");
    for (const Record& record : source != nullptr ? source->foreignRecords : std::vector<Record>())
        members.emplace_back(ZipMember{record.entry.name, {}, record.entry.isCompressed()})
            .content.addShared(record.content);
    return layOutZip(members, options);
}

}  // namespace

FileLayout copyOf(const SavedFile& source) {
    FileLayout copy = FileLayout::of(source.file);
    copy.addProduced(0, FileLayout::Size::Exact, [records = source.records](Output& /*output*/, Progress& progress) {
        verifyRecords(records, progress);
    });
    return copy;
}

FileLayout layOutCheckpoint(const Model& model, Diagnostics& losses, Progress& progress) {
    const Checkpoint* source = checkpointToRewrite(model);
    const PickleFile* read = source != nullptr ? source->provenance->file.get() : nullptr;
    const bool isOld = source != nullptr && source->systemInfo != nullptr;
    const bool isBurn = hasBurnLayout(model);
    pickle::ObjectPool pool;
    StorageTable storages(pool, isOld);
    Rewriter rewriter(pool, storages, progress);
    Model stored = withStateNumbers(model);
    stored.tree = withScalesApart(stored.tree);
    const Object& root =
        source != nullptr ? rewriter.rewrite(stored, *source->provenance) : rewriter.stateDictOf(stored);
    if (source != nullptr && &root == read->root && isBurn == source->hasBurnLayout) {
        refuseOmissions(model, source->omitted, losses);
        return copyOf(*source);
    }

    refuseOmissions(model, source != nullptr ? source->carried : std::vector<std::string>(), losses);
    append(losses, rewriter.losses());
    if (read != nullptr && read->hasStateSetter)
        losses.push_back(harmThat("An object in this file is given its state by a function of its own, and would "
                                  "come back without that state.",
                                  "Make the change in PyTorch, or write the weights to safetensors."));
    const std::string pickle = pickle::pickled(
        root, read != nullptr ? read->protocol : 2, progress,
        [&](const Object& object) -> const Object& { return *storages.renumbered(rewriter.successorOf(object)); });
    return isOld ? oldContainerOf(*source, pickle, storages, isBurn, pool, progress)
                 : archiveOf(source, pickle, storages, isBurn);
}

}  // namespace ember::pytorch
