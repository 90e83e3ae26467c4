#include "core/formats/registry.h"

#include "core/base/error_place.h"
#include "core/base/limits.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/text.h"
#include "core/formats/common/file_order.h"
#include "core/formats/numpy/pickled_arrays.h"
#include "core/formats/zip/zip_notes.h"
#include "core/formats/zip/zip_reader.h"
#include "core/formats/zip/zip_records.h"
#include "core/formats/zip/zip_writer.h"
#include "core/model/flat_models.h"
#include "core/model/layout.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ember {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view arraySuffix = ".npy";

/// On the node of an array, or of a member of an archive that is none.
struct Stored : FormatDetails {
    std::optional<numpy::Array> array;
    std::size_t index = 0;
    bool isCompressed = false;
    bool hasSuffix = true;
};

struct NpzDetails : FormatDetails {
    std::string comment;
    bool isCompressed = false;
    std::unordered_map<std::string, std::shared_ptr<const Stored>> members;
    std::vector<numpy::Unpickled> unpickled;
};

/// Of a .npy file to which several arrays were saved one after the other.
struct Sequence : FormatDetails {};

/// Of a .npy file whose only array is shown unpickled.
struct LonePickle : FormatDetails {
    numpy::Unpickled unpickled;
};

const Stored* storedOf(const Node& node) {
    return dynamic_cast<const Stored*>(node.details.get());
}

/// What was a guess in NumPy's own file stays one.
std::optional<Layout> layoutToRecord(const Model& model) {
    const bool isFromNumpy = model.origin.format.id == "npz" || model.origin.format.id == "npy";
    if (model.layoutGuessed && (isFromNumpy || !hasLayers(*model.tree)))
        return std::nullopt;
    return evidentLayout(model);
}

Model modelOf(Children leaves, std::optional<Layout> stated) {
    Model model{.tree = treeFromDottedNames(std::move(leaves))};
    if (stated)
        return withLayoutStated(std::move(model), *stated);
    guessModelLayout(model);
    return model;
}

/// An array that was not edited keeps its bytes, and one that was keeps its order and its endianness.
FileLayout layOutArray(const Tensor& tensor, const Stored* stored) {
    if (stored == nullptr || !stored->array)
        return numpy::layOutNpy(tensor);
    const numpy::Array& array = *stored->array;
    if (!tensor.hasValues() || tensor.source() != array.tensor.source() || tensor.shape() != array.tensor.shape())
        return numpy::layOutNpy(tensor, array.style);
    return FileLayout::of(array.file);
}

Diagnostic omissionAfter(std::string_view what) {
    return harmThat(fmt::format("There are bytes after {}, which NumPy does not read either.", what),
                    "Load and save the file in NumPy to be rid of them.");
}

Diagnostics wideningOf(const Children& tensors) {
    std::vector<std::string> widened;
    for (const Child& entry : tensors) {
        if (numpy::isWidened(*entry.node->tensor))
            widened.push_back(entry.name);
    }
    if (widened.empty())
        return {};
    return {noteThat("NumPy has no bf16 or 8-bit floats, so these are widened to f32, exactly: " + listSome(widened) +
                     ".")};
}

class NpyFormat final : public Format {
public:
    FormatInfo info() const override {
        return {.id = "npy", .title = "NumPy array", .extensions = {"npy"}, .canWrite = true};
    }

    Confidence probe(ByteSpan head) const override { return numpy::isNpy(head) ? Confidence::Certain : Confidence::No; }

