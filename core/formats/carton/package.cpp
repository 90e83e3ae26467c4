#include "core/formats/carton/package.h"

#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/formats/carton/toml_fields.h"
#include "core/formats/registry.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::carton {
namespace {

/// The index of tensors, parsed. A failure names its file.
class Index {
public:
    explicit Index(const Package& package) : m_package(package) {
        if (!package.files.contains(indexPath))
            return;
        m_root =
            orThrow(attempt([&] { return parseToml(decodeText(package.contentOf(indexPath)).text()); }, indexPath));
        orThrow(attempt(
            [this] {
                for (const toml::node* node : elementsOf(m_root, "tensor")) {
                    const toml::table& entry = tableOf(*node, "tensor");
                    if (!m_entries.emplace(stringOf(required(entry, "name"), "name"), &entry).second)
                        refuseAt(entry, "a tensor has the name of an earlier one");
                }
            },
            indexPath));
    }

    const std::map<std::string, const toml::table*, std::less<>>& entries() const { return m_entries; }

    Datum datumOf(std::string_view reference) const {
        if (reference.starts_with(miscPrefix))
            return {.media = m_package.contentOf(reference.substr(1))};
        return named(reference.substr(tensorPrefix.size()), true);
    }

private:
    Datum named(std::string_view name, bool mayNest) const {
        const auto found = m_entries.find(name);
        if (found == m_entries.end())
            fail(ErrorCode::NotFound, fmt::format("{} has no tensor '{}'", indexPath, name));
        return orThrow(attempt([&] { return read(*found->second, mayNest); }, indexPath));
    }

    Datum read(const toml::table& entry, bool mayNest) const {
        Datum datum{stringOf(required(entry, "dtype"), "dtype")};
        if (datum.dtype == "nested") {
            if (!mayNest)
                refuseAt(entry, "a nested tensor lies inside another");
            for (const std::string& name : stringsOf(entry, "inner"))
                datum.inner.push_back(named(name, false));
            return datum;
        }
        required(entry, "shape");
        for (const toml::node* axis : elementsOf(entry, "shape"))
            datum.shape.push_back(countOf(*axis, "shape"));
        const std::string path = "tensor_data/" + stringOf(required(entry, "file"), "file");
        const Bytes& bytes = m_package.contentOf(path);
        if (const std::optional<DType> dtype = dtypeOf(datum.dtype)) {
            if (bytes.size() != elementCount(datum.shape) * sizeOf(*dtype))
                refuseAt(entry, fmt::format("{} has {}, which is not the size of {}", path,
                                            counted(bytes.size(), "byte"), datum.summary()));
            datum.tensor.emplace(*dtype, datum.shape, bytes);
        } else if (datum.dtype == "string") {
            datum.strings =
                orThrow(attempt([&] { return stringsOf(parseToml(decodeText(bytes).text()), "data"); }, path));
            if (datum.strings.size() != elementCount(datum.shape))
                refuseAt(entry, fmt::format("{} has {}, which is not the size of {}", path,
                                            counted(datum.strings.size(), "string"), datum.summary()));
        } else {
            refuseAt(entry, fmt::format("Carton has no dtype '{}'", datum.dtype));
        }
        return datum;
    }

    const Package& m_package;
    toml::table m_root;
    std::map<std::string, const toml::table*, std::less<>> m_entries;
};

/// What the package holds in model/ and its model does not.
std::optional<Diagnostic> weightsLeftIn(const Package& package) {
    constexpr auto remedy = "Unpack the package, and convert its files one by one.";
    if (!package.inner)
        return Doubt{"The package's model is not read: " + package.whyNoModel + ".", remedy};
    const std::vector<std::string>& parts = package.inner->origin.companions;
    std::vector<std::string> others;
    for (const auto& [path, file] : package.files) {
        const bool isOther = path.starts_with("model/") && path != package.modelPath && file.symlink.empty() &&
                             std::ranges::count(parts, path) == 0;
        const Format* format = !isOther       ? nullptr
                               : file.content ? detectFormat(headOf(file.content->span()), path)
                                              : formatForName(path);
        if (format != nullptr && !knownExtension(path).empty() && !path.ends_with(".json") && !path.ends_with(".toml"))
            others.push_back(path);
    }
    if (others.empty() || package.manifest.runner == "onnx" || package.manifest.runner == "torchscript")
        return std::nullopt;
    return Doubt{fmt::format("Only {} is read, and not {}.", package.modelPath, listSome(others)), remedy};
}

std::string declaredNameOf(const std::vector<TensorSpec>& specs, const std::string& value) {
    const auto spec = std::ranges::find(specs, value, &TensorSpec::internalName);
    return spec != specs.end() ? spec->name : value;
}

}  // namespace

std::string Datum::summary() const {
    if (dtype.empty())
        return "a file of " + formatBytes(media.size());
    return dtype == "nested" ? "a nest of " + counted(inner.size(), "tensor") : dtype + " " + formatShape(shape);
}

