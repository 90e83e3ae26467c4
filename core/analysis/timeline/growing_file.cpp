#include "core/analysis/timeline/growing_file.h"

#include "core/base/text.h"

#include <fmt/format.h>

namespace ember {

Diagnostics LogLines::remarks(std::string_view fault) const {
    Diagnostics remarks;
    if (m_strays > 0)
        remarks.push_back(
            warningThat(fmt::format("{}: left out {} {}", m_firstStray, counted(m_strays, "line"), fault)));
    if (m_awaitsEnd)
        remarks.push_back(noteThat("last line: it has no end yet, and is left out while the file may still grow"));
    return remarks;
}

}  // namespace ember
