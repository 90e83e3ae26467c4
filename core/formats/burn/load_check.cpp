#include "core/formats/load_check.h"

#include "core/base/text.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/harms.h"
#include "core/formats/burn/record/optimizer.h"
#include "core/formats/burn/record/precision.h"
#include "core/formats/burn/record/quant_scheme.h"
#include "core/formats/burn/record/quantised.h"
#include "core/model/layout.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ember {
namespace {

constexpr std::string_view conversionRemedy = "Convert it to .";

std::string formatOf(const Model& model) {
    const std::string& title = model.origin.format.title;
    return (title.empty() ? "no format" : title) + (model.origin.gzipped ? ", gzipped" : "");
}

bool isBurns(const Model& model) {
    return model.origin.format.framework == Layout::Burn;
}

bool isNil(const Node* node) {
    return node == nullptr || node->kind == NodeKind::None || node->kind == NodeKind::Unit;
}

class Checker {
public:
    Checker(const Model& file, const Model& other, Progress& progress)
        : m_file(file), m_other(other), m_progress(progress), m_ours(burn::detailsOf(file)),
          m_theirs(burn::detailsOf(other)), m_isBincode(!other.origin.format.holds.names) {}

    LoadReport run() {
        planConversion();
        compareFormats();
        compareVersions();
        compareResetGates();
        compareElementTypes();
        if (m_file.namesGuessed || m_other.namesGuessed || (m_ours.skeleton && m_theirs.skeleton))
            compareInOrder();
        else
            compare(comparableTree(m_file).get(), comparableTree(m_other).get(), {});
        sortBySeverity(m_report.findings);
        return std::move(m_report);
    }

private:
    /// An optimizer's form depends on its format, which has a finding of its own.
    static NodePtr comparableTree(const Model& model) {
        const auto states = burn::optimizerStates(model);
        return states ? burn::recordFormOf(*states) : model.tree;
    }

    void planConversion() {
        ExportOptions& options = m_report.conversion;
        const FormatInfo& format = m_other.origin.format;
        if (!format.canWrite)
            return;
        options.format = format.id;
        m_report.extension = format.extensions.front() + (m_other.origin.gzipped ? ".gz" : "");
        if (const auto precision = burn::precisionOfFloats(m_other.tree);
            precision != burn::precisionOfFloats(m_file.tree))
            options.precision = precision;
        if (m_other.origin.release >= burn::oldestWritten)
            options.settings[releaseSetting] = std::min(*m_other.origin.release, burn::newestKnown).text();
        if (isBurns(m_other) && holdsTensors(*m_other.tree))
            options.templateFile = m_other.origin.file;

        m_remedy = std::string(conversionRemedy) + m_report.extension;
        const auto mention = [this](Option option, const std::string& words) {
            m_remedy += words;
            m_remedyOptions = m_remedyOptions | option;
        };
        if (options.precision)
            mention(Option::Precision, fmt::format(" in {} precision", nameOf(*options.precision)));
        if (options.settings.contains(releaseSetting))
            mention(Option::BurnVersion, " for Burn " + options.settings.at(releaseSetting));
        if (!options.templateFile.empty())
            mention(Option::Template, ", with the other file as the template");
        m_remedy += '.';
    }

    /// With no `remedy`, the conversion is the remedy.
    void add(Severity severity, std::string topic, const std::string& path, std::string found, std::string expected,
             std::string_view consequence, std::string remedy = {}, Option option = Option::None) {
        const std::string subject = path.empty() ? "The " + topic : "'" + path + "'";
        if (remedy.empty()) {
            remedy = m_remedy;
            option = m_remedyOptions;
        }
        m_report.findings.push_back(
            {.severity = severity,
             .message = fmt::format("{} is {}, where {} is expected. {}", subject, found, expected, consequence),
             .path = path,
             .remedy = std::move(remedy),
             .option = option,
             .check = std::move(topic),
             .found = std::move(found),
             .expected = std::move(expected)});
    }

