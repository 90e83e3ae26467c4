#pragma once

#include "core/analysis/timeline/watchlist.h"
#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/progress.h"
#include "core/base/text_file.h"

#include <algorithm>

namespace ember {

inline constexpr Limit textLogBytes{"bytes in a log", std::uint64_t{1} << 30};

/// A log that is appended to, of which only the new part is parsed. A Parser has `isText`, and
/// `parse(content, from, isFinished, progress)`, which gives the end of the last whole line or record.
template <typename Parser>
class GrowingFile {
public:
    const Result<Parser>& update(const std::filesystem::path& file, const FileStamp& stamp, Progress& progress) {
        if (m_stamp == stamp)
            return m_parser;
        // The end of a file that has been seen growing is never taken for whole.
        const bool isFinished = !m_stamp && !stamp.isFresh();
        const bool mayGoOn = m_parser && m_stamp && stamp.size > m_stamp->size;
        if (const Result<> done = attempt([&] { read(file, mayGoOn, isFinished, progress); }); !done) {
            m_parser = tl::unexpected(done.error());
            progress.checkCancelled();
        }
        m_stamp = stamp;
        return m_parser;
    }

private:
    /// Enough of what has been parsed to notice that the file was started anew.
    static std::string endsOf(std::string_view parsed) {
        const std::size_t length = std::min<std::size_t>(parsed.size(), 512);
        return std::string(parsed.substr(0, length)).append(parsed.substr(parsed.size() - length));
    }

    void read(const std::filesystem::path& file, bool mayGoOn, bool isFinished, Progress& progress) {
        const Bytes mapped = mapFile(file);
        if (Parser::isText)
            textLogBytes.check(mapped.size());
        const Bytes content = Parser::isText ? decodeText(mapped) : mapped;
        if (!mayGoOn || m_end == 0 || endsOf(content.text().substr(0, m_end)) != m_ends) {
            m_parser = Parser();
            m_end = 0;
        }
        const std::size_t end = m_parser->parse(content.text(), m_end, isFinished, progress);
        m_end = isFinished ? 0 : end;
        m_ends = endsOf(content.text().substr(0, m_end));
        // Appending spoils nothing, but what is cut off meanwhile reads as zeros.
        if (FileStamp::of(file).size < mapped.size()) {
            m_parser = Parser();
            m_end = 0;
        }
    }

    Result<Parser> m_parser;
    std::optional<FileStamp> m_stamp;
    std::size_t m_end = 0;
    std::string m_ends;
};

/// Steps through the whole lines of a text log, and keeps count of those that its parser cannot use.
class LogLines {
public:
    /// `take(line)` tells whether it could use the line, which is not blank. Gives the end of the last.
    template <typename Take>
    std::size_t parse(std::string_view text, std::size_t from, bool isFinished, Progress& progress, const Take& take) {
        m_awaitsEnd = false;
        while (from < text.size()) {
            progress.checkCancelled();
            const std::size_t end = std::min(text.size(), text.find_first_of("\r\n", from));
            const std::string_view line = text.substr(from, end - from);
            const bool isBlank = trimmed(line).empty();
            if (end == text.size() && !isFinished) {
                m_awaitsEnd = !isBlank;
                return from;
            }
            if (!isBlank && !take(line) && m_strays++ == 0)
                m_firstStray = lineAndColumn(text, from);
            from = end + 1;
        }
        return text.size();
    }

    /// `fault` completes "left out 2 lines …".
    Diagnostics remarks(std::string_view fault) const;

private:
    std::size_t m_strays = 0;
    std::string m_firstStray;
    bool m_awaitsEnd = false;
};

}  // namespace ember
