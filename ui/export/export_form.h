#pragma once

#include "core/formats/format.h"

#include <QWidget>

class QCheckBox;
class QComboBox;
class QFormLayout;
class QLineEdit;

namespace ember::ui {

/// The choices of a conversion. It shows only those that apply to the chosen format.
class ExportForm : public QWidget {
    Q_OBJECT
public:
    /// File dialogs start beside `source`.
    explicit ExportForm(std::filesystem::path source, QWidget* parent = nullptr);

    /// Puts a line edit with a button above the choices, in line with them.
    QLineEdit* addPathRow(const QString& label, const char* name, std::function<void()> browse);

    ExportOptions options() const;
    void setOptions(const ExportOptions& options);
    /// Of a file written with these choices, without the first dot: "bpk", "mpk.gz".
    std::string extension() const;
    /// Picks the format and the compression that a file's name speaks for, if it does.
    void followName(const std::filesystem::path& name);
    void browseForTemplate();
    /// Also asks which of Burn's schedulers saved the source, or those of a folder.
    void offerSchedulers();

signals:
    void changed();

private:
    QComboBox* addChoice(const QString& label, const char* name);
    QLineEdit* addPathRow(int row, const QString& label, const char* name, std::function<void()> browse);
    void fillChoices();
    void applyPreset();
    void settle();
    std::string format() const;
    bool isRecord() const;

    std::filesystem::path m_source;
    QFormLayout* m_rows;
    int m_pathRows = 0;
    QComboBox* m_format;
    QComboBox* m_preset;
    QComboBox* m_precision;
    QComboBox* m_version;
    QComboBox* m_scheduler;
    QComboBox* m_shards;
    QCheckBox* m_gzip;
    QLineEdit* m_template;
};

}  // namespace ember::ui
