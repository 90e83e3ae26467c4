#pragma once

#include "ui/document/document.h"

#include <QWidget>

class QLabel;

namespace ember::ui {

class TensorPage;

/// The tensor viewer, for a value that is not part of a model. Feature maps lie side by side.
class ValueViewer : public QWidget {
    Q_OBJECT
public:
    ValueViewer();
    ~ValueViewer() override;

    void showValue(const std::string& name, Tensor tensor);
    void showMessage(const QString& message);

private:
    Document m_document;
    TensorPage* m_page;
    QLabel* m_message;
};

}  // namespace ember::ui
