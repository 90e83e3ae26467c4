#include "app/cli/convert_folder.h"
#include "app/cli/exporting.h"

namespace ember::cli {
namespace {

ExitStatus convert(const Invocation& invocation) {
    if (isFolderOfModels(invocation))
        return convertEachFile(invocation);
    exportAndReport(*invocation.open("IN"), invocation);
    return Success;
}

}  // namespace

Command convertCommand() {
    std::vector<Option> options{
        {"IN", "The model to read, or a folder of them"},
        {"OUT", "The file to write, whose extension picks the format; or the folder"},
        {.name = "--to", .help = "For a folder: the extension to write (default bpk)", .valueName = "EXTENSION"}};
    for (Option& option : exportOptions())
        options.push_back(std::move(option));
    return {"convert", "Write a model in another format or precision, or for another Burn release", options, convert};
}

}  // namespace ember::cli
