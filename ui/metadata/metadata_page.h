#pragma once

#include "ui/document/document.h"

#include <QWidget>

class QComboBox;
class QFormLayout;
class QLineEdit;
class QPlainTextEdit;
class QPushButton;
class QSpinBox;

namespace ember::ui {

class Banner;
class RowTable;

/// A GGUF's keys with their types, to search and to edit.
class MetadataPage : public QWidget {
    Q_OBJECT
public:
    explicit MetadataPage(Document& document, QWidget* parent = nullptr);

private:
    QWidget* makeEditor();
    void listKeys();
    /// With no node, the editor is for a new key.
    void showKey(Child key);
    void showValue();
    void apply();

    Document& m_document;
    Children m_listed;
    Child m_shown;
    JobRunner m_reading;

    Banner* m_banner;
    QLineEdit* m_search;
    RowTable* m_table;
    QFormLayout* m_rows = nullptr;
    QLineEdit* m_key;
    QComboBox* m_type;
    QSpinBox* m_index;
    QPlainTextEdit* m_value;
    QPushButton* m_delete = nullptr;
};

}  // namespace ember::ui
