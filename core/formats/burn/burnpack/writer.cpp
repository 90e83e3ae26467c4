#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/formats/burn/burnpack/burnpack.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/harms.h"
#include "core/formats/burn/record/encoders.h"
#include "core/formats/burn/record/optimizer.h"
#include "core/formats/burn/record/scheduler.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/burn/record/tensor_data.h"
#include "core/formats/burn/templates/structure.h"
#include "core/formats/templates.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {
namespace {

// What Burn's own reader refuses.
constexpr std::size_t mostTensorsForBurn = 100'000;
constexpr std::uint64_t largestTensorForBurn = std::uint64_t{10} << 30;

/// A record spells a tuple as it spells a Vec, but only a tuple can hold modules of different types.
bool isTuple(const Node& node) {
    const auto differ = [](const Child& one, const Child& other) {
        return one.node->kind == NodeKind::Struct && other.node->kind == NodeKind::Struct &&
               !std::ranges::equal(one.node->children, other.node->children, {}, &Child::name, &Child::name);
    };
    return node.kind == NodeKind::Tuple ||
           (node.isList() && std::ranges::adjacent_find(node.children, differ) != node.children.end());
}

void sortByName(Children& entries) {
    std::ranges::stable_sort(entries, {}, &Child::name);
    if (const auto twice = std::ranges::adjacent_find(entries, {}, &Child::name); twice != entries.end())
        fail(ErrorCode::Unsupported, fmt::format("two entries would have the path '{}'", twice->name),
             "Rename one. If they are members of a tuple, write for Burn 0.20 or later, which numbers them.");
}

class BurnpackWriter {
public:
    BurnpackWriter(const Model& model, const ExportOptions& options, Progress& progress)
        : m_model(model), m_options(options), m_progress(progress),
          m_chosen(releaseToWrite(options.setting(releaseSetting))), m_states(optimizerStates(model)) {
        if (m_chosen && *m_chosen < firstWithBurnpack)
            fail(ErrorCode::Unsupported,
                 fmt::format("Burn {} cannot read burnpack, which came with 0.19", m_chosen->text()),
                 "Write a .mpk file for it.");
        if ((m_states || isScheduler(model)) && m_chosen && *m_chosen <= lastWithRecorders)
            fail(ErrorCode::Unsupported,
                 fmt::format("Burn {} loads optimizers and schedulers only through a recorder", m_chosen->text()),
                 "Write a .mpk file for it.");
    }

    FileLayout write() {
        NodePtr tree = withWidenedInts(m_states ? burnpackFormOf(*m_states) : structure());
        reportGuessedKinds(tree, m_diagnostics);
        const BurnRelease release = m_chosen      ? *m_chosen
                                    : m_isResaved ? releaseOfSource(tree)
                                                  : releaseForEveryone(tree);
        if (release == firstWithBurnpack)
            tree = dequantised(tree);
        Children leaves;
        collect(withTensorsFor(tree, release, m_diagnostics), {}, release, leaves);

        FileLayout data;
        Children tensors;
        Children scalars;
        std::vector<std::string> dropped;
        for (const Child& leaf : leaves) {
            if (leaf.node->tensor)
                tensors.push_back({leaf.name, descriptorOf(*leaf.node, release, data)});
            else if (NodePtr scalar =
                         m_chosen.value_or(newestKnown) > lastWithRecorders ? scalarOf(*leaf.node) : nullptr)
                scalars.push_back({leaf.name, std::move(scalar)});
            else
                dropped.push_back(leaf.name);
        }
        // What another framework kept beside the weights is of no use to Burn, unlike a value that Burn saved.
        if (!dropped.empty())
            m_diagnostics.push_back(
                {.severity = m_model.origin.format.isRecord || m_isResaved ? Severity::Error : Severity::Warning,
                 .message =
                     fmt::format("A burnpack holds tensors, and from Burn 0.22 numbers and bools, so this drops {}.",
                                 listSome(dropped)),
                 .remedy = "Write a .mpk file, or delete those values first."});
        if (tensors.size() > mostTensorsForBurn)
            m_diagnostics.push_back(
                harmThat("Burn refuses a burnpack of more than 100,000 tensors.", "Write safetensors instead."));

        FileLayout file = headerAndIndex(std::move(tensors), std::move(scalars));
        file.append(data);
        return file;
    }

