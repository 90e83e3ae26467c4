#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/burn/bincode.h"
#include "core/formats/burn/bincode_scan.h"
#include "core/formats/burn/bincode_state.h"
#include "core/formats/burn/conform.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/formats.h"
#include "core/formats/burn/matching.h"
#include "core/formats/burn/optimizer.h"
#include "core/formats/burn/reading.h"
#include "core/formats/burn/record_writer.h"
#include "core/formats/burn/scheduler.h"
#include "core/formats/burn/spelling.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::burn {
namespace {

/// The generated id whose one-byte length starts `text`, or nothing.
std::optional<std::string_view> idAtStart(std::string_view text) {
    const std::size_t length = text.empty() ? 0 : static_cast<unsigned char>(text.front());
    return length > 0 && text.size() > length && isSpelledLikeId(text.substr(1, length))
               ? std::optional(text.substr(1, length))
               : std::nullopt;
}

/// Reads one bincode record by the best means at hand: a type if one is known, and else a scan.
class RecordReader {
public:
    RecordReader(const ReadRequest& request, Progress& progress) : m_request(request), m_progress(progress) {
        ByteReader reader(request.bytes);
        m_envelope = readEnvelope(reader);
        m_itemBegin = reader.position();
    }

    Model read() {
        if (!m_envelope && startsLikeState(m_request.bytes.text())) {
            m_model.tree = readState(m_request.bytes, m_details->mould.emplace(), m_progress);
        } else if (!readOptimizer() && !(isNamedAsScheduler() && readScheduler())) {
            const Template pattern = Template::load(m_request.options.templateFile, m_progress);
            if (!pattern.source || !readByRustSource(pattern))
                readByScan(pattern);
        }
        m_model.details = m_details;
        m_model.origin.writer = "Burn 0.6 or earlier";
        if (m_envelope) {
            m_model.metadata = m_envelope->entries();
            describeOrigin(m_model, *m_envelope, *m_details->release);
        }
        completeWithTemplate(m_model, m_request.options, m_progress);
        return std::move(m_model);
    }

private:
    /// A failed reading, and how far it came.
    struct Attempt {
        Error error;
        std::string path;
        std::uint64_t reached = 0;
    };

    /// Takes the tree if the type explains the file to its last byte. Otherwise keeps the failure that came furthest.
    bool readAs(Schema& schema, const Type& type, std::optional<Attempt>& furthest) {
        ByteReader reader(m_request.bytes, m_itemBegin);
        BincodeDecoder decoder(reader, schema, dialectOf(m_envelope, schema.release()), m_progress);
        const Result<NodePtr> tree = attempt([&] {
            NodePtr value = decoder.value(type);
            if (!reader.atEnd())
                failCorrupt(reader.position(), fmt::format("the type ends, but the file has {} more",
                                                           counted(reader.remaining(), "byte")));
            return value;
        });
        m_progress.checkCancelled();
        // Sizes alone do not tell one release's f16 from another's bf16.
        const auto isUnexpected = [&](const Child& leaf) {
            const DType dtype = leaf.node->tensor->dtype();
            return sizeOf(dtype) == 2 && kindOf(dtype) == Kind::Float && m_envelope &&
                   m_envelope->floatType() != dtype && sizeOf(m_envelope->floatType().value_or(DType::F32)) == 2;
        };
        if (tree && std::ranges::none_of(tensorsOf(*tree), isUnexpected)) {
            m_model.tree = *tree;
            m_details->release = m_details->fieldsOf = schema.release();
            return true;
        }
        if (!tree && (!furthest || reader.position() > furthest->reached))
            furthest = {tree.error(), decoder.lastPath(), reader.position()};
        return false;
    }

    bool readOptimizer() {
        // A count, an id, and the number of variant V1.
        const std::string_view item = m_request.bytes.text().substr(m_itemBegin);
        const std::size_t countSize = item.starts_with('\xfb') ? 3 : item.starts_with('\xfc') ? 5 : 1;
        const auto id = item.size() > countSize ? idAtStart(item.substr(countSize)) : std::nullopt;
        if (!id || !item.substr(countSize + 1 + id->size()).starts_with('\0'))
            return false;
        std::optional<Attempt> cut;
        for (const Release release : releasesToTry(m_envelope)) {
            Schema schema(release);
            for (const std::string_view name : optimizerTypes()) {
                std::optional<Attempt> failure;
                if (readAs(schema, schema.burnType("Optimizer", std::string(name)), failure)) {
                    m_details->rootType = name;
                    if (const auto states = optimizerStates(m_model))
                        m_model.tree = recordFormOf(*states);  // without the type names, which are ours
                    return true;
                }
                if (failure && failure->error.code == ErrorCode::Truncated && (!cut || failure->reached > cut->reached))
                    cut = failure;
            }
        }
        if (cut)
            fail(cut->error);
        return false;
    }

    /// As a Learner names it. Some counts would otherwise pass for a file that is cut inside its first id.
    bool isNamedAsScheduler() const { return m_request.path.filename().string().starts_with("scheduler"); }

    bool readScheduler() {
        const Release release = releasesToTry(m_envelope).front();
        Schema schema(release);
        std::optional<Attempt> ignored;
        return m_envelope && std::ranges::any_of(schedulerTypes(release), [&](const std::string& name) {
                   return readAs(schema, schema.burnType(name), ignored);
               });
    }

