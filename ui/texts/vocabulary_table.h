#pragma once

#include "core/media/text/tokenizer.h"

#include <QTableView>

namespace ember::ui {

/// The ids whose token or text holds `wanted` in any case, or that are that number. Equal ones come first.
media::TokenIds findTokens(const media::Tokenizer& tokenizer, const QString& wanted, Progress& progress);
/// In quotes, so that its spaces show.
QString quotedPiece(const media::Tokenizer& tokenizer, media::TokenId id);

/// Some of a vocabulary's tokens, read as they scroll into sight.
class VocabularyTable : public QTableView {
    Q_OBJECT
public:
    explicit VocabularyTable(QWidget* parent = nullptr);
    void setTokens(media::TokenizerPtr tokenizer, media::TokenIds ids);

signals:
    void tokenActivated(qint64 id);

private:
    class Tokens;
    Tokens* m_tokens;
};

}  // namespace ember::ui
