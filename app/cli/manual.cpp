#include "app/cli/parser.h"
#include "core/base/text.h"
#include "core/formats/registry.h"

#include <fmt/format.h>

namespace ember::cli {
namespace {

constexpr std::string_view opening = R"(.TH EMBERSCOPE\-CLI 1 "" "Emberscope )" EMBERSCOPE_VERSION R"(" "User Commands"
.nh
.ad l
.SH NAME
emberscope\-cli \- inspect, compare, edit, convert and run machine-learning models
.SH SYNOPSIS
.B emberscope\-cli
.I SUBCOMMAND ARGUMENT
\&... [\fIOPTION\fR ...]
.br
.B emberscope\-cli \-\-generate
.BR man | bash | zsh | fish
.br
.B emberscope\-cli
.BR \-\-help | \-\-version
.SH DESCRIPTION
Does to a model file what the window of
.BR emberscope (1)
does, and needs no display. A file is known by its content, and no code in it is executed.
Results go to standard output; errors and progress go to standard error.
.PP
.B \-\-generate
prints this page, or the completion script for a shell. Every subcommand takes:
)";

constexpr std::string_view closing = R"(.SH EXIT STATUS
.TP
0
Success.
.TP
1
The models differ, or a check failed.
.TP
2
An error.
.SH SEE ALSO
.BR emberscope (1),
and the manual in
.I share/doc/emberscope
below the installation's prefix.)";

std::string roff(std::string_view text) {
    std::string escaped = text.starts_with('.') || text.starts_with('\'') ? "\\&" : "";
    for (const char letter : text) {
        if (letter == '\\')
            escaped += "\\e";
        else if (letter == '-')
            escaped += "\\-";
        else
            escaped += letter;
    }
    return escaped;
}

std::string entryOf(const OptionSpec& option) {
    std::string term = fmt::format("\\f{}{}\\fR", isPositional(option) ? 'I' : 'B', roff(option.name));
    if (!isPositional(option) && option.takes != OptionSpec::Takes::Nothing)
        term += fmt::format(" \\fI{}\\fR", option.choices.empty() ? roff(option.valueName) : "CHOICE");
    std::string text = option.help + ".";
    if (!option.choices.empty())
        text += " One of: " + join(option.choices, ", ") + ".";
    if (option.takes == OptionSpec::Takes::Values)
        text += " May be repeated.";
    return fmt::format(".TP\n{}\n{}\n", term, roff(text));
}

std::string sectionOf(const Command& command) {
    std::string usage = command.name;
    std::string entries;
    for (const OptionSpec& option : command.options) {
        if (isPositional(option))
            usage += " " + option.name;
        entries += entryOf(option);
    }
    return fmt::format(".SS {}\n{}.\n{}", roff(usage), roff(command.help), entries);
}

}  // namespace

std::string manualPage(const std::vector<Command>& commands) {
    std::string page(opening);
    for (const OptionSpec& option : allOptionsOf({}))
        page += entryOf(option);
    page += ".SH SUBCOMMANDS\n";
    for (const Command& command : commands)
        page += sectionOf(command);
    page += ".SH FORMATS\n";
    for (const auto& format : allFormats()) {
        const FormatInfo info = format->info();
        page += fmt::format(".TP\n.B {}\n{} (.{}){}.\n", roff(info.id), roff(info.title), join(info.extensions, ", ."),
                            info.canWrite ? "" : ", read only");
    }
    return page += closing;
}

}  // namespace ember::cli