    void compareFormats() {
        if (formatOf(m_file) != formatOf(m_other))
            add(Severity::Error, "format", {}, formatOf(m_file), formatOf(m_other),
                "A loader reads only its own format.");
        else if (m_theirs.suitsAlignedReaders ? !m_theirs.suitsPackedReaders && !m_ours.suitsAlignedReaders
                                              : !m_ours.suitsPackedReaders)
            add(Severity::Error, "version", {}, m_ours.suitsAlignedReaders ? "Burn 0.20 or later" : "Burn 0.19",
                m_theirs.suitsAlignedReaders ? "Burn 0.20 or later" : "Burn 0.19",
                "The two look for the data in different places, so the weights would be read shifted.");
    }

    void compareVersions() {
        const auto found = m_file.origin.release;
        const auto expected = m_other.origin.release;
        if (!found || !expected || found == expected)
            return;
        const auto report = [&](Severity severity, std::string_view consequence) {
            add(severity, "version", {}, "Burn " + found->text(), "Burn " + expected->text(), consequence);
        };
        const auto straddle = [&](int minor) { return (found->minor < minor) != (expected->minor < minor); };
        const Children tensors = tensorsOf(m_file.tree);
        const auto has = [&](auto test) {
            return std::ranges::any_of(tensors, [&](const Child& leaf) { return test(*leaf.node->tensor); });
        };

        const std::size_t before = m_report.findings.size();
        if (straddle(14) && !tensors.empty())
            report(Severity::Error, "Tensors were lists of numbers up to 0.13, and are bytes with a dtype from 0.14.");
        else if (m_isBincode && straddle(17) &&
                 has([](const Tensor& tensor) { return tensor.dtype() != DType::F32 && tensor.dtype() != DType::F64; }))
            report(Severity::Error, "Burn 0.17 renumbered the dtypes, which bincode stores by number.");
        if (straddle(21) && has([](const Tensor& tensor) { return tensor.kind() == Kind::Bool; }))
            report(Severity::Error, "Burn 0.21 changed how the dtype of a bool tensor is spelt.");
        if (has([&](const Tensor& tensor) {
                return burn::releaseOfEncoding(tensor).value_or(burn::quantSpellingOf(*expected)) !=
                       burn::quantSpellingOf(*expected);
            }))
            report(Severity::Error, "The two spell their quantisation schemes differently.");
        if (m_report.findings.size() == before)
            report(Severity::Note, "Burn does not check the version itself.");
    }

    void compareResetGates() {
        const BurnRelease expected = m_other.origin.release.value_or(burn::newestKnown);
        if (isBurns(m_file) && burn::movesResetGate(m_file, expected))
            add(Severity::Error, "version", {},
                expected < BurnRelease{17} ? "Burn 0.17 or later" : "Burn 0.16 or earlier",
                expected < BurnRelease{17} ? "0.16 or earlier" : "0.17 or later",
                "The two put the reset gate of a Gru in different places, so by default it computes something else.",
                "Build the newer Gru with with_reset_after(false).");
    }

    bool allFit(Kind kind, DType dtype) {
        return std::ranges::all_of(tensorsOf(m_file.tree), [&](const Child& leaf) {
            const Tensor& tensor = *leaf.node->tensor;
            return tensor.kind() != kind || tensor.encoding() || burn::valuesFit(tensor, dtype, m_progress);
        });
    }

