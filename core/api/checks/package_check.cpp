#include "core/api/checks/package_check.h"

#include "core/api/hub_package.h"
#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/sha256.h"
#include "core/base/text.h"
#include "core/graph/inference.h"
#include "core/model/manifest/requirements.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::api {
namespace {

constexpr Severity Fault = Severity::Error;
constexpr Severity Warning = Severity::Warning;
constexpr Severity Note = Severity::Note;

Diagnostic findingThat(Severity severity, const char* check, std::string path, std::string message) {
    return {.severity = severity, .message = std::move(message), .path = std::move(path), .check = check};
}

/// The values that symbols have taken in one call. Those of whole shapes and those of axes are kept apart.
class Symbols {
public:
    /// Why the datum does not fit the spec, as a clause; empty where it does.
    std::string misfit(const TensorSpec& spec, const PackageDatum& datum, bool isRagged = false) {
        for (const PackageDatum& inner : datum.inner) {
            if (std::string reason = misfitOfInner(spec, inner, datum.inner.size()); !reason.empty())
                return reason;
        }
        if (datum.dtype.empty() || datum.dtype == "nested")
            return {};
        std::string differs =
            fmt::format("is {}, and its spec says {} {}", datum.summary(), spec.dtype, spec.shapeText());
        if (datum.dtype != spec.dtype)
            return differs;
        if (const auto* whole = std::get_if<std::string>(&spec.shape))
            return *whole == "*" || isRagged ? "" : bind(m_shapes, *whole, formatShape(datum.shape));
        const std::vector<Dimension>& axes = std::get<1>(spec.shape);
        if (axes.size() != datum.shape.size())
            return differs;
        for (std::size_t axis = 0; axis < axes.size(); ++axis) {
            if (axes[axis].size.value_or(datum.shape[axis]) != datum.shape[axis])
                return differs;
            if (std::string reason =
                    axes[axis].symbol.empty() ? "" : bind(m_axes, axes[axis].symbol, std::to_string(datum.shape[axis]));
                !reason.empty())
                return reason;
        }
        return {};
    }

private:
    /// The parts of a nested tensor lie along its first axis.
    std::string misfitOfInner(const TensorSpec& spec, PackageDatum inner, std::size_t count) {
        inner.shape.insert(inner.shape.begin(), count);
        return misfit(spec, inner, true);
    }

    static std::string bind(std::map<std::string, std::string>& values, const std::string& symbol,
                            const std::string& value) {
        const std::string& bound = values.try_emplace(symbol, value).first->second;
        return bound == value ? ""
                              : fmt::format("gives '{}' the value {}, where it is {} already", symbol, value, bound);
    }

    std::map<std::string, std::string> m_shapes;
    std::map<std::string, std::string> m_axes;
};

class ManifestCheck {
public:
    explicit ManifestCheck(const Package& package) : m_package(package), m_manifest(package.manifest) {}

    Diagnostics run(const Model& model, Progress& progress) {
        checkCard();
        checkRunner();
        checkSpecs();
        if (const Result<> read = attempt([&] { checkIndex(); }); !read)
            add(Fault, "reference", read.error().message(), indexPath);
        for (const auto& [kind, cases] :
             {std::pair{"self-test", &m_manifest.selfTests}, {"example", &m_manifest.examples}}) {
            for (const PackageCase& each : *cases) {
                progress.checkCancelled();
                checkCase(each, fmt::format("the {} '{}'", kind, each.name),
                          cases == &m_manifest.selfTests ? Fault : Warning);
            }
        }
        if (model.graph && declaresSpecs()) {
            const GraphTypes types = inferTypes(*model.graph, {}, progress);
            compare(m_manifest.inputs, model.graph->requiredInputs(), types, "input");
            compare(m_manifest.outputs, model.graph->outputs, types, "output");
        }
        return std::move(m_findings);
    }

private:
    void add(Severity severity, const char* check, std::string message, std::string path = manifestPath) {
        m_findings.push_back(findingThat(severity, check, std::move(path), std::move(message)));
    }
    bool declaresSpecs() const { return !m_manifest.inputs.empty() || !m_manifest.outputs.empty(); }

    void checkCard() {
        constexpr std::ptrdiff_t longestShortDescription = 100;
        if (m_manifest.specVersion != 1)
            add(Warning, "manifest",
                fmt::format("The spec version is {}, and it is read as version 1.", m_manifest.specVersion));
        if (std::ranges::count_if(m_manifest.cardText("short_description"),
                                  [](char unit) { return (unit & 0xc0) != 0x80; }) > longestShortDescription)
            add(Warning, "manifest", "The short description is longer than the 100 characters that Carton allows.");
        const std::string description = m_manifest.cardText("model_description");
        for (std::size_t at = 0; (at = description.find("](@misc/", at)) != std::string::npos; ++at) {
            const std::string path = description.substr(at + 3, description.find_first_of(") \n", at) - at - 3);
            if (!m_package.files.contains(path))
                add(Warning, "reference",
                    fmt::format("The description refers to '{}', which the package lacks.", path));
        }
    }

