
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/formats/burn/bincode/bincode.h"
#include "core/formats/burn/bincode/scan.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/formats.h"
#include "core/formats/burn/harms.h"
#include "core/formats/burn/reading.h"
#include "core/formats/burn/record/optimizer.h"
#include "core/formats/burn/record/record_format.h"
#include "core/formats/burn/record/scheduler.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/burn/schema/conform.h"
#include "core/formats/burn/templates/matching.h"
#include "core/formats/burn/templates/template.h"
#include "core/model/tree.h"

#include <fmt/format.h>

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

/// Reads one bincode record in the best way that is possible: a type if one is known, and else a scan.
class RecordReader {
public:
    RecordReader(const ReadRequest& request, Progress& progress) : m_request(request), m_progress(progress) {
        ByteReader reader(request.bytes);
        m_envelope = readEnvelope(reader);
        m_itemBegin = reader.position();
    }

    Model read() {
        if (!m_envelope && startsLikeState(m_request.bytes.text())) {
            readState(m_request.bytes, m_model, m_details->skeleton.emplace(), m_progress);
        } else if (!readOptimizer() && !(isNamedAsScheduler() && readScheduler())) {
            const Template pattern = Template::load(m_request.options.templateFile, m_progress);
            readBy(pattern);
            m_model.origin.templateFile = m_request.options.templateFile;
        }
        return finish();
    }

    Model readAgain(const Template& pattern, const BincodeSkeleton& scanned) {
        m_scanned = &scanned;
        readBy(pattern);
        m_model.origin.templateFile = pattern.name();
        return finish();
    }

private:
    void readBy(const Template& pattern) {
        if (!pattern.source || !readByRustSource(pattern))
            readByScan(pattern);
    }

    BincodeSkeleton scan() const {
        return m_scanned != nullptr ? *m_scanned : scanForTensors(m_request.bytes, m_itemBegin, m_envelope, m_progress);
    }

    Model finish() {
        m_model.details = m_details;
        m_model.origin.writer = "Burn 0.6 or earlier";
        if (m_envelope) {
            m_model.metadata = m_envelope->entries();
            describeOrigin(m_model, *m_envelope);
        }
        completeWithTemplate(m_model, m_request, m_progress);
        return std::move(m_model);
    }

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
            m_model.origin.release = m_model.origin.fieldsOf = schema.release();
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
        for (const BurnRelease release : releasesToTry(m_envelope)) {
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
        const BurnRelease release = releasesToTry(m_envelope).front();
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
        std::optional<Error> otherSizes;
        for (const BurnRelease release : releasesToTry(m_envelope)) {
            Schema schema(release, pattern.source);
            std::vector<std::pair<std::string, NodePtr>> fitting;
            for (const std::string& name : pattern.rootTypes) {
                const Result<const Type*> type = attempt([&] { return &schema.userType(name); });
                if (!type && !unresolved)
                    unresolved = type.error();
                if (!type || !readAs(schema, **type, furthest))
                    continue;
                if (const Result<> sized = attempt([&] { checkSizes(m_model.tree, **type, *pattern.source); }))
                    fitting.emplace_back(name, m_model.tree);
                else
                    otherSizes = sized.error();
            }
            if (fitting.empty())
                continue;
            if (fitting.size() > 1)
                m_model.guesses.push_back(harmThat(
                    fmt::format("The types {} and {} both fit the file, and the names are those of the first.",
                                fitting[0].first, fitting[1].first),
                    fmt::format("End the template's name in #{} or #{}.", fitting[0].first, fitting[1].first)));
            m_details->source = pattern.source;
            std::tie(m_details->rootType, m_model.tree) = fitting.front();
            return true;
        }
        if (otherSizes)
            fail(*otherSizes);
        // A file that is cut inside a tensor says so here, which is better than blaming the template.
        if (scan().slots.empty())
            return false;
        if (unresolved || !furthest)
            fail(unresolved.value_or(
                Error{.code = ErrorCode::TemplateMismatch, .cause = "the dtypes contradict the metadata"}));
        // A wrong type takes any bytes for a size, and the limit that this breaks would tell the user nothing.
        const bool isMisread = furthest->error.code == ErrorCode::LimitExceeded;
        Error error = templateMismatch(furthest->path,
                                       isMisread ? "the file does not match it from there on" : furthest->error.cause);
        error.offset = furthest->error.offset;
        fail(error);
    }

