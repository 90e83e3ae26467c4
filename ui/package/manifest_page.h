#pragma once

#include "core/model/package.h"
#include "ui/document/document.h"

#include <QWidget>

class QLabel;

namespace ember::ui {

class Card;
class CardText;
class ElidedLabel;
class PropertyList;
class MessageList;
class RowTable;
class SelfTestCard;

/// All that a Carton package says of its model, what is wrong with it, and its tests and examples.
class ManifestPage : public QWidget {
    Q_OBJECT
public:
    ManifestPage(Document& document, QWidget* parent);

signals:
    void comparisonRequested(const ember::Snapshot& expected, const ember::Snapshot& actual);

protected:
    void showEvent(QShowEvent* /*event*/) override { refresh(); }

private:
    QWidget* makeHeading();
    void refresh();
    void showProperties(const Package& package);
    void showFiles(const Package& package);
    void showExamples(std::size_t count);
    void offerCheck(const Package& package);
    void check();

    Document& m_document;
    Snapshot m_shown;
    JobRunner m_checking;
    JobRunner m_decoding;
    ElidedLabel* m_title;
    QLabel* m_subtitle;
    CardText* m_description;
    PropertyList* m_properties;
    Card* m_findingsCard = nullptr;
    MessageList* m_findings;
    SelfTestCard* m_tests = nullptr;
    RowTable* m_inputs;
    RowTable* m_outputs;
    RowTable* m_files;
    QWidget* m_findLinked = nullptr;
    QWidget* m_gallery;
};

}  // namespace ember::ui
