#pragma once

#include "core/api/export_choices.h"
#include "core/api/quantizing/quantize.h"

#include <QObject>

#include <functional>

class QComboBox;
class QFormLayout;
class QLineEdit;

namespace ember::ui {

/// The rows of an export's form that say how to quantise. Only those that apply are shown, and count.
class QuantizeRows : public QObject {
    Q_OBJECT
public:
    /// Appends them to `rows`, whose widget then owns this. File dialogs start beside `source`.
    QuantizeRows(QFormLayout& rows, std::filesystem::path source);

    void setPurpose(api::Purpose purpose);
    void setType(const std::string& type);
    bool isOn() const;
    /// Fails where a field makes no sense.
    api::QuantizeRequest request() const;
    /// For a file's name.
    std::string label() const;

signals:
    void changed();

private:
    QComboBox* addChoice(const QString& label, const char* name);
    QLineEdit* addLine(const QString& label, const char* name, const std::function<void()>& browse = {});
    void offerCalibrations();
    void updateRows();
    /// Empty while its row is hidden.
    QString shownText(QLineEdit* line) const;

    QFormLayout& m_rows;
    std::filesystem::path m_source;
    api::Purpose m_purpose = api::Purpose::Other;
    QComboBox* m_type;
    QLineEdit* m_size;
    QLineEdit* m_types;
    QComboBox* m_calibration;
    QLineEdit* m_file;
    QLineEdit* m_savedImatrix;
};

}  // namespace ember::ui
