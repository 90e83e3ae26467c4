#include "core/api/open.h"

#include "core/formats/open.h"
#include "core/frontends/architectures/architectures.h"
#include "core/frontends/source_search.h"
#include "core/frontends/torchscript/torchscript.h"
#include "core/model/package.h"

namespace ember::api {

Snapshot openModel(const std::filesystem::path& path, Progress& progress, OpenOptions options) {
    options.lowerScript = lowerTorchScript;
    return readModel(path, progress, options);
}

ModelOpener modelOpener(OpenOptions options) {
    return [options = std::move(options)](const std::filesystem::path& path, Progress& progress) {
        return openModel(path, progress, options);
    };
}

Snapshot ModelSource::load(Progress& progress) const {
    Snapshot loaded =
        model ? model
              : withArchitectureTypes(
                    withSourceTypes(openModel(path, progress, options), options.templateFile, progress), progress);
    if (!linkedFiles.empty() && loaded->package)
        return std::make_shared<const Model>(withLinkedFiles(*loaded, linkedFiles, progress));
    return loaded;
}

}  // namespace ember::api
