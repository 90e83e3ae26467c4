#pragma once

#include <QWidget>

namespace ember::ui {

// These two lie behind text, and leave it legible.
/// The less likely a token is, the stronger its colour.
QColor probabilityShade(double probability);
/// `share` is of the strongest weight that the scale shows.
QColor attentionShade(double share);

/// For a head in the overview, by its strongest weight.
QColor headShade(double weight);

/// A scale of colours between the words for its two ends.
class ShadeLegend : public QWidget {
    Q_OBJECT
public:
    ShadeLegend();

    /// `shade` takes 0 to 1.
    void setScale(QColor (*shade)(double), const QString& low, const QString& high);
    /// As it does at first.
    void showProbabilities();
    QSize sizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QColor (*m_shade)(double) = probabilityShade;
    QString m_low;
    QString m_high;
};

}  // namespace ember::ui
