#pragma once

#include "ui/document/journal.h"

namespace ember::ui {

class Banner;
class EditHistory;
class FileController;
class ForwardState;

/// Keeps a document's unsaved work in a journal, and offers again what a crash left of it.
class Recovery : public QObject {
    Q_OBJECT
public:
    Recovery(FileController& file, const std::filesystem::path& folder);

    /// The history starts afresh, so a copy of its old first state is of no use.
    void abandonCopy() { m_journal.copying().abandon(); }
    /// Words the offer again, if it is in sight, for the file as it is now.
    void renewOffer();

private:
    void recordWork();
    void keepOriginal(bool isAsked);
    void offerLeftover();
    void restore(const Leftover& leftover);

    FileController& m_file;
    EditHistory& m_history;
    ForwardState& m_forward;
    Banner* m_journalBanner;
    Banner* m_recoveryBanner;
    Journal m_journal;
    bool m_lacksOriginal = false;  ///< A copy of the first state is needed, and is under way or has been offered.
    std::optional<Leftover> m_leftover;
    JobRunner m_recovering;
};

}  // namespace ember::ui
