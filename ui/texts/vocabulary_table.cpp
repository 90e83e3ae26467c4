#include "ui/texts/vocabulary_table.h"

#include "ui/common/controls.h"
#include "ui/common/job.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QHeaderView>

#include <algorithm>

namespace ember::ui {

media::TokenIds findTokens(const media::Tokenizer& tokenizer, const QString& wanted, Progress& progress) {
    bool isNumber = false;
    const qint64 number = wanted.toLongLong(&isNumber);
    media::TokenIds equal;
    media::TokenIds others;
    for (media::TokenId id = 0; id < static_cast<media::TokenId>(tokenizer.size()); ++id) {
        progress.checkCancelled();
        const QString token = wanted.isEmpty() ? QString() : toQString(tokenizer.token(id));
        const QString piece = wanted.isEmpty() ? QString() : toQString(tokenizer.piece(id));
        if (wanted.isEmpty() || (isNumber && id == number) || token == wanted || piece == wanted ||
            piece.trimmed() == wanted)
            equal.push_back(id);
        else if (token.contains(wanted, Qt::CaseInsensitive) || piece.contains(wanted, Qt::CaseInsensitive))
            others.push_back(id);
    }
    equal.insert(equal.end(), others.begin(), others.end());
    return equal;
}

QString quotedPiece(const media::Tokenizer& tokenizer, media::TokenId id) {
    return tokenizer.token(id).empty() ? QObject::tr("no token") : "“" + displayText(tokenizer.piece(id)) + "”";
}

class VocabularyTable::Tokens final : public QAbstractTableModel {
public:
    enum Column { Id, Text, Token, Remark, Columns };

    using QAbstractTableModel::QAbstractTableModel;
    ~Tokens() override { discardLater(std::move(m_tokenizer)); }

    void reset(media::TokenizerPtr tokenizer, media::TokenIds ids) {
        beginResetModel();
        m_tokenizer = std::move(tokenizer);
        m_ids = std::move(ids);
        endResetModel();
    }
    media::TokenId idAt(const QModelIndex& index) const { return m_ids.at(index.row()); }

    int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(m_ids.size());
    }
    int columnCount(const QModelIndex& parent) const override { return parent.isValid() ? 0 : Columns; }

    QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
        if (role == Qt::TextAlignmentRole)
            return alignmentOf(section);
        if (role != Qt::DisplayRole || orientation != Qt::Horizontal)
            return {};
        return QStringList{VocabularyTable::tr("Id"),
                           VocabularyTable::tr("Text"),
                           VocabularyTable::tr("As the vocabulary spells it"),
                           {}}
            .value(section);
    }

    QVariant data(const QModelIndex& index, int role) const override {
        if (!index.isValid())
            return {};
        if (role == Qt::TextAlignmentRole)
            return alignmentOf(index.column());
        if (role == Qt::ForegroundRole)
            return index.column() == Text ? QVariant() : colours().muted;
        if (role != Qt::DisplayRole)
            return {};
        const media::TokenId id = idAt(index);
        switch (index.column()) {
        case Id: return QString::number(id);
        case Text: return quotedPiece(*m_tokenizer, id);
        case Token: return displayText(m_tokenizer->token(id));
        default: return m_tokenizer->isSpecial(id) ? VocabularyTable::tr("special") : QString();
        }
    }

private:
    static int alignmentOf(int column) {
        return (Qt::AlignVCenter | (column == Id ? Qt::AlignRight : Qt::AlignLeft)).toInt();
    }

    media::TokenizerPtr m_tokenizer;
    media::TokenIds m_ids;
};

VocabularyTable::VocabularyTable(QWidget* parent) : QTableView(parent), m_tokens(new Tokens(this)) {
    named(this, "vocabulary", tr("Vocabulary"));
    setModel(m_tokens);
    setSelectionBehavior(SelectRows);
    setSelectionMode(SingleSelection);
    setShowGrid(false);
    setWordWrap(false);
    setTabKeyNavigation(false);
    verticalHeader()->hide();
    verticalHeader()->setSectionResizeMode(QHeaderView::Fixed);
    verticalHeader()->setDefaultSectionSize(space(6));
    horizontalHeader()->setHighlightSections(false);
    horizontalHeader()->setStretchLastSection(true);
    horizontalHeader()->setDefaultSectionSize(space(70));
    horizontalHeader()->resizeSection(Tokens::Id, space(20));
    connect(this, &QTableView::activated, this,
            [this](const QModelIndex& index) { emit tokenActivated(m_tokens->idAt(index)); });
}

void VocabularyTable::setTokens(media::TokenizerPtr tokenizer, media::TokenIds ids) {
    m_tokens->reset(std::move(tokenizer), std::move(ids));
    scrollToTop();
}

}  // namespace ember::ui
