#include "core/formats/format.h"

#include "core/base/error.h"

#include <algorithm>

namespace ember {

const std::string& ExportOptions::setting(std::string_view name) const {
    static const std::string none;
    const auto found = settings.find(name);
    return found != settings.end() ? found->second : none;
}

ByteSpan headOf(ByteSpan file) {
    return file.first(std::min(file.size(), headSize));
}

WritePlan Format::plan(const Model& /*model*/, const std::filesystem::path& /*target*/,
                       const ExportOptions& /*options*/, Progress& /*progress*/) const {
    fail(ErrorCode::Unsupported, info().title + " files can be read but not written", "Choose another format.");
}

}  // namespace ember
