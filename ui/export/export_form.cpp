#include "ui/export/export_form.h"

#include "core/base/text.h"
#include "core/formats/burn/release.h"
#include "core/formats/burn/scheduler.h"
#include "core/formats/export.h"
#include "core/formats/registry.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"

#include <QCheckBox>
#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QStyledItemDelegate>

namespace ember::ui {
namespace {

std::string valueOf(const QComboBox& box) {
    return box.currentData().toString().toStdString();
}

/// Picks the first entry where none has that value.
void choose(QComboBox& box, std::string_view value) {
    const QSignalBlocker quiet(box);
    box.setCurrentIndex(std::max(0, box.findData(toQString(value))));
}

void tick(QCheckBox& box, bool ticked) {
    const QSignalBlocker quiet(box);
    box.setChecked(ticked);
}

}  // namespace

ExportForm::ExportForm(std::filesystem::path source, QWidget* parent)
    : QWidget(parent), m_source(std::move(source)), m_rows(new QFormLayout(this)),
      m_format(addChoice(tr("&Format"), "format")), m_preset(addChoice(tr("&Recorder"), "preset")),
      m_precision(addChoice(tr("&Precision"), "precision")), m_version(addChoice(tr("Burn &version"), "version")),
      m_scheduler(addChoice(tr("S&cheduler"), "scheduler")), m_shards(addChoice(tr("S&hards"), "shards")),
      m_gzip(new QCheckBox(tr("Compress with &gzip"))),
      m_template(addPathRow(m_rows->rowCount(), tr("&Template"), "template", [this] { browseForTemplate(); })) {
    m_rows->setContentsMargins({});
    m_rows->setHorizontalSpacing(space(4));
    m_rows->setVerticalSpacing(space(2));
    m_rows->addRow(QString(), m_gzip);
    m_gzip->setObjectName("gzip");
    m_template->setPlaceholderText(tr("Optional: a file of the same model, or its Rust source"));
    fillChoices();
    settle();

    connect(m_preset, &QComboBox::currentIndexChanged, this, &ExportForm::applyPreset);
    const auto leavePreset = [this] {
        choose(*m_preset, {});
        settle();
    };
    connect(m_format, &QComboBox::currentIndexChanged, this, leavePreset);
    connect(m_precision, &QComboBox::currentIndexChanged, this, leavePreset);
    connect(m_gzip, &QCheckBox::toggled, this, leavePreset);
    connect(m_version, &QComboBox::currentIndexChanged, this, &ExportForm::changed);
    connect(m_scheduler, &QComboBox::currentIndexChanged, this, &ExportForm::changed);
    connect(m_shards, &QComboBox::currentIndexChanged, this, &ExportForm::changed);
    connect(m_template, &QLineEdit::textChanged, this, &ExportForm::changed);
}

QComboBox* ExportForm::addChoice(const QString& label, const char* name) {
    auto* box = new QComboBox;
    box->setObjectName(name);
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
    auto* edit = new QLineEdit;
    edit->setObjectName(name);
    edit->setAccessibleName(QString(label).remove('&'));
    auto* line = new QHBoxLayout(field);
    line->setContentsMargins({});
    line->addWidget(edit, 1);
    line->addWidget(makeButton(tr("Browse…"), "browse", ButtonLook::Plain, std::move(browse)));
    field->setFocusProxy(edit);
    m_rows->insertRow(row, label, field);
    return edit;
}

void ExportForm::fillChoices() {
    for (const auto& format : allFormats()) {
        if (const FormatInfo info = format->info(); info.canWrite)
            m_format->addItem(toQString(info.title + " (." + info.extensions.front() + ")"), toQString(info.id));
    }
    m_preset->addItem(tr("No preset"), QString());
    for (const burn::Preset& preset : burn::allPresets()) {
        if (formatWithId(preset.format))
            m_preset->addItem(toQString(preset.name) + "Recorder", toQString(preset.name));
    }
    m_precision->addItem(tr("Keep as it is"), QString());
    for (const auto& [title, precision] :
         {std::pair(tr("Half (f16)"), Precision::Half), std::pair(tr("Brain float (bf16)"), Precision::BF16),
          std::pair(tr("Full (f32)"), Precision::Full), std::pair(tr("Double (f64)"), Precision::Double)})
        m_precision->addItem(title, toQString(nameOf(precision)));
    m_version->addItem(tr("Automatic"), QString());
    m_version->setToolTip(
        tr("Automatic keeps a record's own version, and writes a burnpack that every release reads."));
    for (burn::Release release = burn::newestKnown; release >= burn::oldestWritten; --release.minor)
        m_version->addItem(toQString(release.text()), toQString(release.text()));
    m_shards->addItem(tr("One file"), QString());
    for (const std::uint64_t mebibytes : {100, 500, 1024, 2048, 5120, 10240})
        m_shards->addItem(tr("At most %1 each").arg(toQString(formatBytes(mebibytes << 20))),
                          QString::number(mebibytes << 20));
}

void ExportForm::offerSchedulers() {
    m_scheduler->addItem(tr("Unknown"), QString());
    for (const std::string& name : burn::schedulerNames())
        m_scheduler->addItem(toQString(name), toQString(name));
    m_scheduler->setToolTip(tr("Most schedulers save a bare count, which does not say whose it is."));
    settle();
}

std::string ExportForm::format() const {
    return valueOf(*m_format);
}

bool ExportForm::isRecord() const {
    return format().starts_with("burn-");
}

ExportOptions ExportForm::options() const {
    ExportOptions options{
        .format = format(), .precision = precisionNamed(valueOf(*m_precision)), .preset = valueOf(*m_preset)};
    if (m_rows->isRowVisible(m_version)) {
        options.burnVersion = valueOf(*m_version);
        options.templateFile = typedPath(m_template->text());
        options.scheduler = valueOf(*m_scheduler);
    }
    if (m_rows->isRowVisible(m_shards))
        options.shardSize = parseIndex(valueOf(*m_shards));
    return options;
}

void ExportForm::setOptions(const ExportOptions& options) {
    choose(*m_format, options.format);
    choose(*m_precision, options.precision ? nameOf(*options.precision) : "");
    choose(*m_version, options.burnVersion);
    choose(*m_shards, options.shardSize ? std::to_string(*options.shardSize) : "");
    choose(*m_preset, options.preset);
    m_template->setText(fromPath(options.templateFile));
    applyPreset();
}

std::string ExportForm::extension() const {
    const Format* chosen = formatWithId(format());
    return chosen ? chosen->info().extensions.front() + (isRecord() && m_gzip->isChecked() ? ".gz" : "") : "";
}

void ExportForm::followName(const std::filesystem::path& name) {
    const Format* named = formatForName(name);
    const std::string typed = knownExtension(name);
    if (!named || !named->info().canWrite || typed == extension())
        return;
    choose(*m_format, named->info().id);
    choose(*m_preset, {});
    tick(*m_gzip, typed.ends_with(".gz"));
    settle();
}

void ExportForm::browseForTemplate() {
    chooseTemplate(this, m_source, [this](const std::filesystem::path& file) { m_template->setText(fromPath(file)); });
}

void ExportForm::applyPreset() {
    if (const std::string name = valueOf(*m_preset); !name.empty()) {
        const burn::Preset& preset = burn::presetNamed(name);
        choose(*m_format, preset.format);
        choose(*m_precision, nameOf(preset.precision));
        tick(*m_gzip, preset.extension.ends_with(".gz"));
    }
    settle();
}

void ExportForm::settle() {
    const bool isBurn = format().starts_with("burn");
    m_rows->setRowVisible(m_preset, isBurn);
    m_rows->setRowVisible(m_version, isBurn);
    m_rows->setRowVisible(m_template->parentWidget(), isBurn);
    m_rows->setRowVisible(m_scheduler, isBurn && m_scheduler->count() > 0);
    m_rows->setRowVisible(m_gzip, isRecord());
    m_rows->setRowVisible(m_shards, format() == "safetensors");
    emit changed();
}

}  // namespace ember::ui
