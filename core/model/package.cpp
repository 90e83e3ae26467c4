#include "core/model/package.h"

#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/base/transformed.h"
#include "core/model/manifest/toml_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember {
namespace {

/// The index of tensors, parsed. A failure names its file.
class Index {
public:
    explicit Index(const Package& package) : m_package(package) {
        if (!package.files.contains(indexPath))
            return;
        inFile(indexPath, [&] {
            m_root = parseToml(decodeText(package.contentOf(indexPath)).text());
            for (const toml::node* node : elementsOf(m_root, "tensor")) {
                const toml::table& entry = tableOf(*node, "tensor");
                if (!m_entries.emplace(stringOf(required(entry, "name"), "name"), &entry).second)
                    refuseAt(entry, "a tensor has the name of an earlier one");
            }
        });
    }

    const std::map<std::string, const toml::table*, std::less<>>& entries() const { return m_entries; }

    PackageDatum datumOf(std::string_view reference) const {
        if (reference.starts_with(miscPrefix))
            return {.media = m_package.contentOf(reference.substr(1))};
        return named(reference.substr(tensorPrefix.size()), true);
    }

private:
    PackageDatum named(std::string_view name, bool mayNest) const {
        const auto found = m_entries.find(name);
        if (found == m_entries.end())
            fail(ErrorCode::NotFound, fmt::format("{} has no tensor '{}'", indexPath, name));
        return inFile(indexPath, [&] { return read(*found->second, mayNest); });
    }

    PackageDatum read(const toml::table& entry, bool mayNest) const {
        PackageDatum datum{stringOf(required(entry, "dtype"), "dtype")};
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
        if (const std::optional<DType> dtype = manifestDType(datum.dtype)) {
            if (bytes.size() != elementCount(datum.shape) * sizeOf(*dtype))
                refuseAt(entry, fmt::format("{} has {}, which is not the size of {}", path,
                                            counted(bytes.size(), "byte"), datum.summary()));
            datum.tensor.emplace(*dtype, datum.shape, bytes);
        } else if (datum.dtype == "string") {
            datum.strings = inFile(path, [&] { return stringsOf(parseToml(decodeText(bytes).text()), "data"); });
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

/// Empty where Carton cannot state the value's type.
std::string specText(std::string_view table, const Value& value) {
    const std::optional<DType> dtype = dtypeOf(value.type.element);
    const std::string_view name = value.type.element == ElementType::String ? "string"
                                  : dtype                                   ? manifestNameOf(*dtype)
                                                                            : "";
    if (name.empty() || value.type.form != ValueType::Form::Tensor)
        return {};
    std::vector<std::string> axes =
        transformed(value.type.shape.value_or(std::vector<Dimension>()), [&](const Dimension& axis) {
            return axis.size ? std::to_string(*axis.size) : tomlString(axis.symbol.empty() ? "*" : axis.symbol);
        });
    return fmt::format("\n[[{}]]\nname = {}\ndtype = \"{}\"\nshape = {}\n", table, tomlString(value.name), name,
                       value.type.shape ? "[" + join(axes, ", ") + "]" : "\"*\"");
}

std::string specsText(const Graph& graph, Diagnostics& notes) {
    std::string text;
    for (const auto& [table, values] : {std::pair{"input", graph.requiredInputs()}, {"output", graph.outputs}}) {
        for (const Value& value : values) {
            const std::string spec = specText(table, value);
            if (spec.empty()) {
                notes.push_back(warningThat(
                    fmt::format("Carton has no type for '{}', which is {}, so no input or output is declared.",
                                value.name, formatType(value.type))));
                return {};
            }
            text += spec;
        }
    }
    return text;
}

std::string referencesText(const References& references) {
    std::vector<std::string> pairs;
    for (const auto& [name, reference] : references)
        pairs.push_back(tomlString(name) + " = " + tomlString(reference));
    return "{ " + join(pairs, ", ") + " }";
}

std::string declaredNameOf(const std::vector<TensorSpec>& specs, const std::string& value) {
    const auto spec = std::ranges::find(specs, value, &TensorSpec::internalName);
    return spec != specs.end() ? spec->name : value;
}

}  // namespace

std::string PackageDatum::summary() const {
    if (dtype.empty())
        return "a file of " + formatBytes(media.size());
    return dtype == "nested" ? "a nest of " + counted(inner.size(), "tensor") : dtype + " " + formatShape(shape);
}

std::string PackageDatum::glimpse() const {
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

PackageDatum Package::resolve(std::string_view reference) const {
    return Index(*this).datumOf(reference);
}

PackageData Package::resolve(const References& references) const {
    const Index index(*this);
    PackageData data;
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
                            std::ranges::any_of(inner->warnings, [&](const Diagnostic& warning) {
                                return warning.message.find("'" + value + "'") != std::string::npos;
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
    if (manifestNameOf(tensor.dtype()).empty())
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
        before.empty() ? "" : "\n", name, manifestNameOf(tensor.dtype()), formatIndex(tensor.shape()), name);
    setFile(indexPath, Bytes::copyOf(asBytes(index)));
    tensorNames();  // fails where the index was an inline array, which cannot be added to
    return std::string(tensorPrefix) + name;
}

Package newPackage(const Model& model, std::string toml, Diagnostics& notes) {
    if (!toml.empty() && !toml.ends_with('\n'))
        toml += '\n';
    if (model.graph && !hasKey(toml, "input") && !hasKey(toml, "output"))
        toml += specsText(*model.graph, notes);
    if (!hasKey(toml, "runner"))
        toml += "\n[runner]\nrunner_name = \"onnx\"\nrequired_framework_version = \"*\"\nrunner_compat_version = 1\n";
    Package package;
    package.setManifest(parseManifest(hasKey(toml, "spec_version") ? toml : "spec_version = 1\n" + toml));
    if (package.manifest.runner == "onnx" && !model.graph)
        fail(ErrorCode::Unsupported, "a package of the onnx runner needs a graph, and this model has only weights",
             "Start from ONNX or traced TorchScript, name another runner in a manifest, or give it a forward pass with "
             "a sketch.",
             Option::Sketch);
    package.inner = std::make_shared<const Model>(unpackaged(model));
    return package;
}

void Package::addCase(std::string_view table, const PackageCase& added) {
    std::string text = manifest.text;
    if (const std::size_t empty = text.find(fmt::format("\n{} = []\n", table)); empty != std::string::npos)
        text.erase(empty, text.find('\n', empty + 1) - empty);
    text += fmt::format("{}\n[[{}]]\nname = {}\n", text.ends_with('\n') ? "" : "\n", table, tomlString(added.name));
    if (!added.description.empty())
        text += "description = " + tomlString(added.description) + "\n";
    text += "inputs = " + referencesText(added.inputs) + "\n";
    if (added.outputs)
        text += fmt::format("{} = {}\n", table == "example" ? "sample_out" : "expected_out",
                            referencesText(*added.outputs));
    setManifest(parseManifest(std::move(text)));
}

Model withLinkedFiles(const Model& model, const std::filesystem::path& folder, Progress& progress) {
    return model.package->relink ? model.package->relink(model, folder, progress) : model;
}

Model unpackaged(Model model) {
    if (const std::shared_ptr<const Package> package = std::exchange(model.package, nullptr))
        model.origin.format = package->inner ? package->inner->origin.format : FormatInfo();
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

}  // namespace ember
