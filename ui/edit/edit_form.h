#pragma once

#include "core/edit/edit_kind.h"

#include <QWidget>

namespace ember::ui {

/// A field for each parameter of one kind of edit. A field's object name is that of its parameter.
class EditForm : public QWidget {
    Q_OBJECT
public:
    /// The parameters in `unshown` get no field; their arguments are set by `setUnshown`.
    EditForm(const Edit& start, const Texts& unshown, std::vector<std::filesystem::path> openFiles,
             std::filesystem::path near);

    /// Without the arguments that are as their fallbacks. The error says what is missing or is no number.
    Result<Edit> edit() const;
    /// With each field's text as it stands, whether it makes sense or not. A form can start from that again.
    Edit typed() const;
    const Edit& unshown() const { return m_unshown; }
    void setUnshown(const std::string& name, Argument value);

signals:
    void changed();

private:
    struct Field {
        const Parameter* parameter;
        QWidget* editor;
        std::function<QString()> text;
    };

    Field makeField(const Parameter& parameter, const QString& text);
    QWidget* withBrowsing(const Field& field);
    void linkScopeFields();
    bool applies(const Parameter& parameter) const;

    Edit m_unshown;
    std::vector<std::filesystem::path> m_openFiles;
    std::filesystem::path m_near;
    std::vector<Field> m_fields;
};

}  // namespace ember::ui