    Model read(const ReadRequest& request, Progress& progress) const override {
        const SparseAccess sparse(request.bytes.span());
        Children leaves;
        Bytes rest = request.bytes;
        do {
            progress.checkCancelled();
            limits::tensors.check(leaves.size() + 1);
            auto stored = std::make_shared<Stored>();
            const auto read = [&] { return numpy::readNpy(rest); };
            const numpy::Array& array = stored->array.emplace(
                leaves.empty() ? read() : atPlace(fmt::format("counted within array {}", leaves.size() + 1), read));
            rest = rest.slice(array.file.size(), rest.size() - array.file.size());
            leaves.push_back({leaves.empty() ? "tensor" : fmt::format("tensor_{}", leaves.size()),
                              makeNode({.kind = NodeKind::Param, .tensor = array.tensor, .details = stored})});
        } while (numpy::isNpy(rest.span()));
        const bool isSequence = leaves.size() > 1;
        const NodePtr first = leaves.front().node;
        const NodePtr unpickled = isSequence ? nullptr : numpy::unpickledTreeOf(*storedOf(*first)->array, progress);
        Model model = modelOf(std::move(leaves), std::nullopt);
        if (unpickled) {
            auto details = std::make_shared<LonePickle>();
            details->unpickled = {"", unpickled, first};
            model = {.tree = unpickled, .details = details};
            guessModelLayout(model);
        }
        if (isSequence)
            model.details = std::make_shared<Sequence>();
        if (!rest.empty())
            model.omissions.push_back(omissionAfter("the array"));
        return model;
    }

    WritePlan plan(const Model& model, const fs::path& target, const ExportOptions& /*options*/,
                   Progress& /*progress*/) const override {
        if (const auto* lone = dynamic_cast<const LonePickle*>(model.details.get())) {
            Diagnostics edited;
            numpy::leavesToSave(model.tree, {&lone->unpickled, 1}, edited);
            if (edited.empty())
                return {{{target, FileLayout::of(storedOf(*lone->unpickled.array)->array->file)}}};
            if (target == model.origin.file)
                refuseHarm(edited);
        }
        const bool isSequence =
            dynamic_cast<const Sequence*>(model.details.get()) != nullptr && holdsTensors(*model.tree);
        const Children tensors = isSequence ? namedTensors(model) : Children{onlyTensorOf(model, "a .npy file")};
        FileLayout file;
        for (const Child& entry : tensors)
            file.append(layOutArray(*entry.node->tensor, storedOf(*entry.node)));
        return {{{target, std::move(file)}}, wideningOf(tensors)};
    }
};

numpy::Array readMember(const std::string& name, const Bytes& content) {
    const Result<numpy::Array> array = attempt(
        [&] { return atPlace(fmt::format("counted within '{}'", name), [&] { return numpy::readNpy(content); }); });
    if (!array)
        content.verifyUnchanged();  // damage explains a bad header better
    return orThrow(array);
}

/// Whoever unzips the archive would otherwise be led out of their folder.
void requireSafeName(const std::string& name) {
    if (name.starts_with('/') || ("/" + name).find("/../") != std::string::npos || name.find('\0') != std::string::npos)
        fail(ErrorCode::InvalidArgument, fmt::format("'{}' is not a safe name in a zip archive", name),
             "Rename that tensor.");
}

class NpzFormat final : public Format {
public:
    FormatInfo info() const override {
        return {.id = "npz",
                .title = "NumPy archive",
                .extensions = {"npz"},
                .canWrite = true,
                .holds = {.scalars = true, .eitherLayout = true, .foreignScalars = false}};
    }

    Confidence probe(ByteSpan head) const override {
        if (firstZipEntryName(head).ends_with(arraySuffix))
            return Confidence::Certain;
        const bool isEmptyArchive = asText(head).starts_with(zip::directoryEnd);
        const bool hasArrayLater = isZip(head) && asText(head).find(arraySuffix) != std::string_view::npos;
        return isEmptyArchive || hasArrayLater ? Confidence::Possible : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        const std::vector<ZipEntry> entries = listZip(request.bytes);
        const std::vector<Bytes> contents = readZipEntries(request.bytes, entries, progress, request.path.string());
        std::unordered_map<std::string_view, std::size_t> lastNamed;
        for (std::size_t index = 0; index < entries.size(); ++index)
            lastNamed[entries[index].name] = index;
        auto details = std::make_shared<NpzDetails>();
        details->comment = zipComment(request.bytes);
        Children leaves;
        std::vector<std::string> overlong;
        for (const SparseAccess sparse(request.bytes.span()); const ZipEntry& entry : entries) {
            const std::size_t index = &entry - entries.data();
            if (lastNamed[entry.name] != index)
                continue;
            auto stored = std::make_shared<Stored>();
            stored->index = index;
            stored->hasSuffix = entry.name.ends_with(arraySuffix);
            stored->isCompressed = entry.isCompressed();
            details->isCompressed = details->isCompressed || entry.isCompressed();
            Node node{.kind = NodeKind::Scalar, .details = stored};
            if (stored->hasSuffix || numpy::isNpy(contents[index].span())) {
                stored->array = readMember(entry.name, contents[index]);
                node.kind = NodeKind::Param;
                node.tensor = stored->array->tensor;
                if (stored->array->file.size() < entry.size)
                    overlong.push_back(entry.name);
            } else {
                node.scalar = contents[index];
            }
            const std::string name =
                entry.name.substr(0, entry.name.size() - (stored->hasSuffix ? arraySuffix.size() : 0));
            details->members[name] = stored;
            leaves.push_back({name, makeNode(std::move(node))});
            if (const NodePtr tree = stored->array ? numpy::unpickledTreeOf(*stored->array, progress) : nullptr)
                details->unpickled.push_back({name, tree, std::exchange(leaves.back().node, tree)});
        }
        Model model = modelOf(std::move(leaves), layoutInComment(details->comment));
        if (!entries.empty() && !holdsTensors(*model.tree) && details->unpickled.empty())
            fail(explainForeignFile(headOf(request.bytes.span())));
        model.omissions = omissionsOfZip(request.bytes);
        if (!overlong.empty())
            model.omissions.push_back(omissionAfter("the array in " + listSome(overlong)));
        model.details = std::move(details);
        return model;
    }

