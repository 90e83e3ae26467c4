#pragma once

#include "ui/common/job.h"
#include "ui/run/input_choice.h"

#include <QFrame>

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;

namespace ember::ui {

class DrawingPad;

/// The form for one input of a graph. It takes a dropped file.
class InputCard : public QFrame {
    Q_OBJECT
public:
    InputCard(Value input, std::filesystem::path near);

    const Value& input() const { return m_input; }
    InputChoice choice() const;
    /// Takes the file or the text of the card that this one replaces.
    void takeOver(const InputCard& before);
    /// Does nothing for an input that is not a small picture.
    void offerDrawing();

signals:
    /// A stroke has been drawn or a picture changed, which is worth a run at once.
    void pictureChanged();

protected:
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    QWidget* makeImageOptions();
    void setFile(const std::filesystem::path& file);
    void showSource();
    void showPreview();

    Value m_input;
    std::optional<media::ImageLayout> m_layout;
    std::filesystem::path m_near;
    std::filesystem::path m_preprocessor;
    std::filesystem::path m_file;
    bool m_isPicture = false;
    JobRunner m_previewing;
    QComboBox* m_source;
    QPushButton* m_browse;
    QLabel* m_preview;
    QLineEdit* m_text;
    DrawingPad* m_pad = nullptr;
    QWidget* m_drawing;
    QComboBox* m_fit = nullptr;
    QComboBox* m_normalisation = nullptr;
    QCheckBox* m_bgr = nullptr;
    QCheckBox* m_invert = nullptr;
    QWidget* m_imageOptions;
};

}  // namespace ember::ui
