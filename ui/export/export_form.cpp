#include "ui/export/export_form.h"

#include "core/api/hub_conversion.h"
#include "core/base/text.h"
#include "core/formats/export.h"
#include "core/formats/registry.h"
#include "core/formats/templates.h"
#include "core/model/burn_release.h"
#include "core/model/foreign_layout.h"
#include "core/model/layout.h"
#include "ui/common/controls.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/export/quantize_rows.h"

#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QStyledItemDelegate>

#include <algorithm>

namespace ember::ui {
namespace {

using api::allRecorders;
using api::Purpose;
using api::Recorder;

const Recorder& recorderIn(const QComboBox& box) {
    return allRecorders().at(box.currentIndex());
}

template <typename Predicate>
void chooseRecorderIf(QComboBox& box, Predicate fits) {
    const QSignalBlocker quiet(box);
    if (const auto found = std::ranges::find_if(allRecorders(), fits); found != allRecorders().end())
        box.setCurrentIndex(static_cast<int>(found - allRecorders().begin()));
}

bool usesExtension(const FormatInfo& format, const std::string& extension) {
    return std::ranges::count(format.extensions, extension) > 0;
}

std::string valueOf(const QComboBox& box) {
    return box.currentData().toString().toStdString();
}

/// Picks the first entry where none has that value.
void choose(QComboBox& box, std::string_view value) {
    const QSignalBlocker quiet(box);
    box.setCurrentIndex(std::max(0, box.findData(toQString(value))));
}

}  // namespace

ExportForm::ExportForm(std::filesystem::path source, QWidget* parent)
    : QWidget(parent), m_source(std::move(source)), m_rows(new QFormLayout(this)),
      m_format(addChoice(tr("&Format"), "format")), m_version(addChoice(tr("Burn &version"), "version")),
      m_recorder(addChoice(tr("&Recorder"), "recorder")), m_layout(addChoice(tr("&Layout"), "layout")),
      m_quantize(new QuantizeRows(*m_rows, m_source)), m_precision(addChoice(tr("&Precision"), "precision")),
      m_scheduler(addChoice(tr("S&cheduler"), "scheduler")), m_shards(addChoice(tr("S&hards"), "shards")),
      m_template(addPathRow(m_rows->rowCount(), tr("&Template"), "template", [this] { browseForTemplate(); })) {
    m_rows->setContentsMargins({});
    m_rows->setHorizontalSpacing(space(4));
    m_rows->setVerticalSpacing(space(2));
    m_template->setPlaceholderText(tr("A file of the same model, or its Rust source"));
    fillChoices();
    chooseRecorder(format().id, false);
    updateRows();

    connect(m_format, &QComboBox::currentIndexChanged, this, [this] {
        chooseRecorder(format().id, false);
        updateRows();
    });
    connect(m_recorder, &QComboBox::currentIndexChanged, this, [this] {
        choose(*m_format, recorderIn(*m_recorder).format);
        updateRows();
    });
    connect(m_quantize, &QuantizeRows::changed, this, &ExportForm::updateRows);
    for (const QComboBox* box : {m_version, m_layout, m_precision, m_scheduler, m_shards})
        connect(box, &QComboBox::currentIndexChanged, this, &ExportForm::changed);
    connect(m_template, &QLineEdit::textChanged, this, &ExportForm::changed);
}

QComboBox* ExportForm::addChoice(const QString& label, const char* name) {
    QComboBox* box = named(new QComboBox, name);
    box->setItemDelegate(new QStyledItemDelegate(box));  // the default one ignores the style sheet
    box->setMaxVisibleItems(16);
    m_rows->addRow(label, box);
    return box;
}

QLineEdit* ExportForm::addPathRow(const QString& label, const char* name, std::function<void()> browse) {
    return addPathRow(m_pathRows++, label, name, std::move(browse));
}

QLineEdit* ExportForm::addPathRow(int row, const QString& label, const char* name, std::function<void()> browse) {
    auto* field = new QWidget;
    QLineEdit* edit = named(new QLineEdit, name, QString(label).remove('&'));
    addAll(tightRow(-1, field), {{edit, 1}, makeButton(tr("Browse…"), "browse", ButtonLook::Plain, std::move(browse))});
    field->setFocusProxy(edit);
    m_rows->insertRow(row, label, field);
    return edit;
}

void ExportForm::fillChoices() {
    for (const auto& format : allFormats()) {
        if (const FormatInfo info = format->info(); info.canWrite)
            m_format->addItem(toQString(info.title + " (." + info.extensions.front() + ")"), toQString(info.id));
    }
    for (const Recorder& recorder : allRecorders())
        m_recorder->addItem(toQString(recorder.title + " (." + recorder.extension + ")"));
    m_precision->setToolTip(tr("A half-precision record counts as the f32 model that its recorder loads."));
    m_precision->addItem(tr("The model's own"), QString());
    for (const auto& [title, precision] :
         {std::pair(tr("Half (f16)"), Precision::Half), std::pair(tr("Brain float (bf16)"), Precision::BF16),
          std::pair(tr("Full (f32)"), Precision::Full), std::pair(tr("Double (f64)"), Precision::Double)})
        m_precision->addItem(title, toQString(nameOf(precision)));
    m_version->addItem(tr("Automatic"), QString());
    m_version->setToolTip(
        tr("Automatic keeps a record's own version, and writes a burnpack that every release reads."));
    for (const std::string& release : choicesOfSetting(releaseSetting))
        m_version->addItem(toQString(release), toQString(release));
    m_shards->addItem(tr("One file"), QString());
    for (const std::uint64_t mebibytes : {100, 500, 1024, 2048, 5120, 10240})
        m_shards->addItem(tr("At most %1 each").arg(toQString(formatBytes(mebibytes << 20))),
                          QString::number(mebibytes << 20));
}

void ExportForm::offerSchedulers() {
    m_scheduler->addItem(tr("Unknown"), QString());
    for (const std::string& name : choicesOfSetting(schedulerSetting))
        m_scheduler->addItem(toQString(name), toQString(name));
    m_scheduler->setToolTip(tr("Most schedulers save a bare count, which does not say whose it is."));
    updateRows();
}

void ExportForm::offerLayouts() {
    m_layout->addItem(tr("What the format's framework needs"), QString());
    m_layout->addItem(tr("Keep it: a raw copy"), "keep");
    for (const Layout layout : {Layout::Burn, Layout::PyTorch})
        m_layout->addItem(tr("%1's").arg(toQString(titleOf(layout))), toQString(nameOf(layout)));
    m_layout->setToolTip(tr("safetensors and NumPy serve both frameworks, and keep the model's layout unless asked."));
    updateRows();
}

void ExportForm::setModel(const Model& model) {
    const Origin& origin = model.origin;
    m_ownFormat = origin.format;
    m_ownExtension = knownExtension(origin.file);
    if (!origin.format.extensions.empty() &&
        (!usesExtension(origin.format, m_ownExtension) || m_ownExtension.ends_with("index.json"))) {
        m_ownExtension = origin.format.extensions.front();
        if (origin.gzipped && usesExtension(origin.format, m_ownExtension + ".gz"))
            m_ownExtension += ".gz";
    }
    m_likelyRelease = std::clamp(origin.writerRelease().value_or(burn::lastWithRecorders), burn::oldestWritten,
                                 burn::lastWithRecorders)
                          .text();
    if (isScheduler(model))
        offerSchedulers();
    // No framework that we port to could use these weights.
    if (!foreignLayoutOf(model).empty())
        choose(*m_format, formatOf(Purpose::HuggingFace));
}

void ExportForm::setPurpose(Purpose purpose) {
    adopt(purpose);
    updateRows();
}

void ExportForm::adopt(Purpose purpose) {
    if (purpose == m_purpose)
        return;
    m_purpose = purpose;
    m_wantsTemplate = false;
    choose(*m_version, purpose == Purpose::OlderBurn ? m_likelyRelease : "");
    const bool keepsRecord = purpose == Purpose::OlderBurn && m_ownFormat.isRecord;
    if (const std::string id = keepsRecord ? m_ownFormat.id : formatOf(purpose); !id.empty()) {
        choose(*m_format, id);
        chooseRecorder(format().id, keepsRecord && m_ownExtension.ends_with(".gz"));
    }
}

void ExportForm::chooseRecorder(const std::string& format, bool isGzipped) {
    chooseRecorderIf(*m_recorder, [&](const Recorder& recorder) {
        return recorder.format == format &&
               (!formatWithId(format)->info().isRecord || recorder.extension.ends_with(".gz") == isGzipped);
    });
}

FormatInfo ExportForm::format() const {
    return m_purpose == Purpose::AsItIs ? m_ownFormat : formatWithId(valueOf(*m_format))->info();
}

std::string ExportForm::shownValueOf(QComboBox* box) const {
    return m_rows->isRowVisible(box) ? valueOf(*box) : "";
}

ExportOptions ExportForm::options() const {
    return {
        .format = m_purpose == Purpose::HubFolder ? std::string(api::hubFolderFormat) : format().id,
        .precision = precisionNamed(shownValueOf(m_precision)),
        .settings = {{presetSetting, m_rows->isRowVisible(m_recorder) ? recorderIn(*m_recorder).preset : ""},
                     {releaseSetting, m_purpose == Purpose::Burn ? burn::newestKnown.text() : shownValueOf(m_version)},
                     {schedulerSetting, shownValueOf(m_scheduler)}},
        .templateFile = format().framework == Layout::Burn ? typedPath(m_template->text()) : std::filesystem::path(),
        .shardSize = parseIndex(shownValueOf(m_shards))};
}

api::PortRequest ExportForm::portRequest() const {
    const std::string layout = shownValueOf(m_layout);
    api::PortRequest request{.keepsLayout = m_purpose == Purpose::AsItIs || layout == "keep",
                             .weightsAlone = m_purpose == Purpose::HuggingFace,
                             .to = m_purpose == Purpose::HuggingFace ? Layout::PyTorch : layoutNamed(layout),
                             .burnVersion = options().setting(releaseSetting)};
    if (m_rows->isRowVisible(m_template->parentWidget()))
        request.templateFile = typedPath(m_template->text());
    return request;
}

Result<api::QuantizeRequest> ExportForm::quantizeRequest() const {
    return attempt([this] { return m_quantize->request(); });
}

void ExportForm::setQuantizeType(const std::string& type) {
    m_quantize->setType(type);
}

std::string ExportForm::quantizeLabel() const {
    return m_quantize->label();
}

void ExportForm::setOptions(const ExportOptions& options) {
    if (!options.format.empty() && options.format != format().id && m_purpose != Purpose::HubFolder) {
        choose(*m_format, options.format);
        chooseRecorder(options.format, false);
    }
    if (!options.setting(presetSetting).empty()) {
        chooseRecorderIf(*m_recorder, [name = presetNamed(options.setting(presetSetting)).name](
                                          const Recorder& recorder) { return recorder.preset == name; });
        choose(*m_format, recorderIn(*m_recorder).format);
    }
    if (!options.setting(releaseSetting).empty() || m_purpose != Purpose::OlderBurn)
        choose(*m_version, options.setting(releaseSetting));
    choose(*m_precision, options.precision ? nameOf(*options.precision) : "");
    choose(*m_scheduler, options.setting(schedulerSetting));
    choose(*m_shards, options.shardSize ? std::to_string(*options.shardSize) : "");
    m_template->setText(fromPath(options.templateFile));
    updateRows();
}

std::string ExportForm::extension() const {
    if (m_purpose == Purpose::AsItIs)
        return m_ownExtension;
    if (m_purpose == Purpose::HubFolder)
        return {};
    if (m_rows->isRowVisible(m_recorder))
        return recorderIn(*m_recorder).extension;
    return format().extensions.front();
}

void ExportForm::followName(const std::filesystem::path& name) {
    const std::string typed = knownExtension(name);
    const bool isGzipped = typed.ends_with(".gz");
    const bool keepsFormat = usesExtension(format(), typed);
    const FormatInfo named =
        keepsFormat ? format() : attempt([&] { return formatFor({}, name, {}).info(); }).value_or(FormatInfo());
    if (!named.canWrite || typed == extension())
        return;
    const bool keepsPurpose = keepsFormat || m_purpose == Purpose::Other ||
                              (m_purpose == Purpose::OlderBurn && named.framework == Layout::Burn);
    if (!keepsPurpose)
        adopt(api::purposeOf(named));
    choose(*m_format, named.id);
    chooseRecorder(named.id, isGzipped);
    updateRows();
}

void ExportForm::askForTemplate() {
    m_wantsTemplate = true;
    m_rows->setRowVisible(m_template->parentWidget(), true);
}

void ExportForm::browseForTemplate() {
    chooseTemplate(this, m_source, [this](const std::filesystem::path& file) { m_template->setText(fromPath(file)); });
}

void ExportForm::updateRows() {
    const FormatInfo chosen = format();
    const bool isBurn = chosen.framework == Layout::Burn;
    const bool isFree = m_purpose == Purpose::Other;
    const bool converts = m_purpose != Purpose::AsItIs;
    const bool picksRelease = isBurn && (isFree || m_purpose == Purpose::OlderBurn);
    const bool picksRecorder = picksRelease && (!isFree || chosen.isRecord);
    const bool hasTemplate = !m_template->text().isEmpty() && (isBurn || (converts && !chosen.holds.graph));
    m_rows->setRowVisible(m_format, isFree);
    m_rows->setRowVisible(m_version, picksRelease);
    m_rows->setRowVisible(m_recorder, picksRecorder);
    m_rows->setRowVisible(m_layout, isFree && !chosen.holds.graph && m_layout->count() > 0);
    m_quantize->setPurpose(m_purpose);
    m_rows->setRowVisible(m_precision, converts && !m_quantize->isOn() &&
                                           (!picksRecorder || recorderIn(*m_recorder).preset.empty()));
    m_rows->setRowVisible(m_scheduler, converts && isBurn && m_scheduler->count() > 0);
    m_rows->setRowVisible(m_shards, converts && chosen.holds.shards);
    m_rows->setRowVisible(m_template->parentWidget(), picksRelease || hasTemplate || m_wantsTemplate);
    emit changed();
}

}  // namespace ember::ui