    void compareElementTypes() {
        const auto found = m_file.origin.format.isRecord ? burn::Envelope::from(m_file.metadata) : std::nullopt;
        const auto expected = m_other.origin.format.isRecord ? burn::Envelope::from(m_other.metadata) : std::nullopt;
        m_typesAreStated = found && expected;
        if (!m_typesAreStated)
            return;
        // From 0.14 a tensor names its dtype, and the recorder casts it.
        const bool casts = m_other.origin.release >= burn::firstWithByteTensors;
        const auto check = [&](std::string topic, std::optional<DType> ours, std::optional<DType> theirs) {
            if (!ours || !theirs || ours == theirs)
                return;
            const bool interchangeable = !m_isBincode && sizeOf(*ours) > 2 && sizeOf(*theirs) > 2;
            const bool areInts = kindOf(*ours) == Kind::Int && kindOf(*theirs) == Kind::Int;
            if (!casts && !interchangeable && !areInts)
                add(Severity::Error, std::move(topic), {}, std::string(nameOf(*ours)), std::string(nameOf(*theirs)),
                    "Up to Burn 0.13 such a file is refused, or its bits are taken for other numbers without an "
                    "error.");
            else if (!allFit(kindOf(*ours), *theirs))
                add(Severity::Error, std::move(topic), {}, std::string(nameOf(*ours)), std::string(nameOf(*theirs)),
                    "The recorder narrows the values, and some do not fit.",
                    "Load it with a recorder of the file's precision.");
            else
                add(Severity::Warning, std::move(topic), {}, std::string(nameOf(*ours)), std::string(nameOf(*theirs)),
                    holdsExactly(*theirs, *ours) ? "The recorder widens the values, which keep their lower precision."
                                                 : "The recorder narrows the values, and they fit.");
        };
        check("float type", found->floatType(), expected->floatType());
        check("int type", found->intType(), expected->intType());
    }

    /// Bincode has only the order of its tensors, and the bytes between them.
    void compareInOrder() {
        const Children ours = tensorsOf(m_file.tree);
        const Children theirs = tensorsOf(m_other.tree);
        if (ours.size() != theirs.size())
            add(Severity::Error, "structure", {}, counted(ours.size(), "tensor"), counted(theirs.size(), "tensor"),
                "The files are of different models, or one is cut short.", "Load it with the model that saved it.");
        for (std::size_t index = 0; index < std::min(ours.size(), theirs.size()); ++index)
            compareTensors(*ours[index].node->tensor, *theirs[index].node->tensor,
                           (m_file.namesGuessed ? theirs : ours)[index].name);
        if (!m_ours.skeleton || !m_theirs.skeleton || ours.size() != theirs.size() ||
            m_ours.skeleton->slots.size() != m_theirs.skeleton->slots.size())
            return;
        for (std::size_t slot = 0; slot <= m_ours.skeleton->slots.size() && !ours.empty(); ++slot) {
            const std::string_view found = m_ours.skeleton->gapBefore(slot);
            const std::string_view expected = m_theirs.skeleton->gapBefore(slot);
            const auto zeros = [](std::string_view gap) {
                return static_cast<std::size_t>(std::ranges::count(gap, '\0'));
            };
            if (found.size() != expected.size() || zeros(found) != zeros(expected))
                add(Severity::Error, "structure", m_theirs.skeleton->slots[slot == 0 ? 0 : slot - 1].path,
                    fmt::format("{} by {}", slot == 0 ? "preceded" : "followed", counted(found.size(), "byte")),
                    fmt::format("another run of {}", counted(expected.size(), "byte")),
                    "The fields without parameters differ there, and bincode cannot skip any.");
        }
    }

    void compareTensors(const Tensor& found, const Tensor& expected, const std::string& path) {
        if (found.shape() != expected.shape()) {
            const bool isTransposed =
                found.rank() == 2 && Shape(found.shape().rbegin(), found.shape().rend()) == expected.shape();
            const bool goesUnnoticed = m_other.origin.format.isRecord && found.rank() == expected.rank();
            add(Severity::Error, "shape", path, "of shape " + formatShape(found.shape()), formatShape(expected.shape()),
                goesUnnoticed ? "A recorder does not compare sizes, so the model fails later, in use."
                              : "The load fails.",
                isTransposed ? "Transpose it; Burn and PyTorch store a Linear's weight the other way round."
                             : "Configure the model with the sizes that this file was trained with.");
        }
        if (found.kind() != expected.kind())
            add(Severity::Error, "dtype", path, std::string(found.typeName()), std::string(expected.typeName()),
                "They are different kinds of tensor.", "Cast it, or change the parameter's type.");
        else if (const auto ours = burn::releaseOfEncoding(found), theirs = burn::releaseOfEncoding(expected);
                 ours && theirs && ours != theirs && !m_typesAreStated)
            add(Severity::Error, "dtype", path, "quantised as in Burn " + ours->text(), "the form of " + theirs->text(),
                "The two spell their schemes differently.");
        else if (found.typeName() != expected.typeName())
            compareDTypes(found, expected, path);
    }