    const Diagnostics& diagnostics() const { return m_diagnostics; }

private:
    NodePtr structure() {
        if (isScheduler(m_model))
            return schedulerScalars(m_model, m_options.setting(schedulerSetting), m_diagnostics);
        if (m_model.tree->kind == NodeKind::Scalar || m_model.tree->kind == NodeKind::Opaque)
            fail(ErrorCode::NeedsTemplate, "the record is a bare value, and a burnpack needs a name for each",
                 "Give the record's Rust source as the template, or write a record.", Option::Template);
        return treeForStore(m_model, m_options, m_diagnostics, m_progress);
    }

    /// Recorders widened what they loaded, and burnpack does not.
    NodePtr withWidenedInts(const NodePtr& tree) {
        if (!m_model.origin.format.isRecord)
            return tree;
        const DType wide = intTypeOf(m_options.precision.value_or(Precision::Full));
        return mapTensors(tree, [wide](const std::string& /*path*/, const Tensor& tensor) {
            return tensor.dtype() == DType::I16 ? cast(tensor, wide) : tensor;
        });
    }

    /// A release that spells every dtype as the source does.
    BurnRelease releaseOfSource(const NodePtr& tree) const {
        for (const Child& leaf : tensorsOf(tree)) {
            if (releaseOfEncoding(*leaf.node->tensor) == newestKnown)
                return newestKnown;
        }
        return detailsOf(m_model).hasBareBool ? BurnRelease{20} : lastWithRecorders;
    }

    /// 0.20's spelling, which all releases read, unless the model has something that they spell differently.
    BurnRelease releaseForEveryone(const NodePtr& tree) {
        std::vector<std::string> quantised;
        std::vector<std::string> reasons;
        for (const Child& leaf : tensorsOf(tree)) {
            if (leaf.node->tensor->encoding())
                quantised.push_back(leaf.name);
            else if (leaf.node->tensor->kind() == Kind::Bool)
                reasons.push_back(fmt::format("'{}' is bool", leaf.name));
        }
        const BurnRelease release = reasons.empty() && quantised.empty() ? BurnRelease{20} : lastWithRecorders;
        findTuples(*tree, {}, reasons);
        if (m_states || isScheduler(m_model))
            m_diagnostics.push_back(noteThat("Only Burn 0.22 and later load training state from a burnpack."));
        else if (!quantised.empty())
            m_diagnostics.push_back(harmThat(
                fmt::format("Burn 0.21 and 0.22 store the quantisation of {} differently; it is written for 0.21.",
                            listSome(quantised)),
                "Name the Burn release that will load it.", Option::BurnVersion));
        else if (!reasons.empty())
            m_diagnostics.push_back({.message = fmt::format("It is written for Burn {} and later, since {}.",
                                                            release.text(), listSome(reasons)),
                                     .remedy = "You can name another release.",
                                     .option = Option::BurnVersion});
        return release;
    }

    void findTuples(const Node& node, const std::string& path, std::vector<std::string>& reasons) const {
        if (hasTupleSteps(node))
            reasons.push_back(fmt::format("'{}' is a tuple", path));
        for (const Child& child : node.children)
            findTuples(*child.node, childPath(path, child.name), reasons);
    }

    /// Without the stateless fields, two Linears differ by a bias alone, so only a record's lists are judged.
    bool hasTupleSteps(const Node& node) const {
        return (node.kind == NodeKind::Tuple || (m_model.origin.fieldsOf && isTuple(node))) && holdsTensors(node);
    }

    NodePtr dequantised(const NodePtr& tree) {
        return mapTensors(tree, [this](const std::string& path, const Tensor& tensor) {
            if (!tensor.encoding())
                return tensor;
            m_diagnostics.push_back(warningThat(
                fmt::format("Burn 0.19's burnpack has no room for scales, so '{}' is dequantised.", path), path));
            return cast(tensor, tensor.dtype());
        });
    }

    void collect(const NodePtr& node, const std::string& path, BurnRelease release, Children& leaves) const {
        if (node->tensor || node->scalar || (node->kind == NodeKind::Opaque && node->children.empty()))
            leaves.push_back({path.empty() ? "tensor" : path, node});
        // Burn 0.19 gives the members of a tuple no step of their own.
        const bool skipsStep = release == firstWithBurnpack && hasTupleSteps(*node);
        for (const Child& child : node->children)
            collect(child.node, skipsStep ? path : childPath(path, child.name), release, leaves);
    }