    WritePlan plan(const Model& model, const fs::path& target, const ExportOptions& /*options*/,
                   Progress& /*progress*/) const override {
        const NpzDetails fresh;
        const auto* read = dynamic_cast<const NpzDetails*>(model.details.get());
        const NpzDetails& details = read != nullptr ? *read : fresh;
        const Children tensors = namedTensors(model);
        Diagnostics losses = wideningOf(tensors);
        std::vector<std::pair<std::optional<std::size_t>, ZipMember>> placed;
        std::vector<std::string> dropped;
        for (const Child& leaf :
             model.tree->tensor ? tensors : numpy::leavesToSave(model.tree, details.unpickled, losses)) {
            const Node& node = *leaf.node;
            const auto namesake = details.members.find(leaf.name);
            const Stored* atName = namesake != details.members.end() ? namesake->second.get() : nullptr;
            const Stored* stored = storedOf(node) != nullptr ? storedOf(node) : atName;
            const Bytes* bytes = node.scalar && stored != nullptr ? std::get_if<Bytes>(&*node.scalar) : nullptr;
            ZipMember member{
                leaf.name, {}, stored != nullptr && read != nullptr ? stored->isCompressed : details.isCompressed};
            if (node.tensor) {
                member.name += stored == nullptr || stored->hasSuffix ? arraySuffix : "";
                member.content = layOutArray(*node.tensor, stored);
            } else if (bytes != nullptr) {
                member.content.addShared(*bytes);
            } else {
                if (node.scalar || node.kind == NodeKind::Opaque)
                    dropped.push_back(leaf.name.empty() ? formatValue(node) : leaf.name);
                continue;
            }
            requireSafeName(leaf.name);
            const Stored* place = atName != nullptr ? atName : stored;
            placed.emplace_back(place != nullptr && read != nullptr ? std::optional(place->index) : std::nullopt,
                                std::move(member));
        }
        // In an archive that was read as one, only an edit can have put them.
        if (!dropped.empty())
            losses.push_back({.severity = read != nullptr ? Severity::Error : Severity::Warning,
                              .message = fmt::format("Only tensors are kept, so this drops {}: {}.",
                                                     counted(dropped.size(), "other value"), listSome(dropped)),
                              .remedy = read != nullptr ? "Delete those values first." : ""});
        sortInFileOrder(placed, [](const auto& each) { return each.first; });
        std::vector<ZipMember> members;
        std::ranges::transform(placed, std::back_inserter(members), [](auto& each) { return std::move(each.second); });
        return {{{target, layOutZip(members, {.comment = commentWithLayout(details.comment, layoutToRecord(model))})}},
                std::move(losses)};
    }
};

}  // namespace

std::unique_ptr<const Format> npyFormat() {
    return std::make_unique<NpyFormat>();
}

std::unique_ptr<const Format> npzFormat() {
    return std::make_unique<NpzFormat>();
}

}  // namespace ember