    /// False for a file with no tensors that none of the types fits: a scheduler's, in a folder with one template.
    bool readByRustSource(const Template& pattern) {
        std::optional<Attempt> furthest;
        std::optional<Error> unresolved;
        for (const Release release : releasesToTry(m_envelope)) {
            Schema schema(release, pattern.source);
            std::vector<std::pair<std::string, NodePtr>> fitting;
            for (const std::string& name : pattern.rootTypes) {
                const Result<const Type*> type = attempt([&] { return &schema.userType(name); });
                if (!type && !unresolved)
                    unresolved = type.error();
                if (type && readAs(schema, **type, furthest))
                    fitting.emplace_back(name, m_model.tree);
            }
            if (fitting.empty())
                continue;
            if (fitting.size() > 1)
                m_model.warnings.push_back(
                    fmt::format("The types {} and {} both fit, and the first is used. End the template's "
                                "name in #{} to use the other.",
                                fitting[0].first, fitting[1].first, fitting[1].first));
            m_details->source = pattern.source;
            std::tie(m_details->rootType, m_model.tree) = fitting.front();
            return true;
        }
        // A file that is cut inside a tensor says so here, which is better than blaming the template.
        if (scanForTensors(m_request.bytes, m_itemBegin, m_envelope, m_progress).slots.empty())
            return false;
        if (unresolved || !furthest)
            fail(unresolved.value_or(
                Error{.code = ErrorCode::TemplateMismatch, .cause = "the dtypes contradict the metadata"}));
        Error error = attempt([&] { failMismatch(furthest->path, furthest->error.cause); }).error();
        error.offset = furthest->error.offset;
        fail(error);
    }

    void readByScan(const Template& pattern) {
        Mould& mould = m_details->mould.emplace(scanForTensors(m_request.bytes, m_itemBegin, m_envelope, m_progress));
        if (m_envelope)
            m_details->release = mould.dialect.release;
        if (pattern.model && pattern.hasNames() && !mould.slots.empty()) {
            nameAfter(*pattern.model, mould);
            return;
        }

        m_model.namesGuessed = !mould.slots.empty();
        m_model.tree = guessModules(mould);
        const std::size_t itemSize = m_request.bytes.size() - m_itemBegin;
        warnOfGuesses(mould);
        if (!mould.slots.empty())
            return;
        if (itemSize == 0)
            m_model.tree = noneNode();
        else if (readScheduler())
            m_details->mould.reset();
        else
            m_model.tree =
                makeNode({.kind = NodeKind::Opaque, .typeName = counted(itemSize, "byte") + " with no tensor"});
    }

    void nameAfter(const Model& named, Mould& mould) {
        std::vector<NodePtr> nodes;
        nodes.reserve(mould.slots.size());
        for (const Slot& slot : mould.slots)
            nodes.push_back(slot.node);
        const std::vector<std::size_t> places = matchByIdOrOrder(nodes, named);
        const Children tensors = tensorsOf(named.tree);
        for (std::size_t slot = 0; slot < places.size(); ++slot) {
            const Child& twin = tensors[places[slot]];
            if (mould.slots[slot].node->dtypeGuessed && !twin.node->dtypeGuessed)
                mould.settleKind(slot, twin.node->tensor->kind(), m_progress);
            mould.slots[slot].path = twin.name;
            nodes[places[slot]] = mould.slots[slot].node;
        }
        m_model.tree = withTensors(named.tree, nodes, Scalars::Blanked);
        m_details->fieldsOf = detailsOf(named).fieldsOf;
    }

    void warnOfGuesses(const Mould& mould) {
        std::vector<std::string>& warnings = m_model.warnings;
        if (mould.slots.empty()) {
            warnings.emplace_back(
                "The record holds no tensor. It is a scheduler's, or a file that was cut before its first parameter.");
            return;
        }
        warnings.emplace_back(
            "Bincode stores no names, so modules and names are guessed from shapes and order, and a cut "
            "between two parameters cannot be ruled out. A template (--template) gives the real names: "
            "any named file of the model, or its Rust source.");
        std::vector<std::string> unexplained;
        for (std::size_t slot = 0; slot <= mould.slots.size(); ++slot) {
            if (const std::string_view gap = mould.gapBefore(slot); !isOrdinaryGap(gap))
                unexplained.push_back(
                    fmt::format("{} at byte {}", counted(gap.size(), "byte"), gap.data() - mould.file.text().data()));
        }
        if (!unexplained.empty())
            warnings.push_back(
                fmt::format("Some bytes are not understood, and may be numbers, strings or a cut tensor: {}. "
                            "Only a .bin keeps them.",
                            listSome(unexplained)));
    }

    const ReadRequest& m_request;
    Progress& m_progress;
    std::optional<Envelope> m_envelope;
    std::uint64_t m_itemBegin = 0;
    std::shared_ptr<Details> m_details = std::make_shared<Details>();
    Model m_model;
};

class BincodeFormat final : public Format {
public:
    FormatInfo info() const override {
        return {"burn-bin", "Burn record (bincode)", {"bin", "bin.gz"}, true, recordCapabilities};
    }

    Confidence probe(ByteSpan head) const override {
        constexpr std::size_t enough = 1024;
        ByteReader reader(Bytes::copyOf(head.first(std::min(head.size(), enough))));
        const std::string_view text = reader.bytes().text();
        // The first string is the name of a float type, so its length is a control character.
        if (!text.empty() && static_cast<unsigned char>(text.front()) < ' ') {
            const auto envelope = attempt([&] { return readEnvelope(reader); });
            if (!envelope || *envelope)
                return envelope ? Confidence::Likely : Confidence::Possible;
        }
        // Development builds before 0.7 wrote no metadata.
        return startsLikeState(text) || (text.starts_with('\x24') && idAtStart(text)) ? Confidence::Possible
                                                                                      : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        return RecordReader(request, progress).read();
    }

    WritePlan plan(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                   Progress& progress) const override {
        return planRecord(Recorder::Bincode, model, target, options, progress);
    }
};

}  // namespace

std::unique_ptr<Format> bincodeFormat() {
    return std::make_unique<BincodeFormat>();
}

}  // namespace ember::burn
