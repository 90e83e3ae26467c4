#include "ui/forward/source_listing.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/text.h"

#include <algorithm>
#include <utility>

namespace ember::ui {
namespace {

std::optional<std::size_t> positionOf(const std::filesystem::path& path, const rust::Reading& reading) {
    const auto file = std::ranges::find(reading.files, path, &rust::ShownFile::path);
    return file != reading.files.end() ? std::optional<std::size_t>(file - reading.files.begin()) : std::nullopt;
}

}  // namespace

std::optional<rust::SourceLine> placeOfRefusal(const rust::Reading& reading) {
    const std::optional<Error>& refusal = reading.refusal;
    const auto file = refusal && refusal->span ? positionOf(refusal->file, reading) : std::nullopt;
    return file ? std::optional(rust::SourceLine{*file, std::max<std::size_t>(refusal->span->line, 1)}) : std::nullopt;
}

SourceListing::SourceListing() {
    named(this, "rustSource", tr("Rust source"));
    allowScrollingPastTheEnd();
}

void SourceListing::clear() {
    m_reading.reset();
    m_method.clear();
    setLines({}, nullptr);
    setRemarks({});
    emit fileChanged();
}

void SourceListing::setReading(const ReadingPtr& reading) {
    const std::optional<rust::SourceLine> refused = placeOfRefusal(*reading);
    // A half-typed mistake leaves no method, and perhaps none of the files that it went through.
    const bool stays = m_reading && (reading->method.empty() || reading->method == m_method);
    const auto same = stays ? positionOf(m_reading->files[m_file].path, *reading) : std::nullopt;
    if (!reading->method.empty())
        m_method = reading->method;
    if (reading->files.empty() || (stays && !same && reading->refusal)) {
        setRemarks({});
        return;
    }
    m_reading = reading;
    if (same) {
        const std::size_t top = firstLineInView();
        const std::optional<std::size_t> cursor = cursorLine();
        setFile(*same);
        if (cursor && *cursor <= static_cast<std::size_t>(std::ranges::count(reading->files[m_file].text, '\n')))
            goTo(*cursor);
        scrollTo(top);
    } else {
        start(refused.value_or(reading->start));
    }
}

/// With a few lines above it, which hold a method's comment and what leads to a refusal.
void SourceListing::start(rust::SourceLine line) {
    const std::size_t linesAbove = line == placeOfRefusal(*m_reading) ? 18 : 6;
    setFile(line.file);
    scrollTo(std::max(line.line, linesAbove) - linesAbove);
}

void SourceListing::showFile(std::size_t file) {
    const auto first = m_reading->results.lower_bound({file, 0});
    start(first != m_reading->results.end() && first->first.file == file ? first->first : rust::SourceLine{file, 1});
}

void SourceListing::showLine(rust::SourceLine line) {
    if (line.file != m_file)
        setFile(line.file);
    goTo(line.line - 1);
}

void SourceListing::showRefusal(const ReadingPtr& reading) {
    if (const std::optional<rust::SourceLine> place = placeOfRefusal(*reading)) {
        m_reading = reading;
        setFile(place->file);
        showLine(*place);
    }
}

void SourceListing::setFile(std::size_t file) {
    m_file = file;
    setLines(split(m_reading->files.at(file).text, '\n'), m_reading);
    std::map<std::size_t, QString> remarks;
    // Nearly every value is f32, so only other dtypes are worth the room.
    for (const auto& [place, result] : m_reading->results) {
        if (place.file == file)
            remarks[place.line - 1] = displayText(result).remove("f32 ");
    }
    std::optional<std::size_t> fault;
    if (const std::optional<rust::SourceLine> place = placeOfRefusal(*m_reading); place && place->file == file) {
        fault = place->line - 1;
        remarks[*fault] = "✕ " + displayText(m_reading->refusal->cause);
    }
    setRemarks(std::move(remarks), fault);
    emit fileChanged();
}

}  // namespace ember::ui
