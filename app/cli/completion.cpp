#include "app/cli/parser.h"
#include "core/base/text.h"

#include <fmt/format.h>

namespace ember::cli {
namespace {

/// What a shell can offer after an option.
enum class Offer { NoValue, FreeText, Choices, Files, Folders };

Offer offerOf(const OptionSpec& option) {
    if (option.takes == OptionSpec::Takes::Nothing)
        return Offer::NoValue;
    if (!option.choices.empty())
        return Offer::Choices;
    if (option.valueName == "FOLDER")
        return Offer::Folders;
    return option.valueName.find("FILE") != std::string::npos ? Offer::Files : Offer::FreeText;
}

std::vector<OptionSpec> namedOptionsOf(const Command& command) {
    std::vector<OptionSpec> options = allOptionsOf(command);
    std::erase_if(options, isPositional);
    options.push_back(flag("--help", "List the options"));
    return options;
}

std::string escaped(std::string_view text, std::string_view special) {
    std::string result;
    for (const char letter : text) {
        if (special.find(letter) != std::string_view::npos)
            result += '\\';
        result += letter;
    }
    return result;
}

constexpr std::string_view bashFrame = R"(# Made by `emberscope-cli --generate bash`.
_emberscope_cli() {{
    local word=$2 previous=$3 words=
    # Bash splits --option=value at the sign.
    [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        words='{}--help --version --generate'
    else
        case ${{COMP_WORDS[1]}}:$previous in
        --generate:*) words='man bash zsh fish' ;;
{}        esac
    fi
    if [[ -z $words && $word == -* ]]; then
        case ${{COMP_WORDS[1]}} in
{}        esac
    fi
    if [[ -n $words ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
    else
        compopt -o default 2>/dev/null
    fi
}}
complete -F _emberscope_cli emberscope-cli)";

std::string bashScript(const std::vector<Command>& commands) {
    std::string names;
    std::string values;
    std::string options;
    for (const Command& command : commands) {
        names += command.name + " ";
        std::vector<std::string> spellings;
        for (const OptionSpec& option : namedOptionsOf(command)) {
            spellings.push_back(option.name);
            const std::string pattern = fmt::format("        {}:{})", command.name, option.name);
            if (offerOf(option) == Offer::Choices)
                values += fmt::format("{} words='{}' ;;\n", pattern, join(option.choices, " "));
            else if (offerOf(option) == Offer::Folders)
                values += pattern + " compopt -o dirnames; return ;;\n";
            else if (offerOf(option) == Offer::FreeText)
                values += pattern + " return ;;\n";
        }
        options += fmt::format("        {}) words='{}' ;;\n", command.name, join(spellings, " "));
    }
    return fmt::format(bashFrame, names, values, options);
}

constexpr std::string_view zshFrame = R"(#compdef emberscope-cli
# Made by `emberscope-cli --generate zsh`.
if ((CURRENT == 2)); then
    local -a subcommands=(
{}        '--help:List the subcommands' '--version:Print the version' '--generate:Print a manual page or a completion script')
    _describe subcommand subcommands
    return
fi
shift words
((CURRENT--))
case $words[1] in
--generate) compadd man bash zsh fish ;;
{}esac)";

std::string zshSpecOf(const OptionSpec& option) {
    const std::string value = ":" + escaped(option.valueName, ":") + ":";
    std::string spec = fmt::format("{}{}[{}]", option.takes == OptionSpec::Takes::Values ? "*" : "", option.name,
                                   escaped(option.help, "[]"));
    switch (offerOf(option)) {
    case Offer::NoValue: break;
    case Offer::FreeText: spec += value + " "; break;
    case Offer::Choices: spec += value + "(" + join(option.choices, " ") + ")"; break;
    case Offer::Files: spec += value + "{compset -P '*='; _files}"; break;
    case Offer::Folders: spec += value + "_files -/"; break;
    }
    return spec;
}

std::string zshScript(const std::vector<Command>& commands) {
    const auto inQuotes = [](const std::string& text) { return '"' + escaped(text, "\"$`\\") + '"'; };
    std::string names;
    std::string cases;
    for (const Command& command : commands) {
        names += "        " + inQuotes(command.name + ":" + command.help) + "\n";
        cases += command.name + ") _arguments \\\n";
        for (const OptionSpec& option : namedOptionsOf(command))
            cases += "    " + inQuotes(zshSpecOf(option)) + " \\\n";
        cases += "    '*:file:_files' ;;\n";
    }
    return fmt::format(zshFrame, names, cases);
}

std::string fishValueOf(const OptionSpec& option) {
    switch (offerOf(option)) {
    case Offer::NoValue: break;
    case Offer::FreeText: return " -x";
    case Offer::Choices: return " -x -a '" + join(option.choices, " ") + "'";
    case Offer::Files: return " -r";
    case Offer::Folders: return " -x -a '(__fish_complete_directories)'";
    }
    return {};
}

std::string fishScript(const std::vector<Command>& commands) {
    constexpr std::string_view atStart = "\ncomplete -c emberscope-cli -n __fish_use_subcommand";
    std::string script = fmt::format(
        "# Made by `emberscope-cli --generate fish`.{0} -l help{0} -l version{0} -l generate -x -a 'man bash zsh fish'",
        atStart);
    for (const Command& command : commands) {
        script += fmt::format("{} -f -a {} -d '{}'", atStart, command.name, escaped(command.help, "'\\"));
        for (const OptionSpec& option : namedOptionsOf(command))
            script +=
                fmt::format("\ncomplete -c emberscope-cli -n '__fish_seen_subcommand_from {}' -l {}{} -d '{}'",
                            command.name, option.name.substr(2), fishValueOf(option), escaped(option.help, "'\\"));
    }
    return script;
}

}  // namespace

std::string completionScript(const std::vector<Command>& commands, std::string_view shell) {
    if (shell == "bash")
        return bashScript(commands);
    return shell == "zsh" ? zshScript(commands) : fishScript(commands);
}

}  // namespace ember::cli