    void checkRunner() {
        static const std::map<std::string, Version> releases{
            {"torchscript", {2, 0, 1}}, {"wasm", {0, 0, 1}}, {"rust-bert", {0, 21, 0}}};
        const std::string& runner = m_manifest.runner;
        if (const auto known = releases.find(runner);
            known != releases.end() && !meets(known->second, m_manifest.frameworkVersion))
            add(Note, "manifest",
                fmt::format("Carton 0.0.1 has a {} runner of version {}.{}.{}, which does not meet '{}'.", runner,
                            known->second[0], known->second[1], known->second[2], m_manifest.frameworkVersion));
        if (m_manifest.compatVersion != 1)
            add(Warning, "manifest",
                fmt::format("No runner has the compat version {}; all have 1.", m_manifest.compatVersion));
        if ((runner == "onnx" || runner == "torchscript") && !m_package.inner)
            add(Fault, "package_file", "The model cannot be read: " + m_package.whyNoModel + ".", m_package.modelPath);
    }

    void checkSpecs() {
        if (m_manifest.inputs.empty() != m_manifest.outputs.empty())
            add(Warning, "spec", "Inputs and outputs should be declared together, or not at all.");
        if (!declaresSpecs() && !(m_manifest.selfTests.empty() && m_manifest.examples.empty()))
            add(Warning, "spec", "There are tests or examples, and no specs to hold them against.");
        std::set<std::string> wholeShapes;
        std::set<std::string> axes;
        for (const std::vector<TensorSpec>* specs : {&m_manifest.inputs, &m_manifest.outputs}) {
            std::set<std::string> names;
            for (const TensorSpec& spec : *specs) {
                if (!names.insert(spec.name).second)
                    add(Fault, "spec", fmt::format("'{}' is declared twice.", spec.name));
                if (spec.shape.index() == 0)
                    wholeShapes.insert(std::get<0>(spec.shape));
                for (const Dimension& axis :
                     spec.shape.index() == 1 ? std::get<1>(spec.shape) : std::vector<Dimension>())
                    axes.insert(axis.symbol);
            }
        }
        for (const std::string& symbol : wholeShapes) {
            if (!symbol.empty() && axes.contains(symbol))
                add(Warning, "spec",
                    fmt::format("'{}' names both a whole shape and an axis; the two are taken as unrelated.", symbol));
        }
    }

    void checkIndex() const {
        References all;
        for (const std::string& name : m_package.tensorNames())
            all.emplace_back(name, std::string(tensorPrefix) + name);
        m_package.resolve(all);
    }

    void checkCase(const PackageCase& checked, const std::string& title, Severity severity) {
        Symbols symbols;
        const auto checkSide = [&](const References& references, const std::vector<TensorSpec>& specs,
                                   std::string_view side) {
            const Result<PackageData> data = attempt([&] { return m_package.resolve(references); });
            if (!data)
                add(Fault, "reference", fmt::format("In {}, {}.", title, data.error().cause));
            for (const auto& [name, datum] : data && !specs.empty() ? *data : PackageData()) {
                const auto spec = std::ranges::find(specs, name, &TensorSpec::name);
                if (const std::string reason = spec == specs.end() ? "is not declared" : symbols.misfit(*spec, datum);
                    !reason.empty())
                    add(severity, "spec", fmt::format("In {}, the {} '{}' {}.", title, side, name, reason));
            }
        };
        checkSide(checked.inputs, m_manifest.inputs, "input");
        checkSide(checked.outputs.value_or(References()), m_manifest.outputs, "output");
        std::vector<std::string> absent;
        for (const TensorSpec& spec : m_manifest.inputs) {
            if (std::ranges::count(checked.inputs, spec.name, &References::value_type::first) == 0)
                absent.push_back(spec.name);
        }
        if (!absent.empty())
            add(severity, "spec", fmt::format("In {}, nothing is given for {}.", title, listSome(absent, 8)));
    }

    static bool contradict(const ValueType& one, const ValueType& other) {
        const auto agree = [](const Dimension& a, const Dimension& b) {
            return !a.size || !b.size || a.size == b.size;
        };
        return (other.element != ElementType::Unknown && one.element != other.element) ||
               (one.shape && other.shape && !std::ranges::equal(*one.shape, *other.shape, agree));
    }

