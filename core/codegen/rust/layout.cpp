#include "core/codegen/rust/layout.h"

#include "core/base/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::codegen {
namespace {

using Form = Expr::Form;
/// Nothing where an expression cannot be made to fit.
using Text = std::optional<std::string>;

// rustfmt's defaults.
constexpr int lineWidth = 100;
constexpr int smallWidth = 60;  ///< Of arguments, arrays and chains on one line.
constexpr int shortElement = 10;
constexpr int structLiteralWidth = 18;
constexpr int tab = 4;

/// The place for an expression, which starts `offset` columns after the indent.
struct Room {
    int indent = 0;
    int offset = 0;
    int width = 0;

    static Room at(int indent) { return {indent, 0, lineWidth - indent}; }
    Room after(int columns) const { return {indent, offset + columns, width - columns}; }
    Room less(int columns) const { return {indent, offset, width - columns}; }
    /// The columns that are kept for what follows the expression.
    int reserved() const { return std::max(0, lineWidth - indent - offset - width); }
};

int lengthOf(std::string_view text) {
    return static_cast<int>(text.size());
}

int breaksIn(std::string_view text) {
    return static_cast<int>(std::ranges::count(text, '\n'));
}

std::string_view firstLine(std::string_view text) {
    return text.substr(0, text.find('\n'));
}

std::string_view lastLine(std::string_view text) {
    return text.substr(text.rfind('\n') + 1);
}

std::string newLine(int indent) {
    return '\n' + std::string(indent, ' ');
}

Text ifItFits(Text text, const Room& room) {
    if (!text || lengthOf(firstLine(*text)) > room.width)
        return std::nullopt;
    if (breaksIn(*text) == 0)
        return text;
    const bool isTooWide =
        std::ranges::any_of(split(*text, '\n'), [](std::string_view line) { return lengthOf(line) > lineWidth; });
    return isTooWide || lengthOf(lastLine(*text)) > room.indent + room.offset + room.width ? std::nullopt : text;
}

/// As many items to a line as fit. Each is followed by a comma.
std::string filled(const std::vector<std::string>& items, const Room& room) {
    std::string text;
    int used = 0;
    for (const std::string& item : items) {
        const int needed = lengthOf(item) + (&item == &items.back() ? 0 : 1);
        const bool breaks = used == 0 || used + 1 + needed > room.width;
        text += (breaks ? newLine(room.indent) : " ") + item + ',';
        used = breaks ? needed : used + 1 + needed;
    }
    return text;
}

const Expr& withoutPrefixes(const Expr& expr) {
    const Expr* bare = &expr;
    while (bare->form == Form::Prefix || bare->form == Form::Cast)
        bare = &bare->args.front();
    return *bare;
}

bool isSimple(const Expr& expr) {
    const Expr& bare = withoutPrefixes(expr);
    return bare.form == Form::Member ? isSimple(bare.args[0])
                                     : bare.form == Form::Atom && bare.text.find("::") == std::string::npos;
}

bool isBracketed(const Expr& expr) {
    return expr.form == Form::Call || expr.form == Form::Method || expr.form == Form::List;
}

/// What rustfmt takes for a block, once it spans lines. A number counts only on a last line no longer than a tab.
bool endsLikeBlock(const Expr& expr, std::string_view text) {
    const bool wraps = expr.form == Form::Parens || expr.form == Form::Prefix || expr.form == Form::Binary;
    if (wraps)
        return endsLikeBlock(expr.args.back(), text);
    const std::string_view line = lastLine(text);
    const bool isShort = lengthOf(line.substr(line.find_first_not_of(' '))) <= tab;
    return isBracketed(expr) || (expr.form == Form::Atom && isDigit(expr.text[0]) && isShort);
}

class Layout {
public:
    Text of(const Expr& expr, const Room& room) {
        std::string flat = flatText(expr);
        if (lengthOf(flat) <= std::min(room.width, smallWidth))
            return flat;
        if (room.width < 0)
            return std::nullopt;
        switch (expr.form) {
        case Form::Call:
        case Form::Tuple: return lengthOf(expr.text) > room.width ? Text() : list(expr.text, "()", expr.args, room);
        case Form::List: return list(expr.text, "[]", expr.args, room);
        case Form::Method:
        case Form::Member: return chain(expr, room);
        case Form::Binary: return operators(expr, room);
        case Form::Prefix: return between(expr.text, of(expr.args[0], room.after(lengthOf(expr.text))), "");
        case Form::Parens: return between("(", of(expr.args[0], room.after(1).less(1)), ")");
        case Form::Closure: return closure(expr, room);
        default: return ifItFits(std::move(flat), room);
        }
    }

private:
    static Text between(const std::string& before, const Text& text, const std::string& after) {
        return text ? Text(before + *text + after) : std::nullopt;
    }

