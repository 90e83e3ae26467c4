#pragma once

#include <QTreeView>

namespace ember::ui {

/// What a RowTable shows. Rows are asked for as they come into sight.
struct Rows {
    enum class Mark { None, Guess, Fault };
    struct Row {
        QStringList cells;
        Mark mark = Mark::None;
        bool hasChoices = false;
        std::optional<double> share;  ///< Drawn as a bar behind the last cell.
    };

    QStringList headers;
    std::size_t count = 0;
    std::function<Row(std::size_t row)> rowAt;
    int choiceColumn = -1;  ///< Where a row that has choices opens a list of them.
    std::function<QStringList(std::size_t row)> choicesAt;
};

/// A flat table of text, in which the user may pick a value for one column.
class RowTable : public QTreeView {
    Q_OBJECT
public:
    RowTable(const char* name, const QString& description);

    void setRows(Rows rows);

signals:
    /// `choice` is a position in that row's choices.
    void chosen(std::size_t row, int choice);

private:
    class Model;
    class Chooser;
    Model* m_model;
};

}  // namespace ember::ui
