#pragma once

#include "core/base/bytes.h"

#include <map>

namespace ember::torchscript {

struct Token {
    enum class Kind { Name, Number, Text, Sign };

    Kind kind = Kind::Sign;
    std::string_view text;  ///< A string keeps its quotes and escapes.
};

/// A statement, which may go on over several lines of the file while a bracket is open.
struct Line {
    std::size_t number = 0;
    std::size_t indent = 0;
    std::vector<Token> tokens;  ///< At least one.
};
using Lines = std::span<const Line>;

/// A function or a method.
struct Definition {
    std::string_view file;
    const Line* header = nullptr;
    Lines body;
};

/// The lines after the first that are indented below it.
Lines blockOf(Lines lines);
/// The value of a Text token.
std::string unquoted(std::string_view literal);
std::string placeOf(std::string_view file, std::size_t line);

/// The files of an archive's code/ folder, split into statements when they are first asked for.
class Source {
public:
    /// As the name of a method, this finds a class's list of forward hooks.
    static constexpr std::string_view hooks = "(hooks)";

    explicit Source(std::map<std::string, Bytes> files) : m_texts(std::move(files)) {}

    // Both take a qualified name, such as "__torch__.models.Net", and give null for what is not there.
    const Definition* function(std::string_view name) { return find(name, {}); }
    const Definition* method(std::string_view type, std::string_view name) {
        return find(type, '.' + std::string(name));
    }
    /// Each operator that any file calls, such as "torch.relu", with the first place that does.
    std::map<std::string, std::string> operatorsCalled();

private:
    struct File {
        std::vector<Line> lines;
        std::map<std::string, Definition> definitions;  ///< "function" or "Class.method"
    };

    const File& parsed(const std::string& name, const Bytes& text);
    const Definition* find(std::string_view qualified, const std::string& suffix);

    std::map<std::string, Bytes> m_texts;
    std::map<std::string, File> m_files;
};

}  // namespace ember::torchscript