    NodePtr descriptorOf(const Node& node, BurnRelease release, FileLayout& data) {
        const StoredTensor stored = storedTensor(*node.tensor, release);
        if (stored.bytes.size() > largestTensorForBurn)
            m_diagnostics.push_back(
                harmThat("Burn refuses a burnpack with a tensor of more than 10 GiB.", "Write safetensors instead."));
        data.alignTo(burnpackAlignment);
        const std::uint64_t begin = data.size();
        data.append(stored.bytes);
        Children fields{{"dtype", stored.dtype},
                        {"shape", shapeNode(node.tensor->shape())},
                        {"data_offsets", shapeNode({begin, data.size()})}};
        if (node.id)
            fields.push_back({"param_id", scalarNode(node.id->number())});
        return groupNode(NodeKind::Struct, std::move(fields));
    }

    static NodePtr scalarOf(const Node& node) {
        constexpr std::string_view variants[] = {"Bool", "Int", "UInt", "Float", "Float"};
        if (!node.scalar || node.scalar->index() >= std::size(variants))
            return nullptr;
        return variantNode(std::string(variants[node.scalar->index()]), scalarNode(*node.scalar));
    }

    Children metadata() const {
        std::map<std::string, std::string> entries;
        for (const Child& entry : m_model.origin.format.isRecord ? Children() : m_model.metadata)
            entries[entry.name] = formatValue(*entry.node);
        if (!m_isResaved || m_chosen) {
            entries.erase("version");
            entries["format"] = "burnpack";
            entries["producer"] = "emberscope";
        }
        if (m_chosen)
            entries["version"] = m_chosen->text() + ".0";
        if (m_states) {
            if (!m_isResaved)
                entries.clear();
            for (const ParamState& state : *m_states) {
                if (!state.paramPath.empty() && !m_model.namesGuessed)
                    entries[std::to_string(state.id.number())] = state.paramPath;
            }
        }

        return transformed(entries, [](const auto& entry) { return Child{entry.first, scalarNode(entry.second)}; });
    }

    /// Its size is a multiple of the alignment, so that releases that align and those that do not agree on the data.
    FileLayout headerAndIndex(Children tensors, Children scalars) const {
        sortByName(tensors);
        sortByName(scalars);
        const auto indexWith = [&](Children described, std::size_t padding) {
            Children texts = metadata();
            std::string key(burnpackPaddingKey);
            while (findChild(texts, key) != nullptr)
                key += '_';
            texts.push_back({key, scalarNode(std::string(padding, ' '))});
            sortByName(texts);
            Children sections{{"tensors", groupNode(NodeKind::Struct, std::move(described))},
                              {"metadata", groupNode(NodeKind::Struct, std::move(texts))}};
            if (!scalars.empty())
                sections.push_back({"scalars", groupNode(NodeKind::Struct, scalars)});
            const auto encoder = cborEncoder();
            encoder->tree(*groupNode(NodeKind::Struct, std::move(sections)), {});
            return std::move(encoder->output());
        };
        // From 256 characters on, the length of a string takes the same three bytes.
        const std::uint64_t excess =
            (burnpackHeaderSize + indexWith(tensors, burnpackAlignment).size()) % burnpackAlignment;
        const FileLayout index = indexWith(std::move(tensors), 2 * burnpackAlignment - excess);

        FileLayout file;
        file.addText(burnpackMagic);
        file.addLittle(burnpackVersion);
        file.addLittle(static_cast<std::uint32_t>(index.size()));
        file.append(index);
        return file;
    }

    const Model& m_model;
    const ExportOptions& m_options;
    Progress& m_progress;
    std::optional<BurnRelease> m_chosen;
    std::optional<std::vector<ParamState>> m_states;
    bool m_isResaved = m_model.origin.format.id == "burnpack";
    Diagnostics m_diagnostics;
};

}  // namespace

WritePlan planBurnpack(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                       Progress& progress) {
    BurnpackWriter writer(model, options, progress);
    FileLayout file = writer.write();
    return {{{target, std::move(file)}}, writer.diagnostics()};
}

}  // namespace ember::burn
