#pragma once

#include "core/frontends/rust/source.h"
#include "ui/code/code_view.h"

namespace ember::ui {

using ReadingPtr = std::shared_ptr<const rust::Reading>;

/// Where a refusal points, if that is in one of the reading's files.
std::optional<rust::SourceLine> placeOfRefusal(const rust::Reading& reading);

/// One file of a reading at a time, with what each line gives, and its refusal at its line.
class SourceListing : public CodeView {
    Q_OBJECT
public:
    SourceListing();

    /// Stays at its place in its file while the method is the same. Else it goes to the refusal or to the method.
    void setReading(const ReadingPtr& reading);
    /// The one whose file is shown: the latest that has any. Null before that.
    const ReadingPtr& reading() const { return m_reading; }
    /// Among the files of that one.
    std::size_t file() const { return m_file; }
    /// At its first line that gives something.
    void showFile(std::size_t file);
    void showLine(rust::SourceLine line);
    /// Goes to the refusal of a reading, also where that has taken the shown file away.
    void showRefusal(const ReadingPtr& reading);
    void clear();

signals:
    void fileChanged();

private:
    void setFile(std::size_t file);
    void start(rust::SourceLine line);

    ReadingPtr m_reading;
    std::size_t m_file = 0;
    std::string m_method;
};

}  // namespace ember::ui
