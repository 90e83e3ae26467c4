#include "core/formats/export/rounding.h"

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/formats/gguf/stored_file.h"
#include "core/formats/gguf/tensor_types.h"
#include "core/model/element_type.h"
#include "core/model/role.h"
#include "core/model/scaled_tensors.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace ember {
namespace {

/// What becomes of one tensor, under all of its names.
struct Change {
    std::string path;
    Tensor before;
    Tensor after;
    std::shared_ptr<CastWitness> witness;  ///< Only where the new type is narrower.
    bool isVariance = false;
    bool isFactor = false;  ///< A weight that the input is multiplied by, unlike a bias.
    std::string damage;     ///< Why `after` will not do: "overflow f16 to infinity".
};

template <typename Predicate>
bool anyValue(const Tensor& tensor, Progress& progress, Predicate holds) {
    Scratch scratch;
    std::vector<double> values;
    for (std::uint64_t first = 0; first < tensor.elementCount(); first += Tensor::chunkLength) {
        progress.checkCancelled();
        values.resize(std::min(Tensor::chunkLength, tensor.elementCount() - first));
        tensor.readValues(first, values, scratch);
        if (std::ranges::any_of(values, holds))
            return true;
    }
    return false;
}

std::string damageOf(const Change& change, Progress& progress) {
    Scratch scratch;
    for (std::uint64_t first = 0; first < change.after.elementCount(); first += Tensor::chunkLength) {
        const std::uint64_t count = std::min(Tensor::chunkLength, change.after.elementCount() - first);
        change.after.read(first, count, scratch);
        progress.advance(count);
    }
    change.after.verifyUnchanged();
    if (change.witness->overflow)
        return fmt::format("overflow {} to infinity", change.after.typeName());
    const auto isLeft = [](double value) { return value != 0; };
    if (change.witness->underflow &&
        (change.isVariance || (change.isFactor && !anyValue(change.after, progress, isLeft))))
        return fmt::format("underflow {} to zero", change.after.typeName());
    return {};
}

class Rounding {
public:
    Rounding(const Model& model, const FormatInfo& target, std::optional<Precision> precision, Progress& progress)
        : m_model(model), m_precision(precision), m_progress(progress), m_isForBurn(target.framework == Layout::Burn),
          m_isForRecorder(target.isRecord), m_isForGgml(target.id == gguf::formatId), m_isForGraph(target.holds.graph),
          m_keepsEncodings(target == model.origin.format ||
                           (target.holds.burnQuantisation && model.origin.format.framework == Layout::Burn)) {}

    Rounded run(Scan scan) {
        const Children tensors = tensorsOf(m_model.tree);
        if (m_precision)
            m_dtype = floatTypeOf(*m_precision);
        else if (m_model.origin.format.isRecord && !m_isForRecorder)
            takeRecordersType(tensors, scan);
        else if (m_isForBurn && m_model.origin.format.framework != Layout::Burn)
            takeOneType(tensors);
        if (m_dtype) {
            const std::vector<std::string> undecoded = undecodedWeightsIn(m_model.tree);
            m_undecoded.insert(undecoded.begin(), undecoded.end());
        }
        std::vector<std::size_t> changeOf;
        changeOf.reserve(tensors.size());
        for (const Child& entry : tensors)
            changeOf.push_back(add(entry.name, *entry.node));
        if (scan == Scan::Now)
            findDamage();
        report();

        std::size_t next = 0;
        m_rounded.tree = mapTensors(m_model.tree, [&](const std::string& /*path*/, const Tensor& /*tensor*/) {
            return m_changes[changeOf.at(next++)].after;
        });
        return std::move(m_rounded);
    }

private:
    /// A recorder casts what it loads to the backend's float, which is f32 unless the values need more.
    void takeRecordersType(const Children& tensors, Scan scan) {
        const auto needsDouble = [](double value) { return !std::isnan(value) && static_cast<float>(value) != value; };
        bool changes = false;
        for (const Child& entry : tensors) {
            const Tensor& tensor = *entry.node->tensor;
            if (tensor.kind() != Kind::Float || tensor.encoding() || tensor.dtype() == DType::F32)
                continue;
            if (tensor.dtype() == DType::F64 && scan == Scan::Now && anyValue(tensor, m_progress, needsDouble))
                return;
            changes = true;
        }
        if (!changes)
            return;
        m_dtype = DType::F32;
        note("The floats are written as f32, which is what Burn's recorder gives a model.");
    }

    /// Burn cannot compute with weights of two float types. A cast that was asked for stands.
    void takeOneType(const Children& tensors) {
        std::set<DType> types;
        for (const Child& entry : tensors) {
            const Tensor& tensor = *entry.node->tensor;
            if (tensor.kind() != Kind::Float || !tensor.hasValues() ||
                roleOf(entry.name, *entry.node) > TensorRole::Statistic)
                continue;
            if (beforeCasts(tensor).dtype() != tensor.dtype())
                return;
            types.insert(tensor.dtype());
        }
        if (types.size() < 2)
            return;
        m_dtype = types.contains(DType::F64) ? DType::F64 : DType::F32;
        note(fmt::format("The weights have several float types, so all become {}, as Burn needs one.",
                         nameOf(*m_dtype)));
    }

    DType dtypeFor(const std::string& path, const Node& node) const {
        const DType own = node.tensor->dtype();
        if (!m_dtype || node.tensor->kind() != Kind::Float || m_undecoded.contains(path))
            return own;
        if (m_isForGgml)
            return gguf::needsF32(path, *node.tensor) ? DType::F32 : *m_dtype;
        // A recorder has one precision for all that it saves.
        if (m_isForRecorder || (!m_precision && m_model.origin.format.isRecord))
            return *m_dtype;
        const TensorRole role = roleOf(path, node);
        const bool widens =
            holdsExactly(*m_dtype, own) && (role == TensorRole::Buffer || m_model.origin.format.isRecord);
        return role <= TensorRole::Statistic || widens ? *m_dtype : own;
    }

