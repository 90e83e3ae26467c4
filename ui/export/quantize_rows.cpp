#include "ui/export/quantize_rows.h"

#include "core/base/text.h"
#include "core/edit/edit_kind.h"
#include "ui/common/controls.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QStyledItemDelegate>

#include <algorithm>

namespace ember::ui {
namespace {

namespace fs = std::filesystem;
using api::Purpose;

constexpr const char* toSize = "size";
constexpr const char* byName = "named";
enum Source { NoFile, OwnText, InputFile, Imatrix };

void select(QComboBox& box, const QVariant& value) {
    box.setCurrentIndex(std::max(0, box.findData(value)));
}

std::vector<std::pair<std::string, std::string>> typesIn(QString text) {
    std::vector<std::pair<std::string, std::string>> types;
    text.replace(QRegularExpression(R"(\s*=\s*)"), "=");
    for (const QString& word : text.split(QRegularExpression(R"([,;]?(\s+|$))"), Qt::SkipEmptyParts)) {
        if (!word.contains('='))
            refuse("'" + word.toStdString() + "' has no type", "Write it like ffn_down=q6_k.");
        types.emplace_back(word.section('=', 0, -2).toStdString(), word.section('=', -1).toStdString());
    }
    return types;
}

}  // namespace

QuantizeRows::QuantizeRows(QFormLayout& rows, fs::path source)
    : QObject(rows.parentWidget()), m_rows(rows), m_source(std::move(source)),
      m_type(addChoice(tr("&Quantise to"), "quantize")), m_size(addLine(tr("Si&ze"), "targetSize")),
      m_types(addLine(tr("Types by &name"), "tensorTypes")),
      m_calibration(addChoice(tr("Cali&bration"), "calibration")),
      m_file(addLine(tr("Fr&om the file"), "calibrationFile",
                     [this] {
                         chooseFile(m_file, tr("Choose a file to calibrate with"), m_source,
                                    tr("Texts, tensors and importance matrices (*.txt *.md *.npz *.npy *.gguf)"),
                                    [this](const fs::path& file) { m_file->setText(fromPath(file)); });
                     })),
      m_savedImatrix(addLine(tr("Save the &matrix"), "savedImatrix", [this] {
          chooseTarget(m_savedImatrix, tr("Save the importance matrix"), folderForSaving(m_source) / "imatrix.gguf",
                       AskToReplace::No, [this](const fs::path& file) { m_savedImatrix->setText(fromPath(file)); });
      })) {
    m_size->setPlaceholderText(tr("The most that the file may take, such as 95MB or 1.5GiB"));
    m_types->setPlaceholderText(tr("Regular expressions with their types, such as ffn_down=q6_k attn_v=q8_0"));
    m_savedImatrix->setPlaceholderText(tr("Optional: a file for the importance matrix, in llama.cpp's form"));
    updateRows();
}

QComboBox* QuantizeRows::addChoice(const QString& label, const char* name) {
    QComboBox* box = named(new QComboBox, name);
    box->setItemDelegate(new QStyledItemDelegate(box));
    box->setMaxVisibleItems(16);
    m_rows.addRow(label, box);
    connect(box, &QComboBox::currentIndexChanged, this, [this, box] {
        if (box == m_type)
            offerCalibrations();
        updateRows();
        emit changed();
    });
    return box;
}

QLineEdit* QuantizeRows::addLine(const QString& label, const char* name, const std::function<void()>& browse) {
    auto* field = new QWidget;
    QLineEdit* line = named(new QLineEdit, name, QString(label).remove('&'));
    QBoxLayout* row = addAll(tightRow(-1, field), {{line, 1}});
    if (browse)
        row->addWidget(makeButton(tr("Browse…"), "browseCalibration", ButtonLook::Plain, browse));
    field->setFocusProxy(line);
    m_rows.addRow(label, field);
    connect(line, &QLineEdit::textChanged, this, &QuantizeRows::changed);
    return line;
}

void QuantizeRows::setPurpose(Purpose purpose) {
    if (std::exchange(m_purpose, purpose) == purpose)
        return;
    const QSignalBlocker quiet(m_type);
    m_type->clear();
    if (purpose == Purpose::LlamaCpp || purpose == Purpose::OnnxRuntime)
        m_type->addItem(tr("Nothing: keep the types"), QString());
    if (purpose == Purpose::OnnxRuntime) {
        m_type->addItem(tr("int8, by channel"), "int8");
        m_type->addItem(tr("int4, in blocks"), "int4");
    } else if (purpose == Purpose::LlamaCpp) {
        m_type->addItem(tr("A size, with the best types that fit"), toSize);
        for (const std::string& type : api::quantizeTypes())
            m_type->addItem(toQString(toUpperAscii(type)), toQString(type));
        m_type->addItem(tr("Only the types by name"), byName);
    }
    offerCalibrations();
    updateRows();
}

void QuantizeRows::setType(const std::string& type) {
    select(*m_type, toQString(type));
}

void QuantizeRows::offerCalibrations() {
    const QSignalBlocker quiet(m_calibration);
    const QVariant chosen = m_calibration->currentData();
    m_calibration->clear();
    if (m_purpose == Purpose::OnnxRuntime) {
        m_calibration->addItem(tr("On made-up inputs"), NoFile);
        m_calibration->addItem(tr("On a file: tensors, a picture, sound or a text"), InputFile);
    } else if (m_type->currentData() == toSize) {
        m_calibration->addItem(tr("On text that the model writes"), OwnText);
        m_calibration->addItem(tr("On a text of yours"), InputFile);
    } else {
        m_calibration->addItem(tr("None: the quickest"), NoFile);
        m_calibration->addItem(tr("On a text of yours"), InputFile);
        m_calibration->addItem(tr("With an importance matrix"), Imatrix);
    }
    select(*m_calibration, chosen);
}

bool QuantizeRows::isOn() const {
    return m_type->currentIndex() > 0;
}

void QuantizeRows::updateRows() {
    const bool isGguf = isOn() && m_purpose == Purpose::LlamaCpp;
    const int source = isOn() ? m_calibration->currentData().toInt() : NoFile;
    m_rows.setRowVisible(m_type, m_type->count() > 0);
    m_rows.setRowVisible(m_size->parentWidget(), m_type->currentData() == toSize);
    m_rows.setRowVisible(m_types->parentWidget(), isGguf);
    m_rows.setRowVisible(m_calibration, isOn());
    m_rows.setRowVisible(m_file->parentWidget(), source == InputFile || source == Imatrix);
    m_rows.setRowVisible(m_savedImatrix->parentWidget(), isGguf && (source == InputFile || source == OwnText));
}

QString QuantizeRows::shownText(QLineEdit* line) const {
    return m_rows.isRowVisible(line->parentWidget()) ? line->text().trimmed() : QString();
}

api::QuantizeRequest QuantizeRows::request() const {
    api::QuantizeRequest request;
    if (!isOn())
        return request;
    request.tensorTypes = typesIn(shownText(m_types));
    if (const QString type = m_type->currentData().toString(); type == toSize) {
        request.targetSize = api::parseByteSize(shownText(m_size).toStdString());
        if (!request.targetSize)
            refuse("fill in “Size”, such as 95MB or 1.5GiB");
    } else if (type != byName) {
        request.type = type.toStdString();
    } else if (request.tensorTypes.empty()) {
        refuse("fill in “Types by name”");
    }
    if (m_rows.isRowVisible(m_file->parentWidget())) {
        if (shownText(m_file).isEmpty())
            refuse("choose the file to calibrate with");
        (m_calibration->currentData().toInt() == Imatrix ? request.imatrixFile : request.calibrationFile) =
            typedPath(m_file->text());
    }
    if (const QString name = shownText(m_savedImatrix); !name.isEmpty())
        request.savedImatrix = folderForSaving(m_source) / typedPath(name);
    return request;
}

std::string QuantizeRows::label() const {
    const QString type = m_type->currentData().toString();
    if (type == toSize || type == byName)
        return "quantised";
    return (m_purpose == Purpose::LlamaCpp ? type.toUpper() : type).toStdString();
}

}  // namespace ember::ui