    Text closure(const Expr& expr, const Room& room) {
        const Text body = of(expr.args[0], room.after(lengthOf(expr.text) + 1));
        if (body && breaksIn(*body) == 0)
            return between(expr.text + ' ', body, "");
        return between(expr.text + " {" + newLine(room.indent + tab), of(expr.args[0], Room::at(room.indent + tab)),
                       newLine(room.indent) + '}');
    }

    /// An only item, which may start on the line of the opening bracket and go on below it.
    Text overflowing(const Expr& item, bool followsShortName, Room room) {
        const Expr& bare = withoutPrefixes(item);
        if (!followsShortName && !isBracketed(bare) && bare.form != Form::Tuple && bare.form != Form::Closure)
            return std::nullopt;
        if (bare.form == Form::Call || (bare.form == Form::List && !bare.text.empty()))
            room.width = std::min(room.width, smallWidth);
        Layout inner = *this;
        inner.m_keepsChainsWhole = m_keepsChainsWhole || (!followsShortName && bare.form == Form::Method);
        return inner.of(item, room);
    }

    Text list(const std::string& head, std::string_view brackets, std::span<const Expr> items, const Room& room) {
        const auto closed = [&](const std::string& inside) { return head + brackets[0] + inside + brackets[1]; };
        if (items.empty())
            return closed({});
        const Room oneLine = room.after(lengthOf(head) + 1).less(1);
        const Room nested = Room::at(room.indent + tab).less(1);
        const int budget = std::min(oneLine.width, smallWidth);
        if (items.size() == 1) {
            const Text text = overflowing(items[0], lengthOf(head) < tab, oneLine);
            if (text && lengthOf(firstLine(*text)) <= budget) {
                const Text below = breaksIn(*text) == 1 ? of(items[0], nested) : std::nullopt;
                if (!below || breaksIn(*below) > 0)
                    return closed(*text);
                return closed(lengthOf(*below) <= oneLine.width + 1
                                  ? *below
                                  : newLine(nested.indent) + *below + newLine(room.indent));
            }
        }
        std::vector<std::string> texts;
        for (const Expr& item : items) {
            Text text = of(item, nested);
            if (!text)
                return std::nullopt;
            texts.push_back(std::move(*text));
        }
        const std::string joined = join(texts, ", ");
        if (breaksIn(joined) == 0 && lengthOf(joined) <= (items.size() == 1 ? oneLine.width : budget))
            return closed(joined);
        if (std::ranges::all_of(items, isSimple) &&
            std::ranges::all_of(texts, [](const std::string& text) { return lengthOf(text) <= shortElement; }))
            return closed(filled(texts, nested) + newLine(room.indent));
        return closed(newLine(nested.indent) + join(texts, ',' + newLine(nested.indent)) + ',' + newLine(room.indent));
    }

    Text link(const Expr& expr, const Room& room) {
        if (room.width < 0)
            return std::nullopt;
        return expr.form == Form::Member ? '.' + expr.text
                                         : list('.' + expr.text, "()", std::span(expr.args).subspan(1), room);
    }

    Text chain(const Expr& expr, const Room& room) {
        std::vector<const Expr*> links;  // the last one first
        const Expr* root = &expr;
        for (; root->form == Form::Method || root->form == Form::Member; root = &root->args[0])
            links.push_back(root);
        const int mostOnOneLine = links.size() == 1 ? room.width : std::min(room.width, smallWidth);
        Text head = of(*root, room);
        if (!head)
            return std::nullopt;
        bool isBlock = breaksIn(*head) > 0 && endsLikeBlock(*root, *head);
        // A root that would end left of the links below it takes the first of them.
        while (!links.empty() && lengthOf(*head) <= tab - room.offset) {
            const Text next = link(*links.back(), room.after(lengthOf(*head)));
            if (!next)
                break;
            *head += *next;
            isBlock = endsInClosers(*head);
            links.pop_back();
        }
        if (links.empty())
            return ifItFits(head, room);

        const Room below = Room::at(room.indent + (isBlock ? 0 : tab));
        std::vector<std::string> parts{*head};
        for (; links.size() > 1; links.pop_back()) {
            Text next = link(*links.back(), below);
            if (!next)
                return std::nullopt;
            parts.push_back(std::move(*next));
        }
        const std::string start = join(parts, "");
        Text last = link(*links[0], below.less(room.reserved()));
        if (breaksIn(start) == 0 && lengthOf(start) < mostOnOneLine) {
            const Text beside = link(*links[0], room.after(lengthOf(start)));
            constexpr int manyBreaks = 4;
            if (beside && lengthOf(start) + lengthOf(firstLine(*beside)) <= mostOnOneLine &&
                (!last || breaksIn(*beside) >= manyBreaks || breaksIn(*last) >= breaksIn(*beside)))
                return ifItFits(start + *beside, room);
            if (!beside)
                last = link(*links[0], room);
        }
        if (!last || m_keepsChainsWhole)
            return std::nullopt;
        parts.push_back(std::move(*last));
        return ifItFits(join(parts, newLine(below.indent)), room);
    }