    bool keepsEncoding(const Tensor& tensor) const {
        if (m_isForGgml)
            return !m_precision && gguf::blockIdOf(tensor);
        // A graph's nodes read integers of less than a byte as they are.
        if (m_isForGraph && tensor.kind() != Kind::Float && packingOf(elementTypeOf(tensor)))
            return true;
        return m_keepsEncodings && !(m_precision && isScaled(tensor));
    }

    std::size_t add(const std::string& path, const Node& node) {
        const Tensor& tensor = *node.tensor;
        Change change{.path = path, .before = tensor, .after = tensor};
        if (tensor.encoding() && keepsEncoding(tensor))
            return append(std::move(change));
        if (!tensor.hasValues())
            fail(ErrorCode::Unsupported,
                 fmt::format("the values of '{}' ({}) are not available, so it cannot be converted", path,
                             tensor.encoding() ? tensor.encoding()->description : tensor.typeName()),
                 "Drop that tensor first, or start from another file of the model.");
        const DType dtype = dtypeFor(path, node);
        if (tensor.encoding()) {
            m_decoded.push_back(path);
            change.before = change.after = cast(tensor, tensor.dtype());
        }
        if (dtype == tensor.dtype()) {
            if (m_dtype && tensor.kind() == Kind::Float && !holdsExactly(*m_dtype, dtype))
                m_spared.push_back(path);
            return append(std::move(change));
        }

        // Tied tensors stay one.
        const auto [known, isNew] =
            m_casts.emplace(std::tuple(tensor.source().get(), tensor.shape(), tensor.dtype()), m_changes.size());
        if (!isNew)
            return known->second;
        if (!holdsExactly(dtype, tensor.dtype())) {
            change.witness = std::make_shared<CastWitness>();
            change.isVariance = isVariance(path, node);
            change.isFactor = roleOf(path, node) == TensorRole::Weight && !path.ends_with("bias") &&
                              !path.ends_with("beta") && node.kind == NodeKind::Param;
            m_rounded.bytesToScan += tensor.storedSize();
        }
        change.after = cast(tensor, dtype, change.witness);
        return append(std::move(change));
    }

    std::size_t append(Change change) {
        m_changes.push_back(std::move(change));
        return m_changes.size() - 1;
    }

    void findDamage() {
        std::uint64_t total = 0;
        for (const Change& change : m_changes)
            total += change.witness ? change.after.elementCount() : 0;
        if (total == 0)
            return;
        m_progress.begin("Checking the range of the values", total);
        parallelFor(m_changes.size(), [this](std::size_t item, unsigned /*worker*/) {
            if (m_changes[item].witness)
                m_changes[item].damage = damageOf(m_changes[item], m_progress);
        });
    }

    void report() {
        std::size_t rounded = 0;
        for (Change& change : m_changes) {
            const std::string& path = change.path;
            // Burn computes in one float type, so a tensor cannot stay behind.
            if (!change.damage.empty() && m_isForBurn) {
                m_rounded.losses.push_back({Severity::Error,
                                            fmt::format("'{}' has values that {}.", path, change.damage), path,
                                            "Choose a precision with a wider range, such as bf16 or full."});
            } else if (!change.damage.empty()) {
                change.after = change.before;
                m_rounded.losses.push_back(warningThat(fmt::format("'{}' stays {}, as it has values that would {}.",
                                                                   path, change.before.typeName(), change.damage),
                                                       path));
                continue;
            } else if (change.witness && change.witness->underflow) {
                m_rounded.losses.push_back(warningThat(
                    fmt::format("'{}' has values that underflow {} to zero.", path, change.after.typeName()), path));
            }
            rounded += change.witness ? 1 : 0;
        }
        if (!m_decoded.empty())
            note(fmt::format("Quantised and sparse tensors are written as their plain values: {}.",
                             listSome(m_decoded)));
        if (rounded > 0 && m_precision)
            note(fmt::format("The values of {} are rounded to {}.", counted(rounded, "tensor"), nameOf(*m_dtype)));
        if (!m_spared.empty())
            note(fmt::format("{} keep their precision: {}.",
                             m_isForGgml ? "Vectors and norms" : "Settings, scales and buffers", listSome(m_spared)));
    }

    void note(std::string message) { m_rounded.losses.push_back(noteThat(std::move(message))); }

    const Model& m_model;
    std::optional<Precision> m_precision;
    Progress& m_progress;
    bool m_isForBurn;
    bool m_isForRecorder;
    bool m_isForGgml;
    bool m_isForGraph;
    bool m_keepsEncodings;
    std::optional<DType> m_dtype;
    std::set<std::string> m_undecoded;
    std::vector<Change> m_changes;
    std::map<std::tuple<const ElementSource*, Shape, DType>, std::size_t> m_casts;
    std::vector<std::string> m_decoded;
    std::vector<std::string> m_spared;
    Rounded m_rounded;
};

}  // namespace

Rounded roundedFor(const Model& model, const FormatInfo& target, std::optional<Precision> precision, Scan scan,
                   Progress& progress) {
    if (!precision || model.graph)
        return Rounding(model, target, precision, progress).run(scan);
    Model joined = model;
    joined.tree = joinScales(model.tree, model.assets);
    return Rounding(joined, target, precision, progress).run(scan);
}

}  // namespace ember
