#pragma once

#include "core/edit/edit.h"

namespace ember {

/// One argument that an edit takes. Its declaration is all that recipes and the window's form need.
struct Parameter {
    /// With the alternative of Argument that each is held in.
    enum class Type {
        Flag,      ///< bool
        Integer,   ///< std::int64_t
        Number,    ///< double, finite; an integer is taken too
        Text,      ///< std::string
        Document,  ///< std::string, of many lines
        Path,      ///< std::string: a dotted path, which the form fills in from the selection
        Pattern,   ///< std::string: a regular expression
        File,      ///< std::string: a file's name, which a recipe keeps relative to itself
        Files,     ///< Texts, each like a File
        Literal,   ///< std::string: a value as a person types it; a number or a flag is taken too
        Integers,  ///< Integers
        Texts,     ///< Texts
        Pairs,     ///< TextPairs; a JSON object
    };

    std::string name;   ///< The key in a recipe, in snake_case.
    std::string label;  ///< In the form: "New name".
    Type type = Type::Text;
    std::optional<Argument> fallback;  ///< Used when the argument is left out.
    bool optional = false;             ///< May be left out though it has no fallback.
    Texts choices;                     ///< For Text: the only values allowed.
    std::string help;                  ///< One sentence.
    bool hidden = false;               ///< The program gives it, so the form has no field for it.
};

struct EditKind;

/// The arguments of an edit, checked against its kind and with the fallbacks filled in.
class Arguments {
public:
    /// Fails with InvalidArgument for one that is missing, unknown, or of the wrong type.
    Arguments(const EditKind& kind, const Edit& edit);

    bool has(std::string_view name) const { return m_values.contains(name); }
    bool flag(std::string_view name) const { return std::get<bool>(at(name)); }
    std::int64_t integer(std::string_view name) const { return std::get<std::int64_t>(at(name)); }
    double number(std::string_view name) const { return std::get<double>(at(name)); }
    const std::string& text(std::string_view name) const { return std::get<std::string>(at(name)); }
    const Integers& integers(std::string_view name) const { return std::get<Integers>(at(name)); }
    const Texts& texts(std::string_view name) const { return std::get<Texts>(at(name)); }
    const TextPairs& pairs(std::string_view name) const { return std::get<TextPairs>(at(name)); }
    const Argument& at(std::string_view name) const;

private:
    decltype(Edit::arguments) m_values;
};

/// The model that an edit is working on. It is a copy, which is thrown away if the edit fails.
struct Draft {
    Model model;
    const EditContext& context;
    Progress& progress;
    Diagnostics notes;
    std::string focus;  ///< As in Edited.

    void note(std::string message, std::string path = {}) {
        notes.push_back(noteThat(std::move(message), std::move(path)));
    }
    void warn(std::string message, std::string path = {}) {
        notes.push_back(warningThat(std::move(message), std::move(path)));
    }
};

struct EditKind {
    std::string op;     ///< Its name in recipes, in snake_case. It never changes.
    std::string title;  ///< "Cast"
    std::string help;   ///< A sentence or two, for the top of the form.
    std::vector<Parameter> parameters;
    /// Changes the draft, or calls `refuse`. An edit that finds nothing to act on refuses. The same arguments and
    /// model must always give the same outcome.
    void (*apply)(Draft&, const Arguments&) = nullptr;
    std::function<std::string(const Arguments&)> describe;
};

/// Describes an edit by a pattern such as "Cast {scope} to {to}". A name in braces stands for that argument; `file` and
/// `target` lose their folders. `{scope}` is what the edit acts on.
std::function<std::string(const Arguments&)> summary(std::string pattern);

/// Fails with InvalidArgument. `cause` is a lower-case clause, and `remedy` whole sentences.
[[noreturn]] void refuse(std::string cause, std::string remedy = {}, Option option = Option::None);

const std::vector<EditKind>& allEditKinds();
/// Fails with InvalidArgument for an unknown one.
const EditKind& editKind(std::string_view op);

// A family of edits is a file with one of these functions, which `allEditKinds` lists.
std::vector<EditKind> structureEdits();
std::vector<EditKind> fieldEdits();
std::vector<EditKind> shapeEdits();
std::vector<EditKind> valueEdits();
std::vector<EditKind> portEdits();
std::vector<EditKind> graphEdits();
std::vector<EditKind> packageEdits();

}  // namespace ember