    static bool endsInClosers(std::string_view text) {
        return lastLine(text).find_first_not_of("()]} ") == std::string_view::npos;
    }

    Text operators(const Expr& expr, const Room& room) {
        std::vector<const Expr*> operands;
        const Expr* first = &expr;
        for (; first->form == Form::Binary && first->text == expr.text; first = &first->args[0])
            operands.insert(operands.begin(), &first->args[1]);
        const Text head = of(*first, room);
        if (!head)
            return std::nullopt;
        const std::string op = expr.text + ' ';
        const Room below = Room::at(room.indent + tab).less(room.reserved()).after(lengthOf(op));

        Text start = *head + ' ' + op;
        for (std::size_t index = 0; start && index + 1 < operands.size(); ++index)
            start = between(*start, of(*operands[index], below), ' ' + op);
        if (start && breaksIn(*start) == 0) {
            const Text last = of(*operands.back(), room.after(lengthOf(*start)));
            if (last && (breaksIn(*last) == 0 || (!last->starts_with('(') && lengthOf(*start) <= tab))) {
                if (Text whole = ifItFits(*start + *last, room))
                    return whole;
            }
        }
        Text text = head;
        for (std::size_t index = 0; text && index < operands.size(); ++index) {
            const std::string_view line = lastLine(*text);
            Text beside;
            if (lengthOf(line) + (breaksIn(*text) > 0 ? 0 : room.indent + room.offset) <= below.indent)
                beside = of(*operands[index],
                            room.after(lengthOf(op) + 1 + lengthOf(line.substr(line.find_first_not_of(' ')))));
            text = beside ? between(*text + ' ' + op, beside, "")
                          : between(*text + newLine(below.indent) + op, of(*operands[index], below), "");
        }
        return text;
    }

    bool m_keepsChainsWhole = false;
};

bool readsBetterBelow(const std::string& beside, const std::string& below) {
    const auto onlyBesideEndsIn = [&](char bracket) {
        return firstLine(beside).ends_with(bracket) && !firstLine(below).ends_with(bracket);
    };
    return breaksIn(below) == 0 || breaksIn(beside) > breaksIn(below) + 1 || onlyBesideEndsIn('(') ||
           onlyBesideEndsIn('[') || onlyBesideEndsIn('{');
}

}  // namespace

// What cannot be made to fit is written on one line, which rustfmt leaves alone too.

std::string layOutAssignment(std::string_view head, const Expr& value, int indent) {
    const std::string start = fmt::format("{:{}}{} =", "", indent, head);
    const Room room = Room::at(indent).less(1).after(lengthOf(head) + 3);
    const Text beside = Layout().of(value, room);
    if (!beside || breaksIn(*beside) > 0 || lengthOf(*beside) > room.width) {
        const Room next = Room::at(indent + tab).less(1);
        const Text below = Layout().of(value, next);
        if (below && (!beside || (ifItFits(below, next) && readsBetterBelow(*beside, *below))))
            return start + newLine(next.indent) + *below + ';';
    }
    return fmt::format("{} {};", start, beside.value_or(flatText(value)));
}

std::string layOutStatement(const Expr& value, std::string_view ending, int indent) {
    const Text text = Layout().of(value, Room::at(indent).less(lengthOf(ending)));
    return fmt::format("{:{}}{}{}", "", indent, text.value_or(flatText(value)), ending);
}

std::string layOutField(std::string_view name, const Expr& value, int indent) {
    const Text beside = Layout().of(value, Room::at(indent).less(1).after(lengthOf(name) + 2));
    const Text below = beside ? std::nullopt : Layout().of(value, Room::at(indent + tab));
    return fmt::format("{:{}}{}:{},", "", indent, name,
                       below ? newLine(indent + tab) + *below : ' ' + beside.value_or(flatText(value)));
}

std::string layOutSignature(std::string_view head, const std::vector<std::string>& parameters, std::string_view result,
                            int indent) {
    std::string line = fmt::format("{:{}}{}({}) -> {} {{", "", indent, head, join(parameters, ", "), result);
    if (lengthOf(line) <= lineWidth)
        return line;
    const std::string next = newLine(indent + tab);
    return fmt::format("{:{}}{}({}{},{}) -> {} {{", "", indent, head, next, join(parameters, ',' + next),
                       newLine(indent), result);
}

std::string layOutImport(std::string_view module, const std::vector<std::string>& names) {
    if (names.size() == 1)
        return fmt::format("use {}::{};", module, names[0]);
    std::string line = fmt::format("use {}::{{{}}};", module, join(names, ", "));
    if (lengthOf(line) <= lineWidth - 2)
        return line;
    return fmt::format("use {}::{{{}\n}};", module, filled(names, Room::at(tab).less(1)));
}

bool isShortStructLiteral(std::string_view fields) {
    return lengthOf(fields) <= structLiteralWidth;
}

}  // namespace ember::codegen
