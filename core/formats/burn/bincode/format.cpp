#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/burn/bincode/bincode.h"
#include "core/formats/burn/bincode/reader.h"
#include "core/formats/burn/bincode/state.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/formats.h"
#include "core/formats/burn/harms.h"
#include "core/formats/burn/record/record_format.h"
#include "core/formats/burn/templates/nearby.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::burn {
namespace {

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
        Result<Model> model = attempt([&] { return readBincodeBy(pattern, m_nameless, m_request, m_progress); });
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
        // Development builds before 0.7 wrote no metadata.
        return startsLikeState(text) || startsWithUuid(text) ? Confidence::Possible : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        Model model = readBincode(request, progress);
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
