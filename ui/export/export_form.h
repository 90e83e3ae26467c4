#pragma once

#include "core/api/export_choices.h"
#include "core/api/porting.h"
#include "core/api/quantizing/quantize.h"

#include <QWidget>

class QComboBox;
class QFormLayout;
class QLineEdit;

namespace ember::ui {

class QuantizeRows;

/// The choices of a conversion. It shows only those that apply to its purpose and format, and ignores the others.
class ExportForm : public QWidget {
    Q_OBJECT
public:
    /// File dialogs start beside `source`. The purpose is `Other`.
    explicit ExportForm(std::filesystem::path source, QWidget* parent = nullptr);

    /// Puts a line edit with a button above the choices, in line with them.
    QLineEdit* addPathRow(const QString& label, const char* name, std::function<void()> browse);

    /// The one model that is converted, which tells what "as it is" means and which older Burn is likely.
    void setModel(const Model& model);
    api::Purpose purpose() const { return m_purpose; }
    void setPurpose(api::Purpose purpose);

    FormatInfo format() const;
    ExportOptions options() const;
    void setOptions(const ExportOptions& options);
    api::PortRequest portRequest() const;
    /// The error says which field makes no sense.
    Result<api::QuantizeRequest> quantizeRequest() const;
    void setQuantizeType(const std::string& type);
    /// What is chosen, for a file's name: "Q4_K_M", "int8". Empty without quantising.
    std::string quantizeLabel() const;
    /// Of a file written with these choices, without the first dot: "bpk", "mpk.gz". Empty for a folder.
    std::string extension() const;
    /// Picks the format and the compression that a file's name implies, if any, and a purpose that has them.
    void followName(const std::filesystem::path& name);
    /// Shows the template's field until the purpose changes.
    void askForTemplate();
    void browseForTemplate();
    /// Also asks which of Burn's schedulers saved the source, or those of a folder.
    void offerSchedulers();
    /// Lets `Other` choose the layout, for a caller that uses `portRequest`.
    void offerLayouts();

signals:
    void changed();

private:
    QComboBox* addChoice(const QString& label, const char* name);
    QLineEdit* addPathRow(int row, const QString& label, const char* name, std::function<void()> browse);
    void fillChoices();
    void adopt(api::Purpose purpose);
    void chooseRecorder(const std::string& format, bool isGzipped);
    void updateRows();
    /// Empty while its row is hidden.
    std::string shownValueOf(QComboBox* box) const;

    std::filesystem::path m_source;
    FormatInfo m_ownFormat;
    std::string m_ownExtension;
    std::string m_likelyRelease;
    api::Purpose m_purpose = api::Purpose::Other;
    bool m_wantsTemplate = false;

    QFormLayout* m_rows;
    int m_pathRows = 0;
    QComboBox* m_format;
    QComboBox* m_version;
    QComboBox* m_recorder;
    QComboBox* m_layout;
    QuantizeRows* m_quantize;
    QComboBox* m_precision;
    QComboBox* m_scheduler;
    QComboBox* m_shards;
    QLineEdit* m_template;
};

}  // namespace ember::ui
