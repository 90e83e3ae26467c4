#pragma once

#include "core/api/behaviour/behaviour.h"

#include <QTextEdit>

namespace ember::ui {

/// Behind a token. `share` runs from 0, for no divergence, to 1.
QColor divergenceShade(double share);

/// A text with each token shaded by the KL of the two models' predictions, and underlined where their likeliest tokens
/// differ. The cursor picks one.
class DivergenceText : public QTextEdit {
    Q_OBJECT
public:
    DivergenceText();

    void setTokens(std::vector<api::TokenDivergence> tokens);
    /// The KL that gets the strongest shade.
    double scale() const { return m_scale; }

signals:
    /// What the two models expected at the cursor; empty where there is no token.
    void described(const QString& description);

protected:
    void changeEvent(QEvent* event) override;
    bool viewportEvent(QEvent* event) override;

private:
    void fill();
    QString describe(int position) const;

    std::vector<api::TokenDivergence> m_tokens;
    std::vector<int> m_ends;  ///< Of each token in the document.
    double m_scale = 0;
};

}  // namespace ember::ui
