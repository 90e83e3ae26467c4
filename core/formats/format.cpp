#include "core/formats/format.h"

#include "core/base/error.h"

namespace ember {

WritePlan Format::plan(const Model& /*model*/, const std::filesystem::path& /*target*/,
                       const ExportOptions& /*options*/, Progress& /*progress*/) const {
    fail(ErrorCode::Unsupported, info().title + " files can be read but not written", "Choose another format.");
}

}  // namespace ember
