#pragma once

#include "core/api/texts.h"
#include "core/media/text/tokenizer.h"
#include "ui/document/document.h"

#include <QWidget>

class QLineEdit;
class QStackedWidget;
class QTabBar;
class QTextEdit;

namespace ember::ui {

class Banner;
class CardText;
class ElidedLabel;
class VocabularyTable;

/// A model's config, vocabulary, chat template and card, to read and to search.
class TextsPage : public QWidget {
    Q_OBJECT
public:
    explicit TextsPage(Document& document, QWidget* parent = nullptr);
    ~TextsPage() override;

    /// By a ModelText's id, or "vocabulary". It waits for the texts to be read.
    void showText(const std::string& id);

signals:
    /// A token's row of the embedding is now selected.
    void tensorChosen();

private:
    void present(std::vector<api::ModelText> texts, bool hasVocabulary);
    void followTab();
    void search();
    void searchText();
    void searchVocabulary();
    void showEmbeddingOf(qint64 id);
    /// Null while the vocabulary is in front.
    QTextEdit* textView() const;

    Document& m_document;
    std::vector<api::ModelText> m_texts;
    std::string m_wanted;
    media::TokenizerPtr m_tokenizer;
    JobRunner m_reading;
    JobRunner m_searching;

    Banner* m_banner;
    QTabBar* m_tabs;
    QLineEdit* m_search;
    ElidedLabel* m_status;
    QStackedWidget* m_views;
    QTextEdit* m_plain;
    CardText* m_card;
    VocabularyTable* m_vocabulary;
};

}  // namespace ember::ui