    void readByScan(const Template& pattern) {
        BincodeSkeleton& skeleton = m_details->skeleton.emplace(scan());
        if (m_envelope)
            m_model.origin.release = skeleton.dialect.release;
        if (pattern.model && pattern.hasNames() && !skeleton.slots.empty()) {
            nameAfter(*pattern.model, skeleton);
            return;
        }

        m_model.namesGuessed = !skeleton.slots.empty();
        m_model.tree = guessModules(skeleton);
        if (skeleton.slots.empty())
            readWithoutTensors();
        else
            warnOfGuesses(skeleton);
    }

    void readWithoutTensors() {
        const std::size_t itemSize = m_request.bytes.size() - m_itemBegin;
        if (itemSize > 0 && readScheduler()) {
            m_details->skeleton.reset();
            m_model.warnings.push_back(warningThat("The record holds no tensor, and is taken for a scheduler's."));
            return;
        }
        m_model.tree =
            itemSize == 0
                ? noneNode()
                : makeNode({.kind = NodeKind::Opaque, .typeName = counted(itemSize, "byte") + " with no tensor"});
        // The record of a constant learning rate is empty.
        if (itemSize > 0 || !isNamedAsScheduler())
            m_model.omissions.push_back(
                harmThat("The record holds no tensor, so it may be cut before its first parameter.",
                         "If it is whole, give its Rust source.", Option::Template));
    }

    void nameAfter(const Model& named, BincodeSkeleton& skeleton) {
        std::vector<NodePtr> nodes = transformed(skeleton.slots, &Slot::node);
        const std::vector<std::size_t> places = matchByIdOrOrder(nodes, named);
        const Children tensors = tensorsOf(named.tree);
        for (std::size_t slot = 0; slot < places.size(); ++slot) {
            const Child& twin = tensors[places[slot]];
            if (skeleton.slots[slot].node->dtypeGuessed && !twin.node->dtypeGuessed)
                skeleton.settleKind(slot, twin.node->tensor->kind(), m_progress);
            skeleton.slots[slot].path = twin.name;
            nodes[places[slot]] = skeleton.slots[slot].node;
        }
        m_model.tree = withTensors(named.tree, nodes, Scalars::Blanked);
        m_model.origin.fieldsOf = named.origin.fieldsOf;

        if (holdsScalars(named.tree))
            return;  // its numbers and strings lie in the gaps, and the tree shows them as unread
        if (const std::vector<std::string> gaps = unexplainedGaps(skeleton); !gaps.empty())
            noteUnread(m_model, listSome(gaps));
        else if (const auto saved = Envelope::from(named.metadata); saved && m_envelope &&
                                                                    saved->version == m_envelope->version &&
                                                                    m_model.origin.release > BurnRelease{7})
            checkTail(skeleton, leavesOf(named.tree));
    }

    /// Every nil that a record of the same version has after its last tensor is at least one byte here.
    void checkTail(const BincodeSkeleton& skeleton, const Children& leaves) {
        const auto last = std::ranges::find_if(leaves.rbegin(), leaves.rend(),
                                               [](const Child& leaf) { return leaf.node->tensor.has_value(); });
        if (std::ssize(skeleton.gapBefore(skeleton.slots.size())) < last - leaves.rbegin())
            m_model.omissions.push_back(
                harmThat("The file ends before the template's last fields, so it may be cut short.",
                         "Save or download it anew, or give its Rust source.", Option::Template));
    }

    void warnOfGuesses(const BincodeSkeleton& skeleton) {
        m_model.warnings.push_back(
            {.severity = Severity::Warning,
             .message = "Bincode stores no names, so these are guessed from shapes and order. Without the model's "
                        "source, we cannot tell whether the file is complete.",
             .remedy = "For the real names, give the model's Rust source or a named file of it.",
             .option = Option::Template});
        if (const std::vector<std::string> unexplained = unexplainedGaps(skeleton); !unexplained.empty())
            m_model.warnings.push_back(warningThat(
                fmt::format("Some bytes are not understood, and may be numbers, strings or a cut tensor: {}. "
                            "Only a .bin keeps them.",
                            listSome(unexplained))));
    }

    const ReadRequest& m_request;
    Progress& m_progress;
    std::optional<Envelope> m_envelope;
    std::uint64_t m_itemBegin = 0;
    const BincodeSkeleton* m_scanned = nullptr;
    std::shared_ptr<Details> m_details = std::make_shared<Details>();
    Model m_model;
};

