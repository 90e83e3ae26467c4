#include "ui/texts/texts_page.h"

#include "core/base/text.h"
#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/package/card_text.h"
#include "ui/texts/vocabulary_table.h"

#include <QBoxLayout>
#include <QLineEdit>
#include <QStackedWidget>
#include <QTabBar>

#include <algorithm>

namespace ember::ui {
namespace {

constexpr auto vocabularyId = "vocabulary";
/// Laying out more would stall the window.
constexpr qsizetype longestText = 300'000;
constexpr qsizetype mostMarks = 1000;

}  // namespace

TextsPage::TextsPage(Document& document, QWidget* parent)
    : QWidget(parent), m_document(document), m_banner(new Banner(this)),
      m_tabs(named(new QTabBar, "texts", tr("Texts"))),
      m_search(makeSearchField("textSearch", tr("Search"), tr("Search"))),
      m_status(named(new ElidedLabel({}, TextStyle::Caption), "textStatus")), m_views(new QStackedWidget),
      m_plain(named(new QTextEdit, "text", tr("Text"))), m_card(new CardText(CardText::Height::Free)),
      m_vocabulary(new VocabularyTable) {
    m_tabs->setExpanding(false);
    m_tabs->setDrawBase(false);
    m_search->setFixedWidth(space(64));
    m_plain->setReadOnly(true);
    m_plain->setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    m_plain->setFont(fontFor(TextStyle::Code));
    m_plain->setFrameShape(QFrame::NoFrame);
    for (QTextEdit* view : std::initializer_list<QTextEdit*>{m_plain, m_card}) {
        view->document()->setDocumentMargin(space(3));
        m_views->addWidget(view);
    }
    m_views->addWidget(m_vocabulary);
    addAll(makeColumn(this, 3, 2), {addAll(tightRow(space(3)), {{m_tabs, 1}, m_search}), {m_views, 1}, m_status});
    setFocusProxy(m_search);
    new JobBar(m_searching, this);

    connect(m_tabs, &QTabBar::currentChanged, this, &TextsPage::followTab);
    connect(m_search, &QLineEdit::textChanged, this, &TextsPage::search);
    connect(m_search, &QLineEdit::returnPressed, this, [this] {
        if (QTextEdit* view = textView(); view == nullptr) {
            m_vocabulary->setFocus();
            m_vocabulary->selectRow(0);
        } else if (!view->find(m_search->text())) {
            searchText();
        }
    });
    connect(m_vocabulary, &VocabularyTable::tokenActivated, this, &TextsPage::showEmbeddingOf);
    m_reading.start(
        [model = document.snapshot()](Progress&) {
            return std::pair(attempt([&] { return api::textsOf(*model); }), media::hasTokenizer(*model));
        },
        [this](auto read) {
            present(read.first.value_or(std::vector<api::ModelText>()), read.second);
            if (!read.first)
                m_banner->showError(read.first.error());
        },
        [this](const Error& error) { m_banner->showError(error); });
}

TextsPage::~TextsPage() {
    discardLater(std::move(m_tokenizer));
}

void TextsPage::present(std::vector<api::ModelText> texts, bool hasVocabulary) {
    m_texts = std::move(texts);
    if (hasVocabulary)
        m_texts.insert(m_texts.begin() + (m_texts.empty() ? 0 : 1), {vocabularyId, tr("Vocabulary").toStdString()});
    for (const api::ModelText& text : m_texts)
        m_tabs->addTab(toQString(text.title));
    showText(m_wanted);
}

void TextsPage::showText(const std::string& id) {
    m_wanted = id;
    if (const auto found = std::ranges::find(m_texts, id, &api::ModelText::id); found != m_texts.end())
        m_tabs->setCurrentIndex(static_cast<int>(found - m_texts.begin()));
}

QTextEdit* TextsPage::textView() const {
    return qobject_cast<QTextEdit*>(m_views->currentWidget());
}

void TextsPage::followTab() {
    const api::ModelText& shown = m_texts.at(m_tabs->currentIndex());
    m_banner->hide();
    if (shown.id == vocabularyId) {
        m_views->setCurrentWidget(m_vocabulary);
    } else if (shown.id == "card") {
        m_card->show(toQString(shown.text), {});
        m_views->setCurrentWidget(m_card);
    } else {
        const QString text = toQString(shown.text);
        m_plain->setPlainText(
            text.size() > longestText ? text.left(longestText) + tr("\n… (the rest is not shown or searched)") : text);
        m_views->setCurrentWidget(m_plain);
    }
    search();
}

void TextsPage::search() {
    m_searching.abandon();
    if (textView() != nullptr)
        searchText();
    else
        searchVocabulary();
}

void TextsPage::searchText() {
    QTextEdit& view = *textView();
    const QString wanted = m_search->text();
    QTextCharFormat mark;
    QColor tint = colours().warning;
    tint.setAlphaF(0.3F);
    mark.setBackground(tint);
    QList<QTextEdit::ExtraSelection> marks;
    for (QTextCursor found = view.document()->find(wanted); !found.isNull() && marks.size() < mostMarks;
         found = view.document()->find(wanted, found))
        marks.push_back({found, mark});
    view.setExtraSelections(marks);
    view.setTextCursor(marks.isEmpty() ? QTextCursor(view.document()) : marks.front().cursor);
    const QString count = toQString(counted(marks.size(), "match", "matches"));
    m_status->setFullText(wanted.isEmpty()            ? QString()
                          : marks.isEmpty()           ? tr("No match")
                          : marks.size() == mostMarks ? tr("%1 or more. Enter goes to the next").arg(count)
                                                      : tr("%1. Enter goes to the next").arg(count));
}

void TextsPage::searchVocabulary() {
    m_searching.start(
        [model = m_document.snapshot(), known = m_tokenizer, wanted = m_search->text()](Progress& progress) {
            const media::TokenizerPtr tokenizer = known ? known : media::tokenizerOf(*model, progress);
            return std::pair(tokenizer, findTokens(*tokenizer, wanted, progress));
        },
        [this](auto found) {
            m_tokenizer = found.first;
            QString count = toQString(counted(m_tokenizer->size(), "token"));
            if (found.second.size() < m_tokenizer->size())
                count = tr("%1 of %2").arg(toQString(formatExactCount(found.second.size())), count);
            m_status->setFullText(tr("%1  ·  %2  ·  A double click shows a token's embedding")
                                      .arg(count, toQString(m_tokenizer->kind())));
            m_vocabulary->setTokens(m_tokenizer, std::move(found.second));
        },
        [this](const Error& error) { m_banner->showError(error); });
}

void TextsPage::showEmbeddingOf(qint64 id) {
    const ParamEntry* table = nullptr;
    for (const ParamEntry& entry : m_document.params().entries()) {
        const bool fits = api::hasRowsOfTokens(entry.path, entry.tensor()) &&
                          static_cast<std::uint64_t>(id) < entry.tensor().shape().front();
        // An output head will do where there is no embedding.
        if (fits && (table == nullptr || table->path.find("emb") == std::string::npos))
            table = &entry;
    }
    if (table == nullptr)
        return m_banner->showMessage(Banner::Tone::Info, tr("No tensor is known to have a row for this token."));
    m_document.select({table->path, id * table->tensor().shape().back()});
    emit tensorChosen();
}

}  // namespace ember::ui