std::string Datum::glimpse() const {
    constexpr std::uint64_t mostShown = 10;
    const std::uint64_t count = tensor ? tensor->elementCount() : strings.size();
    std::vector<double> values(tensor ? std::min(count, mostShown) : 0);
    if (Scratch scratch; tensor)
        tensor->readValues(0, values, scratch);
    std::vector<std::string> shown;
    shown.reserve(mostShown);
    for (std::size_t index = 0; index < std::min(count, mostShown); ++index)
        shown.push_back(!tensor                         ? tomlString(shortened(strings[index]))
                        : tensor->kind() == Kind::Float ? formatNumber(values[index])
                                                        : tensor->elementText(index));
    return join(shown, ", ") + (count > mostShown ? ", …" : "");
}

Datum Package::resolve(std::string_view reference) const {
    return Index(*this).datumOf(reference);
}

Data Package::resolve(const References& references) const {
    const Index index(*this);
    Data data;
    for (const auto& [name, reference] : references)
        data.emplace_back(name, index.datumOf(reference));
    return data;
}

std::string Package::inputNameFor(const std::string& value) const {
    return declaredNameOf(manifest.inputs, value);
}

std::string Package::outputNameFor(const std::string& value) const {
    // A graph has one value of each name, so TorchScript's output "x" is "x_1" where there is an input "x".
    const std::string stem = value.ends_with("_1") ? value.substr(0, value.size() - 2) : std::string();
    const bool wasRenamed = manifest.runner == "torchscript" && inner && inner->graph &&
                            std::ranges::count(inner->graph->inputs, stem, &Value::name) > 0 &&
                            std::ranges::any_of(inner->warnings, [&](const std::string& warning) {
                                return warning.find("'" + value + "'") != std::string::npos;
                            });
    return wasRenamed ? stem : declaredNameOf(manifest.outputs, value);
}

std::vector<std::string> Package::labels() const {
    constexpr std::uint64_t mostBytes = 4 << 20;
    const auto file = files.find("misc/labels.txt");
    const Bytes content = file != files.end() ? file->second.content.value_or(Bytes()) : Bytes();
    const Bytes text =
        content.size() <= mostBytes ? attempt([&] { return decodeText(content); }).value_or(Bytes()) : Bytes();
    return linesOf(text.text());
}

std::vector<std::string> Package::tensorNames() const {
    const Index index(*this);
    std::vector<std::string> names;
    for (const auto& [name, entry] : index.entries())
        names.push_back(name);
    return names;
}

const Bytes& Package::contentOf(std::string_view path) const {
    const auto found = files.find(path);
    if (found == files.end())
        fail(ErrorCode::NotFound, fmt::format("the package has no file '{}'", path));
    if (!found->second.content)
        fail(ErrorCode::NotFound, fmt::format("'{}' cannot be read, as {}", path, found->second.fault));
    return *found->second.content;
}

void Package::setFile(const std::string& path, Bytes content) {
    files[path] = {std::move(content)};
    modelHash.clear();
}

void Package::setManifest(Manifest changed) {
    manifest = std::move(changed);
    setFile(manifestPath, Bytes::copyOf(asBytes(manifest.text)));
}

std::string Package::addTensor(const Tensor& tensor, Progress& progress) {
    if (cartonNameOf(tensor.dtype()).empty())
        fail(ErrorCode::Unsupported, fmt::format("Carton has no dtype for {} tensors", nameOf(tensor.dtype())),
             "Give the graph inputs and outputs of f32, f64 or an integer type.");
    const std::vector<std::string> taken = tensorNames();
    std::string name;
    for (std::size_t number = taken.size();
         name.empty() || std::ranges::count(taken, name) > 0 || files.contains("tensor_data/" + name + ".bin");
         ++number)
        name = fmt::format("tensor_{}", number);
    setFile("tensor_data/" + name + ".bin", tensor.contiguous(progress));

    // Carton's own reader needs `inner` on every entry.
    const std::string before(taken.empty() ? "" : decodeText(contentOf(indexPath)).text());
    const std::string index = fmt::format(
        "{}{}[[tensor]]\nname = \"{}\"\ndtype = \"{}\"\nshape = {}\nfile = \"{}.bin\"\ninner = []\n", before,
        before.empty() ? "" : "\n", name, cartonNameOf(tensor.dtype()), formatIndex(tensor.shape()), name);
    setFile(indexPath, Bytes::copyOf(asBytes(index)));
    tensorNames();  // fails where the index was an inline array, which cannot be added to
    return std::string(tensorPrefix) + name;
}

const Package* packageOf(const Model& model) {
    return dynamic_cast<const Package*>(model.details.get());
}

Model unpackaged(Model model) {
    if (const Package* package = packageOf(model)) {
        const Snapshot inner = package->inner;
        model.origin.format = inner ? inner->origin.format : std::string();
        if (std::optional<Diagnostic> doubt = weightsLeftIn(*package))
            model.omissions.push_back(std::move(*doubt));
        model.details = inner ? inner->details : nullptr;
    }
    return model;
}

bool isModelEdited(const Model& model, const Package& package) {
    if (!package.inner)
        return !model.tree->children.empty();
    return model.tree != package.inner->tree || model.graph != package.inner->graph ||
           !std::ranges::equal(model.metadata, package.inner->metadata, {}, &Child::node, &Child::node);
}

bool isPackagePath(std::string_view path) {
    return !path.empty() && path.find_first_of(std::string_view("\0\n\\", 3)) == std::string_view::npos &&
           std::ranges::none_of(split(path, '/'),
                                [](std::string_view name) { return name.empty() || name == "." || name == ".."; });
}

}  // namespace ember::carton
