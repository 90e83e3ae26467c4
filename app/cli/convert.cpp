#include "app/cli/exporting.h"

namespace ember::cli {
namespace {

ExitStatus convert(const Invocation& invocation) {
    exportAndReport(*invocation.open("IN"), invocation);
    return Success;
}

}  // namespace

Command convertCommand() {
    std::vector<Option> options{{"IN", "The model to read"},
                                {"OUT", "The file to write; its extension picks the format"}};
    for (Option& option : exportOptions())
        options.push_back(std::move(option));
    return {"convert", "Write a model in another format or precision, or for another Burn release", options, convert};
}

}  // namespace ember::cli