    void compare(const std::vector<TensorSpec>& specs, const std::vector<Value>& values, const GraphTypes& types,
                 std::string_view side) {
        const auto isFor = [&](const TensorSpec& spec, const Value& value) {
            return spec.name == value.name || spec.name == (side == "input" ? m_package.inputNameFor(value.name)
                                                                            : m_package.outputNameFor(value.name));
        };
        for (const TensorSpec& spec : specs) {
            const auto value = std::ranges::find_if(values, [&](const Value& each) { return isFor(spec, each); });
            if (value == values.end()) {
                add(Fault, "graph_spec", fmt::format("The graph has no {} '{}'.", side, spec.name));
                continue;
            }
            const ValueType& real = types.typeOf(value->name);
            const ValueType stated = spec.asValue().type;
            const auto promisesMore = [](const Dimension& inSpec, const Dimension& inGraph) {
                return !inSpec.size && inGraph.size;
            };
            const std::string both = fmt::format("The {} '{}' is declared as {} {}, and the graph has {}.", side,
                                                 spec.name, spec.dtype, spec.shapeText(), formatType(real));
            if (contradict(stated, real))
                add(Fault, "graph_spec", both);
            else if (side == "input" && stated.shape && real.shape &&
                     !std::ranges::equal(*stated.shape, *real.shape, std::not_fn(promisesMore)))
                add(Warning, "graph_spec", both + " It takes no other size.");
        }
        for (const Value& value : values) {
            if (std::ranges::none_of(specs, [&](const TensorSpec& spec) { return isFor(spec, value); }))
                add(side == "input" ? Fault : Warning, "graph_spec",
                    fmt::format("The graph's {} '{}' is not declared.", side, value.name));
        }
    }

    const Package& m_package;
    const Manifest& m_manifest;
    Diagnostics m_findings;
};

std::optional<Diagnostic> findingOf(const std::string& path, const PackagedFile& file, Progress& progress) {
    if (!file.content)
        return findingThat(file.urls.empty() ? Fault : Warning, "package_file", path,
                           "It cannot be checked, as " + file.fault + ".");
    if (file.isUnlisted)
        return findingThat(Fault, "hash", path, "MANIFEST does not list it, so the model hash does not vouch for it.");
    if (const Result<> sound = attempt([&] { file.content->verifyUnchanged(); }); !sound) {
        if (sound.error().code != ErrorCode::Corrupt)
            fail(sound.error());
        return findingThat(Fault, "hash", path, "It has changed since it was packed: it does not match its checksum.");
    }
    const std::string hash = file.hash.empty() ? "" : sha256Of(*file.content, progress);
    if (hash == file.hash)
        return std::nullopt;
    return findingThat(Fault, "hash", path,
                       fmt::format("It has changed since it was packed: its hash starts {:.12}, and MANIFEST's {:.12}.",
                                   hash, file.hash));
}

}  // namespace

Package packageAround(const Model& model, std::string toml, Diagnostics& notes, Progress& progress) {
    Model typed = model;
    if (model.graph) {
        const GraphTypes types = inferTypes(*model.graph, {}, progress);
        auto graph = std::make_shared<Graph>(*model.graph);
        for (Value& output : graph->outputs)
            output.type = output.type.shape ? output.type : types.typeOf(output.name);
        typed.graph = std::move(graph);
    }
    Package package = newPackage(typed, toml.empty() ? manifestFor(model) : std::move(toml), notes);
    addHubFiles(package, model, notes);
    package.inner = std::make_shared<const Model>(unpackaged(model));
    return package;
}

Diagnostics checkManifest(const Model& model, const Package& package, Progress& progress) {
    Diagnostics findings = ManifestCheck(package).run(model, progress);
    sortBySeverity(findings);
    return findings;
}

Diagnostics checkPackage(const Model& model, const Package& package, Progress& progress) {
    std::vector<const PackageFiles::value_type*> files;
    std::uint64_t size = 0;
    for (const auto& entry : package.files) {
        files.push_back(&entry);
        size += entry.second.content.value_or(Bytes()).size();
    }
    progress.begin("Checking the hashes", size);
    std::vector<std::optional<Diagnostic>> ofFiles(files.size());
    parallelFor(files.size(), [&](std::size_t item, unsigned /*worker*/) {
        ofFiles[item] = findingOf(files[item]->first, files[item]->second, progress);
    });

    Diagnostics findings;
    for (std::optional<Diagnostic>& finding : ofFiles) {
        if (finding)
            findings.push_back(std::move(*finding));
    }
    std::ranges::transform(package.flaws, std::back_inserter(findings),
                           [](const std::string& flaw) { return findingThat(Warning, "hash", "MANIFEST", flaw); });
    if (!package.modelPath.empty() || !package.inner) {
        if (std::ranges::all_of(package.files, [](const auto& entry) { return entry.second.hash.empty(); }))
            findings.push_back(findingThat(Warning, "hash", "MANIFEST", "There is none, so no file can be verified."));
    }
    append(findings, checkManifest(model, package, progress));
    sortBySeverity(findings);
    return findings;
}

}  // namespace ember::api
