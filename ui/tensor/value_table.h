#pragma once

#include "core/media/text/tokenizer.h"
#include "core/render/plane.h"

#include <QTableView>

namespace ember::ui {

/// The exact values of a plane, read as they scroll into sight. A vector runs downwards.
class ValueTable : public QTableView {
    Q_OBJECT
public:
    static constexpr std::uint64_t mostCopied = 100'000;

    explicit ValueTable(QWidget* parent = nullptr);

    /// `codes` are the stored integers of a quantised tensor, in its shape. `tokens` name the rows of a matrix.
    void setPlane(std::optional<Plane> plane, std::optional<Tensor> codes = std::nullopt,
                  media::TokenizerPtr tokens = nullptr);
    /// Emits nothing.
    void setCurrent(Cell cell);
    /// Puts the selected values on the clipboard, with tabs between columns.
    void copySelection();
    /// Says which part of a very long plane is listed; empty where all of it is.
    QString partNote() const;

signals:
    void picked(ember::Cell cell);
    void cellActivated(ember::Cell cell);
    void refused(const QString& reason);

protected:
    void keyPressEvent(QKeyEvent* event) override;
    void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;

private:
    class Values;
    Values* m_values;
};

}  // namespace ember::ui