    void compareDTypes(const Tensor& found, const Tensor& expected, const std::string& path) {
        const auto report = [&](Severity severity, std::string_view consequence) {
            add(severity, "dtype", path, std::string(found.typeName()), std::string(expected.typeName()), consequence);
        };
        const bool isStore = m_other.origin.format.id == "burnpack" ||
                             (m_other.origin.format.id == "safetensors" && m_theirLayout == Layout::Burn);
        if (found.encoding() || expected.encoding())
            report(Severity::Warning, "The loaded tensor keeps the file's form, quantised or not.");
        else if (isStore)
            report(Severity::Error, "Burn's stores keep the file's dtype, and Burn panics where it meets another.");
        else if (!m_typesAreStated && !burn::valuesFit(found, expected.dtype(), m_progress))
            report(Severity::Error, "The loader casts it, and some values do not fit.");
        else if (!m_typesAreStated)
            report(Severity::Warning, "The loader casts it.");
    }

    /// The shape betrays any other matrix that is the wrong way round.
    void compareLayouts(const Node& found, const Node& expected, const std::string& path) {
        const Tensor* weight = found.findTensor("weight");
        const Tensor* twin = expected.findTensor("weight");
        if (!m_ourLayout || !m_theirLayout || m_ourLayout == m_theirLayout || weight == nullptr || twin == nullptr ||
            weight->rank() != 2 || weight->shape() != twin->shape() || weight->shape()[0] != weight->shape()[1])
            return;
        const bool isEmbedding =
            found.find("bias") == nullptr && expected.find("bias") == nullptr &&
            (expected.typeName == "Embedding" || m_other.origin.fieldsOf || path.find("embed") != std::string::npos);
        if (!isEmbedding)
            add(Severity::Error, "layout", childPath(path, "weight"),
                fmt::format("in {}'s layout", titleOf(*m_ourLayout)), fmt::format("{}'s", titleOf(*m_theirLayout)),
                "A square Linear loads either way round, and computes something else.",
                fmt::format("Port it to {}'s layout.", titleOf(*m_theirLayout)), Option::Layout);
    }

    void compare(const Node* found, const Node* expected, const std::string& path) {
        // Only records have the fields that hold no parameters.
        const bool bothAreRecords = m_file.origin.fieldsOf && m_other.origin.fieldsOf;
        const auto matters = [&](const Node* node) {
            return node != nullptr && (bothAreRecords || holdsTensors(*node) || node->scalar);
        };
        if (!matters(found) && !matters(expected))
            return;
        if (isNil(found) && isNil(expected))
            compareNils(found != nullptr, expected != nullptr, path);
        else if (isNil(found))
            reportMissing(*expected, found != nullptr, path);
        else if (isNil(expected))
            reportExtra(*found, path);
        else if (found->tensor && expected->tensor)
            compareTensors(*found->tensor, *expected->tensor, path);
        else if (found->tensor || expected->tensor || found->isList() != expected->isList() ||
                 found->scalar.has_value() != expected->scalar.has_value())
            add(Severity::Error, "structure", path, describe(*found), describe(*expected), "The load fails.",
                "Load it with the model that saved it.");
        else
            compareGroups(*found, *expected, path);
    }