bool haveSameNames(const Model& one, const Model& other) {
    return std::ranges::equal(tensorsOf(one.tree), tensorsOf(other.tree), [](const Child& left, const Child& right) {
        return left.name == right.name && left.node->id == right.node->id;
    });
}

/// Tries each template nearby on a nameless file.
class NameSearch {
public:
    NameSearch(const Model& nameless, const ReadRequest& request, Progress& progress)
        : m_nameless(nameless), m_request(request), m_progress(progress) {}

    Model run() {
        trySources();
        tryNamedFiles();
        if (m_readings.size() == 1) {
            Model named = std::move(m_readings.front());
            named.warnings.push_back(warningThat(fmt::format(
                "The names come from {}, which lies nearby and fits the file.", named.origin.templateFile.string())));
            return named;
        }
        Model model = m_nameless;
        for (const Model& reading : m_readings)
            model.origin.rivalTemplates.push_back(reading.origin.templateFile.string());
        if (!m_readings.empty())
            model.warnings.push_back(rivalNames(model, Severity::Warning));
        return model;
    }

private:
    std::optional<Model> readBy(const Template& pattern) {
        Result<Model> model = attempt(
            [&] { return RecordReader(m_request, m_progress).readAgain(pattern, *detailsOf(m_nameless).skeleton); });
        m_progress.checkCancelled();
        return model ? std::optional(std::move(*model)) : std::nullopt;
    }

    void keep(Model model) {
        const auto twin =
            std::ranges::find_if(m_readings, [&](const Model& other) { return haveSameNames(model, other); });
        if (twin == m_readings.end())
            m_readings.push_back(std::move(model));
        else if (!detailsOf(*twin).source && distanceOfFields(model) < distanceOfFields(*twin))
            *twin = std::move(model);
    }

    /// A record of the file's own release has all of its stateless fields, and a burnpack has none.
    static int distanceOfFields(const Model& model) {
        return model.origin.fieldsOf == model.origin.release ? 0 : model.origin.fieldsOf ? 1 : 2;
    }

    void trySources() {
        for (const Template& file : sourcesNear(std::span(&m_request.path, 1), m_progress)) {
            for (const std::string& name : file.rootTypes) {
                Template pattern = file;
                pattern.rootTypes = {name};
                if (std::optional<Model> model = readBy(pattern))
                    keep(std::move(*model));
            }
        }
    }

    /// A file with the same ids is the same model. The others fit only by their shapes, and count where there is none.
    void tryNamedFiles() {
        std::vector<Model> byId;
        std::vector<Model> byShape;
        for (const std::filesystem::path& file : burnFilesBeside(m_request.path, Names::Stored)) {
            const Result<Template> pattern = attempt([&] { return Template::load(file, m_progress); });
            std::optional<Model> model = pattern ? readBy(*pattern) : std::nullopt;
            // A conversion of the nameless file would only hand our own guesses back.
            if (!model || haveSameNames(*model, m_nameless))
                continue;
            if (shareAnId(m_nameless, *pattern->model))
                byId.push_back(std::move(*model));
            else if (const std::string* producer = textOf(findChild(pattern->model->metadata, "producer"));
                     producer == nullptr || *producer == "burn")  // else its order need not be that of the fields
                byShape.push_back(std::move(*model));
        }
        for (Model& model : byId.empty() ? byShape : byId)
            keep(std::move(model));
    }

    const Model& m_nameless;
    const ReadRequest& m_request;
    Progress& m_progress;
    std::vector<Model> m_readings;  ///< One for each set of names.
};

class BincodeFormat final : public RecordFormat {
public:
    BincodeFormat() : RecordFormat(Recorder::Bincode) {}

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
        // Development builds before 0.7 wrote no metadata, and start with a state tree or with a UUID.
        return startsLikeState(text) || (text.starts_with('\x24') && idAtStart(text)) ? Confidence::Possible
                                                                                      : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        Model model = RecordReader(request, progress).read();
        std::error_code error;
        if (model.namesGuessed && request.options.templateFile.empty() &&
            std::filesystem::is_regular_file(request.path, error))
            return NameSearch(model, request, progress).run();
        return model;
    }
};

}  // namespace

std::unique_ptr<Format> bincodeFormat() {
    return std::make_unique<BincodeFormat>();
}

}  // namespace ember::burn
