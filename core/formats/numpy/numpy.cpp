#include "core/formats/numpy/numpy.h"

#include "core/base/mapped_file.h"
#include "core/base/text.h"
#include "core/formats/common/errors.h"
#include "core/formats/common/flat_models.h"
#include "core/formats/numpy/npy.h"
#include "core/formats/zip/zip_reader.h"
#include "core/formats/zip/zip_records.h"
#include "core/formats/zip/zip_writer.h"
#include "core/model/tree.h"

#include <fmt/core.h>

namespace ember {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view arraySuffix = ".npy";

std::vector<Loss> wideningOf(const Children& tensors) {
    std::vector<std::string> widened;
    for (const Child& entry : tensors) {
        if (numpy::isWidened(*entry.node->tensor))
            widened.push_back(entry.name);
    }
    if (widened.empty())
        return {};
    return {{Loss::Severity::Note,
             "NumPy has no bf16 or 8-bit floats, so these are widened to f32, exactly: " + listSome(widened) + "."}};
}

class NpyFormat final : public Format {
public:
    FormatInfo info() const override {
        return {.id = "npy", .title = "NumPy array", .extensions = {"npy"}, .canWrite = true};
    }

    Confidence probe(ByteSpan head) const override { return numpy::isNpy(head) ? Confidence::Certain : Confidence::No; }

    Model read(const ReadRequest& request, Progress& /*progress*/) const override {
        return modelOfOneTensor({}, numpy::readNpy(request.bytes));
    }

    WritePlan plan(const Model& model, const fs::path& target, const ExportOptions& /*options*/,
                   Progress& /*progress*/) const override {
        const Child only = onlyTensorOf(model, "a .npy file");
        return {{{target, numpy::layOutNpy(*only.node->tensor)}}, wideningOf({only})};
    }
};

class NpzFormat final : public Format {
public:
    FormatInfo info() const override {
        return {.id = "npz", .title = "NumPy archive", .extensions = {"npz"}, .canWrite = true};
    }

    Confidence probe(ByteSpan head) const override {
        if (firstZipEntryName(head).ends_with(arraySuffix))
            return Confidence::Certain;
        const bool isEmptyArchive = asText(head).starts_with(zip::directoryEnd);
        return isEmptyArchive ? Confidence::Possible : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        const std::vector<ZipEntry> entries = listZip(request.bytes);
        const std::vector<Bytes> contents = readZipEntries(request.bytes, entries, progress);
        const SparseAccess sparse(request.bytes.span());
        Children leaves;
        for (std::size_t index = 0; index < entries.size(); ++index) {
            const std::string& name = entries[index].name;
            if (!name.ends_with(arraySuffix)) {
                leaves.push_back({name, scalarNode(contents[index])});
                continue;
            }
            Tensor array =
                atPlace(fmt::format("counted within '{}'", name), [&] { return numpy::readNpy(contents[index]); });
            leaves.push_back({name.substr(0, name.size() - arraySuffix.size()), paramNode(std::move(array))});
        }
        Model model{.tree = treeFromDottedNames(std::move(leaves))};
        guessModelLayout(model);
        return model;
    }

    WritePlan plan(const Model& model, const fs::path& target, const ExportOptions& /*options*/,
                   Progress& /*progress*/) const override {
        const Children tensors = namedTensors(model);
        std::vector<ZipMember> members;
        members.reserve(tensors.size());
        for (const Child& entry : tensors) {
            // Whoever unzips the archive would otherwise be led out of their folder.
            if (entry.name.starts_with('/') || ("/" + entry.name).find("/../") != std::string::npos ||
                entry.name.find('\0') != std::string::npos)
                fail(ErrorCode::InvalidArgument, fmt::format("'{}' is not a safe name in a zip archive", entry.name),
                     "Rename that tensor.");
            members.push_back({entry.name + std::string(arraySuffix), numpy::layOutNpy(*entry.node->tensor)});
        }
        return {{{target, layOutZip(members)}}, wideningOf(tensors)};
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