    void compareGroups(const Node& found, const Node& expected, const std::string& path) {
        if (found.kind == NodeKind::Enum && expected.kind == NodeKind::Enum &&
            found.children.front().name != expected.children.front().name) {
            add(Severity::Error, "structure", path, "variant " + found.children.front().name,
                expected.children.front().name, "Burn panics on another variant.",
                "Configure the model with the variant that this file has.");
            return;
        }
        compareLayouts(found, expected, path);
        if (found.isList() && found.children.size() != expected.children.size() && m_file.origin.fieldsOf &&
            m_other.origin.fieldsOf)
            add(Severity::Error, "structure", path, "a list of " + std::to_string(found.children.size()),
                "one of " + std::to_string(expected.children.size()),
                "Burn panics on another length, or up to 0.13 silently takes the shorter.",
                "Configure the model with as many as this file has.");
        std::unordered_map<std::string_view, const Node*> unpaired;
        for (const Child& child : found.children)
            unpaired.emplace(child.name, child.node.get());
        for (const Child& child : expected.children) {
            const auto twin = unpaired.extract(child.name);
            compare(twin ? twin.mapped() : nullptr, child.node.get(), childPath(path, child.name));
        }
        for (const Child& child : found.children) {
            if (unpaired.contains(child.name))
                compare(child.node.get(), nullptr, childPath(path, child.name));
        }
    }

    void compareNils(bool isFound, bool isExpected, const std::string& path) {
        if (isFound == isExpected)
            return;
        add(m_isBincode ? Severity::Error : Severity::Note, isFound ? "extra" : "missing", path,
            isFound ? "a field without parameters" : "absent", isFound ? "no such field" : "a field without parameters",
            m_isBincode ? "Bincode has no names, so all that follows is read shifted."
            : isFound   ? "A named record ignores it, though a bincode one would not load."
                        : "A named record takes it for nil, though a bincode one would not load.");
    }

    void reportMissing(const Node& expected, bool isPresentAsNil, const std::string& path) {
        if (!holdsTensors(expected) && !expected.scalar) {
            add(Severity::Error, "missing", path, isPresentAsNil ? "nil" : "absent", describe(expected),
                "It holds no parameters, but Burn needs the field in this form.");
            return;
        }
        const bool vanishes = m_other.origin.format.isRecord && !m_isBincode;
        add(Severity::Error, "missing", path, isPresentAsNil ? "nil" : "absent", describe(expected),
            vanishes ? "The load fails, or if the field is an Option, it silently becomes None." : "The load fails.",
            "Rename the field that holds it, or load the file with a model that lacks it.");
    }

    void reportExtra(const Node& found, const std::string& path) {
        if (!holdsTensors(found))
            add(m_isBincode ? Severity::Error : Severity::Note, "extra", path, describe(found), "nil or no such field",
                m_isBincode ? "Bincode has no names, so all that follows is read shifted."
                            : "It holds no parameters, and is ignored.");
        else
            add(Severity::Error, "extra", path, describe(found), "nothing",
                "A strict loader refuses it, and others drop it without an error.", "Drop it, or add it to the model.");
    }

    static std::string describe(const Node& node) {
        if (node.tensor || node.scalar)
            return (node.tensor ? "a tensor " : "the value ") + formatValue(node);
        if (node.kind == NodeKind::Enum)
            return "variant " + node.children.front().name;
        return node.isList() ? "a list of " + std::to_string(node.children.size()) : "a module";
    }

    const Model& m_file;
    const Model& m_other;
    Progress& m_progress;
    const burn::Details& m_ours;
    const burn::Details& m_theirs;
    bool m_isBincode;
    std::optional<Layout> m_ourLayout = evidentLayout(m_file);
    std::optional<Layout> m_theirLayout = evidentLayout(m_other);
    bool m_typesAreStated = false;
    std::string m_remedy = "Save it again with the program that wrote the other file.";
    Option m_remedyOptions = Option::None;
    LoadReport m_report;
};

}  // namespace

bool LoadReport::loads() const {
    return countOf(findings, Severity::Error) == 0;
}

bool conversionMends(const Diagnostic& finding) {
    return finding.remedy.starts_with(conversionRemedy);
}

LoadReport checkLoad(const Model& file, const Model& other, Progress* progress) {
    Progress unwatched;
    return Checker(file, other, progress != nullptr ? *progress : unwatched).run();
}

}  // namespace ember
