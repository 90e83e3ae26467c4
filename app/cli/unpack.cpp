#include "app/cli/exporting.h"
#include "core/formats/carton/carton.h"

namespace ember::cli {
namespace {

ExitStatus unpackTo(const Invocation& invocation) {
    const Snapshot model = invocation.open("FILE");
    if (carton::packageOf(*model) == nullptr)
        fail({.code = ErrorCode::InvalidArgument, .file = model->origin.file, .cause = "this is no Carton package"});
    Diagnostics notes;
    const std::vector<std::filesystem::path> files =
        carton::unpack(*model, invocation.text("FOLDER"), invocation.replace(), notes, invocation.progress());
    Written::of(files, "carton", notes).report(invocation);
    return Success;
}

}  // namespace

Command unpackCommand() {
    return {"unpack",
            "Write a Carton package's files into a folder",
            {{"FILE", "The package"},
             {"FOLDER", "Where to write; nothing is written outside it"},
             linksOption(),
             forceOption()},
            unpackTo};
}

}  // namespace ember::cli
