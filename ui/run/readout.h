#pragma once

#include "core/api/running/meanings.h"

#include <QStringList>

namespace ember::ui {

struct DrawnSound;

/// What an output means, in the words that the window shows.
struct Readout {
    struct Row {
        QStringList cells;
        double share = 0;
        QString toolTip;  ///< For the first cell, where it has more to say.
    };

    QString title;
    QString text;  ///< A transcript, an answer, or a remark above the table.
    QStringList headers;
    int wordColumns = 1;
    std::vector<Row> rows;
    std::uint64_t classes = 0;  ///< How many labels it takes; zero where it takes none.
    std::shared_ptr<const DrawnSound> sound;
};

struct Readouts {
    std::map<std::string, Readout> ofOutput;
    Diagnostics notes;
};

/// `labels` are the user's, or none. It belongs in a job.
Readouts readoutsOf(const api::FinishedRun& run, const std::vector<std::string>& labels, Progress& progress);

}  // namespace ember::ui
